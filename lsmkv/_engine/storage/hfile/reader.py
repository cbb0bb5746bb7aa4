"""Finds rows in a store file: three binary searches, with a Bloom probe after the first."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress
from operator import not_
from typing import Any, Final, TypeVar

from msgspec import DecodeError, msgpack
from msgspec.structs import astuple

from lsmkv._arguments import prefix_end
from lsmkv._engine.mvcc import visibility
from lsmkv._engine.mvcc.cells import Fragment, Values
from lsmkv._engine.mvcc.visibility import Window
from lsmkv._engine.storage.batch import Batch, Request, concatenate
from lsmkv._engine.storage.cache import Counters, StoredFile
from lsmkv._engine.storage.hfile import bloom, codec, long_values
from lsmkv._engine.storage.hfile.block import ROW_OVERHEAD, Block, decode_block
from lsmkv._engine.storage.hfile.bloom import PATTERNS, hash_key
from lsmkv._engine.storage.hfile.layout import (
    FOOTER,
    FOOTER_SIZE,
    NO_BLOOM,
    DataBlock,
    IndexPart,
    Segment,
    Summary,
    Wide,
    spanning,
)
from lsmkv._engine.storage.hfile.search import PICKED, Picked, search
from lsmkv._engine.storage.hfile.shift import shift_block, shift_cells
from lsmkv._engine.storage.hfile.wide import WideRow
from lsmkv._engine.storage.manifest import FileMeta
from lsmkv._engine.system.folder import HEADER_SIZE, crc_matches
from lsmkv._errors import CorruptionError

_B = TypeVar("_B", Summary, IndexPart, DataBlock, Segment)

_DECODERS: Final[dict[type, Callable[[Any], Any]]] = {
    kind: msgpack.Decoder(kind).decode for kind in (Summary, IndexPart, DataBlock, Segment)
}
_LARGE_BLOCK: Final = 512 << 10  # such a one keeps no dicts
_REWRITE_BYTES: Final = 128 << 10  # of a batch for a compaction, which merges many files at once
_WHOLE_BLOCKS: Final = 256  # a batch of this many rows ends on a block's edge
# What CPython spends on an index part, and on each block that it lists, beyond their bytes.
_PART_OVERHEAD: Final = 400
_POINTER_OVERHEAD: Final = 52


class WholeBlocks(Batch, kw_only=True):
    """Plain blocks that a compaction may copy. A merge that cuts or joins it gives a `Batch`."""

    stored: Callable[[], list[tuple[DataBlock, bytes]]]


class HFile:
    """The rows of a store file that one store claims. Nothing is read until it is needed."""

    __slots__ = ("_summary", "cached", "counters", "high", "low", "meta", "stored")

    def __init__(self, stored: StoredFile, meta: FileMeta, counters: Counters) -> None:
        self.stored = stored
        self.cached = stored.cached
        self.meta = meta
        self.low, self.high = meta.low, meta.high
        self.counters = counters
        self._summary: Summary | None = None

    # One row

    def find(self, row: bytes) -> Fragment | None:
        if not self.low <= row < self.high:
            return None
        picked: Picked | None = self.cached.get(PICKED)
        if picked is not None and row in picked.rows:
            return picked.rows[row]
        summary = self._summary or self.summary()
        at = bisect_left(summary.last_rows, row)
        part: IndexPart = self.cached.get(summary.offsets[at]) or self.part(at)
        part.used = True
        if words := part.bloom:
            h = hash_key(row[: summary.bloom_prefix] if summary.bloom_prefix else row)
            pattern = PATTERNS[h >> 52]
            if words[h % len(words)] & pattern != pattern:
                self.counters.bloom_skips += 1
                return None
        block = self.block(part, bisect_left(part.last_rows, row))
        at = bisect_left(block.rows, row)
        if block.rows[at] != row:
            self.counters.bloom_false_positives += bool(words)
            return None
        entry = block.entry(at)
        return WideRow(entry, self.segment) if type(entry) is Wide else entry  # type: ignore[return-value]

    # Ranges

    def read(self, low: bytes, high: bytes, request: Request) -> Batch | None:
        """The first rows with `low <= row < high`, or in reverse the last. No `high` is open."""
        # A search cannot see MOB values, so a file that refers to any is read in full.
        if request.probe is not None and not self.meta.mob_bytes:
            return search(self, low, high, request, request.probe)
        pieces: list[Batch] = []
        left, room, reverse = request.count, self.stored.cache.batch_size, request.reverse
        for block, start, stop in self.blocks_in(low, high, reverse, True):
            if stop - start > left and request.count < _WHOLE_BLOCKS:
                start, stop = (stop - left, stop) if reverse else (start, start + left)
            if not block.only_puts and block.extra and request.entries:
                # A batch ends with its first wide row, so that it holds a bounded amount.
                kinds = list(map(type, block.entries[start:stop]))
                if Wide in kinds:
                    left = (kinds[::-1] if reverse else kinds).index(Wide) + 1
                    start, stop = (stop - left, stop) if reverse else (start, start + left)
            is_reread = block.kept
            if (request.columns or not is_reread) and block.offset in self.cached:
                self.remember(block, request)
            pieces.append(batch := self.batch_of(block, start, stop, request, True))
            if request.whole and not (batch.contested or request.merging):
                decoded = block.decoded[start:stop]
                if decoded and (type(decoded) is tuple or all(decoded)):
                    batch.decoded = decoded
                # Dicts are large, so one pass over much data does not leave them behind.
                elif is_reread or (block.kept and request.count < _WHOLE_BLOCKS):
                    batch.decoded = self._decode(block, start, stop)
            left -= stop - start
            room -= block.size
            if left <= 0 or room <= 0:
                break
        if not pieces:
            return None
        batch = pieces[0] if len(pieces) == 1 else concatenate(pieces[::-1] if reverse else pieces)
        batch.more = left <= 0 or room <= 0
        return batch

    def remember(self, block: Block, request: Request) -> None:
        """A cached block keeps the records and vectors that reads make of it."""
        if size := block.remember(request.entries, request.columns):
            self.stored.cache.resize(self.stored, block.offset, block, size)

    def _decode(self, block: Block, start: int, stop: int) -> Sequence[Values]:
        """A cached block also keeps these rows as dicts, while the cache has room to spare."""
        cache = self.stored.cache
        if not (
            block.offset in self.cached and block.size < _LARGE_BLOCK and cache.has_spare_room()
        ):
            return ()
        cache.resize(self.stored, block.offset, block, block.remember_decoded(start, stop))
        decoded = block.decoded[start:stop]
        return decoded if all(decoded) else ()  # another thread's list may have replaced ours

    def batches(self, window: Window) -> Iterator[Batch]:
        """Every row, for a compaction, which reads each block once and so fills no cache."""
        request, pieces, blocks, size = Request(window, 0), [], [], 0
        for block, start, stop in self._every_block():
            pieces.append(self.batch_of(block, start, stop, request, False))
            size += block.size
            if stop - start == len(block.rows) and block.is_plain and not self.meta.shift:
                blocks.append(block)
            if size >= _REWRITE_BYTES:
                batch = concatenate(pieces)
                if len(blocks) == len(pieces) and not batch.contested:
                    batch = WholeBlocks(*astuple(batch), stored=partial(self._as_stored, blocks))
                yield batch
                pieces, blocks, size = [], [], 0
        if pieces:
            yield concatenate(pieces)

    def _every_block(self) -> Iterator[tuple[Block, int, int]]:
        """As `blocks_in`, but it keeps no index's keys, which can outweigh a batch."""
        low, high = self.low, self.high
        for at in spanning(self.summary().last_rows, low, high):
            part = self.part(at, fill=False)
            positions = spanning(part.last_rows, low, high)
            part = IndexPart((), part.offsets, part.sizes, b"")
            for within in positions:
                block = self.block(part, within, fill=False)
                start, stop = bisect_left(block.rows, low), bisect_left(block.rows, high)
                if start < stop:
                    yield block, start, stop

    def _as_stored(self, blocks: list[Block]) -> list[tuple[DataBlock, bytes]]:
        folder, name = self.stored.folder, self.stored.name
        stored = [folder.read(name, block.offset, block.stored_size) for block in blocks]
        for block in compress(blocks, map(not_, map(crc_matches, stored))):
            raise folder.damage(name, block.offset, "a block fails its checksum")
        return list(zip(blocks, stored))

    def batch_of(self, block: Block, start: int, stop: int, request: Request, fill: bool) -> Batch:
        rows = block.rows[start:stop]
        entries = block.kept[start:stop]
        is_live = visibility.all_live(block, request.window)
        if not entries and (request.entries or not is_live):
            entries = block.lazily(start, stop) if is_live and fill else block.decode(start, stop)
        vectors = block.vectors(request.columns, start, stop, entries) if request.columns else ()
        if is_live:
            return Batch(rows, entries if request.entries else (), block.shape, vectors, ())
        if block.extra:
            load = partial(self.segment, fill=fill)
            entries = [WideRow(each, load) if type(each) is Wide else each for each in entries]
        contested = [rows[at] for at in visibility.contested(entries, request.window)]
        shape = None if contested else block.shape
        return Batch(rows, entries if request.entries else (), shape, vectors, contested)

    def blocks_in(
        self, low: bytes, high: bytes, reverse: bool, fill: bool
    ) -> Iterator[tuple[Block, int, int]]:
        """Each block with rows in the range, and where in it they start and stop."""
        if low < self.low:
            low = self.low
        if not high or high > self.high:
            high = self.high
        if low >= high:
            return
        summary = self._summary or self.summary()
        step, edge = (-1, high) if reverse else (1, low)
        parts = summary.last_rows
        at = bisect_left(parts, edge, 0, len(parts) - 1)
        while True:
            part: IndexPart = self.cached.get(summary.offsets[at]) or self.part(at, fill)
            part.used = True
            lasts = part.last_rows
            if summary.bloom_prefix <= 0 or self.may_hold(part, low, high):
                first = bisect_left(lasts, edge, 0, len(lasts) - 1)
                for within in range(first, -1 if reverse else len(lasts), step):
                    if lasts[within] < low:
                        return
                    block = self.block(part, within, fill)
                    rows = block.rows
                    start = bisect_left(rows, low) if rows[0] < low else 0
                    if rows[-1] < high:
                        yield block, start, len(rows)
                        continue
                    if start < (stop := bisect_left(rows, high, start)):
                        yield block, start, stop
                    if not reverse:
                        return
            at += step
            if not 0 <= at < len(parts) or (parts[at] < low if reverse else lasts[-1] >= high):
                return

    def may_hold(self, part: IndexPart, low: bytes, high: bytes) -> bool:
        """A prefix filter can answer for a range whose rows all share the hashed prefix."""
        length = self.summary().bloom_prefix
        prefix = low[:length]
        if length <= 0 or len(prefix) < length:
            return True
        if not (high.startswith(prefix) or high == prefix_end(prefix)):
            return True
        h = hash_key(prefix)
        pattern = PATTERNS[h >> 52]
        if part.bloom[h % len(part.bloom)] & pattern == pattern:
            return True
        self.counters.bloom_skips += 1
        return False

    def sample(self) -> list[bytes]:
        """Row keys spread evenly through the file, from the coarsest level that has enough."""
        summary = self.summary()
        keys = [key for key in summary.last_rows if self.low <= key < self.high]
        if len(keys) < 32:
            parts = map(self.part, spanning(summary.last_rows, self.low, self.high))
            keys = [key for part in parts for key in part.last_rows if self.low <= key < self.high]
        if len(keys) < 32:
            blocks = self.blocks_in(b"", b"", reverse=False, fill=False)
            keys = [key for block, start, stop in blocks for key in block.rows[start:stop]]
        return keys

    # Blocks, through the cache

    def summary(self) -> Summary:
        if self._summary is None:
            summary = read_summary(self.stored, self.meta.size)
            if not summary.last_rows or summary.last_rows[-1] + b"\0" < self.high:
                raise self.stored.folder.damage(
                    self.stored.name, self.meta.size, "the rows are not those in the manifest"
                )
            self._summary = summary
        return self._summary

    def part(self, at: int, fill: bool = True) -> IndexPart:
        summary = self._summary or self.summary()
        offset = summary.offsets[at]
        part: IndexPart | None = self.cached.get(offset)
        if part is None:
            self.counters.block_bytes_read += summary.sizes[at]
            part, size = read_block(self.stored, IndexPart, offset, summary.sizes[at])
            part.bloom = bloom.load(b"" if summary.bloom_prefix == NO_BLOOM else part.bloom)
            part.offsets, part.sizes = array("q", part.offsets), array("q", part.sizes)
            part.size = size + _PART_OVERHEAD + len(part.offsets) * _POINTER_OVERHEAD
            if fill:
                self.stored.cache.add(self.stored, offset, part)
        part.used = True
        return part

    def block(self, part: IndexPart, at: int, fill: bool = True, data: Any = None) -> Block:
        """`data` is what `fetch` gave for it, if the caller has had a look at that."""
        offset = part.offsets[at]
        block: Block | None = self.cached.get(offset)
        if block is not None:
            if fill:
                block.used = True
                self.counters.cache_hits += 1
            return block
        stored, meta, size = self.stored, self.meta, part.sizes[at]
        try:
            block = decode_block(data or self.fetch(offset, size, fill))
            if meta.shift is not None:
                shift_block(block, meta.shift, meta.seq)
        except (DecodeError, RecursionError) as error:
            raise _malformed(stored, offset, error) from error
        block.offset, block.stored_size, block.seq = offset, size, meta.seq
        if fill and stored.cache.admits(stored, offset, block.size):
            block.size += block.shape.charge() if block.shape else 0
            stored.cache.add(stored, offset, block)
        return block

    def fetch(self, offset: int, size: int, is_miss: bool = True) -> bytearray | memoryview:
        """A data block from the disk, verified and decompressed."""
        stored, counters = self.stored, self.counters
        counters.block_bytes_read += size
        counters.cache_misses += is_miss
        try:
            return codec.unpack(stored.folder.read(stored.name, offset, size))
        except ValueError as error:
            raise _malformed(stored, offset, error) from error

    def segment(self, offset: int, size: int, fill: bool = True) -> Segment:
        segment: Segment | None = self.cached.get(offset)
        if segment is None:
            segment, raw_size = read_block(self.stored, Segment, offset, size)
            if self.meta.shift is not None:
                shift_cells(segment, self.meta.shift, self.meta.seq)
            segment.size = raw_size + (1 + len(segment.stamps)) * 2 * ROW_OVERHEAD
            self.counters.block_bytes_read += size
            self.counters.cache_misses += fill
            if fill and self.stored.cache.admits(self.stored, offset, segment.size):
                self.stored.cache.add(self.stored, offset, segment)
        elif fill:
            segment.used = True
            self.counters.cache_hits += 1
        return segment

    def outline(self, offset: int, size: int) -> Segment:
        """`segment`, but in place of a long value is `(the file's number, offset, its size)`."""
        stored = self.stored
        if offset in self.cached:
            return self.segment(offset, size)
        number, length = codec.form_of(stored.folder.read(stored.name, offset, 5))
        if number != long_values.CODEC:
            return self.segment(offset, size)
        data = long_values.LongValue(stored, offset, length, self.counters).segment()
        try:
            segment: Segment = _DECODERS[Segment](data)
            long_values.fill(segment, (self.meta.number, offset, length))
        except (ValueError, DecodeError) as error:
            raise _malformed(stored, offset, error) from error
        if self.meta.shift is not None:
            shift_cells(segment, self.meta.shift, self.meta.seq)
        return segment


