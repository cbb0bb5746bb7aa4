"""A store: one family's part of one region, and so one LSM tree."""

from collections.abc import Sequence
from typing import Final, Protocol, TypeAlias

from msgspec import Struct

from lsmkv._engine.mvcc.cells import FAMILY, Fragment, Record
from lsmkv._engine.mvcc.visibility import Window
from lsmkv._engine.storage.batch import Batch, Request, fragments_of
from lsmkv._engine.storage.cache import Counters
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.manifest import StoreMeta
from lsmkv._engine.storage.memstore import MemStore
from lsmkv._model import LATEST
from lsmkv._schema import FamilySchema

StoreKey: TypeAlias = tuple[int, bytes]  # family id, the region's start

_NOTICEABLE: Final = 1000  # rows
_BYTES_A_ROW: Final = 500  # copying this many costs a compaction about what one row does


class Source(Protocol):
    """A MemStore or a store file, as a read sees it."""

    def find(self, row: bytes) -> Fragment | None: ...

    def read(self, low: bytes, high: bytes, request: Request) -> Batch | None:
        """The first rows with `low <= row < high`, or in reverse the last.

        An empty `high` is no bound.
        """


class Family(Struct, gc=False):
    id: int
    name: bytes
    position: int  # of its store in each region
    schema: FamilySchema
    counters: Counters
    versioned: bool  # two writes to a column in one millisecond need two timestamps


class ReadCost(Struct, gc=False):
    """The work, counted in rows, that a compaction would have spared reads. A flush keeps it."""

    dead_rows: int = 0  # stepped over
    merged: int = 0  # drawn from several sources
    merged_at_rest: int = 0  # the same, since the store's last write
    last_write: int = 0  # its sequence number
    # When `dead_rows + merged` reaches this, a scan asks `why_compact`.
    next_look: int = _NOTICEABLE

    def clear(self) -> None:
        self.dead_rows = self.merged = self.merged_at_rest = 0
        self.next_look = _NOTICEABLE


class Store:
    """A fixed list of MemStores and files, newest first. A flush or compaction makes a new one."""

    def __init__(
        self,
        family: Family,
        start: bytes,
        meta: StoreMeta,
        memstores: tuple[MemStore, ...],
        files: tuple[HFile, ...],
        read_cost: ReadCost | None = None,
    ) -> None:
        self.family = family
        self.start = start
        self.meta = meta
        self.memstores = memstores  # the first takes the writes; any others are being flushed
        self.memstore = memstores[0]
        self.files = files
        self.sources: tuple[Source, ...] = (*memstores, *files)
        self.read_cost = read_cost or ReadCost()
        self.merges = 0  # how many steps of scans in a row have had to merge or resolve its rows

    @property
    def key(self) -> StoreKey:
        return self.family.id, self.start

    @property
    def file_size(self) -> int:
        return sum(file.claimed_size for file in self.meta.files)

    @property
    def memory(self) -> int:
        return sum(memstore.size for memstore in self.memstores)

    @property
    def is_dirty(self) -> bool:
        return any(memstore.rows for memstore in self.memstores)

    @property
    def is_being_read(self) -> bool:
        """Whether its two newest files have cached blocks, which only a recent read can cause."""
        return any(file.cached for file in self.files[:2])

    @property
    def has_cell_ttl(self) -> bool:
        return any(m.has_ttl for m in self.memstores) or any(f.expires for f in self.meta.files)

    def note_merge(self, rows: int) -> None:
        cost = self.read_cost
        if cost.last_write < self.memstore.seq:
            cost.last_write, cost.merged_at_rest = self.memstore.seq, 0
        cost.merged += rows
        cost.merged_at_rest += rows

    def may_need_compaction(self) -> bool:
        """`why_compact`, asked only now and then, so that every read can afford it."""
        cost = self.read_cost
        return cost.dead_rows + cost.merged >= cost.next_look and self.why_compact() is not None

    def why_compact(self) -> str | None:
        """A reason to rewrite the store as one file, like LevelDB's seek compaction.

        While writes go on, reads must first have wasted about as much work as the compaction would
        take. Once writes stop, nothing will undo the gain, so it is enough that the newer sources
        have a tenth as many rows as the oldest file. Each row is then rewritten about ten times at
        most, as in a leveled tree.
        """
        cost, files = self.read_cost, self.meta.files
        if cost.dead_rows + cost.merged < _NOTICEABLE:
            return None
        cost.next_look = cost.dead_rows + cost.merged + _NOTICEABLE // 4
        rows = sum(f.rows for f in files) + sum(len(m.rows) for m in self.memstores)
        if cost.dead_rows >= max(_NOTICEABLE, rows / 4):
            return "reads keep stepping over dead rows"
        work = rows + self.file_size // _BYTES_A_ROW
        if cost.merged >= max(_NOTICEABLE, 8 * work):
            return "reads keep merging its files"
        at_rest = cost.merged_at_rest >= max(_NOTICEABLE, work / 32)
        if at_rest and files and 10 * (rows - files[0].rows) >= files[0].rows:
            return "writes have stopped, and reads are merging its files"
        return None

    @property
    def row_size(self) -> float:
        """About how many bytes a row takes in its files, before compression."""
        files = self.meta.files
        return sum(f.raw_size for f in files) / sum(f.rows for f in files) if files else 0

    def all_cells(self, point: int) -> Window:
        """A window in which nothing has expired, for those who look at what is stored."""
        return Window(self.family.schema, 0, point, 0, LATEST, 0)

    def find_column(self, row: bytes, column: bytes, window: Window) -> list[Fragment]:
        """`find`, but for files that the manifest shows to have no bearing on a column."""
        sources: list[Source] = [*self.memstores]
        needed = len(sources)  # family markers matter only if some source has the column
        for file in self.files:
            if (names := file.meta.columns) is None or column in names:
                sources.append(file)
                needed = len(sources)
            elif FAMILY in names:
                sources.append(file)
        found = self.find(row, window, sources[:needed])
        return found + self.find(row, window, sources[needed:]) if found else found

    def find(
        self, row: bytes, window: Window, among: Sequence[Source] | None = None
    ) -> list[Fragment]:
        """Everything that the store has of a row, newest first."""
        fragments: list[Fragment] = []
        for source in self.sources_for(window) if among is None else among:
            if (found := source.find(row)) is not None:
                if type(found) is Record and (found.older or found.seq > window.point):
                    fragments += fragments_of(found, window.point)
                else:
                    fragments.append(found)
        return fragments

    def sources_for(self, window: Window) -> tuple[Source, ...]:
        """Without the files that cannot matter to a read of the window's time range."""
        if not window.low and window.high == LATEST:
            return self.sources
        low, high = window.low, window.high
        # Newer cells matter if they are markers, or if they push older versions out for good.
        pushing = self.family.schema.new_version_behavior
        files = [
            file
            for file in self.files
            if file.meta.newest >= low and (file.meta.oldest < high or file.meta.markers or pushing)
        ]
        return (*self.sources[: len(self.memstores)], *files)
