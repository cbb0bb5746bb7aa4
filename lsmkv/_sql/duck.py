"""DuckDB, shut in: it can read the Arrow streams that it is given, and nothing else.

One instance serves the process, and each query has a connection of its own to it. It has no
threads, so a query runs, and reads its tables, on the thread that asks for its rows.
"""

import atexit
import os
import re
import shutil
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, Final
from weakref import WeakValueDictionary

import pyarrow as pa

from lsmkv._errors import SqlError, import_extra
from lsmkv._sql.catalog import RESERVED
from lsmkv._sql.types.base import python_values

_CONFIG: Final = {
    "threads": 1,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
}
_LOCK_DOWN: Final = """
    SET GLOBAL TimeZone = 'UTC';
    SET allowed_configs = ['enable_caching_operators', 'max_streaming_buffer_size'];
    SET enable_external_access = false;
    SET lock_configuration = true;
"""
# DuckDB would gather small batches into one of 2,048 rows, each of which may hold megabytes.
_SMALL_BATCHES: Final = (
    "SET enable_caching_operators = false; SET max_streaming_buffer_size = '1KB'"
)
_PARAMETER: Final = re.compile(r"p\d+")


class _Instance:
    def __init__(self) -> None:
        self.duckdb = import_extra("duckdb", "sql")
        # DuckDB makes this folder only when a sort or a join outgrows memory.
        spill = os.path.join(tempfile.gettempdir(), f"lsmkv-sql-{uuid.uuid4().hex}")
        self.root = self.duckdb.connect(config=_CONFIG | {"temp_directory": spill})
        self.root.execute(_LOCK_DOWN)
        self.functions: dict[pa.DataType, str] = {}
        atexit.register(_remove, spill, os.getpid())


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


_lock = threading.Lock()
_instances: dict[int, _Instance] = {}  # by process: a forked child leaves its parent's alone
_sessions: "WeakValueDictionary[str, Session]" = WeakValueDictionary()


def _instance() -> _Instance:
    """Call with `_lock` held."""
    if os.getpid() not in _instances:
        _instances[os.getpid()] = _Instance()
    return _instances[os.getpid()]


def _new_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_lock)


def fetch_function(result: pa.DataType) -> str:
    """The name of a SQL function `(session, number, key)` that calls a session's `fetchers`."""

    def fetch(sessions: pa.ChunkedArray, numbers: pa.ChunkedArray, keys: pa.ChunkedArray) -> Any:
        session = _sessions[sessions[0].as_py()]
        with session.noting_failure():
            return session.fetchers[numbers[0].as_py()](keys.to_pylist())

    with _lock:
        instance = _instance()
        if result not in instance.functions:
            name = f"{RESERVED}_fetch_{len(instance.functions)}"
            (kind,) = instance.root.from_arrow(pa.table({"a": pa.array([], result)})).types
            arguments = ["VARCHAR", "INTEGER", "BLOB"]
            instance.root.create_function(
                name, fetch, arguments, kind, type="arrow", null_handling="special"
            )
            instance.functions[result] = name
        return instance.functions[result]


class _Stream:
    """A table to DuckDB, which may scan it more than once. It applies its own filters to this."""

    def __init__(self, schema: pa.Schema, batches: Callable[[], Iterator[pa.RecordBatch]]) -> None:
        self._schema, self._batches = schema, batches

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self._schema, self._batches()).__arrow_c_stream__()


class Session:
    """One query. `explain` makes an error of DuckDB's message."""

    def __init__(self, explain: Callable[[str], SqlError] = SqlError) -> None:
        with _lock:
            instance = _instance()
            self._connection = instance.root.cursor()
        self._duckdb, self._explain = instance.duckdb, explain
        self._failure: BaseException | None = None
        self.fetchers: dict[int, Callable[[list[bytes | None]], pa.Array]] = {}
        self._token, self._thread = uuid.uuid4().hex, threading.get_ident()
        _sessions[self._token] = self

    def close(self) -> None:
        self.fetchers.clear()
        self._connection.close()

    def add_table(
        self, name: str, schema: pa.Schema, batches: Callable[[], Iterator[pa.RecordBatch]]
    ) -> None:
        def noted() -> Iterator[pa.RecordBatch]:
            with self.noting_failure():
                yield from batches()

        self._connection.register(name, _Stream(schema, noted))

    def keep_batches_small(self) -> None:
        self._connection.execute(_SMALL_BATCHES)

    def bind(self, text: str, parameters: Sequence[Any]) -> Any:
        """The query's relation, which has not run yet."""
        with self._translating():
            statements = self._connection.extract_statements(text)
            if [each.type for each in statements] != [self._duckdb.StatementType.SELECT]:
                raise SqlError("only a single query can run here; a PIVOT needs IN (its values)")
            values = {
                name: self._value(parameters[int(name[1:])])
                if _PARAMETER.fullmatch(name)
                else self._token
                for name in statements[0].named_parameters
            }
            return self._connection.sql(statements[0], params=values or None)

    def _value(self, value: Any) -> Any:
        if isinstance(value, datetime) and getattr(
            value, "nanosecond", False
        ):  # or they would be lost
            naive = value if value.tzinfo is None else value.tz_convert(None)  # type: ignore[attr-defined]
            return self._duckdb.Value(naive.isoformat(), self._duckdb.sqltype("TIMESTAMP_NS"))
        if isinstance(value, str) and not value.isascii():
            value.encode()  # DuckDB's own error for a lone surrogate does not say what is wrong
        return value

    def start(self, relation: Any, rows: int) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
        with self._translating():
            reader = relation.to_arrow_reader(rows)

        def batches() -> Iterator[pa.RecordBatch]:
            while True:
                with self._translating():
                    batch = next(reader, None)
                if batch is None:
                    return
                yield batch

        return reader.schema, batches()

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        """An exception that passes through DuckDB comes out as text, so the original is kept."""
        try:
            yield
        except GeneratorExit:
            raise
        except BaseException as error:
            self._failure = error
            raise

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except (
            self._duckdb.Error,
            pa.ArrowException,
            OSError,
            RuntimeError,
            UnicodeError,
        ) as error:
            if self._failure is not None:
                raise self._failure from self._failure.__cause__
            if isinstance(error.__cause__, KeyboardInterrupt) or str(error) == "Query interrupted":
                raise KeyboardInterrupt from None
            raise self._explain(str(error).partition("\n\nLINE ")[0].strip()) from None


def interrupt(thread: int) -> None:
    """Stop the queries that a thread has begun. DuckDB heeds Ctrl-C only on the main thread."""
    for reference in _sessions.valuerefs():
        if (session := reference()) and session._thread == thread:
            with suppress(session._duckdb.Error):  # it may have just been closed
                session._connection.interrupt()


def scalar(text: str, parameters: Sequence[Any]) -> tuple[Any, str]:
    """The one value of a query of no table, and DuckDB's name for its type."""
    session = Session()
    try:
        relation = session.bind(text, parameters)
        (batch,) = session.start(relation, 1)[1]
        return python_values(batch.column(0))[0], str(relation.types[0])
    except (ValueError, ArithmeticError) as error:  # such as a date past the year 9999
        raise SqlError(str(error)) from None
    finally:
        session.close()
