"""A store's newest writes, in memory.

One writer at a time adds to it, and any number of readers look at it with no lock. That is safe
because nothing is ever removed, each write carries its sequence number, and a reader ignores what
is newer than its read point. It relies on single operations of a dict or a list being atomic,
which they are with the GIL and without it.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from operator import attrgetter
from typing import Final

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
)
from lsmkv._engine.mvcc.visibility import Window
from lsmkv._engine.storage.batch import Batch, Request, vectors_of
from lsmkv._engine.storage.key_order import KeyOrder
from lsmkv._model import LATEST

# What CPython spends beyond the bytes themselves, so that `size` is real memory.
ROW_OVERHEAD: Final = 240
_NAME_OVERHEAD: Final = 50
_FOLDED_OVERHEAD: Final = 300
_COLUMN_OVERHEAD: Final = 170
_VERSION_OVERHEAD: Final = 170

MAX_RECORD: Final = 16 << 10  # a larger put is folded, so that reading one column decodes no other
_MAX_CHAIN: Final = 8
_MANY_COLUMNS: Final = 256
_BATCH: Final = 512  # rows that a flush takes at a time
_BATCH_BYTES: Final = 2 << 20

_shape_of: Final = attrgetter("shape")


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

    def add(self, row: bytes, record: Record) -> int:
        """Returns the memory that it took. Adding the same write twice changes no answer."""
        rows = self.rows
        size = len(row) + len(record.values)
        if (names := self._names.get(record.shape)) is None:
            columns = record.shape.columns
            names = self._names[record.shape] = sum(map(len, columns))
            self.payload += size + names
            size += names + _NAME_OVERHEAD * len(columns)
            self.first_seq = self.first_seq or record.seq
        else:
            self.payload += size + names
        previous = rows.get(row)
        if previous is None and size <= MAX_RECORD:
            rows[row] = record
            size += ROW_OVERHEAD
        else:
            size += self._add_to(row, record, previous)
        self.size += size
        return size

    def _add_to(self, row: bytes, record: Record, previous: Record | FoldedRow | None) -> int:
        if isinstance(previous, FoldedRow):
            return previous.add(record)
        if previous is not None and previous.seq >= record.seq:
            return 0
        record.older = previous
        records = list(_chain(record))
        if len(records) <= _MAX_CHAIN and len(record.values) <= MAX_RECORD:
            self.rows[row] = record
            return ROW_OVERHEAD
        folded = FoldedRow()
        size = _FOLDED_OVERHEAD + sum(map(folded.add, reversed(records)))
        self.rows[row] = folded
        return size + ROW_OVERHEAD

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
        """The first rows with `low <= row < high`, or in reverse the last. No `high` is open."""
        if not self.rows:
            return None
        count = min(request.count, 1 + _BATCH_BYTES * len(self.rows) // (self.size or 1))
        rows = self.order.first(low, high, count, request.reverse)
        if not rows:
            return None
        entries = list(map(self.rows.__getitem__, rows))
        more = len(rows) == count
        if request.entries and FoldedRow in map(type, entries):
            # A batch ends with its first wide row, so that it holds a bounded amount.
            wide = (at for at, e in enumerate(entries) if type(e) is FoldedRow and e.is_wide)
            if (end := next(wide, None)) is not None:
                rows, entries, more = rows[: end + 1], entries[: end + 1], True
        if request.reverse:
            rows.reverse()
            entries.reverse()
        batch = _batch(rows, entries, request.window)
        if request.columns:
            batch.vectors = vectors_of(entries, batch.shape, request.columns)
        batch.more = more
        return batch

    def batches(self, window: Window) -> Iterator[Batch]:
        """Every row, in order."""
        keys = iter(self.order.all())
        while rows := list(islice(keys, _BATCH)):
            yield _batch(rows, list(map(self.rows.__getitem__, rows)), window)


def _chain(record: Record | None) -> Iterator[Record]:
    while record is not None:
        yield record
        record = record.older


def _batch(rows: list[bytes], entries: Sequence[Record | FoldedRow], window: Window) -> Batch:
    if contested := visibility.contested(entries, window):
        return Batch(rows, entries, None, (), list(map(rows.__getitem__, contested)))
    shapes = set(map(_shape_of, entries))
    return Batch(rows, entries, shapes.pop() if len(shapes) == 1 else None, (), ())
