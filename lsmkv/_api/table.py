"""A table: sorted rows of versioned cells."""

from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, BinaryIO, SupportsIndex, Unpack

from lsmkv import _arguments as arguments
from lsmkv import _schema as schema
from lsmkv._api.backend import CHUNK_BYTES, CHUNK_ROWS, Scan, TableBackend
from lsmkv._api.batch import Batch, size_of
from lsmkv._arguments import (
    Columns,
    Data,
    FilterLike,
    IndexChoice,
    ReadArguments,
    Seconds,
    TimeRange,
)
from lsmkv._errors import Error, NoSuchFamilyError, UnsupportedError, warn
from lsmkv._model import Binary, Cell, FilterCheck, Mutation, Query, RegionInfo, Row, ValueCheck
from lsmkv._schema import Families, FamilySchema, TableChanges, TableOptions
from lsmkv.filters import Filter

__all__ = ["CHUNK_BYTES", "CHUNK_ROWS", "Scan", "Table", "row_and_data", "with_count"]


class Table(TableBackend):
    """A handle on one table, from `Database.table` or `create_table`. Threads may share it."""

    name: str
    _database: Any = None  # the `Database` that made it, unless that is a cluster's
    _filtered_families: frozenset[bytes] = frozenset()  # those that were seen to exist

    def __repr__(self) -> str:
        return f"<lsmkv.Table {self.name!r}>"

    # Writing

    def put(
        self,
        row: Binary,
        data: Data,
        *,
        timestamp: SupportsIndex | None = None,
        ttl: Seconds | None = None,
    ) -> None:
        """Store `{"family:qualifier": value}` in a row, atomically. `ttl` is in seconds."""
        self._write([arguments.put_mutation(row, data, timestamp, ttl)])

    def put_many(
        self,
        items: Iterable[tuple[Binary, Data]],
        *,
        timestamp: SupportsIndex | None = None,
        ttl: Seconds | None = None,
    ) -> int:
        """Store a stream of `(row, data)` in chunks, and return how many there were.

        At a bad item exactly the rows before it are stored, and the error says how many.
        """
        arguments.timestamp_of(timestamp), arguments.ttl_ms(ttl)
        return self._put_each(iter(items), timestamp, ttl, stored=0)

    def _put_each(
        self,
        items: Iterator[Any],
        timestamp: SupportsIndex | None,
        ttl: Seconds | None,
        stored: int,
    ) -> int:
        families = {name.encode() for name in self.families()}
        chunk: list[Mutation] = []
        size = 0
        while True:
            try:
                row, data = row_and_data(next(items))
                put = arguments.put_mutation(row, data, timestamp, ttl)
                for family in {*map(arguments.family_of, put.cells)} - families:
                    raise self._no_such_family(family)
            except StopIteration:
                break
            except Exception as error:
                self._write(chunk)
                raise with_count(error, stored + len(chunk)) from error.__cause__
            chunk.append(put)
            size += size_of(put)
            if len(chunk) == CHUNK_ROWS or size >= CHUNK_BYTES:
                self._write(chunk)
                stored, chunk, size = stored + len(chunk), [], 0
        self._write(chunk)
        return stored + len(chunk)

    def bulk_load(self, items: Iterable[tuple[Binary, Data]]) -> int:
        """Store `(row, data)` pairs, given in any order, as one batch of any size.

        In a folder they go straight into store files, all or nothing. Returns their number.
        """
        count = 0

        def puts() -> Iterator[Mutation]:
            nonlocal count
            for item in items:
                yield arguments.put_mutation(*row_and_data(item), None, None)
                count += 1

        self._bulk_load(puts())
        return count

    def batch(self, *, atomic: bool = False) -> Batch:
        """Collect puts and deletes in a `with` block, and apply them in order at its end.

        In a folder a batch is always all or nothing. HBase promises that for one row only, so
        there `atomic=True` refuses a second row.
        """
        return Batch(partial(self._write, atomic=atomic))

    def delete(
        self, row: Binary, columns: Columns | None = None, *, timestamp: SupportsIndex | None = None
    ) -> None:
        """Delete a row, or some of its families and columns: the versions up to `timestamp`."""
        self._write(arguments.delete_mutations(row, columns, timestamp), atomic=True)

    def delete_range(
        self,
        start: Binary | None = None,
        stop: Binary | None = None,
        *,
        prefix: Binary | None = None,
    ) -> None:
        """Remove the rows from `start` up to `stop`, whatever their cells' timestamps."""
        query = arguments.scan_query(start, stop, prefix=prefix)
        if not (query.low or query.high):
            raise ValueError("delete_range needs a start, stop or prefix; truncate() removes all")
        self._delete_range(query.low, query.high)

    def delete_version(
        self, row: Binary, column: Binary, timestamp: SupportsIndex | None = None
    ) -> None:
        """Delete one version, the newest by default; with a bare family, in all its columns."""
        self._write([arguments.delete_version_mutation(row, column, timestamp)])

    def increment(self, row: Binary, column: Binary, by: SupportsIndex = 1) -> int:
        """Add to an 8-byte, big-endian, signed counter, and return its new value."""
        amount = schema.whole_number("by", by, -(2**63))
        (cell,) = self._update(arguments.row_key(row), {arguments.column_name(column): amount})
        return int.from_bytes(cell.value, signed=True)

    def append(self, row: Binary, column: Binary, value: Binary) -> bytes:
        """Add bytes to the end of a value, and return the whole."""
        name = arguments.column_name(column)
        (cell,) = self._update(arguments.row_key(row), {name: arguments.cell_value(value, name)})
        return cell.value

    def check_and_put(
        self, row: Binary, column: Binary, expected: Binary | None, data: Data
    ) -> bool:
        """Put `data` if `column` holds `expected`; None means absent or empty."""
        put = arguments.put_mutation(row, data, None, None)
        return self._write([put], check=_value_check(row, column, expected))

    def check_and_delete(
        self, row: Binary, column: Binary, expected: Binary | None, columns: Columns | None = None
    ) -> bool:
        """Delete the row, or `columns`, if `column` holds `expected`."""
        deletes = arguments.delete_mutations(row, columns, None)
        return self._write(deletes, check=_value_check(row, column, expected))

    def check_and_mutate(
        self,
        row: Binary,
        filter: FilterLike,
        *,
        put: Data | None = None,
        delete: Columns | bool | None = None,
    ) -> bool:
        """If the row passes `filter`, delete (columns, or True for the row) and then put."""
        mutations: list[Mutation] = []
        if delete is not None and delete is not False:
            mutations += arguments.delete_mutations(row, None if delete is True else delete, None)
        if put is not None:
            mutations.append(arguments.put_mutation(row, put, None, None))
        if not mutations:
            raise ValueError("check_and_mutate needs put=, delete= or both")
        check = FilterCheck(arguments.row_key(row), arguments.filter_of(filter))
        self._warn_of_unknown_families(check.filter)
        return self._write(mutations, check=check)

    # Reading

    def get(
        self,
        row: Binary,
        columns: Columns | None = None,
        *,
        time_range: TimeRange | None = None,
        filter: "FilterLike | None" = None,
    ) -> Row:
        """The newest version of each column, in column order; `{}` for a missing row."""
        query = arguments.get_query(columns, time_range, filter)
        if query.filter is not None:
            self._warn_of_unknown_families(query.filter)
        return self._get([arguments.row_key(row)], query)[0]

    def get_many(
        self,
        rows: Iterable[Binary],
        columns: Columns | None = None,
        *,
        time_range: TimeRange | None = None,
        filter: "FilterLike | None" = None,
    ) -> list[Row]:
        """`get` for each row, in the order asked, at one read point."""
        keys = list(map(arguments.row_key, arguments.listed(rows, "rows")))
        query = arguments.get_query(columns, time_range, filter)
        if query.filter is not None:
            self._warn_of_unknown_families(query.filter)
        return self._get(keys, query)

    def open_value(self, row: Binary, column: Binary) -> BinaryIO:
        """The column's newest value, as a read-only, seekable file. KeyError if there is none."""
        key, name = arguments.row_key(row), arguments.column_name(column)
        if (file := self._open_value(key, name)) is None:
            raise KeyError(f"row {arguments.show(key)} has no column {arguments.show(name)}")
        return file

    def exists(self, row: Binary) -> bool:
        """Whether the row has any visible cell. Reads no MOB value."""
        key = arguments.row_key(row)
        return self._count(Query(key, key + b"\0")) > 0

    def scan(
        self,
        start: Binary | None = None,
        stop: Binary | None = None,
        *,
        after: Binary | None = None,
        prefix: Binary | None = None,
        columns: Columns | None = None,
        filter: "FilterLike | None" = None,
        time_range: TimeRange | None = None,
        limit: SupportsIndex | None = None,
        reverse: bool = False,
        index: IndexChoice = None,
    ) -> Scan:
        """Lazily yield `(row, data)` from the table as it is at this call.

        `start` is inclusive and `stop` exclusive; reversed, `start` is the high key. `after` is an
        exclusive start, for the next page. `prefix` combines with all three. `index` names the
        index to go through, or is False for none.
        """
        query = arguments.scan_query(
            start, stop, after, prefix, columns, filter, time_range, limit, reverse, index
        )
        if query.filter is not None:
            self._warn_of_unknown_families(query.filter)
        return self._scan(query)

    def cells(
        self,
        row: Binary,
        columns: Columns | None = None,
        *,
        versions: SupportsIndex | None = None,
        time_range: TimeRange | None = None,
        filter: "FilterLike | None" = None,
        raw: bool = False,
    ) -> list[Cell]:
        """A row's versions, newest first in each column. `raw` adds markers and what they hide."""
        query = arguments.get_query(columns, time_range, filter)
        query = arguments.with_versions(query, versions, raw)
        if query.filter is not None:
            self._warn_of_unknown_families(query.filter)
        return self._get_cells([arguments.row_key(row)], query)[0]

    def scan_cells(
        self,
        start: Binary | None = None,
        stop: Binary | None = None,
        *,
        after: Binary | None = None,
        prefix: Binary | None = None,
        columns: Columns | None = None,
        filter: "FilterLike | None" = None,
        time_range: TimeRange | None = None,
        limit: SupportsIndex | None = None,
        reverse: bool = False,
        index: IndexChoice = None,
        versions: SupportsIndex | None = None,
        raw: bool = False,
    ) -> Generator[Cell, None, None]:
        """`scan`, cell by cell and with versions. `limit` still counts rows."""
        query = arguments.scan_query(
            start, stop, after, prefix, columns, filter, time_range, limit, reverse, index
        )
        if query.filter is not None:
            self._warn_of_unknown_families(query.filter)
        return _flatten(self._scan_cells(arguments.with_versions(query, versions, raw)))

    def count(
        self,
        start: Binary | None = None,
        stop: Binary | None = None,
        *,
        after: Binary | None = None,
        prefix: Binary | None = None,
        columns: Columns | None = None,
        filter: "FilterLike | None" = None,
        time_range: TimeRange | None = None,
        limit: SupportsIndex | None = None,
        reverse: bool = False,
        index: IndexChoice = None,
    ) -> int:
        """How many rows `scan` would yield. Reads only the MOB values that the filter tests."""
        query = arguments.scan_query(
            start, stop, after, prefix, columns, filter, time_range, limit, reverse, index
        )
        if query.filter is not None:
            self._warn_of_unknown_families(query.filter)
        return self._count(query)

    def explain(self, row: Binary | None = None, **read_arguments: Unpack[ReadArguments]) -> object:
        """Run a get of `row`, or else a scan, and report what it touched. Print the result."""
        raise UnsupportedError("explain() needs a database in a folder")

    # Schema and upkeep

    @abstractmethod
    def families(self) -> dict[str, FamilySchema]:
        """Each family's options, by name."""

    @abstractmethod
    def options(self) -> TableOptions:
        """The table's own options."""

    def alter(
        self,
        families: Families | None = None,
        *,
        drop: Iterable[str] = (),
        **table_options: Unpack[TableChanges],
    ) -> None:
        """Add or change families, drop others, set table options. The rest stays as it is."""
        changes = {} if families is None else schema.family_options(families)
        dropped = [schema.family_name(name) for name in arguments.listed(drop, "drop")]
        current = self.families()
        for name in dropped:
            if name in changes:
                raise ValueError(f"family {name!r} is both changed and dropped")
            if name not in current:
                raise self._no_such_family(name.encode())
        schema.warn_of_idle_options(changes, schema.altered(current, changes, dropped))
        self._alter(changes, dropped, schema.checked_options(TableOptions, table_options))

    def create_index(self, name: str, columns: Columns, *, exist_ok: bool = False) -> None:
        """Index the rows by these columns' values, and return when it is built. Writes may go on.

        `exist_ok` still raises if the index of that name has other columns.
        """
        name, wanted = schema.simple_name("index", name), arguments.index_columns(columns)
        try:
            if self.indexes().get(name) != list(wanted) or not exist_ok:
                self._create_index(name, wanted)
        except ValueError:
            if self.indexes().get(name) != list(wanted) or not exist_ok:  # unless another was first
                raise

    def drop_index(self, name: str) -> None:
        """Remove an index. No answer changes."""
        self._drop_index(schema.simple_name("index", name))

    @abstractmethod
    def indexes(self) -> dict[str, list[bytes]]:
        """Each finished index's columns, by name."""

    @abstractmethod
    def truncate(self, *, keep_splits: bool = True) -> None:
        """Remove every row. The schema and the indexes stay, and by default the split points."""

    @abstractmethod
    def flush(self) -> None:
        """Write the MemStores to store files."""

    @abstractmethod
    def compact(self, major: bool = False) -> None:
        """Merge store files. A major compaction also drops markers and returns dead MOB space."""

    @abstractmethod
    def split(self, at: Binary | None = None) -> None:
        """Split the region that holds `at` there, or else every region at its middle row."""

    @abstractmethod
    def merge(self, start_a: Binary, start_b: Binary) -> None:
        """Join two adjacent regions, named by their start keys."""

    def move_cold(self, older_than: Seconds = 0) -> None:
        """Move MOB files at least `older_than` seconds old to their family's `cold_storage`."""
        raise UnsupportedError("cold storage needs a database in a folder")

    @abstractmethod
    def regions(self) -> list[RegionInfo]:
        """The regions, in key order."""

    @abstractmethod
    def stats(self) -> dict[str, Any]:
        """Sizes and counters, for diagnosis. The contents may change between releases."""

    def _no_such_family(self, family: bytes) -> NoSuchFamilyError:
        return schema.no_such_family(self.name, family, self.families())

    def _warn_of_unknown_families(self, filter: Filter) -> None:
        """HBase treats such a column as missing from every row, so a typo would go unnoticed."""
        tested = arguments.tested_families(filter)
        if not tested <= self._filtered_families:
            self._filtered_families = frozenset(name.encode() for name in self.families())
            for family in sorted(tested - self._filtered_families):
                warn(f"the filter tests a column that no row has: {self._no_such_family(family)}")


def with_count(error: Exception, stored: int) -> Exception:
    """Make an error from `put_many` say how far it got."""
    note = f"put_many stored the {stored} rows before this item"
    if isinstance(error, Error) or type(error) in (TypeError, ValueError):
        error.args = (f"{error} ({note})",)
    else:
        error.add_note(note)
    return error


def row_and_data(item: Any) -> tuple[object, object]:
    try:
        row, data = item
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"an item must be a pair (row, data), and this {type(item).__name__} is not; "
            "from a dict of rows, pass its items()"
        ) from None
    return row, data


def _value_check(row: Binary, column: Binary, expected: Binary | None) -> ValueCheck:
    name = arguments.column_name(column)
    value = b"" if expected is None else arguments.cell_value(expected, name)
    return ValueCheck(arguments.row_key(row), name, value)


def _flatten(rows: Generator[list[Cell], None, None]) -> Generator[Cell, None, None]:
    with closing(rows):
        for cells in rows:
            yield from cells
