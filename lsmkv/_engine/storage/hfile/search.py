"""Finds the rows of a store file that may pass a test of one column, without giving the others."""

from functools import partial
from typing import TYPE_CHECKING, Final

from msgspec import Struct

from lsmkv._engine.mvcc import visibility
from lsmkv._engine.mvcc.cells import Layered, Record, encode
from lsmkv._engine.storage.batch import Batch, Probe, Request
from lsmkv._engine.storage.hfile.groups import ROW_SIZE, Groups, grouped
from lsmkv._engine.storage.hfile.layout import IndexPart, Wide, spanning

if TYPE_CHECKING:
    from lsmkv._engine.storage.hfile.reader import HFile

PICKED: Final = "picked"  # the key of a file's `Picked` in the cache

_LONG_STEP: Final = 256  # rows; a scan that asks for fewer may be about to stop
_PICK_OVERHEAD: Final = 250


class Picked(Struct, gc=False):
    """The rows that the last search found in uncached blocks. Its scan is about to look them up."""

    rows: dict[bytes, Record | Layered] = {}
    size: int = 0
    used: bool = True

    def add(self, row: bytes, entry: Record | Layered | Wide) -> None:
        if not isinstance(entry, Wide):
            self.rows[row] = entry
            self.size += _PICK_OVERHEAD + len(row)
            self.size += len(entry.values if isinstance(entry, Record) else entry)


def search(file: "HFile", low: bytes, high: bytes, request: Request, probe: Probe) -> Batch | None:
    """`HFile.read`, but giving only the rows that may pass, and going no further than one part.

    To mark where it stopped short, it gives one more key, which need not be a row's.
    """
    low, high = max(low, file.low), min(high or file.high, file.high)
    if low >= high:
        return None
    ends, reverse = file.summary().last_rows, request.reverse
    at = spanning(ends, low, high)[-1 if reverse else 0]
    start, stop = max(low, _past(ends, at - 1)), min(high, _past(ends, at))
    groups = _groups(file, at, request, start, stop)
    if groups is not None and visibility.all_live(groups, request.window):
        passing = list(groups.passing(probe))
        rows = [row for row in passing if start <= row < stop]
        request.left_out += (groups.count - len(passing)) * (len(rows) + 1) // (len(passing) + 1)
    else:
        rows, start, stop = _search_blocks(file, file.part(at), start, stop, request, probe)
    if more := start > low if reverse else stop < high:
        rows.append(start if reverse else stop[:-1])
    return Batch(sorted(set(rows)), (), None, (), (), more) if rows else None


def _search_blocks(
    file: "HFile", part: IndexPart, low: bytes, high: bytes, request: Request, probe: Probe
) -> tuple[list[bytes], bytes, bytes]:
    """The rows that may pass, and the range that it has searched."""
    (column,), window = request.columns, request.window
    meta, cache = file.meta, file.stored.cache
    # A block that lacks the wanted bytes need not be decoded, unless the cache has room for it.
    # That takes a file with no wide rows, whose values lie elsewhere: one that lists its columns.
    # And it takes one with no markers, since a marker may uncover an old version in another file.
    is_plain = meta.columns is not None and not meta.markers
    may_skip = probe.equals is not None and is_plain and cache.is_full
    rows: list[bytes] = []
    picked, seen, wanted = Picked(), 0.0, encode(probe.equals)
    span = spanning(part.last_rows, low, high) if file.may_hold(part, low, high) else range(0)
    for at in reversed(span) if request.reverse else span:
        if seen >= request.count:
            edge = _past(part.last_rows, at if request.reverse else at - 1)
            low, high = (edge, high) if request.reverse else (low, edge)
            break
        offset, data = part.offsets[at], None
        if may_skip and offset not in file.cached:
            data = file.fetch(offset, part.sizes[at])
            if bytes(data).find(wanted) < 0:
                seen += part.sizes[at] * meta.rows / meta.size
                continue
        block = file.block(part, at, True, data)
        start, stop = block.between(low, high)
        if block.used and probe.equals is None:
            file.remember(block, request)
        if not visibility.all_live(block, window):
            rows += file.batch_of(block, start, stop, Request(window, 0), True).contested
        for within in block.passing(column, probe, start, stop):
            rows.append(block.rows[within])
            if offset not in file.cached and picked.size < cache.capacity >> 3:
                picked.add(block.rows[within], block.entry(within))
        seen += stop - start
    if picked.rows:
        cache.add(file.stored, PICKED, picked)
    request.left_out += max(int(seen) - len(rows), 0)
    return rows, low, high


def _groups(file: "HFile", at: int, request: Request, low: bytes, high: bytes) -> Groups | None:
    """They are made only for a scan that would read most of the part's blocks anyway."""
    if request.count < _LONG_STEP:
        return None
    stored, summary, (column,) = file.stored, file.summary(), request.columns
    key = summary.offsets[at], column
    groups: Groups | None = file.cached.get(key)
    if groups is not None:
        groups.used = True
        file.counters.cache_hits += 1
        return groups
    part = file.part(at)
    if 2 * len(spanning(part.last_rows, low, high)) <= len(part.last_rows):
        return None
    size = file.meta.rows * (ROW_SIZE + len(low)) // len(summary.offsets)
    if size > stored.cache.capacity >> 3 or not stored.cache.admits(stored, key, size):
        return None
    groups = grouped(map(partial(file.block, part), range(len(part.offsets))), column)
    stored.cache.add(stored, key, groups)
    return groups


def _past(last_rows: tuple[bytes, ...], at: int) -> bytes:
    """The lowest key that is beyond a block or part. That is where the next one's keys begin."""
    return last_rows[at] + b"\0" if at >= 0 else b""
