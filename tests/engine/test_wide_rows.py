"""A row of any size streams through upkeep, and a read of it costs what it returns."""

import itertools
import tracemalloc
from contextlib import contextmanager

import pytest

import lsmkv
from lsmkv import col, filters
from lsmkv._engine.internals import existing_folder, repair
from tests.conftest import quick
from tests.engine.helpers import noise
from tests.engine.test_growth import counting

BUDGETS = {"memstore_size": 1 << 20, "block_cache_size": 1 << 20, "background": False}


@contextmanager
def within(limit, what):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < limit, what
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("column", "count", "size", "options"),
    [
        ("a:{}", 1600, 10_000, {}),
        ("a:0", 1600, 10_000, {}),
        ("a:0", 1600, 10_000, {"new_version_behavior": True}),
        ("a:0", 10_000, 250, {}),
    ],
    ids=["columns", "versions", "expiring versions in the order of writing", "short versions"],
)
@pytest.mark.long
def test_upkeep_of_a_row_needs_no_more_memory_than_its_budgets(
    tmp_path, monkeypatch, column, count, size, options
):
    """The limit allows for the budgets, and for the buffers of the files being merged."""
    monkeypatch.setattr("lsmkv._engine.tools.check.checker._CACHE_SIZE", 1 << 20)
    path, limit = tmp_path / "db", 5 << 20
    with lsmkv.open(path, **BUDGETS, clock=itertools.count(1 << 40).__next__) as db:
        table = db.create_table("t", {"a": {"versions": 10**6, **options}})
        ttl = 10**6 if options else None
        with within(limit, "flushes and automatic compactions"):
            for n in range(count):
                table.put("r", {column.format(n): noise(n, size)}, ttl=ttl)
        assert table.stats()["compactions"]
        for what, work in {
            "major compaction": lambda: table.compact(major=True),
            "index": lambda: table.create_index("one", ["a:0"]),
            "index on two columns": lambda: table.create_index("two", ["a:1", "a:0"]),
            "check": lambda: db.check().ok or pytest.fail("damaged"),
            "backup": lambda: db.backup(tmp_path / "backup"),
        }.items():
            with within(limit, what):
                work()
        newest = table.get("r", ["a:0"])[b"a:0"]
        assert table.count(filter=col("a:0") == newest, index="one") == 1
        (stored,) = db.engine.manifest.tables["t"].files()
    with (path / stored.name).open("r+b") as file:
        file.seek(1000)
        file.write(b"damage")
    with within(limit, "repair"):
        assert repair(existing_folder(str(path)), str(tmp_path / "repaired")).losses
    with lsmkv.open(tmp_path / "repaired", clock=lambda: 1 << 40) as db:
        assert 0.95 * count < len(db.table("t").cells("r")) < count


READS = {
    "named": lambda t: t.get("r", [b"a:%06d" % n for n in range(500, 510)]),
    "pagination": lambda t: t.get("r", filter=filters.ColumnPaginationFilter(10, 5)),
    "range": lambda t: t.get("r", filter=filters.ColumnRangeFilter("000500", True, "00051", False)),
    "prefix": lambda t: t.get("r", filter=filters.ColumnPrefixFilter("00050")),
    "first key": lambda t: t.get("r", filter=filters.FirstKeyOnlyFilter()),
    "a scan's page": lambda t: list(t.scan(filter=filters.ColumnPaginationFilter(10, 0))),
    "exists": lambda t: t.exists("r"),
    "count": lambda t: t.count(),
}


def cost(table, read):
    """Lines of Python, and bytes read from store files."""
    before = table.stats()["block_bytes_read"]
    with counting(lines := []):
        assert read(table)
    return len(lines), table.stats()["block_bytes_read"] - before


@pytest.fixture
def uncached(tmp_path):
    with lsmkv.open(tmp_path, block_cache_size=1 << 16, background=False) as db:
        yield db


@pytest.mark.parametrize("flushed", quick([False, True], True))
def test_a_few_columns_cost_at_most_twice_as_much_in_a_row_ten_times_as_wide(uncached, flushed):
    def costs(width):
        table = uncached.create_table(f"t{width}", ["a"])
        table.put("r", {b"a:%06d" % n: noise(n, 20) for n in range(width)})
        flushed and table.flush()
        table.put("r", {b"a:000505": b"newer"})
        for read in READS.values():
            read(table)
        return {name: cost(table, read) for name, read in READS.items()}

    narrow, wide = costs(3000), costs(30_000)
    assert [
        name for name in READS if any(b > 2 * a for a, b in zip(narrow[name], wide[name]))
    ] == []


@pytest.mark.parametrize("flushed", [False, True])
@pytest.mark.parametrize("options", [{}, {"new_version_behavior": True}])
def test_the_newest_version_costs_the_same_among_ten_times_as_many(uncached, flushed, options):
    def costs(count):
        table = uncached.create_table(f"t{count}", {"a": {"versions": 10**6, **options}})
        for n in range(count):
            table.put("r", {"a:x": noise(n, 2000)}, timestamp=n + 1)
        flushed and table.flush()
        assert table.get("r") == {b"a:x": noise(count - 1, 2000)}
        return *cost(table, lambda t: t.get("r")), *cost(table, lambda t: t.cells("r", versions=2))

    for few, many in zip(costs(300), costs(3000)):
        assert many <= 2 * few
