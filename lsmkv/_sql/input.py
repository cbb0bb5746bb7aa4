"""The data that `load` was given, as Arrow batches that can be read more than once."""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import datetime
from itertools import chain
from typing import Any, Final

import pyarrow as pa

from lsmkv._errors import SqlError
from lsmkv._sql import types

_BATCH_ROWS: Final = 16_384
_BATCH_BYTES: Final = 8 << 20
_IN_MEMORY: Final = 64 << 20  # of a stream, beyond which it waits in a temporary file
_MOST_CATEGORY_BYTES: Final = 64 << 10  # that are kept in a table's definition


class Input:
    """`load` reads it twice, so that every row is checked before any is stored."""

    def __init__(self, data: Any, stack: ExitStack) -> None:
        self.dtypes: dict[str, str] = {}
        pandas = sys.modules.get("pandas")
        if pandas and isinstance(data, pandas.DataFrame):
            data = self._from_pandas(data, pandas)
        elif pandas and isinstance(data, pandas.Series):
            data = self._from_pandas(data.to_frame(), pandas)
        if isinstance(data, pa.RecordBatch):
            data = pa.table(data)
        if not hasattr(data, "__arrow_c_stream__"):
            raise TypeError(
                "load() takes a pandas or polars frame, or an Arrow table or stream, not "
                f"{type(data).__name__}; pyarrow.table() makes one of a dict of lists"
            )
        self._held: list[pa.RecordBatch] = []
        self._file = None
        if isinstance(data, pa.Table):
            self.schema, self._held, self.count = data.schema, data.to_batches(), len(data)
            return
        # Reading a Python stream through the C interface would turn its exceptions into text.
        reader = data if isinstance(data, pa.RecordBatchReader) else _reader(data)
        self.schema, self.count, size = reader.schema, 0, 0
        for batch in reader:
            self.count, size = self.count + len(batch), size + batch.get_total_buffer_size()
            self._held.append(batch)
            if size > _IN_MEMORY:
                self._file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                with pa.ipc.new_stream(self._file, self.schema) as writer:
                    for rest in reader:
                        self.count += len(rest)
                        writer.write(rest)
                break

    def _from_pandas(self, frame: Any, pandas: Any) -> pa.Table:
        """An index of integers with no name only numbers the rows. Any other index is data."""
        index = frame.index
        if (len(index) and index.dtype.kind not in "iu") or any(n is not None for n in index.names):
            frame = frame.reset_index(allow_duplicates=True)
        arrays = []
        for name, series in frame.items():
            try:
                arrays.append(pa.array(series, from_pandas=True))
            except types.MISFITS as error:
                raise SqlError(f"column {name!r} has no one type: {error}") from None
            dtype = series.dtype
            # Arrow takes a datetime for a date once it has seen a date, and drops its time.
            is_guessed_date = dtype.name == "object" and pa.types.is_date(arrays[-1].type)
            if is_guessed_date and any(isinstance(each, datetime) for each in series.dropna()):
                raise SqlError(f"column {name!r} has no one type: it mixes dates and datetimes")
            if isinstance(dtype, pandas.ArrowDtype):
                self.dtypes[str(name)] = "arrow"
            elif dtype.name in ("object", "string", "boolean") or dtype.name[0] in "IUF":
                self.dtypes[str(name)] = dtype.name
        return pa.table(arrays, names=list(map(str, frame.columns)))

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        batches: Iterable[pa.RecordBatch] = self._held
        if self._file is not None:
            self._file.seek(0)
            batches = chain(batches, pa.ipc.open_stream(self._file))
        for batch in filter(len, batches):
            size = batch.get_total_buffer_size()
            rows = max(1, min(_BATCH_ROWS, len(batch) * _BATCH_BYTES // (size + 1)))
            for start in range(0, len(batch), rows):
                yield batch.slice(start, rows)

    def categories(self, at: int) -> pa.Array | None:
        """A dictionary column with no rows. Its categories' order may be its meaning."""
        if not (self._held and pa.types.is_dictionary(self.schema[at].type)):
            return None
        column = self._held[0].column(at)
        return column.slice(0, 0) if column.dictionary.nbytes <= _MOST_CATEGORY_BYTES else None


def _reader(data: Any) -> pa.RecordBatchReader:
    try:
        return pa.RecordBatchReader.from_stream(data)
    except pa.ArrowInvalid as error:
        raise SqlError(f"a column has a type that Arrow lacks, so cast it: {error}") from None
