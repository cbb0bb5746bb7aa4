"""Deleting a range of rows, at a cost that does not follow their number.

The stores give up their claims on that range of their files, as the daughters of a split do, and
compactions later return the space. No marker is written, so reads have nothing to step over.
"""

from functools import partial
from typing import Final

from msgspec.structs import replace

from lsmkv._engine.compaction.flush import Omission, flush
from lsmkv._engine.compaction.split import cut
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.cache import Counters
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.manifest import FileMeta, StoreMeta
from lsmkv._engine.storage.store import Store

_FEW: Final = 10_000  # rows that writers may be kept waiting for


def delete_range(engine: Engine, slot: TableSlot, low: bytes, high: bytes) -> None:
    """The rows with `low <= row < high`. An empty `high` is no bound."""
    if high and low >= high:
        return
    with engine.flush_lock:
        stores = _stores(engine.view(slot), low, high)
        keys = {store.key for store in stores}
        memstores = [memstore for store in stores for memstore in store.memstores]
        doomed = sum(memstore.count(low, high) for memstore in memstores if memstore.rows)
        if doomed and sum(len(memstore.rows) for memstore in memstores) - doomed > _FEW:
            flush(engine, "before a range is deleted", lambda store: store.key in keys)
        del stores, memstores
        # Writers wait, or one could read a row that is about to go and write what depends on it.
        with engine.lock:
            engine.sync()  # it must not outlast any earlier write
            view = engine.view(slot)
            held = {s.key for s in _stores(view, low, high) if _holds(s, low, high)}
            without = partial(_without, engine, low, high)
            omission = Omission(view.meta.name, keys, low, high, without)
            flush(engine, "a range is deleted", lambda store: store.key in held, omission)


def _stores(view: TableView, low: bytes, high: bytes) -> list[Store]:
    return [store for region in view.regions_in(low, high) for store in region.stores]


def _holds(store: Store, low: bytes, high: bytes) -> bool:
    return any(memstore.rows and memstore.count(low, high) for memstore in store.memstores)


def _without(engine: Engine, low: bytes, high: bytes, store: StoreMeta) -> StoreMeta:
    files: list[FileMeta] = []
    for meta in store.files:
        if meta.high <= low or (high and high <= meta.low):
            files.append(meta)
            continue
        file = HFile(engine.views.stored(meta.name), meta, Counters())
        parts = cut(file, low)[0], cut(file, high)[1] if high else None
        files += [replace(part, cut=not meta.is_inherited) for part in parts if part]
    return store if files == [*store.files] else replace(store, files=tuple(files))
