"""Reads a Thrift call from a client that is not trusted.

thriftpy2's decoders allocate whatever a length field asks for, so calls are decoded here, by the
field tables that it builds. The first bytes of a message tell the kinds apart:

    0x80                   binary protocol
    0x82                   compact protocol
    a length, then a word  binary protocol with the old header: the method's name, and no version
    a length, then other   a frame that holds any of the above

A length has four bytes, and the first is below 0x80.
"""

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import Any, BinaryIO, ClassVar, Final

from thriftpy2.protocol import TBinaryProtocol, TCompactProtocol
from thriftpy2.thrift import TType

from lsmkv._model import MAX_VALUE

MAX_MESSAGE: Final = MAX_VALUE + (16 << 20)
# Fields and elements have a limit of their own, because one byte on the wire can become a whole
# object here.
MAX_ITEMS: Final = 8_000_000
MAX_DEPTH: Final = 32
_LONGEST_METHOD: Final = 255

_BOOL, _BYTE, _DOUBLE, _I16, _I32, _I64 = 2, 3, 4, 6, 8, 10
_STRING, _STRUCT, _MAP, _SET, _LIST = 11, 12, 13, 14, 15
_BINARY: Final = TType.BINARY  # in field tables only; on the wire it is a string


class MalformedError(Exception):
    """The bytes are not a Thrift call within the limits, so the stream cannot be followed."""


class Decoder(ABC):
    """Decodes one message: `header()`, then `struct()` for the arguments."""

    protocol: ClassVar[Any]  # thriftpy2's class, to write the reply with

    def __init__(self, read: Callable[[int], bytes], framed: bool) -> None:
        self.framed = framed
        self.missing: str | None = None  # the first required field that was not sent
        self._read = read
        self._bytes_left = MAX_MESSAGE
        self._items_left = MAX_ITEMS

    @abstractmethod
    def header(self) -> tuple[str, int]:
        """The method's name and the call's sequence number."""

    def struct(self, cls: Any, depth: int = 0) -> Any:
        """An instance of a thriftpy2 class. With None for the class, the struct is skipped."""
        result, table = (cls(), cls.thrift_spec) if cls else (None, {})
        for number, kind in self._fields():
            self._count(1)
            field = table.get(number)
            if field and kind == _on_wire(field[0]):
                detail = field[2] if len(field) == 4 else None
                setattr(result, field[1], self._value(field[0], detail, depth))
            else:
                self._value(kind, None, depth)
        for field in table.values():
            if field[-1] and getattr(result, field[1]) is None:
                self.missing = self.missing or f"{cls.__name__}.{field[1]}"
        return result

    def _value(self, kind: int, detail: Any, depth: int) -> Any:
        if kind == _BINARY:
            return self._string()
        if kind < _STRING:
            number = self._scalar(kind)
            # Like Java, take a value that an enum lacks for an unset field.
            return None if detail and number not in detail._VALUES_TO_NAMES else number
        if kind == _STRING:
            return self._string().decode(errors="replace")
        if depth == MAX_DEPTH:
            raise MalformedError(f"values are nested over {MAX_DEPTH} deep")
        if kind == _STRUCT:
            return self.struct(detail, depth + 1)
        if kind in (_LIST, _SET):
            sent, size = self._list_header()
            self._count(size)
            item = _expected(sent, detail, size)
            return [self._value(*item, depth + 1) for _ in range(size)]
        if kind == _MAP:
            sent_key, sent_value, size = self._map_header()
            self._count(2 * size)
            key = _expected(sent_key, detail and detail[0], size)
            value = _expected(sent_value, detail and detail[1], size)
            pairs = [
                (self._value(*key, depth + 1), self._value(*value, depth + 1)) for _ in range(size)
            ]
            return detail and dict(pairs)
        raise MalformedError(f"{kind} is not a Thrift type")

    def _string(self) -> bytes:
        size = self._length()
        if size > self._bytes_left:
            raise MalformedError(f"a call may hold at most {MAX_MESSAGE:,} bytes")
        self._bytes_left -= size
        return self._take(size)

    def _count(self, items: int) -> None:
        if items > self._items_left:
            raise MalformedError(f"a call may hold at most {MAX_ITEMS:,} fields and elements")
        self._items_left -= items

    def _take(self, size: int) -> bytes:
        data = self._read(size)
        if len(data) < size:
            raise MalformedError("the message ends early")
        return data

    @abstractmethod
    def _fields(self) -> Iterator[tuple[int, int]]:
        """Each field's number and type. The caller reads its value before asking for the next."""

    @abstractmethod
    def _scalar(self, kind: int) -> object: ...

    @abstractmethod
    def _length(self) -> int: ...

    @abstractmethod
    def _list_header(self) -> tuple[int, int]: ...

    @abstractmethod
    def _map_header(self) -> tuple[int, int, int]: ...


