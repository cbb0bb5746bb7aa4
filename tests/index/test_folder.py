"""What only a folder promises: the choice of index, one log record, snapshots, and clean-up."""

import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, wait
from random import Random

import pytest

import lsmkv
from lsmkv import col, filters
from lsmkv._engine import Settings, open_folder
from lsmkv._engine.index import build, uncovered_rows, writes
from lsmkv._engine.memfs import CHANGES, MemoryFileSystem
from lsmkv._engine.store import Store
from lsmkv._engine.wal import read_records
from lsmkv._index import order
from tests.engine.helpers import eventually
from tests.index.helpers import assert_covered, entries, rows

RED = col("a:color") == "red"


def key(number):
    return b"%05d" % number


def person(number):
    return key(number), {"a:city": f"c{number % 20}", "a:age": f"{number % 97:02}", "a:n": "x"}


@pytest.fixture(scope="module", params=["in the MemStore", "in files"])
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
    table = db.create_table("t", ["a", "b"])
    table.put_many(
        (key(n), {"a:color": "blue" if n % 10 else "red", "b:n": "1"}) for n in range(50)
    )
    table.create_index("color", "a:color")
    return table


CITY = col("a:city") == "c3"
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
        ({"filter": CITY, "raw": True}, None, "raw"),
    ],
)
def test_a_scan_takes_the_cheaper_way(people, arguments, index, reason):
    report = people.explain(**arguments)
    assert (report.index, reason in report.index_reason) == (index, True), report
    assert f"index: {index or 'none'} (" in str(report)
    assert report.rows == people.explain(**arguments | {"index": False}).rows > 0


def test_only_the_rows_that_an_index_names_are_read(people, monkeypatch):
    runs = Store.runs

    def entries_only(store, *arguments):
        assert store.family.name == b"e"
        return runs(store, *arguments)

    monkeypatch.setattr(Store, "runs", entries_only)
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
        (row,), (entry,) = record.edits[0][5], record.edits[-1][5]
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


# Building


def test_writes_go_on_during_a_build(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "_MEMORY", 50_000)
    with lsmkv.open(tmp_path, memstore_size=256 << 10) as db:
        table = db.create_table("t", ["a"], max_filesize=32 << 10)
        table.put_many(map(person, range(3000)))
        done, counts, random = threading.Event(), threading.Semaphore(0), Random(0)

        def write():
            while not done.is_set():
                row, (column, value) = key(random.randrange(4000)), random.choice(changes)
                table.put(row, {column: value})
                counts.release()

        def after_some_writes(self, sources, real=build.Build._write):
            while counts.acquire(blocking=False):
                pass
            assert all(counts.acquire(timeout=60) for _ in range(50))
            return real(self, sources)

        changes = [("a:city", "c3"), ("a:city", "c4"), ("a:age", "00"), ("a:age", "99")]
        writer = threading.Thread(target=write)
        writer.start()
        try:
            with monkeypatch.context() as patch:
                patch.setattr(build.Build, "_write", after_some_writes)
                table.create_index("i", ["a:city", "a:age"])
        finally:
            counts.release(10_000)
            done.set()
            writer.join()
        assert_covered(table)
        for test in (CITY, CITY & (col("a:age") == "99"), CITY & (col("a:age") < "50")):
            assert list(table.scan(filter=test, index="i")) == list(
                table.scan(filter=test, index=False)
            )


def during_a_build(monkeypatch, action):
    sort = build.Build._sort

    def then_act(self, batches):
        monkeypatch.setattr(build.Build, "_sort", sort)
        files = sort(self, batches)
        action()
        return files

    monkeypatch.setattr(build.Build, "_sort", then_act)


def test_an_unfinished_index_is_not_used_or_kept_in_a_snapshot(db, table, monkeypatch):
    def look():
        assert [*table.indexes()] == ["color"]
        assert table.explain(filter=col("b:n") == "2").index is None
        db.snapshot("t", "s")

    during_a_build(monkeypatch, look)
    table.create_index("n", "b:n")
    assert [*db.clone_snapshot("s", "clone").indexes()] == ["color"]


def test_a_build_starts_over_after_a_truncate(table, monkeypatch):
    during_a_build(monkeypatch, lambda: (table.truncate(), table.put("new", {"b:n": "1"})))
    table.create_index("n", "b:n")
    assert entries(table, "n") == [b"1\0\2\0\0new"]


def test_a_build_does_not_take_a_restored_index_for_its_own(db, table, monkeypatch):
    db.snapshot("t", "s")
    table.drop_index("color")
    during_a_build(monkeypatch, lambda: db.restore_snapshot("s"))
    with pytest.raises(ValueError, match="dropped while"):
        table.create_index("color", "b:n")
    assert table.indexes() == {"color": [b"a:color"]}


def test_closing_abandons_a_build(db, table, monkeypatch, tmp_path):
    closer = threading.Thread(target=db.close)
    runs = build.Build._runs

    def once_closing(self, keys):
        closer.start()
        eventually(lambda: db.indexer._stopping)
        return runs(self, keys)

    monkeypatch.setattr(build.Build, "_runs", once_closing)
    with pytest.raises(lsmkv.ClosedError):
        table.create_index("n", "b:n")
    closer.join()
    with lsmkv.open(tmp_path / "db") as again:
        assert [*again.table("t").indexes()] == ["color"]


def interrupt(table):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (interrupt, KeyboardInterrupt),
        (lambda table: table.drop_index("n"), ValueError),
        (lambda table: table.alter(drop=["b"]), ValueError),
    ],
)
def test_a_failed_build_leaves_nothing(db, table, monkeypatch, tmp_path, action, error):
    during_a_build(monkeypatch, lambda: action(table))
    with pytest.raises(error):
        table.create_index("n", "b:n")
    assert [*db.engine.manifest.tables] == ["t", "t#color"]
    db.close()
    files = {path.name for path in (tmp_path / "db").glob("*.hfile")}
    assert files == db.engine.manifest.file_names()


