"""`delete_range` on HBase, made of delete markers.

A folder removes the cells that were written before the call. A marker goes by timestamp instead, so
it also hides later puts whose timestamps are not above its own. To hide as few as possible, a row's
marker gets the timestamp of the row's newest cell. It is never dated in the future, where it would
hide ordinary puts until its time came, so cells dated in the future are deleted one by one.
"""

from contextlib import closing
from itertools import islice
from time import time_ns

from lsmkv._api import Table
from lsmkv._api.backend import CHUNK_ROWS
from lsmkv._model import ALL_VERSIONS, CellType, Mutation, Query
from lsmkv.filters import KeyOnlyFilter


def delete_range(table: Table, low: bytes, high: bytes) -> None:
    with closing(table._scan_cells(Query(low, high, filter=KeyOnlyFilter()))) as scan:
        rows = ((cells[0].row, max(cell.timestamp for cell in cells)) for cells in scan)
        while newest := dict(islice(rows, CHUNK_ROWS)):
            now = time_ns() // 1_000_000
            ahead = {row: timestamp for row, timestamp in newest.items() if timestamp > now}
            table._write(
                [
                    Mutation(row, CellType.DELETE_FAMILY, {}, None if row in ahead else timestamp)
                    for row, timestamp in newest.items()
                ]
            )
            _delete_each_version(table, ahead)


def _delete_each_version(table: Table, newest: dict[bytes, int]) -> None:
    """Delete these rows' versions one by one, up to the timestamp given for each row.

    It takes several rounds, since deleting a version may expose a surplus one.
    """
    while newest:
        times = 0, max(newest.values()) + 1
        query = Query(versions=ALL_VERSIONS, time_range=times, filter=KeyOnlyFilter())
        markers = [
            Mutation(cell.row, CellType.DELETE, {cell.column: b""}, cell.timestamp)
            for cells in table._get_cells(list(newest), query)
            for cell in cells
        ]
        table._write(markers)
        newest = {marker.row: newest[marker.row] for marker in markers}
