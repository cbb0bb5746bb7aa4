"""Estimates how much of a store a major compaction would keep, without running one.

Rows are sampled evenly through the bytes of the store's files. Each is looked up in all of them and
put to the compaction's own rules, so overwrites, versions and markers count as they really would.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Final, NamedTuple
from weakref import WeakKeyDictionary

from lsmkv._engine.mvcc.cells import Cells, Columns, Layered, history_of
from lsmkv._engine.mvcc.retention import Rewrite, survivors
from lsmkv._engine.storage.cache import BlockCache, Counters, StoredFile
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.hfile.layout import Wide
from lsmkv._engine.storage.store import Store
from lsmkv._errors import CorruptionError, StorageError
from lsmkv._model import LATEST

_CACHE_SIZE: Final = 16 << 20
# The multiples of the golden ratio's fraction spread evenly, and keep in step with no pattern of
# keys.
_GOLDEN: Final = 0.6180339887


class Shares(NamedTuple):
    """The live part of the bytes in a store's files, and of the MOB bytes that they refer to."""

    files: float = 1.0
    mobs: float = 1.0


# For each store's newest file: the last estimate, and the files and schema that it was made of. The
# entry goes when the file does.
_known: WeakKeyDictionary[StoredFile, dict[bytes, tuple[object, Shares]]] = WeakKeyDictionary()


def live_shares(store: Store, samples: int) -> Shares:
    """An estimate as of the store's newest file. It is kept until the files change."""
    spans = sorted((file.low, file.high) for file in store.meta.files)
    overlap = any(high > low for (_, high), (low, _) in pairwise(spans))
    if not overlap and not any(file.markers for file in store.meta.files):
        return Shares()
    known = _known.setdefault(store.files[0].stored, {})
    subject = store.meta.files, store.family.schema
    if store.start not in known or known[store.start][0] != subject:
        try:
            known[store.start] = subject, _estimate(store, samples)
        # Reporting the failure is left to reads and `check`.
        except (CorruptionError, StorageError):
            return Shares()
    return known[store.start][1]


def _estimate(store: Store, samples: int) -> Shares:
    # A cache and counters of its own, so that measuring changes nothing else that is measured.
    cache = BlockCache(_CACHE_SIZE)
    files = [
        HFile(StoredFile(file.stored.folder, cache, file.meta.name), file.meta, Counters())
        for file in store.files
    ]
    rules = Rewrite(max(file.meta.created for file in files), all_files=True)
    picks: Counter[tuple[bytes, Columns]] = Counter()
    for n in range(samples):
        at, within = _pick([file.meta.claimed_size for file in files], (n + 0.5) / samples)
        if pick := _row_at(files[at], within, n * _GOLDEN % 1):
            picks[pick] += 1

    kept_share = mob_before = mob_after = 0.0
    for (row, columns), count in picks.items():
        found = [fragment for file in files if (fragment := file.find(row)) is not None]
        size, mob_size = _sizes(history_of(found, columns, LATEST).cells())
        history = history_of(found, columns, LATEST)
        kept, kept_mob = _sizes(survivors(history, store.family.schema, rules))
        weight = count / max(size, 1)  # a row's chance of being picked goes with its size
        kept_share += weight * kept
        mob_before += weight * mob_size
        mob_after += weight * kept_mob
    return Shares(
        kept_share / picks.total() if picks else 1, mob_after / mob_before if mob_before else 1
    )


def _pick(sizes: Iterable[int], fraction: float) -> tuple[int, float]:
    """Which of some pieces laid end to end lies at a fraction of the way, and how far into it."""
    ends = list(accumulate((max(size, 1) for size in sizes), initial=0))
    at = min(bisect_right(ends, fraction * ends[-1]), len(ends) - 1) - 1
    return at, (fraction * ends[-1] - ends[at]) / (ends[at + 1] - ends[at])


def _row_at(file: HFile, place: float, in_block: float) -> tuple[bytes, Columns] | None:
    """A row within the store's claim on the file, and if it is wide, one of its columns."""
    at, place = _claimed(file, file.summary().last_rows, place)
    part = file.part(at)
    block = file.block(part, _claimed(file, part.last_rows, place)[0])
    start, stop = bisect_left(block.rows, file.low), bisect_left(block.rows, file.high)
    if start == stop:
        return None
    at, within = _pick(map(_size, block.entries[start:stop]), in_block)
    row, entry = block.rows[start + at], block.entries[start + at]
    if isinstance(entry, Wide):
        return row, (entry.last_columns[_pick(entry.sizes, within)[0]],)
    return row, None


def _claimed(file: HFile, last_rows: tuple[bytes, ...], place: float) -> tuple[int, float]:
    first = bisect_left(last_rows, file.low)
    last = bisect_left(last_rows, file.high, first, len(last_rows) - 1)
    at, within = _pick([1] * (last - first + 1), place)
    return first + at, within


def _size(entry: bytes | Layered | Wide) -> int:
    return sum(entry.sizes) if isinstance(entry, Wide) else len(entry)


def _sizes(cells: Cells) -> tuple[int, int]:
    """About what the cells take in a store file, and what they refer to in MOB files."""
    size = mob_size = 0
    for column, versions in cells:
        for value in (version.value for version in versions):
            size += 16 + len(column) + (len(value) if isinstance(value, bytes) else 16)
            mob_size += 0 if isinstance(value, bytes) else value[2]
    return size, mob_size
