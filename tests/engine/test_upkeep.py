"""Merges, splits and changes of schema, with what they leave for later."""

import os
import sys
from contextlib import suppress

import pytest

import lsmkv
from lsmkv._engine.compaction import policy
from lsmkv._engine.mvcc.write_order import WriteOrder
from tests.engine.helpers import folder_size, noise


@pytest.mark.parametrize("family", [{}, {"new_version_behavior": True}])
@pytest.mark.parametrize("work", ["minor", "evacuation"])
def test_a_compaction_after_a_merge_undoes_no_delete(tmp_path, clock, family, work):
    """The lower region flushes between the upper one's delete and the flush of that delete."""
    family = family | {"is_mob": work == "evacuation", "mob_threshold": 100}
    with lsmkv.open(tmp_path, background=False, clock=clock) as db:
        table = db.create_table(
            "t", {"a": family}, splits=["m"], memstore_flushsize=4096, compaction_enabled=False
        )
        for row in ("x", "y"):
            table.put(row, {"a:v": "1"})
            table.put("w", {"a:" + row: noise(0, 1000), "a:v": noise(0, 1000 * (row == "x"))})
            table.flush()
        table.delete("x")
        table.put("b", {"a:v": noise(1, 5000)})
        table.put("z", {f"a:{n}": noise(n, 90) for n in range(3000)})
        table.merge("", "m")
        before = dict(table.scan())
        assert list(before) == [b"b", b"w", b"y", b"z"]
        if work == "minor":
            table.compact()
        else:
            maintenance, slot = db.scheduler.maintenance, db.engine.slot("t")
            mobs = set(slot.view.mobs)
            key = next(slot.view.stores()).key
            assert maintenance.compactor.compact(key, lambda s, _: policy.evacuation(s.meta, mobs))
        assert dict(table.scan()) == before
        assert db.check().ok


@pytest.mark.parametrize("way", ["truncate", "drop_table", "drop_family", "restore"])
@pytest.mark.parametrize("bystander", [False, True])
def test_the_log_of_discarded_writes_does_not_pile_up(tmp_path, way, bystander):
    budget = 64 << 10
    with lsmkv.open(tmp_path, background=False, memstore_size=budget) as db:
        other, table = db.create_table("other", ["a"]), db.create_table("t", ["a", "b"])
        db.snapshot("t", "empty")
        for n in range(12):
            if bystander:
                other.put(b"%d" % n, {"a:v": "kept"})
            table.put("r", {"a:v": bytes(30_000)})
            if way == "truncate":
                table.truncate()
            elif way == "drop_table":
                db.drop_table("t")
                table = db.create_table("t", ["a"])
            elif way == "drop_family":
                table.alter(drop="a")
                table.alter(["a"])
            else:
                db.restore_snapshot("empty")
            assert folder_size(tmp_path) < 4 * budget
        with lsmkv.open(tmp_path, read_only=True) as replica:
            assert replica.table("other").count() == 12 * bystander
            assert replica.table("t").count() == 0


def test_flushes_of_one_table_do_not_pile_up_logs_behind_another(tmp_path):
    with lsmkv.open(tmp_path, background=False, memstore_size=64 << 10) as db:
        db.create_table("other", ["a"]).put("r", {"a:v": "kept"})
        table = db.create_table("t", ["a"], compaction_enabled=False)
        for _ in range(10):
            table.put("r", {"a:v": bytes(30_000)})
            table.flush()
        assert sum(log.stat().st_size for log in tmp_path.glob("*.log")) < 3 * (64 << 10)


def test_a_program_that_is_never_open_for_long_gets_mob_space_back(tmp_path, monkeypatch):
    monkeypatch.setattr("lsmkv._engine.background.maintenance._CHEAP", 5000)
    monkeypatch.setattr("lsmkv._engine.background.scheduler.Scheduler.start", lambda _: None)
    with lsmkv.open(tmp_path) as db:
        table = db.create_table("t", {"o": {"is_mob": True, "mob_threshold": 100}})
        table.put_many((b"%d" % n, {"o:v": noise(n, 10_000)}) for n in range(30))
    with lsmkv.open(tmp_path) as db:
        for n in range(3, 30):
            db.table("t").delete(b"%d" % n)
    assert folder_size(tmp_path) < 40_000
    with lsmkv.open(tmp_path, read_only=True) as db:
        expected = {b"%d" % n: {b"o:v": noise(n, 10_000)} for n in range(3)}
        assert dict(db.table("t").scan()) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("way", ["truncate", "compact"])
