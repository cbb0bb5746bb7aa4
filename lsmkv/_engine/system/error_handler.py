"""Whether the database may still write.

After a failed write or sync nobody knows what the disk holds, and a second fsync can report
success for pages that the kernel has already dropped. So the first failure is final: nothing is
written, synced or deleted again, reads go on, and recovery at the next open sorts it out.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lsmkv._errors import Error, StorageError


class ErrorHandler:
    __slots__ = ("_path", "refusal")

    def __init__(self, path: str) -> None:
        self._path = path
        self.refusal: Error | None = None  # what a write would raise

    def check(self) -> None:
        if (refusal := self.refusal) is not None:
            raise type(refusal)(*refusal.args)  # a fresh one: a kept traceback would pin files

    def fail(self, cause: BaseException) -> StorageError:
        error = StorageError(
            f"{self._path} takes no more writes after this failure: {cause or repr(cause)}. "
            "Reads still work; mend the cause, then close and reopen the database."
        )
        if self.refusal is None:
            self.refusal = StorageError(*error.args)
            logging.getLogger("lsmkv").error("%s", error)
        return error

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Around anything that writes to the disk."""
        self.check()
        try:
            yield
        except OSError as error:
            raise self.fail(error) from error
        except StorageError as error:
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
        """Repeat an action that Ctrl-C or the like cut short. A second blow is a failure."""
        if isinstance(error, OSError):
            raise self.fail(error) from error
        if self.refusal is None:
            try:
                action()
            except BaseException as again:
                self.fail(again)
                raise
