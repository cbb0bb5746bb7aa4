"""The files of `lsmkv.memory()`: one folder that is held in memory.

Every other path leads to the disk, so that such a database can be backed up. Unlike `memfs`, this
simulates no faults, and so keeps each byte once.
"""

import builtins
import errno
import os
import threading
from weakref import WeakKeyDictionary

from lsmkv._engine.system.fs import File, FileSystem


class _Content:
    def __init__(self) -> None:
        self.data = bytearray()
        self.locks: WeakKeyDictionary[File, bool] = WeakKeyDictionary()  # holder -> exclusive
        self.pins: WeakKeyDictionary[File, list[range]] = WeakKeyDictionary()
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
            locks = self._content.locks
            locks.pop(self, None)
            if any(exclusive or held for held in locks.values()):
                return False
            locks[self] = exclusive
            return True

    def unlock(self) -> None:
        with self._content.mutex:
            self._content.locks.pop(self, None)

    def try_pin(self, start: int, stop: int) -> bool:
        with self._content.mutex:
            self._content.pins.setdefault(self, []).append(range(start, stop))
        return True

    def is_pinned(self, start: int, stop: int) -> bool:
        with self._content.mutex:
            others = (pins for file, pins in self._content.pins.items() if file is not self)
            return any(pin.start < stop and start < pin.stop for pins in others for pin in pins)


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
