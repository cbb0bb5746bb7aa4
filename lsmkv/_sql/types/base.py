"""What every SQL type can do: turn values into Phoenix's bytes and back, singly or by the column.

Invariant: two values of a type compare as their bytes do. That is what lets the planner hand a
condition to a scan, which knows only bytes. Arrays are the exception, and are never compared there.
"""

import reprlib
from abc import ABC, abstractmethod
from datetime import timedelta
from typing import Any, Final, TypeAlias

import numpy as np
import pyarrow as pa

# The bytes of the least value that is not below a constant, and of the greatest not above it.
Bracket: TypeAlias = tuple[bytes, bytes]
Numbers: TypeAlias = Any  # a NumPy array

# What a conversion raises for a value or bytes that do not fit.
MISFITS: Final = (ValueError, TypeError, ArithmeticError, pa.ArrowNotImplementedError)


class SqlType(ABC):
    """Methods raise one of `MISFITS`, with the cause alone. Their callers add the place."""

    name: str  # as Phoenix spells it
    arrow: pa.DataType
    width: int | None = None  # of every value's bytes, if it is fixed
    large = False  # whether a value may be of any size
    delimited = True  # whether another part can follow it in a key
    descending = bytes(range(255, -1, -1))  # each byte's stand-in in a DESC part of a key

    def __repr__(self) -> str:
        return self.name

    @abstractmethod
    def encode(self, value: Any) -> bytes:
        """The bytes of a value that is not None, if this type holds it exactly."""

    @abstractmethod
    def decode(self, data: bytes) -> Any: ...

    def encode_array(self, values: pa.Array) -> pa.Array:
        """As a binary array with the same nulls. A subclass does in bulk the types that it can."""
        return binary_array([None if v is None else self.encode(v) for v in python_values(values)])

    def decode_array(self, cells: pa.Array) -> pa.Array:
        values = [None if data is None else self.decode(data) for data in cells.to_pylist()]
        return pa.array(values, self.arrow)

    def bracket(self, constant: Any) -> Bracket | None:
        """None unless comparing bytes is sure to give what DuckDB gives for this constant."""
        return None

    def _exactly(self, constant: Any) -> Bracket | None:
        try:
            data = self.encode(constant)
        except MISFITS:
            return None
        return data, data

    def _wrong_type(self, value: object, hint: str = "") -> TypeError:
        return TypeError(f"{brief(value)} is of type {type(value).__name__}{hint}")

    def _out_of_range(self, value: object) -> ValueError:
        return ValueError(f"{brief(value)} is out of range")

    def _wrong_width(self, data: bytes) -> ValueError:
        return ValueError(f"it has {len(data):,} bytes, not {self.width}")


class FixedWidth(SqlType):
    """A type whose columns are converted by NumPy, with no Python step for each value."""

    width: int
    _stored: np.dtype[Any]  # of one value's bytes

    def decode_array(self, cells: pa.Array) -> pa.Array:
        offsets, data = buffers(cells)
        present = len(cells) - cells.null_count
        if np.count_nonzero(offsets[1:] - offsets[:-1] == self.width) != present:
            raise ValueError("a cell has the wrong width")
        values = self._from_stored(data.view(self._stored))
        if not cells.null_count:
            return pa.array(values).view(self.arrow)
        valid = offsets[1:] != offsets[:-1]
        spread = np.zeros(len(cells), values.dtype)
        spread[valid] = values
        return pa.array(spread, mask=~valid).view(self.arrow)

    def encode_array(self, values: pa.Array) -> pa.Array:
        if (numbers := self._numbers(values.drop_null())) is None:
            return super().encode_array(values)
        stored = self._to_stored(numbers).astype(self._stored, copy=False)
        return from_lengths(np.asarray(values.is_valid()) * self.width, stored, values)

    @abstractmethod
    def _numbers(self, values: pa.Array) -> Numbers | None:
        """Values without nulls, for `_to_stored`. None if their type needs a look at each."""

    @abstractmethod
    def _to_stored(self, numbers: Numbers) -> Numbers: ...

    @abstractmethod
    def _from_stored(self, stored: Numbers) -> Numbers:
        """Numbers with the memory layout of `arrow`."""


def brief(value: object) -> str:
    if isinstance(value, int) and value.bit_length() > 200:
        return f"a number of {value.bit_length():,} bits"
    return reprlib.repr(value) if isinstance(value, str | bytes | list) else str(value)[:60]


def binary_array(cells: Any) -> pa.Array:
    return pa.array(cells, pa.large_binary())


def buffers(cells: pa.Array) -> tuple[Numbers, Numbers]:
    """A binary array's offsets, from 0, and the bytes that they point into."""
    _, offsets, data = cells.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(cells) + 1, cells.offset * 8)
    return bounds - bounds[0], np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]


def from_lengths(lengths: Numbers, data: Numbers, nulls_of: pa.Array) -> pa.Array:
    """A binary array of consecutive pieces of `data`."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    valid = nulls_of.is_valid().buffers()[1] if nulls_of.null_count else None
    pieces = [valid, pa.py_buffer(offsets), pa.py_buffer(data.view(np.uint8))]
    return pa.Array.from_buffers(pa.large_binary(), len(lengths), pieces)


def python_values(values: pa.Array) -> list[Any]:
    """`to_pylist`, but many times faster for times, which Arrow converts one by one."""
    kind = values.type
    naive = pa.types.is_timestamp(kind) and kind.tz is None and kind.unit != "ns"
    if naive or pa.types.is_date32(kind):
        listed: list[Any] = values.to_numpy(zero_copy_only=False).tolist()
        if int not in set(map(type, listed)):  # which is what NumPy gives past the year 9999
            return listed
    if pa.types.is_interval(kind):
        return [v and _timedelta(*v) for v in values.to_pylist()]
    return values.to_pylist()  # type: ignore[no-any-return]


def _timedelta(months: int, days: int, nanoseconds: int) -> timedelta:
    """As DuckDB gives an INTERVAL to Python."""
    return timedelta(days=30 * months + days, microseconds=nanoseconds // 1000)
