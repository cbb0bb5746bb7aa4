"""How each simple filter behaves during a read, verdict for verdict as in HBase 2.6.1.

Which rejection a filter gives (SKIP, NEXT_COLUMN, ...) matters even where it does not change
the filter's own result: it decides which cells the other members of a list get to see.
"""

from bisect import bisect_right
from collections.abc import Callable
from typing import Any, Final

from lsmkv.filters import _cell_filters as cells
from lsmkv.filters import _column_filters as columns
from lsmkv.filters import _row_filters as rows
from lsmkv.filters._base import Filter
from lsmkv.filters._protocol import (
    INCLUDE,
    INCLUDE_AND_NEXT_COLUMN,
    NEXT_COLUMN,
    NEXT_FAMILY,
    SEEK,
    SKIP,
    Candidate,
    State,
    Verdict,
)
from lsmkv.filters._ranges import contains, started


class _ByKey(State):
    """Notes whether this row's key has failed, and whether the scan has passed the filter's end."""

    _failed = False
    _passed = False

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        return NEXT_FAMILY if self._failed else INCLUDE

    def vetoes_row(self) -> bool:
        return self._failed

    def reset(self) -> None:
        self._failed = False

    def exhausted(self) -> bool:
        return self._passed


class Row(_ByKey):
    def __init__(self, filter: rows.KeyFilter) -> None:
        self._matches = filter._matches

    def rejects_key(self, row: bytes) -> bool:
        self._failed = not self._matches(row)
        return self._failed


class Prefix(_ByKey):
    """PrefixFilter. It fails every row whose key it has not been shown, as happens under SKIP."""

    def __init__(self, filter: rows.PrefixFilter, reverse: bool) -> None:
        self._prefix = filter.prefix
        self._reverse = reverse
        self.reset()

    def rejects_key(self, row: bytes) -> bool:
        prefix = self._prefix
        self._failed = not row.startswith(prefix)
        self._passed = self._failed and len(row) >= len(prefix) and (row < prefix) == self._reverse
        return self._failed

    def reset(self) -> None:
        self._failed = True


class RowRanges(_ByKey):
    """MultiRowRangeFilter: seeks over the gaps, and never vetoes a row."""

    hinting = True

    def __init__(self, filter: rows.MultiRowRangeFilter, reverse: bool) -> None:
        self._ranges = filter._ranges
        self._reverse = reverse
        self._verdict = INCLUDE

    def rejects_key(self, row: bytes) -> bool:
        ranges = self._ranges
        count = started(ranges, row)
        if contains(ranges, row):
            self._verdict = INCLUDE
        elif count == (0 if self._reverse else len(ranges)):
            self._verdict, self._passed = NEXT_FAMILY, True
        elif row == ranges[count - 1][1] if self._reverse else row + b"\0" == ranges[count][0]:
            self._verdict = NEXT_FAMILY  # an exclusive bound: there is nothing to seek over
        elif self._reverse:
            self._verdict, self.hint = SEEK, lambda key, _: key >= ranges[count - 1][1]
        else:
            self._verdict, self.hint = SEEK, lambda key, _: key < ranges[count][0]
        return False

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        return self._verdict


class FuzzyRow(_ByKey):
    hinting = True

    def __init__(self, filter: rows.FuzzyRowFilter, reverse: bool) -> None:
        self._filter = filter
        self._reverse = reverse

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        self._failed = not self._filter._matches(row)
        if not self._failed:
            return INCLUDE
        self.hint = lambda key, _: self._passes_over(row, key)
        return SEEK

    def _passes_over(self, origin: bytes, row: bytes) -> bool:
        if not self._reverse:
            ahead = [rows.next_fuzzy_key(key, mask, origin) for key, mask in self._filter.pairs]
            target = min((key for key in ahead if key is not None), default=None)
            # HBase learns that no match is left only here, when it is asked for a hint.
            self._passed = target is None
            if target is not None and row >= target:
                return False
        return not self._filter._matches(row)


class InclusiveStop(_ByKey):
    def __init__(self, filter: rows.InclusiveStopFilter, reverse: bool) -> None:
        self._stop = filter.stop
        self._reverse = reverse

    def rejects_key(self, row: bytes) -> bool:
        self._passed = row < self._stop if self._reverse else row > self._stop
        return self._passed


