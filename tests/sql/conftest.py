from datetime import datetime, timedelta

import pytest

import lsmkv
from lsmkv._engine.table import FolderTable

START = datetime(2024, 1, 1)


@pytest.fixture
def db():
    with lsmkv.memory(background=False) as database:
        yield database


class Reads:
    rows = 0

    def __init__(self):
        self.cells = set()


@pytest.fixture
def reads(monkeypatch):
    """Counts the rows that scans and gets return, and notes the cells that they ask for."""
    seen, scan, get = Reads(), FolderTable._scan_columns, FolderTable._get

    def note(query):
        seen.cells.update(cell for cells in (query.columns or {}).values() for cell in cells)

    def scan_columns(table, query, columns):
        note(query)
        for batch in scan(table, query, columns):
            seen.rows += len(batch.rows)
            yield batch

    def counted_get(table, rows, query):
        note(query)
        seen.rows += len(rows)
        return get(table, rows, query)

    monkeypatch.setattr(FolderTable, "_scan_columns", scan_columns)
    monkeypatch.setattr(FolderTable, "_get", counted_get)
    return seen


def day(number):
    return START + timedelta(days=number)


def image(number):
    return b"%04d" % number * 50


@pytest.fixture
def photos(db):
    """40 rows, cats at odd numbers and dogs at even ones, whose images are MOBs."""
    db.sql("""
        CREATE TABLE photos (
            label VARCHAR NOT NULL, taken TIMESTAMP NOT NULL, a.score DOUBLE, a.n INTEGER,
            o.image VARBINARY, CONSTRAINT pk PRIMARY KEY (label, taken DESC)
        ) o.IS_MOB=true, o.MOB_THRESHOLD=100""")
    for n in range(40):
        row = ["dog", "cat"][n % 2], day(n), n / 40, n, image(n)
        db.sql("UPSERT INTO photos VALUES (?, ?, ?, ?, ?)", row)
    db.table("photos").flush()
    return db


def column(db, statement, parameters=()):
    return [row[0] for row in db.sql(statement, parameters)]


def plan(db, statement, parameters=()):
    return "\n".join(column(db, f"EXPLAIN {statement}", parameters))
