"""The one seam through which the engine reaches the disk.

Every method is one system call, with that call's guarantees and no more: reads and writes may be
short, and neither bytes nor folder entries outlast a power cut until they are synced. Tests
substitute a file system that makes use of all of that freedom.
"""

import fcntl
import os
import struct
import sys
from functools import partial
from typing import Final

_RANGE_LOCK: Final = struct.Struct("qqihh" if sys.platform == "darwin" else "hhqqi0q")


class File:
    """An open file. It closes with its last reference, so no thread can use a stale descriptor."""

    __slots__ = ("__del__", "_fd")

    def __init__(self, fd: int) -> None:
        self._fd = fd
        # Not a method: Python would drop a KeyboardInterrupt that arrived during the close.
        self.__del__ = partial(os.close, fd)

    def read(self, size: int, offset: int) -> bytes:
        return os.pread(self._fd, size, offset)

    def write(self, data: bytes | memoryview, offset: int) -> int:
        return os.pwrite(self._fd, data, offset)

    def size(self) -> int:
        return os.fstat(self._fd).st_size

    def is_at(self, path: str) -> bool:
        """Whether the path still leads here. An open file's identity is never given to another."""
        try:
            return os.path.samestat(os.fstat(self._fd), os.stat(path))
        except (FileNotFoundError, NotADirectoryError):
            return False

    def sync(self) -> None:
        if sys.platform == "darwin":  # there, fsync stops at the drive's cache
            fcntl.fcntl(self._fd, fcntl.F_FULLFSYNC)
        else:
            os.fdatasync(self._fd)

    def try_lock(self, *, exclusive: bool) -> bool:
        """Take a lock that lasts until the file closes or the process ends."""
        try:
            fcntl.flock(self._fd, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def unlock(self) -> None:
        """Release the lock even if a forked child still shares the descriptor."""
        fcntl.flock(self._fd, fcntl.LOCK_UN)

    def try_pin(self, start: int, stop: int) -> bool:
        """Take a shared lock on a range of bytes, which lasts as long as one of `try_lock` does.

        Callers choose ranges far past the file's end, since Windows' locks bar writes.
        """
        try:
            self._range_lock(fcntl.F_OFD_SETLK, fcntl.F_RDLCK, start, stop)
        except BlockingIOError:
            return False
        return True

    def is_pinned(self, start: int, stop: int) -> bool:
        """Whether another open file, in any process, has pinned some of a range."""
        return self._range_lock(fcntl.F_OFD_GETLK, fcntl.F_WRLCK, start, stop) != fcntl.F_UNLCK

    def _range_lock(self, command: int, kind: int, start: int, stop: int) -> int:
        if sys.platform == "darwin":
            asked, at = (start, stop - start, 0, kind, os.SEEK_SET), 3
        else:
            asked, at = (kind, os.SEEK_SET, start, stop - start, 0), 0
        return int(_RANGE_LOCK.unpack(fcntl.fcntl(self._fd, command, _RANGE_LOCK.pack(*asked)))[at])


class FileSystem:
    """The operating system's files."""

    def open(self, path: str) -> File:
        return File(os.open(path, os.O_RDONLY))

    def create(self, path: str, *, truncate: bool = True) -> File:
        return File(os.open(path, os.O_RDWR | os.O_CREAT | (os.O_TRUNC if truncate else 0), 0o666))

    def rename(self, source: str, target: str) -> None:
        os.replace(source, target)

    def delete(self, path: str) -> None:
        os.unlink(path)

    def list(self, path: str) -> list[str]:
        return os.listdir(path)

    def make_folder(self, path: str) -> None:
        os.mkdir(path)

    def identity(self, path: str) -> str:
        """What a folder keeps when it is renamed, and a copy of it does not have."""
        return f"{os.statvfs(path).f_fsid:x}:{os.stat(path).st_ino:x}"

    def sync_folder(self, path: str) -> None:
        fd = os.open(path, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)


def write_all(file: File, data: bytes | memoryview, offset: int) -> None:
    done = file.write(data, offset)
    while done < len(data):
        done += file.write(memoryview(data)[done:], offset + done)


def read_up_to(file: File, size: int, offset: int) -> bytes:
    """Short only at the end of the file."""
    data = file.read(size, offset)
    while len(data) < size and (more := file.read(size - len(data), offset + len(data))):
        data += more
    return data
