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
        file = engine.open_mobs.get(family.id)
        if file is None or file.size >= mob.target_size(view.meta.options):
            file = _new_file(engine, view.meta.name, family)
        family.counters.mob_bytes += len(value) + mob.RECORD_OVERHEAD
        return mob.append(file, value)


def _new_file(engine: Engine, table_name: str, family: Family) -> Appender:
    """It enters the manifest before any record refers to it, so readers and recovery know it."""
    engine.seal_mob(family.id)
    if engine.wal.unsynced_files > _MAX_UNSYNCED_FILES:  # each holds a descriptor
        engine.wal.sync()
    file = engine.folder.create(engine.allocate(), "mob")
    file.sync()
    meta = MobMeta(file.number, family.name.decode(), file.size, engine.clock.now())

    def change(manifest: Manifest) -> Manifest:
        table = manifest.tables[table_name]
        return manifest.with_table(replace(table, mobs={**table.mobs, meta.number: meta}))

    engine.commit(change)
    engine.wal.track(file)
    engine.open_mobs[family.id] = file
    return file
