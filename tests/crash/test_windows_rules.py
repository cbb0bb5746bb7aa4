"""The engine on a simulated disk that treats open files as Windows does."""

import pytest

from lsmkv._engine.system.memfs_windows import WindowsDisk, WindowsMemoryFileSystem
from tests.conftest import first
from tests.crash.harness import PATH, blank, open_database, record, settings
from tests.crash.workloads import WORKLOADS

ROWS = [(b"%02d" % n, {b"a:x": b"%d" % n}) for n in range(20)]


def test_the_disk_keeps_an_open_files_name_and_replaces_none():
    disk = WindowsDisk()
    held = disk.create("/held")
    disk.create("/other")
    with pytest.raises(PermissionError):
        disk.rename("/other", "/held")
    disk.delete("/held")
    assert sorted(disk.list("/")) == ["held", "other"]
    for call in (disk.open, disk.create, disk.delete):
        with pytest.raises(PermissionError):
            call("/held")
    del held
    assert disk.list("/") == ["other"]


def test_the_seam_hides_that():
    disk = WindowsMemoryFileSystem()
    held = disk.create("/held")
    held.write(b"old", 0)
    disk.delete("/held")
    assert disk.list("/") == []
    with pytest.raises(FileNotFoundError):
        disk.open("/held")
    assert (disk.create("/held").size(), held.read(3, 0)) == (0, b"old")

    survivor = disk.after_kill()
    assert len(WindowsDisk.list(survivor, "/")) == 2
    assert survivor.list("/") == WindowsDisk.list(survivor, "/") == ["held"]


@pytest.mark.parametrize("name", first(4, WORKLOADS))
def test_a_crash_at_any_step_leaves_what_was_promised(name, judge, stride):
    workload = WORKLOADS[name]
    start = blank(WindowsMemoryFileSystem())
    moments = record(workload, settings("sync_wal", **workload.settings), start)
    for moment in judge.sample(moments, stride(200, central=False)):
        judge.crash(moment)


def test_a_replica_and_a_scan_outlast_the_files_that_are_compacted_away():
    disk = WindowsMemoryFileSystem()
    with open_database(disk, settings()) as db:
        table = db.create_table("t", ["a"])
        table.put_many(ROWS)
        table.flush()
        with open_database(disk, settings(read_only=True)) as replica:
            rows = table.scan()
            table.truncate()
            table.compact(major=True)
            assert list(replica.table("t").scan()) == list(rows) == ROWS
            replica.refresh()
            assert replica.table("t").count() == 0
    assert not [name for name in WindowsDisk.list(disk, PATH) if ".hfile" in name]


def test_a_virus_scanner_delays_a_rename_and_a_delete_and_fails_neither():
    disk, looks = WindowsMemoryFileSystem(), iter(range(10**9))
    disk.patience = 2

    def scanner(path):
        return path.endswith(".hfile") or (path.endswith("CURRENT") and next(looks) % 2 == 0)

    disk.scanner = scanner
    with open_database(disk, settings()) as db:
        table = db.create_table("t", ["a"])
        for _ in range(2):
            table.put_many(ROWS)
            table.flush()
        table.compact(major=True)
    assert sum(name.endswith(".hfile") for name in disk.list(PATH)) == 3

    disk.scanner = lambda path: False
    with open_database(disk, settings()) as db:
        assert list(db.table("t").scan()) == ROWS
    assert sum(name.endswith(".hfile") for name in disk.list(PATH)) == 1
