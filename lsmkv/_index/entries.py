"""An index's entries. Each is just a key:

    | value | 00 02 | value | 00 02 | ... | 00 00 | row |

A value is cut to its first 256 bytes, and then each 00 becomes 00 FF, so keys sort as values do.
The values end early if the row lacks the next column, or with the wildcard `00 01`, which stands
for anything in the columns that remain.

Invariant: an entry covers every combination of a row's *stored* versions. What is visible changes
with no write, when a cell expires or a read names a time range, but it is always among those.
"""

from collections.abc import Iterable, Sequence
from itertools import product, takewhile
from typing import Final, TypeAlias

VALUE_BYTES: Final = 256

ROW: Final = b"\0\0"
WILDCARD: Final = b"\0\1"
END: Final = b"\0\2"
PAST_END: Final = b"\0\3"

_MAX_COMBINATIONS: Final = 16  # for one row; past that a wildcard is cheaper

# One column of one row: the `part` of each stored version. None if they are not all known.
Parts: TypeAlias = set[bytes] | None


def escaped(value: bytes) -> bytes:
    return value[:VALUE_BYTES].replace(b"\0", b"\0\xff")


def part(value: bytes) -> bytes:
    return value[:VALUE_BYTES].replace(b"\0", b"\0\xff") + END


def rows_of(keys: Iterable[bytes]) -> list[bytes]:
    return [key.partition(ROW)[2] for key in keys]


def few_parts(parts: Iterable[bytes]) -> Parts:
    """Collect the parts of any column but the first, or None if so many need a wildcard."""
    known: set[bytes] = set()
    for each in parts:
        known.add(each)
        if len(known) > _MAX_COMBINATIONS:
            return None
    return known


def entries(row: bytes, stored: Sequence[Parts]) -> list[bytes]:
    """All the entries that a row needs, given each column's stored versions."""
    return [head + ROW + row for head in _heads(stored)]


def new_entries(
    row: bytes, stored: Sequence[Parts], written: Sequence[bytes | None]
) -> list[bytes]:
    """The entries that a put of `written` adds: the combinations that hold a new part."""
    heads: list[bytes] = []
    columns = list(stored)
    # From the right, so that each combination is made once: at the first of its new parts.
    for at in reversed(range(len(columns))):
        old, new = stored[at], written[at]
        if new is not None and (old is None or new not in old):
            if set() not in stored[:at]:
                columns[at] = {new}
                heads += _heads(columns)
            columns[at] = None if old is None else old | {new}
    if len(heads) > _MAX_COMBINATIONS or WILDCARD in heads:
        heads = [WILDCARD]
    return [head + ROW + row for head in heads]


def covers(keys: Iterable[bytes], stored: Sequence[set[bytes]]) -> bool:
    """Whether one row's entries keep the invariant, be it with exact entries or wildcards."""
    heads = [key.partition(ROW)[0] for key in keys]
    wild = tuple(head.removesuffix(WILDCARD) for head in heads if head.endswith(WILDCARD))
    return all(
        not values or values.startswith(wild) or any(head.startswith(values) for head in heads)
        for values in map(b"".join, product(*takewhile(bool, stored)))
    )


def _heads(columns: Sequence[Parts]) -> list[bytes]:
    heads = [b""]
    for at, parts in enumerate(columns):
        if parts is None or (at and len(parts) > max(1, _MAX_COMBINATIONS // len(heads))):
            return [head + WILDCARD for head in heads]
        if not parts:
            return heads if at else []
        heads = [head + each for head in heads for each in parts]
    return heads
