"""MOB files: large values, written once.

HBase and RocksDB write such a value twice, to the log and later to a side file. Here it goes to
the side file at put time, and the log, MemStore and store files hold only a reference.

    | header | size: u32 | crc32c of the value: u32 | value | size | crc32c | value | ...

A reference is `(file number, offset, size, checksum)`, so reading the value is one `pread`. That of
a long value goes on with the running checksum at the end of each piece but the last, so that any
piece can be read and verified alone. The eight bytes before each value let `check` and `dump` walk
a file on its own.
"""

import struct
from collections.abc import Iterator
from typing import Final

from msgspec import Struct

from lsmkv._engine.mvcc.cells import MobRef
from lsmkv._engine.storage.cache import Counters, StoredFile
from lsmkv._engine.system.checksum import extend
from lsmkv._engine.system.folder import HEADER_SIZE, Appender
from lsmkv._engine.system.fs import write_all
from lsmkv._schema import FamilySchema, TableOptions

_PREFIX: Final = struct.Struct("<II")
RECORD_OVERHEAD: Final = _PREFIX.size
PIECE: Final = 64 << 10


def target_size(options: TableOptions) -> int:
    """A file takes no more values once it is this large."""
    return min(64 << 20, options.memstore_flushsize)


def is_outbound(family: FamilySchema, size: int) -> bool:
    """Such values get files of their own, which go to cold storage at once."""
    threshold = family.cold_threshold
    return threshold is not None and size > threshold and family.cold_storage is not None


def append(file: Appender, value: bytes) -> MobRef:
    *running, checksum = _running_checksums(value, 0)
    offset = file.size + _PREFIX.size
    write_all(file.file, _PREFIX.pack(len(value), checksum), file.size)
    write_all(file.file, value, offset)
    file.size = offset + len(value)
    return file.number, offset, len(value), checksum, *running


def _running_checksums(data: bytes, checksum: int) -> list[int]:
    view, checksums = memoryview(data), []
    for start in range(0, len(data) or 1, PIECE):
        checksums.append(checksum := extend(checksum, view[start : start + PIECE]))
    return checksums


class _CachedValue(Struct, gc=False):
    value: bytes
    size: int
    used: bool = False


def load(stored: StoredFile, ref: MobRef, counters: Counters) -> bytes:
    """A value, through the cache."""
    cached: _CachedValue | None = stored.cached.get(ref[1])
    if cached is not None:
        cached.used = True
        counters.mob_cache_hits += 1
        return cached.value
    value = read(stored, ref)
    counters.mob_reads += 1
    if stored.cache.admits(stored, ref[1], len(value)):
        stored.cache.add(stored, ref[1], _CachedValue(value, len(value) + 100))
    return value


def read(stored: StoredFile, ref: MobRef) -> bytes:
    return _verified(stored, ref[1], ref[2], 0, ref[3])


def read_pieces(stored: StoredFile, ref: MobRef, start: int, stop: int) -> tuple[int, bytes]:
    """The pieces of a value that cover some of its bytes, and where in the value they begin."""
    size, last = ref[2], len(ref) - 4
    if not last:  # it is short, or format 1 stored it
        return 0, read(stored, ref)
    first, end = start // PIECE, min((stop - 1) // PIECE, last)
    start, stop = first * PIECE, min((end + 1) * PIECE, size)
    before, after = ref[3 + first] if first else 0, ref[4 + end] if end < last else ref[3]
    return start, _verified(stored, ref[1] + start, stop - start, before, after)


def _verified(stored: StoredFile, offset: int, size: int, before: int, after: int) -> bytes:
    if not stored.vetted:
        stored.folder.refuse_newer(stored.name)
        stored.vetted = True
    data = stored.folder.read(stored.name, offset, size)
    if extend(before, data) != after:
        raise stored.folder.damage(stored.name, offset, "a value fails its checksum")
    return data


def walk(stored: StoredFile, size: int, offset: int = HEADER_SIZE) -> Iterator[MobRef]:
    """A reference to each value in the file's first `size` bytes, live or dead, unverified.

    These references end after the whole value's checksum.
    """
    number = stored.folder.check_header(stored.name).number
    while offset < size:
        length, checksum = _PREFIX.unpack(stored.folder.read(stored.name, offset, _PREFIX.size))
        if offset + _PREFIX.size + length > size:
            raise stored.folder.damage(stored.name, offset, "a value runs past the end of the file")
        yield number, offset + _PREFIX.size, length, checksum
        offset += _PREFIX.size + length
