"""The changes that a manifest can undergo, as data.

An edit names only what it changes, and applying it costs no more. The writer and its readers apply
the same edits with the same code, so they cannot come to differ.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Final, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from lsmkv._engine.storage.manifest.meta import (
    Claims,
    FamilyMeta,
    IndexMeta,
    Manifest,
    MobMeta,
    RegionMeta,
    SnapshotMeta,
    StoreMeta,
    TableMeta,
    region_at,
)
from lsmkv._engine.system.folder import file_name
from lsmkv._engine.system.maps import changed
from lsmkv._schema import TableOptions


class _Edit(Struct, frozen=True, gc=False, tag=True, tag_field="edit"):
    pass


class SetLogs(_Edit, frozen=True):
    logs: tuple[int, ...]
    flushed: int


class SpliceStore(_Edit, frozen=True):
    """`store` replaces the old one, but its files replace only `count` of the old, from `at`."""

    table: str
    start: bytes
    family: int
    at: int
    count: int
    store: StoreMeta


class SpliceRegions(_Edit, frozen=True):
    """A split or a merge. No other edit of its commit changes the table's regions."""

    table: str
    start: bytes
    count: int
    regions: tuple[RegionMeta, ...]


class PutMobs(_Edit, frozen=True):
    table: str
    mobs: tuple[MobMeta, ...]


class DropMobs(_Edit, frozen=True):
    table: str
    numbers: tuple[int, ...]


class MoveMob(_Edit, frozen=True):
    """In every table and snapshot that has the file."""

    mob: MobMeta


class PutTable(_Edit, frozen=True):
    table: TableMeta


class AlterTable(_Edit, frozen=True):
    """A family that is new gets empty stores, and one that is gone loses its own."""

    table: str
    name: str
    families: dict[str, FamilyMeta]
    options: TableOptions
    enabled: bool
    indexes: dict[str, IndexMeta]
    attributes: dict[str, str]


class DropTable(_Edit, frozen=True):
    table: str


class PutSnapshot(_Edit, frozen=True):
    name: str
    snapshot: SnapshotMeta


class DropSnapshot(_Edit, frozen=True):
    name: str


class SetNamespaces(_Edit, frozen=True):
    namespaces: tuple[str, ...]


class ChangeClaims(_Edit, frozen=True):
    """The objects of `claims` are added to the old ones, and its other fields replace theirs."""

    claims: Claims
    forgotten: tuple[str, ...] = ()


ManifestEdit: TypeAlias = (
    SetLogs
    | SpliceStore
    | SpliceRegions
    | PutMobs
    | DropMobs
    | MoveMob
    | PutTable
    | AlterTable
    | DropTable
    | PutSnapshot
    | DropSnapshot
    | SetNamespaces
    | ChangeClaims
)
Change: TypeAlias = Callable[[Manifest], Sequence[ManifestEdit]]

MANY_MOBS: Final = 1000  # files that may be counted, or deleted, under a lock


class Commit(Struct, frozen=True, gc=False):
    """Edits that take effect together, with new values for three fields of the manifest."""

    next_number: int
    synced: int
    time: int
    edits: tuple[ManifestEdit, ...]


def put_store(table: TableMeta, start: bytes, family: int, new: StoreMeta) -> SpliceStore:
    """The edit for a store's new state. It leaves out the files that stay, at either end."""
    old, files = table.store(start, family).files, new.files
    at, kept, shortest = 0, 0, min(len(old), len(files))
    while at < shortest and old[at] is files[at]:
        at += 1
    while kept < shortest - at and old[~kept] is files[~kept]:
        kept += 1
    store = replace(new, files=files[at : len(files) - kept])
    return SpliceStore(table.name, start, family, at, len(old) - kept - at, store)


def alter_table(table: TableMeta, **fields: Any) -> AlterTable:
    new = replace(table, **fields)
    return AlterTable(
        table.name, new.name, new.families, new.options, new.enabled, new.indexes, new.attributes
    )


class Delta:
    """Where a commit has changed the manifest, for those who keep something in step with it."""

    def __init__(self) -> None:
        self.tables: dict[str, None] = {}  # made, altered or dropped, so anything may differ
        # In other tables: the position of changed regions -> how many there were, and now are.
        self.regions: defaultdict[str, dict[int, tuple[int, int]]] = defaultdict(dict)
        self.mobs: defaultdict[str, set[int]] = defaultdict(set)
        self.references: Counter[str] = Counter()  # file or cold object -> references won or lost
        self.dropped_mobs: list[Mapping[int, MobMeta]] = []  # lost too, but too many to count now


