"""Gets, scans, versions, raw reads and filters."""

import os
import shutil
import zipfile
from io import BytesIO
from random import Random

import numpy as np
import pytest
from PIL import Image

from lsmkv import Cell, CellType, col, filters, keys
from tests.api.conftest import in_a_folder, unique

ROWS = [
    b"\x00",
    b"a",
    b"a\x00",
    b"ab",
    b"a\xff",
    b"a\xff\xff",
    b"b",
    b"ba",
    b"c",
    b"\xff",
    b"\xff1",
]


@pytest.fixture(scope="module")
def letters(db, flush):
    """ROWS over three regions, half of them flushed."""
    table = db.create_table(unique(), ["a", "b"], splits=["ab", "b"])
    table.put_many((row, {"a:key": row, "b:key": row}) for row in ROWS[::2])
    flush(table)
    table.put_many((row, {"a:key": row, "b:key": row}) for row in ROWS[1::2])
    yield table
    db.drop_table(table.name)


@pytest.fixture
def history(table, row):
    for timestamp in (10, 20, 30):
        table.put(row, {"v:x": str(timestamp), "v:y": str(timestamp)}, timestamp=timestamp)


def test_a_missing_row_is_empty(table, row):
    table.put(row + b"0", {"a:x": ""})
    assert (table.get(row), table.cells(row), table.exists(row)) == ({}, [], False)


def test_get_many_answers_in_the_order_asked(letters):
    asked = [b"c", b"missing", b"a", b"c", b"ab"]
    found = letters.get_many(iter(asked), ["a"])
    assert found == [{b"a:key": row} if row in ROWS else {} for row in asked]
    assert letters.get_many([]) == []


SCANS = [
    ({}, ROWS),
    ({"start": "", "stop": "", "prefix": ""}, ROWS),
    ({"start": "ab", "stop": "b"}, ROWS[3:6]),
    ({"start": "aa"}, ROWS[3:]),
    ({"stop": "a\0"}, ROWS[:2]),
    ({"start": "b", "stop": "b"}, []),
    ({"start": "c", "stop": "b"}, []),
    ({"after": "a"}, ROWS[2:]),
    ({"after": "a", "start": "c"}, ROWS[8:]),
    ({"prefix": "a"}, ROWS[1:6]),
    ({"prefix": b"a\xff"}, ROWS[4:6]),
    ({"prefix": b"\xff"}, ROWS[9:]),
    ({"prefix": "absent"}, []),
    ({"prefix": "a", "start": "ab"}, ROWS[3:6]),
    ({"prefix": "a", "stop": "ab"}, ROWS[1:3]),
    ({"prefix": "a", "after": "ab"}, ROWS[4:6]),
    ({"prefix": "a", "start": "b"}, []),
    ({"limit": 0}, []),
    ({"limit": 5}, ROWS[:5]),
    ({"limit": 99}, ROWS),
    ({"limit": 2, "filter": col("a:key") > "ab"}, ROWS[4:6]),
    ({"reverse": True}, ROWS[::-1]),
    ({"reverse": True, "start": "b", "stop": "a"}, ROWS[6:1:-1]),
    ({"reverse": True, "start": "aa"}, ROWS[2::-1]),
    ({"reverse": True, "start": "a", "stop": "b"}, []),
    ({"reverse": True, "after": "b"}, ROWS[5::-1]),
    ({"reverse": True, "prefix": "a"}, ROWS[5:0:-1]),
    ({"reverse": True, "prefix": b"\xff"}, ROWS[:8:-1]),
    ({"reverse": True, "prefix": "a", "after": "ab"}, ROWS[2:0:-1]),
    ({"reverse": True, "prefix": "a", "limit": 1}, [ROWS[5]]),
]


@pytest.mark.parametrize(("arguments", "expected"), SCANS, ids=[str(a) for a, _ in SCANS])
def test_scan_count_and_scan_cells_cover_the_same_rows(letters, arguments, expected):
    assert list(letters.scan(**arguments)) == [(r, {b"a:key": r, b"b:key": r}) for r in expected]
    assert letters.count(**arguments) == len(expected)
    cells = [(cell.row, cell.column) for cell in letters.scan_cells(**arguments)]
    assert cells == [(row, column) for row in expected for column in (b"a:key", b"b:key")]


@pytest.mark.parametrize("reverse", [False, True])
def test_after_turns_pages_in_either_direction(letters, reverse):
    seen = [None]
    while page := list(letters.scan(after=seen[-1], limit=3, reverse=reverse)):
        seen += [row for row, _ in page]
    assert seen[1:] == sorted(ROWS, reverse=reverse)


