"""MemStores as the views use them: they say when they get a write, and can change regions."""

from collections.abc import Callable, Iterable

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


def gather(into: MemStore, sources: Iterable[MemStore], keep: Callable[[bytes], bool]) -> MemStore:
    """Give a new MemStore some rows of others, no two of which hold the same row."""
    for source in sources:
        if rows := {row: entry for row, entry in source.rows.items() if keep(row)}:
            share = len(rows) / len(source.rows)
            into.first_seq = min(into.first_seq or source.first_seq, source.first_seq)
            into.size += round(share * source.size)
            into.payload += round(share * source.payload)
            into.mob_bytes += round(share * source.mob_bytes)
            for number, end in source.mob_ends.items():
                into.mob_ends[number] = max(end, into.mob_ends.get(number, 0))
            into.rows.update(rows)
    return into
