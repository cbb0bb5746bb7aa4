"""ORDER BY with LIMIT through an index: finds a few rows among which the first ones must be.

Entries are read in order. One counts only if its row passes the filter and still has the entry's
values, since an index keeps those of old versions too. When enough have counted and their ties have
been read, no later entry's row can come first. The rows found are then sorted by DuckDB, like any.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import Final, NamedTuple

from lsmkv._api import Table
from lsmkv._arguments import prefix_end, selection
from lsmkv._index.entries import END, ROW, VALUE_BYTES, WILDCARD, part
from lsmkv._model import Query, Row
from lsmkv._sql.catalog import Column, Definition
from lsmkv._sql.conditions import Test
from lsmkv._sql.pushdown import Access, is_point
from lsmkv._sql.types.numbers import Floating
from lsmkv.filters._ranges import EVERYTHING, Range, contains

_MOST_ROWS: Final = 100_000
_PATIENCE: Final = 100  # entries for each row wanted, before a scan of the table looks cheaper


class Key(NamedTuple):
    """One key of an ORDER BY."""

    column: Column
    descending: bool
    nulls_first: bool


class Route(NamedTuple):
    name: str  # of the index
    span: Range  # of its entries
    prefix: bytes  # that they all have, for the columns that the condition fixes
    columns: list[tuple[Column, bytes]]  # that follow, in the order wanted, each with its cell
    descending: bool


def route(
    table: Table, definition: Definition, access: Access, order: Sequence[Key], hint: str | None
) -> Route | str:
    """The way through an index, or the reason that there is none."""
    condition = access.condition
    members = [condition] if isinstance(condition, Test) or not condition.all else condition.members
    tests = {test.column: test for test in members if isinstance(test, Test) and not test.null}
    equal = {c: t.ranges[0][0] for c, t in tests.items() if [*map(is_point, t.ranges)] == [True]}
    order = [key for key in order if key.column not in equal]
    if not order:
        return "the rows are equal in the columns of ORDER BY"
    first = order[0]
    serving = []
    for name, cells in table.indexes().items():
        columns = list(zip(definition.indexed(cells), cells))
        prefix = b""
        while columns and columns[0][0] in equal:
            prefix += part(equal[columns.pop(0)[0]])
        if hint in (None, name) and columns and columns[0][0] is first.column:
            serving.append((len(cells) - len(columns), name, prefix, columns))
    if not serving:
        return f"no index starts with {first.column.name}, after any columns that = fixes"
    # The more of an index's columns are fixed, the fewer of its entries the filter rejects.
    _, name, prefix, columns = max(serving, key=itemgetter(0))
    if not access.exact:
        return "a part of the condition is left to DuckDB"
    if first.nulls_first and first.column.cell and first.column not in tests:
        return "NULLS FIRST asks for rows that an index lacks"
    if access.ranges != [EVERYTHING] and not prefix and hint is None:
        return "the key range is likely to be narrower"
    count = 1
    for (column, _), key in zip(columns[1:], order[1:]):
        if key != (column, first.descending, False):
            break
        count += 1
    low, high = prefix + END, prefix_end(prefix)
    if test := tests.get(first.column):
        least, most = test.ranges[0][0], test.ranges[-1][1]
        low = prefix + part(least)
        high = prefix_end(prefix + part(most)) if most else high
    return Route(name, (low, high), prefix, columns[:count], first.descending)


def first_rows(
    table: Table, definition: Definition, access: Access, way: Route, count: int
) -> list[bytes] | None:
    """Keys that include those of the first `count` rows. None if the table must be scanned."""
    if count > _MOST_ROWS:
        return None
    cells = [cell for _, cell in way.columns]
    query = Query(columns=selection(cells), filter=access.filter)
    salt = bool(definition.format.buckets)
    entries = _entries(table, way.name, way.span, way.descending)
    rows: set[bytes] = set()
    counted: set[bytes] = set()
    last: list[bytes] | None = None  # the values that tie with the last row wanted, as far as known
    for seen, (head, row, data) in enumerate(_with_rows(table, entries, query, count + 16)):
        if last is not None and not head.startswith(way.prefix + b"".join(last)):
            break
        if seen > _PATIENCE * (count + 16):
            return None
        if data and contains(access.ranges, row[salt:]):
            rows.add(row)
            values = [data[cell] for cell in cells if cell in data]
            current = head.startswith(way.prefix + b"".join(map(part, values)))
            if last is None and current and len(values) == len(cells):
                counted.add(row)
                if len(counted) >= count and not (last := _ties(way, values)):
                    return None
    if last is None:  # the rest have NULL there, which only the table can show
        return None
    # A wildcard entry stands for any values from its place on.
    heads = [way.prefix[:at] for at in range(len(way.prefix) + 1) if way.prefix[:at].endswith(END)]
    heads += [b"", *(way.prefix + b"".join(last[:at]) for at in range(1, len(last)))]
    for head in heads:
        rows.update(
            row for _, row in _entries(table, way.name, (head + WILDCARD, head + END), False)
        )
    return sorted(row for row in rows if contains(access.ranges, row[salt:]))


def _ties(way: Route, values: list[bytes]) -> list[bytes]:
    """The leading parts of an entry that settle its row's place among other entries' rows."""
    parts: list[bytes] = []
    for (column, _), value in zip(way.columns, values):
        if isinstance(column.type, Floating) and column.type.decode(value) == 0:
            # The two zeros are equal, and their entries lie apart.
            return parts
        parts.append(part(value))
        if len(value) >= VALUE_BYTES:  # it was cut, so the next column's order says nothing
            break
    return parts


def _entries(table: Table, index: str, span: Range, reverse: bool) -> Iterator[tuple[bytes, bytes]]:
    (low, high), size = span, 64
    while keys := table._index_entries(index, low, high, reverse, size):
        for key in keys:
            head, _, row = key.partition(ROW)
            yield head, row
        low, high = (low, keys[-1]) if reverse else (keys[-1] + b"\0", high)
        size = min(4 * size, 4096)


def _with_rows(
    table: Table, entries: Iterator[tuple[bytes, bytes]], query: Query, size: int
) -> Iterator[tuple[bytes, bytes, Row]]:
    while some := list(islice(entries, min(size, 1000))):
        for (head, row), data in zip(some, table._get([row for _, row in some], query)):
            yield head, row, data
