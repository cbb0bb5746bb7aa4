"""The ways in which files write numbers, times and other values."""

import math
import re
from collections.abc import Callable, Collection
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any, Final, NamedTuple

import msgspec
import pyarrow as pa

from lsmkv._transfer.jsonl import bytes_for

POINT, COMMA = "decimal point", "decimal comma"
DAY_FIRST, MONTH_FIRST = "day first", "month first"


class Spelling(NamedTuple):
    """`convert` takes text that `pattern` matches, and may still raise ValueError.

    Some text reads differently in two spellings, as `1,234` and `01/02/2024` do. Each of those has
    a `style`, and a file is taken to keep to one of them.
    """

    type: pa.DataType
    pattern: re.Pattern[str]
    convert: Callable[[str], Any]
    style: str | None = None

    def reads(self, texts: Collection[str]) -> bool:
        try:
            return all(map(self.pattern.fullmatch, texts)) and None not in map(self.convert, texts)
        except (ValueError, ArithmeticError):
            return False


def _spelling(
    kind: pa.DataType, pattern: str, convert: Callable[[str], Any], style: str | None = None
) -> Spelling:
    return Spelling(kind, re.compile(pattern, re.IGNORECASE | re.DOTALL), convert, style)


# Numbers

_SIGN: Final = "[-+\u2212]?"
_GAPS: Final = " '\u2019\xa0\u202f"  # between thousands, whatever the decimal mark is
_SPECIAL: Final = r"[-+]?(inf|infinity|1e999)|nan"


def _whole(separators: str) -> str:
    return rf"(?:{_SIGN}[0-9]+|[-\u2212]?[1-9][0-9]{{0,2}}(?:[{separators}][0-9]{{3}})+)"


def _fraction(mark: str, separators: str) -> str:
    digits = rf"{_whole(separators)}(?:[{mark}][0-9]*)?|{_SIGN}[{mark}][0-9]+"
    return rf"(?:{digits})(?:e[-+]?[0-9]{{1,3}})?"


def _plainly(convert: Callable[[str], Any], mark: str) -> Callable[[str], Any]:
    table = str.maketrans(f"{mark}\u2212", ".-", _GAPS + ",.".replace(mark, ""))
    return lambda text: convert(text.translate(table))


def _long(text: str) -> int:
    if not -(2**63) <= (number := int(text)) < 2**63:
        raise ValueError("it is out of range")
    return number


def _double(text: str) -> float:
    if math.isinf(number := float(text)) and not re.fullmatch(_SPECIAL, text, re.IGNORECASE):
        raise ValueError("it is out of range")
    return number


def _double_with_its_digits(text: str) -> float:
    """Refuses a number, such as a long id, that a DOUBLE would round even before its point."""
    is_long = abs(number := _double(text)) >= 2**53 and "e" not in text.lower()
    if is_long and Decimal(text) not in (Decimal(number), Decimal(repr(number))):
        raise ValueError("it has too many digits")
    return number


def _numbers(kind: pa.DataType, convert: Callable[[str], Any], special: str = "") -> list[Spelling]:
    """The spellings of numbers with a fraction. Each also reads every whole number."""
    return [
        _spelling(kind, special + _fraction(mark, other + _GAPS), _plainly(convert, mark), style)
        for mark, other, style in ((".", ",", POINT), (",", ".", COMMA))
    ]


INTEGER: Final = _spelling(pa.int64(), r"[-+]?[0-9]{1,19}", _long)
_INTEGERS: Final = [
    INTEGER,
    _spelling(pa.int64(), _whole(_GAPS), _plainly(_long, ".")),
    _spelling(pa.decimal128(38, 0), r"[-+]?[0-9]{1,38}", Decimal),
    _spelling(pa.int64(), _whole("," + _GAPS), _plainly(_long, "."), POINT),
    _spelling(pa.int64(), _whole("." + _GAPS), _plainly(_long, ","), COMMA),
]
NUMBERS: Final = [*_INTEGERS, *_numbers(pa.float64(), _double_with_its_digits, _SPECIAL + "|")]
# Digits that a number would spoil: a code with zeros before it, a telephone number, a long id.
NOT_A_NUMBER: Final = re.compile(r"[-+]?0[0-9]|\+[0-9]{7}|-?[0-9]{39}")


def _exact_integer(text: str) -> int:
    """Read `1.0` as 1, since that is how pandas writes a column of integers that has gaps."""
    if (number := Decimal(text)) != int(number):
        raise ValueError("it has a fraction")
    return int(number)


# Times

_MONTHS: Final = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
_MONTH_NUMBERS: Final = {name[:n]: at for at, name in enumerate(_MONTHS, 1) for n in (3, 4, 9)}
_DATES: Final = [
    (r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)", None),
    (r"(?P<d>\d\d?)\.? ?[- ]?(?P<m>[a-z]{3,9})\.?[- ,]{0,2}(?P<y>\d{4})", None),
    (r"(?P<m>[a-z]{3,9})\.? (?P<d>\d\d?),? (?P<y>\d{4})", None),
    (r"(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<y>\d{4})", None),
    (r"(?P<d>\d\d?)[-/](?P<m>\d\d?)[-/](?P<y>\d{4})", DAY_FIRST),
    (r"(?P<m>\d\d?)[-/](?P<d>\d\d?)[-/](?P<y>\d{4})", MONTH_FIRST),
]
SHORT_YEAR: Final = re.compile(r"\d\d?([-/.])(\d\d?|[A-Za-z]{3})\1\d\d(?=$|,? \d\d?:)")
_ISO_DATE: Final = r"\d{4}-\d\d-\d\d"
_ISO_CLOCK: Final = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,%d}0*)?)?"
_ZONE: Final = r" ?(Z|UTC|[-+]\d\d(:?\d\d)?)"
_CLOCK: Final = r"(?P<H>\d\d?):(?P<M>\d\d)(:(?P<S>\d\d)(\.(?P<f>\d{1,%d})0*)?)? ?(?P<half>[ap]m)?"
_EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)


