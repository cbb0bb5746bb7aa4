"""Cuts, joins and merges the batches of a scan."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from lsmkv._model import ColumnBatch


def sliced(batch: ColumnBatch, start: int, stop: int | None) -> ColumnBatch:
    return ColumnBatch(batch.rows[start:stop], [column[start:stop] for column in batch.columns])


def window(batches: Iterable[ColumnBatch], offset: int, limit: int | None) -> Iterator[ColumnBatch]:
    """OFFSET and LIMIT."""
    for batch in batches if limit != 0 else ():
        count, stop = len(batch.rows), None if limit is None else offset + limit
        if offset < count:
            yield sliced(batch, offset, stop) if offset or stop else batch
            if limit is not None and (limit := limit - (count - offset)) <= 0:
                return
        offset = max(offset - count, 0)


def concatenated(batches: list[ColumnBatch]) -> ColumnBatch:
    if len(batches) == 1:
        return batches[0]
    rows, *columns = zip(*[(batch.rows, *batch.columns) for batch in batches])
    return ColumnBatch(_chained(rows), list(map(_chained, columns)))


def _chained(pieces: Iterable[Sequence[Any]]) -> list[Any]:
    whole: list[Any] = []
    for piece in pieces:
        whole += piece
    return whole


def merged(
    buckets: Iterable[Iterator[ColumnBatch]], reverse: bool, size: int
) -> Iterator[ColumnBatch]:
    """A salted table's rows in the order of their keys without the salt, `size` at a time."""

    def rows(batches: Iterator[ColumnBatch]) -> Iterator[tuple[Any, ...]]:
        for keys, columns in batches:
            yield from zip([key[1:] for key in keys], keys, *columns)

    in_order = heapq.merge(*map(rows, buckets), reverse=reverse)
    while some := list(islice(in_order, size)):
        _, keys, *columns = zip(*some)
        yield ColumnBatch(keys, list(columns))
