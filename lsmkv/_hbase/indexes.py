"""A table's indexes on a cluster: finding, building and dropping them, and writing beside them."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from time import sleep
from typing import Final, TypeVar

from lsmkv._api import Table
from lsmkv._arguments import family_of
from lsmkv._errors import NoSuchFamilyError, NoSuchTableError, StorageError, UnsupportedError
from lsmkv._hbase.address import INDEX_MARK
from lsmkv._hbase.cluster import Cluster, is_refusal
from lsmkv._hbase.index_table import FAMILY, IndexTable
from lsmkv._hbase.index_writes import IndexWriter
from lsmkv._hbase.schema import new_table
from lsmkv._index.conditions import terms
from lsmkv._index.entries import ROW
from lsmkv._index.order import candidates
from lsmkv._index.spans import cannot_serve, key_ranges, spans
from lsmkv._model import Cell, Mutation, Query
from lsmkv._schema import FamilySchema, TableOptions, index_exists, no_such_index
from lsmkv._thrift import descriptors
from lsmkv.filters import KeyOnlyFilter

T = TypeVar("T")

_ROWS_A_STEP: Final = 1024
_GONE: Final = (NoSuchTableError, NoSuchFamilyError, UnsupportedError)  # the last: it is disabled


class Indexes:
    """`open_table` gives a handle on any table of the cluster."""

    def __init__(self, cluster: Cluster, table: str, open_table: Callable[[str], Table]) -> None:
        self._cluster = cluster
        self._table = table
        self._open = open_table

    # Which there are

    def current(self) -> list[IndexWriter]:
        """The table's indexes as last seen, fetched if they are not known.

        They are cached in a list of one item, which `_forget` discards whole. A slow fetch then
        fills a list that nobody reads, and cannot bring back what was forgotten.
        """
        cached = self._cluster.indexes.setdefault(self._table, [])
        if not cached:
            found = filter(None, map(self._load, self._hidden_tables()))
            cached.append([IndexWriter(self._cluster, self._table, index) for index in found])
        return cached[0]  # type: ignore[no-any-return]

    def fetch(self) -> dict[str, IndexTable]:
        self._forget()
        return {writer.index.name: writer.index for writer in self.current()}

    def _forget(self) -> None:
        self._cluster.indexes.pop(self._table, None)

    def _hidden_tables(self) -> list[str]:
        pattern = (self._table + INDEX_MARK).replace(".", r"\.") + ".*"
        names = self._cluster.read(None, "getTableNamesByPattern", pattern, False)
        return sorted(map(descriptors.listed_name, names))

    def _load(self, name: str) -> IndexTable | None:
        with suppress(*_GONE):
            try:
                return IndexTable.load(self._open(name))
            except StorageError as error:
                if not is_refusal(error):
                    raise
            if self._cluster.state(name) == "enabled":  # it was being created, or dropped
                return IndexTable.load(self._open(name))
        return None

    # Changing them

    def create(self, name: str, columns: tuple[bytes, ...]) -> None:
        """Build an index. Other clients may be building it too, so no step destroys their work.

        Writing an entry twice is harmless, so each client builds the whole index, until the first
        is done. A build that fails leaves an unfinished index, which the next one joins.
        """
        table = self._hidden_table(name)
        try:
            while True:
                index = IndexTable.load(table)
                if index and index.ready:
                    raise index_exists(self._table, name, index.columns)
                if not index or index.columns != columns:
                    index = IndexTable.begin(table, columns, index)
                if index:
                    break
            self._forget()
            self._wait_for_writes()
            while not self._build(index):
                if not (index := self._load(table.name)) or index.columns != columns:
                    raise ValueError(
                        f"while index {name!r} of table {self._table!r} was being built, another "
                        "client dropped it, or began one of that name on other columns"
                    )
                if index.ready:
                    return
        finally:
            self._forget()

    def _hidden_table(self, name: str) -> Table:
        """Open the table that holds the index's entries, and create it if need be."""
        cluster, hidden = self._cluster, self._table + INDEX_MARK + name
        descriptor = new_table(hidden, {FAMILY: FamilySchema(compression="none")}, TableOptions())
        self._open(self._table).exists(ROW)  # so that a missing or disabled table fails first
        while (state := cluster.state(hidden)) != "enabled":
            if state == "disabled":  # by a drop or a truncation that was stopped
                cluster.delete_disabled(hidden)
            else:
                cluster.create(descriptor)
        return self._open(hidden)

    def _wait_for_writes(self) -> None:
        """Wait for this process's writes under way.

        They began without the index, so they must land before the build reads the table.
        """
        writing = self._cluster.writing
        earlier = {write for write, process in writing.copy().items() if process == os.getpid()}
        while any(write in writing for write in earlier):
            sleep(0.005)

    def _build(self, index: IndexTable) -> bool:
        """Write every row's entries. Returns False if another client changed the index first."""
        first = index.columns[0]
        query = Query(columns={family_of(first): (first,)}, filter=KeyOnlyFilter())
        rows = (row for row, _ in self._open(self._table)._scan(query))
        writer = IndexWriter(self._cluster, self._table, index)
        while some := list(islice(rows, _ROWS_A_STEP)):
            writer.cover(some)
            if not index.is_unchanged():
                return False
        return index.finish()

    def drop(self, name: str) -> None:
        if (hidden := self._table + INDEX_MARK + name) not in self._hidden_tables():
            raise no_such_index(self._table, name, self.fetch())
        self._cluster.drop(hidden)
        self._forget()

    def drop_all(self) -> None:
        for hidden in self._hidden_tables():
            self._cluster.drop(hidden)
        self._forget()

    def drop_orphans(self) -> None:
        """Drop the indexes left by an earlier table of this name, which another program dropped.

        This runs before the table is created. Other clients may be creating it too, so it stops as
        soon as the table exists: from then on the indexes are the new table's own.
        """
        cluster = self._cluster
        for hidden in self._hidden_tables():
            while (state := cluster.state(hidden)) != "absent" and not cluster.exists(self._table):
                if state == "disabled":
                    cluster.delete_disabled(hidden)
                    continue
                try:
                    cluster.administer(None, "disableTable", descriptors.wire_name(hidden))
                except StorageError as error:
                    is_stuck = not is_refusal(error) or cluster.state(hidden) == "enabled"
                    if is_stuck and not cluster.exists(self._table):
                        raise
        self._forget()

    def drop_those_on(self, families: list[str]) -> None:
        for name, index in self.fetch().items():
            if any(family_of(column).decode() in families for column in index.columns):
                self.drop(name)

    @contextmanager
    def truncated(self) -> Iterator[None]:
        """Empty the indexes, while the `with` block truncates the table, which is disabled.

        They count as unfinished until the block is done.
        """
        whole = []
        for index in self.fetch().values():
            self._cluster.set_enabled(index.table.name, False)
            hidden = descriptors.wire_name(index.table.name)
            self._cluster.administer(None, "truncateTable", hidden, False)
            if (emptied := IndexTable.begin(index.table, index.columns, None)) and index.ready:
                whole.append(emptied)
        self._forget()
        yield
        for index in whole:
            index.finish()
        self._forget()

    # Using them

    def write(self, mutations: Sequence[Mutation], send: Callable[[], bool]) -> bool:
        return self._around(send, lambda writer: writer.before_write(mutations), lambda _: ())

    def update(
        self, row: bytes, columns: Collection[bytes], send: Callable[[], list[Cell]]
    ) -> list[Cell]:
        return self._around(send, lambda writer: writer.before_update(row, columns), list)

    def _around(
        self,
        send: Callable[[], T],
        before: Callable[[IndexWriter], list[bytes]],
        written: Callable[[T], Sequence[Cell]],
    ) -> T:
        writing, pending = self._cluster.writing, []
        try:
            writing[send] = os.getpid()
            for writer in self.current():
                try:
                    if wildcards := before(writer):
                        pending.append((writer, wildcards))
                except (StorageError, *_GONE):
                    # An index that another client has dropped needs no entry, so that is no
                    # failure.
                    if writer.index.name in self.fetch():
                        raise
            result = send()
        finally:
            writing.pop(send, None)
        for writer, wildcards in pending:
            with suppress(StorageError, *_GONE):  # the write stands, and its wildcards cover it
                writer.after(wildcards, written(result))
        return result

    def candidates(
        self, name: str, query: Query, schema: dict[bytes, FamilySchema]
    ) -> Iterator[bytes]:
        """The rows that a scan through the index has to look at, in its order."""
        # Asked afresh: another client may have put an index on other columns in its place.
        index = self._load(self._table + INDEX_MARK + name)
        if index is None or not index.ready:
            raise no_such_index(self._table, name, [n for n, i in self.fetch().items() if i.ready])
        if (tests := terms(index.columns, query)) is None:
            raise cannot_serve(name, index.columns, query)
        families = [schema[f] for f in map(family_of, index.columns) if f in schema]
        if query.time_range and any(family.keep_deleted_cells for family in families):
            self._cluster.refuse(
                "list the deleted cells that keep_deleted_cells shows in a time range",
                "scan without index=",
            )
        if not (ranges := key_ranges(query)):
            return iter(())
        low, high = ranges[0][0], ranges[-1][1]
        rows = candidates(
            index.keys, spans(index.columns, tests, low, high), low, high, query.reverse
        )
        return self._unless_dropped(name, rows)

    def _unless_dropped(self, name: str, rows: Iterator[bytes]) -> Iterator[bytes]:
        try:
            yield from rows
        except (StorageError, *_GONE):
            if name not in (known := self.fetch()):
                raise no_such_index(self._table, name, known) from None
            raise
