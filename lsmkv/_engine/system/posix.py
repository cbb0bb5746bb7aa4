"""The system calls under `fs` on Linux and macOS. `win32` has the same names."""

import errno
import fcntl
import os
import resource
import struct
import sys
from contextlib import suppress
from typing import Final

assert sys.platform != "win32"  # which tells a type checker to skip the rest there

if sys.platform == "darwin":
    # Older builds of Python lack the names of macOS's locks on open file descriptions.
    _SET_RANGE_LOCK, _GET_RANGE_LOCK = 90, 92
    _RANGE_LOCK = struct.Struct("qqihh")
else:
    _SET_RANGE_LOCK, _GET_RANGE_LOCK = fcntl.F_OFD_SETLK, fcntl.F_OFD_GETLK
    _RANGE_LOCK = struct.Struct("hhqqi0q")

_FULL_FSYNC: Final[int | None] = getattr(fcntl, "F_FULLFSYNC", None)
_FS_IOC_GETVERSION: Final = 0x80087601  # an inode's generation, which XFS draws at random
_UNSUPPORTED: Final = {errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY}

read = os.pread
write = os.pwrite
list_folder = os.listdir
register_at_fork = os.register_at_fork


def open_to_read(path: str) -> int:
    return os.open(path, os.O_RDONLY)


def open_to_write(path: str, truncate: bool) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT | (os.O_TRUNC if truncate else 0), 0o666)


def sync(fd: int, *, data_only: bool = True) -> None:
    """On macOS, fsync stops at the drive's cache, and only some file systems offer more."""
    if _FULL_FSYNC is not None:
        try:
            fcntl.fcntl(fd, _FULL_FSYNC)
        except OSError as error:
            if error.errno not in _UNSUPPORTED:  # a sync that failed must never be tried again
                raise
            os.fsync(fd)
    elif data_only and sys.platform != "darwin":
        os.fdatasync(fd)
    else:
        os.fsync(fd)


def sync_folder(path: str) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        sync(fd, data_only=False)
    finally:
        os.close(fd)


def try_lock(fd: int, exclusive: bool) -> bool:
    try:
        fcntl.flock(fd, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def unlock(fd: int) -> None:
    fcntl.flock(fd, fcntl.LOCK_UN)


def try_pin(fd: int, start: int, stop: int) -> bool:
    try:
        _range_lock(fd, _SET_RANGE_LOCK, fcntl.F_RDLCK, start, stop)
    except BlockingIOError:
        return False
    return True


def is_pinned(fd: int, start: int, stop: int) -> bool:
    return _range_lock(fd, _GET_RANGE_LOCK, fcntl.F_WRLCK, start, stop) != fcntl.F_UNLCK


def _range_lock(fd: int, command: int, kind: int, start: int, stop: int) -> int:
    if sys.platform == "darwin":
        asked, at = (start, stop - start, 0, kind, os.SEEK_SET), 3
    else:
        asked, at = (kind, os.SEEK_SET, start, stop - start, 0), 0
    return int(_RANGE_LOCK.unpack(fcntl.fcntl(fd, command, _RANGE_LOCK.pack(*asked)))[at])


def identity(path: str) -> str:
    """A folder's `file system:inode`, with `:generation` if the first part may change.

    XFS gives its device's number for the file system, which changes when a volume is attached
    again. The inode alone would not do, since it repeats from one new volume to the next.
    """
    status, system = os.stat(path), os.statvfs(path).f_fsid
    place = f"{system:x}:{status.st_ino:x}"
    if sys.platform == "linux" and system == status.st_dev:
        fd = os.open(path, os.O_RDONLY)
        try:
            with suppress(OSError):  # not every such file system has generations
                if any(generation := fcntl.ioctl(fd, _FS_IOC_GETVERSION, bytes(8))):
                    place += f":{generation.hex()}"
        finally:
            os.close(fd)
    return place


def descriptor_limit() -> int:
    """How many files the process may have open. Negative if there is no limit."""
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
