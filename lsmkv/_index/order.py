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

# Gives a span's keys, some at a time: in descending order if asked, or else ascending.
ReadSpan: TypeAlias = Callable[[Span, bool], Iterable[Sequence[bytes]]]


def candidates(
    read: ReadSpan, spans: list[Span], low: bytes, high: bytes, reverse: bool
) -> Iterator[bytes]:
    """The rows from `low` up to `high` that have an entry in one of the spans."""

    def rows(some: list[Span], descending: bool) -> Iterator[list[bytes]]:
        return (span.rows(keys) for span in some for keys in read(span, descending))

    if not spans[-1].shared:
        return _sorted(partial(rows, spans, False), low, high, reverse)
    in_order = chain.from_iterable(rows(spans[-1:], reverse))
    if len(spans) == 1:
        return in_order
    wild = _sorted(partial(rows, spans[:-1], False), low, high, reverse)
    if (first := next(wild, None)) is None:
        return in_order
    both = merge(chain([first], wild), in_order, reverse=reverse)
    return map(itemgetter(0), groupby(both))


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
