"""Tables, namespaces, schemas and upkeep."""

import time

import pytest

import lsmkv
from lsmkv import FamilySchema, keys
from tests.api.conftest import FOLDERS, in_a_folder


def starts(table):
    return [region.start for region in table.regions()]


def test_a_table_is_created_listed_and_dropped(db, name):
    table = db.create_table(name, ["b", "a"])
    table.put("r", {"a:x": "1"})
    assert isinstance(table, lsmkv.Table)
    assert table.name == name
    assert list(table.families()) == ["a", "b"]
    assert db.table(name).get("r") == {b"a:x": b"1"}
    assert name in db.tables()
    assert db.tables() == sorted(db.tables())

    db.drop_table(name)
    assert name not in db.tables()
    assert db.create_table(name, ["a"]).count() == 0


def test_a_dropped_tables_handle_says_so(db, name, flush):
    table = db.create_table(name, ["a"])
    table.put(b"r", {b"a:x": b"1"})
    db.drop_table(name)
    for call in (
        lambda: table.get(b"r"),
        lambda: table.put(b"r", {b"a:x": b"1"}),
        lambda: table.put_many([(b"r", {b"a:x": b"1"})]),
        lambda: table.increment(b"r", b"a:n"),
        table.scan,
        table.count,
        lambda: flush(table),
        table.truncate,
        table.regions,
    ):
        with pytest.raises(lsmkv.NoSuchTableError, match=name):
            call()


@pytest.mark.parametrize(
    "call", ["table", "drop_table", "enable_table", "disable_table", "is_table_enabled"]
)
def test_a_missing_table_is_named(db, name, call):
    with pytest.raises(lsmkv.NoSuchTableError, match=name):
        getattr(db, call)(name)


def test_exist_ok_accepts_a_table_that_has_what_was_asked_for(db, name):
    db.create_table(name, {"a": {"versions": 3}, "b": None}, exist_ok=True).put("r", {"a:x": "1"})
    with pytest.raises(lsmkv.TableExistsError, match=name):
        db.create_table(name, ["a", "b"])
    with pytest.raises(lsmkv.TableExistsError, match="'c'"):
        db.create_table(name, ["a", "c"], exist_ok=True)
    with pytest.raises(lsmkv.TableExistsError, match="versions"):
        db.create_table(name, {"a": {"versions": 1}}, exist_ok=True)

    for families in (["a"], {"a": {"versions": 3}, "b": {}}):
        assert db.create_table(name, families, exist_ok=True).get("r") == {b"a:x": b"1"}


def test_family_options_have_defaults_and_are_kept(db, name):
    options = {
        "versions": 5,
        "min_versions": 2,
        "ttl": 3600,
        "keep_deleted_cells": "ttl",
        "new_version_behavior": True,
        "compression": "gz",
        "blocksize": 4096,
        "bloomfilter": "rowprefix_fixed_length",
        "prefix_length": 4,
        "is_mob": True,
        "mob_threshold": 10,
    }
    db.create_table(name, {"plain": None, "tuned": options})
    plain, tuned = db.table(name).families().values()

    assert {option: getattr(tuned, option) for option in options} == options
    assert isinstance(plain, FamilySchema)
    assert (plain.versions, plain.min_versions, plain.ttl) == (1, 0, 2**31 - 1)
    assert (plain.keep_deleted_cells, plain.new_version_behavior) == (False, False)
    assert (plain.compression, plain.bloomfilter) == ("snappy", "row")
    assert (plain.is_mob, plain.mob_threshold) == (False, 102_400)


def test_alter_keeps_what_it_does_not_mention(db, name):
    table = db.create_table(
        name, {"a": {"versions": 3}, "b": {}, "old": {}}, max_filesize=1 << 30, splits=["m"]
    )
    table.put("r", {"a:x": "1", "b:x": "1", "old:x": "1"})
    table.alter({"a": {"ttl": 3600}, "new": None}, drop=["old"], compaction_enabled=False)
    table.put("r", {"new:x": "2"})

    for handle in (table, db.table(name)):
        assert handle.families() == {
            "a": FamilySchema(versions=3, ttl=3600),
            "b": FamilySchema(),
            "new": FamilySchema(),
        }
        assert handle.options() == lsmkv.TableOptions(
            max_filesize=1 << 30, compaction_enabled=False
        )
        assert handle.get("r") == {b"a:x": b"1", b"b:x": b"1", b"new:x": b"2"}
        assert starts(handle) == [b"", b"m"]


def test_a_dropped_family_is_refused_and_comes_back_empty(db, name):
    table = db.create_table(name, ["a", "b"])
    table.put(b"r", {b"a:x": b"1", b"b:x": b"1"})
    table.alter(drop="b")
    with pytest.raises(lsmkv.NoSuchFamilyError):
        table.put(b"r", {b"a:x": b"2", b"b:x": b"2"})
    table.alter(["b"])
    assert table.get("r") == {b"a:x": b"1"}


def test_truncate_keeps_the_schema_and_the_split_points(db, name, backend, flush):
    table = db.create_table(name, {"a": {"versions": 2}}, splits=["m"])
    table.put("flushed", {"a:x": "1"})
    flush(table)
    table.put("recent", {"a:x": "1"})
    table.truncate()

    assert list(table.scan_cells(raw=backend in FOLDERS)) == []
    assert (table.families()["a"].versions, starts(table)) == (2, [b"", b"m"])
    table.put("recent", {"a:y": "2"}, timestamp=1)
    assert list(table.scan()) == [(b"recent", {b"a:y": b"2"})]


