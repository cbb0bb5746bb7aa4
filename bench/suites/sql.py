"""SQL and data frames, beside SQLite with the same key and index, and DuckDB on its own storage.

`flights` has 300,000 synthetic rows of 19 mixed columns, some with NULLs. SQLite has its times as
integers, which is quickest for it, and DuckDB has no key, since one only slows its loads and scans.
`objects` is the object query, on 1,200 values of 100 KB to 1 MB. Every answer is checked.
"""

import shutil
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pandas as pd

import lsmkv
from bench.harness import Job, Run, Suite, check, time_jobs
from bench.results import OURS, speed

CACHE = 1 << 30
FLIGHTS_A_PLANE = 100
KEY = ["tailnum", "departed"]


class Peer(NamedTuple):
    """`query` takes a statement and parameters, and `frame` a statement."""

    load: Callable[[str, pd.DataFrame, list[str]], object]
    query: Callable[[str, Sequence[Any]], list[tuple[Any, ...]]]
    frame: Callable[[str], pd.DataFrame]


@contextmanager
def ours(folder: Path) -> Iterator[Peer]:
    with lsmkv.open(folder / "db", block_cache_size=CACHE) as db:

        def load(name: str, frame: pd.DataFrame, key: list[str]) -> None:
            objects = {"o": lsmkv.FamilyOptions(is_mob=True, mob_threshold=50_000)}
            families = objects if "object" in frame else None
            db.load(name, frame.rename(columns={"object": "o:object"}), key=key, families=families)
            db.table(name).flush()

        yield Peer(load, lambda *call: list(db.sql(*call)), lambda text: db.sql(text).to_pandas())


@contextmanager
def sqlite(folder: Path) -> Iterator[Peer]:
    with closing(sqlite3.connect(folder / "db")) as db:

        def load(name: str, frame: pd.DataFrame, key: list[str]) -> None:
            large = "object" in frame  # its docs advise large pages and a rowid for large rows
            db.executescript(f"""
                PRAGMA page_size = {16384 if large else 4096};
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                PRAGMA wal_autocheckpoint = 0;
                PRAGMA cache_size = -{CACHE // 1024};
            """)
            schema = pd.io.sql.get_schema(frame, name, keys=key, con=db)
            db.execute(schema + " WITHOUT ROWID" * (not large))
            frame.to_sql(name, db, if_exists="append", index=False)
            db.execute("PRAGMA wal_checkpoint(RESTART)").fetchall()

        execute = db.cursor().execute
        yield Peer(
            load, lambda *call: execute(*call).fetchall(), lambda text: pd.read_sql(text, db)
        )


@contextmanager
def duck(folder: Path) -> Iterator[Peer]:
    with duckdb.connect(folder / "db") as db:

        def load(name: str, frame: pd.DataFrame, key: list[str]) -> None:
            db.from_df(frame).order(", ".join(key)).create(name)
            db.execute("CHECKPOINT")

        yield Peer(load, lambda *call: db.execute(*call).fetchall(), lambda text: db.sql(text).df())


PEERS = {OURS: ours, "sqlite": sqlite, "duckdb": duck}


@contextmanager
def opened(run: Run) -> Iterator[dict[str, Peer]]:
    run.keep_peers(*PEERS)
    with ExitStack() as stack:
        peers = {}
        for name in run.peers:
            (folder := run.folder / name).mkdir()
            stack.callback(shutil.rmtree, folder)
            peers[name] = stack.enter_context(PEERS[name](folder))
        yield peers


def flights_frame(count: int) -> pd.DataFrame:
    """In order of time, as a log would be, and so not of the key."""
    random = np.random.default_rng(0)
    planes = count // FLIGHTS_A_PLANE
    departed = pd.Series(np.datetime64("2024-01-01", "us") + np.arange(count) * 100_000_000)

    def words(prefix: str, kinds: int) -> Any:
        return np.array([f"{prefix}{n:03}" for n in range(kinds)])[
            random.integers(kinds, size=count)
        ]

    def minutes(mean: int, spread: int) -> Any:
        values = random.normal(mean, spread, count).round()
        return np.where(random.random(count) < 0.03, np.nan, values)

    return pd.DataFrame(
        {
            "tailnum": [f"N{n * 7919 % planes:05}" for n in range(count)],
            "departed": departed,
            **{
                part: getattr(departed.dt, part).astype("int64")
                for part in ("year", "month", "day", "hour")
            },
            "carrier": words("C", 16),
            "flight": random.integers(1, 8000, count),
            "origin": words("O", 3),
            "dest": words("D", 105),
            "distance": random.integers(80, 5000, count),
            "sched_dep_time": random.integers(500, 2359, count),
            "sched_arr_time": random.integers(1, 2359, count),
            "dep_time": minutes(1350, 400),
            "arr_time": minutes(1500, 400),
            "dep_delay": minutes(12, 40),
            "arr_delay": minutes(7, 45),
            "air_time": minutes(150, 40),
            "diverted": random.random(count) < 0.01,
        }
    )


def rows_of(frame: pd.DataFrame) -> list[tuple[Any, ...]]:
    return list(frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None))


