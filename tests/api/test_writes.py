"""Puts, deletes, batches, counters and checks."""

import time

import pytest

import lsmkv
from lsmkv import col
from tests.api.conftest import FOLDERS, in_a_folder


def versions(table, row, columns=None):
    return [(cell.column, cell.timestamp) for cell in table.cells(row, columns)]


def test_a_put_adds_to_the_row_and_replaces_the_columns_that_it_names(table, row):
    assert table.put(row, {"a:x": "1", "a:y": "1", "b:x": "1"}) is None
    table.put(row, {"a:y": "2", "v:x": "2"})
    assert table.get(row) == {b"a:x": b"1", b"a:y": b"2", b"b:x": b"1", b"v:x": b"2"}


def test_the_highest_timestamp_wins_and_then_the_later_write(table, row):
    for timestamp, value in [(20, "first"), (20, "second"), (0, "zero"), (10, "late")]:
        table.put(row, {"v:x": value}, timestamp=timestamp)
    found = [(cell.timestamp, cell.value) for cell in table.cells(row)]
    assert found == [(20, b"second"), (10, b"late"), (0, b"zero")]


def test_a_cells_ttl_is_seconds_from_its_timestamp(table, row):
    hour_ago = int(time.time() * 1000) - 3_600_000
    table.put(row, {"v:x": "lasting"}, timestamp=hour_ago - 1)
    table.put(row, {"v:x": "expired"}, timestamp=hour_ago, ttl=1800)
    table.put(row, {"v:y": "alive"}, timestamp=hour_ago, ttl=7200.5)
    assert table.get(row) == {b"v:x": b"lasting", b"v:y": b"alive"}


def test_a_familys_ttl_spares_min_versions(db, name):
    table = db.create_table(
        name, {"a": {"ttl": 1800}, "m": {"ttl": 1800, "versions": 3, "min_versions": 1}}
    )
    hour_ago = int(time.time() * 1000) - 3_600_000
    for timestamp in (hour_ago - 1, hour_ago):
        table.put("r", {"a:x": "", "m:x": ""}, timestamp=timestamp)
    table.put("r", {"a:y": ""}, timestamp=hour_ago + 3_000_000)
    assert versions(table, "r") == [(b"a:y", hour_ago + 3_000_000), (b"m:x", hour_ago)]


def test_put_many_streams_and_counts(table, row):
    items = ((row + b"%04d" % n, {b"a:n": b"%d" % n, b"b:n": b""}) for n in range(2500))
    assert table.put_many(items) == 2500
    assert table.count(prefix=row) == 2500
    assert table.get(row + b"2499") == {b"a:n": b"2499", b"b:n": b""}
    assert table.put_many([]) == 0


def test_put_many_takes_a_timestamp_and_a_ttl(table, row):
    table.put_many({row + b"1": {"a:x": "1"}, row + b"2": {"a:x": "2"}}.items(), timestamp=7)
    table.put_many([(row + b"3", {"a:x": "3"})], timestamp=7, ttl=60)
    assert [(c.value, c.timestamp) for c in table.scan_cells(prefix=row)] == [(b"1", 7), (b"2", 7)]


def test_put_many_keeps_the_later_of_two_items_for_one_row(table, row):
    table.put_many([(row, {b"a:x": b"1", b"a:y": b"1"}), (row, {b"a:x": b"2"})])
    assert table.get(row) == {b"a:x": b"2", b"a:y": b"1"}


