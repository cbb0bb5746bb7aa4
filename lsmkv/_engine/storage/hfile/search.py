"""Finds the rows of a store file that may pass a test of one column, without giving the others."""

from bisect import bisect_left
from functools import partial
from typing import TYPE_CHECKING, Final

from lsmkv._engine.mvcc import visibility
from lsmkv._engine.storage.batch import Batch, Probe, Request
from lsmkv._engine.storage.hfile.groups import ROW_SIZE, Groups, grouped

if TYPE_CHECKING:
    from lsmkv._engine.storage.hfile.reader import HFile

_LONG_STEP: Final = 256  # rows; a scan that asks for fewer may be about to stop


def search(file: "HFile", low: bytes, high: bytes, request: Request, probe: Probe) -> Batch | None:
    """`HFile.read`, but giving only the rows that may pass, and the row where it stopped."""
    (column,), window, reverse = request.columns, request.window, request.reverse
    low, high = max(low, file.low), min(high or file.high, file.high)
    if low < high and (batch := _search_part(file, low, high, request, probe)):
        return batch
    rows: list[bytes] = []
    seen = 0
    for block, start, stop in file.blocks_in(low, high, reverse, True):
        if block.used and probe.equals is None:
            file.remember(block, request)
        data = block.data
        if not (
            data.only_puts and visibility.covers(window, data.oldest, data.newest, data.expires)
        ):
            rows += file.batch_of(block, start, stop, Request(window, 0), True).contested
        rows += block.passing(column, probe, start, stop)
        if (seen := seen + stop - start) >= request.count:
            rows.append(block.rows[start if reverse else stop - 1])
            break
    rows = sorted(set(rows))
    request.left_out += seen - len(rows)
    return Batch(rows, (), None, (), (), seen >= request.count) if rows else None


def _search_part(
    file: "HFile", low: bytes, high: bytes, request: Request, probe: Probe
) -> Batch | None:
    """`search` to the end of an index part, by its `Groups`. None if it cannot have them.

    To mark where it stopped, it gives a key that need not be a row's.
    """
    ends = file.summary().last_rows
    at = bisect_left(ends, high if request.reverse else low, 0, len(ends) - 1)
    if request.reverse and at and ends[at - 1] + b"\0" == high:
        at -= 1
    first, past = ends[at - 1] + b"\0" if at else b"", ends[at] + b"\0"
    start, stop = max(low, first), min(high, past)
    if request.count < _LONG_STEP or start >= stop:
        return None
    groups = _groups(file, at, request.columns[0], start, stop)
    if groups is None or not groups.are_live(request.window):
        return None
    passing = list(groups.passing(probe))
    rows = sorted([row for row in passing if start <= row < stop])
    request.left_out += (groups.count - len(passing)) * (len(rows) + 1) // (len(passing) + 1)
    if more := start > low if request.reverse else stop < high:
        rows = sorted({*rows, start if request.reverse else ends[at]})
    return Batch(rows or [start], (), None, (), (), more)


def _groups(file: "HFile", at: int, column: bytes, low: bytes, high: bytes) -> Groups | None:
    """They are made only for a scan that would read most of the part's blocks anyway."""
    stored, summary = file.stored, file.summary()
    key = summary.offsets[at], column
    groups: Groups | None = file.cached.get(key)
    if groups is not None:
        groups.used = True
        file.counters.cache_hits += 1
        return groups
    part = file.part(at)
    spanned = 1 + bisect_left(part.last_rows, high) - bisect_left(part.last_rows, low)
    if 2 * spanned <= len(part.last_rows):
        return None
    size = file.meta.rows * (ROW_SIZE + len(low)) // len(summary.offsets)
    if size > stored.cache.capacity >> 3 or not stored.cache.admits(stored, key, size):
        return None
    groups = grouped(map(partial(file.block, part), range(len(part.offsets))), column)
    stored.cache.add(stored, key, groups)
    return groups
