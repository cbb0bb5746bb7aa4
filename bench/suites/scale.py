"""The feed at 500,000 and 5,000,000 rows, and reports at 1 GB and 10 GB.

The cache is a tenth the size of the data. Loading, compacting, opening and recovering each happen
in a new process, on streamed data. Peak memory is the most that the loading or the compacting
process grew beyond its idle self, the store's imports included; both also read, to fill the cache.

Here the two sizes take turns, and the peers run one after another: together their files would
not fit the operating system's cache. A load is timed once.
"""

import multiprocessing
import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from time import perf_counter
from typing import TypeVar

from bench import system
from bench.harness import Job, Read, Run, Suite, check, time_jobs
from bench.peers import make_store
from bench.peers.base import CannotRun, Item, Memory, Spec, Store
from bench.results import Goal
from bench.workloads import feed, reports

T = TypeVar("T")

SPAWN = multiprocessing.get_context("spawn")
LOGGED_BYTES = 10_000_000  # written but not flushed when the process is killed
WARM_ROUNDS = 2  # of untimed reads, at the smaller size


@dataclass(frozen=True)
class Case:
    """One peer at one size. It is pickled to the processes that work on it."""

    peer: str
    folder: Path
    spec: Spec
    row: Callable[[int], Item]
    row_bytes: int
    count: int
    reads: Callable[[], list[Read]]
    logged_rows: int

    @property
    def memory(self) -> Memory:
        return Memory(cache=self.count * self.row_bytes // 10)

    def open(self) -> Store:
        store = make_store(self.peer, self.folder, self.spec)
        store.open(self.memory)
        return store

    def batches(self, numbers: range) -> Iterator[Job]:
        size = min(1000, 1_000_000 // self.row_bytes)
        for start in range(0, len(numbers), size):
            rows = list(map(self.row, numbers[start : start + size]))
            yield Job(rows, None, len(rows))

    def fill_cache(self, store: Store) -> None:
        """Get rows from all over the table: at least twice the bytes that the cache holds."""
        rng = Random(0)
        for _ in range(min(self.count // 5, 50_000)):  # a small row brings its block in
            number = rng.randrange(self.count)
            key, data = self.row(number)
            check(f"{self.peer}, get", store.get_each([key]), [data])

    def idle_memory(self) -> int:
        self.row(0)  # makes the generator's tables, which are not the store's
        return system.resident_memory()

    def load(self) -> tuple[float, int]:
        """Seconds for each row, and peak memory."""
        idle, store = self.idle_memory(), self.open()
        seconds = time_jobs("load", store.put_batch, self.batches(range(self.count)), store.flush)
        self.fill_cache(store)
        system.settle()
        store.close()
        return seconds, system.peak_memory() - idle

    def compact(self) -> tuple[float, int]:
        """Seconds for a major compaction beside a full cache, and peak memory."""
        idle, store = self.idle_memory(), self.open()
        self.fill_cache(store)
        start = perf_counter()
        store.compact()
        seconds = perf_counter() - start
        self.fill_cache(store)
        store.close()
        return seconds, system.peak_memory() - idle

    def time_open(self, expected: range) -> float:
        """Seconds to open the store and get one row. The `expected` rows must all be there."""
        key, data = self.row(expected[-1])
        # Opening an empty store first keeps the time of imports out of it.
        empty = make_store(self.peer, self.folder.with_name("empty"), self.spec)
        empty.open(self.memory)
        empty.close()
        shutil.rmtree(empty.folder)

        start = perf_counter()
        store = self.open()
        answer = store.get_each([key])
        seconds = perf_counter() - start
        check(f"{self.peer}, open", answer, [data])
        for key, data in map(self.row, expected):
            check(f"{self.peer}, open", store.get_each([key]), [data])
        store.flush()
        store.close()
        return seconds

    def write_and_die(self, numbers: range) -> None:
        store = self.open()  # held to the end, since some stores close when they are dropped
        time_jobs("log", store.put_batch, self.batches(numbers))
        os._exit(0)

    def time_recovery(self, number: int) -> float:
        numbers = range(self.count, 2**32)[number * self.logged_rows :][: self.logged_rows]
        writer = SPAWN.Process(target=self.write_and_die, args=(numbers,))
        writer.start()
        writer.join()
        return in_new_process(partial(self.time_open, numbers))


def in_new_process(work: Callable[[], T]) -> T:
    with ProcessPoolExecutor(1, SPAWN) as pool:
        return pool.submit(work).result()


def feed_case(run: Run, peer: str, folder: Path, times: int) -> Case:
    count = times * run.scaled(500_000, least=1000)
    data = feed.Feed.of(count)
    reads = partial(feed.reads, data, count, data.row, run.scaled(20_000, least=100))
    logged = run.scaled(LOGGED_BYTES // feed.ROW_BYTES)
    return Case(peer, folder, feed.SPEC, data.row, feed.ROW_BYTES, count, reads, logged)


def reports_case(run: Run, peer: str, folder: Path, times: int) -> Case:
    count = times * run.scaled(5000, least=5)
    data = reports.Reports.of(count)
    reads = partial(reports.reads, data, count, data.row, run.scaled(500, least=10))
    logged = run.scaled(LOGGED_BYTES // reports.ROW_BYTES)
    return Case(peer, folder, reports.SPEC, data.row, reports.ROW_BYTES, count, reads, logged)


def time_reads(run: Run, peer: str, cases: dict[str, Case]) -> None:
    with ExitStack() as stack:
        stores = {label: case.open() for label, case in cases.items()}

        def read_once(label: str, number: int) -> dict[str, float]:
            seconds = {}
            for read in cases[label].reads():
                if run.wants(name := f"{read.name}, {label}"):
                    jobs = read.jobs(Random(f"{name} {number}"))
                    seconds[name] = time_jobs(f"{peer}, {name}", read.method(stores[label]), jobs)
            return seconds

        for label, store in stores.items():
            stack.callback(store.close)
            cases[label].fill_cache(store)
            # Ten times the cache takes ten times the reads to become as warm.
            for number in range(WARM_ROUNDS * cases[label].count // cases["1x"].count):
                read_once(label, -1 - number)
        for number in range(run.rounds):
            for label, _ in run.turns(stores, number):
                for name, seconds in read_once(label, number).items():
                    run.record(name, peer, "seconds", seconds)


def measure_peer(run: Run, peer: str, cases: dict[str, Case]) -> None:
    peaks = {}
    for label, case in cases.items():
        run.step(f"{peer}, load, {label}")
        seconds, peaks[label] = in_new_process(case.load)
        run.record(f"put_many, {label}", peer, "seconds", seconds)

    run.step(f"{peer}, read")
    time_reads(run, peer, cases)

    run.step(f"{peer}, open and recover")
    for number in range(run.rounds):
        for label, case in run.turns(cases, number):
            if run.wants(name := f"open, {label}"):
                run.record(name, peer, "seconds", in_new_process(partial(case.time_open, range(1))))
            if run.wants(name := f"recover, {label}"):
                run.record(name, peer, "seconds", case.time_recovery(number))

    for label, case in cases.items():
        names = ("major compaction", "peak memory", "memory allowed", "disk")
        if any(run.wants(f"{name}, {label}") for name in names):
            run.step(f"{peer}, compact, {label}")
            seconds, peak = in_new_process(case.compact)
            allowed = case.memory.cache + case.memory.memstore
            run.record(f"major compaction, {label}", peer, "seconds", seconds)
            run.record(f"peak memory, {label}", peer, "bytes", max(peak, peaks[label]))
            run.record(f"memory allowed, {label}", peer, "bytes", allowed)
            run.record(f"disk, {label}", peer, "bytes", system.bytes_on_disk(case.folder))


def measure(run: Run, make_case: Callable[[Run, str, Path, int], Case]) -> None:
    if "hbase" in run.peers:
        raise CannotRun("this suite measures a store's own process and folder: hbase has neither")
    for peer in run.peers:
        folder = run.folder / peer
        cases = {f"{n}x": make_case(run, peer, folder / str(n), n) for n in (1, 10)}
        measure_peer(run, peer, cases)
        shutil.rmtree(folder)
    run.figures.sort(key=lambda figure: (figure.name.rpartition(",")[0], len(figure.name)))


def goals(workload: str, *operations: str) -> Iterator[Goal]:
    for name, bound in (dict.fromkeys(operations, 1.5) | {"open": 3}).items():
        yield Goal("target", workload, f"{name}, 10x", "at most", bound, over=f"{name}, 1x")
    for label in ("1x", "10x"):
        peak, allowed = f"peak memory, {label}", f"memory allowed, {label}"
        yield Goal("target", workload, peak, "at most", 1.5, over=allowed)


SUITE = Suite(
    workloads={
        "feed": partial(measure, make_case=feed_case),
        "reports": partial(measure, make_case=reports_case),
    },
    peers=("lsmkv", "rocksdb"),
    goals=[
        *goals("feed", "put_many", "get", "newest 20", "next page"),
        *goals("reports", "put_many", "newest report", "newest 3"),
    ],
    rounds=3,
)
