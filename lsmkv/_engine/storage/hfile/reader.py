"""Finds rows in a store file: three binary searches, with a Bloom probe after the first."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any, Final, TypeVar

from msgspec import DecodeError, msgpack

from lsmkv._arguments import prefix_end
from lsmkv._engine.mvcc.cells import FAMILY, Columns, Fragment, History, Plain, Values, pick
from lsmkv._engine.storage.cache import Counters, StoredFile
from lsmkv._engine.storage.hfile import bloom, codec
from lsmkv._engine.storage.hfile.bloom import PATTERNS, hash_key
from lsmkv._engine.storage.hfile.layout import (
    FOOTER,
    FOOTER_SIZE,
    NO_BLOOM,
    DataBlock,
    Entry,
    IndexPart,
    Layered,
    Segment,
    Summary,
    Wide,
    unfold,
    unpack_stamps,
)
from lsmkv._engine.storage.manifest import FileMeta
from lsmkv._engine.storage.merge import Run
from lsmkv._engine.system.folder import HEADER_SIZE, crc_matches

_B = TypeVar("_B", Summary, IndexPart, DataBlock, Segment)

_DECODERS: Final[dict[type, Callable[[Any], Any]]] = {
    kind: msgpack.Decoder(kind).decode for kind in (Summary, IndexPart, DataBlock, Segment)
}
_from_bytes: Final = int.from_bytes
_ITEM_OVERHEAD: Final = 100  # two Python objects and their slots, for each row, cell or block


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

    def find(self, row: bytes) -> Fragment | None:
        part = self.part_for(row, hash_key(row))
        if part is None:
            return None
        block = self.block(part, bisect_left(part.last_rows, row))
        rows = block.rows
        at = bisect_left(rows, row)
        if rows[at] != row:
            self.counters.bloom_false_positives += bool(part.bloom)
            return None
        entry = block.entries[at]
        if type(entry) is bytes:
            return Plain(entry, _from_bytes(block.stamps[at :: len(rows)], "little"), self.meta.seq)
        return self._detailed(entry, fill=True)

    def part_for(self, row: bytes, h: int) -> IndexPart | None:
        """The index part for a row that hashes to `h`, unless range or Bloom filter says no."""
        if not self.low <= row < self.high:
            return None
        summary = self._summary or self.summary()
        at = bisect_left(summary.last_rows, row)
        part: IndexPart = self.cached.get(summary.offsets[at]) or self.part(at)
        part.used = True
        if words := part.bloom:
            if summary.bloom_prefix:
                h = hash_key(row[: summary.bloom_prefix])
            pattern = PATTERNS[h >> 52]
            if words[h % len(words)] & pattern != pattern:
                self.counters.bloom_skips += 1
                return None
        return part

    def first(self, low: bytes, high: bytes, count: int) -> Run[Entry] | None:
        """The first `count` rows of what `runs` would yield, with no generator to set up."""
        if low < self.low:
            low = self.low
        if not high or high > self.high:
            high = self.high
        summary = self._summary or self.summary()
        rows: tuple[bytes, ...] = ()
        entries: tuple[Entry, ...] = ()
        while low < high:
            at = bisect_left(summary.last_rows, low)
            part: IndexPart = self.cached.get(summary.offsets[at]) or self.part(at)
            part.used = True
            if summary.bloom_prefix > 0 and not self._may_hold(part, low, high):
                break
            block = self.block(part, bisect_left(part.last_rows, low))
            keys = block.rows
            start = 0 if rows else bisect_left(keys, low)
            stop = min(start + count - len(rows), len(keys))
            if keys[stop - 1] >= high:
                stop = bisect_left(keys, high, start, stop)
            rows += keys[start:stop]
            entries += block.entries[start:stop]
            if stop < len(keys) or len(rows) == count:
                break
            low = keys[-1] + b"\0"
        return (rows, entries) if rows else None

    def runs(self, low: bytes, high: bytes, reverse: bool) -> Iterator[Run[Entry]]:
        """Rows with `low <= row < high`. The further a scan goes, the more blocks make a run."""
        rows: tuple[bytes, ...] = ()
        entries: tuple[Entry, ...] = ()
        for count, (block, start, stop) in enumerate(self._blocks(low, high, reverse, fill=True)):
            more_rows, more_entries = block.rows[start:stop], block.entries[start:stop]
            rows = more_rows + rows if reverse else rows + more_rows
            entries = more_entries + entries if reverse else entries + more_entries
            if count < 4 or count % 4 == 3:
                yield rows, entries
                rows = entries = ()
        if rows:
            yield rows, entries

    def fragments(self, low: bytes = b"", high: bytes = b"") -> Iterator[Run[Fragment]]:
        """For compactions, which read each block once and so leave the cache alone."""
        rows: list[bytes] = []
        fragments: list[Any] = []
        size, seq = 0, self.meta.seq
        for block, start, stop in self._blocks(low, high, reverse=False, fill=False):
            entries: tuple[Any, ...] = block.entries[start:stop]
            stamps = unpack_stamps(block.stamps)[start:stop]
            rows += block.rows[start:stop]
            if not block.extra:
                fragments += map(Plain, entries, stamps, repeat(seq))
            else:
                fragments += [
                    Plain(entry, stamp, seq)
                    if type(entry) is bytes
                    else self._detailed(entry, False)
                    for entry, stamp in zip(entries, stamps)
                ]
            size += sum(map(len, entries))
            if size >= 64 << 10:
                yield rows, fragments
                rows, fragments, size = [], [], 0
        if rows:
            yield rows, fragments

    def _detailed(self, entry: Any, fill: bool) -> "Layered | WideRow":
        return entry if isinstance(entry, Layered) else WideRow(self, entry, fill)

    def _blocks(
        self, low: bytes, high: bytes, reverse: bool, fill: bool
    ) -> Iterator[tuple[DataBlock, int, int]]:
        """Each block with rows in the range, and where in it they start and stop."""
        if low < self.low:
            low = self.low
        if not high or high > self.high:
            high = self.high
        if low >= high:
            return
        summary = self._summary or self.summary()
        for at in _spanning(summary.last_rows, low, high, reverse):
            part = self.part(at, fill)
            if summary.bloom_prefix > 0 and not self._may_hold(part, low, high):
                continue
            for within in _spanning(part.last_rows, low, high, reverse):
                block = self.block(part, within, fill)
                rows = block.rows
                start = 0 if rows[0] >= low else bisect_left(rows, low)
                stop = len(rows) if rows[-1] < high else bisect_left(rows, high)
                if start < stop:
                    yield block, start, stop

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
            blocks = self._blocks(b"", b"", reverse=False, fill=False)
            keys = [key for block, start, stop in blocks for key in block.rows[start:stop]]
        return keys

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
            part, size = self._read(IndexPart, offset, summary.sizes[at])
            part.bloom = bloom.load(b"" if summary.bloom_prefix == NO_BLOOM else part.bloom)
            if fill:
                self._keep(offset, part, size + len(part.offsets) * _ITEM_OVERHEAD)
        part.used = True
        return part

    def block(self, part: IndexPart, at: int, fill: bool = True) -> DataBlock:
        offset = part.offsets[at]
        block: DataBlock | None = self.cached.get(offset)
        if block is None:
            self.counters.block_bytes_read += part.sizes[at]
            block, size = read_block(self.stored, DataBlock, offset, part.sizes[at])
            self.counters.cache_misses += fill
            cache = self.stored.cache
            if fill and cache.admits(self.stored.cached, offset):
                self._keep(offset, block, size + (len(block.rows) + block.extra) * _ITEM_OVERHEAD)
                if cache.roomy and offset in self.stored.cached:
                    cache.hash_rows(self.stored, block.rows, block.entries)
        elif fill:
            block.used = True
            self.counters.cache_hits += 1
        return block

    def segment(self, offset: int, size: int, fill: bool) -> Segment:
        segment: Segment | None = self.cached.get(offset)
        if segment is None:
            segment, size = self._read(Segment, offset, size)
            self.counters.cache_misses += fill
            if fill and self.stored.cache.admits(self.stored.cached, offset):
                self._keep(offset, segment, size + len(segment.stamps) * 2 * _ITEM_OVERHEAD)
        elif fill:
            segment.used = True
            self.counters.cache_hits += 1
        return segment

    def _read(self, kind: type[_B], offset: int, size: int) -> tuple[_B, int]:
        self.counters.block_bytes_read += size
        return read_block(self.stored, kind, offset, size)

    def _keep(self, offset: int, item: IndexPart | DataBlock | Segment, size: int) -> None:
        self.stored.cache.add(self.stored.cached, offset, item, size)


class WideRow:
    """A wide row's fragment, which loads only the segments that a read needs."""

    __slots__ = ("_file", "_fill", "_wide", "newest", "oldest", "simple")

    def __init__(self, file: HFile, wide: Wide, fill: bool) -> None:
        self._file, self._wide, self._fill = file, wide, fill
        self.simple, self.oldest, self.newest = wide.simple, wide.oldest, wide.newest

    def latest(self, columns: Columns, point: int) -> Values:
        values: Values = {}
        for segment in self._segments(columns):
            values.update(segment.values)
        return pick(values, columns)

    def history(self, columns: Columns, point: int) -> History:
        history: History = {}
        for segment in self._segments(columns):
            history |= unfold(segment.values, segment.stamps, segment.others, self._wide.seq, None)
        if columns is None:
            return history
        return {column: history[column] for column in (FAMILY, *columns) if column in history}

    def _segments(self, columns: Columns) -> Iterator[Segment]:
        offsets, sizes = self._wide.offsets, self._wide.sizes
        if columns is None:
            return map(self._file.segment, offsets, sizes, repeat(self._fill))
        wanted = {bisect_left(self._wide.last_columns, column) for column in columns}
        if not self.simple:
            wanted.add(0)  # family markers sort first
        wanted.discard(len(offsets))
        return (self._file.segment(offsets[at], sizes[at], self._fill) for at in wanted)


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
        data = codec.unpack(stored.folder.read(stored.name, offset, size))
        return _DECODERS[kind](data), len(data)
    except (ValueError, DecodeError, RecursionError) as error:
        what = error if type(error) is ValueError else f"is malformed ({error})"
        raise stored.folder.damage(stored.name, offset, f"a block {what}") from error


def read_summary(stored: StoredFile, file_size: int) -> Summary:
    folder, name = stored.folder, stored.name
    folder.check_header(name)
    at = max(file_size - FOOTER_SIZE, HEADER_SIZE)
    footer = folder.read(name, at, FOOTER_SIZE)
    if not crc_matches(footer):
        raise folder.damage(name, at, "the footer fails its checksum")
    return read_block(stored, Summary, *FOOTER.unpack_from(footer))[0]
