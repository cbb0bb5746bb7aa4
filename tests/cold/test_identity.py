"""A folder on XFS, whose only name for a file system is the number of its device."""

import os
import shutil
import sys
from types import SimpleNamespace

import pytest

from lsmkv._engine.system import fs
from tests.cold.helpers import create, fill

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="XFS is Linux's")


@pytest.fixture
def volume(monkeypatch):
    """Every folder is inode 131, as the first of any new volume is."""
    volume = SimpleNamespace(device=0x801, generation=b"\1")
    identity = fs.FileSystem.identity

    def generation(*_):
        if volume.generation is None:
            raise OSError("Inappropriate ioctl for device")
        return volume.generation

    def on_xfs(self, path):
        with monkeypatch.context() as patch:
            patch.setattr(os, "stat", lambda _: SimpleNamespace(st_dev=volume.device, st_ino=131))
            patch.setattr(os, "statvfs", lambda _: SimpleNamespace(f_fsid=volume.device))
            patch.setattr("fcntl.ioctl", generation)
            return identity(self, path)

    monkeypatch.setattr(fs.FileSystem, "identity", on_xfs)
    return volume


def move_out(db):
    with db:
        fill(create(db))
        db.table("t").move_cold()
        return db.engine.manifest.claims.place


@pytest.mark.parametrize("format_1", [False, True])
def test_a_volume_attached_elsewhere_is_no_copy(volume, open_db, store, format_1):
    volume.generation = None if format_1 else b"\1"
    assert move_out(open_db()) == ("801:83" if format_1 else "801:83:01")
    volume.generation = b"\1"
    open_db().close()
    volume.device = 0x811
    open_db().table("t").truncate()
    assert store.objects == {}


def test_a_copy_with_the_same_device_and_inode_is_one(volume, open_db, store, tmp_path):
    move_out(open_db())
    shutil.copytree(tmp_path / "db", tmp_path / "copy")
    volume.generation = b"\2"
    open_db("copy").table("t").truncate()
    assert len(store.files()) == 1
