"""A compaction copies the blocks that nothing overlaps, if it would write them the same."""

import pytest

import lsmkv
from lsmkv._engine.storage.hfile import codec
from tests.formats.reader import Reader

NOW = 1_700_000_000_000


@pytest.fixture
def compressed(monkeypatch):
    """One item for each block that is compressed."""
    blocks, pack = [], codec.pack
    monkeypatch.setattr(codec, "pack", lambda *each: blocks.append(1) or pack(*each))
    return blocks


@pytest.mark.parametrize(
    ("change", "copied"),
    [
        ({}, True),
        ({"bloomfilter": "none"}, True),
        ({"compression": "zstd"}, False),
        ({"blocksize": 32768}, False),
        ({"blocksize": 2048}, False),
        ({"is_mob": True, "mob_threshold": 10}, False),
        ({"ttl": 1}, False),
    ],
)
@pytest.mark.long
def test_only_the_blocks_that_change_are_written_anew(tmp_path, compressed, change, copied):
    rows = {b"%05d" % n: {b"a:x": b"%05d" % n * 30} for n in range(9000)}
    with lsmkv.open(tmp_path, background=False, clock=lambda: NOW) as db:
        table = db.create_table("t", ["a"], compaction_enabled=False)
        table.put_many(list(rows.items())[:4000], timestamp=NOW - 5000)
        table.flush()
        table.put_many(list(rows.items())[4000:], timestamp=NOW - 5000)
        table.flush()
        written = len(compressed)
        table.delete("01000")
        table.put("07000", rows[b"07000"] | {b"a:y": b""})
        table.delete_range("05000", "05010")
        table.alter({"a": change})
        compressed.clear()
        table.compact(major=True)
        for row in [b"01000", *(b"%05d" % n for n in range(5000, 5010))]:
            del rows[row]
        rows[b"07000"][b"a:y"] = b""
        if "ttl" in change:
            rows = {b"07000": rows[b"07000"]}
        elif "is_mob" in change:
            assert sum(file.stat().st_size for file in tmp_path.glob("*.mob")) > 150 * len(rows)
        elif "blocksize" in change:
            assert abs(len(compressed) * change["blocksize"] / (written * 8192) - 1) < 0.2
        else:
            assert (len(compressed) < written / 2) == copied
        assert list(table.scan()) == list(rows.items())
        assert all(map(table.exists, rows))
        assert db.check().problems == []
    reader = Reader(tmp_path)  # which compares what the manifest says of each file with its cells
    assert len(reader.cells(reader.manifest["tables"]["t"])["a"]) == len(rows) + 1
