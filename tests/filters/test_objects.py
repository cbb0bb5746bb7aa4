import functools
import operator
import pickle
import random

import pytest

from lsmkv import LimitError, col
from lsmkv import filters as f
from tests.filters.rows import random_filter, scan

A, B, C = (f.PrefixFilter(name) for name in "abc")


def test_filters_are_values():
    rng = random.Random(3)
    others = [f.LongComparator(-1), f.BitComparator("a", "XOR"), f.NullComparator()]
    for value in [*others, *(random_filter(rng) for _ in range(200))]:
        for copy in pickle.loads(pickle.dumps(value)), eval(repr(value), vars(f).copy()):
            assert copy == value
            assert hash(copy) == hash(value)
    assert f.PrefixFilter("é") == f.PrefixFilter(bytearray(b"\xc3\xa9"))
    assert A not in (B, f.ColumnPrefixFilter("a"), "a")
    assert (col("a:x") == "1") != f.SingleColumnValueFilter("a", "x", "=", "1", True)
    with pytest.raises(AttributeError, match="cannot be changed"):
        A.prefix = b"b"


def test_a_run_of_one_operator_is_one_list():
    assert (A & B) & C == A & (B & C) == f.FilterList("MUST_PASS_ALL", [A, B, C])
    assert ((A & B) | C).filters == (A & B, C)


def test_ten_thousand_alternatives():
    wanted = functools.reduce(operator.or_, (col("a:x") == str(n) for n in range(10_000)))
    assert len(wanted.filters) == 10_000
    table = {b"in": [(b"a:x", 1, b"9999")], b"out": [(b"a:x", 1, b"10000")]}
    assert list(scan(table, wanted)) == [b"in"]


def test_limits():
    deep = A
    for level in range(100):
        deep = deep & A if level % 2 else deep | A
    assert list(scan({b"a": [(b"a:x", 1, b"")]}, pickle.loads(pickle.dumps(deep)))) == [b"a"]
    half = f.ValueFilter("=", bytes(2**19))
    for make in [
        lambda: deep | A,
        lambda: f.SkipFilter(deep),
        lambda: f.FilterList("AND", [deep]),
        lambda: half & half,
        lambda: col("a:x") == bytes(2**20),
        lambda: f.RegexStringComparator("a" * (2**20 + 1)),
        lambda: functools.reduce(lambda doubled, _: doubled & doubled, range(40), A),
    ]:
        with pytest.raises(LimitError):
            make()


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: col("a:x") < 5, TypeError, r"'a:x' holds bytes.*LongComparator\(5\)"),
        (lambda: col("a:x") < 1.5, TypeError, r"column 'a:x'.*keys.pack\(1.5\)"),
        (lambda: col("x"), ValueError, "no colon"),
        (lambda: A and B, TypeError, "combine filters with & and"),
        (lambda: "a" < col("a:x") < "z", TypeError, "chained comparison"),
        (lambda: col("a:x") == "p" & col("a:y") == "q", TypeError, "bind tighter"),
        (lambda: col("a:x") == "p" | A, TypeError, "bind tighter"),
        (lambda: A & "PageFilter(1)", TypeError, "parse"),
        (lambda: bool(col("a:x")), TypeError, "not a filter yet"),
        (f.Filter, TypeError, "base class"),
        (lambda: type("Mine", (f.Filter,), {"__module__": "mine"}), TypeError, "subclassed"),
        (lambda: f.parse(5), TypeError, "str or bytes"),
        (lambda: f.SkipFilter("PageFilter(1)"), TypeError, "expected a Filter"),
        (lambda: f.FilterList("XOR", [A]), ValueError, "'AND' or 'OR'"),
        (lambda: f.FilterList("OR", []), ValueError, "at least one"),
        (lambda: f.RowFilter("==", "a"), ValueError, "one of < <= = != >= >"),
        (lambda: f.RowFilter("=", 5), TypeError, "encode it first"),
        (lambda: f.KeyOnlyFilter("false"), TypeError, "true or false"),
        (lambda: f.TimestampsFilter([1]), TypeError, "must be an int"),
        (lambda: f.DependentColumnFilter("a", "x", False, "="), TypeError, "operand"),
        (lambda: f.MultiRowRangeFilter([]), ValueError, "at least one"),
        (lambda: f.MultiRowRangeFilter([("a", "b")]), TypeError, "start_inclusive"),
        (lambda: f.MultiRowRangeFilter([("b", True, "a", True)]), ValueError, "ends before"),
        (lambda: f.MultiRowRangeFilter([("a", True, "a", False)]), ValueError, "ends before"),
        (lambda: f.FuzzyRowFilter([("ab", b"\0")]), ValueError, "2 bytes, but its mask 1"),
        (lambda: f.FuzzyRowFilter([("ab", "01")]), ValueError, "the bytes 0"),
        (lambda: f.BitComparator("a", "NOT"), ValueError, "'XOR'"),
        (lambda: f.LongComparator(2**63), ValueError, "at most"),
    ],
)
def test_a_mistake_is_named(make, error, message):
    with pytest.raises(error, match=message):
        make()
