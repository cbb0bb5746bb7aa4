"""Messages between a handle and the owner. Each is one frame, little-endian:

    | kind: u8 | length: u64 | MessagePack: `length` bytes |

The owner speaks first, with GREETING, whose form no version may change. The handle then sends a
REQUEST, and the owner answers DONE or FAILED. A call that takes several turns, such as a scan,
answers MORE instead, and the handle goes on with CONTINUE or ends it with RELEASE, which gets no
answer. An owner that is closing says GOODBYE, which promises that it has carried out no request
that it has not answered.
"""

import struct
import sys
from typing import Final
from weakref import WeakSet

from lsmkv._engine.system.fs import register_at_fork

if sys.platform == "win32":
    from lsmkv._shared.pipes import Listener, Stream, connect
else:
    from lsmkv._shared.sockets import Listener, Stream, connect

__all__ = ["Channel", "Disconnected", "Listener", "Stream", "connect"]

GREETING: Final = 0
REQUEST: Final = 1
DONE: Final = 2
FAILED: Final = 3
MORE: Final = 4
CONTINUE: Final = 5
RELEASE: Final = 6
GOODBYE: Final = 7

_HEADER: Final = struct.Struct("<BQ")
_HEADER_SIZE: Final = _HEADER.size
_SMALL: Final = 64 << 10
_LARGE: Final = 1 << 20

_channels: "WeakSet[Channel]" = WeakSet()


class Disconnected(Exception):
    """The other end has gone.

    This is not an OSError, because the engine would take one of those for a failing disk.
    """


class Channel:
    """A connection that carries frames, for one thread at a time.

    After an exception it may be in the middle of a frame, and must be closed.
    """

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._unread = b""
        _channels.add(self)

    def send(self, kind: int, body: bytes = b"") -> None:
        """If this raises, the other end has no whole frame, and so does not act on it."""
        header = _HEADER.pack(kind, len(body))
        try:
            if len(body) < _SMALL:
                self.stream.write(header + body)
            else:
                self.stream.write(header)
                self.stream.write(body)
        except OSError as error:
            raise Disconnected from error

    def receive(self) -> tuple[int, bytes | bytearray]:
        read = self.stream.read
        try:
            data = self._unread or read(_SMALL)
            while len(data) < _HEADER_SIZE:
                data += read(_SMALL)
            kind, size = _HEADER.unpack_from(data)
            end = _HEADER_SIZE + size
            self._unread = data[end:]
            if len(data) >= end:
                return kind, data[_HEADER_SIZE:end]
            body = bytearray(data[_HEADER_SIZE:])
            while len(body) < size:
                body += read(min(size - len(body), _LARGE))
        except (OSError, EOFError) as error:
            raise Disconnected from error
        return kind, body

    def close(self) -> None:
        self.stream.close()

    __del__ = close


def _close_inherited() -> None:
    """Close a forked child's copies of the connections.

    They would mix the child's frames with the parent's, and stay open after the parent had ended.
    """
    for channel in list(_channels):
        channel.close()


register_at_fork(after_in_child=_close_inherited)
