"""Frees flushed MemStores a piece at a time, on the thread that flushed them.

Otherwise whichever thread last held one, perhaps a reader, would free all its rows in one step,
and keep the GIL throughout. This relies on a MemStore's rows being used only through the MemStore.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Final
from weakref import ref

from lsmkv._engine.storage.memstore import MemStore
from lsmkv._engine.storage.store import Store
from lsmkv._engine.system.pacing import Pacer

_PIECE: Final = 512  # rows


class Deallocator:
    """For one thread."""

    def __init__(self) -> None:
        self._kept: dict[ref[MemStore], dict[bytes, Any]] = {}

    def keep(self, memstore: MemStore) -> None:
        """Its rows will outlive it, until the next `free`."""
        if len(memstore.rows) > _PIECE:
            self._kept[ref(memstore)] = memstore.rows

    def keep_all(self, stores: Iterable[Store]) -> None:
        for store in stores:
            for memstore in store.memstores:
                self.keep(memstore)

    def free(self) -> None:
        for owner in [owner for owner in self._kept if owner() is None]:
            rows, pacer = self._kept.pop(owner), Pacer()
            while len(rows) > _PIECE:
                with suppress(KeyError):  # another thread may be freeing the same rows
                    for _ in range(_PIECE):
                        rows.popitem()
                pacer.give_way()
