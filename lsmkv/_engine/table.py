"""A table in a folder. `put`, `put_many` and `get` begin with a shortcut for the common case."""

from bisect import bisect_right
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any, Final

from lsmkv import _arguments as arguments
from lsmkv._api import Scan, Table
from lsmkv._api.batch import size_of
from lsmkv._arguments import Columns, Data, FilterLike
from lsmkv._engine.compaction import split
from lsmkv._engine.compaction.flush import flush
from lsmkv._engine.index.planner import plan
from lsmkv._engine.index.reads import IndexScanner
from lsmkv._engine.mvcc.cells import Plain, decode_row, decode_values
from lsmkv._engine.mvcc.visibility import overlay
from lsmkv._engine.read.scanner import Scanner
from lsmkv._engine.state.engine import TableSlot
from lsmkv._engine.state.view import TableView
from lsmkv._engine.tools import stats
from lsmkv._engine.write.chunks import chunks
from lsmkv._engine.write.put_layout import layout_of
from lsmkv._errors import LimitError
from lsmkv._model import (
    LATEST,
    MAX_BATCH,
    MAX_ROW,
    MAX_VALUE,
    Binary,
    Cell,
    Check,
    Mutation,
    Query,
    RegionInfo,
    Row,
)
from lsmkv._schema import FamilySchema, Options, TableOptions, altered

if TYPE_CHECKING:
    from lsmkv._engine.database import FolderDatabase

_PAGE: Final = 256  # a scan with a limit up to this is read in one piece


