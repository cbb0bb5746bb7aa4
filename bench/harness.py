"""How time is taken.

- Peers take turns within each round, in an order that rotates. A figure is the rounds' median.
- Requests and their right answers are made before the clock starts. The clock stops after each
  small job, whose answer is then checked and dropped.
- A round of writes includes the flush that ends it. The compaction that follows is waited for
  but not timed, so that it cannot slow the next peer; the `sustained` suite shows its cost.
- Reads come from store files, as the load and each store's own compactions left them.
- The operating system's cache is never dropped: a "small cache" miss costs a system call and
  decoding, not a disk seek.
"""

import gc
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from random import Random
from time import perf_counter
from typing import Any, NamedTuple, TypeAlias, TypeVar

import lsmkv
from bench import system
from bench.peers import Memory, Spec, Store, make_store
from bench.results import OURS, Figure, Goal, Grid, GridGoal, Unit

K = TypeVar("K")
T = TypeVar("T")
Stores: TypeAlias = Mapping[str, Store]
Call: TypeAlias = Callable[[Any], object]

SMALL_CACHE = ", small cache"
PATIENCE = 0.5  # seconds, after which a slow peer's round of reads is cut short


class WrongAnswer(Exception):
    """A store returned something other than what was written."""


class Job(NamedTuple):
    """One timed call, which does `operations` operations."""

    argument: Any
    expected: object
    operations: int


@dataclass(frozen=True)
class Read:
    """A kind of read: the method that does it, and a round's jobs."""

    name: str
    method: Callable[[Store], Call]
    jobs: Callable[[Random], Sequence[Job]]
    patience: float = PATIENCE


def pieces(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def shares(items: Sequence[T], count: int) -> list[Sequence[T]]:
    """`count` runs of nearly equal length."""
    return [items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count)]


def jobs_of(cases: Sequence[tuple[object, object]], size: int) -> list[Job]:
    """Group `(request, answer)` pairs into jobs for a method that takes a list of requests."""
    return [
        Job([request for request, _ in piece], [answer for _, answer in piece], len(piece))
        for piece in pieces(cases, size)
    ]


def check(what: str, answer: object, expected: object) -> None:
    if answer != expected:
        raise WrongAnswer(f"{what}: got {answer!r:.300}, expected {expected!r:.300}")


def time_jobs(
    what: str,
    call: Call,
    jobs: Iterable[Job],
    finish: Callable[[], None] | None = None,
    patience: float = float("inf"),
    clock: Callable[[], float] = perf_counter,
) -> float:
    """Seconds for each operation, `finish` included."""
    seconds, done = 0.0, 0
    for argument, expected, operations in jobs:
        start = clock()
        answer = call(argument)
        seconds += clock() - start
        done += operations
        check(what, answer, expected)
        del answer
        if seconds > patience:
            break
    if finish:
        start = clock()
        finish()
        seconds += clock() - start
    return seconds / done


def quieten() -> None:
    """Let background work end, and hide the benchmark's own data from the garbage collector.

    The collector stays on, since a store's garbage is part of its cost.
    """
    system.settle()
    gc.collect()
    gc.freeze()


