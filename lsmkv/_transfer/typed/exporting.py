"""Writes a typed table or a query's rows as Parquet or text, and a table of bytes as Parquet."""

import math
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any, BinaryIO, Final, TextIO

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lsmkv import _sql
from lsmkv._api import Database, Scan
from lsmkv._sql.types.base import python_values
from lsmkv._transfer import csv_out, jsonl
from lsmkv._transfer.records import KEY_NAME, position
from lsmkv._transfer.report import Report, quoted

_GROUP_BYTES: Final = 32 << 20  # of a Parquet row group, which is held in memory
_BATCH_BYTES: Final = 4 << 20
_AMBIGUOUS: Final = "texts that an import would take for NULL (--null chooses another mark)"
_BLANK: Final = "rows with no values, which an import would skip (--null marks their NULLs)"
_NOT_FINITE: Final = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}

_json: Final = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode


def typed_rows(db: Database, name: str, columns: str | None) -> pa.RecordBatchReader:
    rows = _sql.export(db, name)
    if columns is None:
        return rows
    names = rows.schema.names
    chosen = [position(names, each.strip(), "--columns") for each in columns.split(",")]
    schema = pa.schema([rows.schema[at] for at in chosen])
    return pa.RecordBatchReader.from_batches(schema, (batch.select(chosen) for batch in rows))


def rows_of_bytes(scan: Callable[[], Scan], chosen: Sequence[bytes]) -> pa.RecordBatchReader:
    """A table of bytes as Arrow.

    A column is text if all its values are, which takes a first scan.
    """
    binary: set[bytes] = set()  # the empty name stands for the key

    def watched() -> Scan:
        for row, data in scan():
            for column, value in (b"", row), *data.items():
                if not (value.isascii() or column in binary or _is_text(value)):
                    binary.add(column)
            yield row, data

    columns = csv_out.all_columns(watched(), chosen)
    names = [KEY_NAME, *map(jsonl.name_for, columns)]
    kinds = [pa.binary() if column in binary else pa.string() for column in (b"", *columns)]
    schema = pa.schema(zip(names, kinds))

    def batches() -> Iterator[pa.RecordBatch]:
        known, rows, size = set(columns), [], 0
        for row, data in scan():
            if not known.issuperset(data):
                raise ValueError(f"row {quoted(row)} gained a column during the export")
            rows.append([row, *map(data.get, columns)])
            size += len(row) + sum(map(len, data.values())) + 32 * len(columns)
            if size > _BATCH_BYTES:
                yield pa.record_batch(list(zip(*rows)), schema=schema)
                rows, size = [], 0
        if rows:
            yield pa.record_batch(list(zip(*rows)), schema=schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _is_text(value: bytes) -> bool:
    try:
        value.decode()
    except UnicodeDecodeError:
        return False
    return True


def write_parquet(file: BinaryIO, rows: pa.RecordBatchReader, report: Report) -> None:
    with pq.ParquetWriter(file, rows.schema, compression="zstd") as writer:
        group, size = [], 0
        for batch in rows:
            group.append(batch)
            size += batch.nbytes
            report.done(len(batch))
            if size > _GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))


def write_csv(sheet: csv_out.Sheet, rows: pa.RecordBatchReader, null: str, report: Report) -> None:
    sheet.header(rows.schema.names)
    for batch in rows:
        columns = list(map(_texts, batch.columns))
        for name, texts in zip(rows.schema.names, columns):
            if null in texts:
                place = f"row {report.rows + texts.index(null) + 1}, column {quoted(name)}"
                report.tally(_AMBIGUOUS, place, texts.count(null))
        filled = ([null if text is None else text for text in texts] for texts in columns)
        for number, fields in enumerate(zip(*filled), report.rows + 1):
            if not any(fields):
                report.tally(_BLANK, f"row {number}")
            sheet.row(fields, number)
        report.done(len(batch))


def write_jsonl(out: TextIO, rows: pa.RecordBatchReader, report: Report) -> None:
    names: list[str] = []
    for name in rows.schema.names:  # a query may give one name twice
        while name in names:
            name += "_"
        names.append(name)
    for batch in rows:
        for values in zip(*map(_json_values, batch.columns)):
            out.write(_json(dict(zip(names, values))).decode() + "\n")
        report.done(len(batch))


def _values(array: pa.Array) -> list[Any]:
    """As Python's values, but with times as text, since Python's own lack nanoseconds."""
    kinds = pa.types
    if kinds.is_dictionary(array.type):
        array = array.dictionary_decode()
    kind = array.type
    if kinds.is_duration(kind):
        array = array.cast(pa.int64())
    elif kinds.is_timestamp(kind) or kinds.is_time(kind):
        if kinds.is_timestamp(kind):
            array = array.view(pa.timestamp(kind.unit))
        array = pc.replace_substring_regex(array.cast(pa.string()), r"\.0+$", "")
        if kinds.is_timestamp(kind):
            array = pc.replace_substring(array, " ", "T")
            array = pc.binary_join_element_wise(array, "Z" if kind.tz else "", "")
    elif kinds.is_date(kind):
        array = array.cast(pa.date32()).cast(pa.string())
    elif kind == pa.float32():  # by way of its shortest text, so that 0.1 stays 0.1
        array = array.cast(pa.string()).cast(pa.float64())
    return python_values(array)


def _texts(array: pa.Array) -> list[str | None]:
    return [v if v is None or type(v) is str else _text(v) for v in _values(array)]


def _text(value: Any) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case int():
            return str(value)
        case float():  # a spreadsheet would take "-inf" for a formula
            return "-1e999" if value == -math.inf else repr(value)
        case bytes():
            return value.hex()
        case Decimal():
            return format(value, "f")
        case list() | dict():
            return _json(_json_value(value)).decode()
    return str(value)


def _json_values(array: pa.Array) -> list[Any]:
    return list(map(_json_value, _values(array)))


def _json_value(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return _NOT_FINITE[repr(value)]
    if isinstance(value, bytes):
        return jsonl.as_base64(value)
    if isinstance(value, dict):
        return {name: _json_value(each) for name, each in value.items()}
    return list(map(_json_value, value)) if isinstance(value, list | tuple) else value