@pytest.mark.parametrize("good", [0, 3, 1203])
@pytest.mark.parametrize(
    ("bad", "error"),
    [
        ((b"key", {b"a:x": 1}), TypeError),
        ((7, {b"a:x": b""}), TypeError),
        ((b"key", {b"a:x": b"", b"nope:x": b""}), lsmkv.NoSuchFamilyError),
        ((b"key", {}), ValueError),
        ((b"", {b"a:x": b""}), ValueError),
        ((b"k" * 32_768, {b"a:x": b""}), lsmkv.LimitError),
        (None, TypeError),
    ],
    ids=["value", "key", "family", "no-data", "empty-key", "long-key", "no-pair"],
)
def test_put_many_stores_exactly_the_rows_before_a_bad_item(table, row, good, bad, error):
    items = [(row + b"%04d" % n, {b"a:x": b""}) for n in range(good + 5)]
    items.insert(good, bad)
    with pytest.raises(error, match=rf"\b{good} rows"):
        table.put_many(items)
    assert [key for key, _ in table.scan(prefix=row)] == [key for key, _ in items[:good]]
    assert not table.exists("key")


def test_put_many_stores_the_rows_before_its_source_fails(table, row):
    def items():
        yield row, {b"a:x": b"1"}
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        table.put_many(items())
    assert table.get(row) == {b"a:x": b"1"}


@pytest.mark.parametrize(
    ("columns", "left"),
    [
        (None, b""),
        ("a", b"b:x"),
        ("a:x", b"a:y b:x"),
        (["a:y", "b"], b"a:x"),
        ("v", b"a:x a:y b:x"),
    ],
)
def test_delete_takes_the_row_or_families_or_columns(table, row, columns, left):
    table.put(row, {"a:x": "", "a:y": "", "b:x": ""}, timestamp=1)
    table.delete(row, columns)
    assert list(table.get(row)) == left.split()
    assert table.exists(row) == bool(left)


@pytest.mark.parametrize("columns", [None, "v", "v:x"])
def test_delete_covers_versions_up_to_its_timestamp_even_if_they_come_later(table, row, columns):
    for timestamp in (10, 20, 21):
        table.put(row, {"v:x": ""}, timestamp=timestamp)
    table.delete(row, columns, timestamp=20)
    table.put(row, {"v:x": ""}, timestamp=15)
    assert versions(table, row) == [(b"v:x", 21)]


def test_a_future_cell_survives_a_delete(table, row):
    table.put(row, {"a:x": "future"}, timestamp=2**62)
    table.delete(row)
    assert table.get(row) == {b"a:x": b"future"}


def test_delete_version_takes_one_version_and_the_newest_by_default(table, row):
    for timestamp in (1, 2, 3):
        table.put(row, {"v:x": "", "v:y": ""}, timestamp=timestamp)
    table.delete_version(row, "v:x")
    table.delete_version(row, "v:y", 2)
    table.delete_version(row, "v:absent")
    assert versions(table, row) == [(b"v:x", 2), (b"v:x", 1), (b"v:y", 3), (b"v:y", 1)]


def test_delete_version_of_a_family_takes_that_timestamp_in_every_column(table, row):
    for timestamp in (1, 2):
        table.put(row, {"a:x": "", "v:x": "", "v:y": ""}, timestamp=timestamp)
    table.delete_version(row, "v", 2)
    assert versions(table, row) == [(b"a:x", 2), (b"v:x", 1), (b"v:y", 1)]


def test_under_new_version_behavior_a_marker_hides_only_earlier_writes(db, name):
    table = db.create_table(name, {"n": {"versions": 2, "new_version_behavior": True}})
    table.delete("r", "n:x", timestamp=50)
    for timestamp in (1, 2, 3):
        table.put("r", {"n:x": ""}, timestamp=timestamp)
    table.delete_version("r", "n:x", 3)
    assert versions(table, "r") == [(b"n:x", 2)]


