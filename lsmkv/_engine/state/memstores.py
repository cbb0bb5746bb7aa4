"""MemStores as the views use them: they say when they get a write, and each has a range of rows."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import Any

from lsmkv._engine.state.view import Region, TableView
from lsmkv._engine.storage.batch import picker
from lsmkv._engine.storage.memstore import MemStore
from lsmkv._engine.storage.store import StoreKey


class WatchedMemStore(MemStore):
    """Its first write puts its store among the `dirty`, so a flush need not look at the others."""

    def __init__(self, key: StoreKey, dirty: dict[StoreKey, None]) -> None:
        self._key, self._dirty = key, dirty
        super().__init__()

    @property
    def first_seq(self) -> int:
        return self._first_seq

    @first_seq.setter
    def first_seq(self, seq: int) -> None:
        if seq:
            self._dirty[self._key] = None
        self._first_seq = seq


def by_region(
    view: TableView, rows: Sequence[bytes]
) -> Iterator[tuple[Region, Sequence[bytes], Callable[[Any], Any]]]:
    """Each region's rows in the order given, and a function that picks the same from a list."""
    if not view.splits:
        yield view.regions[0], rows, lambda items: items
        return
    places = [*map(bisect_right, repeat(view.splits), rows)]
    order = sorted(range(len(rows)), key=places.__getitem__)
    start = 0
    while start < len(rows):
        place = places[order[start]]
        stop = bisect_right(order, place, start, key=places.__getitem__)
        pick = picker(order[start:stop])
        yield view.regions[place], pick(rows), pick
        start = stop
