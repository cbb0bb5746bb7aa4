"""SQL's types, found by their names or by the Arrow types that they hold."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Final

import pyarrow as pa

from lsmkv._model import MAX_VALUE
from lsmkv._schema import suggest
from lsmkv._sql.types.base import MISFITS, SqlType
from lsmkv._sql.types.numbers import Boolean, Fixed, Floating, Integer, Unsigned64
from lsmkv._sql.types.strings import BINARIES, TEXTS, Array, Binary, Padded, Text, is_list
from lsmkv._sql.types.times import Date, Duration, Time, Timestamp

__all__ = ["MISFITS", "SqlType", "for_arrow", "named"]

_INTEGERS: Final = {1: "TINYINT", 2: "SMALLINT", 4: "INTEGER", 8: "BIGINT"}
_UNSIGNED: Final = {1: "TINYINT", 2: "SMALLINT", 4: "INT", 8: "LONG"}

_PLAIN: Final[dict[str, SqlType]] = {
    kind.name: kind
    for kind in [
        Text(),
        Binary(),
        Boolean(),
        *(Integer(name, width) for width, name in _INTEGERS.items()),
        *(Integer(f"UNSIGNED_{name}", width) for width, name in _UNSIGNED.items()),
        *(Floating(f"{sign}FLOAT", 4) for sign in ("", "UNSIGNED_")),
        *(Floating(f"{sign}DOUBLE", 8) for sign in ("", "UNSIGNED_")),
        *(Date(f"{sign}DATE") for sign in ("", "UNSIGNED_")),
        *(Time(f"{sign}TIME") for sign in ("", "UNSIGNED_")),
        *(Timestamp(f"{sign}TIMESTAMP") for sign in ("", "UNSIGNED_")),
    ]
} | {
    "DECIMAL": Fixed(),
    "TIMESTAMPTZ": Timestamp(zone="UTC"),
    "TIMESTAMP_NS": Timestamp(unit="ns"),
}
_SIZED: Final[dict[str, Callable[..., SqlType]]] = {
    "VARCHAR": Text,
    "CHAR": Padded,
    "BINARY": Binary,
    "DECIMAL": partial(Fixed, scale=0),
}
_ALIASES: Final = {
    "TEXT": "VARCHAR",
    "STRING": "VARCHAR",
    "BLOB": "VARBINARY",
    "BYTEA": "VARBINARY",
    "BOOL": "BOOLEAN",
    "INT": "INTEGER",
    "REAL": "FLOAT",
    "DOUBLE PRECISION": "DOUBLE",
    "NUMERIC": "DECIMAL",
    "DATETIME": "TIMESTAMP",
    "TIMESTAMP WITHOUT TIME ZONE": "TIMESTAMP",
    "TIMESTAMP WITH TIME ZONE": "TIMESTAMPTZ",
}
_SPELLING: Final = re.compile(
    r"(?P<name>\w+(?: \w+)*?)(?:\((?P<size>\d{1,9})(?:,(?P<scale>\d{1,9}))?\))?"
    r"(?P<array>(?: ?ARRAY)?(?:\[(?P<elements>\d{0,9})\])?)"
)


@lru_cache(maxsize=256)
def named(spelling: str) -> SqlType:
    """The type that SQL spells so, such as `decimal(10, 2)` or `FLOAT[]`. ValueError if none."""
    tidy = re.sub(r" ?([(),\[\]]) ?", r"\1", " ".join(spelling.upper().split()))
    match = _SPELLING.fullmatch(tidy)
    name = _ALIASES.get(match["name"], match["name"]) if match else tidy
    if match is None or name not in _PLAIN.keys() | _SIZED.keys():
        known = [each.lower() for each in _PLAIN | _SIZED]
        raise ValueError(f"there is no type {spelling[:60]!r}; {suggest(tidy, known)}")
    if match["size"] is None:
        if name not in _PLAIN:
            raise ValueError(f"{name} needs a width, as in {name}(10)")
        kind = _PLAIN[name]
    elif name not in _SIZED or (match["scale"] and name != "DECIMAL"):
        raise ValueError(f"{name} takes no {'scale' if name in _SIZED else 'size'}")
    elif match["scale"]:
        kind = Fixed(int(match["size"]), int(match["scale"]))
    else:
        kind = _SIZED[name](_size(match["size"]))
    if not match["array"]:
        return kind
    return _array(kind, _size(match["elements"]) if match["elements"] else None)


def for_arrow(arrow: pa.DataType) -> SqlType:
    """The type that holds every value of an Arrow type. ValueError if none does."""
    kinds = pa.types
    if kinds.is_dictionary(arrow):
        return for_arrow(arrow.value_type)
    if arrow in TEXTS or kinds.is_null(arrow):
        return _PLAIN["VARCHAR"]
    if arrow in BINARIES:
        return _PLAIN["VARBINARY"]
    if kinds.is_fixed_size_binary(arrow):
        return Binary(arrow.byte_width)
    if kinds.is_boolean(arrow):
        return _PLAIN["BOOLEAN"]
    if kinds.is_signed_integer(arrow):
        return _PLAIN[_INTEGERS[arrow.byte_width]]
    if kinds.is_unsigned_integer(arrow):  # Phoenix's unsigned types lack the top bit
        width = 2 * arrow.byte_width
        return Integer(_INTEGERS[width], width, arrow) if width in _INTEGERS else Unsigned64()
    if kinds.is_floating(arrow):
        return _PLAIN["DOUBLE" if arrow == pa.float64() else "FLOAT"]
    if kinds.is_decimal(arrow):
        return Fixed(arrow.precision, arrow.scale)
    if kinds.is_timestamp(arrow):
        return Timestamp(unit=arrow.unit, zone=arrow.tz)
    if kinds.is_date(arrow):
        return _PLAIN["DATE"]
    if kinds.is_time(arrow):
        return _PLAIN["TIME"]
    if kinds.is_duration(arrow):
        return Duration(arrow)
    if is_list(arrow):
        return _array(for_arrow(arrow.value_type), getattr(arrow, "list_size", None))
    raise ValueError(f"no SQL type holds {arrow}")


def _array(element: SqlType, size: int | None) -> SqlType:
    if not isinstance(element, Integer | Floating) or isinstance(element, Duration):
        raise ValueError(f"an array holds integers, FLOAT or DOUBLE, and not {element}")
    return Array(element, size)


def _size(digits: str) -> int:
    if not 0 < int(digits) <= MAX_VALUE:
        raise ValueError(f"a size is from 1 to {MAX_VALUE:,}, not {digits}")
    return int(digits)
