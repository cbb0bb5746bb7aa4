"""Reads `filterBytes`: a filter as HBase's Java client sends it, in Protocol Buffers.

Filters and comparators travel alike, as a Java class's name (field 1) and its own message (2).
"""

from collections.abc import Callable, Container
from typing import Final

from lsmkv import filters
from lsmkv._errors import LimitError, UnsupportedError
from lsmkv._thrift.protobuf import Message
from lsmkv.filters import Comparator, Filter
from lsmkv.filters._base import MAX_DEPTH, MAX_SIZE
from lsmkv.filters._regex import CASE_INSENSITIVE, DOTALL, with_flags

_PACKAGE: Final = "org.apache.hadoop.hbase.filter."
_OPERATORS: Final = dict(enumerate(("<", "<=", "=", "!=", ">=", ">")))  # Thrift's numbers too
_BITWISE: Final = {1: "AND", 2: "OR", 3: "XOR"}
_JOINS: Final = {1: "AND", 2: "OR"}


def decode(data: bytes) -> Filter:
    if len(data) > MAX_SIZE:
        raise LimitError(f"a filter of {len(data):,} bytes is over the limit of {MAX_SIZE:,}")
    return _filter(Message(data), 0)


def operator(number: int) -> str:
    if number not in _OPERATORS:
        raise UnsupportedError("lsmkv has no compare operator NO_OP")
    return _OPERATORS[number]


def _named(envelope: Message, what: str, known: Container[str]) -> tuple[str, Message]:
    name = envelope.string(1).decode(errors="replace").removeprefix(_PACKAGE)
    if name not in known:
        raise UnsupportedError(f"lsmkv has no {what} {name[:200]}")
    return name, envelope.message(2)


def _filter(envelope: Message, depth: int) -> Filter:
    if depth > MAX_DEPTH:
        raise LimitError(f"a filter is nested over the limit of {MAX_DEPTH} levels deep")
    name, body = _named(envelope, "filter", {"FilterList", *_WRAPPERS, *_FILTERS})
    if name == "FilterList":
        members = [_filter(member, depth + 1) for member in body.messages(2)]
        if not members:
            return filters.PrefixFilter(b"")  # passes everything, as an empty list does
        return filters.FilterList(_JOINS.get(body.number(1), "none"), members)
    if name in _WRAPPERS:
        return _WRAPPERS[name](_filter(body.message(1), depth + 1))
    return _FILTERS[name](body)


def _comparison(body: Message, field: int = 1) -> tuple[str, Comparator]:
    """An operator, and the comparator in the field after it."""
    name, comparator = _named(body.message(field + 1), "comparator", _COMPARATORS)
    return operator(body.number(field)), _COMPARATORS[name](comparator)


def _column_test(body: Message) -> tuple[bytes, bytes, str, Comparator]:
    return body.string(1), body.string(2), *_comparison(body, 3)


def _row_test(body: Message) -> tuple[bytes, bytes, str, Comparator, bool, bool]:
    return *_column_test(body), body.flag(5), body.flag(6)


def _range(body: Message) -> tuple[bytes, bool, bytes, bool]:
    return body.string(1), body.flag(2), body.string(3), body.flag(4)


def _dependent_column(body: Message) -> Filter:
    given = body.message(1)
    test = _comparison(given) if 2 in given else (None, None)
    return filters.DependentColumnFilter(body.string(2), body.string(3), body.flag(4), *test)


def _pagination(body: Message) -> Filter:
    if 3 in body:
        raise UnsupportedError("lsmkv's ColumnPaginationFilter takes no column as its offset")
    return filters.ColumnPaginationFilter(body.number(1), body.number(2))


def _fuzzy_pair(pair: Message) -> tuple[bytes, bytes]:
    """Java sends a mask as it holds it: 0xFF for a fixed byte, and 2 for any."""
    return pair.string(1), pair.string(2).translate(bytes.maketrans(b"\xff\2", b"\0\1"))


def _operand(body: Message) -> bytes:
    return body.message(1).string(1)


def _regex(body: Message) -> Comparator:
    flags, charset = body.number(2), body.string(3)
    if flags & ~(CASE_INSENSITIVE | DOTALL) or charset != b"UTF-8":
        raise UnsupportedError(
            "lsmkv's RegexStringComparator has only UTF-8, CASE_INSENSITIVE and DOTALL"
        )
    return filters.RegexStringComparator(*with_flags(body.string(1), flags))


_WRAPPERS: Final[dict[str, Callable[[Filter], Filter]]] = {
    "SkipFilter": filters.SkipFilter,
    "WhileMatchFilter": filters.WhileMatchFilter,
}
_FILTERS: Final[dict[str, Callable[[Message], Filter]]] = {
    "ColumnCountGetFilter": lambda m: filters.ColumnCountGetFilter(m.number(1)),
    "ColumnPaginationFilter": _pagination,
    "ColumnPrefixFilter": lambda m: filters.ColumnPrefixFilter(m.string(1)),
    "ColumnRangeFilter": lambda m: filters.ColumnRangeFilter(*_range(m)),
    "ColumnValueFilter": lambda m: filters.ColumnValueFilter(*_column_test(m)),
    "DependentColumnFilter": _dependent_column,
    "FamilyFilter": lambda m: filters.FamilyFilter(*_comparison(m.message(1))),
    "FirstKeyOnlyFilter": lambda m: filters.FirstKeyOnlyFilter(),
    "FuzzyRowFilter": lambda m: filters.FuzzyRowFilter(map(_fuzzy_pair, m.messages(1))),
    "InclusiveStopFilter": lambda m: filters.InclusiveStopFilter(m.string(1)),
    "KeyOnlyFilter": lambda m: filters.KeyOnlyFilter(m.flag(1)),
    "MultiRowRangeFilter": lambda m: filters.MultiRowRangeFilter(map(_range, m.messages(1))),
    "MultipleColumnPrefixFilter": lambda m: filters.MultipleColumnPrefixFilter(*m.strings(1)),
    "PageFilter": lambda m: filters.PageFilter(m.number(1)),
    "PrefixFilter": lambda m: filters.PrefixFilter(m.string(1)),
    "QualifierFilter": lambda m: filters.QualifierFilter(*_comparison(m.message(1))),
    "RowFilter": lambda m: filters.RowFilter(*_comparison(m.message(1))),
    "SingleColumnValueExcludeFilter": lambda m: filters.SingleColumnValueExcludeFilter(
        *_row_test(m.message(1))
    ),
    "SingleColumnValueFilter": lambda m: filters.SingleColumnValueFilter(*_row_test(m)),
    "TimestampsFilter": lambda m: filters.TimestampsFilter(*m.numbers(1)),
    "ValueFilter": lambda m: filters.ValueFilter(*_comparison(m.message(1))),
}
_COMPARATORS: Final[dict[str, Callable[[Message], Comparator]]] = {
    "BinaryComparator": lambda m: filters.BinaryComparator(_operand(m)),
    "BinaryComponentComparator": lambda m: filters.BinaryComponentComparator(
        m.string(1), m.number(2)
    ),
    "BinaryPrefixComparator": lambda m: filters.BinaryPrefixComparator(_operand(m)),
    "BitComparator": lambda m: filters.BitComparator(_operand(m), _BITWISE.get(m.number(2), "")),
    "LongComparator": lambda m: filters.LongComparator(int.from_bytes(_operand(m), signed=True)),
    "NullComparator": lambda m: filters.NullComparator(),
    "RegexStringComparator": _regex,
    "SubstringComparator": lambda m: filters.SubstringComparator(m.string(1)),
}
