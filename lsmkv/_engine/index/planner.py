"""Chooses between the key range and an index. The unit of cost is one row of a filtered scan."""

from math import ceil
from typing import Final, NamedTuple

from msgspec import Struct

from lsmkv._engine.index.estimate import rows_in, rows_in_table
from lsmkv._engine.state.view import Index, TableView
from lsmkv._index import order
from lsmkv._index.conditions import terms
from lsmkv._index.spans import (
    Span,
    cannot_serve,
    key_ranges,
    spans,
    why_not,
)
from lsmkv._model import Query
from lsmkv._schema import no_such_index
from lsmkv.filters._ranges import EVERYTHING

# This is the cost of fetching a row by its key, which at times reads a block for that row alone.
_LOOKUP: Final = 3.0
# This is the cost of an entry that has to be read and sorted before any row is returned.
_SORTING: Final = 0.25
_ROWS_A_PASS: Final = order.MEMORY // (2 * order.KEY_OVERHEAD)
# Up to this many key ranges are measured one by one, and more as one range that spans them.
_MAX_RANGES: Final = 16


class Route(Struct):
    """A way through an index, to the rows from `low` up to `high`."""

    index: Index
    spans: list[Span]
    low: bytes
    high: bytes


class Decision(NamedTuple):
    route: Route | None
    reason: str
    best: Route | None = None  # the cheapest way through an index, taken or not
    cost: float = 0.0  # of the way that is taken, in scans of the whole table


def can_use_index(view: TableView, query: Query) -> bool:
    usable = (i.ready and terms(i.columns, query) is not None for i in view.indexes)
    return query.index is not False and any(usable)


def plan(view: TableView, query: Query) -> Decision:
    """Choose how to run a scan. Raises if the query names an index that cannot serve it."""
    if query.index is False:
        return Decision(None, "index=False")
    ready = [index for index in view.indexes if index.ready]
    if query.index is not None:
        known = [index.name for index in ready]
        if not (ready := [index for index in ready if index.name == query.index]):
            raise no_such_index(view.meta.name, query.index, known)
    elif not ready or query.filter is None:
        return Decision(None, "")
    usable = [(i, found) for i in ready if (found := terms(i.columns, query)) is not None]
    if not usable:
        if query.index:
            raise cannot_serve(query.index, ready[0].columns, query)
        return Decision(None, why_not([index.columns[0] for index in ready], query))
    if not (ranges := key_ranges(query)):
        return Decision(None, "the key range is empty")

    position = usable[0][0].positions[0]
    rows = rows_in_table(view, position)
    total = max(rows, 1)
    if ranges != [EVERYTHING]:
        measured = ranges if len(ranges) <= _MAX_RANGES else [(ranges[0][0], ranges[-1][1])]
        rows = sum([rows_in_table(view, position, *each) for each in measured])
    low, high = ranges[0][0], ranges[-1][1]
    routes = [Route(i, spans(i.columns, found, low, high), low, high) for i, found in usable]
    costs = [_cost(route, rows / total, query.limit) for route in routes]
    cost, hits = min(costs)
    best = routes[costs.index((cost, hits))]
    # With a limit, the key range is read only until enough of the hits have come by.
    scanned = rows if query.limit is None else rows * min(1, query.limit / max(hits, 1))
    figures = f"about {ceil(hits):,} of the key range's {ceil(rows):,} rows"
    if query.index or cost < scanned:
        return Decision(
            best, "asked for" if query.index else f"it names {figures}", best, cost / total
        )
    reason = f"reading in key order is cheaper: {best.index.name} names {figures}"
    return Decision(None, reason, best, scanned / total)


def _cost(route: Route, share: float, limit: int | None) -> tuple[float, float]:
    """A route's cost, and the rows that it would look up if there were no limit.

    `share` is the part of the table that lies in the query's key range.
    """
    hits = to_sort = 0.0
    # Of very many spans, a sample is measured. An index's first span holds its wildcards.
    first, *rest = route.spans
    sample = rest[:: len(rest) // order.MOST_MERGED + 1]
    for span, weight in [(first, 1.0), *((each, len(rest) / len(sample)) for each in sample)]:
        count = weight * rows_in(route.index.store, span.low, span.high)
        # Such a span already holds only the rows of the key range.
        if span.shared:
            hits += count
        else:
            hits += count * share
            to_sort += count
    wanted = hits if limit is None else min(hits, limit)
    return wanted * _LOOKUP + to_sort * _SORTING * (1 + wanted // _ROWS_A_PASS), hits