def test_no_deleted_file_stays_open(db, tmp_path, way):
    table = db.create_table("t", {"o": {"is_mob": True, "mob_threshold": 100}})
    table.put("r", {"o:v": bytes(1000)})
    table.flush()
    table.delete("r")
    table.truncate() if way == "truncate" else table.compact(major=True)
    held = []
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(FileNotFoundError):
            held.append(os.readlink(f"/proc/self/fd/{descriptor}"))
    ours = [path for path in held if path.startswith(str(tmp_path))]
    assert ours and not [path for path in ours if path.endswith("(deleted)")]


@pytest.mark.parametrize(("key", "columns"), [(30_000, 1), (1, 5000)])
def test_put_many_streams_rows_whose_size_is_not_in_their_values(db, key, columns):
    table, data = db.create_table("t", ["a"]), {b"a:%d" % n: b"" for n in range(columns)}

    def rows():
        for n in range(100):
            if table.exists(b"0" * key):
                return
            yield b"%d" % n * (key if n < 10 else key // 2 + 1), data

    assert table.put_many(rows()) < 100


def test_a_split_that_meets_damage_stops_no_write(tmp_path):
    rows = [b"%03d" % n for n in range(100)]
    with lsmkv.open(tmp_path, background=False) as db:
        table = db.create_table("t", ["a", "b"], max_filesize=50_000)
        table.put_many((row, {"b:v": "x"}) for row in rows)
    (file,) = tmp_path.glob("*.hfile")
    data = file.read_bytes()
    file.write_bytes(data[:40] + b"????" + data[44:])
    with lsmkv.open(tmp_path, background=False) as db:
        table = db.table("t")
        table.put_many((row, {"a:v": noise(row, 1000)}) for row in rows)
        table.flush()
        table.put("z", {"a:v": "1"})
        assert table.count(columns="a") == 101
        with pytest.raises(lsmkv.CorruptionError, match=file.name):
            table.split("050")


def test_a_busy_column_is_not_replayed_whole_after_one_delete(db, monkeypatch):
    table = db.create_table("t", {"a": {"new_version_behavior": True}})
    table.delete("r")
    for n in range(1, 500):
        table.put("r", {"a:v": str(n)}, timestamp=2**62 + n)
    fate, judged = WriteOrder.fate, []
    monkeypatch.setattr(WriteOrder, "fate", lambda *a: judged.append(a[1]) or fate(*a))
    assert table.get("r") == {b"a:v": b"499"}
    assert 0 < len(judged) < 20
    table.delete_version("r", "a:v")
    assert table.get("r") == {}  # the version before it was pushed out for good


def test_names_of_a_subclass_of_bytes(db):
    class Name(bytes):
        pass

    table = db.create_table("t", ["a"])
    table.put("r", {b"a:v": b"1"})
    table.put("s", {Name(b"a:v"): b"2"})
    table.put_many([("t", {Name(b"a:v"): b"3"})])
    assert [data for _, data in table.scan()] == [{b"a:v": b"%d" % n} for n in (1, 2, 3)]


def test_put_many_of_a_dict_says_what_to_pass(db):
    with pytest.raises(ValueError, match=r"pair \(row, data\).*items\(\).*the 0 rows"):
        db.create_table("t", ["a"]).put_many({b"row": {"a:v": "1"}})


def test_a_snapshot_named_in_bytes(db):
    db.create_table("t", ["a"])
    db.snapshot("t", b"s")
    assert db.snapshot_info(b"s").name == "s"
    db.delete_snapshot(b"s")
    assert db.snapshots() == []


def test_dropped_families_stay_in_the_sums_and_leave_nothing_else(tmp_path):
    with lsmkv.open(tmp_path, background=False) as db:
        for _ in range(3):
            table = db.create_table("t", ["a", "b"])
            table.put("r", {"a:x": "1", "b:x": "1"})
            table.alter(drop=["b"])
            db.drop_table("t")
        assert db.stats()["flushes"] == 6
        assert len(db.engine.views.counters) == 1
    with lsmkv.open(tmp_path, read_only=True) as db:
        assert db.stats()["flushes"] == 6
