"""Puts the rows that entries name into a scan's order, each once, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from heapq import merge
from itertools import chain, groupby
from operator import itemgetter
from typing import Final, TypeAlias

from lsmkv._index.spans import Span

MEMORY: Final = 32 << 20
KEY_OVERHEAD: Final = 100  # a bytes object, and its place in a set
MOST_MERGED: Final = 64  # spans in row order that are read side by side; more are sorted instead

# Gives a span's keys, some at a time: in descending order if asked, or else ascending.
ReadSpan: TypeAlias = Callable[[Span, bool], Iterable[Sequence[bytes]]]


def candidates(
    read: ReadSpan, spans: list[Span], low: bytes, high: bytes, reverse: bool
) -> Iterator[bytes]:
    """The rows from `low` up to `high` that have an entry in one of the spans."""

    def rows(some: list[Span], descending: bool) -> Iterator[list[bytes]]:
        return (span.rows(keys) for span in some for keys in read(span, descending))

    ordered = [span for span in spans if span.shared]
    if not 0 < len(ordered) <= MOST_MERGED:
        return _sorted(partial(rows, spans, False), low, high, reverse)
    streams: list[Iterator[bytes]] = [chain.from_iterable(rows([s], reverse)) for s in ordered]
    rest = _sorted(partial(rows, spans[: -len(ordered)], False), low, high, reverse)
    if (first := next(rest, None)) is not None:
        streams.append(chain([first], rest))
    if len(streams) == 1:
        return streams[0]
    return map(itemgetter(0), groupby(merge(*streams, reverse=reverse)))


def _sorted(
    read: Callable[[], Iterable[list[bytes]]], low: bytes, high: bytes, reverse: bool
) -> Iterator[bytes]:
    """Each pass over the entries keeps the first rows that fit, and the next starts after them.

    That needs no scratch file, which a read-only handle would have nowhere to put.
    """
    while True:
        start, stop = low, high
        rows: set[bytes] = set()
        size = 0
        complete = True
        for some in read():
            if start or stop:
                some = [row for row in some if start <= row and (not stop or row < stop)]
            rows.update(some)
            size += sum(map(len, some)) + KEY_OVERHEAD * len(some)
            if size > MEMORY:
                kept = sorted(rows, reverse=reverse)[: len(rows) // 2 + 1]
                start, stop = (kept[-1], stop) if reverse else (start, kept[-1] + b"\0")
                rows, complete = set(kept), False
                size = sum(map(len, kept)) + KEY_OVERHEAD * len(kept)
        kept = sorted(rows, reverse=reverse)
        del rows
        yield from kept
        if complete:
            return
        low, high = (low, start) if reverse else (stop, high)
