"""Slows writers a little at a time as the MemStores fill, so that none has to stop for long.

A flush begins when three quarters of the budget are used, and frees a quarter when it ends. Over
the last eighth the pauses grow from nothing, and add up to about the time that such a flush takes.
"""

from typing import Final

_STEPS: Final = 128  # pauses over that eighth
_FIRST_GUESS: Final = 10e-9  # seconds that a flush takes for a byte of memory
_LONGEST: Final = 0.05  # seconds, so that one slow flush does not set the pace for long


class Throttle:
    """Threads may lose a count to each other, which only changes a pause."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self.begins = self._paid = budget - budget // 8
        self._cost = _FIRST_GUESS

    def flushed(self, size: int, seconds: float) -> None:
        if size >= self._budget // 8:  # a small flush's time is that of its syncs
            self._cost = (self._cost + seconds / size) / 2
        self._paid = self.begins

    def pause(self, memory: int) -> float:
        """Seconds to wait, for the memory taken since the last pause."""
        taken, self._paid = memory - self._paid, max(memory, self.begins)
        fullness = (self._paid - self.begins) / (self._budget - self.begins + 1)
        return min(max(taken, 0) * self._cost * 4 * fullness, _LONGEST)

    @property
    def next_pause(self) -> int:
        """The MemStores' size at which a writer is next to pause."""
        return min(self._paid + self._budget // (8 * _STEPS), self._budget)
