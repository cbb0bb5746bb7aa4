"""Work on a whole table at once: loading it, compacting it and deleting it."""

import shutil
from collections.abc import Iterator
from functools import partial
from time import perf_counter

from bench import system
from bench.harness import Job, Run, check, quieten, shares, time_jobs
from bench.peers.base import Item, Memory
from bench.results import OURS
from bench.suites.scale import Case, feed_case, in_new_process
from bench.workloads import feed, reports
from bench.workloads.data import size_of


def load_in_bulk(case: Case) -> tuple[float, int]:
    """Seconds for each row, less the time taken to make it, and peak memory."""
    idle, store, making = case.idle_memory(), case.open(), 0.0

    def batches() -> Iterator[list[Item]]:
        nonlocal making
        start = perf_counter()
        for job in case.batches(range(case.count)):
            making += perf_counter() - start
            yield job.argument
            start = perf_counter()

    start = perf_counter()
    store.load(batches())
    store.flush()
    seconds, peak = perf_counter() - start - making, system.peak_memory() - idle
    case.fill_cache(store)  # which checks rows from all over the table
    store.close()
    return seconds / case.count, peak


def load(run: Run) -> None:
    """5,000,000 rows of the feed, unsorted, in a new process and timed once; then 500 reports."""
    run.keep_peers(OURS, "rocksdb")
    for peer in run.peers if any(map(run.wants, ("load", "peak memory"))) else ():
        run.step(peer)
        case = feed_case(run, peer, run.folder / peer, 10)
        seconds, peak = in_new_process(partial(load_in_bulk, case))
        shutil.rmtree(case.folder)
        run.record("load", peer, "seconds", seconds)
        run.record("peak memory", peer, "bytes", peak)
        run.record("memory allowed", peer, "bytes", case.memory.cache + case.memory.memstore)

    count = run.scaled(500, least=5)
    rows = list(map(reports.Reports.of(count).row, range(count)))
    with run.stores(reports.SPEC, Memory()) as stores:
        rounds = [[Job([rows], None, count)]]
        written = run.write("load reports", stores, lambda store: store.load, rounds)
        for peer, total in written.items():
            check(f"{peer}, reports", stores[peer].get_each([rows[-1][0]]), [rows[-1][1]])
            run.record("written per byte", peer, "ratio", total / sum(map(size_of, rows)))


def compaction(run: Run) -> None:
    """Each round adds a share of 500,000 rows of the feed, and compacts all that are there."""
    run.keep_peers(OURS, "rocksdb")
    count = run.scaled(500_000, least=1000)
    data = feed.Feed.of(count)
    with run.stores(feed.SPEC, Memory()) as stores:
        for number, numbers in enumerate(shares(range(count), run.rounds)):
            run.step(f"round {number + 1}")
            rows = list(map(data.row, numbers))
            for peer, store in run.turns(stores, number):
                for half in shares(rows, 2):
                    time_jobs(peer, store.put_batch, feed.batches(half), store.flush)
                quieten()
                start = run.clock()
                store.compact()
                seconds = (run.clock() - start) / numbers.stop
                run.record("major compaction, per row", peer, "seconds", seconds)
                keys, expected = zip(*map(data.row, range(0, numbers.stop, 499)))
                check(f"{peer}, compaction", store.get_each(keys), list(expected))


def delete_range(run: Run) -> None:
    """Delete the first 10 or 1,000,000 rows of a clone of one table, then read the next row."""
    run.step("loading")
    count = run.scaled(1_000_000, least=100)
    key = b"%08d".__mod__
    with run.database() as db:
        table = db.create_table("t", ["a"])
        table.put_many((key(n), {b"a:x": key(n)}) for n in range(count + 1))
        table.flush()
        db.snapshot("t", "loaded")
        run.step("deleting")
        for number in range(run.rounds):
            for name, rows in run.turns({"10 rows": 10, "1,000,000 rows": count}, number):
                db.clone_snapshot("loaded", "clone")
                clone = db.table("clone")
                quieten()
                start = run.clock()
                clone.delete_range(stop=key(rows))
                deleted = run.clock()
                following = list(clone.scan(limit=1))
                run.record(f"scan after {name}", OURS, "seconds", run.clock() - deleted)
                run.record(name, OURS, "seconds", deleted - start)
                check(f"{OURS}, {name}", following, [(key(rows), {b"a:x": key(rows)})])
                db.drop_table("clone")
