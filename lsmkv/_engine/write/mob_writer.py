"""Appends large values to their family's open MOB file, at put time and under the write lock."""

from typing import Final

from msgspec.structs import replace

from lsmkv._engine.mvcc.cells import MobRef
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.manifest import Manifest, MobMeta
from lsmkv._engine.storage.store import Family
from lsmkv._engine.system.folder import Appender

_MAX_UNSYNCED_FILES: Final = 16


def store_value(engine: Engine, view: TableView, family: Family, value: bytes) -> MobRef:
    with engine.errors.guard():
        writer = -family.id if mob.is_outbound(family.schema, len(value)) else family.id
        file = engine.open_mobs.get(writer)
        if file is None or file.size >= mob.target_size(view.meta.options):
            file = _new_file(engine, view.meta.name, family, writer)
        elif family.schema.cold_after:
            engine.views.stored(file.name).used_at = engine.clock.now()
        family.counters.mob_bytes += len(value) + mob.RECORD_OVERHEAD
        return mob.append(file, value)


def _new_file(engine: Engine, table_name: str, family: Family, writer: int) -> Appender:
    """It enters the manifest before any record refers to it, so readers and recovery know it."""
    engine.seal_writer(writer)
    if len(engine.open_mobs) >= engine.folder.descriptors:
        engine.seal_writer(next(iter(engine.open_mobs)))
    if engine.wal.unsynced_files > _MAX_UNSYNCED_FILES:  # each holds a descriptor
        engine.wal.sync()
    file = engine.folder.create(engine.allocate(), "mob")
    file.sync()
    meta = MobMeta(
        file.number, family.name.decode(), file.size, engine.clock.now(), outbound=writer < 0
    )

    def change(manifest: Manifest) -> Manifest:
        table = manifest.tables[table_name]
        return manifest.with_table(replace(table, mobs={**table.mobs, meta.number: meta}))

    engine.commit(change)
    engine.wal.track(file)
    engine.open_mobs[writer] = file
    return file
