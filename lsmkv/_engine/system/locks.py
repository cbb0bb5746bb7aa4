"""Locks that survive Ctrl-C, a fork and re-entry.

The condition and the event of `threading` take and release their locks in Python code. A
KeyboardInterrupt at the wrong line leaves one held for good, and then a background thread, or
`close()`, hangs on it.

Python may run a signal handler or a finalizer between any two steps of a thread, and that code may
call the database again. So every lock is re-entrant and knows its owner: such a call can tell that
its thread is in the middle of another, where a plain lock would leave it waiting for itself.
"""

from _thread import RLock
from collections.abc import Callable
from contextlib import suppress
from operator import call
from queue import Empty, SimpleQueue
from typing import Final, TypeVar
from weakref import WeakSet

from lsmkv._engine.system.fs import register_at_fork
from lsmkv._errors import Error

_RECHECK: Final = 1.0  # seconds; an interrupted `notify_all` may have missed a waiter

_L = TypeVar("_L", bound=RLock)
_shared: list[RLock] = []  # those that all databases use


class ReentryError(Error, RuntimeError):
    def __init__(self, message: str = "") -> None:
        super().__init__(
            message
            or "this call interrupts another on the same database and thread, as one from a signal "
            "handler, a finalizer or `clock` may. It has changed nothing; make it afterwards, or "
            "from another thread."
        )


def owner_test(lock: RLock) -> Callable[[], bool]:
    """A function that says whether the calling thread holds the lock."""
    return lock._is_owned  # type: ignore[attr-defined, no-any-return]


class Locks:
    """All the locks of one database, so that a call can tell if its thread already holds one."""

    def __init__(self) -> None:
        self._tests = list(map(owner_test, _shared))

    def add(self, lock: _L) -> _L:
        self._tests.append(owner_test(lock))
        return lock

    def held(self) -> bool:
        """Whether the calling thread holds any."""
        return any(map(call, self._tests))

    def refuse_reentry(self) -> None:
        if self.held():
            raise ReentryError


class Condition(RLock):  # type: ignore[misc]
    """A condition that is its own lock, so that `with` enters and leaves it in C.

    A thread that waits must hold it only once.
    """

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
    def __init__(self, locks: Locks) -> None:
        self._changed = locks.add(Condition())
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


def fork_safe_lock() -> RLock:
    """A lock for a module to keep for good. A fork waits for it, so no child finds it held.

    Readers take such locks, since a read-only handle works on in a forked child.
    """
    _shared.append(lock := RLock())
    register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


class ReaderLock:
    """A lock that only readers take. A forked child gets a new one, since it may go on reading.

    It is reentrant, because a signal handler or a finalizer may read in the middle of a read.
    """

    __slots__ = ("__weakref__", "is_held", "lock")

    def __init__(self) -> None:
        self.renew()
        _reader_locks.add(self)

    def renew(self) -> None:
        self.lock = RLock()
        self.is_held = owner_test(self.lock)  # by the calling thread


_reader_locks: Final[WeakSet[ReaderLock]] = WeakSet()


def _renew_reader_locks() -> None:
    for each in _reader_locks:
        each.renew()


register_at_fork(after_in_child=_renew_reader_locks)
