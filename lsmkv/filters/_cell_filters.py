"""Filters that keep or drop single cells."""

from typing import SupportsIndex

from lsmkv._arguments import to_bytes
from lsmkv._model import Binary
from lsmkv._schema import whole_number
from lsmkv.filters._base import CELLS, COLUMNS, PASSIVE, REMEMBERS, Filter, flag
from lsmkv.filters._comparators import Comparator, Matcher, comparison

_MAX_COUNT = 2**31 - 1  # Java's int


class CompareFilter(Filter):
    operator: str
    comparator: Comparator
    _matches: Matcher

    def __init__(self, operator: str, comparator: Comparator | Binary) -> None:
        comparator, matches = comparison(operator, comparator)
        self._define(
            (operator, comparator),
            len(comparator.operand),
            operator=operator,
            comparator=comparator,
            _matches=matches,
        )


class FamilyFilter(CompareFilter):
    """Cells for which `family OP comparator` holds."""

    _traits = COLUMNS


class QualifierFilter(CompareFilter):
    """Cells for which `qualifier OP comparator` holds."""

    _traits = COLUMNS


class ValueFilter(CompareFilter):
    """Cells for which `value OP comparator` holds. If the newest fails, an older one may pass."""

    _traits = CELLS


class KeyOnlyFilter(Filter):
    """Empties each value or, with `len_as_value`, gives its length as 4 big-endian bytes."""

    _traits = PASSIVE
    len_as_value: bool

    def __init__(self, len_as_value: bool = False) -> None:
        self._define((flag("len_as_value", len_as_value),), len_as_value=len_as_value)


class FirstKeyOnlyFilter(Filter):
    """The first cell of each row."""

    _traits = CELLS

    def __init__(self) -> None:
        self._define(())


class ColumnPrefixFilter(Filter):
    """Cells whose qualifier starts with `prefix`, in any family."""

    _traits = COLUMNS
    prefix: bytes

    def __init__(self, prefix: Binary) -> None:
        prefix = to_bytes(prefix, "a prefix")
        self._define((prefix,), len(prefix), prefix=prefix)


class MultipleColumnPrefixFilter(Filter):
    """Cells whose qualifier starts with the greatest of `prefixes` that is not above it."""

    _traits = COLUMNS
    prefixes: tuple[bytes, ...]

    def __init__(self, *prefixes: Binary) -> None:
        ordered = tuple(sorted(to_bytes(prefix, "a prefix") for prefix in prefixes))
        if len(set(ordered)) < len(ordered):
            raise ValueError("the prefixes must be distinct")
        self._define(ordered, sum(map(len, ordered)) + len(ordered), prefixes=ordered)


class ColumnRangeFilter(Filter):
    """Cells whose qualifier lies from `low` to `high`, in any family. `b""` is unbounded."""

    _traits = COLUMNS
    low: bytes
    low_inclusive: bool
    high: bytes
    high_inclusive: bool

    def __init__(
        self, low: Binary, low_inclusive: bool, high: Binary, high_inclusive: bool
    ) -> None:
        low, high = to_bytes(low, "low"), to_bytes(high, "high")
        self._define(
            (low, low_inclusive, high, high_inclusive),
            len(low) + len(high),
            low=low,
            low_inclusive=flag("low_inclusive", low_inclusive),
            high=high,
            high_inclusive=flag("high_inclusive", high_inclusive),
        )


class ColumnCountGetFilter(Filter):
    """The first `limit` columns, one version each. Meant for a get: a wider row cuts a scan."""

    _traits = CELLS | REMEMBERS
    limit: int

    def __init__(self, limit: SupportsIndex) -> None:
        self._define((whole_number("limit", limit, 0, _MAX_COUNT),), limit=limit)


class ColumnPaginationFilter(Filter):
    """In each row, `limit` columns after the first `offset`, one version each."""

    _traits = CELLS
    limit: int
    offset: int

    def __init__(self, limit: SupportsIndex, offset: SupportsIndex) -> None:
        limit = whole_number("limit", limit, 0, _MAX_COUNT)
        offset = whole_number("offset", offset, 0, _MAX_COUNT)
        self._define((limit, offset), limit=limit, offset=offset)


class TimestampsFilter(Filter):
    """Cells at exactly these timestamps."""

    _traits = CELLS
    timestamps: tuple[int, ...]

    def __init__(self, *timestamps: SupportsIndex) -> None:
        ordered = tuple(sorted({whole_number("a timestamp", at, 0) for at in timestamps}))
        self._define(ordered, len(ordered), timestamps=ordered)
