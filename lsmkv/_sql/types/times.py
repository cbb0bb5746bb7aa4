"""Times, as a BIGINT of milliseconds since 1970 in UTC.

A TIMESTAMP adds four bytes for the nanoseconds within its millisecond. A TIME is on 1 January 1970.
"""

import re
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from typing import Any, Final

import numpy as np
import pyarrow as pa

from lsmkv._errors import SqlError
from lsmkv._sql.types.base import Bracket, FixedWidth, Numbers, brief
from lsmkv._sql.types.numbers import Integer

_EPOCH: Final = datetime(1970, 1, 1)
_EPOCH_UTC: Final = _EPOCH.replace(tzinfo=UTC)
_MICROSECOND: Final = timedelta(microseconds=1)
_MILLISECOND: Final = 10**6  # in nanoseconds, as is every length here
_DAY: Final = 86_400 * 10**9
_UNITS: Final = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_FIRST_MS: Final = (datetime.min - _EPOCH) // timedelta(milliseconds=1)
_LAST_MS: Final = (datetime.max - _EPOCH) // timedelta(milliseconds=1)

# Spellings that Python and DuckDB read alike.
_CLOCK: Final = r"([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?"
_PLAIN_TIME: Final = re.compile(_CLOCK, re.ASCII)
_PLAIN_MOMENT: Final = re.compile(rf"\d{{4}}-\d\d-\d\d([ T]{_CLOCK})?", re.ASCII)
_OFFSET: Final = re.compile(r":\d\d(\.\d+)? ?[-+](?!00(:?00)?$)\d\d(:?\d\d)?$")  # other than zero


