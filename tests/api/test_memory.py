"""`lsmkv.memory`."""

import lsmkv
from lsmkv._engine.system.fs import FileSystem

ROWS = [(b"%04d" % n, {b"a:x": b"%d" % n, b"o:x": bytes([n % 256]) * 300}) for n in range(500)]


def filled(db):
    table = db.create_table("t", {"a": None, "o": {"is_mob": True, "mob_threshold": 100}})
    table.create_index("by_x", ["a:x"])
    table.put_many(ROWS)
    return table


def test_a_database_in_memory_does_all_its_upkeep_and_touches_no_disk(monkeypatch):
    for call in ("open", "create", "make_folder", "sync_folder"):
        monkeypatch.delattr(FileSystem, call)
    with lsmkv.memory(memstore_size=16 << 10) as db, lsmkv.memory() as another:
        table = filled(db)
        db.snapshot("t", "full")
        table.delete_range(b"0100")
        table.split(b"0050")
        table.compact(major=True)
        assert list(table.scan()) == ROWS[:100]
        assert list(db.clone_snapshot("full", "u").scan()) == ROWS
        assert db.check().ok
        assert another.tables() == []


def test_a_backup_saves_it_to_a_folder(tmp_path):
    with lsmkv.memory() as db:
        filled(db)
        db.backup(tmp_path / "saved")
    with lsmkv.open(tmp_path / "saved") as saved:
        assert list(saved.table("t").scan()) == ROWS
