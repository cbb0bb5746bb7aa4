"""Shortcuts: what a filter's shape says about rows, without running it cell by cell.

No shortcut changes a result. That takes care, because HBase's filters are not plain predicates:
a member of an AND list sees only the cells that the others leave it, a failing member of an OR
list can leak cells, and a row that is dropped can still use up a page or end the scan.
"""

from collections.abc import Callable, Iterator
from typing import Final, NamedTuple, TypeAlias

from lsmkv._arguments import family_of
from lsmkv._model import Row, Selection
from lsmkv.filters._base import (
    BY_KEY,
    COLUMNS,
    COUNTS_ROWS,
    EXCLUDES,
    KEY,
    OPTIONAL_VALUE,
    PASSIVE,
    REMEMBERS,
    REQUIRED_VALUE,
    STOPS,
    Filter,
    FilterList,
    Wrapper,
)
from lsmkv.filters._column_filters import ColumnComparison, SingleColumnValueFilter
from lsmkv.filters._ranges import EVERYTHING, Range, intersection, union
from lsmkv.filters._row_filters import KeyFilter

Test: TypeAlias = Callable[[bytes, Row], bool]

# A filter whose traits are all among these, or all among BY_KEY, keeps all of a row or none of it.
# Such a filter is called a *predicate*.
_BY_VETO: Final = KEY | REQUIRED_VALUE | OPTIONAL_VALUE
# Filters with only these traits hide no cell of a row that is returned.
_HIDES_NOTHING: Final = BY_KEY | _BY_VETO | PASSIVE | STOPS | COUNTS_ROWS
# Filters with only these traits hide whole columns, and never single versions.
_HIDES_COLUMNS: Final = BY_KEY | _BY_VETO | PASSIVE | STOPS | COLUMNS


class RowTest(NamedTuple):
    """A filter as a test of a row's key and the newest values of `columns`."""

    columns: Selection
    ranges: list[Range]
    test: Test


def row_test(filter: Filter, selected: Selection | None) -> RowTest | None:
    """The filter as a test of rows, or None unless it keeps or drops each on its own merits."""
    members = conjuncts(filter)
    for member in members:
        if not is_predicate(member):
            return None
    return conjunction(members, selected, row_ranges(filter))


def conjunction(members: list[Filter], selected: Selection | None, ranges: list[Range]) -> RowTest:
    tested: set[bytes] = set()
    test = _all([_test(member, selected, tested) for member in members])
    return RowTest(widen({}, tested), ranges, test)


def row_ranges(filter: Filter) -> list[Range]:
    """The ranges of keys outside which the filter includes no cell, so rows may be skipped."""
    if filter._traits & REMEMBERS or not filter._traits & BY_KEY:
        return [EVERYTHING]
    if isinstance(filter, KeyFilter):
        return filter._ranges.copy()
    if not isinstance(filter, FilterList):
        return [EVERYTHING]
    parts = [row_ranges(member) for member in filter.filters]
    if filter.operator == "OR":
        return union(part for ranges in parts for part in ranges)
    while len(parts) > 1:  # in pairs, so that many members do not take quadratic time
        parts = [*map(intersection, parts[::2], parts[1::2]), *parts[len(parts) // 2 * 2 :]]
    return parts[0]


def gates(filter: Filter) -> list[Filter]:
    """The filter's *gates*: the predicates in it that every returned row satisfies.

    A row that fails one may be skipped without being shown to the filter.
    """
    if filter._traits & (REMEMBERS | EXCLUDES):
        return []
    members = conjuncts(filter)
    # A test that passes a missing column also passes one that another member hides from it.
    allowed = _BY_VETO
    if not all(_only(m, _HIDES_NOTHING) and (is_predicate(m) or not m._depth) for m in members):
        allowed &= ~OPTIONAL_VALUE
    found = []
    for member in members:
        if _only(member, BY_KEY) or _only(member, allowed):
            found.append(member)
        elif not _only(member, _HIDES_COLUMNS):
            allowed = 0  # later members may be shown an older version, or be asked too late
    return found


def needed_families(members: list[Filter]) -> set[bytes] | None:
    """Families of which a row needs one to pass all the predicates; None if it needs none."""
    for member in members:
        if _only(member, REQUIRED_VALUE):
            return {test.family for each in members for test in value_tests(each)}
    return None


def col_columns(filter: Filter) -> set[bytes]:
    """The columns that the `col()` comparisons in a filter test."""
    return {test.column for test in value_tests(filter) if isinstance(test, ColumnComparison)}


def is_selected(column: bytes, selected: Selection | None) -> bool:
    if selected is None:
        return True
    chosen = selected.get(family_of(column), ())
    return chosen is None or column in chosen


def widen(selected: Selection, columns: set[bytes]) -> Selection:
    """Adds columns that are not selected yet."""
    added: dict[bytes, list[bytes]] = {}
    for column in columns:
        added.setdefault(family_of(column), []).append(column)
    wider = dict(selected)
    for family, names in added.items():
        wider[family] = tuple(sorted([*names, *(selected.get(family) or ())]))
    return dict(sorted(wider.items())) if len(wider) > 1 else wider


def _only(filter: Filter, traits: int) -> bool:
    return not filter._traits & ~traits


def is_predicate(filter: Filter) -> bool:
    return _only(filter, _BY_VETO) or _only(filter, BY_KEY)


def conjuncts(filter: Filter) -> list[Filter]:
    if isinstance(filter, FilterList) and filter.operator == "AND":
        return [part for member in filter.filters for part in conjuncts(member)]
    return [filter]


def value_tests(filter: Filter) -> Iterator[SingleColumnValueFilter]:
    if isinstance(filter, SingleColumnValueFilter):
        yield filter
    elif isinstance(filter, Wrapper):
        yield from value_tests(filter.filter)
    elif isinstance(filter, FilterList):
        for member in filter.filters:
            yield from value_tests(member)


def sees_column(filter: SingleColumnValueFilter, selected: Selection | None) -> bool:
    return isinstance(filter, ColumnComparison) or is_selected(filter.column, selected)


def _test(filter: Filter, selected: Selection | None, tested: set[bytes]) -> Test:
    """Compiles a predicate, and adds the columns that it looks at to `tested`."""
    if isinstance(filter, FilterList):
        tests = [_test(member, selected, tested) for member in filter.filters]
        return _all(tests) if filter.operator == "AND" else _any(tests)
    assert isinstance(filter, KeyFilter | SingleColumnValueFilter)
    matches = filter._matches
    if isinstance(filter, KeyFilter):
        return lambda row, data: matches(row)
    column, if_missing = filter.column, not filter.filter_if_missing
    if not sees_column(filter, selected):
        return lambda row, data: if_missing
    tested.add(column)
    return lambda row, data: matches(data[column]) if column in data else if_missing


def _all(tests: list[Test]) -> Test:
    if len(tests) == 1:
        return tests[0]

    def test(row: bytes, data: Row) -> bool:
        for each in tests:  # noqa: SIM110 (a generator costs more than the tests)
            if not each(row, data):
                return False
        return True

    return test


def _any(tests: list[Test]) -> Test:
    def test(row: bytes, data: Row) -> bool:
        for each in tests:  # noqa: SIM110
            if each(row, data):
                return True
        return False

    return test
