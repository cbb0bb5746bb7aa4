"""The tail of the write-ahead log. No other module of this package knows a record's form."""

from collections import deque
from collections.abc import Iterator
from typing import Final

from lsmkv._engine.mvcc.cells import PUT
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.storage.store import Store
from lsmkv._engine.storage.wal import Edit, LogRecord, read_records
from lsmkv._engine.system.folder import HEADER_SIZE, file_name
from lsmkv._engine.tools.observe.contents import Json
from lsmkv._engine.tools.stats import log_sizes

_LOGS: Final = 10  # only the newest logs are looked at
_TAIL: Final = 128 << 10  # bytes that are read
_RECORDS: Final = 200  # records that are described


def tail(engine: Engine, on_disk: int = 0) -> Json:
    """Describe the newest records.

    The caller may know that the writes up to `on_disk` are on disk, though no record says so.
    """
    sizes = log_sizes(engine, engine.manifest)
    synced = max(engine.wal.synced, engine.manifest.synced, on_disk)
    tails: dict[int, deque[LogRecord]] = {}
    for log, size in list(sizes.items())[-_LOGS:]:
        tails[log] = deque(maxlen=_RECORDS)
        for record in read_records(engine.folder, log, size, max(HEADER_SIZE, size - _TAIL)):
            # Another process learns what has been synced only from later records.
            synced = max(synced, record.synced)
            if record.edits:
                tails[log].append(record)
    return {
        "count": len(sizes),
        "size": sum(sizes.values()),
        "files": [
            {
                "name": file_name(log, "log"),
                "size": sizes[log],
                "partial": sizes[log] > _TAIL or len(records) == _RECORDS,
                "records": [_record(engine, record, synced) for record in records],
            }
            for log, records in tails.items()
        ],
    }


def _record(engine: Engine, record: LogRecord, synced: int) -> Json:
    last = record.last
    if all(store.meta.flushed >= last for store in _stores_written(engine, record)):
        state = "flushed"
    else:
        state = "synced" if last <= synced else "unsynced"
    first = record.edits[0]
    family, shape, _ = next(first.by_family())
    own = [edit for edit in record.edits if family in _families(edit)]
    return {
        "seq": record.first,
        "verb": "put" if shape.kind == PUT else "delete",
        "row": first.rows[0],
        "rows": len({row for edit in own for row in edit.rows}),
        "state": state,
    }


def _families(edit: Edit) -> list[int]:
    return [family for family, _, _ in edit.by_family()]


def _stores_written(engine: Engine, record: LogRecord) -> Iterator[Store]:
    for edit in record.edits:
        for view, position in filter(None, map(engine.views.routes.get, _families(edit))):
            yield from (view.region_of(row).stores[position] for row in edit.rows)
