"""Writes CSV and TSV that are safe to open in a spreadsheet, and says where they are not exact."""

import csv
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Final, TextIO

from lsmkv._api import Scan
from lsmkv._arguments import family_of, names_its_family
from lsmkv._transfer.records import KEY_NAME, OwnHeader
from lsmkv._transfer.report import Report, quoted
from lsmkv.keys import unpack

# A spreadsheet's width. Without a bound, sparse rows would grow the file as n².
MAX_COLUMNS: Final = 16_384

_SIGNS: Final = "=+\\-@\uff1d\uff0b\uff0d\uff20"  # the last four are the full-width forms
_FORMULA: Final = re.compile(rf"[\t\r]|\s*[{_SIGNS}]")
_NUMBER: Final = re.compile(r"[-+](\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# A spreadsheet may also divide at the delimiters that we do not use, unless the field is quoted.
_INNER_FORMULA: Final = re.compile(rf"[,;\t] *[{_SIGNS}]")
_NOT_TEXT: Final = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\udc80-\udcff]")
# In a row whose fields each follow a tab, this finds all of the above in one search.
_ANY_TROUBLE: Final = re.compile(rf"[{_SIGNS}]|\t[\t\r]|{_NOT_TEXT.pattern}")
_ESCAPED: Final = r"fields that are not text, written with \xNN escapes"
GUARDED: Final = "fields that look like formulas, written after a '"


class Sheet:
    """Writes rows of fields. If it is `guarded`, no spreadsheet will run one as a formula."""

    def __init__(self, out: TextIO, delimiter: str, guarded: bool, report: Report) -> None:
        self._minimal = csv.writer(out, delimiter=delimiter)
        self._quoting = csv.writer(out, delimiter=delimiter, quoting=csv.QUOTE_ALL)
        self._guarded, self._report = guarded, report
        self._names: Sequence[str] = ()

    def header(self, names: Sequence[str]) -> None:
        self._names = names
        self.row(names, None)

    def row(self, fields: Sequence[str], row: bytes | int | None) -> None:
        """Write one row. `row` is the key or the number by which the report names it.

        Bytes that are not text arrive as surrogates.
        """
        writer = self._minimal
        if _ANY_TROUBLE.search("\t" + "\t".join(fields)):
            fields = [self._safe(text, row, name) for text, name in zip(fields, self._names)]
            if self._guarded and any(map(_INNER_FORMULA.search, fields)):
                writer = self._quoting
        writer.writerow(fields)

    def _safe(self, text: str, row: bytes | int | None, name: str) -> str:
        if _NOT_TEXT.search(text):
            text = _NOT_TEXT.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02X}", text)
            self._report.tally(_ESCAPED, _place(row, name))
        if self._guarded and _FORMULA.match(text) and not _NUMBER.fullmatch(text):
            text = "'" + text
            self._report.tally(GUARDED, _place(row, name))
        return text


def write(
    sheet: Sheet,
    scan: Callable[[], Scan],
    chosen: Sequence[bytes],
    own: OwnHeader | None,
    report: Report,
) -> None:
    """Scans twice, since the header must name every column of every row.

    `chosen` are the families and columns that were asked for, and gives their order.
    """
    columns = all_columns(scan(), chosen)
    if own is None:
        names = [KEY_NAME, *map(_text, columns)]
        sources: list[bytes | int] = [0, *columns]  # a number is that part of the key
        for name in names[1:]:
            if name != name.rstrip() or not names_its_family(name):
                report.tally("column names that an import would read differently", quoted(name))
    else:
        names, sources = _own_fields(own, columns, bool(chosen))
    sheet.header(names)

    known, count = set(columns), len(own.keys) if own else 1
    for row, data in scan():
        if not known.issuperset(data):
            raise ValueError(f"row {quoted(row)} gained a column during the export; run it again")
        if missing := len(columns) - len(data):
            report.tally("missing cells, written as empty fields", f"row {quoted(row)}", missing)
        parts = _key_parts(row, count) if count > 1 else [_text(row)]
        sheet.row(
            [parts[s] if isinstance(s, int) else _text(data.get(s, b"")) for s in sources], row
        )
        report.done(1)


def _own_fields(
    own: OwnHeader, columns: list[bytes], narrowed: bool
) -> tuple[list[str], list[bytes | int]]:
    """The imported file's names in their order, and then any columns that came later."""
    fields: list[tuple[str, bytes | int]] = []
    later = dict.fromkeys(columns)
    for at, (name, stored) in enumerate(zip(own.names, own.columns)):
        column = (stored or "").encode()
        if at in own.keys:
            fields.append((name, own.keys.index(at)))
        elif column in later or (column and not narrowed):
            fields.append((name, column))
        later.pop(column, None)
    fields += [(_text(column), column) for column in later]
    return [name for name, _ in fields], [source for _, source in fields]


def _key_parts(row: bytes, count: int) -> Sequence[str]:
    with suppress(ValueError):
        parts = unpack(row)
        if len(parts) == count and all(isinstance(part, str) for part in parts):
            return parts
    raise ValueError(f"the key {quoted(row)} does not have the {count} parts of the imported keys")


def all_columns(rows: Scan, chosen: Sequence[bytes]) -> list[bytes]:
    columns = {name for name in chosen if b":" in name}
    for _, data in rows:
        columns.update(data)
        if len(columns) >= MAX_COLUMNS:
            raise ValueError(
                f"the rows have more columns than a spreadsheet's {MAX_COLUMNS:,}; "
                "export them as .jsonl"
            )
    ranks = {name: rank for rank, name in enumerate(chosen)}
    return sorted(columns, key=lambda c: (ranks.get(c, ranks.get(family_of(c), 0)), c))


def _text(value: bytes) -> str:
    return value.decode(errors="surrogateescape")


def _place(row: bytes | int | None, name: str) -> str:
    if row is None:
        return f"column {quoted(name)}"
    return f"row {row if isinstance(row, int) else quoted(row)}, column {quoted(name)}"
