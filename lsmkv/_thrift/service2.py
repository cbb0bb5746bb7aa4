"""Thrift 2, `THBaseService`: its gets, writes and scans. `admin2` has the rest.

The methods take their arguments in the order of `hbase2.thrift`.
"""

from collections.abc import Iterable
from itertools import groupby
from typing import Any, Final

from lsmkv import _arguments as arguments
from lsmkv._model import LATEST, Cell, CellType, Mutation, Query, ValueCheck
from lsmkv._thrift import filter_bytes, reads, wire2, writes
from lsmkv._thrift.admin2 import Admin2
from lsmkv._thrift.failures import HBaseIOError, UnknownScannerError, illegal_as
from lsmkv._thrift.scanners import Results, take
from lsmkv._thrift.writes import Change

_PUT_CODE: Final = 4
_MARKERS: Final = {
    wire2.TDeleteType.DELETE_COLUMN: CellType.DELETE,
    wire2.TDeleteType.DELETE_COLUMNS: CellType.DELETE_COLUMN,
    wire2.TDeleteType.DELETE_FAMILY: CellType.DELETE_FAMILY,
    wire2.TDeleteType.DELETE_FAMILY_VERSION: CellType.DELETE_FAMILY_VERSION,
}


class Service2(Admin2):
    version = 2
    definition = wire2.THBaseService

    def _io_error(self, message: str) -> Any:
        return wire2.TIOError(message, canRetry=False)

    def _illegal_argument(self, error: Exception) -> Any:
        unknown = isinstance(error, UnknownScannerError)
        return wire2.TIllegalArgument("Invalid scanner Id" if unknown else str(error))

    # Gets

    def exists(self, table: bytes, get: Any) -> bool:
        if get.storeOffset:
            return bool(self._cells(table, get))
        return reads.exists(self.catalog, table, get.row, _get_query(get))

    def existsAll(self, table: bytes, gets: list[Any]) -> list[bool]:
        return [self.exists(table, get) for get in gets]

    def get(self, table: bytes, get: Any) -> Any:
        return self.getMultiple(table, [get])[0]

    def getMultiple(self, table: bytes, gets: list[Any]) -> list[Any]:
        def results() -> Results:
            for get in gets:
                if get.existence_only:
                    raise ValueError("a TResult cannot answer existence_only; call exists")
                cells = self._cells(table, get)
                yield _result(cells), reads.size_of(cells)

        return take(results(), len(gets))

    def _cells(self, table: bytes, get: Any) -> list[Cell]:
        cells = reads.get(self.catalog, table, get.row, _get_query(get))
        return _window(cells, get.storeOffset, get.storeLimit)

    # Writes

    def put(self, table: bytes, put: Any) -> None:
        writes.apply(self.catalog, table, _put(put))
        self._persist([put])

    def putMultiple(self, table: bytes, puts: list[Any]) -> None:
        writes.apply_each(self.catalog, table, list(map(_put, puts)))
        self._persist(puts)

    def deleteSingle(self, table: bytes, delete: Any) -> None:
        writes.apply(self.catalog, table, _delete(delete))
        self._persist([delete])

    def deleteMultiple(self, table: bytes, deletes: list[Any]) -> list[Any]:
        writes.apply_each(self.catalog, table, list(map(_delete, deletes)))
        self._persist(deletes)
        return []

    def mutateRow(self, table: bytes, mutations: Any, check: ValueCheck | None = None) -> bool:
        changes: list[Mutation] = []
        for each in mutations.mutations:
            changes += _put(each.put) if each.put else []
            changes += _delete(each.deleteSingle) if each.deleteSingle else []
        if any(change.row != mutations.row for change in changes):
            raise HBaseIOError("The row in a put or delete doesn't match the original one")
        if check and check.row != mutations.row:
            raise HBaseIOError("The row of the action doesn't match the row that is checked")
        if not changes:
            raise ValueError("a TRowMutations needs at least one put or delete")
        applied = writes.apply(self.catalog, table, changes, check)
        self._persist(each.put or each.deleteSingle for each in mutations.mutations)
        return applied

    def checkAndPut(
        self, table: bytes, row: bytes, family: bytes, qualifier: bytes, value: bytes, put: Any
    ) -> bool:
        mutations = wire2.TRowMutations(put.row, [wire2.TMutation(put=put)])
        return self.mutateRow(table, mutations, _check(row, family, qualifier, value))

    def checkAndDelete(
        self, table: bytes, row: bytes, family: bytes, qualifier: bytes, value: bytes, delete: Any
    ) -> bool:
        mutations = wire2.TRowMutations(delete.row, [wire2.TMutation(deleteSingle=delete)])
        return self.mutateRow(table, mutations, _check(row, family, qualifier, value))

    def checkAndMutate(
        self,
        table: bytes,
        row: bytes,
        family: bytes,
        qualifier: bytes,
        operator: int,
        value: bytes | None,
        mutations: Any,
    ) -> bool:
        if value is None:
            raise ValueError("checkAndMutate needs a value; an empty one means absent")
        check = _check(row, family, qualifier, value, filter_bytes.operator(operator))
        return self.mutateRow(table, mutations, check)

    def increment(self, table: bytes, increment: Any) -> Any:
        changes = {writes.column(c.family, c.qualifier): c.amount for c in increment.columns}
        return self._update(table, increment, changes)

    def append(self, table: bytes, append: Any) -> Any:
        changes = {writes.column(c.family, c.qualifier): c.value for c in append.columns}
        return self._update(table, append, changes)

    def _update(self, table: bytes, request: Any, changes: dict[bytes, Any]) -> Any:
        cells = writes.update(self.catalog, table, request.row, changes, request.attributes)
        self._persist([request])
        return _result([] if request.returnResults is False else cells)

    def _persist(self, requests: Iterable[Any]) -> None:
        """Sync if any request asks for FSYNC_WAL. Logging a write satisfies every other level."""
        if any(r and r.durability == wire2.TDurability.FSYNC_WAL for r in requests):
            self.catalog.db.sync()

    # Scans

    def openScanner(self, table: bytes, scan: Any) -> int:
        return self.scanners.open(self._scan(table, scan))

    def getScannerRows(self, id: int, count: int) -> list[Any]:
        return self.scanners.fetch(id, count)

    def closeScanner(self, id: int) -> None:
        self.scanners.close(id)

    def getScannerResults(self, table: bytes, scan: Any, count: int) -> list[Any]:
        return take(self._scan(table, scan), count)

    def _scan(self, table: bytes, scan: Any) -> Results:
        query = reads.row_range(scan.startRow, scan.stopRow, scan.reversed)
        query.limit = scan.limit if scan.limit and scan.limit > 0 else None
        query.family_time_ranges = {
            family: reads.time_range(span.minStamp, span.maxStamp) or (0, LATEST)
            for family, span in (scan.colFamTimeRangeMap or {}).items()
        } or None
        return reads.scan(self.catalog, table, _narrowed(query, scan), scan.batchSize, _result)


