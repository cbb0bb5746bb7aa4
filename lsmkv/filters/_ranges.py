"""Sets of row keys, as sorted, disjoint, half-open ranges. An empty upper bound is open."""

from bisect import bisect_right
from collections.abc import Iterable
from operator import itemgetter
from typing import Final, TypeAlias

from lsmkv._arguments import lowest_end

Range: TypeAlias = tuple[bytes, bytes]

EVERYTHING: Final[Range] = (b"", b"")
_LOW: Final = itemgetter(0)


def union(ranges: Iterable[Range]) -> list[Range]:
    """Sorts and merges any ranges, and leaves out the empty ones."""
    merged: list[Range] = []
    for low, high in sorted(ranges):
        if high and high <= low:
            continue
        if not merged or b"" < merged[-1][1] < low:
            merged.append((low, high))
        else:
            start, end = merged[-1]
            merged[-1] = (start, end and high and max(end, high))
    return merged


def intersection(left: list[Range], right: list[Range]) -> list[Range]:
    common = []
    i = j = 0
    while i < len(left) and j < len(right):
        low, high = max(left[i][0], right[j][0]), lowest_end(left[i][1], right[j][1])
        if not high or low < high:
            common.append((low, high))
        if high == left[i][1]:
            i += 1
        else:
            j += 1
    return common


def complement(ranges: list[Range]) -> list[Range]:
    gaps, start = [], b""
    for low, high in ranges:
        if low:
            gaps.append((start, low))
        if not high:
            return gaps
        start = high
    return [*gaps, (start, b"")]


def started(ranges: list[Range], row: bytes) -> int:
    """How many of the ranges start at or before `row`."""
    return bisect_right(ranges, row, key=_LOW)


def contains(ranges: list[Range], row: bytes) -> bool:
    count = started(ranges, row)
    return count > 0 and not b"" < ranges[count - 1][1] <= row
