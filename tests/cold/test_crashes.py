"""A kill, a power cut or a disk fault at each step. The store is on the simulated disk too."""

import itertools
from contextlib import suppress

import pytest

import lsmkv
from lsmkv._engine.system.memfs import CHANGES, Fault, MemoryFileSystem
from tests.cold.helpers import HOUR, create, fill, local_files
from tests.conftest import quick
from tests.crash.harness import Judge, open_database, record, settings
from tests.engine.helpers import noise

COLD = "/slow/cold"
FAMILY = {"is_mob": True, "mob_threshold": 50, "cold_storage": f"file://{COLD}"}


def life_of_an_object(run):
    """Moved before its references are flushed, recalled, moved again, and deleted."""
    table = run.create_table("t", {"o": FAMILY})
    for n in range(3):
        table.put(b"%d" % n, {b"o:q": noise(n, 100)})
    table.move_cold()
    table.delete(b"0")
    table.delete(b"1")
    table.compact(major=True)
    table.truncate()


def objects(disk):
    with suppress(FileNotFoundError):
        return {f"file://{COLD}/{name}" for name in disk.list(COLD) if name != "MOUNTED"}
    return set()


def require_no_orphans(db):
    """An hour on, the store holds the objects in use and their claims, and nothing else."""
    engine = db.engine
    later = settings(clock=lambda: settings().clock() + 2 * HOUR)
    with open_database(engine.folder.fs.after_kill(), later) as db:
        db.scheduler.changed()
        used, claims = db.engine.manifest.cold_objects(), db.engine.manifest.claims
        claimed = {f"{url}.{claims.owner}.claim" for url in used}
        assert objects(db.engine.folder.fs) == used | claimed
        assert claims.objects.keys() <= used or not used


@pytest.mark.parametrize("durability", quick(["sync_wal", "skip_wal"], "skip_wal"))
def test_a_crash_at_each_step(durability):
    moments = record(life_of_an_object, settings(durability))
    in_store = [moment for moment in moments if f" {COLD}/" in moment.story]
    assert sum(" at delete " in moment.story for moment in in_store) == 4  # two files, two claims
    judge = Judge()
    judge.verify = require_no_orphans
    first = next(at for at, moment in enumerate(moments) if "move_cold" in moment.story)
    for moment in judge.sample(moments[first:], 1 if durability == "sync_wal" else 4):
        judge._found.clear()  # its fingerprint does not cover the store
        judge.crash(moment, cuts=1)


def test_a_disk_fault_at_each_step_of_a_move():
    """Only a fault in the database's own folder stops its writes."""
    spared = 0
    for nth in itertools.count():
        disk = MemoryFileSystem()
        db = open_database(disk, settings("fsync_wal"))
        table = create(db, FAMILY["cold_storage"])
        rows = fill(table, 3)
        disk.inject(Fault(nth, operations=CHANGES))
        with suppress(lsmkv.StorageError):
            table.move_cold()
        disk.inject(None)
        if disk.failed and not disk.failed[0][1].startswith("/data"):
            spared += 1
            table.move_cold()
            assert local_files(db) == []
        with suppress(lsmkv.StorageError):
            db.close()
        with open_database(disk.after_power_cut(), settings()) as db:
            assert dict(db.table("t").scan()) == rows
            require_no_orphans(db)
        if not disk.failed:
            break
    assert spared >= 8
