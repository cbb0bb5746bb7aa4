"""Appends large values to their family's open MOB file, at put time and under the write lock.

Starting a file takes several syncs, so a writer calls `make_room` before it takes the lock.
"""

from lsmkv._engine.mvcc.cells import MobRef
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.manifest import Manifest, MobMeta
from lsmkv._engine.storage.manifest.edits import PutMobs
from lsmkv._engine.storage.store import Family
from lsmkv._engine.system.folder import file_name


def make_room(engine: Engine, slot: TableSlot, family: Family, size: int) -> None:
    """See that a file is ready for a value of this size. The caller holds no lock."""
    writer = _writer(family, size)
    if _has_room(engine, slot, writer) or engine.locks.held():
        return
    if engine.starting_mobs and writer in engine.open_mobs:  # a full file serves meanwhile
        return
    with engine.mob_lock:
        if not _has_room(engine, slot, writer):
            _new_file(engine, slot.name, family, writer)


def store_value(engine: Engine, view: TableView, family: Family, value: bytes) -> MobRef:
    with engine.errors.guard():
        writer = _writer(family, len(value))
        file = engine.open_mobs.get(writer)
        # Only a write that could not foresee its values, or a very large batch, starts one here.
        if file is None or file.size >= 2 * mob.target_size(view.meta.options):
            _new_file(engine, view.meta.name, family, writer)
            file = engine.open_mobs[writer]
        elif family.schema.cold_after:
            engine.views.stored(file.name).used_at = engine.clock.now()
        family.counters.mob_bytes += len(value) + mob.RECORD_OVERHEAD
        return mob.append(file, value)


def _writer(family: Family, size: int) -> int:
    return -family.id if mob.is_outbound(family.schema, size) else family.id


def _has_room(engine: Engine, slot: TableSlot, writer: int) -> bool:
    file = engine.open_mobs.get(writer)
    return file is not None and file.size < mob.target_size(engine.table_meta(slot).options)


def _new_file(engine: Engine, table_name: str, family: Family, writer: int) -> None:
    """It enters the manifest before any record refers to it, so readers and recovery know it."""
    number, name, now = engine.allocate(), family.name.decode(), engine.clock.now()

    def change(manifest: Manifest) -> list[PutMobs]:
        table = manifest.tables.get(table_name)
        if table is None or family.id not in table.regions[0].stores:  # truncated, perhaps
            return []
        return [PutMobs(table_name, (MobMeta(number, name, file.size, now, outbound=writer < 0),))]

    try:
        engine.starting_mobs.add(number)
        with engine.new_files() as created:
            created.append(file_name(number, "mob"))
            file = engine.folder.create(number, "mob")
            file.sync()
            engine.commit(change)
        with engine.lock:
            if (route := engine.views.routes.get(family.id)) and number in route[0].mobs:
                engine.seal_writer(writer)
                engine.wal.track(file)
                engine.open_mobs[writer] = file
    finally:
        engine.starting_mobs.discard(number)
