"""Ctrl-C at every line of a write, and after every call that it makes into C."""

import linecache
import os
import sys
import threading
from contextlib import contextmanager
from itertools import count

import pytest

import lsmkv
from tests.crash.harness import LEVELS, Run, record, settings, telling
from tests.crash.workloads import rows, values

PACKAGE = os.path.dirname(lsmkv.__file__)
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


class Interrupter:
    """Raises KeyboardInterrupt at the nth place in lsmkv's code where one could arrive."""

    def __init__(self, nth):
        self._nth = nth
        self._places = count()
        self.where = None

    def _trace(self, frame, event, _):
        code = frame.f_code
        # The simulated disk stands for system calls, and Python drops what a finalizer raises.
        ours = code.co_filename.startswith(PACKAGE) and not code.co_filename.endswith("memfs.py")
        if not ours or code.co_name == "__del__":
            return None
        line = linecache.getline(code.co_filename, frame.f_lineno).strip()
        # These lines are traced at instructions that no handler covers and no signal interrupts.
        counts = event == "c_return" or (event == "line" and not line.startswith(("with ", "try:")))
        if counts and next(self._places) == self._nth:
            self.where = f"Ctrl-C at {code.co_filename}:{frame.f_lineno} ({event}): {line}"
            raise KeyboardInterrupt
        return self._trace

    @contextmanager
    def armed(self):
        tracer = sys.gettrace()
        sys.settrace(self._trace)
        sys.setprofile(self._trace)
        try:
            yield
        finally:
            sys.setprofile(None)
            sys.settrace(tracer)

    @property
    def places(self):
        return next(self._places)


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
def opened(start, level):
    with Run(start.kill(), settings(level), record=False) as run:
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


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", WRITES)
def test_an_interrupted_write_is_whole_or_absent_and_the_database_goes_on(
    name, level, judge, stride
):
    write, start = WRITES[name], record(prepare, settings())[-1]
    with opened(start, level) as run:
        with (counter := Interrupter(None)).armed():
            write(run.table("t"))
        assert len(run.table("t").regions()) == (2 if "splits" in name else 1)
    places = counter.places
    assert places > 40
    for nth in judge.sample(range(places), stride(max(places // 20, 3))):
        with opened(start, level) as run:
            table, interrupter = run.table("t"), Interrupter(nth)
            with pytest.raises(KeyboardInterrupt), interrupter.armed():
                write(table)
            with telling(interrupter.where):
                assert held_locks(run.db.engine) == []
                run.settle()
                table.put(b"row01", {b"a:z": b"later", b"b:x": b"later", b"o:z": b"later" * 20})
                run.expect(run.acknowledged)
                judge.recover(run.now().kill())
                run.sync()
                judge.recover(run.now().power_cut())
                run.close()
                judge.recover(run.now().power_cut())
