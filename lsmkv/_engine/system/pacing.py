"""Keeps flushes and compactions from holding up the program's own threads.

Compressing a block lets go of the GIL, but for less time than a waiting thread takes to wake, so
that thread finds it taken again, block after block. Only a sleep hands it over. And a short sleep
is not enough: a write lets go of the GIL to append to the log, and would then wait for a whole turn
of the upkeep, every time. So upkeep stays out of the way for as long as other threads are busy, up
to a limit that leaves it a quarter of the time.
"""

from time import perf_counter, process_time, sleep, thread_time
from typing import Final

# All in seconds.
_TURN: Final = 0.0004  # of work
_PAUSE: Final = 0.0003
_LONGEST_WAIT: Final = 3 * _TURN
_NOTICEABLE: Final = 2e-6  # of other threads' work; less is the error of reading two clocks
_BUSY: Final = _PAUSE / 4


class Pacer:
    """For one piece of work, on one thread."""

    def __init__(self) -> None:
        self._others = process_time() - thread_time()
        self._turn_ends = perf_counter() + _TURN

    def give_way(self) -> None:
        """Call this often. It does nothing until the turn is over."""
        if (now := perf_counter()) < self._turn_ends:
            return
        if self._others_work() > _NOTICEABLE:
            sleep(_PAUSE)
            while self._others_work() > _BUSY and perf_counter() < now + _LONGEST_WAIT:
                sleep(_PAUSE)
        self._turn_ends = perf_counter() + _TURN

    def _others_work(self) -> float:
        """The processor time that other threads have used since the last call."""
        before, self._others = self._others, process_time() - thread_time()
        return self._others - before
