"""Keeps flushes and compactions from holding up the program's own threads.

Compressing a block lets go of the GIL, but for less time than a waiting thread takes to wake, so
that thread finds it taken again, block after block. Only a short sleep hands it over.
"""

from time import perf_counter, process_time_ns, sleep, thread_time_ns
from typing import Final

# Other threads count as busy if they have worked for over this many nanoseconds. Less could be the
# error of reading two clocks.
_NOTICEABLE: Final = 2000
# Seconds of work between pauses. If it paused after every block, a flush beside busy threads would
# take so long that the writers stalled, which delays readers more than a turn of this length does.
_TURN: Final = 0.0006


class Pacer:
    """For one piece of work, on one thread."""

    def __init__(self) -> None:
        self._others = _others_time()
        self._turn_ends = perf_counter() + _TURN

    def give_way(self) -> None:
        """After each turn, sleep for a moment if another thread has used the CPU meanwhile."""
        if perf_counter() >= self._turn_ends:
            before, self._others = self._others, _others_time()
            if self._others - before > _NOTICEABLE:
                sleep(1e-6)
            self._turn_ends = perf_counter() + _TURN


def _others_time() -> int:
    return process_time_ns() - thread_time_ns()
