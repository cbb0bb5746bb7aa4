"""The block cache, and the files whose contents it holds.

A hit takes no lock and touches no shared list: each file keeps its own decoded blocks in a dict,
and a reader only marks the block as used. Eviction is the CLOCK algorithm, which gives a used
block a second round.
"""

from collections import deque
from typing import Any, Final, Protocol

from msgspec import Struct

from lsmkv._engine.folder import Folder
from lsmkv._engine.forks import fork_safe_lock

_ENTRY_OVERHEAD: Final = 400
_lock: Final = fork_safe_lock()


class Cached(Protocol):
    used: bool


class Counters(Struct, gc=False):
    """One family's work since the database was opened. Threads may lose a count to each other."""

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
    __slots__ = ("_ring", "capacity", "size")

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.size = 0
        self._ring: deque[tuple[dict[int, Any], int, Cached, int]] = deque()

    def add(self, owner: dict[int, Any], offset: int, item: Cached, size: int) -> None:
        """Set `owner[offset]` until the item's turn comes. `size` is its real memory."""
        size += _ENTRY_OVERHEAD
        if size > self.capacity // 2:
            return
        ring = self._ring
        with _lock:
            self.size += size
            ring.append((owner, offset, item, size))
            owner[offset] = item
            while self.size > self.capacity and ring:
                owner, offset, item, size = ring[0]
                if item.used:
                    item.used = False
                    ring.rotate(-1)
                else:
                    owner.pop(offset, None)
                    self.size -= size
                    ring.popleft()

    def clear(self) -> None:
        with _lock:
            for owner, *_ in self._ring:
                owner.clear()
            self._ring.clear()
            self.size = 0


class StoredFile:
    """A store file or MOB file on disk. It is not deleted while this object lives.

    Views refer to it and reads refer to views, so Python's reference counts are the pins.
    """

    __slots__ = ("__weakref__", "cache", "cached", "folder", "name")

    def __init__(self, folder: Folder, cache: BlockCache, name: str) -> None:
        self.folder = folder
        self.cache = cache
        self.name = name
        self.cached: dict[int, Any] = {}  # by offset
