"""Thrift 1, the `Hbase` service that happybase speaks.

A column is `family:qualifier`, or a bare family. A read's timestamp is an exclusive upper bound,
and a delete's an inclusive one. The methods take their arguments in the order of `hbase1.thrift`.
"""

from typing import Any, TypeAlias

from lsmkv import _arguments as arguments
from lsmkv import _schema as schema
from lsmkv._model import LATEST, Cell, CellType, Mutation, Query, RegionInfo, ValueCheck
from lsmkv._schema import FOREVER, FamilySchema, Options
from lsmkv._thrift import reads, wire1, writes
from lsmkv._thrift.catalog import REGION_ID, by_name, region_name, region_of
from lsmkv._thrift.descriptors import option_value
from lsmkv._thrift.failures import HBaseIOError, UndeclaredError, UnknownScannerError, illegal_as
from lsmkv._thrift.scanners import take
from lsmkv._thrift.service import Service
from lsmkv._thrift.writes import Attributes, Change

Columns: TypeAlias = list[bytes] | None


class Service1(Service):
    version = 1
    definition = wire1.Hbase

    def _io_error(self, message: str) -> Any:
        return wire1.IOError(message, canRetry=False)

    def _illegal_argument(self, error: Exception) -> Any:
        unknown = isinstance(error, UnknownScannerError)
        return wire1.IllegalArgument("scanner ID is invalid" if unknown else str(error))

    # Tables

    def createTable(self, table: bytes, families: list[Any]) -> None:
        with illegal_as(UndeclaredError):
            name = schema.table_name(table)
        if self.catalog.exists(name):
            raise wire1.AlreadyExists("table name already in use")
        self.catalog.create(name, by_name(list(map(_family, families))), [], {})

    def deleteTable(self, table: bytes) -> None:
        if not self.catalog.exists(table):
            raise HBaseIOError("table does not exist", "TableNotFoundException")
        self.catalog.drop(table)

    def enableTable(self, table: bytes) -> None:
        self.catalog.enable(table)

    def disableTable(self, table: bytes) -> None:
        self.catalog.disable(table)

    def isTableEnabled(self, table: bytes) -> bool:
        return self.catalog.is_enabled(table)

    def getTableNames(self) -> list[bytes]:
        return [name.encode() for name in self.catalog.tables()]

    def getTableNamesWithIsTableEnabled(self) -> dict[bytes, bool]:
        return {name: self.catalog.is_enabled(name) for name in self.getTableNames()}

    def getColumnDescriptors(self, table: bytes) -> dict[bytes, Any]:
        families = self.catalog.table(table).families()
        descriptors = [_descriptor(name, family) for name, family in families.items()]
        return {descriptor.name: descriptor for descriptor in descriptors}

    def getTableRegions(self, table: bytes) -> list[Any]:
        if not self.catalog.exists(table):
            return []
        found = self.catalog.table(table)
        return [self._region(found.name, region) for region in found.regions()]

    def getRegionInfo(self, meta_row: bytes) -> Any:
        table, _, row_and_id = meta_row.partition(b",")
        found = self.catalog.table(table)
        return self._region(found.name, region_of(found, row_and_id.rpartition(b",")[0]))

    def _region(self, table: str, region: RegionInfo) -> Any:
        host, port = self.address
        name = region_name(table, region)
        return wire1.TRegionInfo(region.start, region.stop, REGION_ID, name, 1, host.encode(), port)

    def compact(self, table_or_region: bytes, major: bool = False) -> None:
        self.catalog.table(table_or_region.partition(b",")[0]).compact(major)

    def majorCompact(self, table_or_region: bytes) -> None:
        self.compact(table_or_region, major=True)

    # Gets

    def get(self, table: bytes, row: bytes, column: bytes, _: Attributes) -> list[Any]:
        return self.getVerTs(table, row, column, LATEST, 1, _)

    def getVer(self, table: bytes, row: bytes, column: bytes, n: int, _: Attributes) -> list[Any]:
        return self.getVerTs(table, row, column, LATEST, n, _)

    def getVerTs(
        self, table: bytes, row: bytes, column: bytes, before: int, n: int, _: Attributes
    ) -> list[Any]:
        query = _narrowed(Query(versions=reads.versions(n)), [column], before)
        return [_cell(cell) for cell in reads.get(self.catalog, table, row, query)]

    def getRow(self, table: bytes, row: bytes, _: Attributes) -> list[Any]:
        return self._rows(table, [row])

    def getRowWithColumns(self, table: bytes, row: bytes, columns: Columns, _: Attributes) -> Any:
        return self._rows(table, [row], columns)

    def getRowTs(self, table: bytes, row: bytes, before: int, _: Attributes) -> list[Any]:
        return self._rows(table, [row], None, before)

    def getRowWithColumnsTs(
        self, table: bytes, row: bytes, columns: Columns, before: int, _: Attributes
    ) -> list[Any]:
        return self._rows(table, [row], columns, before)

    def getRows(self, table: bytes, rows: list[bytes], _: Attributes) -> list[Any]:
        return self._rows(table, rows)

    def getRowsWithColumns(
        self, table: bytes, rows: list[bytes], columns: Columns, _: Attributes
    ) -> list[Any]:
        return self._rows(table, rows, columns)

    def getRowsTs(self, table: bytes, rows: list[bytes], before: int, _: Attributes) -> list[Any]:
        return self._rows(table, rows, None, before)

    def getRowsWithColumnsTs(
        self, table: bytes, rows: list[bytes], columns: Columns, before: int, _: Attributes
    ) -> list[Any]:
        return self._rows(table, rows, columns, before)

    def _rows(
        self, table: bytes, rows: list[bytes], columns: Columns = None, before: int = LATEST
    ) -> list[Any]:
        query = _narrowed(Query(), columns, before)
        found = filter(None, (reads.get(self.catalog, table, row, query) for row in rows))
        return take(((_row(cells), reads.size_of(cells)) for cells in found), len(rows))

    # Writes. Every one is logged, whatever `writeToWAL` says.

    def mutateRow(
        self, table: bytes, row: bytes, mutations: list[Any], attributes: Attributes
    ) -> None:
        self.mutateRowTs(table, row, mutations, LATEST, attributes)

    def mutateRowTs(
        self, table: bytes, row: bytes, mutations: list[Any], at: int, attributes: Attributes
    ) -> None:
        """Apply the deletes and then the puts, as HBase does. A put to a bare family is skipped."""
        mutations = [m for m in mutations if m.isDelete or b":" in m.column]
        put, delete = _put_and_delete(row, mutations, at, attributes)
        for request in filter(None, (delete, put)):
            writes.apply(self.catalog, table, request)

    def mutateRows(self, table: bytes, batches: list[Any], attributes: Attributes) -> None:
        self.mutateRowsTs(table, batches, LATEST, attributes)

    def mutateRowsTs(
        self, table: bytes, batches: list[Any], at: int, attributes: Attributes
    ) -> None:
        """Apply every row's puts and then every row's deletes, as HBase does."""
        with illegal_as(UndeclaredError):
            pairs = [_put_and_delete(b.row, b.mutations, at, attributes) for b in batches]
        writes.apply_each(self.catalog, table, [put for put, _ in pairs if put])
        writes.apply_each(self.catalog, table, [delete for _, delete in pairs if delete])

    def checkAndPut(
        self,
        table: bytes,
        row: bytes,
        column: bytes,
        value: bytes | None,
        mutation: Any,
        attributes: Attributes,
    ) -> bool:
        with illegal_as(UndeclaredError):
            cell = _put_cell(mutation, LATEST)
            check = ValueCheck(row, arguments.column_name(column), value or b"")
        return writes.apply(self.catalog, table, writes.put(row, [cell], attributes), check)

    def deleteAll(self, table: bytes, row: bytes, column: bytes, _: Attributes) -> None:
        self.deleteAllTs(table, row, column, LATEST, _)

    def deleteAllTs(self, table: bytes, row: bytes, column: bytes, at: int, _: Attributes) -> None:
        writes.apply(self.catalog, table, writes.delete(row, [_marker(column, at)]))

    def deleteAllRow(self, table: bytes, row: bytes, _: Attributes) -> None:
        self.deleteAllRowTs(table, row, LATEST, _)

    def deleteAllRowTs(self, table: bytes, row: bytes, at: int, _: Attributes) -> None:
        writes.apply(self.catalog, table, arguments.delete_mutations(row, None, at))

    def atomicIncrement(self, table: bytes, row: bytes, column: bytes, amount: int) -> int:
        with illegal_as(UndeclaredError):
            changes = {writes.column(*_split(column)): amount}
            (cell,) = writes.update(self.catalog, table, row, changes)
        return int.from_bytes(cell.value, signed=True)

    def increment(self, increment: Any) -> None:
        column = arguments.column_name(increment.column)
        self.atomicIncrement(increment.table, increment.row, column, increment.ammount)

    def incrementRows(self, increments: list[Any]) -> None:
        for increment in increments:
            self.increment(increment)

    def append(self, append: Any) -> list[Any]:
        if len(append.columns) != len(append.values):
            raise ValueError("an append needs as many values as columns")
        changes = dict(zip(map(arguments.column_name, append.columns), append.values))
        return list(map(_cell, writes.update(self.catalog, append.table, append.row, changes)))

    # Scans

    def scannerOpenWithScan(self, table: bytes, scan: Any, _: Attributes) -> int:
        query = reads.row_range(scan.startRow, scan.stopRow, scan.reversed)
        if scan.filterString is not None:
            query.filter = arguments.filter_of(scan.filterString)
        before = LATEST if scan.timestamp is None else scan.timestamp
        query = _narrowed(query, scan.columns, before)
        return self._open(table, query, scan.batchSize, scan.sortColumns)

    def scannerOpen(self, table: bytes, start: bytes, columns: Columns, _: Attributes) -> int:
        return self.scannerOpenWithStopTs(table, start, b"", columns, LATEST, _)

    def scannerOpenTs(
        self, table: bytes, start: bytes, columns: Columns, before: int, _: Attributes
    ) -> int:
        return self.scannerOpenWithStopTs(table, start, b"", columns, before, _)

    def scannerOpenWithStop(
        self, table: bytes, start: bytes, stop: bytes, columns: Columns, _: Attributes
    ) -> int:
        return self.scannerOpenWithStopTs(table, start, stop, columns, LATEST, _)

    def scannerOpenWithStopTs(
        self, table: bytes, start: bytes, stop: bytes, columns: Columns, before: int, _: Attributes
    ) -> int:
        return self._open(table, _narrowed(reads.row_range(start, stop), columns, before))

    def scannerOpenWithPrefix(
        self, table: bytes, prefix: bytes, columns: Columns, _: Attributes
    ) -> int:
        return self._open(table, _narrowed(arguments.scan_query(prefix=prefix), columns, LATEST))

    def _open(
        self, table: bytes, query: Query, batch: int | None = None, sort: bool = False
    ) -> int:
        convert = _sorted_row if sort else _row
        return self.scanners.open(
            reads.scan(self.catalog, table, query, batch, lambda cells, more: convert(cells))
        )

    def scannerGet(self, id: int) -> list[Any]:
        return self.scanners.fetch(id, 1)

    def scannerGetList(self, id: int, count: int) -> list[Any]:
        return self.scanners.fetch(id, count)

    def scannerClose(self, id: int) -> None:
        if not self.scanners.close(id):
            raise UnknownScannerError(id)


