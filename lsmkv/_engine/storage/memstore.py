"""A store's newest writes, in memory.

One writer at a time adds to it, and any number of readers look at it with no lock. That is safe
because nothing is ever removed, each write carries its sequence number, and a reader ignores what
is newer than its read point. It relies on single operations of a dict or a list being atomic,
which they are with the GIL and without it.
"""

from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, compress, count, islice
from operator import attrgetter, is_not
from typing import Any, Final

from lsmkv._engine.mvcc import visibility
from lsmkv._engine.mvcc.cells import (
    FAMILY,
    PUT,
    Cells,
    Columns,
    Record,
    Shape,
    Skip,
    Values,
    Version,
    decode_tuple,
    is_in_order,
    memory_of,
)
from lsmkv._engine.mvcc.visibility import Window
from lsmkv._engine.storage.batch import Batch, Request, values_of, vectors_of
from lsmkv._engine.storage.key_order import KeyOrder
from lsmkv._model import LATEST

# What CPython spends beyond the bytes themselves, so that `size` is real memory.
ROW_OVERHEAD: Final = 240
_FOLDED_OVERHEAD: Final = 300
_COLUMN_OVERHEAD: Final = 170
_VERSION_OVERHEAD: Final = 170

MAX_RECORD: Final = 16 << 10  # a larger put is folded, so that reading one column decodes no other
_WORTH_TRIMMING: Final = 512
_MAX_CHAIN: Final = 8
_MANY_COLUMNS: Final = 256
_BATCH: Final = 512  # rows that a flush takes at a time
_BATCH_BYTES: Final = 2 << 20

_shape_of: Final = attrgetter("shape")
_stamp_of: Final = attrgetter("stamp")


class FoldedRow:
    """A row with too many records, or too large a one: each column's versions, oldest first."""

    __slots__ = ("_order", "columns", "is_wide", "newest", "oldest", "ordered", "seq", "simple")

    def __init__(self) -> None:
        self.columns: dict[bytes, list[Version]] = {}
        self.simple = self.ordered = True
        self.is_wide = False
        self.oldest = LATEST
        self.newest = self.seq = 0
        self._order: KeyOrder | None = None

    def add(self, record: Record) -> int:
        """Returns the memory that it took, apart from the values' bytes."""
        timestamp, assigned = divmod(record.stamp, 2)
        kind, ttl, seq, held = record.shape.kind, record.shape.ttl, record.seq, self.columns
        self.seq = max(self.seq, seq)  # first, so that a reader can tell that it saw part of this
        self.simple = self.simple and kind == PUT and not ttl
        self.ordered = self.ordered and is_in_order(kind, assigned)
        self.oldest, self.newest = min(self.oldest, timestamp), max(self.newest, timestamp)
        size = 0
        for column, value in zip(record.shape.columns, decode_tuple(record.values)):
            version = Version(timestamp, kind, seq, assigned, ttl, value)
            size += _VERSION_OVERHEAD
            if (versions := held.get(column)) is None:
                held[column] = [version]
                size += _COLUMN_OVERHEAD
            elif version > versions[-1]:
                versions.append(version)
            else:
                insort(versions, version)
        if len(record.values) > MAX_RECORD or len(held) > _MANY_COLUMNS:
            self.is_wide = True
        return size

    def latest(self, columns: Columns, point: int) -> Values | None:
        held = self.columns
        values = {c: held[c][-1].value for c in columns or sorted(held.copy()) if c in held}
        return values if self.seq <= point else None

    def cells(self, columns: Columns, point: int, skip: Skip | None) -> Cells:
        for column in self._names(skip) if columns is None else (FAMILY, *columns):
            if versions := self.columns.get(column):
                if len(versions) > 8:
                    yield column, _newest_first(versions, point)
                else:
                    yield column, [v for v in versions[::-1] if v.seq <= point]

    def _names(self, skip: Skip | None) -> Iterator[bytes]:
        if len(self.columns) <= _MANY_COLUMNS:
            return iter(sorted(self.columns.copy()))
        self._order = order = self._order or KeyOrder(self.columns)
        return chain([FAMILY], order.following(FAMILY, skip))


