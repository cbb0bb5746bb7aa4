"""Work that its caller can give up on."""

import threading
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

T = TypeVar("T")

HEDGE_AT = 0.4  # the share of the time limit after which a second try begins


class Call(Generic[T]):
    """Runs a function on a daemon thread of its own.

    A pool of threads would not do. A dead mount blocks a thread for good, so a pool's threads would
    run out. They would also be waited for at exit, and be missing after a fork.
    """

    def __init__(self, work: Callable[[], T]) -> None:
        self._results: list[T] = []
        self._errors: list[BaseException] = []
        self._thread = threading.Thread(
            target=self._run, args=(work,), name="lsmkv-cold", daemon=True
        )
        self._thread.start()

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._results.append(work())
        except BaseException as error:
            self._errors.append(error)

    def wait(self, seconds: float | None) -> bool:
        """Whether it has ended."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def result(self, seconds: float | None = None) -> T:
        """The work's result, or its error. Call this once only: the outcome is not kept."""
        if not self.wait(seconds):
            raise _too_late(seconds)
        if self._errors:
            raise self._errors.pop()  # not kept, since its traceback pins files
        return self._results.pop()


def hedged(work: Callable[[], T], seconds: float) -> T:
    """The outcome of `work`, or of a second try that begins beside it if it stalls.

    The first is not given up on, since it may only be slow.
    """
    ended: SimpleQueue[int] = SimpleQueue()
    tries: list[Call[T]] = []

    def attempt(number: int) -> T:
        try:
            return work()
        finally:
            ended.put(number)

    for number, share in enumerate((HEDGE_AT, 1 - HEDGE_AT)):
        tries.append(Call(partial(attempt, number)))
        try:
            first = ended.get(timeout=seconds * share)
        except Empty:
            continue
        return tries[first].result()
    raise _too_late(seconds)


def _too_late(seconds: float | None) -> TimeoutError:
    return TimeoutError(f"no answer in {seconds:.0f} seconds")
