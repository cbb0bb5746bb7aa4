"""The entries that a table's stored cells call for. Markers, TTLs and limits play no part."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, Final

from lsmkv._arguments import family_of
from lsmkv._engine.mvcc.cells import PUT, Fragment, Record, Value, history_of
from lsmkv._engine.read.cursor import FIRST_STEP, Cursor
from lsmkv._engine.state.view import Index, TableView
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.batch import (
    Batch,
    Request,
    contested_positions,
    fragments_of,
    merge,
    vectors_of,
)
from lsmkv._engine.storage.store import Store
from lsmkv._index.entries import ROW, covers, entries, few_parts, part, rows_of
from lsmkv._model import LATEST

_MAX_DOUBTFUL: Final = 100_000
_AT_ONCE: Final = 1000


def keys_in(
    store: Store,
    low: bytes = b"",
    high: bytes = b"",
    reverse: bool = False,
    first_step: int = FIRST_STEP,
) -> Iterator[list[bytes]]:
    """An index's entries in a range, some at a time."""
    cursor = Cursor(low, high, first_step, reverse)
    request = Request(store.all_cells(LATEST), 0, reverse, (), False)
    while not cursor.done and not b"" < high <= low:
        (pieces,) = cursor.step([store], [request])
        keys = pieces[0].rows if len(pieces) == 1 else set().union(*[each.rows for each in pieces])
        yield sorted(keys, reverse=reverse)


def stored_fragments(view: TableView, index: Index, row: bytes, point: int) -> list[Fragment]:
    stores = view.region_of(row).stores
    fragments = []
    for position in index.positions:
        fragments += stores[position].find(row, stores[position].all_cells(point))
    return fragments


def stored_values(
    fragments: Sequence[Fragment], columns: Sequence[bytes], point: int
) -> list[Iterable[Value]]:
    """Each column's stored values, which are read as they are used."""
    found = dict(history_of(fragments, sorted(columns), point).columns)
    return [(v.value for v in found.get(column, ()) if v.kind == PUT) for column in columns]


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
        return self._parts(stored_fragments(self._view, self._index, row, self._point))

    def for_row(self, row: bytes) -> Iterator[bytes]:
        fragments = stored_fragments(self._view, self._index, row, self._point)
        return chain.from_iterable(self._entries(row, fragments))

    def for_table(self) -> Iterator[list[bytes]]:
        """Some rows' entries at a time, in the order of the rows."""
        for batch in self._batches():
            vectors: list[Any] = vectors_of(batch.entries, batch.shape, self._index.columns)
            rows: list[Any] = list(zip(*vectors))
            for at in contested_positions(batch):
                rows[at] = (None,)
            keys = []
            for row, values, entry in zip(batch.rows, rows, batch.entries):
                if type(entry) is Record and set(map(type, values)) == {bytes}:
                    keys.append(b"".join([*map(part, values), ROW, row]))
                    continue
                for more in self._entries(row, fragments_of(entry, self._point)):
                    keys += more
                    if len(keys) >= _AT_ONCE:
                        yield keys
                        keys = []
            yield keys

    def _entries(self, row: bytes, fragments: Sequence[Fragment]) -> Iterator[list[bytes]]:
        """One row's, some at a time, since a column may have any number of versions."""
        columns = self._index.columns
        first, *others = map(
            self._each_part, columns, stored_values(fragments, columns, self._point)
        )
        later = list(map(few_parts, others))
        while parts := set(islice(first, _AT_ONCE)):
            yield entries(row, [parts, *later])

    def _batches(self) -> Iterator[Batch]:
        for region in self._view.regions:
            sources: list[Iterator[Batch]] = []
            for store in map(region.stores.__getitem__, self._index.positions):
                window = store.all_cells(self._point)
                sources += [each.batches(window) for each in store.memstores]
                sources += [each.batches(window) for each in store.files]
            yield from merge(sources)

    def _parts(self, fragments: Sequence[Fragment]) -> list[set[bytes]]:
        columns = self._index.columns
        stored = stored_values(fragments, columns, self._point)
        return list(map(set, map(self._each_part, columns, stored)))

    def _each_part(self, column: bytes, values: Iterable[Value]) -> Iterator[bytes]:
        return (part(self._loaded(column, value)) for value in values)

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
    window = store.all_cells(LATEST)
    doubtful = (
        row
        for keys in deriver.for_table()
        for row in dict.fromkeys(rows_of(key for key in keys if not store.find(key, window)))
    )
    # These rows lack the entries that a build would give them, but may have others, such as
    # wildcards, that cover them as well.
    while theirs := {row: list[bytes]() for row in islice(doubtful, _MAX_DOUBTFUL)}:
        for keys in keys_in(store):
            for key, row in zip(keys, rows_of(keys)):
                if row in theirs:
                    theirs[row].append(key)
        yield from (row for row, keys in theirs.items() if not covers(keys, deriver.stored(row)))
