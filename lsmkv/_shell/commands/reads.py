"""Commands that read rows."""

import re
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import attrgetter
from typing import Any, Final

from lsmkv import Cell, CellType, Table, filters
from lsmkv._arguments import scan_query
from lsmkv._shell.commands.registry import command
from lsmkv._shell.java import filter_of
from lsmkv._shell.output import FORMATTERS, Formatter
from lsmkv._shell.session import Session
from lsmkv._shell.values import (
    Hash,
    ShellError,
    Value,
    binary,
    flag,
    flattened,
    integer,
    options_of,
    positive,
    printable,
    text,
    wrong,
)

_CELL_KEYS: Final = ("COLUMN", "COLUMNS", "FILTER", "TIMESTAMP", "TIMERANGE")
_ROW_KEYS: Final = ("STARTROW", "STOPROW", "ROWPREFIXFILTER", "LIMIT", "REVERSED")
GET_KEYS: Final = (*_CELL_KEYS, "VERSIONS", "MAXLENGTH", "FORMATTER")
SCAN_KEYS: Final = (*GET_KEYS, *_ROW_KEYS, "RAW", "BATCH")
COUNT_KEYS: Final = (*_CELL_KEYS, *_ROW_KEYS, "RAW", "INTERVAL")
_IDLE_KEYS: Final = (
    "ALL_METRICS", "ALLOW_PARTIAL_RESULTS", "ATTRIBUTES", "AUTHORIZATIONS", "CACHE", "CACHE_BLOCKS",
    "CONSISTENCY", "ISOLATION_LEVEL", "MAX_RESULT_SIZE", "METRICS", "READ_TYPE",
    "REGION_REPLICA_ID",
)  # fmt: skip
_PYTHON_ONLY: Final = (
    "Filter", "FuzzyRowFilter", "MultiRowRangeFilter", "SkipFilter", "WhileMatchFilter",
)  # fmt: skip
_BYTES: Final = b"org.apache.hadoop.hbase.util.Bytes"
_FORMATTED = re.compile(
    rb"([^:]*:.*):(?:c\(org\.apache\.hadoop\.hbase\.util\.Bytes\)\.)?(%s)"
    % "|".join(FORMATTERS).encode(),
    re.DOTALL,
)


class _Read:
    """Takes from `options` those that get, scan and count share: what to read, how to show it."""

    def __init__(self, shell: Session, options: Hash) -> None:
        self._out = shell.out
        self._formatters: dict[bytes, Formatter] = {}
        columns = flattened(options.pop("COLUMN", None), options.pop("COLUMNS", None))
        self.arguments: dict[str, Any] = {
            "columns": [self._column(column) for column in columns] or None,
            "filter": filter_of(options.pop("FILTER", b"")),
            "time_range": _time_range(options),
        }
        self.versions = positive("VERSIONS", options.pop("VERSIONS", 1))
        self._length = integer("MAXLENGTH", options.pop("MAXLENGTH", -1))
        if (owner := options.pop("FORMATTER_CLASS", _BYTES)) not in (_BYTES, b"Bytes"):
            raise wrong("FORMATTER_CLASS", _BYTES.decode(), owner)
        if shell.is_remote and "AUTHORIZATIONS" in options:  # a folder's cells have no labels
            raise ShellError("lsmkv sends no visibility labels, so it refuses AUTHORIZATIONS.")
        formatter = options.pop("FORMATTER", b"toStringBinary")
        if text("FORMATTER", formatter) not in FORMATTERS:
            raise wrong("FORMATTER", f"one of {', '.join(FORMATTERS)}", formatter)
        self.format = FORMATTERS[text("FORMATTER", formatter)]

    def _column(self, value: Value) -> bytes:
        column = binary("A column", value)
        if match := _FORMATTED.fullmatch(column):
            column = match[1]
            self._formatters[column] = FORMATTERS[match[2].decode()]
        elif other := re.search(rb":c\([\w.]+\)\.\w+$", column):
            raise wrong("A formatter", f"one of {', '.join(FORMATTERS)}", other[0][1:])
        return column

    def column(self, cell: Cell) -> str:
        return ":".join(map(self.format, cell.column.split(b":", 1)))

    def content(self, cell: Cell) -> str:
        if cell.type is CellType.PUT:
            formatter, value = self._formatters.get(cell.column, self.format), cell.value
            if formatter is printable and self._length >= 0:
                value = value[: self._length]  # a MOB value may be megabytes
            detail = f"value={formatter(value)}"
        else:
            detail = f"type={cell.type}"
        content = f"timestamp={self._out.timestamp(cell.timestamp)}, {detail}"
        return content if self._length < 0 else content[: self._length]


def _time_range(options: Hash) -> tuple[int, int] | None:
    timestamp, bounds = options.pop("TIMESTAMP", None), options.pop("TIMERANGE", None)
    if bounds is not None:
        if not isinstance(bounds, list) or len(bounds) != 2:
            raise wrong("TIMERANGE", "[from, to] in milliseconds", bounds)
        return integer("TIMERANGE", bounds[0]), integer("TIMERANGE", bounds[1])
    if timestamp is None:
        return None
    return integer("TIMESTAMP", timestamp), integer("TIMESTAMP", timestamp) + 1


