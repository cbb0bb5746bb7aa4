"""Building an index in a folder, and cleaning it up."""

import errno
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, wait
from random import Random

import pytest

import lsmkv
from lsmkv import col
from lsmkv._engine import Settings, open_folder
from lsmkv._engine.index import build
from lsmkv._engine.system.memfs import CHANGES, Fault, MemoryFileSystem
from lsmkv._index import order
from tests.conftest import first, quick
from tests.engine.helpers import eventually
from tests.index.helpers import CITY, RED, assert_covered, colored, entries, key, person, rows


@pytest.fixture
def table(db):
    return colored(db)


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

        def after_some_writes(self, sources, real=build.EntrySorter._write):
            while counts.acquire(blocking=False):
                pass
            assert all(counts.acquire(timeout=60) for _ in range(50))
            return real(self, sources)

        changes = [("a:city", "c3"), ("a:city", "c4"), ("a:age", "00"), ("a:age", "99")]
        writer = threading.Thread(target=write)
        writer.start()
        try:
            with monkeypatch.context() as patch:
                patch.setattr(build.EntrySorter, "_write", after_some_writes)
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
    """The action runs on another thread, since the builder's own would be refused as re-entry."""
    sort = build.EntrySorter.sort

    def then_act(self, batches):
        monkeypatch.setattr(build.EntrySorter, "sort", sort)
        files = sort(self, batches)
        with ThreadPoolExecutor() as other:
            other.submit(action).result()
        return files

    monkeypatch.setattr(build.EntrySorter, "sort", then_act)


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
    runs = build.EntrySorter._batches

    def once_closing(self, keys):
        closer.start()
        eventually(lambda: db.indexer._stopping)
        return runs(self, keys)

    monkeypatch.setattr(build.EntrySorter, "_batches", once_closing)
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


@pytest.mark.parametrize("durability", quick(["skip_wal", "sync_wal"], "sync_wal"))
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
    db.engine.cache.capacity, db.engine.cache.batch_size = 0, 100_000
    monkeypatch.setattr(order, "MEMORY", 500_000)
    tracemalloc.start()
    try:
        scan = table.scan(filter=col("a:x") >= "", index="x", reverse=True)
        assert [int(row[:5]) for row, _ in scan] == list(range(3999, -1, -1))
        assert tracemalloc.get_traced_memory()[1] < 2_000_000  # the keys are twice that
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("columns", first(1, [["a:x"], ["a:x", "a:y"]]))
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


PENDING = col("a:state") == "pending"


def queue(db):
    """One row is pending, and a hundred once were."""
    table = db.create_table("t", ["a"])
    table.create_index("state", "a:state")
    table.put_many((key(n), {"a:state": "pending"}) for n in range(1900, 2001))
    table.put_many((key(n), {"a:state": "done"}) for n in range(2000))
    table.flush()
    return table


def test_stale_entries_under_one_value_go_once_scans_trip_on_them(db):
    table = queue(db)
    assert len(entries(table, "state")) == 2101
    for _ in range(40):
        assert rows(table.scan(filter=PENDING)) == [key(2000)]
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


def test_a_scan_answers_though_the_clean_up_that_it_starts_fails():
    disk = MemoryFileSystem()
    with open_folder("/db", Settings(background=False), disk) as db:
        table = queue(db)
        disk.inject(Fault(0, errno.ENOSPC, CHANGES, forever=True))
        for _ in range(40):
            assert rows(table.scan(filter=PENDING)) == [key(2000)]
        with pytest.raises(lsmkv.StorageError, match="No space left"):
            table.put("r", {"a:state": "pending"})


@pytest.mark.parametrize("column", ["a:color", "a:city"], ids=["sparse", "dense"])
def test_a_major_compaction_replaces_a_damaged_index(tmp_path, column):
    with lsmkv.open(tmp_path, background=False) as db:
        table = db.create_table("t", ["a"])
        table.put_many(map(person, range(50)))  # so that the index is one block
        table.put(key(7), {column: "red"})
        table.flush()
        table.create_index("i", column)
    with max(tmp_path.glob("*.hfile")).open("r+b") as file:
        file.seek(32)
        file.write(b"????")
    with lsmkv.open(tmp_path, background=False) as db:
        table, red = db.table("t"), col(column) == "red"
        with pytest.raises(lsmkv.CorruptionError):
            table.count(filter=red, index="i")
        table.compact(major=True)
        assert rows(table.scan(filter=red, index="i")) == [key(7)]
        assert db.check().ok
