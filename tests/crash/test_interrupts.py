"""Ctrl-C at every line of a call, and after every call that it makes into C."""

import os
import threading
from contextlib import contextmanager, suppress

import pytest

import lsmkv
from lsmkv._engine.storage import manifest
from lsmkv._engine.system.fs import File
from tests.conftest import first, pairs
from tests.crash.harness import LEVELS, Run, blank, open_database, record, settings, telling
from tests.crash.interrupter import Interrupter
from tests.crash.workloads import rows, values
from tests.engine.helpers import eventually

pytestmark = pytest.mark.timeout(240)  # a hang is one of the ways in which these fail

BIG = values()(2000)

WRITES = {
    "put": lambda table: table.put(b"row01", {b"a:x": b"new"}),
    "put_many": lambda table: table.put_many([(row, {b"a:x": b"new"}) for row in rows(3)]),
    "MOB put": lambda table: table.put(b"row01", {b"b:x": b"new", b"o:x": b"new" * 50}),
    "batch": lambda table: table.mutate([(b"row01", None), (b"row09", {b"b:x": b"new"})]),
    "increment": lambda table: table.increment(b"row01", b"a:n"),
    "put that flushes, compacts and splits": lambda table: table.put(
        b"row05", {b"a:x": BIG, b"a:y": BIG[::-1], b"o:x": b"new" * 50}
    ),
}
UPKEEP = {
    "sync": lambda db: db.sync(),
    "flush": lambda db: db.table("t").flush(),
    "compact": lambda db: db.table("t").compact(major=True),
    "split": lambda db: db.table("t").split(b"row02"),
    "truncate": lambda db: db.table("t").truncate(),
    "delete_range": lambda db: db.table("t").delete_range(b"row01", b"row03"),
    "bulk_load": lambda db: db.table("t").bulk_load([(b"row01", {b"b:x": b"", b"o:x": BIG})]),
    "snapshot": lambda db: db.snapshot("t", "s"),
}
# The modules that take locks or change shared state. Others only compute, or fill new files.
STATEFUL = tuple(
    f"{os.sep}{name}.py"
    for name in (
        *("catalog", "compactor", "database", "engine", "flush", "error_handler", "log"),
        *("view", "views", "references", "mob_ledger", "range_delete", "mob_writer", "load"),
        *("mob_gc", "obsolete_files", "scheduler", "split", "threading", "locks", "wal"),
    )
)


def prepare(db):
    families = {"a": {"blocksize": 1024}, "b": {"versions": 3}, "o": {"is_mob": True}}
    families["o"]["mob_threshold"] = 64
    table = db.create_table("t", families, memstore_flushsize=4096, max_filesize=8192)
    value = values()
    for row in rows(4):
        table.put(row, {b"a:x": value(1200)})
        if row == b"row01":
            table.flush()


@contextmanager
def opened(start, level, **options):
    with Run(start.kill(), settings(level, **options), record=False) as run:
        run.open().table("t").put(b"row01", {b"a:y": b"old", b"b:x": b"old"})
        yield run


def held_locks(engine):
    def try_each():
        for lock in (engine.flush_lock, engine.lock):
            if lock.acquire(blocking=False):
                lock.release()
            else:
                held.append(lock)

    held = []
    (thread := threading.Thread(target=try_each)).start()
    thread.join()
    return held


def stateful(counter):
    return [place for place in counter.first_and_last_passes() if place[0][0].endswith(STATEFUL)]


@pytest.fixture
def interrupt():
    """Makes a call with Ctrl-C at a place, which must come out of it, and says where that was.

    A few places depend on the rest of the process, such as how many folders it has yet to collect,
    and may not be passed a second time.
    """
    struck = []

    def interrupt(place, call, *arguments):
        interrupter, raised = Interrupter(place), False
        try:
            with interrupter.armed():
                call(*arguments)
        except KeyboardInterrupt:
            raised = True
        assert raised == (interrupter.where is not None), interrupter.where
        struck.append(raised)
        return interrupter.where or f"no Ctrl-C, since {place} was not passed"

    yield interrupt
    assert struck.count(False) <= 1 + len(struck) // 20


def goes_on(run, judge):
    assert held_locks(run.db.engine) == []
    run.settle()
    run.table("t").put(b"row01", {b"a:z": b"later", b"b:x": b"later", b"o:z": b"later" * 20})
    run.expect(run.acknowledged)
    judge.recover(run.now().kill())
    run.sync()
    judge.recover(run.now().power_cut())
    run.close()
    judge.recover(run.now().power_cut())


