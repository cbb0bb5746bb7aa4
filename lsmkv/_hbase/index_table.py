"""One index on a cluster: a table of entries, named `<table>.lsmkv-index.<index>`.

The entry's first 16 KiB are the row key, and the rest is the qualifier. The row `00 00`, which
sorts below every entry, holds the index's columns, the state of its build, and the key at which the
sweep for stale entries goes on.

The state is `1` once the index is whole. Until then it is `0` and a random token, and it changes
only by check-and-put. So any number of clients may build at once, and the mark of a finished build
never lands on an index that was emptied, or given other columns, after that build began.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Final

from msgspec import msgpack

from lsmkv._api import Table
from lsmkv._hbase.address import INDEX_MARK
from lsmkv._index.entries import ROW, WILDCARD
from lsmkv._index.spans import Span
from lsmkv._model import CellType, Mutation, Query

FAMILY: Final = "e"

_CUT: Final = 16 << 10
_BATCH: Final = 128
_COLUMNS, _STATE, _CURSOR = b"e:columns", b"e:ready", b"e:cursor"
_WHOLE: Final = b"1"


class IndexTable:
    def __init__(self, table: Table, columns: tuple[bytes, ...], state: bytes) -> None:
        self.table = table
        self.name = table.name.partition(INDEX_MARK)[2]
        self.columns = columns
        self.state = state
        self.ready = state == _WHOLE

    @classmethod
    def load(cls, table: Table) -> "IndexTable | None":
        """Read the index that this table holds. Returns None if no build has begun."""
        found = table.get(ROW)
        if _COLUMNS not in found:
            return None
        return cls(table, msgpack.decode(found[_COLUMNS], type=tuple[bytes, ...]), found[_STATE])

    @classmethod
    def begin(
        cls, table: Table, columns: tuple[bytes, ...], old: "IndexTable | None"
    ) -> "IndexTable | None":
        """Replace `old` with an unfinished index.

        Returns None if another client has changed the state since `old` was read.
        """
        state = b"0" + os.urandom(8).hex().encode()
        data = {_COLUMNS: msgpack.encode(columns), _STATE: state}
        begun = table.check_and_put(ROW, _STATE, old.state if old else None, data)
        return cls(table, columns, state) if begun else None

    def finish(self) -> bool:
        """Mark the index whole. Returns False if another client has changed its state."""
        return self.table.check_and_put(ROW, _STATE, self.state, {_STATE: _WHOLE})

    def is_unchanged(self) -> bool:
        return self.table.get(ROW, _STATE).get(_STATE) == self.state

    def add(self, keys: Iterable[bytes]) -> None:
        self.table._write([_mutation(key, CellType.PUT, None) for key in dict.fromkeys(keys)])

    def remove(self, entries: Iterable[tuple[bytes, int | None]]) -> None:
        """Delete entries, each given with the timestamp that it was seen to have, or None.

        A timestamp spares a copy of the entry that has been written since.
        """
        self.table._write([_mutation(key, CellType.DELETE_COLUMN, at) for key, at in entries])

    def keys(self, span: Span, reverse: bool) -> Iterator[Sequence[bytes]]:
        low, high = span.low, span.high
        query = Query(low[:_CUT], high[:_CUT] + b"\0" * (len(high) > _CUT), reverse=reverse)
        keys = (
            key
            for row, data in self.table._scan(query)
            for key in sorted([row + column[2:] for column in data], reverse=reverse)
            if low <= key and (not high or key < high)
        )
        while batch := list(islice(keys, _BATCH)):
            yield batch

    def next_older(self, count: int, age: int) -> dict[bytes, int]:
        """Read the next `count` entries, and return the timestamps of those over `age` ms old.

        Each call goes on where the last one stopped, and starts again after the last entry.
        """
        found = self.table.get(ROW)
        if found.get(_COLUMNS) != msgpack.encode(self.columns):
            return {}  # another index has taken this one's name, and all its entries look stale
        start = found.get(_CURSOR) or WILDCARD
        rows = list(self.table._scan_cells(Query(start, limit=count)))
        self.table.put(ROW, {_CURSOR: rows[-1][0].row + b"\0" if len(rows) == count else b""})
        now = max((cell.timestamp for cell in self.table.cells(ROW, _CURSOR)), default=0)
        cells = (cell for row in rows for cell in row if cell.timestamp < now - age)
        return {cell.row + cell.column[2:]: cell.timestamp for cell in cells}


def _mutation(key: bytes, kind: CellType, timestamp: int | None) -> Mutation:
    return Mutation(key[:_CUT], kind, {b"e:" + key[_CUT:]: b""}, timestamp)
