"""A disk that fails at each operation in turn."""

import errno
from contextlib import suppress

import pytest

from lsmkv import StorageError
from lsmkv._engine.system.memfs import CHANGES, OPERATIONS, SHORT, Fault
from tests.conftest import first, pairs
from tests.crash.harness import LEVELS, Run, blank, record, settings, telling
from tests.crash.model import read_table
from tests.crash.workloads import WITH_MOB, WORKLOADS, rows, values

NEED_SPACE = {"create", "write", "sync", "rename", "make_folder"}
SYNCS = {"sync", "sync_folder"}

FAULTS = {
    "ENOSPC for good": Fault(0, errno.ENOSPC, NEED_SPACE, forever=True),
    "ENOSPC once": Fault(0, errno.ENOSPC, NEED_SPACE),
    "no descriptors": Fault(0, errno.EMFILE, {"create", "open", "sync_folder"}, forever=True),
    "EIO once": Fault(0, errno.EIO),
    "EIO for good": Fault(0, errno.EIO, forever=True),
    "EIO once the change has landed": Fault(0, errno.EIO, CHANGES, lands=True),
    "a failed fsync": Fault(0, errno.EIO, SYNCS),
    "a short read or write": Fault(0, SHORT, {"read", "write"}),
}


def tour(db):
    """A little of everything."""
    value = values()
    table = db.create_table("t", WITH_MOB, compaction_enabled=False)
    table.put_many([(row, {b"a:x": value(), b"o:x": value(100)}) for row in rows(3)])
    table.put(b"row00", {b"a:y": value()})
    db.sync()
    table.flush()
    table.mutate([(b"row01", None), (b"row02", {b"o:x": value(100)})])
    table.compact(major=True)
    table.split(b"row02")
    table.put(b"row03", {b"a:x": value(), b"o:x": value(100)})


def count_operations(workload, options, operations, start):
    seen = []
    with Run(start.kill(), options, record=False) as run:
        run.disk.observer = lambda operation, path: seen.append(operation)
        workload(run.open())
        run.close()
    return sum(operation in operations for operation in seen)


def fail_at_each_operation(judge, workload, options, fault, stride, start=None):
    start = start or blank()
    total = count_operations(workload, options, fault.operations, start)
    for nth in judge.sample(range(total), stride):
        with telling(repr(fault := fault._replace(nth=nth))):
            fail(judge, workload, options, fault, start.kill())


def must_be_final(fault, operation, path, named):
    """Or must pass, or None if either will do. `named` is the files that were in use."""
    if fault.code == errno.EMFILE or operation not in CHANGES or path.endswith(".hfile"):
        return False
    in_use = path.rpartition("/")[2] in named
    if operation == "sync_folder" or (in_use and operation == "sync"):
        return True
    if fault.code == errno.ENOSPC and operation != "sync":
        return False
    return True if in_use and operation == "write" else None


def fail(judge, workload, options, fault, start):
    def observe(operation, path):
        engine = run.db and run.db.engine
        if not disk.failed and engine:
            named[:] = {*engine.manifest.file_names(), f"{engine.manifest_number:06}.manifest"}
        elif disk.failed and engine and is_final():
            later.append(operation)

    def is_final():
        return isinstance(run.db.engine.errors.refusal, StorageError)

    disk, named, later, kept = start.disk, [], [], None
    with Run(start, options, record=False) as run:
        disk.observer = observe
        disk.inject(fault)
        try:
            workload(run.open())
            run.close()
        except StorageError as error:
            assert fault.code != SHORT
            assert disk.failed, error
            if run.model is not None and not run.db.engine.closed:  # or it was opening or closing
                final = must_be_final(fault, *disk.failed[0], named)
                if "has no room for writes" in str(error):  # it opened only to read and to drop
                    assert (fault.code, final) in ((errno.ENOSPC, False), (errno.ENOSPC, None))
                else:
                    assert final in (None, is_final()) or (is_final() and len(disk.failed) > 1)
                (refuses_writes_and_reads_on if is_final() else goes_on_once_mended)(run, fault)
            if run.db is not None and not run.db.engine.closed:
                with suppress(StorageError):  # its way to say that writes never reached the log
                    run.db.close()
                    kept = run.acknowledged if run.model else None
        else:
            assert disk.failed
            unnoticed = fault.code != SHORT and must_be_final(fault, *disk.failed[0], named)
            assert not unnoticed, "a fault went unnoticed"
        assert not CHANGES.intersection(later), "the disk was changed after it had failed"
        end = run.now()
        end = end._replace(if_killed=kept or end.if_killed)
    # The disk is mended, and the page cache may still show what a failed fsync never wrote.
    judge.recover(end.power_cut(judge.random))
    with Run(end.kill(), judge.any_settings(), record=False) as run:
        judge.inspect(run.open())
        judge.recover(run.now().power_cut(judge.random))


def goes_on_once_mended(run, fault):
    run.disk.inject(None)
    run.disk.observer = None  # which may have an interjection waiting
    run.settle()
    for name, table in run.model.state.tables.items():
        run.table(name).put(b"later", {f"{f}:q".encode(): b"x" * 200 for f in table.families})
        run.table(name).flush()
    run.close()


def refuses_writes_and_reads_on(run, fault):
    if "read" in fault.operations:
        run.disk.inject(None)
    for name in run.db.tables():
        table = run.db.table(name)
        with pytest.raises(StorageError, match=r"takes no more writes|has no room for writes"):
            table.put(b"row", {f"{min(table.families())}:q": b"refused"})
    with pytest.raises(StorageError):
        run.db.sync()
    tables = {name: read_table(run.db.table(name)) for name in run.db.tables()}
    assert tables in [state.tables for state in run.acknowledged]


@pytest.mark.parametrize(("fault", "level"), pairs(FAULTS, LEVELS))
def test_a_fault_at_any_operation_loses_nothing(fault, level, judge, stride):
    fail_at_each_operation(judge, tour, settings(level), FAULTS[fault], stride(120))


@pytest.mark.parametrize("name", first(4, WORKLOADS))
def test_nor_does_one_in_any_workload(name, judge, stride):
    workload = WORKLOADS[name]
    options = settings("sync_wal", **workload.settings)
    changes, reads = (Fault(0, errno.EIO, kinds) for kinds in (CHANGES, OPERATIONS - CHANGES))
    fail_at_each_operation(judge, workload, options, changes, stride(200))
    # An index is sampled whenever its files change, which makes hundreds of reads that are alike.
    few = count_operations(workload, options, reads.operations, blank()) < 200
    fail_at_each_operation(judge, workload, options, reads, stride(2000, central=few))


@pytest.mark.parametrize("fault", first(4, FAULTS))
def test_nor_does_one_during_recovery(fault, judge, stride):
    with Run(blank(), settings(), record=False) as run:
        tour(run.open())
        for row in rows(6):
            run.table("t").put(row, {b"a:x": row * 200, b"o:x": row * 20})
        killed = run.now().kill()
    options = settings(memstore_size=4096)
    fail_at_each_operation(judge, lambda db: None, options, FAULTS[fault], stride(50), killed)


@pytest.mark.parametrize("name", first(4, WORKLOADS))
def test_a_disk_whose_every_read_and_write_is_short_just_works(name, judge):
    workload, start = WORKLOADS[name], blank()
    start.disk.inject(Fault(0, SHORT, OPERATIONS, forever=True))
    *_, end = record(workload, settings(**workload.settings), start)
    judge.crash(end)
