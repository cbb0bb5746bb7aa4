"""The harness can fail: take one kind of sync away from the engine, and it notices."""

import os
import subprocess
import sys
from itertools import count

import pytest

from lsmkv import CorruptionError
from lsmkv._engine.system.memfs import MemoryFile, MemoryFileSystem
from tests.conftest import first
from tests.crash import soak
from tests.crash.harness import PATH, Judge, record, settings
from tests.crash.workloads import WITH_MOB, mob_writes

NOTICED = "is damaged at byte|none of the .* states"


def crash_everywhere(moments, cuts=4):
    judge = Judge()
    for moment in moments:
        for _ in range(cuts):
            judge.recover(moment.power_cut(judge.random))


def a_flush(db):
    table = db.create_table("t", WITH_MOB)
    table.put(b"row", {b"a:x": b"small", b"o:x": b"large" * 20})
    table.flush()


def with_one_sync_skipped(monkeypatch, owner, method, matches, nth):
    sync, seen = getattr(owner, method), count()

    def unless_skipped(*arguments):
        if not (matches(*arguments) and next(seen) == nth):
            sync(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(owner, method, unless_skipped)
        return record(a_flush, settings("fsync_wal"))


def test_with_no_sync_missing_nothing_is_noticed():
    crash_everywhere(record(a_flush, settings("fsync_wal")))


# The first sync of a log or MOB file covers its header, and the second the put. A manifest's cover
# its checkpoint, its mark at the opening, and then in turn a commit and the mark.
@pytest.mark.parametrize(
    ("ending", "nth"),
    first(
        4,
        [
            *((ending, nth) for ending in (".log", ".mob", ".hfile") for nth in (0, 1)),
            *((".manifest", nth) for nth in (0, 4, 5)),
            ("CURRENT.tmp", 0),
        ],
    ),
)
def test_one_missing_file_sync_is_noticed(ending, nth, monkeypatch):
    def matches(file):
        return file._path.endswith(ending)

    moments = with_one_sync_skipped(monkeypatch, MemoryFile, "sync", matches, nth)
    with pytest.raises((CorruptionError, AssertionError), match=NOTICED):
        crash_everywhere(moments, cuts=60 if nth == 4 else 4)


# Before the rename of CURRENT, and before the commits that name a log and a MOB file.
@pytest.mark.parametrize("nth", first(2, [0, 2, 3]))
def test_one_missing_folder_sync_is_noticed(nth, monkeypatch):
    def matches(disk, path):
        return path == PATH

    moments = with_one_sync_skipped(monkeypatch, MemoryFileSystem, "sync_folder", matches, nth)
    with pytest.raises((CorruptionError, AssertionError), match=NOTICED):
        crash_everywhere(moments, cuts=40)


def test_so_is_a_folder_whose_own_name_is_never_synced(monkeypatch):
    sync = MemoryFileSystem.sync_folder
    with monkeypatch.context() as patch:
        patch.setattr(MemoryFileSystem, "sync_folder", lambda d, p: p == PATH and sync(d, p))
        moments = record(a_flush, settings("fsync_wal"))
    with pytest.raises(AssertionError, match=NOTICED):
        crash_everywhere(moments)


def test_a_level_is_held_to_its_own_promise():
    def pretend(db):
        db.settings = settings("fsync_wal")
        mob_writes(db)

    with pytest.raises(AssertionError, match=NOTICED):
        crash_everywhere(record(pretend, settings("sync_wal")))


def test_a_soak_that_fails_prints_a_seed_that_repeats_the_failure():
    def run(hash_seed, *arguments):
        program = (
            "from lsmkv._engine.system.folder import Folder; from tests.crash import soak;"
            "Folder.sync = lambda folder: None; soak.main()"
        )
        command = [sys.executable, "-c", program, *arguments]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        root = soak.__file__.removesuffix("tests/crash/soak.py")
        result = subprocess.run(command, capture_output=True, text=True, cwd=root, env=environment)
        assert result.returncode == 1
        return result.stderr.splitlines()[-3:]

    first = run("1", "--seed", "7")
    assert first[-1].startswith("To repeat this: make soak ARGS='--seed ")
    assert run("2", *first[-1].split("'")[1].split()) == first
