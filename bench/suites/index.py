"""Scans through an index, against the filtered scan and SQLite, and what an index adds to a put.

Each condition matches 100 of 1,000,000 rows, scattered over the table: one value of a column, or
one of a column and a range of the next. Reads are warm. SQLite has a column for each of lsmkv's and
the same indexes, and returns its rows as tuples. A round of puts includes the flush that ends it.
"""

import shutil
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from random import Random
from time import perf_counter
from typing import Any, NamedTuple

import lsmkv
from bench.harness import Job, Run, Suite, check, quieten, time_jobs
from bench.results import OURS, Goal, speed
from bench.workloads.data import hex_id, scatter
from lsmkv import col

MATCHES = 100
NAMES = ("city", "day", "name", "owner")
COLUMNS = [f"a:{name}".encode() for name in NAMES]
INDEXES = {"one column": ["owner"], "two columns": ["city", "day"]}
CITIES = 100

Record = tuple[bytes, ...]  # the key, and a value for each of NAMES


class Condition(NamedTuple):
    filter: Any
    sql: str
    operands: tuple[bytes, ...]
    numbers: Sequence[int]  # of the records that match


def record(number: int, total: int) -> Record:
    owner = number % (total // MATCHES)
    name = b"user%d" % (scatter(number) % 10**9)
    return hex_id(number), b"c%03d" % (number % CITIES), day(number), name, b"o%06d" % owner


def day(number: int) -> bytes:
    """Each city has ten records a day."""
    return b"d%06d" % (number // (10 * CITIES))


def item(values: Record) -> tuple[bytes, dict[bytes, bytes]]:
    return values[0], dict(zip(COLUMNS, values[1:]))


def condition(index: str, random: Random, total: int) -> Condition:
    if index == "one column":
        first = random.randrange(total // MATCHES)
        owner = record(first, total)[4]
        numbers = range(first, total, total // MATCHES)
        return Condition(col("a:owner") == owner, "owner = ?", (owner,), numbers)
    span = MATCHES * CITIES
    first = random.randrange(total // span) * span + random.randrange(CITIES)
    city, start, stop = record(first, total)[1], day(first), day(first + span)
    test = (col("a:city") == city) & (col("a:day") >= start) & (col("a:day") < stop)
    sql = "city = ? AND day >= ? AND day < ?"
    return Condition(test, sql, (city, start, stop), range(first, first + span, CITIES))


def load_sqlite(run: Run, records: Iterator[Record]) -> sqlite3.Connection:
    db = sqlite3.connect(run.folder / "sqlite")
    db.execute("PRAGMA cache_size = -1048576")
    db.execute("PRAGMA journal_mode = WAL")
    db.execute(f"CREATE TABLE t (key PRIMARY KEY, {', '.join(NAMES)}) WITHOUT ROWID")
    with db:
        db.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", sorted(records))
    for columns in INDEXES.values():
        db.execute(f"CREATE INDEX by_{columns[0]} ON t ({', '.join(columns)})")
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    return db


def create_index(table: lsmkv.Table, index: str) -> None:
    table.create_index(INDEXES[index][0], [f"a:{name}" for name in INDEXES[index]])


def scans(run: Run) -> None:
    total = run.scaled(100) * MATCHES * CITIES
    records = partial(map, partial(record, total=total), range(total))
    run.step("loading")
    with (
        lsmkv.open(run.folder / OURS, block_cache_size=1 << 30) as db,
        closing(load_sqlite(run, records() if "sqlite" in run.peers else iter(()))) as sql,
    ):
        table = db.create_table("t", ["a"])
        table.put_many(map(item, records()))
        table.flush()
        for index in INDEXES:
            quieten()
            start = perf_counter()
            create_index(table, index)
            run.record(f"{index}, rows built", OURS, "per second", total / (perf_counter() - start))

        readers: dict[str, Callable[[Condition], object]] = {
            OURS: lambda c: list(table.scan(filter=c.filter)),
            "sqlite": lambda c: sql.execute(
                f"SELECT * FROM t WHERE {c.sql} ORDER BY key", c.operands
            ).fetchall(),
        }
        for index in INDEXES:
            run.step(index)
            random = Random(index)
            asked = [condition(index, random, total) for _ in range(100)]
            answers = [sorted(record(number, total) for number in c.numbers) for c in asked]
            jobs = {
                OURS: [Job(c, list(map(item, rows)), 1) for c, rows in zip(asked, answers)],
                "sqlite": [Job(c, rows, 1) for c, rows in zip(asked, answers)],
            }
            for number in range(1 + run.rounds):  # the first fills the caches
                for peer, read in run.turns({p: readers[p] for p in run.peers}, number):
                    seconds = time_jobs(f"{peer}, {index}", read, jobs[peer])
                    if number:
                        run.record(index, peer, "seconds", seconds)
            for number in range(1 + run.rounds if run.wants(name := f"{index}, no index") else 0):
                quieten()
                seconds = time_jobs(
                    f"{OURS}, {name}",
                    lambda c: list(table.scan(filter=c.filter, index=False)),
                    jobs[OURS][number : number + 1],
                )
                if number:
                    run.record(name, OURS, "seconds", seconds)
    shutil.rmtree(run.folder / OURS)
    (run.folder / "sqlite").unlink()


def puts(run: Run) -> None:
    """Each kind has a database of its own, and the rounds add up to 1,000,000 rows.

    Then each row is overwritten, with a new value in every column.
    """
    each = run.scaled(1_000_000 // run.rounds, least=MATCHES)
    kinds = {"": None} | {f", {index}": index for index in INDEXES}
    tables = {}
    databases = [lsmkv.open(run.folder / f"put{name}") for name in kinds]
    for db, (name, index) in zip(databases, kinds.items()):
        tables[name] = db.create_table("t", ["a"])
        if index:
            create_index(tables[name], index)
    total = each * run.rounds
    for verb, shift in (("put", 0), ("overwrite", 10 * CITIES + 1)):
        for number in range(run.rounds):
            numbers = range(number * each, (number + 1) * each)
            items = [(hex_id(n), item(record(n + shift, total))[1]) for n in numbers]
            for name, table in run.turns(tables, number):
                run.step(verb + name)
                put, start = table.put, perf_counter()
                for row, data in items:
                    put(row, data)
                table.flush()
                run.record(verb + name, OURS, "seconds", (perf_counter() - start) / each)
    for db, (name, table) in zip(databases, tables.items()):
        for index in table.indexes() or [None]:
            everything = col(f"a:{index or 'city'}") >= b""
            check(f"put{name}", table.count(filter=everything, index=index), total)
        db.close()
        shutil.rmtree(run.folder / f"put{name}")


SUITE = Suite(
    workloads={"scans": scans, "puts": puts},
    peers=(OURS, "sqlite"),
    goals=[
        *(Goal("target", "scans", f"{i}, no index", "at least", 100, over=i) for i in INDEXES),
        *(speed("target", "scans", index, 1 / 4, "sqlite") for index in INDEXES),
        *(
            Goal("target", "puts", f"{verb}, {index}", "at most", 3, over=verb)
            for verb in ("put", "overwrite")
            for index in INDEXES
        ),
    ],
)
