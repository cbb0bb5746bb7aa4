"""Checks and encodes `put_many`'s items as they come, and cuts them into chunks of bounded size."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from lsmkv import _arguments as arguments
from lsmkv._api.table import CHUNK_BYTES, CHUNK_ROWS, row_and_data, with_count
from lsmkv._engine.write.plans import Plan, Write
from lsmkv._model import MAX_ROW


def chunks(
    items: Iterable[Any],
    plan_of: Callable[[tuple[Any, ...]], Plan],
    timestamp: int | None,
    explain: Callable[[Exception, int], Exception] = with_count,
) -> Iterator[list[Write]]:
    """In a chunk, rows with the same columns share a `Write`, as far as each row's order allows.

    At a bad item, or if the iterable itself raises, the items before it are yielded first. An item
    is encoded before the next is asked for, so a generator may reuse its dict or its buffers.
    """
    chunk: list[Write] = []
    by_names: dict[tuple[Any, ...], Write] = {}  # those that still take rows
    by_row: dict[bytes, Write] = {}  # and which of them has each row
    write = None
    count = size = 0
    try:
        for item in items:
            row, data = item if type(item) is tuple and len(item) == 2 else row_and_data(item)
            if type(row) is not bytes or not 0 < len(row) <= MAX_ROW:
                row = arguments.row_key(row)
            if type(data) is not dict:
                data = arguments.put_mutation(row, data, None, None).cells
            names = tuple(data)
            if write is None or names != write.plan.names:
                write = by_names.get(names) or plan_of(names).start(timestamp)
            if by_row.setdefault(row, write) is not write:  # it must follow the row's other put
                write = write.plan.start(timestamp)
                by_names, by_row = {}, {row: write}
            size += write.put(row, data) + len(row) + write.plan.overhead
            if len(write.rows) == 1:
                by_names[names] = write
                chunk.append(write)
            count += 1
            if size >= CHUNK_BYTES or not count % CHUNK_ROWS:
                full, chunk, by_names, by_row, write, size = chunk, [], {}, {}, None, 0
                yield full
    except Exception as error:
        if chunk:
            yield chunk
        raise explain(error, count) from error.__cause__
    if chunk:
        yield chunk