def _narrowed(query: Query, read: Any) -> Query:
    """The query with what a TGet and a TScan both hold."""
    query.columns = reads.selection((c.family, c.qualifier) for c in read.columns or ())
    if read.maxVersions is not None:
        query.versions = reads.versions(read.maxVersions)
    if read.timeRange:
        query.time_range = reads.time_range(read.timeRange.minStamp, read.timeRange.maxStamp)
    if read.filterBytes is not None:
        with illegal_as(HBaseIOError):
            query.filter = filter_bytes.decode(read.filterBytes)
    elif read.filterString is not None:
        query.filter = arguments.filter_of(read.filterString)
    return query


def _get_query(get: Any) -> Query:
    query = _narrowed(Query(), get)
    if get.timestamp is not None:
        query.time_range = reads.time_range(get.timestamp, get.timestamp + 1)
    return query


def _window(cells: list[Cell], offset: int | None, limit: int | None) -> list[Cell]:
    """In each family, `limit` cells from `offset`. HBase tests the limit after taking a cell."""
    start = max(offset or 0, 0)
    stop = None if limit is None or limit < 0 else start + max(limit, 1)
    if not start and not stop:
        return cells
    families = groupby(cells, key=lambda cell: arguments.family_of(cell.column))
    return [cell for _, family in families for cell in list(family)[start:stop]]


def _result(cells: list[Cell], more: bool = False) -> Any:
    values = []
    for cell in cells:
        family, _, qualifier = cell.column.partition(b":")
        values.append(
            wire2.TColumnValue(family, qualifier, cell.value, cell.timestamp, None, _PUT_CODE)
        )
    return wire2.TResult(cells[0].row if cells else None, values, partial=more)


def _put(put: Any) -> list[Mutation]:
    cells = [
        Change(
            CellType.PUT,
            writes.column(cell.family, cell.qualifier),
            put.timestamp if cell.timestamp is None else cell.timestamp,
            cell.value,
        )
        for cell in put.columnValues
    ]
    return writes.put(put.row, cells, put.attributes)


def _delete(delete: Any) -> list[Mutation]:
    if not delete.columns:
        # With an empty list of columns, HBase drops the timestamp.
        at = delete.timestamp if delete.columns is None else None
        return arguments.delete_mutations(delete.row, None, at)
    if delete.deleteType is None:
        raise ValueError("DeleteType is required for TDelete")
    kind = _MARKERS[delete.deleteType]
    of_column = kind in (CellType.DELETE, CellType.DELETE_COLUMN)
    markers = [
        Change(kind, writes.column(c.family, c.qualifier if of_column else None), c.timestamp)
        for c in delete.columns
    ]
    if kind is CellType.DELETE_FAMILY_VERSION and any(m.timestamp is None for m in markers):
        raise ValueError("Timestamp is required for TDelete with DeleteFamilyVersion type")
    return writes.delete(delete.row, markers)


def _check(
    row: bytes, family: bytes, qualifier: bytes, value: bytes | None, operator: str = "="
) -> ValueCheck:
    column = writes.column(family, qualifier)
    return ValueCheck(arguments.row_key(row), column, value or b"", operator)
