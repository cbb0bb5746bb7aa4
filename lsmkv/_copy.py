"""Copies a table to another database, on either backend, and proves the copy.

Cells keep their timestamps, so writing one twice changes nothing, and nothing is recorded about
a copy under way: a second run compares the two sides and carries on at the first missing row.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from itertools import chain
from typing import Any, Final, NamedTuple, TypeAlias

from msgspec import structs

from lsmkv import _arguments as arguments
from lsmkv._api import Database, Table
from lsmkv._api.backend import CHUNK_BYTES
from lsmkv._api.batch import size_of
from lsmkv._arguments import counted, show
from lsmkv._errors import LimitError, NoSuchTableError, StorageError, TableExistsError
from lsmkv._hbase.address import INDEX_MARK, MIN_TABLE_OPTIONS, Address, longest_row
from lsmkv._hbase.index_table import IndexTable
from lsmkv._model import ALL_VERSIONS, Cell, CellType, Mutation, Query
from lsmkv._schema import FamilySchema, TableOptions
from lsmkv._thrift.limits import COLD_OPTIONS, cell_size
from lsmkv.filters import KeyOnlyFilter

Progress: TypeAlias = Callable[[str, float | None], AbstractContextManager[Callable[[float], None]]]

_SHOWN: Final = 5
# A folder stores each load whole or not at all, so an interruption loses at most this many bytes.
_LOAD_BYTES: Final = 256 << 20


class Totals(NamedTuple):
    """What both sides hold. `size` is the bytes of the values."""

    rows: int
    cells: int
    size: int


class TableCopy:
    """One table's copy. Making it reads the source, and refuses what the other side cannot hold.

    `cluster` is the destination, if that is HBase. `notices` says what will change on the way.
    """

    def __init__(
        self, origin: Database, name: str, cluster: Address | None, progress: Progress
    ) -> None:
        source = origin.table(name)
        self.name = source.name
        self.notices: list[str] = []
        self._source = source
        self._progress = progress
        self._families = {
            name: self._fit_family(name, family, cluster)
            for name, family in source.families().items()
        }
        self._options = self._fit_options(cluster)
        self._attributes = dict(source._attributes())
        self._indexes = source.indexes() | (_served_indexes(origin, self.name) if cluster else {})
        with progress(f"Reading {self.name}", None) as advance:
            self._rows = self._survey(cluster, advance) if cluster else source.count()

    def _fit_family(
        self, name: str, family: FamilySchema, cluster: Address | None
    ) -> dict[str, Any]:
        options = structs.asdict(family)
        for option in COLD_OPTIONS if cluster else ():
            if options.pop(option) is not None:
                self.notices.append(f"HBase has no cold storage; family {name!r} loses {option}")
        if family.cold_storage and not cluster:
            self.notices.append(
                f"family {name!r} keeps its cold_storage; its values arrive in the folder, "
                "and move there as objects of their own"
            )
        return options

    def _fit_options(self, cluster: Address | None) -> dict[str, Any]:
        options = structs.asdict(self._source.options())
        for option, least in MIN_TABLE_OPTIONS.items() if cluster else ():
            if options[option] < least:
                self.notices.append(
                    f"{option} goes from {options[option]:,} to {least:,}, the least HBase takes"
                )
                options[option] = least
        return options

    def _survey(self, cluster: Address, advance: Callable[[float], None]) -> int:
        """Count the rows, and measure every key and cell against the cluster's limits."""
        rows = oversized = 0
        examples: list[str] = []
        lengths = Query(filter=KeyOnlyFilter(True), versions=ALL_VERSIONS)
        with closing(self._source._scan_cells(lengths)) as scan:
            for cells in scan:
                rows += 1
                advance(1)
                if len(row := cells[0].row) > longest_row(self.name):
                    raise LimitError(
                        f"nothing was copied: row {show(row)} of table {self.name!r} has a key of "
                        f"{len(row):,} bytes, over HBase's limit of {longest_row(self.name):,}"
                    )
                for cell in cells:
                    size = cell_size(cell.row, cell.column, int.from_bytes(cell.value))
                    if not cluster.holds(size) and (oversized := oversized + 1) <= _SHOWN:
                        examples.append(f"{_place(cell)} ({size:,} bytes)")
        if oversized:
            raise LimitError(
                f"nothing was copied: table {self.name!r} has {counted(oversized, 'cell')} "
                f"over HBase's limit of {cluster.max_cell_size:,} "
                f"bytes: {'; '.join(examples)}{'; ...' * (oversized > _SHOWN)}. If the cluster's "
                "keyvalue.maxsize settings allow more, add ?max_cell_size=BYTES to the URL"
            )
        return rows

    def resume_point(self, destination: Database) -> bytes:
        """Return the first row that is still to be written.

        Refuses a table in the destination that is not an earlier attempt at this copy.
        """
        try:
            target = destination.table(self.name)
        except NoSuchTableError:
            return b""
        advice = "nothing was copied. Drop it there, or name the other tables"
        have = target.families()
        for name, options in self._families.items():
            if have.get(name) != FamilySchema(**options):
                raise TableExistsError(
                    f"the destination has a table {self.name!r} whose family {name!r} is missing "
                    f"or has other options; {advice}"
                )
        if target._attributes() not in ({}, self._attributes):
            raise TableExistsError(
                f"the destination has a table {self.name!r} with other SQL types; {advice}"
            )
        for name, columns in target.indexes().items():
            if self._indexes.get(name, columns) != columns:
                raise TableExistsError(
                    f"the destination has a table {self.name!r} whose index {name!r} is on other "
                    f"columns; {advice}"
                )
        self._note_what_stays(target)
        start = None
        with self._progress(f"Comparing {self.name}", self._rows) as advance:
            last = next(target.scan(reverse=True, limit=1, filter=KeyOnlyFilter()), None)
            if last is None:
                return b""
            end = last[0] + b"\0"
            for row, ours, theirs in self._pairs(target, Query(high=end, versions=ALL_VERSIONS)):
                advance(1)
                if ours != theirs and (extra := set(theirs).difference(ours)):
                    raise TableExistsError(
                        f"the destination has a table {self.name!r} with data that the source "
                        f"lacks, first at {_place(min(extra))}; {advice}"
                    )
                if start is None and len(theirs) < len(ours):
                    start = row
        return end if start is None else start

    def _note_what_stays(self, target: Table) -> None:
        own = [
            f"{k}={v}" for k, v in structs.asdict(target.options()).items() if v != self._options[k]
        ]
        if set(_splits(self._source)).difference(_splits(target)):
            own.append("split points")
        if own:
            self.notices.append(f"the destination's table keeps its own {', '.join(own)}")

    def create(self, destination: Database) -> Table:
        """The table in the destination, made if need be."""
        families = {name: FamilySchema(**options) for name, options in self._families.items()}
        splits, options = _splits(self._source), TableOptions(**self._options)
        try:
            return destination._create_table(self.name, families, splits, options, self._attributes)
        except TableExistsError:
            target = destination.table(self.name)
        if self._attributes and not target._attributes():
            target._set_attributes(self._attributes)
        return target

    def write(self, target: Table, start: bytes) -> Table:
        """Write every row from `start` on, and build the indexes."""
        with (
            self._progress(f"Copying {self.name}", self._rows) as advance,
            closing(self._source._scan_cells(Query(start, versions=ALL_VERSIONS))) as scan,
        ):
            advance(self._source.count(stop=start) if start else 0)
            for first in scan:
                target._bulk_load(_one_load(chain([first], scan), advance))
        for name, columns in self._indexes.items():
            with self._progress(f"Indexing {self.name}", None):
                target.create_index(name, columns, exist_ok=True)
        return target

    def verify(self, target: Table) -> Totals:
        """Read both sides, and compare every cell's place, timestamp and value."""
        rows = cells = size = 0
        with self._progress(f"Verifying {self.name}", self._rows) as advance:
            for row, ours, theirs in self._pairs(target, Query(versions=ALL_VERSIONS)):
                if ours != theirs:
                    raise StorageError(
                        f"the copy of table {self.name!r} differs from its source at row "
                        f"{show(row)}. Either one was written to meanwhile, or an earlier delete "
                        "in the destination hides the cell; drop the table there and copy again"
                    )
                rows += bool(ours)
                cells += len(ours)
                size += sum(len(cell.value) for cell in ours)
                advance(1)
        return Totals(rows, cells, size)

    def _pairs(self, target: Table, query: Query) -> Iterator[tuple[bytes, list[Cell], list[Cell]]]:
        """Each row of either side, with the source's cells and the target's."""
        with (
            closing(self._source._scan_cells(query)) as left,
            closing(target._scan_cells(query)) as right,
        ):
            a, b = next(left, []), next(right, [])
            while a or b:
                row = min(cells[0].row for cells in (a, b) if cells)
                ours: list[Cell] = []
                theirs: list[Cell] = []
                if a and a[0].row == row:
                    ours, a = _comparable(a), next(left, [])
                if b and b[0].row == row:
                    theirs, b = _comparable(b), next(right, [])
                if ours != theirs:
                    # The two scans read at different times, and a cell may expire in between.
                    ours = _comparable(self._source.cells(row))
                    theirs = _comparable(target.cells(row))
                yield row, ours, theirs


