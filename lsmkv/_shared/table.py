"""A table of a shared folder. The handle holds only its name, and so outlives any owner."""

from collections.abc import Generator, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, Final, SupportsIndex

from lsmkv import _arguments as arguments
from lsmkv._api import Scan, Table
from lsmkv._arguments import Columns, Data, FilterLike, Seconds, TimeRange
from lsmkv._engine.table import FolderTable
from lsmkv._engine.tools.explain.report import Explanation
from lsmkv._model import (
    Binary,
    Cell,
    Check,
    ColumnBatch,
    ColumnMutation,
    FilterCheck,
    Mutation,
    Query,
    Row,
    ValueCheck,
)
from lsmkv._shared import streams
from lsmkv._shared.calls import Call, Subject, forwarded

if TYPE_CHECKING:
    from lsmkv._shared.database import SharedDatabase

_TEXT: Final = frozenset([bytes, str])
_MOST_UNCHECKED: Final = 1 << 20
_writing: Final = partial(Call, writes=True)


@_writing
def _PUT(table: Table, row: Any, data: Any) -> None:
    table.put(row, data)


@_writing
def _WRITE(table: Table, mutations: list[Mutation], check: ValueCheck | None) -> bool:
    return table._write(mutations, check=check)


@_writing
def _WRITE_IF_PASSES(table: Table, mutations: list[Mutation], row: bytes, filter: Any) -> bool:
    return table._write(mutations, check=FilterCheck(row, filter))


@_writing
def _TRUNCATE(table: Table, keep_splits: bool) -> None:
    table.truncate(keep_splits=keep_splits)


@Call
def _GET(table: Table, row: bytes) -> Row:
    return table.get(row)


@Call
def _EXISTS(table: Table, row: bytes) -> bool:
    return table.exists(row)


@Call
def _EXPLAIN(table: Table, row: bytes | None, read_arguments: dict[str, Any]) -> Explanation:
    return table.explain(row, **read_arguments)  # type: ignore[return-value]


def _travels_unchanged(row: Any, data: Any) -> bool:
    """Whether a put's arguments can be sent unchecked, for the owner to check.

    MessagePack would turn some types that a put refuses, such as a UUID, into text. And a put that
    may be over a limit is to be refused before it is copied.
    """
    if type(data) is not dict:
        return False
    texts = (row, *data, *data.values())
    return _TEXT.issuperset(map(type, texts)) and sum(map(len, texts)) <= _MOST_UNCHECKED


