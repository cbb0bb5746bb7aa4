"""A small store of results that are cheap to work out again, outside the cache's budget."""

from typing import Final, TypeVar

K = TypeVar("K")
V = TypeVar("V")

_CAPACITY: Final = 2 << 20


class Memo(dict[K, V]):
    """A dict of results that is bounded by memory, since their sizes may differ a thousandfold.

    When it is full it starts afresh. Threads may lose an item, or its size, to each other.
    """

    _size = 0

    def remember(self, key: K, value: V, size: int) -> V:
        """Returns the value. One that would crowd out the others is not kept."""
        if size <= _CAPACITY // 8:
            if self._size + size > _CAPACITY:
                self.clear()
                self._size = 0
            self._size += size
            self[key] = value
        return value
