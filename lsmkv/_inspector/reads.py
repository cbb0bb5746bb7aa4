"""For the engine view: the path that a read takes, and which MOB values it can still reach."""

from collections.abc import Iterable
from itertools import islice
from typing import Final

from lsmkv._engine.internals import Observer
from lsmkv._inspector.query import Read
from lsmkv._inspector.text import Json, typed
from lsmkv._model import ALL_VERSIONS, Row
from lsmkv.filters import KeyOnlyFilter

_MAX_CELLS: Final = 60


def get(observer: Observer, read: Read) -> Json:
    table = observer.table(read.table)
    row, selection = typed(read.row), read.selection(table)
    path = observer.path(read.table, row, **selection)  # first, or it would find the cache warm
    # To a read, a delete marker is a row like any other. The page tells them apart.
    path["holdings"] = observer.holdings(read.table, row)
    return path | _answer([(row, table.get(row, **selection))])


def scan(observer: Observer, read: Read) -> Json:
    table = observer.table(read.table)
    scan = read.page_scan(table)
    path = observer.path(read.table, **scan) | {"limit": read.limit}
    return path | _answer(table.scan(**scan) if read.answer else ())


def mob_file(observer: Observer, table: str, name: str) -> Json:
    """Each value is `live`, `hidden` from reads though a cell still refers to it, or `dead`."""
    inside, handle = observer.mob_file(table, name), observer.table(table)
    for value in inside["values"]:
        if cell := value["cell"]:
            visible = handle.cells(
                cell["row"], [cell["column"]], versions=ALL_VERSIONS, filter=KeyOnlyFilter()
            )
            timestamps = {each.timestamp for each in visible}
            value["state"] = "live" if cell["timestamp"] in timestamps else "hidden"
        else:
            value["state"] = "dead" if inside["searched"] else None
    return inside


def _answer(rows: Iterable[tuple[bytes, Row]]) -> Json:
    cells = (
        {"row": row, "column": column, "value": value, "size": len(value)}
        for row, data in rows
        for column, value in data.items()
    )
    return {"answer": list(islice(cells, _MAX_CELLS))}
