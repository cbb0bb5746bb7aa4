"""Keeps flushes and compactions from holding up the program's own threads.

Compressing a block lets go of the GIL, but for less time than a waiting thread takes to wake, so
that thread finds it taken again, block after block. Only a short sleep hands it over.
"""

from time import process_time_ns, sleep, thread_time_ns
from typing import Final

_NOTICEABLE: Final = 2000  # ns of other threads' work; less is the error of reading two clocks


class Courtesy:
    """For one piece of work, on one thread."""

    def __init__(self) -> None:
        self._others = _others_time()

    def give_way(self) -> None:
        """Sleep for a moment if another thread has run since the last call, if only to wait."""
        before, self._others = self._others, _others_time()
        if self._others - before > _NOTICEABLE:
            sleep(1e-6)


def _others_time() -> int:
    return process_time_ns() - thread_time_ns()