def read_block(stored: StoredFile, kind: type[_B], offset: int, size: int) -> tuple[_B, int]:
    """A verified, decoded block, and its size before compression."""
    try:
        block = stored.folder.read(stored.name, offset, size)
        if kind is Segment and size and block[0] == long_values.CODEC:
            data, value = long_values.unpack(block)
            long_values.fill(segment := _DECODERS[kind](data), value)
            return segment, len(data) + len(value)
        data = codec.unpack(block)
        return _DECODERS[kind](data), len(data)
    except (ValueError, DecodeError, RecursionError) as error:
        raise _malformed(stored, offset, error) from error


def _malformed(stored: StoredFile, offset: int, error: Exception) -> CorruptionError:
    what = error if type(error) is ValueError else f"is malformed ({error})"
    return stored.folder.damage(stored.name, offset, f"a block {what}")


def read_summary(stored: StoredFile, file_size: int) -> Summary:
    folder, name = stored.folder, stored.name
    folder.check_header(name)
    at = max(file_size - FOOTER_SIZE, HEADER_SIZE)
    footer = folder.read(name, at, FOOTER_SIZE)
    if not crc_matches(footer):
        raise folder.damage(name, at, "the footer fails its checksum")
    return read_block(stored, Summary, *FOOTER.unpack_from(footer))[0]
