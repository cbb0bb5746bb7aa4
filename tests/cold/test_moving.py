"""What moves to cold storage and when, and what comes back."""

from datetime import timedelta

import numpy as np
import pytest

import lsmkv
from tests.cold.helpers import URL, create, fill, local_files, settle
from tests.engine.helpers import eventually, noise, python


def test_move_cold_to_a_disk(open_db, tmp_path):
    db = open_db()
    table = create(db, f"file://{tmp_path}/slow/disk/")
    rows = fill(table)
    (name,) = local_files(db)
    before = (tmp_path / "db" / name).read_bytes()
    table.move_cold()
    assert local_files(db) == []
    assert [file.read_bytes() for file in (tmp_path / "slow/disk").glob("*.mob")] == [before]
    assert dict(table.scan()) == rows
    db.close()
    assert dict(open_db().table("t").scan()) == rows


def test_writes_go_on_in_a_new_file(db, store):
    table = create(db)
    rows = fill(table)
    table.move_cold()
    rows |= fill(table, 5, seed=1)
    assert len(local_files(db)) == len(store.files()) == 1
    assert dict(table.scan()) == rows


def test_older_than_spares_younger_files(db, store, clock):
    table = create(db, flushsize=8192)
    fill(table, 9)
    old = local_files(db)
    clock.now += 60_000
    table.put("new", {"o:data": noise(1, 1000)})
    table.move_cold(older_than=np.int64(61))
    assert store.files() == []
    table.move_cold(older_than=timedelta(minutes=1))
    assert len(store.files()) == len(old) == len(local_files(db)) == 1
    assert local_files(db) != old


def test_move_cold_takes_everything_after_the_clock_was_set_back(db, store, clock):
    table = create(db)
    fill(table)
    clock.now -= 60_000
    table.move_cold()
    assert local_files(db) == []


def test_only_families_that_name_a_store_move(db, store):
    table = create(db)
    table.alter({"p": {"is_mob": True, "mob_threshold": 100}})
    table.put("r", {"o:data": noise(1, 500), "p:data": noise(2, 500)})
    table.move_cold()
    assert len(local_files(db)) == len(store.files()) == 1


@pytest.mark.parametrize("use", ["read", "write"])
def test_cold_after_runs_from_the_last_use(db, store, clock, use):
    table = create(db, cold_after=100)
    fill(table)
    clock.now += 99_000
    table.get("003") if use == "read" else table.put("r", {"o:data": noise(1, 500)})
    clock.now += 99_000
    table.get("003", ["a"])  # attributes are not the file
    settle(db)
    assert store.requests == []
    clock.now += 1000
    settle(db)
    assert (local_files(db), len(store.files())) == ([], 1)


def test_a_read_is_remembered_across_a_restart(open_db, store, clock):
    db = open_db()
    fill(create(db, cold_after=100))
    clock.now += 90_000
    db.table("t").get("003")
    db.close()
    clock.now += 90_000
    settle(db := open_db())
    assert store.files() == []
    clock.now += 10_000
    settle(db)
    assert len(store.files()) == 1


def test_values_over_cold_threshold_go_alone(db, store):
    table = create(db, cold_threshold=2000)
    values = {b"o:at": noise(1, 2000), b"o:over": noise(2, 2001)}
    table.put("r", values)
    table.flush()
    (cold,) = store.files()
    assert values[b"o:over"] in store.objects[cold] and values[b"o:at"] not in store.objects[cold]
    assert table.get("r") == values


def test_a_compaction_sends_out_values_that_became_large(db, store):
    table = db.create_table("t", ["a", "o"])
    rows = fill(table)
    table.flush()
    table.alter(
        {"o": {"is_mob": True, "mob_threshold": 9, "cold_threshold": 9, "cold_storage": URL}}
    )
    table.compact(major=True)
    assert (local_files(db), len(store.files())) == ([], 1)
    assert dict(table.scan()) == rows


def test_it_all_happens_in_the_background(open_db, store, clock):
    db = open_db(background=True)
    table = create(db, cold_after=100, cold_threshold=2000)
    rows = fill(table) | fill(table, 3, size=3000)
    clock.now += 10_000
    eventually(lambda: len(store.files()) == 1 == len(local_files(db)))
    clock.now += 100_000
    eventually(lambda: not local_files(db))
    assert dict(table.scan()) == rows
    db.drop_table("t")
    eventually(lambda: not store.objects)


def test_a_mostly_dead_object_is_replaced_by_its_live_values(db, store):
    table = create(db)
    rows = fill(table)
    table.move_cold()
    for row in list(rows)[3:]:
        table.delete(row)
        del rows[row]
    table.compact(major=True)
    (cold,) = store.files()
    assert 3000 < len(store.objects[cold]) < 3100
    assert local_files(db) == []
    assert dict(table.scan()) == rows


def test_no_recall_while_a_reader_has_the_old_local_file(db, open_db, store):
    table = create(db)
    rows = fill(table)
    reader = open_db(read_only=True)
    table.move_cold()
    for row in list(rows)[1:]:
        table.delete(row)
    table.compact(major=True)
    assert dict(reader.table("t").scan()) == rows
    reader.close()
    settle(db)
    assert [len(store.objects[cold]) < 1100 for cold in store.files()] == [True]
    assert dict(table.scan()) == {b"000": rows[b"000"]}


