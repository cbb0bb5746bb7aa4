"""Fetches the cold values of the rows ahead, so that their round trips overlap.

The rows arrive filtered, limited and with their MOB values unread, so only values that the caller
will be given are fetched. The look-ahead starts at nothing and grows with each row taken, so a
scan that is dropped after its first row has paid for that row alone. Values of one row
that lie side by side share a request.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from typing import Any, Final, NamedTuple, TypeVar, cast

from lsmkv._arguments import family_of
from lsmkv._engine.mvcc.cells import MobRef
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.cold_object import ColdObject
from lsmkv._engine.storage.mob import RECORD_OVERHEAD
from lsmkv._engine.storage.store import Family
from lsmkv._engine.system.calls import Call
from lsmkv._model import Cell

T = TypeVar("T")

_REQUESTS: Final = 8  # at once; the S3 client keeps ten connections
_ROWS: Final = 64
_BYTES: Final = 32 << 20
_SHARED: Final = 2 << 20  # bytes in a request for several values; beyond that, overlapping pays


class _Fetch:
    """One request, for values that follow each other in one object."""

    __slots__ = ("call", "family", "refs", "size")

    def __init__(self, family: Family, ref: MobRef) -> None:
        self.family, self.refs, self.size = family, [ref], ref[2]
        self.call: Call[dict[MobRef, bytes]]

    def extend(self, ref: MobRef) -> bool:
        """False, with nothing done, if the value needs a request of its own."""
        file, start = self.refs[0][:2]
        size = self.size + RECORD_OVERHEAD + ref[2]
        if ref[0] != file or ref[1] + ref[2] != start + size or size > _SHARED:
            return False
        self.refs.append(ref)
        self.size = size
        return True


class _Waiting(NamedTuple):
    item: Any
    values: list[bytes | MobRef]
    families: dict[MobRef, Family]
    fetches: list[_Fetch]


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
            waiting.append(self._ask(item, columns(item)))
            self._start()
            while waiting and (len(waiting) >= ahead or self._queued or not self._running):
                yield self._finish(waiting.popleft())
                ahead = min(2 * ahead, _ROWS)
        while waiting:
            yield self._finish(waiting.popleft())

    def _ask(self, item: Any, columns: Iterable[tuple[bytes, Any]]) -> _Waiting:
        values, families, fetches = [], {}, list[_Fetch]()
        for column, value in columns:
            if not isinstance(value, bytes):
                value = value if isinstance(value, tuple) else value.ref
                families[value] = self._view.families[family_of(column)]
            values.append(value)
        for ref in sorted(filter(self._is_remote, families)):
            if not (fetches and fetches[-1].extend(ref)):
                fetches.append(_Fetch(families[ref], ref))
        self._queued += fetches
        return _Waiting(item, values, families, fetches)

    def _is_remote(self, ref: MobRef) -> bool:
        stored = self._view.mobs[ref[0]]
        return isinstance(stored.folder, ColdObject) and ref[1] not in stored.cached

    def _start(self) -> None:
        """In the order in which they are taken, so the next one has always been started."""
        while self._queued and self._running < _REQUESTS and self._running_bytes < _BYTES:
            fetch = self._queued.popleft()
            fetch.call = Call(partial(self._fetch, fetch.family, fetch.refs))
            self._running += 1
            self._running_bytes += fetch.size

    def _fetch(self, family: Family, refs: list[MobRef]) -> dict[MobRef, bytes]:
        source = cast(ColdObject, self._view.mobs[refs[0][0]].folder)
        held = source.hold(refs) if len(refs) > 1 else []
        try:
            return {ref: self._load(family, ref) for ref in refs}
        finally:
            held.clear()  # or an error's traceback would go on serving the bytes that caused it

    def _finish(self, waiting: _Waiting) -> tuple[Any, list[bytes]]:
        self._check()
        loaded: dict[MobRef, bytes] = {}
        for fetch in waiting.fetches:
            loaded |= fetch.call.result()
            self._running -= 1
            self._running_bytes -= fetch.size
            self._start()
        for ref, family in waiting.families.items():
            if ref not in loaded:
                loaded[ref] = self._load(family, ref)
        return waiting.item, [v if isinstance(v, bytes) else loaded[v] for v in waiting.values]
