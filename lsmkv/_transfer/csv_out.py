"""Writes CSV and TSV that are safe to open in a spreadsheet, and says where they are not exact."""

import csv
import re
from collections.abc import Callable
from typing import Final, TextIO

from lsmkv._api import Scan
from lsmkv._transfer.records import KEY_NAME, names_its_family
from lsmkv._transfer.report import Report, quoted

MAX_COLUMNS: Final = (
    16_384  # a spreadsheet's width; without a bound, sparse rows grow the file as n²
)

_SIGNS: Final = "=+\\-@\uff1d\uff0b\uff0d\uff20"  # the last four are the full-width forms
_FORMULA: Final = re.compile(rf"[\t\r]|\s*[{_SIGNS}]")
_NUMBER: Final = re.compile(r"[-+](\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# A spreadsheet may also divide at the delimiters that we do not use, unless the field is quoted.
_INNER_FORMULA: Final = re.compile(rf"[,;\t] *[{_SIGNS}]")
_NOT_TEXT: Final = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\udc80-\udcff]")


def write(out: TextIO, scan: Callable[[], Scan], delimiter: str, report: Report) -> None:
    """Scans twice, since the header must name every column of every row."""
    columns = _all_columns(scan())
    minimal = csv.writer(out, delimiter=delimiter)
    quoting = csv.writer(out, delimiter=delimiter, quoting=csv.QUOTE_ALL)

    def write_row(fields: list[str]) -> None:
        (quoting if any(map(_INNER_FORMULA.search, fields)) else minimal).writerow(fields)

    names = [_field(column, None, column, report) for column in columns]
    for name in names:
        if name != name.rstrip() or not names_its_family(name):
            report.tally("column names that an import would read differently", quoted(name))
    write_row([KEY_NAME, *names])

    known = set(columns)
    for row, data in scan():
        if not known.issuperset(data):
            raise ValueError(f"row {quoted(row)} gained a column during the export; run it again")
        if missing := len(columns) - len(data):
            report.tally("missing cells, written as empty fields", f"row {quoted(row)}", missing)
        values = (_field(data.get(column, b""), row, column, report) for column in columns)
        write_row([_field(row, row, None, report), *values])
        report.done(1)


def _all_columns(rows: Scan) -> list[bytes]:
    columns: set[bytes] = set()
    for _, data in rows:
        columns.update(data)
        if len(columns) >= MAX_COLUMNS:
            raise ValueError(
                f"the rows have more columns than a spreadsheet's {MAX_COLUMNS:,}; "
                "export them as .jsonl"
            )
    return sorted(columns)


def _field(value: bytes, row: bytes | None, column: bytes | None, report: Report) -> str:
    text = value.decode(errors="surrogateescape")
    if _NOT_TEXT.search(text):
        text = _NOT_TEXT.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02X}", text)
        report.tally(r"fields that are not text, written with \xNN escapes", _place(row, column))
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
        report.tally("fields that look like formulas, written after a '", _place(row, column))
    return text


def _place(row: bytes | None, column: bytes | None) -> str:
    parts = (("row", row), ("column", column))
    return ", ".join(f"{what} {quoted(name)}" for what, name in parts if name is not None)
