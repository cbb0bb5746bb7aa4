"""The manifest: which tables exist, and which files hold them.

Each change writes the whole manifest as a new, immutable file, and then points CURRENT at it
with an atomic rename. So a flush, compaction, split or drop happens entirely or not at all, and a
manifest has no torn tail that could be mistaken for damage.

    NNNNNN.manifest:  | header | msgpack of `Manifest` | crc32c: u32 |
    CURRENT:          | header, with the manifest's number |

A reader in another process holds a shared lock on its manifest, and the writer deletes nothing
that a locked manifest names.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator

from msgspec import DecodeError, Struct, msgpack
from msgspec.structs import replace

from lsmkv._engine.system.folder import (
    CURRENT,
    HEADER_SIZE,
    NEXT_CURRENT,
    Folder,
    crc_matches,
    file_name,
    header,
    with_crc,
)
from lsmkv._engine.system.fs import File, read_up_to, write_all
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

    @property
    def name(self) -> str:
        return file_name(self.number, "hfile")

    @property
    def claimed_size(self) -> int:
        return round(self.size * self.share)

    @property
    def is_inherited(self) -> bool:
        """It was written for a region that has since been split or merged."""
        return self.share < 1 or self.merged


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
    mobs: dict[int, MobMeta] = {}
    enabled: bool = True
    indexes: dict[str, IndexMeta] = {}
    attributes: dict[str, str] = {}  # for the layers above, which keep SQL types here

    def files(self) -> Iterator[FileMeta]:
        return (f for region in self.regions for s in region.stores.values() for f in s.files)

    def live_mob_bytes(self) -> Counter[int]:
        """MOB file -> the bytes in it that store files refer to."""
        live: Counter[int] = Counter()
        for file in {file.number: file for file in self.files()}.values():
            live.update(file.mob_bytes)
        return live

    def store(self, start: bytes, family: int) -> StoreMeta:
        """An empty one if the region or the family is gone."""
        at = self._position(start)
        if at == len(self.regions) or self.regions[at].start != start:
            return StoreMeta()
        return self.regions[at].stores.get(family, StoreMeta())

    def with_store(self, start: bytes, family: int, store: StoreMeta) -> "TableMeta":
        """The region must exist."""
        regions, at = list(self.regions), self._position(start)
        regions[at] = RegionMeta(start, {**regions[at].stores, family: store})
        return replace(self, regions=tuple(regions))

    def _position(self, start: bytes) -> int:
        return bisect_left(self.regions, start, key=lambda region: region.start)


class SnapshotMeta(Struct, frozen=True, gc=False):
    created: int
    table: TableMeta
    index_tables: tuple[TableMeta, ...] = ()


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
    objects: dict[str, int] = {}  # URL -> when its upload last began; listed before it does
    inherited: bool = False  # the folder is a copy, and the store has yet to hear of that


class Manifest(Struct, frozen=True, gc=False):
    next_number: int = 1  # files, tables and families all draw on it
    flushed: int = 0  # every write through this sequence number is in store files
    synced: int = 0  # every write through this one is on disk, so losing it is damage
    time: int = 0  # the clock's high-water mark
    logs: tuple[int, ...] = ()  # oldest first
    namespaces: tuple[str, ...] = ()
    tables: dict[str, TableMeta] = {}
    snapshots: dict[str, SnapshotMeta] = {}
    claims: Claims = Claims()
    usage: Usage = Usage()

    def with_table(self, table: TableMeta) -> "Manifest":
        return replace(self, tables={**self.tables, table.name: table})

    def all_tables(self) -> list[TableMeta]:
        kept = [t for s in self.snapshots.values() for t in (s.table, *s.index_tables)]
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

    def with_mobs(self, change: Callable[[MobMeta], MobMeta]) -> "Manifest":
        """Change MOB files alike in every table and snapshot."""

        def changed(table: TableMeta) -> TableMeta:
            mobs = {number: change(mob) for number, mob in table.mobs.items()}
            return table if mobs == table.mobs else replace(table, mobs=mobs)

        tables = {name: changed(table) for name, table in self.tables.items()}
        snapshots = {name: replace(s, table=changed(s.table)) for name, s in self.snapshots.items()}
        return replace(self, tables=tables, snapshots=snapshots)

    def all_local(self) -> "Manifest":
        """For another folder, which is given the cold files as local ones."""
        return replace(self.with_mobs(lambda mob: replace(mob, cold=None)), claims=Claims())


Change = Callable[[Manifest], Manifest]


def store(folder: Folder, number: int, manifest: Manifest) -> int:
    """Make `manifest` the current one, and return its size. The files it names are synced."""
    file = folder.create(number, "manifest")
    file.append(with_crc(msgpack.encode(manifest)))
    file.sync()
    folder.require_anchor()
    pointer = folder.fs.create(folder.path_of(NEXT_CURRENT))
    write_all(pointer, header(CURRENT, number), 0)
    pointer.sync()
    folder.sync()  # or a power cut could keep the rename and lose a file that it leads to
    folder.require_anchor()
    folder.fs.rename(folder.path_of(NEXT_CURRENT), folder.path_of(CURRENT))
    folder.sync()
    return file.size


def current_number(folder: Folder) -> int:
    try:
        data = read_up_to(folder.fs.open(folder.path_of(CURRENT)), HEADER_SIZE, 0)
    except OSError as error:
        raise folder.unreadable(CURRENT, error) from error
    return folder.check_header(CURRENT, data).number


def read(folder: Folder, name: str, file: File) -> Manifest:
    data = read_up_to(file, file.size(), 0)
    folder.check_header(name, data)
    if not crc_matches(data[HEADER_SIZE:]):
        raise folder.damage(name, HEADER_SIZE, "the manifest fails its checksum")
    try:
        return msgpack.decode(data[HEADER_SIZE:-4], type=Manifest)
    except (DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise folder.damage(name, HEADER_SIZE, f"the manifest is malformed ({error})") from error


class Generation(Struct):
    """One manifest, and how long its logs were. Its files stay for as long as this object does."""

    number: int
    manifest: Manifest
    log_sizes: dict[int, int]
    lock: File


def pin(folder: Folder) -> Generation:
    """The database as it is now, whatever a writer in another process is doing."""
    while True:
        number = current_number(folder)
        name = file_name(number, "manifest")
        try:
            file = folder.fs.open(folder.path_of(name))
            # The writer locks only manifests that are no longer current, so once this one is
            # locked and still current, all its files exist and will stay.
            if not file.try_lock(exclusive=False) or current_number(folder) != number:
                continue
            manifest = read(folder, name, file)
        except OSError as error:
            if current_number(folder) != number:
                continue
            raise folder.unreadable(name, error) from error
        # Newest first: once a log has a record, those before it are complete.
        sizes = {log: folder.size(file_name(log, "log")) for log in reversed(manifest.logs)}
        if current_number(folder) == number:  # so no record speaks of a newer table or MOB file
            return Generation(number, manifest, sizes, file)
