"""The open scanners of a server. Any connection may use any of them, as in HBase."""

import threading
import time
from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, Final, TypeAlias

from lsmkv._thrift.failures import HBaseIOError, UndeclaredError, UnknownScannerError

MAX_SCANNERS: Final = 1000
IDLE_SECONDS: Final = 600
MAX_REPLY: Final = 1 << 30

# Each result as it goes on the wire, with the memory that it takes.
Results: TypeAlias = Generator[tuple[Any, int], None, None]


def take(results: Results, count: int) -> list[Any]:
    """The next `count` results.

    Clients take a short reply to mean the end, so one that would be too large is an error, and is
    never cut short.
    """
    taken, total = [], 0
    for _, (result, size) in zip(range(count), results):
        taken.append(result)
        total += size
        if total > MAX_REPLY:
            # A scanner keeps the error, whose traceback would keep these results in memory.
            taken.clear()
            raise HBaseIOError(f"the reply would be over {MAX_REPLY:,} bytes; ask for fewer rows")
    return taken


@dataclass
class _Scanner:
    results: Results
    connection: threading.Thread = field(default_factory=threading.current_thread)
    used: float = field(default_factory=time.monotonic)
    busy: threading.Lock = field(default_factory=threading.Lock)
    failure: Exception | None = None


class Scanners:
    """Scanners by id.

    Forgetting one is enough to free it: its generator closes once no call is using it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[int, _Scanner] = {}
        self._next_id = 0

    def open(self, results: Results) -> int:
        with self._lock:
            if len(self._open) >= MAX_SCANNERS:
                del self._open[self._least_missed()]
            id, self._next_id = self._next_id, (self._next_id + 1) % 2**31
            self._open[id] = _Scanner(results)
        return id

    def _least_missed(self) -> int:
        """Choose the scanner to close when too many are open.

        It is one of a connection that has gone, or else of the connection that has the most.
        """
        held = Counter(scanner.connection for scanner in self._open.values())

        def worth(id: int) -> tuple[bool, int, float]:
            scanner = self._open[id]
            return scanner.connection.is_alive(), -held[scanner.connection], scanner.used

        return min(self._open, key=worth)

    def fetch(self, id: int, count: int) -> list[Any]:
        with self._lock:
            scanner = self._open.get(id)
        if scanner is None:
            raise UnknownScannerError(id)
        if count < 0:
            raise UndeclaredError(f"cannot fetch {count} rows")
        with scanner.busy:
            # A failed call lost the rows that it had read, so a retry must not get the next ones.
            if scanner.failure:
                raise scanner.failure.with_traceback(None)
            scanner.connection = threading.current_thread()
            try:
                return take(scanner.results, count)
            except Exception as error:
                scanner.failure = error
                scanner.results.close()
                raise
            finally:
                scanner.used = time.monotonic()

    def close(self, id: int) -> bool:
        """Whether the scanner was open."""
        with self._lock:
            return self._open.pop(id, None) is not None

    def clear(self) -> None:
        with self._lock:
            self._open.clear()

    def expire(self) -> None:
        oldest = time.monotonic() - IDLE_SECONDS
        with self._lock:
            self._open = {
                id: scanner
                for id, scanner in self._open.items()
                if scanner.used > oldest or scanner.busy.locked()
            }
