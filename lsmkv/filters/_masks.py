"""Conditions on whole rows, tested a column at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress, count
from typing import Any, NamedTuple, TypeAlias

from lsmkv._model import Selection
from lsmkv.filters import _plan as plan
from lsmkv.filters._base import Filter, FilterList
from lsmkv.filters._cell_filters import FirstKeyOnlyFilter, KeyOnlyFilter
from lsmkv.filters._column_filters import SingleColumnValueFilter
from lsmkv.filters._comparators import BinaryComparator, Matcher
from lsmkv.filters._plan import RowTest
from lsmkv.filters._row_filters import KeyFilter


class Test(NamedTuple):
    column: bytes | None  # None tests the row key
    matches: Matcher
    if_missing: bool
    equals: bytes | None = None  # the one value that passes, if there is just one

    def passing(self, values: Sequence[Any], positions: Iterable[int]) -> list[int]:
        """The positions of the values that pass.

        A missing value is None. One that is stored elsewhere, and has not been read yet, is let
        through.
        """
        matches, if_missing = self.matches, self.if_missing
        if set(map(type, values)) == {bytes}:
            return list(compress(positions, map(matches, values)))
        return [
            at
            for at, value in zip(positions, values)
            if (matches(value) if type(value) is bytes else if_missing or value is not None)
        ]


class Group(NamedTuple):
    needs_all: bool
    members: list["Node"]


Node: TypeAlias = Test | Group


class Condition(NamedTuple):
    """A filter that keeps or drops each row on its own merits, and may then cut it down."""

    tree: Group
    by_row: RowTest  # the same test, for one row at a time
    key_only: KeyOnlyFilter | None = None
    first_only: bool = False


def condition_of(filter: Filter, selected: Selection | None) -> Condition | None:
    """The filter as a condition on whole rows, or None if it has to be shown each cell."""
    members = plan.conjuncts(filter)
    key_only = [member for member in members if isinstance(member, KeyOnlyFilter)]
    tests = [m for m in members if not isinstance(m, KeyOnlyFilter | FirstKeyOnlyFilter)]
    if len(key_only) > 1 or not all(map(plan.is_predicate, tests)):
        return None
    first_only = len(tests) + len(key_only) < len(members)
    if first_only and [found for test in tests for found in plan.value_tests(test)]:
        # FirstKeyOnlyFilter would hide the tested column from the tests.
        return None
    by_row = plan.conjunction(tests, selected, plan.row_ranges(filter))
    return Condition(
        tree_of(tests, selected), by_row, key_only[0] if key_only else None, first_only
    )


def tree_of(
    predicates: Iterable[Filter], selected: Selection | None, needs_all: bool = True
) -> Group:
    members: list[Node] = []
    for each in predicates:
        if isinstance(each, FilterList):
            members.append(tree_of(each.filters, selected, each.operator == "AND"))
        elif isinstance(each, KeyFilter):
            members.append(Test(None, each._matches, False))
        else:
            assert isinstance(each, SingleColumnValueFilter)
            if plan.sees_column(each, selected):
                exact = each.operator == "=" and type(each.comparator) is BinaryComparator
                equals = each.comparator.operand if exact else None
                members.append(Test(each.column, each._matches, not each.filter_if_missing, equals))
            else:  # an empty AND always holds, and an empty OR never does
                members.append(Group(not each.filter_if_missing, []))
    return Group(needs_all, members)


def passing(
    node: Node, vectors: Mapping[bytes | None, Sequence[Any]], among: list[int] | None = None
) -> list[int]:
    """The positions of the rows that pass. `vectors` has each tested column, and the keys."""
    if isinstance(node, Test):
        values = vectors[node.column]
        if among is None:
            return node.passing(values, count())
        return node.passing(list(map(values.__getitem__, among)), among)
    if not node.needs_all:
        return sorted(set().union(*[passing(member, vectors, among) for member in node.members]))
    for member in node.members:
        among = passing(member, vectors, among)
    return list(range(len(vectors[None]))) if among is None else among


def required(node: Node) -> Node | None:
    """The part of a condition that only a stored value can satisfy, if it has one."""
    if isinstance(node, Test):
        return None if node.column is None or node.if_missing else node
    members = [part for member in node.members if (part := required(member)) is not None]
    enough = members and (node.needs_all or len(members) == len(node.members))
    return Group(node.needs_all, members) if enough else None


def by_column(node: Node) -> dict[bytes, Node]:
    """What a `required` condition asks of single columns, whatever the others hold."""
    if len(columns := columns_of(node)) == 1:
        return {columns.pop(): node}
    assert isinstance(node, Group)
    found: dict[bytes, Node] = {}
    for member in node.members if node.needs_all else ():
        for column, own in by_column(member).items():
            found[column] = Group(True, [found[column], own]) if column in found else own
    return found


def only_value(node: Node) -> bytes | None:
    """The one value that can pass the tests of a single column, if there is just one."""
    if isinstance(node, Test):
        return node.equals
    values = map(only_value, node.members if node.needs_all or len(node.members) == 1 else ())
    return next((value for value in values if value is not None), None)


def columns_of(node: Node) -> set[bytes]:
    if isinstance(node, Test):
        return set() if node.column is None else {node.column}
    return set().union(*map(columns_of, node.members))


def candidates(node: Node, rows_with: Callable[[Test], set[bytes]], few: int) -> set[bytes]:
    """The rows that may satisfy a `required` condition, given those that may pass each test.

    Once only a `few` are left, the other tests are not worth running.
    """
    if isinstance(node, Test):
        return rows_with(node)
    first, *rest = node.members
    rows = candidates(first, rows_with, few)
    for member in rest:
        if not node.needs_all:
            rows |= candidates(member, rows_with, few)
        elif len(rows) > few:
            rows &= candidates(member, rows_with, few)
    return rows
