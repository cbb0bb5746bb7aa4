"""What goes in and what comes out, in every call."""

import threading
import time

import pytest

import lsmkv
from tests.api.conftest import FOLDERS


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview, bytes.decode])
def test_any_binary_type_or_text_goes_in_and_bytes_come_out(table, row, kind):
    key, column, value = row + "é".encode(), "a:naïve".encode(), "日本".encode()
    hashable = column if kind is bytearray else kind(column)
    table.put(kind(key), {hashable: kind(value)})

    data = table.get(kind(key), [kind(column)])
    ((scanned, same),) = table.scan(prefix=kind(row))
    (cell,) = table.cells(kind(key))

    assert data == same == {column: value}
    assert (scanned, cell.row, cell.column, cell.value) == (key, key, column, value)
    assert {type(part) for part in (scanned, *data, *data.values(), *cell[:2], cell.value)} == {
        bytes
    }


def test_a_view_of_a_buffer_can_name_the_columns_of_a_get(table, row):
    table.put(row, {"a:x": "1", "a:y": "2"})
    name = memoryview(bytearray(b"a:x"))
    assert table.get(row, name) == table.get(row, [name]) == {b"a:x": b"1"}


@pytest.mark.parametrize("view", [lambda buffer: buffer, memoryview])
@pytest.mark.parametrize("column", [b"a:x", b"o:x"])
def test_buffers_are_copied(table, row, view, column):
    key, value = bytearray(row), bytearray(b"v" * 200)
    table.put(view(key), {column: view(value)})
    with table.batch() as batch:
        batch.put(view(key), {b"b:x": view(value)})
        key[0] = value[0] = 0

    assert table.get(row) == {column: b"v" * 200, b"b:x": b"v" * 200}


def test_put_many_copies_a_dict_and_a_buffer_that_the_caller_reuses(table, row):
    def items():
        data, buffer = {}, bytearray(1)
        for n in range(3):
            data[b"a:x"] = b"%d" % n
            yield row + b"%d" % n, data
        for n in range(3, 6):
            buffer[:] = b"%d" % n
            yield row + b"%d" % n, {b"a:x": buffer}

    table.put_many(items())

    assert [data[b"a:x"] for _, data in table.scan(prefix=row)] == [b"%d" % n for n in range(6)]


def test_a_put_neither_keeps_nor_changes_the_callers_dict(table, row):
    data = {b"o:x": b"big" * 100, b"a:x": b"1"}
    table.put(row, data)
    assert list(data.items()) == [(b"o:x", b"big" * 100), (b"a:x", b"1")]
    data[b"a:x"] = b"2"
    assert table.get(row, "a") == {b"a:x": b"1"}


def test_a_row_is_a_fresh_plain_dict(table, row):
    table.put(row, {"a:x": "1"})
    reads = [
        lambda: table.get(row),
        lambda: table.get_many([row])[0],
        lambda: next(table.scan(prefix=row))[1],
    ]
    for read in reads * 2:
        data = read()
        assert type(data) is dict
        assert data == {b"a:x": b"1"}
        data.clear()

    first, second = table.get_many([row, row])
    assert first is not second
    table.get(row + b"missing")[b"a:x"] = b"1"
    assert table.get(row + b"missing") == {}


def test_columns_come_by_family_and_then_by_unsigned_qualifier(db, name):
    table = db.create_table(name, ["a1", "a", "B"])
    columns = [b"B:z", b"a:", b"a:\x00", b"a:A", b"a:a", b"a:\x80", b"a:\xff", b"a1:a"]
    table.put("together", dict.fromkeys(reversed(columns), b""))
    for column in reversed(columns):
        table.put("apart", {column: b""})

    for row in ("together", "apart"):
        assert list(table.get(row)) == columns
        assert list(table.get(row, columns[::-1])) == columns
        assert [cell.column for cell in table.cells(row)] == columns
    assert [list(data) for _, data in table.scan(reverse=True)] == [columns, columns]


def test_a_column_is_split_at_its_first_colon(table, row):
    table.put(row, {"a:b:c": "1", "a:b": "2", "a:": "3", "b:c": "4"})
    assert table.get(row, ["a:b:c"]) == {b"a:b:c": b"1"}
    assert table.get(row, ["a:"]) == {b"a:": b"3"}


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (None, b"a:x a:y b:x"),
        (["a"], b"a:x a:y"),
        ("a:x", b"a:x"),
        (b"a:x", b"a:x"),
        ("b", b"b:x"),
        (["b:x", "a:y"], b"a:y b:x"),
        (["a", "a:x"], b"a:x a:y"),
        (["a:x", "a"], b"a:x a:y"),
        (("a:x", "a:x", "a:absent"), b"a:x"),
        ({"v"}, b""),
    ],
)
def test_columns_names_families_and_columns(table, row, columns, expected):
    table.put(row, {"a:x": "", "a:y": "", "b:x": ""})
    data = dict.fromkeys(expected.split(), b"")

    assert table.get(row, columns) == data
    assert table.get_many([row], columns) == [data]
    assert [cell.column for cell in table.cells(row, columns)] == expected.split()
    assert list(table.scan(prefix=row, columns=columns)) == ([(row, data)] if data else [])
    assert table.count(prefix=row, columns=columns) == bool(data)


def test_every_byte_survives_in_keys_qualifiers_and_values(table, row):
    every = bytes(range(256))
    data = {b"a:" + every: every, b"o:" + every: every}
    table.put(row + every, data)
    assert list(table.scan(prefix=row)) == [(row + every, data)]


def test_an_empty_value_is_a_value(table, row):
    table.put(row, {"a:x": "old"})
    table.put(row, {"a:x": ""})
    assert table.get(row) == {b"a:x": b""}
    assert table.exists(row)


def test_the_longest_key_and_qualifier_are_stored(table, row, backend, flush):
    longest = 32_767 if backend in FOLDERS else 32_751 - len(table.name)
    key, column = row.ljust(longest, b"k"), b"a:" + b"q" * (64 << 10)
    table.put(key, {column: b"v"})
    flush(table)
    assert table.get(key, [column]) == {column: b"v"}
    assert table.exists(key)
    assert [found for found, _ in table.scan(prefix=row)] == [key]
    assert table.count(prefix=row, after=key) == 0


def test_timestamps_are_milliseconds_of_the_clock(table, row):
    table.put(row, {"a:x": "1"})
    table.put(row, {"a:y": "1"}, timestamp=2**63 - 1)  # HBase's spelling of "now"
    assert [cell.timestamp / 1000 for cell in table.cells(row)] == pytest.approx(
        [time.time()] * 2, abs=60
    )


def test_threads_share_a_table(table, row):
    def work(n):
        for i in range(20):
            table.put(row + b"%d-%02d" % (n, i), {"a:x": "1"})
            table.increment(row, "a:n")

    threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert table.increment(row, "a:n", 0) == table.count(prefix=row, after=row) == 80


def test_every_named_error_is_an_lsmkv_error():
    names = (
        "TableExists NoSuchTable NoSuchFamily FilterSyntax Limit Locked Closed ReadOnly "
        "Corruption Storage Unsupported"
    )
    assert all(issubclass(getattr(lsmkv, f"{name}Error"), lsmkv.Error) for name in names.split())