def test_a_batch_is_applied_when_its_block_ends(table, row):
    table.put(row + b"1", {"a:x": "old"}, timestamp=1)
    table.put(row + b"2", {"v:x": "old"}, timestamp=1)
    table.put(row + b"2", {"v:x": "newer"}, timestamp=2)
    before = list(table.scan(prefix=row))

    with table.batch() as batch:
        batch.delete(row + b"1")
        batch.delete_version(row + b"2", "v:x", 2)
        batch.put(row + b"3", {"a:x": "first"})
        batch.put(row + b"3", {"a:x": "second"})
        batch.put(row + b"4", {"a:x": "expired"}, timestamp=1, ttl=1)
        batch.put(row + b"5", {"a:x": "deleted"})
        batch.delete(row + b"5", ["a:x"])
        assert list(table.scan(prefix=row)) == before

    assert dict(table.scan(prefix=row)) == {
        row + b"2": {b"v:x": b"old"},
        row + b"3": {b"a:x": b"second"},
    }


def test_a_batch_is_not_applied_after_an_exception(table, row):
    with pytest.raises(KeyError), table.batch() as batch:
        batch.put(row, {"a:x": "1"})
        raise KeyError
    with table.batch():
        pass
    assert not table.exists(row)


def test_an_atomic_batch_writes_one_row(table, row):
    table.put(row, {"a:old": ""}, timestamp=1)
    with table.batch(atomic=True) as batch:
        batch.delete(row, "a:old")
        batch.put(row, {"a:new": "", "b:new": ""})
    assert list(table.get(row)) == [b"a:new", b"b:new"]


def test_an_atomic_batch_of_two_rows_works_in_a_folder_and_is_refused_by_hbase(table, row, backend):
    def write():
        with table.batch(atomic=True) as batch:
            batch.put(row + b"1", {"a:x": ""})
            batch.put(row + b"2", {"a:x": ""})

    if backend in FOLDERS:
        write()
    else:
        with pytest.raises(lsmkv.UnsupportedError):
            write()
    assert table.count(prefix=row) == (2 if backend in FOLDERS else 0)


def test_a_counter_is_eight_signed_big_endian_bytes(table, row):
    assert table.increment(row, "a:n") == 1
    assert table.increment(row, "a:n", 257) == 258
    assert table.get(row) == {b"a:n": b"\0\0\0\0\0\0\1\2"}
    assert table.increment(row, "a:n", by=-260) == -2
    assert table.get(row) == {b"a:n": b"\xff" * 7 + b"\xfe"}


def test_a_counter_wraps(table, row):
    table.put(row, {"a:n": (2**63 - 1).to_bytes(8)})
    assert table.increment(row, "a:n") == -(2**63)
    assert table.increment(row, "a:n", -1) == 2**63 - 1


def test_an_increment_by_zero_writes_a_cell(table, row):
    assert table.increment(row, "a:n", 0) == 0
    assert table.get(row) == {b"a:n": bytes(8)}


@pytest.mark.parametrize("stored", [b"", b"123", b"123456789"])
def test_only_eight_bytes_can_be_incremented(table, row, stored):
    table.put(row, {"a:n": stored})
    with pytest.raises(ValueError, match=rf"\b{len(stored)} bytes"):
        table.increment(row, "a:n")
    assert table.get(row) == {b"a:n": stored}


def test_an_increment_goes_above_a_future_cell(table, row):
    table.put(row, {"a:n": bytes(8)}, timestamp=2**62)
    assert table.increment(row, "a:n") == 1
    assert versions(table, row) == [(b"a:n", 2**62 + 1)]


@pytest.mark.parametrize("column", [b"a:x", b"o:x"])
def test_append_returns_the_whole_value(table, row, column, flush):
    assert table.append(row, column, "é") == "é".encode()
    assert table.append(row, column, b"x" * 200) == "é".encode() + b"x" * 200
    flush(table)
    assert table.append(row, column, b"!") == "é".encode() + b"x" * 200 + b"!"
    assert table.get(row) == {column: "é".encode() + b"x" * 200 + b"!"}


CHECKS = [
    (b"x", b"x", True),
    (b"x", "x", True),
    (b"x", b"y", False),
    (b"x", None, False),
    (b"x", b"", False),
    (b"", None, True),
    (None, None, True),
    (None, b"", True),
    (None, b"x", False),
    pytest.param(b"mob" * 50, b"mob" * 50, True, id="mob"),
]


