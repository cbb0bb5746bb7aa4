"""Chooses between the key range and an index. The unit of cost is one row of a filtered scan."""

from math import ceil
from typing import Final, NamedTuple

from msgspec import Struct

from lsmkv._arguments import family_of
from lsmkv._engine.index.estimate import rows_in, rows_in_table
from lsmkv._engine.view import Index, TableView
from lsmkv._index import order
from lsmkv._index.spans import (
    Conditions,
    Span,
    cannot_serve,
    conditions,
    key_ranges,
    spans,
    why_not,
)
from lsmkv._model import Query
from lsmkv._schema import no_such_index
from lsmkv.filters._ranges import EVERYTHING, Range

_LOOKUP: Final = 3.0  # a row fetched by its key, at times from a block that is read for it alone
_SORTING: Final = 0.25  # an entry that has to be read and sorted before any row is returned
_ROWS_A_PASS: Final = order.MEMORY // (2 * order.KEY_OVERHEAD)
_MAX_RANGES: Final = 16  # that are measured one by one


class Route(Struct):
    """A way through an index, to the rows from `low` up to `high`."""

    index: Index
    spans: list[Span]
    low: bytes
    high: bytes


class Plan(NamedTuple):
    route: Route | None
    reason: str


def plan(view: TableView, query: Query) -> Plan:
    """Raises if the query names an index that cannot serve it."""
    if query.index is False:
        return Plan(None, "index=False")
    ready = [index for index in view.indexes if index.ready]
    tests = conditions(query)
    if query.index is not None:
        return Plan(_named(view, ready, query, tests), "asked for")
    if not ready or query.filter is None:
        return Plan(None, "")
    usable = [index for index in ready if index.columns[0] in tests]
    if not usable:
        return Plan(None, "; ".join(dict.fromkeys(why_not(i.columns, query) for i in ready)))
    ranges = key_ranges(query)
    if not ranges:
        return Plan(None, "the key range is empty")

    position = view.families[family_of(usable[0].columns[0])].position
    rows = total = rows_in_table(view, position)
    if ranges != [EVERYTHING]:
        measured = ranges if len(ranges) <= _MAX_RANGES else [(ranges[0][0], ranges[-1][1])]
        rows = sum([rows_in_table(view, position, *each) for each in measured])
    routes = [_route(index, tests, ranges) for index in usable]
    costs = [_cost(route, rows / max(total, 1), query.limit) for route in routes]
    cost, hits = min(costs)
    route = routes[costs.index((cost, hits))]
    # With a limit, the key range is read only until enough of the hits have come by.
    scanned = rows if query.limit is None else rows * min(1, query.limit / max(hits, 1))
    figures = f"about {ceil(hits):,} of the key range's {ceil(rows):,} rows"
    if cost < scanned:
        return Plan(route, f"it names {figures}")
    return Plan(None, f"reading in key order is cheaper: {route.index.name} names {figures}")


def _named(view: TableView, ready: list[Index], query: Query, tests: Conditions) -> Route:
    for index in ready:
        if index.name == query.index:
            if index.columns[0] not in tests:
                raise cannot_serve(index.name, index.columns, query)
            return _route(index, tests, key_ranges(query) or [(b"\0", b"\0")])
    raise no_such_index(view.meta.name, str(query.index), [index.name for index in ready])


def _route(index: Index, tests: Conditions, ranges: list[Range]) -> Route:
    low, high = ranges[0][0], ranges[-1][1]
    return Route(index, spans(index.columns, tests, low, high), low, high)


def _cost(route: Route, share: float, limit: int | None) -> tuple[float, float]:
    """With the rows that it would look up if there were no limit. `share` is the key range's."""
    hits = to_sort = 0.0
    for span in route.spans:
        count = rows_in(route.index.store, span.low, span.high)
        if span.shared:  # so it covers the key range alone
            hits += count
        else:
            hits += count * share
            to_sort += count
    wanted = hits if limit is None else min(hits, limit)
    return wanted * _LOOKUP + to_sort * _SORTING * (1 + wanted // _ROWS_A_PASS), hits
