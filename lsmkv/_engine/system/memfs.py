"""A file system in memory that knows what is synced, so that its power can be cut.

It promises what POSIX promises and nothing more. Of the changes made since a file or folder was
last synced, a power cut keeps any part: later bytes without earlier ones, a size without the
bytes, an unlink without the rename before it. Only a rename is atomic. Any thread may use it.
"""

import builtins
import errno
import os
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from random import Random
from typing import Final, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from lsmkv._engine.system.fs import File, FileSystem

# The operations after which a power cut may leave something new, and then all the others.
CHANGES: Final = frozenset(
    ["create", "write", "sync", "rename", "delete", "make_folder", "sync_folder"]
)
OPERATIONS: Final = CHANGES | {"open", "read", "size", "list"}

SHORT: Final = 0  # in place of an errno: a read or write does half of what was asked
_SECTOR: Final = 64  # smaller than any disk's, so that small records tear too

_Node: TypeAlias = "_Inode | _Directory"


class Fault(NamedTuple):
    """Fails the nth of some operations, counting from 0."""

    nth: int
    code: int = errno.EIO
    operations: Collection[str] = OPERATIONS
    forever: bool = False  # and every one after it
    lands: bool = False  # the operation takes effect, and reports failure all the same


class MemoryLocks:
    """The locks and pins of one file in memory, with the meanings that `File` gives them.

    Holders are referred to weakly, so a lock ends when its holder is dropped. The caller keeps
    other threads out.
    """

    def __init__(self) -> None:
        self._exclusive: WeakKeyDictionary[File, bool] = WeakKeyDictionary()
        self._pins: WeakKeyDictionary[File, list[range]] = WeakKeyDictionary()

    def try_lock(self, holder: File, exclusive: bool) -> bool:
        self.unlock(holder)  # as with flock, a change of mode lets go first
        if any(exclusive or held for held in self._exclusive.values()):
            return False
        self._exclusive[holder] = exclusive
        return True

    def unlock(self, holder: File) -> None:
        self._exclusive.pop(holder, None)

    def pin(self, holder: File, start: int, stop: int) -> None:
        self._pins.setdefault(holder, []).append(range(start, stop))

    def is_pinned(self, asker: File, start: int, stop: int) -> bool:
        others = [pins for holder, pins in self._pins.items() if holder is not asker]
        return any(pin.start < stop and start < pin.stop for pins in others for pin in pins)


class _Inode:
    def __init__(self, data: bytes | bytearray = b"") -> None:
        self.cached = bytearray(data)  # what reads see
        self.durable = bytearray(data)
        self.unsynced: list[tuple[int, bytes | None]] = []  # None cuts the file at that offset

    @cached_property
    def locks(self) -> MemoryLocks:
        """Made at the first use, since each simulated crash copies every file."""
        return MemoryLocks()

    def change(self, offset: int, data: bytes | None) -> None:
        _apply(self.cached, offset, data)
        self.unsynced.append((offset, data))

    def sync(self) -> None:
        for offset, data in self.unsynced:
            _apply(self.durable, offset, data)
        self.unsynced = []

    def after_kill(self) -> "_Inode":
        copy = _Inode(self.durable)
        copy.cached, copy.unsynced = self.cached.copy(), self.unsynced.copy()
        return copy

    def after_power_cut(self, random: Random | None) -> "_Inode":
        if random is None or not self.unsynced:
            return _Inode(self.durable)
        content = self.durable.copy()
        sectors = [part for change in self.unsynced for part in _sectors(*change)]
        chance = random.choice((0, 0.5, 0.9, 1, 1))
        stop = random.choice((len(sectors), random.randint(0, len(sectors))))
        for offset, data in sectors[:stop]:
            if random.random() < chance:
                _apply(content, offset, data)
        if random.random() < 0.25:  # the new size reached the disk, whatever the bytes did
            content = content.ljust(len(self.cached), b"\0")
        return _Inode(content)


def _apply(content: bytearray, offset: int, data: bytes | None) -> None:
    if data is None:
        del content[offset:]
    else:
        content.extend(bytes(max(offset - len(content), 0)))
        content[offset : offset + len(data)] = data


