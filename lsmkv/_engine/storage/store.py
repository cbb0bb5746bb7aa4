"""A store: one family's part of one region, and so one LSM tree."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeAlias

from msgspec import Struct

from lsmkv._engine.mvcc.cells import Fragment, Values, decode_values, encode
from lsmkv._engine.storage.cache import Counters
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.hfile.bloom import hash_key
from lsmkv._engine.storage.hfile.layout import Wide
from lsmkv._engine.storage.manifest import StoreMeta
from lsmkv._engine.storage.memstore import MemStore, item_of
from lsmkv._engine.storage.merge import Run, combine, merge, stack
from lsmkv._model import LATEST
from lsmkv._schema import FamilySchema

StoreKey: TypeAlias = tuple[int, bytes]  # family id, the region's start

# What a store has of a row, short of a lookup: the encoded values of one plain put, some other
# entry of a file or MemStore, a list of those from several sources (newest first), or None.
Item: TypeAlias = Any


class Family(Struct, gc=False):
    id: int
    name: bytes
    position: int  # of its store in each region
    schema: FamilySchema
    counters: Counters
    versioned: bool  # two writes to a column in one millisecond need two timestamps


class DeadRows(Struct, gc=False):
    """Dead rows that reads have had to step over. The count outlives a flush, as they do."""

    count: int = 0


class Store:
    """A fixed list of MemStores and files, newest first. A flush or compaction makes a new one."""

    def __init__(
        self,
        family: Family,
        start: bytes,
        meta: StoreMeta,
        memstores: tuple[MemStore, ...],
        files: tuple[HFile, ...],
        dead_rows: DeadRows | None = None,
    ) -> None:
        self.family = family
        self.start = start
        self.meta = meta
        self.memstores = memstores  # the first takes the writes; any others are being flushed
        self.memstore = memstores[0]
        self.files = files
        metas = meta.files
        in_order = len(memstores) == 1 and all(a.newest <= b.oldest for a, b in pairwise(metas))
        self._files_end = metas[-1].newest if metas and in_order else LATEST + 1
        self._joined: dict[bytes, bytes] = {}  # row -> the overlay of its entries in the files
        self.dead_rows = dead_rows or DeadRows()
        self.settled = 0  # until this time, maintenance need not look here again

    @property
    def key(self) -> StoreKey:
        return self.family.id, self.start

    @property
    def file_size(self) -> int:
        return sum(file.claimed_size for file in self.meta.files)

    @property
    def memory(self) -> int:
        return sum(memstore.size for memstore in self.memstores)

    @property
    def is_dirty(self) -> bool:
        return any(memstore.rows for memstore in self.memstores)

    @property
    def is_being_read(self) -> bool:
        """Only reads fill the cache, and these files are the latest flushes."""
        return any(file.cached for file in self.files[:2])

    @property
    def has_many_dead_rows(self) -> bool:
        """Reads have spent on dead rows about what it costs to be rid of them."""
        if self.dead_rows.count < 1000:
            return False
        rows = sum(f.rows for f in self.meta.files) + sum(len(m.rows) for m in self.memstores)
        return self.dead_rows.count * 4 >= rows

    def find(self, row: bytes, point: int) -> list[Fragment]:
        """Everything that the store has of a row, newest first."""
        fragments: list[Fragment] = []
        for memstore in self.memstores:
            if row in memstore.rows and (fragment := memstore.find(row, point)) is not None:
                fragments.append(fragment)
        for file in self.files:
            if (fragment := file.find(row)) is not None:
                fragments.append(fragment)
        return fragments

    def cached_item(self, row: bytes, point: int) -> Item:
        """A row's item from the cache's hash tables. None if they cannot tell, or it has none."""
        found: Item = None
        for memstore in self.memstores:
            if row in memstore.rows:
                item = item_of(memstore.rows[row], point)
                if item is None:
                    return None
                found = item if found is None else stack(found, item)
        stored: Item = self._joined.get(row)
        if stored is None:
            for file in self.files:
                hashed = file.stored.hashed
                complete = len(hashed) == file.meta.rows
                entry = hashed.get(row)
                if entry is None:
                    if not complete and file.part_for(row, hash_key(row)) is not None:
                        return None
                elif file.low <= row < file.high:
                    stored = entry if stored is None else stack(stored, entry)
            if type(stored) is list:  # a busy row is in every file, and is asked for again
                if (values := self.overlaid(stored, point)) is None:
                    return None
                stored = encode(values)
                self.files[0].stored.cache.keep_joined(self._joined, row, stored)
        if found is None or stored is None:
            return stored if found is None else found
        return stack(found, stored)

    def overlaid(self, item: Item, point: int) -> Values | None:
        """`visibility.overlay` for an item. None if the row has to be looked up.

        Items carry no timestamps, so this needs each source to be wholly later than the next.
        """
        if not isinstance(item, list):
            item = [item]
        elif self.memstore.oldest_stamp >> 1 < self._files_end:
            return None
        result: Values = {}
        width = 0
        for entry in reversed(item):
            if type(entry) is bytes:
                values = decode_values(entry)
            elif (
                entry is None
                or type(entry) is Wide
                or not entry.simple
                or (values := entry.latest(None, point)) is None
            ):
                return None
            if result:
                result.update(values)
            else:
                result, width = values, len(values)
        return result if len(result) == width else {c: result[c] for c in sorted(result)}

    def first(self, low: bytes, high: bytes, point: int, count: int) -> Run[Item]:
        """The first `count` rows of `runs`. Once one source has that many, it bounds the rest."""
        pieces: list[Run[Item]] = []
        # Under a prefix the newest rows tend to come first. An open range has no such lean, so
        # there the oldest file, which is the largest, gives the tightest bound.
        files, oldest = self.files, None
        if not high and len(files) > 1:
            files, oldest = files[:-1], files[-1].first(low, high, count)
            if oldest and len(oldest[0]) == count:
                high = oldest[0][-1] + b"\0"
        for memstore in self.memstores:
            if memstore.rows and (run := memstore.first(low, high, point, count)):
                pieces.append(run)
        for file in files:
            if pieces and len(pieces[-1][0]) == count:
                high = pieces[-1][0][-1] + b"\0"
            if piece := file.first(low, high, count):
                if pieces and pieces[-1][0][-1] < piece[0][0]:  # it goes on where the last ended
                    rows, entries = pieces.pop()
                    piece = (*rows, *piece[0])[:count], (*entries, *piece[1])[:count]
                pieces.append(piece)
        if oldest:
            pieces.append(oldest)
        if len(pieces) == 1:
            return pieces[0]
        rows, entries = combine(pieces, stack)
        return rows[:count], entries[:count]

    def runs(
        self, low: bytes, high: bytes, reverse: bool, point: int, expected: int
    ) -> Iterator[Run[Item]]:
        """The rows in a range, whether or not any of their cells is visible."""
        sources: list[Iterator[Run[Item]]] = [
            memstore.runs(low, high, reverse, point, expected)
            for memstore in self.memstores
            if memstore.rows
        ]
        for file in self.files:
            sources.append(file.runs(low, high, reverse))
        return merge(sources, reverse, stack)

    def within(self, low: int, high: int) -> "Store":
        """This store without the files that cannot matter to a read of these timestamps."""
        # Newer cells matter if they are markers, or if they push older versions out for good.
        pushing = self.family.schema.new_version_behavior
        files = tuple(
            file
            for file in self.files
            if file.meta.newest >= low and (file.meta.oldest < high or file.meta.markers or pushing)
        )
        if len(files) == len(self.files):
            return self
        return Store(self.family, self.start, self.meta, self.memstores, files)
