"""`make test-sql` runs the same comparison for longer."""

import pytest

from tests.sql.comparison import Comparison


@pytest.mark.parametrize("seed", range(2))
def test_random_statements_agree_with_duckdb(db, seed):
    assert Comparison(db, seed).run(rounds=2, queries=20)["answered"] > 10


def test_they_agree_on_every_backend(any_db, name):
    assert Comparison(any_db, 7, name).run(rounds=1, queries=15)["answered"] > 5
