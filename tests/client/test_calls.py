"""The calls that HBase has no one request for, and the conditions that it has no filter for."""

import itertools
import time

import pytest

import lsmkv
from lsmkv import col
from lsmkv._api import backend
from lsmkv._hbase import delete_range
from lsmkv._model import CellType, Mutation

RED = col("a:color") == "red"
YEAR = 365 * 86_400_000


def keys(rows):
    return [row.decode() for row, _ in rows]


@pytest.fixture
def table(remote, name):
    families = {
        "a": {"versions": 2},
        "n": {"new_version_behavior": True},
        "o": {"is_mob": True, "mob_threshold": 10},
    }
    return remote.create_table(name, families, splits=["c"])


def test_delete_range_takes_any_timestamp_and_hides_no_later_put(table, monkeypatch):
    monkeypatch.setattr(delete_range, "CHUNK_ROWS", 2)
    table.create_index("color", "a:color")
    now = time.time_ns() // 1_000_000
    table.put_many((row, {"a:color": "red", "o:blob": bytes(99)}) for row in "abcef")
    table.put("d", {"a:color": "red"}, timestamp=5)
    for ahead in range(5):  # more versions than the families keep
        table.put("c", {"a:color": "red", "n:x": "1"}, timestamp=now + YEAR + ahead)
    table.put("e", {"a:color": "red"}, timestamp=2**63 - 2)

    table.delete_range("b", "f")
    assert keys(table.scan()) == keys(table.scan(filter=RED, index="color")) == ["a", "f"]
    table.put_many((row, {"a:color": "red"}) for row in "bce")
    table.put("d", {"a:color": "red"}, timestamp=6)
    assert keys(table.scan(filter=RED, index="color")) == list("abcdef")
    table.delete_range(prefix="c")
    table.delete_range(stop="b")
    table.delete_range("e")
    assert keys(table.scan()) == ["b", "d"]


def test_bulk_load_and_open_value(table, monkeypatch):
    monkeypatch.setattr(backend, "CHUNK_ROWS", 3)
    table.create_index("color", "a:color")
    blob = bytes(range(256)) * 100
    items = [(row, {"a:color": "red", "o:blob": blob}) for row in "dbeac"]
    assert table.bulk_load([*items, ("c", {"a:color": "blue"}), ("d", {"a:color": "blue"})]) == 7
    assert keys(table.scan(filter=RED, index="color")) == ["a", "b", "e"]

    with table.open_value("a", "o:blob") as file:
        table.delete("a")
        assert (file.seek(-3, 2), file.read(), file.writable()) == (25_597, blob[-3:], False)
    with pytest.raises(KeyError):
        table.open_value("a", "o:blob")

    gone = Mutation(b"b", CellType.DELETE_COLUMN, {b"a:color": b""})
    table._bulk_load([gone, Mutation(b"b", CellType.PUT, {b"a:color": b"green"})])
    assert table.get("b", "a") == {b"a:color": b"green"}


def test_a_batch_of_two_tables_is_checked_before_any_of_it_is_sent(remote, table, name):
    other = remote.create_table(f"{name}2", ["a"])
    other.create_index("color", "a:color")
    for error, spoil in [
        (lsmkv.NoSuchFamilyError, lambda batch: batch.put(other, "r", {"z:x": "1"})),
        (lsmkv.NoSuchTableError, lambda batch: batch.put(f"{name}3", "r", {"a:x": "1"})),
        (lsmkv.LimitError, lambda batch: batch.put(other, "r", {"a:x": bytes(11 << 20)})),
    ]:
        with pytest.raises(error), remote.batch() as batch:
            batch.put(table, "r", {"a:color": "red"})
            spoil(batch)
    assert table.count() == 0
    with remote.batch() as batch:
        batch.put(table, "r", {"a:color": "red"})
        batch.put(other.name, "s", {"a:color": "red"})
    assert keys(table.scan()) + keys(other.scan(filter=RED, index="color")) == ["r", "s"]

    with pytest.raises(lsmkv.UnsupportedError, match="take a snapshot and clone it"):
        remote.rename_table(name, f"{name}3")


def test_conditions_answer_as_in_a_folder(table, db, sent):
    folder = db.create_table("t", {"a": {"versions": 2}, "o": {"is_mob": True}})
    values = [None, b"", b"\0", b"1", b"2", b"it's"]
    for each in table, folder:
        each.create_index("x", "a:x")
        each.put("b12", {"a:x": "2"}, timestamp=1)
        for n, cells in enumerate(itertools.product(values, [None, b"1"], [None, b"1"], [b"w"])):
            data = zip(["a:x", "a:y", "o:z", "a:w"], cells)
            each.put(f"{'bd'[n % 2]}{n}", {c: v for c, v in data if v is not None})
    x, y, z = col("a:x"), col("a:y"), col("o:z")
    indexed = [
        x.isin(["1", "it's", ""]),
        x.isin([]),
        x.isin(map(str, range(1000))),
        x.between("", "1"),
        x.between("2", "1"),
        (x == "2") | x.between(b"\0", "1"),
        x.isin(["1", "2"]) & ~y.exists(),
        x.between("1", "z") & ~z.isin(["1"]),
    ]
    plain = [*indexed, x.exists(), z.exists(), x.isin(["1"]) | ~y.between("0", "2"), x == "1"]
    cases = [(f, "x") for f in indexed] + [(g, None) for f in plain for g in (f, ~f)]
    for filter, index in cases:
        for options in {}, {"columns": "a:w", "reverse": True}:
            expected = list(folder.scan(filter=filter, index=False, **options))
            found = list(table.scan(filter=filter, index=index, **options))
            assert found == expected, (filter, index, options)

    for filter in x.isin(["1", "2"]), x.between("1", "2"), x.exists(), ~x.exists(), ~x.isin(["1"]):
        sent.clear()
        count = len(list(table.scan(filter=filter)))
        assert sum(len(page) for _, _, page in sent) == count  # no other row crossed the network


def test_a_name_with_vowel_signs(remote, name):
    table = remote.create_table(f"{name}किताब", ["a"])
    table.put("r", {"a:x": "1"})
    assert table.name in remote.tables() and table.count() == 1
    with pytest.raises(ValueError, match="U\\+00B2 SUPERSCRIPT TWO"):
        remote.create_table(f"{name}²", ["a"])
