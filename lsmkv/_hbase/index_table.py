"""One index on a cluster: a table of entries, named `<table>.lsmkv-index.<index>`.

An entry's key is the row key, and whatever passes 16 KiB is the qualifier. The row `00 00`, which
is below every entry, holds the columns, whether the build has finished, and the sweep's place.
"""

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
_RUN: Final = 128
_COLUMNS, _READY, _CURSOR = b"e:columns", b"e:ready", b"e:cursor"


class IndexTable:
    def __init__(self, table: Table, columns: tuple[bytes, ...], ready: bool) -> None:
        self.table = table
        self.name = table.name.partition(INDEX_MARK)[2]
        self.columns = columns
        self.ready = ready

    @classmethod
    def load(cls, table: Table) -> "IndexTable | None":
        """None if it is still being made, or already being dropped."""
        found = table.get(ROW)
        if _COLUMNS not in found:
            return None
        columns = msgpack.decode(found[_COLUMNS], type=tuple[bytes, ...])
        return cls(table, columns, found[_READY] == b"1")

    def save(self, ready: bool) -> None:
        self.table.put(ROW, {_COLUMNS: msgpack.encode(self.columns), _READY: b"%d" % ready})

    def add(self, keys: Iterable[bytes]) -> None:
        self.table._write([_mutation(key, CellType.PUT, None) for key in dict.fromkeys(keys)])

    def remove(self, entries: Iterable[tuple[bytes, int | None]]) -> None:
        """With the timestamp that an entry was seen to have, a later copy of it stays."""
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
        while run := list(islice(keys, _RUN)):
            yield run

    def next_older(self, count: int, age: int) -> dict[bytes, int]:
        """Of the next `count` entries, round and round, those written over `age` ms ago."""
        start = self.table.get(ROW, _CURSOR).get(_CURSOR) or WILDCARD
        rows = list(self.table._scan_cells(Query(start, limit=count)))
        self.table.put(ROW, {_CURSOR: rows[-1][0].row + b"\0" if len(rows) == count else b""})
        now = max((cell.timestamp for cell in self.table.cells(ROW, _CURSOR)), default=0)
        cells = (cell for row in rows for cell in row if cell.timestamp < now - age)
        return {cell.row + cell.column[2:]: cell.timestamp for cell in cells}


def _mutation(key: bytes, kind: CellType, timestamp: int | None) -> Mutation:
    return Mutation(key[:_CUT], kind, {b"e:" + key[_CUT:]: b""}, timestamp)
