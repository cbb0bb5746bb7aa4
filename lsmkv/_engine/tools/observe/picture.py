"""One table's regions, stores and files."""

from collections import Counter
from itertools import islice
from typing import Final

from msgspec import msgpack
from xxhash import xxh3_64_hexdigest

from lsmkv._engine.state.view import Region, TableView
from lsmkv._engine.storage.manifest import FileMeta
from lsmkv._engine.storage.mob import RECORD_OVERHEAD
from lsmkv._engine.storage.store import Store
from lsmkv._engine.system.folder import HEADER_SIZE
from lsmkv._engine.tools import stats
from lsmkv._engine.tools.observe.contents import Json, Reference, in_memstore

_LATEST: Final = 4  # rows of a MemStore
_MAX_SEARCHED: Final = 200  # rows of a MemStore, for its markers


def region_id(start: bytes) -> str:
    """An id for a region. The page cuts long keys short, so a start key would not do."""
    return xxh3_64_hexdigest(start)


def version(view: TableView) -> str:
    """A token that changes whenever this table's rows or files do, and not with another table's."""
    written = [region.load.writes for region in view.regions], [s.memory for s in view.stores()]
    return xxh3_64_hexdigest(msgpack.encode((view.meta, written)))


def table(view: TableView) -> Json:
    figures = stats.table_stats(view)
    del figures["regions"], figures["families"]
    return {
        "name": view.meta.name,
        "version": version(view),
        "flushSize": view.flushsize,
        "splitSize": view.meta.options.max_filesize,
        "compacts": view.meta.options.compaction_enabled,
        "regions": list(map(_region, view.regions)),
        "mobThresholds": {
            name: family.schema.mob_threshold
            for name, family in view.meta.families.items()
            if family.schema.is_mob
        },
        "mobs": _mobs(view),
        "stats": figures,
    }


def _region(region: Region) -> Json:
    return {
        "id": region_id(region.start),
        **stats.region_info(region)._asdict(),
        "stores": list(map(_store, region.stores)),
    }


def _store(store: Store) -> Json:
    return {
        "family": store.family.name.decode(),
        "fill": store.memory + store.memstore.mob_bytes,  # what the flush size is compared with
        "rows": sum(len(memstore.rows) for memstore in store.memstores),
        "markers": _markers(store),
        "latest": [
            {"row": row, "marker": any(c.is_marker for c in in_memstore(store.memstore, [row]))}
            for row in islice(reversed(store.memstore.rows), _LATEST)
        ],
        "files": list(map(_file, reversed(store.meta.files))),
    }


def _markers(store: Store) -> int | None:
    """The MemStore's rows that hold a delete marker. None if it has too many rows to search."""
    if len(store.memstore.rows) > _MAX_SEARCHED:
        return None
    return len({cell.row for cell in in_memstore(store.memstore) if cell.is_marker})


def _file(meta: FileMeta) -> Json:
    return {
        "name": meta.name,
        "number": meta.number,
        "size": meta.claimed_size,
        "shared": meta.share < 1,
        "low": meta.low,
        "high": meta.high.removesuffix(b"\0"),
        "highIncluded": meta.high.endswith(b"\0"),  # if not, a split has cut the file there
        "rows": meta.rows,
        "markers": meta.markers,
    }


def _mobs(view: TableView) -> list[Json]:
    live = Counter(view.meta.live_mob_bytes())
    sizes = {number: meta.size for number, meta in view.meta.mobs.items()}
    for store in view.stores():
        for memstore in store.memstores:
            for cell in in_memstore(memstore) if memstore.mob_ends else ():
                if isinstance(cell.value, Reference):
                    live[cell.value.number] += cell.value.size + RECORD_OVERHEAD
            sizes |= {number: max(sizes[number], end) for number, end in memstore.mob_ends.items()}
    return [
        {
            "name": meta.name,
            "number": number,
            "size": sizes[number],
            "cold": meta.cold,
            "live": min(1, live[number] / max(sizes[number] - HEADER_SIZE, 1)),
        }
        for number, meta in sorted(view.meta.mobs.items())
    ]
