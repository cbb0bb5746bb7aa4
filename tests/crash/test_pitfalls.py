"""Particular ways in which other engines have lost data.

Those that need a crash or a fault at every step are among the `workloads`.
"""

import errno
from itertools import pairwise

import pytest

from lsmkv import CorruptionError, StorageError
from lsmkv._engine.compaction.policy import Compaction
from lsmkv._engine.system.memfs import SHORT, Fault
from lsmkv.filters import col
from tests.crash.harness import PATH, Run, blank, record, settings
from tests.crash.workloads import PLAIN, WITH_MOB, WORKLOADS, rows, values
from tests.engine.helpers import eventually


@pytest.fixture
def run():
    with Run(blank(), settings(), record=False) as run:
        yield run.open()


def paths(disk, ending):
    return [f"{PATH}/{name}" for name in sorted(disk.list(PATH)) if name.endswith(ending)]


def read(disk, path):
    return disk.open(path).read(1 << 30, 0)


def overwrite(disk, path, data):
    file = disk.create(path)
    file.write(data, 0)
    file.sync()


def rows_after(crashed):
    with Run(crashed, settings(), record=False) as run:
        assert run.open().check().ok
        return [row for row, _ in run.table("t").scan()]


def test_a_torn_log_is_never_appended_to(run):
    table = run.create_table("t", PLAIN)
    table.put(b"first", {b"a:x": b"1"})
    run.sync()
    (log,) = paths(run.disk, ".log")
    intact = len(read(run.disk, log))
    table.put(b"torn", {b"a:x": b"2"})
    for length in range(intact, len(read(run.disk, log))):
        crashed = run.now().power_cut()
        overwrite(crashed.disk, log, read(run.disk, log)[:length])
        with Run(crashed, settings("fsync_wal")) as second:
            second.open().table("t").put(b"later", {b"a:x": b"3"})
            assert not any(moment.story.endswith(f"write {log}") for moment in second.moments)
            assert rows_after(second.now().power_cut()) == [b"first", b"later"]


def test_damage_to_a_synced_record_is_loud_and_to_the_unsynced_tail_is_a_crash(run):
    def garbled(row):
        crashed = run.now().kill()._replace(if_killed=run.model.states)
        overwrite(crashed.disk, log, read(run.disk, log).replace(row, row.upper()))
        return crashed

    table = run.create_table("t", PLAIN)
    for row in rows(4):
        table.put(row, {b"a:x": b"1"})
        if row == b"row01":
            run.sync()
    (log,) = paths(run.disk, ".log")
    for row in rows(2):
        with pytest.raises(CorruptionError, match=rf"{log} is damaged at byte \d+"):
            rows_after(garbled(row))
    assert rows_after(garbled(b"row02")) == rows(2)
    assert rows_after(garbled(b"row03")) == rows(3)


@pytest.mark.parametrize("value", [b"1", b"large" * 40], ids=["inline", "mob"])
def test_with_fsync_wal_damage_to_the_very_last_record_is_loud(value):
    with Run(blank(), settings("fsync_wal"), record=False) as run:
        run.open()
        table = run.create_table("t", WITH_MOB)
        for row in rows(2):
            table.put(row, {b"o:x": value})
        (log,) = paths(run.disk, ".log")
        crashed = run.now().kill()
        overwrite(crashed.disk, log, read(run.disk, log).replace(b"row01", b"ROW01"))
    with pytest.raises(CorruptionError, match=rf"{log} is damaged at byte \d+"):
        rows_after(crashed)


def test_a_write_in_a_new_log_never_survives_without_those_in_the_old(run):
    def write_and_look():
        table.put(b"later", {b"a:x": b"2"})
        old, new = paths(run.disk, ".log")
        crashed = run.now().kill()
        crashed.disk.open(new).sync()  # as the kernel may, whenever it likes
        assert b"earlier" not in read(crashed.disk.after_power_cut(), old)
        assert rows_after(crashed.power_cut()) == []
        run.sync()
        assert rows_after(run.now().power_cut()) == [b"earlier", b"later"]

    table = run.create_table("t", PLAIN)
    table.put(b"earlier", {b"a:x": b"1"})
    run.interject("create", ".hfile", write_and_look)
    table.flush()
    assert run.interjected