def test_truncate_can_leave_one_region(db, name):
    table = db.create_table(name, ["a"], splits=["g", "m"])
    table.put("z", {"a:x": "1"})
    table.truncate(keep_splits=False)

    assert (list(table.scan()), starts(table)) == ([], [b""])
    table.put("z", {"a:y": "2"})
    assert list(table.scan()) == [(b"z", {b"a:y": b"2"})]


def test_regions_tile_the_keys(db, name):
    table = db.create_table(name, ["a"], splits=reversed(keys.hex_splits(4)))
    points = [b"40000000", b"80000000", b"c0000000"]
    regions = table.regions()
    assert [(r.start, r.stop) for r in regions] == list(zip([b"", *points], [*points, b""]))
    assert all(isinstance(region, lsmkv.RegionInfo) for region in regions)
    assert all(min(r.size, r.reads, r.writes) >= 0 for r in regions)


@in_a_folder
def test_split_and_merge_move_no_row(db, name):
    table = db.create_table(name, ["a"])
    rows = [(b"%02d" % n, {b"a:x": b"%d" % n}) for n in range(40)]
    table.put_many(rows)

    table.split("20")
    assert (starts(table), list(table.scan())) == ([b"", b"20"], rows)
    table.compact(major=True)
    table.merge("", "20")
    assert (starts(table), list(table.scan())) == ([b""], rows)


@in_a_folder
def test_split_without_a_key_divides_the_rows(db, name):
    table = db.create_table(name, {"a": {"blocksize": 1024}})
    table.put_many((b"%03d" % n, {b"a:x": b"v" * 100}) for n in range(300))
    table.split()
    _, middle = starts(table)
    assert 100 <= table.count(stop=middle) <= 200
    assert table.count() == 300


@in_a_folder
def test_a_bad_split_or_merge_changes_no_region(db, name):
    table = db.create_table(name, ["a"], splits=["g", "p"])
    for call, arguments in [
        (table.split, ["g"]),
        (table.split, [""]),
        (table.merge, ["", "p"]),
        (table.merge, ["g", "g"]),
        (table.merge, ["g", "h"]),
    ]:
        with pytest.raises(ValueError):
            call(*arguments)
    with pytest.raises(TypeError):
        table.split(5)
    assert starts(table) == [b"", b"g", b"p"]


@in_a_folder
def test_a_flush_drops_hidden_puts_and_a_major_compaction_drops_markers(db, name):
    table = db.create_table(name, ["a"])
    table.put("r", {"a:x": "hidden", "a:y": "kept"}, timestamp=1)
    table.delete("r", "a:x", timestamp=5)

    def raw():
        return [(cell.column, cell.type) for cell in table.cells("r", raw=True)]

    table.flush()
    assert raw() == [(b"a:x", "DeleteColumn"), (b"a:y", "Put")]
    table.compact(major=True)
    assert raw() == [(b"a:y", "Put")]
    table.put("r", {"a:x": "visible now"}, timestamp=2)
    table.flush()
    table.compact()
    assert table.get("r") == {b"a:x": b"visible now", b"a:y": b"kept"}


def test_a_table_is_disabled_and_enabled(db, name):
    table = db.create_table(name, ["a"])
    table.put("r", {"a:x": "1"})
    assert db.is_table_enabled(name) is True
    db.disable_table(name)
    assert db.is_table_enabled(name) is False
    assert name in db.tables()
    db.enable_table(name)
    assert db.is_table_enabled(name) is True
    assert table.get("r") == {b"a:x": b"1"}
    db.disable_table(name)
    db.drop_table(name)
    assert name not in db.tables()


def test_a_namespace_holds_tables_and_is_dropped_when_empty(db, name):
    db.create_namespace(name)
    assert {"default", "hbase", name} <= set(db.namespaces())
    assert db.namespaces() == sorted(db.namespaces())
    db.create_table(f"{name}:{name}", ["a"]).put("r", {"a:x": "1"})
    assert db.create_table(f"default:{name}", ["a"]).count() == 0
    assert {name, f"{name}:{name}"} <= set(db.tables())
    assert db.table(f"default:{name}").name == name

    for call, namespace in [
        (db.create_namespace, name),
        (db.create_namespace, "a-b"),
        (db.drop_namespace, name),
        (db.drop_namespace, name + "absent"),
        (db.drop_namespace, "default"),
        (db.drop_namespace, "hbase"),
    ]:
        with pytest.raises(ValueError, match=namespace):
            call(namespace)

    db.drop_table(f"{name}:{name}")
    db.drop_namespace(name)
    assert name not in db.namespaces()


def test_names_may_hold_what_hbase_allows(db, name):
    table = db.create_table(f"_{name}-1.é", ["f é-.", "F" * 127])
    table.put("r", {"f é-.:x": "1", "F" * 127 + ":": "2"})
    assert list(db.table(f"_{name}-1.é").get("r").values()) == [b"2", b"1"]


def test_sync_and_stats(new_target, backend, db, table):
    if backend in FOLDERS:
        assert db.sync() is None
    with lsmkv.open(new_target(), durability="fsync_wal") as durable:
        assert durable.sync() is None
    assert isinstance(db.stats(), dict)
    assert isinstance(table.stats(), dict)


def test_data_and_schema_outlast_the_handle(new_target, name):
    target, now = new_target(), int(time.time() * 1000)
    with lsmkv.open(target) as db:
        table = db.create_table(name, {"a": {"versions": 2}}, splits=["m"])
        table.put("r", {"a:x": "1"}, timestamp=now)
    with lsmkv.open(str(target)) as db:
        table = db.table(name)
        assert table.cells("r") == [lsmkv.Cell(b"r", b"a:x", now, b"1")]
        assert (table.families()["a"].versions, starts(table)) == (2, [b"", b"m"])
        db.drop_table(name)
