"""Encodings. `make test-phoenix` compares every type's bytes with a real Phoenix's."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from random import Random

import pyarrow as pa
import pytest

import lsmkv
from lsmkv._sql import types
from lsmkv._sql.types.base import binary_array, python_values
from tests.sql.conftest import column
from tests.sql.samples import NAN, TYPES, comparable, in_keys


@pytest.mark.parametrize("name", TYPES)
def test_a_column_converts_as_its_values_do(name):
    kind, values = types.named(name), [None, *TYPES[name][1], None]
    cells = [None if value is None else kind.encode(value) for value in values]
    assert kind.encode_array(pa.array(values, kind.arrow).slice(1)).to_pylist() == cells[1:]
    assert comparable([None if c is None else kind.decode(c) for c in cells]) == comparable(values)
    decoded = kind.decode_array(binary_array(cells).slice(1))
    assert (decoded.type, comparable(python_values(decoded))) == (
        kind.arrow,
        comparable(values[1:]),
    )


@pytest.mark.parametrize("name", [name for name in TYPES if "ARRAY" not in name])
def test_bytes_sort_as_values_do(name):
    values = sorted(TYPES[name][1], key=types.named(name).encode)
    if values[-1] != values[-1]:
        values.pop()
    assert values == sorted(values)


@pytest.mark.parametrize("name", TYPES)
def test_any_bytes_are_refused_or_read_alike_both_ways(name):
    kind, random = types.named(name), Random(name)
    for _ in range(40):
        cell = bytearray(
            kind.encode(random.choice(TYPES[name][1])) + b"\1" * (random.random() < 0.2)
        )
        if cell:
            cell[random.randrange(len(cell))] = random.choice([0, 0x7F, 0x80, 0xFF])
        outcomes = []
        for read in kind.decode, lambda c: python_values(kind.decode_array(binary_array([c])))[0]:
            try:
                outcomes.append(comparable(read(bytes(cell))))
            except types.MISFITS:
                outcomes.append("refused")
        assert outcomes[0] == outcomes[1], cell


@pytest.mark.parametrize(
    ("name", "value", "stored"),
    [
        ("INTEGER", -1, "7fffffff"),
        ("UNSIGNED_LONG", 258, "0000000000000102"),
        ("DOUBLE", 1.0, "bff0000000000001"),
        ("DOUBLE", -NAN, "fff8000000000001"),
        ("FLOAT", -1.0, "40800000"),
        ("DECIMAL", Decimal("123.4"), "c2021829"),
        ("DECIMAL", Decimal("-1"), "3e6466"),
        ("DATE", date(1970, 1, 2), "8000000005265c00"),
        ("TIMESTAMP", datetime(1969, 12, 31, 23, 59, 59, 999_999), "7fffffffffffffff000f3e58"),
        ("SMALLINT ARRAY", [1, -1], "80017fff"),
    ],
)
def test_bytes_are_phoenixs(name, value, stored):
    assert types.named(name).encode(value).hex() == stored


def test_a_row_has_phoenixs_key_and_marker(db):
    db.sql("CREATE TABLE t (a VARCHAR, b VARCHAR, v BOOLEAN, w INTEGER, PRIMARY KEY (a, b DESC))")
    db.sql("UPSERT INTO t VALUES ('x', 'y', true, NULL)")
    assert list(db.table("t").scan()) == [(b"x\0\x86\xff", {b"0:_0": b"x", b"0:v": b"\1"})]


@pytest.mark.parametrize("options", ["", "SALT_BUCKETS=256"])
def test_keys_are_alike_made_singly_or_by_the_column(db, options):
    kinds = ["DOUBLE", "VARCHAR", "BOOLEAN", "DECIMAL", "TIMESTAMP", "VARCHAR", "VARBINARY"]
    columns = ", ".join(f"k{n} {kind}" for n, kind in enumerate(kinds))
    key = "k0, k1 DESC, k2 DESC, k3, k4 DESC, k5, k6"
    for name in "ab":
        db.sql(f"CREATE TABLE {name} ({columns}, PRIMARY KEY ({key})) {options}")
    random = Random(1)
    for _ in range(40):
        db.sql("UPSERT INTO a VALUES (?,?,?,?,?,?,?)", [random.choice(in_keys(k)) for k in kinds])
    db.sql("UPSERT INTO b SELECT CASE k0 WHEN 0 THEN -0e0 ELSE k0 END, * EXCLUDE k0 FROM a")
    assert list(db.table("b").scan()) == list(db.table("a").scan())


@pytest.mark.parametrize(
    ("name", "given", "kept"),
    [
        ("INTEGER", 2.0, 2),
        ("DECIMAL(5,2)", 0.1, Decimal("0.10")),
        ("FLOAT", 0.1, 0.10000000149011612),
        ("VARCHAR", "", ""),
        ("DATE", "2024-02-29", date(2024, 2, 29)),
        ("TIME", "12:30", time(12, 30)),
        ("TIMESTAMP", "2024-01-01T01:00+01:00", datetime(2024, 1, 1)),
        (
            "TIMESTAMP",
            datetime(2024, 1, 1, 1, tzinfo=timezone(timedelta(hours=1))),
            datetime(2024, 1, 1),
        ),
        ("TIMESTAMP WITH TIME ZONE", datetime(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC)),
        ("FLOAT[2]", (1, 2), [1.0, 2.0]),
    ],
)
def test_a_value_is_converted_where_nothing_is_lost(db, name, given, kept):
    db.sql(f"CREATE TABLE t (k INTEGER PRIMARY KEY, v {name})")
    db.sql("UPSERT INTO t VALUES (1, ?)", [given])
    assert column(db, "SELECT v FROM t") == column(db, "SELECT v FROM t WHERE k + 0 = 1") == [kept]


@pytest.mark.parametrize(
    ("name", "given", "cause"),
    [
        ("TINYINT", 128, "128 is out of range"),
        ("UNSIGNED_INT", -1, "out of range"),
        ("INTEGER", 1.5, "not a whole number"),
        ("INTEGER", "1", "is of type str"),
        ("INTEGER", True, "is of type bool"),
        ("INTEGER", NAN, "out of range"),
        ("FLOAT", 1e39, "out of range"),
        ("UNSIGNED_DOUBLE", -1.0, "out of range"),
        ("DECIMAL(5,2)", Decimal("0.001"), "over 2 decimal places"),
        ("DECIMAL(5,2)", 1000, "out of range"),
        ("VARCHAR", 1, "is of type int"),
        ("VARCHAR(2)", "abc", "3 characters"),
        ("CHAR(2)", "é", "not printable ASCII"),
        ("VARBINARY", "é", "give bytes"),
        ("BOOLEAN", 1, "is of type int"),
        ("DATE", datetime(2024, 1, 1, 12), "more precise"),
        ("DATE", "yesterday", "yesterday"),
        ("TIME", time(0, 0, 0, 1), "more precise"),
        ("TIMESTAMP", "2024-01-01 00:00:00.0000001", "more precise"),
        ("UNSIGNED_DATE", date(1969, 1, 1), "out of range"),
        ("FLOAT[2]", [1.0], "1 elements"),
        ("FLOAT[]", [None, 1.0], "cannot hold NULL"),
    ],
)
def test_a_value_that_would_change_is_refused(db, name, given, cause):
    db.sql(f"CREATE TABLE t (k INTEGER PRIMARY KEY, v {name})")
    for statement in "UPSERT INTO t VALUES (1, NULL), (2, ?)", "UPSERT INTO t SELECT 2, ?":
        with pytest.raises(lsmkv.SqlError, match=f"table 't', row ., column 'v' .*{cause}"):
            db.sql(statement, [given])
    assert db.table("t").count() == 0
