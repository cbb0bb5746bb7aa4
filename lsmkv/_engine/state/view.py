"""A table as reads and writes see it: its regions, their stores, and its indexes.

A `TableView` never changes shape. A read takes the current one and keeps it, so it needs no lock,
and every file that it might open stays on disk until it lets go.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct, field

from lsmkv._engine.state.heads import Heads
from lsmkv._engine.state.mob_ledger import MobLedger
from lsmkv._engine.storage.cache import Account, StoredFile
from lsmkv._engine.storage.manifest import (
    TableMeta,
)
from lsmkv._engine.storage.store import Family, Store
from lsmkv._engine.system.memo import Memo


class Load(Struct, gc=False):
    reads: int = 0
    writes: int = 0


class Region(Struct, weakref=True, eq=False):
    start: bytes
    stop: bytes  # b"" is open
    stores: tuple[Store, ...]  # in family order
    load: Load
    cached: dict[Any, Any] = {}  # its rows in the cache; see `read.lookup`
    account: Account | None = None


class Index(Struct):
    """An index, as of the same moment as the view that holds it."""

    name: str
    columns: tuple[bytes, ...]
    ready: bool
    positions: tuple[int, ...]  # of its columns' families, each once
    table: "TableView"  # the hidden one, with the entries
    store: Store  # its only one


class TableView(Struct):
    meta: TableMeta
    families: dict[bytes, Family]
    splits: list[bytes]  # the start of each region but the first
    regions: list[Region]
    mobs: Mapping[int, StoredFile]
    flushsize: int
    plans: Memo[Any, Any]  # for writes and gets, by their columns; kept for as long as `families`
    ledger: MobLedger
    cold: bool = False  # some of its MOB files are in cold storage
    indexes: tuple[Index, ...] = ()
    heads: Heads = field(default_factory=Heads)

    def region_of(self, row: bytes) -> Region:
        return self.regions[bisect_right(self.splits, row)]

    def locate(self, row: bytes) -> Region:
        """`region_of`, for a read that counts toward the region's load."""
        region = self.regions[bisect_right(self.splits, row)]
        region.load.reads += 1
        return region

    def regions_in(self, low: bytes, high: bytes, reverse: bool = False) -> Iterator[Region]:
        """Those that a range covers, and at least the one with `low`. An empty `high` is no end."""
        first = bisect_right(self.splits, low)
        last = bisect_left(self.splits, high, first) if high else len(self.splits)
        positions = range(last, first - 1, -1) if reverse else range(first, last + 1)
        return map(self.regions.__getitem__, positions)

    def family_ids(self) -> set[int]:
        """Its indexes' too."""
        own = (family.id for family in self.families.values())
        return {*own, *(index.store.family.id for index in self.indexes)}

    def stores(self) -> Iterator[Store]:
        return (store for region in self.regions for store in region.stores)
