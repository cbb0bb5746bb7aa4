"""One get or scan: a view, a read point and a time, from which it draws its rows.

A read of the newest values takes its rows from `steps`, or for given keys from `lookup`. A read of
versions, or with a filter that must see each cell, takes them from `cells`. Either way the MOB
values are read last, by `objects`, as each row is handed over.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, repeat, tee
from operator import itemgetter
from sys import maxsize
from typing import Any, Final, TypeAlias

from lsmkv._api import Scan
from lsmkv._api.backend import column_batches
from lsmkv._engine.mvcc.cells import Values
from lsmkv._engine.read import heads
from lsmkv._engine.read.cells import CellReader, as_cells, as_row
from lsmkv._engine.read.counts import counts
from lsmkv._engine.read.cursor import FIRST_STEP, Cursor, spans
from lsmkv._engine.read.lookup import Projection, choices_of, lookup, projection_of
from lsmkv._engine.read.objects import Objects
from lsmkv._engine.read.readahead import ReadAhead
from lsmkv._engine.read.rows import Rows
from lsmkv._engine.read.steps import Keys, Steps
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.heads import Head
from lsmkv._engine.state.view import Region, TableView
from lsmkv._engine.storage.store import Store
from lsmkv._model import LATEST, Cell, ColumnBatch, Query, Row
from lsmkv._schema import no_such_family
from lsmkv.filters._masks import Condition, condition_of, required, tree_of
from lsmkv.filters._run import Candidate, FilterRun

Pairs: TypeAlias = Iterator[tuple[bytes, Any]]  # rows, each with its data, which may be empty

_data_of: Final = itemgetter(1)


class Scanner:
    """Without `load`, a method leaves MOB values unread. Only keys and columns then count."""

    candidates: Iterable[Keys] | None = None  # the only rows to scan, as from an index
    on_costly_reads: Callable[[], object] | None = None  # told once, if a compaction is due
    witness: Any = None  # see `CellReader`
    head: Head | None = None  # where `scan` begins; see `skip_to_head`
    _asked: Query | None = None  # the whole query, if `scan` is to note its head
    _condition: Condition | None = None
    _by_cell = False

    def __init__(self, engine: Engine, view: TableView, point: int, query: Query) -> None:
        if query.columns or query.family_time_ranges:
            require_families(view, query)
        self._engine = engine
        self._view = view
        self._point = point
        self.query = query
        self._now = engine.clock.now()
        if query.filter is not None:
            self._condition = condition_of(query.filter, query.columns)
            self._by_cell = self._condition is None
        self.objects = Objects(view, engine.clock.now)

    # Gets

    def get(self, rows: Iterable[bytes], load: bool = True) -> list[Row]:
        if load and self._view.cold:
            unread = enumerate(self.get(rows, load=False))
            return [data for _, data in self._ahead().rows(unread, eager=True)]
        if self._by_cell:
            return [as_row(self._get_cells(row), load) for row in rows]
        rows = list(rows)
        found: list[Any] = list(self._look_up(map(self._view.locate, rows), rows))
        return list(map(self.objects.fill, found)) if load and self._view.mobs else found

    def get_cells(self, rows: Iterable[bytes]) -> list[list[Cell]]:
        if self._view.cold:
            unread = ((row, as_cells(row, self._get_cells(row), load=False)) for row in rows)
            return [cells for _, cells in self._ahead().cells(unread, eager=True)]
        return [as_cells(row, self._get_cells(row), load=True) for row in rows]

    def _get_cells(self, row: bytes) -> list[Candidate]:
        return self._cell_reader(self._filter_run()).read(self._view.locate(row), row)

    # Scans

    def scan(self, load: bool = True) -> Scan:
        if load and self._view.cold:
            return self._ahead().rows(self.scan(load=False))
        if self._by_cell:
            return self._limited(
                [((row, as_row(cells, load)) for row, cells in self._scan_cells())]
            )
        steps = self._steps()
        if self.head is not None and self.head.doubtful:
            doubtful, locate = self.head.doubtful, self._view.locate
            steps = chain(map(Keys, map(locate, doubtful), zip(doubtful)), steps)
        return self._limited(map(self._pairs, steps), load and bool(self._view.mobs))

    def skip_to_head(self) -> None:
        """Before `scan`. This narrows `query` to what is past the rows known to be garbage.

        With a filter, that must be a condition that an index serves and the scan must have a limit.
        """
        query, condition = self.query, self._condition
        if self._by_cell or query.time_range or query.family_time_ranges or self._view.cold:
            return
        if condition is None or required(condition.tree) == condition.tree:
            self._asked = query
            if self._view.heads.known:
                self.head = heads.recall(self._view, query, self._point, self._now)
                self.query = query if self.head is None else heads.rest(query, self.head)

    def scan_cells(self, load: bool = True) -> Generator[tuple[bytes, list[Cell]], None, None]:
        if load and self._view.cold:
            return self._ahead().cells(self.scan_cells(load=False))
        return self._limited([((r, as_cells(r, cells, load)) for r, cells in self._scan_cells())])

    def scan_columns(self, columns: Sequence[bytes]) -> Generator[ColumnBatch, None, None]:
        condition = self._condition
        if self._by_cell or self._view.cold or (condition and _cuts_rows(condition)):
            yield from column_batches(self.scan(), columns)
            return
        left = self._limit()
        for step in self._steps() if left else ():
            self._engine.require_open()
            if isinstance(step, Rows):
                step.drop_empty()
                step.keep(itemgetter(slice(left)))
                vectors: list[Any] = step.vectors(columns)
                if not (self._view.mobs and any(tuple in map(type, each) for each in vectors)):
                    batches: Iterable[ColumnBatch] = [ColumnBatch(step.keys, vectors)] * bool(
                        step.keys
                    )
                else:
                    batches = column_batches(self._limited([self._pairs(step)], True), columns)
            else:
                batches = column_batches(self._limited([self._pairs(step)], True, left), columns)
            for batch in batches:
                left -= len(batch.rows)
                yield batch
            if not left:
                return

    def count(self) -> int:
        query, limit, total = self.query, self._limit(), 0
        if self._by_cell or not limit:
            return sum(1 for _ in self.scan(load=False))
        named = query.columns is not None and any(query.columns.values())
        if query.filter is None and not named and self.candidates is None:
            numbers = self._counts()
        else:
            numbers = chain.from_iterable(map(self._counted, self._steps()))
        for number in numbers:
            if (total := total + number) >= limit:
                return limit
        return total

    def _counts(self) -> Iterator[int]:
        """With no condition, and whole families."""
        asked = projection_of(self._view, self.query.columns, self.query)
        windows = [choice.window(self._now, self._point) for choice in asked.choices]
        for region, low, high in spans(self._view, self.query):
            stores = [region.stores[choice.position] for choice in asked.choices]
            is_live = partial(self._is_live, region, asked)
            yield from counts(
                stores, windows, Cursor(low, high, self._first_step(), False), is_live
            )
            self._after_step(stores)

    def _is_live(self, region: Region, asked: Projection, row: bytes) -> bool:
        return bool(lookup(self._engine, region, row, asked, self._point, self._now, True))

    def _counted(self, step: Rows | Keys) -> Iterable[int]:
        if isinstance(step, Rows):
            step.drop_empty()
            return (len(step.keys),)
        return map(bool, self._look_up(repeat(step.region), step.keys, first_only=True))

    def _limit(self) -> int:
        return LATEST if self.query.limit is None else self.query.limit

    def _limited(
        self, steps: Iterable[Pairs], load: bool = False, left: int = 0
    ) -> Generator[Any, None, None]:
        """The rows that have any data, up to the limit."""
        engine, left = self._engine, left or self._limit()
        if engine.closed:
            engine.require_open()
        if not left:
            return
        pairs, dead = chain.from_iterable(steps), 0
        for first in pairs:
            if first[1]:
                break
            dead += 1
        else:
            return self._note_head(None, dead)
        if dead or self.head or self._condition:
            self._note_head(first[0], dead)
        rows: Pairs = chain((first,), islice(filter(_data_of, pairs), min(left, maxsize) - 1))
        for pair in map(self.objects.fill_pair, rows) if load else rows:
            yield pair
            if engine.closed:
                engine.require_open()

    def _note_head(self, first: bytes | None, dead: int) -> None:
        asked = self._asked
        if asked is not None and (self.head or self._condition or dead >= heads.WORTH_NOTING):
            indexed = self.candidates is not None
            heads.note(self._view, asked, self.head, first, self._point, self._now, indexed)

    # The newest values

    def _steps(self) -> Iterable[Rows | Keys]:
        return (
            self._walk().rows(self._condition, self.head is not None)
            if self.candidates is None
            else self.candidates
        )

    def _walk(self) -> Steps:
        first_step = self._first_step()
        return Steps(self._view, self.query, self._now, self._point, first_step, self._after_step)

    def _first_step(self) -> int:
        """A head begins with the rows that were last returned, which are likely to be dead now."""
        return (self.query.limit or FIRST_STEP) * (1 if self.head is None else 2)

    def _pairs(self, step: Rows | Keys) -> Pairs:
        if not isinstance(step, Rows):
            keys, again = tee(step.keys)
            return zip(keys, self._look_up(repeat(step.region), again))
        condition = self._condition
        if condition is None or not _cuts_rows(condition):
            return step.pairs()
        rows = step.keys
        lengths = condition.key_only is not None and condition.key_only.len_as_value
        blank = condition.key_only is not None and not lengths
        dicts = step.first_cells(blank) if condition.first_only else step.dicts(blank)
        return zip(rows, map(_cutter(condition), dicts) if lengths else dicts)

    def _look_up(
        self, regions: Iterable[Region], rows: Iterable[bytes], first_only: bool = False
    ) -> Iterator[Values]:
        """Each row's data, or `{}` if it fails. Untested columns are read only if it passes."""
        engine, view, point, now = self._engine, self._view, self._point, self._now
        chosen, condition = projection_of(view, self.query.columns, self.query), self._condition
        if condition is None:
            for region, row in zip(regions, rows):
                yield lookup(engine, region, row, chosen, point, now, first_only)
            return
        tested = projection_of(view, condition.by_row.columns, self.query)
        passes, fill = condition.by_row.test, self.objects.fill
        cut = _cutter(condition) if _cuts_rows(condition) else None
        first_only = first_only or condition.first_only
        for region, row in zip(regions, rows):
            values: Any = lookup(engine, region, row, tested, point, now)
            if passes(row, fill(values) if view.mobs else values):
                data = lookup(engine, region, row, chosen, point, now, first_only)
                yield data if cut is None else cut(data)
            else:
                yield {}

    # Single cells

    def keys(self, run: FilterRun | None = None, sift: bool = True) -> Iterable[Keys]:
        """The rows that a scan has to look at: those that its filter's essential families hold."""
        if self.candidates is not None:
            return self.candidates
        query, run = self.query, run or self._filter_run()
        if run is None:
            return self._walk().keys(query.columns, None, None)
        leading = {
            name: None for name in run.columns or self._view.families if run.is_essential(name)
        }
        gates = tree_of(run.gates, query.columns) if sift and not query.raw else None
        return self._walk().keys(leading, run.ranges, gates)  # type: ignore[arg-type]

    def _scan_cells(self) -> Iterator[tuple[bytes, list[Candidate]]]:
        run = self._filter_run()
        reader = self._cell_reader(run)
        for region, keys in self.keys(run, sift=self.witness is None):
            for row in keys:
                yield row, reader.read(region, row)
                if run is not None and run.done:
                    return

    def _filter_run(self) -> FilterRun | None:
        query = self.query
        if query.filter is None:
            return None
        return FilterRun(
            query.filter, reverse=query.reverse, versions=query.versions, selected=query.columns
        )

    def _cell_reader(self, run: FilterRun | None) -> CellReader:
        choices = choices_of(
            self._view, self.query.columns if run is None else run.columns, self.query
        )
        reader = CellReader(self.query, choices, run, self.objects, self._now, self._point)
        reader.witness = self.witness
        return reader

    # Beside the rows

    def _ahead(self) -> ReadAhead:
        return ReadAhead(self._view, self.objects.load, self._engine.require_open)

    def _after_step(self, stores: Sequence[Store]) -> None:
        if self._engine.closed:
            self._engine.require_open()
        for store in stores:
            if self.on_costly_reads and store.may_need_compaction():
                report, self.on_costly_reads = self.on_costly_reads, None
                report()


def require_families(view: TableView, query: Query) -> None:
    for family in chain(query.columns or (), query.family_time_ranges or ()):
        if family not in view.families:
            raise no_such_family(view.meta.name, family, view.meta.families)


def _cuts_rows(condition: Condition) -> bool:
    return condition.first_only or condition.key_only is not None


def _cutter(condition: Condition) -> Callable[[Values], Values]:
    """What KeyOnlyFilter and FirstKeyOnlyFilter leave of a row, as a new dict."""
    key_only, width = condition.key_only, 1 if condition.first_only else None
    if key_only is None:
        return lambda data: dict(islice(data.items(), width))
    if not key_only.len_as_value:
        return lambda data: dict.fromkeys(islice(data, width), b"")
    return lambda data: {
        column: (len(value) if isinstance(value, bytes) else value[2]).to_bytes(4)
        for column, value in islice(data.items(), width)
    }
