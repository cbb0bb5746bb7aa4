"""The feed, used by four processes at once.

A figure is the time from their common start until the last has finished, over all their calls.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from multiprocessing import get_context
from pathlib import Path
from random import Random
from time import perf_counter
from typing import Any, TypeAlias

import lsmkv
from bench.harness import Run, check, quieten, shares
from bench.peers import Memory, Store, make_store
from bench.peers.ours import Lsmkv
from bench.results import OURS
from bench.workloads.feed import SPEC, Feed

Workers: TypeAlias = Sequence[ProcessPoolExecutor]

PROCESSES = 4
SERVER = "hbase://"
FEED = Feed(users=1000)
_READY = 0.25  # seconds in which every worker makes its rows

_stores: dict[str, Store] = {}  # in a worker, by peer


class Shared(Lsmkv):
    def open(self, memory: Memory) -> None:
        self.db = lsmkv.open(
            self.folder, shared=True, memstore_size=memory.memstore, block_cache_size=memory.cache
        )
        self.table = self._table("bench")


class Served(Lsmkv):
    url: str

    def open(self, memory: Memory) -> None:
        self.db = lsmkv.open(self.url)
        self.table = self.db.table("bench")


# In a worker. `perf_counter` is one clock for all processes.


def _open(peer: str, folder: Path, url: str = "") -> None:
    store: Any
    if peer == OURS:
        store = Shared(folder, SPEC)
    elif peer == SERVER:
        store = Served(folder, SPEC)
        store.url = url
    else:
        store = make_store(peer, folder, SPEC)
    store.open(Memory())
    if peer == "sqlite":
        store.execute("PRAGMA busy_timeout = 600000")  # a writer may wait for all the others
    _stores[peer] = store


def _close() -> None:
    while _stores:
        _stores.popitem()[1].close()


def _flush(peer: str) -> float:
    _stores[peer].flush()
    return perf_counter()


def _put(numbers: Sequence[int], peer: str, start: float) -> tuple[float, float]:
    rows = list(map(FEED.row, numbers))
    began = _wait_until(start)
    _stores[peer].put_each(rows)
    return began, perf_counter()


def _get(numbers: Sequence[int], peer: str, start: float) -> tuple[float, float]:
    keys, expected = zip(*map(FEED.row, numbers))
    began = _wait_until(start)
    answers = _stores[peer].get_each(keys)
    ended = perf_counter()
    check(f"{peer}, get", answers, list(expected))
    return began, ended


def _wait_until(start: float) -> float:
    time.sleep(max(start - perf_counter(), 0))
    return perf_counter()


# In the benchmark's own process


@contextmanager
def _workers() -> Iterator[Workers]:
    """A pool for each process, so that work can be given to a particular one."""
    with ExitStack() as stack:
        pools = [
            stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
            for _ in range(PROCESSES)
        ]
        for started in [pool.submit(os.getpid) for pool in pools]:
            started.result()
        yield pools


def _in_turn(workers: Workers, work: Callable[..., object], *arguments: object) -> None:
    for worker in workers:
        worker.submit(work, *arguments).result()


def _together(
    workers: Workers,
    work: Callable[[Sequence[int], str, float], tuple[float, float]],
    numbers: Sequence[int],
    peer: str,
    delay: float = _READY,
) -> tuple[float, float]:
    """Deal out the rows. Returns when the first worker began, and when the last ended."""
    start = perf_counter() + delay
    parts = zip(workers, shares(numbers, len(workers)))
    running = [worker.submit(work, part, peer, start) for worker, part in parts]
    began, ended = zip(*(each.result() for each in running))
    return min(began), max(ended)


def puts(run: Run) -> None:
    """One of the four owns lsmkv's folder. A round ends with a flush, or SQLite's checkpoint."""
    run.step("put")
    run.keep_peers(OURS, "sqlite")
    count = run.scaled(20_000, least=PROCESSES)
    with _workers() as workers:
        for peer in run.peers:
            _in_turn(workers, _open, peer, run.folder / peer)
        for number in range(run.rounds):
            numbers = range(number * count, (number + 1) * count)
            for peer, _ in run.turns(dict.fromkeys(run.peers), number):
                began, _ended = _together(workers, _put, numbers, peer)
                flushed = workers[0].submit(_flush, peer).result()
                run.record("put", peer, "seconds", (flushed - began) / count)
                _together(workers[:1], _get, numbers, peer, delay=0)
        _in_turn(workers[::-1], _close)
    for peer in run.peers:
        shutil.rmtree(run.folder / peer)


@contextmanager
def _serving(folder: Path) -> Iterator[str]:
    """Yields the address of an `lsmkv serve`, which owns the folder."""
    command = [sys.executable, "-m", "lsmkv", "serve", folder, "--port=0", "--thrift2-port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            addresses = (re.search(r'"(hbase://.*)"', line) for line in server.stdout or ())
            yield next(filter(None, addresses))[1]
        finally:
            server.terminate()


def gets(run: Run) -> None:
    """All four ask one `lsmkv serve` for warm rows: as the folder's owner, and over Thrift."""
    run.step("get")
    folder, count = run.folder / OURS, run.scaled(50_000)
    numbers = Random(0).choices(range(count), k=run.scaled(6000, least=PROCESSES))
    with _serving(folder) as url, _workers() as workers, closing(Shared(folder, SPEC)) as store:
        store.open(Memory())
        store.load([list(map(FEED.row, range(count)))])
        peers = dict.fromkeys([OURS, SERVER])
        for peer in peers:
            _in_turn(workers, _open, peer, folder, url)
        for number in range(1 + run.rounds):
            for peer, _ in run.turns(peers, number):
                began, ended = _together(workers, _get, numbers, peer)
                if number:
                    run.record("get", peer, "seconds", (ended - began) / len(numbers))
        _in_turn(workers, _close)
    shutil.rmtree(folder)


def takeover(run: Run) -> None:
    """From the owner's kill until each of the others has an answer, with 20,000 rows in the log.

    The replay is a plain open of a copy of the folder as it was.
    """
    run.step("takeover")
    folder, copy = run.folder / OURS, run.folder / "copy"
    numbers = range(run.scaled(20_000, least=PROCESSES))
    for _ in range(run.rounds):
        with _workers() as workers:
            owner, *others = workers
            _in_turn(workers, _open, OURS, folder)
            _together([owner], _put, numbers, OURS, delay=0)
            shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("OWNER*"))
            pid = owner.submit(os.getpid).result()
            quieten()
            killed = perf_counter()
            os.kill(pid, signal.SIGKILL)
            whole = _together(others, _get, numbers[-len(others) :], OURS, delay=0)[1] - killed
            _in_turn(others, _close)
        start = perf_counter()
        with lsmkv.open(copy):
            replay = perf_counter() - start
        run.record("takeover", OURS, "seconds", whole)
        run.record("replay", OURS, "seconds", replay)
        run.record("takeover less replay", OURS, "seconds", max(whole - replay, 0))
        shutil.rmtree(folder)
        shutil.rmtree(copy)
