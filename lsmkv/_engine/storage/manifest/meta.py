"""What a manifest says. None of it is changed in place, so any thread may keep a version."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from lsmkv._engine.system.folder import file_name
from lsmkv._schema import FamilySchema, TableOptions


class FileMeta(Struct, frozen=True, gc=False):
    """A store's claim on a store file: the rows with `low <= row < high`."""

    number: int
    size: int
    low: bytes
    high: bytes
    seq: int  # no write in it is newer, and every write in a newer file is
    rows: int
    raw_size: int  # before compression
    oldest: int  # the span of its timestamps
    newest: int
    oldest_put: int
    markers: int
    created: int
    ttl: int  # the family's, when the file was written
    expires: int  # the mean time at which cells with a TTL of their own expire; 0 if none has
    mob_bytes: dict[int, int]  # MOB file -> the bytes referred to
    share: float = 1.0  # the estimated part within `low` and `high`; below 1 after a split
    merged: bool = False  # a merge has put it among another region's files
    cut: bool = False  # `share` is below 1 only because rows were deleted by range
    digest: bytes = b""  # of its row keys, if known; files that share it have the same rows
    columns: tuple[bytes, ...] | None = None  # all that it has, if they are few and known
    mob_total: int = 0  # the sum of `mob_bytes`, which may have a million entries
    # A bulk load writes its files before it knows when it will commit. In those, every timestamp is
    # this much later than the blocks say, and every cell has this claim's `seq`.
    shift: int | None = None

    def __post_init__(self) -> None:
        if self.mob_bytes and not self.mob_total:
            force_setattr(self, "mob_total", sum(self.mob_bytes.values()))

    @property
    def name(self) -> str:
        return file_name(self.number, "hfile")

    @property
    def claimed_size(self) -> int:
        return round(self.size * self.share)

    @property
    def is_inherited(self) -> bool:
        """It was written for a region that has since been split or merged."""
        return (self.share < 1 and not self.cut) or self.merged


class StoreMeta(Struct, frozen=True, gc=False):
    files: tuple[FileMeta, ...] = ()  # oldest first
    flushed: int = 0  # the files hold this store's writes through this sequence number
    typical_flush: int = 0  # bytes


class RegionMeta(Struct, frozen=True, gc=False):
    start: bytes
    stores: dict[int, StoreMeta]  # by family id


class FamilyMeta(Struct, frozen=True, gc=False):
    """Log records name a family by id, and ids are never reused.

    So replay skips the writes of whatever was since dropped, truncated or restored.
    """

    id: int
    schema: FamilySchema


class MobMeta(Struct, frozen=True, gc=False, omit_defaults=True):
    number: int
    family: str
    size: int  # synced, and covering every value that a store file refers to
    created: int
    cold: str | None = None  # the URL of the object that holds it, in place of a local file
    used: int = 0  # about when it was last read or written, if its family has `cold_after`
    outbound: bool = False  # its values go to cold storage whatever their age

    @property
    def name(self) -> str:
        return file_name(self.number, "mob")

    @property
    def location(self) -> str:
        return self.cold or self.name


class IndexMeta(Struct, frozen=True, gc=False):
    columns: tuple[bytes, ...]
    table: str  # the hidden table that holds its entries
    ready: bool  # False while it is being built


def hidden_name(table: str, index: str) -> str:
    """No name that a user can give has a `#`."""
    return f"{table}#{index}"


def is_hidden(table: str) -> bool:
    return "#" in table


class TableMeta(Struct, frozen=True, gc=False):
    id: int
    name: str
    families: dict[str, FamilyMeta]  # in order
    options: TableOptions
    regions: tuple[RegionMeta, ...]
    mobs: Mapping[int, MobMeta] = {}
    enabled: bool = True
    indexes: dict[str, IndexMeta] = {}
    attributes: dict[str, str] = {}  # for the layers above, which keep SQL types here

    def files(self) -> Iterator[FileMeta]:
        return (f for region in self.regions for s in region.stores.values() for f in s.files)

    def locations(self) -> Iterator[str]:
        """The name or URL of each file that it needs, once for each claim."""
        yield from (file.name for file in self.files())
        yield from (mob.location for mob in self.mobs.values())

    def live_mob_bytes(self) -> Counter[int]:
        """MOB file -> the bytes in it that store files refer to."""
        live: Counter[int] = Counter()
        for file in {file.number: file for file in self.files()}.values():
            live.update(file.mob_bytes)
        return live

    def store(self, start: bytes, family: int) -> StoreMeta:
        """An empty one if the region or the family is gone."""
        at = region_at(self.regions, start)
        if at == len(self.regions) or self.regions[at].start != start:
            return StoreMeta()
        return self.regions[at].stores.get(family, StoreMeta())


