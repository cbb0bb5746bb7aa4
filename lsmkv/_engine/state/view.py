"""Turns the manifest into the objects that reads and writes use.

A `TableView` never changes shape. A read takes the current one and keeps it, so it needs no lock,
and every file that it might open stays on disk until it lets go.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, Final
from weakref import WeakValueDictionary

from msgspec import Struct
from msgspec.structs import astuple, replace

from lsmkv._arguments import family_of
from lsmkv._engine.mvcc.cells import Record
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
from lsmkv._engine.storage.memstore import MemStore
from lsmkv._engine.storage.store import Family, Store, StoreKey
from lsmkv._engine.storage.wal import Edit
from lsmkv._engine.system.folder import Folder

_MAX_PLANS: Final = 1024
DROPPED: Final = (0, "")  # the key of the counters of all families that are gone


class Load(Struct, gc=False):
    reads: int = 0
    writes: int = 0


class Region(Struct, gc=False):
    start: bytes
    stop: bytes  # b"" is open
    stores: tuple[Store, ...]  # in family order
    load: Load


class Index(Struct):
    """An index, as of the same moment as the view that holds it."""

    name: str
    columns: tuple[bytes, ...]
    ready: bool
    positions: tuple[int, ...]  # of its columns' families, each once
    table: "TableView"  # the hidden one, with the entries
    store: Store  # its only one


class TableView(Struct):
    meta: TableMeta
    families: dict[bytes, Family]
    splits: list[bytes]  # the start of each region but the first
    regions: list[Region]
    mobs: dict[int, StoredFile]
    flushsize: int
    plans: dict[Any, Any]  # for writes and gets, by their columns; kept for as long as `families`
    generation: object  # a read-only handle's lock on the files
    cold: bool = False  # some of its MOB files are in cold storage
    indexes: tuple[Index, ...] = ()

    def region_of(self, row: bytes) -> Region:
        return self.regions[bisect_right(self.splits, row)]

    def locate(self, row: bytes) -> Region:
        """`region_of`, for a read that counts toward the region's load."""
        region = self.regions[bisect_right(self.splits, row)]
        region.load.reads += 1
        return region

    def remember(self, key: Any, plan: Any) -> None:
        if len(self.plans) >= _MAX_PLANS:
            self.plans.clear()
        self.plans[key] = plan

    def family_ids(self) -> set[int]:
        """Its indexes' too."""
        own = (family.id for family in self.families.values())
        return {*own, *(index.store.family.id for index in self.indexes)}

    def stores(self) -> Iterator[Store]:
        return (store for region in self.regions for store in region.stores)


