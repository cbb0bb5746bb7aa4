"""Bounds, pages and filters: a scan over Thrift gives the rows that it does in a folder."""

import random

import pytest

import lsmkv
from lsmkv import col, filters
from lsmkv._hbase import scanner
from lsmkv._hbase.filter_encoding import encode
from lsmkv._thrift.filter_bytes import decode
from tests.conftest import first, unique

FAMILIES = {"a": {"versions": 3}, "b": {}, "o": {"is_mob": True, "mob_threshold": 20}}
LETTERS = [b"\0", b"'", b"a", b"b", b"\xff"]
COLUMNS = [b"a:", b"a:x", b"a:y", b"b:x", b"b:\xff", b"o:x"]
VALUES = [b"", b"'", b"\0\xff", b"Ab", b"b" * 30, b"c" * 30]
NEARLY_B = b"a" + b"\xff" * 12  # sorts between b"b" and any shorter key made to stand before it


def key(rng):
    return b"".join(rng.choices(LETTERS, k=rng.randint(1, 3)))


@pytest.fixture(scope="module")
def tables(remote, tmp_path_factory):
    """The same cells over Thrift, in four regions and flushed, and in a folder."""
    rng = random.Random(1)
    rows = sorted({key(rng) for _ in range(120)} | {NEARLY_B})
    puts = [
        (row, {column: rng.choice(VALUES)}, timestamp)
        for row in rows
        for column in rng.sample(COLUMNS, rng.randint(1, 5))
        for timestamp in range(1, rng.randint(1, 3) + 1 if column in (b"a:x", b"a:y") else 2)
    ]
    with lsmkv.open(tmp_path_factory.mktemp("scans") / "db") as folder:
        name = unique()
        both = [db.create_table(name, FAMILIES, splits=["'", "a", "b"]) for db in (remote, folder)]
        for table in both:
            with table.batch() as batch:
                for row, data, timestamp in puts:
                    batch.put(row, data, timestamp=timestamp)
        remote.disable_table(name)  # on HBase that flushes, so MOB cells become references
        remote.enable_table(name)
        yield both
        remote.drop_table(name)


@pytest.fixture
def short_pages(monkeypatch):
    for constant in ("_FIRST_ROWS", "_FIRST_MOB_ROWS"):
        monkeypatch.setattr(scanner, constant, 1)
    for constant in ("_MOST_ROWS", "_MOST_MOB_ROWS"):
        monkeypatch.setattr(scanner, constant, 11)


def bounds(rng):
    chosen = {name: key(rng) for name in ("start", "stop", "after") if rng.random() < 0.3}
    if rng.random() < 0.3:
        chosen["prefix"] = key(rng)[:2]
    if rng.random() < 0.4:
        chosen["limit"] = rng.choice([0, 1, 2, 5, 20])
    return {**chosen, "reverse": rng.random() < 0.5}


def expected_rows(rows, start=None, stop=None, after=None, prefix=b"", limit=None, reverse=False):
    def ahead(a, b):
        return a > b if reverse else a < b

    return [
        row
        for row in sorted(rows, reverse=reverse)
        if row.startswith(prefix)
        and (start is None or not ahead(row, start))
        and (stop is None or ahead(row, stop))
        and (after is None or ahead(after, row))
    ][:limit]


def test_any_bounds_give_exactly_their_rows(tables, short_pages):
    table, folder = tables
    rows = dict(folder.scan())
    rng = random.Random(2)
    fixed = [{"prefix": b"b", "reverse": True}, {"after": b"\0", "reverse": True}]
    for chosen in fixed + [bounds(rng) for _ in range(200)]:
        expected = expected_rows(rows, **chosen)
        assert list(table.scan(**chosen)) == [(row, rows[row]) for row in expected], chosen
        assert table.count(**chosen) == len(expected), chosen