def _date(parts: re.Match[str]) -> date:
    month = _MONTH_NUMBERS.get(parts["m"].lower()) or int(parts["m"])
    return date(int(parts["y"]), month, int(parts["d"]))


def _time(parts: re.Match[str]) -> time:
    hour = int(parts["H"] or 0)
    if half := parts["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("it has no such hour")
        hour = hour % 12 + 12 * (half.lower() == "pm")
    micro = int((parts["f"] or "").ljust(6, "0"))
    return time(hour, int(parts["M"] or 0), int(parts["S"] or 0), micro)


def _moment(parts: re.Match[str]) -> datetime:
    return datetime.combine(_date(parts), _time(parts))


def _by_parts(
    kind: pa.DataType, pattern: str, make: Callable[[re.Match[str]], Any], style: str | None = None
) -> Spelling:
    compiled = re.compile(pattern, re.IGNORECASE | re.ASCII)
    return Spelling(kind, compiled, lambda text: make(compiled.fullmatch(text)), style)  # type: ignore[arg-type]


def _iso_moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text.upper().replace("UTC", "Z").replace(" Z", "Z"))
    return moment.astimezone(UTC) if moment.tzinfo else moment


def _nanoseconds(text: str) -> int:
    moment, digits = _iso_moment(text), re.search(r"\.\d{6}(\d{1,3})", text)
    micro = (moment.replace(tzinfo=UTC) - _EPOCH) // timedelta(microseconds=1)
    return _long(str(micro * 1000 + int(digits[1].ljust(3, "0") if digits else 0)))


_DAYS: Final = [_by_parts(pa.date32(), pattern, _date, style) for pattern, style in _DATES]
_MOMENTS: Final = [
    _spelling(pa.timestamp("us"), f"{_ISO_DATE}({_ISO_CLOCK % 6})?", _iso_moment),
    _spelling(pa.timestamp("us", "UTC"), _ISO_DATE + _ISO_CLOCK % 6 + _ZONE, _iso_moment),
    _spelling(pa.timestamp("ns"), f"{_ISO_DATE}({_ISO_CLOCK % 9})?", _nanoseconds),
    _spelling(pa.timestamp("ns", "UTC"), _ISO_DATE + _ISO_CLOCK % 9 + _ZONE, _nanoseconds),
    *(
        _by_parts(pa.timestamp("us"), f"{pattern}(,?[T ]{_CLOCK % 6})?", _moment, style)
        for pattern, style in _DATES
    ),
]
_TIME: Final = _by_parts(pa.time32("ms"), _CLOCK % 3, _time)
TIMES: Final = [*_DAYS, *_MOMENTS, _TIME]


# The rest

_TRUTHS: Final = dict(
    zip(["true", "t", "yes", "y", "1", "false", "f", "no", "n", "0"], [True] * 5 + [False] * 5)
)
_BASE64: Final = _spelling(
    pa.binary(), r'\{\s*"\$base64".*', lambda text: bytes_for(msgspec.Raw(text))
)


def _truth(pattern: str) -> Spelling:
    return _spelling(pa.bool_(), pattern, lambda text: _TRUTHS[text.lower()])


def _array(kind: pa.DataType) -> Spelling:
    element = int if pa.types.is_integer(kind.value_type) else float
    return _spelling(kind, r"\[.*\]", msgspec.json.Decoder(list[element]).decode)  # type: ignore[valid-type]


# What a column may turn out to be, from the narrowest on. If it is none of these, it is text.
INFERRED: Final = [_truth("true|false"), *NUMBERS, *TIMES]
INFERRED_IN_JSON: Final = [*INFERRED, _BASE64, _array(pa.list_(pa.float64()))]


def spellings_of(kind: pa.DataType) -> list[Spelling]:
    """The ways to write a type that was asked for. There are none for text."""
    kinds = pa.types
    if kinds.is_boolean(kind):
        return [_truth("|".join(_TRUTHS))]
    if kinds.is_integer(kind) or kinds.is_duration(kind):
        return [INTEGER._replace(type=kind, convert=int), *_numbers(kind, _exact_integer)]
    if kinds.is_floating(kind):
        return _numbers(kind, partial(_within, kind), _SPECIAL + "|")
    if kinds.is_decimal(kind):
        return _numbers(kind, Decimal)
    if kinds.is_date(kind):
        return _DAYS
    if kinds.is_time(kind):
        return [_TIME]
    if kinds.is_timestamp(kind):
        # A time with no zone is not taken for UTC. One with a zone can be restated in UTC.
        unit = "ns" if kind.unit == "ns" else "us"
        return [
            each._replace(type=pa.timestamp(unit if each.type.unit == "us" else "ns", kind.tz))
            for each in _MOMENTS
            if (each.type.tz or not kind.tz) and each.type.unit in ("us", unit)
        ]
    if kinds.is_binary(kind) or kinds.is_fixed_size_binary(kind):
        return [_BASE64._replace(type=kind), _spelling(kind, "[0-9a-f]*", bytes.fromhex)]
    return [_array(kind)] if kinds.is_nested(kind) else []


def _within(kind: pa.DataType, text: str) -> float:
    """Arrow would turn a number that is too large for a FLOAT into infinity."""
    number = _double(text)
    if kind == pa.float32() and 3.4028235e38 < abs(number) < math.inf:
        raise ValueError("it is out of range")
    return number
