"""A real Phoenix reads what lsmkv wrote, lsmkv reads what it wrote, and the bytes are equal."""

import math
from contextlib import closing

import pandas as pd
import pytest
from click.testing import CliRunner

import lsmkv
from lsmkv._cli import main
from tests.hbase import cluster
from tests.sql.phoenix import Phoenix, as_text
from tests.sql.samples import TYPES, in_keys

INNER = [kind for kind in TYPES if kind != "VARBINARY" and "ARRAY" not in kind]
DESCENDING = [f"{kind} DESC" for kind in [*INNER, "VARCHAR"] if kind != "BOOLEAN"]
# The types of the key's columns, of the other columns, and the table's options.
SHAPES = {
    "cells": (["INTEGER"], list(TYPES), "o.IS_MOB=true, o.MOB_THRESHOLD=2, VERSIONS=2"),
    "ascending": (["INTEGER", *INNER, "VARBINARY"], [], ""),
    "descending": (["INTEGER", *DESCENDING], [], "SALT_BUCKETS=3"),
    "boolean": (["INTEGER", "BOOLEAN DESC"], [], ""),
}
ROWS = 18


@pytest.fixture(scope="module")
def phoenix():
    cluster.require()
    with closing(Phoenix()) as connection:
        yield connection


@pytest.fixture(scope="module")
def remote():
    with lsmkv.open(cluster.URL) as db:
        yield db


def is_shared(kind, value):
    """False for the values that docs/sql.md lists as differences."""
    if type(value) is float and value == 0 and math.copysign(1, value) < 0:
        return kind in ("FLOAT", "DOUBLE")
    if type(value) is bytes and kind == "key" and value.endswith(b"\xff"):
        return False
    return value not in ("", b"", [])


def can_be_bound(value):
    """Phoenix reads NaN and infinity, but takes neither as a parameter."""
    values = value if isinstance(value, list) else [value]
    return all(math.isfinite(each) for each in values if type(each) is float)


def fill(db, name, shape, keep=lambda value: True):
    """Returns each column's type, and the rows."""
    key, cells, options = SHAPES[shape]
    kinds = [kind.removesuffix(" DESC") for kind in key] + cells
    names = [f"K{n}" for n in range(len(key))] + [f"{'ao'[n % 2]}.c{n}" for n in range(len(cells))]
    parts = ", ".join(name + " DESC" * kind.endswith("DESC") for name, kind in zip(names, key))
    columns = ", ".join(map("{} {}".format, names, kinds))
    db.sql(f"CREATE TABLE {name} ({columns}, PRIMARY KEY ({parts})) {options}")
    pools = [[v for v in in_keys(kind) if is_shared("key", v)] for kind in kinds[1 : len(key)]]
    pools += [[None, *(v for v in TYPES[kind][1] if is_shared(kind, v))] for kind in cells]
    pools = [list(filter(keep, pool)) for pool in pools]
    rows = [(n, *(pool[n % len(pool)] for pool in pools)) for n in range(ROWS)]
    for row in rows:
        db.sql(f"UPSERT INTO {name} VALUES ({', '.join('?' * len(row))})", row)
    return kinds, rows


def texts(rows):
    return [list(map(as_text, row)) for row in rows]


def statement(db, name):
    ((text,),) = db.sql(f"SHOW CREATE TABLE {name}")
    return text


def copy(folder, name):
    result = CliRunner().invoke(main, ["copy", str(folder), cluster.URL, name])
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("shape", SHAPES)
def test_phoenix_reads_a_copied_table(shape, phoenix, tmp_path):
    name = f"ours_{shape}"
    with lsmkv.open(tmp_path / "db") as db:
        kinds, rows = fill(db, name, shape)
        created = statement(db, name)
    copy(tmp_path / "db", name)
    phoenix.sql(created)
    assert phoenix.sql(f'SELECT * FROM "{name}" ORDER BY K0') == texts(rows)
    found = phoenix.sql(f'SELECT * FROM "{name}" WHERE K0 > ? AND K0 < 7', [(kinds[0], 4)])
    assert sorted(found) == texts(rows[5:7])


def test_phoenix_misreads_a_descending_boolean_that_it_wrote_itself(phoenix):
    """So lsmkv writes the bytes that Phoenix reads rightly, and not those that it writes."""
    phoenix.sql("CREATE TABLE misread (k BOOLEAN NOT NULL, CONSTRAINT c PRIMARY KEY (k DESC))")
    phoenix.sql("UPSERT INTO misread VALUES (?)", [("BOOLEAN", True)])
    assert phoenix.sql("SELECT * FROM misread") == [["false"]]


@pytest.mark.parametrize("shape", ["cells", "ascending", "descending"])
def test_phoenix_writes_the_same_bytes_and_a_view_reads_them(shape, phoenix, remote):
    name = f"theirs_{shape}"
    with lsmkv.memory() as db:
        kinds, rows = fill(db, name, shape, can_be_bound)
        created, ours = statement(db, name), list(db.table(name).scan())
    phoenix.sql(created)
    for row in rows:
        phoenix.sql(f'UPSERT INTO "{name}" VALUES ({", ".join("?" * len(row))})', zip(kinds, row))
    theirs = list(remote.table(name).scan())
    assert sorted(row[1:].hex() for row, _ in theirs) == sorted(row[1:].hex() for row, _ in ours)
    assert theirs == ours
    columns = created[created.index("(") : created.index("COLUMN_ENCODED_BYTES")]
    remote.sql(f"CREATE VIEW {name} {columns} {'SALT_BUCKETS=3' * ('SALT' in created)}")
    assert texts(remote.sql(f"SELECT * FROM {name}")) == texts(rows)
    assert texts(remote.sql(f"SELECT * FROM {name} WHERE k0 IN (3, 11)")) == texts(rows[3::8])
    assert phoenix.sql(f'SELECT count(*) FROM "{name}"') == [[str(ROWS)]]


def test_phoenix_reads_a_frame_that_is_indexed_on_its_key(phoenix, tmp_path):
    frame = pd.DataFrame({"n": [-1, None, 3], "at": pd.date_range("2024", periods=3, tz="CET")})
    frame["o:city"], frame["id"] = ["Oslo", None, "Lima"], ["x", "y", "z"]
    with lsmkv.open(tmp_path / "db") as db:
        db.load("frame", frame, key=["id", "at"])
        db.sql('CREATE INDEX i ON frame ("at", n)')
        created = statement(db, "frame")
    copy(tmp_path / "db", "frame")
    phoenix.sql(created)
    found = phoenix.sql('SELECT "id", "n", "city", HOUR("at") FROM "frame" WHERE "id" > \'x\'')
    assert found == texts([("y", None, None, 23), ("z", 3.0, "Lima", 23)])
    assert len(phoenix.sql('SELECT * FROM "frame"')[0]) == 4