class Views:
    """The current view of each table. Only the holder of the write lock changes it."""

    def __init__(self, folder: Folder, cache: BlockCache) -> None:
        self._folder = folder
        self._cache = cache
        self.tables: dict[int, TableView] = {}  # by table id
        self.routes: dict[int, tuple[TableView, int]] = {}  # family id -> view, store's position
        self.in_use: WeakValueDictionary[str, StoredFile] = WeakValueDictionary()
        self.counters: dict[tuple[int, str], Counters] = {}  # by table id and family name
        self.generation: object = None
        self.memory = 0  # in all MemStores
        self.overfull = False  # some MemStore has passed its table's flush size

    def successor(self, generation: object) -> "Views":
        """Empty views that share these ones' cached blocks."""
        views = Views(self._folder, self._cache)
        views.in_use, views.generation = self.in_use, generation
        return views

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

    def update(
        self, manifest: Manifest, memstores: dict[StoreKey, tuple[MemStore, ...]] | None = None
    ) -> None:
        """Follow the manifest. Stores keep their MemStores, unless `memstores` has others."""
        tables = {}
        for meta in manifest.tables.values():
            old = self.tables.get(meta.id)
            unchanged = old is not None and old.meta is meta and not memstores
            tables[meta.id] = old if old and unchanged else self._view(meta, old, memstores or {})
        tables |= _with_indexes(tables)
        self.routes = {
            family.id: (view, family.position)
            for view in tables.values()
            for family in view.families.values()
        }
        self.tables = tables
        self.memory = sum(store.memory for _, store in self.stores())
        self._fold_counters(manifest)

    def _fold_counters(self, manifest: Manifest) -> None:
        """Or each commit would sum every family that was ever dropped."""
        live = {(table.id, name) for table in manifest.tables.values() for name in table.families}
        gone = [astuple(each) for key, each in self.counters.items() if key not in live]
        kept = {key: each for key, each in self.counters.items() if key in live}
        # In one step, since the meter reads them without the write lock.
        self.counters = kept | {DROPPED: Counters(*map(sum, zip(*gone)))}

    def _view(
        self,
        meta: TableMeta,
        old: TableView | None,
        memstores: dict[StoreKey, tuple[MemStore, ...]],
    ) -> TableView:
        if old and _schema_of(old.meta) == _schema_of(meta):
            families, plans = old.families, old.plans
        else:
            families, plans = self._families(meta), {}
        old_regions = {region.start: region for region in old.regions} if old else {}
        splits = [region.start for region in meta.regions[1:]]
        regions = [
            self._region(region, stop, families, old_regions.get(region.start), memstores)
            for region, stop in zip(meta.regions, [*splits, b""])
        ]
        return TableView(
            meta,
            families,
            splits,
            regions,
            {number: self._mob(mob) for number, mob in meta.mobs.items()},
            meta.options.memstore_flushsize,
            plans,
            self.generation,
            any(mob.cold for mob in meta.mobs.values()),
        )

    def _families(self, table: TableMeta) -> dict[bytes, Family]:
        families = {}
        for position, (name, meta) in enumerate(table.families.items()):
            counters = self.counters.setdefault((table.id, name), Counters())
            versioned = meta.schema.versions > 1 or bool(meta.schema.keep_deleted_cells)
            family = Family(meta.id, name.encode(), position, meta.schema, counters, versioned)
            families[family.name] = family
        return families

    def _region(
        self,
        meta: RegionMeta,
        stop: bytes,
        families: dict[bytes, Family],
        old: Region | None,
        memstores: dict[StoreKey, tuple[MemStore, ...]],
    ) -> Region:
        old_stores = {store.family.id: store for store in old.stores} if old else {}
        stores = tuple(
            self._store(
                family,
                meta.start,
                meta.stores[family.id],
                old_stores.get(family.id),
                memstores.get((family.id, meta.start)),
            )
            for family in families.values()
        )
        return Region(meta.start, stop, stores, old.load if old and old.stop == stop else Load())

    def _store(
        self,
        family: Family,
        start: bytes,
        meta: StoreMeta,
        old: Store | None,
        memstores: tuple[MemStore, ...] | None,
    ) -> Store:
        if old is not None and old.meta is meta and old.family is family and memstores is None:
            return old
        active, *frozen = memstores or (old.memstores if old else [MemStore()])
        unflushed = (active, *(m for m in frozen if m.first_seq > meta.flushed))
        known = {id(file.meta): file for file in old.files} if old else {}
        files = tuple(known.get(id(f)) or self._hfile(f, family) for f in reversed(meta.files))
        dead_rows = old.dead_rows if old and old.meta.files[:1] in ((), meta.files[:1]) else None
        return Store(family, start, meta, unflushed, files, dead_rows)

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
        """Put a log record's edits in the MemStores, for a write and for a replay alike."""
        counted: Sequence[bytes] = ()
        for edit in edits:
            if (route := self.routes.get(edit.family)) is None:
                seq += len(edit.rows)
                continue
            view, position = route
            regions, splits, shape, stamp = view.regions, view.splits, edit.shape, edit.stamp
            writes, counted = edit.rows != counted, edit.rows  # a put counts once, not by family
            for row, values in zip(edit.rows, edit.values):
                region = regions[bisect_right(splits, row)]
                store = region.stores[position]
                if seq > store.meta.flushed:
                    memstore = store.memstore
                    if edit.has_refs:
                        memstore.note_refs(values)
                    self.memory += memstore.add(row, Record(shape, values, stamp, seq))
                    if memstore.size + memstore.mob_bytes > view.flushsize:
                        self.overfull = True
                    region.load.writes += writes
                seq += 1


def _with_indexes(tables: dict[int, TableView]) -> Iterator[tuple[int, TableView]]:
    """A new view for each table whose own does not hold the current ones of its indexes."""
    named = {view.meta.name: view for view in tables.values()}
    for view in named.values():
        hidden = [named[meta.table] for meta in view.meta.indexes.values()]
        if list(map(id, hidden)) != [id(index.table) for index in view.indexes]:
            indexes = []
            for (name, meta), table in zip(view.meta.indexes.items(), hidden):
                positions = {view.families[family_of(c)].position: None for c in meta.columns}
                (store,) = table.stores()
                indexes.append(Index(name, meta.columns, meta.ready, (*positions,), table, store))
            yield view.meta.id, replace(view, indexes=tuple(indexes))


def _schema_of(table: TableMeta) -> object:
    return table.families, table.options, table.indexes
