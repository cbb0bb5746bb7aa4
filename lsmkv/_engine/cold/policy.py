"""Which MOB files should move. It looks at memory only."""

from collections.abc import Iterator
from typing import Final, NamedTuple

from lsmkv._engine.compaction import mob_gc
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.manifest import MobMeta
from lsmkv._engine.system.folder import HEADER_SIZE
from lsmkv._schema import FamilySchema

# A file with unflushed values stays for this many milliseconds to gather more, so that objects are
# not tiny.
LINGER: Final = 5000


class Move(NamedTuple):
    table: str
    number: int
    prefix: str
    reason: str


def due(engine: Engine, view: TableView, now: int) -> Iterator[Move]:
    """The moves that the families' options call for."""
    if not (files := list(_movable(engine, view))):
        return
    unflushed = mob_gc.in_memstores(engine, view)
    # The live values of these files are about to be copied to new ones, which will move instead.
    sparse = mob_gc.mostly_dead(engine, view) if view.meta.options.compaction_enabled else set()
    for meta, schema, prefix in files:
        if meta.number in sparse or (meta.number in unflushed and now < meta.created + LINGER):
            continue
        if meta.outbound:
            yield Move(view.meta.name, meta.number, prefix, "its values belong in cold storage")
        elif schema.cold_after is not None and (
            now - _last_use(view, meta) >= schema.cold_after * 1000
        ):
            yield Move(view.meta.name, meta.number, prefix, "it has not been used for cold_after")


def older(engine: Engine, view: TableView, now: int, age: float) -> list[Move]:
    return [
        Move(view.meta.name, meta.number, prefix, "asked for")
        for meta, _, prefix in _movable(engine, view)
        if max(now - meta.created, 0) >= age  # the clock may have been set back
    ]


def recalls(engine: Engine, view: TableView) -> list[MobMeta]:
    """The objects to fetch back for compaction, because they are mostly dead.

    One that a snapshot or a clone also holds is left alone, since compacting it would free nothing.
    """
    if not (view.cold and view.meta.options.compaction_enabled):
        return []
    live, mobs = view.ledger.live, view.meta.mobs
    metas = filter(None, map(mobs.get, sorted(mob_gc.mostly_dead(engine, view))))
    sparse = [meta for meta in metas if meta.cold and live[meta.number]]
    tables = engine.manifest.all_tables() if sparse else []
    holders = {meta.number: sum(meta.number in table.mobs for table in tables) for meta in sparse}
    # A reader may still hold the old local file, and deleting that would remove the new one.
    return [m for m in sparse if holders[m.number] == 1 and not engine.obsolete_files.has(m.name)]


def newly_used(engine: Engine, view: TableView) -> dict[int, int]:
    """Each file's last use, if the manifest is behind by a tenth of `cold_after` or more."""
    return {
        meta.number: used
        for meta, schema, _ in _movable(engine, view)
        if schema.cold_after
        and (used := _last_use(view, meta)) - max(meta.used, meta.created)
        >= max(schema.cold_after * 100, LINGER)
    }


def _last_use(view: TableView, meta: MobMeta) -> int:
    return max(meta.created, meta.used, view.mobs[meta.number].used_at)


def _movable(engine: Engine, view: TableView) -> Iterator[tuple[MobMeta, FamilySchema, str]]:
    """The files that could move. Not an empty one, since a put may be about to write to it."""
    unflushed = mob_gc.in_memstores(engine, view)
    for name, family in view.meta.families.items():
        if url := family.schema.cold_storage:
            local = view.ledger.local.get(name, set()).copy()
            for meta in filter(None, map(view.meta.mobs.get, sorted(local))):
                if not meta.cold and (meta.size > HEADER_SIZE or meta.number in unflushed):
                    yield meta, family.schema, url.rstrip("/")
