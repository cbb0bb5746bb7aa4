"""The cache: decoded blocks, MOB values and resolved rows, under one budget.

A hit takes no lock and touches no shared list. Each file or store keeps its own cached items in a
dict, and a reader only marks the item as used. Eviction is the CLOCK algorithm: the items stand in
a ring, and one that was used since its last turn gets another round.

A signal handler or a finalizer may read while its thread is changing the cache. That read finds
the cache's lock already its own, and then changes nothing.
"""

from collections import deque
from collections.abc import Hashable
from typing import Any, Final, Protocol
from weakref import ref

from msgspec import Struct

from lsmkv._engine.system.folder import Folder
from lsmkv._engine.system.locks import ReaderLock

_ITEM_OVERHEAD: Final = 200  # its slot in a dict, and its place in the ring
_SLOW_TURN: Final = 4
_FREED_AT_ONCE: Final = 16


class Cached(Protocol):
    used: bool
    size: int  # its real memory


class Owner(Protocol):
    cached: dict[Any, Any]
    account: "Account | None"


class Account(ref[Owner]):
    """What one owner has in the cache. When the owner goes, so do its items."""

    __slots__ = ("items", "size")
    items: dict[Any, Any]
    size: int


class Counters(Struct, gc=False):
    """One family's work, over its life (see `usage`). Threads may lose a count to each other."""

    bloom_skips: int = 0
    bloom_false_positives: int = 0
    cache_hits: int = 0
    cache_misses: int = 0
    block_bytes_read: int = 0
    mob_reads: int = 0
    mob_cache_hits: int = 0
    flushes: int = 0
    compactions: int = 0
    user_bytes: int = 0  # those that have left the MemStore
    flush_bytes: int = 0
    compaction_bytes: int = 0
    mob_bytes: int = 0


class BlockCache:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        # A scan holds this much of each of its files, whether or not the cache takes the blocks.
        self.batch_size = min(max(capacity >> 6, 128 << 10), 512 << 10)
        self._size = 0
        self._ring: deque[tuple[Account, Any]] = deque()
        self._closed: deque[Account] = deque()  # those whose owners have gone
        self._stale = 0  # places in the ring that belong to closed accounts
        self._missed = bytearray()  # a byte of the hash of each item that was missed lately
        self._missed_size = capacity  # so the first refusal makes that table
        self._nearly_all = capacity - (capacity >> 4)
        self._asked_in_vain = 0
        self._guard = ReaderLock()

    @property
    def size(self) -> int:
        if self._guard.is_held():
            return self._size
        with self._guard.lock:
            while self._closed:
                self._free_some()
            return self._size

    @property
    def is_full(self) -> bool:
        """Whether a further item would soon cost another its place."""
        return self._size >= self.capacity - (self.capacity >> 3) and not self._closed

    def admits(self, owner: Owner, key: Hashable, size: int) -> bool:
        """Whether an item that was just missed is worth adding.

        A full cache waits for a second miss soon after the first. So one pass over much data
        evicts nothing, and does not pay for evicting either.
        """
        if self._size + size < self._nearly_all or self._closed:
            return True
        self._missed_size += size
        if self._missed_size >= self.capacity:
            self._missed, self._missed_size = bytearray(64 + (self.capacity >> 8)), 0
        code = hash((id(owner), key))
        slot, mark = code % len(self._missed), code >> 24 & 127 | 128
        if self._missed[slot] == mark:
            return True
        self._missed[slot] = mark
        return False

    def has_spare_room(self) -> bool:
        """Whether there is room for extras, which speed up hits but must evict nothing in use.

        Some refusals advance the CLOCK ring, so that items which nobody reads do make way in time.
        """
        if self._size < self.capacity - (self.capacity >> 3):
            return True
        self._asked_in_vain += 1
        if (self._closed or not self._asked_in_vain % _SLOW_TURN) and not self._guard.is_held():
            with self._guard.lock:
                self._free_some()
                if self._ring:
                    self._turn()
        return False

    def add(self, owner: Owner, key: Hashable, item: Cached) -> None:
        """Set `owner.cached[key]` until the item's turn comes."""
        if item.size + _ITEM_OVERHEAD > self.capacity >> 1 or self._guard.is_held():
            return
        with self._guard.lock:
            if (account := owner.account) is None:
                # The callback is not Python code, so it is safe wherever the owner happens to die.
                account = Account(owner, self._closed.append)
                account.items, account.size = owner.cached, 0
                owner.account = account
            if (old := account.items.get(key)) is None:
                self._ring.append((account, key))
            account.items[key] = item
            self._charge(account, item.size + (_ITEM_OVERHEAD if old is None else -old.size))

    def resize(self, owner: Owner, key: Hashable, item: Cached, change: int) -> None:
        """An item has grown, as more of it was decoded."""
        if self._guard.is_held():
            return
        with self._guard.lock:
            if owner.cached.get(key) is item and owner.account is not None:
                item.size += change
                self._charge(owner.account, change)

    def _charge(self, account: Account, size: int) -> None:
        account.size += size
        self._size += size
        if self._closed:
            self._free_some()
            while self._closed and self._size > self.capacity:
                self._free_some()
        while self._size > self.capacity and self._ring:
            self._turn()

    def _turn(self) -> None:
        """The next item leaves, unless it was used since its last turn."""
        account, key = self._ring[0]
        item = account.items.get(key)
        if item is not None and item.used:
            item.used = False
            self._ring.rotate(-1)
            return
        if item is None:
            self._stale -= 1
        else:
            del account.items[key]
            account.size -= item.size + _ITEM_OVERHEAD
            self._size -= item.size + _ITEM_OVERHEAD
        self._ring.popleft()

    def _free_some(self) -> None:
        """A few items whose owners have gone. All at once would hold up the read that came by."""
        left = _FREED_AT_ONCE
        while self._closed and left:
            account = self._closed[0]
            if account.items:
                size = account.items.popitem()[1].size + _ITEM_OVERHEAD
                self._stale += 1
                left -= 1
            else:
                size = self._closed.popleft().size
            account.size, self._size = account.size - size, self._size - size
        if not self._closed and self._stale > len(self._ring) // 2:
            self._ring, self._stale = deque([place for place in self._ring if place[0].items]), 0

    def clear(self) -> None:
        with self._guard.lock:
            for account, _ in self._ring:
                account.size = 0
                account.items.clear()
            self._ring.clear()
            self._size = self._stale = 0


class StoredFile:
    """A store file or MOB file on disk. It is not deleted while this object lives.

    Views refer to it and reads refer to views, so Python's reference counts are the pins.
    """

    __slots__ = ("__weakref__", "account", "cache", "cached", "folder", "name", "used_at", "vetted")

    def __init__(self, folder: Folder, cache: BlockCache, name: str) -> None:
        self.folder = folder
        self.cache = cache
        self.name = name
        self.cached: dict[Any, Any] = {}  # by offset; `hfile.search` has keys of its own
        self.account: Account | None = None
        self.used_at = 0  # a MOB file's last read or write, which keeps it out of cold storage
        self.vetted = False  # a MOB file's format version has been looked at
