"""What can go wrong, by whose fault. Plain bad arguments are `TypeError` and `ValueError`."""

import importlib
import sys
import warnings
from contextvars import ContextVar
from traceback import walk_stack
from types import ModuleType
from typing import Any

# On a thread of `lsmkv.aio`: the file, line and globals of the code that awaits its work.
awaited_at: ContextVar[tuple[str, int, dict[str, Any]]] = ContextVar("awaited_at")


class Error(Exception):
    """The base of every lsmkv error."""


class TableExistsError(Error):
    """A table of that name exists, or exists with another schema."""


class NoSuchTableError(Error):
    """No table has that name, or the table behind a handle was dropped."""


class NoSuchFamilyError(Error):
    """A column names a family that the table does not have."""


class FilterSyntaxError(Error):
    """A string is not in HBase's filter language."""


class SqlError(Error):
    """A statement cannot be run, or a value does not fit its type. It names the place and cause."""


class LimitError(Error):
    """A key, value, batch or filter is over its documented limit."""


class LockedError(Error):
    """Another writer has the folder open."""


class NotADatabaseError(Error, ValueError):
    """The path holds something else, or nothing where a database has to exist."""


class ClosedError(Error):
    """The database is closed, or belongs to the process that this one was forked from."""


class ReadOnlyError(Error):
    """A write went to a handle opened with `read_only=True`."""


class CorruptionError(Error):
    """A stored file is damaged or missing. The message names the file and the offset."""


class StorageError(Error):
    """The disk or a remote store failed."""


class UnsupportedError(Error):
    """This backend, installation or version of lsmkv cannot do what was asked."""


def warn(message: str) -> None:
    """Warn of a likely mistake that is not an error. The warning points at lsmkv's caller."""
    for level, (frame, _) in enumerate(walk_stack(sys._getframe()), 1):
        module = str(frame.f_globals.get("__name__"))
        if module.startswith("lsmkv._thrift."):  # the mistake is a remote client's
            return
        if module == "concurrent.futures.thread" and (place := awaited_at.get(None)):
            file, line, names = place
            seen = names.setdefault("__warningregistry__", {})
            module = str(names.get("__name__"))
            return warnings.warn_explicit(message, UserWarning, file, line, module, seen)
        if not module.startswith("lsmkv."):
            return warnings.warn(message, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that only `extra` installs, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UnsupportedError(
            f"this needs {module}, which lsmkv's [{extra}] extra installs: "
            f"run `pip install '.[{extra}]'` in a clone of lsmkv"
        ) from error
