"""What `open` accepts, and what it leaves on disk."""

import threading
import time

import pytest

import lsmkv


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_missing_folder_is_made_and_an_empty_one_is_used(tmp_path):
    (tmp_path / "empty").mkdir()
    for path in (tmp_path / "deep" / "er é", tmp_path / "empty"):
        with lsmkv.open(path) as db:
            assert isinstance(db, lsmkv.Database)
            assert (db.tables(), db.namespaces()) == ([], ["default", "hbase"])
            db.create_table("t", ["a"])
        with lsmkv.open(str(path)) as db:
            assert db.tables() == ["t"]


@pytest.mark.parametrize("other", ["notes.txt", "photos/cat.jpg", "000001.log"])
def test_a_folder_that_holds_other_files_is_refused_and_untouched(tmp_path, other):
    (tmp_path / other).parent.mkdir(exist_ok=True)
    (tmp_path / other).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="database") as refusal:
        lsmkv.open(tmp_path)
    assert str(tmp_path) in str(refusal.value)
    assert contents(tmp_path) == before


def test_a_file_is_no_database(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("mine")
    with pytest.raises(ValueError, match=r"notes\.txt"):
        lsmkv.open(path)
    assert contents(tmp_path) == {path: b"mine"}


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"target": ""}, ValueError, "folder"),
        ({"target": "s3://bucket/db"}, ValueError, "folder"),
        ({"target": None}, TypeError, "PathLike"),
        ({"durability": "fsync"}, ValueError, "fsync_wal"),
        ({"memstore_size": 100}, ValueError, "memstore_size"),
        ({"block_cache_size": "1G"}, TypeError, "block_cache_size"),
        ({"clock": 5}, TypeError, "clock"),
        ({"clock": time.time}, ValueError, "milliseconds"),
        ({"clock": time.time_ns}, ValueError, "milliseconds"),
    ],
)
def test_a_bad_argument_creates_nothing(tmp_path, monkeypatch, arguments, error, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=message):
        lsmkv.open(**{"target": "db", **arguments})
    assert contents(tmp_path) == {}


def test_a_relative_path_outlasts_a_change_of_directory(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    with lsmkv.open("db") as db:
        monkeypatch.chdir("elsewhere")
        db.create_table("t", ["a"]).put("r", {"a:x": "1"})
    with lsmkv.open(tmp_path / "db") as db:
        assert db.table("t").get("r") == {b"a:x": b"1"}
    assert contents(tmp_path / "elsewhere") == {}


def test_a_name_never_becomes_a_path(tmp_path):
    names = ["space:Name", "space:name", "name" * 100]
    with lsmkv.open(tmp_path) as db:
        for name in names:
            table = db.create_table(name, {"family": {"is_mob": True, "mob_threshold": 0}})
            table.put("row", {"family:x": name})
    with lsmkv.open(tmp_path) as db:
        assert [db.table(name).get("row")[b"family:x"].decode() for name in names] == names
    paths = " ".join(str(path.relative_to(tmp_path)).lower() for path in tmp_path.rglob("*"))
    assert not any(word in paths for word in ("space", "name", "family"))


def test_the_catalog_is_stored(tmp_path):
    with lsmkv.open(tmp_path) as db:
        db.create_namespace("empty")
        db.create_table("dropped", ["a"]).put("r", {"a:x": "1"})
        db.drop_table("dropped")
        table = db.create_table("t", ["a"], max_filesize=5000)
        table.alter({"b": {"versions": 2}}, compaction_enabled=False)
        db.disable_table("t")
        table.put("r", {"b:x": "1"})  # the Python API takes no notice of that
        schema = table.families(), table.options()
    with lsmkv.open(tmp_path) as db:
        table = db.table("t")
        assert (db.tables(), db.namespaces()) == (["t"], ["default", "empty", "hbase"])
        assert (table.families(), table.options()) == schema
        assert not db.is_table_enabled("t")
        assert table.get("r") == {b"b:x": b"1"}


@pytest.mark.parametrize("durability", ["skip_wal", "sync_wal"])
def test_the_first_change_after_an_open_is_seen_here_and_in_a_replica(tmp_path, durability):
    with lsmkv.open(tmp_path, durability=durability) as db:
        db.create_table("t", ["a"])
    with lsmkv.open(tmp_path, read_only=True) as replica:
        for regions, at in enumerate("abc", 2):
            with lsmkv.open(tmp_path, durability=durability) as db:
                db.table("t").split(at)
                replica.refresh()
                assert len(db.table("t").regions()) == len(replica.table("t").regions()) == regions


def test_close_ends_the_threads_and_background_false_starts_none(tmp_path):
    before = set(threading.enumerate())
    for background in (True, False):
        with lsmkv.open(tmp_path, background=background, memstore_size=4096) as db:
            table = db.create_table("t", ["a"], exist_ok=True)
            for n in range(50):
                table.put(b"%d" % n, {b"a:x": bytes(500)})
            assert bool(set(threading.enumerate()) - before) is background
        assert set(threading.enumerate()) <= before
