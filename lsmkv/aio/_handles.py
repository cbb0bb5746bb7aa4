"""The twins. Each takes its arguments, types and description from the plain method."""

import os
import threading
from collections.abc import Callable
from functools import partial
from operator import length_hint
from typing import Any, BinaryIO, Self, TypeVar

import lsmkv
from lsmkv._model import Binary
from lsmkv.aio._threads import (
    Twin,
    acquire,
    awaitable,
    immediate,
    iterating,
    opening,
    returning,
    run,
    run_to_the_end,
)

T = TypeVar("T")
B = TypeVar("B", bound=lsmkv.Batch | lsmkv.DatabaseBatch)
C = TypeVar("C", bound=lsmkv.Database | lsmkv.Result | BinaryIO)


class _Closing(Twin[C]):
    async def close(self) -> None:
        """Closing twice is fine, and cancelling does not stop it."""
        await run_to_the_end(self.plain.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class ValueFile(_Closing[BinaryIO]):
    """A read-only, seekable file over one value, from `Table.open_value`."""

    def __init__(self, plain: BinaryIO) -> None:
        super().__init__(plain)
        self._lock = threading.Lock()

    def _in_turn(self, call: Callable[..., T], *arguments: int) -> T:
        """A read that was cancelled may still be running, and would undo a seek as it ended."""
        with self._lock:
            return call(*arguments)

    async def read(self, size: int = -1) -> bytes:
        """Up to `size` bytes, or all the rest."""
        return await run(partial(self._in_turn, self.plain.read, size))

    async def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Returns the new position."""
        return await run(partial(self._in_turn, self.plain.seek, offset, whence))

    async def tell(self) -> int:
        """The position."""
        return await run(partial(self._in_turn, self.plain.tell))


class _Collecting(Twin[B]):
    """Its calls only collect writes, so they are not awaited."""

    async def __aenter__(self) -> Self:
        self.plain.__enter__()
        return self

    async def __aexit__(self, error_type: object, *_: object) -> None:
        writes = self.plain._end()
        if error_type is None and writes:
            await run(partial(self.plain._commit, writes))


class Batch(_Collecting[lsmkv.Batch]):
    put = immediate(lsmkv.Batch.put)
    delete = immediate(lsmkv.Batch.delete)
    delete_version = immediate(lsmkv.Batch.delete_version)


class DatabaseBatch(_Collecting[lsmkv.DatabaseBatch]):
    put = immediate(lsmkv.DatabaseBatch.put)
    delete = immediate(lsmkv.DatabaseBatch.delete)
    delete_version = immediate(lsmkv.DatabaseBatch.delete_version)


class Table(Twin[lsmkv.Table]):
    """The twin of `lsmkv.Table`. A scan sees the table as it is when its first row is asked for."""

    @property
    def name(self) -> str:
        return self.plain.name

    @property
    def _database(self) -> object:
        return self.plain._database

    def _require_current(self) -> None:
        self.plain._require_current()

    def batch(self, *, atomic: bool = False) -> Batch:
        """As `lsmkv.Table.batch`, for `async with`."""
        return Batch(self.plain.batch(atomic=atomic))

    async def open_value(self, row: Binary, column: Binary) -> ValueFile:
        """The column's newest value, as a read-only, seekable file. KeyError if there is none."""
        return ValueFile(await acquire(partial(self.plain.open_value, row, column)))

    scan = iterating(lsmkv.Table.scan)
    scan_cells = iterating(lsmkv.Table.scan_cells)

    put = awaitable(lsmkv.Table.put)
    put_many = awaitable(lsmkv.Table.put_many)
    bulk_load = awaitable(lsmkv.Table.bulk_load)
    delete = awaitable(lsmkv.Table.delete)
    delete_range = awaitable(lsmkv.Table.delete_range)
    delete_version = awaitable(lsmkv.Table.delete_version)
    increment = awaitable(lsmkv.Table.increment)
    append = awaitable(lsmkv.Table.append)
    check_and_put = awaitable(lsmkv.Table.check_and_put)
    check_and_delete = awaitable(lsmkv.Table.check_and_delete)
    check_and_mutate = awaitable(lsmkv.Table.check_and_mutate)
    get = awaitable(lsmkv.Table.get)
    get_many = awaitable(lsmkv.Table.get_many)
    exists = awaitable(lsmkv.Table.exists)
    cells = awaitable(lsmkv.Table.cells)
    count = awaitable(lsmkv.Table.count)
    explain = awaitable(lsmkv.Table.explain)
    families = awaitable(lsmkv.Table.families)
    options = awaitable(lsmkv.Table.options)
    alter = awaitable(lsmkv.Table.alter)
    create_index = awaitable(lsmkv.Table.create_index)
    drop_index = awaitable(lsmkv.Table.drop_index)
    indexes = awaitable(lsmkv.Table.indexes)
    truncate = awaitable(lsmkv.Table.truncate)
    flush = awaitable(lsmkv.Table.flush)
    compact = awaitable(lsmkv.Table.compact)
    split = awaitable(lsmkv.Table.split)
    merge = awaitable(lsmkv.Table.merge)
    move_cold = awaitable(lsmkv.Table.move_cold)
    regions = awaitable(lsmkv.Table.regions)
    stats = awaitable(lsmkv.Table.stats)


class Result(_Closing[lsmkv.Result]):
    """The twin of `lsmkv.Result`, for `async for`."""

    def __init__(self, plain: lsmkv.Result) -> None:
        super().__init__(plain)
        self._reading = threading.Lock()

    @property
    def columns(self) -> list[str]:
        return self.plain.columns

    @property
    def rowcount(self) -> int:
        return self.plain.rowcount

    def __repr__(self) -> str:
        """The plain one's would read rows."""
        return f"<lsmkv.aio.Result columns={self.columns} rowcount={self.rowcount}>"

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> tuple[Any, ...]:
        while (row := next(self.plain._rows, None)) is None:
            if not await run(self._advance):
                raise StopAsyncIteration
        return row

    def _advance(self) -> bool:
        """A read that was cancelled may still be running, or may have left rows."""
        with self._reading:
            return bool(length_hint(self.plain._rows)) or self.plain._advance()

    to_arrow = awaitable(lsmkv.Result.to_arrow)
    to_pandas = awaitable(lsmkv.Result.to_pandas)


class Database(_Closing[lsmkv.Database]):
    """The twin of `lsmkv.Database`. In `async with`, it closes itself."""

    def batch(self) -> DatabaseBatch:
        """As `lsmkv.Database.batch`, for `async with`."""
        return DatabaseBatch(self.plain.batch())

    table = returning(Table, lsmkv.Database.table)
    create_table = returning(Table, lsmkv.Database.create_table)
    clone_snapshot = returning(Table, lsmkv.Database.clone_snapshot)
    sql = returning(Result, lsmkv.Database.sql)

    load = awaitable(lsmkv.Database.load)
    tables = awaitable(lsmkv.Database.tables)
    drop_table = awaitable(lsmkv.Database.drop_table)
    rename_table = awaitable(lsmkv.Database.rename_table)
    enable_table = awaitable(lsmkv.Database.enable_table)
    disable_table = awaitable(lsmkv.Database.disable_table)
    is_table_enabled = awaitable(lsmkv.Database.is_table_enabled)
    create_namespace = awaitable(lsmkv.Database.create_namespace)
    drop_namespace = awaitable(lsmkv.Database.drop_namespace)
    namespaces = awaitable(lsmkv.Database.namespaces)
    snapshot = awaitable(lsmkv.Database.snapshot)
    snapshots = awaitable(lsmkv.Database.snapshots)
    snapshot_info = awaitable(lsmkv.Database.snapshot_info)
    restore_snapshot = awaitable(lsmkv.Database.restore_snapshot)
    delete_snapshot = awaitable(lsmkv.Database.delete_snapshot)
    check = awaitable(lsmkv.Database.check)
    backup = awaitable(lsmkv.Database.backup)
    refresh = awaitable(lsmkv.Database.refresh)
    sync = awaitable(lsmkv.Database.sync)
    stats = awaitable(lsmkv.Database.stats)


open = opening(Database, lsmkv.open)
memory = opening(Database, lsmkv.memory)