@pytest.mark.parametrize("durability", ["skip_wal", "sync_wal"])
def test_a_crash_leaves_the_whole_index_or_none(durability, monkeypatch):
    monkeypatch.setattr(build, "_MEMORY", 1000)
    disk, random, crashed = MemoryFileSystem(), Random(0), []
    settings = Settings(durability=durability, background=False)

    def crash(operation, path):
        if operation in CHANGES:
            crashed.extend([disk.after_kill(), disk.after_power_cut(random)])

    with open_folder("/db", settings, disk) as db:
        table = db.create_table("t", ["a"], splits=[key(20)])
        table.put_many(map(person, range(40)))
        db.sync()
        during_a_build(monkeypatch, lambda: table.put(key(0), {"a:city": "c3"}))
        disk.observer = crash
        table.create_index("city", "a:city")
        disk.observer = None

    outcomes = set()
    for survivor in crashed:
        with open_folder("/db", settings, survivor) as db:
            table = db.table("t")
            outcomes.add(len(table.indexes()))
            table.create_index("city", "a:city", exist_ok=True)
            found = rows(table.scan(filter=CITY, index="city"))
            assert found == rows(table.scan(filter=CITY, index=False))
            assert found[-2:] == [key(3), key(23)]
    assert outcomes == {0, 1}


# Memory and clean-up


def test_very_many_matches_take_bounded_memory(db, monkeypatch):
    table = db.create_table("t", ["a"])
    table.put_many((key(n) * 200, {"a:x": key(n * 7919 % 4000)}) for n in range(4000))
    table.create_index("x", "a:x")
    db.engine.cache.clear()
    db.engine.cache.capacity = 0
    monkeypatch.setattr(order, "MEMORY", 500_000)
    tracemalloc.start()
    try:
        scan = table.scan(filter=col("a:x") >= "", index="x", reverse=True)
        assert [int(row[:5]) for row, _ in scan] == list(range(3999, -1, -1))
        assert tracemalloc.get_traced_memory()[1] < 2_000_000  # the keys are twice that
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("columns", [["a:x"], ["a:x", "a:y"]])
def test_overwritten_entries_do_not_pile_up(db, columns):
    table = db.create_table("t", ["a"])
    table.create_index("i", columns)
    for turn in range(30):
        table.put_many((key(n), {"a:x": key(turn), "a:y": key(turn)}) for n in range(50))
        table.flush()
        assert len(entries(table, "i")) <= 50 * 5 ** len(columns)
    table.compact(major=True)
    assert len(entries(table, "i")) == 50


def test_scans_stay_exact_beside_writes_and_clean_ups(tmp_path):
    """Each batch moves the one red row, so every snapshot has exactly one."""
    with lsmkv.open(tmp_path) as db:
        table = db.create_table("t", ["a"], memstore_flushsize=32 << 10)
        table.create_index("color", ["a:color", "a:turn"])
        table.put(key(0), {"a:color": "red"})

        def move():
            for turn in range(600):
                with table.batch() as batch:
                    batch.put(key(turn % 20), {"a:color": "blue"})
                    batch.put(key((turn + 1) % 20), {"a:color": "red", "a:turn": key(turn)})
                if turn % 200 == 199:
                    table.compact(major=True)

        with ThreadPoolExecutor() as pool:
            moving = pool.submit(move)
            while not wait([moving], timeout=0.001).done:
                assert table.count(filter=RED, index="color") == 1
            moving.result()
        assert rows(table.scan(filter=RED, index="color")) == [key(0)]


def test_expired_entries_go_with_no_write(tmp_path, clock):
    with lsmkv.open(tmp_path, clock=clock) as db:
        table = db.create_table("t", {"a": {"ttl": 10}})
        table.create_index("city", "a:city")
        table.put_many(map(person, range(100)))
        table.flush()
        assert len(entries(table, "city")) == 100
        clock.now += 60_000
        eventually(lambda: entries(table, "city") == [])


def test_a_program_that_is_never_open_for_long_cleans_up_too(tmp_path):
    for turn in range(12):
        with lsmkv.open(tmp_path) as db:
            table = db.create_table("t", ["a"], exist_ok=True)
            table.create_index("x", "a:x", exist_ok=True)
            assert len(entries(table, "x")) <= 250
            table.put_many((key(n), {"a:x": key(turn)}) for n in range(50))


def test_stale_entries_under_one_value_go_once_scans_trip_on_them(db):
    table = db.create_table("t", ["a"])
    table.create_index("state", "a:state")
    table.put_many((key(n), {"a:state": "pending"}) for n in range(1900, 2001))
    table.put_many((key(n), {"a:state": "done"}) for n in range(2000))
    table.flush()
    assert len(entries(table, "state")) == 2101
    for _ in range(40):
        assert rows(table.scan(filter=col("a:state") == "pending")) == [key(2000)]
    assert len(entries(table, "state")) == 2001


def test_a_sparse_index_is_cleaned_without_reading_the_table(db, monkeypatch):
    table = db.create_table("t", ["a"])
    table.put_many(map(person, range(1000)))
    table.create_index("color", "a:color")
    monkeypatch.delattr(build.Deriver, "for_table")
    for color in ("green", "blue", "red"):
        table.put(key(7), {"a:color": color})
    table.flush()
    assert entries(table, "color") == [b"red\0\2\0\0" + key(7)]
