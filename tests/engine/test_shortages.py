"""A full disk, a process with no descriptors left, and a disk that is slow to sync."""

import errno
import os

import pytest

from lsmkv import StorageError
from lsmkv._engine.system.locks import owner_test
from lsmkv._engine.system.memfs import MemoryFile
from tests.crash.harness import LEVELS, PATH, blank, open_database, settings
from tests.crash.workloads import WITH_MOB
from tests.engine.helpers import eventually, noise, python


@pytest.fixture
def disk(monkeypatch):
    """One that holds `disk.capacity` bytes."""

    def write(file, data, offset):
        sizes = [len(inode.cached) for inode in disk._directory(PATH).cached.copy().values()]
        growth = offset + len(data) - len(file._inode.cached)
        if file._fs is disk and growth > max(disk.capacity - sum(sizes), 0):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return usual(file, data, offset)

    disk, usual = blank().disk, MemoryFile.write
    disk.capacity = 200_000
    monkeypatch.setattr(MemoryFile, "write", write)
    return disk


def fill(disk, table):
    """Returns how many rows were taken. Not a byte is left."""
    for n in range(10_000):
        try:
            table.put(b"%05d" % n, {"a:x": noise(n, 2000)})
        except StorageError as error:
            assert "No space left" in str(error)
            disk.capacity = sum(disk.open(f"{PATH}/{name}").size() for name in disk.list(PATH))
            return n
    raise AssertionError("the writes were never refused")


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("level", LEVELS)
def test_writes_go_on_once_there_is_room(disk, level, background):
    with open_database(disk, settings(level, memstore_size=32 << 10, background=background)) as db:
        table = db.create_table("t", ["a"])
        taken = fill(disk, table)
        assert table.count() == taken > 20
        disk.capacity = 1 << 30
        table.put("later", {"a:x": "1"})
    with open_database(disk.after_power_cut(), settings()) as db:
        assert (db.table("t").count(), db.check().problems) == (taken + 1, [])


def test_closing_with_no_room_says_what_is_lost(disk):
    db = open_database(disk, settings("skip_wal", memstore_size=32 << 10))
    fill(disk, db.create_table("t", ["a"]))
    with pytest.raises(StorageError, match="writes since its last flush are lost"):
        db.close()


@pytest.mark.parametrize("reopen", [False, True])
@pytest.mark.parametrize("level", LEVELS)
def test_a_table_can_be_dropped_from_a_full_disk(disk, level, reopen):
    options = settings(level, memstore_size=32 << 10)
    db = open_database(disk, options)
    kept = db.create_table("kept", ["a"])
    kept.put("early", {"a:x": "1"})
    db.sync()
    fill(disk, db.create_table("large", ["a"], compaction_enabled=False))
    if reopen:
        db.engine.shut("killed")
        db._release("killed")
        db = open_database(disk, options)
        assert db.table("kept").count() == 1
    db.drop_table("large")
    db.table("kept").put("later", {"a:x": noise(0, 50_000)})
    db.close()
    with open_database(disk.after_power_cut(), settings()) as db:
        assert (db.tables(), db.table("kept").count(), db.check().problems) == (["kept"], 2, [])


@pytest.mark.parametrize("reopen", [False, True])
def test_even_one_that_is_all_in_the_log(disk, reopen):
    db = open_database(disk, settings())
    taken = fill(disk, db.create_table("large", ["a"]))
    if reopen:
        db.close()
        db = open_database(disk, settings())
        assert db.table("large").count() == taken
        with pytest.raises(StorageError, match="Drop a table"):
            db.table("large").put("r", {"a:x": "1"})
    db.drop_table("large")
    db.create_table("t", ["a"]).put("r", {"a:x": noise(0, 50_000)})
    with open_database(disk.after_kill(), settings()) as again:
        assert again.table("t").count() == 1
    db.close()


def test_a_flush_that_failed_is_tried_again_unasked(disk):
    with open_database(disk, settings("skip_wal", background=True)) as db:
        table = db.create_table("t", ["a"], memstore_flushsize=4096)
        disk.capacity = 0
        table.put("r", {"a:x": noise(0, 5000)})
        eventually(lambda: db.scheduler.flush_failed)
        disk.capacity = 1 << 30
        eventually(lambda: table.stats()["store_files"])


def test_databases_share_the_descriptors_and_outlast_a_moment_with_none(tmp_path):
    source = """
        import os, resource, sys, lsmkv

        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        families = {f"f{n}": dict(is_mob=True, mob_threshold=1) for n in range(12)}
        data = {f"{name}:v".encode(): b"value" for name in families}
        paths = [f"{sys.argv[1]}/{n}" for n in range(6)]
        tables = [lsmkv.open(p, block_cache_size=0).create_table("t", families) for p in paths]
        for row in "abc":
            for table in tables:
                table.put(row, data)
                assert table.get(row) == data
        assert [sum(name.endswith(".mob") for name in os.listdir(p)) for p in paths] == [12] * 6

        taken = []
        for _ in range(3):  # each failure makes the databases give up what they can
            try:
                while True:
                    taken.append(os.dup(0))
            except OSError:
                pass
            try:
                tables[0].put("d", data)
                tables[0].flush()
            except lsmkv.StorageError as error:
                assert "Too many open files" in str(error)
        list(map(os.close, taken))
        tables[0].put("d", data)
        tables[0].flush()
        assert tables[0].count() == 4
    """
    with python(source, tmp_path) as process:
        assert process.wait(90) == 0


@pytest.mark.parametrize("level", LEVELS)
def test_no_sync_is_made_under_the_write_lock_for_a_mob_file_or_a_split(level):
    disk, locked = blank().disk, []
    with open_database(disk, settings(level)) as db:
        table = db.create_table("t", WITH_MOB, memstore_flushsize=4096)
        writing = owner_test(db.engine.lock)
        disk.observer = lambda call, path: call.startswith("sync") and locked.append(writing())
        for n in range(6):
            table.put(b"%d" % n, {"a:x": "1", "o:x": noise(n, 3000)})
        table.put_many([("m", {"o:x": noise(9, 3000)})])
        table.split("3")
        table.merge("", "3")
        disk.observer = None
        assert table.stats()["mob_files"] > 2
    assert locked and not any(locked)
