"""Changes to what exists: tables, families, namespaces and snapshots. Each is one manifest edit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from msgspec.structs import replace

from lsmkv._engine.engine import Engine, TableSlot
from lsmkv._engine.flush import flush
from lsmkv._engine.manifest import (
    FamilyMeta,
    Manifest,
    RegionMeta,
    SnapshotMeta,
    StoreMeta,
    TableMeta,
)
from lsmkv._errors import TableExistsError
from lsmkv._schema import (
    BUILT_IN_NAMESPACES,
    FamilySchema,
    Options,
    TableOptions,
    altered,
    namespace_of,
    simple_name,
    suggest,
    with_options,
)

T = TypeVar("T")


class Catalog:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        """Keeps writers and flushes out. Earlier writes go to disk first, to keep their place."""
        engine = self._engine
        engine.health.check()
        with engine.flush_lock, engine.lock:
            if engine.settings.durability == "skip_wal":
                flush(engine, "before a change of schema")
            engine.sync()
            yield

    def create_table(
        self,
        name: str,
        families: dict[str, FamilySchema],
        splits: list[bytes],
        options: TableOptions,
    ) -> None:
        self._require_free(name)  # first, so that `exist_ok` works on a read-only handle
        with self._exclusive():
            self._require_free(name)
            allocate = self._engine.allocate
            metas = {family: FamilyMeta(allocate(), schema) for family, schema in families.items()}
            stores = {meta.id: StoreMeta() for meta in metas.values()}
            regions = tuple(RegionMeta(start, stores) for start in [b"", *splits])
            self._put(TableMeta(allocate(), name, metas, options, regions))

    def _require_free(self, name: str) -> None:
        self._engine.require_open()
        if name in self._engine.slots:
            raise TableExistsError(f"table {name!r} already exists")

    def _put(self, table: TableMeta) -> None:
        """For a table whose stores are all new, so that no compaction's work can be lost."""

        def change(manifest: Manifest) -> Manifest:
            namespaces = {*manifest.namespaces, namespace_of(table.name)} - {*BUILT_IN_NAMESPACES}
            return replace(manifest.with_table(table), namespaces=tuple(sorted(namespaces)))

        self._engine.commit(change)

    def drop_table(self, name: str) -> None:
        with self._exclusive():
            name = self._engine.slot(name).name
            self._engine.commit(lambda m: replace(m, tables=_without(m.tables, name)))

    def set_enabled(self, name: str, enabled: bool) -> None:
        with self._exclusive():
            name = self._engine.slot(name).name
            self._engine.commit(lambda m: m.with_table(replace(m.tables[name], enabled=enabled)))

    def alter(
        self, slot: TableSlot, changes: dict[str, Options], drop: list[str], options: Options
    ) -> None:
        engine = self._engine

        def change(manifest: Manifest) -> Manifest:
            table = manifest.tables[slot.name]
            current = {name: meta.schema for name, meta in table.families.items()}
            families = {
                name: FamilyMeta(
                    table.families[name].id if name in current else engine.allocate(), s
                )
                for name, s in altered(current, changes, drop).items()
            }
            regions = tuple(
                RegionMeta(
                    r.start, {f.id: r.stores.get(f.id, StoreMeta()) for f in families.values()}
                )
                for r in table.regions
            )
            changed = with_options(table.options, options)
            return manifest.with_table(
                replace(table, families=families, regions=regions, options=changed)
            )

        with self._exclusive():
            engine.view(slot)
            engine.commit(change)
            # A family that now keeps versions has no record of this millisecond's writes.
            if any("versions" in wanted for wanted in changes.values()):
                engine.clock.move_past(engine.clock.high_water)

    def truncate(self, slot: TableSlot) -> None:
        with self._exclusive():
            table = self._engine.view(slot).meta
            stores = {meta.id: StoreMeta() for meta in table.families.values()}
            regions = tuple(RegionMeta(region.start, stores) for region in table.regions)
            self._put(self._with_new_ids(replace(table, regions=regions, mobs={})))

    def _with_new_ids(self, table: TableMeta) -> TableMeta:
        """New family ids part a table from its MemStores, and from its records in the log."""
        # It also parts them from the clock's record of rows that have run ahead.
        if self._engine.clock.recent:
            self._engine.clock.move_past(self._engine.clock.high_water)
        ids = {meta.id: self._engine.allocate() for meta in table.families.values()}
        return replace(
            table,
            families={name: FamilyMeta(ids[m.id], m.schema) for name, m in table.families.items()},
            regions=tuple(
                RegionMeta(region.start, {ids[old]: store for old, store in region.stores.items()})
                for region in table.regions
            ),
        )

    # Namespaces

    def namespaces(self) -> list[str]:
        self._engine.require_open()
        return sorted((*BUILT_IN_NAMESPACES, *self._engine.manifest.namespaces))

    def create_namespace(self, name: str) -> None:
        with self._exclusive():
            if name in self.namespaces():
                raise ValueError(f"namespace {name!r} already exists")
            self._engine.commit(lambda m: replace(m, namespaces=(*m.namespaces, name)))

    def drop_namespace(self, name: str) -> None:
        with self._exclusive():
            if name in BUILT_IN_NAMESPACES:
                raise ValueError(f"namespace {name!r} is built in, and cannot be dropped")
            if name not in self.namespaces():
                raise ValueError(
                    f"there is no namespace {name!r}; {suggest(name, self.namespaces())}"
                )
            for table in self._engine.slots:
                if namespace_of(table) == name:
                    raise ValueError(f"namespace {name!r} is not empty: it holds table {table!r}")
            kept = tuple(other for other in self._engine.manifest.namespaces if other != name)
            self._engine.commit(lambda manifest: replace(manifest, namespaces=kept))

    # Snapshots. One is a copy of a table's entry in the manifest, which keeps its files alive.

    def snapshot(self, table: str, name: str) -> None:
        engine, name = self._engine, simple_name("snapshot", name)
        engine.health.check()
        with engine.flush_lock:  # so the files stay as that one flush leaves them; writes go on
            slot = engine.slot(table)
            if name in engine.manifest.snapshots:
                raise ValueError(f"snapshot {name!r} already exists")
            families = {meta.id for meta in engine.view(slot).meta.families.values()}
            unlogged = engine.settings.durability == "skip_wal"
            flush(engine, "before a snapshot", lambda s: unlogged or s.family.id in families)
            engine.sync()  # it must not outlast any earlier write

            def change(manifest: Manifest) -> Manifest:
                meta = manifest.tables[slot.name]
                mobs = {number: meta.mobs[number] for number in meta.live_mob_bytes()}
                taken = SnapshotMeta(engine.clock.now(), replace(meta, mobs=mobs, enabled=True))
                return replace(manifest, snapshots={**manifest.snapshots, name: taken})

            engine.commit(change)
            with engine.lock:  # a file that two tables may share must not grow
                for family in families:
                    engine.seal_mob(family)

    def find_snapshot(self, name: str) -> SnapshotMeta:
        self._engine.require_open()
        name, snapshots = simple_name("snapshot", name), self._engine.manifest.snapshots
        if name not in snapshots:
            raise ValueError(f"there is no snapshot {name!r}; {suggest(name, snapshots)}")
        return snapshots[name]

    def clone_snapshot(self, name: str, table: str) -> None:
        with self._exclusive():
            source = self.find_snapshot(name).table
            self._require_free(table)
            self._put(self._with_new_ids(replace(source, id=self._engine.allocate(), name=table)))

    def restore_snapshot(self, name: str) -> None:
        with self._exclusive():
            source = self.find_snapshot(name).table
            if current := self._engine.manifest.tables.get(source.name):  # its handles stay valid
                source = replace(source, id=current.id, enabled=current.enabled)
            else:
                source = replace(source, id=self._engine.allocate())
            self._put(self._with_new_ids(source))

    def delete_snapshot(self, name: str) -> None:
        with self._exclusive():
            self.find_snapshot(name)
            self._engine.commit(lambda m: replace(m, snapshots=_without(m.snapshots, name)))


def _without(items: dict[str, T], name: str) -> dict[str, T]:
    return {key: value for key, value in items.items() if key != name}
