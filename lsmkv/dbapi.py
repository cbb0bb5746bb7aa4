"""A PEP 249 interface to `Database.sql`, for tools such as pandas.

Each statement commits itself.
"""

import datetime
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, Final, Self, TypeAlias

from lsmkv import _errors as errors
from lsmkv._api import Database
from lsmkv._api.result import Result
from lsmkv._open import open

apilevel: Final = "2.0"
threadsafety: Final = 2  # threads may share a connection, but not a cursor
paramstyle: Final = "qmark"

Row: TypeAlias = tuple[Any, ...]


class Warning(Exception):
    """Never raised."""


class Error(errors.Error):
    """The base of this module's errors. The `lsmkv.Error` behind one is its `__cause__`."""


class InterfaceError(Error):
    """The connection or the cursor is closed."""


class DatabaseError(Error):
    """The base of those below, and damage to a stored file."""


class ProgrammingError(DatabaseError, errors.SqlError):
    """A statement cannot be run."""


class DataError(DatabaseError, errors.SqlError):
    """A value, or a cell, does not fit its type."""


class IntegrityError(DatabaseError, errors.SqlError):
    """A key is repeated, or a value that cannot be NULL is."""


class OperationalError(DatabaseError):
    """The folder or the cluster cannot be opened, read or written."""


class InternalError(DatabaseError):
    """Never raised."""


class NotSupportedError(DatabaseError):
    """The backend or the installation cannot do this."""


_TRANSLATIONS: Final[list[tuple[type[errors.Error], type[Error]]]] = [
    (errors.ClosedError, InterfaceError),
    (errors.UnsupportedError, NotSupportedError),
    (errors.CorruptionError, DatabaseError),
    (errors.LimitError, DataError),
    (errors.SqlError, ProgrammingError),
    (errors.Error, OperationalError),
]
_BY_CAUSE: Final[dict[str, type[Error]]] = {"data": DataError, "constraint": IntegrityError}


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except errors.Error as error:
        kind = next(ours for theirs, ours in _TRANSLATIONS if isinstance(error, theirs))
        raise _BY_CAUSE.get(getattr(error, "_fault", ""), kind)(*error.args) from error


class _TypeGroup(frozenset[str]):
    """Equal to each type code that starts with a member. A code is an Arrow type's name."""

    def __eq__(self, code: object) -> bool:
        return code is self or (isinstance(code, str) and code.startswith(tuple(self)))

    def __ne__(self, code: object) -> bool:
        return not self == code

    __hash__ = frozenset.__hash__


STRING: Final = _TypeGroup(["string"])
BINARY: Final = _TypeGroup(["binary"])
NUMBER: Final = _TypeGroup(["int", "uint", "float", "double", "decimal", "bool"])
DATETIME: Final = _TypeGroup(["date", "time"])
ROWID: Final = _TypeGroup()

Date, Time, Timestamp, Binary = datetime.date, datetime.time, datetime.datetime, bytes
DateFromTicks, TimestampFromTicks = Date.fromtimestamp, Timestamp.fromtimestamp


def TimeFromTicks(ticks: float) -> datetime.time:
    return TimestampFromTicks(ticks).time()


def connect(target: str | os.PathLike[str] | Database, **options: Any) -> "Connection":
    """Takes what `lsmkv.open` does, or an open `Database`, which `close` then leaves open."""
    if isinstance(target, Database):
        if options:
            raise TypeError("a Database is open already, so it takes no options")
        return Connection(target, owned=False)
    with _translated():
        return Connection(open(target, **options), owned=True)


class Connection:
    """As a context manager it closes itself."""

    def __init__(self, database: Database, *, owned: bool) -> None:
        self._database: Database | None = database
        self._owned = owned

    def _open(self) -> Database:
        if self._database is None:
            raise InterfaceError("the connection is closed")
        return self._database

    def cursor(self) -> "Cursor":
        self._open()
        return Cursor(self)

    def execute(self, operation: str, parameters: Sequence[Any] | None = None) -> "Cursor":
        """`Cursor.execute` on a new cursor."""
        return self.cursor().execute(operation, parameters)

    def commit(self) -> None:
        """Does nothing, since every statement has committed."""
        self._open()

    def rollback(self) -> None:
        """Does nothing: a statement that failed wrote nothing, and the others have committed."""
        self._open()

    def close(self) -> None:
        database, self._database = self._database, None
        if database is not None and self._owned:
            with _translated():
                database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Cursor:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.arraysize = 1
        self.rowcount = -1
        self._result: Result | None = None
        self._closed = False

    @property
    def description(self) -> list[tuple[str, str, None, None, None, None, None]] | None:
        if self._result is None or not self._result.columns:
            return None
        columns = zip(self._result.columns, self._result._layout.types)
        return [(name, str(kind), None, None, None, None, None) for name, kind in columns]

    def _database(self) -> Database:
        if self._closed:
            raise InterfaceError("the cursor is closed")
        return self.connection._open()

    def execute(self, operation: str, parameters: Sequence[Any] | None = None) -> Self:
        database, self._result, self.rowcount = self._database(), None, -1
        with _translated():
            self._result = database.sql(operation, () if parameters is None else parameters)
        self.rowcount = self._result.rowcount
        return self

    def executemany(self, operation: str, parameters: Iterable[Sequence[Any]]) -> Self:
        """One statement for each list of parameters. At an error, the earlier ones stay."""
        self._database()
        count = sum(max(self.execute(operation, each).rowcount, 0) for each in parameters)
        self._result, self.rowcount = None, count
        return self

    def _fetch(self, count: int | None) -> list[Row]:
        self._database()
        if self._result is None or not self._result._layout.names:
            raise ProgrammingError("the last statement, if there was one, returns no rows")
        with _translated():
            return list(islice(self._result, count))

    def fetchone(self) -> Row | None:
        return next(iter(self._fetch(1)), None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return self._fetch(self.arraysize if size is None else size)

    def fetchall(self) -> list[Row]:
        return self._fetch(None)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.fetchone, None)

    def setinputsizes(self, sizes: object) -> None:
        """Does nothing."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """Does nothing."""

    def close(self) -> None:
        self._closed, self._result = True, None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
