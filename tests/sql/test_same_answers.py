"""`make test-sql` runs the same comparison for longer."""

import duckdb
import pytest

import lsmkv
from tests.conftest import first
from tests.sql.comparison import Comparison
from tests.sql.conftest import column
from tests.sql.samples import TYPES


@pytest.mark.parametrize("seed", first(1, range(2)))
def test_random_statements_agree_with_duckdb(db, seed):
    assert Comparison(db, seed).run(rounds=2, queries=20)["answered"] > 10


def test_they_agree_on_every_backend(any_db, name):
    assert Comparison(any_db, 7, name).run(rounds=1, queries=15)["answered"] > 5


@pytest.mark.parametrize("kind", first(1, TYPES))
def test_a_list_given_to_in_selects_the_rows_that_it_does_in_duckdb(db, kind):
    theirs, values = TYPES[kind]
    oracle = duckdb.connect()
    oracle.execute(f"SET TimeZone = 'UTC'; CREATE TABLE t (k INTEGER, v {theirs})")
    db.sql(f"CREATE TABLE t (k INTEGER PRIMARY KEY, v {kind})")
    for row in enumerate([None, *values]):
        oracle.execute("INSERT INTO t VALUES (?, ?)", row)
        db.sql("UPSERT INTO t VALUES (?, ?)", row)
    own = [values[::2], values[1::2], [None, values[0]], values[0], [None], [], None]
    others = [[1, 2], [0.1, 1.0], [1, 1.5], ["a", "1"], TYPES["DECIMAL(9,3)"][1], TYPES["DATE"][1]]
    for listed in own + others:
        for operator in ("IN", "NOT IN"):
            query = f"SELECT k FROM t WHERE v {operator} ? ORDER BY k"
            try:
                expected = [k for (k,) in oracle.execute(query, [listed]).fetchall()]
            except duckdb.Error:
                with pytest.raises(lsmkv.SqlError):
                    column(db, query, [listed])
            else:
                assert column(db, query, [listed]) == expected, (operator, listed)
