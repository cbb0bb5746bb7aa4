"""Dead objects are deleted, and no object that anyone needs."""

import shutil

import fsspec
import pytest

from tests.cold.helpers import HOUR, create, fill, local_files, settle


@pytest.fixture
def rows(db, store):
    rows = fill(create(db))
    db.table("t").move_cold()
    return rows


def delete_rows(db):
    table = db.table("t")
    for row, _ in table.scan(columns=["a"]):
        table.delete(row)
    table.compact(major=True)


@pytest.mark.parametrize(
    "end",
    [
        delete_rows,
        lambda db: db.table("t").truncate(),
        lambda db: db.table("t").alter(drop=["o"]),
        lambda db: (db.drop_table("t"), db.close()),
    ],
)
def test_dead_objects_go(db, store, rows, end):
    end(db)
    assert store.objects == {}


def test_an_upload_that_lands_late_is_deleted_too(db, store, rows, clock):
    late = store.objects.copy()
    db.table("t").truncate()
    store.objects.update(late)
    clock.now += HOUR
    settle(db)
    assert store.objects == {} == db.engine.manifest.claims.objects


@pytest.mark.parametrize("snapshot_first", [True, False])
def test_a_snapshot_and_its_clone_keep_an_object(db, store, snapshot_first):
    table = create(db)
    rows = fill(table)
    for step in (lambda: db.snapshot("t", "s"), table.move_cold)[:: 1 if snapshot_first else -1]:
        step()
    assert local_files(db) == []
    table.truncate()
    db.restore_snapshot("s")
    assert dict(table.scan()) == rows
    db.drop_table("t")
    clone = db.clone_snapshot("s", "clone")
    db.delete_snapshot("s")
    settle(db)
    assert dict(clone.scan()) == rows
    clone.truncate()
    assert store.objects == {}


def test_an_open_scan_keeps_an_object(db, store, rows):
    scan = db.table("t").scan()
    db.table("t").truncate()
    assert dict(scan) == rows
    settle(db)
    assert store.objects == {}


def test_a_replica_reads_an_object_and_keeps_it_across_the_writers_restart(
    db, open_db, store, rows
):
    replica = open_db(read_only=True)
    db.table("t").truncate()
    db.close()
    settle(db := open_db())
    assert dict(replica.table("t").scan()) == rows
    replica.refresh()
    settle(db)
    assert store.objects == {}


def test_a_replica_follows_a_file_to_cold_storage(db, open_db, store):
    rows = fill(create(db))
    replica = open_db(read_only=True)
    db.table("t").move_cold()
    store.requests.clear()
    assert replica.table("t").get("000") == rows[b"000"] and store.requests == []
    replica.refresh()
    settle(db)
    assert local_files(db) == []
    assert dict(replica.table("t").scan()) == rows


def test_two_databases_share_a_prefix(db, open_db, store, rows):
    other = create(open_db("other"))
    theirs = fill(other, seed=1)
    other.move_cold()
    db.table("t").truncate()
    assert len(store.files()) == 1
    assert dict(other.scan()) == theirs


@pytest.mark.parametrize("first", ["db", "copy"])
def test_a_copied_folder_shares_objects_until_both_let_go(
    db, open_db, store, rows, tmp_path, first
):
    db.close()
    shutil.copytree(tmp_path / "db", tmp_path / "copy")
    open_db("copy").close()
    tables = {name: open_db(name).table("t") for name in ("db", "copy")}
    expected = {}
    for seed, (name, table) in enumerate(tables.items(), 1):  # the same file numbers on both sides
        expected[name] = rows | fill(table, 3, seed=seed)
        table.move_cold()
    tables.pop(first).truncate()
    ((name, table),) = tables.items()
    assert dict(table.scan()) == expected[name]
    table.truncate()
    assert store.objects == {}


def test_a_listing_that_shows_nothing_deletes_nothing(
    db, open_db, store, rows, tmp_path, monkeypatch
):
    db.close()
    shutil.copytree(tmp_path / "db", tmp_path / "copy")
    monkeypatch.setattr(fsspec.get_filesystem_class("fake"), "glob", lambda *_: [])
    open_db("copy").table("t").truncate()
    assert store.requests[-1][0] == "DELETE"  # the copy's claim
    assert dict(open_db().table("t").scan()) == rows


def test_a_copy_taken_during_an_upload_leaves_that_object_alone(
    db, open_db, store, tmp_path, clock
):
    table = create(db)
    rows = fill(table)
    store.observer = lambda method, _: (
        method == "GET" and shutil.copytree(tmp_path / "db", tmp_path / "copy")
    )
    table.move_cold()
    store.observer = None
    clock.now += HOUR
    copy = open_db("copy").table("t")
    assert dict(copy.scan()) == rows
    copy.truncate()
    assert dict(table.scan()) == rows


def test_a_copy_opened_during_an_outage_claims_later(db, open_db, store, rows, tmp_path, clock):
    shutil.copytree(tmp_path / "db", tmp_path / "copy")
    store.fail()
    open_db("copy").close()
    copy = open_db("copy")
    store.mend()
    clock.now += HOUR
    settle(copy)
    copy.scheduler.maintenance.cold._round.wait(None)
    db.table("t").truncate()
    assert dict(copy.table("t").scan()) == rows


def test_a_renamed_folder_is_no_copy(db, open_db, store, rows, tmp_path):
    db.close()
    (tmp_path / "db").rename(tmp_path / "renamed")
    open_db("renamed").table("t").truncate()
    assert store.objects == {}
