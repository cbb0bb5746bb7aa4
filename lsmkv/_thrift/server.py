"""Listens on two ports, Thrift 1 and Thrift 2, with a thread for each connection."""

import os
import selectors
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedReader
from typing import Final, Self

from lsmkv._api import Database
from lsmkv._thrift.catalog import Catalog
from lsmkv._thrift.decoding import MalformedError, decoder_for
from lsmkv._thrift.scanners import Scanners
from lsmkv._thrift.service import Service, log
from lsmkv._thrift.service1 import Service1
from lsmkv._thrift.service2 import Service2

MAX_CONNECTIONS: Final = 512
STALL_SECONDS: Final = 60.0  # the longest pause within a message
# A server that is full may hang up on a connection that has sent no message for this long.
IDLE_SECONDS: Final = 60.0
GRACE_SECONDS: Final = 5.0  # for the calls that are running when the server closes
_TICK_SECONDS: Final = 10.0


class ThriftServer:
    """Serves a database from its creation until `close()`, on the sockets of `listening`."""

    def __init__(
        self, db: Database, listeners: list[socket.socket], max_cell_size: int, fsync: bool
    ) -> None:
        catalog = Catalog(db, max_cell_size, fsync)
        self._scanners = Scanners()
        self._connections: dict[socket.socket, threading.Thread] = {}
        # It holds only the connections that await a message.
        self._idle_since: dict[socket.socket, float] = {}
        self._lock = threading.Lock()
        self._closing = False
        self.addresses: list[tuple[str, int]] = []
        with ExitStack() as stack:
            self._selector = stack.enter_context(selectors.DefaultSelector())
            for listener, service in zip(listeners, (Service1, Service2)):
                stack.enter_context(listener)
                self.addresses.append(listener.getsockname()[:2])
                answering = service(catalog, self._scanners, self.addresses[-1])
                self._selector.register(listener, selectors.EVENT_READ, (listener, answering))
            self._alarm, woken = map(stack.enter_context, socket.socketpair())
            self._selector.register(woken, selectors.EVENT_READ)
            self._listening = stack.pop_all()
        self._acceptor = threading.Thread(target=self._accept, name="lsmkv-accept", daemon=True)
        self._acceptor.start()

    def _accept(self) -> None:
        while True:
            for key, _ in self._selector.select(_TICK_SECONDS):
                if self._closing:
                    return
                try:
                    self._admit(*key.data)
                except (OSError, RuntimeError) as error:  # out of files or threads, for now
                    log.warning("cannot accept a connection: %s", error)
                    time.sleep(0.1)
            self._scanners.expire()

    def _admit(self, listener: socket.socket, service: Service) -> None:
        connection, peer = listener.accept()
        with self._lock, ExitStack() as unless_started:
            unless_started.enter_context(connection)
            if (count := len(self._connections)) >= _most_connections() and not self._make_room():
                log.warning("refused %s: %d connections are open", peer[0], count)
                return
            thread = threading.Thread(
                target=self._serve, args=(connection, peer[0], service), daemon=True
            )
            thread.start()
            self._connections[connection] = thread
            unless_started.pop_all()

    def _make_room(self) -> bool:
        """Hang up on the client that has been idle longest, if HBase would have by now."""
        idle = self._idle_since.copy()
        longest = min(idle, key=idle.__getitem__, default=None)
        if longest is None or time.monotonic() - idle[longest] < IDLE_SECONDS:
            return False
        if self._idle_since.pop(longest, None) is None:  # it has just spoken
            return False
        with suppress(OSError):
            longest.shutdown(socket.SHUT_RDWR)
        return True

    def _has_message(self, connection: socket.socket, stream: BufferedReader) -> bool:
        """Wait for the start of a message, and return whether there is one to answer.

        Only one of this method and `_make_room` can take the connection's entry in `_idle_since`,
        so a call that has begun is never cut off.
        """
        connection.settimeout(None)
        self._idle_since[connection] = time.monotonic()
        try:
            begun = stream.peek(1)
        finally:
            kept = self._idle_since.pop(connection, None) is not None
        return bool(begun) and kept and not self._closing

    def _serve(self, connection: socket.socket, peer: str, service: Service) -> None:
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
            with connection.makefile("rb") as stream:
                while self._has_message(connection, stream):
                    connection.settimeout(STALL_SECONDS)
                    service.answer(decoder_for(stream), connection.sendall)
        except (MalformedError, TimeoutError) as error:
            log.warning("dropped a connection from %s: %s", peer, error)
        except OSError as error:
            log.debug("lost a connection from %s: %s", peer, error)
        finally:
            with self._lock:
                del self._connections[connection]
                connection.close()

    def close(self) -> None:
        """Stop listening, let running calls finish and reply, and hang up on everyone."""
        if self._closing:
            return
        self._closing = True
        self._alarm.send(b"!")
        self._acceptor.join()
        self._listening.close()
        self._shut_down(socket.SHUT_RD, GRACE_SECONDS)
        self._shut_down(socket.SHUT_RDWR, 1.0)
        self._scanners.clear()

    def _shut_down(self, how: int, seconds: float) -> None:
        with self._lock:
            threads = list(self._connections.values())
            for connection in self._connections:
                with suppress(OSError):  # the client has gone already
                    connection.shutdown(how)
        deadline = time.monotonic() + seconds
        for thread in threads:
            thread.join(deadline - time.monotonic())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _most_connections() -> int:
    """At most half of the process's descriptors, since the database needs some to flush."""
    allowed = 0 if sys.platform == "win32" else os.sysconf("SC_OPEN_MAX")
    return min(MAX_CONNECTIONS, allowed // 2) if allowed > 0 else MAX_CONNECTIONS


@contextmanager
def listening(host: str, ports: tuple[int, int]) -> Iterator[list[socket.socket]]:
    """Bind the two ports.

    This is separate from the server, so that a bad address is known before a database is made for
    it.
    """
    with _listen(host, ports[0]) as thrift1, _listen(host, ports[1]) as thrift2:
        yield [thrift1, thrift2]


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=MAX_CONNECTIONS)
    listener.setblocking(False)  # a client may give up between select() and accept()
    return listener
