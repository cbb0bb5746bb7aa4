"""Runs a function when Python ends normally, after the program's threads and exit hooks."""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial


class ExitHook:
    """Runs `action` at exit, once it has been armed."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action
        self._registered = False
        self._worker = 0  # the last process that `multiprocessing` was told about

    def arm(self) -> None:
        """Call this whenever there may be work for the action. It is safe to repeat."""
        if not self._registered:
            self._registered = True
            # Exit hooks run newest first, so a hook of ours would run before the program's older
            # ones. But `atexit` lets go of the hooks' arguments only when all have run, so the
            # action runs when this argument is dropped.
            atexit.register(id, _WhenDropped(self._run))
        if self._worker != os.getpid() and _skips_exit_hooks():
            from multiprocessing.util import Finalize, is_exiting

            self._worker = os.getpid()
            waiter = threading.Thread(target=self._run_last, name="lsmkv-exit", daemon=False)
            start = partial(_start_once, waiter)
            Finalize(None, start, exitpriority=0)
            if is_exiting():  # the target has returned, and finalizers may have had their turn
                start()

    def _run(self) -> None:
        self._registered = False
        self._action()

    def _run_last(self) -> None:
        """Python waits for this thread, which waits for all the others."""
        ended = {threading.current_thread()}
        while others := {t for t in threading.enumerate() if not t.daemon} - ended:
            for thread in others:
                thread.join()
            ended |= others
        self._action()


class _WhenDropped:
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def __del__(self) -> None:
        self._action()


def _start_once(thread: threading.Thread) -> None:
    with suppress(RuntimeError):  # it has been started
        thread.start()


def _skips_exit_hooks() -> bool:
    """Before Python 3.13, a child that `multiprocessing` has forked ends with `os._exit`."""
    multiprocessing = sys.modules.get("multiprocessing")
    return (
        sys.version_info < (3, 13)
        and multiprocessing is not None
        and multiprocessing.parent_process() is not None
        and multiprocessing.get_start_method(allow_none=True) != "spawn"
    )
