"""The rows that a scan through an index has to look at.

A table's view holds its indexes' views, so entries and rows come from one snapshot.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from lsmkv._engine.index.planner import Route
from lsmkv._engine.index.stored import keys_in
from lsmkv._engine.read.cursor import FIRST_STEP
from lsmkv._engine.read.steps import Keys
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.view import TableView
from lsmkv._index.order import candidates
from lsmkv._index.spans import Span
from lsmkv._model import Query


def indexed_rows(engine: Engine, view: TableView, route: Route, query: Query) -> Iterator[Keys]:
    """Yield the keys to look up, region by region.

    An entry that is newer than the read point does no harm, since its row is still read as it was
    at that point.
    """
    first_step = min(FIRST_STEP, 4 * (query.limit or FIRST_STEP))

    def read(span: Span, descending: bool) -> Iterator[Sequence[bytes]]:
        engine.require_open()
        for keys in keys_in(route.index.store, span.low, span.high, descending, first_step):
            yield keys
            engine.require_open()

    rows = candidates(read, route.spans, route.low, route.high, query.reverse)
    for at, some in groupby(rows, partial(bisect_right, view.splits)):
        region = view.regions[at]
        region.load.reads += 1
        yield Keys(region, some)
