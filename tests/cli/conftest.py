import pytest
from click.testing import CliRunner

import lsmkv
from lsmkv._cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `lsmkv ARGUMENTS` in an empty folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0, input=None):
        result = CliRunner().invoke(main, [*map(str, arguments)], input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


def rows_of(table="t", folder="db"):
    with lsmkv.open(folder) as db:
        return dict(db.table(table).scan())


def tables(folder="db"):
    with lsmkv.open(folder) as db:
        return db.tables()


def store(rows, table="t", folder="db", **options):
    families = {column.partition(b":")[0]: options for data in rows.values() for column in data}
    with lsmkv.open(folder) as db:
        db.create_table(table, families or ["a"]).put_many(rows.items())
