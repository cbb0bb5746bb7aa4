"""What a service needs: a folder shared by four processes, asyncio, and part of a large value.

In `sharing`, all four processes work at once, the owner among them, and SQLite is in WAL mode with
`synchronous = NORMAL`. The gets come from one of them while the rest are idle, and are set against
the same gets through `lsmkv serve`. In `asyncio`, the loop's lateness is that of a 1 ms timer.
"""

import asyncio
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random
from time import perf_counter

import lsmkv
from bench.harness import Run, Suite, check, quieten
from bench.peers import Memory, Spec, make_store
from bench.peers.base import Item
from bench.results import OURS, Goal, speed
from bench.workloads.data import hex_id

PROCESSES = 4
SPAN = 64 << 10


def items(start: int, count: int) -> list[Item]:
    return [
        (hex_id(n), {b"a:author": b"user%d" % (n % 1000), b"a:text": b"%0100d" % n})
        for n in range(start, start + count)
    ]


def writer(peer: str, folder: Path, orders: Connection) -> None:
    """Prepares the rows that it is told to, and puts them one by one at the word."""
    with ExitStack() as stack:
        if peer == OURS:
            table = stack.enter_context(lsmkv.open(folder, shared=True)).table("t")

            def put_each(rows: list[Item]) -> None:
                for row, data in rows:
                    table.put(row, data)
        else:
            store = make_store(peer, folder, Spec({"a": {}}, key_size=len(hex_id(0))))
            store.open(Memory())
            stack.callback(store.close)
            store.execute("PRAGMA busy_timeout = 600000")
            put_each = store.put_each
        orders.send("open")
        while order := orders.recv():
            rows = items(*order)
            orders.send("ready")
            orders.recv()
            put_each(rows)
            orders.send("done")


@contextmanager
def writers(peer: str, folder: Path) -> Iterator[list[tuple[Connection, Callable[[], None]]]]:
    """Each one's orders, and a way to kill it. For lsmkv, the first is the owner."""
    context, started = get_context("spawn"), []
    with ExitStack() as stack:
        for _ in range(PROCESSES):
            ours, theirs = context.Pipe()
            process = context.Process(target=writer, args=(peer, folder, theirs))
            process.start()
            theirs.close()

            def kill(process=process) -> None:
                process.kill()
                process.join()

            stack.callback(kill)
            ours.recv()
            started.append((ours, kill))
        yield started


def time_puts(orders: list[Connection], start: int, each: int) -> float:
    for number, one in enumerate(orders):
        one.send((start + number * each, each))
    for one in orders:
        one.recv()
    began = perf_counter()
    for one in orders:
        one.send("go")
    for one in orders:
        one.recv()
    return (perf_counter() - began) / (each * len(orders))


@contextmanager
def served(folder: Path) -> Iterator[lsmkv.Database]:
    command = ["-m", "lsmkv", "serve", str(folder), "--port=0", "--thrift2-port=0"]
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stdout if "hbase://" in line).split('"')[1]
            with lsmkv.open(url) as db:
                yield db
        finally:
            server.terminate()


def sharing(run: Run) -> None:
    each = run.scaled(10_000, least=20)
    ours, copy = run.folder / OURS, run.folder / "served"
    with lsmkv.open(ours) as db:
        db.create_table("t", ["a"])
    with ExitStack() as stack:
        teams = {peer: stack.enter_context(writers(peer, run.folder / peer)) for peer in run.peers}
        run.step("put")
        for number in range(run.rounds):
            for peer, team in run.turns(teams, number):
                seconds = time_puts([one for one, _ in team], number * each * PROCESSES, each)
                run.record("put", peer, "seconds", seconds)

        db = stack.enter_context(lsmkv.open(ours, shared=True))
        table, written = db.table("t"), run.rounds * each * PROCESSES
        check("rows", table.count(), written)
        run.step("get")
        wanted = items(0, min(written, 2000))
        with lsmkv.open(copy) as other:
            other.create_table("t", ["a"]).put_many(wanted)
        table.flush()
        with served(copy) as remote:
            routes = {"get": table, "get through hbase://": remote.table("t")}
            for number in range(1 + run.rounds):
                for name, handle in run.turns(routes, number):
                    began = perf_counter()
                    got = [(row, handle.get(row)) for row, _ in wanted]
                    seconds = (perf_counter() - began) / len(wanted)
                    check(name, got, wanted)
                    if number:
                        run.record(name, OURS, "seconds", seconds)

        run.step("takeover")
        began = perf_counter()
        teams[OURS][0][1]()
        table.put("after", {"a:x": ""})
        run.record("takeover, with no log to replay", OURS, "seconds", perf_counter() - began)
        check("rows", table.count(), written + 1)
    for folder in (copy, *(run.folder / peer for peer in run.peers)):
        shutil.rmtree(folder)