def test_changing_the_url_leaves_old_objects_readable(db, store):
    table = create(db)
    rows = fill(table)
    table.move_cold()
    table.alter({"o": {"cold_storage": "fake://bucket/other"}})
    rows |= fill(table, 2, seed=1)
    table.move_cold()
    table.alter({"o": {"cold_storage": None, "is_mob": False}})
    table.compact(major=True)
    assert [path.split("/")[1] for path in store.files()] == ["other", "prefix"]
    assert dict(table.scan()) == rows


def test_a_damaged_local_file_is_not_uploaded(db, store, clock, tmp_path, caplog):
    table = create(db, cold_after=10)
    fill(table)
    with open(tmp_path / "db" / local_files(db)[0], "r+b") as file:
        file.seek(500)
        file.write(b"oops")
    with pytest.raises(lsmkv.CorruptionError):
        table.move_cold()
    clock.now += 10_000
    settle(db)
    assert store.requests == [] and "stays where it is" in caplog.text
    table.put("r", {"a:x": "still writable"})


def test_move_cold_refuses_what_makes_no_sense(db, open_db, store):
    with pytest.raises(ValueError, match="no family of table 'plain' has cold_storage"):
        db.create_table("plain", ["a"]).move_cold()
    table = create(db)
    for bad, error in [(-1, ValueError), (float("nan"), ValueError), ("1", TypeError)]:
        with pytest.raises(error, match="older_than"):
            table.move_cold(bad)
    with pytest.raises(lsmkv.ReadOnlyError):
        open_db(read_only=True).table("t").move_cold()


@pytest.mark.parametrize(
    "url",
    [
        "s3://AKIAEXAMPLE:hunter2@bucket/prefix",
        "s3://AKIAEXAMPLE:hun/hunter2@bucket",
        "s3://AKIAEXAMPLE:hunter2/bucket",
        "s3://hunter2%40bucket",
        "s3://bucket/prefix?secret=hunter2",
        "s3://bucket/prefix#hunter2",
        "simplecache::s3://key:hunter2@bucket",
        "file://key:hunter2@host/path",
        "key:hunter2@bucket",
    ],
)
def test_credentials_are_refused_and_not_echoed(db, url, tmp_path):
    table = create(db, f"file://{tmp_path}/cold")
    options = {"o": {"is_mob": True, "cold_storage": url}}
    for attempt in (
        lambda: db.create_table("other", options),
        lambda: db.create_table("t", options, exist_ok=True),
        lambda: table.alter(options),
    ):
        with pytest.raises(ValueError, match="cold_storage") as refusal:
            attempt()
        assert "hunter2" not in str(refusal.value)
    assert not any(b"hunter2" in file.read_bytes() for file in (tmp_path / "db").iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cold_storage": "/no/scheme"}, "must be a URL"),
        ({"cold_storage": "file://relative/path"}, "must be a URL"),
        ({"cold_storage": "s3://"}, "must be a URL"),
        ({"cold_storage": "s3://bucket/*"}, "must be a URL"),
        ({"cold_storage": "memory://cold"}, "ends with the process"),
        ({"cold_storage": "local://cold"}, "use file://"),
        ({"cold_storage": "file:///not/utf8/\udc80"}, "must be a URL"),
        ({"cold_storage": "s3://bucket/a//b"}, "in its path"),
        ({"cold_storage": "s3://bucket/./b"}, "in its path"),
        ({"cold_storage": "s3://bucket/a/../"}, "in its path"),
        ({"cold_storage": "s3://bucket/a\\b"}, "in its path"),
        ({"is_mob": False}, "needs is_mob"),
        ({"cold_threshold": 99}, "less than mob_threshold"),
    ],
)
def test_bad_options(db, options, message):
    with pytest.raises(ValueError, match=message):
        create(db, **options)


def test_a_path_may_hold_what_a_url_may_not(db, tmp_path):
    table = create(db, f"file://{tmp_path}/me@work #2")
    fill(table)
    table.move_cold()
    assert len(list((tmp_path / "me@work #2").glob("*.mob"))) == 1


@pytest.mark.parametrize("name", ["my disk", "Archiv für 2020", "100%20 [old]"])
def test_a_paths_uri_leads_to_that_path(db, tmp_path, name):
    table = create(db, (tmp_path / name).as_uri())
    rows = fill(table)
    table.move_cold()
    assert {path.name for path in tmp_path.iterdir()} == {"db", name}
    assert dict(table.scan()) == rows


def test_an_unknown_scheme_is_named(db):
    table = create(db, "s4://bucket")
    fill(table)
    with pytest.raises(lsmkv.UnsupportedError, match="s4"):
        table.move_cold()


def test_fsspec_is_loaded_only_for_a_remote_request(tmp_path):
    program = """
        import sys, lsmkv
        with lsmkv.open(sys.argv[1] + "/db") as db:
            for name, url in ("disk", f"file://{sys.argv[1]}/cold"), ("s3", "s3://bucket"):
                options = {"is_mob": True, "mob_threshold": 0, "cold_storage": url}
                db.create_table(name, {"o": options}).put("r", {"o:x": "value"})
            db.table("disk").move_cold()
            print(db.table("disk").get("r"), "fsspec" in sys.modules)
            sys.modules["fsspec"] = None
            try:
                db.table("s3").move_cold()
            except lsmkv.UnsupportedError as error:
                print(error)
    """
    with python(program, tmp_path) as process:
        read, refusal = process.stdout.read().decode().splitlines()
    assert read == "{b'o:x': b'value'} False"
    assert "pip install '.[s3]'" in refusal
