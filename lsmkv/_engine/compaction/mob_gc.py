"""Gives back the space of dead MOB values.

A value dies when a flush or compaction drops the last reference to it. A file with nothing live
leaves the manifest here. One that is mostly dead is *sparse*: compactions move its live values
out, and then it has nothing live. No value is ever put again, so a racing delete cannot be undone.
"""

from typing import Final

from msgspec.structs import replace

from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.manifest import Manifest, MobMeta
from lsmkv._engine.system.events import Event, announce
from lsmkv._engine.system.folder import HEADER_SIZE

MIN_LIVE_SHARE: Final = 0.5


def in_memstores(view: TableView) -> set[int]:
    return {n for store in view.stores() for m in store.memstores for n in m.mob_ends}


def _settled(view: TableView) -> list[MobMeta]:
    unflushed = in_memstores(view)
    return [meta for meta in view.meta.mobs.values() if meta.number not in unflushed]


def mostly_dead(view: TableView, share: float = MIN_LIVE_SHARE) -> set[int]:
    live = view.meta.live_mob_bytes()
    return {m.number for m in _settled(view) if live[m.number] < share * (m.size - HEADER_SIZE)}


def sparse_files(engine: Engine, slot: TableSlot, share: float = MIN_LIVE_SHARE) -> set[int]:
    """The table's local MOB files that are not worth keeping. None takes values any more."""
    with engine.lock:
        view = slot.view
        if view is None:
            return set()
        sparse = {number for number in mostly_dead(view, share) if not view.meta.mobs[number].cold}
        sparse |= _too_many_small(view, [meta for meta in _settled(view) if not meta.cold])
        for writer, file in list(engine.open_mobs.items()):
            if file.number in sparse:
                engine.seal_writer(writer)
        return sparse


def cheapest(view: TableView, files: set[int], max_bytes: int) -> set[int]:
    """Those with the least to move, up to the first that passes `max_bytes`, so never none."""
    live, chosen = view.meta.live_mob_bytes(), set()
    for number in sorted(files, key=live.__getitem__):
        chosen.add(number)
        max_bytes -= live[number]
        if max_bytes < 0:
            break
    return chosen


def _too_many_small(view: TableView, files: list[MobMeta]) -> set[int]:
    """Each opening of the database starts new files. Evacuating leaves about one for each store."""
    limit = mob.target_size(view.meta.options) // 8
    small = {meta.number for meta in files if meta.size < limit}
    return small if len(small) > 32 + 2 * len(view.regions) * len(view.families) else set()


def drop_dead_files(engine: Engine, slot: TableSlot) -> None:
    with engine.lock:  # so that no put is between writing a value and logging it
        view = slot.view
        if view is None:
            return
        needed = in_memstores(view).union(
            engine.starting_mobs.copy(),
            view.meta.live_mob_bytes(),
            (file.number for file in engine.open_mobs.values()),
        )
    # New references come only from open files and existing references, so the dead stay dead.
    dead = view.meta.mobs.keys() - needed
    if not dead:
        return

    def change(manifest: Manifest) -> Manifest:
        table = manifest.tables.get(slot.name)
        if table is None or table.families != view.meta.families:  # restored, perhaps
            return manifest
        mobs = {number: meta for number, meta in table.mobs.items() if number not in dead}
        return manifest.with_table(replace(table, mobs=mobs))

    engine.commit(change)
    reason = "no live value is left in them"
    announce(Event(kind="mob_cleanup", reason=reason, table=slot.name, inputs=tuple(sorted(dead))))
