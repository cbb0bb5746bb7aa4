"""The harness can fail: take one kind of sync away from the engine, and it notices."""

import os
import subprocess
import sys

import pytest

from lsmkv import CorruptionError
from lsmkv._engine.memfs import MemoryFile, MemoryFileSystem
from tests.crash import soak
from tests.crash.harness import PATH, Judge, record, settings
from tests.crash.workloads import mob_writes

NOTICED = "is damaged at byte|none of the .* states"


def crash_everywhere(moments):
    judge = Judge()
    for moment in moments:
        for _ in range(4):
            judge.recover(moment.power_cut(judge.random))


def skip_file_syncs(monkeypatch, ending):
    sync = MemoryFile.sync

    def unless_skipped(file):
        # A new file's first sync covers only its header, whose loss would be too easy to see.
        if not file._path.endswith(ending) or (ending[0] == "." and file.size() == 28):
            sync(file)

    monkeypatch.setattr(MemoryFile, "sync", unless_skipped)


@pytest.mark.parametrize("ending", [".log", ".mob", ".hfile", ".manifest", "CURRENT.tmp"])
def test_a_missing_file_sync_is_noticed(ending, monkeypatch):
    with monkeypatch.context() as patch:
        skip_file_syncs(patch, ending)
        moments = record(mob_writes, settings("fsync_wal"))
    with pytest.raises((CorruptionError, AssertionError), match=NOTICED):
        crash_everywhere(moments)


@pytest.mark.parametrize("which", ["before the rename", "after the rename", "of the parent"])
def test_a_missing_folder_sync_is_noticed(which, monkeypatch):
    sync = MemoryFileSystem.sync_folder

    def unless_skipped(disk, path):
        if path != PATH:
            this = "of the parent"
        else:
            this = "before the rename" if "CURRENT.tmp" in disk.list(path) else "after the rename"
        if this != which:
            sync(disk, path)

    with monkeypatch.context() as patch:
        patch.setattr(MemoryFileSystem, "sync_folder", unless_skipped)
        moments = record(mob_writes, settings("fsync_wal"))
    with pytest.raises((CorruptionError, AssertionError), match=NOTICED):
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
            "from lsmkv._engine.folder import Folder; from tests.crash import soak;"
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
