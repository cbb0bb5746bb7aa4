"""Gives back the space of dead MOB values.

A value dies when a flush or compaction drops the last reference to it. A file with nothing live
leaves the manifest here. One that is mostly dead is *sparse*: compactions move its live values
out, and then it has nothing live. No value is ever put again, so a racing delete cannot be undone.
"""

from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.manifest import Manifest
from lsmkv._engine.storage.manifest.edits import DropMobs
from lsmkv._engine.system.events import Event, announce
from lsmkv._engine.system.folder import HEADER_SIZE, Appender


def in_memstores(engine: Engine, view: TableView) -> set[int]:
    stores = (store for each, store in engine.views.dirty_stores() if each.meta.id == view.meta.id)
    return {n for store in stores for m in store.memstores for n in m.mob_ends.copy()}


def mostly_dead(engine: Engine, view: TableView) -> set[int]:
    sparse = view.ledger.sparse.copy()
    return sparse and sparse - in_memstores(engine, view)


def sparse_files(engine: Engine, slot: TableSlot, *, any_garbage: bool = False) -> set[int]:
    """The table's local MOB files that are not worth keeping. None takes values any more."""
    with engine.lock:
        view = slot.view
        if view is None:
            return set()
        ledger = view.ledger
        if any_garbage:
            sparse = {n for n, m in view.meta.mobs.items() if ledger.live[n] < m.size - HEADER_SIZE}
        elif view.meta.options.compaction_enabled:
            sparse = ledger.sparse.copy()
        else:  # nothing will move their values, so only those that may die in place matter
            sparse = ledger.sparse & {file.number for file in _open_files(engine, view).values()}
        # Each opening of the database starts new files. Evacuating leaves about one for each store.
        crowded = len(ledger.small) > 32 + 2 * len(view.regions) * len(view.families)
        if crowded and (any_garbage or view.meta.options.compaction_enabled):
            sparse |= ledger.small
        sparse = sparse and sparse - ledger.cold - in_memstores(engine, view)
        for writer, file in _open_files(engine, view).items():
            if file.number in sparse:
                engine.seal_writer(writer)
        return sparse


def _open_files(engine: Engine, view: TableView) -> dict[int, Appender]:
    writers = (sign * family.id for family in view.families.values() for sign in (1, -1))
    return {writer: engine.open_mobs[writer] for writer in writers if writer in engine.open_mobs}


def cheapest(view: TableView, files: set[int], max_bytes: int) -> set[int]:
    """Those with the least to move, up to the first that passes `max_bytes`, so never none."""
    live, chosen = view.ledger.live, set()
    for number in sorted(files, key=live.__getitem__):
        chosen.add(number)
        max_bytes -= live[number]
        if max_bytes < 0:
            break
    return chosen


def drop_dead_files(engine: Engine, slot: TableSlot) -> None:
    with engine.lock:  # so that no put is between writing a value and logging it
        view = slot.view
        if view is None:
            return
        # New references come only from open files and existing references, so the dead stay dead.
        growing = {file.number for file in _open_files(engine, view).values()}
        dead = view.ledger.dead - growing - engine.starting_mobs.copy()
        dead = dead and dead - in_memstores(engine, view)
    if not dead:
        return
    numbers = tuple(sorted(dead))

    def change(manifest: Manifest) -> list[DropMobs]:
        table = manifest.tables.get(slot.name)
        if table is None or table.families != view.meta.families:  # restored, perhaps
            return []
        return [DropMobs(slot.name, numbers)]

    engine.commit(change)
    reason = "no live value is left in them"
    announce(Event(kind="mob_cleanup", reason=reason, table=slot.name, inputs=numbers))
