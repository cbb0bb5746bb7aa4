"""The index entries that a load's rows call for."""

from collections.abc import Callable, Iterable, Iterator
from typing import Final

from lsmkv._arguments import family_of
from lsmkv._engine.bulk.sorting import Writes
from lsmkv._engine.index.stored import Deriver
from lsmkv._engine.mvcc.cells import PUT, MobRef, decode_tuple
from lsmkv._engine.state.view import Index, TableView
from lsmkv._index.entries import entries, part

_MAX_PARTS: Final = 1000  # of one row's values that are held, in an index on one column


def entries_for(
    pieces: Iterable[Writes],
    view: TableView,
    index: Index,
    point: int,
    read: Callable[[MobRef], bytes],
) -> Iterator[list[bytes]]:
    """The entries, for some rows at a time.

    In an index on several columns they depend on what `view` stores, since a new value may come to
    be seen beside any stored version of the other columns.
    """
    stores = [region.stores[at] for region in view.regions for at in index.positions]
    combines = len(index.columns) > 1 and any(s.files or s.is_dirty for s in stores)
    stored = Deriver(view, index, point).stored
    row, loaded = b"", list[set[bytes]]()

    def of_row() -> list[bytes]:
        if not any(loaded):
            return []
        return entries(row, list(map(set.union, loaded, stored(row))) if combines else loaded)

    for piece in pieces:
        keys: list[bytes] = []
        vectors = [_parts(piece, column, read) for column in index.columns]
        for key, parts in zip(piece.rows, zip(*vectors)):
            if key != row or (len(loaded) == 1 and len(loaded[0]) >= _MAX_PARTS):
                keys += of_row()
                row, loaded = key, [set() for _ in parts]
            for known, each in zip(loaded, parts):
                if each:
                    known.add(each)
        yield keys
    yield of_row()


def _parts(writes: Writes, column: bytes, read: Callable[[MobRef], bytes]) -> list[bytes]:
    """The `part` of each write's value in a column, or nothing."""
    family, parts = family_of(column), [b""] * len(writes.rows)
    shapes = writes.shapes.get(family, [])
    positions = {
        shape: shape.columns.index(column)
        for shape in set(shapes)
        if shape and shape.kind == PUT and column in shape.columns
    }
    for at, shape in enumerate(shapes):
        if shape and shape in positions:
            value = decode_tuple(writes.values[family][at])[positions[shape]]
            parts[at] = part(value if isinstance(value, bytes) else read(value))
    return parts