def time_queries(
    run: Run,
    peers: dict[str, Peer],
    name: str,
    statement: str,
    cases: Callable[[str], list[tuple[Sequence[Any], list[tuple[Any, ...]]]]],
) -> None:
    """`cases` gives a peer's parameters, each with their rows."""
    if not run.wants(name):
        return
    run.step(name)
    jobs = {peer: [Job(*case, 1) for case in cases(peer)] for peer in peers}
    for number in range(1 + run.rounds):  # the first fills the caches
        for peer, store in run.turns(peers, number):
            query = partial(store.query, statement)
            seconds = time_jobs(
                f"{peer}, {name}", query, jobs[peer], None, 0.5 if number else 5, run.clock
            )
            if number:
                run.record(name, peer, "seconds", seconds)


def flights(run: Run) -> None:
    frame = flights_frame(run.scaled(3000, least=3) * FLIGHTS_A_PLANE)
    frames = dict.fromkeys(PEERS, frame) | {"sqlite": frame.astype({"departed": "int64"})}
    run.step("load")
    for number in range(run.rounds - 1 if run.wants("load") else 0):
        with opened(run) as peers:
            _load(run, peers, frames, number)
    with opened(run) as peers:
        _load(run, peers, frames, run.rounds)
        frames = {peer: frames[peer].sort_values(KEY, ignore_index=True) for peer in peers}
        _queries(run, peers, frames)
        run.step("to_pandas")
        for number in range(1 + run.rounds if run.wants("to_pandas") else 0):
            for peer, store in run.turns(peers, number):
                start = run.clock()
                whole = store.frame("SELECT * FROM flights")
                if number:
                    run.record("to_pandas", peer, "seconds", run.clock() - start)
                same = whole.astype({"diverted": bool}).equals(frames[peer])
                check(f"{peer}, to_pandas", same, True)


def _load(run: Run, peers: dict[str, Peer], frames: dict[str, pd.DataFrame], number: int) -> None:
    for peer, store in run.turns(peers, number):
        start = run.clock()
        store.load("flights", frames[peer], KEY)
        run.record("load", peer, "seconds", run.clock() - start)
        check(
            f"{peer}, load", store.query("SELECT count(*) FROM flights", ()), [(len(frames[peer]),)]
        )


def _queries(run: Run, peers: dict[str, Peer], frames: dict[str, pd.DataFrame]) -> None:
    frame = next(iter(frames.values()))
    planes = Random(0).choices(range(len(frame) // FLIGHTS_A_PLANE), k=500)
    time_queries(
        run,
        peers,
        "newest row of a prefix",
        "SELECT * FROM flights WHERE tailnum = ? ORDER BY departed DESC LIMIT 1",
        lambda peer: [
            (row[:1], [row])
            for row in rows_of(frames[peer].iloc[[(n + 1) * FLIGHTS_A_PLANE - 1 for n in planes]])
        ],
    )
    listed = ["tailnum", "flight", "dep_delay"]
    select = f"SELECT {', '.join(listed)} FROM flights"
    late = rows_of(frame[(frame.dep_delay > 100) & (frame.origin == "O001")][listed])
    time_queries(
        run,
        peers,
        "condition, no index",
        f"{select} WHERE dep_delay > ? AND origin = ?",
        lambda _: [((100, "O001"), late)],
    )
    delays = frame.groupby("dest").dep_delay
    groups = rows_of(
        pd.concat([delays.size(), delays.sum(min_count=1)], axis=1, keys=[0, 1]).reset_index()
    )
    time_queries(
        run,
        peers,
        "GROUP BY",
        "SELECT dest, count(*), sum(dep_delay) FROM flights GROUP BY dest ORDER BY dest",
        lambda _: [((), groups)],
    )
    if run.wants("condition, index"):
        for store in peers.values():
            store.query("CREATE INDEX by_flight ON flights (flight)", ())
        numbers = frame.flight[:100].tolist()
        cases = [((n,), rows_of(frame[frame.flight == n][listed])) for n in numbers]
        statement = f"{select} WHERE flight = ? ORDER BY tailnum, departed"
        time_queries(run, peers, "condition, index", statement, lambda _: cases)


def objects(run: Run) -> None:
    random = Random(0)
    groups = [random.randbytes(25).hex() for _ in range(run.scaled(30))]
    rows = sorted(
        (
            group,
            random.randbytes(25).hex(),
            random.randbytes(25).hex(),
            random.randbytes(int(100_000 * 10 ** random.random() ** 3)),
        )
        for group in groups
        for _ in range(40)
    )
    y, z = "4" * 50, "4" * 50
    cases = [
        ((x, y, z), [(value,) for s1, s2, s3, value in rows if s1 == x and s2 > y and s3 < z])
        for x in groups
    ]
    statement = "SELECT object FROM t WHERE s1 = ? AND s2 > ? AND s3 < ? ORDER BY s2"
    with opened(run) as peers:
        for store in peers.values():
            store.load("t", pd.DataFrame(rows, columns=["s1", "s2", "s3", "object"]), ["s1", "s2"])
        time_queries(run, peers, "object query", statement, lambda _: cases)


SUITE = Suite(
    workloads={"flights": flights, "objects": objects},
    peers=tuple(PEERS),
    goals=[
        speed("floor", "objects", "object query", 1.0, "sqlite"),
        speed("floor", "flights", "newest row of a prefix", 0.4, "sqlite"),
        speed("floor", "flights", "condition, no index", 1.0, "sqlite"),
        speed("floor", "flights", "GROUP BY", 1.0, "sqlite"),
        speed("floor", "flights", "to_pandas", 2.0, "sqlite"),
        speed("floor", "flights", "load", 1.0, "sqlite"),
    ],
    rounds=3,
)
