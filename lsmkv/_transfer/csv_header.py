"""Finds the delimiter and the header in the first lines of a CSV or TSV file.

A guess must never cost a row. So a line is passed over as a title only when it cannot be the
header, and a file that reads equally well in two ways is refused.
"""

import csv
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Final, NamedTuple

from lsmkv._transfer.records import BadLineError, Layout

if TYPE_CHECKING:
    from _csv import Reader

_DELIMITERS: Final = "\t,;|"
_SAMPLE_ROWS: Final = 100
# A number, date, time or address; a UUID or digest; an e-mail address or URL.
_VALUE: Final = re.compile(
    r"[-+.]?\d[-\d.,:/+ TZ]*|(?=.*\d)[\da-fA-F-]{24,}|\S+@\S+\.\w+|https?://\S+"
)
_LONGEST_VALUE: Final = 200  # the pattern backtracks
_DIGITS: Final = re.compile(r"\d+")
_ONE_COLUMN: Final = (
    "say what divides the columns with --delimiter, or give a single column a key with --row-number"
)


class Header(NamedTuple):
    """How many lines stand above the header, and how the lines from there on are divided."""

    skip: int
    delimiter: str
    padded: bool  # typed as `id, name` or aligned, so that the spaces belong to the delimiter


def reader(
    lines: Iterable[str], delimiter: str, layout: Layout, padded: bool = False, strict: bool = False
) -> "Reader":
    quote = '"' if layout.quotes else None
    return csv.reader(
        lines, delimiter=delimiter, quotechar=quote, skipinitialspace=padded, strict=strict
    )


def is_blank(fields: Sequence[str]) -> bool:
    return not any(map(str.strip, fields))


def find_header(sample: list[str], layout: Layout) -> Header:
    """`sample` starts at the file's first line, or at the one that --header-line names."""
    if sample and (declared := re.fullmatch(r"sep=(.)\s*", sample[0])):  # Excel's own hint
        below = find_header(sample[1:], layout._replace(delimiter=layout.delimiter or declared[1]))
        return below._replace(skip=below.skip + 1)

    readings = [_reading(sample, each, layout) for each in layout.delimiter or _DELIMITERS]
    found = [reading for reading in readings if reading is not None]
    # If rows are numbered, the file may have a single column. It is read that way only if few of
    # its lines could be divided.
    used = [at for at, line in enumerate(sample) if line.strip()]
    wide = (h.skip <= used[0] or score > bisect_left(used, h.skip) for score, h in found)
    if layout.row_number and used and not any(wide):
        return Header(used[0], layout.delimiter or ",", False)
    if not found:
        if is_blank(sample) and (layout.header_line or 1) > 1:
            raise ValueError(f"the file ends before line {layout.header_line}; see --header-line")
        if is_blank(sample):
            raise ValueError("the file is empty: it needs a header that names its columns")
        if layout.header_line is not None or layout.columns is not None:  # no line is passed over
            blank = next(at for at, line in enumerate(sample) if line.strip())
            raise BadLineError(
                blank + (layout.header_line or 1),
                f"it has only one field; unless it is a title, {_ONE_COLUMN}",
            )
        raise ValueError(
            f"found no header of two or more columns (a key and a value); {_ONE_COLUMN}"
        )
    top = max(score for score, _ in found)
    best, *rivals = (header for score, header in found if score == top)
    if rivals and best.delimiter != "\t":  # a tab is hardly ever part of the text
        raise BadLineError(
            best.skip + (layout.header_line or 1),
            f"both {best.delimiter!r} and {rivals[0].delimiter!r} could divide the columns; "
            "choose with --delimiter",
        )
    return best


def looks_like_a_value(name: str) -> bool:
    return len(name) <= _LONGEST_VALUE and _VALUE.fullmatch(name) is not None


def check_guess(names: list[str], key: int, below: list[list[str]], line: int) -> None:
    """Refuse a line that only stands where a header would. `below` is the first rows after it."""
    confirm = f"confirm it with --header-line {line}"
    first = next((row for row in below if not is_blank(row)), [])
    if "--" in (rule := "".join(first)) and not rule.strip("-+:| "):
        raise ValueError(
            "a rule of dashes follows it, as in a table drawn for reading; "
            f"save the data as CSV, or {confirm}"
        )
    numbered_alike = (  # u001 above u002
        len(first) > key
        and _DIGITS.search(names[key])
        and _DIGITS.sub("0", names[key]) == _DIGITS.sub("0", first[key].strip())
    )
    if numbered_alike or looks_like_a_value(names[key]):
        raise ValueError(
            f"it looks like data, not a header; name the columns with --columns, or {confirm}"
        )
    if first and is_blank(below[0]) and any(map(looks_like_a_value, names)):
        raise ValueError(
            f"it could be a title; give the header's line with --header-line, or {confirm}"
        )


def _reading(sample: list[str], delimiter: str, layout: Layout) -> tuple[int, Header] | None:
    """The header under this delimiter, scored by the rows that fit it less those that do not."""
    rows: list[list[str]] = []
    starts = [0]
    parsed = reader(sample, delimiter, layout, padded=delimiter != " ")
    for fields in islice(parsed, _SAMPLE_ROWS):
        rows.append(fields)
        starts.append(parsed.line_num)

    titles = layout.header_line is None and layout.columns is None
    for at, fields in enumerate(rows):
        if is_blank(fields) or (titles and _is_title(fields, rows[at + 1 :])):
            continue
        if len(fields) < 2:
            return None
        score = sum(1 if _fits(row, len(fields)) else -1 for row in rows[at:] if not is_blank(row))
        first = sample[starts[at]]
        spaced = first.count(delimiter + " "), first.count(" " + delimiter)
        padded = delimiter != "\t" and first.count(delimiter) in spaced
        return score, Header(starts[at], delimiter, padded)
    return None


def _fits(fields: list[str], width: int) -> bool:
    return len(fields) >= width and is_blank(fields[width:])


def _filled(fields: list[str]) -> int:
    return sum(bool(field.strip()) for field in fields)


def _is_title(fields: list[str], below: list[list[str]]) -> bool:
    """Whether a line above the table is a title, and so cannot be the header.

    That is a line with one cell, or a comment above a wider table, or a line of a block that a
    blank row sets off from a wider table.
    """
    filled = _filled(fields)
    if filled == 1:
        return len(fields) != 2 or bool(fields[0].strip())  # `,name` heads an unnamed index
    if fields[0].startswith("# "):
        return any(len(row) > len(fields) for row in below[:5])
    for above, row in zip([fields, *below], below):
        if _filled(row) > filled:
            return is_blank(above) and _reach(row) > _reach(fields)
    return False


def _reach(fields: list[str]) -> int:
    return max(at for at, field in enumerate(fields) if field.strip())
