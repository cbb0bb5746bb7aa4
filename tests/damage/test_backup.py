import errno
import itertools
import random
import threading

import pytest

import lsmkv
from lsmkv._engine.system.memfs import CHANGES, Fault, MemoryFileSystem
from tests.conftest import quick
from tests.damage.sample import disk, files_in, flipped, opened, problems, sample
from tests.engine.helpers import eventually, python

LEVELS = ["skip_wal", "async_wal", "sync_wal", "fsync_wal"]
FAMILIES = {"a": {}, "o": {"is_mob": True, "mob_threshold": 100}}


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("durability", LEVELS)
def test_a_backup_has_unflushed_writes_and_survives_a_power_cut(durability, background):
    fs, data = MemoryFileSystem(), {b"a:x": b"small", b"o:x": b"large" * 100}
    with opened(fs, durability=durability, background=background) as db:
        table = db.create_table("t", FAMILIES)
        table.put("before", data)
        db.backup("/backups/first")
        after_cut = fs.after_power_cut()
        table.put("after", data)
    with opened(after_cut, "/backups/first") as copy:
        assert dict(copy.table("t").scan()) == {b"before": data}


def test_a_read_only_handle_backs_up_what_is_there_now_and_writes_nothing():
    fs = disk(sample().files)
    with opened(fs) as db, opened(fs, read_only=True) as reader:
        db.table("t").put("new", {"a:x": "1"})
        before = files_in(fs)
        reader.backup("/copy")
        assert files_in(fs) == before
    with opened(fs, "/copy") as copy:
        assert dict(copy.table("t").scan()) == sample().rows | {b"new": {b"a:x": b"1"}}
        assert dict(copy.clone_snapshot("s", "c").scan()) == sample().snapshot


@pytest.mark.parametrize("durability", quick(LEVELS[:3], "sync_wal"))
def test_backups_under_concurrent_writers_hold_whole_batches(tmp_path, durability):
    """A writer's nth batch adds a row and sets two others to n, amid flushes and splits."""
    done, stop = [0, 0], threading.Event()

    def value(n):
        return {b"a:n": b"%d" % n, b"o:n": b"%d " % n * 100}

    def write(who):
        while not stop.wait(0.001):
            with table.batch() as batch:
                for row in (b"a%d" % who, b"m%d-%06d" % (who, done[who] + 1), b"z%d" % who):
                    batch.put(row, value(done[who] + 1))
            done[who] += 1

    with lsmkv.open(tmp_path / "db", durability=durability) as db:
        sizes = {"memstore_flushsize": 16 << 10, "max_filesize": 4 << 10}
        table = db.create_table("t", FAMILIES, splits=["m"], **sizes)
        threads = [threading.Thread(target=write, args=(who,)) for who in (0, 1)]
        promised = []
        try:
            for thread in threads:
                thread.start()
            for n in range(4):
                eventually(lambda n=n: min(done) > 25 * n)
                promised.append(done.copy())
                if n % 2 and durability == "sync_wal":
                    with lsmkv.open(tmp_path / "db", read_only=True) as reader:
                        reader.backup(tmp_path / str(n))
                else:
                    db.backup(tmp_path / str(n))
            assert db.check().problems == []
        finally:
            stop.set()
            for thread in threads:
                thread.join()

    for n, at_least in enumerate(promised):
        with lsmkv.open(tmp_path / str(n), read_only=True) as copy:
            rows = dict(copy.table("t").scan())
        expected = {}
        for who in (0, 1):
            last = int(rows[b"a%d" % who][b"a:n"])
            assert last >= at_least[who]
            expected |= {b"m%d-%06d" % (who, i): value(i) for i in range(1, last + 1)}
            expected |= {b"a%d" % who: value(last), b"z%d" % who: value(last)}
        assert rows == expected


def test_writes_and_compactions_go_on_in_the_middle_of_a_backup():
    fs = disk(sample().files)
    with opened(fs) as db:

        def meddle(operation, path):
            if operation == "sync" and path.startswith("/copy/"):
                fs.observer = None
                db.table("t").delete("r00")
                db.table("t").compact(major=True)
                db.delete_snapshot("s")

        fs.observer = meddle
        db.backup("/copy")
        assert db.snapshots() == []
    with opened(fs, "/copy") as copy:
        assert dict(copy.table("t").scan()) == sample().rows


def test_an_interrupted_backup_is_whole_or_does_not_open():
    fs, cuts, rng = disk(sample().files), [], random.Random(1)
    with opened(fs, read_only=True) as db:
        fs.observer = lambda operation, _: (
            operation in CHANGES and cuts.extend([fs.after_kill(), fs.after_power_cut(rng)])
        )
        db.backup("/copy")
    outcomes = set()
    for cut in cuts:
        began = "copy" in cut.list("/") and cut.list("/copy")
        try:
            with opened(cut, "/copy", read_only=not began) as copy:
                assert dict(copy.table("t").scan()) == sample().rows
            outcomes.add("whole")
        except (lsmkv.NotADatabaseError, lsmkv.CorruptionError):
            outcomes.add("refused")
            assert "copy" not in cut.list("/") or "CURRENT" not in cut.list("/copy")
    assert outcomes == {"whole", "refused"}


