"""The cells that one MemStore or one store file holds, whether or not a read would see them.

No other module of this package knows how cells are laid out.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from msgspec.structs import replace

from lsmkv._arguments import lowest_end
from lsmkv._engine.mvcc.cells import TYPE_OF, history_of
from lsmkv._engine.mvcc.visibility import Window
from lsmkv._engine.storage.batch import Entry, fragments_of
from lsmkv._engine.storage.cache import Counters
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.memstore import MemStore
from lsmkv._model import LATEST, CellType
from lsmkv._schema import FamilySchema

Json: TypeAlias = dict[str, Any]  # which may also hold bytes


class Reference(NamedTuple):
    number: int  # of the MOB file
    offset: int
    size: int


class StoredCell(NamedTuple):
    row: bytes
    column: bytes  # empty for a family marker
    timestamp: int
    type: CellType
    value: bytes | Reference

    @property
    def is_marker(self) -> bool:
        return self.type != CellType.PUT


def in_memstore(memstore: MemStore, rows: Iterable[bytes] | None = None) -> Iterator[StoredCell]:
    for row in list(memstore.rows) if rows is None else rows:
        if row in memstore.rows:
            yield from _cells(row, memstore.rows[row])


def in_file(file: HFile, low: bytes = b"", high: bytes = b"") -> Iterator[StoredCell]:
    """The file's cells in a range. An empty `high` is open.

    Looking neither counts in the statistics nor fills the cache.
    """
    claim = replace(file.meta, low=max(low, file.low), high=lowest_end(high, file.high))
    everything = Window(FamilySchema(), 0, LATEST, 0, LATEST, 0)
    for batch in HFile(file.stored, claim, Counters()).batches(everything):
        for row, entry in zip(batch.rows, batch.entries):
            yield from _cells(row, entry)


def unclaimed(file: HFile) -> HFile:
    """All of the file, whatever part of it a region claims since a split."""
    whole = replace(file.meta, low=b"", high=file.summary().last_rows[-1] + b"\0")
    return HFile(file.stored, whole, Counters())


def _cells(row: bytes, entry: Entry) -> Iterator[StoredCell]:
    for column, versions in history_of(fragments_of(entry, LATEST), None, LATEST).cells():
        for cell in versions:
            stored = cell.value if isinstance(cell.value, bytes) else Reference(*cell.value[:3])
            yield StoredCell(row, column, cell.timestamp, TYPE_OF[cell.kind], stored)