def _sectors(offset: int, data: bytes | None) -> list[tuple[int, bytes | None]]:
    if data is None:
        return [(offset, None)]
    starts = [0, *range(_SECTOR - offset % _SECTOR, len(data), _SECTOR)]
    return [(offset + a, data[a:b]) for a, b in zip(starts, [*starts[1:], len(data)])]


class _Directory:
    def __init__(self) -> None:
        self.cached: dict[str, _Node] = {}
        self.durable: dict[str, _Node] = {}
        self.unsynced: list[dict[str, _Node | None]] = []  # each is atomic; None unlinks

    def change(self, links: "dict[str, _Node | None]") -> None:
        _link(self.cached, links)
        self.unsynced.append(links)

    def sync(self) -> None:
        self.durable, self.unsynced = self.cached.copy(), []

    def after_kill(self) -> "_Directory":
        linked = (node for links in self.unsynced for node in links.values() if node)
        copies = {node: node.after_kill() for node in {*self.durable.values(), *linked}}
        copy = _Directory()
        copy.cached = {name: copies[node] for name, node in self.durable.items()}
        copy.sync()
        for links in self.unsynced:
            copy.change({name: node and copies[node] for name, node in links.items()})
        return copy

    def after_power_cut(self, random: Random | None) -> "_Directory":
        entries = self.durable.copy()
        if random is not None:
            chance = random.choice((0, 0.5, 0.5, 1))
            for links in self.unsynced:
                if random.random() < chance:
                    _link(entries, links)
        copy = _Directory()
        copy.cached = {name: node.after_power_cut(random) for name, node in entries.items()}
        copy.sync()
        return copy


def _link(entries: dict[str, _Node], links: "dict[str, _Node | None]") -> None:
    for name, node in links.items():
        if node is None:
            entries.pop(name, None)
        else:
            entries[name] = node


def _posix(path: str) -> str:
    """On Windows, paths arrive with a drive and backslashes."""
    return os.path.splitdrive(path)[1].replace(os.sep, "/")


