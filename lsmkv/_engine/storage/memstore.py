"""A store's newest writes, in memory.

One writer at a time adds to it; any number of readers look at it with no lock. That is safe
because nothing is ever removed, each write carries its sequence number, and a reader ignores what
is newer than its read point.
"""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Final

from sortedcontainers import SortedList

from lsmkv._engine.mvcc.cells import (
    FAMILY,
    PUT,
    Columns,
    Fragment,
    History,
    Plain,
    Values,
    Version,
    decode_values,
)
from lsmkv._engine.storage.merge import Run
from lsmkv._engine.system.locks import fork_safe_lock
from lsmkv._engine.system.pacing import Pacer
from lsmkv._model import LATEST

# What CPython spends beyond the bytes themselves, so that `size` is real memory.
ROW_OVERHEAD: Final = 240
_HISTORY_OVERHEAD: Final = 300
_COLUMN_OVERHEAD: Final = 170
_VERSION_OVERHEAD: Final = 170

# A larger put is held decoded, so that reading one column does not decode them all.
MAX_PLAIN: Final = 16 << 10

_RUN: Final = 512  # rows that a flush or a long scan takes at a time
_MAX_SORT: Final = 16_384

_ordering: Final = fork_safe_lock()


class MemRow:
    """A row with more than one small put: each column's versions, oldest first."""

    __slots__ = ("columns", "newest", "oldest", "seq", "simple")

    def __init__(self) -> None:
        self.columns: dict[bytes, list[Version]] = {}
        self.simple = True
        self.oldest = LATEST
        self.newest = self.seq = 0

    def add(self, encoded: bytes, kind: int, stamp: int, ttl: int, seq: int) -> int:
        """Returns the memory that it took, apart from the encoded bytes."""
        timestamp, assigned = divmod(stamp, 2)
        self.seq = seq  # first, so that a reader can tell that it saw part of this write
        if kind != PUT or ttl:
            self.simple = False
        if timestamp < self.oldest:
            self.oldest = timestamp
        if timestamp > self.newest:
            self.newest = timestamp
        size = 0
        for column, value in decode_values(encoded).items():
            version = (timestamp, kind, seq, assigned, ttl, value)
            versions = self.columns.get(column)
            size += _VERSION_OVERHEAD
            if versions is None:
                self.columns[column] = [version]
                size += _COLUMN_OVERHEAD
            elif version > versions[-1]:
                versions.append(version)
            else:
                insort(versions, version)
        return size

    def latest(self, columns: Columns, point: int) -> Values | None:
        held = self.columns
        values = {c: held[c][-1][5] for c in columns or sorted(held) if c in held}
        return values if self.seq <= point else None

    def history(self, columns: Columns, point: int) -> History:
        held = self.columns
        history: History = {}
        for column in list(held) if columns is None else (FAMILY, *columns):
            if versions := held.get(column):
                if len(versions) > 8:
                    history[column] = _newest_first(versions, point)
                else:
                    history[column] = [v for v in versions[::-1] if v[2] <= point]
        return history


def _newest_first(versions: list[Version], point: int) -> Iterator[Version]:
    """Copies ever longer tails: a copy is atomic, and most reads need only the first version."""
    length, done = 4, None
    while True:
        tail = versions[-length:]
        for version in reversed(tail if done is None else tail[: bisect_left(tail, done)]):
            done = version
            if version[2] <= point:
                yield version
        if len(tail) < length:
            return
        length *= 8


def item_of(entry: Plain | MemRow, point: int) -> bytes | MemRow | None:
    if isinstance(entry, Plain):
        return entry.encoded if entry.seq <= point else None
    return entry


