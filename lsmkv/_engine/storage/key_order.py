"""The sorted order of a dict's keys, which is worked out only when a scan or a flush needs it."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, repeat
from typing import Any, Final, TypeVar

from lsmkv._engine.system.locks import ReaderLock
from lsmkv._engine.system.pacing import Pacer

_T = TypeVar("_T")

_LEAF: Final = 512  # keys; a leaf is halved when it has twice as many
_RUN: Final = 4096  # keys that are sorted in one go
_SAMPLED: Final = 64


class _Leaves:
    """Sorted keys in short lists, so that adding one moves few others: a B-tree of two levels."""

    __slots__ = ("edges", "leaves", "size")

    def __init__(self, keys: list[bytes]) -> None:
        keys.sort()
        self.leaves = [keys[at : at + _LEAF] for at in range(0, len(keys) or 1, _LEAF)]
        self.edges = [leaf[0] for leaf in self.leaves[1:]]  # where each but the first begins
        self.size = len(keys)

    def add(self, keys: list[bytes]) -> None:
        leaves, edges = self.leaves, self.edges
        for key in keys:
            leaf = leaves[at := bisect_right(edges, key)]
            insort(leaf, key)
            if len(leaf) == 2 * _LEAF:
                leaves[at : at + 1] = leaf[:_LEAF], leaf[_LEAF:]
                edges.insert(at, leaf[_LEAF])
        self.size += len(keys)

    def first(self, low: bytes, high: bytes, count: int) -> list[bytes]:
        leaf = self.leaves[at := bisect_right(self.edges, low)]
        start = bisect_left(leaf, low)
        keys = leaf[start : start + count]
        while len(keys) < count and at < len(self.edges) and not b"" < high <= self.edges[at]:
            keys += self.leaves[at := at + 1][: count - len(keys)]
        return keys[: bisect_left(keys, high)] if high else keys

    def last(self, low: bytes, high: bytes, count: int) -> list[bytes]:
        at, stop = self._place_of(high)
        keys = self.leaves[at][max(stop - count, 0) : stop]
        while len(keys) < count and at and self.edges[at - 1] > low:
            keys[:0] = self.leaves[at := at - 1][len(keys) - count :]
        return keys[bisect_left(keys, low) :][::-1]

    def count(self, low: bytes, high: bytes) -> int:
        (first, start), (last, stop) = self._place_of(low or b"\0"), self._place_of(high)
        return 0 if b"" < high <= low else sum(map(len, self.leaves[first:last])) - start + stop

    def _place_of(self, end: bytes) -> tuple[int, int]:
        """The leaf, and the position in it, where the keys below `end` stop."""
        if not end:  # which is no bound
            return len(self.edges), len(self.leaves[-1])
        at = bisect_left(self.edges, end)
        return at, bisect_left(self.leaves[at], end)

    def last_skipped(self, key: bytes, skip: Callable[[bytes], bool]) -> bytes:
        """The last of the keys after `key` for which `skip` holds, or else `key` itself."""

        def is_wanted(each: bytes) -> bool:
            return each > key and not skip(each)

        leaf = self.leaves[bisect_left(self.edges, True, key=is_wanted)]
        end = bisect_left(leaf, True, key=is_wanted)
        return max(key, leaf[end - 1]) if end else key


class KeyOrder:
    """For a dict that only grows. Its writer takes no lock; readers share one for the sorting."""

    __slots__ = ("_guard", "_keys", "_sorted")

    def __init__(self, keys: dict[bytes, Any]) -> None:
        self._keys = keys
        self._sorted: _Leaves | None = None
        self._guard = ReaderLock()

    def first(self, low: bytes, high: bytes, count: int, reverse: bool) -> list[bytes]:
        """The first keys with `low <= key < high`, in the direction asked for."""
        return self._ask(_Leaves.last if reverse else _Leaves.first, low, high, count)

    def following(self, key: bytes, skip: Callable[[bytes], bool] | None) -> Iterator[bytes]:
        """The keys after `key`, without those at the front for which `skip` holds."""
        if skip is not None:
            key = self._ask(_Leaves.last_skipped, key, skip)
        while keys := self.first(key + b"\0", b"", 64, False):
            yield from keys
            key = keys[-1]

    def count(self, low: bytes, high: bytes) -> int:
        return self._ask(_Leaves.count, low, high)

    def all(self) -> Iterable[bytes]:
        """The keys that it has now. A flush calls this, so it never waits for a reader.

        One sort holds the GIL to its end, so many keys are sorted in runs. The runs are then cut
        at common keys, and each set of pieces is merged by a sort of its own.
        """
        keys = list(self._keys)
        if len(keys) <= _RUN:
            return sorted(keys)
        runs, pacer = [], Pacer()
        for start in range(0, len(keys), _RUN):
            runs.append(sorted(keys[start : start + _RUN]))
            pacer.give_way()
        edges = sorted([key for run in runs for key in run[::_SAMPLED]])[:: _RUN // _SAMPLED]
        cuts = [[0, *map(bisect_left, repeat(run), edges), len(run)] for run in runs]
        pieces = [map(run.__getitem__, map(slice, at, at[1:])) for run, at in zip(runs, cuts)]
        return chain.from_iterable(map(sorted, map(chain.from_iterable, zip(*pieces))))

    def _ask(self, question: Callable[..., _T], *arguments: object) -> _T:
        """The leaves are taken out meanwhile, so a read that interrupts this one starts afresh."""
        with self._guard.lock:
            order, self._sorted = self._sorted, None
            if order is None or len(self._keys) > 2 * order.size + _LEAF:
                order = _Leaves(list(self._keys))
            elif len(self._keys) > order.size:
                order.add(self._keys_after(order.size))
            answer = question(order, *arguments)
            self._sorted = order
        return answer

    def _keys_after(self, known: int) -> list[bytes]:
        """A dict remembers the order of insertion, so the keys still to sort are its last ones."""
        while True:
            count = len(self._keys)
            try:
                fresh = list(islice(reversed(self._keys), count - known))
            except RuntimeError:  # the writer got in between
                continue
            if len(self._keys) == count:
                return fresh
