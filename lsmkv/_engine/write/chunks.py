"""Cuts `put_many`'s input into chunks of bounded size, without checking it."""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any, Final

from lsmkv._api.table import CHUNK_BYTES, CHUNK_ROWS, with_count

_SAMPLE_EVERY: Final = 25
_COLUMN_SIZE: Final = 32  # a guess at its name, which is cheaper than measuring each


def chunks(items: Iterable[Any]) -> Iterator[Sequence[Any]]:
    """If the iterable itself raises, the items before that are yielded first."""
    if type(items) is list and _look_small(items):
        for start in range(0, len(items), CHUNK_ROWS):
            yield items[start : start + CHUNK_ROWS]
        return
    chunk: list[Any] = []
    size = count = 0
    source = iter(items)
    try:
        for item in source:
            try:
                # A generator may hand over the same dict or buffer again, with new contents.
                row, data = item = tuple(item)
                item = (
                    bytes(row) if isinstance(row, bytearray | memoryview) else row,
                    dict(data.items()),
                )
                size += len(row) + _COLUMN_SIZE * len(data)
                for column, value in data.items():
                    if type(value) is not bytes and isinstance(value, bytearray | memoryview):
                        item[1][column] = bytes(value)
                    size += len(value)
            except (TypeError, ValueError, AttributeError):
                size = CHUNK_BYTES  # a bad item: take no more, and let the general path say why
            chunk.append(item)
            count += 1
            if len(chunk) == CHUNK_ROWS or size >= CHUNK_BYTES:
                yield chunk
                chunk, size = [], 0
    except Exception as error:
        if chunk:
            yield chunk
        raise with_count(error, count) from error.__cause__
    if chunk:
        yield chunk


def _look_small(items: list[Any]) -> bool:
    """Whether a sample says that a full chunk is within bounds. The items are in memory already."""
    try:
        sample = map(itemgetter(1), items[::_SAMPLE_EVERY])
        return all(sum(map(len, data.values())) * CHUNK_ROWS <= CHUNK_BYTES for data in sample)
    except (TypeError, LookupError, AttributeError):
        return False
