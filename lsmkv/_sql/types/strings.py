"""Text as UTF-8, bytes as they are, and arrays as their elements' bytes end to end."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lsmkv._sql.types.base import Bracket, FixedWidth, SqlType, brief, buffers, from_lengths

TEXTS = (pa.string(), pa.large_string(), pa.string_view())
BINARIES = (pa.binary(), pa.large_binary(), pa.binary_view())


class Text(SqlType):
    arrow = pa.string()

    def __init__(self, most: int | None = None) -> None:
        self.name = "VARCHAR" if most is None else f"VARCHAR({most})"
        self._most, self.large = most, True

    def encode(self, value: Any) -> bytes:
        if not isinstance(value, str):
            raise self._wrong_type(value)
        if self._most is not None and len(value) > self._most:
            raise ValueError(f"{brief(value)} has {len(value):,} characters")
        return value.encode()

    def decode(self, data: bytes) -> str:
        return data.decode()

    def encode_array(self, values: pa.Array) -> pa.Array:
        if values.type in TEXTS and self._most is None:
            return values.cast(pa.large_string()).view(pa.large_binary())
        return super().encode_array(values)

    def decode_array(self, cells: pa.Array) -> pa.Array:
        return cells.cast(self.arrow)

    def bracket(self, constant: Any) -> Bracket | None:
        return self._exactly(constant)


class Padded(SqlType):
    """CHAR(n). Characters below the space are refused, since they would sort before the padding."""

    arrow = pa.string()
    width: int

    def __init__(self, width: int) -> None:
        self.name, self.width = f"CHAR({width})", width

    def encode(self, value: Any) -> bytes:
        if not isinstance(value, str):
            raise self._wrong_type(value)
        if len(value) > self.width:
            raise ValueError(f"{brief(value)} has {len(value):,} characters")
        if not (value.isascii() and value.isprintable()) or value.endswith(" "):
            raise ValueError(f"{brief(value)} is not printable ASCII, or ends in a space")
        return value.encode().ljust(self.width)

    def decode(self, data: bytes) -> str:
        if len(data) != self.width:
            raise self._wrong_width(data)
        if not (text := data.decode("ascii")).isprintable():
            raise ValueError("it has a control character")
        return text.rstrip(" ")

    def bracket(self, constant: Any) -> Bracket | None:
        return self._exactly(constant)


class Binary(SqlType):
    arrow = pa.binary()

    def __init__(self, width: int | None = None) -> None:
        self.name = "VARBINARY" if width is None else f"BINARY({width})"
        self.width, self.delimited, self.large = width, width is not None, width is None

    def encode(self, value: Any) -> bytes:
        # DuckDB reads other text with escapes, or refuses it.
        if isinstance(value, str) and value.isascii() and "\\" not in value:
            value = value.encode()
        if not isinstance(value, bytes):
            raise self._wrong_type(value, "; give bytes, or cast it to BLOB")
        return self.decode(value)

    def decode(self, data: bytes) -> bytes:
        if self.width not in (None, len(data)):
            raise self._wrong_width(data)
        return data

    def encode_array(self, values: pa.Array) -> pa.Array:
        if values.type in BINARIES and self.width is None:
            return values.cast(pa.large_binary())
        return super().encode_array(values)

    def decode_array(self, cells: pa.Array) -> pa.Array:
        return (cells.cast(pa.binary(self.width)) if self.width else cells).cast(self.arrow)

    def bracket(self, constant: Any) -> Bracket | None:
        return self._exactly(constant)


class Array(SqlType):
    """`size` is the number of elements that every value has, if it is fixed."""

    delimited, large = False, True

    def __init__(self, element: FixedWidth, size: int | None = None) -> None:
        self.name = f"{element.name} ARRAY" + ("" if size is None else f"[{size}]")
        self.arrow = pa.list_(element.arrow, -1 if size is None else size)
        self._element, self._size = element, size

    def encode(self, value: Any) -> bytes:
        if not isinstance(value, list | tuple):
            raise self._wrong_type(value)
        self._check_size(len(value))
        if None in value:
            raise ValueError("an array cannot hold NULL")
        return b"".join(map(self._element.encode, value))

    def decode(self, data: bytes) -> list[Any]:
        width = self._element.width
        if len(data) % width:
            raise ValueError(f"its {len(data):,} bytes are no multiple of {width}")
        self._check_size(len(data) // width)
        return self._elements(np.frombuffer(data, np.uint8)).to_pylist()  # type: ignore[no-any-return]

    def _check_size(self, size: int) -> None:
        if self._size not in (None, size):
            raise ValueError(f"it has {size:,} elements")

    def _elements(self, data: Any) -> pa.Array:
        element = self._element
        return pa.array(element._from_stored(data.view(element._stored)))

    def encode_array(self, values: pa.Array) -> pa.Array:
        if not is_list(values.type) or (flat := values.flatten()).null_count:
            return super().encode_array(values)
        sizes = pc.list_value_length(values)
        for size in sizes.drop_null().unique().to_pylist():
            self._check_size(size)
        lengths = sizes.fill_null(0).to_numpy().astype(np.int64) * self._element.width
        return from_lengths(lengths, buffers(self._element.encode_array(flat))[1], values)

    def decode_array(self, cells: pa.Array) -> pa.Array:
        offsets, data = buffers(cells)
        starts, rest = np.divmod(offsets, self._element.width)
        if rest.any():
            raise ValueError("a cell has the wrong width")
        lists = pa.ListArray.from_arrays(starts, self._elements(data), mask=cells.is_null())
        return lists.cast(self.arrow)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
