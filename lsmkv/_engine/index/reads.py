"""A scan through an index: an ordinary scan that is shown only the rows that entries name.

A table's view holds its indexes' views, so entries and rows come from one snapshot.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from lsmkv._api import Scan
from lsmkv._engine.cells import decode_values, pick
from lsmkv._engine.engine import Engine
from lsmkv._engine.index.planner import Route
from lsmkv._engine.scanner import Known, Scanner
from lsmkv._engine.view import Region, TableView
from lsmkv._index.order import candidates
from lsmkv._index.spans import Span
from lsmkv._model import LATEST, Query, Selection
from lsmkv.filters._run import RowTest


class IndexScanner(Scanner):
    __slots__ = ("_route",)

    def __init__(
        self, engine: Engine, view: TableView, point: int, query: Query, route: Route
    ) -> None:
        super().__init__(engine, view, point, query)
        self._route = route

    def scan(self, load: bool = True) -> Scan:
        query, view = self._query, self._view
        timed = query.time_range or query.family_time_ranges
        if view.simple and not (timed or view.mobs or self.witness) and (test := self._row_test()):
            return self._scan_one_store(test)
        return super().scan(load)

    def _scan_one_store(self, test: RowTest) -> Scan:
        """The shortcut for one family with nothing to expire or load: each row is read once."""
        engine, point, passes = self._engine, self._point, test.test
        left = LATEST if self._query.limit is None else self._query.limit
        (columns,) = (self._query.columns or {b"": None}).values()
        for region, rows, _ in self._candidates(None, None) if left else ():
            (store,) = region.stores
            for row in rows:
                if engine.closed:
                    engine.require_open()
                item = store.cached_item(row, point) if engine.cache.roomy else None
                data: Any
                if type(item) is bytes:
                    data = decode_values(item)
                else:
                    data = self._values(store, row, None, item)
                if passes(row, data) and (columns is None or (data := pick(data, columns))):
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
