"""Every shortcut gives what the plain protocol gives, and saves the reads that it should."""

import itertools
import random

import pytest

from lsmkv import CellType, col
from lsmkv import filters as f
from lsmkv.filters import _plan, parse
from lsmkv.filters._comparators import OPERATORS
from lsmkv.filters._plan import gates, sees_column
from lsmkv.filters._row_filters import next_fuzzy_key
from lsmkv.filters._run import Candidate, FilterRun, col_columns, row_test
from tests.conftest import first
from tests.filters import rows
from tests.filters.rows import family_of, is_selected, random_filter, random_selection, scan

EVERYTHING = [(b"", b"")]
XRAY = col("a:kind") == "xray"
NOT_C = f.RowFilter("!=", "c")
SEEDS = range(4)


def required_comparisons(filter, selected):
    """`(column, operator, operand)` of the gates that a row's newest value must pass."""
    return [
        (gate.column, gate.operator, gate.comparator.operand)
        for gate in gates(filter)
        if isinstance(gate, f.SingleColumnValueFilter)
        and gate.filter_if_missing
        and isinstance(gate.comparator, f.BinaryComparator)
        and sees_column(gate, selected)
    ]


@pytest.fixture
def plain_scan(monkeypatch):
    def run(*arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(_plan, "gates", lambda filter: [])
            patch.setattr(_plan, "row_ranges", lambda filter: EVERYTHING)
            return scan(*arguments, **options)

    return run


def start(filter, selected=None, versions=1, reverse=False):
    return FilterRun(filter, reverse=reverse, versions=versions, selected=selected)


def within(ranges, row):
    return any(low <= row and (not high or row < high) for low, high in ranges)


def newest(cells):
    return {column: value for column, _, value in reversed(cells)}


@pytest.mark.parametrize("seed", first(1, SEEDS))
def test_rows_that_a_shortcut_rules_out_can_be_left_unseen(seed, plain_scan):
    rng = random.Random(seed)
    table = rows.random_table(rng)
    unseen = 0
    for _ in range(300):
        members = [random_filter(rng, depth=rng.randrange(3)) for _ in range(rng.randrange(3))]
        members.insert(rng.randint(0, len(members)), random_filter(rng, rows.PREDICATES, 1, False))
        filter = f.FilterList(rng.choice(["AND", "AND", "AND", "OR"]), members)
        options = {
            "selected": random_selection(rng),
            "versions": rng.randint(1, 3),
            "reverse": rng.random() < 0.3,
        }
        run = start(filter, **options)
        required = required_comparisons(filter, options["selected"])
        seen = {
            row: cells
            for row, cells in table.items()
            if within(run.ranges, row)
            and any(run.is_essential(family_of(column)) for column, _, _ in cells)
            and all(
                column in newest(cells) and OPERATORS[operator](operand, newest(cells)[column])
                for column, operator, operand in required
            )
        }
        expected = plain_scan(table, filter, **options)
        assert scan(table, filter, **options) == expected, (filter, options)
        assert scan(seen, filter, **options) == expected, (filter, options)
        bounds = [bound for part in run.ranges for bound in part]
        assert bounds[:-1] == sorted(set(bounds[:-1]))
        unseen += len(table) - len(seen)
    assert unseen > 300


@pytest.mark.parametrize("seed", first(1, SEEDS))
def test_a_row_test_equals_the_protocol(seed, plain_scan):
    rng = random.Random(seed)
    table = rows.random_table(rng)
    tested = 0
    for _ in range(300):
        kinds = rng.choice([rows.PREDICATES, rows.PREDICATES[:4], rows.KINDS])
        filter, selected = random_filter(rng, kinds, 3, False), random_selection(rng)
        if (fast := row_test(filter, selected)) is None:
            continue
        tested += 1
        expected = {}
        for row, cells in table.items():
            data = newest(cells)
            if rng.random() < 0.5:
                data = {c: value for c, value in data.items() if is_selected(c, fast.columns)}
            if fast.test(row, data):
                assert within(fast.ranges, row)
                expected[row] = {c: v for c, v in newest(cells).items() if is_selected(c, selected)}
        found = plain_scan(table, filter, selected=selected, reverse=rng.random() < 0.3)
        assert {row: newest(cells) for row, cells in found.items()} == {
            row: data for row, data in expected.items() if data
        }, (filter, selected)
    assert tested > 100


def test_a_row_test_names_only_the_columns_that_it_can_see():
    filter = XRAY & f.SingleColumnValueFilter("b", "x", "=", "1") & (col("a:age") > "3")
    assert row_test(filter, None).columns == {b"a": (b"a:age", b"a:kind"), b"b": (b"b:x",)}
    assert row_test(filter, {b"o": None}).columns == {b"a": (b"a:age", b"a:kind")}
    assert row_test(f.PrefixFilter("k"), None).columns == {}


@pytest.mark.parametrize(
    ("filter", "ranges"),
    [
        (f.PrefixFilter(b"a\xff"), [(b"a\xff", b"b")]),
        (f.RowFilter("<=", "m"), [(b"", b"m\0")]),
        (f.RowFilter("<", ""), []),
        (f.RowFilter("!=", f.BinaryPrefixComparator("m")), [(b"", b"m"), (b"n", b"")]),
        (f.RowFilter(">", f.BinaryPrefixComparator(b"\xff")), []),
        (f.PrefixFilter("b") | f.PrefixFilter("a"), [(b"a", b"c")]),
        (f.PrefixFilter("b") & f.PrefixFilter("a"), []),
        (f.PageFilter(1) & f.RowFilter(">", "b") & f.RowFilter("<", "d"), [(b"b\0", b"d")]),
        (f.MultiRowRangeFilter([("a", False, "c", True)]), [(b"a\0", b"c\0")]),
        (f.FuzzyRowFilter([("ab?", b"\0\0\1")]), [(b"a", b"a\0"), (b"ab", b"ac")]),
        (f.PrefixFilter("a") | XRAY, EVERYTHING),
        (f.SkipFilter(f.RowFilter("=", "a")), EVERYTHING),
        (f.WhileMatchFilter(XRAY) & f.PrefixFilter("a"), EVERYTHING),
        # The first row past "b" is vetoed, and later ones leak: it matters which row is first.
        ((f.InclusiveStopFilter("b") & NOT_C) | (XRAY & NOT_C), EVERYTHING),
    ],
    ids=repr,
)
def test_ranges(filter, ranges):
    assert start(filter).ranges == ranges


@pytest.mark.parametrize(
    ("filter", "usable"),
    [
        (XRAY, True),
        (f.PrefixFilter("k") & f.KeyOnlyFilter() & XRAY & f.PageFilter(3), True),
        (parse("SingleColumnValueFilter('a', 'kind', =, 'binary:xray', true, true)"), True),
        (parse("SingleColumnValueFilter('a', 'kind', =, 'binary:xray', true, false)"), False),
        (parse("SingleColumnValueFilter('a', 'kind', =, 'binary:xray')"), False),
        (col("a:kind") == f.SubstringComparator("xray"), False),
        (XRAY | (col("a:kind") == "scan"), False),
        (f.PageFilter(3) & XRAY, False),
        (f.TimestampsFilter(3) & XRAY, False),
        (XRAY & f.WhileMatchFilter(f.PrefixFilter("k")), False),
    ],
    ids=repr,
)
def test_required_comparisons(filter, usable):
    assert required_comparisons(filter, None) == [(b"a:kind", "=", b"xray")] * usable


def test_only_col_widens_what_is_read():
    plain = f.SingleColumnValueFilter("b", "x", "=", "1", True)
    filter = f.SkipFilter(XRAY) | plain
    assert col_columns(filter) == {b"a:kind"}
    assert start(filter, {b"a": (b"a:z",)}).columns == {b"a": (b"a:kind", b"a:z")}
    assert list(start(filter, {b"o": None}).columns) == [b"a", b"o"]
    assert start(filter, {b"a": None}).columns == {b"a": None}
    assert required_comparisons(plain, {b"a": None}) == []


@pytest.mark.parametrize(
    ("filter", "families"),
    [
        (f.PrefixFilter("other"), []),
        (f.RowFilter("=", f.SubstringComparator("other")) & f.ColumnPrefixFilter("k"), []),
        (f.FuzzyRowFilter([("?x", b"\1\0")]), []),
        (XRAY & f.MultiRowRangeFilter([("x", True, "", True)]), []),
        (XRAY, [b"a"]),
        (XRAY & f.PrefixFilter("r") & f.KeyOnlyFilter() & f.PageFilter(5), [b"a"]),
        (XRAY & f.ValueFilter("!=", ""), [b"a"]),
        (f.ColumnPrefixFilter("k") & (XRAY | (col("a:kind") == "scan")), [b"a"]),
        (f.SingleColumnValueFilter("a", "kind", "=", "xray") & f.KeyOnlyFilter(), [b"a"]),
        (f.SingleColumnValueExcludeFilter("a", "kind", "=", "xray", True), [b"a"]),
        (f.ColumnValueFilter("a", "kind", "=", "xray"), [b"a"]),
    ],
    ids=repr,
)
def test_a_rejected_row_costs_only_the_families_that_reject_it(filter, families):
    reads = {}
    table = {b"r1": [(b"a:kind", 1, b"note"), (b"b:data", 1, b"large")]}
    assert scan(table, filter, versions=2, reads=reads) == {}
    assert reads.get(b"r1", []) == families


class Mob:
    size = 70_000
    loads = 0

    def load(self):
        self.loads += 1
        return b"x" * self.size


@pytest.mark.parametrize(
    ("filter", "loads", "kept"),
    [
        (f.KeyOnlyFilter(True), 0, [(70_000).to_bytes(4), (4).to_bytes(4)]),
        (XRAY, 0, []),
        (XRAY & f.ValueFilter("!=", ""), 0, []),
        (f.ValueFilter(">", "x") & (col("a:data") > "x") & f.KeyOnlyFilter(), 1, [b""]),
    ],
    ids=repr,
)
def test_a_deferred_value_is_loaded_once_and_only_to_be_tested(filter, loads, kept):
    mob = Mob()
    cells = [
        Candidate(b"a:data", 1, CellType.PUT, None, mob),
        Candidate(b"a:kind", 1, CellType.PUT, None, b"note"),
    ]
    assert [cell.value for cell in start(filter).judge(b"r", [b"a"], lambda _: cells)] == kept
    assert mob.loads == loads


def test_a_fuzzy_seek_lands_on_the_next_key_that_could_match():
    for mask in map(bytes, itertools.product([0, 1], repeat=2)):
        choices = [range(256) if wild else [7] for wild in mask]
        matching = list(map(bytes, itertools.product(*choices)))
        for row in map(bytes, itertools.product([0, 6, 7, 8, 255], repeat=2)):
            if row not in matching:
                expected = next((key for key in matching if key > row), None)
                assert next_fuzzy_key(b"\7\7", mask, row) == expected
