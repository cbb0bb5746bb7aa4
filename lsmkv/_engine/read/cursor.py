"""Steps through a range of rows in several stores at once."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Final, TypeAlias

from msgspec import Struct

from lsmkv._arguments import lowest_end
from lsmkv._engine.state.view import Region, TableView
from lsmkv._engine.storage.batch import Batch, Request
from lsmkv._engine.storage.store import Source, Store
from lsmkv._model import Query

FIRST_STEP: Final = 64  # rows
_LONGEST_STEP: Final = 4096

Span: TypeAlias = tuple[Region, bytes, bytes]


def spans(
    view: TableView, query: Query, ranges: Sequence[tuple[bytes, bytes]] | None = None
) -> Iterable[Span]:
    """Each region's part of the query's range, or of `ranges` within it, in the scan's order."""
    if ranges is None:
        low, high = query.low, query.high
        region = view.regions[bisect_right(view.splits, low)]
        if not region.stop or b"" < high <= region.stop:  # most pages lie in one region
            region.load.reads += 1
            return () if b"" < high <= low else ((region, low, high),)
    return _spans(view, query, ((b"", b""),) if ranges is None else ranges)


def _spans(view: TableView, query: Query, ranges: Sequence[tuple[bytes, bytes]]) -> Iterator[Span]:
    for low, high in ranges[:: -1 if query.reverse else 1]:
        low, high = max(low, query.low), lowest_end(high, query.high)
        if high and low >= high:
            continue
        for region in view.regions_in(low, high, query.reverse):
            region.load.reads += 1
            yield region, max(low, region.start), lowest_end(high, region.stop)


class Cursor(Struct, gc=False):
    """Each step asks every source for its next rows, and ends where the first of them stops short.

    So a step has all that the stores hold of its rows. The steps grow as a scan goes on: a short
    scan reads little, and a long one pays for its steps over thousands of rows.
    """

    low: bytes
    high: bytes
    count: int
    reverse: bool
    done: bool = False
    # The source that ended the last step is asked first, since it is likely to end the next.
    leader: tuple[Source, Request] | None = None

    def step(self, stores: Sequence[Store], requests: Sequence[Request]) -> list[list[Batch]]:
        """For each store, the batches of those of its sources that have rows, newest first."""
        low, high, leader = self.low, self.high, self.leader
        count = self.count if self.count < _LONGEST_STEP else _LONGEST_STEP
        self.done = True
        led = None
        if leader is not None and any(request is leader[1] for request in requests):
            leader[1].count = count
            if (led := leader[0].read(low, high, leader[1])) is not None and led.more:
                low, high = self._end_at(led, low, high)
        else:
            leader = None
        pieces: list[list[Batch]] = []
        overran = False  # some batch reaches past the end of the step
        for store in stores:
            request = requests[len(pieces)]
            request.count, request.merging = count, store.merges > 1
            own: list[Batch] = []
            # Oldest first: that is the largest source, and so its rows lie closest together.
            for source in reversed(store.sources_for(request.window)):
                is_leader = leader is not None and source is leader[0]
                batch = led if is_leader else source.read(low, high, request)
                if batch is None:
                    continue
                if batch.more and batch is not led:
                    bounds = self._end_at(batch, low, high)
                    if bounds != (low, high):
                        overran = overran or bool(own or led or any(pieces))
                        (low, high), self.leader = bounds, (source, request)
                own.insert(0, batch)
            pieces.append(own)
        if not self.done:
            self.count = 4 * count
        return [_within(own, low, high) for own in pieces] if overran else pieces

    def _end_at(self, batch: Batch, low: bytes, high: bytes) -> tuple[bytes, bytes]:
        """Returns the step's range, now that it ends with this batch."""
        self.done = False
        if self.reverse:
            self.high = batch.rows[0]
            return self.high, high
        self.low = batch.rows[-1] + b"\0"
        return low, self.low


def _within(batches: list[Batch], low: bytes, high: bytes) -> list[Batch]:
    kept = []
    for batch in batches:
        rows = batch.rows
        start, stop = bisect_left(rows, low), bisect_left(rows, high) if high else len(rows)
        if start < stop:
            kept.append(batch if stop - start == len(rows) else batch.between(start, stop))
    return kept