class Moment(FixedWidth):
    """`_step` is the least difference between two values, and `_unit` what `arrow` counts in."""

    _plain = _PLAIN_MOMENT

    def __init__(self, name: str, arrow: pa.DataType, step: int, unit: int) -> None:
        self.name, self.arrow, self._step, self._unit = name, arrow, step, unit
        self.width = 12 if name.endswith("TIMESTAMP") else 8
        self._stored = np.dtype([("ms", ">u8"), ("ns", ">u4")][: self.width // 4 - 1])
        unsigned = name.startswith("UNSIGNED")
        self._bias = 0 if unsigned else 1 << 63
        self._low, self._high = 0 if unsigned else _FIRST_MS, _LAST_MS
        if unit == 1:  # what 64 bits of nanoseconds can count
            most = 2**63 // _MILLISECOND - 1
            self._low, self._high = max(self._low, -most), most

    def encode(self, value: Any) -> bytes:
        nanoseconds = self._nanoseconds(value)
        ms, ns = divmod(nanoseconds, _MILLISECOND)
        if not self._low <= ms <= self._high:
            raise self._out_of_range(value)
        if nanoseconds % self._step:
            raise ValueError(f"{brief(value)} is more precise than the column")
        return (ms + self._bias).to_bytes(8) + (ns.to_bytes(4) if self.width > 8 else b"")

    def _nanoseconds(self, value: Any) -> int:
        rest = getattr(value, "nanosecond", 0)  # of a pandas Timestamp
        if isinstance(value, str):
            if beyond := re.search(r"\.\d{6}(\d+)", value):  # Python would drop these digits
                if beyond[1][3:].strip("0"):
                    raise ValueError(f"{brief(value)} is more precise than the column")
                rest = int(beyond[1][:3].ljust(3, "0"))
            value = datetime.fromisoformat(value)
        if isinstance(value, datetime):
            since = datetime.__sub__(value, _EPOCH if value.tzinfo is None else _EPOCH_UTC)
            return since // _MICROSECOND * 1000 + rest
        if isinstance(value, date):
            return (value - _EPOCH.date()).days * _DAY
        raise self._wrong_type(value)

    def _since_epoch(self, data: bytes) -> int:
        if len(data) != self.width:
            raise self._wrong_width(data)
        ms, ns = int.from_bytes(data[:8]) - self._bias, int.from_bytes(data[8:])
        if not self._low <= ms <= self._high or ns >= _MILLISECOND:
            raise ValueError("it is out of range")
        if (nanoseconds := ms * _MILLISECOND + ns) % self._step:
            raise ValueError("it is more precise than the column")
        return nanoseconds

    def bracket(self, constant: Any) -> Bracket | None:
        if isinstance(constant, str) and not self._plain.fullmatch(constant):
            return None
        return self._exactly(constant)

    def _numbers(self, values: pa.Array) -> Numbers | None:
        kind = values.type
        if pa.types.is_timestamp(kind) and self._plain is _PLAIN_MOMENT:
            unit = _UNITS[kind.unit]
        elif kind == self.arrow:
            unit = self._unit
        else:
            return None
        counts = values.view(f"int{kind.bit_width}").to_numpy().astype(np.int64)
        if unit < _MILLISECOND:
            ms, rest = np.divmod(counts, _MILLISECOND // unit)
            return np.stack([ms, rest * unit])
        if (np.abs(counts) > _LAST_MS * _MILLISECOND // unit).any():
            raise ValueError("a time is out of range")
        return np.stack([counts * (unit // _MILLISECOND), np.zeros_like(counts)])

    def _to_stored(self, numbers: Numbers) -> Numbers:
        ms, ns = numbers
        self._check(ms, ns)
        stored = np.empty(len(ms), self._stored)
        stored["ms"] = ms.view(np.uint64) ^ self._bias
        if self.width > 8:
            stored["ns"] = ns
        return stored

    def _from_stored(self, stored: Numbers) -> Numbers:
        ms = (stored["ms"] ^ self._bias).view(np.int64)
        ns = stored["ns"].astype(np.int64) if self.width > 8 else np.zeros_like(ms)
        self._check(ms, ns)
        if self._unit < _MILLISECOND:
            return ms * (_MILLISECOND // self._unit) + ns // self._unit
        return (ms // (self._unit // _MILLISECOND)).astype(f"i{self.arrow.byte_width}")

    def _check(self, ms: Numbers, ns: Numbers) -> None:
        if ((ms < self._low) | (ms > self._high) | (ns >= _MILLISECOND)).any():
            raise ValueError("a time is out of range")
        if (ns % self._step).any() or (ms % max(self._step // _MILLISECOND, 1)).any():
            raise ValueError("a time is more precise than the column")


class Timestamp(Moment):
    def __init__(self, name: str = "TIMESTAMP", unit: str = "us", zone: str | None = None) -> None:
        super().__init__(name, pa.timestamp(unit, zone), _UNITS[unit], _UNITS[unit])

    def bracket(self, constant: Any) -> Bracket | None:
        # A write restates such text in UTC, but DuckDB would compare it without its offset.
        if isinstance(constant, str) and not self.arrow.tz and _OFFSET.search(constant):
            raise SqlError(
                f"{brief(constant)} has an offset, which a comparison with a TIMESTAMP would "
                "ignore; cast it to TIMESTAMPTZ"
            )
        return super().bracket(constant)

    @cached_property
    def _zone(self) -> Any:
        return self.arrow.tz and pa.scalar(0, pa.timestamp("s", self.arrow.tz)).as_py().tzinfo

    def decode(self, data: bytes) -> datetime:
        nanoseconds = self._since_epoch(data)
        if self._unit == 1:  # Arrow gives pandas' Timestamp, which can hold nanoseconds
            return pa.scalar(nanoseconds, self.arrow).as_py()  # type: ignore[no-any-return]
        since = nanoseconds // 1000 * _MICROSECOND
        return (_EPOCH_UTC + since).astimezone(self._zone) if self._zone else _EPOCH + since


class Date(Moment):
    def __init__(self, name: str = "DATE") -> None:
        super().__init__(name, pa.date32(), _DAY, _DAY)

    def decode(self, data: bytes) -> date:
        return _EPOCH.date() + timedelta(self._since_epoch(data) // _DAY)


class Time(Moment):
    _plain = _PLAIN_TIME

    def __init__(self, name: str = "TIME") -> None:
        super().__init__(name, pa.time64("us"), _MILLISECOND, _UNITS["us"])
        self._low, self._high = 0, _DAY // _MILLISECOND - 1

    def _nanoseconds(self, value: Any) -> int:
        if isinstance(value, time):
            value = value.isoformat()
        if not isinstance(value, str):
            raise self._wrong_type(value)
        if time.fromisoformat(value).tzinfo is not None:
            raise ValueError(f"{brief(value)} has a time zone")
        return super()._nanoseconds(f"1970-01-01 {value}")

    def _numbers(self, values: pa.Array) -> Numbers | None:
        return super()._numbers(
            values.cast(self.arrow) if pa.types.is_time(values.type) else values
        )

    def decode(self, data: bytes) -> time:
        return (_EPOCH + self._since_epoch(data) // 1000 * _MICROSECOND).time()


class Duration(Integer):
    """A frame's column of durations. Phoenix has none, so it is a BIGINT that counts their unit."""

    def __init__(self, arrow: pa.DataType) -> None:
        super().__init__("BIGINT", 8)
        self.arrow = arrow

    def encode(self, value: Any) -> bytes:
        if not isinstance(value, timedelta):
            raise self._wrong_type(value)
        scalar = pa.scalar(value, self.arrow)
        if scalar.as_py() != value:
            raise ValueError(f"{brief(value)} is more precise than the column")
        return super().encode(scalar.value)

    def decode(self, data: bytes) -> Any:
        return pa.scalar(super().decode(data), self.arrow).as_py()

    def bracket(self, constant: Any) -> Bracket | None:
        return None

    def _numbers(self, values: pa.Array) -> Numbers | None:
        return values.view(pa.int64()).to_numpy() if values.type == self.arrow else None
