"""Writes that are collected first and applied together."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, Self, SupportsIndex

from lsmkv import _arguments as arguments
from lsmkv._arguments import Columns, Data, Seconds
from lsmkv._errors import ClosedError, LimitError
from lsmkv._model import MAX_BATCH, Binary, Mutation
from lsmkv._schema import table_name

if TYPE_CHECKING:
    from lsmkv._api.database import Database


def size_of(mutation: Mutation) -> int:
    cells = mutation.cells
    return len(mutation.row) + sum(map(len, cells)) + sum(map(len, cells.values()))


class TableHandle(Protocol):
    """A `Table`, or its twin for asyncio."""

    @property
    def name(self) -> str: ...

    @property
    def _database(self) -> Any: ...

    def _require_current(self) -> None: ...


class _Collector:
    """Writes are applied in order when the `with` block ends, and not at all if it raises."""

    def __init__(self) -> None:
        self._writes: dict[str, list[Mutation]] | None = None  # by table
        self._size = 0
        self._lock = threading.Lock()

    def _add(self, table: str, mutations: list[Mutation]) -> None:
        with self._lock:
            # Outside the block nothing would ever apply the write.
            if self._writes is None:
                raise ClosedError("a batch takes writes only inside its `with` block")
            size = self._size + sum(map(size_of, mutations))
            if size > MAX_BATCH:
                raise LimitError(
                    f"the batch would hold {size:,} bytes, over the limit of {MAX_BATCH:,}; "
                    "put_many() takes any amount"
                )
            self._size = size
            self._writes.setdefault(table, []).extend(mutations)

    def _commit(self, writes: dict[str, list[Mutation]]) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        with self._lock:
            if self._writes is not None:
                raise ValueError("this batch is already open")
            self._writes, self._size = {}, 0
        return self

    def _end(self) -> dict[str, list[Mutation]] | None:
        with self._lock:
            writes, self._writes = self._writes, None
        return writes

    def __exit__(self, error_type: object, *_: object) -> None:
        writes = self._end()
        if error_type is None and writes:
            self._commit(writes)


class Batch(_Collector):
    """Puts and deletes for one table, from `Table.batch`."""

    def __init__(self, apply: Callable[[list[Mutation]], object]) -> None:
        super().__init__()
        self._apply = apply

    def put(
        self,
        row: Binary,
        data: Data,
        *,
        timestamp: SupportsIndex | None = None,
        ttl: Seconds | None = None,
    ) -> None:
        """As `Table.put`."""
        self._add("", [arguments.put_mutation(row, data, timestamp, ttl)])

    def delete(
        self, row: Binary, columns: Columns | None = None, *, timestamp: SupportsIndex | None = None
    ) -> None:
        """As `Table.delete`."""
        self._add("", arguments.delete_mutations(row, columns, timestamp))

    def delete_version(
        self, row: Binary, column: Binary, timestamp: SupportsIndex | None = None
    ) -> None:
        """As `Table.delete_version`."""
        self._add("", [arguments.delete_version_mutation(row, column, timestamp)])

    def _commit(self, writes: dict[str, list[Mutation]]) -> None:
        self._apply(writes[""])


class DatabaseBatch(_Collector):
    """Puts and deletes for any tables, from `Database.batch`. A table is a name or a handle."""

    def __init__(self, database: "Database") -> None:
        super().__init__()
        self._database = database

    def put(
        self,
        table: str | TableHandle,
        row: Binary,
        data: Data,
        *,
        timestamp: SupportsIndex | None = None,
        ttl: Seconds | None = None,
    ) -> None:
        """As `Table.put`."""
        self._add(self._name(table), [arguments.put_mutation(row, data, timestamp, ttl)])

    def delete(
        self,
        table: str | TableHandle,
        row: Binary,
        columns: Columns | None = None,
        *,
        timestamp: SupportsIndex | None = None,
    ) -> None:
        """As `Table.delete`."""
        self._add(self._name(table), arguments.delete_mutations(row, columns, timestamp))

    def delete_version(
        self,
        table: str | TableHandle,
        row: Binary,
        column: Binary,
        timestamp: SupportsIndex | None = None,
    ) -> None:
        """As `Table.delete_version`."""
        self._add(self._name(table), [arguments.delete_version_mutation(row, column, timestamp)])

    def _name(self, table: str | TableHandle) -> str:
        if isinstance(table, str | bytes) or not hasattr(table, "_database"):
            return table_name(table)
        if table._database not in (self._database, None):
            raise ValueError(f"{table!r} belongs to {table._database!r}, not to {self._database!r}")
        table._require_current()
        return table.name

    def _commit(self, writes: dict[str, list[Mutation]]) -> None:
        self._database._write_tables(list(writes.items()))
