"""MemStores as the views use them: they say when they get a write, and each has a range of rows."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import repeat

from lsmkv._engine.mvcc.cells import Record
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
    splits: list[bytes], rows: Sequence[bytes], records: Sequence[Record]
) -> Iterator[tuple[int, Sequence[bytes], Sequence[Record]]]:
    """Each region's position, with its rows and their records in the order given."""
    if not splits:
        yield 0, rows, records
        return
    places = [*map(bisect_right, repeat(splits), rows)]
    in_order = picker(sorted(range(len(rows)), key=places.__getitem__))
    places, rows, records = in_order(places), in_order(rows), in_order(records)
    start = 0
    while start < len(rows):
        stop = bisect_right(places, places[start], start)
        yield places[start], rows[start:stop], records[start:stop]
        start = stop