def _row_range(shell: Session, options: Hash) -> dict[str, Any]:
    """Takes from `options` those that choose rows."""
    start = binary("STARTROW", options.pop("STARTROW", b""))
    stop = binary("STOPROW", options.pop("STOPROW", options.pop("ENDROW", b"")))
    limit = integer("LIMIT", options.pop("LIMIT", 0))
    reverse = flag("REVERSED", options.pop("REVERSED", False))
    if "ROWPREFIXFILTER" in options:
        if start or stop:
            shell.out.notice("ROWPREFIXFILTER replaces STARTROW and STOPROW, as in HBase")
        bounds = {"prefix": binary("ROWPREFIXFILTER", options.pop("ROWPREFIXFILTER"))}
    elif start and start == stop:  # HBase's way to ask for one row
        bounds, reverse = {"start": start, "stop": start + b"\0"}, False
    else:
        bounds = {"start": start, "stop": stop}
    return {**bounds, "limit": limit if limit > 0 else None, "reverse": reverse}


def row_keys(shell: Session, table: Table, **arguments: Any) -> Iterator[bytes]:
    """The keys that a scan finds."""
    # Without a filter of the user's, this one keeps the values off the network.
    if shell.is_remote and arguments.get("filter") is None:
        arguments["filter"] = filters.FirstKeyOnlyFilter() & filters.KeyOnlyFilter()
    with closing(table._scan_keys(scan_query(**arguments))) as rows:
        for row, _ in rows:
            yield row


@command("dml")
def get(shell: Session, table: Value, row: Value, *columns_or_options: Value) -> None:
    """Show a row, or some of its columns and versions.

    A column may end in a formatter, such as :toLong, :toInt or :toString.

    get 't1', 'r1'
    get 't1', 'r1', 'f1:c1', 'f2'
    get 't1', 'r1', {COLUMN => 'f1:c1', VERSIONS => 4, TIMERANGE => [1000, 2000]}
    get 't1', 'r1', {FILTER => "ValueFilter(=, 'binary:abc')"}
    get 't1', 'r1', 'f1:hits:toLong'
    """
    found = shell.enabled_table(table)
    given = flattened(*columns_or_options)
    options = options_of(given.pop()) if given and isinstance(given[-1], dict) else {}
    options["COLUMNS"] = [options.get("COLUMNS"), *given]
    read = _Read(shell, options)
    if read.versions > 1 and not (read.arguments["columns"] or read.arguments["time_range"]):
        raise ShellError("As in HBase, get takes VERSIONS only with COLUMN, TIMESTAMP or TIMERANGE")
    shell.ignore(options, _IDLE_KEYS, GET_KEYS)
    cells = found.cells(binary("The row", row), versions=read.versions, **read.arguments)
    shell.out.header("COLUMN", "CELL")
    for cell in cells:
        shell.out.row(read.column(cell), read.content(cell))
    shell.out.footer(int(bool(cells)))


@command("dml")
def scan(shell: Session, table: Value, options: Value = None) -> None:
    """Show a table's rows.

    STARTROW is inclusive and STOPROW exclusive. RAW shows delete markers and what they hide.

    scan 't1'
    scan 't1', {COLUMNS => ['f1:c1', 'f2'], STARTROW => 'r1', STOPROW => 'r5', LIMIT => 10}
    scan 't1', {ROWPREFIXFILTER => 'r', FILTER => "QualifierFilter(>=, 'binary:c')"}
    scan 't1', {TIMERANGE => [1000, 2000], REVERSED => true}
    scan 't1', {RAW => true, VERSIONS => 10}
    scan 't1', {FORMATTER => 'toString', MAXLENGTH => 80}
    """
    found = shell.enabled_table(table)
    given = options_of(options)
    read, rows = _Read(shell, given), _row_range(shell, given)
    raw = flag("RAW", given.pop("RAW", False))
    batch = integer("BATCH", given.pop("BATCH", 0))
    shell.ignore(given, _IDLE_KEYS, SCAN_KEYS)
    results = 0
    with closing(
        found.scan_cells(**rows, **read.arguments, versions=read.versions, raw=raw)
    ) as cells:
        shell.out.header("ROW", "COLUMN+CELL")
        for row, row_cells in groupby(cells, attrgetter("row")):
            key = read.format(row)
            for index, cell in enumerate(row_cells):
                shell.out.row(key, f"column={read.column(cell)}, {read.content(cell)}")
                # HBase counts each batch of a row as a row.
                results += index % batch == 0 if batch > 0 else index == 0
    shell.out.footer(results)


@command("dml")
def count(shell: Session, table: Value, options: Value = None) -> Value:
    """Count rows, showing the count at every INTERVAL. It takes scan's options.

    count 't1'
    count 't1', INTERVAL => 100000
    count 't1', {FILTER => "PrefixFilter('r')"}
    """
    found = shell.enabled_table(table)
    given = options_of({"INTERVAL": options} if isinstance(options, int) else options)
    interval = positive("INTERVAL", given.pop("INTERVAL", 1000))
    read, rows = _Read(shell, given), _row_range(shell, given)
    keys = row_keys(shell, found, **rows, **read.arguments)
    if flag("RAW", given.pop("RAW", False)):
        cells = found.scan_cells(**rows, **read.arguments, raw=True)
        keys = (row for row, _ in groupby(cells, attrgetter("row")))
    shell.ignore(given, _IDLE_KEYS, COUNT_KEYS)
    total = 0
    for total, row in enumerate(keys, 1):
        if total % interval == 0:
            shell.out.line(f"Current count: {total}, row: {printable(row)}")
    shell.out.footer(total)
    return total


@command("dml")
def show_filters(shell: Session) -> None:
    """List the filters that FILTER can name.

    show_filters
    """
    names = [name for name in filters.__all__ if name.endswith("Filter")]
    shell.out.line("\n".join(name for name in names if name not in _PYTHON_ONLY))
