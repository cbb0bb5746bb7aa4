"""`open_value` of a long value that is stored inline reads, and verifies, about what it returns."""

import random

import pytest

import lsmkv
from lsmkv._engine.internals import FileDump, existing_folder, repair
from tests.engine.helpers import noise

VALUE = noise(0, 1000) * 1500 + noise(1, 1_500_001)


@pytest.fixture
def db(tmp_path):
    with lsmkv.open(tmp_path / "db", background=False) as db:
        yield db


HISTORIES = {
    "alone": lambda t: t.put("r", {"a:x": VALUE}),
    "between others": lambda t: t.put("r", {"a:w": "1", "a:x": VALUE, "a:y": VALUE[::-1]}),
    "expiring": lambda t: t.put("r", {"a:x": VALUE}, ttl=1000),
    "loaded": lambda t: t.bulk_load([("r", {"a:x": VALUE[1:]}), ("r", {"a:x": VALUE})]),
    "over an older file": lambda t: (
        t.put("r", {"a:x": VALUE[1:]}),
        t.flush(),
        t.put("r", {"a:x": VALUE}),
    ),
    "under a deleted version": lambda t: (
        t.put("r", {"a:x": VALUE}, timestamp=1),
        t.put("r", {"a:x": "newer"}, timestamp=2),
        t.flush(),
        t.delete_version("r", "a:x", 2),
    ),
}


@pytest.mark.parametrize("history", HISTORIES)
@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_a_read_costs_about_what_it_returns(db, history, compression):
    table = db.create_table("t", {"a": {"versions": 2, "compression": compression}})
    HISTORIES[history](table)
    table.flush()
    before = table.stats()["block_bytes_read"]
    with table.open_value("r", "a:x") as file:
        file.seek(2_000_000)
        assert file.read(1000) == VALUE[2_000_000:2_001_000]
        assert table.stats()["block_bytes_read"] - before < 70_000
        assert table.get("r")[b"a:x"] == VALUE
        assert db.check().ok
        table.delete("r")
        table.flush()
        table.compact(major=True)
        rng = random.Random(0)
        for start in [0, 65_535, 65_536, len(VALUE) - 1, *rng.sample(range(len(VALUE)), 20)]:
            size = rng.choice([1, 65_536, 200_000])
            file.seek(start)
            assert file.read(size) == VALUE[start : start + size]
    with pytest.raises(KeyError):
        table.open_value("r", "a:x")


def test_a_short_column_beside_it_is_read_without_it(db):
    table = db.create_table("t", ["a"])
    HISTORIES["between others"](table)
    table.flush()
    assert table.get("r", ["a:w"]) == {b"a:w": b"1"}
    assert table.stats()["block_bytes_read"] < 1000


@pytest.mark.parametrize("place", [28, 30, 40, 230, 1_000_000])
def test_damage_is_an_error_and_costs_only_that_value(db, tmp_path, place):
    table = db.create_table("t", {"a": {"compression": "none"}})
    table.put("r", {"a:x": VALUE, "a:y": VALUE})
    table.flush()
    (path,) = (tmp_path / "db").glob("*.hfile")
    with path.open("r+b") as file:
        byte = path.read_bytes()[place]
        file.seek(place)
        file.write(bytes([byte ^ 1]))
    with pytest.raises(lsmkv.CorruptionError):
        table.open_value("r", "a:x").read()
    with pytest.raises(lsmkv.CorruptionError):
        table.get("r")
    assert not db.check().ok
    assert repair(existing_folder(str(tmp_path / "db")), str(tmp_path / "new")).losses
    with lsmkv.open(tmp_path / "new") as new:
        assert new.table("t").get("r") == {b"a:y": VALUE}


def test_it_is_found_in_a_file_that_has_lost_its_index(db, tmp_path):
    db.create_table("t", ["a"]).put("r", {"a:x": VALUE})
    db.close()
    (path,) = (tmp_path / "db").glob("*.hfile")
    assert "in pieces" in [piece["facts"].get("codec") for piece in FileDump(str(path)).layout()]
    path.write_bytes(path.read_bytes()[:-16] + bytes(16))
    repair(existing_folder(str(tmp_path / "db")), str(tmp_path / "new"))
    with lsmkv.open(tmp_path / "new") as new:
        assert new.table("t").get("r") == {b"a:x": VALUE}
