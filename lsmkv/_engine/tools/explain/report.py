"""What one read touched, and how that is printed."""

from collections.abc import Iterator
from itertools import groupby
from typing import Final

from msgspec import Struct

from lsmkv._arguments import counted, show

_SHOWN: Final = 10


class FileTrace(Struct):
    name: str
    skipped: str | None = None  # by "key range", "time range" or "Bloom filter"
    rows: int = 0  # that it had of those looked for
    blocks_read: int = 0
    cache_hits: int = 0
    bloom_false_positives: int = 0
    bytes_read: int = 0  # as stored, with the file's index blocks

    def __str__(self) -> str:
        if self.skipped:
            return f"{self.name}: skipped by {self.skipped}"
        if not self.blocks_read and not self.cache_hits:
            return f"{self.name}: not needed"
        wrong = self.bloom_false_positives and not self.rows
        why = " (a false positive of the Bloom filter)" if wrong else ""
        return (
            f"{self.name}: {counted(self.rows, 'row')}{why}; "
            f"{counted(self.blocks_read, 'block')} read, "
            f"{counted(self.cache_hits, 'cache hit')}"
        )


class StoreTrace(Struct):
    family: str
    consulted: bool
    memstore_size: int  # its rows, in all
    memstore_rows: int  # of those looked for
    files: list[FileTrace]  # newest first

    def lines(self, indent: str) -> Iterator[str]:
        found = counted(self.memstore_rows, "row") if self.memstore_size else "empty"
        yield f"{indent}MemStore: {found}"
        yield from (f"{indent}{file}" for file in self.files)


class RegionTrace(Struct):
    start: bytes
    stop: bytes
    stores: list[StoreTrace]

    @property
    def is_empty(self) -> bool:
        return not any(store.memstore_size or store.files for store in self.stores)

    def lines(self) -> Iterator[str]:
        yield f"  region [{show(self.start)}, {show(self.stop)})"
        for store in self.stores:
            yield f"    family {store.family}" + ("" if store.consulted else ": not read")
            if store.consulted:
                yield from store.lines("      ")


class HiddenCell(Struct):
    row: bytes
    column: bytes
    timestamp: int
    cause: str  # a marker's type, or a rule such as "version limit"
    marker_timestamp: int | None

    def __str__(self) -> str:
        at = "" if self.marker_timestamp is None else f" at {self.marker_timestamp}"
        return f"{show(self.row)} {show(self.column)} at {self.timestamp}: {self.cause}{at}"


class Explanation(Struct):
    table: str
    row: bytes | None  # None for a scan
    rows: int = 0
    cells: int = 0
    rejected: int = 0  # rows that were read, and that the filter dropped
    seconds: float = 0.0
    index: str | None = None
    index_reason: str = ""
    index_store: StoreTrace | None = None
    planning: list[FileTrace] = []  # the files read from disk to decide for or against an index
    region_count: int = 0
    regions: list[RegionTrace] = []  # those consulted
    hidden: list[HiddenCell] = []  # the first hundred
    hidden_counts: dict[str, int] = {}
    mob_reads: int = 0
    mob_cache_hits: int = 0

    @property
    def files(self) -> list[FileTrace]:
        stores = [store for region in self.regions for store in region.stores]
        return [file for store in (*stores, self.index_store) if store for file in store.files]

    @property
    def blocks_read(self) -> int:
        return sum(file.blocks_read for file in self.files + self.planning)

    @property
    def bytes_read(self) -> int:
        return sum(file.bytes_read for file in self.files + self.planning)

    @property
    def cache_hits(self) -> int:
        return sum(file.cache_hits for file in self.files)

    def __str__(self) -> str:
        return "\n".join(self._lines())

    __repr__ = __str__

    def _lines(self) -> Iterator[str]:
        what = "scan of" if self.row is None else f"get {show(self.row)} from"
        yield (
            f"{what} {self.table}: {counted(self.rows, 'row')}, {counted(self.cells, 'cell')}, "
            f"{self.seconds * 1000:.2f} ms"
        )
        if self.index or self.index_reason:
            yield f"index: {self.index or 'none'} ({self.index_reason})"
        if blocks := sum(file.blocks_read for file in self.planning):
            yield f"  planning: {counted(blocks, 'block')} read"
        if self.index_store:
            yield from self.index_store.lines("  ")
        if self.rejected:
            yield f"filter: {counted(self.rejected, 'row')} read and rejected"
        yield f"regions: {len(self.regions)} of {self.region_count} consulted"
        yield from self._region_lines()
        size = f"; {self.bytes_read:,} bytes from disk" if self.blocks_read else ""
        yield f"blocks: {self.blocks_read:,} read, {counted(self.cache_hits, 'cache hit')}{size}"
        if self.mob_reads or self.mob_cache_hits:
            hits = counted(self.mob_cache_hits, "cache hit")
            yield f"MOB values: {self.mob_reads:,} read, {hits}"
        if total := sum(self.hidden_counts.values()):
            causes = ", ".join(f"{n:,} by {cause}" for cause, n in self.hidden_counts.items())
            yield f"hidden cells: {causes}"
            yield from (f"  {cell}" for cell in self.hidden[:_SHOWN])
            if total > _SHOWN:
                yield f"  and {total - _SHOWN:,} more"

    def _region_lines(self) -> Iterator[str]:
        with_data = [at for at, region in enumerate(self.regions) if not region.is_empty]
        end = with_data[_SHOWN] if len(with_data) > _SHOWN + 1 else len(self.regions)
        for empty, run in groupby(self.regions[:end], lambda region: region.is_empty):
            regions = list(run)
            if empty and len(regions) > 1:
                start, stop = show(regions[0].start), show(regions[-1].stop)
                yield f"  {len(regions):,} empty regions in [{start}, {stop})"
            else:
                yield from (line for region in regions for line in region.lines())
        if rest := len(self.regions) - end:
            yield f"  and {rest:,} more, which are in `.regions` and in the totals"