@pytest.mark.parametrize(("name", "level"), pairs(WRITES, LEVELS))
def test_an_interrupted_write_is_whole_or_absent_and_the_database_goes_on(
    name, level, judge, stride, interrupt
):
    write, start = WRITES[name], record(prepare, settings())[-1]
    for _ in range(2):  # the first time fills caches
        with opened(start, level) as run:
            with (counter := Interrupter()).armed():
                write(run.table("t"))
            assert len(run.table("t").regions()) == (2 if "splits" in name else 1)
    places = stateful(counter) if "splits" in name else counter.first_and_last_passes()
    assert len(places) > 40
    central = level == "sync_wal" and "splits" not in name
    for place in judge.sample(places, stride(len(places) // 3, central)):
        with opened(start, level) as run, telling(interrupt(place, write, run.table("t"))):
            goes_on(run, judge)


@pytest.mark.parametrize("name", first(4, UPKEEP))
def test_so_is_any_other_change(name, judge, stride, interrupt):
    call, start = UPKEEP[name], record(prepare, settings())[-1]
    for _ in range(2):
        with opened(start, "async_wal") as run, (counter := Interrupter()).armed():
            call(run)
    for place in judge.sample(stateful(counter), stride(250, False)):
        with opened(start, "async_wal") as run, telling(interrupt(place, call, run)):
            goes_on(run, judge)


@pytest.mark.parametrize("level", first(1, ["skip_wal", "async_wal"]))
def test_an_interrupted_close_still_saves_everything(level, judge, stride, interrupt):
    start = record(prepare, settings())[-1]
    for _ in range(2):
        with opened(start, level) as run, (counter := Interrupter()).armed():
            run.close()
    for place in judge.sample(stateful(counter), stride(60, False)):
        with opened(start, level) as run, telling(interrupt(place, run.close)):
            run.close()  # as the end of the program does, if the first had hardly begun
            judge.recover(run.now().power_cut())
            open_database(run.disk, settings()).close()


def test_a_writer_that_is_interrupted_as_it_waits_for_room_blocks_no_thread(judge, stride):
    def stall(interrupter):
        with Run(blank(), settings(background=True, memstore_size=4096), record=False) as run:
            table = run.open().create_table("t", {"a": {}})
            with suppress(KeyboardInterrupt), interrupter.armed():
                table.put(b"row", {b"a:x": BIG * 3})
            with telling(str(interrupter.where)):
                run.settle()
                table.put(b"later", {b"a:x": BIG * 3})
                run.close()
                judge.recover(run.now().power_cut())
        return interrupter

    waits = ("scheduler.py", "waiting.py", "threading.py")
    places = [place for place in stateful(stall(Interrupter())) if place[0][0].endswith(waits)]
    struck = [stall(Interrupter(place)).where for place in judge.sample(places, stride(4))]
    assert any(struck)


def test_the_lock_outlasts_a_flush_that_close_was_not_allowed_to_wait_for(monkeypatch):
    """Or the next writer and that flush would give two files one name."""

    def impatient():
        raise KeyboardInterrupt

    flushing, go_on = threading.Event(), threading.Event()
    with Run(blank(), settings(background=True), record=False) as run:
        table = run.open().create_table("t", {"a": {}}, memstore_flushsize=4096)
        run.interject("create", ".hfile", lambda: (flushing.set(), go_on.wait(60)))
        table.put(b"row", {b"a:x": BIG * 3})
        eventually(flushing.is_set)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(run.db.scheduler, "stop", impatient)
            run.close()
        with pytest.raises(lsmkv.LockedError):
            open_database(run.disk, settings())
        go_on.set()
        run.db.close()
        with open_database(run.disk, settings()) as db:
            assert db.table("t").get(b"row") == {b"a:x": BIG * 3}


def test_a_reader_keeps_the_files_of_a_manifest_whose_writing_was_interrupted(monkeypatch):
    def read_and_interrupt(*names):
        monkeypatch.undo()
        folder.rename(*names)
        readers.append(open_database(run.disk, settings(read_only=True)))
        assert manifest.current_number(folder) != run.db.engine.manifest_number
        raise KeyboardInterrupt

    readers = []
    with opened(record(prepare, settings())[-1], "sync_wal") as run:
        expected = list(run.table("t").scan())
        folder = run.db.engine.folder
        monkeypatch.setattr(folder, "rename", read_and_interrupt)
        monkeypatch.setattr(manifest.log.ManifestLog, "needs_checkpoint", True)
        with pytest.raises(KeyboardInterrupt):
            run.create_table("u", {"a": {}})
        run.table("t").truncate()
        run.sync()
        assert list(readers[0].table("t").scan()) == expected


def test_a_file_object_that_ctrl_c_left_half_made_goes_quietly(monkeypatch):
    complaints = []
    monkeypatch.setattr("sys.unraisablehook", complaints.append)
    File.__new__(File)
    assert complaints == []
