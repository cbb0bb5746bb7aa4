"""What a read's filter says about the values of an index's columns."""

from collections.abc import Sequence
from typing import Final, TypeAlias

from lsmkv._model import Query, Selection
from lsmkv.filters import BinaryComparator, Filter, FilterList, SingleColumnValueFilter
from lsmkv.filters._comparators import SetComparator
from lsmkv.filters._plan import gates, sees_column

# Comparisons that must all hold: for each column, pairs of an operator and an operand. An empty
# term is true of every row.
Term: TypeAlias = dict[bytes, list[tuple[str, bytes]]]

# An AND of two ORs is multiplied out only if that gives at most this many terms.
_MOST_PAIRS: Final = 4096


def terms(columns: Sequence[bytes], query: Query) -> list[Term] | None:
    """Return terms such that every row of the result satisfies at least one of them.

    They are about a row's newest values, and each compares the first of `columns`. If the filter
    gives no such terms, the index cannot serve the read, and this returns None.
    """
    if query.filter is None or query.raw:  # a raw read tests markers too
        return None
    found = _all_of(gates(query.filter), columns, query.columns)
    return found if _all_compare(found, columns[0]) else None


def _terms(gate: Filter, columns: Sequence[bytes], selected: Selection | None) -> list[Term]:
    if isinstance(gate, FilterList):
        if gate.operator == "AND":
            return _all_of(gate.filters, columns, selected)
        found = [term for member in gate.filters for term in _terms(member, columns, selected)]
        return found if all(found) else [{}]
    if (
        isinstance(gate, SingleColumnValueFilter)
        and gate.column in columns
        and gate.filter_if_missing
        and gate.operator != "!="
        and sees_column(gate, selected)
    ):
        if isinstance(gate.comparator, BinaryComparator):
            return [{gate.column: [(gate.operator, gate.comparator.operand)]}]
        if isinstance(gate.comparator, SetComparator):
            return [{gate.column: [("=", value)]} for value in gate.comparator.values]
    return [{}]


def _all_of(
    members: Sequence[Filter], columns: Sequence[bytes], selected: Selection | None
) -> list[Term]:
    found: list[Term] = [{}]
    for member in members:
        more = _terms(member, columns, selected)
        if found == [{}]:
            found = more
        elif len(found) * len(more) > max(_MOST_PAIRS, len(found), len(more)):
            # Leaving out one side of the AND is safe, since the index then only names more rows.
            # Keep the side that compares the index's first column.
            found = found if _all_compare(found, columns[0]) else more
        elif more != [{}]:
            found = [_both(left, right) for left in found for right in more]
    return found


def _both(left: Term, right: Term) -> Term:
    return {column: left.get(column, []) + right.get(column, []) for column in left | right}


def _all_compare(alternatives: list[Term], column: bytes) -> bool:
    return all(column in term for term in alternatives)
