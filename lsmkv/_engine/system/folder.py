"""A database's folder: how its files are named, begun, read and checksummed.

Every file but LOCK opens with the same 28 bytes, little-endian:

    | "LSMKV" | kind: 3 bytes | format version: u32 | file number: u64 | salt: 4 | crc32c: u32 |
"""

import errno
import os
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from typing import Final, NamedTuple
from weakref import WeakValueDictionary

from lsmkv._engine.system.checksum import crc32c
from lsmkv._engine.system.descriptors import NO_DESCRIPTOR, Pool, with_descriptor
from lsmkv._engine.system.fs import File, FileSystem, read_up_to, write_all
from lsmkv._errors import CorruptionError, StorageError, UnsupportedError

FORMAT_VERSION: Final = 2
HEADER_SIZE: Final = 28
CURRENT: Final = "CURRENT"
NEXT_CURRENT: Final = "CURRENT.tmp"
LOCK: Final = "LOCK"

KINDS: Final = {
    "log": b"WAL",
    "hfile": b"HFL",
    "mob": b"MOB",
    "manifest": b"MAN",
    "counters": b"CNT",
    "run": b"RUN",
    CURRENT: b"CUR",
}
HEADER: Final = struct.Struct("<5s3sIQ4s")
_NAME: Final = re.compile(r"([0-9]{6,})\.(log|hfile|mob|manifest|counters|run)")
RESIDUE: Final = 0x48674BC7  # the CRC-32C of any bytes followed by their own CRC-32C


class SyncError(OSError):
    """A sync has failed, so the kernel may have dropped what it was to write."""


class ReplacedError(StorageError):
    """The folder is no longer the one that was opened."""


def synced(sync: Callable[[], object]) -> None:
    """Run a sync, and raise its failure as a SyncError, which is graver than a failed write."""
    try:
        sync()
    except OSError as error:
        if not error.errno or error.errno in NO_DESCRIPTOR:  # it was interrupted, or never began
            raise
        raise SyncError(*error.args) from error


def with_crc(data: bytes) -> bytes:
    checksum: int = crc32c(data)
    return data + checksum.to_bytes(4, "little")


def crc_matches(data: bytes | memoryview) -> bool:
    """Checks what `with_crc` made, without cutting it apart."""
    return len(data) > 4 and crc32c(data) == RESIDUE


def file_name(number: int, kind: str) -> str:
    return f"{number:06d}.{kind}"


def parse_name(name: str) -> tuple[int, str] | None:
    match = _NAME.fullmatch(name)
    return (int(match[1]), match[2]) if match else None


def header(kind: str, number: int, salt: bytes = bytes(4)) -> bytes:
    return with_crc(HEADER.pack(b"LSMKV", KINDS[kind], FORMAT_VERSION, number, salt))


class Header(NamedTuple):
    number: int
    salt: bytes
    version: int  # of the file's own format: a folder may hold files of several


class Appender:
    """A new file that grows at its end."""

    __slots__ = ("file", "name", "number", "salt", "sealed", "size", "synced")

    def __init__(self, file: File, number: int, kind: str, salt: bytes) -> None:
        self.file = file
        self.number = number
        self.name = file_name(number, kind)
        self.salt = salt
        self.size = self.synced = 0
        self.sealed = False  # nothing more will be appended
        self.append(header(kind, number, salt))

    def append(self, data: bytes) -> int:
        """Append, and return the offset.

        `size` moves last, so the next append overwrites one that was interrupted.
        """
        offset = self.size
        write_all(self.file, data, offset)
        self.size = offset + len(data)
        return offset

    def sync(self) -> None:
        size = self.size
        if self.synced < size:
            synced(self.file.sync)
            self.synced = size


class _PooledFile(File):
    """A growing file that borrows a descriptor from the pool for each call."""

    __slots__ = ("__weakref__", "_folder", "_name", "deleted")

    def __init__(self, folder: "Folder", name: str) -> None:
        self._folder = folder
        self._name = name
        self.deleted = False

    def write(self, data: bytes | memoryview, offset: int) -> int:
        return self._folder.writable(self._name).write(data, offset)

    def sync(self) -> None:
        if not self.deleted:
            self._folder.writable(self._name).sync()