class MemStore:
    """A dict of rows. They are sorted only when a scan or a flush needs their order."""

    def __init__(self) -> None:
        self.rows: dict[bytes, Plain | MemRow] = {}
        self.first_seq = 0
        self.oldest_stamp = 2 * LATEST
        self.size = 0  # memory
        self.payload = 0  # the bytes that callers wrote
        self.mob_bytes = 0
        self.mob_ends: dict[int, int] = {}  # MOB file -> the end of the last value referred to
        self._order: SortedList[bytes] | None = None

    def add(self, row: bytes, encoded: bytes, kind: int, stamp: int, ttl: int, seq: int) -> int:
        """Returns the memory that it took. Adding the same write twice changes no answer."""
        rows = self.rows
        size = len(row) + len(encoded)
        self.payload += size
        if stamp < self.oldest_stamp:
            self.oldest_stamp = stamp
        if kind == PUT and not ttl and size <= MAX_PLAIN and row not in rows:
            if not rows:
                self.first_seq = seq
            rows[row] = Plain(encoded, stamp, seq)
            size += ROW_OVERHEAD
        else:
            entry = rows.get(row)
            if not isinstance(entry, MemRow):
                first, entry = entry, MemRow()
                size += _HISTORY_OVERHEAD
                if first is None:
                    size += ROW_OVERHEAD
                else:
                    size += entry.add(first.encoded, PUT, first.stamp, 0, first.seq)
                if not rows:
                    self.first_seq = seq
            size += entry.add(encoded, kind, stamp, ttl, seq)
            rows[row] = entry
        self.size += size
        return size

    def add_new(
        self, rows: Sequence[bytes], cells: Sequence[bytes], stamp: int, seqs: Sequence[int]
    ) -> int:
        """`add` for many puts with no TTL, in C. Declines with 0 unless all are small and new."""
        fresh = dict(zip(rows, map(Plain, cells, repeat(stamp), seqs)))
        keys, values = list(map(len, rows)), list(map(len, cells))
        small = max(keys) + max(values) <= MAX_PLAIN
        if not (small and len(fresh) == len(rows) and self.rows.keys().isdisjoint(fresh)):
            return 0
        payload = sum(keys) + sum(values)
        size = payload + ROW_OVERHEAD * len(rows)
        self.oldest_stamp = min(self.oldest_stamp, stamp)
        if not self.rows:
            self.first_seq = seqs[0]
        self.rows.update(fresh)
        self.payload += payload
        self.size += size
        return size

    def find(self, row: bytes, point: int) -> Fragment | None:
        entry = self.rows.get(row)
        return None if isinstance(entry, Plain) and entry.seq > point else entry

    def all_assigned(self) -> bool:
        """Whether the engine chose every timestamp here."""
        return all(
            entry.stamp & 1
            if isinstance(entry, Plain)
            else all(v[3] for versions in list(entry.columns.values()) for v in versions)
            for entry in list(self.rows.values())
        )

    def first(
        self, low: bytes, high: bytes, point: int, count: int, reverse: bool = False
    ) -> Run[bytes | MemRow | None] | None:
        """The first `count` rows in range, or the last, each with its `item_of`."""
        with _ordering:
            in_range = self._sorted().irange(low, high or None, (True, False), reverse)
            keys = list(islice(in_range, count))
        if not keys:
            return None
        if reverse:
            keys.reverse()
        return keys, [
            entry.encoded if type(entry) is Plain and entry.seq <= point else item_of(entry, point)
            for entry in map(self.rows.__getitem__, keys)
        ]

    def runs(
        self, low: bytes, high: bytes, reverse: bool, point: int, length: int
    ) -> Iterator[Run[bytes | MemRow | None]]:
        """All the rows in range, in ever longer runs."""
        while run := self.first(low, high, point, length, reverse):
            keys = run[0]
            yield run
            if len(keys) < length:
                return
            low, high = (low, keys[0]) if reverse else (keys[-1] + b"\0", high)
            length = min(length * 2, _RUN)

    def count(self, low: bytes, high: bytes) -> int:
        """How many rows are in a range."""
        if not low and not high:
            return len(self.rows)
        with _ordering:
            order = self._sorted()
            return max(
                0, (order.bisect_left(high) if high else len(order)) - order.bisect_left(low)
            )

    def _sorted(self) -> "SortedList[bytes]":
        """A dict remembers the order of insertion, so the rows still to sort are its last ones."""
        order, rows = self._order, self.rows
        if order is None:
            order = SortedList()
        self._order = None  # an interrupted update starts afresh
        while (count := len(rows)) > len(order):
            try:
                fresh = list(islice(reversed(rows), count - len(order)))
            except RuntimeError:  # the writer got in between
                continue
            if len(rows) == count:
                order.update(fresh)
                break
        self._order = order
        return order

    def fragments(self) -> Iterator[Run[Fragment]]:
        """Everything, in order, once the writer has moved on to another MemStore."""
        rows = self.rows
        keys = iter(self._in_order())
        while run := list(islice(keys, _RUN)):
            yield run, list(map(rows.__getitem__, run))

    def _in_order(self) -> Iterable[bytes]:
        """One sort holds the GIL to its end, so many keys are first dealt into piles."""
        with _ordering:
            if self._order is not None and len(self.rows) - len(self._order) < _RUN:
                return self._sorted()
        keys = list(self.rows)
        if len(keys) <= _MAX_SORT:
            return sorted(keys)
        edges = sorted(keys[::_RUN])
        piles: list[list[bytes]] = [[] for _ in range(len(edges) + 1)]
        pacer = Pacer()
        for start in range(0, len(keys), _RUN):
            for key in keys[start : start + _RUN]:
                piles[bisect_left(edges, key)].append(key)
            pacer.give_way()
        return chain.from_iterable(map(sorted, piles))
