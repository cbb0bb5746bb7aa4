"""The one seam through which the engine tells the time, and the timestamps that it assigns.

A *stamp* is `timestamp * 2 + assigned`. At equal timestamps, two assigned cells are ordered by
sequence number (see `visibility`), so program order holds without waiting for the clock.
"""

from collections.abc import Callable, Collection
from time import time_ns
from typing import Final

MAX_LEAD: Final = 1000  # ms by which a busy row may run ahead of the engine's time
_MAX_RECENT: Final = 50_000


def system_time() -> int:
    return time_ns() // 1_000_000


class Clock:
    """Callers of all but `now` hold the write lock."""

    __slots__ = ("_columns", "_highest", "_stamp", "now", "recent", "time")

    def __init__(self, source: Callable[[], int] | None) -> None:
        self.now: Callable[[], int] = system_time if source is None else lambda: int(source())
        # (table, row) -> its last timestamp and the columns that got it, for as long as
        # the engine's time has not passed that timestamp.
        self.recent: dict[tuple[int, bytes], tuple[int, set[bytes]]] = {}
        self._columns = self._highest = 0
        self._advance(0)

    @property
    def high_water(self) -> int:
        """No assigned timestamp is above this."""
        return max(self.time, self._highest)

    def move_past(self, timestamp: int) -> None:
        if timestamp >= self.time:
            self._advance(timestamp + 1)

    def stamp(self) -> int:
        """The engine's time, which never goes back. Enough for any row not in `recent`."""
        now = self.now()
        if now > self.time:
            self._advance(now)
        elif self._columns > _MAX_RECENT:  # the clock stands still, and `recent` must stay bounded
            self._advance(self.time + 1)
        return self._stamp

    def previous(self, table: int, row: bytes) -> int:
        """The row's last timestamp, if it is in `recent`."""
        last = self.recent.get((table, row))
        return last[0] if last else -1

    def stamp_row(
        self, base: int, table: int, row: bytes, versioned: Collection[bytes], at_least: int = 0
    ) -> int:
        """A stamp for one row, from a `base` just taken with `stamp`.

        It is never below the row's previous one, and is one higher if one of the `versioned`
        columns would otherwise lose a version.
        """
        now = base >> 1
        previous, taken = self.recent.get((table, row)) or (now, set())
        wanted = max(at_least, previous + (not taken.isdisjoint(versioned)))
        timestamp = max(previous, min(wanted, now + MAX_LEAD))
        if versioned or timestamp > previous:
            taken = taken if timestamp == previous else set()
            self._columns += len(versioned)
            taken.update(versioned)
            self._highest = max(self._highest, timestamp)
            self.recent[table, row] = (timestamp, taken)
        return timestamp * 2 + 1

    def _advance(self, now: int) -> None:
        self.time, self._stamp = now, now * 2 + 1
        if self.recent:
            self.recent = {key: last for key, last in self.recent.items() if last[0] >= now}
            self._columns = len(self.recent)
