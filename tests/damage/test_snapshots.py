"""Snapshots copy no data, and keep every file that they need."""

import pytest

from lsmkv._engine.system.memfs import MemoryFileSystem
from tests.damage.sample import disk, opened, sample


def data_files(fs):
    return {name for name in fs.list("/db") if name.endswith((".hfile", ".mob"))}


def test_snapshot_clone_and_restore_write_no_data():
    fs, written = disk(sample().files), set()
    with opened(fs) as db:
        fs.observer = lambda operation, path: operation == "write" and written.add(path)
        db.snapshot("t", "now")
        assert dict(db.clone_snapshot("now", "clone").scan()) == sample().rows
        db.restore_snapshot("s")
        assert dict(db.table("t").scan()) == sample().snapshot
    assert written and not [path for path in written if path.endswith((".hfile", ".mob"))]


@pytest.mark.parametrize("ending", ["overwrite", "truncate", "drop"])
def test_mob_files_outlive_every_snapshot_that_needs_them_and_no_longer(ending):
    fs, rows = MemoryFileSystem(), {b"%d" % n: {b"o:x": b"%d" % n * 200} for n in range(9)}
    with opened(fs) as db:
        table = db.create_table("t", {"o": {"is_mob": True, "mob_threshold": 100}})
        table.put_many(rows.items())
        db.snapshot("t", "first")
        db.snapshot("t", "second")
        needed = data_files(fs)
        if ending == "overwrite":
            table.put_many((row, {"o:x": "other" * 100}) for row in rows)
            table.compact(major=True)
        elif ending == "truncate":
            table.truncate()
        else:
            db.drop_table("t")
        db.delete_snapshot("first")
    with opened(fs) as db:
        assert needed <= data_files(fs) and db.check().ok
        clone = db.clone_snapshot("second", "clone")
        db.delete_snapshot("second")
        clone.compact(major=True)
        assert dict(clone.scan()) == rows
        db.drop_table("clone")
        assert not needed & data_files(fs)
