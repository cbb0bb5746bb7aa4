"""A scan as a series of pages, each a whole scan of its own that starts after the last row.

Nothing stays open on the server between pages. So no lease expires under a slow consumer, any
page can be asked for again, and a load balancer may send each to another Thrift server.
"""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Final

from lsmkv._arguments import lowest_end, prefix_end
from lsmkv._errors import LimitError
from lsmkv._hbase.address import longest_row
from lsmkv._hbase.cluster import Cluster
from lsmkv._hbase.connection import ReadRow
from lsmkv._hbase.pushdown import Pushdown
from lsmkv._model import MAX_ROW, Query
from lsmkv._thrift import wire2
from lsmkv.filters._plan import row_ranges

# Thrift bounds a page by rows, not bytes. So pages start short, and grow while rows stay small.
_PAGE_BYTES: Final = 4 << 20
_GROWTH: Final = 4
_SHRINKAGE: Final = 64
_FIRST_ROWS, _MOST_ROWS = 128, 4096
_FIRST_MOB_ROWS, _MOST_MOB_ROWS = 8, 64
_CELL_BYTES: Final = 100  # of memory, beside its value


def scan(cluster: Cluster, table: str, query: Query, pushdown: Pushdown) -> Iterator[ReadRow]:
    """The query's rows. The first page is read at once, so that a bad query raises here."""
    pages = _pages(cluster, table, query, pushdown)
    return _while_open(cluster, chain([next(pages, [])], pages))


def look_up(
    cluster: Cluster, table: str, rows: Iterator[bytes], limit: int | None, pushdown: Pushdown
) -> Iterator[ReadRow]:
    """Like `scan`, for the rows that an index names. Each page is one call of many gets."""

    def pages(left: int) -> Iterator[list[ReadRow]]:
        most = _MOST_MOB_ROWS if pushdown.reads_mob else _FIRST_ROWS
        size = min(_FIRST_MOB_ROWS if pushdown.reads_mob else most, left)
        fields = pushdown.fields()
        while left and not pushdown.done and (page := list(islice(rows, size))):
            gets = [wire2.TGet(row, **fields) for row in page]
            found = cluster.read(table, "getMultiple", table.encode(), gets)
            kept = [row for row in map(pushdown.finish, found) if row.cells][:left]
            yield kept
            left -= len(kept)
            size = max(1, min(size * _GROWTH, len(found) * _PAGE_BYTES // _weight(found), most))

    remaining = pages(2**63 if limit is None else limit)
    return _while_open(cluster, chain([next(remaining, [])], remaining))


def _while_open(cluster: Cluster, pages: Iterator[list[ReadRow]]) -> Iterator[ReadRow]:
    pool = cluster.pool
    for found in chain.from_iterable(pages):
        if pool.closed:
            pool.require_open()
        yield found


def _pages(
    cluster: Cluster, table: str, query: Query, pushdown: Pushdown
) -> Iterator[list[ReadRow]]:
    low, high = query.low, query.high
    if query.filter is not None:
        if not (ranges := row_ranges(query.filter)):
            return
        low, high = max(low, ranges[0][0]), lowest_end(high, ranges[-1][1])

    size, most = (
        (_FIRST_MOB_ROWS, _MOST_MOB_ROWS) if pushdown.reads_mob else (_FIRST_ROWS, _MOST_ROWS)
    )
    left = 2**63 if query.limit is None else query.limit
    size = min(size, left)
    while left and not pushdown.done:
        try:
            found, more = _page(cluster, table, pushdown, low, high, query.reverse, size)
        except LimitError:  # these rows are far larger than the ones before them
            if size == 1:
                raise
            size = max(1, size // _SHRINKAGE)
            continue
        kept = found if pushdown.is_final else [r for r in map(pushdown.finish, found) if r.cells]
        yield kept[:left]
        left -= min(left, len(kept))
        if not (more and left):
            return
        if query.reverse:
            high = found[-1].row
        else:
            low = found[-1].row + b"\0"
        fitting = len(found) * _PAGE_BYTES // _weight(found)
        size = max(1, min(size * _GROWTH, fitting, most, left if pushdown.is_final else most))


def _page(
    cluster: Cluster,
    table: str,
    pushdown: Pushdown,
    low: bytes,
    high: bytes,
    reverse: bool,
    size: int,
) -> tuple[list[ReadRow], bool]:
    """The first `size` or so rows of `low <= row < high`, and whether there may be more."""
    # A bound may be a byte longer than any row, but HBase refuses one that is.
    if len(high) > MAX_ROW:
        high = prefix_end(high[:MAX_ROW])
    if len(low) > MAX_ROW and not (low := prefix_end(low[:MAX_ROW])):
        return [], False
    if b"" < high <= max(low, b"\0"):
        return [], False

    # HBase finds no region for a start that is too long, so begin a little early, and trim.
    longest = longest_row(table)
    request = wire2.TScan(low[:longest], high, **pushdown.fields())
    if reverse:
        # Thrift's start is inclusive and its stop exclusive, the opposite of what is wanted here.
        # Only a key that ends in NUL has a key right before it, so widen, and trim the result.
        request.reversed = True
        request.startRow, request.stopRow = high.removesuffix(b"\0"), _shortly_before(low)
        if len(request.startRow) > longest:
            request.startRow = prefix_end(high[:longest])
        size += request.startRow == high != b""
    while True:
        request.caching = request.limit = size
        found = cluster.read(table, "getScannerResults", table.encode(), request, size)
        more = len(found) == size and not (reverse and found[-1].row <= low)
        if reverse or len(low) > longest:
            found = [each for each in found if low <= each.row and (not high or each.row < high)]
        if found or not more:
            return found, more
        size *= 2


def _shortly_before(key: bytes) -> bytes:
    if not key or key[-1] == 0:
        return key[:-1]
    return (key[:-1] + (key[-1] - 1).to_bytes() + b"\xff" * 8)[:MAX_ROW]


def _weight(page: list[ReadRow]) -> int:
    sizes = [len(cell.value) for found in page for cell in found.cells]
    return sum(sizes) + _CELL_BYTES * len(sizes) + 1
