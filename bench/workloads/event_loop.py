"""The feed through `lsmkv.aio`: what a scan loses, and how long the loop is kept waiting."""

import asyncio
from collections.abc import Coroutine
from time import perf_counter
from typing import Any

import lsmkv
from bench.harness import Run, check, quieten, shares
from bench.results import OURS
from bench.workloads.feed import Feed

TICK = 0.001


async def longest_hold(work: Coroutine[Any, Any, object]) -> float:
    """The most by which a short sleep overran while `work` went on."""
    task, longest = asyncio.create_task(work), 0.0
    while not task.done():
        start = perf_counter()
        await asyncio.sleep(TICK)
        longest = max(longest, perf_counter() - start - TICK)
    await task
    return longest


async def plain_scan(table: lsmkv.aio.Table) -> int:
    columns = 0
    for _, data in table.plain.scan():
        columns += len(data)
    return columns


async def async_scan(table: lsmkv.aio.Table) -> int:
    columns = 0
    async for _, data in table.scan():
        columns += len(data)
    return columns


async def _measure(run: Run, db: lsmkv.aio.Database) -> None:
    count = run.scaled(200_000, least=run.rounds)
    rows = list(map(Feed.of(count).row, range(count)))
    table = await db.create_table("feed", ["p"], compaction_enabled=False)

    run.step("holds")
    for share in shares(rows, run.rounds):
        await table.put_many(share)
        quieten()
        for name, work in {
            "flush": table.flush,
            "compaction": lambda: table.compact(major=True),
            "idle": lambda: asyncio.sleep(0.3),  # which is the machine's own share of the others
        }.items():
            run.record(f"longest hold, {name}", OURS, "seconds", await longest_hold(work()))

    run.step("scans")
    check(f"{OURS}, async scan", [item async for item in table.scan()], sorted(rows))
    columns = sum(len(data) for _, data in rows)
    for number in range(run.rounds):
        for name, scan in run.turns({"scan": plain_scan, "async scan": async_scan}, number):
            start = run.clock()
            found = await scan(table)
            run.record(name, OURS, "seconds", (run.clock() - start) / count)
            check(f"{OURS}, {name}", found, columns)


def measure(run: Run) -> None:
    with run.database() as db:
        asyncio.run(_measure(run, lsmkv.aio.Database(db)))
