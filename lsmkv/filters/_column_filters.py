"""Filters that test one named column, and `col()`."""

from collections.abc import Iterable
from numbers import Number
from typing import Any, NoReturn

from lsmkv._arguments import column_name, show, to_bytes
from lsmkv._model import Binary
from lsmkv.filters._base import (
    CELLS,
    EXCLUDES,
    OPTIONAL_VALUE,
    REQUIRED_VALUE,
    Filter,
    flag,
    misplaced_operator,
)
from lsmkv.filters._comparators import (
    OPPOSITES,
    BinaryComparator,
    Comparator,
    LongComparator,
    Matcher,
    SetComparator,
    comparison,
)


class ColumnFilter(Filter):
    family: bytes
    qualifier: bytes
    column: bytes
    _matches: Matcher

    def _define_column(
        self, family: Binary, qualifier: Binary, rest: tuple[Any, ...], /, **attributes: Any
    ) -> None:
        family, qualifier = to_bytes(family, "a family"), to_bytes(qualifier, "a qualifier")
        if b":" in family:
            raise ValueError(f"family {show(family)} has a colon; give the qualifier separately")
        comparator = attributes["comparator"]
        self._define(
            (family, qualifier, *rest),
            len(family) + len(qualifier) + (len(comparator.operand) if comparator else 0),
            family=family,
            qualifier=qualifier,
            column=family + b":" + qualifier,
            **attributes,
        )


class SingleColumnValueFilter(ColumnFilter):
    """Whole rows in which `value OP comparator` holds for one column.

    A row without the column passes unless `filter_if_missing`, and a column that the read does
    not select counts as missing. `col()` has neither surprise.
    """

    operator: str
    comparator: Comparator
    filter_if_missing: bool
    latest_version_only: bool

    def __init__(
        self,
        family: Binary,
        qualifier: Binary,
        operator: str,
        comparator: Comparator | Binary,
        filter_if_missing: bool = False,
        latest_version_only: bool = True,
    ) -> None:
        comparator, matches = comparison(operator, comparator)
        if isinstance(self, SingleColumnValueExcludeFilter):
            traits = CELLS | EXCLUDES
        elif latest_version_only:
            traits = REQUIRED_VALUE if filter_if_missing else OPTIONAL_VALUE
        else:
            traits = CELLS
        self._define_column(
            family,
            qualifier,
            (operator, comparator, filter_if_missing, latest_version_only),
            operator=operator,
            comparator=comparator,
            filter_if_missing=flag("filter_if_missing", filter_if_missing),
            latest_version_only=flag("latest_version_only", latest_version_only),
            _matches=matches,
            _traits=traits,
        )

    def __invert__(self) -> Filter:
        if self._traits & CELLS:
            return super().__invert__()
        opposite, if_missing = OPPOSITES[self.operator], not self.filter_if_missing
        return type(self)(self.family, self.qualifier, opposite, self.comparator, if_missing)


class SingleColumnValueExcludeFilter(SingleColumnValueFilter):
    """A SingleColumnValueFilter that leaves the tested column out of the result."""


class ColumnValueFilter(ColumnFilter):
    """Only the cells of one column for which `value OP comparator` holds."""

    _traits = CELLS
    operator: str
    comparator: Comparator

    def __init__(
        self, family: Binary, qualifier: Binary, operator: str, comparator: Comparator | Binary
    ) -> None:
        comparator, matches = comparison(operator, comparator)
        self._define_column(
            family,
            qualifier,
            (operator, comparator),
            operator=operator,
            comparator=comparator,
            _matches=matches,
        )


