"""Reads CSV, TSV or JSON Lines as batches of columns of text."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Final, TextIO, TypeAlias

import msgspec

from lsmkv._sql.catalog import MAX_COLUMNS
from lsmkv._transfer import jsonl
from lsmkv._transfer.csv_file import ROW_KEY, TIMESTAMP, CsvFile
from lsmkv._transfer.records import BadLineError, Layout, key_positions
from lsmkv._transfer.report import Report

# Each row's line number, and the columns. A column that only later lines have is left out.
Batch: TypeAlias = tuple[Sequence[int], Sequence[Sequence[str | None]]]

_BATCH_ROWS: Final = 8192
_BATCH_SIZE: Final = 4 << 20
_NOT_FINITE: Final = ("NaN", "Infinity", "-Infinity")  # JSON has to write these numbers as strings


class Fields:
    """A file's fields. `names`, `strings` and `key()` are complete once `batches()` has ended."""

    def __init__(self, text: TextIO, format: str, layout: Layout, report: Report) -> None:
        self.is_json = format == "jsonl"
        self.names: list[str] = []
        self.strings: set[int] = set()  # the columns in which JSON has a string
        self.delimiter = ""
        self._keys, self._report = layout.keys, report
        if self.is_json:
            self._rows = self._json_rows(jsonl.objects(text, layout))
            return
        _refuse_importtsv((layout.columns or "").split(","))
        file = CsvFile(text, layout._replace(row_number=not layout.keys), report)
        _refuse_importtsv(file.names)
        used = [at for at, name in enumerate(file.names) if name]
        self.names, self.delimiter = [file.names[at] for at in used], file.delimiter
        self._keys = [file.names[at] for at in file.keys]
        self._rows = (
            (line, row if len(row) == len(used) else [row[at] for at in used], len("".join(row)))
            for line, row in file.rows()
        )

    def key(self) -> list[str] | None:
        return [self.names[at] for at in key_positions(self.names, self._keys)] or None

    def batches(self) -> Iterator[Batch]:
        lines, rows, total = [], [], 0
        for line, row, size in self._rows:
            lines.append(line)
            rows.append(row)
            total += size
            if len(rows) == _BATCH_ROWS or total > _BATCH_SIZE:
                yield lines, list(zip_longest(*rows))
                self._report.advance(len(rows))
                lines, rows, total = [], [], 0
        if rows:
            yield lines, list(zip_longest(*rows))

    def _json_rows(
        self, lines: Iterator[jsonl.Line]
    ) -> Iterator[tuple[int, Sequence[str | None], int]]:
        positions: dict[str, int] = {}
        for line, content, record in lines:
            if not record.keys() <= positions.keys():
                self.names += [name for name in record if name not in positions]
                positions = {name: at for at, name in enumerate(self.names)}
                if len(positions) > MAX_COLUMNS:
                    raise BadLineError(line, f"a typed table has at most {MAX_COLUMNS:,} columns")
            row: list[str | None] = [None] * len(positions)
            for name, member in record.items():
                written, at = bytes(member).decode(), positions[name]
                if written[0] != '"':
                    row[at] = None if written == "null" else written
                    continue
                try:
                    row[at] = msgspec.json.decode(written) if "\\" in written else written[1:-1]
                except msgspec.DecodeError as error:
                    raise BadLineError(line, error) from error
                if row[at] not in _NOT_FINITE:
                    self.strings.add(at)
            yield line, row, len(content) + 8 * len(row)


def _refuse_importtsv(names: Sequence[str]) -> None:
    for name in {ROW_KEY, TIMESTAMP}.intersection(map(str.strip, names)):
        raise ValueError(f"{name} is for a table of bytes; rename the column, or leave out --typed")
