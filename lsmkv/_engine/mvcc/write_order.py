"""`new_version_behavior`: the puts that are left if a column's writes are applied as they came.

Applied so, a put lives from its own sequence number until a later marker hides it, a later put at
its timestamp overwrites it, or the family's limit of puts with higher timestamps are alive at once.

All of those have its timestamp or a higher one. So a column can be judged as it is stored, highest
timestamp first, and a read can stop when it has enough. Of the puts already judged only the
lifetimes are kept, as two numbers each, so a column need not fit in memory.
"""

from array import array
from bisect import bisect_left, bisect_right, insort
from collections.abc import Sequence
from itertools import compress, count, repeat
from operator import gt, sub
from typing import Final, TypeAlias

from lsmkv._engine.mvcc.cells import (
    DELETE_COLUMN,
    DELETE_FAMILY,
    DELETE_FAMILY_VERSION,
    PUT,
    Version,
)
from lsmkv._model import LATEST

Cause: TypeAlias = Version | str  # the marker, or the rule, that ends a put

_SEARCHES_A_SURVEY: Final = 4  # about how much more a lifetime costs to survey than to search


class WriteOrder:
    """Judges the cells of one column, which must come in descending order."""

    def __init__(self, limit: int, row_markers: Sequence[Version]) -> None:
        self._row_markers = iter(row_markers)
        self._row_marker = next(self._row_markers, None)
        self._lifetimes = _Lifetimes(limit)
        # Each put still to come is gone if it was written before the horizon. It also cannot have
        # pushed out any that was written after, so its lifetime is of no interest.
        self._horizon = 0
        self._cause: Cause = ""
        self._timestamp = -1
        # At that timestamp: the markers for it alone, in order, and the put that was written next.
        self._deletes: list[Version] = []
        self._overwrite: tuple[int, Cause | None] = LATEST, None

    def fate(self, version: Version) -> Cause | None:
        """Why a put is gone, or None if it is left. A marker is noted, and is its own cause."""
        if version.timestamp != self._timestamp:
            self._move_to(version.timestamp)
        if version.kind != PUT:
            self._note(version)
            return version
        seq, (end, cause) = version.seq, self._overwrite
        self._overwrite = seq, "overwritten"
        at = bisect_right(self._deletes, seq, key=_end_of)
        if at < len(self._deletes) and _end_of(self._deletes[at]) <= end:
            end, cause = _end_of(self._deletes[at]), self._deletes[at]
        if seq < self._horizon:
            return cause if cause and end < self._horizon else self._cause
        if (full_until := self._lifetimes.add(seq, end)) > self._horizon:
            self._horizon, self._cause = full_until, "version limit"
        return cause

    def _move_to(self, timestamp: int) -> None:
        self._timestamp, self._deletes, self._overwrite = timestamp, [], (LATEST, None)
        while (marker := self._row_marker) and marker.timestamp >= timestamp:
            self._note(marker)
            self._row_marker = next(self._row_markers, None)

    def _note(self, marker: Version) -> None:
        if marker.kind >= DELETE_COLUMN:
            if (end := _end_of(marker)) > self._horizon:
                self._horizon, self._cause = end, marker
        elif marker.timestamp == self._timestamp:
            insort(self._deletes, marker, key=_end_of)


def _end_of(marker: Version) -> int:
    """It hides the puts written before this. A family's also hides those written with it."""
    return marker.seq + (marker.kind in (DELETE_FAMILY, DELETE_FAMILY_VERSION))


class _Lifetimes:
    """Finds when `limit` puts were alive at once.

    Sequence numbers are held negated and sorted. Lower timestamps were mostly written earlier, so
    the arrays grow at their ends.
    """

    def __init__(self, limit: int) -> None:
        self._births, self._deaths = array("q"), array("q")
        self._vacant = limit  # less the puts that never die
        self._room = limit  # it takes at least this many more lifetimes to reach the limit
        self._searched = 0

    def add(self, birth: int, death: int) -> int:
        """Returns the last moment of this lifetime until which the column was full, or else 0."""
        births, deaths = self._births, self._deaths
        insort(births, -birth)
        if death == LATEST:
            self._vacant -= 1
        else:
            insort(deaths, -death)
        self._room -= 1
        if self._room > 0:
            return 0
        if not self._vacant:
            return LATEST
        # Just before the nth last death, the column is full if few enough were born since.
        spare = self._vacant - 1
        first, stop = max(bisect_left(deaths, -death), spare), bisect_left(deaths, -birth)
        if first >= stop:
            return 0
        during = deaths[first:stop]
        if moment := next(
            compress(during, map(gt, births[first - spare : stop - spare], during)), 0
        ):
            return -moment
        self._searched += stop - first
        if self._searched > _SEARCHES_A_SURVEY * len(deaths):
            self._survey()
        return 0

    def _survey(self) -> None:
        """Measure the room, so that a column which is far from its limit needs few searches."""
        born_since = map(bisect_right, repeat(self._births), self._deaths)
        self._room = self._vacant - max(0, max(map(sub, count(1), born_since)))
        self._searched = 0
