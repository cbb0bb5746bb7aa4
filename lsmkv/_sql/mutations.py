"""Turns values for some of a table's columns into row keys, cells, and then mutations."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lsmkv._api import Table
from lsmkv._model import MAX_VALUE, CellType, ColumnMutation, Mutation, Query
from lsmkv._sql.catalog import MARKER_VALUE, Column, Definition, refusal
from lsmkv._sql.types import MISFITS
from lsmkv._sql.types.base import Numbers, brief, python_values
from lsmkv._sql.types.numbers import Floating
from lsmkv.filters import KeyOnlyFilter


class Encoded(NamedTuple):
    """Rows as bytes, with a list for each column that was given. None is NULL."""

    keys: list[bytes]
    cells: dict[bytes, Sequence[bytes | None]]


class Encoder:
    """For rows with a value for each of `columns`, which include the key's."""

    def __init__(self, definition: Definition, columns: Sequence[Column]) -> None:
        self.definition, self.columns = definition, columns
        self._key_places = [columns.index(column) for column in definition.key]
        # Where in a row each cell's bytes are. A key column may have a copy for an index.
        cells = [column.cell or definition.copies.get(column) for column in columns]
        self._cells = {cell: at for at, cell in enumerate(cells) if cell}

    def rows(self, rows: Sequence[Sequence[Any]], first: int | None = None) -> Encoded:
        """`first` is the first row's number in errors, or None if it is the only row."""
        keys, encoded = [], []
        for number, row in enumerate(rows, first or 1):
            place = None if first is None else number
            datas = list(map(self.value, self.columns, row, repeat(place)))
            try:
                keys.append(
                    self.definition.format.join([datas[at] or b"" for at in self._key_places])
                )
            except ValueError as error:
                raise refusal("data", f"{self._where(place)}: {error}", place) from None
            encoded.append(datas)
        return Encoded(
            keys, {cell: [row[at] for row in encoded] for cell, at in self._cells.items()}
        )

    def value(self, column: Column, value: Any, row: int | None = None) -> bytes | None:
        try:
            if value is None:
                if column.position is not None or column.spec.required:
                    raise ValueError(f"{'it' if column.cell else 'a key'} cannot be NULL")
                return None
            data = column.type.encode(value)
            if len(data) > MAX_VALUE:
                raise ValueError(f"{len(data):,} bytes are over a value's limit of {MAX_VALUE:,}")
            if column.position is None:
                return data
            part = self.definition.format.parts[column.position]
            if fault := part.fault(data):
                raise ValueError(f"{fault}: {brief(value)}")
            return part.canonical(data)
        except MISFITS as error:
            where = f"{self._where(row)}, column {column.name!r} ({column.type})"
            raise refusal(
                "constraint" if value is None else "data", f"{where}: {error}", row
            ) from None

    def _where(self, row: int | None) -> str:
        return f"table {self.definition.name!r}" + ("" if row is None else f", row {row:,}")

    def arrays(self, arrays: Sequence[pa.Array], first: int) -> Encoded:
        """`rows` for a batch, a column at a time."""
        keys, datas = self._batch(arrays, first)
        return Encoded(keys, {cell: datas[at].to_pylist() for cell, at in self._cells.items()})

    def by_column(
        self, arrays: Sequence[pa.Array], first: int, *, fresh: bool
    ) -> Iterator[ColumnMutation]:
        """What `puts` gives for a batch whose keys all differ, so that their order is free."""
        keys, datas = self._batch(arrays, first)
        order, bounds = _by_nulls([datas[at] for at in self._cells.values()], len(keys))
        keys = list(map(keys.__getitem__, order.tolist()))
        cells = {cell: datas[at].take(order).to_pylist() for cell, at in self._cells.items()}
        for start, stop in pairwise(bounds):
            rows = keys[start:stop]
            present = {c: each[start:stop] for c, each in cells.items() if each[start] is not None}
            if not fresh and (absent := [cell for cell in cells if cell not in present]):
                blank = [b""] * len(rows)
                yield ColumnMutation(rows, CellType.DELETE_COLUMN, dict.fromkeys(absent, blank))
            present[self.definition.marker] = [MARKER_VALUE] * len(rows)
            yield ColumnMutation(rows, CellType.PUT, present)

    def keys(self, arrays: Sequence[pa.Array], first: int) -> list[bytes]:
        """Checks all that `arrays` does."""
        return self._batch(arrays, first)[0]

    def _batch(self, arrays: Sequence[pa.Array], first: int) -> tuple[list[bytes], list[pa.Array]]:
        arrays = list(map(_plain, arrays))
        datas = list(map(self._array, self.columns, arrays, repeat(first)))
        try:
            return self.definition.format.join_arrays([datas[at] for at in self._key_places]), datas
        except ValueError:
            self.rows(list(zip(*map(python_values, arrays))), first)  # raises, and names the row
            raise

    def _array(self, column: Column, array: pa.Array, first: int) -> pa.Array:
        try:
            if array.null_count and (column.position is not None or column.spec.required):
                raise ValueError("it cannot be NULL")
            data = column.type.encode_array(array)
            if column.position is not None and isinstance(column.type, Floating):
                values = column.type.decode_array(data)  # to which adding 0 makes 0.0 of -0.0
                data = column.type.encode_array(pc.add(values, pa.scalar(0, values.type)))
            if data.nbytes > MAX_VALUE and pc.max(pc.binary_length(data)).as_py() > MAX_VALUE:
                raise ValueError("a value is too long")
            return data
        except MISFITS as error:
            for at in range(len(array)):
                try:
                    (value,) = python_values(array.slice(at, 1))
                except MISFITS:
                    break
                self.value(column, value, first + at)  # raises, and names the row
            raise refusal(
                "data", f"{self._where(None)}, column {column.name!r} ({column.type}): {error}"
            ) from None


