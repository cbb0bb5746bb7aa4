"""Divides a table's conditions between ranges of row keys, a scan's filter, and what is left."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Final, NamedTuple, TypeAlias

from sqlglot import exp

from lsmkv._arguments import prefix_end
from lsmkv._errors import LimitError
from lsmkv._sql.catalog import Column, Definition
from lsmkv._sql.conditions import (
    ALWAYS,
    NEVER,
    Condition,
    Resolve,
    Test,
    Translator,
    joined,
    only,
    tests_of,
)
from lsmkv._sql.constants import UNKNOWN, Parameters
from lsmkv._sql.types.strings import Binary
from lsmkv.filters import Filter, FilterList, col
from lsmkv.filters._ranges import EVERYTHING, Range, complement, intersection, union

_MOST_RANGES: Final = 10_000  # that lists of values for several key columns are multiplied out into

Box: TypeAlias = dict[Column, list[Range]]  # keys whose parts all lie in their column's ranges


class Access(NamedTuple):
    """How to reach the rows that may pass. If `exact`, they all do."""

    ranges: list[Range]  # of keys without their salt
    filter: Filter | None
    exact: bool
    condition: Condition = ALWAYS  # that the filter stands for
    whole_key: bool = True  # whether the ranges are exact for the tests of the key


class Pushdown:
    """The expressions that a table's rows must all satisfy, ready for any parameters.

    `padded` says that an outer join may pad the table with NULLs. To drop a row early could then
    add one of NULLs in its place, so only tests that such a row fails are pushed.
    """

    def __init__(
        self, definition: Definition, nodes: Sequence[exp.Expr], resolve: Resolve, padded: bool
    ) -> None:
        self._definition, self._padded = definition, padded
        translator = Translator(definition, resolve)
        self.terms = [(node, translator.term(node)) for node in nodes]
        self.tested = list(translator.tested)
        equalities = dict(filter(None, map(translator.equality, nodes)))
        self.fixed = set(equalities)  # columns that have one value in all the rows that pass
        # Equalities on the key's first columns need no algebra: they are a prefix of the key.
        leading = list(takewhile(equalities.__contains__, definition.key))
        self._prefix = [(p, equalities[c]) for c, p in zip(leading, definition.format.parts)]
        self._only_prefix = len(leading) == len(nodes)

    def access(self, parameters: Parameters, indexed: bool) -> Access:
        """`indexed` is whether the scan may use an index, and so the copies of key columns."""
        if not self._only_prefix:
            return self._access(parameters, indexed)
        prefix = b""
        for part, constant in self._prefix:
            value = constant(parameters)
            bracket = None if value is None or value is UNKNOWN else part.type.bracket(value)
            if bracket is None or bracket[0] != bracket[1] or part.fault(bracket[0]):
                return self._access(parameters, indexed)
            prefix += part.stored(bracket[0])
        whole = len(self._prefix) == len(self._definition.key)
        return Access([(prefix, prefix + b"\0" if whole else prefix_end(prefix))], None, True)

    def _access(self, parameters: Parameters, indexed: bool) -> Access:
        definition = self._definition
        conditions, exacts = zip(*[term(parameters) for _, term in self.terms])
        whole, exact = joined(True, conditions), all(exacts)
        if self._padded:
            whole, exact = only(whole, lambda test: not test.null), False
        ranges, whole_key = key_ranges(definition, only(whole, lambda test: not test.column.cell))
        if not ranges:
            return Access([], None, exact)
        cells = {test.column: test.column.cell for test in tests_of(whole) if test.column.cell}
        if indexed and definition.copies and (cells or not whole_key):
            ready = definition.spec.copies
            cells |= {c: cell for c, cell in definition.copies.items() if ready[c.name]}
        filtered = only(whole, lambda test: test.column in cells)
        for member in [whole] if isinstance(whole, Test) or not whole.all else whole.members:
            columns = [test.column for test in tests_of(member)]
            by_key = whole_key and not any(column.cell for column in columns)
            exact = exact and (by_key or all(column in cells for column in columns))
        if filtered == ALWAYS:
            return Access(ranges, None, exact, ALWAYS, whole_key)
        if filtered == NEVER:
            return Access([], None, exact)
        try:
            return Access(ranges, _filter(filtered, cells), exact, filtered, whole_key)
        except LimitError:
            return Access(ranges, None, False, ALWAYS, whole_key)


def is_point(span: Range) -> bool:
    return span[1] == span[0] + b"\0"


def key_ranges(definition: Definition, condition: Condition) -> tuple[list[Range], bool]:
    """The keys that may satisfy a condition on their columns, and whether they all do."""
    boxes, exact = _boxes(condition)
    found: list[Range] = []
    for box in boxes:
        prefixes, left = [b""], len(box)
        for column, part in zip(definition.key, definition.format.parts):
            spans = box.get(column, [EVERYTHING])
            if len(prefixes) * len(spans) > max(
                _MOST_RANGES // len(boxes), len(prefixes), len(spans)
            ):
                spans = [(spans[0][0], spans[-1][1])]
            else:
                left -= column in box
            if not all(map(is_point, spans)):
                ranges = (part.range(prefix, *span) for prefix in prefixes for span in spans)
                found += filter(None, ranges)
                break
            prefixes = [prefix + part.stored(low) for prefix in prefixes for low, _ in spans]
        else:
            found += [(key, key + b"\0") for key in prefixes]
        exact = exact and not left
    return union(found), exact


def _boxes(condition: Condition) -> tuple[list[Box], bool]:
    """The condition as an OR of ANDs, and whether none of it had to be left out."""
    if isinstance(condition, Test):
        everything = condition.ranges == [EVERYTHING]
        return [{} if everything else {condition.column: condition.ranges}] * bool(
            condition.ranges
        ), True
    members = [_boxes(member) for member in condition.members]
    exact = all(whole for _, whole in members)
    if not condition.all:
        return [box for boxes, _ in members for box in boxes], exact
    found: list[Box] = [{}]
    for boxes, _ in members:
        if len(found) * len(boxes) > max(_MOST_RANGES, len(found), len(boxes)):
            exact = False
            continue
        pairs = (
            a | b | {c: intersection(a[c], b[c]) for c in a.keys() & b}
            for a in found
            for b in boxes
        )
        found = [box for box in pairs if all(box.values())]
    return found, exact


def _filter(condition: Condition, cells: dict[Column, bytes]) -> Filter:
    if isinstance(condition, Test):
        return _test_filter(condition, cells[condition.column])
    # A test of bytes may have to read an object, so the others get to reject the row first.
    members = sorted(condition.members, key=lambda member: max(map(_weight, tests_of(member))))
    return _listed("AND" if condition.all else "OR", [_filter(each, cells) for each in members])


def _weight(test: Test) -> int:
    return test.column.type.large + isinstance(test.column.type, Binary)


def _test_filter(test: Test, cell: bytes) -> Filter:
    column, gaps = col(cell), complement(test.ranges)
    if gaps and all(map(is_point, gaps)):
        other = ~column.isin([low for low, _ in gaps])
        return other if test.null else column.exists() & other
    points = [span[0] for span in test.ranges if is_point(span)]
    members = [column.isin(points)] if points else []
    for low, high in test.ranges:
        if not is_point((low, high)):
            above = [column >= low] if low or not high else []
            members.append(_listed("AND", [*above, column < high] if high else above))
    return _listed("OR", [*members, ~column.exists()] if test.null else members)


def _listed(operator: str, members: list[Filter]) -> Filter:
    return members[0] if len(members) == 1 else FilterList(operator, members)