@pytest.mark.parametrize(("stored", "expected", "passes"), CHECKS)
def test_check_and_put(table, row, stored, expected, passes):
    if stored is not None:
        table.put(row, {"o:lock": stored})
    assert table.check_and_put(row, "o:lock", expected, {"a:x": "1", "b:x": "1"}) is passes
    assert table.get(row, ["a", "b"]) == ({b"a:x": b"1", b"b:x": b"1"} if passes else {})


@pytest.mark.parametrize(("stored", "expected", "passes"), CHECKS)
def test_check_and_delete(table, row, stored, expected, passes):
    table.put(row, {"a:x": "1"} | ({} if stored is None else {"o:lock": stored}), timestamp=1)
    assert table.check_and_delete(row, "o:lock", expected) is passes
    assert table.exists(row) is not passes


def test_check_and_delete_takes_columns(table, row):
    table.put(row, {"a:x": "1", "a:y": "1", "b:x": "1"}, timestamp=1)
    assert table.check_and_delete(row, "a:x", "1", ["a:y", "b"])
    assert table.get(row) == {b"a:x": b"1"}


@pytest.mark.parametrize(
    ("action", "left"),
    [
        ({"put": {"b:x": ""}}, b"a:state a:x b:x"),
        ({"delete": "a:x"}, b"a:state"),
        ({"delete": True}, b""),
        ({"delete": ["a"], "put": {"b:x": ""}}, b"b:x"),
    ],
)
def test_check_and_mutate_applies_if_the_row_passes(table, row, backend, action, left):
    assert table.check_and_mutate(row, col("a:state") != "new", **action) is False
    table.put(row, {"a:state": "new", "a:x": ""}, timestamp=1)
    assert table.check_and_mutate(row, col("a:state") == "done", **action) is False
    assert list(table.get(row)) == [b"a:state", b"a:x"]

    test = "ValueFilter(=, 'binary:new')"
    if backend not in FOLDERS:
        with pytest.raises(lsmkv.UnsupportedError):
            table.check_and_mutate(row, test, **action)
        test = col("a:state") == "new"
    assert table.check_and_mutate(row, test, **action) is True
    assert list(table.get(row)) == left.split()


def test_bulk_load_takes_rows_in_any_order(table, row):
    items = [(row + b"%d" % n, {b"a:x": b"%d" % n, b"o:x": b"%d" % n * 200}) for n in (3, 1, 2)]
    table.put(row + b"1", {"a:x": "old", "b:x": "kept"})
    assert table.bulk_load([(row + b"2", {"a:x": "replaced"}), *items]) == 4
    items[1][1][b"b:x"] = b"kept"
    assert list(table.scan(prefix=row)) == sorted(items)
    assert table.bulk_load([]) == 0


@in_a_folder
@pytest.mark.parametrize(
    ("bad", "error"),
    [({"a:x": 1}, TypeError), ({"nope:x": ""}, lsmkv.NoSuchFamilyError), ({}, ValueError)],
)
def test_bulk_load_is_all_or_nothing(table, row, bad, error):
    good = [(row + b"%04d" % n, {"a:x": "1"}) for n in range(2500)]
    with pytest.raises(error) as raised:
        table.bulk_load([*good, (row, bad)])
    assert "put_many" not in str(raised.value)
    assert table.count(prefix=row) == 0


def test_delete_range_removes_just_its_rows(table, row):
    keys = [row + b"%d" % n for n in range(6)]
    table.put_many((key, {"a:x": "1", "o:x": bytes(200)}) for key in keys)
    table.delete_range(keys[1], keys[3])
    table.delete_range(prefix=keys[4])
    assert [key for key, _ in table.scan(prefix=row)] == [keys[0], keys[3], keys[5]]
    with pytest.raises(ValueError, match="truncate"):
        table.delete_range()
