"""`lsmkv.aio`."""

import asyncio
import inspect
import linecache
import os
import threading
from contextlib import aclosing

import pytest

import lsmkv
from lsmkv import aio
from lsmkv._engine.database import FolderDatabase

ROWS = [(b"%05d" % n, {b"a:x": b"%d" % n}) for n in range(1500)]
PAIRS = [
    (getattr(lsmkv, name), getattr(aio, name))
    for name in ("Database", "Table", "Batch", "DatabaseBatch")
]
NOT_AWAITED = {"batch", "scan", "scan_cells"}


def arguments_of(function):
    parameters = inspect.signature(function).parameters.values()
    return [(each.name, each.kind, each.default) for each in parameters]


@pytest.mark.parametrize(("plain", "twin"), PAIRS)
def test_every_public_call_has_its_twin_with_the_same_arguments(plain, twin):
    for name in dir(plain):
        if not name.startswith("_"):
            assert arguments_of(getattr(twin, name)) == arguments_of(getattr(plain, name)), name
            awaited = name not in NOT_AWAITED and "Batch" not in plain.__name__
            assert inspect.iscoroutinefunction(getattr(twin, name)) == awaited, name
    assert arguments_of(aio.open) == arguments_of(lsmkv.open)
    assert arguments_of(aio.memory) == arguments_of(lsmkv.memory)


def test_the_calls_work_on_every_backend_and_in_any_loop(db, name):
    twin = aio.Database(db)

    async def write():
        table = await twin.create_table(name, ["a"])
        assert await table.put_many(ROWS) == len(ROWS)
        async with twin.batch() as batch:
            batch.put(table, "x", {"a:x": b"0123456789"})
            batch.put(name, "y", {"a:x": ""})
        async with table.batch() as batch:
            batch.delete("y")
        with pytest.raises(KeyError):
            async with table.batch() as batch:
                batch.delete("x")
                raise KeyError
        return table

    async def read(table):
        assert [row async for row in table.scan(stop="x")] == ROWS
        assert [cell.row async for cell in table.scan_cells("x")] == [b"x"]
        async with await table.open_value("x", "a:x") as file:
            assert (await file.seek(4), await file.read(2), await file.tell()) == (4, b"45", 6)
        totals = await asyncio.gather(*(table.increment("n", "a:n") for _ in range(10)))
        assert sorted(totals) == list(range(1, 11))
        with pytest.raises(lsmkv.NoSuchFamilyError):
            await anext(table.scan(columns="nope"))

    asyncio.run(read(asyncio.run(write())))


def test_a_warning_points_at_the_line_that_awaits():
    async def mistakes():
        async with await aio.memory() as db:
            table = await db.create_table("t", {"a": {"mob_threshold": 1}})
            async for _ in table.scan(filter=lsmkv.col("typo:x") == "1"):
                pass

    with pytest.warns(UserWarning) as caught:
        asyncio.run(mistakes())
    created, scanned = (linecache.getline(each.filename, each.lineno) for each in caught)
    assert "await db.create_table(" in created and "in table.scan(" in scanned


def test_sql_has_its_twin():
    assert {name for name in dir(lsmkv.Result) if name[0] != "_"} <= set(dir(aio.Result))

    async def main():
        async with await aio.memory() as db:
            await db.sql("CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, name VARCHAR)")
            assert (await db.sql("UPSERT INTO t VALUES (?, ?), (2, 'b')", [1, "a"])).rowcount == 2
            async with await db.sql("SELECT * FROM t") as result:
                assert (await result.to_arrow()).column_names == result.columns == ["id", "name"]
                return [row async for row in result]

    assert asyncio.run(main()) == [(1, "a"), (2, "b")]


class Gate:
    """Holds a thread in a call until the test opens it."""

    def __init__(self):
        self.reached, self.opened, self.left = (threading.Event() for _ in range(3))

    def pass_through(self):
        self.reached.set()
        assert self.opened.wait(120)

    async def cancel_inside(self, awaitable):
        task = asyncio.ensure_future(awaitable)
        await asyncio.to_thread(self.reached.wait)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        self.opened.set()


def test_the_loop_runs_while_writes_wait_and_a_cancelled_one_is_whole_or_absent():
    async def main():
        async with await aio.memory() as db:
            table = await db.create_table("t", ["a"])

            async def write(n):
                async with table.batch() as batch:
                    batch.put(f"{n}-first", {"a:x": ""})
                    batch.put(f"{n}-second", {"a:x": ""})

            with db.plain._transaction(["t"], write=True):  # which keeps the writers out
                tasks = [asyncio.create_task(write(n)) for n in range(10)]
                await asyncio.sleep(0)
                assert await table.count() == 0
                for task in tasks[:5]:
                    task.cancel()
            await asyncio.wait(tasks)
            return [row async for row, _ in table.scan()]

    rows = asyncio.run(main())
    assert rows[::2] == [row.replace(b"second", b"first") for row in rows[1::2]]
    assert rows[-10::2] == [b"%d-first" % n for n in range(5, 10)]


def test_a_cancelled_open_does_not_keep_the_folder(tmp_path, monkeypatch):
    gate = Gate()

    class Slow(os.PathLike):
        def __fspath__(self):
            gate.pass_through()
            return str(tmp_path)

    close = FolderDatabase.close
    monkeypatch.setattr(FolderDatabase, "close", lambda db: (close(db), gate.left.set()))
    asyncio.run(gate.cancel_inside(aio.open(Slow())))
    assert gate.left.wait(120)
    lsmkv.open(tmp_path).close()


class Scripted:
    """Stands for a plain table whose scan is `rows`."""

    def __init__(self, rows):
        self.scan = rows


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_scan_that_is_left_or_cancelled_is_closed_off_the_loop(cancelled):
    gate, closers = Gate(), []

    def rows():
        try:
            if cancelled:
                gate.pass_through()
            yield from ROWS
        finally:
            closers.append(threading.current_thread())
            gate.left.set()

    async def main():
        async with aclosing(aio.Table(Scripted(rows)).scan()) as scan:
            await (gate.cancel_inside(anext(scan)) if cancelled else anext(scan))

    asyncio.run(main())
    assert gate.left.wait(120)
    assert closers != [threading.current_thread()]


def test_a_scan_gives_its_rows_before_its_error():
    got = []

    def rows():
        yield from ROWS[:10]
        raise lsmkv.CorruptionError("a bad block")

    async def main():
        async for row in aio.Table(Scripted(rows)).scan():
            got.append(row)

    with pytest.raises(lsmkv.CorruptionError):
        asyncio.run(main())
    assert got == ROWS[:10]


def test_a_read_that_was_cancelled_does_not_undo_the_next_seek():
    gate, value = Gate(), os.urandom(300_000)

    async def main():
        async with await aio.memory() as db:
            table = await db.create_table("t", {"o": {"is_mob": True}})
            await table.put("r", {"o:x": value})
            async with await table.open_value("r", "o:x") as file:
                fetch = file.plain._fetch
                file.plain._fetch = lambda *span: (gate.pass_through(), fetch(*span))[1]
                reading = asyncio.create_task(file.read(10))
                await asyncio.to_thread(gate.reached.wait)
                reading.cancel()
                seeking = asyncio.create_task(file.seek(200_000))
                await asyncio.wait([seeking], timeout=0.1)
                overtook = seeking.done()
                gate.opened.set()
                await seeking
                return overtook, await file.read(10)

    assert asyncio.run(main()) == (False, value[200_000:200_010])
