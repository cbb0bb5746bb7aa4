"""Numbers, big-endian, and changed so that negative ones sort first.

| Type | Bytes |
|---|---|
| integers | two's complement with the sign bit flipped |
| FLOAT, DOUBLE | IEEE 754 with the sign bit flipped, or every bit if it was set; then plus 1 |
| UNSIGNED_* | unchanged, as HBase's `Bytes.toBytes` writes them; the sign bit is never set |
| DECIMAL | an exponent byte and then digits, in base 100. Negative numbers complement both |
"""

import math
import struct
from decimal import Context, Decimal
from typing import Any, Final

import numpy as np
import pyarrow as pa

from lsmkv._sql.types.base import Bracket, FixedWidth, Numbers, SqlType, brief

MAX_PRECISION: Final = 38
_EXACT: Final = Context(prec=4 * MAX_PRECISION)
_NUMBERS: Final = (int, float, Decimal)  # and not bool


class Integer(FixedWidth):
    """`arrow` may be an unsigned type that is narrower than the stored one."""

    def __init__(self, name: str, width: int, arrow: pa.DataType | None = None) -> None:
        self.name, self.width = name, width
        self.arrow = arrow or pa.type_for_alias(f"int{8 * width}")
        self._stored = np.dtype(f">u{width}")
        self._native = np.dtype(str(self.arrow))
        limits, unsigned = np.iinfo(self._native), name.startswith("UNSIGNED")
        self._low, self._high = 0 if unsigned else int(limits.min), int(limits.max)
        self._bias = 0 if unsigned else 1 << (8 * width - 1)

    def encode(self, value: Any) -> bytes:
        number = value if type(value) is int else whole(self, value)
        if not self._low <= number <= self._high:
            raise self._out_of_range(value)
        return (number + self._bias).to_bytes(self.width)

    def decode(self, data: bytes) -> int:
        if len(data) != self.width:
            raise self._wrong_width(data)
        if not self._low <= (number := int.from_bytes(data) - self._bias) <= self._high:
            raise self._out_of_range(number)
        return number

    def bracket(self, constant: Any) -> Bracket | None:
        kind = type(constant)
        if kind is int:
            return self._exactly(constant)
        # DuckDB compares with a float as a float, which is exact only for small integers.
        if kind in _NUMBERS and math.isfinite(constant) and abs(constant) < 2**53:
            above, below = self._exactly(math.ceil(constant)), self._exactly(math.floor(constant))
            return above and below and (above[0], below[0])
        return None

    def _numbers(self, values: pa.Array) -> Numbers | None:
        return values.to_numpy() if pa.types.is_integer(values.type) else None

    def _to_stored(self, numbers: Numbers) -> Numbers:
        return self._checked(numbers).astype(f"u{self.width}") ^ self._bias

    def _from_stored(self, stored: Numbers) -> Numbers:
        numbers = (stored ^ self._bias).view(f"i{self.width}")
        return self._checked(numbers).astype(self._native, copy=False)

    def _checked(self, numbers: Numbers) -> Numbers:
        if len(numbers) and not self._low <= int(numbers.min()) <= int(numbers.max()) <= self._high:
            raise ValueError("a number is out of range")
        return numbers


