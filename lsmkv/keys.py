"""Row keys that sort the way their parts do, and split points for a new table.

`pack` writes each part as a tag and a body. Users store these bytes, so they never change:

    bytes       01 | the bytes, each 00 as 00 FF | 00 01
    str         02 | its UTF-8, in the same way  | 00 01
    int >= 0    14 + n | the number, big-endian, in the fewest bytes n (0 to 8) that hold it
    int < 0     14 - n | the number + 256^n - 1, where n bytes hold its magnitude
    float       21 | its 8 IEEE 754 bytes, with the sign flipped, or every bit if it is negative
    date        28 | its ordinal, in 4 bytes
    datetime    29 if naive, 2A if aware | 2^63 + its microseconds since 1970 (UTC), in 8 bytes
    UUID        30 | its 16 bytes
    descending  the part's tag and body, with every bit flipped

No part's encoding starts with another's. So a prefix of parts is a prefix of bytes, and flipping
every bit exactly reverses the order.
"""

import math
import operator
import struct
from datetime import UTC, date, datetime, timedelta
from typing import Any, Final, SupportsIndex, TypeAlias
from uuid import UUID

from msgspec import Struct

from lsmkv._arguments import show
from lsmkv._model import LATEST
from lsmkv._schema import whole_number

__all__ = [
    "decimal_splits",
    "descending",
    "hex_splits",
    "pack",
    "reverse_time",
    "uniform_splits",
    "unpack",
]

_BYTES: Final = 0x01
_STR: Final = 0x02
_ZERO: Final = 0x14
_FLOAT: Final = 0x21
_DATE: Final = 0x28
_NAIVE: Final = 0x29
_AWARE: Final = 0x2A
_UUID: Final = 0x30
_END: Final = b"\0\1"
_FLIPPED: Final = bytes(range(255, -1, -1))
_SIGN: Final = 2**63
_LARGEST: Final = 2**64 - 1
_NAN: Final = 0x7FF8 << 48
_EPOCHS: Final = {_NAIVE: datetime(1970, 1, 1), _AWARE: datetime(1970, 1, 1, tzinfo=UTC)}
_MICROSECOND: Final = timedelta(microseconds=1)
_MOST_REGIONS: Final = 1 << 20

_Part: TypeAlias = bytes | bytearray | memoryview | str | SupportsIndex | float | date | UUID


class _Descending(Struct, frozen=True):
    encoded: bytes

    def __repr__(self) -> str:
        return f"descending({unpack(self.encoded)[0]!r})"


def reverse_time(ms: SupportsIndex) -> bytes:
    """8 bytes that sort later times first: 2^63 - 1 - ms, big-endian."""
    return (LATEST - whole_number("a time in milliseconds", ms, 0)).to_bytes(8)


def pack(*parts: _Part | _Descending) -> bytes:
    """A key that sorts as the tuple of its parts does.

    Keep to one type at each position. Types do not mix, so every int sorts before every float.
    """
    return b"".join(map(_encode, parts))


def descending(part: _Part) -> _Descending:
    """A part for `pack` that sorts from the greatest to the least."""
    return _Descending(_encode(part).translate(_FLIPPED))


def _encode(part: object) -> bytes:
    match part:
        case str():
            return _STR.to_bytes() + part.encode().replace(b"\0", b"\0\xff") + _END
        case bytes() | bytearray() | memoryview():
            return _BYTES.to_bytes() + bytes(part).replace(b"\0", b"\0\xff") + _END
        case float():
            return _encode_float(part)
        case datetime():
            return _encode_time(part)
        case date():
            return _DATE.to_bytes() + part.toordinal().to_bytes(4)
        case UUID():
            return _UUID.to_bytes() + part.bytes
        case _Descending():
            return part.encoded
    if isinstance(part, bool) or not hasattr(part, "__index__"):
        kinds = "bytes, str, int, float, datetime, date or UUID"
        raise TypeError(f"a key part must be {kinds}, not {type(part).__name__}")
    number = whole_number("a key part", operator.index(part), -_LARGEST, _LARGEST)
    size = (number.bit_length() + 7) // 8
    if number < 0:
        return (_ZERO - size).to_bytes() + (number + (1 << 8 * size) - 1).to_bytes(size)
    return (_ZERO + size).to_bytes() + number.to_bytes(size)


