"""Turns the fields of CSV and TSV into keys and cells. A value is its field's text in UTF-8."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Final, TextIO

from lsmkv._arguments import column_name, family_of
from lsmkv._errors import LimitError
from lsmkv._model import LATEST
from lsmkv._schema import family_name
from lsmkv._transfer.csv_file import RENAME, ROW_KEY, TIMESTAMP, CsvFile
from lsmkv._transfer.records import (
    ROW_NUMBER,
    BadLineError,
    Layout,
    OwnHeader,
    Record,
    Records,
    column_for,
)
from lsmkv._transfer.report import Report, quoted
from lsmkv.keys import pack

# ImportTsv's other special names. To store one as a cell would lose what it means.
_UNSUPPORTED: Final = ("HBASE_ATTRIBUTES_KEY", "HBASE_CELL_TTL", "HBASE_CELL_VISIBILITY")
_BARE_FAMILIES: Final = "names that end in a colon, each read as a family with an empty qualifier"


def read(text: TextIO, layout: Layout, report: Report) -> Records:
    file = CsvFile(text, layout, report)
    try:
        positions = _cell_positions(file, layout, report)
        families = {family_name(family_of(column)) for column in positions}
    except (ValueError, LimitError) as error:
        raise BadLineError(file.header_line, error) from error
    columns = {at: column.decode() for column, at in positions.items()}
    header = OwnHeader(file.names, list(map(columns.get, range(len(file.names)))), file.keys)
    return Records(_rows(file, positions), families, header, packed=len(file.keys) > 1)


def _cell_positions(file: CsvFile, layout: Layout, report: Report) -> dict[bytes, int]:
    """The field that each column holds, in the order in which the engine stores columns."""
    names = file.names
    for name in set(names).intersection(_UNSUPPORTED):
        raise ValueError(f"of ImportTsv's names, lsmkv takes {ROW_KEY} and {TIMESTAMP}, not {name}")
    if names.count(TIMESTAMP) > 1:
        raise ValueError(f"two columns are named {TIMESTAMP}; {RENAME}")
    cells = [at for at, name in enumerate(names) if name not in ("", TIMESTAMP)]
    if len(file.keys) > 1 and set(cells) == set(file.keys):
        report.say("every column is in the key, and a row needs a cell, so they are cells too")
    else:
        cells = [at for at in cells if at not in file.keys]

    positions: dict[bytes, int] = {}
    for at in cells:
        column = column_name(column_for(names[at], layout.family))
        repeats_key = any(names[key] == names[at] and key != at for key in file.keys)
        if positions.setdefault(column, at) != at or repeats_key:
            raise ValueError(f"two columns are named {quoted(names[at])}; {RENAME}")
        if not column.partition(b":")[2]:  # typed as a label, or exported from a bare family
            report.tally(_BARE_FAMILIES, quoted(column))
    if not positions:
        hint = "" if layout.columns is None else "; --columns takes names with commas between"
        raise ValueError(
            f"a row needs a named column besides its key, unless --row-number makes the key{hint}"
        )
    return dict(sorted(positions.items()))


def _rows(file: CsvFile, positions: dict[bytes, int]) -> Iterator[Record]:
    columns, keys, encode = list(positions), file.keys, str.encode
    # The spare field makes `pick` return a tuple even if there is only one column.
    pick = itemgetter(*positions.values(), 0)
    stamp = file.names.index(TIMESTAMP) if TIMESTAMP in file.names else None
    for number, (line, fields) in enumerate(file.rows(), 1):
        if len(keys) == 1:
            key = encode(fields[keys[0]])
        elif keys:
            parts = [fields[at] for at in keys]
            key = pack(*parts) if any(parts) else b""
        else:
            key = ROW_NUMBER % number
        timestamp = None if stamp is None else _timestamp(line, fields[stamp].strip())
        yield line, key, dict(zip(columns, map(encode, pick(fields)))), timestamp


def _timestamp(line: int, text: str) -> int:
    if not (text.isdecimal() and len(text) < 20 and int(text) < LATEST):
        raise BadLineError(line, f"{TIMESTAMP} is milliseconds since 1970, not {quoted(text)}")
    return int(text)