def comparison(rng, operand):
    comparator = rng.choice(
        [
            filters.BinaryComparator(operand),
            filters.BinaryPrefixComparator(operand[:1]),
            filters.BitComparator(operand, rng.choice(["AND", "OR", "XOR"])),
            filters.NullComparator(),
            filters.SubstringComparator("aB"),
            filters.RegexStringComparator("^a|'$", rng.random() < 0.5),
        ]
    )
    ordered = isinstance(comparator, filters.BinaryComparator | filters.BinaryPrefixComparator)
    return rng.choice(["<", "<=", ">=", ">"] * ordered + ["=", "!="]), comparator


def simple_filter(rng):
    def flag():
        return rng.random() < 0.5

    column = rng.choice(COLUMNS)
    place = column.split(b":")
    test = comparison(rng, rng.choice(VALUES))
    low, high = sorted([key(rng), key(rng)])
    choices = [
        *[col(column) >= rng.choice(VALUES)] * 5,
        filters.SingleColumnValueFilter(*place, *test, flag(), flag()),
        filters.SingleColumnValueExcludeFilter(*place, *test, flag(), flag()),
        filters.ColumnValueFilter(*place, *test),
        filters.DependentColumnFilter(*place, flag(), *rng.choice([(), test])),
        filters.ValueFilter(*test),
        filters.RowFilter(*comparison(rng, key(rng))),
        filters.FamilyFilter(*comparison(rng, b"b")),
        filters.QualifierFilter(*comparison(rng, b"x")),
        filters.PrefixFilter(key(rng)[:1]),
        filters.InclusiveStopFilter(key(rng)),
        filters.PageFilter(rng.randrange(30)),
        filters.MultiRowRangeFilter([(low, flag(), high, True), (b"b", flag(), b"", flag())]),
        filters.FuzzyRowFilter([(low[:2], bytes([0, flag()])[: len(low)])]),
        filters.KeyOnlyFilter(flag()),
        filters.FirstKeyOnlyFilter(),
        filters.ColumnPrefixFilter(place[1]),
        filters.MultipleColumnPrefixFilter(b"x", b"\xff"),
        filters.ColumnRangeFilter(rng.choice([b"", b"x"]), flag(), rng.choice([b"", b"y"]), flag()),
        filters.ColumnCountGetFilter(rng.randrange(6)),
        filters.ColumnPaginationFilter(rng.randrange(3), rng.randrange(3)),
        filters.TimestampsFilter(*rng.sample([1, 2, 3], rng.randrange(3))),
    ]
    return rng.choice(choices)


def any_filter(rng, depth=2):
    shape = rng.randrange(10) if depth else 9
    if shape < 4:
        members = [any_filter(rng, depth - 1) for _ in range(rng.randint(2, 3))]
        return filters.FilterList("AND" if shape < 3 else "OR", members)
    if shape < 5:
        wrapper = rng.choice([filters.SkipFilter, filters.WhileMatchFilter])
        return wrapper(any_filter(rng, depth - 1))
    return simple_filter(rng)


@pytest.mark.parametrize("seed", first(1, range(4)))
def test_any_filter_answers_as_in_a_folder(tables, short_pages, seed):
    rng = random.Random(seed)
    for _ in range(40):
        read = {
            "filter": any_filter(rng),
            "columns": rng.choice([None, ["a", "b"], rng.sample(COLUMNS, 2)]),
            "time_range": rng.choice([None, None, (1, 3)]),
        }
        chosen, rows, versions = bounds(rng), [key(rng) for _ in range(5)], rng.choice([1, 2, None])
        ours, theirs = (
            (
                list(table.scan_cells(**chosen, **read, versions=versions)),
                table.count(**chosen, **read),
                table.get_many(rows, **read),
            )
            for table in tables
        )
        assert ours == theirs, (chosen, read, versions)


