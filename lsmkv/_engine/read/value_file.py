"""A large value as a file. A read fetches and verifies only the pieces that it returns."""

import io
from collections.abc import Callable
from operator import index
from typing import TypeAlias

from lsmkv._engine.mvcc import visibility
from lsmkv._engine.mvcc.cells import Fragment, MobRef, Value
from lsmkv._engine.mvcc.visibility import Window
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.batch import fragments_of
from lsmkv._engine.storage.cache import Counters, StoredFile
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.hfile.long_values import LongValue
from lsmkv._engine.storage.hfile.wide import WideRow
from lsmkv._engine.storage.store import Store

# Given a range of a value's bytes: the pieces that cover it, after where in the value they begin.
Fetch: TypeAlias = Callable[[int, int], tuple[int, bytes]]


def mob_file(
    stored: StoredFile, ref: MobRef, counters: Counters, check: Callable[[], None]
) -> "ValueFile":
    def fetch(start: int, stop: int) -> tuple[int, bytes]:
        counters.mob_reads += 1
        return mob.read_pieces(stored, ref, start, stop)

    return ValueFile(ref[2], fetch, check)


def newest_value(
    store: Store, row: bytes, column: bytes, window: Window
) -> Value | LongValue | None:
    """As a get finds it, but a long value in a store file is left there."""
    fragments: list[Fragment] = []
    files: dict[int, HFile] = {}
    for source in store.sources_for(window):
        found = source.find(row)
        if isinstance(found, WideRow) and isinstance(source, HFile):
            found, files[source.meta.number] = found.through(source.outline), source
        fragments += fragments_of(found, window.point) if found is not None else ()
    value = visibility.newest(fragments, [column], window).get(column) if fragments else None
    if isinstance(value, tuple) and len(value) == 3:  # a MOB reference is longer
        return LongValue(files[value[0]].stored, *value[1:], store.family.counters)
    return value


class ValueFile(io.BufferedIOBase):
    """`fetch` pins its file until this is closed. `check` raises once the database is closed."""

    def __init__(self, size: int, fetch: Fetch, check: Callable[[], None]) -> None:
        self._fetch: Fetch | None = fetch
        self._size, self._check = size, check
        self._position = 0
        self._held_at, self._held = 0, b""  # the pieces last read, for a reader that takes little

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file()
        if whence not in (io.SEEK_SET, io.SEEK_CUR, io.SEEK_END):
            raise ValueError(f"whence must be 0, 1 or 2, not {whence}")
        if whence == io.SEEK_SET and offset < 0:
            raise ValueError(f"cannot seek to {offset}, before the start")
        self._position = max(0, index(offset) + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        fetch, start = self._file(), self._position
        stop = self._size if size is None or size < 0 else min(start + index(size), self._size)
        if start >= stop:
            return b""
        data = (
            self._held[start - self._held_at : stop - self._held_at]
            if start >= self._held_at
            else b""
        )
        if (missing := start + len(data)) < stop:
            self._held_at, self._held = fetch(missing, stop)
            data += self._held[missing - self._held_at : stop - self._held_at]
        self._position = stop
        return data

    def read1(self, size: int = -1) -> bytes:
        return self.read(size)

    def peek(self, size: int = 0) -> bytes:
        """With this, `readline` need not read byte by byte."""
        data = self.read(io.DEFAULT_BUFFER_SIZE)
        self._position -= len(data)
        return data

    def close(self) -> None:
        self._fetch, self._held = None, b""
        super().close()

    def _file(self) -> Fetch:
        if self._fetch is None:
            raise ValueError("I/O operation on closed file")
        self._check()
        return self._fetch