class _BinaryDecoder(Decoder):
    protocol = TBinaryProtocol

    _SCALARS: Final = {
        _BOOL: struct.Struct(">?"),
        _BYTE: struct.Struct(">b"),
        _DOUBLE: struct.Struct(">d"),
        _I16: struct.Struct(">h"),
        _I32: struct.Struct(">i"),
        _I64: struct.Struct(">q"),
    }

    def header(self) -> tuple[str, int]:
        if self._take(3) != b"\x01\x00\x01":
            raise MalformedError("the message is not a call in version 1 of the binary protocol")
        return self._string().decode(errors="replace"), self._scalar(_I32)

    def _fields(self) -> Iterator[tuple[int, int]]:
        while kind := self._take(1)[0]:
            yield int.from_bytes(self._take(2)), kind

    def _scalar(self, kind: int) -> Any:
        if not (layout := self._SCALARS.get(kind)):
            raise MalformedError(f"{kind} is not a Thrift type")
        return layout.unpack(self._take(layout.size))[0]

    def _length(self) -> int:
        return int.from_bytes(self._take(4))

    def _list_header(self) -> tuple[int, int]:
        return self._take(1)[0], self._length()

    def _map_header(self) -> tuple[int, int, int]:
        return self._take(1)[0], self._take(1)[0], self._length()


class _OldBinaryDecoder(_BinaryDecoder):
    """The binary protocol with the old header, which Thrift calls non-strict.

    The reply has a version all the same, as HBase's does.
    """

    def __init__(self, read: Callable[[int], bytes], framed: bool, start: bytes) -> None:
        """`start` is what has been read of the message, and ends within the method's name."""
        super().__init__(read, framed)
        self._start = start

    def header(self) -> tuple[str, int]:
        start = self._start + self._take(5 - len(self._start))
        if not 0 < (size := int.from_bytes(start[:4])) <= _LONGEST_METHOD:
            raise MalformedError("the message has neither a version nor a method's name")
        name = start[4:] + self._take(size - 1)
        if self._take(1) != b"\x01":
            raise MalformedError("the message is not a call in the binary protocol")
        return name.decode(errors="replace"), self._scalar(_I32)


class _CompactDecoder(Decoder):
    protocol = TCompactProtocol

    # By the protocol's own four-bit codes. A field's code 1 is true, and 2 is false.
    _KINDS: Final = (
        *(0, _BOOL, _BOOL, _BYTE, _I16, _I32, _I64, _DOUBLE),
        *(_STRING, _LIST, _SET, _MAP, _STRUCT, 0, 0, 0),
    )
    _BITS: Final = {_I16: 16, _I32: 32, _I64: 64}
    _field_bool: bool | None = None

    def header(self) -> tuple[str, int]:
        if self._take(1) != b"\x21":
            raise MalformedError("the message is not a call in version 1 of the compact protocol")
        sequence = self._varint(32)
        return self._string().decode(errors="replace"), sequence

    def _fields(self) -> Iterator[tuple[int, int]]:
        number = 0
        while byte := self._take(1)[0]:
            step, code = divmod(byte, 16)
            number = number + step if step else self._scalar(_I16)
            self._field_bool = code == 1 if self._KINDS[code] == _BOOL else None
            yield number, self._KINDS[code]

    def _scalar(self, kind: int) -> Any:
        if kind in self._BITS:
            zigzag = self._varint(self._BITS[kind])
            return (zigzag >> 1) ^ -(zigzag & 1)
        if kind == _BOOL:
            value, self._field_bool = self._field_bool, None
            return self._take(1) == b"\x01" if value is None else value
        if kind == _BYTE:
            return int.from_bytes(self._take(1), signed=True)
        if kind == _DOUBLE:
            return struct.unpack("<d", self._take(8))[0]
        raise MalformedError("a value has no Thrift type")

    def _length(self) -> int:
        return self._varint(32)

    def _list_header(self) -> tuple[int, int]:
        size, code = divmod(self._take(1)[0], 16)
        return self._KINDS[code], self._length() if size == 15 else size

    def _map_header(self) -> tuple[int, int, int]:
        size = self._length()
        key, value = divmod(self._take(1)[0] if size else 0, 16)
        return self._KINDS[key], self._KINDS[value], size

    def _varint(self, bits: int) -> int:
        number = 0
        for shift in range(0, bits, 7):
            byte = self._take(1)[0]
            number |= (byte & 0x7F) << shift
            if byte < 0x80 and not number >> bits:
                return number
        raise MalformedError(f"a number is wider than {bits} bits")


_DECODERS: Final[dict[bytes, type[Decoder]]] = {b"\x80": _BinaryDecoder, b"\x82": _CompactDecoder}


def decoder_for(stream: BinaryIO) -> Decoder:
    """Start on the stream's next message."""
    first = stream.read(1)
    if first in _DECODERS:
        return _DECODERS[first](stream.read, framed=False)
    length = first + stream.read(3)
    size = int.from_bytes(length)
    first = stream.read(1) if 0 < size <= MAX_MESSAGE else b""
    if first.isalpha():
        return _OldBinaryDecoder(stream.read, False, length + first)
    if first not in _DECODERS and first != b"\0":
        raise MalformedError(
            f"the message is neither binary nor compact Thrift of up to {MAX_MESSAGE:,} bytes"
        )
    frame = stream.read(size - 1)
    if len(frame) < size - 1:
        raise MalformedError("the message ends early")
    if first == b"\0":
        return _OldBinaryDecoder(BytesIO(frame).read, True, first)
    return _DECODERS[first](BytesIO(frame).read, framed=True)


def _on_wire(kind: int) -> int:
    return _STRING if kind == _BINARY else kind


def _expected(sent: int, declared: Any, size: int) -> tuple[int, Any]:
    """The type of a container's elements, and its detail, given the field table's entry if any."""
    kind, detail = declared if isinstance(declared, tuple) else (declared or sent, None)
    if size and _on_wire(kind) != sent:
        raise MalformedError("a list or map holds values of the wrong type")
    return kind, detail
