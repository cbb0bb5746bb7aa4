"""Steps through a range of rows in several stores at once."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Final

from lsmkv._arguments import lowest_end
from lsmkv._engine.state.view import Region, TableView
from lsmkv._engine.storage.batch import Batch, Request
from lsmkv._engine.storage.store import Store
from lsmkv._model import Query

FIRST_STEP: Final = 64  # rows
_LONGEST_STEP: Final = 4096


def spans(
    view: TableView, query: Query, ranges: Sequence[tuple[bytes, bytes]] | None = None
) -> Iterator[tuple[Region, bytes, bytes]]:
    """Each region's part of the query's range, or of `ranges` within it, in the scan's order."""
    splits, reverse = view.splits, query.reverse
    for low, high in ((b"", b""),) if ranges is None else ranges[:: -1 if reverse else 1]:
        low, high = max(low, query.low), lowest_end(high, query.high)
        if high and low >= high:
            continue
        first = bisect_right(splits, low)
        last = bisect_left(splits, high, first) if high else len(splits)
        for at in range(last, first - 1, -1) if reverse else range(first, last + 1):
            region = view.regions[at]
            region.load.reads += 1
            yield region, low if at == first else region.start, high if at == last else region.stop


class Cursor:
    """Each step asks every source for its next rows, and ends where the first of them stops short.

    So a step has all that the stores hold of its rows. The steps grow as a scan goes on: a short
    scan reads little, and a long one pays for its steps over thousands of rows.
    """

    __slots__ = ("_count", "_high", "_leader", "_low", "_reverse", "done")

    def __init__(self, count: int, reverse: bool) -> None:
        self._count = min(count, _LONGEST_STEP)
        self._reverse = reverse
        self._leader = 0  # the source that ended the last step, and is likely to end the next

    def seek(self, low: bytes, high: bytes) -> None:
        self._low, self._high, self.done = low, high, False

    def step(self, stores: Sequence[Store], requests: Sequence[Request]) -> list[list[Batch]]:
        """For each store, the batches of those of its sources that have rows, newest first."""
        low, high, reverse = self._low, self._high, self._reverse
        asks = []
        pieces: list[list[Batch]] = []
        for store, request in zip(stores, requests):
            request.count = self._count
            own: list[Batch] = []
            pieces.append(own)
            asks += [(source, request, own) for source in store.sources_for(request.window)]
        found: list[Batch | None] = [None] * len(asks)
        self.done = True
        leader = self._leader if self._leader < len(asks) else 0
        for at in range(leader - len(asks), leader):
            source, request, _ = asks[at]
            batch = found[at] = source.read(low, high, request)
            if batch is not None and batch.more:
                if reverse:
                    low = self._high = batch.rows[0]
                else:
                    high = self._low = batch.rows[-1] + b"\0"
                self.done, self._leader = False, at % len(asks)
        for batch, (_, _, own) in zip(found, asks):
            if batch is None:
                continue
            rows = batch.rows
            if rows[0] >= low and (not high or rows[-1] < high):
                own.append(batch)
            elif (start := bisect_left(rows, low)) < (
                stop := bisect_left(rows, high) if high else len(rows)
            ):
                own.append(batch.between(start, stop))
        if not self.done:
            self._count = min(self._count * 4, _LONGEST_STEP)
        return pieces
