"""The one seam through which the engine tells the time, and the timestamps that it assigns.

A *stamp* is `timestamp * 2 + assigned`. At equal timestamps, two assigned cells are ordered by
sequence number (see `visibility`), so program order holds without waiting for the clock.

The engine's time does not follow the clock back over a small step. It does over a large one, or a
clock that was wrong for a moment would keep new rows from expiring for as long as it was wrong by.
Rows that were written meanwhile then lie in the future, and `write.stamps` keeps their order.
"""

from collections.abc import Callable, Sequence
from itertools import repeat
from time import monotonic, time_ns
from typing import Final

from lsmkv._engine.system.events import logger

MAX_LEAD: Final = 1000  # ms by which a busy row may run ahead of the engine's time
_LARGE_STEP: Final = 3600 * 1000
_MAX_RECENT: Final = 50_000


def system_time() -> int:
    return time_ns() // 1_000_000


class Clock:
    """Callers of all but `now` hold the write lock."""

    __slots__ = (
        "_columns",
        "_highest",
        "_read_at",
        "_stamp",
        "now",
        "recent",
        "stepped_back",
        "time",
    )

    def __init__(self, source: Callable[[], int] | None) -> None:
        self.now: Callable[[], int] = system_time if source is None else lambda: int(source())
        # (table, row) -> its last timestamp and the columns that got it, for as long as
        # the engine's time has not passed that timestamp.
        self.recent: dict[tuple[int, bytes], tuple[int, set[bytes] | frozenset[bytes]]] = {}
        self.stepped_back = False  # rows that are not in `recent` may lie in the future too
        self._columns = self._highest = 0
        self._read_at: float | None = None  # on the monotonic clock, when `time` last followed
        self._advance(0)

    @property
    def high_water(self) -> int:
        """No assigned timestamp is above this."""
        return max(self.time, self._highest)

    def move_past(self, timestamp: int) -> None:
        if timestamp >= self.time:
            self._advance(timestamp + 1)

    def stamp(self) -> int:
        """The engine's time. Enough for any row not in `recent`, unless it has `stepped_back`."""
        now = self.now()
        if now > self.time or now < self.time - _LARGE_STEP:
            self._follow(now)
        elif self._columns > _MAX_RECENT:  # the clock stands still, and `recent` must stay bounded
            self._advance(self.time + 1)
        return self._stamp

    def previous(self, table: int, row: bytes) -> int:
        """The row's last timestamp, if it is in `recent`."""
        last = self.recent.get((table, row))
        return last[0] if last else -1

    def stamp_new_rows(
        self, table: int, rows: Sequence[bytes], versioned: frozenset[bytes]
    ) -> bool:
        """Give all the rows the clock's latest stamp, and say whether that could be done.

        It cannot if a row repeats or is in `recent`. Each then needs `stamp_row`.
        """
        last = self.time, versioned
        if len(rows) == 1:
            if (key := (table, rows[0])) in self.recent:
                return False
            if versioned:
                self.recent[key] = last
                self._columns += len(versioned)
            return True
        if len(fresh := dict.fromkeys(zip(repeat(table), rows), last)) < len(rows):
            return False
        if not self.recent.keys().isdisjoint(fresh):
            return False
        if versioned:
            self.recent |= fresh
            self._columns += len(versioned) * len(rows)
        return True

    def stamp_row(
        self, base: int, table: int, row: bytes, versioned: frozenset[bytes], at_least: int = 0
    ) -> int:
        """A stamp for one row, from a `base` just taken with `stamp`.

        It is never below the row's previous one, and is one higher if one of the `versioned`
        columns would otherwise lose a version.
        """
        now, key = base >> 1, (table, row)
        self._columns += len(versioned)
        last = self.recent.get(key)
        if last is None and at_least <= now:
            if versioned:
                self.recent[key] = now, versioned
            return base
        previous, taken = last or (now, versioned - versioned)
        wanted = max(at_least, previous + (not taken.isdisjoint(versioned)))
        timestamp = max(previous, min(wanted, now + MAX_LEAD))
        if timestamp > previous:
            self.recent[key] = timestamp, versioned
        elif versioned:
            taken = taken if isinstance(taken, set) else set(taken)
            taken.update(versioned)
            self.recent[key] = timestamp, taken
        return self.assign(timestamp)

    def assign(self, timestamp: int) -> int:
        """The stamp of a timestamp that the engine chose, ahead of its time."""
        self._highest = max(self._highest, timestamp)
        return timestamp * 2 + 1

    def _follow(self, now: int) -> None:
        step, last_read, self._read_at = now - self.time, self._read_at, monotonic()
        if step < 0:
            self._highest, self.stepped_back, self.recent = self.high_water, True, {}
            logger.warning(
                "the clock is %s hours behind timestamps that this database has assigned. New "
                "rows follow the clock; rows that hold such a timestamp stay after it",
                f"{-step / 3_600_000:,.0f}",
            )
        elif last_read is not None and step - 1000 * (self._read_at - last_read) > _LARGE_STEP:
            logger.warning("the clock has jumped ahead by %s hours", f"{step / 3_600_000:,.0f}")
        self._advance(now)

    def _advance(self, now: int) -> None:
        self.time, self._stamp = now, now * 2 + 1
        if now > self._highest:
            self.recent, self.stepped_back = {}, False
        elif self.recent:
            self.recent = {key: last for key, last in self.recent.items() if last[0] >= now}
        self._columns = len(self.recent)
