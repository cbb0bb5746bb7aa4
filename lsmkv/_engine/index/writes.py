"""The edits that keep indexes in step with a write. The caller holds the write lock."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import filterfalse, islice, takewhile
from typing import Final, cast

from lsmkv._engine.index.stored import stored_fragments, stored_values
from lsmkv._engine.mvcc.cells import encode, shape_of
from lsmkv._engine.state.view import Index, TableView
from lsmkv._engine.storage.wal import Edit, Shapes
from lsmkv._index.entries import ROW, WILDCARD, Parts, new_entries, part
from lsmkv._model import LATEST, Row

# Every entry has this one cell and this one stamp, so an index's files may merge in any order.
SHAPE: Final = shape_of((b"e:",))
VALUES: Final = encode([b""])
STAMP: Final = 1

# A write looks through this many stored versions of a column. One with more gets a wildcard.
_MAX_VERSIONS: Final = 32


def index_edits(view: TableView, puts: Sequence[tuple[bytes, Row]]) -> list[Edit]:
    """The index entries for the puts of one log record."""
    edits: list[Edit] = []
    for index in view.indexes:
        columns, store = index.columns, index.store
        keys: list[bytes] = []
        earlier: dict[bytes, list[Row]] = {}  # in this record, by row
        for row, cells in puts:
            if len(columns) == 1:
                if columns[0] in cells:
                    keys.append(part(cells[columns[0]]) + ROW + row)
            elif not cells.keys().isdisjoint(columns):
                keys += _combinations(view, index, row, cells, earlier.setdefault(row, []))
        # An entry that the MemStore holds need not be logged again. It is earlier in the log, so no
        # crash keeps this write without it.
        if keys := [*filterfalse(store.memstore.rows.__contains__, dict.fromkeys(keys))]:
            edits.append(Edit(_shapes_for(store.family.id), STAMP, keys, [[VALUES] * len(keys)]))
    return edits


@lru_cache(256)
def _shapes_for(family: int) -> Shapes:
    return Shapes([(family, SHAPE)])


def _combinations(
    view: TableView, index: Index, row: bytes, cells: Row, earlier: list[Row]
) -> list[bytes]:
    """The entries that a put adds to an index on several columns.

    A new value may come to be seen beside any stored version of the other columns.
    """
    columns = index.columns
    if len(earlier) == _MAX_VERSIONS:
        return [WILDCARD + ROW + row]
    fragments = stored_fragments(view, index, row, LATEST)
    earlier.append(cells)
    if not fragments and len(earlier) == 1:  # a new row has one combination
        head = b"".join([part(cells[column]) for column in takewhile(cells.__contains__, columns)])
        return [head + ROW + row] if head else []
    stored: list[Parts] = []
    for column, found in zip(columns, stored_values(fragments, columns, LATEST)):
        values = [
            *islice(found, _MAX_VERSIONS),
            *[put[column] for put in earlier[:-1] if column in put],
        ]
        # A MOB value counts as unknown: a write must not wait for a disk or for cold storage.
        known = len(values) < _MAX_VERSIONS and tuple not in map(type, values)
        stored.append(set(map(part, cast(list[bytes], values))) if known else None)
    return new_entries(row, stored, [part(cells[c]) if c in cells else None for c in columns])
