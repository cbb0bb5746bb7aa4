"""Stores and files that do what the real ones do, on the same data and cache, and take notes."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from lsmkv._engine.mvcc.cells import Fragment
from lsmkv._engine.read.scanner import Known, Scanner
from lsmkv._engine.state.engine import TableSlot
from lsmkv._engine.state.view import Index, Load, Region, TableView
from lsmkv._engine.storage.cache import Counters
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.hfile.layout import DataBlock, Entry, IndexPart, Segment
from lsmkv._engine.storage.merge import Run
from lsmkv._engine.storage.store import Family, Item, Store
from lsmkv._engine.tools.explain.report import Explanation, FileTrace, RegionTrace, StoreTrace
from lsmkv._model import Selection


class TracedFile(HFile):
    def __init__(self, real: HFile) -> None:
        super().__init__(real.stored, real.meta, Counters())
        self.summary = real.summary  # type: ignore[method-assign]
        self.out_of_range = self.out_of_time = False
        self.rows = 0
        self.scanned = False
        self._found = b""  # the last row looked up, which a read may do twice
        self._counted: set[bytes] = set()  # by a shortcut, after which a read may start over
        self._touched: set[int] = set()  # the offsets of blocks

    def find(self, row: bytes) -> Fragment | None:
        self.out_of_range |= not self.low <= row < self.high
        fragment = super().find(row)
        if fragment is not None and not self.scanned and row != self._found:
            self.rows, self._found = self.rows + 1, row
        return fragment

    def first(self, low: bytes, high: bytes, count: int) -> Run[Entry] | None:
        self._note_range(low, high)
        run = super().first(low, high, count)
        self._counted.update(run[0] if run else ())
        self.rows = len(self._counted)
        return run

    def runs(self, low: bytes, high: bytes, reverse: bool) -> Iterator[Run[Entry]]:
        self._note_range(low, high)
        for run in super().runs(low, high, reverse):
            self.rows += len(run[0]) - len(self._counted.intersection(run[0]))
            yield run

    def block(self, part: IndexPart, at: int, fill: bool = True) -> DataBlock:
        hits, block = self.counters.cache_hits, super().block(part, at, fill)
        self._note_block(part.offsets[at], hits)
        return block

    def segment(self, offset: int, size: int, fill: bool) -> Segment:
        hits, segment = self.counters.cache_hits, super().segment(offset, size, fill)
        self._note_block(offset, hits)
        return segment

    def _note_block(self, offset: int, hits_before: int) -> None:
        """A read that comes back to a block has not found one more in the cache."""
        if offset in self._touched:
            self.counters.cache_hits = hits_before
        self._touched.add(offset)

    def _note_range(self, low: bytes, high: bytes) -> None:
        self.scanned = True
        self.out_of_range |= low >= self.high or b"" < high <= self.low

    def trace(self) -> FileTrace:
        counters = self.counters
        trace = FileTrace(
            self.meta.name, None, self.rows, counters.cache_misses, counters.cache_hits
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
        self.memstore_rows: set[bytes] = set()

    def cached_item(self, row: bytes, point: int) -> Item:
        return None  # the hash tables would hide which file and block the row is in

    def find(self, row: bytes, point: int) -> list[Fragment]:
        self._note((row,))
        return super().find(row, point)

    def first(self, low: bytes, high: bytes, point: int, count: int) -> Run[Item]:
        run = super().first(low, high, point, count)
        self._note(run[0])
        return run

    def runs(
        self, low: bytes, high: bytes, reverse: bool, point: int, expected: int
    ) -> Iterator[Run[Item]]:
        self.consulted = True
        for run in super().runs(low, high, reverse, point, expected):
            self._note(run[0])
            yield run

    def within(self, low: int, high: int) -> Store:
        kept = super().within(low, high).files
        for file in self.traced:
            file.out_of_time = file not in kept
        self.files = kept  # a read has one time range for each family
        return self

    def _note(self, rows: Sequence[bytes]) -> None:
        self.consulted = True
        for memstore in self.memstores:
            self.memstore_rows.update(row for row in rows if row in memstore.rows)

    def trace(self) -> StoreTrace:
        return StoreTrace(
            self.family.name.decode(),
            self.consulted,
            sum(len(memstore.rows) for memstore in self.memstores),
            len(self.memstore_rows),
            [file.trace() for file in self.traced],
        )


class WatchedScanner(Scanner):
    """Scans the rows that another scanner would, and passes each through `note` on the way."""

    def __init__(self, real: Scanner, note: Callable[[bytes], bytes]) -> None:
        super().__init__(real._engine, real._view, real._point, real._query)
        self._real, self._note = real, note

    def _candidates(
        self, leading: Selection | None, ranges: list[tuple[bytes, bytes]] | None
    ) -> Iterator[tuple[Region, Iterable[bytes], Known]]:
        for region, rows, known in self._real._candidates(leading, ranges):
            yield region, map(self._note, rows), known


class TracedSlot:
    """Stands in for a table's slot, and hands out a traced copy of its current view."""

    def __init__(self, real: TableSlot) -> None:
        self.id, self.name = real.id, real.name
        self._real = real
        self._source: TableView | None = None
        self._traced: TableView | None = None

    @property
    def view(self) -> TableView | None:
        view = self._real.view
        if view is not None and view is not self._source:
            self._source, self._traced = view, _traced_view(view)
        return None if view is None else self._traced

    def files(self) -> list[FileTrace]:
        """Of the table and its indexes, whether or not their stores were consulted."""
        view = self._traced
        assert view is not None
        stores = (*view.stores(), *(index.store for index in view.indexes))
        return [file.trace() for s in stores if isinstance(s, TracedStore) for file in s.traced]

    def fill(self, report: Explanation) -> None:
        view = self._traced
        assert view is not None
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


def _traced_view(view: TableView) -> TableView:
    families = {name: replace(f, counters=Counters()) for name, f in view.families.items()}
    regions = [
        Region(r.start, r.stop, tuple(map(TracedStore, r.stores, families.values())), Load())
        for r in view.regions
    ]
    indexes = tuple(map(_traced_index, view.indexes))
    return replace(view, families=families, regions=regions, indexes=indexes)


def _traced_index(index: Index) -> Index:
    table = _traced_view(index.table)
    return replace(index, table=table, store=table.regions[0].stores[0])
