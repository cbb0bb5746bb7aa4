"""The block cache, and the files whose contents it holds.

A hit takes no lock and touches no shared list: each file keeps its own decoded blocks in a dict,
and a reader only marks the block as used. Eviction is the CLOCK algorithm, which gives a used
block a second round.

For as long as the cache has room to spare, it also spends some on a hash table of each file's
cached rows, which answers a get in one step, and on rows joined from several files. Those tables
are the first thing to go.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any, Final, Protocol
from weakref import WeakSet

from msgspec import Struct

from lsmkv._engine.system.folder import Folder
from lsmkv._engine.system.locks import fork_safe_lock

_ENTRY_OVERHEAD: Final = 400
_HASHED_ROW_SIZE: Final = 60
_lock: Final = fork_safe_lock()


class Cached(Protocol):
    used: bool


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
        self.size = 0
        self.roomy = True  # nothing has had to be evicted
        self.has_dead = False  # the ring still counts blocks of a file that is gone
        self._ring: deque[tuple[dict[int, Any], int, int]] = deque()
        self._hashed: WeakSet[StoredFile] = WeakSet()
        self._hashed_size = 0
        self._joined: list[dict[bytes, bytes]] = []
        self._joined_size = 0
        self._missed: set[int] = set()

    def admits(self, owner: dict[int, Any], offset: int) -> bool:
        """Whether a block that was just missed is worth adding.

        A full cache waits for a second miss soon after the first. So one pass over much data
        evicts nothing, and does not pay for evicting either.
        """
        if self.roomy or self.has_dead or self.size < self.capacity // 8 * 7:
            return True
        key = id(owner) + (offset << 48)
        if key in self._missed:
            return True
        if len(self._missed) > len(self._ring):
            self._missed.clear()
        self._missed.add(key)
        return False

    def add(self, owner: dict[int, Any], offset: int, item: Cached, size: int) -> None:
        """Set `owner[offset]` until the item's turn comes. `size` is its real memory."""
        size += _ENTRY_OVERHEAD
        if size > self.capacity // 2:
            return
        with _lock:
            if self.has_dead:
                self._recount()
            self.size += size
            self._ring.append((owner, offset, size))
            owner[offset] = item
            if self.size > self.capacity:
                self._evict()

    def hash_rows(self, file: "StoredFile", rows: Sequence[bytes], entries: Sequence[Any]) -> None:
        """For a block just added. While the cache is roomy no block leaves, so neither do these."""
        with _lock:
            size = len(rows) * _HASHED_ROW_SIZE
            if self.roomy and self.size + size <= self.capacity:
                if not file.hashed:
                    self._hashed.add(file)
                self.size += size
                self._hashed_size += size
                file.hashed.update(zip(rows, entries))

    def keep_joined(self, table: dict[bytes, bytes], row: bytes, encoded: bytes) -> None:
        """Set `table[row]` if there is room. All such tables start afresh when they grow large."""
        size = len(row) + len(encoded) + _ENTRY_OVERHEAD
        with _lock:
            if self._joined_size > self.capacity // 16:
                self._drop_joined()
            if self.roomy and self.size + size <= self.capacity:
                if not table:
                    self._joined.append(table)
                self.size += size
                self._joined_size += size
                table[row] = encoded

    def _drop_joined(self) -> None:
        while self._joined:
            self._joined.pop().clear()
        self.size -= self._joined_size
        self._joined_size = 0

    def _evict(self) -> None:
        if self.roomy:
            self._drop_hashed()
        ring = self._ring
        while self.size > self.capacity and ring:
            owner, offset, size = ring[0]
            item = owner.get(offset)
            if item is not None and item.used:
                item.used = False
                ring.rotate(-1)
            else:
                owner.pop(offset, None)
                self.size -= size
                ring.popleft()

    def _drop_hashed(self) -> None:
        self.roomy = False
        self._drop_joined()
        for file in self._hashed:
            file.hashed = {}  # not `clear()`: a reader relies on the one it holds only growing
        self.size -= self._hashed_size
        self._hashed_size = 0

    def _recount(self) -> None:
        self.has_dead = False
        self._ring = deque([entry for entry in self._ring if entry[0]])
        self._hashed_size = sum(len(file.hashed) for file in self._hashed) * _HASHED_ROW_SIZE
        self.size = self._hashed_size + self._joined_size + sum([entry[2] for entry in self._ring])
        self.roomy = self.roomy or self.size < self.capacity // 2

    def clear(self) -> None:
        with _lock:
            self._drop_hashed()
            for owner, *_ in self._ring:
                owner.clear()
            self._ring.clear()
            self.size = 0


class StoredFile:
    """A store file or MOB file on disk. It is not deleted while this object lives.

    Views refer to it and reads refer to views, so Python's reference counts are the pins.
    """

    __slots__ = ("__weakref__", "cache", "cached", "folder", "hashed", "name", "used_at", "vetted")

    def __init__(self, folder: Folder, cache: BlockCache, name: str) -> None:
        self.folder = folder
        self.cache = cache
        self.name = name
        self.cached: dict[int, Any] = {}  # by offset
        self.hashed: dict[bytes, Any] = {}  # row -> its entry, for some or all cached blocks
        self.used_at = 0  # a MOB file's last read or write, which keeps it out of cold storage
        self.vetted = False  # a MOB file's format version has been looked at

    def __del__(self) -> None:
        # This may run anywhere, so it takes no lock; and Ctrl-C may have cut `__init__` short.
        if getattr(self, "cached", None):
            self.cached.clear()
            self.cache.has_dead = True
