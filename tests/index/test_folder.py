"""What only a folder promises: the choice of index, one log record, and snapshots."""

import pytest

import lsmkv
from lsmkv import col, filters
from lsmkv._engine import Settings, open_folder
from lsmkv._engine.index import uncovered_rows, writes
from lsmkv._engine.read.cursor import Cursor
from lsmkv._engine.storage.wal import read_records
from lsmkv._engine.system.memfs import MemoryFileSystem
from tests.conftest import first
from tests.index.helpers import CITY, RED, colored, entries, key, person, rows


@pytest.fixture(scope="module", params=first(1, ["in files", "in the MemStore"]))
def people(request):
    with open_folder("/db", Settings(background=False), MemoryFileSystem()) as db:
        table = db.create_table("people", {"a": {"blocksize": 1024}}, splits=[key(1000)])
        table.create_index("city", "a:city")
        table.create_index("city_age", ["a:city", "a:age"])
        table.put_many(map(person, range(3000)))
        if request.param == "in files":
            table.flush()
        yield table


@pytest.fixture
def table(db):
    return colored(db)


TEXT = "SingleColumnValueFilter('a', 'city', =, 'binary:c3'{})"


@pytest.mark.parametrize(
    ("arguments", "index", "reason"),
    [
        ({"filter": CITY}, "city", "it names about"),
        ({"filter": CITY, "reverse": True, "limit": 3}, "city", "it names about"),
        ({"filter": TEXT.format(", true, true")}, "city", "it names about"),
        ({"filter": CITY & (col("a:age") < "10")}, "city_age", "it names about"),
        ({"filter": (col("a:age") == "03") & CITY}, "city_age", "it names about"),
        ({"filter": col("a:city") > "c8"}, "city", "it names about"),
        ({"filter": CITY, "index": "city_age"}, "city_age", "asked for"),
        ({"filter": CITY, "index": False}, None, "index=False"),
        ({"filter": col("a:city") > "c0"}, None, "key order is cheaper"),
        ({"filter": col("a:city") > "c8", "limit": 1}, None, "key order is cheaper"),
        ({"filter": col("a:city") > "c8", "prefix": "0000"}, None, "key order is cheaper"),
        ({"filter": (col("a:city") > "c8") & filters.PrefixFilter("0000")}, None, "cheaper"),
        ({"filter": TEXT.format("")}, None, "drop rows that lack it"),
        ({"filter": col("a:age") == "03"}, None, "must compare 'a:city'"),
        ({"filter": CITY | (col("a:age") == "03")}, None, "must compare 'a:city'"),
        ({"filter": filters.PageFilter(500) & CITY}, None, "put that test first"),
        ({"filter": CITY & filters.ColumnCountGetFilter(9)}, None, "no WHILE, ColumnCountGet"),
        ({"filter": CITY, "raw": True}, None, "raw"),
    ],
)
def test_a_scan_takes_the_cheaper_way(people, arguments, index, reason):
    report = people.explain(**arguments)
    assert (report.index, reason in report.index_reason) == (index, True), report
    assert f"index: {index or 'none'} (" in str(report)
    assert report.rows == people.explain(**arguments | {"index": False}).rows > 0


def test_only_the_rows_that_an_index_names_are_read(people, monkeypatch):
    step = Cursor.step

    def entries_only(cursor, stores, requests):
        assert [store.family.name for store in stores] == [b"e"]
        return step(cursor, stores, requests)

    monkeypatch.setattr(Cursor, "step", entries_only)
    test = CITY & (col("a:age") >= "10") & (col("a:age") < "20")
    expected = [key(n) for n in range(3000) if n % 20 == 3 and 10 <= n % 97 < 20]
    assert rows(people.scan(filter=test)) == expected
    assert people.count(filter=test) == len(expected)
    assert [cell.row for cell in people.scan_cells(filter=test, columns="a:n")] == expected


def test_an_old_version_is_found_when_it_shows_again(tmp_path, clock):
    with lsmkv.open(tmp_path, clock=clock, background=False) as db:
        table = db.create_table("t", {"a": {"versions": 2}})
        for row in ("deleted", "expired"):
            table.put(row, {"a:color": "red"}, timestamp=clock.now - 5)
        table.put("deleted", {"a:color": "blue"})
        table.put("expired", {"a:color": "blue"}, ttl=1)
        table.create_index("color", "a:color")
        table.compact(major=True)

        assert rows(table.scan(filter=RED, index="color")) == []
        past = table.scan(filter=RED, index="color", time_range=(0, clock.now))
        assert rows(past) == [b"deleted", b"expired"]
        table.delete_version("deleted", "a:color")
        clock.now += 2000
        assert rows(table.scan(filter=RED, index="color")) == [b"deleted", b"expired"]


