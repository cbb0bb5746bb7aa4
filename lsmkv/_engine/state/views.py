"""Keeps each table's view in step with the manifest, and puts writes into its MemStores."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import count, repeat
from typing import Final, TypeAlias
from weakref import WeakValueDictionary

from msgspec.structs import astuple, replace

from lsmkv._arguments import family_of
from lsmkv._engine.mvcc.cells import Record, Shape
from lsmkv._engine.state.heads import Heads
from lsmkv._engine.state.memstores import WatchedMemStore, by_region
from lsmkv._engine.state.mob_ledger import MobLedger
from lsmkv._engine.state.view import Index, Load, Region, TableView
from lsmkv._engine.storage.cache import BlockCache, Counters, StoredFile
from lsmkv._engine.storage.cold_object import stored_mob
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.manifest import (
    FileMeta,
    Manifest,
    MobMeta,
    RegionMeta,
    StoreMeta,
    TableMeta,
)
from lsmkv._engine.storage.manifest.edits import Delta
from lsmkv._engine.storage.memstore import MemStore
from lsmkv._engine.storage.store import Family, Store, StoreKey
from lsmkv._engine.storage.wal import Edit, Shapes
from lsmkv._engine.system.folder import Folder
from lsmkv._engine.system.maps import changed
from lsmkv._engine.system.memo import Memo
from lsmkv._model import LATEST

DROPPED: Final = (0, "")  # the key of the counters of all families that are gone
_WORTH_GROUPING: Final = 12  # rows of one edit, for each region of its table

# For each family of an edit: its place in the edit, that of its store in a region, and its shape.
_Parts: TypeAlias = list[tuple[int, int, Shape]]


class Views:
    """The current view of each table. Only the holder of the write lock changes it."""

    def __init__(self, folder: Folder, cache: BlockCache) -> None:
        self._folder = folder
        self._cache = cache
        self.tables: dict[int, TableView] = {}  # by table id
        self.routes: dict[int, tuple[TableView, int]] = {}  # family id -> view, store's position
        self._routed: Memo[Shapes, tuple[TableView | None, _Parts]] = Memo()  # from `routes`
        self.in_use: WeakValueDictionary[str, StoredFile] = WeakValueDictionary()
        self.counters: dict[tuple[int, str], Counters] = {}  # by table id and family name
        self.memory = 0  # in all MemStores
        self.overfull = False  # some MemStore has passed its table's flush size
        self.manifest = Manifest()  # the one that they follow
        self.dirty: dict[StoreKey, None] = {}  # the stores whose MemStores have rows
        self.with_cold_storage: set[int] = set()  # table ids
        # What has changed, until whoever acts on it takes it out:
        self.unpublished: dict[str, None] = {}  # table names, for the handles
        self.changed_stores: dict[StoreKey, None] = {}  # for compactions
        self.changed_mobs: dict[int, None] = {}  # table ids, for MOB space
        self.changed_indexed: dict[int, None] = {}  # table ids, for cleaning their indexes
        # A replica drops a MemStore whole once the writer has flushed part of it, and so loses any
        # later writes in it. This is the lowest sequence number after which writes may be lost so.
        self.dropped_after = LATEST

    def successor(self) -> "Views":
        """Empty views that share these ones' cached blocks."""
        views = Views(self._folder, self._cache)
        views.in_use = self.in_use
        return views

    def dirty_stores(self) -> list[tuple[TableView, Store]]:
        found = filter(None, map(self.find, self.dirty.copy()))
        return [(view, store) for view, store in found if store.is_dirty]

    def new_memstore(self, key: StoreKey) -> MemStore:
        return WatchedMemStore(key, self.dirty)

    def stores(self) -> Iterator[tuple[TableView, Store]]:
        return ((view, store) for view in self.tables.values() for store in view.stores())

    def find(self, key: StoreKey) -> tuple[TableView, Store] | None:
        """The store as it is now, unless its family or region is gone."""
        family, start = key
        if (route := self.routes.get(family)) is None:
            return None
        view, position = route
        region = view.region_of(start)
        return (view, region.stores[position]) if region.start == start else None

    def update(self, manifest: Manifest) -> None:
        """Follow any manifest, at a cost that goes with its size. Safe to repeat."""
        delta = Delta()
        known = [view.meta.name for view in self.tables.values()]
        delta.tables = dict.fromkeys([*known, *self.unpublished, *manifest.tables])
        self.follow(manifest, delta)
        self._install(self.tables, list(self.tables.values()), [], reroute=True)
        self.dirty.clear()
        self.dirty.update({store.key: None for _, store in self.stores() if store.is_dirty})
        self.memory = sum(store.memory for _, store in self.dirty_stores())

    def follow(self, manifest: Manifest, delta: Delta) -> None:
        """Follow one commit, at a cost that goes with what it changed. Not safe to repeat."""
        tables, new, gone = self.tables.copy(), [], []
        for name in {**delta.regions, **delta.mobs, **delta.tables}:
            if meta := manifest.tables.get(name):
                old = tables.get(meta.id)
                if old is None or name in delta.tables:
                    new.append(self._view(meta, old))
                else:
                    view = self._with_regions(old, meta, delta.regions.get(name, {}), {})
                    new.append(self._with_mobs(view, delta.mobs.get(name, ())))
                self.changed_mobs[meta.id] = None
        if delta.tables:
            ids = {meta.id for meta in manifest.tables.values()}
            gone = [tables.pop(table) for table in tables.keys() - ids]
            for view in gone:
                self._account(view.stores(), ())
        self.unpublished |= delta.tables
        self.manifest = manifest
        self._install(tables, new, gone, reroute=bool(delta.tables))
        if delta.tables:
            self._fold_counters(manifest)

    def set_memstores(self, memstores: dict[StoreKey, tuple[MemStore, ...]]) -> None:
        """Give stores other MemStores. Not safe to repeat."""
        spans: dict[int, dict[int, tuple[int, int]]] = {}
        for family, start in memstores:
            view, _ = self.routes[family]
            spans.setdefault(view.meta.id, {})[bisect_right(view.splits, start)] = 1, 1
        old = {table: self.tables[table] for table in spans}
        new = [self._with_regions(v, v.meta, spans[table], memstores) for table, v in old.items()]
        self._install(self.tables.copy(), new, [], reroute=False)

    def _install(
        self,
        tables: dict[int, TableView],
        new: list[TableView],
        gone: list[TableView],
        reroute: bool,
    ) -> None:
        """`tables` and `routes` are replaced, since other threads go through them with no lock."""
        tables.update({view.meta.id: view for view in new})
        named = self.manifest.tables
        owners = {meta.id for view in new if (meta := named.get(view.meta.name.partition("#")[0]))}
        for table in owners:
            view = tables[table]
            if view.indexes or view.meta.indexes:
                hidden = [tables[named[index.table].id] for index in view.meta.indexes.values()]
                tables[table] = _with_indexes(view, hidden)
                self.changed_indexed[table] = None
        routes = self.routes.copy()
        if reroute:
            routes = {
                family: route
                for family, route in routes.items()
                if (now := tables.get(route[0].meta.id)) and now.families is route[0].families
            }
        for table in owners.union(view.meta.id for view in new):
            view = tables[table]
            routes.update({family.id: (view, family.position) for family in view.families.values()})
            self.unpublished[view.meta.name] = None
            if view.cold or any(family.schema.cold_storage for family in view.families.values()):
                self.with_cold_storage.add(table)
            else:
                self.with_cold_storage.discard(table)
        self.with_cold_storage -= {view.meta.id for view in gone}
        self.tables, self.routes, self._routed = tables, routes, Memo()

    def _account(self, old: Iterable[Store], new: Iterable[Store]) -> None:
        """Threads look at these with no lock, so a store that stays never seems to be gone."""
        old, new = list(old), list(new)
        self.memory += sum(store.memory for store in new) - sum(store.memory for store in old)
        dirty = {store.key: None for store in new if store.is_dirty}
        self.dirty.update(dirty)
        for store in old:
            if store.key not in dirty:
                self.dirty.pop(store.key, None)

    def _fold_counters(self, manifest: Manifest) -> None:
        """Or each commit would sum every family that was ever dropped."""
        live = {(table.id, name) for table in manifest.tables.values() for name in table.families}
        gone = [astuple(each) for key, each in self.counters.items() if key not in live]
        kept = {key: each for key, each in self.counters.items() if key in live}
        # In one step, since `usage` reads them without the write lock.
        self.counters = kept | {DROPPED: Counters(*map(sum, zip(*gone)))}

    def _view(self, meta: TableMeta, old: TableView | None) -> TableView:
        if old and _schema_of(old.meta) == _schema_of(meta):
            families, plans = old.families, old.plans
        else:
            families, plans = self._families(meta), Memo()
        splits = [region.start for region in meta.regions[1:]]
        regions = self._regions(
            meta, range(len(meta.regions)), families, old.regions if old else [], {}
        )
        ledger = MobLedger()
        ledger.update(meta, (), meta.files(), meta.mobs)
        return TableView(
            meta,
            families,
            splits,
            regions,
            changed({number: self._mob(mob) for number, mob in meta.mobs.items()}),
            meta.options.memstore_flushsize,
            plans,
            ledger,
            bool(ledger.cold),
        )

    def _with_regions(
        self,
        old: TableView,
        meta: TableMeta,
        spans: dict[int, tuple[int, int]],
        memstores: dict[StoreKey, tuple[MemStore, ...]],
    ) -> TableView:
        regions, splits = old.regions.copy() if spans else old.regions, old.splits
        for at, (were, are) in spans.items():
            before = regions[at : at + were]
            after = self._regions(meta, range(at, at + are), old.families, before, memstores)
            regions[at : at + were] = after
            if (were, are) != (1, 1):
                starts = [region.start for region in after[1:]]
                splits = [*splits[:at], *starts, *splits[at + were - 1 :]]
            old.ledger.update(meta, _claims(before), _claims(after), ())
        heads = Heads() if spans else old.heads
        return replace(old, meta=meta, regions=regions, splits=splits, heads=heads)

    def _with_mobs(self, view: TableView, numbers: Collection[int]) -> TableView:
        if not numbers:
            return view
        metas = view.meta.mobs
        view.ledger.update(view.meta, (), (), numbers)
        put = {number: self._mob(metas[number]) for number in numbers if number in metas}
        mobs = changed(view.mobs, put, [number for number in numbers if number not in metas])
        return replace(view, mobs=mobs, cold=bool(view.ledger.cold))

    def _families(self, table: TableMeta) -> dict[bytes, Family]:
        families = {}
        for position, (name, meta) in enumerate(table.families.items()):
            counters = self.counters.setdefault((table.id, name), Counters())
            versioned = meta.schema.versions > 1 or bool(meta.schema.keep_deleted_cells)
            family = Family(meta.id, name.encode(), position, meta.schema, counters, versioned)
            families[family.name] = family
        return families

    def _regions(
        self,
        table: TableMeta,
        positions: range,
        families: dict[bytes, Family],
        old: list[Region],
        memstores: dict[StoreKey, tuple[MemStore, ...]],
    ) -> list[Region]:
        """`old` covers the same rows, though a split or a merge may have divided them anew."""
        starts, regions = [region.start for region in old], []
        for at in positions:
            meta = table.regions[at]
            stop = table.regions[at + 1].start if at + 1 < len(table.regions) else b""
            last = bisect_left(starts, stop) if stop else len(old)
            sources = old[max(bisect_right(starts, meta.start) - 1, 0) : last]
            regions.append(self._region(meta, stop, families, sources, memstores))
        self._account(*([s for region in each for s in region.stores] for each in (old, regions)))
        return regions

    def _region(
        self,
        meta: RegionMeta,
        stop: bytes,
        families: dict[bytes, Family],
        old: list[Region],
        memstores: dict[StoreKey, tuple[MemStore, ...]],
    ) -> Region:
        start, stores = meta.start, []
        same = [(region.start, region.stop) for region in old] == [(start, stop)]
        for family in families.values():
            key, store = (family.id, start), meta.stores[family.id]
            sources = [s for region in old for s in region.stores if s.family.id == family.id]
            held = memstores.get(key)
            if not (same and sources):  # it takes the writes that came during a split or merge
                written = [m for s in sources for m in s.memstores if self._is_unflushed(m, store)]
                held = (self.new_memstore(key).gather(written, _within(start, stop)),)
            stores.append(
                self._store(family, start, store, sources[0] if same and sources else None, held)
            )
        return Region(start, stop, tuple(stores), old[0].load if same else Load())

    def _is_unflushed(self, memstore: MemStore, store: StoreMeta) -> bool:
        if memstore.rows and memstore.first_seq <= store.flushed:
            self.dropped_after = min(self.dropped_after, store.flushed)
        return memstore.first_seq > store.flushed

    def _store(
        self,
        family: Family,
        start: bytes,
        meta: StoreMeta,
        old: Store | None,
        memstores: tuple[MemStore, ...] | None,
    ) -> Store:
        if old is None or old.meta is not meta or old.family is not family:
            self.changed_stores[family.id, start] = None
        elif memstores is None:
            return old
        active, *frozen = memstores or (old.memstores if old else ())
        if active.rows and not self._is_unflushed(active, meta):
            active = self.new_memstore((family.id, start))
        unflushed = (active, *(m for m in frozen if m.first_seq > meta.flushed))
        known = {id(file.meta): file for file in old.files} if old else {}
        files = tuple(known.get(id(f)) or self._hfile(f, family) for f in reversed(meta.files))
        read_cost = old.read_cost if old and old.meta.files[:1] in ((), meta.files[:1]) else None
        return Store(family, start, meta, unflushed, files, read_cost)

    def _hfile(self, meta: FileMeta, family: Family) -> HFile:
        return HFile(self.stored(meta.name), meta, family.counters)

    def _mob(self, meta: MobMeta) -> StoredFile:
        """A cold one is pinned by its URL, so the local file that it replaces can go."""
        if meta.cold is None:
            return self.stored(meta.name)
        file = self.in_use.get(meta.cold)
        if file is None:
            file = self.in_use[meta.cold] = stored_mob(self._folder, self._cache, meta)
        return file

    def stored(self, name: str) -> StoredFile:
        file = self.in_use.get(name)
        if file is None:
            file = self.in_use[name] = StoredFile(self._folder, self._cache, name)
        return file

    def apply(self, seq: int, edits: Sequence[Edit]) -> None:
        """Put a log record's edits in the MemStores, for a write and for a replay alike.

        A replay passes over the families that are gone, and the stores that have been flushed.
        """
        last_view = last_rows = None
        for edit in edits:
            rows = edit.rows
            view, parts = self._routed.get(edit.shapes) or self._route(edit.shapes)
            if view is None:
                seq += len(rows)
                continue
            is_new = view is not last_view or rows != last_rows  # or they have been counted
            last_view, last_rows = view, rows
            view.heads.seq = seq
            view.heads.written += rows
            if len(rows) >= _WORTH_GROUPING * len(view.regions):
                self._apply_by_region(seq, edit, view, parts, is_new)
                seq += len(rows)
                continue
            first = seq
            for row in rows:
                region = view.regions[bisect_right(view.splits, row)]
                region.load.writes += is_new
                for number, position, shape in parts:
                    store = region.stores[position]
                    if seq > store.meta.flushed:
                        memstore, values = store.memstore, edit.values[number][seq - first]
                        if edit.has_refs:
                            memstore.note_refs(values)
                        self.memory += memstore.add(row, Record(shape, values, edit.stamp, seq))
                        if memstore.size + memstore.mob_bytes > view.flushsize:
                            self.overfull = True
                seq += 1

    def _apply_by_region(
        self, seq: int, edit: Edit, view: TableView, parts: _Parts, is_new: bool
    ) -> None:
        """The same, a region at a time, so that the loops over the rows run in C."""
        records = [
            [*map(Record, repeat(shape), edit.values[number], repeat(edit.stamp), count(seq))]
            for number, _, shape in parts
        ]
        for region, rows, pick in by_region(view, edit.rows):
            region.load.writes += is_new * len(rows)
            for (_, position, _), own in zip(parts, map(pick, records)):
                store = region.stores[position]
                if seq > store.meta.flushed:  # a flush never divides a log record
                    memstore = store.memstore
                    for record in own if edit.has_refs else ():
                        memstore.note_refs(record.values)
                    self.memory += memstore.add_alike(rows, own)
                    if memstore.size + memstore.mob_bytes > view.flushsize:
                        self.overfull = True

    def _route(self, shapes: Shapes) -> tuple[TableView | None, _Parts]:
        """An edit's table, and those of its families that still exist."""
        view, parts = None, []
        for number, (family, shape) in enumerate(shapes.pairs):
            if family in self.routes:
                view, position = self.routes[family]
                parts.append((number, position, shape))
        return self._routed.remember(shapes, (view, parts), shapes.memory)


def _with_indexes(view: TableView, hidden: list[TableView]) -> TableView:
    indexes = []
    for (name, meta), table in zip(view.meta.indexes.items(), hidden):
        positions = {view.families[family_of(c)].position: None for c in meta.columns}
        (store,) = table.stores()
        indexes.append(Index(name, meta.columns, meta.ready, (*positions,), table, store))
    return replace(view, indexes=tuple(indexes))


def _claims(regions: list[Region]) -> list[FileMeta]:
    return [file for region in regions for store in region.stores for file in store.meta.files]


def _within(start: bytes, stop: bytes) -> Callable[[bytes], bool]:
    return lambda row: start <= row and (not stop or row < stop)


def _schema_of(table: TableMeta) -> object:
    return table.families, table.options, table.indexes
