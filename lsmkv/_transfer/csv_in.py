"""Reads CSV and TSV. A value is its field's text in UTF-8: never trimmed, never retyped."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import Final, TextIO

from lsmkv._arguments import column_name
from lsmkv._errors import LimitError
from lsmkv._model import MAX_VALUE, Row
from lsmkv._schema import family_name
from lsmkv._transfer.csv_header import find_header, is_blank, reader
from lsmkv._transfer.records import BadLineError, Layout, Records, column_for, key_position
from lsmkv._transfer.report import Report, counted, quoted

_SAMPLE_SIZE: Final = 256 << 10


def read(text: TextIO, layout: Layout, report: Report) -> Records:
    csv.field_size_limit(MAX_VALUE)  # the csv module has this setting only for the whole process
    try:
        file = _File(text, layout, report)
    except csv.Error as error:
        raise ValueError(f"cannot read the header: {_explained(error)}") from error
    return Records(file.rows(), file.families)


class _File:
    """A file that has been read as far as its first row of data."""

    def __init__(self, text: TextIO, layout: Layout, report: Report) -> None:
        self._report = report
        self._above = sum(1 for _ in islice(text, (layout.header_line or 1) - 1))
        sample = text.readlines(_SAMPLE_SIZE)
        if sample:
            sample[0].encode()  # a wrong encoding explains more than a missing header would
        header = find_header(sample, layout)
        for line, title in enumerate(sample[: header.skip], self._above + 1):
            if title := title.strip(f"{header.delimiter} \r\n"):
                report.say(f"skipped line {line}, above the header: {quoted(title)}")
        self._above += header.skip
        lines = chain(sample[header.skip :], text)
        self._reader = reader(lines, header.delimiter, layout, header.padded, strict=True)

        self._header: list[str] | None = None
        if layout.columns is None:
            self._header = names = next(self._reader)
            self._source = f"the header on line {self._above + 1}"
        else:
            names = layout.columns.split(",")
            self._source = "--columns"
        try:
            self._name_columns([name.strip() for name in names], layout)
        except (ValueError, LimitError) as error:
            raise BadLineError(self._above + 1, error) from error

    def _name_columns(self, names: list[str], layout: Layout) -> None:
        if "\0" in "".join(names):  # UTF-16, read a byte at a time
            raise UnicodeError
        while names and not names[-1]:
            names.pop()
        self._width = len(names)
        self._key = key_position(names, layout.key)
        guessed = layout.columns is None and layout.header_line is None
        if guessed and re.fullmatch(r"[-+]?[\d.]+", names[self._key]):
            raise ValueError(
                "it looks like data, not a header; name the columns with --columns, "
                f"or confirm it with --header-line {self._above + 1}"
            )

        positions: dict[bytes, int] = {}
        for at, name in enumerate(names):
            if name and at != self._key:
                column = column_name(column_for(name, layout.family))
                if positions.setdefault(column, at) != at or name == names[self._key]:
                    raise ValueError(f"two columns are named {quoted(name)}; rename one")
        if not positions:
            raise ValueError("a row needs a named column besides its key")
        self._columns = sorted(positions)  # the order in which the engine stores them
        self._pick = itemgetter(*map(positions.get, self._columns), self._key)
        self._unnamed = [at for at, name in enumerate(names) if not name and at != self._key]
        if layout.key is None:
            self._report.say(f"the key is the first column, {quoted(names[0])}")
        self.families = {family_name(column.partition(b":")[0]) for column in self._columns}

    def rows(self) -> Iterator[tuple[int, bytes, Row]]:
        parsed, header, width, key = self._reader, self._header, self._width, self._key
        columns, pick, unnamed, encode = self._columns, self._pick, self._unnamed, str.encode
        first = self._above + 1
        line = first + parsed.line_num  # where the row starts, since a field may span lines
        try:
            for fields in parsed:
                plain = len(fields) == width and fields[key].strip() and fields != header
                if (plain and not unnamed) or self._is_data(line, fields):
                    # zip() stops short of the key, which `pick` puts last.
                    yield line, encode(fields[key]), dict(zip(columns, map(encode, pick(fields))))
                line = first + parsed.line_num
        except csv.Error as error:
            raise BadLineError(line, _explained(error)) from error
        except UnicodeError as error:
            raise BadLineError(line, error) from error

    def _is_data(self, line: int, fields: list[str]) -> bool:
        """Judge a row that is out of the ordinary: store it, pass over it or refuse it."""
        if is_blank(fields):
            return False
        if fields == self._header:
            self._report.tally("repeats of the header, skipped", f"line {line}")
            return False
        if len(fields) < self._width or not is_blank(fields[self._width :]):
            cause = (
                f"it has {counted(len(fields), 'field')}, but {self._source} names {self._width}"
            )
        elif stray := [at for at in self._unnamed if fields[at].strip()]:
            cause = f"field {stray[0] + 1} has a value but no name in {self._source}"
        else:
            return True
        if self._header is not None and line - self._above <= 5:
            cause += " (if that is not the header, see --header-line and --delimiter)"
        raise BadLineError(line, cause)


def _explained(error: csv.Error) -> str:
    if "field limit" in str(error):
        return f"a field is over the limit of {MAX_VALUE:,} bytes, or a quote is never closed"
    cause = "is never closed" if "end of data" in str(error) else "has text after its closing quote"
    return f"a quoted field {cause}; if quotes are plain text in this file, pass --no-quotes"
