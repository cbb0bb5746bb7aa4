"""A Table on an HBase cluster."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Final, SupportsIndex

from lsmkv import _arguments as arguments
from lsmkv import filters
from lsmkv._api import Scan, Table
from lsmkv._api.backend import in_chunks
from lsmkv._api.table import row_and_data
from lsmkv._arguments import Seconds, family_of
from lsmkv._errors import NoSuchFamilyError, UnsupportedError
from lsmkv._hbase import scanner, writes
from lsmkv._hbase.address import require_locatable
from lsmkv._hbase.cluster import Cluster
from lsmkv._hbase.connection import ReadRow
from lsmkv._hbase.delete_range import delete_range
from lsmkv._hbase.filter_encoding import OPERATORS
from lsmkv._hbase.indexes import Indexes
from lsmkv._hbase.pushdown import ONE_KEY_A_ROW, Pushdown
from lsmkv._hbase.schema import altered_table, require_intact
from lsmkv._model import Binary, Cell, CellType, Check, Mutation, Query, RegionInfo, Row, ValueCheck
from lsmkv._schema import FamilySchema, Options, TableOptions
from lsmkv._thrift import descriptors, wire2
from lsmkv.filters._plan import col_columns

_GETS_A_CALL: Final = 500
_MIRRORED: Final = {"<": ">", "<=": ">=", "=": "=", "!=": "!=", ">=": "<=", ">": "<"}


class HBaseTable(Table):
    """A table's name, and the cluster that has it."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self.name = name
        self._cluster = cluster
        self._wire_name = name.encode()
        self._durability: int = getattr(wire2.TDurability, cluster.durability.upper())
        self._indexes = Indexes(cluster, name, partial(_Unindexed, cluster))

    def _schema(self, needed: Iterable[bytes] = ()) -> dict[bytes, FamilySchema]:
        """The table's families. They are fetched again before a needed one is called missing."""
        self._cluster.pool.require_open()
        families = self._cluster.families.get(self.name)
        needed = set(needed)
        if families is None or not families.keys() >= needed:
            families = self._cluster.fetch_families(self.name)
            for family in sorted(needed - families.keys()):
                raise self._no_such_family(family)
        return families

    def _warn_of_unknown_families(self, filter: filters.Filter) -> None:
        """The server is asked only about a family that was not there when last seen."""
        self._filtered_families = frozenset(self._schema())
        super()._warn_of_unknown_families(filter)

    # Writing

    def _put_each(
        self,
        items: Iterator[Any],
        timestamp: SupportsIndex | None,
        ttl: Seconds | None,
        stored: int,
    ) -> int:
        self._cluster.require_writable()
        return super()._put_each(map(self._fitting, items), timestamp, ttl, stored)

    def _fitting(self, item: Any) -> tuple[bytes, Row]:
        """Check one item of `put_many`.

        A cell that is too large must fail as a bad item, and not take the rows of its chunk with
        it.
        """
        row, data = row_and_data(item)
        put = arguments.put_mutation(row, data, None, None)
        writes.require_fit(self._cluster.address, self.name, put.row, put.cells)
        return put.row, put.cells

    def _by_row(
        self, mutations: Sequence[Mutation], atomic: bool = False
    ) -> dict[bytes, list[Mutation]]:
        """Group the mutations by row. Raises if HBase would refuse them, or reorder them."""
        cluster = self._cluster
        cluster.require_writable()
        columns = {column for mutation in mutations for column in mutation.cells}
        families = self._schema(map(family_of, columns))
        rows: dict[bytes, list[Mutation]] = {}
        for mutation in mutations:
            writes.require_fit(cluster.address, self.name, mutation.row, mutation.cells)
            rows.setdefault(mutation.row, []).append(mutation)
        if atomic and len(rows) > 1:
            raise UnsupportedError(
                f"HBase is atomic within one row, and this batch has {len(rows)}; "
                "leave out atomic=True if each row may be applied on its own"
            )
        for together in rows.values():
            if len(together) > 1:
                writes.require_no_order(together, families)
        return rows

    def _write(
        self, mutations: Sequence[Mutation], *, atomic: bool = False, check: Check | None = None
    ) -> bool:
        cluster = self._cluster
        action = partial(self._send, self._by_row(mutations, atomic))
        if check is not None:
            test = self._value_check(check)
            try:
                self._schema([family_of(test.column)])
            except NoSuchFamilyError:
                if test is check:
                    raise
                return False  # to a filter, that is a missing column like any other
            action = partial(self._write_if, test, mutations)
        if any(m.type is CellType.PUT and m.timestamp is None for m in mutations):
            cluster.outwait_deletes(self.name)
        try:
            return self._with_entries(mutations, action)
        finally:
            if any(m.type is not CellType.PUT for m in mutations):
                cluster.note_delete(self.name)

    def _with_entries(self, mutations: Sequence[Mutation], action: Callable[[], bool]) -> bool:
        return self._indexes.write(mutations, action)

    def _send(self, rows: Mapping[bytes, Sequence[Mutation]]) -> bool:
        for method, argument, repeatable in writes.calls(rows, self._durability):
            self._cluster.write(self.name, method, self._wire_name, argument, repeatable=repeatable)
        return True

    def _bulk_load(self, mutations: Iterable[Mutation]) -> None:
        self._cluster.require_writable()
        for chunk in in_chunks(mutations):
            for part in writes.in_turn(chunk):
                self._write(part)

    def _delete_range(self, low: bytes, high: bytes) -> None:
        self._cluster.require_writable()
        delete_range(self, low, high)

    def _value_check(self, check: Check) -> ValueCheck:
        if isinstance(check, ValueCheck):
            return check
        test = check.filter
        if (
            isinstance(test, filters.SingleColumnValueFilter)
            and not isinstance(test, filters.SingleColumnValueExcludeFilter)
            and test.filter_if_missing
            and test.latest_version_only
            and isinstance(test.comparator, filters.BinaryComparator)
            and test.comparator.operand  # to a check, an empty value also means "absent"
        ):
            operand = test.comparator.operand
            return ValueCheck(check.row, test.column, operand, _MIRRORED[test.operator])
        self._cluster.refuse(
            "check a filter before a write",
            "it can compare one column with bytes that are not empty, as in col('a:x') < 'm'",
        )

    def _write_if(self, check: ValueCheck, mutations: Sequence[Mutation]) -> bool:
        family, _, qualifier = check.column.partition(b":")
        test = check.row, family, qualifier, OPERATORS[check.operator], check.expected
        action = writes.row_mutations(mutations, self._durability)
        return bool(self._change("checkAndMutate", *test, action))

    def _update(
        self, row: bytes, changes: Mapping[bytes, int | bytes], ttl_ms: int | None = None
    ) -> list[Cell]:
        self._cluster.require_writable()
        self._schema(map(family_of, changes))
        tails = {column: tail for column, tail in changes.items() if isinstance(tail, bytes)}
        if 0 < len(tails) < len(changes):
            self._cluster.refuse("increment and append in one step", "make two calls")
        writes.require_fit(self._cluster.address, self.name, row, tails)
        method, kind, entry = (
            ("append", wire2.TAppend, wire2.TColumnValue)
            if tails
            else ("increment", wire2.TIncrement, wire2.TColumnIncrement)
        )
        entries = [entry(*column.split(b":", 1), change) for column, change in changes.items()]
        request = kind(row, entries, writes.ttl_attribute(ttl_ms), self._durability)
        self._cluster.outwait_deletes(self.name)
        return self._indexes.update(row, changes, lambda: _cells(self._change(method, request)))

    def _change(self, method: str, *arguments: Any) -> Any:
        """A write that depends on what is stored, and so is never sent twice."""
        return self._cluster.write(self.name, method, self._wire_name, *arguments, repeatable=False)

    # Reading

    def _pushdown(self, query: Query, *, scan: bool, keys_only: bool = False) -> Pushdown:
        if query.raw:
            self._cluster.refuse("read raw cells", "use the HBase shell's scan with RAW => true")
        if query.family_time_ranges:
            raise UnsupportedError("on HBase, lsmkv takes one time range for all families")
        families = self._schema(query.columns or ())
        tested = () if query.filter is None else col_columns(query.filter)
        if any(family_of(column) not in families for column in tested):
            self._cluster.fetch_families(self.name)  # another client may have added it
            families = self._schema(query.columns or ())
        return Pushdown(query, families, scan=scan, keys_only=keys_only)

    def _fetch(self, rows: Sequence[bytes], query: Query) -> list[ReadRow]:
        pushdown = self._pushdown(query, scan=False)
        for row in rows:
            require_locatable(self.name, row)
        read, shared = self._cluster.read, pushdown.fields()
        if len(rows) == 1:
            found = [read(self.name, "get", self._wire_name, wire2.TGet(rows[0], **shared))]
        else:
            found = []
            for at in range(0, len(rows), _GETS_A_CALL):
                gets = [wire2.TGet(row, **shared) for row in rows[at : at + _GETS_A_CALL]]
                found += read(self.name, "getMultiple", self._wire_name, gets)
        return found if pushdown.is_final else list(map(pushdown.finish, found))

    def _get(self, rows: Sequence[bytes], query: Query) -> list[Row]:
        return list(map(_data, self._fetch(rows, query)))

    def _get_cells(self, rows: Sequence[bytes], query: Query) -> list[list[Cell]]:
        return list(map(_cells, self._fetch(rows, query)))

    def exists(self, row: Binary) -> bool:
        """Whether the row has any visible cell. Reads no MOB value."""
        require_locatable(self.name, key := arguments.row_key(row))
        request = wire2.TGet(key, filterBytes=ONE_KEY_A_ROW)
        return bool(self._cluster.read(self.name, "exists", self._wire_name, request))

    def _rows(self, query: Query, keys_only: bool = False) -> Iterator[ReadRow]:
        pushdown = self._pushdown(query, scan=True, keys_only=keys_only)
        if query.index:
            rows = self._indexes.candidates(query.index, query, self._schema())
            return scanner.look_up(self._cluster, self.name, rows, query.limit, pushdown)
        return scanner.scan(self._cluster, self.name, query, pushdown)

    def _scan(self, query: Query) -> Scan:
        return ((found.row, _data(found)) for found in self._rows(query))

    def _scan_cells(self, query: Query) -> Generator[list[Cell], None, None]:
        return (_cells(found) for found in self._rows(query))

    def _count(self, query: Query) -> int:
        return sum(1 for _ in self._rows(query, keys_only=True))

    # Schema and upkeep

    def families(self) -> dict[str, FamilySchema]:
        return {name.decode(): f for name, f in self._cluster.fetch_families(self.name).items()}

    def options(self) -> TableOptions:
        return TableOptions(**descriptors.table_options(self._cluster.describe(self.name)))

    def _attributes(self) -> Mapping[str, str]:
        return descriptors.table_attributes(self._cluster.describe(self.name))

    def _set_attributes(self, changes: Mapping[str, str | None]) -> None:
        cluster = self._cluster
        cluster.require_writable()
        descriptor = altered_table(cluster.describe(self.name), {}, [], {})
        descriptors.set_table_attributes(descriptor, changes)
        require_intact(cluster.address, descriptor)
        cluster.administer(self.name, "modifyTable", descriptor)

    def _alter(self, changes: dict[str, Options], drop: list[str], options: Options) -> None:
        cluster = self._cluster
        cluster.require_writable()
        descriptor = altered_table(cluster.describe(self.name), changes, drop, options)
        require_intact(cluster.address, descriptor)
        for name, family in self.families().items():
            ends_mob = family.is_mob and changes.get(name, {}).get("is_mob") is False
            if ends_mob and self.count(columns=name, limit=1):
                raise UnsupportedError(
                    f"without is_mob, HBase would answer with references in place of the values of "
                    f"family {name!r}; to keep new values out of MOB files, raise mob_threshold"
                )
        if drop:
            self._indexes.drop_those_on(drop)
        cluster.administer(None, "modifyTable", descriptor)
        cluster.fetch_families(self.name)

    def truncate(self, *, keep_splits: bool = True) -> None:
        cluster = self._cluster
        enabled = cluster.set_enabled(self.name, False)
        with self._indexes.truncated():
            cluster.administer(
                None, "truncateTable", descriptors.wire_name(self.name), bool(keep_splits)
            )
        cluster.set_enabled(self.name, enabled)

    def indexes(self) -> dict[str, list[bytes]]:
        self._schema()
        return {name: list(i.columns) for name, i in self._indexes.fetch().items() if i.ready}

    def _create_index(self, name: str, columns: tuple[bytes, ...]) -> None:
        self._cluster.require_writable()
        self._schema(map(family_of, columns))
        self._indexes.create(name, columns)

    def _drop_index(self, name: str) -> None:
        self._cluster.require_writable()
        self._schema()
        self._indexes.drop(name)

    def flush(self) -> None:
        self._cluster.refuse("flush a table", "HBase does by itself, or use its shell")

    def compact(self, major: bool = False) -> None:
        self._cluster.refuse("compact a table", "HBase does by itself, or use its shell")

    def split(self, at: Binary | None = None) -> None:
        self._cluster.refuse("split a region", "pass splits= to create_table, or use HBase's shell")

    def merge(self, start_a: Binary, start_b: Binary) -> None:
        self._cluster.refuse("merge regions", "use the HBase shell")

    def regions(self) -> list[RegionInfo]:
        """Thrift tells neither size nor load, so those read 0."""
        located = self._cluster.read(self.name, "getAllRegionLocations", self._wire_name)
        if not located:
            self._cluster.describe(self.name)  # which says that the table is missing
        bounds = {
            (info.startKey or b"", info.endKey or b"")  # a set, since replicas repeat them
            for info in (location.regionInfo for location in located)
            if not info.split
        }
        return [RegionInfo(start, stop, 0, 0, 0) for start, stop in sorted(bounds)]

    def stats(self) -> dict[str, Any]:
        return {"regions": len(self.regions())}


class _Unindexed(HBaseTable):
    """A table that holds an index, and so has no indexes of its own to keep up."""

    def _with_entries(self, mutations: Sequence[Mutation], action: Callable[[], bool]) -> bool:
        return action()


def _data(found: ReadRow) -> Row:
    return {cell.family + b":" + cell.qualifier: cell.value for cell in found.cells}


def _cells(found: ReadRow) -> list[Cell]:
    row = found.row
    return [Cell(row, c.family + b":" + c.qualifier, c.timestamp, c.value) for c in found.cells]