def _newest_first(versions: list[Version], point: int) -> Iterator[Version]:
    """Copies ever longer tails: a copy is atomic, and most reads need only the first version."""
    length, done = 4, None
    while True:
        tail = versions[-length:]
        for version in reversed(tail if done is None else tail[: bisect_left(tail, done)]):
            done = version
            if version.seq <= point:
                yield version
        if len(tail) < length:
            return
        length *= 8


class MemStore:
    """A dict from each row to its newest record, which links to the one before it."""

    def __init__(self) -> None:
        self.rows: dict[bytes, Record | FoldedRow] = {}
        self.first_seq = 0
        self.size = 0  # memory
        self.payload = 0  # the bytes that callers wrote
        self.mob_bytes = 0
        self.mob_ends: dict[int, int] = {}  # MOB file -> the end of the last value referred to
        self.order = KeyOrder(self.rows)
        self._names: dict[Shape, int] = {}  # each shape here -> the length of its column names
        # A write brings these up to date before its rows appear, so they cover all that is seen.
        self.seq = 0
        self.has_ttl = self._has_markers = self._has_history = False

    def add(self, row: bytes, record: Record) -> int:
        """Returns the memory that it took. Adding the same write twice changes no answer."""
        size = len(row) + len(record.values)
        try:
            self.payload += size + self._names[record.shape]
        except KeyError:
            return self._note_shape(record) + self.add(row, record)
        self.seq = record.seq
        if size > _WORTH_TRIMMING:
            _trim(record)
        if size <= MAX_RECORD and self.rows.setdefault(row, record) is record:
            size += ROW_OVERHEAD
        else:
            size += self._add_to(row, record, self.rows.get(row))
        self.size += size
        return size

    def add_alike(self, rows: Sequence[bytes], records: Sequence[Record]) -> int:
        """`add` for records that share a shape and a stamp."""
        sizes = [*map(len, map(values_of, records))]
        if len(rows) < 4 or (longest := max(sizes)) > MAX_RECORD:
            return sum(map(self.add, rows, records))
        for record in records if longest > _WORTH_TRIMMING else ():
            _trim(record)
        first = self.add(rows[0], records[0])
        rows, records, self.seq = rows[1:], records[1:], records[-1].seq
        size = sum(sizes) - sizes[0] + sum(map(len, rows))
        self.payload += size + len(rows) * self._names[records[0].shape]
        size += len(rows) * ROW_OVERHEAD
        held = [*map(self.rows.setdefault, rows, records)]
        for at in compress(count(), map(is_not, held, records)):
            size += self._add_to(rows[at], records[at], self.rows[rows[at]]) - ROW_OVERHEAD
        self.size += size
        return first + size

    def _note_shape(self, record: Record) -> int:
        shape = record.shape
        self.first_seq = self.first_seq or record.seq
        self.has_ttl = self.has_ttl or bool(shape.ttl)
        self._has_markers = self._has_markers or shape.kind != PUT
        self._names[shape] = sum(map(len, shape.columns))
        size = memory_of(shape.columns)
        self.size += size
        return size

    def _add_to(self, row: bytes, record: Record, previous: Record | FoldedRow | None) -> int:
        self._has_history = True
        if isinstance(previous, FoldedRow):
            return previous.add(record)
        if previous is not None and previous.seq >= record.seq:
            return 0
        record.older = previous
        length = 1
        while previous is not None:
            length, previous = length + 1, previous.older
        if length <= _MAX_CHAIN and len(record.values) <= MAX_RECORD:
            self.rows[row] = record
            return ROW_OVERHEAD
        folded = FoldedRow()
        size = _FOLDED_OVERHEAD + sum(map(folded.add, reversed([*_chain(record)])))
        self.rows[row] = folded
        return size + ROW_OVERHEAD

    def gather(self, sources: Iterable["MemStore"], keep: Callable[[bytes], bool]) -> "MemStore":
        """Give a new MemStore some rows of others, no two of which hold the same row."""
        for source in sources:
            if rows := {row: entry for row, entry in source.rows.items() if keep(row)}:
                share = len(rows) / len(source.rows)
                self.first_seq = min(self.first_seq or source.first_seq, source.first_seq)
                self.seq = max(self.seq, source.seq)
                self.size += round(share * source.size)
                self.payload += round(share * source.payload)
                self.mob_bytes += round(share * source.mob_bytes)
                for number, end in source.mob_ends.items():
                    self.mob_ends[number] = max(end, self.mob_ends.get(number, 0))
                self.has_ttl, self._has_history = self.has_ttl or source.has_ttl, True
                self.rows.update(rows)
        return self

    def note_refs(self, values: bytes) -> None:
        """For a record that may refer to MOB values."""
        for value in decode_tuple(values):
            if not isinstance(value, bytes):
                number, offset, size = value[:3]
                self.mob_ends[number] = max(self.mob_ends.get(number, 0), offset + size)
                self.mob_bytes += size

    def find(self, row: bytes) -> Record | FoldedRow | None:
        return self.rows.get(row)

    def all_assigned(self) -> bool:
        """Whether the engine chose every timestamp here."""
        return all(
            all(record.stamp & 1 for record in _chain(entry))
            if isinstance(entry, Record)
            else all(v.assigned for versions in entry.columns.copy().values() for v in versions)
            for entry in self.rows.copy().values()
        )

    def count(self, low: bytes, high: bytes) -> int:
        """How many rows are in a range."""
        return self.order.count(low, high) if low or high else len(self.rows)

    def read(self, low: bytes, high: bytes, request: Request) -> Batch | None:
        if not self.rows:
            return None
        most = min(request.count, 1 + _BATCH_BYTES * len(self.rows) // (self.size or 1))
        rows = self.order.first(low, high, most, request.reverse)
        if not rows:
            return None
        entries = list(map(self.rows.__getitem__, rows))
        more = len(rows) == most
        if self._has_history and request.entries and FoldedRow in map(type, entries):
            # A batch ends with its first wide row, so that it holds a bounded amount.
            wide = (at for at, e in enumerate(entries) if type(e) is FoldedRow and e.is_wide)
            if (end := next(wide, None)) is not None:
                rows, entries, more = rows[: end + 1], entries[: end + 1], True
        if request.reverse:
            rows.reverse()
            entries.reverse()
        batch = self._batch(rows, entries, request.window)
        if request.columns:
            batch.vectors = vectors_of(entries, batch.shape, request.columns)
        batch.more = more
        return batch

    def batches(self, window: Window) -> Iterator[Batch]:
        """Every row, in order."""
        keys = iter(self.order.all())
        while rows := list(islice(keys, _BATCH)):
            yield self._batch(rows, list(map(self.rows.__getitem__, rows)), window)

    def _batch(self, rows: list[bytes], entries: list[Any], window: Window) -> Batch:
        """Take the entries before calling: only then do the flags read here cover them all."""
        shapes: Collection[Shape] = self._names.copy() if len(self._names) == 1 else ()
        if (
            self._has_history
            or (self._has_markers and not window.keeps_markers)
            or self.has_ttl
            or self.seq > window.point
            or not _in_window(entries, window)
        ):
            if contested := visibility.contested(entries, window):
                return Batch(rows, entries, None, (), list(map(rows.__getitem__, contested)))
            shapes = ()
        shapes = shapes or set(map(_shape_of, entries))
        return Batch(rows, entries, next(iter(shapes)) if len(shapes) == 1 else None, (), ())


def _trim(record: Record) -> None:
    """The encoder leaves up to half as much again unused behind its result, and a copy does not."""
    if _WORTH_TRIMMING < len(record.values) <= MAX_RECORD:
        record.values = b"".join((record.values, b""))


def _in_window(records: Sequence[Record], window: Window) -> bool:
    """For puts with no TTL of their own."""
    if window.floor <= 0 and window.high == LATEST:
        return True
    stamps = [*map(_stamp_of, records)]
    return visibility.covers(window, min(stamps) >> 1, max(stamps) >> 1, LATEST)


def _chain(record: Record | None) -> Iterator[Record]:
    while record is not None:
        yield record
        record = record.older