class Floating(FixedWidth):
    def __init__(self, name: str, width: int) -> None:
        self.name, self.width = name, width
        self.arrow = pa.float32() if width == 4 else pa.float64()
        self._stored = np.dtype(f">u{width}")
        self._struct = struct.Struct(">f" if width == 4 else ">d")
        self._unsigned = name.startswith("UNSIGNED")
        self._sign = 1 << (8 * width - 1)
        self._ones = 2 * self._sign - 1

    def encode(self, value: Any) -> bytes:
        if type(value) not in _NUMBERS:
            raise self._wrong_type(value)
        try:
            number = float(value)
            data = self._struct.pack(number if number == number else math.nan)
        except OverflowError:
            raise self._out_of_range(value) from None
        if (math.isinf(number) and number != value) or (self._unsigned and number < 0):
            raise self._out_of_range(value)
        bits = int.from_bytes(data)
        if self._unsigned:
            return (bits & ~self._sign).to_bytes(self.width)
        return ((bits ^ (self._ones if bits & self._sign else self._sign)) + 1).to_bytes(self.width)

    def decode(self, data: bytes) -> float:
        if len(data) != self.width:
            raise self._wrong_width(data)
        if not self._unsigned:
            bits = (int.from_bytes(data) - 1) & self._ones
            data = (bits ^ (self._sign if bits & self._sign else self._ones)).to_bytes(self.width)
        elif data[0] & 0x80:
            raise ValueError("it is negative")
        return self._struct.unpack(data)[0]  # type: ignore[no-any-return]

    def bracket(self, constant: Any) -> Bracket | None:
        kind = type(constant)
        if kind not in _NUMBERS or (kind is not float and not self._casts_plainly(constant)):
            return None
        if (exact := self._exactly(constant)) is None:
            return None
        nearest = self.decode(exact[0])
        if constant == 0:
            return self.encode(-0.0), self.encode(0.0)
        if kind is not float or nearest == constant or constant != constant:
            return exact
        # A FLOAT is compared with a DOUBLE as a DOUBLE, which here lies between two FLOATs.
        other = np.nextafter(
            np.float32(nearest), np.float32(math.copysign(math.inf, constant - nearest))
        )
        below, above = sorted([nearest, float(other)])
        return (self.encode(above), self.encode(below)) if below and above else None

    def _casts_plainly(self, constant: int | Decimal) -> bool:
        """Whether DuckDB's cast is one division of exact numbers, which rounds as Python does."""
        _, digits, exponent = Decimal(constant).as_tuple()
        most = 7 if self.width == 4 else 15
        return isinstance(exponent, int) and len(digits) <= most and -most <= exponent <= 0

    def _numbers(self, values: pa.Array) -> Numbers | None:
        numeric = pa.types.is_floating(values.type) or pa.types.is_integer(values.type)
        return values.to_numpy() if numeric else None

    def _to_stored(self, numbers: Numbers) -> Numbers:
        with np.errstate(over="ignore", invalid="ignore"):
            floats = numbers.astype(f"f{self.width}")
        if (np.isinf(floats) != np.isinf(numbers)).any() or (self._unsigned and (floats < 0).any()):
            raise ValueError("a number is out of range")
        floats[np.isnan(floats)] = math.nan
        bits = floats.view(f"u{self.width}")
        if self._unsigned:
            return bits & (self._sign - 1)
        return np.where(bits >= self._sign, ~bits, bits ^ self._sign) + 1

    def _from_stored(self, stored: Numbers) -> Numbers:
        if self._unsigned:
            if (stored >= self._sign).any():
                raise ValueError("a number is negative")
            return stored.astype(f"u{self.width}").view(f"f{self.width}")
        bits = stored - 1
        return np.where(bits >= self._sign, bits ^ self._sign, ~bits).view(f"f{self.width}")


