"""A get or a scan for the page: the path that it took, and what it returned."""

from itertools import islice
from typing import Any, Final

from msgspec import to_builtins

from lsmkv._api import Table
from lsmkv._inspector.picture import Json, region_id
from lsmkv._inspector.text import unescaped

SCAN_LIMIT: Final = 20
_MAX_CELLS: Final = 60


def get(table: Table, row: bytes) -> Json:
    path = _path(table.explain(row))  # first, or it would always find the cache warm
    return path | _cells([(row, table.get(row))])


def scan(table: Table, start: bytes, stop: bytes, filter: str) -> Json:
    bounds: dict[str, Any] = {"start": start or None, "stop": stop or None, "limit": SCAN_LIMIT}
    if filter.strip():
        bounds["filter"] = unescaped(filter)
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
