"""Scans hold still while everything under them moves, and old writes do not slow reads for good."""

import errno
import os
import subprocess
import sys
import time

import pytest

import lsmkv
from lsmkv._engine import Settings, open_folder
from lsmkv._engine.mvcc import visibility
from lsmkv._engine.system.memfs import CHANGES, Fault, MemoryFileSystem
from tests.conftest import first, pairs
from tests.pitfalls.support import MOB


def test_old_mob_values_read_under_an_open_scan_and_go_after_it(tmp_path):
    with lsmkv.open(tmp_path, background=False, block_cache_size=0) as db:
        table = db.create_table("t", MOB)
        old = {b"%d" % n: {b"o:x": os.urandom(100)} for n in range(9)}
        table.put_many(old.items())
        files, scan = set(tmp_path.glob("*.mob")), table.scan()
        first = next(scan)
        table.put_many((row, {"o:x": "new" * 100}) for row in old)
        table.compact(major=True)
        assert dict([first, *scan]) == old
        db.sync()
        assert not files & set(tmp_path.glob("*.mob"))


@pytest.mark.parametrize("limit", first(1, [None, 200]))
@pytest.mark.parametrize(("families", "reverse"), pairs([["a"], ["a", "b"]], [False, True]))
def test_flushes_splits_and_merges_between_two_rows(db, families, reverse, limit):
    table = db.create_table("t", {name: {"blocksize": 1024} for name in families}, splits=["050"])
    rows = [(b"%03d" % n, {f"{f}:x".encode(): b"old" * 20 for f in families}) for n in range(120)]
    table.put_many(rows[::2])
    table.flush()
    table.put_many(rows[1::2])
    seen = []
    for row, data in table.scan(reverse=reverse, limit=limit):
        seen.append((row, data))
        if len(seen) % 10 == 1:
            table.put_many((key, {"a:x": "new"}) for key in (b"000", row + b"+", b"119"))
            table.flush()
            table.split(row + b"+")
            table.merge(*(region.start for region in table.regions()[:2]))
    assert seen == (rows[::-1] if reverse else rows)


def test_a_page_that_began_before_a_merge_skips_no_row(db):
    table = db.create_table("t", ["a"], splits=["m"])
    table.put_many((row, {"a:x": "1"}) for row in "an")
    table.flush()
    page = table.scan(limit=5)
    table.merge("", "m")
    table.put("z", {"a:x": "1"})
    assert [row for row, _ in page] == [b"a", b"n"]


@pytest.fixture
def looked_at(monkeypatch):
    """Counts the rows that reads take apart, and the versions that they draw from them."""
    counts = {"rows": 0, "versions": 0}
    visible, newest = visibility.visible, visibility.newest

    def counted(versions):
        for version in versions:
            counts["versions"] += 1
            yield version

    def spy(history, *arguments, **keywords):
        counts["rows"] += 1
        history.columns = ((column, counted(versions)) for column, versions in history.columns)
        return visible(history, *arguments, **keywords)

    def resolved(*arguments):
        counts["rows"] += 1
        return newest(*arguments)

    monkeypatch.setattr(visibility, "newest", resolved)
    monkeypatch.setattr(visibility, "visible", spy)
    return counts


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.long
def test_a_queue_recovers_by_itself(tmp_path, background, looked_at):
    count = 100_000 if background else 10_000
    with lsmkv.open(tmp_path, background=background) as db:
        table = db.create_table("t", ["a"])
        table.put_many((b"%06d" % n, {b"a:x": b"job"}) for n in range(count + 1))
        with table.batch() as batch:
            for n in range(count):
                batch.delete(b"%06d" % n)
        head = [(b"%06d" % count, {b"a:x": b"job"})]
        assert list(table.scan(limit=1)) == head
        for _ in range(1200):
            if next(table.scan_cells(raw=True)).row == head[0][0]:
                break
            time.sleep(0.05)
        looked_at["rows"] = 0
        assert list(table.scan(limit=1)) == head
        assert looked_at["rows"] == 0


