"""Stops a read when the page that asked for it hangs up.

A filtered scan may read a whole table without yielding a row, so there is no place to poll a flag.
The read runs in a thread of its own instead, and is interrupted there in the way that Ctrl-C
interrupts the main thread. The engine is built to survive that at any point.
"""

import ctypes
import select
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Final, TypeVar

_T = TypeVar("_T")
_PATIENCE: Final = 0.1  # seconds between two looks at the connection


class Cancelled(Exception):
    """Nobody is waiting for the answer any more."""


def while_connected(connection: socket.socket | None, read: Callable[[], _T]) -> _T:
    """The result of `read`, whose request has been received whole on `connection`."""
    if connection is None:
        return read()
    outcome: Future[_T] = Future()
    ending = threading.Lock()  # whoever takes it first decides whether the read is interrupted

    def work() -> None:
        try:
            try:
                outcome.set_result(read())
            except Exception as error:
                outcome.set_exception(error)
            ending.acquire()
        except KeyboardInterrupt:
            pass

    worker = threading.Thread(target=work, name="lsmkv-ui-read", daemon=True)
    worker.start()
    while not wait([outcome], _PATIENCE).done:
        if _has_hung_up(connection) and ending.acquire(blocking=False):
            thread, interrupt = (
                ctypes.c_ulong(worker.ident or 0),
                ctypes.py_object(KeyboardInterrupt),
            )
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, interrupt)
            ending.release()
            raise Cancelled
    return outcome.result()


def _has_hung_up(connection: socket.socket) -> bool:
    with suppress(ConnectionError):
        return bool(select.select([connection], [], [], 0)[0]) and not connection.recv(
            1, socket.MSG_PEEK
        )
    return True
