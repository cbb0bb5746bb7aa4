"""What carries a connection's bytes, as thriftpy2's transports expect it: a socket, or HTTP."""

import socket
from http import HTTPStatus
from io import BytesIO
from typing import TYPE_CHECKING

from lsmkv._hbase.address import Address

if TYPE_CHECKING:
    import ssl


class RefusedError(Exception):
    """An HTTP server turned a call away, and would do so again."""


class SocketStream:
    def __init__(self, address: Address) -> None:
        self.socket = socket.create_connection((address.host, address.port), address.timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.write = self.socket.sendall

    def read(self, size: int) -> bytes:
        if data := self.socket.recv(size):
            return data
        raise ConnectionError("the server closed the connection")

    def flush(self) -> None:
        """`write` has sent everything."""


class HttpStream:
    """Each call is one POST. A redirect is not followed, since the headers may be passwords."""

    def __init__(self, address: Address) -> None:
        from http import client  # which takes longer to load than the rest of this package

        host, port, timeout = address.host, address.port, address.timeout
        self._http = (
            client.HTTPSConnection(host, port, timeout=timeout, context=_trusting(address.ca_file))
            if address.transport == "https"
            else client.HTTPConnection(host, port, timeout=timeout)
        )
        self._http.connect()
        self.socket: socket.socket = self._http.sock
        self._path = address.path
        given = dict(address.headers)
        ours = {"content-type", "accept"}.difference(map(str.lower, given))
        self._headers = dict.fromkeys(ours, "application/x-thrift") | given
        self._call: list[bytes] = []
        self._reply = BytesIO()

    def write(self, data: bytes) -> None:
        self._call.append(data)

    def flush(self) -> None:
        if not self._call:
            return
        body, self._call = b"".join(self._call), []
        self._http.request("POST", self._path, body, self._headers)
        with self._http.getresponse() as response:
            if response.status != HTTPStatus.OK:
                raise _failure(response.status)
            self._reply = BytesIO(response.read())

    def read(self, size: int) -> bytes:
        if data := self._reply.read(size):
            return data
        raise ConnectionError("the server's answer ends early")


def _failure(status: int) -> Exception:
    """The error for an HTTP status. It omits the server's words, which may quote a header."""
    phrase = next((known.phrase for known in HTTPStatus if known == status), "")
    message = f"the server answered HTTP {status} {phrase}".strip()
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        message += "; check the URL's header options"
    may_pass = status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    return ConnectionError(message) if may_pass or status < 300 else RefusedError(message)


def _trusting(ca_file: str | None) -> "ssl.SSLContext":
    """A TLS context that checks the certificate and the host's name.

    With no file, it trusts the system's root certificates.
    """
    import ssl

    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise OSError(f"cannot read the certificates in {ca_file!r}: {error}") from None
