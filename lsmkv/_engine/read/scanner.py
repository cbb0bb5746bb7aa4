"""The read path: one view and one read point, from which a get or a scan draws its rows.

There are three gears, each equal in its answers to the one below it:

1. A row that one source holds as one put is decoded straight into the caller's dict.
2. A row that is several puts in time order is those maps, overlaid.
3. Anything else is taken apart into cells, for `visibility` and the filter to judge.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from itertools import islice, repeat
from operator import length_hint
from typing import Any, Final, TypeAlias, TypeVar, cast

from lsmkv._api import Scan
from lsmkv._arguments import lowest_end
from lsmkv._engine.mvcc import visibility
from lsmkv._engine.mvcc.cells import (
    TYPE_OF,
    Columns,
    Fragment,
    MobRef,
    Plain,
    Value,
    Values,
    Versions,
    decode_row,
    decode_values,
    history_of,
    pick,
)
from lsmkv._engine.mvcc.visibility import Window, Witness
from lsmkv._engine.read.readahead import ReadAhead
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.view import Region, TableView
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.merge import Run, align
from lsmkv._engine.storage.store import Family, Store
from lsmkv._model import ALL_VERSIONS, LATEST, Cell, Query, Row, Selection
from lsmkv._schema import FOREVER
from lsmkv.filters._run import Candidate, FilterRun, RowTest, required_comparisons, row_test

T = TypeVar("T")

# What a scan already knows of some rows: family's position -> row -> its item in `Store.runs`.
Known: TypeAlias = dict[int, dict[bytes, Any]]

_NOTHING_KNOWN: Final[Known] = {}


class MobValue:
    """A value that is read only if someone asks for it."""

    __slots__ = ("load", "ref", "size")

    def __init__(self, load: Callable[[], bytes], ref: MobRef) -> None:
        self.load, self.ref, self.size = load, ref, ref[2]


class Scanner:
    """One read. Its query names only families that the view has."""

    __slots__ = ("_engine", "_now", "_point", "_query", "_view", "on_dead_rows", "witness")

    def __init__(self, engine: Engine, view: TableView, point: int, query: Query) -> None:
        self._engine = engine
        self._view = view
        self._point = point
        self._query = query
        self._now = engine.clock.now()
        self.witness: Callable[[bytes], Witness] | None = None  # by row
        self.on_dead_rows: Callable[[], object] | None = None  # scans only

    # Gets and scans

    def get(self, rows: Iterable[bytes], load: bool = True) -> list[Row]:
        """With `load=False`, MOB values are left unread and only the keys mean anything."""
        if self._view.cold and load:
            unread = enumerate(self.get(rows, load=False))
            return [data for _, data in self._ahead().rows(unread, eager=True)]
        if self._query.filter is None or (test := self._row_test()) is not None:
            read = self._row_reader(None if self._query.filter is None else test, load)
            return [read(self._locate(row), row, _NOTHING_KNOWN) for row in rows]
        return [_as_row(self._get_cells(row), load) for row in rows]

    def get_cells(self, rows: Iterable[bytes]) -> list[list[Cell]]:
        if self._view.cold:
            unread = ((row, _as_cells(row, self._get_cells(row), load=False)) for row in rows)
            return [cells for _, cells in self._ahead().cells(unread, eager=True)]
        return [_as_cells(row, self._get_cells(row), load=True) for row in rows]

    def scan(self, load: bool = True) -> Scan:
        query, view = self._query, self._view
        if view.cold and load:
            return self._ahead().rows(self.scan(load=False))
        if query.filter is None:
            narrowed = query.columns or query.time_range or query.family_time_ranges
            if view.simple and not (narrowed or view.mobs or self.witness):
                return self._scan_simple()
            return self._scan(self._row_reader(None, load), query.columns)
        if (test := self._row_test()) is not None:
            return self._scan(self._row_reader(test, load), self._leading(), test.ranges)
        return self._scan_filtered(lambda row, cells: _as_row(cells, load))

    def scan_cells(self) -> Generator[tuple[bytes, list[Cell]], None, None]:
        shape = partial(_as_cells, load=not self._view.cold)
        if self._query.filter is not None:
            rows = self._scan_filtered(shape)
        else:
            rows = self._scan(
                lambda region, row, _: shape(row, self._cells(region, row, None)),
                self._query.columns,
            )
        return self._ahead().cells(rows) if self._view.cold else rows

    def _ahead(self) -> ReadAhead:
        return ReadAhead(self._view, self._load, self._engine.require_open)

    def _scan_simple(self) -> Scan:
        """`_scan` for one family with nothing to select, expire or load."""
        query = self._query
        left = LATEST if query.limit is None else query.limit
        rows: list[bytes] = []
        with self._engine.open_run(rows):
            for region, low, high in self._spans(query.low, query.high) if left else ():
                (store,) = region.stores
                for keys, entries in store.runs(low, high, query.reverse, self._point, 128):
                    if query.reverse:
                        keys, entries = keys[::-1], entries[::-1]
                    rows[:] = keys
                    self._engine.require_open()
                    done = 0
                    if len(rows) < left:  # decode in C, up to the first entry that is not plain
                        remaining = iter(rows)
                        try:
                            yield from zip(remaining, map(decode_row, entries))
                            done = len(rows)
                        except TypeError:  # cheaper than looking at each entry's type first
                            done = len(rows) - length_hint(remaining) - bool(rows)
                            if rows and type(entries[done]) is bytes:
                                raise  # it was thrown in at the yield
                    left -= done
                    for row, entry in zip(islice(rows, done, None), entries[done:]):
                        if data := self._values(store, row, None, entry):
                            yield row, cast(Row, data)
                            left -= 1
                            if not left:
                                return self._report_waste(store)
                    self._engine.require_open()
                    self._report_waste(store)
        return None

    def _scan_filtered(
        self, shape: Callable[[bytes, list[Candidate]], T]
    ) -> Generator[tuple[bytes, T], None, None]:
        run = self._filter_run()
        return self._scan(
            lambda region, row, _: shape(row, self._cells(region, row, run)),
            self._leading(run),
            run.ranges,
            run,
        )

    def _scan(
        self,
        read: Callable[[Region, bytes, Known], T],
        leading: Selection | None,
        ranges: list[tuple[bytes, bytes]] | None = None,
        run: FilterRun | None = None,
    ) -> Generator[tuple[bytes, T], None, None]:
        """`read` each row that the `leading` families have in the `ranges`."""
        left = LATEST if self._query.limit is None else self._query.limit
        for region, rows, known in self._candidates(leading, ranges) if left else ():
            for row in rows:
                self._engine.require_open()
                if result := read(region, row, known):
                    yield row, result
                    left -= 1
                if not left or (run is not None and run.done):
                    return

    # Finding rows

    def _locate(self, row: bytes) -> Region:
        region = self._view.region_of(row)
        region.load.reads += 1
        return region

    def _spans(self, low: bytes, high: bytes) -> Iterator[tuple[Region, bytes, bytes]]:
        """Each region that the range touches, in the scan's order, with its part of the range."""
        if high and low >= high:
            return
        splits = self._view.splits
        first = bisect_right(splits, low)
        last = bisect_left(splits, high, first) if high else len(splits)
        for at in range(last, first - 1, -1) if self._query.reverse else range(first, last + 1):
            region = self._view.regions[at]
            region.load.reads += 1
            self._engine.require_open()
            yield region, low if at == first else region.start, high if at == last else region.stop

    def _candidates(
        self, leading: Selection | None, ranges: list[tuple[bytes, bytes]] | None
    ) -> Iterator[tuple[Region, Iterable[bytes], Known]]:
        query = self._query
        families = [family for family, _ in self._chosen(leading)]
        ranges = [(b"", b"")] if ranges is None else ranges
        for start, stop in reversed(ranges) if query.reverse else ranges:
            bounds = max(start, query.low), lowest_end(stop, query.high)
            for region, low, high in self._spans(*bounds):
                stores = [region.stores[family.position] for family in families]
                sources = [self._runs(store, low, high) for store in stores]
                for pieces in align(sources, query.reverse):
                    known: Known = {family.position: {} for family in families}
                    for at, (rows, items) in pieces.items():
                        known[families[at].position] = dict(zip(rows, items))
                    yield region, sorted(set().union(*known.values()), reverse=query.reverse), known
                    for store in stores:
                        self._report_waste(store)

    def _runs(self, store: Store, low: bytes, high: bytes) -> Iterator[Run[Any]]:
        query = self._query
        oldest, newest = self._span_of(store.family)
        store = self._narrowed(store)
        runs = store.runs(low, high, query.reverse, self._point, min(query.limit or 128, 128))
        if (oldest, newest) == (0, LATEST) or (
            not store.is_dirty
            and all(oldest <= f.meta.oldest and f.meta.newest < newest for f in store.files)
        ):
            return runs
        # An entry does not say when it was written, so each row has to be looked up.
        return ((rows, list(repeat(None, len(rows)))) for rows, _ in runs)

    def _report_waste(self, store: Store) -> None:
        if store.dead_rows.count and self.on_dead_rows is not None and store.has_many_dead_rows:
            report, self.on_dead_rows = self.on_dead_rows, None
            report()

    # The newest values of one row

    def _row_reader(self, test: RowTest | None, load: bool) -> Callable[..., Row]:
        chosen = self._chosen(self._query.columns)
        tested = [] if test is None else self._chosen(test.columns)

        def gather(
            families: list[tuple[Family, Columns]], region: Region, row: bytes, known: Known
        ) -> Row:
            data: Values = {}
            for family, columns in families:
                entries = known.get(family.position)
                if entries is not None and row not in entries:
                    continue
                entry = None if entries is None else entries[row]
                values = self._values(region.stores[family.position], row, columns, entry)
                if self._view.mobs and (load or families is tested):
                    for column, value in values.items():
                        if not isinstance(value, bytes):
                            values[column] = self._load(family, value)
                if data:
                    data.update(values)
                else:
                    data = values
            return cast(Row, data)

        def read(region: Region, row: bytes, known: Known) -> Row:
            if test is not None and not test.test(row, gather(tested, region, row, known)):
                return {}
            return gather(chosen, region, row, known)

        return read

    def _values(self, store: Store, row: bytes, columns: Columns, entry: object) -> Values:
        """`entry` is what `Store.runs` gave for the row, if anything."""
        if self.witness is None:
            if isinstance(entry, bytes):
                return pick(decode_values(entry), columns)
            if entry is not None and columns is None:
                values = store.overlaid(entry, self._point)
                if values is not None:
                    return values
        fragments = self._narrowed(store).find(row, self._point)
        if self.witness is None:
            low, high = self._span_of(store.family)
            values = visibility.overlay(fragments, columns, self._point, low, high)
            if values is not None:
                return values
        versions = self.visible(store, row, fragments, columns, 1)
        return {column: cells[0][5] for column, cells in versions.items()}

    def _load(self, family: Family, ref: MobRef) -> bytes:
        stored = self._view.mobs[ref[0]]
        stored.used_at = self._now
        return mob.load(stored, ref, family.counters)

    # The cells of one row

    def _get_cells(self, row: bytes) -> list[Candidate]:
        run = None if self._query.filter is None else self._filter_run()
        return self._cells(self._locate(row), row, run)

    def _cells(self, region: Region, row: bytes, run: FilterRun | None) -> list[Candidate]:
        if run is None:
            read = partial(self._family_cells, region, row, self._query.columns, False)
            return [
                cell for name in self._query.columns or self._view.families for cell in read(name)
            ]
        read = partial(self._family_cells, region, row, run.columns, True)
        return run.judge(row, list(run.columns or self._view.families), read)

    def _family_cells(
        self, region: Region, row: bytes, chosen: Selection | None, filtered: bool, name: bytes
    ) -> list[Candidate]:
        family = self._view.families.get(name)
        if family is None:
            return []
        store = region.stores[family.position]
        columns = None if chosen is None else chosen[name]
        fragments = self._narrowed(store).find(row, self._point)
        if not fragments:
            return []
        # A filter sees every version, and counts for itself those that it lets through.
        count = ALL_VERSIONS if filtered else self._query.versions
        if self._query.raw:
            history = history_of(fragments, columns, self._point)
            window = Window(self._now, *self._time_range(family), count)
            versions = visibility.raw(history, name + b":", window, count_markers=filtered)
        else:
            versions = self.visible(store, row, fragments, columns, count)
        return [
            Candidate(column, timestamp, TYPE_OF[kind], ttl or None, self.lazy(family, value))
            for column, cells in versions.items()
            for timestamp, kind, _, _, ttl, value in cells
        ]

    def visible(
        self, store: Store, row: bytes, fragments: list[Fragment], columns: Columns, count: int
    ) -> Versions:
        schema = store.family.schema
        low, high = self._time_range(store.family)
        witness = None if self.witness is None else self.witness(row)
        history = history_of(fragments, columns, self._point)
        # A row that never had the named columns is not dead, and no compaction would remove it.
        may_be_waste = not columns or (self.on_dead_rows is not None and bool(history))
        versions = visibility.visible(
            history,
            schema,
            Window(self._now, low, high, count, witness),
            named=columns is not None,
            simple=all(isinstance(f, Plain) or f.simple for f in fragments),
        )
        if may_be_waste and not (versions or low or schema.keep_deleted_cells) and high == LATEST:
            store.dead_rows.count += 1
        return versions

    def lazy(self, family: Family, value: Value) -> bytes | MobValue:
        if isinstance(value, bytes):
            return value
        return MobValue(partial(self._load, family, value), value)

    # What the query asks of each family

    def _chosen(self, selection: Selection | None) -> list[tuple[Family, Columns]]:
        """A filter may test a family that the table lacks; its columns are just missing."""
        families = self._view.families
        if selection is None:
            return [(family, None) for family in families.values()]
        return [(families[name], names) for name, names in selection.items() if name in families]

    def _time_range(self, family: Family) -> tuple[int, int]:
        own = self._query.family_time_ranges
        return (own and own.get(family.name)) or self._query.time_range or (0, LATEST)

    def _span_of(self, family: Family) -> tuple[int, int]:
        """The timestamps that are in the time range and have not expired."""
        low, high = self._time_range(family)
        if family.schema.ttl != FOREVER:
            low = max(low, visibility.expired_before(family.schema, self._now))
        return low, high

    def _narrowed(self, store: Store) -> Store:
        if self._query.time_range is None and self._query.family_time_ranges is None:
            return store
        return store.within(*self._time_range(store.family))

    def _row_test(self) -> RowTest | None:
        return row_test(cast(Any, self._query.filter), self._query.columns)

    def _filter_run(self) -> FilterRun:
        query = self._query
        return FilterRun(
            cast(Any, query.filter),
            reverse=query.reverse,
            versions=query.versions,
            selected=query.columns,
        )

    def _leading(self, run: FilterRun | None = None) -> Selection:
        """The families that a passing row must be in. The others are read only for such rows."""
        query = self._query
        if not query.raw:
            for column, _, _ in required_comparisons(cast(Any, query.filter), query.columns):
                return {column.partition(b":")[0]: None}
        run = run or self._filter_run()
        return {name: None for name in run.columns or self._view.families if run.is_essential(name)}


def _as_row(cells: list[Candidate], load: bool) -> Row:
    return {cell.column: cell.value if load else cast(bytes, cell.stored) for cell in cells}


def _as_cells(row: bytes, cells: list[Candidate], load: bool) -> list[Cell]:
    return [
        Cell(
            row,
            cell.column,
            cell.timestamp,
            cell.value if load else cast(bytes, cell.stored),
            cell.type,
            cell.ttl_ms / 1000 if cell.ttl_ms else None,
        )
        for cell in cells
    ]
