"""YCSB's core workloads A to F, on records of 10 fields of 100 bytes.

As in YCSB, requests are zipfian with constant 0.99, keys are hashed, a read returns every field,
an update writes one, and a scan returns 1 to 100 records. A packed store has to read a record
in order to update it. One thread runs the workloads in turn, on one table. The cache holds all.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, groupby
from operator import itemgetter
from random import Random
from typing import Any, TypeAlias

from bench.harness import Call, Job, Run, Suite, pieces, shares, time_jobs
from bench.peers.base import Item, Memory, Row, Spec, Store
from bench.results import speed
from bench.workloads.data import blob, hex_id, scatter
from bench.workloads.feed import batches

SPEC = Spec({"f": {}}, key_size=12)
FIELDS = [b"f:field%d" % n for n in range(10)]
PRINTABLE = bytes(32 + byte % 95 for byte in range(256))
MIXES = {
    "A": {"read": 50, "update": 50},
    "B": {"read": 95, "update": 5},
    "C": {"read": 100},
    "D": {"read latest": 95, "insert": 5},
    "E": {"scan": 95, "insert": 5},
    "F": {"read": 50, "read and update": 50},
}

Step: TypeAlias = tuple[str, Any, Any]  # a method of `Store`, one request, and its answer


class Script:
    """Makes up operations, and works out their answers on a dict."""

    def __init__(self, records: int) -> None:
        self.rng = Random(0)
        self.written: list[bytes] = []
        self.rows: dict[bytes, Row] = {}
        for _ in range(records):
            self._new_record()
        self.ordered = sorted(self.rows)
        self.weights = list(accumulate(rank**-0.99 for rank in range(1, records + 1)))

    def _value(self) -> bytes:
        return blob(self.rng.getrandbits(32), 100).translate(PRINTABLE)

    def _new_record(self) -> Item:
        key = b"user" + hex_id(len(self.written))
        self.written.append(key)
        self.rows[key] = {field: self._value() for field in FIELDS}
        return key, self.rows[key]

    def _steps(self, operation: str) -> Iterator[Step]:
        (rank,) = self.rng.choices(range(len(self.weights)), cum_weights=self.weights)
        latest = operation == "read latest"
        key = self.written[-1 - rank if latest else scatter(rank) % len(self.weights)]
        if operation.startswith("read"):
            yield "get_each", key, self.rows[key]
        if operation.endswith("update"):
            change = {self.rng.choice(FIELDS): self._value()}
            self.rows[key] = self.rows[key] | change  # a new dict: earlier answers keep the old
            yield "update_each", (key, change), None
        if operation == "insert":
            item = self._new_record()
            insort(self.ordered, item[0])
            yield "put_each", item, None
        if operation == "scan":
            first, limit = bisect_left(self.ordered, key), self.rng.randint(1, 100)
            found = [(key, self.rows[key]) for key in self.ordered[first : first + limit]]
            yield "ranges", (key, limit), found

    def jobs(self, mix: dict[str, int], count: int) -> list[Job]:
        """Neighbouring steps of one kind share a call to `Store`, though not to its library."""
        jobs = []
        operations = self.rng.choices(list(mix), list(mix.values()), k=count)
        for piece in pieces(operations, 5 if "scan" in mix else 100):
            steps = [step for operation in piece for step in self._steps(operation)]
            calls, expected = [], []
            for method, group in groupby(steps, itemgetter(0)):
                _, requests, answers = zip(*group)
                calls.append((method, requests))
                expected.append(None if answers[0] is None else list(answers))
            jobs.append(Job(calls, expected, len(piece)))
        return jobs


def player(store: Store) -> Call:
    names = ("get_each", "update_each", "put_each", "ranges")
    methods = {name: getattr(store, name) for name in names}
    return lambda calls: [methods[name](requests) for name, requests in calls]


def measure(run: Run) -> None:
    script = Script(run.scaled(100_000, least=100))
    with run.stores(SPEC, Memory.holding(1100 * len(script.rows))) as stores:
        rounds = map(batches, shares(list(script.rows.items()), run.rounds))
        run.write("load", stores, lambda store: store.put_batch, rounds)
        for name, mix in MIXES.items():
            if not run.wants(name):
                continue
            run.step(name)
            jobs = partial(script.jobs, mix, run.scaled(2000 if "scan" in mix else 20_000, 40))
            for number in range(1 + run.rounds):  # the first warms the cache
                work = jobs()
                for peer, store in run.turns(stores, number):
                    flush = None if name == "C" else store.flush
                    seconds = time_jobs(f"{peer}, {name}", player(store), work, flush)
                    if number:
                        run.record(name, peer, "seconds", seconds)


SUITE = Suite(
    workloads={"ycsb": measure},
    peers=("lsmkv", "rocksdb", "rocksdb-cells", "leveldb", "sqlite", "lmdb"),
    goals=[
        speed("target", "ycsb", name, bound, peer)
        for name in MIXES
        for peer, bound in (("rocksdb-cells", 1.5), ("rocksdb", 0.7))
    ],
)
