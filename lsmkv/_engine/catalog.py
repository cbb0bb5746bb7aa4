"""Changes to what exists: tables, indexes, namespaces and snapshots. Each is one commit."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from lsmkv._arguments import family_of
from lsmkv._engine.compaction.flush import flush, release_logs, start_log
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
)
from lsmkv._engine.storage.manifest.edits import (
    MANY_MOBS,
    DropSnapshot,
    DropTable,
    ManifestEdit,
    PutSnapshot,
    PutTable,
    SetNamespaces,
    alter_table,
)
from lsmkv._engine.system.error_handler import is_out_of_room
from lsmkv._errors import StorageError, TableExistsError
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


class Catalog:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @contextmanager
    def _exclusive(self, *, frees_space: bool = False) -> Iterator[None]:
        """Keep writers and flushes out while a change is made.

        Earlier writes go to disk first, so that no crash keeps the change without them. If the disk
        has no room for them, a change that `frees_space` goes ahead of them.
        """
        engine = self._engine
        engine.errors.check()
        with engine.flush_lock, engine.lock:
            saved = self._if_there_is_room(self._save) if frees_space else self._save()
            memory = engine.views.memory
            # Freeing these takes long, so they are kept until the writers can go on.
            large = [
                (view.mobs, view.ledger)
                for view in engine.views.tables.values()
                if saved and len(view.mobs) > MANY_MOBS
            ]
            yield
            if not saved:
                engine.sweep_dropped_mobs()
            if frees_space:
                engine.sweep()
            if engine.views.memory < memory:
                self._release_logs()
            if not saved:
                self._if_there_is_room(self._save)
        del large
        engine.sweep_dropped_mobs()

    def _save(self) -> bool:
        """Put every write so far on disk. Returns True, as `_if_there_is_room` does on success."""
        if self._engine.settings.durability == "skip_wal":
            flush(self._engine, "before a change of schema")
        self._engine.sync()
        return True

    def _if_there_is_room(self, action: Callable[[], object]) -> bool:
        try:
            action()
        except StorageError as error:
            if self._engine.errors.refusal or not is_out_of_room(error):
                raise
            return False
        return True

    def _release_logs(self) -> None:
        """Let go of the logs that only the MemStores which were just dropped still needed."""
        engine = self._engine
        if self._if_there_is_room(partial(release_logs, engine)) or engine.views.memory:
            return
        # There was no room for a new log. No MemStore needs the old one, so it can go first.
        try:
            start_log(engine)
        except BaseException as error:
            if engine.wal.current is None:  # no write may go unlogged
                engine.errors.fail(error)
            raise

    def create_table(
        self,
        name: str,
        families: dict[str, FamilySchema],
        splits: list[bytes],
        options: TableOptions,
        attributes: dict[str, str],
    ) -> None:
        # This is also checked before taking the locks, which a read-only handle cannot do, so that
        # `exist_ok` works on one.
        self._require_free(name)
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
        """Commit a table's whole entry, in place of any of that name.

        Its stores must all be new, or this could undo the work of a compaction that ran meanwhile.
        """
        new = [table, *index_tables]
        old = self._engine.manifest.tables.get(table.name)
        dropped = _dropped_indexes(old, table.indexes) if old else []
        self._engine.edit(*self._namespace_for(table.name), *dropped, *map(PutTable, new))

    def _namespace_for(self, table: str) -> list[ManifestEdit]:
        known, namespace = self._engine.manifest.namespaces, namespace_of(table)
        if namespace in (*known, *BUILT_IN_NAMESPACES):
            return []
        return [SetNamespaces(tuple(sorted((*known, namespace))))]

    def _table(self, name: str) -> TableMeta:
        return self._engine.manifest.tables[self._engine.slot(name).name]

    def drop_table(self, name: str) -> None:
        with self._exclusive(frees_space=True):
            table = self._table(name)
            self._engine.edit(DropTable(table.name), *_dropped_indexes(table, {}))

    def rename_table(self, old: str, new: str) -> None:
        """Rename a table. Its ids stay, so its MemStores and its records in the log go with it."""
        with self._exclusive():
            table, tables = self._table(old), self._engine.manifest.tables
            self._require_free(new)
            indexes = {
                n: replace(i, table=hidden_name(new, n))
                for n, i in table.indexes.items()
                if i.ready
            }
            hidden = [
                alter_table(tables[table.indexes[n].table], name=i.table)
                for n, i in indexes.items()
            ]
            renamed = alter_table(table, name=new, indexes=indexes)
            self._engine.edit(
                *self._namespace_for(new), *_dropped_indexes(table, indexes), *hidden, renamed
            )

    def set_enabled(self, name: str, enabled: bool) -> None:
        with self._exclusive():
            self._engine.edit(alter_table(self._table(name), enabled=enabled))

    def set_attributes(self, slot: TableSlot, changes: Mapping[str, str | None]) -> None:
        with self._exclusive():
            table = self._engine.table_meta(slot)
            kept = {k: v for k, v in {**table.attributes, **changes}.items() if v is not None}
            self._engine.edit(alter_table(table, attributes=kept))

    def alter(
        self, slot: TableSlot, changes: dict[str, Options], drop: list[str], options: Options
    ) -> None:
        engine = self._engine

        def change(manifest: Manifest) -> list[ManifestEdit]:
            table = manifest.tables[slot.name]
            current = {name: meta.schema for name, meta in table.families.items()}
            families = {
                name: FamilyMeta(
                    table.families[name].id if name in current else engine.allocate(), s
                )
                for name, s in altered(current, changes, drop).items()
            }
            changed = with_options(table.options, options)
            indexes = {
                name: index
                for name, index in table.indexes.items()
                if all(family_of(column).decode() in families for column in index.columns)
            }
            edit = alter_table(table, families=families, options=changed, indexes=indexes)
            hidden = [manifest.tables[index.table] for index in indexes.values()]
            theirs = _index_options(replace(table, options=changed))
            kept = [alter_table(each, options=theirs) for each in hidden]
            return [edit, *kept, *_dropped_indexes(table, indexes)]

        with self._exclusive():
            engine.view(slot)
            engine.commit(change)
            # A family that kept one version did not track which rows it wrote in this millisecond.
            # If it now keeps more, later writes need later timestamps than those.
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
        """The table with new family ids, which part it from its MemStores and log records."""
        # New ids also lose the clock's record of the rows whose timestamps have run ahead of it, so
        # the clock is moved past them.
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
        """Add an index that is empty and not yet ready. Every later write adds its entries."""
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
            indexes = view.meta.indexes | {name: IndexMeta(columns, hidden.name, ready=False)}
            engine.edit(
                PutTable(hidden), alter_table(view.meta, indexes=dict(sorted(indexes.items())))
            )

    def drop_index(self, slot: TableSlot, name: str) -> None:
        with self._exclusive(frees_space=True):
            table = self._engine.table_meta(slot)
            if name not in table.indexes:
                raise no_such_index(slot.name, name, table.indexes)
            kept = {other: index for other, index in table.indexes.items() if other != name}
            self._engine.edit(alter_table(table, indexes=kept), *_dropped_indexes(table, kept))

    def drop_unfinished_indexes(self) -> None:
        """Drop the indexes whose build failed, or was cut short by a crash."""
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
            self._engine.edit(SetNamespaces((*self._engine.manifest.namespaces, name)))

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
            self._engine.edit(SetNamespaces(kept))

    # Snapshots. A snapshot is a copy of a table's entry in the manifest, which keeps its files
    # alive.

    def snapshot(self, table: str, name: str) -> None:
        engine, name = self._engine, simple_name("snapshot", name)
        engine.errors.check()
        # Holding this lock keeps the files as the flush below leaves them, while writes go on.
        with engine.flush_lock:
            slot = engine.slot(table)
            if name in engine.manifest.snapshots:
                raise ValueError(f"snapshot {name!r} already exists")
            families = engine.view(slot).family_ids()
            unlogged = engine.settings.durability == "skip_wal"
            flush(engine, "before a snapshot", lambda s: unlogged or s.family.id in families)
            # A crash must not keep the snapshot and lose an earlier write.
            engine.sync()

            def change(manifest: Manifest) -> list[ManifestEdit]:
                meta = manifest.tables[slot.name]
                mobs = {number: meta.mobs[number] for number in meta.live_mob_bytes()}
                indexes = {key: index for key, index in meta.indexes.items() if index.ready}
                taken = SnapshotMeta(
                    engine.clock.now(),
                    replace(meta, mobs=mobs, enabled=True, indexes=indexes),
                    tuple(manifest.tables[index.table] for index in indexes.values()),
                )
                return [PutSnapshot(name, taken)]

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
            # Keeping the table's id keeps its handles valid.
            if current := self._engine.manifest.tables.get(source.name):
                source = replace(source, id=current.id, enabled=current.enabled)
            else:
                source = replace(source, id=self._engine.allocate())
            self._revive(snapshot, source)

    def _revive(self, snapshot: SnapshotMeta, table: TableMeta) -> None:
        """Commit `table`, which is the snapshot's under a new name or id, and its indexes."""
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
        with self._exclusive(frees_space=True):
            self.find_snapshot(name)
            self._engine.edit(DropSnapshot(name))


def _index_options(table: TableMeta) -> TableOptions:
    """An index stays one region, and compacts even if its table does not."""
    return TableOptions(max_filesize=LATEST, memstore_flushsize=table.options.memstore_flushsize)


def _dropped_indexes(table: TableMeta, kept: Container[str]) -> list[DropTable]:
    return [DropTable(index.table) for name, index in table.indexes.items() if name not in kept]
