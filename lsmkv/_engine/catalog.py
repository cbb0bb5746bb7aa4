"""Changes to what exists: tables, indexes, namespaces and snapshots. Each is one manifest edit."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from msgspec.structs import replace

from lsmkv._arguments import family_of
from lsmkv._engine.compaction.flush import flush, release_logs
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.storage.manifest import (
    FamilyMeta,
    IndexMeta,
    Manifest,
    RegionMeta,
    SnapshotMeta,
    StoreMeta,
    TableMeta,
    hidden_name,
    is_hidden,
)
from lsmkv._errors import TableExistsError
from lsmkv._model import LATEST
from lsmkv._schema import (
    BUILT_IN_NAMESPACES,
    FamilySchema,
    Options,
    TableOptions,
    altered,
    index_exists,
    namespace_of,
    no_such_family,
    no_such_index,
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
        engine.errors.check()
        with engine.flush_lock, engine.lock:
            if engine.settings.durability == "skip_wal":
                flush(engine, "before a change of schema")
            engine.sync()
            memory = engine.views.memory
            yield
            if engine.views.memory < memory:
                release_logs(engine)

    def create_table(
        self,
        name: str,
        families: dict[str, FamilySchema],
        splits: list[bytes],
        options: TableOptions,
        attributes: dict[str, str],
    ) -> None:
        self._require_free(name)  # first, so that `exist_ok` works on a read-only handle
        with self._exclusive():
            self._require_free(name)
            allocate = self._engine.allocate
            metas = {family: FamilyMeta(allocate(), schema) for family, schema in families.items()}
            stores = {meta.id: StoreMeta() for meta in metas.values()}
            regions = tuple(RegionMeta(start, stores) for start in [b"", *splits])
            self._put(TableMeta(allocate(), name, metas, options, regions, attributes=attributes))

    def _require_free(self, name: str) -> None:
        self._engine.require_open()
        if name in self._engine.slots:
            raise TableExistsError(f"table {name!r} already exists")

    def _put(self, table: TableMeta, index_tables: Iterable[TableMeta] = ()) -> None:
        """For a table whose stores are all new, so that no compaction's work can be lost."""

        def change(manifest: Manifest) -> Manifest:
            namespaces = {*manifest.namespaces, namespace_of(table.name)} - {*BUILT_IN_NAMESPACES}
            tables = manifest.tables | {each.name: each for each in (table, *index_tables)}
            return _pruned(replace(manifest, tables=tables, namespaces=tuple(sorted(namespaces))))

        self._engine.commit(change)

    def drop_table(self, name: str) -> None:
        with self._exclusive():
            name = self._engine.slot(name).name
            self._engine.commit(lambda m: _pruned(replace(m, tables=_without(m.tables, name))))

    def set_enabled(self, name: str, enabled: bool) -> None:
        with self._exclusive():
            name = self._engine.slot(name).name
            self._engine.commit(lambda m: m.with_table(replace(m.tables[name], enabled=enabled)))

    def set_attributes(self, slot: TableSlot, changes: Mapping[str, str | None]) -> None:
        def change(manifest: Manifest) -> Manifest:
            table = manifest.tables[slot.name]
            kept = {k: v for k, v in {**table.attributes, **changes}.items() if v is not None}
            return manifest.with_table(replace(table, attributes=kept))

        with self._exclusive():
            self._engine.view(slot)
            self._engine.commit(change)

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
            indexes = {
                name: index
                for name, index in table.indexes.items()
                if all(family_of(column).decode() in families for column in index.columns)
            }
            table = replace(
                table, families=families, regions=regions, options=changed, indexes=indexes
            )
            for index in indexes.values():
                hidden = manifest.tables[index.table]
                manifest = manifest.with_table(replace(hidden, options=_index_options(table)))
            return _pruned(manifest.with_table(table))

        with self._exclusive():
            engine.view(slot)
            engine.commit(change)
            # A family that now keeps versions has no record of this millisecond's writes.
            if any(
                wanted.keys() & {"versions", "keep_deleted_cells"} for wanted in changes.values()
            ):
                engine.clock.move_past(engine.clock.high_water)

    def truncate(self, slot: TableSlot, keep_splits: bool) -> None:
        with self._exclusive():
            view = self._engine.view(slot)
            table = view.meta if keep_splits else replace(view.meta, regions=view.meta.regions[:1])
            self._put(self._emptied(table), [self._emptied(i.table.meta) for i in view.indexes])

    def _emptied(self, table: TableMeta) -> TableMeta:
        stores = {meta.id: StoreMeta() for meta in table.families.values()}
        regions = tuple(RegionMeta(region.start, stores) for region in table.regions)
        return self._with_new_ids(replace(table, regions=regions, mobs={}))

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

    # Indexes

    def add_index(self, slot: TableSlot, name: str, columns: tuple[bytes, ...]) -> None:
        """An empty one, not yet ready. Every later write keeps it up."""
        engine = self._engine
        with self._exclusive():
            view = engine.view(slot)
            for family in sorted({*map(family_of, columns)} - view.families.keys()):
                raise no_such_family(slot.name, family, view.meta.families)
            if name in view.meta.indexes:
                raise index_exists(slot.name, name, view.meta.indexes[name].columns)
            entries = FamilyMeta(engine.allocate(), FamilySchema(bloomfilter="none"))
            hidden = TableMeta(
                engine.allocate(),
                hidden_name(slot.name, name),
                {"e": entries},
                _index_options(view.meta),
                (RegionMeta(b"", {entries.id: StoreMeta()}),),
            )

            def change(manifest: Manifest) -> Manifest:
                table = manifest.tables[slot.name]
                indexes = table.indexes | {name: IndexMeta(columns, hidden.name, ready=False)}
                table = replace(table, indexes=dict(sorted(indexes.items())))
                return manifest.with_table(table).with_table(hidden)

            engine.commit(change)

    def drop_index(self, slot: TableSlot, name: str) -> None:
        def change(manifest: Manifest) -> Manifest:
            table = manifest.tables[slot.name]
            return _pruned(
                manifest.with_table(replace(table, indexes=_without(table.indexes, name)))
            )

        with self._exclusive():
            if name not in (known := self._engine.table_meta(slot).indexes):
                raise no_such_index(slot.name, name, known)
            self._engine.commit(change)

    def drop_unfinished_indexes(self) -> None:
        """After a build that failed, or that a crash cut short."""
        for slot in list(self._engine.slots.values()):
            for name in [i.name for i in (slot.view.indexes if slot.view else ()) if not i.ready]:
                self.drop_index(slot, name)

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
            for table in self._engine.names():
                if namespace_of(table) == name:
                    raise ValueError(f"namespace {name!r} is not empty: it holds table {table!r}")
            kept = tuple(other for other in self._engine.manifest.namespaces if other != name)
            self._engine.commit(lambda manifest: replace(manifest, namespaces=kept))

    # Snapshots. One is a copy of a table's entry in the manifest, which keeps its files alive.

    def snapshot(self, table: str, name: str) -> None:
        engine, name = self._engine, simple_name("snapshot", name)
        engine.errors.check()
        with engine.flush_lock:  # so the files stay as that one flush leaves them; writes go on
            slot = engine.slot(table)
            if name in engine.manifest.snapshots:
                raise ValueError(f"snapshot {name!r} already exists")
            families = engine.view(slot).family_ids()
            unlogged = engine.settings.durability == "skip_wal"
            flush(engine, "before a snapshot", lambda s: unlogged or s.family.id in families)
            engine.sync()  # it must not outlast any earlier write

            def change(manifest: Manifest) -> Manifest:
                meta = manifest.tables[slot.name]
                mobs = {number: meta.mobs[number] for number in meta.live_mob_bytes()}
                indexes = {key: index for key, index in meta.indexes.items() if index.ready}
                taken = SnapshotMeta(
                    engine.clock.now(),
                    replace(meta, mobs=mobs, enabled=True, indexes=indexes),
                    tuple(manifest.tables[index.table] for index in indexes.values()),
                )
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
            snapshot = self.find_snapshot(name)
            self._require_free(table)
            self._revive(snapshot, replace(snapshot.table, id=self._engine.allocate(), name=table))

    def restore_snapshot(self, name: str) -> None:
        with self._exclusive():
            snapshot = self.find_snapshot(name)
            source = snapshot.table
            if current := self._engine.manifest.tables.get(source.name):  # its handles stay valid
                source = replace(source, id=current.id, enabled=current.enabled)
            else:
                source = replace(source, id=self._engine.allocate())
            self._revive(snapshot, source)

    def _revive(self, snapshot: SnapshotMeta, table: TableMeta) -> None:
        """Make `table`, which is the snapshot's under its new name and id, with its indexes."""
        kept = {hidden.name: hidden for hidden in snapshot.index_tables}
        indexes, index_tables = {}, []
        for name, index in table.indexes.items():
            indexes[name] = replace(index, table=hidden_name(table.name, name))
            hidden = replace(
                kept[index.table], id=self._engine.allocate(), name=indexes[name].table
            )
            index_tables.append(self._with_new_ids(hidden))
        self._put(self._with_new_ids(replace(table, indexes=indexes)), index_tables)

    def delete_snapshot(self, name: str) -> None:
        name = simple_name("snapshot", name)
        with self._exclusive():
            self.find_snapshot(name)
            self._engine.commit(lambda m: replace(m, snapshots=_without(m.snapshots, name)))


def _index_options(table: TableMeta) -> TableOptions:
    """An index stays one region, and compacts even if its table does not."""
    return TableOptions(max_filesize=LATEST, memstore_flushsize=table.options.memstore_flushsize)


def _pruned(manifest: Manifest) -> Manifest:
    """Without the hidden tables of indexes that are gone."""
    used = {index.table for table in manifest.tables.values() for index in table.indexes.values()}
    tables = {n: table for n, table in manifest.tables.items() if n in used or not is_hidden(n)}
    return replace(manifest, tables=tables)


def _without(items: dict[str, T], name: str) -> dict[str, T]:
    return {key: value for key, value in items.items() if key != name}
