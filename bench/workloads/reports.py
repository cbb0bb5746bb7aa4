"""Medical reports of about 200 KB, of which a user wants the newest.

row = | user: 8 hex digits | 2^63 - 1 - time: 8 bytes |
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

from bench.harness import Job, Read, Run, jobs_of, shares
from bench.peers.base import Item, Memory, Spec
from bench.workloads.data import EPOCH_MS, blob, hex_id, reverse_time, scatter, size_of

ROW_BYTES = 200_000  # on average
ROWS_PER_USER = 5
SPEC = Spec({"o": {"is_mob": True}}, key_size=16, prefix_size=8, value_size=ROW_BYTES)


@dataclass(frozen=True)
class Reports:
    """Rows are numbered in the order of writing, and dealt to the users in turn."""

    users: int

    @classmethod
    def of(cls, rows: int) -> "Reports":
        return cls(max(1, rows // ROWS_PER_USER))

    def row(self, number: int) -> Item:
        key = hex_id(number % self.users) + reverse_time(EPOCH_MS + number)
        return key, {b"o:report": blob(number, ROW_BYTES - 20_000 + scatter(number) % 40_001)}


def reads(reports: Reports, count: int, row: Callable[[int], Item], operations: int) -> list[Read]:
    """`newest report` and `newest 3`, on a table of `count` rows."""

    def newest(name: str, limit: int) -> Read:
        def jobs(rng: Random) -> list[Job]:
            cases = []
            for user in rng.choices(range(reports.users), k=operations // limit):
                numbers = range(user, count, reports.users)[::-1][:limit]
                cases.append(((hex_id(user), None), list(map(row, numbers))))
            return jobs_of(cases, 1)

        return Read(name, lambda store: partial(store.pages, limit=limit), jobs)

    return [newest("newest report", 1), newest("newest 3", 3)]


def singly(rows: Sequence[Item]) -> list[Job]:
    return [Job([row], None, 1) for row in rows]


def measure(run: Run, default_rows: int = 1000) -> None:
    count = run.scaled(default_rows, least=ROWS_PER_USER * run.rounds)
    reports = Reports.of(count)
    rows = list(map(reports.row, range(count)))
    data_bytes = sum(map(size_of, rows))

    with run.stores(SPEC, Memory.holding(data_bytes)) as stores:
        rounds = map(singly, shares(rows, run.rounds))
        written = run.write("put", stores, lambda store: store.put_each, rounds)
        for peer, total in written.items():
            run.record("written per byte", peer, "ratio", total / data_bytes)
        lookups = reads(reports, count, rows.__getitem__, run.scaled(500, least=10))
        run.read(stores, data_bytes, *lookups)
        run.compacted_size("disk per report", stores, "bytes", per=count)
