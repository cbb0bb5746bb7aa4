"""Threads share handles while flushes, compactions and splits run in the background."""

import itertools
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import lsmkv
from lsmkv._engine.compaction.flush import flush
from tests.conftest import quick
from tests.engine.helpers import noise

ROWS = [b"%c" % letter for letter in b"aeimquy"]


@pytest.fixture(autouse=True)
def switch_often():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(2e-4)
    yield
    sys.setswitchinterval(interval)


@pytest.fixture
def db(tmp_path):
    with lsmkv.open(tmp_path, memstore_size=64 << 10, block_cache_size=32 << 10) as database:
        yield database


def small_table(db, families="abo"):
    options = {f: {"blocksize": 1024, "is_mob": f == "o", "mob_threshold": 150} for f in families}
    return db.create_table(
        "t", options, splits=["h", "p"], max_filesize=4096, memstore_flushsize=8192
    )


def race(writers, readers=()):
    """Run each writer once, and each reader again and again until the writers are done."""
    done = threading.Event()

    def repeat(reader):
        while not done.wait(0.002):  # readers that never pause would starve the disk's threads
            reader()
        reader()

    with ThreadPoolExecutor(len(writers) + len(readers)) as pool:
        reading = [pool.submit(repeat, reader) for reader in readers]
        try:
            results = list(pool.map(lambda writer: writer(), writers))
        finally:
            done.set()
    for future in reading:
        future.result()
    return results


def whole(families, mark):
    """A row whose cells all hold one value, which is big enough for a MOB file."""
    value = noise(mark, 200)
    return {b"%c:%d" % (family, n): value for family in families.encode() for n in range(2)}


@pytest.mark.parametrize("families", quick(["a", "ab", "abo"], "a", "abo"))
def test_no_reader_sees_half_a_row(db, families):
    table = small_table(db, families)

    def write(first):
        for mark, row in zip(range(first, first + 150), itertools.cycle(ROWS)):
            if mark % 50 == 0:
                table.delete(row)
            elif mark % 3 == 0:
                table.put_many([(row, whole(families, mark))])
            else:
                table.put(row, whole(families, mark))

    def check(rows):
        for data in filter(None, rows):
            assert len(data) == 2 * len(families)
            assert len(set(data.values())) == 1

    race(
        [lambda: write(0), lambda: write(1000)],
        [
            lambda: check(map(table.get, ROWS)),
            lambda: check(data for _, data in table.scan()),
            lambda: check({c.column: c.value for c in table.cells(row)} for row in ROWS),
        ],
    )


@pytest.mark.parametrize("families", quick(["a", "abo"], "a"))
def test_no_reader_sees_half_a_batch(db, families):
    table = small_table(db, families)

    def write(first, count=25):
        for mark in range(first, first + count):
            with table.batch() as batch:
                for row in ROWS:
                    if mark % 5 == 4:
                        batch.delete(row)
                    batch.put(row, whole(families, mark))

    def check(rows):
        assert rows == [rows[0]] * len(ROWS)
        assert len(rows[0]) == 2 * len(families)

    def check_count():
        assert table.count() == len(ROWS)

    write(0, count=1)
    race(
        [lambda: write(0), lambda: write(1000)],
        [
            lambda: check(table.get_many(ROWS)),
            lambda: check([data for _, data in table.scan()]),
            lambda: check([data for _, data in table.scan(reverse=True)]),
            check_count,
        ],
    )


def test_a_write_that_has_returned_is_seen_while_regions_change(db):
    table = small_table(db, "a")
    written = []

    def write():
        for n in range(300):
            row = noise(n, 4)
            table.put(row, {b"a:x": row * 20})
            written.append(row)

    def read():
        known = written[:]
        for row in known[-5:] + known[::100]:
            assert table.get(row) == {b"a:x": row * 20}
        found = [row for row, _ in table.scan()]
        assert found == sorted({*found, *known})

    def upkeep():
        for major in (False, True, False, True):
            table.flush()
            table.compact(major)
            table.split()

    race([write, upkeep], [read])
    assert table.count() == 300
    assert len(table.regions()) > 3


@pytest.mark.parametrize("durability", ["sync_wal", "fsync_wal"])
def test_increments_add_up(tmp_path, durability):
    with lsmkv.open(tmp_path, durability=durability) as db:
        table = small_table(db)

        def count():
            seen = []
            for n in range(100):
                seen.append(table.increment(b"counter", b"a:n"))
                table.put(b"counter", {b"a:filler": noise(n, 200)})
            return seen

        results = race([count] * 4)
    assert sorted(itertools.chain(*results)) == list(range(1, 401))
    with lsmkv.open(tmp_path) as db:
        assert db.table("t").increment(b"counter", b"a:n", 0) == 400


def test_appends_all_arrive(db):
    table = small_table(db)
    letters = [b"a", b"b", b"c"]
    race([lambda x=x: [table.append(b"r", b"o:log", x) for _ in range(100)] for x in letters])
    assert sorted(table.get(b"r")[b"o:log"]) == sorted(b"abc" * 100)


def test_check_and_put_has_one_winner(db):
    table = small_table(db)
    rows = [b"%03d" % n for n in range(150)]

    def claim(name):
        return {row: name for row in rows if table.check_and_put(row, "a:by", None, {"a:by": name})}

    claims = race([lambda name=name: claim(name) for name in (b"ann", b"bob", b"cy")])
    winners = sorted(pair for claimed in claims for pair in claimed.items())
    assert winners == [(row, data[b"a:by"]) for row, data in table.scan()]
    assert len(winners) == len(rows)


def test_close_lets_each_writer_finish_or_refuses_it(tmp_path):
    db = lsmkv.open(tmp_path, memstore_size=16 << 10)
    table = small_table(db)
    started = threading.Event()

    def write(name):
        for n in itertools.count():
            try:
                table.put(b"%s%05d" % (name, n), {b"a:x": b"v" * 100})
            except lsmkv.ClosedError:
                return n
            if n == 100:
                started.set()

    def close():
        started.wait(60)
        db.close()

    first, second, _ = race([lambda: write(b"a"), lambda: write(b"z"), close])
    with lsmkv.open(tmp_path) as db:
        assert [db.table("t").count(prefix=name) for name in "az"] == [first, second]


@pytest.mark.parametrize("call", [lambda t: t.flush(), lambda t: t.merge("", "m")])
def test_a_flush_sees_the_stores_whose_views_a_compaction_is_replacing(tmp_path, monkeypatch, call):
    """A merge that skipped its flush would take one region's newer writes for flushed."""
    with lsmkv.open(tmp_path, background=False) as db:
        table = db.create_table("t", ["a"], splits=["m"])
        table.put("a", {"a:x": "old"})
        table.flush()
        table.put("a", {"a:x": "new"})
        table.put("z", {"a:x": "new"})
        flush(db.engine, "", lambda store: store.start == b"m")
        views, midway, account = db.engine.views, threading.Event(), db.engine.views._account

        def slowly(old, new):
            account(old, ())
            if not midway.is_set():
                midway.set()
                time.sleep(0.2)
            account((), new)

        monkeypatch.setattr(views, "_account", slowly)
        compaction = threading.Thread(target=table.compact, args=[True])
        compaction.start()
        midway.wait()
        call(table)
        compaction.join()
        assert not views.dirty_stores()
        assert [data[b"a:x"] for _, data in table.scan()] == [b"new", b"new"]
