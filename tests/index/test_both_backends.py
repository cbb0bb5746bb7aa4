"""The calls themselves: in a folder, on lsmkv's Thrift server and, marked, on HBase."""

import pytest

import lsmkv
from lsmkv import col
from tests.index.helpers import rows

RED = col("a:color") == "red"


@pytest.fixture
def table(any_db, name):
    table = any_db.create_table(name, {"a": {}, "o": {"is_mob": True, "mob_threshold": 10}})
    table.put("old", {"a:color": "red", "a:size": "1"})
    table.create_index("color", "a:color")
    return table


def test_every_kind_of_write_is_indexed(table):
    table.create_index("both", ["a:color", "a:size"])
    table.put("put", {"a:color": "red"})
    table.put_many([("many", {"a:color": "red"}), ("other", {"a:color": "blue"})])
    table.append("append", "a:color", "r")
    table.append("append", "a:color", "ed")
    table.check_and_put("check", "a:color", None, {"a:color": "red"})
    table.check_and_mutate("other", col("a:color") == "blue", put={"a:color": "red"})
    with table.batch() as batch:
        batch.put("batch", {"a:color": "red"})
        batch.put("batch", {"a:size": "1"})
    table.put("put", {"a:size": "1"})
    table.increment("counter", "a:color", 7)

    expected = [b"append", b"batch", b"check", b"many", b"old", b"other", b"put"]
    for index in table.indexes():
        assert rows(table.scan(filter=RED, index=index)) == expected
        small = table.scan(filter=RED & (col("a:size") < "2"), index=index, reverse=True)
        assert rows(small) == [b"put", b"old", b"batch"]
        assert rows(table.scan(filter=col("a:color") == (7).to_bytes(8), index=index)) == [
            b"counter"
        ]


def test_long_rows_and_large_values(table):
    long_rows = [b"r" * 32_000 + end for end in (b"", b"a", b"b")]
    values = [b"v" * 50_000 + end for end in (b"", b"a", b"b")]
    table.put(long_rows[0], {"a:color": "red", "o:data": values[0]})
    table.create_index("data", "o:data")
    for row, value in zip(long_rows[1:], values[1:]):
        table.put(row, {"a:color": "red", "o:data": value})

    assert rows(table.scan(filter=RED, index="color", reverse=True)) == [*long_rows[::-1], b"old"]
    assert rows(table.scan(filter=RED, index="color", after=long_rows[1])) == long_rows[2:]
    assert rows(table.scan(filter=RED, index="color", stop=long_rows[1])) == [b"old", long_rows[0]]
    assert list(table.scan(filter=col("o:data") == values[1], index="data", columns="o")) == [
        (long_rows[1], {b"o:data": values[1]})
    ]
    assert rows(table.scan(filter=col("o:data") > values[0], index="data")) == long_rows[1:]
    assert rows(table.scan(filter=col("o:data") < values[2], index="data")) == long_rows[:2]


def test_an_index_follows_its_table(any_db, name, table):
    table.create_index("wide", ["a:size", "o:data"])
    assert table.indexes() == {"color": [b"a:color"], "wide": [b"a:size", b"o:data"]}
    assert [each for each in any_db.tables() if name in each] == [name]

    table.alter(drop=["o"])
    assert [*table.indexes()] == ["color"]
    table.truncate()
    table.put("new", {"a:color": "red"})
    assert rows(table.scan(filter=RED, index="color")) == [b"new"]
    table.drop_index("color")
    assert (table.indexes(), rows(table.scan(filter=RED))) == ({}, [b"new"])

    table.create_index("color", "a:color")
    any_db.drop_table(name)
    assert any_db.create_table(name, ["a"]).indexes() == {}


def test_bad_calls_say_why_and_change_nothing(table):
    for call, error, words in [
        (lambda: table.create_index("color", "a:color"), ValueError, "already has"),
        (lambda: table.create_index("color", "a:size", exist_ok=True), ValueError, "on a:color"),
        (lambda: table.create_index("a#b", "a:x"), ValueError, "illegal index name"),
        (lambda: table.create_index(None, "a:x"), TypeError, "must be a str"),
        (lambda: table.create_index("i", []), ValueError, "at least one"),
        (lambda: table.create_index("i", "a"), ValueError, "no colon"),
        (lambda: table.create_index("i", ["a:x", b"a:x"]), ValueError, "twice"),
        (lambda: table.create_index("i", {"a:x", "a:y"}), TypeError, "not a set"),
        (lambda: table.create_index("i", "z:x"), lsmkv.NoSuchFamilyError, "'z'"),
        (lambda: table.create_index("i", [f"a:{n}" for n in range(17)]), lsmkv.LimitError, "16"),
        (lambda: table.drop_index("colour"), ValueError, "did you mean 'color'"),
        (lambda: table.scan(filter=RED, index="colour"), ValueError, "did you mean 'color'"),
        (lambda: table.scan(filter=RED, index=True), TypeError, "must be a str"),
        (lambda: table.scan(index="color"), ValueError, "must compare 'a:color'"),
        (lambda: table.count(filter=col("a:color") != "x", index="color"), ValueError, "cannot"),
        (lambda: table.scan(filter=RED, index="color", columns="z"), lsmkv.NoSuchFamilyError, "z"),
    ]:
        with pytest.raises(error, match=words):
            call()
    table.create_index("color", ["a:color"], exist_ok=True)
    assert table.indexes() == {"color": [b"a:color"]}
