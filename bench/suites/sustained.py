"""The feed under steady fan-out, with readers running and compaction active.

Every store gets the same load: one thread pushes each post to its followers in one batch, and two
ask for newest 20s, all on a fixed schedule. The write buffer is small, so that each round has
flushes and compactions in it.

A read's latency counts from the moment when it was due. So a stall counts against every read that
it delays, and so does waiting for the interpreter's lock, which lsmkv's background threads take and
the peers' do not. "In the call" leaves out the wait before the call.
"""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, product
from random import Random
from time import perf_counter, sleep
from typing import NamedTuple

from bench.harness import Call, Job, Run, Suite, WrongAnswer, check, pieces, shares, time_jobs
from bench.peers.base import MIB, Item, Memory, Store, encode
from bench.results import Goal, speed
from bench.workloads.feed import FOLLOWERS, PAGE, ROW_BYTES, SPEC, Feed, batches, reads

POSTS_PER_SECOND = 2500
READERS = 2
READS_PER_SECOND = 1000  # by each reader
MEMSTORE = 16 * MIB
THREADS = {"one thread": 1, "two threads": 2}
PERCENTILES = {"p50": 0.5, "p99": 0.99, "p99.9": 0.999, "worst": 1}


class Reading(NamedTuple):
    since_due: float
    in_call: float
    user: int
    rows_before: int  # certainly written when the read began
    rows_after: int  # possibly written when it ended
    digest: int  # keeping the page itself would give the garbage collector work to do


def wait_until(due: float) -> float:
    if (early := due - perf_counter()) > 0:
        sleep(early)
    return perf_counter()


class Round:
    """One store's turn, which writes `rows[first:stop]`."""

    def __init__(self, feed: Feed, rows: Sequence[Item], first: int, stop: int) -> None:
        self.feed, self.rows, self.written = feed, rows, first
        self.posts = pieces(rows[first:stop], FOLLOWERS)
        self.start = perf_counter()

    def write(self, store: Store) -> list[float]:
        times = []
        for number, post in enumerate(self.posts):
            began = wait_until(self.start + number / POSTS_PER_SECOND)
            store.put_batch(post)
            times.append(perf_counter() - began)
            self.written += len(post)
        return times

    def read(self, store: Store, seed: int, writer: Future[list[float]]) -> list[Reading]:
        rng, due = Random(seed), self.start
        readings: list[Reading] = []
        while not (readings and writer.done()):
            user = rng.randrange(self.feed.users)
            request = [(self.feed.prefix(user), None)]
            due += rng.expovariate(READS_PER_SECOND)
            began, before = wait_until(due), self.written
            (page,) = store.pages(request, PAGE)
            ended, after = perf_counter(), self.written + FOLLOWERS
            digest = hash(encode(page))
            readings.append(Reading(ended - due, ended - began, user, before, after, digest))
        return readings

    def is_right(self, reading: Reading) -> bool:
        """Whether the page was the user's newest at some moment during the call."""
        counts = range(reading.rows_before, min(reading.rows_after, len(self.rows)) + 1)
        pages = {self.feed.newest(reading.user, count)[:PAGE] for count in counts}
        return any(hash(encode([self.rows[n] for n in page])) == reading.digest for page in pages)


def record_percentiles(run: Run, name: str, peer: str, times: list[float]) -> None:
    times.sort()
    for label, share in PERCENTILES.items():
        run.record(f"{name}, {label}", peer, "seconds", times[round(share * (len(times) - 1))])


def measure(run: Run) -> None:
    loaded = FOLLOWERS * run.scaled(20_000, least=100)
    each = FOLLOWERS * run.scaled(4 * POSTS_PER_SECOND, least=50)
    feed = Feed.of(loaded)
    rows = list(map(feed.row, range(loaded + each * run.rounds)))
    memory = Memory(Memory.holding(len(rows) * ROW_BYTES).cache, MEMSTORE)

    with run.stores(SPEC, memory) as stores, ThreadPoolExecutor(1 + READERS) as pool:
        run.write("load", stores, lambda store: store.put_batch, [batches(rows[:loaded])])
        handles = {peer: [s.for_thread() for _ in range(READERS)] for peer, s in stores.items()}
        for number in range(run.rounds):
            run.step(f"round {number + 1}")
            first = loaded + number * each
            for peer, store in run.turns(stores, number):
                turn = Round(feed, rows, first, first + each)
                writer = pool.submit(turn.write, store)
                readers = [
                    pool.submit(turn.read, handle, number * READERS + n, writer)
                    for n, handle in enumerate(handles[peer])
                ]
                writes = writer.result()
                run.record("rows written", peer, "per second", each / (perf_counter() - turn.start))
                readings = [reading for reader in readers for reading in reader.result()]
                if not all(map(turn.is_right, readings)):
                    raise WrongAnswer(f"{peer}, newest 20: a page that was never the newest")
                record_percentiles(run, "newest 20", peer, [r.since_due for r in readings])
                record_percentiles(
                    run, "newest 20 in the call", peer, [r.in_call for r in readings]
                )
                record_percentiles(run, "push a post", peer, writes)
                store.flush()

    # The worst stall is the worst of all rounds, not their median.
    for figure in run.figures:
        if figure.name.endswith("worst"):
            figure.samples = [max(figure.samples)]


def read_on_threads(run: Run) -> None:
    """Warm reads of a quiet table, shared out among one thread and among two."""
    count = run.scaled(100_000, least=1000)
    feed = Feed.of(count)
    rows = list(map(feed.row, range(count)))
    get, newest, _ = reads(feed, count, rows.__getitem__, run.scaled(40_000, least=400))

    with (
        run.stores(SPEC, Memory.holding(count * ROW_BYTES)) as stores,
        ThreadPoolExecutor(2) as pool,
    ):
        for peer, store in stores.items():
            time_jobs(peer, store.put_batch, batches(rows), store.flush)
        handles = {peer: [s.for_thread() for _ in range(2)] for peer, s in stores.items()}
        for read, (label, threads) in product((get, newest), THREADS.items()):
            run.step(name := f"{read.name}, {label}")
            jobs = read.jobs(Random(0))
            for number in range(1 + run.rounds if run.wants(name) else 0):
                for peer, own in run.turns(handles, number):
                    calls, start = map(read.method, own), perf_counter()
                    answers = list(pool.map(answer_all, calls, shares(jobs, threads)))
                    seconds = (perf_counter() - start) / sum(job.operations for job in jobs)
                    check(f"{peer}, {name}", [*chain(*answers)], [job.expected for job in jobs])
                    del answers
                    if number:  # The first round fills the caches.
                        run.record(name, peer, "seconds", seconds)


def answer_all(call: Call, jobs: Sequence[Job]) -> list[object]:
    return [call(job.argument) for job in jobs]


SUITE = Suite(
    workloads={"feed": measure, "threads": read_on_threads},
    peers=("lsmkv", "rocksdb", "sqlite"),
    goals=[
        Goal("target", "feed", "rows written", "at least", 0.99 * POSTS_PER_SECOND * FOLLOWERS),
        speed("target", "feed", "newest 20, p99", 0.5, "rocksdb"),
        speed("target", "feed", "push a post, worst", 1 / 5, "rocksdb"),
    ],
)