@dataclass
class Run:
    """One workload's settings, and the figures that it has taken."""

    workload: str
    peers: Sequence[str]
    size: float
    rounds: int
    only: Sequence[str]
    folder: Path
    announce: Callable[[str], None]
    clock: Callable[[], float] = perf_counter
    figures: list[Figure] = field(default_factory=list)

    def step(self, name: str) -> None:
        self.announce(f"{self.workload}: {name}")

    def scaled(self, default: int, least: int = 1) -> int:
        return max(least, round(default * self.size))

    def keep_peers(self, *able: str) -> None:
        """Leave out the peers that this workload is not written for."""
        self.peers = [peer for peer in self.peers if peer in able]

    def wants(self, name: str) -> bool:
        return not self.only or any(fnmatchcase(name, pattern) for pattern in self.only)

    def record(self, name: str, peer: str, unit: Unit, sample: float) -> None:
        if not self.wants(name):
            return
        for figure in self.figures:
            if (figure.name, figure.peer) == (name, peer):
                figure.samples.append(sample)
                return
        self.figures.append(Figure(self.workload, name, peer, unit, [sample]))

    @contextmanager
    def stores(self, spec: Spec, memory: Memory) -> Iterator[Stores]:
        """A new, empty store for each peer."""
        with ExitStack() as stack:
            stack.callback(gc.unfreeze)
            stores = {}
            for peer in self.peers:
                store = stores[peer] = make_store(peer, self.folder / peer, spec)
                stack.callback(shutil.rmtree, store.folder)
                store.open(memory)
                stack.callback(store.close)
            yield stores

    @contextmanager
    def database(self, **options: Any) -> Iterator[lsmkv.Database]:
        """A new database, for what no peer can do."""
        with ExitStack() as stack:
            stack.callback(gc.unfreeze)
            stack.callback(shutil.rmtree, self.folder / OURS)
            yield stack.enter_context(lsmkv.open(self.folder / OURS, **options))

    def turns(self, stores: Mapping[K, T], number: int) -> Iterator[tuple[K, T]]:
        """The peers in the order of round `number`, each when the process is quiet."""
        order = list(stores.items())
        first = number % len(order)
        for turn in order[first:] + order[:first]:
            quieten()
            yield turn

    def write(
        self,
        name: str,
        stores: Stores,
        method: Callable[[Store], Call],
        rounds: Iterable[Sequence[Job]],
    ) -> dict[str, int]:
        """Time rounds of writes. Returns the bytes that each peer wrote, compaction included."""
        self.step(name)
        written = dict.fromkeys(stores, 0)
        for number, jobs in enumerate(rounds):
            for peer, store in self.turns(stores, number):
                before = system.bytes_written()
                seconds = time_jobs(
                    f"{peer}, {name}", method(store), jobs, store.flush, clock=self.clock
                )
                system.settle()
                written[peer] += system.bytes_written() - before
                self.record(name, peer, "seconds", seconds)
        return {peer: count for peer, count in written.items() if not stores[peer].remote}

    def read(self, stores: Stores, data_bytes: int, *reads: Read) -> None:
        """Time reads warm, and then with a cache a tenth the size of the data."""
        for read in reads:
            if self.wants(read.name):
                # The untimed first round brings in all that the others will ask for.
                jobs = read.jobs(Random(0))
                self.read_rounds(read.name, stores, read, [jobs] * (1 + self.rounds))

        wanted = [read for read in reads if self.wants(read.name + SMALL_CACHE)]
        if wanted and not any(store.remote for store in stores.values()):
            reopen(stores, Memory(cache=data_bytes // 10))
            for read in wanted:
                fresh = (read.jobs(Random(f"{read.name} {n}")) for n in range(1 + self.rounds))
                # Even a full scan may be cut short here: its first rows cost what the rest do.
                brief = replace(read, patience=min(read.patience, PATIENCE))
                self.read_rounds(read.name + SMALL_CACHE, stores, brief, fresh)
            reopen(stores, Memory.holding(data_bytes))

    def read_rounds(
        self, name: str, stores: Stores, read: Read, rounds: Iterable[Sequence[Job]]
    ) -> None:
        """Time every round but the first, which fills the cache and so is given longer."""
        self.step(name)
        for number, jobs in enumerate(rounds):
            patience = read.patience * (1 if number else 10)
            for peer, store in self.turns(stores, number):
                seconds = time_jobs(
                    f"{peer}, {name}", read.method(store), jobs, None, patience, self.clock
                )
                if number:
                    self.record(name, peer, "seconds", seconds)

    def compacted_size(self, name: str, stores: Stores, unit: Unit, per: int) -> None:
        """Record the bytes in each closed folder after a major compaction, divided by `per`."""
        if not self.wants(name):
            return
        self.step(name)
        for peer, store in stores.items():
            if not store.remote:
                store.compact()
                store.close()
                self.record(name, peer, unit, system.bytes_on_disk(store.folder) / per)
                store.open(Memory())


def reopen(stores: Stores, memory: Memory) -> None:
    for store in stores.values():
        store.close()
        store.open(memory)


@dataclass(frozen=True)
class Suite:
    """Workloads by name, the peers that they run on by default, and what they are held to."""

    workloads: Mapping[str, Callable[[Run], None]]
    peers: Sequence[str]
    goals: Sequence[Goal | GridGoal] = ()
    rounds: int = 5
    grids: Sequence[Grid] = ()
