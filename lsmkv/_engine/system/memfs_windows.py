"""The simulated disk, with Windows' rules for open files. `WindowsFileSystem` lists them."""

import builtins
import errno
from collections.abc import Callable
from weakref import WeakKeyDictionary

from lsmkv._engine.system.fs import File, WindowsFileSystem
from lsmkv._engine.system.memfs import MemoryFileSystem


class WindowsDisk(MemoryFileSystem):
    """What Windows itself does."""

    def __init__(self) -> None:
        super().__init__()
        # Asked at each rename or delete whether another program has that path open.
        self.scanner: Callable[[str], object] = lambda path: False
        self._open: WeakKeyDictionary[File, object] = WeakKeyDictionary()  # -> what it has open
        self._doomed: set[str] = set()  # deleted, and still open

    def open(self, path: str) -> File:
        self._refuse_if_doomed(path)
        return self._opened(super().open(path), path)

    def create(self, path: str, *, truncate: bool = True) -> File:
        self._refuse_if_doomed(path)
        return self._opened(super().create(path, truncate=truncate), path)

    def rename(self, source: str, target: str) -> None:
        self._refuse_if_doomed(source)
        if self._is_open(target) or self.scanner(source) or self.scanner(target):
            raise _denied(target)
        super().rename(source, target)

    def delete(self, path: str) -> None:
        self._refuse_if_doomed(path)
        if self.scanner(path):
            raise _denied(path)
        if self._is_open(path):
            self._doomed.add(path)
        else:
            super().delete(path)

    def list(self, path: str) -> builtins.list[str]:
        self._finish_deletes()
        return super().list(path)

    def _opened(self, file: File, path: str) -> File:
        with self._lock:
            self._open[file] = self._find(path)
        return file

    def _is_open(self, path: str) -> bool:
        with self._lock:
            return (node := self._find(path)) is not None and node in self._open.values()

    def _refuse_if_doomed(self, path: str) -> None:
        self._finish_deletes()
        if path in self._doomed:
            raise _denied(path)

    def _finish_deletes(self) -> None:
        with self._lock:
            closed = [path for path in sorted(self._doomed) if not self._is_open(path)]
            self._doomed.difference_update(closed)
        for path in closed:
            super().delete(path)


class WindowsMemoryFileSystem(WindowsFileSystem, WindowsDisk):
    """What the engine sees on Windows."""


def _denied(path: str) -> PermissionError:
    return PermissionError(errno.EACCES, "the file is in use", path)
