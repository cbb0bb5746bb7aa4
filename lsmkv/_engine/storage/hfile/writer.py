"""Writes a store file as its rows stream past."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, count
from operator import add, attrgetter
from typing import Any, Final, TypeAlias

from lsmkv._engine.mvcc.cells import (
    PUT,
    Cells,
    Layered,
    Record,
    Shape,
    Value,
    Versions,
    decode_tuple,
    decode_versions,
    encode,
    fold,
    is_in_order,
    shape_of,
)
from lsmkv._engine.storage.hfile import bloom, codec
from lsmkv._engine.storage.hfile.layout import (
    FOOTER,
    NO_BLOOM,
    DataBlock,
    Summary,
    Wide,
    pack_stamps,
)
from lsmkv._engine.storage.manifest import FileMeta
from lsmkv._engine.storage.mob import RECORD_OVERHEAD
from lsmkv._engine.system.folder import Appender, with_crc
from lsmkv._engine.system.pacing import Pacer
from lsmkv._model import LATEST
from lsmkv._schema import FamilySchema

Stored: TypeAlias = Record | Layered | Wide

_BLOCKS_PER_PART: Final = 128
_ROWS_PER_PART: Final = 16_384
_BUFFER_SIZE: Final = 256 << 10
_SMALLEST_ROW: Final = 64  # bytes that a row counts as, since decoding a block costs by the row

_values_of: Final = attrgetter("values")
_stamp_of: Final = attrgetter("stamp")
_shape_of: Final = attrgetter("shape")


class _Index:
    """The last key, offset and size of each of a series of blocks."""

    def __init__(self) -> None:
        self.entries: list[tuple[bytes, int, int]] = []

    def take(self) -> tuple[tuple[bytes, ...], tuple[int, ...], tuple[int, ...]]:
        keys, offsets, sizes = zip(*self.entries)
        self.entries = []
        return keys, offsets, sizes


class HFileWriter:
    """Without `has_refs`, the caller promises that no value is a MOB reference."""

    def __init__(self, file: Appender, schema: FamilySchema, seq: int, has_refs: bool) -> None:
        self.max_inline = 2 * schema.blocksize  # a larger row is stored as a wide one
        self._file = file
        self._schema = schema
        self._seq = seq
        self._has_refs = has_refs
        self._codec = codec.CODEC_IDS[schema.compression]
        self._bloom_prefix = {"none": NO_BLOOM, "row": 0}.get(
            schema.bloomfilter, schema.prefix_length or 0
        )
        self._buffer: list[bytes] = []
        self._offset = file.size
        self.give_way = Pacer().give_way

        # Rows that are not yet in a block, and blocks that are not yet in an index part.
        self._rows: list[bytes] = []
        self._stored: list[Any] = []
        self._entries: list[bytes | Layered | Wide] = []
        self._blocks, self._parts = _Index(), _Index()
        self._part_rows: list[bytes] = []

        self._first_row = b""
        self._row_count = self._raw_size = self._markers = self._newest = 0
        self._oldest = self._oldest_put = LATEST
        self._expiry_sum = self._expiry_count = 0
        self._mob_bytes: Counter[int] = Counter()

    def add(self, rows: Sequence[bytes], stored: Sequence[Any]) -> None:
        """Rows that are each a record, a simple `Layered` row, or what `pack` made of them."""
        self._rows += rows
        self._stored += stored
        if set(map(type, stored)) == {Record}:
            self._entries += map(_values_of, stored)
        else:
            self._entries += [each.values if type(each) is Record else each for each in stored]
        self._cut_blocks()

    def pack(self, cells: Cells) -> Stored | None:
        """One row's cells in the form that `add` takes, or None if there are none.

        A wide row's segments are written as they fill, so the row is never in memory as a whole.
        """
        segments, waiting, size = _Index(), Versions(), 0
        oldest, newest, simple, ordered = LATEST, 0, True, True
        for column, versions in cells:
            continued = False  # the column began in a segment that has been written
            for version in versions:
                if size >= 2 * self.max_inline:
                    self._write_segment(segments, waiting, simple and not continued)
                    continued, waiting, size = column in waiting, {}, 0
                if column in waiting:
                    waiting[column].append(version)
                else:
                    waiting[column] = [version]
                    size += len(column)
                value = version.value
                size += 4 + (len(value) if isinstance(value, bytes) else 4 * len(value))
                oldest, newest = min(oldest, version.timestamp), max(newest, version.timestamp)
                simple = simple and version.kind == PUT and not version.ttl
                ordered = ordered and is_in_order(version.kind, version.assigned)
            if continued:
                self._write_segment(segments, waiting, False)
                waiting, size = {}, 0
        if segments.entries or size > self.max_inline:
            if waiting:
                self._write_segment(segments, waiting, simple)
            return Wide(simple, oldest, newest, self._seq, *segments.take(), ordered)
        if not waiting:
            return None
        if record := self._as_record(waiting):
            return record
        values, stamps, others = fold(waiting, simple)
        return Layered(simple, oldest, newest, self._seq, encode(values), stamps, others, ordered)

    def _as_record(self, versions: Versions) -> Record | None:
        cells = list(chain.from_iterable(versions.values()))
        kinds = {(cell.stamp, cell.kind, cell.ttl) for cell in cells}
        if len(kinds) > 1 or len(cells) > len(versions):
            return None
        stamp, kind, ttl = kinds.pop()
        values = encode([cell.value for cell in cells])
        return Record(shape_of(tuple(versions), kind, ttl), values, stamp, self._seq)

    def _write_segment(self, segments: _Index, versions: Versions, simple: bool) -> None:
        self._count_cells(versions)
        self._write(segments, next(reversed(versions)), fold(versions, simple))

    # Data blocks

    def _cut_blocks(self, everything: bool = False) -> None:
        rows, blocksize = self._rows, self._schema.blocksize
        ends = [0, *accumulate(map(add, map(len, rows), map(len, self._entries)))]
        most_rows = max(128, blocksize // _SMALLEST_ROW)
        start = 0
        while start < len(rows):
            stop = min(bisect_left(ends, ends[start] + blocksize), start + most_rows)
            if stop > len(rows) and not everything:
                break
            self._write_block(rows[start:stop], self._stored[start:stop], self._entries[start:stop])
            start = stop
        del rows[:start], self._stored[:start], self._entries[:start]

    def _write_block(self, rows: list[bytes], stored: list[Any], entries: Any) -> None:
        block = DataBlock(rows, entries, b"", 0, only_puts=True, expires=LATEST)  # type: ignore[arg-type]
        records = stored
        if set(map(type, entries)) == {bytes}:
            stamps, shapes = list(map(_stamp_of, stored)), list(map(_shape_of, stored))
            block.oldest, block.newest = min(stamps) >> 1, max(stamps) >> 1
        else:
            records = [each for each in stored if type(each) is Record]
            stamps = [each.stamp if type(each) is Record else 2 * each.newest for each in stored]
            shapes = [each.shape if type(each) is Record else None for each in stored]
            block.oldest, block.newest = min(stamps) >> 1, max(stamps) >> 1
            for each in stored:
                if type(each) is not Record:
                    self._note_row(block, each)
        ids: dict[Shape | None, int] = dict(zip(filter(None, dict.fromkeys(shapes)), count()))
        block.stamps, block.shapes = pack_stamps(stamps), tuple(map(encode, ids))
        self._note_records(block, records, ids)
        if len(ids) > 1:
            block.shape_ids = tuple(map((ids | {None: 0}).__getitem__, shapes))
        self._oldest, self._newest = (
            min(self._oldest, block.oldest),
            max(self._newest, block.newest),
        )

        self._write(self._blocks, rows[-1], block)
        self._first_row = self._first_row or rows[0]
        self._row_count += len(rows)
        self._part_rows += rows
        if len(self._blocks.entries) >= _BLOCKS_PER_PART or len(self._part_rows) >= _ROWS_PER_PART:
            self._write_part()

    # What the block's own fields, and the manifest, say about the cells

    def _note_records(self, block: DataBlock, records: list[Record], shapes: Iterable[Any]) -> None:
        if self._has_refs:
            self._count_refs(chain.from_iterable(map(decode_tuple, map(_values_of, records))))
        if all(shape.kind == PUT and not shape.ttl for shape in shapes):
            stamps = map(_stamp_of, records) if block.extra else [2 * block.oldest]
            oldest = min(stamps, default=2 * LATEST) >> 1
            self._oldest_put = min(self._oldest_put, oldest)
            return
        for record in records:
            shape, timestamp = record.shape, record.stamp >> 1
            self._count(shape.kind, timestamp, shape.ttl, len(shape.columns))
            block.only_puts = block.only_puts and shape.kind == PUT
            if shape.ttl:
                block.expires = min(block.expires, timestamp + shape.ttl)

    def _note_row(self, block: DataBlock, row: Layered | Wide) -> None:
        block.oldest = min(block.oldest, row.oldest)
        if isinstance(row, Wide):
            block.extra += 3 + 2 * len(row.offsets)
            block.only_puts = False
            return
        block.extra += 3 + len(row.stamps) // 2
        block.only_puts = block.only_puts and row.simple
        if row.simple:
            self._oldest_put = min(self._oldest_put, row.oldest)
        if self._has_refs:
            self._count_refs(row.as_dict().values())
        if row.others and (self._has_refs or not row.simple):
            self._count_cells(decode_versions(row.others))

    def _count_cells(self, versions: Versions) -> None:
        cells = list(chain.from_iterable(versions.values()))
        for cell in cells:
            self._count(cell.kind, cell.timestamp, cell.ttl, 1)
        if self._has_refs:
            self._count_refs(cell.value for cell in cells)

    def _count(self, kind: int, timestamp: int, ttl: int, cells: int) -> None:
        if kind != PUT:
            self._markers += cells
        elif timestamp < self._oldest_put:
            self._oldest_put = timestamp
        if ttl:
            self._expiry_sum += cells * min(timestamp + ttl, LATEST)
            self._expiry_count += cells

    def _count_refs(self, values: Iterable[Value]) -> None:
        for value in values:
            if not isinstance(value, bytes):
                self._mob_bytes[value[0]] += value[2] + RECORD_OVERHEAD

    # The file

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
            oldest=self._oldest,
            newest=self._newest,
            oldest_put=self._oldest_put,
            markers=self._markers,
            created=now,
            ttl=self._schema.ttl,
            expires=self._expiry_sum // max(self._expiry_count, 1),
            mob_bytes=dict(self._mob_bytes),
        )
