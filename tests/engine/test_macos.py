"""How files are synced on macOS, with its `fcntl` played by the test."""

import errno
import os

import pytest

from lsmkv._engine.system import posix
from lsmkv._engine.system.fs import FileSystem


@pytest.mark.parametrize("what", ["file", "folder"])
@pytest.mark.parametrize(
    ("answer", "calls"),
    [(0, ["full"]), (errno.ENOTSUP, ["full", "fsync"]), (errno.EIO, ["full", "error"])],
)
def test_a_full_sync_is_asked_for_and_only_its_absence_is_excused(
    what, answer, calls, tmp_path, monkeypatch
):
    made = []

    def fcntl(fd, command):
        made.append("full" if command == 51 else command)
        if answer:
            raise OSError(answer, os.strerror(answer))

    monkeypatch.setattr(posix, "_FULL_FSYNC", 51)
    monkeypatch.setattr(posix.fcntl, "fcntl", fcntl)
    monkeypatch.setattr(os, "fsync", lambda fd: made.append("fsync"))
    fs = FileSystem()
    try:
        fs.create(str(tmp_path / "f")).sync() if what == "file" else fs.sync_folder(str(tmp_path))
    except OSError:
        made.append("error")
    assert made == calls
