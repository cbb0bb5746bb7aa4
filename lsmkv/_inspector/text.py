"""Bytes as the page shows them and as its user types them: text, with `\\xNN` for the rest."""

import re
from typing import Any, Final, TypeAlias

from rich.filesize import decimal

from lsmkv._shell.values import printable

Json: TypeAlias = dict[str, Any]  # in which bytes stand for their `shown` text

_MAX_SHOWN: Final = 120


def shown(data: bytes) -> str:
    return printable(data[:_MAX_SHOWN]) + "…" * (len(data) > _MAX_SHOWN)


def typed(text: str) -> bytes:
    if re.search(r"\\(?!x[0-9A-Fa-f]{2})", text):
        raise ValueError(r"a backslash begins an escape such as \x00; for itself, type \x5C")
    return unescaped(text)


def unescaped(text: str) -> bytes:
    """Any other backslash stays, as a filter's regular expression needs."""
    return re.sub(rb"\\x([0-9A-Fa-f]{2})", lambda m: bytes([int(m[1], 16)]), text.encode())


def amount(size: int) -> str:
    return decimal(size, separator="\N{NO-BREAK SPACE}")