@pytest.mark.parametrize(
    ("filter", "reverse"),
    [
        (col("a:x") >= "A", True),
        (filters.ColumnValueFilter("b", "x", "=", "'"), True),
        (filters.FuzzyRowFilter([("?'", b"\1\0")]), True),
        (filters.ColumnPrefixFilter("y") & filters.FuzzyRowFilter([("'", b"\0")]), False),
        (filters.MultiRowRangeFilter([("b", False, "ba", True), ("b", True, "", True)]), False),
        (filters.MultiRowRangeFilter([("\0", True, "'", True), ("b", False, "", True)]), True),
        (filters.SkipFilter(filters.MultiRowRangeFilter([("a", True, "b", True)])), False),
        (filters.FirstKeyOnlyFilter() | filters.ColumnPrefixFilter("x"), True),
    ],
    ids=repr,
)
def test_filters_that_hbase_alone_gets_wrong(tables, filter, reverse):
    ours, theirs = (list(table.scan(filter=filter, reverse=reverse)) for table in tables)
    assert ours == theirs != []


def test_a_page_filter_counts_across_regions(tables, short_pages):
    assert tables[0].count(filter="PageFilter(40)") == 40


def test_a_filter_sees_a_flushed_mob_value(tables):
    table, folder = tables
    expected = [row for row, data in folder.scan() if data.get(b"o:x") == b"c" * 30]
    assert expected
    assert [row for row, _ in table.scan(filter=col("o:x") == b"c" * 30)] == expected
    lengths = table.get(expected[0], "o", filter=filters.KeyOnlyFilter(True))
    assert lengths == {b"o:x": (30).to_bytes(4)}


@pytest.mark.parametrize("more", [filters.PrefixFilter(""), filters.PageFilter(99)])
def test_the_servers_drop_the_rows_that_col_rejects(tables, sent, more):
    table, folder = tables
    passing = [row for row, data in folder.scan() if data.get(b"b:x") == b"'"]
    found = list(table.scan(columns="o", filter=(col("b:x") == "'") & more))
    assert found == [(row, data) for row in passing if (data := folder.get(row, "o"))] != []
    assert [each.row for _, _, page in sent for each in page] == passing


def test_count_and_a_short_scan_fetch_no_more_than_they_need(tables, sent):
    table, _ = tables
    assert len(list(table.scan(limit=3))) == 3
    assert [len(page) for _, _, page in sent] == [3]
    sent.clear()
    assert table.count() > table.count(filter=col("a:x") > "") > 0
    assert {cell.value for _, _, page in sent for each in page for cell in each.cells} == {b""}


def test_pages_shrink_for_large_rows(remote, name, sent, monkeypatch):
    monkeypatch.setattr(scanner, "_PAGE_BYTES", 50_000)
    table = remote.create_table(name, FAMILIES)
    table.put_many((b"%02d" % n, {"o:x": bytes(20_000)}) for n in range(15))
    sent.clear()
    assert len(list(table.scan())) == 15
    assert [len(page) for _, _, page in sent] == [8, 2, 2, 2, 1]


def test_a_page_that_is_too_large_for_the_server_is_asked_for_in_parts(server, monkeypatch):
    monkeypatch.setattr("lsmkv._thrift.scanners.MAX_REPLY", 100_000)
    rows = [(b"%03d" % n, {b"a:x": bytes(30_000 * (n >= 200))}) for n in range(220)]
    with lsmkv.open(server.url) as db:
        table = db.create_table(unique(), ["a"])
        table.put_many(rows)
        assert list(table.scan()) == rows
        assert list(table.scan("210", reverse=True)) == rows[210::-1]
        table.put("big", {"a:x": bytes(100_000)})
        with pytest.raises(lsmkv.LimitError, match="over 100,000 bytes"):
            list(table.scan("219"))
        db.drop_table(table.name)


def test_numeric_comparators_reach_the_server(remote, name):
    table = remote.create_table(name, ["a"])
    table.put_many((b"r%d" % (n + 2), {"a:n": n.to_bytes(8, signed=True)}) for n in range(-2, 3))
    below = col("a:n") < filters.LongComparator(1)
    second = filters.RowFilter(">", filters.BinaryComponentComparator("0", 1))
    assert [row for row, _ in table.scan(filter=below & second)] == [b"r1", b"r2"]


def test_a_filter_survives_its_encoding():
    rng = random.Random(3)
    for _ in range(200):
        encoded = encode(any_filter(rng))
        assert encode(decode(encoded)) == encoded