@pytest.mark.parametrize("name", ["compactions", "mob_rewrite", "schema_changes"])
def test_a_crash_that_keeps_every_unlink_and_loses_every_rename_and_create(name, judge):
    moments = record(WORKLOADS[name], settings("fsync_wal"))
    after_unlinks = [b for a, b in pairwise(moments) if "at delete" in a.story.rpartition(";")[2]]
    assert len(after_unlinks) > 3
    for moment in after_unlinks:
        crashed = moment.power_cut()
        for file in set(crashed.disk.list(PATH)) - set(moment.disk.list(PATH)):
            crashed.disk.delete(f"{PATH}/{file}")
        judge.recover(crashed)


@pytest.mark.parametrize("lands", [False, True])
def test_nothing_is_deleted_while_it_is_unknown_which_commit_is_the_last(run, lands, judge):
    table = run.create_table("t", PLAIN, compaction_enabled=False)
    for row in rows(3):
        table.put(row, {b"a:x": row})
        table.flush()
    before = set(run.disk.list(PATH))
    run.interject(
        "sync", ".manifest", lambda: run.disk.inject(Fault(1, errno.EIO, {"sync"}, lands=lands))
    )
    with pytest.raises(StorageError):
        table.compact(major=True)
    assert run.disk.failed == [("sync", *paths(run.disk, ".manifest"))]
    run.close()
    assert set(run.disk.list(PATH)) > before
    judge.crash(run.now(), cuts=8)


def test_a_rarely_written_family_survives_and_does_not_make_the_log_grow(judge):
    value, logged = values(), []
    with Run(blank(), settings(memstore_size=16 << 10), record=False) as run:
        table = run.open().create_table("t", {"a": {}, "rare": {}})
        table.put(b"rare", {b"rare:x": value()})
        for at in range(300):
            flushes = table.stats()["families"]["a"]["flushes"]
            table.put(rows(5)[at % 5], {b"a:x": value(1000)})
            logged.append(sum(run.disk.open(path).size() for path in paths(run.disk, ".log")))
            if table.stats()["families"]["a"]["flushes"] > flushes:
                table.put(b"newer", {b"a:x": value()})
                judge.crash(run.now(), cuts=1)
    assert judge.states > 20
    assert max(logged) < 4 * (16 << 10)


@pytest.mark.parametrize(("lands", "kept"), [(False, []), (True, [b"a:x", b"b:x"])])
def test_a_log_error_in_a_put_across_two_families_keeps_both_or_neither(run, lands, kept):
    table = run.create_table("t", PLAIN)
    run.disk.inject(Fault(0, errno.ENOSPC, {"write"}, lands=lands))
    with pytest.raises(StorageError, match="No space left"):
        table.put(b"row", {b"a:x": b"1", b"b:x": b"2"})
    assert table.get(b"row") == {}
    with Run(run.now().kill(), settings(), record=False) as second:
        assert list(second.open().table("t").get(b"row")) == kept


def test_a_disk_that_fills_in_the_middle_of_a_record(run):
    def fill_up():
        run.disk.inject(Fault(0, SHORT, {"write"}))
        run.disk.observer = lambda *_: run.disk.inject(Fault(0, errno.ENOSPC, {"write"}))

    table = run.create_table("t", PLAIN)
    table.put(b"whole", {b"a:x": b"1"})
    run.interject("write", ".log", fill_up)
    with pytest.raises(StorageError, match="No space left"):
        table.put(b"half", {b"a:x": b"1", b"b:x": b"2"})
    assert len(run.disk.failed) == 2
    assert rows_after(run.now().kill()) == [b"whole"]


def test_a_background_compaction_that_cannot_read_keeps_its_inputs_and_tries_again():
    with Run(blank(), settings(background=True), record=False) as run:
        table = run.open().create_table("t", {"a": {}})
        run.disk.inject(Fault(0, errno.EIO, {"read"}, forever=True))
        for row in rows(3):
            table.put(row, {b"a:x": row})
            table.flush()
        eventually(lambda: run.disk.failed)
        table.put(b"row03", {b"a:x": b"taken"})
        assert rows_after(run.now().kill()) == rows(4)
        run.disk.inject(None)
        eventually(lambda: table.stats()["compactions"])
        assert table.count() == 4


