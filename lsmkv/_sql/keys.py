"""Row keys, as Phoenix makes them of a table's key columns:

    | salt? | part | part | ... |

A part of varying width ends with 00, unless it is the last. A DESC part has every bit inverted, and
then always has its end mark, so that a longer value sorts before its own prefix. The salt is a hash
of the rest, and spreads rows that arrive in key order over several regions.
"""

from collections.abc import Sequence
from typing import Any, Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lsmkv._arguments import prefix_end
from lsmkv._model import MAX_ROW
from lsmkv._sql.types import SqlType
from lsmkv._sql.types.base import Numbers, binary_array, buffers, from_lengths
from lsmkv._sql.types.numbers import Floating
from lsmkv.filters._ranges import Range

_MALFORMED: Final = "the key does not divide into its columns"


class KeyPart:
    """One column of a key. *Data* is a value's bytes as a cell would have them."""

    __slots__ = ("descending", "end", "type")

    def __init__(self, kind: SqlType, descending: bool, last: bool) -> None:
        if not kind.delimited and (descending or not last):
            raise ValueError(f"a {kind} comes only last in a key, and is never DESC")
        self.type, self.descending = kind, descending
        self.end = (
            b"" if kind.width or (last and not descending) else b"\xff" if descending else b"\0"
        )

    def fault(self, data: bytes) -> str | None:
        """Why no key can hold this, if none can."""
        if self.type.width:
            return None
        if not data:
            return "a key cannot hold an empty value"
        return "a key cannot hold a NUL character" if self.type.delimited and 0 in data else None

    def canonical(self, data: bytes) -> bytes:
        """Equal values must make one key, and a float has two zeros."""
        kind = self.type
        return kind.encode(0.0) if type(kind) is Floating and kind.decode(data) == 0 else data

    def stored(self, data: bytes) -> bytes:
        return (data.translate(self.type.descending) if self.descending else data) + self.end

    def range(self, prefix: bytes, low: bytes, high: bytes) -> Range | None:
        """The keys that go on from `prefix` with data from `low` up to `high`. None if none can."""
        if self.descending:
            low, high = high, low
        start = self._boundary(prefix, low) if low else prefix
        stop = self._boundary(prefix, high) if high else prefix_end(prefix)
        return None if (low and not start) or (stop and start >= stop) else (start, stop)

    def _boundary(self, prefix: bytes, bound: bytes) -> bytes:
        """A bound is a value's data, or that and 00 for the place just after it. b"" is no key."""
        if not (self.type.width or self.end):
            return prefix + bound
        after = len(bound) > self.type.width if self.type.width else bound.endswith(b"\0")
        key = prefix + self.stored(bound[:-1] if after else bound)
        return prefix_end(key) if after != self.descending else key


class KeyFormat:
    def __init__(self, parts: Sequence[KeyPart], buckets: int) -> None:
        self.parts, self.buckets = parts, buckets

    def salted(self, key: bytes) -> bytes:
        if not self.buckets:
            return key
        code = 1
        for byte in memoryview(key).cast("b"):  # Java's hash of signed bytes, in 32 bits
            code = (31 * code + byte) & 0xFFFF_FFFF
        return bytes([min(code, 2**32 - code) % self.buckets]) + key

    def join(self, datas: Sequence[bytes]) -> bytes:
        """The key of canonical data with no fault."""
        key = b"".join(map(KeyPart.stored, self.parts, datas))
        if len(key) + bool(self.buckets) > MAX_ROW:
            raise ValueError(f"a key of {len(key):,} bytes is over the limit of {MAX_ROW:,}")
        return self.salted(key)

    def split(self, key: bytes) -> list[bytes]:
        datas, at = [], 1 if self.buckets else 0
        for part in self.parts:
            if width := part.type.width:
                stop = at + width
            else:
                stop = key.find(part.end, at) if part.end else len(key)
                if stop <= at:
                    raise ValueError(_MALFORMED)
            data = key[at:stop]
            datas.append(data.translate(part.type.descending) if part.descending else data)
            at = stop + len(part.end)
        if at != len(key):
            raise ValueError(_MALFORMED)
        return datas

    def join_arrays(self, columns: Sequence[pa.Array]) -> list[bytes]:
        """`join` for binary arrays. It raises for any fault, without saying where."""
        pieces = []
        for part, cells in zip(self.parts, columns):
            offsets, data = buffers(cells)
            lengths = np.diff(offsets)
            if not lengths.all() or (
                not part.type.width and part.type.delimited and not data.all()
            ):
                raise ValueError("a value cannot be in a key")
            if part.descending:
                cells = from_lengths(lengths, _inverted(part, data), cells)
            pieces += [cells, pa.scalar(part.end, cells.type)]
        keys = pc.binary_join_element_wise(*pieces, pa.scalar(b"", pa.large_binary()))
        if len(keys) and pc.max(pc.binary_length(keys)).as_py() + bool(self.buckets) > MAX_ROW:
            raise ValueError("a key is too long")
        listed: list[bytes] = keys.to_pylist()
        return list(map(self.salted, listed)) if self.buckets else listed

    def split_arrays(self, keys: Sequence[bytes], wanted: Sequence[int]) -> dict[int, pa.Array]:
        """`split` for many keys: a binary array for each wanted position."""
        offsets, data = buffers(binary_array(keys))
        starts, ends = offsets[:-1] + bool(self.buckets), offsets[1:]
        columns = {}
        for position, part in enumerate(self.parts):
            if part.type.width:
                stops = starts + part.type.width
            elif part.end:
                marks = np.append(np.flatnonzero(data == part.end[0]), len(data))
                stops = marks[np.searchsorted(marks, starts)]
            else:
                stops = ends
            if ((stops <= starts) | (stops + len(part.end) > ends)).any():
                raise ValueError(_MALFORMED)
            if position in wanted:
                source = _inverted(part, data) if part.descending else data
                columns[position] = _pieces(source, starts, stops)
            starts = stops + len(part.end)
        if (starts != ends).any():
            raise ValueError(_MALFORMED)
        return columns


def _inverted(part: KeyPart, data: Numbers) -> Numbers:
    return np.frombuffer(data.tobytes().translate(part.type.descending), np.uint8)


def _pieces(data: Numbers, starts: Numbers, stops: Numbers) -> Any:
    """An array of the pieces and the gaps between them, with the gaps then left out."""
    bounds = np.column_stack([starts, stops]).ravel()
    parts = [None, pa.py_buffer(bounds), pa.py_buffer(data)]
    both = pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, parts)
    return both.take(np.arange(0, len(bounds), 2))
