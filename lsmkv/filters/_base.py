"""What every filter shares, and the three that are made of other filters."""

from collections.abc import Iterable
from typing import Any, Final, NoReturn

from lsmkv._errors import LimitError

MAX_SIZE: Final = 1 << 20
MAX_DEPTH: Final = 100

# A filter's *traits* say what its verdicts depend on, and so which shortcuts a read may take
# (`_plan.py`). A list has the traits of all its members. A filter *rejects* single cells, and
# *vetoes* a whole row after it has seen the row's cells. It is *exhausted* once nothing more can
# pass (`_protocol.py`).
# It tests the row key, and vetoes a row that fails.
KEY: Final = 1 << 0
# It tests the row key, and rejects the cells of a row that fails, but does not veto the row.
SEEKS_KEY: Final = 1 << 1
# It tests a column's newest value, and a row without the column fails.
REQUIRED_VALUE: Final = 1 << 2
# It tests a column's newest value, and a row without the column passes.
OPTIONAL_VALUE: Final = 1 << 3
# It rejects no cell.
PASSIVE: Final = 1 << 4
# It tests a column's name, so all the column's versions fare alike.
COLUMNS: Final = 1 << 5
# It ends the scan after a number of rows.
COUNTS_ROWS: Final = 1 << 6
# It depends on anything else about a cell, or about the cells before it.
CELLS: Final = 1 << 7
# Even a row that is dropped may change what it does with later rows.
REMEMBERS: Final = 1 << 8
# It may empty a row, in which case no filter is asked whether it vetoes that row.
EXCLUDES: Final = 1 << 9
# It rejects nothing until it meets a row past its end.
STOPS: Final = 1 << 10
# It treats the first row past its end unlike the rest.
RETIRES_LATE: Final = 1 << 11
BY_KEY: Final = KEY | SEEKS_KEY | RETIRES_LATE


class Frozen:
    """An immutable value that compares, prints and pickles as its constructor's arguments."""

    _arguments: tuple[Any, ...]

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("lsmkv.filters."):
            raise TypeError("filters and comparators cannot be subclassed; combine them instead")

    def __init__(self) -> None:
        raise TypeError(f"{type(self).__name__} is a base class; use one of its subclasses")

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} cannot be changed; make a new one")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other._arguments == self._arguments

    def __hash__(self) -> int:
        return hash((type(self), self._arguments))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._arguments))})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments


def misplaced_operator(self: object, other: object) -> NoReturn:
    raise TypeError(
        "& and | combine two filters, and bind tighter than a comparison: "
        "write (col('a:x') == 'p') & (col('a:y') == 'q'), or use parse() on a string"
    )


class Filter(Frozen):
    """Chooses rows or cells in a get or scan. Combine filters with `&`, `|` and `~`."""

    _traits: int
    _size: int
    _depth = 0

    def _define(self, arguments: tuple[Any, ...], size: int = 0, /, **attributes: object) -> None:
        """Set the filter's attributes, and check its limits.

        `size` is the bytes of its operands. It never exceeds the length of the filter as text, so
        text that is within the limit gives a filter that is too.
        """
        size += 8
        if size > MAX_SIZE:
            raise LimitError(f"a filter of {size:,} bytes is over the limit of {MAX_SIZE:,}")
        self.__dict__.update(attributes, _arguments=arguments, _size=size)
        if self._depth > MAX_DEPTH:
            raise LimitError(f"a filter is nested over the limit of {MAX_DEPTH} levels deep")

    def __and__(self, other: "Filter") -> "FilterList":
        return _join("AND", self, other)

    def __or__(self, other: "Filter") -> "FilterList":
        return _join("OR", self, other)

    __rand__ = __ror__ = misplaced_operator

    def __invert__(self) -> "Filter":
        """The rows that this condition drops. The negation is carried down to the leaves."""
        raise TypeError(
            f"~ needs a condition that keeps or drops whole rows, such as col('a:x') == 'p' "
            f"or a PrefixFilter, and {self!r} is not one"
        )

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a filter has no truth value: combine filters with & and |, not with `and`, `or` or "
            "a chained comparison, negate one with ~, and test for none with `is None`"
        )