def test_a_power_cut_that_keeps_the_log_and_not_the_mob_files_tail(run):
    table = run.create_table("t", WITH_MOB)
    table.put(b"row00", {b"o:x": b"0" * 100})
    run.sync()
    (log,), (mob,) = paths(run.disk, ".log"), paths(run.disk, ".mob")
    synced = len(read(run.disk, mob))
    table.put(b"row01", {b"a:x": b"small"})
    table.put(b"row02", {b"a:x": b"small", b"o:x": b"2" * 100})
    table.put(b"row03", {b"a:x": b"small"})
    whole = read(run.disk, mob)
    torn_prefix = whole[:synced] + bytes(4) + whole[synced + 4 :]
    for left in (whole[:synced], whole[:-1], whole[:-1] + b"\0", torn_prefix):
        crashed = run.now().power_cut()
        overwrite(crashed.disk, log, read(run.disk, log))
        overwrite(crashed.disk, mob, left)
        assert rows_after(crashed) == rows(2)


def test_values_that_a_failed_fsync_left_only_in_the_page_cache_are_written_again(run):
    run.create_table("t", WITH_MOB).put(b"row", {b"o:x": b"value" * 100})
    run.disk.inject(Fault(0, errno.EIO, {"sync"}))
    with pytest.raises(StorageError):
        run.sync()
    assert run.disk.failed[0][1].endswith(".mob")
    with Run(run.now().kill(), settings(), record=False) as second:
        assert rows_after(second.open().now().power_cut()) == [b"row"]


def test_a_mob_file_outlives_a_flush_that_stalls_for_a_year(clock, judge):
    def wait_a_year():
        clock.now += 365 * 24 * 3600 * 1000
        table.compact()  # and with it, all other upkeep that is due

    value = values()
    with Run(blank(), settings(clock=clock), record=False) as run:
        table = run.open().create_table("t", WITH_MOB)
        table.put_many([(row, {b"o:x": value(100)}) for row in rows(3)])
        run.interject("create", ".hfile", wait_a_year)
        table.flush()
        assert run.interjected
        run.expect(run.acknowledged)
        judge.crash(run.now())


@pytest.mark.parametrize("first", [0, 1])
def test_a_file_that_daughters_share_outlives_both(first, judge):
    with Run(blank(), settings()) as run:
        table = run.open().create_table("t", {"a": {}}, compaction_enabled=False)
        table.put_many([(row, {b"a:x": row}) for row in rows(4)])
        table.split(b"row02")
        (shared,) = paths(run.disk, ".hfile")
        keys = [store.key for _, store in run.db.engine.views.stores()]
        for key in (keys[first], keys[1 - first]):
            assert shared in paths(run.disk, ".hfile")
            compactor = run.db.scheduler.maintenance.compactor
            assert compactor.compact(key, lambda store, _: Compaction(store.meta.files, "a test"))
            run.reopen()
        assert shared not in paths(run.disk, ".hfile")
    for moment in run.moments:
        if "split()" in moment.story:
            judge.crash(moment, cuts=1)


@pytest.mark.parametrize("threshold", [10, 1000])
def test_reads_and_filters_see_the_real_bytes_when_the_mob_threshold_moves(run, threshold, judge):
    written = {b"%03d" % size: {b"o:x": b"v" * size} for size in (5, 50, 500)}
    table = run.create_table("t", WITH_MOB)
    table.put_many(written.items())
    table.alter({"o": {"mob_threshold": threshold}})
    for step in (table.flush, lambda: table.compact(major=True), lambda: None):
        assert dict(table.scan()) == written
        for row, data in written.items():
            assert list(table.scan(filter=col("o:x") == data[b"o:x"])) == [(row, data)]
        judge.crash(run.now())
        step()
    assert bool(paths(run.disk, ".mob")) == (threshold < 500)
