"""Which failures pass, and which stop the writes.

A failure *passes* if the disk's state is still known: the call raises, and may be tried again.
That covers a want of space or descriptors, a failed read, and anything that befalls a new file
before the manifest names it.

After any other failed write, and after any failed sync of a file in use, nobody knows what the
disk holds, and a second fsync can report success for pages that the kernel has already dropped.
Such a failure is *final*: nothing is written, synced or deleted again, reads go on, and recovery
at the next open sorts it out.
"""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final

from lsmkv._engine.system.descriptors import NO_DESCRIPTOR
from lsmkv._engine.system.events import logger
from lsmkv._engine.system.folder import ReplacedError, SyncError
from lsmkv._errors import Error, StorageError

_NO_ROOM: Final = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}


class ErrorHandler:
    __slots__ = ("_path", "refusal")

    def __init__(self, path: str) -> None:
        self._path = path
        self.refusal: Error | None = None  # what a write would raise

    def check(self) -> None:
        if (refusal := self.refusal) is not None:
            raise type(refusal)(*refusal.args)  # a fresh one: a kept traceback would pin files

    def fail(self, cause: BaseException) -> StorageError:
        """Make a failure final."""
        error = StorageError(
            f"{self._path} takes no more writes after this failure: {cause or repr(cause)}. "
            "Reads still work; mend the cause, then close and reopen the database."
        )
        if self.refusal is None:
            self.refusal = StorageError(*error.args)
            logger.error("%s", str(error))
        return error

    def _judge(self, cause: OSError) -> StorageError:
        if cause.errno in _NO_ROOM | NO_DESCRIPTOR and not isinstance(cause, SyncError):
            return self._passing(cause)
        return self.fail(cause)

    def _passing(self, cause: OSError) -> StorageError:
        return StorageError(
            f"cannot write to {self._path} for now: {cause}. "
            "Nothing is lost; mend the cause and try again."
        )

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Around anything that writes to a file that is in use."""
        with self._catching(self._judge):
            yield

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Around work on files that the manifest does not name, where every failure passes."""
        with self._catching(self._passing):
            yield

    @contextmanager
    def _catching(self, verdict: Callable[[OSError], StorageError]) -> Iterator[None]:
        self.check()
        try:
            yield
        except OSError as error:
            if not error.errno:  # no system call has failed: a signal handler raised it
                raise
            raise verdict(error) from error
        except ReplacedError as error:
            self.fail(error)
            raise

    def finish(self, action: Callable[[], object]) -> None:
        """Run an action that must not stop half way and is safe to repeat."""
        try:
            action()
        except BaseException as error:
            self.resume(action, error)
            raise

    def resume(self, action: Callable[[], object], error: BaseException) -> None:
        """Repeat an action that Ctrl-C or the like cut short. If that fails too, it is final."""
        if isinstance(error, OSError) and error.errno:
            raise self._judge(error) from error
        if self.refusal is None and not isinstance(error, StorageError):
            try:
                action()
            except BaseException as again:
                self.fail(again)
                raise


def is_out_of_room(error: StorageError) -> bool:
    return isinstance(error.__cause__, OSError) and error.__cause__.errno in _NO_ROOM
