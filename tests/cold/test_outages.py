"""A store that is down costs the reads that need it, and nothing else."""

import itertools
import os
import shutil
import threading
import traceback
from contextlib import contextmanager

import pytest

import lsmkv
from lsmkv._engine.cold import mover
from lsmkv._engine.storage import cold_object
from lsmkv._engine.system import calls, object_store
from tests.cold.fake import FakeStore
from tests.cold.helpers import HOUR, create, fill, local_files, settle
from tests.engine.helpers import eventually


def catch_up(db, clock):
    """Until there is nothing left to retry, and no straggler to wait for."""
    cold = db.scheduler.maintenance.cold
    for _ in range(3):
        clock.now += HOUR
        cold._run_round()
        settle(db)
        cold._run_round()


@pytest.mark.parametrize("lands", [False, True])
def test_an_outage_from_each_request_on(open_db, clock, lands):
    for nth in itertools.count():
        store, db = FakeStore().register(), open_db(str(nth))
        table = create(db, cold_after=60)
        rows = fill(table, 6)
        store.fail(nth, lands)
        try:
            table.move_cold()
        except lsmkv.StorageError:
            assert dict(table.scan()) == rows
        for row in list(rows)[1:]:  # so it is recalled, deleted, compacted and uploaded again
            table.delete(row)
            del rows[row]
        table.compact(major=True)
        table.put("late", {"a:x": "1"})
        table.flush()
        if not store.struck:
            break
        if nth % 2:
            db.close()
            db = open_db(str(nth))
        store.mend()
        catch_up(db, clock)
        assert dict(db.table("t").scan()) == rows | {b"late": {b"a:x": b"1"}}
        assert local_files(db) == [] and len(store.objects) == 2  # one file and its claim
        assert len(db.engine.manifest.claims.objects) == 1
        assert db.scheduler.maintenance.cold.stats()["cold_error"] is None
        db.close()
    assert {method for method, _ in store.requests} == {"PUT", "GET", "LIST", "DELETE"}
    assert nth == len(store.requests) == 10


@pytest.mark.parametrize("background", [False, True])
def test_nothing_waits_for_a_store_that_hangs(open_db, store, clock, monkeypatch, background):
    """The request is never answered and never times out, so whatever waited would never return."""
    monkeypatch.setattr(object_store, "TIMEOUT", 1e6)
    db = open_db(background=background)
    table = create(db, flushsize=8192, cold_after=60)
    rows = fill(table)
    table.move_cold()
    monkeypatch.setattr(mover, "GRACE", 0.01)
    store.awake.clear()
    store.requests.clear()
    rows |= fill(table, 15, seed=1)
    clock.now += HOUR
    table.flush()
    eventually(lambda: store.requests)
    rows |= fill(table, 15, seed=2)
    table.split("010")
    table.compact(major=True)
    db.snapshot("t", "s")
    assert table.get("001") == rows[b"001"]
    db.close()
    store.awake.set()
    assert dict(open_db().table("t").scan()) == rows


def test_a_cold_read_times_out(db, store, monkeypatch):
    table = create(db)
    rows = fill(table)
    table.move_cold()
    store.awake.clear()
    with monkeypatch.context() as patch:
        patch.setattr(object_store, "TIMEOUT", 0.02)
        for read in (
            lambda: table.get("001"),
            lambda: list(table.scan()),
            lambda: table.append("001", "o:data", "!"),
        ):
            with pytest.raises(lsmkv.StorageError, match=r"fake://bucket/prefix failed: no answer"):
                read()
    table.put("r", {"a:x": "still writable"})
    store.awake.set()
    assert table.get("001") == rows[b"001"]


@pytest.mark.parametrize("answers", ["the first", "the second"])
def test_a_stalled_read_is_sent_again_and_either_answer_serves(db, store, monkeypatch, answers):
    table = create(db)
    rows = fill(table)
    table.move_cold()
    monkeypatch.setattr(calls, "HEDGE_AT", 0.001)
    turns, again, over = ["the second", "the first"], threading.Event(), threading.Event()

    def stall(start):
        if (turn := turns.pop()) == "the second":
            again.set()
        (again if turn == answers else over).wait(60)

    store.on_read = stall
    try:
        assert table.get("001") == rows[b"001"]
    finally:
        over.set()


