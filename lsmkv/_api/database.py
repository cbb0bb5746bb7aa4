"""A database: named tables in a folder, or on an HBase cluster."""

import importlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from types import ModuleType
from typing import Any, Self, SupportsIndex

from lsmkv import _schema as schema
from lsmkv._api.batch import DatabaseBatch
from lsmkv._api.result import Result
from lsmkv._api.table import Table
from lsmkv._api.transaction import Transaction, Writes
from lsmkv._arguments import family_of, split_points
from lsmkv._errors import TableExistsError, UnsupportedError
from lsmkv._model import Binary, CheckReport, SnapshotInfo
from lsmkv._schema import Families, FamilySchema, TableOptions


@cache
def _sql() -> ModuleType:
    """The layer above this one. It needs the `[sql]` extra, so it is imported at its first use."""
    return importlib.import_module("lsmkv._sql")


class Database(ABC):
    """What `lsmkv.open` returns. Threads may share it; as a context manager it closes itself."""

    def create_table(
        self,
        name: str,
        families: Families,
        *,
        splits: Iterable[Binary] = (),
        max_filesize: SupportsIndex = 10 << 30,
        memstore_flushsize: SupportsIndex = 128 << 20,
        compaction_enabled: bool = True,
        exist_ok: bool = False,
    ) -> Table:
        """Create a table, and its namespace if that is new.

        `families` is a list of names, or `{name: options or None}`. `exist_ok` still raises if the
        table lacks a named family or differs in a given family option.
        """
        name = schema.table_name(name)
        wanted = schema.family_options(families)
        options = schema.with_options(
            TableOptions(),
            {
                "max_filesize": max_filesize,
                "memstore_flushsize": memstore_flushsize,
                "compaction_enabled": compaction_enabled,
            },
        )
        schemas = schema.altered({}, wanted)
        schema.warn_of_idle_options(wanted, schemas)
        try:
            return self._create_table(name, schemas, split_points(splits), options)
        except TableExistsError:
            if not exist_ok:
                raise
        table = self.table(name)
        schema.require_compatible(name, table.families(), wanted)
        return table

    @abstractmethod
    def _create_table(
        self,
        name: str,
        families: dict[str, FamilySchema],
        splits: list[bytes],
        options: TableOptions,
        attributes: Mapping[str, str] | None = None,
    ) -> Table:
        """Create a table from checked arguments, or raise TableExistsError."""

    @abstractmethod
    def table(self, name: str) -> Table:
        """The table of that name."""

    @abstractmethod
    def tables(self) -> list[str]:
        """The tables' names, sorted."""

    @abstractmethod
    def drop_table(self, name: str) -> None:
        """Remove a table and its data. Its snapshots stay."""

    def rename_table(self, old: str, new: str) -> None:
        """Give a table another name, with its indexes and types. No data is copied."""
        raise UnsupportedError("rename_table() needs a database in a folder")

    def sql(self, statement: str, parameters: Sequence[Any] = ()) -> Result:
        """Run one statement, with a `?` for each parameter. In a folder it is all or nothing."""
        result: Result = _sql().run(self, statement, parameters)
        return result

    def load(
        self,
        table: str,
        data: Any,
        *,
        key: str | Iterable[str] | None = None,
        families: Families | None = None,
    ) -> int:
        """Store a pandas or polars frame, or an Arrow stream, and return its number of rows.

        It creates the typed table if needed. With no `key`, rows are numbered in a column `rowid`.
        A column `o:image` is `image` in family `o`, and `families` has the families' options.
        """
        count: int = _sql().load(self, table, data, key, families)
        return count

    def batch(self) -> DatabaseBatch:
        """As `Table.batch`, with a table's name or handle as the first argument of each call.

        In a folder it is all or nothing across tables. On HBase it is atomic only by row.
        """
        return DatabaseBatch(self)

    def _write_tables(self, writes: Writes) -> None:
        """Apply writes to several tables.

        A folder overrides this to make them all or nothing. This default writes table by table.
        """
        parts = [(self.table(name), mutations) for name, mutations in writes]
        for table, mutations in parts[1:]:  # so that a refused batch writes to no table
            used = {family_of(column) for mutation in mutations for column in mutation.cells}
            for family in used - {name.encode() for name in table.families()}:
                raise table._no_such_family(family)
        for table, mutations in parts:
            table._write(mutations)

    def _transaction(
        self, names: Iterable[str], *, write: bool = False
    ) -> AbstractContextManager[Transaction]:
        """Begin a transaction on these tables. It may commit only if begun with `write`."""
        tables = {name: self.table(name) for name in names}
        return nullcontext(Transaction(tables, self._write_tables))

    @abstractmethod
    def enable_table(self, name: str) -> None:
        """Undo `disable_table`."""

    @abstractmethod
    def disable_table(self, name: str) -> None:
        """Mark a table disabled. The shell and the Thrift servers then refuse to use it."""

    @abstractmethod
    def is_table_enabled(self, name: str) -> bool:
        """False after `disable_table`."""

    @abstractmethod
    def create_namespace(self, name: str) -> None:
        """Add a namespace. ValueError if it exists."""

    @abstractmethod
    def drop_namespace(self, name: str) -> None:
        """Remove a namespace. ValueError if it is missing, built in or not empty."""

    @abstractmethod
    def namespaces(self) -> list[str]:
        """The namespaces' names, sorted, with `default` and `hbase`."""

    @abstractmethod
    def snapshot(self, table: str, name: str) -> None:
        """Keep the table as it is now under `name`. No data is copied."""

    @abstractmethod
    def snapshots(self) -> list[str]:
        """The snapshots' names, sorted."""

    @abstractmethod
    def snapshot_info(self, name: str) -> SnapshotInfo:
        """A snapshot's table and time. ValueError if there is no such snapshot."""

    @abstractmethod
    def clone_snapshot(self, name: str, table: str) -> Table:
        """Make a new table from a snapshot. No data is copied."""

    @abstractmethod
    def restore_snapshot(self, name: str) -> None:
        """Put the snapshot's table back as it was, schema included, even if it was dropped."""

    @abstractmethod
    def delete_snapshot(self, name: str) -> None:
        """Forget a snapshot, and free the files that only it needed."""

    @abstractmethod
    def check(self) -> CheckReport:
        """Verify every checksum, MOB reference and region boundary."""

    @abstractmethod
    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copy the database as it is now to a new folder, while writes go on."""

    @abstractmethod
    def refresh(self) -> None:
        """Let a read-only handle see what has been written since it opened."""

    @abstractmethod
    def sync(self) -> None:
        """Make every write so far survive a power cut."""

    @abstractmethod
    def stats(self) -> dict[str, Any]:
        """Sizes and counters, for diagnosis. The contents may change between releases."""

    @abstractmethod
    def close(self) -> None:
        """Flush and release the database. Closing twice is fine."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