def _error(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


class MemoryFileSystem(FileSystem):
    """Paths are absolute, and at first there is only `/`."""

    def __init__(self) -> None:
        # Called with each operation's name and path before it runs. It may block, or raise.
        self.observer: Callable[[str, str], object] | None = None
        self.failed: list[tuple[str, str]] = []  # the operations that the fault has struck
        self._fault: Fault | None = None
        self._until_fault = 0
        self._root = _Directory()
        self._lock = threading.RLock()

    # Disasters

    def after_power_cut(self, random: Random | None = None) -> "MemoryFileSystem":
        """A copy as a power cut now could leave it. With no `random`, only what is synced."""
        survivor = type(self)()
        with self._lock:
            survivor._root = self._root.after_power_cut(random)
        return survivor

    def after_kill(self) -> "MemoryFileSystem":
        """What killing every process would leave: all the data, no more of it synced, no locks."""
        survivor = type(self)()
        with self._lock:
            survivor._root = self._root.after_kill()
        return survivor

    def inject(self, fault: Fault | None) -> None:
        """Start counting toward a fault. None mends the disk."""
        with self._lock:
            self._fault, self._until_fault = fault, fault.nth if fault else 0

    @contextmanager
    def operation(self, name: str, path: str) -> Iterator[Fault | None]:
        """Wraps each system call. Yields the fault if it is one that lets the call go ahead."""
        if (observer := self.observer) is not None:
            observer(name, path)
        with self._lock:
            fault = self._strike(name, path)
            if fault and fault.code != SHORT and not fault.lands:
                if name == "sync" and isinstance(node := self._find(path), _Inode):
                    # As Linux does: the pages stay readable, and no later sync writes them.
                    node.unsynced = []
                raise _error(fault.code, path)
            try:
                yield fault
            finally:
                if fault and fault.code != SHORT:
                    raise _error(fault.code, path)

    def _strike(self, name: str, path: str) -> Fault | None:
        fault = self._fault
        if fault is None or name not in fault.operations:
            return None
        self._until_fault -= 1
        if self._until_fault >= 0:
            return None
        self._fault = fault if fault.forever else None
        self.failed.append((name, path))
        return fault

    # The seam

    def open(self, path: str) -> File:
        with self.operation("open", path):
            return MemoryFile(self, path, self._inode(path), writable=False)

    def create(self, path: str, *, truncate: bool = True) -> File:
        with self.operation("create", path):
            parent, name = self._parent(path)
            if name not in parent.cached:
                parent.change({name: _Inode()})
            elif truncate:
                self._inode(path).change(0, None)
            return MemoryFile(self, path, self._inode(path), writable=True)

    def rename(self, source: str, target: str) -> None:
        with self.operation("rename", target):
            (parent, old), (new_parent, new) = self._parent(source), self._parent(target)
            if new_parent is not parent:
                raise _error(errno.EXDEV, target)
            parent.change({old: None, new: self._existing(source)})

    def delete(self, path: str) -> None:
        with self.operation("delete", path):
            self._inode(path)
            parent, name = self._parent(path)
            parent.change({name: None})

    def list(self, path: str) -> builtins.list[str]:
        with self.operation("list", path):
            return [*self._directory(path).cached]

    def make_folder(self, path: str) -> None:
        with self.operation("make_folder", path):
            if self._find(path) is not None:
                raise _error(errno.EEXIST, path)
            parent, name = self._parent(path)
            parent.change({name: _Directory()})

    def identity(self, path: str) -> str:
        return path

    def sync_folder(self, path: str) -> None:
        with self.operation("sync_folder", path):
            self._directory(path).sync()

    def _find(self, path: str) -> "_Node | None":
        node: _Node | None = self._root
        for name in filter(None, _posix(path).split("/")):
            node = node.cached.get(name) if isinstance(node, _Directory) else None
        return node

    def _existing(self, path: str) -> _Node:
        if (node := self._find(path)) is None:
            raise _error(errno.ENOENT, path)
        return node

    def _inode(self, path: str) -> _Inode:
        if not isinstance(node := self._existing(path), _Inode):
            raise _error(errno.EISDIR, path)
        return node

    def _directory(self, path: str) -> _Directory:
        if not isinstance(node := self._existing(path), _Directory):
            raise _error(errno.ENOTDIR, path)
        return node

    def _parent(self, path: str) -> tuple[_Directory, str]:
        parent, _, name = _posix(path).rpartition("/")
        return self._directory(parent), name


class MemoryFile(File):
    """An open file of a `MemoryFileSystem`. Its locks end when it is dropped."""

    def __init__(self, fs: MemoryFileSystem, path: str, inode: _Inode, *, writable: bool) -> None:
        self._fs = fs
        self._path = path
        self._inode = inode
        self._writable = writable

    def read(self, size: int, offset: int) -> bytes:
        with self._fs.operation("read", self._path) as fault:
            return bytes(self._inode.cached[offset : offset + _allowed(size, fault)])

    def write(self, data: bytes | memoryview, offset: int) -> int:
        with self._fs.operation("write", self._path) as fault:
            if not self._writable:
                raise _error(errno.EBADF, self._path)
            size = _allowed(len(data), fault)
            self._inode.change(offset, bytes(data[:size]))
            return size

    def size(self) -> int:
        with self._fs.operation("size", self._path):
            return len(self._inode.cached)

    def is_at(self, path: str) -> bool:
        with self._fs._lock:
            return self._fs._find(path) is self._inode

    def sync(self) -> None:
        with self._fs.operation("sync", self._path):
            self._inode.sync()

    def try_lock(self, *, exclusive: bool) -> bool:
        with self._fs._lock:
            return self._inode.locks.try_lock(self, exclusive)

    def unlock(self) -> None:
        with self._fs._lock:
            self._inode.locks.unlock(self)

    def try_pin(self, start: int, stop: int) -> bool:
        with self._fs._lock:
            self._inode.locks.pin(self, start, stop)
            return True

    def is_pinned(self, start: int, stop: int) -> bool:
        with self._fs._lock:
            return self._inode.locks.is_pinned(self, start, stop)


def _allowed(size: int, fault: Fault | None) -> int:
    return (size + 1) // 2 if fault and fault.code == SHORT else size
