"""Workers that all begin with the same `exist_ok` calls, and may be stopped at any moment."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest

import lsmkv
from lsmkv import col
from lsmkv._hbase import index_writes, indexes
from lsmkv._hbase.connection import Connection
from lsmkv._thrift import wire2
from tests.conftest import pairs

RED = col("a:color") == "red"
ROWS = [(b"%d" % n, {"a:color": "red", "a:size": "1"}) for n in range(6)]
STRIDE = 1 if os.environ.get("LSMKV_EVERY_STEP") else 7

served_only = pytest.mark.parametrize("url", ["served"], indirect=True)


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def short_steps(monkeypatch):
    monkeypatch.setattr(indexes, "_ROWS_A_STEP", 3)


@pytest.fixture
def interrupted(monkeypatch):
    """Runs `work`, with `interruption` before its nth call. False if it made fewer calls."""
    call = Connection.call

    def interrupted(work, nth, interruption):
        calls, killed = count(), []

        def calling(self, *arguments):
            if killed:
                raise Killed  # a dead process cleans nothing up
            if next(calls) == nth:
                try:
                    with monkeypatch.context() as inner:
                        inner.setattr(Connection, "call", call)
                        interruption()
                except Killed:
                    killed.append(True)
                    raise
            return call(self, *arguments)

        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(Connection, "call", calling)
            work()
        return next(calls) > nth

    return interrupted


def kill():
    raise Killed


def start(url, name, row="mine"):
    """A worker's first lines."""
    with lsmkv.open(url) as db:
        table = db.create_table(name, ["a"], exist_ok=True)
        table.create_index("i", "a:color", exist_ok=True)
        table.put(row, {"a:color": "red"})
        assert table.count(filter=RED, index="i") >= 1


def counts(remote, name):
    table = remote.table(name)
    return table.count(filter=RED, index="i"), table.count()


@pytest.mark.parametrize("filled", [False, True])
def test_workers_that_start_together(url, remote, name, filled):
    name = f"{name}:t"  # so they race for the namespace too
    if filled:
        remote.create_table(name, ["a"]).put_many(ROWS)
    together = threading.Barrier(8)

    def work(n):
        together.wait(60)
        start(url, name, f"worker {n}")

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))
    assert counts(remote, name) == (8 + len(ROWS) * filled,) * 2
    remote.drop_table(name)
    remote.drop_namespace(name.removesuffix(":t"))


@served_only
def test_a_namespace_that_is_listed_but_not_ready_is_waited_for(url, remote, name, monkeypatch):
    call, refusals = Connection.call, ["NamespaceNotFoundException"] * 2

    def lagging(self, method, *arguments):
        if method == "createTable" and refusals:
            raise wire2.TIOError(refusals.pop())
        return call(self, method, *arguments)

    monkeypatch.setattr(Connection, "call", lagging)
    remote.create_table(f"{name}:t", ["a"], exist_ok=True)
    assert not refusals and f"{name}:t" in remote.tables()
    remote.drop_table(f"{name}:t")
    remote.drop_namespace(name)


@served_only
@pytest.mark.parametrize(
    ("fate", "before"),
    pairs(
        ["goes on", "is killed", "is killed alone"],
        ["nothing", "rows", "a half-dropped index", "an orphan"],
    ),
)
def test_a_worker_is_overtaken_at_each_call(url, remote, name, interrupted, before, fate):
    def overtake():
        if fate != "is killed alone":
            start(url, name, "other")
        if fate != "goes on":
            kill()

    for nth in count(len(before + fate) % STRIDE, STRIDE):  # so each case takes other calls
        if before != "nothing":
            remote.create_table(name, ["a"]).put_many(ROWS)
        if before in ("a half-dropped index", "an orphan"):
            remote.table(name).create_index("i", "a:size")
            if before == "an orphan":
                remote._cluster.drop(name)
            else:
                remote._cluster.set_enabled(f"{name}.lsmkv-index.i", False)
        if not interrupted(lambda: start(url, name), nth, overtake):
            break
        # A worker that stalls just as it removes an orphan takes the new index with it, visibly.
        if fate == "is killed alone" or before == "an orphan":
            start(url, name, "other")
        found, stored = counts(remote, name)
        assert found == stored > 0
        remote.drop_table(name)
    assert nth > 15


def test_a_second_builder_that_is_killed_leaves_the_first_its_work(url, remote, name, interrupted):
    remote.create_table(name, ["a"]).put_many(ROWS)
    cover, covered = index_writes.IndexWriter.cover, []

    def second(writer, rows):
        if not covered:
            covered.append(cover(writer, rows))
            assert interrupted(lambda: start(url, name), 22, kill)
        else:
            cover(writer, rows)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index_writes.IndexWriter, "cover", second)
        start(url, name)
    assert counts(remote, name) == (7, 7)


@pytest.mark.parametrize("change", ["truncate", "other columns"])
def test_a_build_does_not_mark_an_index_that_changed_under_it(remote, name, monkeypatch, change):
    table = remote.create_table(name, ["a"])
    table.put_many(ROWS)
    cover = index_writes.IndexWriter.cover

    def changing(writer, rows):
        monkeypatch.setattr(index_writes.IndexWriter, "cover", cover)
        cover(writer, rows)
        if change == "truncate":
            table.truncate()
            table.put_many(ROWS)
        else:
            table.create_index("i", ["a:size", "a:color"])

    monkeypatch.setattr(index_writes.IndexWriter, "cover", changing)
    if change == "truncate":
        table.create_index("i", "a:color")
        assert table.count(filter=RED, index="i") == len(ROWS)
    else:
        with pytest.raises(ValueError, match="on other columns"):
            table.create_index("i", "a:color", exist_ok=True)
        assert table.count(filter=col("a:size") >= "", index="i") == len(ROWS)


@served_only
def test_a_writer_that_knows_an_earlier_index_sweeps_nothing(url, remote, name, monkeypatch):
    monkeypatch.setattr(index_writes, "GRACE", -1000)
    table = remote.create_table(name, ["a"])
    table.put_many(ROWS)
    table.create_index("i", "a:size")
    (stale,) = table._indexes.current()
    table.drop_index("i")
    table.create_index("i", "a:color")
    stale.sweep(100)
    assert counts(remote, name) == (6, 6)
