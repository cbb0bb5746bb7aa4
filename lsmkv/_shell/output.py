"""Prints as HBase's shell does: two columns, Java's times, and the formatters for values."""

import os
import struct
import time
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from functools import partial
from itertools import zip_longest
from typing import Final, TextIO, TypeAlias

from lsmkv._shell.values import printable, without_controls, wrong

Formatter: TypeAlias = Callable[[bytes], str]

_SECONDS_IN_400_YEARS: Final = 146_097 * 86_400  # after which the calendar repeats
_YEAR_2500: Final = 16_725_225_600  # Windows converts no time past the year 3000


class Printer:
    def __init__(self, stream: TextIO, *, epoch: bool = False) -> None:
        self._stream = stream
        self._epoch = epoch
        self._width = 0

    def line(self, text: str = "") -> None:
        self._stream.write(text + "\n")

    def notice(self, text: str) -> None:
        self.line(f"NOTICE: {without_controls(text)}")

    def took(self, started: float) -> None:
        self.line(f"Took {time.perf_counter() - started:.4f} seconds")

    def flush(self) -> None:
        self._stream.flush()

    def header(self, first: str, second: str) -> None:
        """Start two columns. On a terminal the first is a quarter of the width, and both wrap."""
        if self._stream.isatty():
            self._width = max(os.get_terminal_size(self._stream.fileno()).columns, 40)
        self.line(f"{first:{self._width // 4}}  {second}")

    def row(self, first: str, second: str) -> None:
        if not self._width:
            self.line(f" {first} {second}")
            return
        left = self._width // 4
        pieces = _cut(first, left), _cut(second, self._width - left - 2)
        for one, other in zip_longest(*pieces, fillvalue=""):
            self.line(f" {one:{left}} {other}".rstrip())

    def footer(self, rows: int) -> None:
        self.line(f"{rows} row(s)")

    def listing(self, title: str, names: list[str]) -> None:
        self.line("\n".join([title, *names]))
        self.footer(len(names))

    def timestamp(self, milliseconds: int) -> str:
        return str(milliseconds) if self._epoch else local_time(milliseconds)


def _cut(text: str, width: int) -> list[str]:
    return [text[start : start + width] for start in range(0, len(text), width)]


def local_time(milliseconds: int) -> str:
    """Java's `LocalDateTime`, which omits zero seconds, and goes on where Python's years end."""
    seconds, fraction = divmod(milliseconds, 1000)
    cycles = max(0, (seconds - _YEAR_2500) // _SECONDS_IN_400_YEARS)
    moment = datetime.fromtimestamp(seconds - cycles * _SECONDS_IN_400_YEARS)
    year = moment.year + 400 * cycles
    rest = f":{moment:%S}.{fraction:03}".removesuffix(".000").removesuffix(":00")
    return f"{'+' * (year > 9999)}{year}-{moment:%m-%dT%H:%M}{rest}"


def _number(name: str, layout: str, data: bytes) -> str:
    if len(data) < (size := struct.calcsize(layout)):
        raise wrong(f"A value for {name}", f"{size} bytes", data)
    return str(struct.unpack_from(layout, data)[0]).lower()


def _decimal(data: bytes) -> str:
    if len(data) < 5:
        raise wrong("A value for toBigDecimal", "at least 5 bytes", data)
    scale, unscaled = (int.from_bytes(part, signed=True) for part in (data[:4], data[4:]))
    return str(Decimal(f"{unscaled}E{-scale}"))


def plain_text(data: bytes) -> str:
    """UTF-8. Control characters stay escaped, so that a stored value cannot drive the terminal."""
    return without_controls(data.decode(errors="replace"))


_LAYOUTS: Final = {
    "toBoolean": "?",
    "toShort": ">h",
    "toInt": ">i",
    "toLong": ">q",
    "toFloat": ">f",
    "toDouble": ">d",
}
FORMATTERS: Final[dict[str, Formatter]] = {
    "toStringBinary": printable,
    "toString": plain_text,
    "toHex": bytes.hex,
    "toBigDecimal": _decimal,
    **{name: partial(_number, name, layout) for name, layout in _LAYOUTS.items()},
}
