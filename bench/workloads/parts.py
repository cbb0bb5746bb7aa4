"""Small parts of large things: of a wide row, of a column's versions, and of one value.

The cache is too small to hold any of them whole.
"""

from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import Any

import lsmkv
from bench.harness import Job, Run, time_jobs
from bench.peers.base import MIB, Row
from bench.results import OURS
from bench.workloads.data import blob
from lsmkv import filters

TIMES = (1, 10)
ROW_READS = ("first 10", "10 by range", "10 by prefix", "first key", "exists", "newest version")
PIECE = 64_000
VALUES = {"64 KB of 200 KB": 200_000, "64 KB of 10 MB": 10_000_000}

Case = tuple[Callable[[], object], object]  # a read, and its answer


def time_cases(run: Run, makers: dict[tuple[str, str], Callable[[Random], Case]]) -> None:
    """`makers` are by row and peer. The first round is not timed."""
    wanted = {key: make for key, make in makers.items() if run.wants(key[0])}
    for number in range(1 + run.rounds if wanted else 0):
        for (name, peer), make in run.turns(wanted, number - 1):
            rng = Random(number)
            jobs = (Job(*make(rng), 1) for _ in range(run.scaled(300, least=3)))
            seconds = time_jobs(f"{peer}, {name}", lambda read: read(), jobs, None, 0.2, run.clock)
            if number:
                run.record(name, peer, "seconds", seconds)


def columns(first: int, count: int) -> Row:
    return {b"a:%07d" % n: blob(n, 100) for n in range(first, first + count)}


def row_reads(table: lsmkv.Table, row: bytes, width: int) -> Iterator[Callable[[Random], Case]]:
    """All of `ROW_READS` but the last."""

    def get(wanted: Any, first: int, count: int = 10) -> Case:
        return partial(table.get, row, filter=wanted), columns(first, count)

    def by_range(rng: Random) -> Case:
        n = rng.randrange(width - 9)
        return get(filters.ColumnRangeFilter(b"%07d" % n, True, b"%07d" % (n + 10), False), n)

    def by_prefix(rng: Random) -> Case:
        tens = rng.randrange(width // 10)
        return get(filters.ColumnPrefixFilter(b"%06d" % tens), 10 * tens)

    yield lambda _: get(filters.ColumnPaginationFilter(10, 0), 0)
    yield by_range
    yield by_prefix
    yield lambda _: get(filters.FirstKeyOnlyFilter(), 0, 1)
    yield lambda _: (partial(table.exists, row), True)


def wide_rows(run: Run) -> None:
    """Rows of 20,000 and 200,000 columns, and columns of 500 and 5,000 versions of 20 KB."""
    run.step("loading")
    makers = {}
    with run.database(block_cache_size=MIB) as db:
        table = db.create_table("t", {"a": {"versions": 10_000}})
        for times in TIMES:
            width, depth = times * run.scaled(20_000, least=10), times * run.scaled(500)
            wide, deep = b"wide %d" % times, b"deep %d" % times
            table.put(wide, columns(0, width))
            for version in range(1, depth + 1):
                table.put(deep, {b"a:x": blob(version, 20_000)}, timestamp=version)
            newest = partial(table.get, deep), {b"a:x": blob(depth, 20_000)}
            reads = [*row_reads(table, wide, width), lambda _, case=newest: case]
            makers |= {(f"{name}, {times}x", OURS): make for name, make in zip(ROW_READS, reads)}
        table.flush()
        run.step("reading")
        time_cases(run, dict(sorted(makers.items(), key=lambda item: item[0][0].split(",")[0])))


def piece_of(opener: Callable[[], Any], value: bytes, rng: Random) -> Case:
    offset = rng.randrange(len(value) - PIECE)

    def read() -> object:
        with opener() as file:
            file.seek(offset)
            return file.read(PIECE)

    return read, value[offset : offset + PIECE]


def large_values(run: Run) -> None:
    """Open a MOB value, or a plain file, and read from a random place. A file has no checksum."""
    run.step("reading")
    makers = {}
    with run.database(block_cache_size=0) as db:
        table = db.create_table("t", {"o": {"is_mob": True}})
        for name, size in VALUES.items():
            value, path = blob(0, size), run.folder / name
            table.put(name, {"o:x": value})
            path.write_bytes(value)
            makers[name, OURS] = partial(piece_of, partial(table.open_value, name, "o:x"), value)
            makers[name, "a plain file"] = partial(piece_of, partial(open, path, "rb", 0), value)
        table.flush()
        time_cases(run, makers)
    for name in VALUES:
        (run.folder / name).unlink()
