"""Reads a CSV or TSV file as people save it, into names and rows of fields."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Final, TextIO

from lsmkv._arguments import counted
from lsmkv._model import MAX_VALUE
from lsmkv._transfer.csv_header import (
    check_guess,
    find_header,
    is_blank,
    looks_like_a_value,
    reader,
)
from lsmkv._transfer.records import BOM, BadLineError, Layout, key_positions
from lsmkv._transfer.report import Report, quoted

# ImportTsv's names for the columns of the row key and of the cells' timestamp.
ROW_KEY: Final = "HBASE_ROW_KEY"
TIMESTAMP: Final = "HBASE_TS_KEY"
RENAME: Final = "--columns with --header-line gives every column a new name"

_SAMPLE_SIZE: Final = 256 << 10
_ROWS_AHEAD: Final = 20
_SWALLOWED: Final = (
    "quoted fields that hold tabs and line ends (if those are rows, use --no-quotes)"
)
_PADDED: Final = "lines with spaces around a field, kept (--trim drops them)"
_TOTALS: Final = ("Total", "Totals", "Total:", "Subtotal", "Grand total", "Sum")


class CsvFile:
    """A file that has been read as far as its first row of data.

    `names` has an empty name for each unused column. `keys` are the positions of the key's
    columns, and there are none if the rows are to be numbered.
    """

    def __init__(self, text: TextIO, layout: Layout, report: Report) -> None:
        csv.field_size_limit(MAX_VALUE)  # the module has this setting only for the whole process
        self._layout, self._report = layout, report
        try:
            self._open(text)
        except csv.Error as error:
            raise ValueError(f"cannot read the header: {_explained(error)}") from error
        except UnicodeError as error:
            raise BadLineError(1, layout.not_text) from error

    def _open(self, text: TextIO) -> None:
        layout = self._layout
        above = sum(1 for _ in islice(text, (layout.header_line or 1) - 1))
        sample = text.readlines(_SAMPLE_SIZE)
        if sample:
            sample[0].encode()  # a wrong encoding explains more than a missing header would
            sample[0] = sample[0].removeprefix(BOM)
        header = find_header(sample, layout)
        for line, title in enumerate(sample[: header.skip], above + 1):
            if title := title.strip(f"{header.delimiter} \r\n"):
                self._report.say(f"skipped line {line}, above the header: {quoted(title)}")
        self.header_line, self.delimiter = above + header.skip + 1, header.delimiter
        # A terminal reports the end of its input only once, so it must not be read again after
        # that.
        ended = sum(map(len, sample)) < _SAMPLE_SIZE - 1
        lines: Iterable[str] = chain(sample[header.skip :], () if ended else text)
        trim = header.padded if layout.trim is None else layout.trim
        if trim:
            lines = _without_trailing_spaces(lines, header.delimiter, layout.quotes)
        if trim and layout.trim is None:
            self._report.say(
                f"line {self.header_line} has spaces between its fields, so spaces around every "
                "field are dropped; --no-trim keeps them"
            )
        self._watches_padding = not trim and layout.trim is None
        self._reader = reader(lines, header.delimiter, layout, trim, strict=True)

        self._guessed = layout.columns is None and layout.header_line is None
        headless = layout.columns is not None and layout.header_line is None
        own = [] if headless else next(self._reader)
        if layout.columns is None:
            names, self._source = own, f"the header on line {self.header_line}"
        else:
            names, self._source = layout.columns.split(","), "--columns"
        ahead = reader(sample[header.skip :], header.delimiter, layout, trim)
        below = list(islice(ahead, not headless, _ROWS_AHEAD))
        self._header = _folded(own or names)
        # The file has a header after all, which --columns repeats.
        if headless and _folded(below[0]) == self._header:
            own = below[0]
        self._suspects = _spellings([*own, *_tidied(own or names), *_TOTALS])
        self.names = _tidied(names)
        if b"\0" in "".join(self.names).encode():  # UTF-16, read a byte at a time
            raise UnicodeError
        try:
            self._choose_key(below)
        except ValueError as error:
            raise BadLineError(self.header_line, error) from error

    def _choose_key(self, below: list[list[str]]) -> None:
        names, layout, say = self.names, self._layout, self._report.say
        named = (key in names or key.partition(",")[0] in names for key in layout.keys)
        if self._guessed and not any(named):  # a --key that the line holds confirms it
            say(
                f"line {self.header_line} is taken as the header: {quoted(', '.join(names))}\n"
                "  if the file has no header, import into a new table with --columns A,B,...\n"
                "  if the header is on another line, with --header-line N"
            )
        # A sheet may start at column B.
        first = next((at for at, name in enumerate(names) if name or _has_values(below, at)), 0)
        self.keys = key_positions(names, layout.keys)
        if ROW_KEY in names:
            if self.keys not in ([], [names.index(ROW_KEY)]) or layout.row_number:
                raise ValueError(f"{ROW_KEY} is the key, so --key and --row-number do not apply")
            self.keys = [names.index(ROW_KEY)]
        # The field by which a repeat of the header, a total or an empty row is noticed.
        self._lead = self.keys[0] if self.keys else first
        if self._guessed and names:
            check_guess(names, self._lead, below, self.header_line)
        if not self.keys and not layout.row_number and names:
            self.keys = [first]
            say(f"the key is the first column, {quoted(names[first])}")
        elif not self.keys and names and not names[first]:  # as pandas writes its index
            names[first] = f"column{first + 1}"
            say(f"the first column has no name, so it is called {quoted(names[first])}")
        if self._guessed and (odd := next(filter(looks_like_a_value, names), None)):
            say(
                f"line {self.header_line} is the header, so {quoted(odd)} names a column; "
                "if that line is data, import with --columns"
            )
        self._unnamed = [at for at, name in enumerate(names) if not name and at not in self.keys]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row of data, after the number of its first line. It has a field for every name."""
        parsed, width, lead, suspects = self._reader, len(self.names), self._lead, self._suspects
        tabbed, unnamed, tally = self.delimiter == "\t", self._unnamed, self._report.tally
        watches_padding = self._watches_padding
        line = self.header_line + parsed.line_num
        try:
            for fields in parsed:
                plain = len(fields) == width and not unnamed and fields[lead].strip()
                if (plain and fields[lead] not in suspects) or self._is_data(line, fields):
                    joined = "\0".join(fields)
                    if not joined.isascii():
                        joined.encode()  # which fails if a byte could not be decoded
                    if watches_padding and " " in joined and _is_padded(joined):
                        tally(_PADDED, f"line {line}")
                    yield line, fields
                start, line = line, self.header_line + parsed.line_num
                if tabbed and line - start > 1 and any("\t" in f and "\n" in f for f in fields):
                    tally(_SWALLOWED, f"line {start}")
        except csv.Error as error:
            raise BadLineError(line, _explained(error)) from error
        except UnicodeError as error:
            raise BadLineError(line, self._layout.not_text) from error

    def _is_data(self, line: int, fields: list[str]) -> bool:
        """Judge a row that is out of the ordinary: store it, pass over it or refuse it."""
        width = len(self.names)
        if is_blank(fields):
            if not self.keys and max(len(fields), 1) == width:
                self._report.tally("rows with no values, skipped", f"line {line}")
            return False
        if len(fields) > self._lead and fields[self._lead] in self._suspects:
            names = _folded([fields[0].removeprefix(BOM).strip('"'), *fields[1:]])
            if names == self._header:
                self._report.tally("repeats of the header, skipped", f"line {line}")
                return False
            if sorted(names) == sorted(self._header):
                raise BadLineError(
                    line, "it is the header in another order; import each part alone"
                )
            if fields[self._lead].strip().capitalize() in _TOTALS:
                self._report.tally("rows that look like totals, kept", f"line {line}")
        if len(fields) < width or not is_blank(fields[width:]):
            cause = f"it has {counted(len(fields), 'field')}, but {self._source} names {width}"
            if self._guessed and line - self.header_line < 5:
                cause += " (if that is not the header, see --header-line and --delimiter)"
            raise BadLineError(line, cause)
        if stray := [at for at in self._unnamed if fields[at].strip()]:
            cause = f"field {stray[0] + 1} has a value but no name in {self._source}; {RENAME}"
            raise BadLineError(line, cause)
        del fields[width:]
        return True


def _is_padded(joined: str) -> bool:
    return " \0" in joined or "\0 " in joined or joined[0] == " " or joined[-1] == " "


def _without_trailing_spaces(lines: Iterable[str], delimiter: str, quotes: bool) -> Iterator[str]:
    """The csv module drops the spaces before a field. This drops those after it, outside quotes."""
    end = re.escape(delimiter)
    in_quotes = rf'((?<![^{end}]) *+"(?:[^"]++|"")*+("?))' if quotes else "((?!))()"
    pattern = re.compile(rf"{in_quotes}|(?<! ) ++(?![^{end}\r\n])")
    opening = ""  # a quote, while a quoted field goes on from the line before
    for line in lines:
        found = list(pattern.finditer(opening + line)) if '"' in opening + line else []
        yield pattern.sub(r"\1", opening + line)[len(opening) :]
        opening = '"' if found and found[-1][1] and not found[-1][2] else ""


def _spellings(words: list[str]) -> set[str]:
    """The spellings of these words that mark a row as a possible header or total.

    With all of them in a set, an ordinary row costs one look-up and no more. A byte-order mark
    comes with the header of another file that was joined on to this one.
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
