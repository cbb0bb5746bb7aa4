"""Writes a store file as its rows stream past."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from operator import add
from typing import Final

from lsmkv._engine.mvcc.cells import PUT, Version, Versions, encode
from lsmkv._engine.storage.hfile import bloom, codec
from lsmkv._engine.storage.hfile.layout import (
    FOOTER,
    NO_BLOOM,
    Entry,
    Layered,
    Summary,
    Wide,
    fold,
    pack_stamps,
)
from lsmkv._engine.storage.manifest import FileMeta
from lsmkv._engine.storage.mob import RECORD_OVERHEAD
from lsmkv._engine.system.folder import Appender, with_crc
from lsmkv._engine.system.pacing import Pacer
from lsmkv._model import LATEST
from lsmkv._schema import FamilySchema

_BLOCKS_PER_PART: Final = 128
_ROWS_PER_PART: Final = 16_384
_BUFFER_SIZE: Final = 256 << 10


class _Index:
    """The last key, offset and size of each of a series of blocks."""

    def __init__(self) -> None:
        self.entries: list[tuple[bytes, int, int]] = []

    def take(self) -> tuple[tuple[bytes, ...], tuple[int, ...], tuple[int, ...]]:
        keys, offsets, sizes = zip(*self.entries)
        self.entries = []
        return keys, offsets, sizes


class HFileWriter:
    def __init__(self, file: Appender, schema: FamilySchema, seq: int) -> None:
        self.max_inline = 2 * schema.blocksize  # a larger row is stored as a wide one
        self._file = file
        self._schema = schema
        self._seq = seq
        self._codec = codec.CODEC_IDS[schema.compression]
        self._bloom_prefix = {"none": NO_BLOOM, "row": 0}.get(
            schema.bloomfilter, schema.prefix_length or 0
        )
        self._buffer: list[bytes] = []
        self._offset = file.size
        self.give_way = Pacer().give_way

        # Rows that are not yet in a block, and blocks that are not yet in an index part.
        self._rows: list[bytes] = []
        self._entries: list[Entry] = []
        self._stamps: list[int] = []
        self._waiting = 0
        self._has_details = False
        self._blocks, self._parts = _Index(), _Index()
        self._part_rows: list[bytes] = []

        self._first_row = b""
        self._row_count = self._raw_size = self._markers = self._newest = 0
        self._oldest = self._oldest_put = LATEST
        self._expiry_sum = self._expiry_count = 0
        self._mob_bytes: dict[int, int] = {}

    def add_plain(
        self, rows: Sequence[bytes], encoded: Sequence[bytes], stamps: Sequence[int]
    ) -> None:
        """Rows that are each one small put with no MOB reference."""
        self._rows += rows
        self._entries += encoded
        self._stamps += stamps
        self._note_puts(min(stamps) >> 1, max(stamps) >> 1)
        self.give_way()
        self._cut_blocks()

    def add_row(self, row: bytes, encoded: bytes, stamp: int) -> None:
        """One such row."""
        self._note_puts(stamp >> 1, stamp >> 1)
        self._add(row, encoded, stamp)

    def add_layered(self, row: bytes, entry: Layered) -> None:
        """A simple row with no MOB reference, as another file held it."""
        self._note_puts(entry.oldest, entry.newest)
        self._add(row, entry, entry.newest * 2)

    def add_versions(self, row: bytes, versions: Versions) -> None:
        """Any row."""
        cells = [cell for column in versions.values() for cell in column]
        size = sum(map(len, versions)) + sum(map(self._note_cell, cells))
        simple = all(cell[1] == PUT and not cell[4] for cell in cells)
        timestamps = [cell[0] for cell in cells]
        oldest, newest = min(timestamps), max(timestamps)
        self._oldest, self._newest = min(self._oldest, oldest), max(self._newest, newest)
        if size > self.max_inline:
            wide = Wide(simple, oldest, newest, self._seq, *self._write_segments(versions, simple))
            return self._add(row, wide, newest * 2)
        values, stamps, others = fold(versions, simple)
        if not others and min(stamps) == max(stamps):
            return self._add(row, encode(values), stamps[0])
        rest = encode(others) if others else b""
        layered = Layered(simple, oldest, newest, self._seq, encode(values), stamps, rest)
        return self._add(row, layered, newest * 2)

    def _note_puts(self, oldest: int, newest: int) -> None:
        self._oldest_put = min(self._oldest_put, oldest)
        self._newest = max(self._newest, newest)

    def _note_cell(self, cell: Version) -> int:
        timestamp, kind, _, _, ttl, value = cell
        if kind != PUT:
            self._markers += 1
        elif timestamp < self._oldest_put:
            self._oldest_put = timestamp
        if ttl:
            self._expiry_sum += min(timestamp + ttl, LATEST)
            self._expiry_count += 1
        if not isinstance(value, bytes):
            number, _, size, _ = value
            self._mob_bytes[number] = self._mob_bytes.get(number, 0) + size + RECORD_OVERHEAD
        return _size_of(cell)

    def _write_segments(
        self, versions: Versions, simple: bool
    ) -> tuple[tuple[bytes, ...], tuple[int, ...], tuple[int, ...]]:
        index = _Index()
        segment: Versions = {}
        size = 0
        last = next(reversed(versions))
        for column, cells in versions.items():
            segment[column] = cells
            size += len(column) + sum(map(_size_of, cells))
            if size >= 2 * self.max_inline or column == last:
                values, stamps, others = fold(segment, simple)
                self._write(index, column, (values, stamps, encode(others) if others else b""))
                segment, size = {}, 0
        return index.take()

    def _add(self, row: bytes, entry: Entry, stamp: int) -> None:
        self._rows.append(row)
        self._entries.append(entry)
        self._stamps.append(stamp)
        self._waiting += len(row) + len(entry)
        self._has_details |= not isinstance(entry, bytes)
        if self._waiting >= self._schema.blocksize:
            self._cut_blocks()

    def _cut_blocks(self, everything: bool = False) -> None:
        rows, entries, stamps = self._rows, self._entries, self._stamps
        ends = [0, *accumulate(map(add, map(len, rows), map(len, entries)))]
        start = 0
        while start < len(rows):
            stop = bisect_left(ends, ends[start] + self._schema.blocksize)
            if stop > len(rows) and not everything:
                break
            stop = min(stop, len(rows))
            self._write_block(rows[start:stop], entries[start:stop], stamps[start:stop])
            start = stop
        del rows[:start], entries[:start], stamps[:start]
        self._waiting = ends[-1] - ends[start]

    def _write_block(self, rows: list[bytes], entries: list[Entry], stamps: list[int]) -> None:
        extra = sum(map(_decoded_weight, entries)) if self._has_details else 0
        self._write(self._blocks, rows[-1], (rows, entries, pack_stamps(stamps), extra))
        self._first_row = self._first_row or rows[0]
        self._row_count += len(rows)
        self._part_rows += rows
        if len(self._blocks.entries) >= _BLOCKS_PER_PART or len(self._part_rows) >= _ROWS_PER_PART:
            self._write_part()

    def _write_part(self) -> None:
        rows, length = self._part_rows, self._bloom_prefix
        if length == NO_BLOOM:
            bits = b""
        else:
            bits = bloom.build({row[:length] for row in rows} if length else rows, self.give_way)
        self._write(self._parts, rows[-1], (*self._blocks.take(), bits))
        self._part_rows = []

    def _write(self, index: _Index, last_key: bytes, content: object) -> None:
        data = encode(content)
        block = codec.pack(data, self._codec)
        index.entries.append((last_key, self._offset, len(block)))
        self._raw_size += len(data)
        self._offset += len(block)
        self._buffer.append(block)
        if self._offset - self._file.size >= _BUFFER_SIZE:
            self._drain()
        self.give_way()

    def _drain(self) -> None:
        self._file.append(b"".join(self._buffer))
        self._buffer.clear()

    def finish(self, table: str, family: str, now: int) -> FileMeta | None:
        """Complete and sync the file. None if it got no rows."""
        self._cut_blocks(everything=True)
        if not self._row_count:
            return None
        if self._part_rows:
            self._write_part()
        summary = Summary(*self._parts.take(), self._bloom_prefix, self._seq, table, family)
        root = _Index()
        self._write(root, b"", summary)
        self._buffer.append(with_crc(FOOTER.pack(*root.entries[0][1:])))
        self._drain()
        self._file.sync()
        return FileMeta(
            number=self._file.number,
            size=self._file.size,
            low=self._first_row,
            high=summary.last_rows[-1] + b"\0",
            seq=self._seq,
            rows=self._row_count,
            raw_size=self._raw_size,
            oldest=min(self._oldest, self._oldest_put),
            newest=self._newest,
            oldest_put=self._oldest_put,
            markers=self._markers,
            created=now,
            ttl=self._schema.ttl,
            expires=self._expiry_sum // max(self._expiry_count, 1),
            mob_bytes=self._mob_bytes,
        )


def _decoded_weight(entry: Entry) -> int:
    if isinstance(entry, bytes):
        return 0
    return 3 + (2 * len(entry.offsets) if isinstance(entry, Wide) else len(entry.stamps) // 2)


def _size_of(cell: Version) -> int:
    value = cell[5]
    return 4 + (len(value) if isinstance(value, bytes) else 16)
