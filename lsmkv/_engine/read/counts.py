"""Counts a region's rows without reading their values, and where it can without their keys."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Final

from lsmkv._engine.mvcc import visibility
from lsmkv._engine.mvcc.visibility import Window
from lsmkv._engine.read.cursor import Cursor
from lsmkv._engine.storage.batch import Request
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.store import Source, Store
from lsmkv._model import LATEST

_LOOKUP: Final = 200  # keys that can be counted for the cost of looking up one row


def counts(
    stores: Sequence[Store],
    windows: Sequence[Window],
    cursor: Cursor,
    is_live: Callable[[bytes], object],
) -> Iterator[int]:
    """Numbers that add up to the live rows in the cursor's range, so that a caller may stop."""
    requests = [Request(window, 0, entries=False) for window in windows]
    if (total := _from_totals(stores, requests, cursor.low, cursor.high, is_live)) is not None:
        yield total
        return
    while not cursor.done:
        batches = [*chain.from_iterable(cursor.step(stores, requests))]
        doubtful = set().union(*[batch.contested for batch in batches])
        yield _distinct([batch.rows for batch in batches]) - len(doubtful)
        yield from (1 for row in sorted(doubtful) if is_live(row))


def _distinct(lists: list[Sequence[bytes]]) -> int:
    longest = max(lists, key=len, default=())
    others = [rows for rows in lists if rows is not longest and rows != longest]
    if not others:
        return len(longest)
    return len(set(longest).union(*others))


def _from_totals(
    stores: Sequence[Store],
    requests: Sequence[Request],
    low: bytes,
    high: bytes,
    is_live: Callable[[bytes], object],
) -> int | None:
    """The manifest knows how many rows a file has, and a digest of their keys.

    So if nearly all rows are in one file, or in files of several families that have the same
    keys, only the few rows of the other sources need a look. None if that is not so.
    """
    files = [(file, request) for store, request in zip(stores, requests) for file in store.files]
    whole = [file for file, request in files if _is_all_live(file, request.window, low, high)]
    if not whole:
        return None
    base = max(whole, key=lambda file: file.meta.rows)
    counted = [file for file in whole if file.meta.digest == base.meta.digest]
    others: list[tuple[Source, Request]] = [each for each in files if each[0] not in counted]
    size = sum(file.meta.rows for file, _ in files if file not in counted)
    for store, request in zip(stores, requests):
        others += [(memstore, request) for memstore in store.memstores]
        size += sum(len(memstore.rows) for memstore in store.memstores)
    if size * _LOOKUP > base.meta.rows:
        return None
    rows = set(chain.from_iterable(_keys(source, request, low, high) for source, request in others))
    return base.meta.rows + sum(bool(is_live(row)) - bool(base.find(row)) for row in sorted(rows))


def _is_all_live(file: HFile, window: Window, low: bytes, high: bytes) -> bool:
    """Whether every row of the file counts, unless another source deletes it."""
    meta = file.meta
    return (
        bool(meta.digest)
        and meta.share == 1
        and low <= meta.low
        and (not high or meta.high <= high)
        and not (meta.markers or meta.expires)
        and visibility.covers(window, meta.oldest, meta.newest, LATEST)
    )


def _keys(source: Source, request: Request, low: bytes, high: bytes) -> Iterator[bytes]:
    request.count = 4096
    while batch := source.read(low, high, request):
        yield from batch.rows
        low = batch.rows[-1] + b"\0"
