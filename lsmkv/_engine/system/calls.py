"""Work that its caller can give up on."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Call(Generic[T]):
    """Runs on a daemon thread of its own.

    Not in a pool: a dead mount blocks a thread for good, and a pool's threads would run out, be
    waited for at exit, and be missing after a fork.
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
        """To be asked once."""
        if not self.wait(seconds):
            raise TimeoutError(f"no answer in {seconds:.0f} seconds")
        if self._errors:
            raise self._errors.pop()  # not kept, since its traceback pins files
        return self._results.pop()
