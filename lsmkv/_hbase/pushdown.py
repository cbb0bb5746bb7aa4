"""Decides how much of a read's filter runs on the region servers, and runs the rest here.

A filter is sent unless HBase would then answer otherwise than a folder does, which it would if

- the filter counts rows or ends the scan: HBase starts it afresh in each region and each page;
- HBase lacks it: `~` on a filter that seeks, or an `isin` too long to send value by value;
- it looks at a value in a MOB family: once flushed, HBase shows it the reference instead;
- it seeks where HBase then loses cells or fails: over rows, unless going forward with only
  comparisons beside it; or over columns, in reverse with an OR;
- it is more than a test of whole rows, and either `col()` needs a column that the read does not
  select, or it has an `isin`, or it tests one column in a reversed scan of several families, or
  the scan goes through an index, and so is made of gets.

Such a filter runs here, over every version of the selected columns, and the servers get only
those of its members that drop whole rows.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Final

from lsmkv import filters
from lsmkv._arguments import family_of
from lsmkv._hbase.connection import ReadCell, ReadRow
from lsmkv._hbase.filter_encoding import encode_all
from lsmkv._model import ALL_VERSIONS, CellType, Query
from lsmkv._schema import FamilySchema
from lsmkv._thrift import wire2
from lsmkv.filters import Filter, _plan
from lsmkv.filters._base import COUNTS_ROWS, REMEMBERS, Wrapper
from lsmkv.filters._cell_filters import CompareFilter
from lsmkv.filters._column_filters import ColumnComparison, ColumnFilter
from lsmkv.filters._comparators import SetComparator
from lsmkv.filters._row_filters import KeyTest
from lsmkv.filters._run import Candidate, FilterRun

_MOST_VALUES: Final = 256  # of an `isin`; a region server shows every cell to each comparison
_KEY_ONLY: Final = filters.KeyOnlyFilter()
_EVERY_CELL: Final = filters.QualifierFilter(">=", b"")
_LENGTHS: Final = filters.KeyOnlyFilter(True)
_SEEK_ROWS: Final = (filters.FuzzyRowFilter, filters.MultiRowRangeFilter)
_SEEK_COLUMNS: Final = (
    filters.ColumnPrefixFilter,
    filters.MultipleColumnPrefixFilter,
    filters.ColumnRangeFilter,
)
_PLAIN: Final = (
    filters.FilterList,
    ColumnFilter,
    CompareFilter,
    filters.RowFilter,
    filters.KeyOnlyFilter,
)
ONE_KEY_A_ROW: Final = encode_all([filters.FirstKeyOnlyFilter(), _KEY_ONLY])


class Pushdown:
    """One read: what to ask HBase for, and how to finish each row that comes back.

    With `keys_only` the caller needs no values, only to know which rows remain.
    """

    def __init__(
        self,
        query: Query,
        families: Mapping[bytes, FamilySchema],
        *,
        scan: bool,
        keys_only: bool = False,
    ) -> None:
        self._query = query
        self._hidden: set[bytes] = set()
        self._run: FilterRun | None = None
        self._scan = scan
        self._local = False
        self._columns = query.columns
        self._versions = min(query.versions, ALL_VERSIONS)
        self._filter_bytes = ONE_KEY_A_ROW if keys_only else None

        filter = query.filter
        if filter is not None and query.columns is not None:
            wanted = [c for c in _plan.col_columns(filter) if family_of(c) in families]
            self._hidden = {c for c in wanted if not _plan.is_selected(c, query.columns)}
            self._columns = _plan.widen(query.columns, self._hidden)
        self._families = list(self._columns or families)
        self._mob = {f for f in self._families if families[f].is_mob}
        if filter is not None:
            self._filter_bytes = encode_all(self._divide(filter, keys_only))

    def _divide(self, filter: Filter, keys_only: bool) -> list[Filter]:
        """The filters to send, all of which a cell must pass."""
        whole_rows = _plan.row_test(filter, self._query.columns) is not None
        # Given a test of one column, HBase puts off reading the other families, and it refuses to
        # do that in a reversed scan. Adding any other filter stops it from trying, but leaves the
        # answer the same only if the filter tests whole rows.
        tested = {part.family for part in _parts(filter) if isinstance(part, ColumnFilter)}
        puts_off = any(self._families != [family] for family in tested)
        needs_all = puts_off and self._query.reverse
        self._local = (
            bool(self._scan and filter._traits & (COUNTS_ROWS | REMEMBERS))
            or bool((self._hidden or needs_all) and not whole_rows)
            or bool(self._query.index and not whole_rows)
            or (not whole_rows and any(_values(part) is not None for part in _parts(filter)))
            or not self._sees_alike(filter)
            or not self._seeks_soundly([filter])
        )
        members = [filter]
        if self._local:
            self._versions = ALL_VERSIONS
            members = [gate for gate in _plan.gates(filter) if self._sees_alike(gate)]
            if not self._seeks_soundly(members):
                members = [gate for gate in members if not _seeks_rows(gate)]
        elif keys_only and (whole_rows or not puts_off):
            return [filter, _KEY_ONLY]
        return [*members, _EVERY_CELL] if members and needs_all else members

    def _sees_alike(self, filter: Filter) -> bool:
        """Whether a region server can run the filter, and on the values that a folder shows it."""
        for part in _parts(filter):
            if isinstance(part, KeyTest) or len(_values(part) or ()) > _MOST_VALUES:
                return False
            if isinstance(part, ColumnFilter):
                unselected = part.column in self._hidden and not isinstance(part, ColumnComparison)
                if unselected or part.family in self._mob:
                    return False
            elif self._mob and (isinstance(part, filters.ValueFilter) or part == _LENGTHS):
                return False
        return True

    def _seeks_soundly(self, members: list[Filter]) -> bool:
        """Whether HBase follows the seeks of these filters, sent together, to the right cells."""
        parts = [part for member in members for part in _parts(member)]
        if any(isinstance(part, _SEEK_ROWS) for part in parts):
            alone = sum(not isinstance(part, _PLAIN) for part in parts) == 1
            return alone and not self._query.reverse
        if self._query.reverse and any(isinstance(part, _SEEK_COLUMNS) for part in parts):
            return not any(isinstance(p, filters.FilterList) and p.operator == "OR" for p in parts)
        return True

    @property
    def reads_mob(self) -> bool:
        return bool(self._mob) and self._filter_bytes is not ONE_KEY_A_ROW

    @property
    def is_final(self) -> bool:
        """Whether rows come back needing no `finish`."""
        return not (self._local or self._hidden)

    @property
    def done(self) -> bool:
        """Whether the filter has ended the scan."""
        return self._run is not None and self._run.done

    def fields(self) -> dict[str, Any]:
        """What a TGet and a TScan both hold."""
        fields: dict[str, Any] = {"maxVersions": self._versions, "filterBytes": self._filter_bytes}
        if self._query.time_range:
            fields["timeRange"] = wire2.TTimeRange(*self._query.time_range)
        if self._columns:
            fields["columns"] = [
                wire2.TColumn(family, name and name[len(family) + 1 :])
                for family, names in self._columns.items()
                for name in names or [None]
            ]
        return fields

    def finish(self, found: ReadRow) -> ReadRow:
        """The row as the caller is to see it, perhaps with no cells."""
        if self._local and found.cells:
            return ReadRow(found.row, self._judge(found.row, found.cells))
        hidden = self._hidden
        kept = [cell for cell in found.cells if cell.family + b":" + cell.qualifier not in hidden]
        return ReadRow(found.row, kept)

    def _judge(self, row: bytes, cells: Sequence[ReadCell]) -> list[ReadCell]:
        query = self._query
        assert query.filter is not None
        if self._run is None or not self._scan:
            self._run = FilterRun(
                query.filter, reverse=query.reverse, versions=query.versions, selected=query.columns
            )
        by_family: dict[bytes, list[Candidate]] = {family: [] for family in self._families}
        for cell in cells:
            column = cell.family + b":" + cell.qualifier
            candidate = Candidate(column, cell.timestamp, CellType.PUT, None, cell.value)
            by_family.setdefault(cell.family, []).append(candidate)
        kept = []
        for passed in self._run.judge(row, sorted(by_family), by_family.__getitem__):
            family, _, qualifier = passed.column.partition(b":")
            kept.append(ReadCell(family, qualifier, passed.value, passed.timestamp))
        return kept


def _values(filter: Filter) -> tuple[bytes, ...] | None:
    """What an `isin` or its negation looks for."""
    if isinstance(filter, ColumnComparison) and isinstance(filter.comparator, SetComparator):
        return filter.comparator.values
    return None


def _seeks_rows(filter: Filter) -> bool:
    return any(isinstance(part, _SEEK_ROWS) for part in _parts(filter))


def _parts(filter: Filter) -> Iterator[Filter]:
    """The filter, and every filter within it."""
    yield filter
    if isinstance(filter, filters.FilterList):
        for member in filter.filters:
            yield from _parts(member)
    elif isinstance(filter, Wrapper):
        yield from _parts(filter.filter)