class Fixed(SqlType):
    """DECIMAL. 123.4 is 1.2340 times 100 to the 1st: the byte C1 + 1, then 1, 23, 40, each + 1."""

    _ZERO: Final = b"\x80"
    _NEGATIVE_END: Final = 102  # so that -1 sorts after -1.01
    _MOST_DIGITS: Final = 20  # a number with so many has no end mark

    def __init__(self, precision: int = MAX_PRECISION, scale: int = 9) -> None:
        if not (1 <= precision <= MAX_PRECISION and 0 <= scale <= precision):
            raise ValueError(
                f"a DECIMAL has 1 to {MAX_PRECISION} digits, and a scale from 0 to their number"
            )
        self.name = f"DECIMAL({precision},{scale})"
        self.arrow = pa.decimal128(precision, scale)
        self._whole_digits, self._scale = precision - scale, scale
        self._step = Decimal(1).scaleb(-scale)

    def _fitted(self, number: Decimal) -> Decimal:
        if not number.is_finite() or (number and number.adjusted() >= self._whole_digits):
            raise self._out_of_range(number)
        if (fitted := number.quantize(self._step, context=_EXACT)) != number:
            raise ValueError(f"{brief(number)} has over {self._scale} decimal places")
        return fitted

    def encode(self, value: Any) -> bytes:
        if type(value) not in _NUMBERS:
            raise self._wrong_type(value)
        number = self._fitted(Decimal(repr(value) if type(value) is float else value))
        if not number:
            return self._ZERO
        places = (self._scale + 1) // 2
        rest, digits = abs(int(number.scaleb(2 * places, _EXACT))), bytearray()
        while rest:
            rest, digit = divmod(rest, 100)
            digits.append(digit)
        head = 0xC0 + len(digits) - places
        digits = digits.lstrip(b"\0")[::-1]
        if number > 0:
            return bytes([head, *(digit + 1 for digit in digits)])
        end = [self._NEGATIVE_END] * (len(digits) < self._MOST_DIGITS)
        return bytes([0xFF - head, *(101 - digit for digit in digits), *end])

    def decode(self, data: bytes) -> Any:
        if data == self._ZERO:
            return self._fitted(Decimal(0))
        if not 2 <= len(data) <= self._MOST_DIGITS + 1:
            raise ValueError("it is not a decimal number")
        if negative := data[0] < 0x80:
            head, body = 0xFF - data[0], data[1:].removesuffix(bytes([self._NEGATIVE_END]))
            digits = [101 - byte for byte in body]
        else:
            head, digits = data[0], [byte - 1 for byte in data[1:]]
        if not (digits and digits[0] and digits[-1] and min(digits) >= 0 and max(digits) < 100):
            raise ValueError("it is not a decimal number")
        text = "".join([f"{digit:02}" for digit in digits])
        return self._fitted(Decimal(f"{'-' * negative}{text}E{2 * (head - 0xC0 - len(digits))}"))

    def bracket(self, constant: Any) -> Bracket | None:
        return self._exactly(constant) if type(constant) in (int, Decimal) else None


class Unsigned64(Fixed):
    """A frame's `uint64`, which only a DECIMAL of Phoenix's can hold."""

    def __init__(self) -> None:
        super().__init__(20, 0)
        self.arrow = pa.uint64()

    def _fitted(self, number: Decimal) -> Decimal:
        if not 0 <= (fitted := super()._fitted(number)) < 2**64:
            raise self._out_of_range(number)
        return fitted

    def decode(self, data: bytes) -> int:
        return int(super().decode(data))


class Boolean(FixedWidth):
    name, arrow, width = "BOOLEAN", pa.bool_(), 1
    descending = bytes([1, 0, *range(2, 256)])
    _stored = np.dtype("u1")

    def encode(self, value: Any) -> bytes:
        if type(value) is not bool:
            raise self._wrong_type(value)
        return bytes([value])

    def decode(self, data: bytes) -> bool:
        if data not in (b"\0", b"\1"):
            raise ValueError("it is neither the byte 0 nor the byte 1")
        return data == b"\1"

    def bracket(self, constant: Any) -> Bracket | None:
        return self._exactly(constant)

    def _numbers(self, values: pa.Array) -> Numbers | None:
        return np.asarray(values) if values.type == self.arrow else None

    def _to_stored(self, numbers: Numbers) -> Numbers:
        return numbers

    def _from_stored(self, stored: Numbers) -> Numbers:
        if (stored > 1).any():
            raise ValueError("a byte is neither 0 nor 1")
        return stored.view(bool)


def whole(kind: SqlType, value: Any) -> int:
    if type(value) not in _NUMBERS:
        raise kind._wrong_type(value)
    if not math.isfinite(value):
        raise kind._out_of_range(value)
    if (number := int(value)) != value:
        raise ValueError(f"{brief(value)} is not a whole number")
    return number