class DependentColumnFilter(ColumnFilter):
    """Cells written at the timestamp of a (matching) version of one column; `drop` omits it."""

    _traits = CELLS
    drop: bool
    operator: str | None
    comparator: Comparator | None

    def __init__(
        self,
        family: Binary,
        qualifier: Binary,
        drop: bool = False,
        operator: str | None = None,
        comparator: Comparator | Binary | None = None,
    ) -> None:
        rest: tuple[Any, ...] = (flag("drop", drop),)
        matches = None
        if operator is not None or comparator is not None:
            comparator, matches = comparison(operator, comparator)
            rest += (operator, comparator)
        self._define_column(
            family,
            qualifier,
            rest,
            drop=drop,
            operator=operator,
            comparator=comparator,
            _matches=matches,
        )


class ColumnComparison(SingleColumnValueFilter):
    """What comparing a `col()` gives: it sees its column even if the read does not select it."""

    def __repr__(self) -> str:
        if not self.filter_if_missing:
            return f"~{~self!r}"
        if isinstance(self.comparator, SetComparator):
            return f"col({self.column!r}).isin({list(self.comparator.values)!r})"
        plain = isinstance(self.comparator, BinaryComparator)
        operand = self.comparator.operand if plain else self.comparator
        operator = "==" if self.operator == "=" else self.operator
        return f"(col({self.column!r}) {operator} {operand!r})"


class Column:
    """A column, waiting to be compared."""

    __slots__ = ("_name",)

    def __init__(self, name: Binary) -> None:
        self._name = column_name(name)

    def _bytes(self, operand: object) -> bytes:
        if isinstance(operand, Number):
            counter = f"LongComparator({operand}) for a counter, " * isinstance(operand, int)
            raise TypeError(
                f"column {show(self._name)} holds bytes, so encode {operand} as it is stored: "
                f"{counter}keys.pack({operand}), which sorts as numbers do, or a zero-padded str. "
                "For columns that have types, use db.sql()"
            )
        return to_bytes(operand, "the operand", self._name)

    def _compare(self, operator: str, operand: Comparator | Binary) -> Filter:
        if not isinstance(operand, Comparator):
            operand = self._bytes(operand)
        family, _, qualifier = self._name.partition(b":")
        return ColumnComparison(family, qualifier, operator, operand, True, True)

    def __lt__(self, operand: Comparator | Binary) -> Filter:
        return self._compare("<", operand)

    def __le__(self, operand: Comparator | Binary) -> Filter:
        return self._compare("<=", operand)

    def __eq__(self, operand: Comparator | Binary) -> Filter:  # type: ignore[override]
        return self._compare("=", operand)

    def __ne__(self, operand: Comparator | Binary) -> Filter:  # type: ignore[override]
        return self._compare("!=", operand)

    def __ge__(self, operand: Comparator | Binary) -> Filter:
        return self._compare(">=", operand)

    def __gt__(self, operand: Comparator | Binary) -> Filter:
        return self._compare(">", operand)

    def isin(self, values: Iterable[Binary | LongComparator]) -> Filter:
        """Rows whose value is one of `values`. It costs one set lookup a row, however many."""
        if isinstance(values, str | bytes | bytearray | memoryview):
            raise TypeError(f"isin takes a list of values, as in isin([{values!r}])")
        wanted = {v.operand if isinstance(v, LongComparator) else self._bytes(v) for v in values}
        return self._compare("=", wanted.pop() if len(wanted) == 1 else SetComparator(wanted))

    def between(self, low: Comparator | Binary, high: Comparator | Binary) -> Filter:
        """Rows whose value is at least `low` and at most `high`."""
        return (self >= low) & (self <= high)

    def exists(self) -> Filter:
        """Rows that have the column, even with an empty value."""
        return self >= b""

    __and__ = __or__ = __rand__ = __ror__ = misplaced_operator

    def __invert__(self) -> NoReturn:
        raise TypeError(f"~ binds tighter than a comparison: write ~({self!r} == 'x')")

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self!r} is not a filter yet; compare it, as in {self!r} == 'x'")

    def __repr__(self) -> str:
        return f"col({self._name!r})"


def col(column: Binary) -> Column:
    """Compare a column's newest value to choose whole rows: `col("a:kind") == "xray"`.

    A row without the column is dropped, and the read need not select the column.
    """
    return Column(column)