class Page(State):
    def __init__(self, filter: rows.PageFilter) -> None:
        self._left = filter.rows

    def vetoes_row(self) -> bool:
        self._left -= 1
        return self._left < 0

    def exhausted(self) -> bool:
        return self._left <= 0


class Family(State):
    def __init__(self, filter: cells.FamilyFilter) -> None:
        self._matches = filter._matches

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        return INCLUDE if self._matches(cell.column.partition(b":")[0]) else NEXT_FAMILY


class Qualifier(State):
    def __init__(self, filter: cells.QualifierFilter) -> None:
        self._matches = filter._matches

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        return INCLUDE if self._matches(cell.column.partition(b":")[2]) else SKIP


class Value(State):
    def __init__(self, filter: cells.ValueFilter) -> None:
        self._matches = filter._matches

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        return INCLUDE if self._matches(cell.value) else SKIP


class KeyOnly(State):
    def __init__(self, filter: cells.KeyOnlyFilter) -> None:
        self._len_as_value = filter.len_as_value

    def transform(self, cell: Candidate) -> Candidate:
        value, stored = b"", cell.stored
        if self._len_as_value:
            value = (len(stored) if isinstance(stored, bytes) else stored.size).to_bytes(4)
        return Candidate(cell.column, cell.timestamp, cell.type, cell.ttl_ms, value)


class _Counting(State):
    _seen = 0

    def reset(self) -> None:
        self._seen = 0


class FirstKeyOnly(_Counting):
    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        self._seen += 1
        return INCLUDE if self._seen == 1 else NEXT_FAMILY


class ColumnCountGet(_Counting):
    def __init__(self, filter: cells.ColumnCountGetFilter) -> None:
        self._limit = filter.limit

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        self._seen += 1
        return NEXT_COLUMN if self.exhausted() else INCLUDE_AND_NEXT_COLUMN

    def exhausted(self) -> bool:
        return self._seen > self._limit


class ColumnPagination(_Counting):
    def __init__(self, filter: cells.ColumnPaginationFilter) -> None:
        self._offset, self._end = filter.offset, filter.offset + filter.limit

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        self._seen += 1
        if self._seen > self._end:
            return NEXT_FAMILY
        return INCLUDE_AND_NEXT_COLUMN if self._seen > self._offset else NEXT_COLUMN


class _ColumnSeeking(State):
    hinting = True

    def __init__(self, reverse: bool) -> None:
        self._reverse = reverse

    def _seek(self, row: bytes, cell: Candidate, qualifier: bytes) -> Verdict:
        # A reversed scan in HBase ignores a hint that points forward, and steps to the next cell.
        if not self._reverse:
            first = cell.column
            target = first[: first.index(b":") + 1] + qualifier
            self.hint = lambda key, column: key == row and first <= column < target
        return SEEK


class ColumnPrefixes(_ColumnSeeking):
    def __init__(self, prefixes: tuple[bytes, ...], reverse: bool) -> None:
        super().__init__(reverse)
        self._prefixes = prefixes or (b"",)

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        qualifier, prefixes = cell.column.partition(b":")[2], self._prefixes
        count = bisect_right(prefixes, qualifier)
        if count and qualifier.startswith(prefixes[count - 1]):
            return INCLUDE
        return NEXT_FAMILY if count == len(prefixes) else self._seek(row, cell, prefixes[count])


class ColumnRange(_ColumnSeeking):
    def __init__(self, filter: cells.ColumnRangeFilter, reverse: bool) -> None:
        super().__init__(reverse)
        self._filter = filter

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        qualifier, filter = cell.column.partition(b":")[2], self._filter
        if qualifier < filter.low:
            return self._seek(row, cell, filter.low)
        if filter.low and qualifier == filter.low and not filter.low_inclusive:
            return NEXT_COLUMN
        within = qualifier <= filter.high if filter.high_inclusive else qualifier < filter.high
        return INCLUDE if within or not filter.high else NEXT_FAMILY


