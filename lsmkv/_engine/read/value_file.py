"""A MOB value as a file. A read fetches and verifies only the pieces that it returns."""

import io
from collections.abc import Callable

from lsmkv._engine.mvcc.cells import MobRef
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.cache import Counters, StoredFile


class ValueFile(io.BufferedIOBase):
    """It pins its MOB file until it is closed. `check` raises once the database is closed."""

    def __init__(
        self, stored: StoredFile, ref: MobRef, counters: Counters, check: Callable[[], None]
    ) -> None:
        self._stored: StoredFile | None = stored
        self._ref, self._counters, self._check = ref, counters, check
        self._size = ref[2]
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
        self._position = max(0, int(offset) + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        stored, start = self._file(), self._position
        stop = self._size if size is None or size < 0 else min(start + size, self._size)
        if start >= stop:
            return b""
        data = (
            self._held[start - self._held_at : stop - self._held_at]
            if start >= self._held_at
            else b""
        )
        if (missing := start + len(data)) < stop:
            self._held_at, self._held = mob.read_pieces(stored, self._ref, missing, stop)
            self._counters.mob_reads += 1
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
        self._stored, self._held = None, b""
        super().close()

    def _file(self) -> StoredFile:
        if self._stored is None:
            raise ValueError("I/O operation on closed file")
        self._check()
        return self._stored