def _encode_float(number: float) -> bytes:
    """Equal numbers must give one key, so -0.0 is 0.0. There is one NaN, and it is the greatest."""
    bits = _NAN if math.isnan(number) else int.from_bytes(struct.pack(">d", number + 0.0))
    return _FLOAT.to_bytes() + (bits ^ (_LARGEST if bits & _SIGN else _SIGN)).to_bytes(8)


def _encode_time(time: datetime) -> bytes:
    # pandas has nanoseconds, and dropping them could make two keys collide.
    if getattr(time, "nanosecond", 0):
        raise ValueError(f"a key holds a time in whole microseconds, and {time!r} is not one")
    tag = _NAIVE if time.utcoffset() is None else _AWARE
    since = time - _EPOCHS[tag]
    try:
        _EPOCHS[tag] + since
    except OverflowError:
        raise ValueError(f"in UTC, {time} is outside the years 1 to 9999") from None
    return tag.to_bytes() + (_SIGN + since // _MICROSECOND).to_bytes(8)


def unpack(key: bytes | bytearray | memoryview) -> tuple[Any, ...]:
    """The values that `pack` made this key from, descending or not. An aware time is in UTC."""
    if not isinstance(key, bytes | bytearray | memoryview):
        raise TypeError(f"a packed key is bytes, not {type(key).__name__}")
    key = bytes(key)
    flipped = key.translate(_FLIPPED)
    parts = []
    offset = 0
    while offset < len(key):
        source = key if key[offset] < 0x80 else flipped
        part = _decode(source, offset)
        # Encoding it again refuses whatever is cut short, badly escaped or not the shortest form.
        if part is None or not source.startswith(encoded := _encode(part), offset):
            raise ValueError(f"{show(key)} is not a packed key: no part starts at byte {offset}")
        parts.append(part)
        offset += len(encoded)
    return tuple(parts)


def _decode(key: bytes, offset: int) -> object:
    tag, start = key[offset], offset + 1
    if tag in (_BYTES, _STR):
        body = key[start : key.find(_END, start)].replace(b"\0\xff", b"\0")
        return body if tag == _BYTES else body.decode(errors="replace")
    if (size := abs(tag - _ZERO)) <= 8:
        number = int.from_bytes(key[start : start + size])
        return number if tag >= _ZERO else number - (1 << 8 * size) + 1
    number = int.from_bytes(key[start : start + (4 if tag == _DATE else 8)])
    try:
        if tag == _FLOAT:
            bits = number ^ (_SIGN if number & _SIGN else _LARGEST)
            return struct.unpack(">d", bits.to_bytes(8))[0]
        if tag == _DATE:
            return date.fromordinal(number)
        if tag in _EPOCHS:
            return _EPOCHS[tag] + (number - _SIGN) * _MICROSECOND
        return UUID(bytes=key[start : start + 16]) if tag == _UUID else None
    except (ValueError, OverflowError):
        return None


def hex_splits(n: SupportsIndex) -> list[bytes]:
    """The n - 1 points that make n even regions of keys that start with lower-case hex digits."""
    return [b"%08x" % point for point in _points(n, 16**8)]


def decimal_splits(n: SupportsIndex) -> list[bytes]:
    """The n - 1 points that make n even regions of keys that start with decimal digits."""
    return [b"%08d" % point for point in _points(n, 10**8)]


def uniform_splits(n: SupportsIndex) -> list[bytes]:
    """The n - 1 points that make n even regions of keys that start with random bytes."""
    return [point.to_bytes(8) for point in _points(n, 256**8)]


def _points(regions: SupportsIndex, span: int) -> range:
    count = whole_number("the number of regions", regions, 1, _MOST_REGIONS)
    step = span // count
    return range(step, step * count, step)