class Folder:
    """Reads files by name through a bounded set of descriptors, and names what goes wrong."""

    def __init__(self, fs: FileSystem, path: str) -> None:
        self.fs = fs
        self.path = path
        self._pool = Pool()
        self._open = self._pool.files  # by name, with a "+" if it is open for writing
        self._growing: WeakValueDictionary[str, _PooledFile] = WeakValueDictionary()
        # A new token for each change to the folder's entries, and the last one that was synced.
        self._last_change = self._last_synced = object()
        # An open file that we never delete. While its name leads to it, the folder is still ours.
        self.anchor: tuple[str, File] | None = None

    def path_of(self, name: str) -> str:
        return os.path.join(self.path, name)

    def require_anchor(self) -> None:
        """Raise if the folder has been replaced.

        Files are reached by path, and another database at this path would have the same names.
        """
        if (anchor := self.anchor) and not anchor[1].is_at(self.path_of(anchor[0])):
            raise ReplacedError(
                f"{self.path}, or the file {anchor[0]} in it, was removed, moved or replaced "
                "while the database was open; close this handle and open the folder again"
            )

    def make(self) -> None:
        """Create the folder and any missing parents, durably."""
        parent = os.path.dirname(self.path)
        try:
            self.fs.make_folder(self.path)
        except FileExistsError:
            return
        except FileNotFoundError:
            Folder(self.fs, parent).make()
            self.fs.make_folder(self.path)
        self.fs.sync_folder(parent)

    def sync_ancestors(self) -> None:
        """Sync the parent folders, since `mkdir` or a run that was killed may not have done so."""
        for parent in PurePath(self.path).parents:
            try:
                self.fs.sync_folder(str(parent))
            except OSError as error:
                # A folder that is closed to us, or on a file system with no syncs, is not new.
                if error.errno not in (errno.EACCES, errno.EPERM, errno.EINVAL, errno.EROFS):
                    raise

    def open(self, name: str) -> File:
        """Open a file for reading, with a descriptor outside the pool."""
        return with_descriptor(partial(self.fs.open, self.path_of(name)))

    def create_file(self, name: str, *, truncate: bool = True) -> File:
        """Open a file for writing, with a descriptor outside the pool."""
        self.require_anchor()
        return with_descriptor(partial(self.fs.create, self.path_of(name), truncate=truncate))

    def create(self, number: int, kind: str, salt: bytes = bytes(4)) -> Appender:
        name = file_name(number, kind)
        file = self.create_file(name)
        self._last_change = object()
        # Every family may have a growing MOB file, so these borrow their descriptors from the pool.
        if kind == "mob":
            self._pool.add(f"{name}+", file)
            file = self._growing[name] = _PooledFile(self, name)
        return Appender(file, number, kind, salt)

    def writable(self, name: str) -> File:
        if (file := self._open.get(f"{name}+")) is None:
            self._pool.add(f"{name}+", file := self.create_file(name, truncate=False))
        return file

    def delete(self, name: str) -> None:
        self.require_anchor()
        if growing := self._growing.get(name):
            growing.deleted = True  # or a sync would make it again
        self._open.pop(name, None)
        self._open.pop(f"{name}+", None)
        with suppress(FileNotFoundError):
            self.fs.delete(self.path_of(name))

    def rename(self, source: str, target: str) -> None:
        self.require_anchor()
        self.fs.rename(self.path_of(source), self.path_of(target))
        self._last_change = object()

    def sync(self) -> None:
        change = self._last_change
        synced(partial(with_descriptor, partial(self.fs.sync_folder, self.path)))
        self._last_synced = change

    def sync_if_changed(self) -> None:
        """Sync only if a numbered file has been made, or any file renamed, since the last sync."""
        if self._last_synced is not self._last_change:
            self.sync()

    def close_files(self) -> None:
        self._open.clear()

    def size(self, name: str) -> int:
        try:
            return self._file(name).size()
        except OSError as error:
            raise self.unreadable(name, error) from error

    def read(self, name: str, offset: int, size: int) -> bytes:
        """Exactly `size` bytes."""
        try:
            file = self._open.get(name) or self._file(name)
            if size > 1 << 20 and offset + size > file.size():  # before allocating that much
                data = b""
            elif len(data := file.read(size, offset)) < size:
                data += read_up_to(file, size - len(data), offset + len(data))
        except OSError as error:
            raise self.unreadable(name, error) from error
        if len(data) < size:
            raise self.damage(name, offset, f"the file ends within the {size} bytes expected here")
        return data

    def _file(self, name: str) -> File:
        file = self._open.get(name)
        if file is None:
            try:
                file = self.open(name)
            finally:
                self.require_anchor()
            self._pool.add(name, file)
        return file

    def check_header(self, name: str, data: bytes | None = None) -> Header:
        """Verify that a file is what its name says."""
        data = self.read(name, 0, HEADER_SIZE) if data is None else data[:HEADER_SIZE]
        if len(data) < HEADER_SIZE or not crc_matches(data):
            raise self.damage(name, 0, "the header fails its checksum")
        magic, kind, version, number, salt = HEADER.unpack_from(data)
        if magic == b"LSMKV" and version > FORMAT_VERSION:
            raise UnsupportedError(
                f"{self.path_of(name)} has format version {version}, and this lsmkv reads up to "
                f"version {FORMAT_VERSION}; upgrade lsmkv"
            )
        named_number, named_kind = parse_name(name) or (number, name)
        if (magic, kind, number) != (b"LSMKV", KINDS[named_kind], named_number):
            raise self.damage(name, 0, "the header is that of another file")
        return Header(number, salt, version)

    def refuse_newer(self, name: str) -> None:
        """Raise if the file has a newer format, but not if its header is damaged.

        This serves reads that have their own checksums, which damage to the header need not stop.
        """
        with suppress(CorruptionError):
            self.check_header(name)

    def damage(self, name: str, offset: int, what: str) -> CorruptionError:
        return CorruptionError(
            f"{self.path_of(name)} is damaged at byte {offset}: {what}. "
            "`lsmkv repair` copies what is still readable."
        )

    def missing(self, name: str) -> CorruptionError:
        return self.damage(name, 0, "the file is missing")

    def unreadable(self, name: str, error: OSError) -> CorruptionError | StorageError:
        if isinstance(error, FileNotFoundError):
            return self.missing(name)
        return StorageError(f"cannot read {self.path_of(name)}: {error.strerror or error}")
