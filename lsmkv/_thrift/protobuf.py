"""As much of Protocol Buffers' wire format as HBase's filters use.

    message = (tag value)*        tag = varint(field number << 3 | kind)
    kind 0: value = varint        kind 2: value = varint(length) bytes

A varint holds seven bits a byte, lowest first; a negative number is its 64-bit two's complement.
"""

from collections.abc import Iterator
from io import BytesIO
from typing import Final

_VARINT: Final = 0
_BYTES: Final = 2


class Message:
    """A parsed message. A field that is absent reads as zero or empty."""

    def __init__(self, data: bytes) -> None:
        self._numbers: dict[int, list[int]] = {}
        self._strings: dict[int, list[bytes]] = {}
        stream = BytesIO(data)
        while stream.tell() < len(data):
            field, kind = divmod(_read_varint(stream), 8)
            number = _read_varint(stream)
            if kind == _VARINT:
                self._numbers.setdefault(field, []).append(number)
            elif kind == _BYTES and 0 <= number <= len(data) - stream.tell():
                self._strings.setdefault(field, []).append(stream.read(number))
            else:
                raise ValueError(f"field {field} of a protobuf message is malformed")

    def __contains__(self, field: int) -> bool:
        return field in self._numbers or field in self._strings

    def number(self, field: int) -> int:
        return self._numbers.get(field, [0])[-1]

    def flag(self, field: int) -> bool:
        return bool(self.number(field))

    def string(self, field: int) -> bytes:
        return self._strings.get(field, [b""])[-1]

    def message(self, field: int) -> "Message":
        return Message(self.string(field))

    def numbers(self, field: int) -> Iterator[int]:
        """A repeated number, packed or not."""
        yield from self._numbers.get(field, [])
        for packed in self.strings(field):
            stream = BytesIO(packed)
            while stream.tell() < len(packed):
                yield _read_varint(stream)

    def strings(self, field: int) -> list[bytes]:
        return self._strings.get(field, [])

    def messages(self, field: int) -> Iterator["Message"]:
        return map(Message, self.strings(field))


def message(*fields: tuple[int, int | bytes]) -> bytes:
    """Encode `(field number, value)` pairs. A nested message is its bytes."""
    parts = []
    for field, value in fields:
        if isinstance(value, bytes):
            parts += [_varint(field << 3 | _BYTES), _varint(len(value)), value]
        else:
            parts += [_varint(field << 3 | _VARINT), _varint(value)]
    return b"".join(parts)


def _read_varint(stream: BytesIO) -> int:
    number = 0
    for shift in range(0, 64, 7):
        if not (byte := stream.read(1)):
            break
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return (number + 2**63) % 2**64 - 2**63
    raise ValueError("a number in a protobuf message does not end")


def _varint(number: int) -> bytes:
    number %= 2**64
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])
