"""The files of `lsmkv.memory()`: one folder that is held in memory.

Every other path leads to the disk, so that such a database can be backed up. Unlike `memfs`, this
simulates no faults, and so keeps each byte once.
"""

import builtins
import errno
import os
import threading

from lsmkv._engine.system.fs import File, FileSystem
from lsmkv._engine.system.memfs import MemoryLocks


class _Content:
    def __init__(self) -> None:
        self.data = bytearray()
        self.locks = MemoryLocks()
        self.mutex = threading.Lock()


class _RamFile(File):
    def __init__(self, files: dict[str, _Content], content: _Content) -> None:
        self._files = files
        self._content = content

    def read(self, size: int, offset: int) -> bytes:
        return bytes(self._content.data[offset : offset + size])

    def write(self, data: bytes | memoryview, offset: int) -> int:
        stored = self._content.data
        stored += bytes(max(offset - len(stored), 0))
        stored[offset : offset + len(data)] = data
        return len(data)

    def size(self) -> int:
        return len(self._content.data)

    def is_at(self, path: str) -> bool:
        return self._files.get(path) is self._content

    def sync(self) -> None:
        """There is no disk to wait for."""

    def try_lock(self, *, exclusive: bool) -> bool:
        with self._content.mutex:
            return self._content.locks.try_lock(self, exclusive)

    def unlock(self) -> None:
        with self._content.mutex:
            self._content.locks.unlock(self)

    def try_pin(self, start: int, stop: int) -> bool:
        with self._content.mutex:
            self._content.locks.pin(self, start, stop)
        return True

    def is_pinned(self, start: int, stop: int) -> bool:
        with self._content.mutex:
            return self._content.locks.is_pinned(self, start, stop)


class RamFileSystem(FileSystem):
    def __init__(self) -> None:
        self.folder = os.path.abspath(f"/lsmkv-memory-{os.urandom(8).hex()}")
        self._files: dict[str, _Content] = {}

    def _on_disk(self, path: str) -> bool:
        return not path.startswith(self.folder)

    def _content(self, path: str) -> _Content:
        if (content := self._files.get(path)) is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return content

    def open(self, path: str) -> File:
        if self._on_disk(path):
            return super().open(path)
        return _RamFile(self._files, self._content(path))

    def create(self, path: str, *, truncate: bool = True) -> File:
        if self._on_disk(path):
            return super().create(path, truncate=truncate)
        content = self._files.setdefault(path, _Content())
        if truncate:
            content.data.clear()
        return _RamFile(self._files, content)

    def rename(self, source: str, target: str) -> None:
        if self._on_disk(source):
            return super().rename(source, target)
        self._files[target] = self._content(source)
        del self._files[source]

    def delete(self, path: str) -> None:
        if self._on_disk(path):
            return super().delete(path)
        self._content(path)
        self._files.pop(path, None)

    def list(self, path: str) -> builtins.list[str]:
        if self._on_disk(path):
            return super().list(path)
        return [*map(os.path.basename, self._files.copy())]

    def make_folder(self, path: str) -> None:
        if self._on_disk(path):
            super().make_folder(path)

    def identity(self, path: str) -> str:
        return super().identity(path) if self._on_disk(path) else path

    def sync_folder(self, path: str) -> None:
        if self._on_disk(path) and path != os.path.dirname(self.folder):
            super().sync_folder(path)