class Timestamps(State):
    hinting = True  # though it never seeks

    def __init__(self, filter: cells.TimestampsFilter) -> None:
        self._wanted = frozenset(filter.timestamps)
        self._oldest = min(filter.timestamps, default=2**63)

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        if cell.timestamp in self._wanted:
            return INCLUDE
        return NEXT_COLUMN if cell.timestamp < self._oldest else SKIP


class SingleColumnValue(State):
    """Includes every cell until it has seen its column fail; then the veto drops the row."""

    def __init__(self, filter: columns.SingleColumnValueFilter) -> None:
        self._filter = filter
        self._found = self._matched = False

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        filter = self._filter
        settled = self._matched or (self._found and filter.latest_version_only)
        if not settled and cell.column == filter.column:
            self._found, self._matched = True, filter._matches(cell.value)
        failed = self._found and not self._matched
        return NEXT_FAMILY if failed and filter.latest_version_only else INCLUDE

    def vetoes_row(self) -> bool:
        return not self._matched if self._found else self._filter.filter_if_missing

    def reset(self) -> None:
        self._found = self._matched = False

    def is_essential(self, family: bytes) -> bool:
        return family == self._filter.family or not self._filter.filter_if_missing


class SingleColumnValueExclude(SingleColumnValue):
    def edit(self, cells: list[Candidate]) -> list[Candidate]:
        return [cell for cell in cells if cell.column != self._filter.column]


class ColumnValue(State):
    def __init__(self, filter: columns.ColumnValueFilter) -> None:
        self._filter = filter
        self._found = False

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        if cell.column != self._filter.column:
            return NEXT_FAMILY if self._found else NEXT_COLUMN
        self._found = True
        return INCLUDE if self._filter._matches(cell.value) else SKIP

    def reset(self) -> None:
        self._found = False

    def is_essential(self, family: bytes) -> bool:
        return family == self._filter.family


class DependentColumn(State):
    def __init__(self, filter: columns.DependentColumnFilter) -> None:
        self._filter = filter
        self._timestamps: set[int] = set()

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        filter = self._filter
        if cell.column != filter.column:
            return INCLUDE
        if filter.comparator is not None and not filter._matches(cell.value):
            return SKIP
        self._timestamps.add(cell.timestamp)
        return SKIP if filter.drop else INCLUDE

    def edit(self, cells: list[Candidate]) -> list[Candidate]:
        return [cell for cell in cells if cell.timestamp in self._timestamps]

    def reset(self) -> None:
        self._timestamps.clear()


_STATES: Final[dict[type[Filter], Callable[[Any], State]]] = {
    rows.RowFilter: Row,
    rows.KeyTest: Row,
    rows.PageFilter: Page,
    cells.FamilyFilter: Family,
    cells.QualifierFilter: Qualifier,
    cells.ValueFilter: Value,
    cells.KeyOnlyFilter: KeyOnly,
    cells.FirstKeyOnlyFilter: lambda filter: FirstKeyOnly(),
    cells.ColumnCountGetFilter: ColumnCountGet,
    cells.ColumnPaginationFilter: ColumnPagination,
    cells.TimestampsFilter: Timestamps,
    columns.ColumnComparison: SingleColumnValue,
    columns.SingleColumnValueFilter: SingleColumnValue,
    columns.SingleColumnValueExcludeFilter: SingleColumnValueExclude,
    columns.ColumnValueFilter: ColumnValue,
    columns.DependentColumnFilter: DependentColumn,
}


def start(filter: Filter, reverse: bool) -> State:
    match filter:
        case rows.PrefixFilter():
            return Prefix(filter, reverse)
        case rows.MultiRowRangeFilter():
            return RowRanges(filter, reverse)
        case rows.FuzzyRowFilter():
            return FuzzyRow(filter, reverse)
        case rows.InclusiveStopFilter():
            return InclusiveStop(filter, reverse)
        case cells.ColumnPrefixFilter():
            return ColumnPrefixes((filter.prefix,), reverse)
        case cells.MultipleColumnPrefixFilter():
            return ColumnPrefixes(filter.prefixes, reverse)
        case cells.ColumnRangeFilter():
            return ColumnRange(filter, reverse)
    return _STATES[type(filter)](filter)
