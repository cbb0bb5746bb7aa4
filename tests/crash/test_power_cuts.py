"""A kill and power cuts at each step of each workload, at each durability level."""

import logging
import re
import threading

import pytest

from tests.conftest import first, pairs, quick
from tests.crash import soak
from tests.crash.harness import LEVELS, blank, open_database, record, settings
from tests.crash.workloads import WITH_MOB, WORKLOADS, rows, values
from tests.engine.helpers import eventually


@pytest.mark.parametrize(("name", "level"), pairs(WORKLOADS, LEVELS))
def test_a_crash_at_any_step_leaves_what_was_promised(name, level, judge, stride, caplog):
    workload = WORKLOADS[name]
    with caplog.at_level(logging.INFO, "lsmkv"):
        moments = record(workload, settings(level, **workload.settings))
    assert {entry.event.kind for entry in caplog.records} >= workload.events
    for moment in judge.sample(moments, stride(60, always=level == "sync_wal")):
        judge.crash(moment)


@pytest.mark.parametrize("name", first(4, WORKLOADS))
def test_so_does_a_second_crash_during_or_after_recovery(name, judge, stride):
    workload = WORKLOADS[name]
    moments = record(workload, settings("sync_wal", **workload.settings))
    for moment in judge.sample(moments, 40 * stride(10, always=True)):
        judge.crash_twice(moment, stride(12))


def test_the_workloads_reach_both_compactions_a_mob_rewrite_and_log_rolls(caplog):
    def steps(name):
        workload = WORKLOADS[name]
        moments = record(workload, settings(**workload.settings))
        return " ".join(moment.story.rpartition(": ")[2] for moment in moments)

    with caplog.at_level(logging.INFO, "lsmkv"):
        steps("compactions")
    compactions = [entry.event for entry in caplog.records if entry.event.kind == "compaction"]
    assert {event.all_files for event in compactions} == {False, True}
    assert re.search(r"compact\(\) at create \S+\.mob", steps("mob_rewrite"))
    assert len(re.findall(r"put\(\) at create \S+\.log", steps("log_rolls"))) > 1


@pytest.mark.parametrize("level", ["async_wal", "sync_wal"])
def test_a_write_reaches_the_disk_by_itself_even_while_a_flush_is_stuck(level):
    def survives():
        with open_database(disk.after_power_cut(), settings()) as db:
            return db.table("t").get(b"later") == {b"o:x": b"value" * 20}

    def stick(operation, path):
        if path.endswith(".hfile"):
            stuck.set()
            go_on.wait()

    disk, stuck, go_on = blank().disk, threading.Event(), threading.Event()
    with open_database(disk, settings(level, background=True)) as db:
        table = db.create_table("t", WITH_MOB, memstore_flushsize=4096)
        disk.observer = stick
        try:
            table.put(b"row", {b"a:x": bytes(5000)})
            eventually(stuck.is_set)
            table.put(b"later", {b"o:x": b"value" * 20})
            eventually(survives)
        finally:
            go_on.set()


def test_a_creation_that_was_killed_is_still_made_durable(judge):
    """The second open finds the folders there, and cannot know that they were never synced."""
    for moment in record(lambda db: None, settings())[:8]:
        *_, end = record(lambda db: db.create_table("t", {"a": {}}), settings(), moment.kill())
        judge.crash(end, cuts=8)


def test_a_power_cut_in_the_open_after_a_killed_creation(judge):
    """CURRENT may be there and unsynced. A later file that outlasts it would look like damage."""
    for killed in record(lambda db: None, settings())[:24]:
        for moment in record(lambda db: None, settings(), killed.kill())[:12]:
            judge.crash(moment, cuts=4)


@pytest.mark.parametrize("level", quick(LEVELS, "sync_wal"))
def test_with_background_threads(level, judge, stride):
    def workload(db):
        value = values()
        table = db.create_table("t", WITH_MOB, memstore_flushsize=4096, max_filesize=4096)
        for at in range(90):
            table.put(rows(30)[at % 30], {b"a:x": value(400), b"o:x": value(100)})
            if at % 20 == 0:
                db.sync()

    moments = record(workload, settings(level, background=True, memstore_size=16 << 10))
    for moment in judge.sample(moments, stride(200, False)):
        judge.crash(moment, cuts=1)


def test_writers_that_share_an_fsync_each_keep_their_write(judge):
    start, returned, cuts = blank(), [], []

    def write(name):
        for at in range(15):
            table.put(row := b"%b%02d" % (name, at), {b"a:x": row, b"o:x": row * 30})
            returned.append(row)

    def cut(operation, path):
        if operation == "sync":
            cuts.append((list(returned), start.disk.after_kill()))
            threading.Event().wait(0.001)  # a slow disk, so that the others queue up

    with open_database(start.disk, settings("fsync_wal")) as db:
        table = db.create_table("t", WITH_MOB)
        start.disk.observer = cut
        threads = [threading.Thread(target=write, args=(name,)) for name in (b"a", b"b", b"c")]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert len(returned) == 45
    for promised, disk in cuts:
        with open_database(disk.after_power_cut(judge.random), settings()) as db:
            found = dict(db.table("t").scan())
        assert found.keys() >= set(promised)
        assert found == {row: {b"a:x": row, b"o:x": row * 30} for row in found}


@pytest.mark.parametrize("seed", first(1, range(4)))
def test_random_histories(seed, stride, record_property):
    record_property("crash_states", soak.history(seed, stride(60, central=False)))
