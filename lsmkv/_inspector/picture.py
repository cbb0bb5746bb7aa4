"""What the page draws of one table, as plain data that holds on to no file."""

from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from typing import Any, Final, TypeAlias

from xxhash import xxh3_64_hexdigest

from lsmkv._engine.internals import (
    HEADER_SIZE,
    PUT,
    RECORD_OVERHEAD,
    Engine,
    FileMeta,
    MemStore,
    Record,
    Region,
    Store,
    TableView,
    file_name,
    history_of,
    read_records,
    stats,
)
from lsmkv._model import LATEST

Json: TypeAlias = dict[str, Any]  # in which bytes stand for their `shown` text

_LOGS: Final = 10  # of the newest logs,
_TAIL: Final = 128 << 10  # so many bytes are read,
_RECORDS: Final = 200  # and so many records drawn


def region_id(start: bytes) -> str:
    """Long keys are cut short for the page, so they cannot tell regions apart there."""
    return xxh3_64_hexdigest(start)


def picture(engine: Engine, table: str) -> Json:
    """An index is a table here. With no such table, as after a drop, the first one is drawn."""
    names = sorted(engine.slots)
    view = engine.slots[table if table in names else names[0]].view if names else None
    return {
        "contents": f"{engine.manifest_number} {engine.seq}",  # changes when a read's path may
        "tables": names,
        "table": view and _table(view),
        "log": _log(engine),
        "stalls": engine.usage.stalls,
    }


def _table(view: TableView) -> Json:
    figures = stats.table_stats(view)
    del figures["regions"], figures["families"]
    return {
        "name": view.meta.name,
        "flushSize": view.flushsize,
        "splitSize": view.meta.options.max_filesize,
        "compacts": view.meta.options.compaction_enabled,
        "regions": list(map(_region, view.regions)),
        "hasMob": any(family.schema.is_mob for family in view.families.values()),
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
        "latest": list(islice(reversed(store.memstore.rows), 4)),
        "files": list(map(_file, reversed(store.meta.files))),
    }


def _file(meta: FileMeta) -> Json:
    return {
        "name": meta.name,
        "number": meta.number,
        "size": meta.claimed_size,
        "shared": meta.share < 1,
        "low": meta.low,
        "high": meta.high.removesuffix(b"\0"),
        "highIncluded": meta.high.endswith(b"\0"),  # if not, a split has cut the file there
        "markers": meta.markers,
    }


def _mobs(view: TableView) -> list[Json]:
    live = view.meta.live_mob_bytes()
    sizes = {number: meta.size for number, meta in view.meta.mobs.items()}
    for store in view.stores():
        for memstore in store.memstores:
            live += _unflushed_mob_bytes(memstore)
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


def _unflushed_mob_bytes(memstore: MemStore) -> Counter[int]:
    referred: Counter[int] = Counter()
    for fragment in memstore.rows.values() if memstore.mob_ends else ():
        for versions in history_of([fragment], None, LATEST).values():
            for *_, value in versions:
                if not isinstance(value, bytes):
                    referred[value[0]] += value[2] + RECORD_OVERHEAD
    return referred


def _log(engine: Engine) -> Json:
    sizes = stats.log_sizes(engine, engine.manifest)
    synced = max(engine.wal.synced, engine.manifest.synced)
    tails: dict[int, deque[Record]] = {}
    for log, size in list(sizes.items())[-_LOGS:]:
        tails[log] = deque(maxlen=_RECORDS)
        for record in read_records(engine.folder, log, size, max(HEADER_SIZE, size - _TAIL)):
            synced = max(synced, record.synced)  # from outside, only later records tell
            if record.edits:
                tails[log].append(record)
    return {
        "count": len(sizes),
        "size": sum(sizes.values()),
        "files": [
            {
                "name": file_name(log, "log"),
                "size": sizes[log],
                "partial": sizes[log] > _TAIL or len(tail) == _RECORDS,
                "records": [_record(engine, record, synced) for record in tail],
            }
            for log, tail in tails.items()
        ],
    }


def _record(engine: Engine, record: Record, synced: int) -> Json:
    last = record.last
    if all(store.meta.flushed >= last for store in _stores_written(engine, record)):
        state = "flushed"
    else:
        state = "synced" if last <= synced else "unsynced"
    family, kind, _, _, _, rows, _ = record.edits[0]
    return {
        "seq": record.first,
        "verb": "put" if kind == PUT else "delete",
        "row": rows[0],
        "rows": len({row for edit in record.edits if edit[0] == family for row in edit[5]}),
        "state": state,
    }


def _stores_written(engine: Engine, record: Record) -> Iterator[Store]:
    for family, _, _, _, _, rows, _ in record.edits:
        if route := engine.views.routes.get(family):
            view, position = route
            yield from (view.region_of(row).stores[position] for row in rows)
