"""Splitting and merging regions.

Neither copies data. The new regions claim ranges of the old ones' files, in one change to the
manifest, and later compactions give them files of their own.
"""

from bisect import bisect_left
from collections.abc import Callable

from msgspec.structs import replace

from lsmkv._arguments import show
from lsmkv._engine.compaction.flush import flush
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.state.view import Region
from lsmkv._engine.storage.cache import Counters
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.manifest import FileMeta, Manifest, RegionMeta, StoreMeta
from lsmkv._engine.storage.manifest.edits import SpliceRegions
from lsmkv._engine.storage.manifest.meta import region_at
from lsmkv._engine.system.events import Event, announce


def middle_row(region: Region) -> bytes | None:
    """Where to split: the middle of the largest store. None if its files hold only one row."""
    for store in sorted(region.stores, key=lambda store: -store.file_size):
        files = sorted(store.files, key=lambda file: -file.meta.claimed_size)
        rows = files[0].sample() if files else []
        if len(rows) < 2:
            rows = sorted({row for file in files for row in file.sample()})
        if len(rows) >= 2:
            return rows[len(rows) // 2]
    return None


def split(engine: Engine, slot: TableSlot, at: bytes, reason: str) -> None:
    """`at` becomes the first row of the upper daughter."""
    with engine.flush_lock:
        parent = engine.view(slot).region_of(at)
        if parent.start == at:
            raise ValueError(f"a region of table {slot.name!r} already starts at {show(at)}")

        def daughters(regions: list[RegionMeta]) -> list[RegionMeta]:
            (meta,) = regions
            lower, upper = {}, {}
            for family, store in meta.stores.items():
                files = [HFile(engine.views.stored(f.name), f, Counters()) for f in store.files]
                below, above = zip(*(cut(f, at) for f in files)) if files else ((), ())
                typical = store.typical_flush // 2
                lower[family] = StoreMeta(tuple(filter(None, below)), store.flushed, typical)
                upper[family] = StoreMeta(tuple(filter(None, above)), store.flushed, typical)
            return [RegionMeta(meta.start, lower), RegionMeta(at, upper)]

        _replace_regions(engine, slot, [parent], "split", daughters)
    start, stop = parent.start, parent.stop
    announce(Event(kind="split", reason=reason, table=slot.name, start=start, stop=stop, at=at))


def cut(file: HFile, at: bytes) -> tuple[FileMeta | None, FileMeta | None]:
    """A claim's rows below `at`, and the rest."""
    meta = file.meta
    if meta.high <= at:
        return meta, None
    if meta.low >= at:
        return None, meta
    rows = file.sample()
    below = (bisect_left(rows, at) + 0.5) / (len(rows) + 1)
    return (
        replace(meta, high=at, share=meta.share * below, cut=False),
        replace(meta, low=at, share=meta.share * (1 - below), cut=False),
    )


def merge(engine: Engine, slot: TableSlot, start_a: bytes, start_b: bytes) -> None:
    with engine.flush_lock:
        view = engine.view(slot)
        starts = sorted((start_a, start_b))
        lower, upper = regions = [view.region_of(start) for start in starts]
        for region, start in zip(regions, starts):
            if region.start != start:
                raise ValueError(f"no region of table {slot.name!r} starts at {show(start)}")
        if lower is upper or lower.stop != upper.start:
            raise ValueError(f"{show(start_a)} and {show(start_b)} do not start adjacent regions")
        _replace_regions(engine, slot, regions, "merge", _joined)
    announce(
        Event(kind="merge", reason="asked for", table=slot.name, start=lower.start, stop=upper.stop)
    )


def _joined(regions: list[RegionMeta]) -> list[RegionMeta]:
    lower, upper = regions
    stores = {}
    for family, a in lower.stores.items():
        b = upper.stores[family]
        files = tuple(sorted(a.files + b.files, key=lambda file: file.seq))
        if a.files and b.files:
            files = tuple(replace(file, merged=True) for file in files)
        stores[family] = StoreMeta(
            files, max(a.flushed, b.flushed), a.typical_flush + b.typical_flush
        )
    return [RegionMeta(lower.start, stores)]


def _replace_regions(
    engine: Engine,
    slot: TableSlot,
    old: list[Region],
    what: str,
    replacement: Callable[[list[RegionMeta]], list[RegionMeta]],
) -> None:
    """Flush the regions, and then replace them in one commit.

    Writes go on meanwhile. The new regions' MemStores take over those that came after the flush.
    """
    keys = {store.key for region in old for store in region.stores}

    def change(manifest: Manifest) -> list[SpliceRegions]:
        regions, start = manifest.tables[slot.name].regions, old[0].start
        at = region_at(regions, start)
        new = replacement(list(regions[at : at + len(old)]))
        return [SpliceRegions(slot.name, start, len(old), tuple(new))]

    flush(engine, f"before a {what}", lambda store: store.key in keys)
    if any(store.key in keys for _, store in engine.views.dirty_stores()):
        flush(engine, f"before a {what}", lambda store: store.key in keys)  # so that they are few
    engine.commit(change)
