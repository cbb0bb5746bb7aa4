"""Fetches the cold values of the rows ahead, so that their round trips overlap.

The rows arrive filtered, limited and with their MOB values unread, so only values that the caller
will be given are fetched. The look-ahead starts at nothing and grows with each row taken, so a
scan that is dropped after its first row has paid for that row alone.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from typing import Any, Final, NamedTuple, TypeVar

from lsmkv._arguments import family_of
from lsmkv._engine.cells import MobRef
from lsmkv._engine.cold.calls import Call
from lsmkv._engine.cold.files import ColdObject
from lsmkv._engine.store import Family
from lsmkv._engine.view import TableView
from lsmkv._model import Cell

T = TypeVar("T")

_REQUESTS: Final = 8  # at once; the S3 client keeps ten connections
_ROWS: Final = 64
_BYTES: Final = 32 << 20


class _Waiting(NamedTuple):
    item: Any
    values: list[Any]  # each is bytes, or is yet to be read


class ReadAhead:
    """For one read. `check` raises once the database closes."""

    def __init__(
        self, view: TableView, load: Callable[[Family, MobRef], bytes], check: Callable[[], None]
    ) -> None:
        self._view = view
        self._load = load
        self._check = check
        self._queued: deque[_Fetch] = deque()
        self._running = 0  # started, and not yet handed over
        self._running_bytes = 0

    def rows(
        self, rows: Iterable[tuple[T, dict[bytes, Any]]], eager: bool = False
    ) -> Generator[tuple[T, dict[bytes, bytes]], None, None]:
        for (key, data), values in self._filled(rows, lambda row: row[1].items(), eager):
            yield key, dict(zip(data, values))

    def cells(
        self, rows: Iterable[tuple[T, list[Cell]]], eager: bool = False
    ) -> Generator[tuple[T, list[Cell]], None, None]:
        def columns(row: tuple[T, list[Cell]]) -> list[tuple[bytes, Any]]:
            return [(cell.column, cell.value) for cell in row[1]]

        for (key, cells), values in self._filled(rows, columns, eager):
            yield key, [cell._replace(value=value) for cell, value in zip(cells, values)]

    def _filled(
        self, items: Iterable[T], columns: Callable[[T], Iterable[tuple[bytes, Any]]], eager: bool
    ) -> Iterator[tuple[T, list[bytes]]]:
        """With `eager` the caller is known to want every row."""
        waiting: deque[_Waiting] = deque()
        ahead = _ROWS if eager else 1
        for item in items:
            waiting.append(_Waiting(item, [self._ask(*column) for column in columns(item)]))
            self._start()
            while waiting and (len(waiting) >= ahead or self._queued or not self._running):
                yield self._finish(waiting.popleft())
                ahead = min(2 * ahead, _ROWS)
        while waiting:
            yield self._finish(waiting.popleft())

    def _ask(self, column: bytes, value: Any) -> Any:
        if isinstance(value, bytes):
            return value
        ref: MobRef = value if isinstance(value, tuple) else value.ref
        fetch = _Fetch(partial(self._load, self._view.families[family_of(column)], ref), ref[2])
        stored = self._view.mobs[ref[0]]
        if isinstance(stored.folder, ColdObject) and ref[1] not in stored.cached:
            self._queued.append(fetch)
        return fetch

    def _start(self) -> None:
        """In the order in which they are handed over, so the next one has always been started."""
        while self._queued and self._running < _REQUESTS and self._running_bytes < _BYTES:
            fetch = self._queued.popleft()
            fetch.call = Call(fetch.load)
            self._running += 1
            self._running_bytes += fetch.size

    def _finish(self, waiting: _Waiting) -> tuple[Any, list[bytes]]:
        self._check()
        return waiting.item, [v if isinstance(v, bytes) else self._take(v) for v in waiting.values]

    def _take(self, fetch: "_Fetch") -> bytes:
        if fetch.call is None:
            return fetch.load()
        value = fetch.call.result()
        self._running -= 1
        self._running_bytes -= fetch.size
        self._start()
        return value


class _Fetch:
    __slots__ = ("call", "load", "size")

    def __init__(self, load: Callable[[], bytes], size: int) -> None:
        self.load, self.size = load, size
        self.call: Call[bytes] | None = None
