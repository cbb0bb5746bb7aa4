"""The edits that keep indexes in step with a write. The caller holds the write lock."""

from collections.abc import Iterable, Sequence
from typing import Final

from lsmkv._engine.cells import PUT, encode
from lsmkv._engine.index.stored import fragments_of, values_of
from lsmkv._engine.view import Index, TableView
from lsmkv._engine.wal import Edit
from lsmkv._index.entries import ROW, Parts, new_entries, part
from lsmkv._model import LATEST, Row

# Every entry has this one cell and this one stamp, so an index's files may merge in any order.
CELL: Final = encode({b"e:": b""})
STAMP: Final = 1

_MAX_VERSIONS: Final = 32  # that a write looks through; a busier column gets a wildcard


def index_edits(view: TableView, puts: Sequence[tuple[bytes, Row]]) -> list[Edit]:
    """For one log record's puts."""
    edits: list[Edit] = []
    for index in view.indexes:
        if len(index.columns) == 1:
            (column,) = index.columns
            keys = [part(cells[column]) + ROW + row for row, cells in puts if column in cells]
        else:
            keys = _combinations(view, index, puts)
        # What the MemStore holds is earlier in the log, so no crash keeps this write without it.
        held = index.store.memstore.rows
        if keys := [key for key in dict.fromkeys(keys) if key not in held]:
            edits.append((index.store.family.id, PUT, STAMP, 0, False, keys, [CELL] * len(keys)))
    return edits


def _combinations(view: TableView, index: Index, puts: Iterable[tuple[bytes, Row]]) -> list[bytes]:
    """A new value may come to be seen beside any stored version of the other columns."""
    written: dict[bytes, list[set[bytes]]] = {}
    for row, cells in puts:
        for at, column in enumerate(index.columns):
            if column in cells:
                if row not in written:
                    written[row] = [set() for _ in index.columns]
                written[row][at].add(part(cells[column]))
    return [
        key
        for row, parts in written.items()
        for key in new_entries(row, _stored(view, index, row), parts)
    ]


def _stored(view: TableView, index: Index, row: bytes) -> list[Parts]:
    """A MOB value counts as unknown: a write must not wait for a disk or for cold storage."""
    fragments = fragments_of(view, index, row, LATEST)
    return [
        None
        if len(values) >= _MAX_VERSIONS or tuple in map(type, values)
        else {part(value) for value in values if isinstance(value, bytes)}
        for values in values_of(fragments, index.columns, LATEST, _MAX_VERSIONS)
    ]
