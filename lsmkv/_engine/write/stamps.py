"""Chooses timestamps for a write that has none, so that each row's writes keep their order."""

from collections.abc import Iterator
from itertools import chain, groupby

from msgspec.structs import replace

from lsmkv._engine.mvcc import visibility
from lsmkv._engine.mvcc.cells import history_of
from lsmkv._engine.mvcc.clock import MAX_LEAD, Clock
from lsmkv._engine.state.view import TableView
from lsmkv._engine.write.plans import Write
from lsmkv._model import LATEST


def stamped(
    clock: Clock, base: int, view: TableView, write: Write, ahead: dict[bytes, int]
) -> Iterator[tuple[int, Write]]:
    """The write, in stretches of rows that get one stamp. `base` is the clock's.

    `ahead` has the timestamps that this batch has given to rows of the future. No store has them
    yet, and they are not in `Clock.recent`.
    """
    stamps = [stamp_row(clock, base, view, write, row, ahead) for row in write.rows]
    start = 0
    for stamp, same in groupby(stamps):
        stop = start + len(list(same))
        values = [each[start:stop] for each in write.values]
        yield stamp, replace(write, rows=write.rows[start:stop], values=values)
        start = stop


def stamp_row(
    clock: Clock, base: int, view: TableView, write: Write, row: bytes, ahead: dict[bytes, int]
) -> int:
    plan, table, at_least, now = write.plan, view.meta.id, write.at_least, base >> 1
    if clock.stepped_back:
        last = ahead.get(row) or last_assigned(view, row, now)
        if last > clock.previous(table, row) and last >= at_least:
            at_least = last + bool(plan.versioned or plan.keeps_deleted)
            if last > now:
                ahead[row] = at_least
                return clock.assign(at_least)
    if at_least > now + MAX_LEAD:  # the caller's own future, not the engine's
        return at_least * 2
    if plan.keeps_deleted:  # the deleted cells must stay readable at an earlier time
        at_least = max(at_least, clock.previous(table, row) + 1)
    return clock.stamp_row(base, table, row, plan.versioned, at_least)


def last_assigned(view: TableView, row: bytes, now: int) -> int:
    """The row's highest assigned timestamp, unless that is before `now`.

    The time range spares every file that was not written while the clock was ahead.
    """
    last = -1
    for store in view.region_of(row).stores:
        window = visibility.window_of(store.family.schema, now, LATEST, now)
        history = history_of(store.find(row, window), None, LATEST)
        for versions in chain([history.markers], (versions for _, versions in history.columns)):
            newest = next((v for v in versions if v.assigned or v.timestamp < window.low), None)
            if newest is not None and newest.timestamp >= window.low:
                last = max(last, newest.timestamp)
    return last
