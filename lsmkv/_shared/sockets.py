"""The owner's address on POSIX: a Unix socket in the folder, which only its writers may use."""

import os
import select
import socket
import stat
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Final

assert sys.platform != "win32"  # which tells a type checker to skip the rest there

_LONGEST_PATH: Final = 100  # a socket's path has room for 103 bytes on macOS, and 107 on Linux
_NO_SIGPIPE: Final[int] = getattr(socket, "MSG_NOSIGNAL", 0)


class Stream:
    """One end of a connection. `stalled` is called after each `tick` seconds without progress."""

    def __init__(self, connection: socket.socket, tick: float, stalled: Callable[[], None]) -> None:
        self._socket = connection
        self.stalled = stalled
        # The kernel's own timeouts cost nothing, whereas Python's add a poll to every call.
        connection.settimeout(None)
        timeval = struct.pack("ll", *divmod(max(round(tick * 1e6), 1), 1_000_000))
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            connection.setsockopt(socket.SOL_SOCKET, option, timeval)

    def read(self, size: int) -> bytes:
        """Read at least one byte, and at most `size`."""
        while True:
            try:
                if data := self._socket.recv(size):
                    return data
                raise EOFError
            except BlockingIOError:
                self.stalled()

    def write(self, data: bytes | memoryview) -> None:
        while True:
            try:
                if (sent := self._socket.send(data, _NO_SIGPIPE)) == len(data):
                    return
                data = memoryview(data)[sent:]
            except BlockingIOError:
                self.stalled()

    def interrupt(self, *, writes: bool) -> None:
        """From any thread, end the reads, and perhaps the writes too."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR if writes else socket.SHUT_RD)

    def close(self) -> None:
        self._socket.close()


def connect(path: str, tick: float, stalled: Callable[[], None]) -> Stream:
    connection = socket.socket(socket.AF_UNIX)
    try:
        stream = Stream(connection, tick, stalled)
        with _short(path) as address:
            connection.connect(address)
    except BaseException:
        connection.close()
        raise
    return stream


class Listener:
    """The socket on which the owner accepts connections.

    The caller holds the owner's lock, so whatever is already at `path` is stale.
    """

    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._woken, self._waker = socket.socketpair()
        try:
            with suppress(FileNotFoundError):
                os.unlink(path)
            with _short(path) as address:
                self._socket.bind(address)
            _admit_writers(path)  # nobody can connect until `listen`
            self._socket.listen(socket.SOMAXCONN)
            self._socket.setblocking(False)
        except BaseException:
            self.close()
            raise

    def accept(self, tick: float, stalled: Callable[[], None]) -> Stream | None:
        """Wait for a connection. Returns None once the listener has been interrupted."""
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        poll.register(self._woken, select.POLLIN)
        if self._woken.fileno() in dict(poll.poll()):
            return None
        return Stream(self._socket.accept()[0], tick, stalled)

    def interrupt(self) -> None:
        self._waker.send(b"\0")

    def close(self) -> None:
        for each in (self._socket, self._woken, self._waker):
            each.close()


def _admit_writers(path: str) -> None:
    """Connecting takes write permission on the socket, so give it the folder's."""
    folder = os.stat(os.path.dirname(path))
    with suppress(PermissionError):
        os.chown(
            path, folder.st_uid if os.geteuid() == 0 else -1, folder.st_gid, follow_symlinks=False
        )
    mode = 0o600 | folder.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    if os.stat(path).st_gid != folder.st_gid and not mode & stat.S_IWOTH:
        mode &= ~stat.S_IWGRP
    os.chmod(path, mode)


@contextmanager
def _short(path: str) -> Iterator[str]:
    """A name for `path` that fits in a socket's address."""
    if len(os.fsencode(path)) <= _LONGEST_PATH:
        yield path
        return
    folder, name = os.path.split(path)
    with tempfile.TemporaryDirectory(prefix="lsmkv-", dir="/tmp") as private:
        os.symlink(folder, link := os.path.join(private, "folder"))
        yield os.path.join(link, name)
