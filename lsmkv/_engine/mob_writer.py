"""Appends large values to their family's open MOB file, at put time and under the write lock."""

from typing import Final

from msgspec.structs import replace

from lsmkv._engine import mob
from lsmkv._engine.cells import MobRef
from lsmkv._engine.engine import Engine
from lsmkv._engine.folder import Appender
from lsmkv._engine.manifest import Manifest, MobMeta
from lsmkv._engine.store import Family
from lsmkv._engine.view import TableView

_MAX_UNSYNCED_FILES: Final = 16


def store_value(engine: Engine, view: TableView, family: Family, value: bytes) -> MobRef:
    with engine.health.guard():
        lane = -family.id if mob.is_outbound(family.schema, len(value)) else family.id
        file = engine.open_mobs.get(lane)
        if file is None or file.size >= mob.target_size(view.meta.options):
            file = _new_file(engine, view.meta.name, family, lane)
        elif family.schema.cold_after:
            engine.views.stored(file.name).used_at = engine.clock.now()
        family.counters.mob_bytes += len(value) + mob.RECORD_OVERHEAD
        return mob.append(file, value)


def _new_file(engine: Engine, table_name: str, family: Family, lane: int) -> Appender:
    """It enters the manifest before any record refers to it, so readers and recovery know it."""
    engine.seal_lane(lane)
    if len(engine.open_mobs) >= engine.folder.descriptors:
        engine.seal_lane(next(iter(engine.open_mobs)))
    if engine.wal.unsynced_files > _MAX_UNSYNCED_FILES:  # each holds a descriptor
        engine.wal.sync()
    file = engine.folder.create(engine.allocate(), "mob")
    file.sync()
    meta = MobMeta(
        file.number, family.name.decode(), file.size, engine.clock.now(), outbound=lane < 0
    )

    def change(manifest: Manifest) -> Manifest:
        table = manifest.tables[table_name]
        return manifest.with_table(replace(table, mobs={**table.mobs, meta.number: meta}))

    engine.commit(change)
    engine.wal.track(file)
    engine.open_mobs[lane] = file
    return file
