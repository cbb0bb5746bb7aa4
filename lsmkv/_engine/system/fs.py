"""The one seam through which the engine reaches the disk.

On POSIX every method is one system call. It has that call's guarantees and no more: reads and
writes may be short, and neither bytes nor folder entries outlast a power cut until they are synced.
Tests substitute a file system that makes use of all of that freedom.
"""

import builtins
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Final, Self

if sys.platform == "win32":
    from lsmkv._engine.system import win32 as system
else:
    from lsmkv._engine.system import posix as system

descriptor_limit = system.descriptor_limit
register_at_fork = system.register_at_fork

_DELETED: Final = ".lsmkv-deleted"


class File:
    """An open file. It closes with its last reference, so no thread can use a stale descriptor."""

    __slots__ = ("__del__", "_fd")

    def __init__(self, fd: int) -> None:
        self._fd = fd
        # This is not a method written in Python, because Python would drop a KeyboardInterrupt that
        # arrived while such a method ran.
        self.__del__ = partial(os.close, fd)

    def read(self, size: int, offset: int) -> bytes:
        return system.read(self._fd, size, offset)

    def write(self, data: bytes | memoryview, offset: int) -> int:
        return system.write(self._fd, data, offset)

    def size(self) -> int:
        return os.fstat(self._fd).st_size

    def is_at(self, path: str) -> bool:
        """Whether the path still leads here. An open file's identity is never given to another."""
        try:
            return os.path.samestat(os.fstat(self._fd), os.stat(path))
        except (FileNotFoundError, NotADirectoryError):
            return False

    def sync(self) -> None:
        system.sync(self._fd)

    def try_lock(self, *, exclusive: bool) -> bool:
        """Take a lock that lasts until the file closes or the process ends."""
        return system.try_lock(self._fd, exclusive)

    def unlock(self) -> None:
        """Release the lock even if a forked child still shares the descriptor."""
        system.unlock(self._fd)

    def try_pin(self, start: int, stop: int) -> bool:
        """Take a shared lock on a range of bytes, which lasts as long as one of `try_lock` does.

        Callers choose ranges far past the file's end, since Windows' locks bar writes.
        """
        return system.try_pin(self._fd, start, stop)

    def is_pinned(self, start: int, stop: int) -> bool:
        """Whether another open file, in any process, has pinned some of a range."""
        return system.is_pinned(self._fd, start, stop)


class FileSystem:
    """The operating system's files."""

    def __new__(cls, *_: object, **__: object) -> Self:
        on_windows = cls is FileSystem and sys.platform == "win32"
        return object.__new__(WindowsFileSystem if on_windows else cls)  # type: ignore[return-value]

    def open(self, path: str) -> File:
        return File(system.open_to_read(path))

    def create(self, path: str, *, truncate: bool = True) -> File:
        return File(system.open_to_write(path, truncate))

    def rename(self, source: str, target: str) -> None:
        os.replace(source, target)

    def delete(self, path: str) -> None:
        os.unlink(path)

    def list(self, path: str) -> list[str]:
        return system.list_folder(path)

    def make_folder(self, path: str) -> None:
        os.mkdir(path)

    def identity(self, path: str) -> str:
        """What a folder keeps when it is renamed, and a copy of it does not have."""
        return system.identity(path)

    def sync_folder(self, path: str) -> None:
        system.sync_folder(path)


class WindowsFileSystem(FileSystem):
    """Gives the seam its usual meaning on top of Windows' rules for open files, which are these.

    - An open file that is deleted keeps its name until it is closed, and cannot be opened again.
    - Nothing can be renamed over an open file.
    - While another program, such as a virus scanner, has a file open, it cannot be renamed either.
    """

    patience = 10.0  # seconds

    def rename(self, source: str, target: str) -> None:
        """Rename, waiting while the target is in use.

        Readers hold such a file only for a moment.
        """
        _retry_while_in_use(partial(super().rename, source, target), self.patience)

    def delete(self, path: str) -> None:
        """The file is moved aside first, so that its name is gone at once.

        One that stays in use is left, for the next open of the database to remove.
        """
        aside = f"{path}.{os.urandom(4).hex()}{_DELETED}"
        with suppress(PermissionError):
            _retry_while_in_use(partial(super().rename, path, aside), self.patience / 100)
            with suppress(FileNotFoundError):  # another process's `list` was quicker
                super().delete(aside)

    def list(self, path: str) -> builtins.list[str]:
        """It also finishes any delete that a crash cut short."""
        names = []
        for name in super().list(path):
            if not name.endswith(_DELETED):
                names.append(name)
                continue
            with suppress(PermissionError, FileNotFoundError):
                super().delete(os.path.join(path, name))
        return names


def _retry_while_in_use(call: Callable[[], None], seconds: float) -> None:
    deadline, pause = time.monotonic() + seconds, 0.001
    while True:
        try:
            return call()
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(pause)
        pause = min(2 * pause, 0.05)


def write_all(file: File, data: bytes | memoryview, offset: int) -> None:
    done = file.write(data, offset)
    while done < len(data):
        done += file.write(memoryview(data)[done:], offset + done)


def read_up_to(file: File, size: int, offset: int) -> bytes:
    """Read `size` bytes, or fewer only at the end of the file."""
    data = file.read(size, offset)
    while len(data) < size and (more := file.read(size - len(data), offset + len(data))):
        data += more
    return data