class FolderTable(Table):
    def __init__(self, database: "FolderDatabase", slot: TableSlot) -> None:
        self.name = slot.name
        self._database = database
        self._slot = slot
        self._engine = database.engine
        self._cache = database.engine.cache
        self._committer = database.committer
        self._scheduler = database.scheduler

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self._database).table, (self._database, self.name)

    # Writing

    def put(
        self, row: Binary, data: Data, *, timestamp: int | None = None, ttl: float | None = None
    ) -> None:
        view = self._slot.view
        if ttl is None and type(data) is dict and view is not None:
            if type(row) is not bytes or not 0 < len(row) <= MAX_ROW:
                row = arguments.row_key(row)
            if timestamp is not None:
                timestamp = arguments.timestamp_of(timestamp)
            names = tuple(data)
            layout = view.layouts.get(names) or layout_of(view, names)
            del view  # it would pin files through an inline compaction
            if (
                layout is not None
                and (encoded := layout.encode(data)) is not None
                and len(encoded) <= MAX_VALUE
                and (
                    self._committer.put_rows(self._slot, layout, (row,), (encoded,), timestamp, 0)
                    if layout.indexed
                    else self._committer.put_row(self._slot, layout, row, encoded, timestamp)
                )
            ):
                return
        view = None
        super().put(row, data, timestamp=timestamp, ttl=ttl)

    def put_many(
        self,
        items: Iterable[tuple[Binary, Data]],
        *,
        timestamp: int | None = None,
        ttl: float | None = None,
    ) -> int:
        at, ttl_ms = arguments.timestamp_of(timestamp), arguments.ttl_ms(ttl) or 0
        self._engine.view(self._slot)
        self._engine.errors.check()
        stored = 0
        for chunk in chunks(items):
            if self._put_alike(chunk, at, ttl_ms):
                stored += len(chunk)
            else:
                stored = self._put_each(iter(chunk), timestamp, ttl, stored)
        return stored

    def _put_alike(self, chunk: Sequence[Any], timestamp: int | None, ttl_ms: int) -> bool:
        """Store rows that are all valid and share a layout. False, with nothing done, if not."""
        try:
            rows, datas = zip(*chunk, strict=True)
            if set(map(type, rows)) != {bytes}:
                rows = tuple(map(arguments.row_key, rows))
            if set(map(type, datas)) != {dict} or len(names := set(map(tuple, datas))) != 1:
                return False
            layout = layout_of(self._engine.view(self._slot), names.pop())
            encoded = layout and layout.encode_many(datas)
        except (TypeError, ValueError, LimitError):
            return False
        if not layout or not encoded or not all(rows) or max(map(len, rows)) > MAX_ROW:
            return False
        return sum(map(len, encoded)) <= MAX_VALUE and self._committer.put_rows(
            self._slot, layout, rows, encoded, timestamp, ttl_ms
        )

    def _write(
        self, mutations: Sequence[Mutation], *, atomic: bool = False, check: Check | None = None
    ) -> bool:
        if len(mutations) == 1 and (size := size_of(mutations[0])) > MAX_BATCH:
            raise LimitError(f"a put of {size:,} bytes is over the limit of {MAX_BATCH:,}")
        self._engine.require_open()  # before the lock, which a forked child may find taken
        return self._committer.write(self._slot, mutations, check)

    def _update(
        self, row: bytes, changes: Mapping[bytes, int | bytes], ttl_ms: int | None = None
    ) -> list[Cell]:
        self._engine.require_open()
        return self._committer.update(self._slot, row, changes, ttl_ms)

    # Reading

    def get(
        self,
        row: Binary,
        columns: Columns | None = None,
        *,
        time_range: tuple[int, int] | None = None,
        filter: "FilterLike | None" = None,
    ) -> Row:
        # One store needs only that the view is no older than the read point.
        point = self._engine.seq
        view = self._slot.view
        if columns is None and time_range is None and filter is None and view and view.simple:
            if type(row) is not bytes:
                row = arguments.row_key(row)
            region = view.regions[bisect_right(view.splits, row)]
            store = region.stores[0]
            data: Any = None
            if self._cache.roomy and (item := store.cached_item(row, point)) is not None:
                data = decode_values(item) if type(item) is bytes else store.overlaid(item, point)
                store.family.counters.cache_hits += 1
            if data is None:
                fragments = store.find(row, point)
                if len(fragments) == 1 and type(only := fragments[0]) is Plain:
                    data = decode_values(only.encoded)
                elif fragments or 0 < len(row) <= MAX_ROW:
                    data = overlay(fragments, None, point, 0, LATEST)
            if data is not None and not (view.mobs and tuple in map(type, data.values())):
                region.load.reads += 1
                return data  # type: ignore[no-any-return]
        return super().get(row, columns, time_range=time_range, filter=filter)

    def exists(self, row: Binary) -> bool:
        return bool(self._scanner(Query()).get([arguments.row_key(row)], load=False)[0])

    def explain(self, row: Binary | None = None, **read_arguments: Any) -> object:
        from lsmkv._engine.tools.explain import explain

        return explain(self, row, read_arguments)

    def _read_point(self) -> tuple[TableView, int]:
        while True:
            # If a flush came between, the point would hide only part of a batch that it divided.
            view, point = self._slot.view, self._engine.seq
            if view is None:
                raise self._engine.gone(self._slot)
            if view is self._slot.view:
                return view, point

    def _scanner(self, query: Query, at: tuple[TableView, int] | None = None) -> Scanner:
        view, point = at or self._read_point()
        if query.columns or query.family_time_ranges:
            for family in chain(query.columns or (), query.family_time_ranges or ()):
                if family not in view.families:
                    raise self._no_such_family(family)
        return Scanner(self._engine, view, point, query)

    def _range_scanner(self, query: Query, at: tuple[TableView, int] | None = None) -> Scanner:
        """For a scan, which unlike a get may go through an index."""
        view, point = at = at or self._read_point()
        scanner = self._scanner(query, at)
        scanner.on_dead_rows = self._scheduler.dead_rows_found
        if view.indexes or query.index:
            route, _, best, cost = plan(view, query)
            if best:
                self._database.indexer.note_read(best, cost)
            if route:
                return IndexScanner(self._engine, view, point, query, route)
        return scanner

    def _get(self, rows: Sequence[bytes], query: Query) -> list[Row]:
        return self._scanner(query).get(rows)

    def _get_cells(self, rows: Sequence[bytes], query: Query) -> list[list[Cell]]:
        return self._scanner(query).get_cells(rows)

    def _scan(self, query: Query) -> Scan:
        view, point = self._read_point()
        narrowed = query.columns or query.time_range or query.family_time_ranges or query.index
        plain = view.simple and not (narrowed or view.mobs) and query.filter is None
        if plain and not query.reverse and 0 < (query.limit or 0) <= _PAGE:
            return self._page(view, point, query)
        return self._range_scanner(query, (view, point)).scan()

    def _page(self, view: TableView, point: int, query: Query) -> Scan:
        """A short scan, for as long as its rows are simple and in one region."""
        engine, low, high, limit = self._engine, query.low, query.high, query.limit or 0
        engine.require_open()
        region = view.regions[bisect_right(view.splits, low)]
        region.load.reads += 1
        (store,) = region.stores
        last_region = not region.stop or b"" < high <= region.stop
        done = 0
        for row, item in zip(*store.first(low, high if last_region else region.stop, point, limit)):
            data: Any = decode_row(item) if type(item) is bytes else store.overlaid(item, point)
            if not data or engine.closed:
                query.low = row
                break
            yield row, data
            done += 1
        else:
            if done == limit or last_region:
                return
            query.low = region.stop
        query.limit = limit - done
        yield from self._range_scanner(query, (view, point)).scan()

    def _scan_cells(self, query: Query) -> Generator[list[Cell], None, None]:
        return (cells for _, cells in self._range_scanner(query).scan_cells())

    def _scan_keys(self, query: Query) -> Scan:
        return self._range_scanner(query).scan(load=False)

    def _count(self, query: Query) -> int:
        return sum(1 for _ in self._scan_keys(query))

    # Schema and upkeep

    def families(self) -> dict[str, FamilySchema]:
        families = self._engine.table_meta(self._slot).families
        return {name: meta.schema for name, meta in families.items()}

    def options(self) -> TableOptions:
        return self._engine.table_meta(self._slot).options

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
        indexes = self._engine.view(self._slot).indexes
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

    def flush(self) -> None:
        with self._upkeep():
            self._flush("asked for")

    def _flush(self, reason: str) -> None:
        ids = self._engine.view(self._slot).family_ids()
        flush(self._engine, reason, lambda store: store.family.id in ids)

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

    def move_cold(self, older_than: float = 0) -> None:
        with self._upkeep():
            self._scheduler.maintenance.cold.move(self._slot, older_than)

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
