"""A store: one family's part of one region, and so one LSM tree."""

from typing import Any, Protocol, TypeAlias

from msgspec import Struct

from lsmkv._engine.mvcc.cells import Fragment, Record
from lsmkv._engine.mvcc.visibility import Window
from lsmkv._engine.storage.batch import Batch, Request, fragments_of
from lsmkv._engine.storage.cache import Account, Counters
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.manifest import StoreMeta
from lsmkv._engine.storage.memstore import MemStore
from lsmkv._model import LATEST
from lsmkv._schema import FamilySchema

StoreKey: TypeAlias = tuple[int, bytes]  # family id, the region's start


class Source(Protocol):
    """A MemStore or a store file, as a read sees it."""

    def find(self, row: bytes) -> Fragment | None: ...

    def read(self, low: bytes, high: bytes, request: Request) -> Batch | None: ...


class Family(Struct, gc=False):
    id: int
    name: bytes
    position: int  # of its store in each region
    schema: FamilySchema
    counters: Counters
    versioned: bool  # two writes to a column in one millisecond need two timestamps


class DeadRows(Struct, gc=False):
    """Dead rows that reads have had to step over. The count outlives a flush, as they do."""

    count: int = 0


class Store:
    """A fixed list of MemStores and files, newest first. A flush or compaction makes a new one."""

    def __init__(
        self,
        family: Family,
        start: bytes,
        meta: StoreMeta,
        memstores: tuple[MemStore, ...],
        files: tuple[HFile, ...],
        dead_rows: DeadRows | None = None,
    ) -> None:
        self.family = family
        self.start = start
        self.meta = meta
        self.memstores = memstores  # the first takes the writes; any others are being flushed
        self.memstore = memstores[0]
        self.files = files
        self.sources: tuple[Source, ...] = (*memstores, *files)
        self.has_more_than_memstore = len(self.sources) > 1
        self.cached: dict[bytes, Any] = {}  # resolved rows; see `read.lookup`
        self.account: Account | None = None
        self.dead_rows = dead_rows or DeadRows()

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
        """Only reads fill the cache, and these files are the latest flushes."""
        return any(file.cached for file in self.files[:2])

    @property
    def has_many_dead_rows(self) -> bool:
        """Reads have spent on dead rows about what it costs to be rid of them."""
        if self.dead_rows.count < 1000:
            return False
        rows = sum(f.rows for f in self.meta.files) + sum(len(m.rows) for m in self.memstores)
        return self.dead_rows.count * 4 >= rows

    @property
    def row_size(self) -> float:
        """About how many bytes a row takes in its files, before compression."""
        files = self.meta.files
        return sum(f.raw_size for f in files) / sum(f.rows for f in files) if files else 0

    def all_cells(self, point: int) -> Window:
        """A window in which nothing has expired, for those who look at what is stored."""
        return Window(self.family.schema, 0, point, 0, LATEST, 0)

    def find(self, row: bytes, window: Window) -> list[Fragment]:
        """Everything that the store has of a row, newest first."""
        fragments: list[Fragment] = []
        for source in self.sources_for(window):
            if (found := source.find(row)) is not None:
                if type(found) is Record and (found.older or found.seq > window.point):
                    fragments += fragments_of(found, window.point)
                else:
                    fragments.append(found)
        return fragments

    def sources_for(self, window: Window) -> tuple[Source, ...]:
        """Without the files that cannot matter to a read of the window's time range."""
        low, high = window.low, window.high
        if not low and high == LATEST:
            return self.sources
        # Newer cells matter if they are markers, or if they push older versions out for good.
        pushing = self.family.schema.new_version_behavior
        files = [
            file
            for file in self.files
            if file.meta.newest >= low and (file.meta.oldest < high or file.meta.markers or pushing)
        ]
        return (*self.sources[: len(self.memstores)], *files)
