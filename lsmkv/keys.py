"""Row keys that sort the way their parts do, and split points for a new table.

`pack` writes each part as a tag and a body. Users store these bytes, so they never change:

    bytes      01 | the bytes, each 00 as 00 FF | 00 01
    str        02 | its UTF-8, in the same way  | 00 01
    int >= 0   14 + n | the number, big-endian, in the fewest bytes n (0 to 8) that hold it
    int < 0    14 - n | the number + 256^n - 1, where n bytes hold its magnitude

No part's encoding starts with another's, so a prefix of parts is a prefix of bytes.
"""

from typing import Final

from lsmkv._arguments import show
from lsmkv._model import LATEST
from lsmkv._schema import whole_number

__all__ = ["decimal_splits", "hex_splits", "pack", "reverse_time", "uniform_splits", "unpack"]

_BYTES: Final = 0x01
_STR: Final = 0x02
_ZERO: Final = 0x14
_END: Final = b"\0\1"
_LARGEST: Final = 2**64 - 1
_MOST_REGIONS: Final = 1 << 20


def reverse_time(ms: int) -> bytes:
    """8 bytes that sort later times first: 2^63 - 1 - ms, big-endian."""
    return (LATEST - whole_number("a time in milliseconds", ms, 0)).to_bytes(8)


def pack(*parts: bytes | bytearray | memoryview | str | int) -> bytes:
    """A key that sorts as the tuple does. At one position, bytes < str < int."""
    return b"".join(map(_encode, parts))


def _encode(part: object) -> bytes:
    if isinstance(part, str):
        return _STR.to_bytes() + part.encode().replace(b"\0", b"\0\xff") + _END
    if isinstance(part, bytes | bytearray | memoryview):
        return _BYTES.to_bytes() + bytes(part).replace(b"\0", b"\0\xff") + _END
    if not isinstance(part, int) or isinstance(part, bool):
        raise TypeError(f"a key part must be bytes, str or int, not {type(part).__name__}")
    size = (whole_number("a key part", part, -_LARGEST, _LARGEST).bit_length() + 7) // 8
    if part < 0:
        return (_ZERO - size).to_bytes() + (part + (1 << 8 * size) - 1).to_bytes(size)
    return (_ZERO + size).to_bytes() + part.to_bytes(size)


def unpack(key: bytes | bytearray | memoryview) -> tuple[bytes | str | int, ...]:
    """The parts that `pack` made this key from."""
    if not isinstance(key, bytes | bytearray | memoryview):
        raise TypeError(f"a packed key is bytes, not {type(key).__name__}")
    key = bytes(key)
    parts = []
    offset = 0
    while offset < len(key):
        part = _decode(key, offset)
        # Encoding it again refuses whatever is cut short, badly escaped or not the shortest form.
        if part is None or not key.startswith(encoded := _encode(part), offset):
            raise ValueError(f"{show(key)} is not a packed key: no part starts at byte {offset}")
        parts.append(part)
        offset += len(encoded)
    return tuple(parts)


def _decode(key: bytes, offset: int) -> bytes | str | int | None:
    tag, start = key[offset], offset + 1
    if tag in (_BYTES, _STR):
        body = key[start : key.find(_END, start)].replace(b"\0\xff", b"\0")
        return body if tag == _BYTES else body.decode(errors="replace")
    size = abs(tag - _ZERO)
    if size > 8:
        return None
    number = int.from_bytes(key[start : start + size])
    return number if tag >= _ZERO else number - (1 << 8 * size) + 1


def hex_splits(n: int) -> list[bytes]:
    """The n - 1 points that make n even regions of keys that start with lower-case hex digits."""
    return [b"%08x" % point for point in _points(n, 16**8)]


def decimal_splits(n: int) -> list[bytes]:
    """The n - 1 points that make n even regions of keys that start with decimal digits."""
    return [b"%08d" % point for point in _points(n, 10**8)]


def uniform_splits(n: int) -> list[bytes]:
    """The n - 1 points that make n even regions of keys that start with random bytes."""
    return [point.to_bytes(8) for point in _points(n, 256**8)]


def _points(regions: int, span: int) -> range:
    step = span // whole_number("the number of regions", regions, 1, _MOST_REGIONS)
    return range(step, step * regions, step)
