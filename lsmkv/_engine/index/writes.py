"""The edits that keep indexes in step with a write. The caller holds the write lock."""

from collections.abc import Sequence
from itertools import filterfalse
from typing import Final, cast

from lsmkv._engine.index.stored import fragments_of, values_of
from lsmkv._engine.mvcc.cells import PUT, Plain, decode_values, encode
from lsmkv._engine.state.view import Index, TableView
from lsmkv._engine.storage.wal import Edit
from lsmkv._index.entries import ROW, WILDCARD, Parts, new_entries, part
from lsmkv._model import LATEST, Row

# Every entry has this one cell and this one stamp, so an index's files may merge in any order.
CELL: Final = encode({b"e:": b""})
STAMP: Final = 1

_MAX_VERSIONS: Final = 32  # that a write looks through; a busier column gets a wildcard
_MAX_DOUBLINGS: Final = 4


def index_edits(view: TableView, puts: Sequence[tuple[bytes, Row]]) -> list[Edit]:
    """For one log record's puts."""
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
        # What the MemStore holds is earlier in the log, so no crash keeps this write without it.
        if keys := [*filterfalse(store.memstore.rows.__contains__, dict.fromkeys(keys))]:
            edits.append((store.family.id, PUT, STAMP, 0, False, keys, [CELL] * len(keys)))
    return edits


def _combinations(
    view: TableView, index: Index, row: bytes, cells: Row, earlier: list[Row]
) -> list[bytes]:
    """A new value may come to be seen beside any stored version of the other columns."""
    columns = index.columns
    if len(earlier) == _MAX_VERSIONS:
        return [WILDCARD + ROW + row]
    pieces = [*fragments_of(view, index, row, LATEST), *earlier]
    earlier.append(cells)
    if not pieces:  # the shortcut for a new row
        head = b""
        for column in columns:
            if column not in cells:
                break
            head += part(cells[column])
        return [head + ROW + row] if head else []
    if len(pieces) == 1 and type(pieces[0]) is Plain and len(columns) <= _MAX_DOUBLINGS:
        # The shortcut for a row that is a single put of all the columns.
        old = decode_values(pieces[0].encoded)
        heads = [b""]
        for column in columns:
            if type(value := old.get(column)) is not bytes:
                break
            was, now = part(value), part(cells.get(column, value))
            heads = [h + each for h in heads for each in ((was,) if was == now else (was, now))]
        else:
            return [head + ROW + row for head in heads[1:]]  # the first is the row as it was
    stored: list[Parts] = [
        # A MOB value counts as unknown: a write must not wait for a disk or for cold storage.
        None
        if len(values) >= _MAX_VERSIONS or tuple in map(type, values)
        else set(map(part, cast(list[bytes], values)))
        for values in values_of(pieces, columns, LATEST, _MAX_VERSIONS)
    ]
    return new_entries(row, stored, [part(cells[c]) if c in cells else None for c in columns])