def region_at(regions: Sequence[RegionMeta], start: bytes) -> int:
    return bisect_left(regions, start, key=lambda region: region.start)


class SnapshotMeta(Struct, frozen=True, gc=False):
    created: int
    table: TableMeta
    index_tables: tuple[TableMeta, ...] = ()

    @property
    def tables(self) -> tuple[TableMeta, ...]:
        return self.table, *self.index_tables


class TableUsage(Struct, frozen=True, gc=False):
    families: dict[str, dict[str, int]] = {}  # each one's counters, by name
    regions: dict[bytes, tuple[int, int]] = {}  # start -> reads, writes


class Usage(Struct, frozen=True, gc=False):
    """The counters behind `stats()`, over the database's life. No answer depends on them."""

    seq: int = 0  # writes through this one are counted
    tables: dict[int, TableUsage] = {}  # by id
    dropped: dict[str, int] = {}  # the sums of tables and families that are gone
    log_bytes: int = 0  # in logs that have left the manifest
    manifest_bytes: int = 0
    stalls: int = 0
    stall_seconds: float = 0.0


class Claims(Struct, frozen=True, gc=False, omit_defaults=True):
    """The objects in cold storage that this database has to let go of one day."""

    owner: str = ""  # random; it names this database's claims in the store
    place: str = ""  # the identity of the folder that `owner` was drawn for
    objects: Mapping[str, int] = {}  # URL -> when its upload last began; listed before it does
    inherited: bool = False  # the folder is a copy, and the store has yet to hear of that


class Manifest(Struct, frozen=True, gc=False):
    # Files, tables and families all draw on it. Each commit raises it, so it is also the version.
    next_number: int = 1
    flushed: int = 0  # every write through this sequence number is in store files
    synced: int = 0  # every write through this one is on disk, so losing it is damage
    time: int = 0  # the clock's high-water mark
    logs: tuple[int, ...] = ()  # oldest first
    namespaces: tuple[str, ...] = ()
    tables: dict[str, TableMeta] = {}
    snapshots: dict[str, SnapshotMeta] = {}
    claims: Claims = Claims()
    usage: Usage = Usage()  # as they were when it was read; they have a file of their own

    def with_table(self, table: TableMeta) -> "Manifest":
        return replace(self, tables={**self.tables, table.name: table})

    def all_tables(self) -> list[TableMeta]:
        kept = [t for s in self.snapshots.values() for t in s.tables]
        return [*self.tables.values(), *kept]

    def file_names(self) -> set[str]:
        """The local ones."""
        names = {file_name(number, "log") for number in self.logs}
        for table in self.all_tables():
            names.update(file.name for file in table.files())
            names.update(mob.name for mob in table.mobs.values() if not mob.cold)
        return names

    def mobs(self) -> Iterator[MobMeta]:
        """Each MOB file, once for each table or snapshot that holds it."""
        return (mob for table in self.all_tables() for mob in table.mobs.values())

    def cold_objects(self) -> set[str]:
        return {mob.cold for mob in self.mobs() if mob.cold}

    def all_local(self) -> "Manifest":
        """For another folder, which is given the cold files as local ones."""

        def local(table: TableMeta) -> TableMeta:
            return replace(table, mobs={n: replace(m, cold=None) for n, m in table.mobs.items()})

        tables = {name: local(table) for name, table in self.tables.items()}
        snapshots = {name: replace(s, table=local(s.table)) for name, s in self.snapshots.items()}
        return replace(self, tables=tables, snapshots=snapshots, claims=Claims())
