"""The entries that a table's stored cells call for. Markers, TTLs and limits play no part."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Final, TypeAlias

from lsmkv._arguments import family_of
from lsmkv._engine.mvcc.cells import PUT, Fragment, Plain, Value, decode_values
from lsmkv._engine.state.view import Index, TableView
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.merge import Run, merge, stack
from lsmkv._index.entries import ROW, covers, entries, part, rows_of
from lsmkv._model import LATEST, Row

_RUN: Final = 512
_MAX_DOUBTFUL: Final = 100_000

# A fragment, one put's values (perhaps encoded), or nothing.
_Piece: TypeAlias = Fragment | Row | bytes | None


def fragments_of(view: TableView, index: Index, row: bytes, point: int) -> list[Fragment]:
    stores = view.region_of(row).stores
    fragments = []
    for position in index.positions:
        fragments += stores[position].find(row, point)
    return fragments


def values_of(
    pieces: Iterable[_Piece], columns: Sequence[bytes], point: int, most: int | None = None
) -> list[list[Value]]:
    """Each column's stored values. With `most`, only so many of each piece's."""
    found: dict[bytes, list[Value]] = {column: [] for column in columns}
    for piece in pieces:
        values: Mapping[bytes, Value]
        if isinstance(piece, Plain):
            values = decode_values(piece.encoded)
        elif isinstance(piece, bytes):
            values = decode_values(piece)
        elif isinstance(piece, dict):
            values = piece
        else:
            for column, versions in piece.history(sorted(columns), point).items() if piece else ():
                if column in found:
                    found[column] += islice((v[5] for v in versions if v[1] == PUT), most)
            continue
        for column in columns:
            if column in values:
                found[column].append(values[column])
    return list(found.values())


class NotLocalError(Exception):
    """An indexed value is in cold storage, and the work may send no request."""


class Deriver:
    """Derives one index's entries from one view of its table. It reads indexed MOB values.

    With `local_only` it raises rather than send a request to cold storage.
    """

    def __init__(self, view: TableView, index: Index, point: int, local_only: bool = False) -> None:
        self._local_only = local_only
        self._view = view
        self._index = index
        self._point = point

    def stored(self, row: bytes) -> list[set[bytes]]:
        return self._parts(fragments_of(self._view, self._index, row, self._point))

    def for_row(self, row: bytes) -> list[bytes]:
        return entries(row, self.stored(row))

    def for_table(self) -> Iterator[list[bytes]]:
        """Some rows' entries at a time, in the order of the rows."""
        columns = self._index.columns
        for rows, items in self._runs():
            keys = []
            for row, item in zip(rows, items):
                if type(item) is Plain:  # the shortcut: one put, with every value in it
                    values: Any = decode_values(item.encoded)
                    try:
                        keys.append(b"".join([*[part(values[c]) for c in columns], ROW, row]))
                        continue
                    except (KeyError, AttributeError):  # a column is missing, or in a MOB file
                        pass
                keys += entries(row, self._parts(item if isinstance(item, list) else [item]))
            yield keys

    def _runs(self) -> Iterator[Run[Any]]:
        for region in self._view.regions:
            sources: list[Iterator[Run[Any]]] = []
            for store in map(region.stores.__getitem__, self._index.positions):
                sources += [m.runs(b"", b"", False, self._point, _RUN) for m in store.memstores]
                sources += [file.fragments() for file in store.files]
            yield from merge(sources, False, stack)

    def _parts(self, pieces: Iterable[_Piece]) -> list[set[bytes]]:
        columns = self._index.columns
        return [
            {part(self._loaded(column, value)) for value in values}
            for column, values in zip(columns, values_of(pieces, columns, self._point))
        ]

    def _loaded(self, column: bytes, value: Value) -> bytes:
        if isinstance(value, bytes):
            return value
        if self._local_only and self._view.meta.mobs[value[0]].cold:
            raise NotLocalError
        return mob.load(
            self._view.mobs[value[0]], value, self._view.families[family_of(column)].counters
        )


def uncovered_rows(view: TableView, index: Index, point: int) -> Iterator[bytes]:
    """The rows that a scan through the index could miss. There should be none."""
    deriver, store = Deriver(view, index, point), index.store
    doubtful = (
        row
        for keys in deriver.for_table()
        for row in dict.fromkeys(rows_of(key for key in keys if not store.find(key, LATEST)))
    )
    # These lack the entries that a build would give them, but may have others that do as well.
    while theirs := {row: list[bytes]() for row in islice(doubtful, _MAX_DOUBTFUL)}:
        for keys, _ in store.runs(b"", b"", False, LATEST, _RUN):
            for key, row in zip(keys, rows_of(keys)):
                if row in theirs:
                    theirs[row].append(key)
        yield from (row for row, keys in theirs.items() if not covers(keys, deriver.stored(row)))
