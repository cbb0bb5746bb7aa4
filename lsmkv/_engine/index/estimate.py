"""Counts and samples a store's rows by where they lie in its files, without reading them all."""

from bisect import bisect_left, bisect_right
from random import Random

from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.store import Store


def rows_in_table(view: TableView, position: int, low: bytes = b"", high: bytes = b"") -> float:
    """About how many rows one family has in a range. A row counts once in each file."""
    regions = view.regions_in(low, high)
    return sum([rows_in(region.stores[position], low, high) for region in regions])


def rows_in(store: Store, low: bytes = b"", high: bytes = b"") -> float:
    count = 0.0
    for memstore in store.memstores:
        if memstore.rows:
            count += memstore.count(low, high)
    for file in store.files:
        start, stop = max(low, file.low), min(high or file.high, file.high)
        if start == file.low and stop == file.high:
            count += file.meta.rows * file.meta.share
        elif start < stop:
            count += _rows_between(file, start, stop)
    return count


def _rows_between(file: HFile, low: bytes, high: bytes) -> float:
    """Estimate a file's rows in a range.

    The count is exact within one block. The rows of the blocks in between are taken to be of the
    file's mean size.
    """
    offset_a, size_a, before_a, rows_a = _place(file, low)
    offset_b, _, before_b, _ = _place(file, high)
    if offset_a == offset_b:
        return before_b - before_a
    between = (offset_b - offset_a - size_a) * file.meta.rows / file.meta.size
    return rows_a - before_a + between + before_b


def _place(file: HFile, key: bytes) -> tuple[int, int, int, int]:
    """The offset and size of the key's block, its rows before the key, and its rows in all."""
    last_rows = file.summary().last_rows
    part = file.part(bisect_left(last_rows, key, 0, len(last_rows) - 1))
    at = bisect_left(part.last_rows, key, 0, len(part.last_rows) - 1)
    rows = file.block(part, at).rows
    return part.offsets[at], part.sizes[at], bisect_left(rows, key), len(rows)


def sample(store: Store, count: int) -> list[bytes]:
    """Keys drawn about evenly from the files of a store that has never split. Repeatable."""
    random = Random(store.files[0].meta.number)
    keys = []
    for file in random.choices(store.files, [file.meta.rows for file in store.files], k=count):
        offsets = file.summary().offsets  # each part follows its blocks
        offset = random.randrange(offsets[-1])
        part = file.part(bisect_left(offsets, offset), fill=False)
        block = file.block(part, max(bisect_right(part.offsets, offset) - 1, 0), fill=False)
        keys.append(random.choice(block.rows))
    return keys
