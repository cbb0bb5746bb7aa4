"""MOB files: large values, written once.

HBase and RocksDB write such a value twice, to the log and later to a side file. Here it goes to
the side file at put time, and the log, MemStore and store files hold only a reference.

    | header | size: u32 | crc32c of the value: u32 | value | size | crc32c | value | ...

A reference holds the value's offset, size and checksum, so reading it is one `pread`. The eight
bytes before each value let `check` and `dump` walk a file on its own.
"""

import struct
from collections.abc import Iterator
from typing import Final

from msgspec import Struct

from lsmkv._engine.mvcc.cells import MobRef
from lsmkv._engine.storage.cache import Counters, StoredFile
from lsmkv._engine.system.checksum import crc32c
from lsmkv._engine.system.folder import HEADER_SIZE, Appender
from lsmkv._engine.system.fs import write_all
from lsmkv._schema import FamilySchema, TableOptions

_PREFIX: Final = struct.Struct("<II")
RECORD_OVERHEAD: Final = _PREFIX.size


def target_size(options: TableOptions) -> int:
    """A file takes no more values once it is this large."""
    return min(64 << 20, options.memstore_flushsize)


def is_outbound(family: FamilySchema, size: int) -> bool:
    """Such values get files of their own, which go to cold storage at once."""
    threshold = family.cold_threshold
    return threshold is not None and size > threshold and family.cold_storage is not None


def append(file: Appender, value: bytes) -> MobRef:
    checksum = crc32c(value)
    offset = file.size + _PREFIX.size
    write_all(file.file, _PREFIX.pack(len(value), checksum), file.size)
    write_all(file.file, value, offset)
    file.size = offset + len(value)
    return file.number, offset, len(value), checksum


class _CachedValue(Struct, gc=False):
    value: bytes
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
    if stored.cache.admits(stored.cached, ref[1]):
        stored.cache.add(stored.cached, ref[1], _CachedValue(value), len(value))
    return value


def read(stored: StoredFile, ref: MobRef) -> bytes:
    _, offset, size, checksum = ref
    if not stored.vetted:
        stored.folder.refuse_newer(stored.name)
        stored.vetted = True
    value = stored.folder.read(stored.name, offset, size)
    if crc32c(value) != checksum:
        raise stored.folder.damage(stored.name, offset, "a value fails its checksum")
    return value


def walk(stored: StoredFile, size: int, offset: int = HEADER_SIZE) -> Iterator[MobRef]:
    """A reference to each value in the file's first `size` bytes, live or dead, unverified."""
    number = stored.folder.check_header(stored.name).number
    while offset < size:
        length, checksum = _PREFIX.unpack(stored.folder.read(stored.name, offset, _PREFIX.size))
        if offset + _PREFIX.size + length > size:
            raise stored.folder.damage(stored.name, offset, "a value runs past the end of the file")
        yield number, offset + _PREFIX.size, length, checksum
        offset += _PREFIX.size + length
