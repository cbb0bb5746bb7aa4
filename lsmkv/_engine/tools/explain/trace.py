"""Stores and files that do what the real ones do, on the same data and cache, and take notes."""

from collections.abc import Sequence
from typing import Any, Final

from msgspec.structs import replace

from lsmkv._engine.mvcc.cells import Fragment
from lsmkv._engine.mvcc.visibility import Window
from lsmkv._engine.state.heads import Heads
from lsmkv._engine.state.view import Index, Load, Region, TableView
from lsmkv._engine.storage.batch import Batch, Request
from lsmkv._engine.storage.cache import Counters
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.hfile.block import Block
from lsmkv._engine.storage.hfile.layout import IndexPart, Segment
from lsmkv._engine.storage.store import Family, Source, Store
from lsmkv._engine.system.memo import Memo
from lsmkv._engine.tools.explain.report import Explanation, FileTrace, RegionTrace, StoreTrace

_REMEMBERED: Final = 20_000  # rows; more than any step of a scan has


class _Rows:
    """Counts the rows that a source gives, though a scan may ask for some of them again."""

    def __init__(self) -> None:
        self.count = 0
        self._recent: set[bytes] = set()
        self._before: set[bytes] = set()

    def note(self, rows: Sequence[bytes]) -> None:
        if len(self._recent) > _REMEMBERED:
            self._before, self._recent = self._recent, set()
        self.count += len(set(rows) - self._recent - self._before)
        self._recent.update(rows)


class TracedMemStore:
    def __init__(self, real: Source, rows: _Rows) -> None:
        self._real, self._rows = real, rows

    def find(self, row: bytes) -> Fragment | None:
        if (fragment := self._real.find(row)) is not None:
            self._rows.note([row])
        return fragment

    def read(self, low: bytes, high: bytes, request: Request) -> Batch | None:
        if (batch := self._real.read(low, high, request)) is not None:
            self._rows.note(batch.rows)
        return batch


class TracedFile(HFile):
    def __init__(self, real: HFile) -> None:
        super().__init__(real.stored, real.meta, Counters())
        self.summary = real.summary  # type: ignore[method-assign]
        self.out_of_range = self.out_of_time = False
        self._rows = _Rows()
        self._touched: set[int] = set()  # the offsets of blocks

    def find(self, row: bytes) -> Fragment | None:
        self.out_of_range |= not self.low <= row < self.high
        if (fragment := super().find(row)) is not None:
            self._rows.note([row])
        return fragment

    def read(self, low: bytes, high: bytes, request: Request) -> Batch | None:
        self.out_of_range |= low >= self.high or b"" < high <= self.low
        if (batch := super().read(low, high, request)) is not None:
            self._rows.note(batch.rows)
        return batch

    def block(self, part: IndexPart, at: int, fill: bool = True, data: Any = None) -> Block:
        hits, block = self.counters.cache_hits, super().block(part, at, fill, data)
        self._note_block(part.offsets[at], hits)
        return block

    def segment(self, offset: int, size: int, fill: bool = True) -> Segment:
        hits, segment = self.counters.cache_hits, super().segment(offset, size, fill)
        self._note_block(offset, hits)
        return segment

    def _note_block(self, offset: int, hits_before: int) -> None:
        """A read that comes back to a block it has touched does not count as another cache hit."""
        if offset in self._touched:
            self.counters.cache_hits = hits_before
        self._touched.add(offset)

    def trace(self) -> FileTrace:
        counters = self.counters
        trace = FileTrace(
            self.meta.name, None, self._rows.count, counters.cache_misses, counters.cache_hits
        )
        trace.bytes_read = counters.block_bytes_read
        trace.bloom_false_positives = counters.bloom_false_positives
        if not counters.cache_misses and not counters.cache_hits:
            causes = {
                "Bloom filter": counters.bloom_skips,
                "key range": self.out_of_range,
                "time range": self.out_of_time,
            }
            trace.skipped = next((cause for cause, applies in causes.items() if applies), None)
        return trace


class TracedStore(Store):
    def __init__(self, real: Store, family: Family) -> None:
        self.traced = tuple(map(TracedFile, real.files))
        super().__init__(family, real.start, real.meta, real.memstores, self.traced)
        self.consulted = False
        self._memstore_rows = _Rows()
        memstores = [TracedMemStore(each, self._memstore_rows) for each in real.memstores]
        self.sources = (*memstores, *self.traced)

    def sources_for(self, window: Window) -> tuple[Source, ...]:
        sources = super().sources_for(window)
        self.consulted = True
        for file in self.traced:
            file.out_of_time = file not in sources
        return sources

    def trace(self) -> StoreTrace:
        return StoreTrace(
            self.family.name.decode(),
            self.consulted,
            sum(len(memstore.rows) for memstore in self.memstores),
            self._memstore_rows.count,
            [file.trace() for file in self.traced],
        )


def files_of(view: TableView) -> list[FileTrace]:
    """The traces of every file of a traced table and its indexes, consulted or not."""
    stores = (*view.stores(), *(index.store for index in view.indexes))
    return [file.trace() for s in stores if isinstance(s, TracedStore) for file in s.traced]


def fill(report: Explanation, view: TableView) -> None:
    report.region_count = len(view.regions)
    for region in view.regions:
        stores = [s.trace() for s in region.stores if isinstance(s, TracedStore)]
        if region.load.reads or any(store.consulted for store in stores):
            report.regions.append(RegionTrace(region.start, region.stop, stores))
    for index in view.indexes:
        if index.name == report.index and isinstance(index.store, TracedStore):
            report.index_store = index.store.trace()
    for family in view.families.values():
        report.mob_reads += family.counters.mob_reads
        report.mob_cache_hits += family.counters.mob_cache_hits


def traced(view: TableView) -> TableView:
    """A copy whose reads count for nothing: not in the statistics, nor toward any upkeep.

    It has no cached rows and no heads, so a read shows which files and blocks its rows are in.
    """
    families = {name: replace(f, counters=Counters()) for name, f in view.families.items()}
    regions = [
        Region(r.start, r.stop, tuple(map(TracedStore, r.stores, families.values())), Load())
        for r in view.regions
    ]
    indexes = tuple(map(_traced_index, view.indexes))
    return replace(
        view, families=families, regions=regions, indexes=indexes, plans=Memo(), heads=Heads()
    )


def _traced_index(index: Index) -> Index:
    table = traced(index.table)
    return replace(index, table=table, store=table.regions[0].stores[0])