@pytest.mark.parametrize("puts", [2, 3])
@pytest.mark.parametrize("flushed", [False, True])
def test_columns_from_different_puts_are_found_together(db, puts, flushed):
    table = db.create_table("t", {"a": {"versions": 3}})
    table.create_index("xy", ["a:x", "a:y"])
    for n in range(puts):
        table.put_many((row, {"a:x": key(n), "a:y": key(n)}) for row in "xy")
        if flushed:
            table.flush()
    table.delete_version("x", "a:x")
    table.delete_version("y", "a:y")
    old, new = key(puts - 2), key(puts - 1)
    for row, x, y in ((b"x", old, new), (b"y", new, old)):
        assert rows(table.scan(filter=(col("a:x") == x) & (col("a:y") == y), index="xy")) == [row]


def test_a_busy_row_is_found_by_each_of_its_versions(db):
    table = db.create_table("t", {"a": {"versions": 100}})
    table.create_index("xy", ["a:x", "a:y"])
    for n in range(1, 41):
        table.put("single", {"a:x": key(n), "a:y": key(n)}, timestamp=n)
    with table.batch() as batch:
        for n in range(1, 41):
            batch.put("batch", {"a:x": key(n), "a:y": key(n)}, timestamp=n)
    for _ in range(2):
        assert len(entries(table, "xy")) < 200  # of 3,200 combinations
        for n in range(1, 41):
            test = (col("a:x") == key(n)) & (col("a:y") == key(n))
            assert table.count(filter=test, time_range=(0, n + 1), index="xy") == 2
        table.compact(major=True)


def test_data_and_entries_are_one_log_record(db, table):
    log = db.engine.wal.current
    start = log.size
    table.put("put", {"a:color": "red"})
    table.put("two families", {"a:color": "red", "b:n": "1"})
    table.put_many([("many", {"a:color": "red"})])
    table.append("append", "a:color", "red")
    table.increment("increment", "a:color")
    table.check_and_put("check", "a:color", None, {"a:color": "red"})
    with table.batch() as batch:
        batch.put("batch", {"a:color": "red"})

    records = list(read_records(db.engine.folder, log.number, log.size, start))
    assert len(records) == 7
    for record in records:
        (row,), (entry,) = record.edits[0].rows, record.edits[-1].rows
        assert entry.endswith(b"\0\2\0\0" + row) and entry in entries(table, "color")


def test_a_scan_is_one_snapshot(table):
    before = list(table.scan(filter=RED, index=False))
    scans = [table.scan(filter=test, index="color") for test in (RED, col("a:color") > "r")]
    for n in range(50):
        table.put(key(n), {"a:color": "red" if n % 10 else "blue"})
    table.flush()
    table.compact(major=True)
    table.drop_index("color")
    assert [list(scan) for scan in scans] == [before, before]


def test_a_scan_ends_with_the_database(db, table):
    scan = table.scan(filter=RED, index="color")
    next(scan)
    db.close()
    with pytest.raises(lsmkv.ClosedError):
        next(scan)


def test_a_replica_follows(db, table, tmp_path):
    with lsmkv.open(tmp_path / "db", read_only=True) as replica:
        seen = replica.table("t")
        table.put("new", {"a:color": "red"})
        table.create_index("n", "b:n")
        assert (seen.count(filter=RED, index="color"), [*seen.indexes()]) == (5, ["color"])
        replica.refresh()
        assert (seen.count(filter=RED, index="color"), [*seen.indexes()]) == (6, ["color", "n"])
        seen.create_index("n", "b:n", exist_ok=True)
        for change in (lambda: seen.create_index("m", "b:n"), lambda: seen.drop_index("n")):
            with pytest.raises(lsmkv.ReadOnlyError):
                change()


def test_snapshots_keep_their_own_indexes(db, table):
    db.snapshot("t", "s")
    table.drop_index("color")
    table.create_index("n", "b:n")
    clone = db.clone_snapshot("s", "ns:clone")
    clone.put("in the clone", {"a:color": "red"})
    db.restore_snapshot("s")

    assert table.indexes() == clone.indexes() == {"color": [b"a:color"]}
    assert [each.count(filter=RED, index="color") for each in (table, clone)] == [5, 6]
    for name in db.tables():
        db.drop_table(name)
    db.drop_namespace("ns")
    db.delete_snapshot("s")
    assert [name for name in db.engine.manifest.file_names() if not name.endswith("log")] == []


def test_a_backup_has_the_index(db, table, tmp_path):
    table.put("unflushed", {"a:color": "red"})
    db.backup(tmp_path / "backup")
    with lsmkv.open(tmp_path / "backup") as backup:
        assert backup.table("t").count(filter=RED, index="color") == 6


def test_a_missing_entry_is_noticed(table, monkeypatch):
    monkeypatch.setattr(writes, "part", lambda value: b"wrong\0\2")
    table.put("lost", {"a:color": "red"})
    view, point = table._read_point()
    assert list(uncovered_rows(view, view.indexes[0], point)) == [b"lost"]