def _split(column: bytes) -> tuple[bytes, bytes | None]:
    family, colon, qualifier = column.partition(b":")
    return family, qualifier if colon else None


def _narrowed(query: Query, columns: Columns, before: int) -> Query:
    query.columns = reads.selection(map(_split, columns or ()))
    query.time_range = reads.time_range(0, before)
    return query


def _put_and_delete(
    row: bytes, mutations: list[Any], at: int, attributes: Attributes
) -> tuple[list[Mutation], list[Mutation]]:
    cells = [_put_cell(m, at) for m in mutations if not m.isDelete]
    put = writes.put(row, cells, attributes) if cells else []
    return put, writes.delete(row, (_marker(m.column, at) for m in mutations if m.isDelete))


def _put_cell(mutation: Any, at: int) -> Change:
    return Change(CellType.PUT, arguments.column_name(mutation.column), at, mutation.value or b"")


def _marker(column: bytes, at: int) -> Change:
    kind = CellType.DELETE_COLUMN if b":" in column else CellType.DELETE_FAMILY
    return Change(kind, writes.column(*_split(column)), at)


def _cell(cell: Cell) -> Any:
    return wire1.TCell(cell.value, cell.timestamp)


def _row(cells: list[Cell]) -> Any:
    return wire1.TRowResult(cells[0].row, {cell.column: _cell(cell) for cell in cells})


def _sorted_row(cells: list[Cell]) -> Any:
    columns = [wire1.TColumn(cell.column, _cell(cell)) for cell in cells]
    return wire1.TRowResult(cells[0].row, sortedColumns=columns)


def _family(descriptor: Any) -> tuple[str, Options]:
    options = {
        "versions": descriptor.maxVersions,
        "compression": option_value(descriptor.compression),
        "bloomfilter": option_value(descriptor.bloomFilterType),
        "ttl": descriptor.timeToLive if descriptor.timeToLive > 0 else FOREVER,
    }
    # Each option is checked here, and how they fit together later, as an IOError.
    schema.with_options(FamilySchema(prefix_length=1), options)
    return schema.family_name(arguments.family_of(descriptor.name)), options


def _descriptor(name: str, family: FamilySchema) -> Any:
    return wire1.ColumnDescriptor(
        f"{name}:".encode(),
        family.versions,
        family.compression.upper(),
        bloomFilterType=family.bloomfilter.upper(),
        timeToLive=family.ttl,
    )
