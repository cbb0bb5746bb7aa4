"""Keeps an index on a cluster up, where no write can span two tables.

The entry goes first, so a failure leaves one too many and never one too few. Where the entry
depends on what is stored (an increment, an append, an index of several columns) a wildcard for the
row goes first. After the write, the row's real entries replace it. Of two writers to one row, the
one that reads later sees both writes, so no combination is left out.
"""

import os
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Final

from lsmkv._hbase.cluster import Cluster
from lsmkv._hbase.index_table import IndexTable
from lsmkv._index.entries import ROW, WILDCARD, Parts, entries, part, rows_of
from lsmkv._model import ALL_VERSIONS, Cell, CellType, Mutation
from lsmkv._thrift import wire2

# An entry younger than this many milliseconds is never swept, since its write may still be on its
# way.
GRACE: Final = 3_600_000

# A sweep runs after this many writes, and looks at two entries for each of them.
_SWEEP_EVERY: Final = 256
_ROUNDS: Final = 4
_GETS_A_CALL: Final = 256
_MOB_GETS_A_CALL: Final = 16


class IndexWriter:
    def __init__(self, cluster: Cluster, table: str, index: IndexTable) -> None:
        self.index = index
        self._cluster = cluster
        self._table = table
        self._credit = random.randrange(_SWEEP_EVERY)  # so short programs sweep their share too

    def before_write(self, mutations: Sequence[Mutation]) -> list[bytes]:
        puts = [(m.row, m.cells) for m in mutations if m.type is CellType.PUT]
        return self._before(puts, len(mutations) - len(puts))

    def before_update(self, row: bytes, columns: Iterable[bytes]) -> list[bytes]:
        return self._before([(row, dict.fromkeys(columns))], 0)

    def _before(
        self, puts: Sequence[tuple[bytes, Mapping[bytes, bytes | None]]], deletes: int
    ) -> list[bytes]:
        """Write the entries that must precede these puts, and return the wildcards among them.

        Each wildcard holds a random token, so that `after` removes only this write's own.
        """
        columns = self.index.columns
        wild = WILDCARD + os.urandom(8).hex().encode() + ROW
        keys = []
        for row, cells in puts:
            if values := [cells[column] for column in columns if column in cells]:
                known = values[0] if len(columns) == 1 else None
                keys.append((wild if known is None else part(known) + ROW) + row)
        self._credit += len(keys) + deletes
        while self._credit >= _SWEEP_EVERY:
            self._credit -= _SWEEP_EVERY
            self.sweep(2 * _SWEEP_EVERY)
        self.index.add(keys)
        return [key for key in dict.fromkeys(keys) if key.startswith(wild)]

    def after(self, wildcards: list[bytes], written: Sequence[Cell]) -> None:
        """Replace a finished write's wildcards with real entries.

        `written` is what an increment or append returned.
        """
        columns = self.index.columns
        if len(columns) == 1:
            self.index.add(part(c.value) + ROW + c.row for c in written if c.column in columns)
        else:
            self.cover(rows_of(wildcards))
        self.index.remove((key, None) for key in wildcards)

    def cover(self, rows: Iterable[bytes]) -> None:
        self.index.add(key for keys in self._needed(rows).values() for key in keys)

    def sweep(self, count: int) -> None:
        """Look at the next `count` entries, and delete those that are stale."""
        old = self.index.next_older(count, GRACE)
        needed = self._needed(rows_of(old))
        stale = {key: row for key, row in zip(old, rows_of(old)) if key not in needed[row]}
        # A stale entry may be all that covers what is left of its row.
        self.index.add(key for row in stale.values() for key in needed[row] if key not in old)
        self.index.remove((key, old[key]) for key in stale)

    def _needed(self, rows: Iterable[bytes]) -> dict[bytes, list[bytes]]:
        rows, columns = list(dict.fromkeys(rows)), self.index.columns
        stored = self._stored([(row, column) for row in rows for column in columns])
        return {row: entries(row, [stored[row, column] for column in columns]) for row in rows}

    def _stored(self, places: list[tuple[bytes, bytes]]) -> dict[tuple[bytes, bytes], Parts]:
        """Read the stored versions of each (row, column), or None for one that has too many.

        Thrift has no raw read. But surplus versions show in a time range that leaves out the newer
        ones, so each round asks for what is older than the last round's answer.
        """
        found: dict[tuple[bytes, bytes], set[bytes]] = {place: set() for place in places}
        below: dict[tuple[bytes, bytes], int | None] = dict.fromkeys(places)
        families = self._cluster.families.get(self._table, {}).values()
        size = _MOB_GETS_A_CALL if any(f.is_mob for f in families) else _GETS_A_CALL
        for _ in range(_ROUNDS):
            asked, below = list(below.items()), {}
            for some in (asked[at : at + size] for at in range(0, len(asked), size)):
                gets = [_versions(*place, before) for place, before in some]
                rows = self._cluster.read(self._table, "getMultiple", self._table.encode(), gets)
                for (place, _), row in zip(some, rows):
                    found[place].update(part(cell.value) for cell in row.cells)
                    if row.cells and row.cells[-1].timestamp > 0:
                        below[place] = row.cells[-1].timestamp
        return {place: None if place in below else parts for place, parts in found.items()}


def _versions(row: bytes, column: bytes, before: int | None) -> object:
    return wire2.TGet(
        row,
        [wire2.TColumn(*column.split(b":", 1))],
        timeRange=None if before is None else wire2.TTimeRange(0, before),
        maxVersions=ALL_VERSIONS,
    )
