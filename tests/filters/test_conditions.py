"""`isin`, `between`, `exists` and `~` against plain Python, on every backend."""

import pickle
from random import Random

import pytest

from lsmkv import LimitError, col
from lsmkv import filters as f
from lsmkv.filters._plan import row_test
from tests.filters import rows
from tests.filters.rows import KEYS, VALUES

COLUMNS = [b"a:p", b"a:q", b"b:p"]
MANY = [b"%03d" % n for n in range(300)]  # more than are sent to HBase, or merged from an index


def leaf(rng):
    """A condition, and what it means for a row's key and data."""
    name, key = rng.choice(COLUMNS), rng.choice(KEYS)
    low, high = sorted(rng.choices(VALUES, k=2))
    some = rng.sample(VALUES, rng.randrange(4)) + MANY * (rng.random() < 0.1)
    return rng.choice(
        [
            (col(name).isin(some), lambda row, data: data.get(name) in some),
            (col(name).isin(some), lambda row, data: data.get(name) in some),
            (col(name).between(low, high), lambda _, d: name in d and low <= d[name] <= high),
            (col(name).exists(), lambda row, data: name in data),
            (col(name) == low, lambda row, data: data.get(name) == low),
            (col(name) < high, lambda row, data: name in data and data[name] < high),
            (f.PrefixFilter(key[:2]), lambda row, data: row.startswith(key[:2])),
            (f.RowFilter(">", key), lambda row, data: row > key),
            (~f.MultiRowRangeFilter([(key, False, "n", True)]), lambda row, _: row <= key),
            (~f.FuzzyRowFilter([("?1", b"\1\0")]), lambda row, data: row[1:2] != b"1"),
        ]
    )


def condition(rng, depth=3):
    if not depth or rng.random() < 0.2:
        return leaf(rng)
    (left, holds), (right, also) = condition(rng, depth - 1), condition(rng, depth - 1)
    return rng.choice(
        [
            (~left, lambda *row: not holds(*row)),
            (left & right, lambda *row: holds(*row) and also(*row)),
            (left | right, lambda *row: holds(*row) or also(*row)),
        ]
    )


def fill(db, name, rng):
    table = db.create_table(name, ["a", "b"])
    model = {}
    for key in KEYS:
        model[key] = {c: rng.choice(VALUES) for c in rng.sample(COLUMNS, rng.randint(1, 3))}
    table.put_many(model.items())
    return table, model


def test_conditions_mean_what_they_do_in_python(any_db, name):
    rng = Random(1)
    table, model = fill(any_db, name, rng)
    table.create_index("pq", ["a:p", "a:q"])
    served = 0
    for _ in range(250):
        filter, holds = condition(rng, rng.randrange(4))
        assert row_test(filter, None) is not None
        chosen, reverse = rng.choice([COLUMNS, COLUMNS[:1], COLUMNS[2:]]), rng.random() < 0.3
        expected = [
            (row, shown)
            for row, data in sorted(model.items(), reverse=reverse)
            if holds(row, data) and (shown := {c: v for c, v in data.items() if c in chosen})
        ]
        arguments = {"filter": filter, "columns": chosen, "reverse": reverse}
        assert list(table.scan(**arguments)) == expected, arguments
        assert table.count(**arguments) == len(expected), arguments
        general = arguments | {"filter": filter & f.QualifierFilter(">=", "")}
        assert list(table.scan(**general)) == expected, general
        try:
            found = list(table.scan(**arguments, index="pq"))
        except ValueError as error:
            assert "cannot serve" in str(error)
        else:
            assert found == expected, arguments
            served += 1
    assert served > 20


def test_conditions_compose_with_every_filter_as_in_a_folder(any_db, name, db):
    table, _ = fill(any_db, name, Random(2))
    folder, _ = fill(db, name, Random(2))
    rng = Random(3)
    kinds = [kind for kind in rows.KINDS if kind not in ("timestamps", "dependent")]
    for _ in range(120):
        members = [condition(rng, 1)[0], rows.random_filter(rng, kinds, 0)]
        filter = f.FilterList(rng.choice(["AND", "OR"]), rng.sample(members, 2))
        assert list(table.scan(filter=filter)) == list(folder.scan(filter=filter)), filter


def test_an_index_reads_only_the_rows_that_it_names(db):
    table = db.create_table("t", ["a"])
    table.put_many((b"%04d" % n, {"a:n": b"%03d" % (n % 500)}) for n in range(5000))
    table.create_index("n", "a:n")
    n = col("a:n")
    for filter, count in [
        (n.isin(["007", "300"]), 20),
        (n.isin(MANY[:70]), 700),
        (n.isin([]), 0),
        (n.between("010", "012"), 30),
        ((n == "001") | n.between("498", "999") | n.isin(["001", "002"]), 40),
    ]:
        assert table.explain(filter=filter).index == "n"
        assert table.count(filter=filter) == count
    for filter in (~n.isin(["007", "300"]), (n == "001") | (col("a:m") == "001")):
        assert table.explain(filter=filter).index is None


def test_conditions_print_and_pickle():
    x = col("a:x")
    for filter in (
        x.isin(["a", "b"]),
        ~x.isin([]),
        ~(x < "b"),
        ~f.MultiRowRangeFilter([("a", True, "b", True)]),
    ):
        assert eval(repr(filter), vars(f)) == filter == pickle.loads(pickle.dumps(filter))
    assert x.isin([f.LongComparator(1)]) == (x == (1).to_bytes(8))


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: col("a:x").isin("abc"), TypeError, "list of values"),
        (lambda: col("a:x").isin([1]), TypeError, r"keys.pack\(1\).*db.sql"),
        (lambda: col("a:x").between(0.5, 1), TypeError, r"keys.pack\(0.5\)"),
        (lambda: col("a:x").isin(b"%99d" % n for n in range(11_000)), LimitError, "limit"),
        (lambda: ~col("a:x") == "b", TypeError, "binds tighter"),
        (lambda: ~(col("a:x").exists() & f.PageFilter(1)), TypeError, "PageFilter.* is not one"),
        (lambda: ~f.SingleColumnValueExcludeFilter("a", "x", "=", "1"), TypeError, "whole rows"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
