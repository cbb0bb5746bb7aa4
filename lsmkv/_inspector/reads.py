"""A get or a scan for the page: the path that it took, and what it returned."""

from itertools import islice
from typing import Any, Final, cast

from msgspec import to_builtins

from lsmkv._api import Table
from lsmkv._engine.database import FolderDatabase
from lsmkv._engine.engine import TableSlot
from lsmkv._engine.explain.trace import TracedSlot
from lsmkv._engine.table import FolderTable
from lsmkv._inspector.picture import Json, region_id

SCAN_LIMIT: Final = 20
_MAX_CELLS: Final = 60


def unnoticed(db: FolderDatabase, slot: TableSlot) -> Table:
    """The table, with counters of its own, so that looking changes no figure on the page."""
    return FolderTable(db, cast(TableSlot, TracedSlot(slot)))


def get(table: Table, row: bytes) -> Json:
    path = _path(table.explain(row))  # first, or it would always find the cache warm
    return path | _cells([(row, table.get(row))])


def scan(table: Table, start: bytes, stop: bytes, filter: str) -> Json:
    bounds: dict[str, Any] = {"start": start or None, "stop": stop or None, "limit": SCAN_LIMIT}
    if filter.strip():
        bounds["filter"] = filter
    path = _path(table.explain(**bounds))
    return path | _cells(list(table.scan(**bounds))) | {"limit": SCAN_LIMIT}


def _path(explanation: object) -> Json:
    path: Json = to_builtins(explanation, builtin_types=(bytes,))
    for region in path["regions"]:
        region["id"] = region_id(region["start"])
    return path


def _cells(rows: list[tuple[bytes, dict[bytes, bytes]]]) -> Json:
    cells = (
        {"row": row, "column": column, "value": value, "size": len(value)}
        for row, data in rows
        for column, value in data.items()
    )
    return {"answer": list(islice(cells, _MAX_CELLS))}
