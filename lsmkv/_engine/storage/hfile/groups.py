"""One column of an index part's rows, grouped by value. It exists only in the cache.

A condition then tests each distinct value once, and touches no row that fails.
"""

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import chain
from typing import Final

from msgspec import Struct

from lsmkv._engine.mvcc.cells import Value
from lsmkv._engine.storage.batch import Probe
from lsmkv._engine.storage.hfile.block import Block
from lsmkv._model import LATEST

ROW_SIZE: Final = 50  # what CPython spends on a key, beyond its bytes
_GROUP_SIZE: Final = 200


class Groups(Struct, gc=False):
    rows: dict[Value, list[bytes]]
    count: int = 0  # with the rows that lack the column
    only_puts: bool = True  # these four are as in `DataBlock`
    oldest: int = LATEST
    newest: int = 0
    expires: int = LATEST
    size: int = _GROUP_SIZE
    used: bool = False

    def passing(self, probe: Probe) -> Iterable[bytes]:
        if probe.equals is not None:
            return self.rows.get(probe.equals, ())
        lists = list(self.rows.values())
        return chain.from_iterable(map(lists.__getitem__, probe.passing(list(self.rows))))


def grouped(blocks: Iterable[Block], column: bytes) -> Groups:
    rows: defaultdict[Value | None, list[bytes]] = defaultdict(list)
    groups = Groups({})
    for block in blocks:
        if not block.only_puts:  # the cache then remembers that these blocks cannot be grouped
            return Groups({}, only_puts=False)
        (vector,) = block.vectors([column], 0, len(block.rows))
        deque(map(list.append, map(rows.__getitem__, vector), block.rows), 0)
        groups.count += len(block.rows)
        groups.size += sum(map(len, block.rows)) + ROW_SIZE * len(block.rows)
        groups.oldest = min(groups.oldest, block.oldest)
        groups.newest = max(groups.newest, block.newest)
        groups.expires = min(groups.expires, block.expires)
    groups.rows = {value: own for value, own in rows.items() if value is not None}
    groups.size += sum(map(len, groups.rows)) + _GROUP_SIZE * len(groups.rows)
    return groups
