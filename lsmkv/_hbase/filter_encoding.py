"""A filter as the protobuf message that HBase's Java client sends.

Unlike the filter language, it carries any bytes, any nesting and every filter and comparator.
Field numbers are those of HBase's Filter.proto and Comparator.proto.
"""

from collections.abc import Iterable, Sequence
from typing import Final, TypeAlias

from lsmkv import filters
from lsmkv._thrift.protobuf import message
from lsmkv.filters import Comparator, Filter
from lsmkv.filters._base import Wrapper
from lsmkv.filters._cell_filters import CompareFilter
from lsmkv.filters._column_filters import ColumnComparison
from lsmkv.filters._comparators import SetComparator
from lsmkv.filters._regex import CASE_INSENSITIVE, DOTALL

Fields: TypeAlias = Iterable[tuple[int, int | bytes]]

OPERATORS: Final = {"<": 0, "<=": 1, "=": 2, "!=": 3, ">=": 4, ">": 5, None: 6}
_BITWISE: Final = {"AND": 1, "OR": 2, "XOR": 3}


def encode_all(members: Sequence[Filter]) -> bytes | None:
    """The AND of any number of filters, even where a `FilterList` would be past its limits."""
    if len(members) < 2:
        return encode(members[0]) if members else None
    return _named(filters.FilterList, _list_fields("AND", members))


def _list_fields(operator: str, members: Sequence[Filter]) -> Fields:
    return (1, 1 if operator == "AND" else 2), *((2, encode(member)) for member in members)


def encode(filter: Filter) -> bytes:
    if isinstance(filter, ColumnComparison) and isinstance(filter.comparator, SetComparator):
        return _encode_set(filter, filter.comparator.values)
    kind = filters.SingleColumnValueFilter if isinstance(filter, ColumnComparison) else type(filter)
    return _named(kind, _filter_fields(filter))


def _encode_set(f: ColumnComparison, values: Sequence[bytes]) -> bytes:
    """HBase has no `isin`, so it is sent one comparison for each value."""
    operands: Sequence[Comparator | bytes] = values
    members = [
        ColumnComparison(f.family, f.qualifier, f.operator, operand, f.filter_if_missing)
        for operand in operands or [filters.NullComparator()]
    ]
    return _named(filters.FilterList, _list_fields("OR" if f.operator == "=" else "AND", members))


def _named(kind: type, fields: Fields) -> bytes:
    java_class = f"org.apache.hadoop.hbase.filter.{kind.__name__}"
    return _in_order(java_class.encode(), message(*fields))


def _filter_fields(f: Filter) -> Fields:
    match f:
        case filters.FilterList():
            return _list_fields(f.operator, f.filters)
        case Wrapper():
            return [(1, encode(f.filter))]
        case CompareFilter() | filters.RowFilter():
            return [(1, _comparison(f.operator, f.comparator))]
        case filters.SingleColumnValueFilter():
            fields = *_column_test(f), (5, f.filter_if_missing), (6, f.latest_version_only)
            excludes = isinstance(f, filters.SingleColumnValueExcludeFilter)
            return [(1, message(*fields))] if excludes else fields
        case filters.ColumnValueFilter():
            return _column_test(f)
        case filters.DependentColumnFilter():
            return enumerate(
                [_comparison(f.operator, f.comparator), f.family, f.qualifier, f.drop], 1
            )
        case filters.MultipleColumnPrefixFilter() | filters.TimestampsFilter():
            return ((1, item) for item in f._arguments)
        case filters.ColumnRangeFilter():
            # An open end is one that is left out.
            return ((n, value) for n, value in enumerate(f._arguments, 1) if value != b"")
        case filters.MultiRowRangeFilter():
            # Merged here, since HBase can lose a bound when it merges. It refuses an empty list.
            ranges = f._ranges or [(b"", b"\0")]
            return ((1, _in_order(low, True, high, False)) for low, high in ranges)
        case filters.FuzzyRowFilter():
            # Without the second field, HBase takes a mask of all zeros to mean "any byte".
            return *((1, _in_order(*pair)) for pair in f.pairs), (2, True)
    # The rest number their fields as their constructors order their arguments.
    return enumerate(f._arguments, 1)


def _in_order(*values: int | bytes) -> bytes:
    return message(*enumerate(values, 1))


def _column_test(f: filters.SingleColumnValueFilter | filters.ColumnValueFilter) -> Fields:
    return (
        (1, f.family),
        (2, f.qualifier),
        (3, OPERATORS[f.operator]),
        (4, _comparator(f.comparator)),
    )


def _comparison(operator: str | None, comparator: Comparator | None) -> bytes:
    operand = [] if comparator is None else [(2, _comparator(comparator))]
    return message((1, OPERATORS[operator]), *operand)


def _comparator(c: Comparator) -> bytes:
    fields: Fields
    match c:
        case filters.NullComparator():
            fields = []
        case filters.SubstringComparator():
            fields = [(1, c.operand)]
        case filters.RegexStringComparator():
            fields = (1, c.operand), (2, DOTALL | CASE_INSENSITIVE * c.ignore_case), (3, b"UTF-8")
        case filters.BinaryComponentComparator():
            fields = (1, c.operand), (2, c.offset)
        case filters.BitComparator():
            fields = (1, _in_order(c.operand)), (2, _BITWISE[c.bitwise])
        case _:
            fields = [(1, _in_order(c.operand))]
    return _named(type(c), fields)
