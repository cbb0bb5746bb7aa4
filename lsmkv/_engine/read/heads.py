"""Starts a scan at its head, and notes the next one; see `state.heads`.

A head skips only garbage: dead rows, and, for a condition that an index serves, rows that failed
it. No answer is cached: every row that a scan returns is read anew.
"""

from collections.abc import Hashable
from typing import Final

from msgspec.structs import replace

from lsmkv._engine.state.heads import Head
from lsmkv._engine.state.view import TableView
from lsmkv._model import Query

WORTH_NOTING: Final = 8  # dead rows
_MAX_HEADS: Final = 64
_MAX_DOUBTFUL: Final = 256
_PLAN_HOLDS: Final = 32  # scans that reuse a plan, since planning costs more than a short scan


def key_of(query: Query) -> Hashable:
    columns = None if query.columns is None else tuple(query.columns.items())
    return query.low, query.high, query.reverse, columns, query.filter, query.index


def recall(view: TableView, query: Query, point: int, now: int) -> Head | None:
    """The query's head, with the rows that have been written before its edge as doubtful."""
    head = view.heads.known.get(key_of(query))
    if head is None or head.point > point or head.now > now:
        return None
    low, high = _skipped(query, head.edge)
    written = view.heads.written[head.written :]
    if not (fresh := [row for row in written if low <= row and (not high or row < high)]):
        return head
    doubtful = sorted({*head.doubtful, *fresh}, reverse=query.reverse)
    edge = _edge(query, doubtful[_MAX_DOUBTFUL]) if len(doubtful) > _MAX_DOUBTFUL else head.edge
    return replace(head, edge=edge, doubtful=doubtful[:_MAX_DOUBTFUL])


def rest(query: Query, head: Head) -> Query:
    """The part of a query from the edge on. It is likely to begin with the rows last returned."""
    if head.edge is None:
        return replace(query, low=b"\0", high=b"\0")
    return replace(query, high=head.edge) if query.reverse else replace(query, low=head.edge)


def note(
    view: TableView,
    query: Query,
    old: Head | None,
    first: bytes | None,
    point: int,
    now: int,
    indexed: bool,
) -> None:
    """Remember that the query's first row was `first`, or that it had none."""
    heads = view.heads
    written = len(heads.written)
    if heads.seq > point:  # so the list may end with writes that this scan did not see
        return
    doubtful: list[bytes] = []
    if old is not None and first in old.doubtful:
        edge, doubtful = old.edge, old.doubtful[old.doubtful.index(first) :]
    else:
        edge = None if first is None else _edge(query, first)
    if edge == query.low and not query.reverse:
        return
    if _may_revive(view, query, *_skipped(query, edge)):
        return
    if len(heads.known) >= _MAX_HEADS and old is None:
        heads.known.clear()
    unplanned = 0 if indexed else old.unplanned - 1 if old and old.unplanned else _PLAN_HOLDS
    heads.known[key_of(query)] = Head(edge, doubtful, point, now, written, unplanned)


def _edge(query: Query, row: bytes) -> bytes:
    return row + b"\0" if query.reverse else row


def _skipped(query: Query, edge: bytes | None) -> tuple[bytes, bytes]:
    if edge is None:
        return query.low, query.high
    return (edge, query.high) if query.reverse else (query.low, edge)


def _may_revive(view: TableView, query: Query, low: bytes, high: bytes) -> bool:
    """With no write, a cell's own TTL can uncover an older version, which may pass a filter.

    Under `new_version_behavior` it can also bring back a row that was dead.
    """
    for region in view.regions_in(low, high):
        for store in region.stores:
            matters = query.filter is not None or store.family.schema.new_version_behavior
            if matters and store.has_cell_ttl:
                return True
    return False
