"""WHERE, restated as ranges of each column's bytes.

A *term* is made once for a statement, from its tree. With the parameters it gives a *condition*,
which holds for every row for which the expression is TRUE. It is *exact* if it holds for no other.
NOT is pushed down to the comparisons, so that NULL needs no third truth value here.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Final, NamedTuple, TypeAlias, cast

import pyarrow as pa
from sqlglot import exp

from lsmkv._arguments import prefix_end
from lsmkv._sql.catalog import Column, Definition
from lsmkv._sql.constants import UNKNOWN, Constant, Parameters, constant, literal
from lsmkv._sql.types.base import Bracket
from lsmkv._sql.types.strings import Text
from lsmkv.filters._ranges import EVERYTHING, Range, complement, intersection, union


class Test(NamedTuple):
    """The column's bytes lie in one of the ranges or, if `null`, it has none."""

    column: Column
    ranges: list[Range]
    null: bool = False


class Join(NamedTuple):
    """All of the members hold, or else any of them."""

    all: bool
    members: "list[Condition]"


Condition: TypeAlias = Test | Join
Term: TypeAlias = Callable[[Parameters], tuple[Condition, bool]]
Resolve: TypeAlias = Callable[[exp.Expr], Column | None]

ALWAYS: Final = Join(True, [])
NEVER: Final = Join(False, [])

