"""The tail of the write-ahead log. No other module of this package knows a record's form."""

from collections import deque
from collections.abc import Iterator
from typing import Final

from lsmkv._engine.mvcc.cells import PUT
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.storage.store import Store
from lsmkv._engine.storage.wal import LogRecord, read_records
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
    return {
        "seq": record.first,
        "verb": "put" if first.shape.kind == PUT else "delete",
        "row": first.rows[0],
        "rows": len(
            {row for edit in record.edits if edit.family == first.family for row in edit.rows}
        ),
        "state": state,
    }


def _stores_written(engine: Engine, record: LogRecord) -> Iterator[Store]:
    for edit in record.edits:
        if route := engine.views.routes.get(edit.family):
            view, position = route
            yield from (view.region_of(row).stores[position] for row in edit.rows)
