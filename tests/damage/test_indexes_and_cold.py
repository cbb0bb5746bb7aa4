"""Check, backup and repair, for what is derived from the data and what is stored elsewhere."""

import shutil
import threading

import pytest
from msgspec.structs import replace

import lsmkv
from lsmkv import col
from lsmkv._engine.storage import manifest
from lsmkv._engine.system.folder import Folder, file_name
from lsmkv._engine.system.memfs import MemoryFileSystem
from lsmkv._engine.tools.check import Checker, existing_folder
from lsmkv._engine.tools.repair import repair
from tests.damage.sample import disk, files_in, flipped, opened, problems

RED = [b"%03d" % n for n in range(0, 200, 10)] + [b"logged"]


@pytest.fixture
def indexed():
    """The files of a killed database, and the name of its index's store file."""
    fs = MemoryFileSystem()
    with opened(fs) as db:
        table = db.create_table("t", ["a"])
        table.put_many((b"%03d" % n, {"a:c": "blue" if n % 10 else "red"}) for n in range(200))
        table.flush()
        table.create_index("colour", ["a:c"])
        table.put("logged", {"a:c": "red"})
        (file,) = db.engine.manifest.tables["t#colour"].files()
        return files_in(fs), file.name


def red_rows(fs, path):
    with opened(fs, path) as db:
        assert (db.tables(), db.check().problems) == (["t"], [])
        return [row for row, _ in db.table("t").scan(filter=col("a:c") == "red", index="colour")]


def test_a_backup_keeps_indexes(indexed):
    fs = disk(indexed[0])
    with opened(fs, read_only=True) as db:
        db.backup("/copy")
    assert red_rows(fs, "/copy") == RED


def test_repair_builds_a_damaged_index_again(indexed):
    files, name = indexed
    fs = disk(files | {name: flipped(files[name], 40)})
    assert name in problems(fs)[0]
    assert repair(Folder(fs, "/db"), "/new") == ([], [])
    assert red_rows(fs, "/new") == RED


def test_a_repair_that_builds_indexes_is_over_when_it_returns(indexed, monkeypatch):
    fs = disk(indexed[0])
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("work went to a thread"))
    repair(Folder(fs, "/db"), "/new")
    pinned = manifest.pin(Folder(fs, "/new"))
    others = {"CURRENT", "LOCK", *(file_name(pinned.number, k) for k in ("manifest", "counters"))}
    assert set(fs.list("/new")) == pinned.manifest.file_names() | others


def test_check_finds_rows_that_an_index_lacks(indexed):
    fs = disk(indexed[0])
    folder = Folder(fs, "/db")
    old = manifest.pin(folder).manifest
    hidden = old.tables["t#colour"]
    ((family, store),) = hidden.regions[0].stores.items()
    emptied = replace(
        hidden, regions=(manifest.RegionMeta(b"", {family: replace(store, files=())}),)
    )
    manifest.store(folder, old.next_number, old.with_table(emptied))
    assert "index 'colour' of table 't' lacks row '0" in problems(fs)[0]


ROWS = {b"%d" % n: {b"o:x": b"%d" % n * 100} for n in range(5)}


@pytest.fixture
def cold(tmp_path):
    """The one object that holds the values of the database in `db`."""
    family = {"is_mob": True, "mob_threshold": 10, "cold_storage": f"file://{tmp_path}/cold"}
    with lsmkv.open(tmp_path / "db", background=False) as db:
        table = db.create_table("t", {"o": family})
        table.put_many(ROWS.items())
        table.move_cold()
    assert not list((tmp_path / "db").glob("*.mob"))
    (found,) = (tmp_path / "cold").rglob("*.mob")
    return found


@pytest.mark.parametrize("command", ["backup", "repair"])
def test_a_copy_needs_nothing_of_the_original_in_cold_storage(run, cold, command):
    run("check", "db")
    run("dump", cold)
    run(command, "db", "copy")
    shutil.rmtree("cold")
    assert cold.name in run("check", "db", code=1).stdout
    with lsmkv.open("copy", read_only=True) as copy:
        assert dict(copy.table("t").scan()) == ROWS
        assert copy.engine.manifest.claims == manifest.Claims()


def test_building_indexes_moves_nothing_out_of_a_repaired_copy(run, cold):
    with lsmkv.open("db", background=False) as db:
        db.table("t").alter({"o": {"cold_after": 0}})
        db.table("t").create_index("i", ["o:x"])
    before = sorted(cold.parent.iterdir())
    run("repair", "db", "copy")
    assert sorted(cold.parent.iterdir()) == before
    with lsmkv.open("copy", read_only=True) as copy:
        assert (copy.stats()["cold_files"], list(copy.table("t").indexes())) == (0, ["i"])


def test_without_a_manifest_an_object_can_be_put_back_by_hand(run, cold, tmp_path):
    for file in tmp_path.glob("db/*.manifest"):
        file.unlink()
    shutil.copy(cold, f"db/{cold.name.partition('-')[0]}.mob")
    assert "Lost" not in run("repair", "db", "copy").stdout
    with lsmkv.open("copy", read_only=True) as copy:
        assert dict(copy.table("t").scan()) == ROWS


def test_what_a_writer_moves_during_a_repair_is_not_taken_for_lost(cold, tmp_path, monkeypatch):
    with lsmkv.open(tmp_path / "db", background=False) as db:

        def write_meanwhile(*_):
            db.table("t").put("later", {"a:x": "small", "o:x": bytes(100)})
            db.table("t").move_cold()

        db.table("t").alter({"a": {}})
        monkeypatch.setattr(Checker, "verify_files", write_meanwhile)
        assert repair(existing_folder(str(tmp_path / "db")), str(tmp_path / "copy")) == ([], [])
    with lsmkv.open(tmp_path / "copy", read_only=True) as copy:
        assert dict(copy.table("t").scan()) == ROWS


def test_a_damaged_object(run, cold):
    cold.write_bytes(flipped(cold.read_bytes(), 40))
    assert f"{cold.name} is damaged at byte 36" in run("check", "db", code=1).stdout
    run("backup", "db", "copy", code=1)
    assert "Lost: table 't', family 'o', row '0'" in run("repair", "db", "copy").stdout
    with lsmkv.open("copy", read_only=True) as copy:
        assert dict(copy.table("t").scan()) == {row: ROWS[row] for row in list(ROWS)[1:]}


def test_an_outage_is_not_taken_for_a_loss(run, cold, tmp_path):
    cold.unlink()
    cold.mkdir()  # so that reading it fails, and not because it is missing
    assert "could not be checked" in run("check", "db", code=1).stdout
    for command in ("backup", "repair"):
        run(command, "db", "copy", code=1)
        assert [file.name for file in (tmp_path / "copy").iterdir()] == ["UNFINISHED"]
