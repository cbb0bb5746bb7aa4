"""The sorted order of a dict's keys, which is worked out only when a scan or a flush needs it."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, repeat
from typing import Any, Final

from sortedcontainers import SortedList

from lsmkv._engine.system.locks import ReaderLock
from lsmkv._engine.system.pacing import Pacer

_RUN: Final = 4096  # keys
_SAMPLED: Final = 64


class KeyOrder:
    """For a dict that only grows. Its writer takes no lock; readers share one for the sorting."""

    __slots__ = ("_guard", "_keys", "_sorted")

    def __init__(self, keys: dict[bytes, Any]) -> None:
        self._keys = keys
        self._sorted: SortedList[bytes] | None = None
        self._guard = ReaderLock()

    def first(self, low: bytes, high: bytes, count: int, reverse: bool) -> list[bytes]:
        """The first keys with `low <= key < high`, in the direction asked for."""
        with self._guard.lock:
            return list(
                islice(self._update().irange(low, high or None, (True, False), reverse), count)
            )

    def following(self, key: bytes, skip: Callable[[bytes], bool] | None) -> Iterator[bytes]:
        """The keys after `key`, without those at the front for which `skip` holds."""
        if skip is not None:
            with self._guard.lock:
                order = self._update()
                start = order.bisect_right(key)
                end = bisect_left(order, True, start, key=lambda each: not skip(each))
                key = order[end - 1] if end > start else key
        while keys := self.first(key + b"\0", b"", 64, False):
            yield from keys
            key = keys[-1]

    def count(self, low: bytes, high: bytes) -> int:
        with self._guard.lock:
            order = self._update()
            stop = order.bisect_left(high) if high else len(order)
            return max(0, stop - order.bisect_left(low))

    def _update(self) -> "SortedList[bytes]":
        """A dict remembers the order of insertion, so the keys still to sort are its last ones."""
        order, keys = self._sorted, self._keys
        if order is None:
            order = SortedList()
        self._sorted = None  # an interrupted update starts afresh
        while (count := len(keys)) > len(order):
            try:
                fresh = list(islice(reversed(keys), count - len(order)))
            except RuntimeError:  # the writer got in between
                continue
            if len(keys) == count:
                order.update(fresh)
                break
        self._sorted = order
        return order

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
