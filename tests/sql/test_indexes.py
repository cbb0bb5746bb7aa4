"""Indexes: what they save, and what EXPLAIN says of them."""

import pytest

from tests.sql.conftest import column, plan


@pytest.fixture
def indexed(db):
    """`v` is 7 times `k`, modulo 1,000, and NULL where that would be under 10."""
    db.sql("CREATE TABLE t (g INTEGER, k INTEGER, v INTEGER, w INTEGER, PRIMARY KEY (g, k))")
    db.sql(
        "UPSERT INTO t SELECT range % 10, range, nullif(greatest(range * 7 % 1000, 9), "
        "9), range % 3 FROM range(1000)"
    )
    db.sql("CREATE INDEX by_v ON t (v)")
    db.sql("CREATE INDEX by_w_k ON t (w, k DESC)")
    return db


@pytest.mark.parametrize(
    ("rest", "index", "expected"),
    [
        ("WHERE v = 14", "by_v", [2]),
        ("WHERE v IN (14, 21) OR v > 998", "by_v", [2, 3, 857]),
        ("WHERE w = 1 AND k BETWEEN 10 AND 15", "by_w_k", [10, 13]),
        ("ORDER BY v DESC LIMIT 2", "by_v", [857, 714]),
        ("WHERE v > 13 ORDER BY v NULLS FIRST LIMIT 1 OFFSET 1", "by_v", [145]),
        ("WHERE w = 2 ORDER BY k DESC LIMIT 2", "by_w_k", [998, 995]),
        ("ORDER BY w, k LIMIT 2", "by_w_k", [0, 3]),
    ],
)
def test_an_index_serves_conditions_and_orders(indexed, reads, rest, index, expected):
    assert f"  index: {index}" in plan(indexed, f"SELECT k FROM t {rest}")
    assert column(indexed, f"SELECT k FROM t {rest}") == expected
    assert reads.rows < 30
    assert column(indexed, f"SELECT /*+ NO_INDEX */ k FROM t {rest}") == expected


def test_an_ordered_read_passes_over_stale_entries_and_finds_nulls(indexed):
    indexed.sql("UPDATE t SET v = 500 WHERE v > 990")
    indexed.sql("DELETE FROM t WHERE v = 990")
    assert column(indexed, "SELECT v FROM t ORDER BY v DESC LIMIT 2") == [989, 988]
    assert column(indexed, "SELECT v FROM t ORDER BY v LIMIT 2 OFFSET 988") == [989, None]
    assert column(indexed, "SELECT v FROM t ORDER BY v NULLS FIRST LIMIT 1") == [None]


def test_an_ordered_read_sorts_what_an_index_cannot_tell_apart(db):
    db.sql("CREATE TABLE t (k INTEGER PRIMARY KEY, s VARCHAR, d DOUBLE, n INTEGER)")
    db.sql("CREATE INDEX by_s ON t (s, n)")
    db.sql("CREATE INDEX by_d ON t (d, n)")
    for k in range(40):
        db.sql(
            "UPSERT INTO t VALUES (?, ?, ?, ?)",
            [k, "x" * 300 + f"{k:02}", [0.0, -0.0][k % 2], 99 - k],
        )
    assert column(db, "SELECT k FROM t ORDER BY s, n LIMIT 2") == [0, 1]
    assert column(db, "SELECT k FROM t ORDER BY d, n LIMIT 2") == [39, 38]


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("SELECT k FROM t WHERE k = 1", "no index: by_v needs a comparison of v; by_w_k needs"),
        ("SELECT k FROM t WHERE v > 0", "no index: reading in key order is cheaper"),
        ("SELECT /*+ INDEX(t by_v) */ k FROM t WHERE v > 0", "index: by_v (asked for)"),
        ("SELECT /*+ NO_INDEX */ k FROM t WHERE v = 14", "no index: the hint NO_INDEX"),
        ("SELECT k FROM t ORDER BY v NULLS FIRST LIMIT 1", "ORDER BY: NULLS FIRST"),
        ("SELECT k FROM t WHERE v % 2 = 0 ORDER BY v LIMIT 1", "left to DuckDB: v % 2 = 0"),
        ("DELETE FROM t WHERE g = 1 AND k IN (1, 11)", "Get 2 rows of t by key"),
    ],
)
def test_explain_says_why(indexed, statement, said):
    assert said in plan(indexed, statement)
    assert indexed.table("t").count() == 1000


def test_an_order_takes_the_index_with_the_most_columns_fixed(indexed):
    indexed.sql("CREATE INDEX by_k ON t (k)")
    statement = "SELECT k FROM t WHERE w = 2 ORDER BY k LIMIT 1"
    assert "index: by_w_k, read in order" in plan(indexed, statement)


def test_explain_speaks_of_no_index_where_none_could_help(indexed):
    assert "index" not in plan(indexed, "SELECT sum(v) FROM t")
