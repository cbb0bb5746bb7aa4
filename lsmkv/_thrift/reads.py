"""Gets and scans as HBase's Java client builds and runs them, for both Thrift interfaces."""

from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Any, Final, TypeAlias

from msgspec.structs import replace

from lsmkv import _arguments as arguments
from lsmkv import _schema as schema
from lsmkv import filters
from lsmkv._model import LATEST, Cell, Query, Selection
from lsmkv._thrift.catalog import Catalog
from lsmkv._thrift.failures import HBaseIOError, illegal_as
from lsmkv._thrift.scanners import Results

_CELL_OVERHEAD: Final = 400  # bytes of Python objects behind each cell of a reply
_ROW_JUDGES: Final = (
    filters.SingleColumnValueFilter,
    filters.DependentColumnFilter,
    filters.PageFilter,
    filters.SkipFilter,
    filters.WhileMatchFilter,
)

# Makes a wire struct from some of a row's cells, and whether more of them follow.
Convert: TypeAlias = Callable[[list[Cell], bool], Any]


def selection(columns: Iterable[tuple[bytes, bytes | None]]) -> Selection | None:
    """The selection for pairs of a family and a qualifier, or None for the whole family.

    As in HBase, a column that is named after its whole family narrows the family to that column.
    """
    chosen: dict[bytes, set[bytes]] = {}
    for family, qualifier in columns:
        if qualifier is None:
            chosen[family] = set()
        else:
            chosen.setdefault(family, set()).add(b"%s:%s" % (family, qualifier))
    return {family: tuple(sorted(chosen[family])) or None for family in sorted(chosen)} or None


def row_range(start: bytes | None, stop: bytes | None, reverse: bool = False) -> Query:
    """A query for a range of rows. The stop is exclusive, unless it equals the start."""
    if start and start == stop:
        return Query(start, start + b"\0")
    return arguments.scan_query(start, stop, reverse=reverse)


def time_range(low: int, high: int) -> tuple[int, int] | None:
    return None if (low, high) == (0, LATEST) else arguments.time_range_of((low, high))


def versions(count: int) -> int:
    if count < 1:
        raise HBaseIOError("maxVersions must be positive")
    return count


def size_of(cells: list[Cell]) -> int:
    return sum(len(c.row) + len(c.column) + len(c.value) + _CELL_OVERHEAD for c in cells)


def get(catalog: Catalog, table: bytes, row: bytes, query: Query) -> list[Cell]:
    key, source = arguments.row_key(row), catalog.enabled_table(table)
    with illegal_as(HBaseIOError):  # a filter may fail on the data
        return source._get_cells([key], query)[0]


def exists(catalog: Catalog, table: bytes, row: bytes, query: Query) -> bool:
    """Whether `get` would find a cell."""
    key, source = arguments.row_key(row), catalog.enabled_table(table)
    with illegal_as(HBaseIOError):
        # A get uses the Bloom filters, but loads the MOB values that a count leaves unread.
        if any(family.is_mob for family in source.families().values()):
            return source._count(replace(query, low=key, high=key + b"\0", index=False)) > 0
        return bool(source._get_cells([key], query)[0])


def scan(
    catalog: Catalog, table: bytes, query: Query, batch: int | None, convert: Convert
) -> Results:
    """As in HBase, nothing is looked up or read until the first result is asked for."""
    name = schema.table_name(table)

    def results() -> Results:
        source = catalog.enabled_table(name)
        if batch and batch > 0 and query.filter is not None and _judges_rows(query.filter):
            raise HBaseIOError(
                "a scan with a batch size cannot have a filter that judges whole rows",
                "filter.IncompatibleFilterException",
            )
        with illegal_as(HBaseIOError), closing(source._scan_cells(query)) as rows:
            for cells in rows:
                step = batch if batch and batch > 0 else len(cells)
                for at in range(0, len(cells), step):
                    part = cells[at : at + step]
                    yield convert(part, at + step < len(cells)), size_of(part)

    return results()


def _judges_rows(filter: filters.Filter) -> bool:
    """HBase's `hasFilterRow`. Its servers would show such a filter only a batch of a row."""
    if isinstance(filter, filters.FilterList):
        return any(map(_judges_rows, filter.filters))
    return isinstance(filter, _ROW_JUDGES)
