"""The user's code in the middle of ours: logging and signal handlers, finalizers and `clock`."""

import logging
import sys
from contextlib import contextmanager, suppress
from itertools import count
from random import Random
from types import SimpleNamespace

import pytest

import lsmkv
from lsmkv._engine.storage.cache import BlockCache, StoredFile
from lsmkv._engine.system.locks import ReentryError
from tests.crash.harness import blank, open_database, settings
from tests.crash.interrupter import PACKAGE
from tests.crash.workloads import WITH_MOB
from tests.engine.helpers import noise

pytestmark = pytest.mark.timeout(120)  # a deadlock is one of the ways in which these fail


@contextmanager
def handling(emit):
    handler, logger = logging.Handler(), logging.getLogger("lsmkv")
    handler.emit = emit
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield logger
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("level", ["skip_wal", "fsync_wal"])
def test_a_logging_handler_can_store_its_records(level, background):
    def emit(record):
        row = b"z%d" % next(numbers)
        try:
            table.put(row, {"a:x": record.getMessage(), "o:x": noise(0, 100)})
        except ReentryError:
            refused.append(record)
        else:
            stored[row] = getattr(record, "event", None)

    disk, stored, refused, numbers = blank().disk, {}, [], iter(range(10**6))
    db = open_database(disk, settings(level, background=background, memstore_size=16 << 10))
    table = db.create_table("t", WITH_MOB)
    with handling(emit) as logger:
        for n in range(8):
            table.put(b"a%d" % n, {"a:x": noise(n, 6000)})
            logger.info("%s", "the program's own, which may have to wait for room " * 200)
        table.split("m")
        table.merge("", "m")
        table.create_index("x", ["a:x"])
        db.snapshot("t", "s")
        table.compact(major=True)
        db.close()
    assert refused == []
    assert {e.kind for e in stored.values() if e} >= {"flush", "index_build"}
    with open_database(disk, settings()) as db:
        assert db.check().problems == []
        assert set(dict(db.table("t").scan(prefix="z"))) >= set(stored)


def test_a_handler_that_fails_does_not_fail_the_call(db, capsys):
    table = db.create_table("t", ["a"])
    table.put("r", {"a:x": "1"})
    with handling(lambda record: 1 / 0):
        table.flush()
    assert "ZeroDivisionError" in capsys.readouterr().err


CALLS = {
    "put": lambda db, t, row: t.put(row, {"a:x": "1"}),
    "MOB put": lambda db, t, row: t.put(row, {"a:x": noise(0, 3000), "o:x": noise(0, 3000)}),
    "put_many": lambda db, t, row: t.put_many([(row, {"a:x": "1"})]),
    "increment": lambda db, t, row: t.increment(row, "a:n"),
    "flush": lambda db, t, row: t.flush(),
    "compact": lambda db, t, row: t.compact(major=True),
    "sync": lambda db, t, row: db.sync(),
    "snapshot": lambda db, t, row: db.snapshot("t", row),
    "scan": lambda db, t, row: t.count(),
}
WRITES = {"put", "MOB put", "put_many", "increment"}


@pytest.mark.parametrize("level", ["skip_wal", "sync_wal", "fsync_wal"])
def test_a_call_at_any_line_of_another_works_or_is_refused_whole(level):
    """A tracer stands for a signal handler or a finalizer, which Python runs as freely."""

    def trace(frame, event, _):
        path = frame.f_code.co_filename
        if not path.startswith(PACKAGE) or path.endswith("memfs.py"):
            return None
        if event == "line" and random.random() < 0.006:
            name, row = random.choice(list(CALLS)), b"n%d" % next(numbers)
            try:
                CALLS[name](db, table, row)
            except ReentryError:
                refused.append(name)
            else:
                kept.extend([row] * (name in WRITES))
        return trace

    disk, random, numbers = blank().disk, Random(level), iter(range(10**6))
    db = open_database(disk, settings(level, memstore_size=16 << 10))
    table, kept, refused = db.create_table("t", WITH_MOB, memstore_flushsize=8192), [], []
    tracer = sys.gettrace()
    sys.settrace(trace)
    try:
        for at, name in enumerate([*CALLS] * 2):
            CALLS[name](db, table, row := b"o%d" % at)
            kept.extend([row] * (name in WRITES))
        table.split("n5")
        table.merge("", "n5")
    finally:
        sys.settrace(tracer)
    assert WRITES & {*refused} and any(row.startswith(b"n") for row in kept)
    db.sync()
    with open_database(disk.after_power_cut(), settings()) as again:
        assert again.check().problems == []
        assert list(dict(again.table("t").scan())) == sorted(kept)
    db.close()


@pytest.mark.parametrize("name", sorted(CALLS.keys() - {"scan"}))
def test_a_clock_that_writes_is_refused(name, tmp_path):
    def clock():
        with suppress(IndexError):
            armed.pop()
            with pytest.raises(lsmkv.Error, match="interrupts another"):
                CALLS[name](db, table, b"inner")
        return 1000

    armed = []
    with lsmkv.open(tmp_path, background=False, clock=clock) as db:
        table = db.create_table("t", WITH_MOB)
        armed.append(True)
        table.put("outer", {"a:x": "1"})
        assert (armed, list(dict(table.scan())), db.snapshots()) == ([], [b"outer"], [])


def test_an_iterator_may_write(db):
    def items():
        for n in range(3):
            table.put(b"inner%d" % n, {"a:x": "1"})
            table.flush()
            yield b"outer%d" % n, {"a:x": "1"}

    table = db.create_table("t", ["a"])
    assert (table.put_many(items()), table.count()) == (3, 6)


def test_a_read_at_any_line_of_the_caches_upkeep_leaves_its_books_right():
    def fill(owner, keys):
        for key in keys:
            cache.add(owner, key, SimpleNamespace(size=1000, used=False))

    def trace(frame, event, _):
        if next(lines) == at:
            fill(kept, "interrupting")
        return trace

    for at in count():
        cache, lines, tracer = BlockCache(5000), count(), sys.gettrace()
        gone, kept = StoredFile(None, cache, "gone"), StoredFile(None, cache, "kept")
        fill(gone, range(3))
        del gone
        sys.settrace(trace)
        try:
            fill(kept, range(6))
        finally:
            sys.settrace(tracer)
        assert cache.size == 1200 * len(kept.cached) <= 5000
        if next(lines) <= at:
            break