def every_table(origin: Database, cluster: Address | None) -> list[str]:
    """The tables to copy. A cluster builds its own indexes, so their tables are left out."""
    return [name for name in origin.tables() if not (cluster and INDEX_MARK in name)]


def _served_indexes(origin: Database, table: str) -> dict[str, list[bytes]]:
    """The indexes that were made through `lsmkv serve`. To the folder they are plain tables."""
    names = [name for name in origin.tables() if name.startswith(table + INDEX_MARK)]
    found = map(IndexTable.load, map(origin.table, names))
    return {index.name: list(index.columns) for index in found if index and index.ready}


def _splits(table: Table) -> list[bytes]:
    return [region.start for region in table.regions()[1:]]


def _comparable(cells: list[Cell]) -> list[Cell]:
    """The cells without their TTLs, which HBase stores but never returns."""
    return [cell if cell.ttl is None else cell._replace(ttl=None) for cell in cells]


def _one_load(rows: Iterator[list[Cell]], advance: Callable[[float], None]) -> Iterator[Mutation]:
    """Yield the puts of the next rows, until they make up one load."""
    size = 0
    for cells in rows:
        puts = _puts(cells)
        yield from puts
        advance(1)
        if (size := size + sum(map(size_of, puts))) >= _LOAD_BYTES:
            return


def _puts(cells: list[Cell]) -> list[Mutation]:
    """A row as puts, oldest first. A large row goes cell by cell, so that no put is huge."""
    wide = sum(len(cell.value) for cell in cells) > CHUNK_BYTES
    puts: dict[object, Mutation] = {}
    for row, column, timestamp, value, _, ttl in cells:
        key = timestamp, ttl, wide and column
        if key not in puts:
            puts[key] = Mutation(row, CellType.PUT, {}, timestamp, arguments.ttl_ms(ttl))
        puts[key].cells[column] = value
    return sorted(puts.values(), key=lambda put: put.timestamp or 0)


def _place(cell: Cell) -> str:
    return f"row {show(cell.row)}, column {show(cell.column)}"
