"""Bytes as the page shows them and as its user types them: text, with `\\xNN` for the rest."""

import re
from collections.abc import Sequence
from itertools import pairwise
from os.path import commonprefix
from typing import Any, Final, TypeAlias

from rich.filesize import decimal

from lsmkv._shell.values import printable

Json: TypeAlias = dict[str, Any]  # in which bytes stand for their `shown` text

_MAX_SHOWN: Final = 120
_CONTEXT: Final = range(1, 7)  # characters kept before the one that tells two keys apart


def spelled(data: bytes) -> str:
    """The bytes as text, in full, so that `typed` gives the same bytes back."""
    text = data.decode(errors="surrogateescape")
    return text.replace("\\", r"\x5C") if text.isprintable() else printable(data)


def shown(data: bytes) -> str:
    return cut(spelled(data[: 8 * _MAX_SHOWN]), _MAX_SHOWN)


def cut(text: str, most: int) -> str:
    return text[:most] + "…" * (len(text) > most)


def typed(text: str) -> bytes:
    if re.search(r"\\(?!x[0-9A-Fa-f]{2})", text):
        raise ValueError(r"a backslash begins an escape such as \x00; for itself, type \x5C")
    return unescaped(text)


def unescaped(text: str) -> bytes:
    """Decode hex escapes. Any other backslash stays, as a filter's regular expression needs."""
    return re.sub(rb"\\x([0-9A-Fa-f]{2})", lambda m: bytes([int(m[1], 16)]), text.encode())


def told_apart(keys: Sequence[str]) -> list[tuple[str, str]]:
    """Each of some sorted keys, divided into what it shares with its neighbours and the rest.

    Where there is no room for a whole key, the page shortens the shared part.
    """
    shared = [0, *(len(commonprefix(pair)) for pair in pairwise(keys)), 0]  # noqa: RUF071
    at, divided = max(min(shared[1:-1], default=0) - 2, 0), []
    for key, common in zip(keys, map(max, pairwise(shared))):
        if common - at not in _CONTEXT:  # otherwise it is cut where the last was, and they line up
            at = max(common - 2, 0)
        divided.append((key[:at][:_MAX_SHOWN], cut(key[at:], _MAX_SHOWN)))
    return divided


def amount(size: int) -> str:
    return decimal(size, separator="\N{NO-BREAK SPACE}")
