"""HBase's comparators. A filter keeps data for which `data OP operand` holds."""

import operator as operators
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Final, SupportsIndex, TypeAlias

from lsmkv._arguments import show, to_bytes
from lsmkv._errors import LimitError
from lsmkv._model import Binary
from lsmkv._schema import whole_number
from lsmkv.filters._base import MAX_SIZE, Frozen, flag
from lsmkv.filters._regex import compile_java

Matcher: TypeAlias = Callable[[bytes], bool]
_Compare: TypeAlias = Callable[[Any, Any], bool]

# Each takes (operand, data), so that `partial` can bind the operand and the test stays in C.
OPERATORS: Final[dict[str, _Compare]] = {
    "<": operators.gt,
    "<=": operators.ge,
    "=": operators.eq,
    "!=": operators.ne,
    ">=": operators.le,
    ">": operators.lt,
}
OPPOSITES: Final = {"<": ">=", "<=": ">", "=": "!=", "!=": "=", ">=": "<", ">": "<="}
_BITWISE: Final = {"AND": operators.and_, "OR": operators.or_, "XOR": operators.xor}


class Comparator(Frozen):
    """The right-hand side of a comparison: an operand, and how data is held against it."""

    operand: bytes

    def _define(self, arguments: tuple[Any, ...], operand: bytes, /, **attributes: object) -> None:
        self.__dict__.update(attributes, _arguments=arguments, operand=operand)

    def _matcher(self, compare: _Compare) -> Matcher:
        return partial(compare, self.operand)


class BinaryComparator(Comparator):
    """Compares unsigned bytes. Plain bytes or a str stand for this comparator."""

    def __init__(self, operand: Binary) -> None:
        operand = to_bytes(operand, "an operand")
        self._define((operand,), operand)


class BinaryPrefixComparator(Comparator):
    """Compares the first `len(operand)` bytes of the data."""

    def __init__(self, operand: Binary) -> None:
        operand = to_bytes(operand, "an operand")
        self._define((operand,), operand)

    def _matcher(self, compare: _Compare) -> Matcher:
        operand, end = self.operand, len(self.operand)
        return lambda data: compare(operand, data[:end])


class BinaryComponentComparator(Comparator):
    """Compares `len(operand)` bytes of the data, from `offset` on."""

    offset: int

    def __init__(self, operand: Binary, offset: SupportsIndex) -> None:
        operand, offset = to_bytes(operand, "an operand"), whole_number("offset", offset, 0)
        self._define((operand, offset), operand, offset=offset)

    def _matcher(self, compare: _Compare) -> Matcher:
        operand, start, end = self.operand, self.offset, self.offset + len(self.operand)
        return lambda data: compare(operand, data[start:end])


class LongComparator(Comparator):
    """Compares a counter: 8 bytes, big-endian, signed. Data of another length is an error."""

    number: int

    def __init__(self, number: SupportsIndex) -> None:
        number = whole_number("a LongComparator's number", number, -(2**63))
        self._define((number,), number.to_bytes(8, signed=True), number=number)

    def _matcher(self, compare: _Compare) -> Matcher:
        number = self.number

        def matches(data: bytes) -> bool:
            if len(data) != 8:
                raise ValueError(f"LongComparator needs 8 bytes, but {show(data)} is {len(data)}")
            return compare(number, int.from_bytes(data, signed=True))

        return matches


class _Search(Comparator):
    """A comparator that looks for something in the data.

    As in HBase, data in which it is found counts as "equal", and all other data as "less".
    """

    _finds: Matcher

    def _matcher(self, compare: _Compare) -> Matcher:
        finds = self._finds
        return lambda data: compare(True, finds(data))


class BitComparator(_Search):
    """Equal to data of the operand's length whose `"AND"`, `"OR"` or `"XOR"` with it is not 0."""

    bitwise: str

    def __init__(self, operand: Binary, bitwise: str) -> None:
        mask = to_bytes(operand, "an operand")
        if not isinstance(bitwise, str) or bitwise not in _BITWISE:
            raise ValueError(f"a BitComparator takes 'AND', 'OR' or 'XOR', not {bitwise!r}")
        combine, bits = _BITWISE[bitwise], int.from_bytes(mask)

        def finds(data: bytes) -> bool:
            return len(data) == len(mask) and bool(combine(bits, int.from_bytes(data)))

        self._define((mask, bitwise), mask, bitwise=bitwise, _finds=finds)


class NullComparator(_Search):
    """Equal to no stored value, not even an empty one; only a missing column is null."""

    def __init__(self) -> None:
        self._define((), b"", _finds=lambda data: False)


class SubstringComparator(_Search):
    """Equal to UTF-8 data that contains `text`, in any letter case."""

    def __init__(self, text: Binary) -> None:
        operand = to_bytes(text, "a substring")
        wanted = _text(operand).lower()
        self._define((operand,), operand, _finds=lambda data: wanted in _text(data).lower())


class RegexStringComparator(_Search):
    """Equal to UTF-8 data in which a Java regular expression finds a match, anywhere."""

    ignore_case: bool

    def __init__(self, pattern: Binary, ignore_case: bool = False) -> None:
        operand = to_bytes(pattern, "a pattern")
        if len(operand) > MAX_SIZE:
            raise LimitError(f"a pattern of {len(operand):,} bytes is over {MAX_SIZE:,}, the limit")
        regex = compile_java(_text(operand), flag("ignore_case", ignore_case))
        self._define(
            (operand, ignore_case),
            operand,
            ignore_case=ignore_case,
            _finds=lambda data: regex.search(_text(data)) is not None,
        )


class SetComparator(_Search):
    """Equal to data that is one of `values`. It is what `isin` makes, and HBase has no such one."""

    values: tuple[bytes, ...]

    def __init__(self, values: Iterable[bytes]) -> None:
        members = frozenset(values)
        ordered = tuple(sorted(members))
        # The operand is never compared. It counts the values towards the filter's size.
        self._define((ordered,), b",".join(ordered), values=ordered, _finds=members.__contains__)

    def _matcher(self, compare: _Compare) -> Matcher:
        return self._finds if compare is operators.eq else super()._matcher(compare)


_TEXTUAL: Final = (SubstringComparator, RegexStringComparator)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def comparison(operator: object, operand: object) -> tuple[Comparator, Matcher]:
    """Checks a filter's operator and comparator, and gives the test of data that they make."""
    if not isinstance(operator, str) or operator not in OPERATORS:
        raise ValueError(f"the operator must be one of {' '.join(OPERATORS)}, not {operator!r}")
    if not isinstance(operand, Comparator):
        operand = BinaryComparator(operand)  # type: ignore[arg-type]  # which checks the type
    elif operator not in ("=", "!=") and isinstance(operand, _TEXTUAL):
        raise ValueError(f"a {type(operand).__name__} works with = and != only, not {operator}")
    return operand, operand._matcher(OPERATORS[operator])
