"""A wide row in a store file. A read loads only the segments that it needs, one at a time."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from lsmkv._engine.mvcc.cells import (
    FAMILY,
    Cells,
    Columns,
    Skip,
    Values,
    Version,
    decode_versions,
    unfold,
)
from lsmkv._engine.storage.hfile.layout import Segment, Wide


class WideRow:
    __slots__ = ("_load", "_wide", "newest", "oldest", "ordered", "simple")

    is_wide = True

    def __init__(self, wide: Wide, load: Callable[[int, int], Segment]) -> None:
        """`load` takes a segment's offset and size."""
        self._wide, self._load = wide, load
        self.simple, self.ordered = wide.simple, wide.ordered
        self.oldest, self.newest = wide.oldest, wide.newest

    def through(self, load: Callable[[int, int], Segment]) -> "WideRow":
        return WideRow(self._wide, load)

    def latest(self, columns: Columns, point: int) -> Values:
        values: Values = {}
        if columns is None:
            for at in self._from(0):
                values.update(self._segment(at).values)
            return values
        names, at, held = self._wide.last_columns, -1, values
        for column in columns:
            if at < 0 or column > names[at]:
                if (at := bisect_left(names, column)) == len(names):
                    break
                held = self._segment(at).values
            if column in held:
                values[column] = held[column]
        return values

    def cells(self, columns: Columns, point: int, skip: Skip | None) -> Cells:
        wide = self._wide
        for at in self._segments(columns, skip):
            segment, last = self._segment(at), wide.last_columns[at]
            found = unfold(segment.values, segment.stamps, segment.others, wide.seq, columns)
            for column, versions in found:
                goes_on = column == last and wide.last_columns[at + 1 : at + 2] == (last,)
                yield column, chain(versions, self._older(at)) if goes_on else versions

    def _older(self, at: int) -> Iterator[Version]:
        """The versions in the continuations of a segment."""
        names = self._wide.last_columns
        for later in range(at + 1, bisect_right(names, names[at], at)):
            yield from decode_versions(self._segment(later).others)[names[at]]

    def _segments(self, columns: Columns, skip: Skip | None) -> Iterable[int]:
        """The positions of the segments in which the columns, and any family markers, begin."""
        names = self._wide.last_columns
        wanted = set() if self.simple else {0}  # family markers sort first
        if columns is not None:
            wanted.update([bisect_left(names, column) for column in columns])
            return sorted(wanted - {len(names)})
        start = bisect_right(names, FAMILY)
        if skip is not None:
            start = bisect_left(names, True, start, key=lambda column: not skip(column))
        return chain(wanted - {start}, self._from(start))

    def _from(self, at: int) -> Iterator[int]:
        names = self._wide.last_columns
        while at < len(names):
            yield at
            at = bisect_right(names, names[at], at)

    def _segment(self, at: int) -> Segment:
        return self._load(self._wide.offsets[at], self._wide.sizes[at])