class SharedTable(Table):
    _plans_indexes = FolderTable._plans_indexes

    def __init__(self, database: "SharedDatabase", name: str, transaction: int = 0) -> None:
        self.name = name
        self._database = database
        self._link = database._link
        self._subject = Subject(name, transaction)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedTable, (self._database, self.name)

    def _local(self) -> Table:
        """The engine's own table, when the link has found that this handle is the owner."""
        table: Table = self._link.own().find(self._subject)
        return table

    # Writing

    def put(
        self,
        row: Binary,
        data: Data,
        *,
        timestamp: SupportsIndex | None = None,
        ttl: Seconds | None = None,
    ) -> None:
        link = self._link
        if (owner := link.owner) is not None and link.writes_directly:
            return owner.table(self.name).put(row, data, timestamp=timestamp, ttl=ttl)
        if ttl is None and timestamp is None and _travels_unchanged(row, data):
            link.call(_PUT, self._subject, row, data)  # the owner checks the rest
        else:
            self._write([arguments.put_mutation(row, data, timestamp, ttl)])

    def put_many(
        self,
        items: Iterable[tuple[Binary, Data]],
        *,
        timestamp: SupportsIndex | None = None,
        ttl: Seconds | None = None,
    ) -> int:
        if self._link.owner is not None and self._link.writes_directly:
            return self._local().put_many(items, timestamp=timestamp, ttl=ttl)
        return super().put_many(items, timestamp=timestamp, ttl=ttl)

    def _require_current(self) -> None:
        """It stands for whichever table has its name, so there is nothing to ask the owner."""

    def _write(
        self, mutations: Sequence[Mutation], *, atomic: bool = False, check: Check | None = None
    ) -> bool:
        if isinstance(check, FilterCheck):
            return bool(self._link.call(_WRITE_IF_PASSES, self._subject, mutations, *check))
        return bool(self._link.call(_WRITE, self._subject, mutations, check))

    def bulk_load(self, items: Iterable[tuple[Binary, Data]]) -> int:
        if self._link.owner is not None and self._link.writes_directly:
            return self._local().bulk_load(items)
        return super().bulk_load(items)

    def _bulk_load_columns(self, mutations: Iterable[ColumnMutation]) -> None:
        if self._link.owner is not None and self._link.writes_directly:
            return self._local()._bulk_load_columns(mutations)
        return super()._bulk_load_columns(mutations)

    def _bulk_load(self, mutations: Iterable[Mutation]) -> None:
        if conversation := self._link.call(streams.BULK_LOAD, self._subject):
            return streams.send_mutations(conversation, mutations)
        self._local()._bulk_load(mutations)
        if self._link.fsync:
            self._database.sync()

    _update = forwarded(Table._update, writes=True)
    _delete_range = forwarded(Table._delete_range, writes=True)

    # Reading

    def get(
        self,
        row: Binary,
        columns: Columns | None = None,
        *,
        time_range: TimeRange | None = None,
        filter: "FilterLike | None" = None,
    ) -> Row:
        if columns is not None or time_range is not None or filter is not None:
            return super().get(row, columns, time_range=time_range, filter=filter)
        if (owner := self._link.owner) is not None:
            data: Row = owner.find(self._subject).get(row)
        else:
            data = self._link.call(_GET, self._subject, arguments.row_key(row))
        return data

    def _scan(self, query: Query) -> Scan:
        if conversation := self._link.call(streams.SCAN, self._subject, query):
            return streams.receive_items(conversation, streams.decode_rows)
        return self._local()._scan(query)

    def _scan_keys(self, query: Query) -> Scan:
        if conversation := self._link.call(streams.SCAN_KEYS, self._subject, query):
            return streams.receive_items(conversation, streams.decode_rows)
        return self._local()._scan_keys(query)

    def _scan_cells(self, query: Query) -> Generator[list[Cell], None, None]:
        if conversation := self._link.call(streams.SCAN_CELLS, self._subject, query):
            return streams.receive_items(conversation, streams.decode_cells)
        return self._local()._scan_cells(query)

    def _scan_columns(
        self, query: Query, columns: Sequence[bytes]
    ) -> Generator[ColumnBatch, None, None]:
        if conversation := self._link.call(streams.SCAN_COLUMNS, self._subject, query, columns):
            return streams.receive_items(conversation, streams.decode_columns)
        return self._local()._scan_columns(query, columns)

    def _open_value(self, row: bytes, column: bytes) -> BinaryIO | None:
        if conversation := self._link.call(streams.OPEN_VALUE, self._subject, row, column):
            return streams.receive_value(conversation)
        return self._local()._open_value(row, column)

    def explain(self, row: Binary | None = None, **read_arguments: Any) -> object:
        key = None if row is None else arguments.row_key(row)
        return self._link.call(_EXPLAIN, self._subject, key, read_arguments)

    def exists(self, row: Binary) -> bool:
        return bool(self._link.call(_EXISTS, self._subject, arguments.row_key(row)))

    _get = forwarded(Table._get)
    _get_cells = forwarded(Table._get_cells)
    _count = forwarded(Table._count)
    _index_choice = forwarded(Table._index_choice)
    _index_entries = forwarded(Table._index_entries)

    # Schema and upkeep

    def truncate(self, *, keep_splits: bool = True) -> None:
        self._link.call(_TRUNCATE, self._subject, bool(keep_splits))

    families = forwarded(Table.families)
    options = forwarded(Table.options)
    indexes = forwarded(Table.indexes)
    regions = forwarded(Table.regions)
    stats = forwarded(Table.stats)
    _attributes = forwarded(Table._attributes)
    _set_attributes = forwarded(Table._set_attributes, writes=True)
    _alter = forwarded(Table._alter, writes=True)
    _create_index = forwarded(Table._create_index, writes=True)
    _drop_index = forwarded(Table._drop_index, writes=True)
    move_cold = forwarded(Table.move_cold, writes=True)
    flush = forwarded(Table.flush, writes=True)
    compact = forwarded(Table.compact, writes=True)
    split = forwarded(Table.split, writes=True)
    merge = forwarded(Table.merge, writes=True)