class Draft:
    """Applies commits. A table's regions are copied once, however many edits change them."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._tables = manifest.tables.copy()
        self._regions: dict[str, list[RegionMeta]] = {}
        self.delta = Delta()

    def apply(self, commit: Commit) -> "Draft":
        """LookupError if an edit does not fit the manifest."""
        for edit in commit.edits:
            self._apply(edit)
        self._set(next_number=commit.next_number, synced=commit.synced, time=commit.time)
        return self

    def finish(self) -> Manifest:
        for name in list(self._regions):
            self._table(name)
        return replace(self._manifest, tables=self._tables)

    def _apply(self, edit: ManifestEdit) -> None:
        match edit:
            case SpliceStore():
                self._splice_store(edit)
            case SetLogs(logs, flushed):
                self._count(
                    *([file_name(n, "log") for n in x] for x in (self._manifest.logs, logs))
                )
                self._set(logs=logs, flushed=flushed)
            case PutMobs(table, mobs):
                self._change_mobs(table, {mob.number: mob for mob in mobs})
            case DropMobs(table, numbers):
                self._change_mobs(table, {}, numbers)
            case MoveMob(mob):
                self._move_mob(mob)
            case SpliceRegions():
                self._splice_regions(edit)
            case PutTable(table):
                if table.name in self._tables:
                    self._drop_table(table.name)
                self._put_table(replace(table, mobs=changed(table.mobs)))
                self._count((), table.locations())
            case AlterTable():
                self._alter_table(edit)
            case DropTable(name):
                self._drop_table(name)
            case PutSnapshot(name, snapshot):
                self._set(snapshots={**self._manifest.snapshots, name: snapshot})
                self._count((), (each for table in snapshot.tables for each in table.locations()))
            case DropSnapshot(name):
                self._set(snapshots=(snapshots := self._manifest.snapshots.copy()))
                for table in snapshots.pop(name).tables:
                    self._let_go(table)
            case SetNamespaces(namespaces):
                self._set(namespaces=namespaces)
            case ChangeClaims(claims, forgotten):
                objects = changed(self._manifest.claims.objects, claims.objects, forgotten)
                self._set(claims=replace(claims, objects=objects))
                self.delta.references.update(dict.fromkeys([*claims.objects, *forgotten], 0))

    def _set(self, **fields: Any) -> None:
        self._manifest = replace(self._manifest, **fields)

    def _count(self, lost: Iterable[str], gained: Iterable[str]) -> None:
        self.delta.references.subtract(lost)
        self.delta.references.update(gained)

    def _let_go(self, table: TableMeta) -> None:
        if len(table.mobs) > MANY_MOBS:
            self.delta.dropped_mobs.append(table.mobs)
            table = replace(table, mobs={})
        self._count(table.locations(), ())

    # Tables

    def _table(self, name: str) -> TableMeta:
        if (regions := self._regions.pop(name, None)) is not None:
            self._tables[name] = replace(self._tables[name], regions=tuple(regions))
        return self._tables[name]

    def _put_table(self, table: TableMeta) -> None:
        self._tables[table.name] = table
        self.delta.tables[table.name] = None

    def _drop_table(self, name: str) -> None:
        self._let_go(self._table(name))
        del self._tables[name]
        self.delta.tables[name] = None

    def _alter_table(self, edit: AlterTable) -> None:
        old = self._table(edit.table)
        fields = {name: getattr(edit, name) for name in edit.__struct_fields__[1:]}
        new, ids = replace(old, **fields), [family.id for family in edit.families.values()]
        if ids != [family.id for family in old.families.values()]:
            regions = (
                RegionMeta(region.start, {n: region.stores.get(n, StoreMeta()) for n in ids})
                for region in old.regions
            )
            new = replace(new, regions=tuple(regions))
            self._count((file.name for file in old.files()), (file.name for file in new.files()))
        if new.name != old.name:
            del self._tables[old.name]
            self.delta.tables[old.name] = None
        self._put_table(new)

    # Regions and stores

    def _locate(self, table: str, start: bytes) -> tuple[list[RegionMeta], int]:
        if (regions := self._regions.get(table)) is None:
            regions = self._regions[table] = list(self._tables[table].regions)
        at = region_at(regions, start)
        if regions[at].start != start:
            raise KeyError(start)
        return regions, at

    def _splice_store(self, edit: SpliceStore) -> None:
        regions, at = self._locate(edit.table, edit.start)
        files, span = (
            list(regions[at].stores[edit.family].files),
            slice(edit.at, edit.at + edit.count),
        )
        self._count((file.name for file in files[span]), (file.name for file in edit.store.files))
        files[span] = edit.store.files
        store = replace(edit.store, files=tuple(files))
        regions[at] = RegionMeta(edit.start, {**regions[at].stores, edit.family: store})
        self.delta.regions[edit.table][at] = 1, 1

    def _splice_regions(self, edit: SpliceRegions) -> None:
        regions, at = self._locate(edit.table, edit.start)
        self._count(_names(regions[at : at + edit.count]), _names(edit.regions))
        regions[at : at + edit.count] = edit.regions
        self.delta.regions[edit.table][at] = edit.count, len(edit.regions)

    # MOB files

    def _change_mobs(self, name: str, put: Mapping[int, MobMeta], drop: Sequence[int] = ()) -> None:
        self._tables[name] = self._with_mobs(self._tables[name], put, drop)
        self.delta.mobs[name].update(put, drop)

    def _with_mobs(
        self, table: TableMeta, put: Mapping[int, MobMeta], drop: Sequence[int] = ()
    ) -> TableMeta:
        old = filter(None, map(table.mobs.get, [*put, *drop]))
        self._count((mob.location for mob in old), (mob.location for mob in put.values()))
        return replace(table, mobs=changed(table.mobs, put, drop))

    def _move_mob(self, mob: MobMeta) -> None:
        put = {mob.number: mob}
        for name in [name for name, table in self._tables.items() if mob.number in table.mobs]:
            self._change_mobs(name, put)
        moved = {
            name: replace(snapshot, table=self._with_mobs(snapshot.table, put))
            for name, snapshot in self._manifest.snapshots.items()
            if mob.number in snapshot.table.mobs
        }
        self._set(snapshots=self._manifest.snapshots | moved)


def _names(regions: Iterable[RegionMeta]) -> list[str]:
    return [file.name for r in regions for store in r.stores.values() for file in store.files]
