"""The fuzzer's targets on their seeds, and on what is known to have gone wrong."""

import tracemalloc

import pytest

from lsmkv._engine.storage.manifest import log
from lsmkv._engine.system.folder import Folder, with_crc
from lsmkv._engine.tools.repair import repair
from tests.damage.fuzzing import TARGETS, decoders
from tests.damage.sample import blamed, disk, problems, sample
from tests.formats.edits import latest
from tests.formats.reader import frames

DEEP = b"\x91" * 100_000
HUGE = b"\xff\xff\xff\x7f"


@pytest.mark.parametrize("name", TARGETS)
def test_seeds(name):
    target, seeds = TARGETS[name]
    for seed in list(seeds())[:: 1 if name == "filters" else 6]:
        target(seed)


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"\x81\xa1?" + DEEP, id="nested manifest", marks=pytest.mark.long),
        pytest.param(bytes(5) + b"\x94\x90\x90\x90" + DEEP, id="nested index part"),
        pytest.param(bytes(5) + b"\x94\xdd" + HUGE[::-1], id="long array"),
        pytest.param(HUGE + bytes(20), id="long MOB value"),
        pytest.param(b"salt" + bytes(4) + HUGE + b"\x93", id="long record"),
        *(pytest.param(bytes([n]) + HUGE + bytes(20), id=f"long block {n}") for n in range(5)),
    ],
)
def test_nothing_is_sized_by_an_unchecked_length(data):
    tracemalloc.start()
    try:
        decoders(data)
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


def first_claim(manifest, region=0):
    return next(iter(manifest["tables"]["t"]["regions"][region]["stores"].values()))["files"][0]


@pytest.mark.parametrize(
    ("forge", "complaint"),
    [
        (lambda m: first_claim(m).update(size=99_999), "disagree"),
        (lambda m: first_claim(m).update(high=b"r21"), "lie outside it"),
        (lambda m: first_claim(m, 1).update(low=b"r19"), "lie outside it"),
        (lambda m: m["tables"]["t"]["regions"].reverse(), "every row exactly once"),
        (lambda m: m["tables"]["t"]["regions"][0]["stores"].popitem(), "one store for each"),
        (lambda m: m["tables"]["t"]["mobs"].clear(), "which is not listed"),
    ],
)
def test_a_manifest_that_contradicts_itself(forge, complaint):
    files, (name,) = sample().files, sample().names(".manifest")
    manifest = latest(frames(files[name]))
    forge(manifest)
    checkpoint = log.frame(manifest)
    fs = disk(files | {name: files[name][:28] + log.mark(40 + len(checkpoint)) + checkpoint})
    assert any(complaint in problem and blamed(problem)[0] == name for problem in problems(fs))
    assert repair(Folder(fs, "/db"), "/new").warnings and problems(fs, "/new") == []


@pytest.mark.parametrize(
    ("kind", "complaint"), [("index", "Bloom filter rules out"), ("value", "leads to no value")]
)
def test_a_wrong_piece_with_a_right_checksum(kind, complaint):
    source = sample("none")
    name, piece = next(
        (n, p) for n in source.names() for p in source.layout(n) if p["kind"] == kind
    )
    data, start, stop = source.files[name], piece["offset"], piece["offset"] + piece["size"]
    if kind == "index":
        forged = with_crc(data[start : stop - 12] + bytes(8))
    else:
        value = bytes(piece["size"] - 8)
        forged = data[start : start + 4] + with_crc(value)[-4:] + value
    fs = disk(source.files | {name: data[:start] + forged + data[stop:]})
    assert complaint in problems(fs)[0]
