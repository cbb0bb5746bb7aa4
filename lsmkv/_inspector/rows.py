"""Tables, pages of rows, and pages of one row's columns.

A read here first fetches only keys and sizes, and then the values that are small enough to show.
So a page costs the same whether its rows hold bytes or videos.
"""

from collections.abc import Iterable
from contextlib import closing, suppress
from itertools import groupby, islice
from operator import attrgetter
from typing import Final

from msgspec.structs import asdict

from lsmkv._api import Table
from lsmkv._engine.internals import Observer
from lsmkv._inspector import values
from lsmkv._inspector.columns import Columns
from lsmkv._inspector.query import Read
from lsmkv._inspector.text import Json, cut, spelled, told_apart, typed
from lsmkv._model import ALL_VERSIONS, Cell
from lsmkv._schema import FOREVER, FamilySchema
from lsmkv.filters import ColumnPaginationFilter, Filter, TimestampsFilter

GRID_COLUMNS: Final = 30
ROW_COLUMNS: Final = 100
_MAX_ROWS: Final = 500
_SMALL: Final = 4096  # bytes of a value that is fetched whole; of a larger one, only the head
_HEAD: Final = 512
_SAMPLED: Final = 10  # rows and columns, to say in the overview what a table holds
_LONG_KEY: Final = 40  # characters
_PREVIEW: Final = 200


def tables(observer: Observer) -> Json:
    db = observer.db
    described = [_table(observer.table(name)) for name in db.tables() if db.is_table_enabled(name)]
    disabled = [name for name in db.tables() if not db.is_table_enabled(name)]
    return {"tables": described, "disabled": disabled}


def _table(table: Table) -> Json:
    stats, plain = table.stats(), asdict(FamilySchema())
    first_rows = table.scan(limit=_SAMPLED, filter=_sized(None, _SAMPLED + 1))
    met = sorted({column for _, data in first_rows for column in data})
    return {
        "name": table.name,
        "stored": stats["store_file_size"] + stats["mob_size"],
        "unflushed": stats["memstore_size"],
        "regions": len(stats["regions"]),
        "families": {
            name: {k: v for k, v in asdict(schema).items() if v not in (plain[k], FOREVER)}
            for name, schema in table.families().items()
        },
        "indexes": {name: index["columns"] for name, index in stats["indexes"].items()},
        "columns": met[:_SAMPLED],
        "moreColumns": len(met) > _SAMPLED,
        "types": Columns(table).declared(),
    }


def count(observer: Observer, read: Read) -> Json:
    table = observer.table(read.table)
    return {"count": table.count(**read.whole_scan(table))}


def page(observer: Observer, read: Read) -> Json:
    """Up to `read.limit` rows in key order, with the first columns that any of them has."""
    if not 0 < read.limit <= _MAX_ROWS:
        raise ValueError(f"a page has 1 to {_MAX_ROWS} rows")
    table = observer.table(read.table)
    types = Columns(table)
    scan = read.page_scan(table)
    scan.update(limit=read.limit + 1, filter=_sized(scan["filter"], 2 * GRID_COLUMNS))
    with closing(table.scan_cells(**scan, versions=1)) as cells:
        found = [
            (key, list(islice(filter(types.shows, row), GRID_COLUMNS + 1)))
            for key, row in groupby(cells, attrgetter("row"))
        ]
    more, found = len(found) > read.limit, sorted(found[: read.limit])
    names = types.ordered(sorted({cell.column for _, row in found for cell in row})[:GRID_COLUMNS])
    rows = []
    for (key, row), parts in zip(found, _key_labels([key for key, _ in found], types)):
        previews = _previews(table, [cell for cell in row if cell.column in names], types)
        cells_shown = [previews.get(name) for name in names]
        wide = any(cell.column not in names for cell in row)
        rows.append({"row": spelled(key), "parts": parts, "cells": cells_shown, "wide": wide})
    return {
        "keyColumns": types.of_key(),
        "columns": [types.heading(name) for name in names],
        "rows": rows,
        "earlier": more if read.backwards else bool(read.after),
        "later": bool(read.before) if read.backwards else more,
    }


def _sized(given: Filter | None, columns: int) -> Filter:
    """A filter that gives the values' sizes, for the first `columns` columns if `given` is None.

    Beside another filter, a limit on columns could hide the very one that the other tests.
    """
    return (ColumnPaginationFilter(columns, 0) if given is None else given) & values.SIZES


def _key_labels(keys: list[bytes], types: Columns) -> list[list[tuple[str, str]]]:
    labels = [types.key_parts(key) for key in keys]
    firsts = told_apart([parts[0][1] for parts in labels])
    for parts, (shared, rest) in zip(labels, firsts):
        if len(parts) == 1 and len(parts[0][1]) > _LONG_KEY and not types.of_key():
            parts[:] = [("shared", shared), (parts[0][0], rest)][not shared :]
    return labels


def row(observer: Observer, name: str, key: str, offset: int) -> Json:
    """One page of a row's columns."""
    table, row_key = observer.table(name), typed(key)
    types = Columns(table)
    wanted = ColumnPaginationFilter(ROW_COLUMNS + 1, offset) & values.SIZES
    cells = table.cells(row_key, versions=1, filter=wanted)
    listed = [cell for cell in cells[:ROW_COLUMNS] if types.shows(cell)]
    previews = _previews(table, listed, types)
    return {
        "row": spelled(row_key),
        "hex": row_key.hex(),
        "parts": types.key_parts(row_key),
        "keyColumns": types.of_key(),
        "offset": offset,
        "pageSize": ROW_COLUMNS,
        "exists": bool(cells),
        "more": len(cells) > ROW_COLUMNS,
        "cells": [types.heading(column) | previews[column] for column in types.ordered(previews)],
    }


def _previews(table: Table, cells: Iterable[Cell], types: Columns) -> dict[bytes, Json]:
    """A preview of each column, given one row's cells as read through `values.SIZES`."""
    cells = list(cells)
    heads = {}
    if small := [cell for cell in cells if 0 < values.size_of(cell) <= _SMALL]:
        # The version that a filter has passed need not be the newest.
        versions = TimestampsFilter(*{cell.timestamp for cell in small})
        columns = [cell.column for cell in small]
        fetched = table.cells(small[0].row, columns, versions=ALL_VERSIONS, filter=versions)
        heads = {(cell.column, cell.timestamp): cell.value for cell in fetched}
    previews = {}
    for cell in cells:
        size = values.size_of(cell)
        head = (
            _head(table, cell) if size > _SMALL else heads.get((cell.column, cell.timestamp), b"")
        )
        kind, text = types.reading(cell.column, head, size)
        previews[cell.column] = {
            "kind": kind,
            "text": cut(text, _PREVIEW),
            "size": size,
            "timestamp": str(cell.timestamp),
            "url": values.url_of(table, cell) if kind == "picture" else None,
        }
    return previews


def _head(table: Table, cell: Cell) -> bytes:
    """The first bytes of a large value.

    They are left out if the value has been replaced, or may have to come from cold storage.
    """
    if table.families()[cell.column.partition(b":")[0].decode()].cold_storage is None:
        with suppress(KeyError), table.open_value(cell.row, cell.column) as file:
            head = file.read(_HEAD)
            return head if file.seek(0, 2) == values.size_of(cell) else b""
    return b""
