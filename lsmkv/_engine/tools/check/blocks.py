"""Visits every block of a store file, trusting none of them. Check, repair and dump share this.

A read believes any block whose checksum is right. Here a block must also be well formed, and agree
with the index and the Bloom filter that lead to it. Damage ends only the part of the tree below it.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, Final, NamedTuple

from msgspec import DecodeError
from msgspec.structs import asdict

from lsmkv._engine.mvcc import visibility
from lsmkv._engine.mvcc.cells import (
    TYPE_OF,
    Layered,
    MobRef,
    Record,
    Value,
    Versions,
    decode_tuple,
    decode_values,
    history_of,
    unfold,
)
from lsmkv._engine.storage.cache import BlockCache, StoredFile
from lsmkv._engine.storage.hfile import block as blocks
from lsmkv._engine.storage.hfile import bloom
from lsmkv._engine.storage.hfile.layout import (
    FOOTER,
    FOOTER_SIZE,
    NO_BLOOM,
    DataBlock,
    IndexPart,
    Segment,
    Summary,
    Wide,
    unpack_stamps,
)
from lsmkv._engine.storage.hfile.reader import read_block
from lsmkv._engine.system.descriptors import NO_DESCRIPTOR
from lsmkv._engine.system.folder import HEADER_SIZE, Folder, crc_matches
from lsmkv._engine.tools.check.rules import in_range, is_possible, is_sound
from lsmkv._errors import CorruptionError, StorageError
from lsmkv._model import LATEST
from lsmkv._schema import FamilySchema

UNREADABLE: Final = (CorruptionError, StorageError)  # a bad sector is damage too


class ExaminedFolder(Folder):
    """A want of descriptors says nothing about a file, so it stays an OSError, past UNREADABLE."""

    def unreadable(self, name: str, error: OSError) -> CorruptionError | StorageError:
        if error.errno in NO_DESCRIPTOR:
            raise error
        return super().unreadable(name, error)


class Block(NamedTuple):
    """A stretch of the file, for the rows with `low <= row < high`. An empty `high` is open."""

    kind: str  # header, data, segment, index, summary or footer
    offset: int
    size: int
    low: bytes = b""
    high: bytes = b""
    content: Any = None  # its struct from `hfile.layout`, unless it has a problem
    problem: str = ""


def finding(error: Exception) -> str:
    """An error's message, without the advice that would be repeated on each line of a report."""
    return str(error).partition(". `lsmkv repair`")[0]


def uncached(folder: Folder, name: str) -> StoredFile:
    return StoredFile(folder, BlockCache(0), name)


def survey(stored: StoredFile, size: int) -> Iterator[Block]:
    """Header, footer and summary, and then each index part followed by the blocks below it."""
    folder, name = stored.folder, stored.name
    header = Block("header", 0, HEADER_SIZE)
    try:
        folder.check_header(name)
    except UNREADABLE as error:
        header = header._replace(problem=finding(error))
    yield header

    footer = Block("footer", max(size - FOOTER_SIZE, HEADER_SIZE), FOOTER_SIZE)
    try:
        data = folder.read(name, footer.offset, footer.size)
        offset, length = FOOTER.unpack_from(data)
        if not crc_matches(data) or offset + length != footer.offset:
            raise folder.damage(name, footer.offset, "the footer fails its checksum")
    except UNREADABLE as error:
        yield footer._replace(problem=finding(error))
        return
    yield footer
    yield (root := load(stored, Block("summary", offset, length)))
    for part in _children(stored, root, "index"):
        yield part
        for block in _children(stored, part, "data"):
            if block.content and not _admits(part.content, root.content, block.content.rows):
                what = "the Bloom filter rules out a row that the file holds"
                yield _faulted(stored, part._replace(kind="bloom"), what)
            yield block
            yield from segments(stored, block)


def _children(stored: StoredFile, parent: Block, kind: str) -> Iterator[Block]:
    if index := parent.content:
        low = parent.low
        for last, offset, size in zip(index.last_rows, index.offsets, index.sizes):
            yield load(stored, Block(kind, offset, size, low, last + b"\0"))
            low = last + b"\0"


def segments(stored: StoredFile, block: Block) -> Iterator[Block]:
    """The segments of a data block's wide rows."""
    if block.content:
        for row, entry in zip(block.content.rows, block.content.entries):
            if isinstance(entry, Wide):
                yield from segments_of(stored, row, entry)


def segments_of(stored: StoredFile, row: bytes, wide: Wide) -> Iterator[Block]:
    for offset, size in zip(wide.offsets, wide.sizes):
        yield load(stored, Block("segment", offset, size, row, row + b"\0"))


def _admits(part: IndexPart, summary: Summary, rows: Sequence[bytes]) -> bool:
    if summary.bloom_prefix == NO_BLOOM:
        return True
    words, length = bloom.load(part.bloom), summary.bloom_prefix or None
    hashes = map(bloom.hash_key, (row[:length] for row in rows))
    return bool(words) and not any(bloom.PATTERNS[h >> 52] & ~words[h % len(words)] for h in hashes)


def load(stored: StoredFile, block: Block) -> Block:
    """The block with its content, or with its problem."""
    kind, verify = _KINDS[block.kind]
    try:
        content, _ = read_block(stored, kind, block.offset, block.size)
        verify(content, block)
    except UNREADABLE as error:
        return block._replace(problem=finding(error))
    except (ValueError, DecodeError) as error:
        return _faulted(stored, block, f"a block is malformed ({error})")
    return block._replace(content=content)


