"""What the engine has done, as told to the `lsmkv` logger. Each record carries its `event`.

A logging handler is the user's code, and may write to the database. So the engine only queues its
records, and `deliver` hands them over at a point where the thread holds no lock.
"""

import logging
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Final

from msgspec import Struct

from lsmkv._arguments import show
from lsmkv._engine.system.fs import register_at_fork
from lsmkv._errors import ClosedError

_public = logging.getLogger("lsmkv")
_public.addHandler(logging.NullHandler())
queued: deque[logging.LogRecord] = deque()
register_at_fork(after_in_child=queued.clear)
_delivering = threading.local()
_reporter: threading.Thread | None = None


class _QueueingLogger(logging.Logger):
    def isEnabledFor(self, level: int) -> bool:
        return _public.isEnabledFor(level)

    def handle(self, record: logging.LogRecord) -> None:
        queued.append(record)


logger = _QueueingLogger("lsmkv")


def deliver() -> None:
    """Run the handlers. What their own calls log waits until they have returned."""
    if not queued or getattr(_delivering, "now", False):
        return
    if getattr(_delivering, "elsewhere", False):
        return _start_reporter()
    try:
        _delivering.now = True
        while record := _next_record():
            try:
                _public.handle(record)
            except ClosedError:  # a handler that stores records cannot store those of the closing
                pass
            except Exception:  # as `logging` treats its own handlers' failures
                if logging.raiseExceptions:
                    traceback.print_exc()
    finally:
        _delivering.now = False


@contextmanager
def delivered_elsewhere() -> Iterator[None]:
    """For work that a handler's own call may have to wait for. Another thread runs the handlers."""
    before, _delivering.elsewhere = getattr(_delivering, "elsewhere", False), True
    try:
        yield
    finally:
        _delivering.elsewhere = before


def _start_reporter() -> None:
    global _reporter
    if not (_reporter and _reporter.is_alive()):
        with suppress(RuntimeError):  # Python is exiting, and `close` will deliver
            reporter = threading.Thread(target=deliver, name="lsmkv-log", daemon=True)
            reporter.start()
            _reporter = reporter


def _next_record() -> logging.LogRecord | None:
    try:
        return queued.popleft()
    except IndexError:
        return None


_INPUTS: Final = {"recovery": "from log", "mob": "for MOB file", "cold": "for MOB file"}


class Event(Struct, frozen=True, kw_only=True):
    kind: str  # such as flush, compaction, split, index_build, cold_move or recovery
    reason: str
    table: str = ""
    family: str = ""
    start: bytes = b""  # the region's range
    stop: bytes = b""
    at: bytes = b""  # where it was split
    inputs: tuple[int, ...] = ()  # file numbers
    outputs: tuple[int, ...] = ()
    all_files: bool = False  # the compaction dropped delete markers
    size: int = 0  # bytes written

    def __str__(self) -> str:
        words = [self.kind.replace("_", " ")]
        if self.table:
            words.append(f"of {self.table}" + (self.family and f":{self.family}"))
        if self.start or self.stop:
            words.append(f"[{show(self.start)}, {show(self.stop)})")
        if self.at:
            words.append(f"at {show(self.at)}")
        if self.inputs:
            noun = _INPUTS.get(self.kind.partition("_")[0], "from file")
            words.append(_listed(noun, self.inputs))
        if self.outputs:
            words.append(f"{_listed('to file', self.outputs)} ({self.size:,} bytes)")
        return f"{' '.join(words)}: {self.reason}"


def _listed(noun: str, numbers: tuple[int, ...]) -> str:
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"


_listener: ContextVar[Callable[[Event], None] | None] = ContextVar("listener", default=None)


def announce(event: Event) -> None:
    logger.info("%s", event, extra={"event": event})
    if listener := _listener.get():
        listener(event)


@contextmanager
def listening(listener: Callable[[Event], None]) -> Iterator[None]:
    """Call `listener` with this thread's events as they happen, whatever the logger's level.

    If such blocks are nested, only the innermost listener is called.
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