@pytest.mark.parametrize("nth", [0, 3, 9])
def test_a_full_destination_harms_nothing_and_can_be_tried_again(nth):
    fs = disk(sample().files)
    with opened(fs) as db:
        fs.inject(Fault(nth, errno.ENOSPC, ["write"]))
        with pytest.raises(lsmkv.StorageError, match="cannot write to /copy: No space"):
            db.backup("/copy")
        assert fs.list("/copy") == ["UNFINISHED"]
        db.table("t").put("still", {"a:x": "writable"})
        db.backup("/copy")
    assert problems(fs, "/copy") == [] and "UNFINISHED" not in fs.list("/copy")


def test_a_backup_that_loses_its_descriptors_at_any_step_leaves_only_its_marker():
    for nth in itertools.count():
        fs = disk(sample().files)
        with opened(fs, read_only=True) as db:
            fs.inject(Fault(nth, errno.EMFILE, ["create", "open", "list", "sync_folder"], True))
            try:
                db.backup("/copy")
                break
            except lsmkv.StorageError as error:
                assert "Too many open files" in str(error)
            fs.inject(None)
            assert set(fs.list("/copy")) <= {"UNFINISHED"}
    assert nth > 20


def test_a_process_with_few_descriptors_is_told_so_until_it_has_enough(tmp_path):
    source = """
        import contextlib, os, resource, sys, lsmkv

        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        db, copy = lsmkv.open(f"{sys.argv[1]}/db", background=False), f"{sys.argv[1]}/copy"
        table = db.create_table("t", {"o": {"is_mob": True, "mob_threshold": 1}}, splits=["m"])
        table.put_many((row, {"o:x": "large"}) for row in "az")
        table.flush()
        taken = []
        for spare in range(10):
            with contextlib.suppress(OSError):
                while True:
                    taken.append(os.dup(0))
            for _ in range(spare):
                os.close(taken.pop())
            try:
                db.backup(copy)
                break
            except lsmkv.StorageError as error:
                assert "Too many open files" in str(error)
        list(map(os.close, taken))
        assert spare and lsmkv.open(copy, read_only=True).table("t").count() == 2
    """
    with python(source, tmp_path) as process:
        assert process.wait(90) == 0


def test_a_database_whose_own_disk_has_failed_can_be_backed_up():
    fs = disk(sample().files)
    with opened(fs) as db:
        db.table("t").put("kept", {"a:x": "1"})
        fs.inject(Fault(0, errno.ENOSPC, ["write"]))
        with pytest.raises(lsmkv.StorageError):
            db.table("t").put("refused", {"a:x": "1"})
        db.backup("/copy")
    with opened(fs, "/copy") as copy:
        assert dict(copy.table("t").scan()) == sample().rows | {b"kept": {b"a:x": b"1"}}


def test_damage_is_not_passed_on():
    files, name = sample().files, sample().names(".hfile")[0]
    fs = disk(files | {name: flipped(files[name], 50)})
    with opened(fs, read_only=True) as db, pytest.raises(lsmkv.CorruptionError, match=name):
        db.backup("/copy")
    assert fs.list("/copy") == ["UNFINISHED"]


def test_destinations_that_are_refused(db, tmp_path):
    (tmp_path / "full").mkdir()
    (tmp_path / "full" / "notes").write_text("mine")
    (tmp_path / "link").symlink_to(tmp_path / "db")
    for path, why in [
        (tmp_path / "full", "not empty"),
        (tmp_path / "full" / "notes", "is a file"),
        (tmp_path / "db", "outside the database"),
        (tmp_path / "db" / "inner", "outside the database"),
        (tmp_path / "link" / "inner", "outside the database"),
        ("s3://bucket/backup", "must be a folder"),
    ]:
        with pytest.raises(ValueError, match=why):
            db.backup(path)
    assert [(f.name, f.read_text()) for f in (tmp_path / "full").iterdir()] == [("notes", "mine")]


def test_another_database_at_the_path_is_neither_checked_nor_backed_up(tmp_path):
    with lsmkv.open(tmp_path / "db", background=False) as db:
        (tmp_path / "db").rename(tmp_path / "moved")
        lsmkv.open(tmp_path / "db").close()
        for call in (db.check, lambda: db.backup(tmp_path / "copy")):
            with pytest.raises(lsmkv.StorageError, match="moved or replaced"):
                call()
        (tmp_path / "db").rename(tmp_path / "other")
        (tmp_path / "moved").rename(tmp_path / "db")
