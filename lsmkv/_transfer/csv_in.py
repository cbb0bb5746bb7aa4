"""Reads CSV and TSV. A value is its field's text in UTF-8: never trimmed, never retyped."""

import csv
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import Final, TextIO

from lsmkv._arguments import column_name, counted
from lsmkv._errors import LimitError
from lsmkv._model import MAX_VALUE, Row
from lsmkv._schema import family_name
from lsmkv._transfer.csv_header import (
    check_guess,
    find_header,
    is_blank,
    looks_like_a_value,
    reader,
)
from lsmkv._transfer.records import BOM, BadLineError, Layout, Records, column_for, key_position
from lsmkv._transfer.report import Report, quoted

_SAMPLE_SIZE: Final = 256 << 10
_ROWS_AHEAD: Final = 20
_SWALLOWED: Final = (
    "quoted fields that hold tabs and line ends (if those are rows, use --no-quotes)"
)
_BARE_FAMILIES: Final = "names that end in a colon, each read as a family with an empty qualifier"
_RENAME: Final = "--columns with --header-line gives every column a new name"
_TOTALS: Final = ("Total", "Totals", "Total:", "Subtotal", "Grand total", "Sum")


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
            sample[0] = sample[0].removeprefix(BOM)
        header = find_header(sample, layout)
        for line, title in enumerate(sample[: header.skip], self._above + 1):
            if title := title.strip(f"{header.delimiter} \r\n"):
                report.say(f"skipped line {line}, above the header: {quoted(title)}")
        self._above += header.skip
        ended = sum(map(len, sample)) < _SAMPLE_SIZE - 1  # a terminal says so only once
        lines = chain(sample[header.skip :], () if ended else text)
        self._reader = reader(lines, header.delimiter, layout, header.padded, strict=True)

        self._guessed = layout.columns is None and layout.header_line is None
        headless = layout.columns is not None and layout.header_line is None
        own = [] if headless else next(self._reader)
        if layout.columns is None:
            names, self._source = own, f"the header on line {self._above + 1}"
        else:
            names, self._source = layout.columns.split(","), "--columns"
        ahead = reader(sample[header.skip :], header.delimiter, layout, header.padded)
        below = list(islice(ahead, not headless, _ROWS_AHEAD))
        self._header = _folded(own or names)
        if headless and _folded(below[0]) == self._header:  # it has one after all
            own = below[0]
        self._suspects = _spellings([*own, *_tidied(own or names), *_TOTALS])
        try:
            self._name_columns(_tidied(names), below, layout)
        except (ValueError, LimitError) as error:
            raise BadLineError(self._above + 1, error) from error

    def _name_columns(self, names: list[str], below: list[list[str]], layout: Layout) -> None:
        if "\0" in "".join(names):  # UTF-16, read a byte at a time
            raise UnicodeError
        if self._guessed and layout.key not in names:  # a --key that it holds confirms it
            self._report.say(
                f"line {self._above + 1} is taken as the header: {quoted(', '.join(names))}\n"
                "  if the file has no header, import into a new table with --columns A,B,...\n"
                "  if the header is on another line, with --header-line N"
            )
        self._width = len(names)
        self._key = key_position(names, layout.key)
        if layout.key is None:  # a sheet may start at column B
            used = (at for at, name in enumerate(names) if name or _has_values(below, at))
            self._key = next(used, 0)
        if self._guessed and names:
            check_guess(names, self._key, below, self._above + 1)

        positions: dict[bytes, int] = {}
        for at, name in enumerate(names):
            if name and at != self._key:
                column = column_name(column_for(name, layout.family))
                if positions.setdefault(column, at) != at or name == names[self._key]:
                    raise ValueError(f"two columns are named {quoted(name)}; {_RENAME}")
        if not positions:
            hint = "" if layout.columns is None else "; --columns takes names with commas between"
            raise ValueError(f"a row needs a named column besides its key{hint}")
        self._columns = sorted(positions)  # the order in which the engine stores them
        self._pick = itemgetter(*map(positions.get, self._columns), self._key)
        self._unnamed = [at for at, name in enumerate(names) if not name and at != self._key]
        if layout.key is None:
            self._report.say(f"the key is the first column, {quoted(names[self._key])}")
        if self._guessed and (odd := next(filter(looks_like_a_value, names), None)):
            self._report.say(
                f"line {self._above + 1} is the header, so {quoted(odd)} names a column; "
                "if that line is data, import with --columns"
            )
        for column in self._columns:
            if not column.partition(b":")[2]:  # typed as a label, or exported from a bare family
                self._report.tally(_BARE_FAMILIES, quoted(column))
        self.families = {family_name(column.partition(b":")[0]) for column in self._columns}

    def rows(self) -> Iterator[tuple[int, bytes, Row]]:
        parsed, width, key, suspects = self._reader, self._width, self._key, self._suspects
        tabbed = parsed.dialect.delimiter == "\t"
        columns, pick, unnamed, encode = self._columns, self._pick, self._unnamed, str.encode
        first = self._above + 1
        line = first + parsed.line_num  # where the row starts, since a field may span lines
        try:
            for fields in parsed:
                plain = len(fields) == width and fields[key].strip() and fields[key] not in suspects
                if (plain and not unnamed) or self._is_data(line, fields):
                    # zip() stops short of the key, which `pick` puts last.
                    yield line, encode(fields[key]), dict(zip(columns, map(encode, pick(fields))))
                start, line = line, first + parsed.line_num
                if tabbed and line - start > 1 and any("\t" in f and "\n" in f for f in fields):
                    self._report.tally(_SWALLOWED, f"line {start}")
        except csv.Error as error:
            raise BadLineError(line, _explained(error)) from error
        except UnicodeError as error:
            raise BadLineError(line, error) from error

    def _is_data(self, line: int, fields: list[str]) -> bool:
        """Judge a row that is out of the ordinary: store it, pass over it or refuse it."""
        if is_blank(fields):
            return False
        if len(fields) > self._key and fields[self._key] in self._suspects:
            names = _folded([fields[0].removeprefix(BOM).strip('"'), *fields[1:]])
            if names == self._header:
                self._report.tally("repeats of the header, skipped", f"line {line}")
                return False
            if sorted(names) == sorted(self._header):
                raise BadLineError(
                    line, "it is the header in another order; import each part alone"
                )
            if fields[self._key].strip().capitalize() in _TOTALS:
                self._report.tally("rows that look like totals, kept", f"line {line}")
        if len(fields) < self._width or not is_blank(fields[self._width :]):
            has = counted(len(fields), "field")
            cause = f"it has {has}, but {self._source} names {self._width}"
            if self._guessed and line - self._above <= 5:
                cause += " (if that is not the header, see --header-line and --delimiter)"
            raise BadLineError(line, cause)
        if stray := [at for at in self._unnamed if fields[at].strip()]:
            cause = f"field {stray[0] + 1} has a value but no name in {self._source}; {_RENAME}"
            raise BadLineError(line, cause)
        return True


def _spellings(words: list[str]) -> set[str]:
    """Keys that mark a row as out of the ordinary, so that others cost one look-up and no more.

    A byte-order mark comes with the header of another file that was joined on.
    """
    cases = {case(word) for word in words for case in (str, str.lower, str.upper, str.title)}
    forms = ("{}", " {}", "{} ", BOM + "{}", BOM + '"{}"')
    return {form.format(word) for word in cases for form in forms}


def _folded(fields: list[str]) -> list[str]:
    return [name.casefold() for name in _tidied(fields)]


def _tidied(fields: list[str]) -> list[str]:
    names = [field.strip() for field in fields]
    while names and not names[-1]:
        names.pop()
    return names


def _has_values(rows: list[list[str]], at: int) -> bool:
    return not all(is_blank(row[at : at + 1]) for row in rows)


def _explained(error: csv.Error) -> str:
    if "field limit" in str(error):
        return f"a field is over the limit of {MAX_VALUE:,} bytes, or a quote is never closed"
    cause = "is never closed" if "end of data" in str(error) else "has text after its closing quote"
    return f"a quoted field {cause}; if quotes are plain text in this file, pass --no-quotes"
