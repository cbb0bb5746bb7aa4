"""Finds rows in a store file: three binary searches, with a Bloom probe after the first."""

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
from lsmkv._engine.storage.hfile.block import ROW_OVERHEAD, Block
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
)
from lsmkv._engine.storage.hfile.search import search
from lsmkv._engine.storage.hfile.shift import shift_block, shift_cells
from lsmkv._engine.storage.hfile.wide import WideRow
from lsmkv._engine.storage.manifest import FileMeta
from lsmkv._engine.system.folder import HEADER_SIZE, crc_matches
from lsmkv._errors import CorruptionError

_B = TypeVar("_B", Summary, IndexPart, DataBlock, Segment)

_DECODERS: Final[dict[type, Callable[[Any], Any]]] = {
    kind: msgpack.Decoder(kind).decode for kind in (Summary, IndexPart, DataBlock, Segment)
}
_BATCH_BYTES: Final = 512 << 10  # of blocks in a batch for a read
_REWRITE_BYTES: Final = 128 << 10  # and for a compaction, which merges many files at once
_WHOLE_BLOCKS: Final = 256  # a batch of this many rows ends on a block's edge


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
        left, room, reverse = request.count, _BATCH_BYTES, request.reverse
        for block, start, stop in self.blocks_in(low, high, reverse, True):
            if stop - start > left and request.count < _WHOLE_BLOCKS:
                start, stop = (stop - left, stop) if reverse else (start, start + left)
            if block.data.extra and request.entries:
                # A batch ends with its first wide row, so that it holds a bounded amount.
                kinds = list(map(type, block.data.entries[start:stop]))
                if Wide in kinds:
                    left = (kinds[::-1] if reverse else kinds).index(Wide) + 1
                    start, stop = (stop - left, stop) if reverse else (start, start + left)
            is_reread = bool(block.entries)
            if (request.columns or not is_reread) and block.offset in self.cached:
                self.remember(block, request)
            pieces.append(batch := self.batch_of(block, start, stop, request, True))
            if request.whole and not (batch.contested or request.merging):
                batch.decoded = block.decoded[start:stop]
                # Dicts are large, so one pass over much data does not leave them behind.
                worthwhile = is_reread or request.count < _WHOLE_BLOCKS
                if not (batch.decoded and all(batch.decoded)):
                    batch.decoded = self._decode(block, start, stop) if worthwhile else ()
            left, room = left - (stop - start), room - block.size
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
        cache, is_kept = self.stored.cache, block.entries and block.offset in self.cached
        if not (is_kept and block.size < _BATCH_BYTES and cache.has_spare_room()):
            return ()
        cache.resize(self.stored, block.offset, block, block.remember_decoded(start, stop))
        decoded = block.decoded[start:stop]
        return decoded if all(decoded) else ()  # another thread may have begun the list anew

    def batches(self, window: Window) -> Iterator[Batch]:
        """Every row, for a compaction, which reads each block once and so fills no cache."""
        request, pieces, blocks, size = Request(window, 0), [], [], 0
        for block, start, stop in self.blocks_in(b"", b"", False, False):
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

    def _as_stored(self, blocks: list[Block]) -> list[tuple[DataBlock, bytes]]:
        folder, name = self.stored.folder, self.stored.name
        stored = [folder.read(name, block.offset, block.stored_size) for block in blocks]
        for block in compress(blocks, map(not_, map(crc_matches, stored))):
            raise folder.damage(name, block.offset, "a block fails its checksum")
        return [(block.data, packed) for block, packed in zip(blocks, stored)]

    def batch_of(self, block: Block, start: int, stop: int, request: Request, fill: bool) -> Batch:
        data, rows = block.data, block.rows[start:stop]
        vectors = block.vectors(request.columns, start, stop) if request.columns else ()
        entries: Any
        if data.only_puts and visibility.covers(
            request.window, data.oldest, data.newest, data.expires
        ):
            entries = request.entries and (block.entries[start:stop] or block.decode(start, stop))
            return Batch(rows, entries or (), block.shape, vectors, ())
        entries = block.decode(start, stop)
        if data.extra:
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
        while 0 <= at < len(parts) and parts[at] >= low:
            part = self.part(at, fill)
            lasts = part.last_rows
            if summary.bloom_prefix <= 0 or self._may_hold(part, low, high):
                within = bisect_left(lasts, edge, 0, len(lasts) - 1)
                while 0 <= within < len(lasts) and lasts[within] >= low:
                    block = self.block(part, within, fill)
                    rows = block.rows
                    start = 0 if rows[0] >= low else bisect_left(rows, low)
                    stop = len(rows) if rows[-1] < high else bisect_left(rows, high, start)
                    if start < stop:
                        yield block, start, stop
                    if not reverse and rows[-1] >= high:
                        return
                    within += step
            if not reverse and parts[at] >= high:
                return
            at += step

    def _may_hold(self, part: IndexPart, low: bytes, high: bytes) -> bool:
        """A prefix filter can answer for a range whose rows all share the hashed prefix."""
        length = self.summary().bloom_prefix
        prefix = low[:length]
        if len(prefix) < length or not (high.startswith(prefix) or high == prefix_end(prefix)):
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
            parts = map(self.part, _spanning(summary.last_rows, self.low, self.high, False))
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
            part.size = size + len(part.offsets) * ROW_OVERHEAD
            if fill:
                self.stored.cache.add(self.stored, offset, part)
        part.used = True
        return part

    def block(self, part: IndexPart, at: int, fill: bool = True) -> Block:
        offset = part.offsets[at]
        block: Block | None = self.cached.get(offset)
        if block is None:
            data, size = read_block(self.stored, DataBlock, offset, part.sizes[at])
            try:
                if self.meta.shift is not None:
                    shift_block(data, self.meta.shift, self.meta.seq)
                block = Block(data, offset, self.meta.seq, size)
            except DecodeError as error:
                raise _malformed(self.stored, offset, error) from error
            block.stored_size = part.sizes[at]
            self._missed(offset, block, block.stored_size, fill)
        elif fill:
            block.used = True
            self.counters.cache_hits += 1
        return block

    def segment(self, offset: int, size: int, fill: bool = True) -> Segment:
        segment: Segment | None = self.cached.get(offset)
        if segment is None:
            segment, raw_size = read_block(self.stored, Segment, offset, size)
            if self.meta.shift is not None:
                shift_cells(segment, self.meta.shift, self.meta.seq)
            segment.size = raw_size + (1 + len(segment.stamps)) * 2 * ROW_OVERHEAD
            self._missed(offset, segment, size, fill)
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

    def _missed(self, offset: int, item: Block | Segment, stored_size: int, fill: bool) -> None:
        stored = self.stored
        self.counters.block_bytes_read += stored_size
        self.counters.cache_misses += fill
        if fill and stored.cache.admits(stored, offset, item.size):
            if type(item) is Block and item.shape is not None:
                item.size += item.shape.charge()
            stored.cache.add(stored, offset, item)


def _spanning(last_keys: tuple[bytes, ...], low: bytes, high: bytes, reverse: bool) -> range:
    """The positions of the blocks that may hold keys in the range."""
    first = bisect_left(last_keys, low)
    last = bisect_left(last_keys, high, first, len(last_keys) - 1)
    if first == len(last_keys):
        return range(0)
    return range(last, first - 1, -1) if reverse else range(first, last + 1)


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