def flag(what: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{what} must be true or false, not {type(value).__name__}")
    return value


def _member(filter: object) -> Filter:
    if not isinstance(filter, Filter):
        raise TypeError(f"expected a Filter, not {type(filter).__name__}; parse() reads a string")
    return filter


_LIST_OPERATORS: Final = {"AND": "AND", "OR": "OR", "MUST_PASS_ALL": "AND", "MUST_PASS_ONE": "OR"}


class FilterList(Filter):
    """Filters joined by `"AND"` (HBase's `"MUST_PASS_ALL"`) or `"OR"` (`"MUST_PASS_ONE"`)."""

    operator: str
    filters: tuple[Filter, ...]

    def __init__(self, operator: str, filters: Iterable[Filter]) -> None:
        if not isinstance(operator, str) or operator not in _LIST_OPERATORS:
            raise ValueError(f"a FilterList's operator is 'AND' or 'OR', not {operator!r}")
        members = tuple(map(_member, filters))
        if not members:
            raise ValueError("a FilterList needs at least one filter")
        traits = 0
        for member in members:
            traits |= member._traits
        size, depth = sum(m._size for m in members), max(m._depth for m in members)
        self._hold(_LIST_OPERATORS[operator], members, size, depth + 1, traits)

    def _hold(
        self, operator: str, filters: tuple[Filter, ...], size: int, depth: int, traits: int
    ) -> None:
        # Once one member of an AND list is exhausted, the others are shown no more keys, which
        # changes what they veto.
        if operator == "AND" and traits & KEY and traits & (SEEKS_KEY | STOPS):
            traits |= RETIRES_LATE
        # Only an OR list goes on after a member is exhausted. That member's veto then matters only
        # if the list also has members that test something other than the key.
        if operator == "OR" and traits & RETIRES_LATE and traits & ~BY_KEY:
            traits |= REMEMBERS
        self._define(
            (operator, filters),
            size - 8,  # the list itself weighs nothing
            operator=operator,
            filters=filters,
            _depth=depth,
            _traits=traits,
        )

    def __invert__(self) -> "FilterList":
        return FilterList("OR" if self.operator == "AND" else "AND", [~f for f in self.filters])


def _join(operator: str, left: Filter, right: Filter) -> FilterList:
    """Join two filters into one flat list. It visits no member, so a long chain stays cheap."""
    if not isinstance(right, Filter):
        misplaced_operator(left, right)
    members: tuple[Filter, ...] = ()
    depth = 0
    for side in (left, right):
        if isinstance(side, FilterList) and side.operator == operator:
            members += side.filters
            depth = max(depth, side._depth)
        else:
            members += (side,)
            depth = max(depth, side._depth + 1)
    joined = FilterList.__new__(FilterList)
    joined._hold(operator, members, left._size + right._size, depth, left._traits | right._traits)
    return joined


class Wrapper(Filter):
    filter: Filter

    def _wrap(self, filter: Filter, traits: int) -> None:
        self._define(
            (_member(filter),),
            filter._size - 4,
            filter=filter,
            _depth=filter._depth + 1,
            _traits=filter._traits | traits,
        )


class SkipFilter(Wrapper):
    """`SKIP filter`: drops the whole row if `filter` rejects any of its cells."""

    def __init__(self, filter: Filter) -> None:
        self._wrap(filter, CELLS)


class WhileMatchFilter(Wrapper):
    """`WHILE filter`: ends the scan when `filter` first rejects a row key, a cell or a row."""

    def __init__(self, filter: Filter) -> None:
        self._wrap(filter, CELLS | REMEMBERS)
