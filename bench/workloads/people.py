"""Everything else that users do: short rows with random keys, in tables of several shapes.

row = | 16 hex digits |,  with a name, one of 100 cities, an age, a status and a note of 12 words
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from random import Random
from typing import Any, cast

from bench.harness import SMALL_CACHE, Call, Job, Read, Run, Stores, jobs_of, shares
from bench.peers import RECORDS
from bench.peers.base import Item, Memory, Row, Spec, Store
from bench.peers.records import Records
from bench.workloads.data import prose, size_of
from bench.workloads.feed import PAGE, batches, full_scan

FIELDS = ("name", "city", "age", "status", "note")
OMITTED = {"age": 0.1, "status": 0.2, "note": 0.3}  # the share of an untidy table's rows
STATUSES = (b"active", b"away", b"new", b"closed")
DAY = 86_400
MOB = {"is_mob": True}

LOADS = ("put", "put_many")
READS = (
    *("get", "get of two columns", "get_many", "page of 20", "page of 20, reversed"),
    *("full scan", "scan of two columns", "filtered scan", "count"),
)
CHANGES = ("update", "delete", "increment")
READS_AFTER = ("get after changes", "full scan after changes")
OPERATIONS = (*LOADS, *READS, *CHANGES, *READS_AFTER)
SMALL_CACHE_READS = tuple(name + SMALL_CACHE for name in (*READS, *READS_AFTER))


@dataclass(frozen=True)
class Shape:
    """A table's families, and the family of each of `FIELDS`.

    The writer of an untidy table passes `str`, omits columns from some rows and gives timestamps.
    """

    name: str
    families: dict[str, dict[str, Any]]
    homes: str = "aaaaa"
    untidy: bool = False

    def column(self, field: str) -> bytes:
        return f"{self.homes[FIELDS.index(field)]}:{field}".encode()

    def spec(self) -> Spec:
        return Spec(
            self.families,
            key_size=16,
            columns=tuple(sorted(map(self.column, FIELDS))),
            optional=tuple(map(self.column, OMITTED)) if self.untidy else (),
            counter=b"a:visits",
            text=self.untidy,
            timestamps=self.untidy,
        )

    def as_written(self, items: Sequence[Item]) -> Sequence[Any]:
        if not self.untidy:
            return items
        return [
            (key.decode(), {column.decode(): value.decode() for column, value in data.items()})
            for key, data in items
        ]


SHAPES = {
    "people-mob": Shape("with MOB", {"a": {}, "o": MOB}, "aaaao"),
    "people-one": Shape("one family", {"a": {}}),
    "people-two": Shape("two families", {"a": {}, "b": {}}, "aaabb"),
    "people-versions": Shape("3 versions", {"a": {"versions": 3}}),
    "people-ttl": Shape("TTL", {"a": {"ttl": 30 * DAY}}),
    "people-mix": Shape(
        "a mix",
        {"a": {"ttl": 30 * DAY}, "b": {"versions": 3}, "empty": {}, "o": MOB},
        "aaabo",
        untidy=True,
    ),
}


def people(shape: Shape, count: int) -> list[Item]:
    rng, words, rows = Random(0), prose().split(), []
    columns = sorted((shape.column(field), field) for field in FIELDS)
    for _ in range(count):
        at = rng.randrange(len(words) - 14)
        values = {
            "name": b" ".join(words[at : at + 2]).title(),
            "city": b"city %02d" % rng.randrange(100),
            "age": b"%d" % rng.randrange(20, 80),
            "status": rng.choice(STATUSES),
            "note": b" ".join(words[at + 2 : at + 14]),
        }
        if shape.untidy:
            values = {f: value for f, value in values.items() if rng.random() >= OMITTED.get(f, 0)}
        data = {column: values[field] for column, field in columns if field in values}
        rows.append((b"%016x" % rng.getrandbits(64), data))
    return rows


def of_records(method: Callable[[Records], Call]) -> Callable[[Store], Call]:
    return cast(Callable[[Store], Call], method)


def reads(shape: Shape, rows: Sequence[Item], operations: int) -> list[Read]:
    """`READS`, on a table that holds `rows`, which are sorted."""
    name, city, age = map(shape.column, ("name", "city", "age"))
    two = (city, name)
    narrow = [(key, {city: data[city], name: data[name]}) for key, data in rows]

    def gets(source: Sequence[Item], size: int, rng: Random) -> list[Job]:
        return jobs_of(rng.choices(source, k=operations), size)

    def pages(source: Sequence[Item], rng: Random) -> list[Job]:
        starts = rng.choices(range(len(source)), k=operations // 10)
        return jobs_of([((source[n][0], PAGE), source[n : n + PAGE]) for n in starts], 10)

    def selects(rng: Random) -> Iterable[Job]:
        """One city in 100, and the younger half of it."""
        for wanted in (b"city %02d" % number for number in rng.sample(range(100), 3)):
            found = [
                row for row in rows if row[1][city] == wanted and row[1].get(age, b"9") < b"50"
            ]
            yield Job(((city, wanted), (age, b"50")), found, len(rows))

    return [
        Read("get", lambda store: store.get_each, partial(gets, rows, 200)),
        Read(
            "get of two columns",
            of_records(lambda store: partial(store.get_two, columns=two)),
            partial(gets, narrow, 200),
        ),
        Read("get_many", of_records(lambda store: store.get_batch), partial(gets, rows, 100)),
        Read("page of 20", lambda store: store.ranges, partial(pages, rows)),
        Read(
            "page of 20, reversed",
            of_records(lambda store: store.ranges_back),
            partial(pages, rows[::-1]),
        ),
        full_scan(rows),
        full_scan(
            narrow, "scan of two columns", lambda store, n: cast(Records, store).scan_two(n, two)
        ),
        Read(
            "filtered scan",
            of_records(lambda store: lambda tests: store.select(*tests)),
            lambda rng: list(selects(rng)),
        ),
        Read(
            "count",
            of_records(lambda store: lambda _: store.count()),
            lambda _: [Job(None, len(rows), len(rows))] * 3,
        ),
    ]


def change(run: Run, stores: Stores, shape: Shape, table: dict[bytes, Row]) -> None:
    """Update half the rows, delete a tenth and count a visit to a fifth, in `table` too."""
    rng, status, counter = Random(1), shape.column("status"), shape.spec().counter

    updates = [(key, {status: b"moved"}) for key in rng.sample(list(table), len(table) // 2)]
    rounds = map(batches, shares(shape.as_written(updates), run.rounds))
    run.write("update", stores, lambda store: store.update_each, rounds)
    table.update((key, table[key] | data) for key, data in updates)

    deleted = rng.sample(list(table), len(table) // 10)
    rounds = map(batches, shares(deleted, run.rounds))
    run.write("delete", stores, of_records(lambda store: store.delete_each), rounds)
    for key in deleted:
        del table[key]

    visits = []
    for key in rng.choices(list(table), k=len(table) // 5):
        total = int.from_bytes(table[key].get(counter, b"")) + 1
        table[key] = table[key] | {counter: total.to_bytes(8)}
        visits.append((key, total))
    increments = (jobs_of(share, 1000) for share in shares(visits, run.rounds))
    run.write("increment", stores, of_records(lambda store: store.increment_each), increments)


def measure(shape: Shape, run: Run, default_rows: int = 100_000, single_share: float = 0.4) -> None:
    """Load the first rows one at a time and the rest in batches; read, change and read again."""
    run.keep_peers(*RECORDS)
    run.rounds = ceil(run.rounds * 3 / 5)  # Six shapes must share a few minutes.
    rows = people(shape, run.scaled(default_rows, least=100 * run.rounds))
    data_bytes, singles = sum(map(size_of, rows)), int(len(rows) * single_share)
    operations = run.scaled(5000, least=100)

    with run.stores(shape.spec(), Memory.holding(data_bytes)) as stores:
        written = shape.as_written(rows)
        run.write(
            "put",
            stores,
            lambda store: store.put_each if run.wants("put") else store.put_batch,
            map(batches, shares(written[:singles], run.rounds)),
        )
        rounds = map(batches, shares(written[singles:], run.rounds))
        run.write("put_many", stores, lambda store: store.put_batch, rounds)
        run.read(stores, data_bytes, *reads(shape, sorted(rows), operations))

        later = (*CHANGES, *READS_AFTER, *(name + SMALL_CACHE for name in READS_AFTER))
        if any(map(run.wants, later)):
            table = dict(rows)
            change(run, stores, shape, table)
            rows = sorted(table.items())
            get = Read(
                "get after changes",
                lambda store: store.get_each,
                lambda rng: jobs_of(rng.choices(rows, k=operations), 200),
            )
            run.read(stores, data_bytes, get, full_scan(rows, "full scan after changes"))
