"""Locks that survive Ctrl-C and a fork.

The condition and the event of `threading` take and release their locks in Python code. A
KeyboardInterrupt at the wrong line leaves one held for good, and then a background thread, or
`close()`, hangs on it.
"""

import os
import threading
from _thread import RLock
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Final

_RECHECK: Final = 1.0  # seconds; an interrupted `notify_all` may have missed a waiter


class Condition(RLock):  # type: ignore[misc]
    """It is its own lock, so `with` enters and leaves in C. Hold it only once when waiting."""

    def __init__(self) -> None:
        self._waiters: set[SimpleQueue[None]] = set()

    def wait(self, timeout: float) -> None:
        waiter: SimpleQueue[None] = SimpleQueue()
        self._waiters.add(waiter)
        try:
            self.release()
            with suppress(Empty):
                waiter.get(timeout=timeout)
            self.acquire()
        finally:
            if not self._is_owned():  # type: ignore[attr-defined]
                self.acquire()
            self._waiters.discard(waiter)

    def wait_for(self, predicate: Callable[[], object]) -> None:
        while not predicate():
            self.wait(_RECHECK)

    def notify_all(self) -> None:
        for waiter in self._waiters:
            waiter.put(None)


class Event:
    def __init__(self) -> None:
        self._changed = Condition()
        self._set = False

    def is_set(self) -> bool:
        return self._set

    def set(self) -> None:
        with self._changed:
            self._set = True
            self._changed.notify_all()

    def clear(self) -> None:
        self._set = False

    def wait(self, timeout: float) -> None:
        with self._changed:
            if not self._set:
                self._changed.wait(timeout)


def fork_safe_lock() -> threading.Lock:
    """A lock for a module to keep for good. A fork waits for it, so no child finds it held.

    Readers take such locks, since a read-only handle works on in a forked child.
    """
    lock = threading.Lock()
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )
    return lock
