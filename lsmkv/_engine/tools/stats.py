"""Sizes and counters. Sizes are those of now, and counters run over the database's life."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Final

from msgspec.structs import asdict

from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.usage import total
from lsmkv._engine.state.view import Index, Region, TableView
from lsmkv._engine.storage.cache import Counters
from lsmkv._engine.storage.manifest import Manifest, is_hidden
from lsmkv._engine.storage.store import Store
from lsmkv._engine.system.folder import HEADER_SIZE, file_name
from lsmkv._engine.tools.live_data import live_shares
from lsmkv._model import RegionInfo

_SAMPLES: Final = 256  # rows of a family, for its live size


def region_info(region: Region) -> RegionInfo:
    size = sum(store.file_size + store.memory for store in region.stores)
    return RegionInfo(region.start, region.stop, size, region.load.reads, region.load.writes)


def table_stats(view: TableView) -> dict[str, Any]:
    families = {
        family.name.decode(): _totals(view, [r.stores[family.position] for r in view.regions])
        for family in view.families.values()
    }
    return {
        **_with_ratios(_sum(families.values())),
        "families": {name: _with_ratios(totals) for name, totals in families.items()},
        "indexes": {index.name: _index_stats(index) for index in view.indexes},
        "regions": [
            {**region_info(region)._asdict(), "files": sum(len(s.files) for s in region.stores)}
            for region in view.regions
        ],
    }


def _index_stats(index: Index) -> dict[str, Any]:
    """`entries` includes the stale ones, until they are cleaned up."""
    store = index.store
    entries = sum(f.rows for f in store.meta.files) + sum(len(m.rows) for m in store.memstores)
    about = {"columns": list(index.columns), "ready": index.ready, "entries": entries}
    return about | _with_ratios(_totals(index.table, [store]))


def database_stats(engine: Engine) -> dict[str, Any]:
    views, usage, manifest = engine.views, engine.usage, engine.manifest
    tables = {view.meta.name: table_stats(view) for view in views.tables.values()}
    totals = _sum(tables.values())
    # An index's entries cost writes, and are not bytes that anyone put.
    totals["user_bytes"] -= sum(t["user_bytes"] for name, t in tables.items() if is_hidden(name))
    # Dropped tables stay in the sums, because their bytes stay in the log's count too.
    live = {(id_, name) for id_, view in views.tables.items() for name in view.meta.families}
    dropped = total(each for key, each in views.counters.copy().items() if key not in live)
    totals |= {name: totals[name] + count for name, count in dropped.items()}
    log_size = sum(log_sizes(engine, manifest).values())
    held = engine.obsolete_files.held_back(views.in_use)
    log_bytes = usage.log_bytes + log_size
    return {
        **_with_ratios(totals, log_bytes + usage.manifest_bytes),
        "logs": len(manifest.logs),
        "log_size": log_size,
        "log_bytes": log_bytes,
        "cache_size": engine.cache.size,
        "cache_capacity": engine.cache.capacity,
        "held_by_scans": held["scans"],
        "held_by_replicas": held["replicas"],
        "stalls": usage.stalls,
        "stall_seconds": usage.stall_seconds,
        "tables": {name: tables[name] for name in sorted(tables) if not is_hidden(name)},
    }


def log_sizes(engine: Engine, manifest: Manifest) -> dict[int, int]:
    if engine.settings.read_only:
        return {log: engine.folder.size(file_name(log, "log")) for log in manifest.logs}
    # From memory, since a flush may delete a log at any moment.
    sizes = {log: size for log, (_, size) in engine.wal.sealed.copy().items()}
    if current := engine.wal.current:
        sizes[current.number] = current.size
    return {log: sizes.get(log, HEADER_SIZE) for log in manifest.logs}


_SIZES = (
    "stores",
    "stores_with_files",
    "files_in_stores",  # a file that the daughters of a split share counts in each
    "store_files",
    "store_file_size",
    "uncompressed_size",
    "live_size",  # an estimate of the store and MOB bytes that a major compaction would leave
    "memstore_size",
    "mob_files",
    "mob_size",
    "mob_garbage",
    "cold_files",  # these two are a part of `mob_files` and `mob_size`
    "cold_size",
)


def _totals(view: TableView, stores: list[Store]) -> dict[str, int]:
    family = stores[0].family
    files = [file for store in stores for file in store.meta.files]
    memstores = [memstore for store in stores for memstore in store.memstores]
    live = view.meta.live_mob_bytes()
    mobs = [meta for meta in view.meta.mobs.values() if meta.family.encode() == family.name]
    ends = {meta.number: meta.size for meta in mobs}
    for memstore in memstores:
        for number, end in memstore.mob_ends.copy().items():
            ends[number] = max(ends.get(number, 0), end)
    unflushed_mob = sum(memstore.mob_bytes for memstore in memstores)
    used = unflushed_mob + sum(live[meta.number] + HEADER_SIZE for meta in mobs)
    counters: dict[str, int] = asdict(family.counters)
    counters["user_bytes"] += unflushed_mob + sum(memstore.payload for memstore in memstores)
    return {
        "stores": len(stores),
        "stores_with_files": sum(1 for store in stores if store.files),
        "files_in_stores": len(files),
        "store_files": len({file.number for file in files}),
        "store_file_size": sum(file.claimed_size for file in files),
        "uncompressed_size": sum(round(file.raw_size * file.share) for file in files),
        "live_size": _live_size(stores, min(used, sum(ends.values()))),
        "memstore_size": sum(memstore.size for memstore in memstores),
        "mob_files": len(mobs),
        "mob_size": sum(ends.values()),
        "mob_garbage": max(0, sum(ends.values()) - used),
        "cold_files": sum(1 for meta in mobs if meta.cold),
        "cold_size": sum(meta.size for meta in mobs if meta.cold),
        **counters,
    }


def _live_size(stores: list[Store], mob_referred_to: int) -> int:
    live = float(mob_referred_to)
    for store in stores:
        shares = live_shares(store, max(_SAMPLES // len(stores), 8))
        referred = sum(file.share * file.mob_total for file in store.meta.files)
        live += shares.files * store.file_size - (1 - shares.mobs) * referred
    return max(round(live), 0)


def _sum(parts: Iterable[dict[str, Any]]) -> dict[str, int]:
    total = Counter(dict.fromkeys((*_SIZES, *Counters.__struct_fields__), 0))
    for part in parts:
        total.update({name: part[name] for name in total})
    return dict(total)


def _with_ratios(totals: dict[str, int], shared_bytes: int = 0) -> dict[str, Any]:
    """A ratio is None until there is something to divide by."""
    t = totals
    written = shared_bytes + t["flush_bytes"] + t["compaction_bytes"] + t["mob_bytes"]
    return {
        **totals,
        "compression_ratio": _ratio(t["uncompressed_size"], t["store_file_size"]),
        "write_amplification": _ratio(written, t["user_bytes"] if written else 0),
        "read_amplification": _ratio(t["files_in_stores"], t["stores_with_files"]),
        "space_amplification": _ratio(t["store_file_size"] + t["mob_size"], t["live_size"]),
        "cache_hit_rate": _ratio(t["cache_hits"], t["cache_hits"] + t["cache_misses"]),
        "bloom_false_positive_rate": _ratio(
            t["bloom_false_positives"], t["bloom_false_positives"] + t["bloom_skips"]
        ),
    }


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
