"""`Database.batch`."""

import threading

import pytest

import lsmkv
from tests.api.conftest import in_a_folder, unique


@pytest.fixture(scope="module")
def other(db):
    made = db.create_table(unique(), {"p": {"versions": 2}})
    yield made
    db.drop_table(made.name)


def test_a_batch_writes_to_tables_by_name_or_handle_in_order(db, table, other, row):
    other.put(row, {"p:x": "old"}, timestamp=1)
    other.put(row, {"p:x": "new"}, timestamp=2)
    with db.batch() as batch:
        batch.put(table, row, {"a:x": "first", "b:x": "gone"})
        batch.delete_version(other.name, row, "p:x", 2)
        batch.put(f"default:{table.name}", row, {"a:x": "second"})
        batch.delete(table.name, row, ["b"])
        assert table.get(row) == {}

    assert (table.get(row), other.get(row)) == ({b"a:x": b"second"}, {b"p:x": b"old"})


@pytest.mark.parametrize(
    ("last", "error"),
    [
        (lambda batch, other: batch.put(other, "r", {"nope:x": ""}), lsmkv.NoSuchFamilyError),
        (lambda batch, other: batch.put("absent", "r", {"p:x": ""}), lsmkv.NoSuchTableError),
        (lambda batch, other: batch.put(other, "r", {"p:x": 1}), TypeError),
        (lambda batch, other: batch.delete(None, "r"), TypeError),
    ],
)
def test_a_refused_batch_writes_to_no_table(db, table, other, row, last, error):
    with pytest.raises(error), db.batch() as batch:
        batch.put(table, row, {"a:x": "1"})
        last(batch, other)
    assert table.get(row) == {}


def test_a_batch_refuses_another_databases_handle(db, table):
    with lsmkv.memory() as elsewhere, pytest.raises(ValueError, match="belongs to"):
        namesake = elsewhere.create_table(table.name, ["a"])
        with db.batch() as batch:
            batch.put(namesake, "r", {"a:x": ""})


@in_a_folder
def test_no_reader_sees_part_of_a_batch(db, table, other, row):
    def write():
        for n in range(200):
            with db.batch() as batch:
                batch.put(table, row, {"a:n": b"%03d" % n})
                batch.put(other, row, {"p:n": b"%03d" % n})

    writer = threading.Thread(target=write)
    writer.start()
    while writer.is_alive():
        assert table.get(row).get(b"a:n", b"") <= other.get(row).get(b"p:n", b"")
    assert other.get(row) == {b"p:n": b"199"}
