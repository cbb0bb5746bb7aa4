"""What a store file is made of.

    | header | block | block | ... | summary | summary's offset: u64 | its size: u32 | crc32c |

Every block is one of the structs below, as a msgpack array, wrapped by `codec`. They form a tree,
written leaves first so that a file of any size is written and read in bounded memory:

    Summary -> IndexPart (with its part of the Bloom filter) -> DataBlock -> Segment (wide rows)

A struct's last fields, those with defaults, exist only in the cache.
"""

import struct
from array import array
from collections.abc import Sequence
from typing import Any, Final

from msgspec import Struct

from lsmkv._engine.mvcc.cells import (
    FAMILY,
    PUT,
    Columns,
    History,
    Values,
    Versions,
    decode_values,
    decode_versions,
    pick,
)
from lsmkv._engine.storage.hfile.bloom import little_endian

FOOTER: Final = struct.Struct("<QI")
FOOTER_SIZE: Final = FOOTER.size + 4
NO_BLOOM: Final = -1


class Layered(Struct, array_like=True, tag=0, gc=False):
    """A row with several timestamps, older versions, markers or TTLs.

    If it is `simple`, `values` is still the map that a plain read returns, with a stamp for each
    column, and `others` has only the older versions. Otherwise `others` has every cell.
    """

    simple: bool
    oldest: int
    newest: int
    seq: int
    values: bytes
    stamps: tuple[int, ...]
    others: bytes

    def __len__(self) -> int:
        return 32 + len(self.values) + 9 * len(self.stamps) + len(self.others)

    def latest(self, columns: Columns, point: int) -> Values:
        return pick(decode_values(self.values), columns)

    def history(self, columns: Columns, point: int) -> History:
        return unfold(decode_values(self.values), self.stamps, self.others, self.seq, columns)


class Wide(Struct, array_like=True, tag=1, gc=False):
    """A large row. Its columns are in segments, so that reading one costs what that one costs."""

    simple: bool
    oldest: int
    newest: int
    seq: int
    last_columns: tuple[bytes, ...]
    offsets: tuple[int, ...]
    sizes: tuple[int, ...]

    def __len__(self) -> int:
        return 32 + sum(map(len, self.last_columns)) + 12 * len(self.offsets)


class Segment(Struct, array_like=True, gc=False):
    """A range of a wide row's columns, laid out as in `Layered`.

    It is cached with its values decoded, so a warm read copies none of them.
    """

    values: Values
    stamps: tuple[int, ...]
    others: bytes
    used: bool = False


Entry = bytes | Layered | Wide


class DataBlock(Struct, array_like=True, gc=False):
    """Rows, in columns. A plain row is just its encoded values, with its stamp in `stamps`."""

    rows: tuple[bytes, ...]
    entries: tuple[Entry, ...]
    stamps: bytes
    extra: int  # about how many more pairs of objects its entries decode to; 0 if all are plain
    used: bool = False


class IndexPart(Struct, array_like=True, gc=False):
    last_rows: tuple[bytes, ...]
    offsets: tuple[int, ...]
    sizes: tuple[int, ...]
    bloom: Any  # bytes on disk; an array of words in the cache
    used: bool = False


class Summary(Struct, array_like=True, gc=False):
    last_rows: tuple[bytes, ...]
    offsets: tuple[int, ...]
    sizes: tuple[int, ...]
    bloom_prefix: int  # how much of a row key is hashed; 0 is all of it
    seq: int  # these three repeat the manifest, so that a file can be read without it
    table: str
    family: str


def pack_stamps(stamps: Sequence[int]) -> bytes:
    """All the first bytes, then all the second bytes, and so on.

    Stamps differ only in their low bytes, so the rest become runs that compress to nothing. And
    stamp `i` of `n` is still one slice away: `packed[i::n]`.
    """
    words = little_endian(array("Q", stamps)).tobytes()
    return b"".join([words[plane::8] for plane in range(8)])


def unpack_stamps(packed: bytes) -> "array[int]":
    count = len(packed) // 8
    words = bytearray(len(packed))
    for plane in range(8):
        words[plane::8] = packed[plane * count : (plane + 1) * count]
    return little_endian(array("Q", words))


def fold(versions: Versions, simple: bool) -> tuple[Values, tuple[int, ...], Versions]:
    """Cells as `Layered` and `Segment` hold them."""
    if not simple:
        return {}, (), versions
    return (
        {column: cells[0][5] for column, cells in versions.items()},
        tuple([cells[0][0] * 2 + cells[0][3] for cells in versions.values()]),
        {column: cells[1:] for column, cells in versions.items() if len(cells) > 1},
    )


def unfold(
    values: Values, stamps: Sequence[int], others: bytes, seq: int, columns: Columns
) -> History:
    versions = decode_versions(others) if others else {}
    for (column, value), stamp in zip(values.items(), stamps):
        versions[column] = [(stamp >> 1, PUT, seq, stamp & 1, 0, value), *versions.get(column, ())]
    wanted = versions if columns is None else (FAMILY, *columns)
    return {column: versions[column] for column in wanted if column in versions}
