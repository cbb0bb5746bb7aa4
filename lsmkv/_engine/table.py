"""A table in a folder. Its writes go to `write.committer`, and its reads to `read.scanner`."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from io import BufferedReader, BytesIO
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, BinaryIO, SupportsIndex, Unpack, cast

from lsmkv import _arguments as arguments
from lsmkv._api import Scan, Table
from lsmkv._arguments import Columns, Data, FilterLike, ReadArguments, Seconds, TimeRange
from lsmkv._engine.background.deallocator import Deallocator
from lsmkv._engine.bulk.load import Loader
from lsmkv._engine.bulk.mutations import encoded, encoded_columns
from lsmkv._engine.compaction import split
from lsmkv._engine.compaction.flush import flush
from lsmkv._engine.compaction.range_delete import delete_range
from lsmkv._engine.index.planner import can_use_index, plan
from lsmkv._engine.index.reads import indexed_rows
from lsmkv._engine.index.stored import keys_in
from lsmkv._engine.mvcc.cells import DELETE_FAMILY, PUT, Value, memory_of
from lsmkv._engine.read.lookup import Projection, lookup, projection_of
from lsmkv._engine.read.objects import Objects
from lsmkv._engine.read.scanner import Scanner, require_families
from lsmkv._engine.read.value_file import ValueFile, mob_file, newest_value
from lsmkv._engine.state.engine import TableSlot
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.hfile.long_values import LONG, LongValue
from lsmkv._engine.tools import stats
from lsmkv._engine.write.chunks import chunks
from lsmkv._engine.write.edits import write_of
from lsmkv._engine.write.plans import Plan, Write, plan_of
from lsmkv._model import (
    MAX_ROW,
    Binary,
    Cell,
    Check,
    ColumnBatch,
    ColumnMutation,
    Mutation,
    Query,
    RegionInfo,
    Row,
)
from lsmkv._schema import FamilySchema, Options, TableOptions, altered, no_such_index

if TYPE_CHECKING:
    from lsmkv._engine.database import FolderDatabase


class FolderTable(Table):
    _causes_upkeep = True  # its scans may set off a compaction or an index build
    _plans_indexes = True

    def __init__(self, database: "FolderDatabase", slot: TableSlot) -> None:
        self.name = slot.name
        self._database = database
        self._slot = slot
        self._engine = database.engine
        self._committer = database.committer
        self._loader: Loader = database.loader
        self._scheduler = database.scheduler

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self._database).table, (self._database, self.name)

    # Writing

    def put(
        self,
        row: Binary,
        data: Data,
        *,
        timestamp: SupportsIndex | None = None,
        ttl: Seconds | None = None,
    ) -> None:
        if type(data) is not dict:
            data = arguments.put_mutation(row, data, None, None).cells
        if type(row) is not bytes or not 0 < len(row) <= MAX_ROW:
            row = arguments.row_key(row)
        view = self._slot.view or self._engine.view(self._slot)
        plan = plan_of(view, tuple(data), PUT, 0 if ttl is None else arguments.ttl_ms(ttl) or 0)
        del view  # it would pin files while the write waits for room
        if timestamp is not None:
            timestamp = arguments.timestamp_of(timestamp)
        self._committer.write(self._slot, (plan.put(row, data, timestamp),))

    def put_many(
        self,
        items: Iterable[tuple[Binary, Data]],
        *,
        timestamp: SupportsIndex | None = None,
        ttl: Seconds | None = None,
    ) -> int:
        at, ttl_ms = arguments.timestamp_of(timestamp), arguments.ttl_ms(ttl) or 0
        self._committer.admit()  # before an item is taken from the caller
        stored, budget = 0, self._engine.settings.memstore_size
        for writes in chunks(items, lambda names: self._plan(names, PUT, ttl_ms), at, budget):
            self._committer.write(self._slot, writes)
            for write in writes:
                stored += len(write.rows)
        if not stored:  # no items are refused wherever any would be
            self._committer.write(self._slot, ())
        return stored

    def bulk_load(self, items: Iterable[tuple[Binary, Data]]) -> int:
        plan, budget = partial(self._plan, kind=PUT, ttl=0), self._engine.settings.memstore_size
        return self._load(chunks(items, plan, None, budget, lambda error, _: error))

    def _bulk_load(self, mutations: Iterable[Mutation]) -> None:
        self._load(encoded(mutations, self._plan))

    def _bulk_load_columns(self, mutations: Iterable[ColumnMutation]) -> None:
        self._load(encoded_columns(mutations, self._plan))

    def _load(self, writes: Iterable[Sequence[Write]]) -> int:
        with self._upkeep():
            try:
                return self._loader.load(self._slot, writes)
            except BaseException:
                self._scheduler.sweep()
                raise

    def delete(
        self, row: Binary, columns: Columns | None = None, *, timestamp: SupportsIndex | None = None
    ) -> None:
        if columns is not None:
            return super().delete(row, columns, timestamp=timestamp)
        key, plan = arguments.row_key(row), self._plan((), DELETE_FAMILY, 0)
        at = None if timestamp is None else arguments.timestamp_of(timestamp)
        self._committer.write(self._slot, (plan.markers(key, at),))
        return None

    def _plan(self, names: tuple[Any, ...], kind: int, ttl: int) -> Plan:
        return plan_of(self._slot.view or self._engine.view(self._slot), names, kind, ttl)

    def _write(
        self, mutations: Sequence[Mutation], *, atomic: bool = False, check: Check | None = None
    ) -> bool:
        writes = [write_of(self._engine.view(self._slot), mutation) for mutation in mutations]
        return self._committer.write(self._slot, writes, check)

    def _update(
        self, row: bytes, changes: Mapping[bytes, int | bytes], ttl_ms: int | None = None
    ) -> list[Cell]:
        return self._committer.update(self._slot, row, changes, ttl_ms)

    # Reading

    def get(
        self,
        row: Binary,
        columns: Columns | None = None,
        *,
        time_range: TimeRange | None = None,
        filter: "FilterLike | None" = None,
    ) -> Row:
        """With no filter or time range this is one `lookup`, as it is in `Scanner.get`."""
        view, point = self._read_point()
        if time_range is not None or filter is not None or view.cold:
            return super().get(row, columns, time_range=time_range, filter=filter)
        if type(row) is not bytes or not 0 < len(row) <= MAX_ROW:
            row = arguments.row_key(row)
        asked = (columns is None and view.plans.get(Projection)) or _projection(view, columns)
        data: Any = lookup(self._engine, view.locate(row), row, asked, point)
        return Objects(view, self._engine.clock.now).fill(data) if view.mobs else data

    def exists(self, row: Binary) -> bool:
        (view, point), key = self._read_point(), arguments.row_key(row)
        region, asked = view.locate(key), _projection(view, None)
        return bool(lookup(self._engine, region, key, asked, point, None, True))

    def explain(self, row: Binary | None = None, **read_arguments: Unpack[ReadArguments]) -> object:
        from lsmkv._engine.tools.explain import explain

        return explain(self._engine, *self._read_point(), row, dict(read_arguments))

    def _open_value(self, row: bytes, column: bytes) -> BinaryIO | None:
        (view, point), engine = self._read_point(), self._engine
        asked, region = _projection(view, column), view.locate(row)
        (choice,) = asked.choices
        value: Value | LongValue | None
        if choice.family.schema.is_mob and choice.family.schema.mob_threshold < LONG:
            value = lookup(engine, region, row, asked, point).get(column)  # no long one is inline
        else:
            window = choice.window(engine.clock.now(), point)
            value = newest_value(region.stores[choice.position], row, column, window)
        if isinstance(value, LongValue):
            return cast(BinaryIO, ValueFile(value.size, value.read, engine.require_open))
        if not isinstance(value, tuple):
            return None if value is None else BufferedReader(BytesIO(value))
        stored = view.mobs[value[0]]
        stored.used_at = engine.clock.now()
        return cast(BinaryIO, mob_file(stored, value, choice.family.counters, engine.require_open))

    def _read_point(self) -> tuple[TableView, int]:
        while True:
            # If a flush came between, the point would hide only part of a batch that it divided.
            view, point = self._slot.view, self._engine.seq
            if view is None:
                raise self._engine.gone(self._slot)
            if view is self._slot.view:
                return view, point

    def _scanner(self, query: Query) -> Scanner:
        view, point = self._read_point()
        return Scanner(self._engine, view, point, query)

    def _range_scanner(self, query: Query, from_head: bool = False) -> Scanner:
        """For a scan, which unlike a get may go through an index."""
        view, point = self._read_point()
        scanner = Scanner(self._engine, view, point, query)
        if self._causes_upkeep:
            scanner.on_costly_reads = self._scheduler.reads_are_costly
        if query.filter is None and not query.index:
            if from_head:
                scanner.skip_to_head()
        elif view.indexes or query.index:
            if from_head and query.limit and can_use_index(view, query):
                scanner.skip_to_head()
                if scanner.head and scanner.head.unplanned and not query.index:
                    return scanner
            route, _, best, cost = plan(view, scanner.query)
            if best and self._causes_upkeep:
                self._database.indexer.note_read(best, cost)
            if route:
                scanner.candidates = indexed_rows(self._engine, view, route, query)
        return scanner

    def _get(self, rows: Sequence[bytes], query: Query) -> list[Row]:
        return self._scanner(query).get(rows)

    def _get_cells(self, rows: Sequence[bytes], query: Query) -> list[list[Cell]]:
        return self._scanner(query).get_cells(rows)

    def _scan(self, query: Query) -> Scan:
        return self._range_scanner(query, from_head=True).scan()

    def _scan_cells(self, query: Query) -> Generator[list[Cell], None, None]:
        return (cells for _, cells in self._range_scanner(query).scan_cells())

    def _scan_columns(
        self, query: Query, columns: Sequence[bytes]
    ) -> Generator[ColumnBatch, None, None]:
        return self._range_scanner(query).scan_columns(columns)

    def _scan_keys(self, query: Query) -> Scan:
        return self._range_scanner(query).scan(load=False)

    def _count(self, query: Query) -> int:
        return self._range_scanner(query).count()

    def _index_choice(self, query: Query) -> tuple[str | None, str]:
        route, reason, *_ = plan(self._read_point()[0], query)
        return route.index.name if route else None, reason

    def _index_entries(
        self, name: str, low: bytes, high: bytes, reverse: bool, limit: int
    ) -> list[bytes]:
        view = self._read_point()[0]
        for index in view.indexes:
            if index.name == name and index.ready:
                keys = chain.from_iterable(keys_in(index.store, low, high, reverse))
                return list(islice(keys, limit))
        raise no_such_index(self.name, name, list(self.indexes()))

    # Schema and upkeep

    def families(self) -> dict[str, FamilySchema]:
        families = self._engine.table_meta(self._slot).families
        return {name: meta.schema for name, meta in families.items()}

    def options(self) -> TableOptions:
        return self._engine.table_meta(self._slot).options

    def _require_current(self) -> None:
        self._engine.table_meta(self._slot)

    def _attributes(self) -> Mapping[str, str]:
        return self._read_point()[0].meta.attributes

    def _set_attributes(self, changes: Mapping[str, str | None]) -> None:
        with self._upkeep():
            self._database.catalog.set_attributes(self._slot, changes)

    def _alter(self, changes: dict[str, Options], drop: list[str], options: Options) -> None:
        with self._upkeep():
            altered(self.families(), changes, drop)  # a refused change flushes nothing
            self._flush("before an alter")  # as in HBase, so the old options apply to old writes
            self._database.catalog.alter(self._slot, changes, drop, options)

    def indexes(self) -> dict[str, list[bytes]]:
        indexes = self._read_point()[0].indexes
        return {index.name: list(index.columns) for index in indexes if index.ready}

    def _create_index(self, name: str, columns: tuple[bytes, ...]) -> None:
        with self._upkeep():
            self._database.indexer.create(self._slot, name, columns)

    def _drop_index(self, name: str) -> None:
        with self._upkeep():
            self._database.catalog.drop_index(self._slot, name)

    def truncate(self, *, keep_splits: bool = True) -> None:
        with self._upkeep():
            self._database.catalog.truncate(self._slot, keep_splits)

    def _delete_range(self, low: bytes, high: bytes) -> None:
        with self._upkeep():
            delete_range(self._engine, self._slot, low, high)

    def flush(self) -> None:
        with self._upkeep():
            self._flush("asked for")

    def _flush(self, reason: str) -> None:
        ids, deallocator = self._engine.view(self._slot).family_ids(), Deallocator()
        with self._engine.lock:
            deallocator.keep_all(store for _, store in self._engine.views.dirty_stores())
        flush(self._engine, reason, lambda store: store.family.id in ids)
        deallocator.free()

    def compact(self, major: bool = False) -> None:
        maintenance = self._scheduler.maintenance
        with self._upkeep():
            (maintenance.compact_major if major else maintenance.compact)(self._slot)
            if major:
                self._database.indexer.rebuild(self._slot)

    def split(self, at: Binary | None = None) -> None:
        with self._upkeep(), self._engine.flush_lock:
            if at is None:
                self._flush("before a split")
                points = list(map(split.middle_row, self._engine.view(self._slot).regions))
            else:
                points = [arguments.row_key(at)]
            for point in points:
                if point is not None:
                    split.split(self._engine, self._slot, point, "asked for")

    def merge(self, start_a: Binary, start_b: Binary) -> None:
        starts = [arguments.to_bytes(start, "a region's start") for start in (start_a, start_b)]
        with self._upkeep():
            split.merge(self._engine, self._slot, *starts)

    def move_cold(self, older_than: Seconds = 0) -> None:
        seconds = arguments.seconds_of("older_than", older_than)
        with self._upkeep():
            self._scheduler.maintenance.cold.move(self._slot, seconds)

    @contextmanager
    def _upkeep(self) -> Iterator[None]:
        self._engine.view(self._slot)
        self._engine.begin()
        yield
        self._scheduler.changed()

    def regions(self) -> list[RegionInfo]:
        return list(map(stats.region_info, self._engine.view(self._slot).regions))

    def stats(self) -> dict[str, Any]:
        state = self._scheduler.maintenance.compactor.state(self._slot.id)
        return stats.table_stats(self._engine.view(self._slot)) | {"compaction_state": state}


class UncountedTable(FolderTable):
    """A handle whose reads count for nothing: not in the statistics, nor toward any upkeep."""

    _causes_upkeep = False

    def _read_point(self) -> tuple[TableView, int]:
        from lsmkv._engine.tools.explain.trace import traced

        view, point = super()._read_point()
        return traced(view), point


def _projection(view: TableView, columns: Columns | None) -> Projection:
    """What a get of these columns asks of a row."""
    names = tuple(columns) if type(columns) is list else columns
    key: Any = Projection if columns is None else (Projection, names)
    try:
        asked: Projection | None = view.plans.get(key)
    except (TypeError, ValueError):  # it cannot be a key; a memoryview raises the second
        key = asked = None
    if asked is None:
        query = arguments.get_query(columns, None, None)
        require_families(view, query)
        asked = projection_of(view, query.columns, query)
        if key and isinstance(names, tuple | str | bytes | None):
            size = sum(memory_of(choice.columns or ()) for choice in asked.choices)
            view.plans.remember(key, asked, 2 * size)
    return asked
