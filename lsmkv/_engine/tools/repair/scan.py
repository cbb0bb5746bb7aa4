"""Reads past damage: a store file that has lost its index, and a log that has lost its header."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Final

from lsmkv._engine.storage.cache import StoredFile
from lsmkv._engine.storage.hfile import long_values
from lsmkv._engine.system.checksum import crc32c, extend
from lsmkv._engine.system.folder import FORMAT_VERSION, HEADER_SIZE, RESIDUE, Header
from lsmkv._engine.tools.check.blocks import (
    UNREADABLE,
    Block,
    ExaminedFolder,
    finding,
    load,
    segments,
    survey,
)
from lsmkv._errors import CorruptionError, StorageError

_BLOCK_PREFIX: Final = struct.Struct("<BI")
_FRAME: Final = struct.Struct("<4sII")
_CHUNK: Final = 64 << 10
_SECTOR: Final = 4096


def salvage(stored: StoredFile, size: int) -> Iterator[Block]:
    """`survey`, and then what a damaged footer, summary or index part would have led to.

    Data blocks come in key order, and rows are lost only with a data block or segment that has a
    problem. A stretch that cannot be told apart counts as one data block.
    """
    start = HEADER_SIZE  # of the blocks below the next index part
    for block in survey(stored, size):
        yield block
        if block.problem and block.kind in ("footer", "summary"):
            yield from _scan(stored, HEADER_SIZE, block)
        elif block.kind == "index":
            if block.problem:
                yield from _scan(stored, start, block)
            start = block.offset + block.size


def _scan(stored: StoredFile, offset: int, parent: Block) -> Iterator[Block]:
    """Read blocks end to end, up to the first that is damaged.

    Nothing says where the next begins, and a guess might land in a value that holds a store file.
    """
    low = parent.low
    while offset < parent.offset:
        block = block_at(stored, offset, parent.offset, low)
        if block.problem or (block.kind == "data" and block.high > (parent.high or block.high)):
            problem = block.problem or parent.problem
            yield Block("data", offset, parent.offset - offset, low, parent.high, None, problem)
            return
        if block.kind != "segment":  # those come with their row
            yield block
        if block.kind == "summary":
            return
        if block.kind == "data":
            yield from segments(stored, block)
            low = block.high
        offset += block.size
    if parent.kind == "footer" or low < parent.high:
        yield Block("data", offset, 0, low, parent.high, None, parent.problem)


def block_at(stored: StoredFile, offset: int, end: int, low: bytes = b"") -> Block:
    """The block of whatever kind that starts at `offset`, found with no index."""
    try:
        size = _block_size(stored, offset, end)
    except UNREADABLE as error:
        return Block("data", offset, end - offset, problem=finding(error))
    for kind in ("segment", "index", "summary", "data"):
        block = load(stored, Block(kind, offset, size, low if kind == "data" else b""))
        if block.content:
            break
    if block.kind == "data" and block.content:
        return block._replace(high=block.content.rows[-1] + b"\0")
    return block


def _block_size(stored: StoredFile, offset: int, end: int) -> int:
    """Find a block's size without the index, which alone records it for a compressed block.

    Such a block ends at the first byte where its checksum comes right.
    """
    folder, name = stored.folder, stored.name
    codec, raw_size = _BLOCK_PREFIX.unpack(folder.read(name, offset, _BLOCK_PREFIX.size))
    if codec == long_values.CODEC:
        with suppress(ValueError):
            directory = folder.read(name, offset, long_values.directory_size(raw_size))
            return long_values.edges(directory)[-1] + 4
    longest: int = _BLOCK_PREFIX.size + raw_size + 4
    if not codec and offset + longest <= end:
        return longest
    stop = min(offset + longest, end, folder.size(name)) if codec else offset
    checksum = 0
    for start in range(offset, stop, _CHUNK):
        data = folder.read(name, start, min(_CHUNK, stop - start))
        for at in range(len(data)):
            checksum = extend(checksum, data[at : at + 1])
            if checksum == RESIDUE:
                return start + at + 1 - offset
    raise folder.damage(name, offset, "a block fails its checksum")


class ForgivingFolder(ExaminedFolder):
    """Reads logs past damage: a bad sector reads as zeros, and a damaged header is done without."""

    def read(self, name: str, offset: int, size: int) -> bytes:
        with suppress(StorageError):
            return super().read(name, offset, size)
        data, end = bytearray(size), offset + size
        for sector in range(offset - offset % _SECTOR, end, _SECTOR):
            start, stop = max(sector, offset), min(sector + _SECTOR, end)
            with suppress(StorageError):
                data[start - offset : stop - offset] = super().read(name, start, stop - start)
        return bytes(data)

    def check_header(self, name: str, data: bytes | None = None) -> Header:
        try:
            return super().check_header(name, data)
        except CorruptionError:
            if (salt := _last_salt(self.read(name, 0, self.size(name)))) is None:
                raise
            return Header(0, salt, FORMAT_VERSION)


def _last_salt(log: bytes) -> bytes | None:
    """The last intact record's salt. An earlier match might be a value in a damaged record."""
    salt, end = None, 0
    budget = 64 * len(log)  # bytes to checksum, so that no content makes this quadratic
    for body in re.finditer(rb"\x93", log):  # a msgpack array of three
        start = body.start()
        if start - _FRAME.size >= end:
            candidate, checksum, length = _FRAME.unpack_from(log, start - _FRAME.size)
            if 0 < length <= min(len(log) - start, budget):
                if crc32c(log[start : start + length]) == checksum:
                    salt, end = candidate, start + length
                else:
                    budget -= length
    return salt