@pytest.mark.parametrize("call", ["scan", "scan_cells"])
@pytest.mark.parametrize("taken", [0, 1])
def test_a_scan_is_an_iterator_that_can_be_closed(letters, call, taken):
    scan = getattr(letters, call)()
    assert iter(scan) is scan
    assert [next(scan)[0] for _ in range(taken)] == ROWS[:taken]
    scan.close()
    scan.close()
    assert list(scan) == []


def test_a_scan_shows_the_table_as_it_was_at_the_call(table, row):
    before = [(row + b"%d" % n, {b"a:x": b"old"}) for n in (1, 2, 4)]
    table.put_many(before, timestamp=1)
    scan, cells = table.scan(prefix=row), table.scan_cells(prefix=row)
    table.put(row + b"1", {"a:x": "new"})
    table.delete(row + b"2")
    table.put(row + b"3", {"a:x": "new"})
    assert list(scan) == before
    assert [(cell.row, {cell.column: cell.value}) for cell in cells] == before


def test_reverse_time_puts_the_newest_row_first(table, row):
    table.put_many((row + keys.reverse_time(ms), {"a:ms": str(ms)}) for ms in (5, 70_000, 300))
    assert [data[b"a:ms"] for _, data in table.scan(prefix=row, limit=2)] == [b"70000", b"300"]


def test_a_cell_has_six_fields(table, row):
    table.put(row, {"a:x": "1"}, timestamp=5)
    (cell,) = table.cells(row)
    assert isinstance(cell, Cell)
    assert (cell.row, cell.column, cell.timestamp, cell.value) == (row, b"a:x", 5, b"1")
    assert (cell.type, cell.ttl) == (CellType.PUT, None)


@pytest.mark.usefixtures("history")
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, [30, 20, 10]),
        ({"versions": 1}, [30]),
        ({"versions": 2}, [30, 20]),
        ({"versions": 99}, [30, 20, 10]),
        ({"time_range": (10, 30)}, [20, 10]),
        ({"time_range": (11, 31), "versions": 1}, [30]),
        ({"time_range": (20, 20)}, []),
        ({"filter": "ValueFilter(<, 'binary:30')", "versions": 1}, [20]),
    ],
)
def test_versions_come_newest_first_in_each_column(table, row, arguments, expected):
    cells = [Cell(row, c, t, b"%d" % t) for c in (b"v:x", b"v:y") for t in expected]
    assert table.cells(row, **arguments) == cells
    assert list(table.scan_cells(prefix=row, limit=1, **arguments)) == cells


@pytest.mark.usefixtures("history")
def test_every_read_takes_a_half_open_time_range(table, row):
    data = {b"v:x": b"20", b"v:y": b"20"}
    assert table.get(row, time_range=(0, 30)) == data
    assert table.get_many([row], time_range=(20, 21)) == [data]
    assert list(table.scan(prefix=row, time_range=(0, 30))) == [(row, data)]
    assert table.count(prefix=row, time_range=(0, 11)) == 1
    assert table.count(prefix=row, time_range=(0, 10)) == 0


def test_a_family_returns_no_more_than_its_versions(table, row):
    for timestamp in range(1, 6):
        table.put(row, {"a:x": "", "v:x": ""}, timestamp=timestamp)
    assert [cell.timestamp for cell in table.cells(row)] == [5, 5, 4, 3]


def test_keep_deleted_cells_lets_a_read_look_before_the_marker(table, row):
    table.put(row, {"k:x": "kept", "v:x": "gone"}, timestamp=10)
    table.delete(row, timestamp=20)
    assert table.get(row, time_range=(0, 20)) == {b"k:x": b"kept"}
    assert table.get(row, time_range=(0, 21)) == {}


@in_a_folder
def test_a_raw_read_shows_markers_and_what_they_hide(table, row):
    table.put(row, {"v:x": "hidden", "a:x": "other"}, timestamp=10)
    table.delete_version(row, "v:x", 10)
    table.delete(row, "v:x", timestamp=10)
    table.delete_version(row, "v", 30)
    table.delete(row, "v", timestamp=20)
    expected = [
        Cell(row, b"v:", 30, b"", CellType.DELETE_FAMILY_VERSION),
        Cell(row, b"v:", 20, b"", CellType.DELETE_FAMILY),
        Cell(row, b"v:x", 10, b"", CellType.DELETE_COLUMN),
        Cell(row, b"v:x", 10, b"", CellType.DELETE),
        Cell(row, b"v:x", 10, b"hidden"),
    ]
    assert table.cells(row, "v") == []
    assert table.cells(row, "v", raw=True) == expected
    assert list(table.scan_cells(prefix=row, columns="v", raw=True)) == expected
    assert table.cells(row, "v", raw=True, time_range=(20, 30)) == expected[1:2]


