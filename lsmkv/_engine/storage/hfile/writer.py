"""Writes a store file as its rows stream past."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import accumulate, chain, compress, count, islice
from operator import add, not_
from typing import Any, Final, TypeAlias, TypeGuard

from msgspec.structs import replace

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
from lsmkv._engine.storage.hfile import bloom, codec, long_values
from lsmkv._engine.storage.hfile.block import decode_shape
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
_Encoded: TypeAlias = dict[Shape | None, bytes]

_BLOCKS_PER_PART: Final = 128
_ROWS_PER_PART: Final = 16_384
_BUFFER_SIZE: Final = 256 << 10
_MAX_LISTED: Final = 256  # bytes of column names that the manifest holds for one file
_SMALLEST_ROW: Final = 128  # bytes that a row counts as, since decoding a block costs by the row


@lru_cache(256)
def _same_stamps(stamp: int, count: int) -> bytes:
    return pack_stamps([stamp] * count)


def _with_names_within(shapes: list[Any], room: int) -> tuple[list[Any], _Encoded]:
    """Rows' shapes, up to the one whose column names would overfill a block, and each one encoded.

    The first is free, since no cut could leave it out.
    """
    first = shapes[0]
    known = {first: encode(first)}
    if shapes.count(first) < len(shapes):
        for shape in islice(dict.fromkeys(shapes), 1, None):
            encoded = encode(shape)
            if (room := room - len(encoded)) < 0:
                return shapes[: shapes.index(shape)], known
            known[shape] = encoded
    return shapes, known


class _Index:
    """The last key, offset and size of each of a series of blocks."""

    def __init__(self) -> None:
        self.entries: list[tuple[bytes, int, int]] = []

    def take(self) -> tuple[tuple[bytes, ...], tuple[int, ...], tuple[int, ...]]:
        keys, offsets, sizes = zip(*self.entries)
        self.entries = []
        return keys, offsets, sizes


class HFileWriter:
    """The caller must set `has_refs` before it adds a value that is a MOB reference."""

    def __init__(self, file: Appender, schema: FamilySchema, seq: int, has_refs: bool) -> None:
        self.max_inline = 2 * schema.blocksize  # a larger row is stored as a wide one
        self._most_rows = max(64, schema.blocksize // _SMALLEST_ROW)
        self._long = max(long_values.LONG, 2 * self.max_inline)
        self._file = file
        self._schema = schema
        self._seq = seq
        self.has_refs = has_refs
        self._codec = codec.CODEC_IDS[schema.compression]
        self._bloom_prefix = {"none": NO_BLOOM, "row": 0}.get(
            schema.bloomfilter, schema.prefix_length or 0
        )
        self._buffer: list[bytes] = []
        self._offset = file.size
        self.give_way = Pacer().give_way

        # Rows that are not yet in a block, and blocks that are not yet in an index part.
        self._waiting: tuple[list[Any], ...] = [], [], [], []  # as `add_records` takes them
        self._blocks, self._parts = _Index(), _Index()
        self._part_rows: list[bytes] = []

        self._first_row = b""
        self._columns: set[bytes] | None = set()
        self._last_shapes: tuple[bytes, ...] | None = None
        self._digest = blake2b(digest_size=16)
        self._row_count = self._raw_size = self._markers = self._newest = 0
        self._oldest = self._oldest_put = LATEST
        self._expiry_sum = self._expiry_count = 0
        self._mob_bytes: Counter[int] = Counter()

    def add(self, rows: Sequence[bytes], stored: Sequence[Any]) -> None:
        """Rows that are each a record, a simple `Layered` row, or what `pack` made of them."""
        self.add_records(
            rows,
            [each.values if type(each) is Record else each for each in stored],
            [each.stamp if type(each) is Record else 2 * each.newest for each in stored],
            [each.shape if type(each) is Record else None for each in stored],
        )

    def add_records(
        self,
        rows: Iterable[bytes],
        values: Iterable[bytes | Layered | Wide],
        stamps: Iterable[int],
        shapes: Iterable[Shape | None],
    ) -> None:
        """`add`, with the records' fields side by side. A row of another form has no shape."""
        for column, more in zip(self._waiting, (rows, values, stamps, shapes)):
            column += more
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
                if size >= 2 * self.max_inline or (waiting and self._is_long(version.value)):
                    # A simple segment forgets when its newest cells were written, which a marker
                    # in the rest of the column may need under `new_version_behavior`.
                    simple &= not (self._schema.new_version_behavior and column in waiting)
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
        column = next(reversed(versions))
        if not self._is_long(value := (last := versions[column][-1]).value):
            return self._write(segments, column, fold(versions, simple))
        rest = encode(fold({column: [replace(last, value=b"")]}, simple))
        block = long_values.pack(rest, value, self._codec)
        return self._append(segments, column, block, len(rest) + len(value))

    def _is_long(self, value: Value) -> TypeGuard[bytes]:
        """Such a value has a segment to itself."""
        return isinstance(value, bytes) and len(value) >= self._long

    # Data blocks

    def _cut_blocks(self, everything: bool = False) -> None:
        columns = rows, entries, stamps, shapes = self._waiting
        blocksize, start = self._schema.blocksize, 0
        ends = [0, *accumulate(map(add, map(len, rows), map(len, entries)))]
        while start < len(rows):
            stop = min(bisect_left(ends, ends[start] + blocksize, start), start + self._most_rows)
            if stop > len(rows) and not everything:
                break
            own, known = _with_names_within(shapes[start:stop], blocksize)
            stop = start + len(own)
            self._write_block(rows[start:stop], entries[start:stop], stamps[start:stop], own, known)
            start = stop
        for column in columns:
            del column[:start]

    def _write_block(
        self, rows: Any, entries: Any, stamps: list[int], shapes: list[Any], known: _Encoded
    ) -> None:
        if stamps[0] == stamps[-1] and stamps.count(stamps[0]) == len(stamps):
            oldest = newest = stamps[0] >> 1
            packed = _same_stamps(stamps[0], len(stamps))
        else:
            oldest, newest, packed = min(stamps) >> 1, max(stamps) >> 1, pack_stamps(stamps)
        block = DataBlock(rows, entries, packed, 0, (), (), True, oldest, newest, LATEST)
        if None in known:
            del known[None]
            for row in compress(entries, map(not_, shapes)):
                self._note_row(block, row)
        block.shapes = tuple(known.values())
        if len(known) > 1:
            ids = dict(zip(known, count())) | {None: 0}
            block.shape_ids = tuple([ids[shape] for shape in shapes])
        self._note_records(block, stamps, shapes, known)  # type: ignore[arg-type]
        self._write(self._blocks, rows[-1], block)
        self._note_block(block)

    def copy(self, blocks: Sequence[tuple[DataBlock, bytes]]) -> bool:
        """Add another file's blocks of plain puts as they are stored, and say whether it did.

        It declines unless it would have written them much the same.
        """
        blocksize = self._schema.blocksize
        forms = [codec.form_of(packed) for _, packed in blocks]
        for (block, _), (number, size) in zip(blocks, forms):
            is_full = size >= blocksize or len(block.rows) >= self._most_rows
            if number != self._codec or not is_full or size > self.max_inline:
                return False
        self._cut_blocks(everything=True)
        for (block, packed), (_, size) in zip(blocks, forms):
            self._oldest_put = min(self._oldest_put, block.oldest)
            self._append(self._blocks, block.rows[-1], packed, size)
            self._note_block(block)
        return True

    # What the block's own fields, and the manifest, say about the cells

    def _note_block(self, block: DataBlock) -> None:
        if block.oldest < self._oldest:
            self._oldest = block.oldest
        if block.newest > self._newest:
            self._newest = block.newest
        if self._columns is not None and (block.extra or block.shapes != self._last_shapes):
            self._note_columns(block, self._columns)
        self._part_rows += block.rows
        if len(self._blocks.entries) >= _BLOCKS_PER_PART or len(self._part_rows) >= _ROWS_PER_PART:
            self._write_part()

    def _note_columns(self, block: DataBlock, columns: set[bytes]) -> None:
        self._last_shapes = block.shapes
        for shape in block.shapes or ():
            columns.update(decode_shape(shape).columns)
        for row in block.entries if block.extra else ():
            if isinstance(row, Wide):
                self._columns = None
            elif isinstance(row, Layered):
                columns.update(row.as_dict() or decode_versions(row.others))
        if sum(map(len, columns)) > _MAX_LISTED:
            self._columns = None

    def _note_records(
        self, block: DataBlock, stamps: list[int], shapes: list[Any], distinct: Iterable[Shape]
    ) -> None:
        """It goes by the `distinct` shapes, and looks at each row only if they call for it."""
        if self.has_refs:
            records: Any = compress(block.entries, shapes)
            self._count_refs(chain.from_iterable(map(decode_tuple, records)))
        puts, expiring = set(), False
        for shape in distinct:
            if shape.kind == PUT:
                puts.add(shape)
            else:
                block.only_puts = False
                self._markers += shapes.count(shape) * len(shape.columns)
            expiring = expiring or shape.ttl > 0
        if puts and block.oldest < self._oldest_put:
            oldest = min(compress(stamps, map(puts.__contains__, shapes))) >> 1
            self._oldest_put = min(self._oldest_put, oldest)
        for shape, stamp in zip(shapes, stamps) if expiring else ():
            if shape and shape.ttl:
                self._count_expiry((stamp >> 1) + shape.ttl, len(shape.columns))
                block.expires = min(block.expires, (stamp >> 1) + shape.ttl)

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
        if self.has_refs:
            self._count_refs(row.as_dict().values())
        if row.others and (self.has_refs or not row.simple):
            self._count_cells(decode_versions(row.others))

    def _count_cells(self, versions: Versions) -> None:
        cells = list(chain.from_iterable(versions.values()))
        for cell in cells:
            if cell.kind != PUT:
                self._markers += 1
            elif cell.timestamp < self._oldest_put:
                self._oldest_put = cell.timestamp
            if cell.ttl:
                self._count_expiry(cell.timestamp + cell.ttl, 1)
        if self.has_refs:
            self._count_refs(cell.value for cell in cells)

    def _count_expiry(self, time: int, cells: int) -> None:
        self._expiry_sum += cells * min(time, LATEST)
        self._expiry_count += cells

    def _count_refs(self, values: Iterable[Value]) -> None:
        for value in values:
            if not isinstance(value, bytes):
                self._mob_bytes[value[0]] += value[2] + RECORD_OVERHEAD

    # The file

    def _write_part(self) -> None:
        rows, length = self._part_rows, self._bloom_prefix
        self._first_row = self._first_row or rows[0]
        self._row_count += len(rows)
        if length == NO_BLOOM:
            bits = b""
        else:
            bits = bloom.build({row[:length] for row in rows} if length else rows, self.give_way)
        keys = encode(rows)  # hashed without the array's header, so where parts end has no effect
        self._digest.update(memoryview(keys)[len(encode([None] * len(rows))) - len(rows) :])
        del keys  # long keys make a part large, so each form of it goes before the next is made
        last, data = rows[-1], encode((*self._blocks.take(), bits))
        rows.clear()
        size, data = len(data), codec.pack(data, self._codec)
        self._append(self._parts, last, data, size)

    def _write(self, index: _Index, last_key: bytes, content: object) -> None:
        data = encode(content)
        self._append(index, last_key, codec.pack(data, self._codec), len(data))

    def _append(self, index: _Index, last_key: bytes, block: bytes, raw_size: int) -> None:
        index.entries.append((last_key, self._offset, len(block)))
        self._raw_size += raw_size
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
        if self._part_rows:
            self._write_part()
        if not self._row_count:
            return None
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
            columns=None if self._columns is None else tuple(sorted(self._columns)),
            digest=self._digest.digest(),
        )
