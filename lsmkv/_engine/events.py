"""What the engine has done, as told to the `lsmkv` logger. Each record carries its `event`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from msgspec import Struct

from lsmkv._arguments import show

logger = logging.getLogger("lsmkv")
logger.addHandler(logging.NullHandler())


class Event(Struct, frozen=True, kw_only=True):
    kind: str  # flush, compaction, index_build, split, merge, mob_cleanup or recovery
    reason: str
    table: str = ""
    family: str = ""
    start: bytes = b""  # the region's range
    stop: bytes = b""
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
        if self.inputs:
            words.append(f"from files {', '.join(map(str, self.inputs))}")
        if self.outputs:
            words.append(f"to file {', '.join(map(str, self.outputs))} ({self.size:,} bytes)")
        return f"{' '.join(words)}: {self.reason}"


_listener: ContextVar[Callable[[Event], None] | None] = ContextVar("listener", default=None)


def announce(event: Event) -> None:
    logger.info("%s", event, extra={"event": event})
    if listener := _listener.get():
        listener(event)


@contextmanager
def listening(listener: Callable[[Event], None]) -> Iterator[None]:
    """Hear this thread's events as they happen, whatever the logger's level. The innermost does."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