@pytest.mark.parametrize(
    ("filter", "expected"),
    [
        (col("a:n") == "2", "2"),
        (col("a:n") != "2", "13"),
        (col("a:n") < "2", "1"),
        (col("a:n") <= "2", "12"),
        (col("a:n") > "2", "3"),
        (col("a:n") >= "2", "23"),
        ((col("a:n") > "1") & (col("b:odd") == "yes"), "3"),
        ((col("a:n") == "2") | (col("a:n") == "3"), "23"),
        ("SingleColumnValueFilter('a', 'n', =, 'binary:2')", "24"),
        (b"SingleColumnValueFilter('a', 'n', =, 'binary:2', true, true)", "2"),
    ],
    ids=str,
)
def test_every_read_takes_a_filter(table, row, filter, expected):
    rows = {n: row + n.encode() for n in "1234"}
    for n, odd in zip("123", ("yes", "no", "yes")):
        table.put(rows[n], {"a:n": n, "b:odd": odd})
    table.put(rows["4"], {"b:odd": "no"})
    passing = {rows[n]: table.get(rows[n]) for n in expected}

    assert dict(table.scan(prefix=row, filter=filter)) == passing
    assert table.count(prefix=row, filter=filter) == len(passing)
    assert {cell.row for cell in table.scan_cells(prefix=row, filter=filter)} == passing.keys()
    answers = [passing.get(key, {}) for key in rows.values()]
    assert table.get_many(rows.values(), filter=filter) == answers
    assert [table.get(key, filter=filter) for key in rows.values()] == answers
    assert [len(table.cells(key, filter=filter)) for key in rows.values()] == [*map(len, answers)]


@pytest.mark.parametrize("columns", [["o"], ["o:image", "a:absent"]])
def test_col_tests_a_column_that_is_not_selected(table, row, columns):
    image = {b"o:image": b"x" * 500}
    table.put(row + b"1", {"a:kind": "xray"} | image)
    table.put(row + b"2", {"a:kind": "scan"} | image)
    is_xray = col("a:kind") == "xray"
    assert list(table.scan(prefix=row, columns=columns, filter=is_xray)) == [(row + b"1", image)]
    assert table.get(row + b"1", columns, filter=is_xray) == image
    assert table.get(row + b"2", columns, filter=is_xray) == {}


def test_a_filter_can_be_used_again(letters):
    filter = filters.PrefixFilter("b") & filters.KeyOnlyFilter()
    for _ in range(2):
        found = list(letters.scan(columns="a", filter=filter))
        assert found == [(b"b", {b"a:key": b""}), (b"ba", {b"a:key": b""})]


def test_an_operand_may_hold_any_bytes(table, row):
    value = b"it's \\ \x00\xff, (a) AND 'b'"
    table.put(row, {"a:x": value})
    assert table.get(row, filter=col("a:x") == value) == {b"a:x": value}


def test_a_filter_has_no_truth_value():
    with pytest.raises(TypeError, match="&"):
        bool(col("a:x") == "1")


@pytest.mark.parametrize("size", [50, 1_500_000])
@pytest.mark.parametrize("column", ["a:x", "o:x"])
def test_a_value_seeks_and_reads_as_bytes_in_memory_do(table, flush, row, column, size):
    value = Random(size).randbytes(size)
    table.put(row, {column: value})
    if size > 50:
        flush(table)

    def use(file):
        seen = [file.seek(-2 * size, os.SEEK_END), file.readline(), file.seek(np.int32(size - 40))]
        seen += [file.read(np.uint8(30)), repr(file.tell()), file.seek(-2 * size, os.SEEK_CUR)]
        seen += [file.read(), file.seek(2 * size), file.read(1)]
        for error, wrong in (ValueError, [-1]), (ValueError, [0, 9]), (TypeError, [1.5]):
            with pytest.raises(error):
                file.seek(*wrong)
        return seen

    with table.open_value(row, column) as file:
        assert use(file) == use(BytesIO(value))


def test_pillow_zipfile_and_copyfileobj_take_a_value_as_it_is(table, row):
    pixels, png, archive = Random(0).randbytes(300 * 300), BytesIO(), BytesIO()
    Image.frombytes("L", (300, 300), pixels).save(png, "PNG")
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("inside", pixels)
    table.put(row, {"o:png": png.getvalue(), "o:zip": archive.getvalue()})

    with table.open_value(row, "o:png") as file:
        assert Image.open(file).tobytes() == pixels
    with table.open_value(row, "o:zip") as file:
        shutil.copyfileobj(file, copy := BytesIO())
        assert copy.getvalue() == archive.getvalue()
        assert zipfile.ZipFile(file).read("inside") == pixels