def _by_nulls(columns: Sequence[pa.Array], count: int) -> tuple[Numbers, list[int]]:
    """An order that brings together the rows with the same NULLs, and the bounds of the groups."""
    if not (nulls := [np.asarray(column.is_null()) for column in columns if column.null_count]):
        return np.arange(count), [0, count]
    patterns = np.packbits(nulls, axis=0)
    order = np.lexsort(patterns)
    changes = np.flatnonzero(np.diff(patterns[:, order]).any(axis=0)) + 1
    return order, [0, *changes.tolist(), count]


def _plain(array: pa.Array) -> pa.Array:
    """Without a dictionary, and not as views, which most of Arrow's functions refuse."""
    if array.type == pa.string_view():
        return array.cast(pa.large_string())
    if array.type == pa.binary_view():
        return array.cast(pa.large_binary())
    if pa.types.is_dictionary(array.type):
        return _plain(array.dictionary).take(array.indices)
    return array


def puts(definition: Definition, encoded: Encoded, *, fresh: bool) -> Iterator[Mutation]:
    """A NULL deletes its cell, unless the rows are `fresh` and so can have none."""
    names = [definition.marker, *encoded.cells]
    put, delete = CellType.PUT, CellType.DELETE_COLUMN
    for key, values in zip(encoded.keys, zip(repeat(MARKER_VALUE), *encoded.cells.values())):
        cells = dict(zip(names, values))
        if None in values:
            nulls = {name: b"" for name, value in cells.items() if value is None}
            for name in nulls:
                del cells[name]
            if not fresh:
                yield Mutation(key, delete, nulls)
        yield Mutation(key, put, cells)


def next_rowid(table: Table, definition: Definition) -> int:
    for key, _ in table._scan_keys(Query(filter=KeyOnlyFilter(), limit=1, reverse=True)):
        return int(definition.decode_key(key)[0]) + 1
    return 1


def shown_key(definition: Definition, key: bytes) -> str:
    pairs = zip(definition.key, definition.decode_key(key))
    return ", ".join(f"{column.name} = {brief(value)}" for column, value in pairs)