_OPERATORS: Final[dict[type, str]] = {
    exp.EQ: "=",
    exp.NEQ: "!=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
_MIRRORED: Final = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def joined(every: bool, members: Iterable[Condition]) -> Condition:
    """AND or OR, flattened, with the tests of each column made one."""
    tests: dict[Column, list[Test]] = {}
    rest: list[Condition] = []
    for member in members:
        for each in member.members if type(member) is Join and member.all == every else [member]:
            if isinstance(each, Test):
                tests.setdefault(each.column, []).append(each)
            elif each.members:
                rest.append(each)
            else:
                return each
    merged = [_merged(every, some) for some in tests.values()]
    if every and not all(test.ranges or test.null for test in merged):
        return NEVER
    found = [*merged, *rest]
    return found[0] if len(found) == 1 else Join(every, found)


def _merged(every: bool, tests: list[Test]) -> Test:
    if len(tests) == 1:
        return tests[0]
    if not every:
        ranges = union(each for test in tests for each in test.ranges)
    elif len(tests) == 2:
        ranges = intersection(tests[0].ranges, tests[1].ranges)
    else:
        ranges = complement(union(gap for test in tests for gap in complement(test.ranges)))
    return Test(tests[0].column, ranges, (all if every else any)(test.null for test in tests))


def only(condition: Condition, keep: Callable[[Test], bool]) -> Condition:
    """A condition that is no stricter, made of just the tests that are kept."""
    if isinstance(condition, Test):
        return condition if keep(condition) else ALWAYS
    if condition.all and Join not in map(type, condition.members):  # there is nothing to join anew
        kept: list[Any] = [test for test in condition.members if keep(cast(Test, test))]
        return kept[0] if len(kept) == 1 else Join(True, kept)
    return joined(condition.all, [only(member, keep) for member in condition.members])


def tests_of(condition: Condition) -> list[Test]:
    if isinstance(condition, Test):
        return [condition]
    return [test for member in condition.members for test in tests_of(member)]


def conjuncts(node: exp.Expr, kind: type[exp.Expr] = exp.And) -> list[exp.Expr]:
    """The operands of a chain of ANDs, which may be too long to recurse through."""
    found, pending = [], [node]
    while pending:
        if isinstance(node := pending.pop(), exp.Paren):
            pending.append(node.this)
        elif isinstance(node, kind):
            pending += [node.expression, node.this]
        else:
            found.append(node)
    return found


class Translator:
    """Makes terms for one table. `resolve` says which of its columns an expression is, if any."""

    def __init__(self, definition: Definition, resolve: Resolve) -> None:
        self._parts = dict(zip(definition.key, definition.format.parts))
        self._resolve = resolve
        self.tested: dict[Column, None] = {}

    def term(self, node: exp.Expr, negated: bool = False) -> Term:
        while isinstance(node, exp.Paren | exp.Not):
            node, negated = node.this, negated != isinstance(node, exp.Not)
        if isinstance(node, exp.And | exp.Or):
            members = [self.term(each, negated) for each in conjuncts(node, type(node))]
            return _joining(isinstance(node, exp.And) != negated, members)
        return self._predicate(node, negated != bool(node.args.get("negate"))) or _opaque

    def equality(self, node: exp.Expr) -> tuple[Column, Constant] | None:
        """The sides of `column = constant`."""
        if isinstance(node, exp.EQ):
            for left, right in (node.this, node.expression), (node.expression, node.this):
                if (column := self._resolve(left)) and (value := constant(right, column.type)):
                    return column, value
        return None

    def _predicate(self, node: exp.Expr, negated: bool) -> Term | None:
        if operator := _OPERATORS.get(type(node)):
            left, right = node.this, node.expression
            if isinstance(left, exp.Tuple):
                return self._row_comparison(left, operator, [right], negated)
            if self._resolve(left) is None:
                left, right, operator = right, left, _MIRRORED.get(operator, operator)
            return self._comparison(left, operator, [right], negated)
        if isinstance(node, exp.In) and node.expressions:
            if isinstance(node.this, exp.Tuple):
                return self._row_comparison(node.this, "=", node.expressions, negated)
            return self._comparison(node.this, "=", node.expressions, negated)
        if isinstance(node, exp.In) and node.args.get("field"):
            return self._membership(node, negated)
        if isinstance(node, exp.Between) and not node.args.get("symmetric"):
            bounds = [node.args["low"], node.args["high"]]
            return self._comparison(node.this, "between", bounds, negated)
        if isinstance(node, exp.Like | exp.StartsWith):
            return self._prefix(node, negated)
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
            if (column := self._resolve(node.this)) is None:
                return None
            known = Test(column, [EVERYTHING] * negated, not negated)
            return lambda _: (known, True)
        if (column := self._resolve(node)) and column.type.arrow == pa.bool_():
            return self._comparison(node, "=", [exp.true()], negated)
        return None

    def _comparison(
        self, left: exp.Expr, operator: str, operands: Sequence[exp.Expr], negated: bool
    ) -> Term | None:
        if (column := self._resolve(left)) is None:
            return None
        constants = [each for node in operands if (each := constant(node, column.type))]
        if len(constants) < len(operands):
            return None
        self.tested[column] = None
        if operator == "!=":
            operator, negated = "=", not negated

        def term(parameters: Parameters) -> tuple[Condition, bool]:
            values = [each(parameters) for each in constants]
            known = [value for value in values if value is not None]
            if (brackets := self._brackets(column, known)) is None:
                return ALWAYS, False
            if len(known) < len(values):  # a comparison with NULL is neither TRUE nor FALSE
                if operator == "between" and negated:
                    return ALWAYS, False
                if operator != "=" or negated:
                    return NEVER, True
            ranges = _ranges(operator, brackets)
            ranges = complement(ranges) if negated else ranges
            return Test(column, ranges) if ranges else NEVER, True

        return term

    def _membership(self, node: exp.In, negated: bool) -> Term | None:
        """`column IN ?`. DuckDB passes over a list's NULLs, and casts none of its text."""
        column, listed = self._resolve(node.this), literal(node.args["field"])
        if column is None or listed is None:
            return None
        self.tested[column] = None

        def term(parameters: Parameters) -> tuple[Condition, bool]:
            if not isinstance(values := listed(parameters), list):
                return ALWAYS, False
            known = [value for value in values if value is not None]
            if not known:
                return (ALWAYS, False) if negated else (NEVER, True)
            kinds = set(map(type, known))
            if len(kinds) > 1 or (str in kinds and column.type.arrow != pa.string()):
                return ALWAYS, False
            if (brackets := self._brackets(column, known)) is None:
                return ALWAYS, False
            ranges = _ranges("=", brackets)
            ranges = complement(ranges) if negated else ranges
            return Test(column, ranges) if ranges else NEVER, True

        return term

    def _brackets(self, column: Column, values: list[Any]) -> list[Bracket] | None:
        # One float among the operands makes DuckDB compare all of them as floats.
        kinds = set(map(type, values))
        if float in kinds and len(kinds) > 1 and column.type.arrow != pa.float64():
            return None
        part, brackets = self._parts.get(column), []
        for value in values:
            bracket = None if value is UNKNOWN else column.type.bracket(value)
            if bracket is None or (part and part.fault(bracket[0])):
                return None
            brackets.append(bracket)
        return brackets

    def _prefix(self, node: exp.Expr, negated: bool) -> Term | None:
        """`LIKE 'abc%'` and `starts_with`."""
        column = self._resolve(node.this)
        if column is None or not isinstance(column.type, Text):
            return None
        if (pattern := constant(node.expression, column.type)) is None:
            return None
        self.tested[column] = None

        def term(parameters: Parameters) -> tuple[Condition, bool]:
            if not isinstance(text := pattern(parameters), str):
                return ALWAYS, False
            start = re.split(r"[%_\\]", text, maxsplit=1)[0] if isinstance(node, exp.Like) else text
            exact = not isinstance(node, exp.Like) or set(text[len(start) :]) == {"%"}
            brackets = self._brackets(column, [start])
            if not (brackets and start) or (negated and not exact):
                return ALWAYS, False
            ranges = [(brackets[0][0], prefix_end(brackets[0][0]))]
            return Test(column, complement(ranges) if negated else ranges), exact

        return term

    def _row_comparison(
        self, row: exp.Tuple, operator: str, others: Sequence[exp.Expr], negated: bool
    ) -> Term | None:
        """`(a, b) > (?, ?)`, for the next page, and `(a, b) IN (...)`. Only a key has no NULLs."""
        columns, members = row.expressions, []
        if negated or operator == "!=" or any(self._resolve(c) not in self._parts for c in columns):
            return None

        def compare(at: int, operator: str, other: exp.Expr) -> Term:
            term = (
                self._comparison(columns[at], operator, [other.expressions[at]], False) or _opaque
            )
            # Within a row DuckDB sorts NULL last, so a comparison with it is not ruled out here.
            return lambda given: (ALWAYS, False) if (found := term(given))[0] is NEVER else found

        for other in others:
            if not isinstance(other, exp.Tuple) or len(other.expressions) != len(columns):
                return None
            equal = [compare(at, "=", other) for at in range(len(columns))]
            if "=" in operator:
                members.append(_joining(True, equal))
            for at in range(len(columns)) if operator != "=" else ():
                members.append(_joining(True, [*equal[:at], compare(at, operator[0], other)]))
        return _joining(False, members)


def _opaque(_: Parameters) -> tuple[Condition, bool]:
    return ALWAYS, False


def _joining(every: bool, terms: list[Term]) -> Term:
    def term(parameters: Parameters) -> tuple[Condition, bool]:
        conditions, exact = zip(*[each(parameters) for each in terms])
        return joined(every, conditions), all(exact)

    return term


def _ranges(operator: str, brackets: list[Bracket]) -> list[Range]:
    """The least bytes above a value's are those with 00 added."""
    if operator == "=":
        return union([(first, last + b"\0") for first, last in brackets])
    first, after = brackets[0][0], brackets[-1][1] + b"\0"
    if operator == "between":
        return union([(first, after)])
    if operator == "<":
        return [(b"", first)] if first else []
    return [(b"", after) if operator == "<=" else (first if operator == ">=" else after, b"")]
