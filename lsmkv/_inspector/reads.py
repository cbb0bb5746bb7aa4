"""A get or a scan for the page: the path that it took, and what it returned."""

from itertools import islice
from typing import Any, Final

from lsmkv._engine.internals import Observer
from lsmkv._inspector.text import Json, unescaped

SCAN_LIMIT: Final = 20
_MAX_CELLS: Final = 60


def get(observer: Observer, table: str, row: bytes) -> Json:
    path = observer.path(table, row)  # first, or it would always find the cache warm
    return path | _cells([(row, observer.table(table).get(row))])


def scan(observer: Observer, table: str, start: bytes, stop: bytes, filter: str) -> Json:
    bounds: dict[str, Any] = {"start": start or None, "stop": stop or None, "limit": SCAN_LIMIT}
    if filter.strip():
        bounds["filter"] = unescaped(filter)
    path = observer.path(table, **bounds)
    return path | _cells(list(observer.table(table).scan(**bounds))) | {"limit": SCAN_LIMIT}


def _cells(rows: list[tuple[bytes, dict[bytes, bytes]]]) -> Json:
    cells = (
        {"row": row, "column": column, "value": value, "size": len(value)}
        for row, data in rows
        for column, value in data.items()
    )
    return {"answer": list(islice(cells, _MAX_CELLS))}
