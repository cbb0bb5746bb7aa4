"""Reads some columns of a typed table, in key order, and turns their bytes into values."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, Final

import pyarrow as pa
from msgspec import Struct

from lsmkv._api import Table
from lsmkv._arguments import IndexChoice, selection
from lsmkv._errors import SqlError
from lsmkv._model import MAX_ROW, ColumnBatch, Query
from lsmkv._sql.batches import concatenated, merged, sliced
from lsmkv._sql.catalog import Column, Definition
from lsmkv._sql.ordered import Route
from lsmkv._sql.pushdown import Access, is_point
from lsmkv._sql.types import MISFITS
from lsmkv._sql.types.base import binary_array, python_values
from lsmkv._sql.types.strings import Binary
from lsmkv.filters import Filter
from lsmkv.filters._ranges import Range

OBJECT_ROWS: Final = 8  # in a batch whose values may be megabytes each, when their size is unknown
_FETCHED_ROWS: Final = 256
_BATCH_CELLS: Final = 80_000  # more would leave the processor's cache before they are decoded
_BATCH_BYTES: Final = 4 << 20
_FEW_ROWS: Final = 24  # below this it is quicker to decode values one by one than through Arrow


class Scan(Struct, frozen=True):
    """How one of a query's tables is read, for given parameters."""

    access: Access
    index: IndexChoice
    reverse: bool = False
    offset: int = 0
    limit: int | None = None  # of rows after the offset
    is_answer: bool = False
    first: int = 0  # the number of rows that LIMIT keeps, of an order that is not the key's
    way: Route | str = ""  # to those rows through an index, or why there is none