@pytest.mark.parametrize(
    "cut",
    [lambda data, start, end: data[start : end + 1], lambda data, start, end: data],
    ids=["one byte more", "the whole object"],
)
def test_a_reply_longer_than_its_range_is_no_damage(db, store, monkeypatch, cut):
    monkeypatch.setattr(cold_object, "_PIECE", 3000)
    store.cut = cut
    table = create(db)
    rows = fill(table)
    table.move_cold()
    assert table.get("007") == rows[b"007"]
    assert dict(table.scan()) == rows
    assert db.check().ok


def test_an_upload_that_arrives_wrong_is_not_used(db, store):
    table = create(db)
    rows = fill(table)

    def garble(method, path):
        if method == "GET":
            store.objects[path] = store.objects[path][:-1] + b"?"

    store.observer = garble
    with pytest.raises(lsmkv.StorageError, match="reads back differently"):
        table.move_cold()
    assert len(local_files(db)) == 1
    store.observer = None
    table.move_cold()
    assert len(store.files()) == 1
    assert dict(table.scan()) == rows


def test_retries_are_spaced_and_reported_once(db, store, clock, caplog):
    table = create(db, cold_after=0)
    cold = db.scheduler.maintenance.cold
    fill(table)
    store.fail()
    table.flush()
    for _ in range(6):
        clock.now += mover.RETRY // 2
        cold._run_round()
    assert len(store.requests) == 4 and len(db.engine.manifest.claims.objects) == 1
    assert caplog.text.count("will try again") == 1
    assert "the store is down" in cold.stats()["cold_error"]


def test_one_store_that_is_down_does_not_stop_another(db, store, clock, tmp_path):
    fill(create(db, cold_after=10))
    fill(create(db, f"file://{tmp_path}/cold", "u", cold_after=10))
    store.fail()
    clock.now += HOUR
    settle(db)
    assert len(local_files(db)) == len(list(tmp_path.glob("cold/*.mob"))) == 1


def test_an_absent_disk_is_an_outage(db, tmp_path, clock):
    table = create(db, f"file://{tmp_path}/cold")
    fill(table)
    table.move_cold()
    (tmp_path / "cold").rename(tmp_path / "away")
    fill(table, 1)
    for needs_it in (lambda: table.get("005"), table.move_cold):
        with pytest.raises(lsmkv.StorageError):
            needs_it()
    table.truncate()
    assert not (tmp_path / "cold").exists()
    (tmp_path / "away").rename(tmp_path / "cold")
    catch_up(db, clock)
    assert os.listdir(tmp_path / "cold") == ["MOUNTED"]


@contextmanager
def unmounted(mount):
    away = mount.rename(mount.with_name("away"))
    mount.mkdir()
    yield
    mount.rmdir()  # so nothing was written there
    away.rename(mount)


@pytest.fixture
def rows(db, tmp_path):
    """Those of table "t", whose values are in the folder `cold`."""
    table = create(db, f"file://{tmp_path}/cold")
    rows = fill(table)
    table.move_cold()
    return rows


def test_an_empty_mount_point_is_an_outage(db, rows, tmp_path):
    table = db.table("t")
    with unmounted(tmp_path / "cold"):
        rows |= fill(table, 1, seed=1)
        for needs_it in (lambda: table.get("005"), table.move_cold):
            with pytest.raises(lsmkv.StorageError, match="mounted"):
                needs_it()
    table.move_cold()
    assert dict(table.scan()) == rows


def test_a_copy_claims_nothing_in_an_empty_mount_point(db, open_db, rows, tmp_path):
    shutil.copytree(tmp_path / "db", tmp_path / "copy")
    with unmounted(tmp_path / "cold"):
        open_db("copy").close()
    copy = open_db("copy")
    db.drop_table("t")
    settle(db)
    assert dict(copy.table("t").scan()) == rows


def test_no_deletion_counts_as_done_in_an_empty_mount_point(db, rows, tmp_path, clock):
    with unmounted(tmp_path / "cold"):
        db.drop_table("t")
        catch_up(db, clock)
        assert db.stats()["cold_deletes_due"] == 1
    catch_up(db, clock)
    assert os.listdir(tmp_path / "cold") == ["MOUNTED"]


def test_a_clients_error_shows_no_secret(db, store, monkeypatch):
    secret = "wJalr" + "XUtnFEMI"
    monkeypatch.setenv("FAKE_SECRET_KEY", secret)

    def refuse(*_):
        raise ValueError(f"bad header {secret} for http://me:{secret[::-1]}@127.0.0.1/")

    table = create(db)
    fill(table)
    store.observer = refuse
    with pytest.raises(lsmkv.StorageError, match="bad header") as failure:
        table.move_cold()
    shown = "".join(traceback.format_exception(failure.value))
    assert secret not in shown and secret[::-1] not in shown
