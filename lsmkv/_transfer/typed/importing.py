"""Stores text or Parquet in a typed table. Every value is checked before any is stored."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from tempfile import TemporaryFile
from typing import BinaryIO, Final

import pyarrow as pa
import pyarrow.parquet as pq

from lsmkv._api import Database
from lsmkv._errors import SqlError
from lsmkv._sql import catalog, types
from lsmkv._transfer.loading import NOTHING_STORED, accounting
from lsmkv._transfer.records import key_positions, position
from lsmkv._transfer.report import Report, quoted
from lsmkv._transfer.spool import Spool
from lsmkv._transfer.typed.fields import Batch, Fields
from lsmkv._transfer.typed.inference import Column, Typing

_BATCH_ROWS: Final = 16_384
_BATCH_BYTES: Final = 8 << 20


def import_text(
    db: Database, name: str, fields: Fields, typing: Typing, report: Report, atomic: bool
) -> None:
    """A table that exists gives its columns' types. Otherwise they are inferred."""
    asked = {column: _arrow_type(spelled) for column, spelled in typing.types}
    wanted = {column.casefold(): kind for column, kind in asked.items()}
    table = catalog.find_table(db, name)
    if table is not None and (definition := catalog.definition_of(table)):
        for stored in definition.columns:
            for label in stored.name, stored.spec.label or stored.name:
                wanted.setdefault(label.casefold(), stored.type.arrow)
    columns: list[Column] = []

    def add_new_columns() -> None:
        for label in fields.names[len(columns) :]:
            columns.append(Column(label, wanted.get(label.casefold()), typing, fields.is_json))

    with accounting(report, "row", atomic), Spool[Batch](Batch) as spool:
        for lines, texts in fields.batches():
            add_new_columns()
            for column, values in zip(columns, texts):
                column.observe(lines, values)
            spool.add([(lines, texts)])
        add_new_columns()
        if not columns:
            raise ValueError("the file has no columns to give types to")
        for label in asked:
            position(fields.names, label, "--type")
        usual = {style for column in columns if len(column.styles) == 1 for style in column.styles}
        for at, column in enumerate(columns):
            column.settle(usual, fields.delimiter, at in fields.strings)
        _show(fields.names, [column.describe() for column in columns], report)
        schema = pa.schema([(column.name, column.type) for column in columns])
        batches = (_converted(batch, columns, schema) for (batch,) in spool)
        lines_of_rows = (line for ((numbers, _),) in spool for line in numbers)
        _load(db, name, schema, batches, fields.key(), report, lines_of_rows)


def _converted(batch: Batch, columns: list[Column], schema: pa.Schema) -> pa.RecordBatch:
    lines, texts = batch
    arrays = [column.array(lines, values) for column, values in zip(columns, texts)]
    arrays += [pa.nulls(len(lines), column.type) for column in columns[len(texts) :]]
    return pa.record_batch(arrays, schema=schema)


class Parquet:
    """A file whose footer has been read, so that a wrong one is refused before any write."""

    def __init__(self, file: BinaryIO, stack: ExitStack) -> None:
        if not file.seekable():  # the footer comes last
            copy = stack.enter_context(TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(file, copy)
            file = copy
        try:
            self._file = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"the file cannot be read as Parquet: {error}") from error

    def store(
        self,
        db: Database,
        name: str,
        keys: Sequence[str],
        typing: Typing,
        report: Report,
        atomic: bool,
    ) -> None:
        schema = self._file.schema_arrow
        for label, spelled in typing.types:
            at = position(schema.names, label, "--type")
            schema = schema.set(at, schema[at].with_type(_arrow_type(spelled)))
        key = [schema.names[at] for at in key_positions(schema.names, keys)] or None
        with accounting(report, "row", atomic):
            _load(db, name, schema, self._batches(schema, report), key, report)
        definition = catalog.typed_table(db, name)[1]
        names = [column.spec.label or column.name for column in definition.visible]
        _show(names, [column.type.name for column in definition.visible], report)

    def _batches(self, schema: pa.Schema, report: Report) -> Iterator[pa.RecordBatch]:
        meta = self._file.metadata
        for group in range(meta.num_row_groups):
            about = meta.row_group(group)
            rows = min(_BATCH_ROWS, about.num_rows * _BATCH_BYTES // (about.total_byte_size + 1))
            try:
                for batch in self._file.iter_batches(max(rows, 1), [group]):
                    yield pa.record_batch(list(map(_cast, batch.columns, schema)), schema=schema)
                    report.advance(len(batch))
            except (pa.ArrowException, OSError) as error:
                raise SqlError(f"the file cannot be read as Parquet: {error}") from error


def _cast(array: pa.Array, field: pa.Field) -> pa.Array:
    try:
        return array.cast(field.type)
    except types.MISFITS as error:
        raise SqlError(f"column {quoted(field.name)} does not fit its --type: {error}") from error


def _arrow_type(spelled: str) -> pa.DataType:
    kind = types.named(spelled)
    if types.for_arrow(kind.arrow).name != kind.name:
        raise ValueError(
            f"--type cannot give a column the type {kind.name}; choose "
            f"{types.for_arrow(kind.arrow).name}, or first make the table with CREATE TABLE"
        )
    return kind.arrow


def _show(names: Sequence[str], kinds: Sequence[str], report: Report) -> None:
    shown = [name if name.isprintable() else quoted(name) for name in names]
    width = min(max(map(len, shown), default=0), 30)
    report.say("\n".join(f"  {name:{width}}  {kind}" for name, kind in zip(shown, kinds)))


def _load(
    db: Database,
    name: str,
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    key: list[str] | None,
    report: Report,
    lines: Iterable[int] = (),
) -> None:
    """Load the batches. `lines` has each row's line in the file, and is read only for an error."""
    try:
        report.rows = db.load(name, pa.RecordBatchReader.from_batches(schema, batches), key=key)
    # A load raises this before it writes anything.
    except SqlError as error:
        cause = str(error).replace("key=", "--key")
        if (row := getattr(error, "_row", None)) and (
            line := next(islice(lines, row - 1, None), 0)
        ):
            cause = f"line {line}: {cause}"
        raise ValueError(f"{cause}. {NOTHING_STORED}") from error