class Reader:
    """For the columns `outputs`. Those in `tested` are decoded too, to catch bytes that misfit."""

    def __init__(
        self, definition: Definition, outputs: Sequence[Column], tested: Sequence[Column] = ()
    ) -> None:
        self.definition, self.outputs = definition, outputs
        self.tested = [
            column
            for column in tested
            if column not in outputs
            and (column.cell or definition.is_view)
            and not isinstance(column.type, Binary)
        ]
        self._columns = [*outputs, *self.tested]
        self._stored = list(dict.fromkeys(column for column in self._columns if column.cell))
        self.cells = [column.cell for column in self._stored]
        # A view's rows have no marker, so any cell at all makes one.
        self._selection = (
            None if definition.is_view else selection([*self.cells, definition.marker])
        )
        self._positions = [c.position for c in self._columns if c.position is not None]
        # Where each column is among a row's cells followed by the parts of its key.
        places = {column: at for at, column in enumerate(self._stored)}
        self._places = [places.get(c, len(places) + (c.position or 0)) for c in self._columns]
        self._decoders = [(c.type.decode, at) for c, at in zip(self._columns, self._places)]
        self.heavy = any(isinstance(column.type, Binary) for column in self._stored)
        self._size = OBJECT_ROWS if self.heavy else _FETCHED_ROWS  # of a batch that is made here

    # Reading

    def query(self, span: Range, scan: Scan) -> Query:
        most = None if scan.limit is None else scan.offset + scan.limit
        filter = scan.access.filter
        return Query(*span, self._selection, filter, None, most, scan.reverse, scan.index)

    def read(self, table: Table, scan: Scan) -> Iterator[ColumnBatch]:
        """At least the rows up to the scan's limit, with those of its offset, from a snapshot."""

        def batches(ranges: list[Range]) -> Iterator[ColumnBatch]:
            for points, spans in groupby(ranges[::-1] if scan.reverse else ranges, self._is_row):
                if points:
                    yield from self.fetch(table, [low for low, _ in spans], scan.access.filter)
                    continue
                for span in spans:
                    yield from table._scan_columns(self.query(span, scan), self.cells)

        if not self.definition.format.buckets:
            return batches(scan.access.ranges)
        return merged(map(batches, self.by_bucket(scan.access.ranges)), scan.reverse, self._size)

    def is_one_read(self, scan: Scan) -> bool:
        salted = self.definition.format.buckets
        return len(scan.access.ranges) == 1 and not (scan.offset or salted) and scan.limit != 0

    def read_once(self, table: Table, scan: Scan) -> Iterator[ColumnBatch]:
        """Exactly the rows of a scan that `is_one_read`, as the table is at this call."""
        (span,) = scan.access.ranges
        if self._is_row(span):
            return iter(list(self.fetch(table, [span[0]], scan.access.filter)))
        batches = table._scan_columns(self.query(span, scan), self.cells)
        return batches if 0 < (scan.limit or 0) <= _FETCHED_ROWS else self.coalesced(batches)

    def _is_row(self, span: Range) -> bool:
        return is_point(span) and 0 < len(span[0]) <= MAX_ROW and self._selection is not None

    def fetch(
        self, table: Table, keys: list[bytes], filter: Filter | None
    ) -> Iterator[ColumnBatch]:
        """Those of the rows that exist and pass the filter."""
        query = Query(columns=self._selection or selection(self.cells or None), filter=filter)
        for start in range(0, len(keys), self._size):
            some = keys[start : start + self._size]
            if found := [pair for pair in zip(some, table._get(some, query)) if pair[1]]:
                rows, datas = zip(*found)
                yield ColumnBatch(rows, [[data.get(cell) for data in datas] for cell in self.cells])

    def values_of(self, table: Table, keys: Sequence[bytes | None]) -> pa.Array:
        """The one output in each of these rows. It is NULL where there is no key or no row."""
        (cell,), wanted = self.cells, [key for key in dict.fromkeys(keys) if key is not None]
        datas = dict(zip(wanted, table._get(wanted, Query(columns=selection([cell])))))
        values = [None if key is None else datas[key].get(cell) for key in keys]
        return self.arrays(ColumnBatch([key or b"" for key in keys], [values]))[0]

    def by_bucket(self, ranges: list[Range]) -> list[list[Range]]:
        """A whole key is in the bucket that its salt says, and a range of keys in every one."""
        key_format = self.definition.format
        buckets: list[list[Range]] = [[] for _ in range(key_format.buckets)]
        for low, high in ranges:
            if is_point((low, high)):
                key = key_format.salted(low)
                buckets[key[0]].append((key, key + b"\0"))
                continue
            for number, bucket in enumerate(buckets):
                salt, after = bytes([number]), bytes([number + 1] if number < 255 else [])
                bucket.append((salt + low, salt + high if high else after))
        return [bucket for bucket in buckets if bucket]

    def without(self, objects: Iterable[Column]) -> "Reader":
        left_out = set(objects)
        return Reader(self.definition, [c for c in self._stored if c not in left_out])

    def completed(
        self, table: Table, batches: Iterable[ColumnBatch], partial: "Reader"
    ) -> Iterator[ColumnBatch]:
        """Batches that `partial` read, with the columns that it left out."""
        late = [cell for cell in self.cells if cell not in partial.cells]
        query = Query(columns=selection(late))
        for batch in batches:
            for start in range(0, len(batch.rows), OBJECT_ROWS):
                keys, early = sliced(batch, start, start + OBJECT_ROWS)
                datas = table._get(keys, query)
                columns = dict(zip(partial.cells, early))
                columns |= {cell: [data.get(cell) for data in datas] for cell in late}
                yield ColumnBatch(keys, [columns[cell] for cell in self.cells])

    def coalesced(self, batches: Iterable[ColumnBatch]) -> Iterator[ColumnBatch]:
        """Batches of growing size: the first rows come soon, and the many are decoded cheaply."""
        varying = [at for at, column in enumerate(self._stored) if column.type.large]
        held: list[ColumnBatch] = []
        wanted, rows, size = 1, 0, 0
        for batch in batches:
            held.append(batch)
            rows += len(batch.rows)
            size += sum([sum(map(len, filter(None, batch.columns[at]))) for at in varying])
            if rows >= wanted or size >= _BATCH_BYTES:
                wanted = min(4 * rows, _BATCH_CELLS // (1 + len(self.cells)))
                yield concatenated(held)
                held, rows, size = [], 0, 0
        if rows:
            yield concatenated(held)

    # Decoding

    def arrays(self, batch: ColumnBatch) -> list[pa.Array]:
        try:
            cells = dict(enumerate(map(binary_array, batch.columns)))
            if self._positions:
                parts = self.definition.format.split_arrays(batch.rows, self._positions)
                cells |= {len(self.cells) + at: part for at, part in parts.items()}
            arrays = [c.type.decode_array(cells[at]) for c, at in zip(self._columns, self._places)]
        except MISFITS as error:
            raise self._misfit(batch, error) from None
        return arrays[: len(self.outputs)]

    def rows(self, batch: ColumnBatch) -> list[tuple[Any, ...]]:
        try:
            if len(batch.rows) >= _FEW_ROWS:
                return list(zip(*map(python_values, self.arrays(batch))))
            rows, decoders, count = [], self._decoders, len(self.outputs)
            for row in zip(*batch.columns, batch.rows):
                datas = (
                    [*row[:-1], *self.definition.format.split(row[-1])] if self._positions else row
                )
                values = [
                    None if (d := datas[at]) is None else decode(d) for decode, at in decoders
                ]
                rows.append(tuple(values[:count]))
        except MISFITS as error:
            raise self._misfit(batch, error) from None
        return rows

    def _misfit(self, batch: ColumnBatch, error: Exception) -> SqlError:
        """Goes through a batch that failed, a value at a time, to name the row and the column."""
        try:
            for row, *datas in zip(batch.rows, *batch.columns):
                if self._positions:
                    self.definition.decode_key(row)
                for column, data in zip(self._stored, datas):
                    if data is not None:
                        self.definition.decode_cell(row, column, data)
        except SqlError as found:
            return found
        return SqlError(f"table {self.definition.name!r} cannot be read: {error}")
