"""The owner's address on Windows: a named pipe, with the interface of `sockets`.

The pipe has a random name, which a file in the folder gives, so no other user can pose as the
owner. By Windows' default, only its creator and the administrators may write to it.
"""

import _winapi
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

assert sys.platform == "win32"  # which tells a type checker to skip the rest elsewhere

_PREFIX: Final = "\\\\.\\pipe\\lsmkv-"
_BUFFER: Final = 1 << 20
_REJECT_REMOTE_CLIENTS: Final = 8


class _Handle:
    """A pipe on which one thread waits, and which any thread can interrupt."""

    def __init__(self, handle: int, tick: float, stalled: Callable[[], None]) -> None:
        self.handle: int | None = handle
        self.stalled = stalled
        self._tick = max(round(tick * 1000), 1)
        self._pending: dict[str, Any] = {}
        self._ended: set[str] = set()

    def wait(self, kind: str, operation: Any) -> int:
        """Wait for an operation to end, and return how many bytes it moved."""
        self._pending[kind] = operation
        try:
            while kind not in self._ended:
                if _winapi.WaitForMultipleObjects([operation.event], False, self._tick) == 0:
                    break
                self.stalled()
        finally:
            del self._pending[kind]
            operation.cancel()  # which does nothing to one that has finished
            size, error = operation.GetOverlappedResult(True)
        if error:
            raise ConnectionAbortedError("the pipe was interrupted")
        return int(size)

    def end(self, kind: str) -> None:
        self._ended.add(kind)
        if (operation := self._pending.get(kind)) is not None:
            with suppress(OSError):
                operation.cancel()

    def close(self) -> None:
        handle, self.handle = self.handle, None
        if handle is not None:
            _winapi.CloseHandle(handle)

    __del__ = close


class Stream(_Handle):
    def read(self, size: int) -> bytes:
        while self.handle is not None and "read" not in self._ended:
            operation, _ = _winapi.ReadFile(self.handle, size, overlapped=True)
            self.wait("read", operation)
            if data := operation.getbuffer():
                return data
        raise EOFError

    def write(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            if self.handle is None or "write" in self._ended:
                raise BrokenPipeError("the pipe is closed")
            operation, _ = _winapi.WriteFile(self.handle, rest[:_BUFFER], overlapped=True)
            rest = rest[self.wait("write", operation) :]

    def interrupt(self, *, writes: bool) -> None:
        self.end("read")
        if writes:
            self.end("write")


def connect(path: str, tick: float, stalled: Callable[[], None]) -> Stream:
    name = _PREFIX + "".join(filter(str.isalnum, Path(path).read_text("ascii", "replace")))
    access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
    try:
        handle = _winapi.CreateFile(
            name,
            access,
            0,
            _winapi.NULL,
            _winapi.OPEN_EXISTING,
            _winapi.FILE_FLAG_OVERLAPPED,
            _winapi.NULL,
        )
    except OSError as error:
        if error.winerror == _winapi.ERROR_PIPE_BUSY:
            raise BlockingIOError("another process has just taken the waiting pipe") from None
        raise
    return Stream(handle, tick, stalled)


class Listener:
    def __init__(self, path: str) -> None:
        secret = os.urandom(16).hex()
        self._name = _PREFIX + secret
        self._interrupted = False
        self._waiting = self._instance(_winapi.FILE_FLAG_FIRST_PIPE_INSTANCE)
        Path(path).write_text(secret, "ascii")

    def _instance(self, flags: int = 0) -> _Handle:
        """Each connection takes an instance of the pipe. One always waits, to keep the name."""
        mode = _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED | flags
        handle = _winapi.CreateNamedPipe(
            self._name,
            mode,
            _REJECT_REMOTE_CLIENTS,
            _winapi.PIPE_UNLIMITED_INSTANCES,
            _BUFFER,
            _BUFFER,
            0,
            _winapi.NULL,
        )
        return _Handle(handle, 60, lambda: None)

    def accept(self, tick: float, stalled: Callable[[], None]) -> Stream | None:
        waiting = self._waiting
        if self._interrupted or (handle := waiting.handle) is None:
            return None
        try:
            waiting.wait("connect", _winapi.ConnectNamedPipe(handle, overlapped=True))
        finally:
            self._waiting = self._instance()
        waiting.handle = None
        return Stream(handle, tick, stalled)

    def interrupt(self) -> None:
        self._interrupted = True
        self._waiting.end("connect")

    def close(self) -> None:
        self._waiting.close()
