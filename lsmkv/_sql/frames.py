"""A result's columns as Python values, Arrow and pandas, with the types that they came with."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Final
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lsmkv._api.result import Result
from lsmkv._errors import SqlError
from lsmkv._model import ColumnBatch
from lsmkv._sql.catalog import Column
from lsmkv._sql.scans import Reader
from lsmkv._sql.types import MISFITS
from lsmkv._sql.types.base import python_values

# Types of DuckDB's that reach Arrow as a decimal or as text, and are these to Python.
_PYTHON_TYPES: Final[Mapping[str, Callable[[Any], Any]]] = {
    "HUGEINT": int,
    "UHUGEINT": int,
    "UUID": UUID,
}


class Output:
    """The layout of parts that are Arrow batches of `types`.

    `columns` has the stored column that each output simply is, and `kinds` DuckDB's types.
    """

    def __init__(
        self,
        names: Sequence[str],
        types: Sequence[pa.DataType],
        columns: Sequence[Column | None] = (),
        kinds: Sequence[str] = (),
    ) -> None:
        self.names, self.types = names, types
        self._columns = columns or [None] * len(names)
        self._kinds = kinds or [""] * len(names)

    def batch(self, part: Any) -> pa.RecordBatch:
        return part

    def rows(self, part: Any) -> list[tuple[Any, ...]]:
        columns = []
        for name, array, kind in zip(self.names, part.columns, self._kinds):
            try:
                values = python_values(array)
            except MISFITS as error:
                raise SqlError(f"a value of {name!r} does not fit Python's type: {error}") from None
            if convert := _PYTHON_TYPES.get(kind):
                values = [None if value is None else convert(value) for value in values]
            columns.append(values)
        return list(zip(*columns))

    @cached_property
    def _original(self) -> pa.Schema:
        return pa.schema(
            column.origin.schema[0].with_name(name)
            if column and column.origin is not None
            else pa.field(name, kind)
            for name, kind, column in zip(self.names, self.types, self._columns)
        )

    @cached_property
    def _streamed(self) -> pa.Schema:
        return pa.schema(field.with_type(_roomy(field.type)) for field in self._original)

    def _restored(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        arrays = map(_restored, batch.columns, self._streamed.types, self._columns)
        return pa.record_batch(list(arrays), schema=self._streamed)

    def stream(self, batches: Iterator[pa.RecordBatch]) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self._streamed, map(self._restored, batches))

    def table(self, batches: list[pa.RecordBatch]) -> pa.Table:
        empty = pa.record_batch([pa.array([], kind) for kind in self.types], list(self.names))
        table = pa.Table.from_batches(map(self._restored, batches or [empty]), self._streamed)
        for at, field in enumerate(self._original):
            if pa.types.is_dictionary(field.type):
                with suppress(pa.ArrowInvalid):  # the column has outgrown its index type
                    table = table.set_column(
                        at, field, table[at].unify_dictionaries().cast(field.type)
                    )
        return table

    def frame(self, table: pa.Table) -> Any:
        import pandas

        series = map(_series, table.columns, self._columns, self._kinds)
        frame = pandas.DataFrame(dict(enumerate(series)), copy=False)
        frame.columns = list(self.names)
        return frame


class ScanOutput(Output):
    """The layout of parts that are a scan's batches of bytes."""

    def __init__(self, names: Sequence[str], reader: Reader) -> None:
        super().__init__(names, [column.type.arrow for column in reader.outputs], reader.outputs)
        self._reader = reader

    def batch(self, part: Any) -> pa.RecordBatch:
        if type(part) is ColumnBatch:
            return pa.record_batch(self._reader.arrays(part), list(self.names))
        return part

    def rows(self, part: Any) -> list[tuple[Any, ...]]:
        return self._reader.rows(part) if type(part) is ColumnBatch else super().rows(part)


_NO_COLUMNS: Final = Output([], [])


def done(rowcount: int = -1) -> Result:
    """The result of a statement that returns no rows."""
    return Result(_NO_COLUMNS, iter(()), rowcount)


def texts(**columns: Sequence[str | None]) -> Result:
    batch = pa.record_batch({name: pa.array(each, pa.string()) for name, each in columns.items()})
    return Result(Output(list(columns), batch.schema.types), iter([batch]))


def as_stored(array: pa.Array, column: Column) -> pa.Array:
    """A column that has been through DuckDB, which has no time zones or units of its own."""
    wanted = column.type.arrow
    if pa.types.is_interval(array.type):
        layout = np.dtype([("months", "i4"), ("days", "i4"), ("ns", "i8")])
        parts = np.frombuffer(
            array.buffers()[1], layout, len(array), array.offset * layout.itemsize
        )
        micro = parts["days"].astype(np.int64) * 86_400_000_000 + parts["ns"] // 1000
        array = pa.array(micro, pa.duration("us"), mask=np.asarray(array.is_null()))
    return array if array.type == wanted else array.cast(wanted)


def _roomy(kind: pa.DataType) -> pa.DataType:
    """Rows that were added since a load may have more categories than pandas' index can count."""
    if pa.types.is_dictionary(kind) and kind.index_type in (pa.int8(), pa.int16()):
        return pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
    return kind


def _restored(array: pa.Array, wanted: pa.DataType, column: Column | None) -> pa.Array:
    if array.type == wanted:
        return array
    if not pa.types.is_dictionary(wanted):
        return array.cast(wanted)
    assert column is not None and column.origin is not None
    known = column.origin.column(0).dictionary.cast(array.type)
    added = array.filter(pc.invert(pc.is_in(array, known))).drop_null().unique()
    categories = pa.concat_arrays([known, added])
    indices = pc.index_in(array, categories).cast(wanted.index_type)
    return pa.DictionaryArray.from_arrays(
        indices, categories.cast(wanted.value_type), ordered=wanted.ordered
    )


def _series(array: pa.ChunkedArray, column: Column | None, kind: str) -> Any:
    import pandas

    if _PYTHON_TYPES.get(kind) is int:  # such as a sum
        with suppress(pa.ArrowInvalid):
            array = array.cast(pa.int64())
    name = column.spec.dtype if column else None
    if name == "arrow":
        return array.to_pandas(types_mapper=pandas.ArrowDtype)
    if name == "object" and not pa.types.is_nested(array.type):
        return pandas.Series(array.to_pylist(), dtype=object)
    # NumPy's integers and booleans have no NULL, and pandas would turn the column into floats.
    if array.null_count and pa.types.is_integer(array.type):
        name = str(array.type).replace("u", "U").replace("int", "Int")
    elif array.null_count and pa.types.is_boolean(array.type):
        name = "boolean"
    dtype: Any = pandas.api.types.pandas_dtype(name) if name else None
    if hasattr(dtype, "__from_arrow__"):
        return pandas.Series(dtype.__from_arrow__(array), copy=False)
    return array.to_pandas()