def _faulted(stored: StoredFile, block: Block, what: str) -> Block:
    problem = finding(stored.folder.damage(stored.name, block.offset, what))
    return block._replace(content=None, problem=problem)


# What makes a block well formed. Each raises ValueError or DecodeError.


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def _verify_keys(keys: Sequence[bytes], block: Block) -> None:
    _require(keys and all(a < b for a, b in pairwise(keys)), "its keys are out of order")
    as_indexed = keys[0] >= block.low and block.high in (b"", keys[-1] + b"\0")
    _require(as_indexed, "its keys are not those that the index gives")


def _verify_pointers(count: int, offsets: Sequence[int], sizes: Sequence[int], end: int) -> None:
    _require(count == len(offsets) == len(sizes), "its lists differ in length")
    start = HEADER_SIZE
    for offset, size in zip(offsets, sizes):
        _require(start <= offset < offset + size <= end, "it points to an impossible place")
        start = offset + size


def _verify_index(index: Summary | IndexPart, block: Block) -> None:
    _verify_keys(index.last_rows, block)
    _verify_pointers(len(index.last_rows), index.offsets, index.sizes, block.offset)
    if isinstance(index, Summary):
        _require(NO_BLOOM <= index.bloom_prefix < 1 << 15, "its Bloom prefix is impossible")
        _require(in_range([index.seq]), "its sequence number is impossible")
    else:
        _require(isinstance(index.bloom, bytes) and not len(index.bloom) % 8, "no Bloom filter")


def _verify_data(data: DataBlock, block: Block) -> None:
    _verify_keys(data.rows, block)
    _require(len(data.rows) == len(data.entries) == len(data.stamps) / 8, "its lists differ")
    _require(data.rows[0] and max(unpack_stamps(data.stamps)) < 2 * LATEST, "a row is impossible")
    if data.shapes is not None:
        ids = data.shape_ids or [0] * len(data.rows)
        named = {at for at, entry in zip(ids, data.entries) if isinstance(entry, bytes)}
        _require(
            len(ids) == len(data.rows) and named <= {*range(len(data.shapes))}, "a shape is missing"
        )
        _require(0 <= min(ids) <= max(ids) < max(len(data.shapes), 1), "a shape is missing")
    _require(
        data.extra or set(map(type, data.entries)) == {bytes}, "it claims to hold only records"
    )
    entries = _entries(data, 0)
    for entry in entries:
        if isinstance(entry, Record):
            _require(is_sound(entry.shape, decode_tuple(entry.values)), "a cell is impossible")
        elif isinstance(entry, Layered):
            _verify_cells(Segment(decode_values(entry.values), entry.stamps, entry.others), block)
        else:
            _verify_pointers(len(entry.last_columns), entry.offsets, entry.sizes, block.offset)
    if data.only_puts:
        window = visibility.Window(
            FamilySchema(), data.expires, LATEST, 0, data.newest + 1, data.oldest
        )
        _require(not visibility.contested(entries, window), "its rows are not as it claims")  # type: ignore[arg-type]


def _entries(data: DataBlock, seq: int) -> Sequence[Record | Layered | Wide]:
    return blocks.Block(**asdict(data), seq=seq).decode()


def _verify_cells(segment: Segment, block: Block) -> None:
    _require(len(segment.values) == len(segment.stamps), "its lists differ in length")
    _require(segment.values or segment.others, "a row has no cells")
    for cells in versions_of(segment, 0).values():
        _require(cells, "a column has no cells")
        for cell in cells:
            possible = (
                0 <= cell.timestamp < LATEST and cell.assigned in (0, 1) and cell.kind in TYPE_OF
            )
            _require(
                possible and 0 <= cell.ttl <= LATEST and is_possible(cell.value),
                "a cell is impossible",
            )


_KINDS: Final[dict[str, Any]] = {
    "summary": (Summary, _verify_index),
    "index": (IndexPart, _verify_index),
    "data": (DataBlock, _verify_data),
    "segment": (Segment, _verify_cells),
}


def versions_of(segment: Segment, seq: int) -> Versions:
    return dict(unfold(segment.values, segment.stamps, segment.others, seq, None))


def cells_of(block: Block, seq: int) -> Iterator[tuple[bytes, Versions | Wide]]:
    """The rows in a block of a file with that sequence number. A wide row's are in its segments."""
    content = block.content
    if isinstance(content, Segment):
        yield block.low, versions_of(content, seq)
    elif isinstance(content, DataBlock):
        for row, entry in zip(content.rows, _entries(content, seq)):
            yield (
                row,
                entry if isinstance(entry, Wide) else history_of([entry], None, LATEST).listed(),
            )


def references(block: Block) -> Iterator[MobRef]:
    values: Iterator[Value]
    if isinstance(data := block.content, DataBlock) and data.shapes and not data.extra:
        values = chain.from_iterable(map(decode_tuple, data.entries))  # type: ignore[arg-type]
    else:
        rows = (versions for _, versions in cells_of(block, 0) if not isinstance(versions, Wide))
        values = (cell.value for row in rows for cells in row.values() for cell in cells)
    return (value for value in values if not isinstance(value, bytes))