async def latest(work: asyncio.Future[object]) -> float:
    """How late a short timer fires at worst, until the work is done."""
    worst = 0.0
    while not work.done():
        began = perf_counter()
        await asyncio.sleep(0.001)
        worst = max(worst, perf_counter() - began - 0.001)
    work.result()
    return worst


async def event_loop(run: Run) -> None:
    rows = items(0, run.scaled(200_000, least=100))
    async with await lsmkv.aio.open(run.folder / OURS) as db:
        table = await db.create_table("t", ["a"], compaction_enabled=False)
        run.step("flush and compaction")
        for _ in range(run.rounds):
            await table.put_many(rows)
            for name, work in (("flush", table.flush), ("compaction", lambda: table.compact(True))):
                quieten()
                worst = await latest(asyncio.ensure_future(work()))
                run.record(f"loop held in a {name}", OURS, "seconds", worst)
        run.step("scan")
        for number in range(1 + run.rounds):
            quieten()
            began, plain, awaited = perf_counter(), 0, 0
            for _, data in table.plain.scan():
                plain += len(data)
            between = perf_counter()
            async for _, data in table.scan():
                awaited += len(data)
            ended = perf_counter()
            check("cells", (plain, awaited), (2 * len(rows),) * 2)
            if number:
                run.record("plain scan", OURS, "seconds", (between - began) / len(rows))
                run.record("async scan", OURS, "seconds", (ended - between) / len(rows))
    shutil.rmtree(run.folder / OURS)


def part_of_a_value(run: Run) -> None:
    """Each read opens its value or file anew, as a request for a range would."""
    value = os.urandom(run.scaled(10_000_000, least=4 * SPAN))
    (path := run.folder / "plain").write_bytes(value)
    with lsmkv.open(run.folder / OURS) as db:
        table = db.create_table("t", {"o": {"is_mob": True}})
        table.put("r", {"o:x": value})
        table.flush()
        ways = {
            "64 KB by open_value": lambda: table.open_value(b"r", b"o:x"),
            "64 KB of a file": lambda: path.open("rb"),
        }
        for number in range(run.rounds):
            offsets = Random(number).sample(range(len(value) - SPAN), 200)
            for name, opener in run.turns(ways, number):
                seconds = 0.0
                for offset in offsets:
                    began = perf_counter()
                    with closing(opener()) as file:
                        file.seek(offset)
                        part = file.read(SPAN)
                    seconds += perf_counter() - began
                    check(name, part, value[offset : offset + SPAN])
                run.record(name, OURS, "seconds", seconds / len(offsets))
    shutil.rmtree(run.folder / OURS)


SUITE = Suite(
    workloads={
        "sharing": sharing,
        "asyncio": lambda run: asyncio.run(event_loop(run)),
        "values": part_of_a_value,
    },
    peers=(OURS, "sqlite"),
    goals=[
        speed("target", "sharing", "put", 1, "sqlite"),
        Goal("target", "sharing", "get through hbase://", "at least", 4, over="get"),
        Goal("target", "sharing", "takeover, with no log to replay", "at most", 1),
        Goal("target", "asyncio", "plain scan", "at least", 0.7, over="async scan"),
        Goal("target", "asyncio", "loop held in a flush", "at most", 0.01),
        Goal("target", "asyncio", "loop held in a compaction", "at most", 0.01),
        Goal("target", "values", "64 KB by open_value", "at most", 5, over="64 KB of a file"),
    ],
    rounds=3,
)
