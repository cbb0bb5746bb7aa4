"""One socket to a Thrift 2 server, carrying one call at a time."""

import selectors
import time
from typing import Any, ClassVar, Final

from msgspec import Struct
from thriftpy2.protocol import TBinaryProtocol, TCompactProtocol
from thriftpy2.thrift import TApplicationException, TMessageType, TType
from thriftpy2.transport import TBufferedTransport, TFramedTransport

from lsmkv._errors import StorageError
from lsmkv._hbase.address import Address
from lsmkv._hbase.streams import HttpStream, RefusedError, SocketStream
from lsmkv._thrift import wire2

# HBase hangs up on a connection that idles for 60 s, and a firewall may drop one without a word.
_MAX_IDLE: Final = 30.0
_BUFFER: Final = 256 << 10
# Neither of these selectors needs a file descriptor of its own. Windows has only the second.
_Selector: Final = getattr(selectors, "PollSelector", selectors.SelectSelector)


class ReadCell(Struct, gc=False):
    """A TColumnValue, cut to what a read uses. Unlike the generated class it is built in C."""

    family: bytes = b""
    qualifier: bytes = b""
    value: bytes = b""
    timestamp: int = 0
    thrift_spec: ClassVar[dict[int, Any]] = {
        number: wire2.TColumnValue.thrift_spec[number] for number in (1, 2, 3, 4)
    }


class ReadRow(Struct, gc=False):
    """A TResult, cut down in the same way. A missing row has no cells."""

    row: bytes = b""
    cells: list[ReadCell] | tuple[()] = ()
    thrift_spec: ClassVar[dict[int, Any]] = {
        1: wire2.TResult.thrift_spec[1],
        2: (TType.LIST, "cells", (TType.STRUCT, ReadCell), True),
    }


class _Reply:
    """What any method sends back: its result, or a TIOError."""

    success = io = None

    def __init__(self, thrift_spec: dict[int, Any]) -> None:
        self.thrift_spec = thrift_spec


def _method(name: str) -> tuple[Any, dict[int, Any]]:
    reply = dict(getattr(wire2.THBaseService, f"{name}_result").thrift_spec)
    if name in ("get", "increment", "append"):
        reply[0] = (TType.STRUCT, "success", ReadRow, False)
    elif name in ("getMultiple", "getScannerResults"):
        reply[0] = (TType.LIST, "success", (TType.STRUCT, ReadRow), False)
    return getattr(wire2.THBaseService, f"{name}_args"), reply


_METHODS: Final = {name: _method(name) for name in wire2.THBaseService.thrift_services}


class Connection:
    """A socket to the server, with its Thrift protocol.

    After any error but a TIOError the position in the stream is unknown, so the connection must be
    closed.
    """

    def __init__(self, address: Address) -> None:
        stream = HttpStream(address) if address.is_http else SocketStream(address)
        self._socket = stream.socket
        self._readable = _Selector()
        self._readable.register(self._socket.fileno(), selectors.EVENT_READ)
        self._used = time.monotonic()
        transport: Any = TFramedTransport if address.transport == "framed" else TBufferedTransport
        protocol: Any = TCompactProtocol if address.protocol == "compact" else TBinaryProtocol
        self._transport = transport(stream, _BUFFER)
        self._protocol = protocol(self._transport)

    def call(self, method: str, *arguments: Any) -> Any:
        request, reply_spec = _METHODS[method]
        protocol = self._protocol
        protocol.write_message_begin(method, TMessageType.CALL, 0)
        protocol.write_struct(request(*arguments))
        self._transport.flush()

        name, kind, _ = protocol.read_message_begin()
        if kind == TMessageType.EXCEPTION:
            failure = TApplicationException()
            protocol.read_struct(failure)
            raise failure
        if (name, kind) != (method, TMessageType.REPLY):
            raise ConnectionError(f"the server's answer is not a reply to {method}")
        reply = _Reply(reply_spec)
        protocol.read_struct(reply)
        self._used = time.monotonic()
        if reply.io is not None:
            raise reply.io
        return reply.success

    def is_usable(self) -> bool:
        """Between calls a server sends nothing, so a readable socket has been closed."""
        return (
            time.monotonic() - self._used < _MAX_IDLE
            and self._socket.fileno() >= 0  # an HTTP reply may have said that it was the last
            and not self._readable.select(0)
        )

    def close(self) -> None:
        """Close this process's descriptor only.

        A shutdown of the socket would also end it for the parent of a forked process.
        """
        self._socket.close()


def require_thrift2(connection: Connection, address: Address) -> None:
    """The two Thrift servers share method names, so ask which this is before anything else."""
    try:
        kind = connection.call("getThriftServerType")
    except TApplicationException as error:
        raise StorageError(
            f"{address} speaks Thrift, but lsmkv needs the Thrift 2 server of HBase 2.3 or "
            f"later: {error}"
        ) from error
    except RefusedError as error:
        raise StorageError(f"cannot use {address}: {error}") from error
    except Exception as error:
        raise StorageError(
            f"{address} did not answer as a Thrift server with transport={address.transport} and "
            f"protocol={address.protocol} ({error}). Check the port; if the server runs with "
            "-framed, -http or -compact, add ?transport=framed, ?transport=http (or https) or "
            "?protocol=compact to the URL"
        ) from error
    if kind != wire2.TThriftServerType.TWO:
        raise StorageError(
            f"{address} is a Thrift 1 server, and lsmkv needs Thrift 2: use the port of "
            "`hbase thrift2 start`, or the --thrift2-port of `lsmkv serve`"
        )
