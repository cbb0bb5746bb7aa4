"""Connections that threads share, and the rule for sending a call again.

A call is repeated only if it never left, or if the caller says that twice is the same as once.
A timeout is never repeated: the server may still be at work, and the caller asked for a bound.
"""

import os
import sys
import time
import weakref
from queue import Empty, SimpleQueue
from typing import Any

from thriftpy2.thrift import TApplicationException

from lsmkv._errors import ClosedError, StorageError
from lsmkv._hbase.address import Address
from lsmkv._hbase.connection import Connection, require_thrift2
from lsmkv._hbase.streams import RefusedError
from lsmkv._thrift import wire2

_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()


class Pool:
    """At most `pool_size` connections, made when needed.

    A connection is held for one call, never for a whole scan.
    """

    def __init__(self, address: Address) -> None:
        self.address = address
        self.closed = False
        self._idle: list[Connection] = []
        self._reset()
        _pools.add(self)
        weakref.finalize(self, _close_all, self._idle)
        try:
            connection = Connection(address)
        except OSError as error:
            raise StorageError(f"cannot connect to {address}: {error}") from error
        try:
            require_thrift2(connection, address)
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)

    def _reset(self) -> None:
        _close_all(self._idle)
        self._turns: SimpleQueue[None] = SimpleQueue()
        for _ in range(self.address.pool_size):
            self._turns.put(None)

    def call(self, method: str, arguments: tuple[Any, ...], repeatable: bool) -> Any:
        """Make a call on a free connection. Raises the server's TIOError, or StorageError."""
        self.require_open()
        turns = self._turns
        try:
            turns.get(timeout=self.address.timeout)
        except Empty:
            raise StorageError(
                f"all {self.address.pool_size} connections to {self.address} stayed busy for "
                f"{self.address.timeout:g} s; raise pool_size in the URL"
            ) from None
        try:
            return self._call(method, arguments, repeatable)
        finally:
            turns.put(None)
            if self.closed:
                _close_all(self._idle)

    def _call(self, method: str, arguments: tuple[Any, ...], repeatable: bool) -> Any:
        failures = 0
        while True:
            sent = False
            try:
                connection = self._take()
                sent = True
                return self._send(connection, method, arguments)
            except wire2.TIOError:
                raise
            except Exception as error:
                in_doubt = sent and not repeatable and not isinstance(error, RefusedError)
                final = isinstance(error, TimeoutError | TApplicationException | RefusedError)
                if in_doubt or final or failures == self.address.retries:
                    raise self._failure(method, error, in_doubt) from error
            time.sleep(min(0.05 * 2**failures, 2.0))
            failures += 1

    def _take(self) -> Connection:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return Connection(self.address)
            if connection.is_usable():
                return connection
            connection.close()

    def _send(self, connection: Connection, method: str, arguments: tuple[Any, ...]) -> Any:
        try:
            result = connection.call(method, *arguments)
        except wire2.TIOError:
            self._idle.append(connection)
            raise
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)
        return result

    def _failure(self, method: str, error: Exception, in_doubt: bool) -> StorageError:
        cause = str(error)
        if isinstance(error, TimeoutError):
            cause = f"no answer for {self.address.timeout:g} s (the URL's timeout option)"
        elif isinstance(error, TApplicationException):
            cause += " (the Thrift server's log has the cause)"
        elif self.address.transport == "framed" and isinstance(error, ConnectionError):
            cause += " (as a framed server does, by default, at a request over 2 MiB)"
        doubt = "; it may or may not have been applied, and was not sent again" * in_doubt
        return StorageError(f"{method} on {self.address} failed: {cause}{doubt}")

    def require_open(self) -> None:
        if self.closed:
            raise ClosedError(f"the database at {self.address} is closed")

    def close(self) -> None:
        """A call under way finishes, and then closes its own connection."""
        self.closed = True
        _close_all(self._idle)


def _close_all(idle: list[Connection]) -> None:
    while True:
        try:
            connection = idle.pop()
        except IndexError:
            return
        connection.close()


def _forget_parents_connections() -> None:
    for pool in _pools:
        pool._reset()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_parents_connections)
