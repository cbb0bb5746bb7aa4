"""A scan through an index: an ordinary scan that is shown only the rows that entries name.

A table's view holds its indexes' views, so entries and rows come from one snapshot.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from lsmkv._api import Scan
from lsmkv._engine.index.planner import Route
from lsmkv._engine.mvcc.cells import Columns, Plain, Values, decode_values, pick
from lsmkv._engine.read.scanner import Known, Scanner
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.view import Region, TableView
from lsmkv._engine.storage.store import Family, Store
from lsmkv._index.order import candidates
from lsmkv._index.spans import Span
from lsmkv._model import LATEST, Query, Selection
from lsmkv.filters._plan import RowTest, is_selected, widen


class IndexScanner(Scanner):
    __slots__ = ("_route",)

    def __init__(
        self, engine: Engine, view: TableView, point: int, query: Query, route: Route
    ) -> None:
        super().__init__(engine, view, point, query)
        self._route = route

    def scan(self, load: bool = True) -> Scan:
        view = self._view
        test = None if self.witness or (view.cold and load) else self._row_test()
        if test is not None and len(test.columns) == 1:
            (name,) = test.columns
            if not any(mob.family.encode() == name for mob in view.meta.mobs.values()):
                return self._scan_tested(test, view.families[name], load)
        return super().scan(load)

    def _scan_tested(self, test: RowTest, tested: Family, load: bool) -> Scan:
        """The shortcut for a filter on one family's inline values: each store is asked once."""
        engine, point, passes, query = self._engine, self._point, test.test, self._query
        left = LATEST if query.limit is None else query.limit
        chosen = self._chosen(query.columns)
        alone = len(chosen) == 1 and chosen[0][0] is tested and chosen[0][1] is None
        wanted = None
        if query.columns is not None:
            unselected = {
                c for c in test.columns[tested.name] or () if not is_selected(c, query.columns)
            }
            wanted = widen(query.columns, unselected)[tested.name]
        # An item does not say when it was written, so it serves only where that cannot matter.
        timeless = [self._span_of(family) == (0, LATEST) for family in self._view.families.values()]

        def newest(store: Store, row: bytes, columns: Columns) -> Any:
            item = None
            if timeless[store.family.position]:
                if engine.cache.roomy and (item := store.cached_item(row, point)) is not None:
                    store.family.counters.cache_hits += 1
                elif not (fragments := store.find(row, point)):
                    return {}
                elif len(fragments) == 1 and type(fragments[0]) is Plain:
                    item = fragments[0].encoded
                if type(item) is bytes:
                    return pick(decode_values(item), columns) if columns else decode_values(item)
            return self._values(store, row, columns, item)

        def whole(region: Region, row: bytes, own: Values) -> Values:
            data: Values = {}
            for family, columns in chosen:
                if family is tested:
                    data |= pick(own, columns)
                    continue
                for column, value in newest(region.stores[family.position], row, columns).items():
                    data[column] = (
                        self._load(family, value) if load and type(value) is tuple else value
                    )
            return data

        for region, rows, _ in self._candidates(None, None) if left else ():
            store = region.stores[tested.position]
            for row in rows:
                if engine.closed:
                    engine.require_open()
                data = newest(store, row, wanted)
                if passes(row, data) and (alone or (data := whole(region, row, data))):
                    yield row, data
                    left -= 1
                    if not left:
                        return

    def _candidates(
        self, leading: Selection | None, ranges: list[tuple[bytes, bytes]] | None
    ) -> Iterator[tuple[Region, Iterable[bytes], Known]]:
        view, route = self._view, self._route
        rows = candidates(self._keys, route.spans, route.low, route.high, self._query.reverse)
        for at, some in groupby(rows, partial(bisect_right, view.splits)):
            region = view.regions[at]
            region.load.reads += 1
            yield region, some, {}

    def _keys(self, span: Span, reverse: bool) -> Iterator[Sequence[bytes]]:
        """An entry that is newer than the read point does no harm: its row is judged as it was."""
        self._engine.require_open()
        if span.high and span.low >= span.high:
            return
        for keys, _ in self._route.index.store.runs(span.low, span.high, reverse, LATEST, 128):
            yield keys[::-1] if reverse else keys
            self._engine.require_open()