def drained_queue(db, deleted=None):
    """One job, behind 1,500 whose rows or `deleted` columns are gone."""
    table = db.create_table("t", ["a"])
    table.put_many((b"%04d" % n, {b"a:x": b"job"}) for n in range(1501))
    with table.batch() as batch:
        for n in range(1500):
            batch.delete(b"%04d" % n, deleted)
    return table


@pytest.mark.parametrize("read", [{"columns": ["a:x"]}, {"filter": lsmkv.col("a:x") == "job"}])
@pytest.mark.parametrize("deleted", [None, ["a:x"]])
def test_a_queue_that_is_read_by_column_recovers_too(tmp_path, read, deleted, looked_at):
    with lsmkv.open(tmp_path, background=False) as db:
        table = drained_queue(db, deleted)
        for _ in range(2):
            looked_at["rows"] = 0
            assert list(table.scan(limit=1, **read)) == [(b"1500", {b"a:x": b"job"})]
        assert looked_at["rows"] <= ("filter" in read)  # which looks up the row that passes


def test_a_scan_of_a_queue_answers_though_the_disk_is_too_full_to_clean_it():
    disk = MemoryFileSystem()
    with open_folder("/db", Settings(background=False), disk) as db:
        table = drained_queue(db)
        disk.inject(Fault(0, errno.ENOSPC, CHANGES, forever=True))
        assert [table.count(), table.count()] == [1, 1]
        with pytest.raises(lsmkv.StorageError, match="No space left"):
            table.put("r", {"a:x": "job"})
        disk.inject(None)
        table.put("r", {"a:x": "job"})
        assert table.count() == 2


def test_rows_that_only_lack_a_column_are_not_taken_for_dead(tmp_path):
    with lsmkv.open(tmp_path, background=False) as db:
        table = db.create_table("t", ["a"])
        table.put_many(((b"%04d" % n, {b"a:x": b"1"}) for n in range(1500)), ttl=3600)
        assert table.count(columns=["a:y"]) == 0
        assert table.stats()["flushes"] == 0


@pytest.mark.parametrize(
    ("family", "count"),
    [({}, 100_000), ({"versions": 3}, 3000), ({"new_version_behavior": True}, 3000)],
)
@pytest.mark.long
def test_a_counter_costs_the_same_however_often_it_was_incremented(db, family, count, looked_at):
    table = db.create_table("t", {"a": family})
    for _ in range(count):
        table.increment("r", "a:n")
    assert looked_at["versions"] < 3 * count
    looked_at["versions"] = 0
    assert table.get("r") == {b"a:n": count.to_bytes(8)}
    assert table.cells("r", versions=1)[0].value == count.to_bytes(8)
    assert looked_at["versions"] < 3


@pytest.mark.parametrize("arguments", [{}, {"limit": 50}, {"columns": ["a"]}, {"reverse": True}])
@pytest.mark.parametrize("taken", [0, 1])
@pytest.mark.parametrize("read", ["scan", "scan_cells"])
def test_a_scan_raises_as_soon_as_its_database_is_closed(db, read, arguments, taken):
    table = db.create_table("t", ["a"])
    table.put_many((b"%02d" % n, {"a:x": "1"}) for n in range(20))
    scan = getattr(table, read)(**arguments)
    for _ in range(taken):
        next(scan)
    db.close()
    with pytest.raises(lsmkv.ClosedError):
        next(scan)


MANY_FILES = """
import lsmkv, os, resource, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))
with lsmkv.open(sys.argv[1], block_cache_size=0) as db:
    families = {"a": {}, "o": {"is_mob": True, "mob_threshold": 10}}
    table = db.create_table("t", families, compaction_enabled=False, memstore_flushsize=4096)
    rows = {b"%03d" % n: {b"a:x": b"1", b"o:x": b"%03d" % n * 1500} for n in range(60)}
    for row, data in rows.items():
        table.put(row, data)
        table.flush()
    assert len(os.listdir(sys.argv[1])) > 180
    assert dict(table.scan()) == rows and table.get_many(rows) == list(rows.values())
    table.compact(major=True)
    assert dict(table.scan()) == rows and db.check().ok
"""


def test_more_files_than_descriptors(tmp_path):
    subprocess.run([sys.executable, "-c", MANY_FILES, tmp_path], check=True)
