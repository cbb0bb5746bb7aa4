"""Filters that look at the row key, or count rows."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Final, SupportsIndex

from lsmkv._arguments import prefix_end, show, to_bytes
from lsmkv._model import Binary
from lsmkv._schema import whole_number
from lsmkv.filters._base import COUNTS_ROWS, KEY, RETIRES_LATE, SEEKS_KEY, STOPS, Filter, flag
from lsmkv.filters._comparators import (
    OPPOSITES,
    BinaryComparator,
    BinaryPrefixComparator,
    Comparator,
    Matcher,
    comparison,
)
from lsmkv.filters._ranges import EVERYTHING, Range, complement, contains, union

_FIXED_BITS: Final = bytes.maketrans(b"\0\1", b"\xff\0")
_LONGEST_FRONT: Final = 64  # each byte of a fuzzy key's fixed front costs one more range


class KeyFilter(Filter):
    """Passes the rows whose key `_matches`, all of which lie in `_ranges`."""

    _matches: Matcher
    _ranges: list[Range]

    def __invert__(self) -> Filter:
        return KeyTest(self, True)


class KeyTest(KeyFilter):
    """What `~` makes of a filter that seeks: a plain test of the key, which HBase does not have.

    It is kept even when negated twice, because in an OR list a filter that seeks lets cells leak.
    """

    _traits = KEY
    filter: KeyFilter
    negated: bool

    def __init__(self, filter: KeyFilter, negated: bool) -> None:
        matches, ranges = filter._matches, filter._ranges
        if negated:  # a fuzzy filter's ranges also hold keys that it rejects
            ranges = complement(ranges) if isinstance(filter, MultiRowRangeFilter) else [EVERYTHING]
        self._define(
            (filter, negated),
            filter._size - 8,
            filter=filter,
            negated=negated,
            _matches=lambda row: matches(row) != negated,
            _ranges=ranges,
        )

    def __invert__(self) -> Filter:
        return KeyTest(self.filter, not self.negated)

    def __repr__(self) -> str:
        return f"{'~' if self.negated else '~~'}{self.filter!r}"


class PrefixFilter(KeyFilter):
    """Rows whose key starts with `prefix`."""

    _traits = KEY
    prefix: bytes

    def __init__(self, prefix: Binary) -> None:
        start = to_bytes(prefix, "a prefix")
        self._define(
            (start,),
            len(start),
            prefix=start,
            _matches=lambda row: row.startswith(start),
            _ranges=[(start, prefix_end(start))],
        )

    def __invert__(self) -> Filter:
        return RowFilter("!=", BinaryPrefixComparator(self.prefix))


class RowFilter(KeyFilter):
    """Rows for which `key OP comparator` holds."""

    _traits = KEY
    operator: str
    comparator: Comparator

    def __init__(self, operator: str, comparator: Comparator | Binary) -> None:
        comparator, matches = comparison(operator, comparator)
        self._define(
            (operator, comparator),
            len(comparator.operand),
            operator=operator,
            comparator=comparator,
            _matches=matches,
            _ranges=_compared_ranges(operator, comparator),
        )

    def __invert__(self) -> Filter:
        return RowFilter(OPPOSITES[self.operator], self.comparator)


def _compared_ranges(operator: str, comparator: Comparator) -> list[Range]:
    # The keys that compare as equal run from `first` up to `end`.
    first = comparator.operand
    if isinstance(comparator, BinaryComparator):
        end = first + b"\0"
    elif isinstance(comparator, BinaryPrefixComparator):
        end = prefix_end(first)
    else:
        return [EVERYTHING]
    ranges = []
    if operator in ("<", "<=", "!=") and first:
        ranges.append((b"", first))
    if operator in ("<=", "=", ">="):
        ranges.append((first, end))
    if operator in (">", ">=", "!=") and end:
        ranges.append((end, b""))
    return union(ranges)


class MultiRowRangeFilter(KeyFilter):
    """Rows in any range `(start, start_inclusive, stop, stop_inclusive)`. `b""` is unbounded."""

    _traits = SEEKS_KEY
    ranges: tuple[tuple[bytes, bool, bytes, bool], ...]

    def __init__(self, ranges: Iterable[tuple[Binary, bool, Binary, bool]]) -> None:
        shape = "(start, start_inclusive, stop, stop_inclusive)"
        given = tuple(_row_range(*entry) for entry in _entries(self, ranges, shape))
        merged = union(
            (start + b"\0" * (not with_start), stop and stop + b"\0" * with_stop)
            for start, with_start, stop, with_stop in given
        )
        self._define(
            (given,),
            sum(len(start) + len(stop) + 2 for start, _, stop, _ in given),
            ranges=given,
            _matches=partial(contains, merged),
            _ranges=merged,
        )


def _row_range(
    start: object, with_start: object, stop: object, with_stop: object
) -> tuple[bytes, bool, bytes, bool]:
    low, high = to_bytes(start, "start"), to_bytes(stop, "stop")
    checked = low, flag("start_inclusive", with_start), high, flag("stop_inclusive", with_stop)
    if high and (low > high or (low == high and not with_stop)):
        raise ValueError(f"the range from {show(low)} to {show(high)} ends before it starts")
    return checked


class FuzzyRowFilter(KeyFilter):
    """Rows that match any pair `(key, mask)`. In a mask, 0 is a fixed byte and 1 is any byte.

    Only the length that the row and the pair share is compared.
    """

    _traits = SEEKS_KEY | RETIRES_LATE
    pairs: tuple[tuple[bytes, bytes], ...]

    def __init__(self, pairs: Iterable[tuple[Binary, Binary]]) -> None:
        given = tuple(_fuzzy_pair(*entry) for entry in _entries(self, pairs, "(key, mask)"))
        self._define((given,), sum(2 * len(key) + 1 for key, _ in given), pairs=given)
        self.__dict__.update(
            _matches=_fuzzy_matcher(given),
            _ranges=union(part for pair in given for part in _fuzzy_ranges(*pair)),
        )


def _fuzzy_matcher(pairs: Iterable[tuple[bytes, bytes]]) -> Matcher:
    patterns = [
        (len(key), int.from_bytes(key), int.from_bytes(mask.translate(_FIXED_BITS)))
        for key, mask in pairs
    ]

    def matches(row: bytes) -> bool:
        for size, key, fixed in patterns:
            lacking = 8 * max(0, size - len(row))
            if not (int.from_bytes(row[:size]) ^ (key >> lacking)) & (fixed >> lacking):
                return True
        return False

    return matches


def next_fuzzy_key(key: bytes, mask: bytes, row: bytes) -> bytes | None:
    """The least key of full length that matches the pair and is above `row`, which does not."""
    least = bytes(0 if wild else byte for byte, wild in zip(key, mask))
    raisable = None  # the last wild byte so far that is not at its greatest
    for at, (byte, wanted, wild) in enumerate(zip(row, key, mask)):
        if wild:
            raisable = at if byte < 0xFF else raisable
        elif byte < wanted:
            return row[:at] + least[at:]
        elif byte > wanted:
            break
    if raisable is None:
        return None
    return row[:raisable] + (row[raisable] + 1).to_bytes() + least[raisable + 1 :]


def _fuzzy_pair(key: object, mask: object) -> tuple[bytes, bytes]:
    key, mask = to_bytes(key, "a fuzzy key"), to_bytes(mask, "a fuzzy mask")
    if len(key) != len(mask):
        raise ValueError(f"fuzzy key {show(key)} has {len(key)} bytes, but its mask {len(mask)}")
    if mask.strip(b"\0\1"):
        raise ValueError(f"a fuzzy mask holds the bytes 0 (fixed) and 1 (any), not {show(mask)}")
    return key, mask


def _fuzzy_ranges(key: bytes, mask: bytes) -> list[Range]:
    """Rows that start with the key's fixed front, and the shorter rows that it starts with."""
    front = key[: min(len(mask) - len(mask.lstrip(b"\0")), _LONGEST_FRONT)]
    shorter = [(front[:size], front[:size] + b"\0") for size in range(1, len(front))]
    return [*shorter, (front, prefix_end(front))]


def _entries(owner: Filter, entries: Iterable[Any], shape: str) -> list[Any]:
    name, listed = type(owner).__name__, list(entries)
    if not listed:
        raise ValueError(f"a {name} needs at least one {shape}")
    if any(not isinstance(e, tuple | list) or len(e) != shape.count(",") + 1 for e in listed):
        raise TypeError(f"a {name} takes a list of {shape}")
    return listed


class InclusiveStopFilter(Filter):
    """Ends the scan after row `stop`, in the scan's direction."""

    _traits = STOPS
    stop: bytes

    def __init__(self, stop: Binary) -> None:
        stop = to_bytes(stop, "a stop row")
        self._define((stop,), len(stop), stop=stop)


class PageFilter(Filter):
    """Ends the scan after `rows` rows."""

    _traits = COUNTS_ROWS
    rows: int

    def __init__(self, rows: SupportsIndex) -> None:
        self._define((whole_number("a page's rows", rows, 0),), rows=rows)
