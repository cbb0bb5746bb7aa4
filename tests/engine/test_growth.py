"""A change costs what it changes, whatever else the database holds. Work is counted, not timed."""

import sys
from collections import Counter
from contextlib import contextmanager
from itertools import count

import pytest
from msgspec.structs import replace

from lsmkv._engine.storage.manifest import MobMeta, log
from lsmkv._engine.storage.manifest.edits import PutMobs, put_store
from lsmkv._engine.system.maps import changed
from tests.conftest import first
from tests.crash.harness import blank, open_database, settings
from tests.crash.workloads import WITH_MOB


def crowd(db, kind, size):
    """Table "t" beside so many regions, tables or MOB files. The last are only in the manifest."""
    splits = [b"z%07d" % n for n in range(size if kind == "regions" else 0)]
    table = db.create_table("t", WITH_MOB, splits=splits, memstore_flushsize=4096)
    for n in range(size if kind == "tables" else 0):
        db.create_table(f"other{n}", {"a": {}})
    table.put("a", {"a:x": "1", "o:x": "small"})
    table.flush()
    if kind == "MOB files":
        engine, meta = db.engine, db.engine.manifest.tables["t"]
        mobs = [MobMeta(engine.allocate(), "o", 64 << 20, 0) for _ in range(size)]
        store = meta.store(b"", family := meta.families["o"].id)
        refs = {mob.number: mob.size for mob in mobs}
        file = replace(store.files[0], mob_bytes=refs, mob_total=size << 26, rows=size << 10)
        store = replace(store, files=(file,))
        engine.edit(PutMobs("t", tuple(mobs)), put_store(meta, b"", family, store))
    return table


def operations(table):
    def flush():
        table.put(b"a%d" % next(numbers), {"a:x": "1"})
        table.flush()  # and every few of these make a compaction due

    def new_mob_file():
        for family in list(table._engine.open_mobs):
            table._engine.seal_mob(family)
        table.put(b"a%d" % next(numbers), {"o:x": bytes(100)})

    numbers = count()
    return flush, new_mob_file


@contextmanager
def counting(work):
    """Lines of Python."""

    def trace(frame, event, _):
        work.append(1)
        return trace

    tracer = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(tracer)


def costs(kind, size):
    """The lines and the manifest's bytes for each operation, and the lines of a refresh."""
    disk, found = blank().disk, []
    with open_database(disk, settings()) as db:
        table = crowd(db, "regions" if kind == "MOB files" and not size else kind, size)
        replica = kind != "MOB files" and open_database(disk, settings(read_only=True))
        for operation in operations(table):
            rounds = []
            for _ in range(7):
                lines, refreshed, before = [], [], db.engine.manifest_log.end
                with counting(lines):
                    operation()
                with counting(refreshed):
                    replica and replica.refresh()
                rounds.append((len(lines), db.engine.manifest_log.end - before, len(refreshed)))
            # The first rounds look at the crowd itself, and one may save the counters.
            found += [sorted(each)[-2] for each in zip(*rounds[1:])]
        assert table.stats()["compactions"]
        db.engine.shut("its MOB files may be made up")
    return found


@pytest.mark.parametrize(
    ("kind", "size"), first(1, [("regions", 2000), ("tables", 200), ("MOB files", 20_000)])
)
def test_a_commit_and_a_refresh_cost_the_same_in_a_crowd(kind, size, monkeypatch):
    monkeypatch.setattr(log, "MIN_GROWTH", 1 << 30)
    for alone, crowded in zip(costs(kind, 0), costs(kind, size), strict=True):
        assert crowded <= 1.3 * alone


def test_work_on_every_region_is_linear():
    def cost(size):
        with open_database(blank().disk, settings()) as db, counting(lines := []):
            rows = [b"%05d" % n for n in range(size)]
            table = db.create_table("t", ["a"], splits=rows[1:])
            table.put_many((row, {"a:x": "1"}) for row in rows)
            table.flush()
            table.compact(major=True)
            for row in rows:
                table.split(row + b"+")
        return len(lines)

    assert cost(100) < 5.5 * cost(20)


def test_a_large_mapping_changes_without_disturbing_its_older_versions():
    plain = {n: n for n in range(3000)}
    old = changed(plain)
    new = changed(old, {5: "five", 9000: "new"}, [6, 7, 8000])
    assert (dict(old), len(old)) == (plain, 3000)
    assert dict(new) == {k: v for k, v in plain.items() if k not in (6, 7)} | {
        5: "five",
        9000: "new",
    }
    assert len(new) == 2999


DROPS = {
    "table": lambda db: db.drop_table("t"),
    "rows": lambda db: db.table("t").truncate(),
    "snapshot": lambda db: db.delete_snapshot("s"),
}


@pytest.mark.parametrize("what", first(1, list(DROPS)))
def test_dropping_many_mob_files_is_linear_and_keeps_no_writer_waiting(what, monkeypatch):
    def cost(size):
        def trace(frame, event, _):
            lines[engine.lock._is_owned()] += 1
            return trace

        with open_database(blank().disk, settings()) as db:
            crowd(db, "MOB files", size)
            engine, lines, deleted = db.engine, Counter(), set()
            names = {mob.name for mob in engine.manifest.tables["t"].mobs.values()}
            monkeypatch.setattr(engine.folder, "delete", deleted.add)
            if what == "snapshot":
                db.snapshot("t", "s")
                db.drop_table("t")
                assert not names & deleted
            tracer = sys.gettrace()
            sys.settrace(trace)
            try:
                DROPS[what](db)
            finally:
                sys.settrace(tracer)
            assert names <= deleted
        return lines[True], lines[False] / size

    monkeypatch.setattr(log, "MIN_GROWTH", 1 << 30)
    (locked, for_each), (locked_of_more, for_each_of_more) = cost(1500), cost(6000)
    assert locked_of_more <= 1.1 * locked
    assert for_each_of_more <= 1.1 * for_each < 100


def test_a_replica_keeps_the_many_mob_files_of_a_dropped_table(monkeypatch):
    disk, deleted = blank().disk, set()
    with open_database(disk, settings()) as db:
        crowd(db, "MOB files", 1500)
        names = {mob.name for mob in db.engine.manifest.tables["t"].mobs.values()}
        monkeypatch.setattr(db.engine.folder, "delete", deleted.add)
        monkeypatch.setattr("lsmkv._engine.recovery.replica.require_files", lambda *_: None)
        with open_database(disk, settings(read_only=True)):
            db.drop_table("t")
            assert not names & deleted
        db.sync()
        assert names <= deleted
