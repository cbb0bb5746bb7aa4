"""What a store file is made of.

    | header | block | block | ... | summary | summary's offset: u64 | its size: u32 | crc32c |

Every block is one of the structs below, as a msgpack array, wrapped by `codec`. They form a tree,
written leaves first so that a file of any size is written and read in bounded memory:

    Summary -> IndexPart (with its part of the Bloom filter) -> DataBlock -> Segment (wide rows)

Fields named `used` and `size` exist only in the cache, as do those that `block.Block` adds.
"""

import struct
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, Final

from msgspec import Struct

from lsmkv._engine.mvcc.cells import Layered, Values
from lsmkv._engine.storage.hfile.bloom import little_endian
from lsmkv._model import LATEST

FOOTER: Final = struct.Struct("<QI")
FOOTER_SIZE: Final = FOOTER.size + 4
NO_BLOOM: Final = -1

_planes_of: Final = itemgetter(*[slice(plane, None, 8) for plane in range(8)])


class Wide(Struct, array_like=True, tag=1, gc=False):
    """A large row. Its cells are in segments, so that reading a column costs what that one costs.

    A column with many versions goes on in further segments, which hold nothing else. So a segment
    is such a continuation exactly if its last column is that of the segment before it.
    """

    simple: bool
    oldest: int
    newest: int
    seq: int
    last_columns: tuple[bytes, ...]
    offsets: tuple[int, ...]
    sizes: tuple[int, ...]
    ordered: bool = False

    def __len__(self) -> int:
        return 32 + sum(map(len, self.last_columns)) + 12 * len(self.offsets)


class Segment(Struct, array_like=True, gc=False):
    """Some of a wide row's cells, laid out as in `Layered`.

    It is cached with its values decoded, so a warm read copies none of them.
    """

    values: Values
    stamps: tuple[int, ...]
    others: bytes
    used: bool = False
    size: int = 0


class DataBlock(Struct, array_like=True, gc=False):
    """Rows, each with an entry. A row that is one record has just that record's `values`.

    A block of format 1 ends after `extra`; see `format1`.
    """

    rows: tuple[bytes, ...]
    entries: tuple[bytes | Layered | Wide, ...]
    stamps: bytes  # see `pack_stamps`
    extra: int  # about how many more pairs of objects its entries decode to; 0 if all are records
    shapes: tuple[bytes, ...] | None = None  # each encoded, so that a known one is not decoded
    shape_ids: tuple[int, ...] = ()  # each row's position in `shapes`; empty if that is 0 for all
    only_puts: bool = False  # it has no marker and no wide row, and its layered rows are simple
    oldest: int = 0  # the span of its timestamps
    newest: int = LATEST
    expires: int = 0  # when the first record with a TTL of its own expires


class IndexPart(Struct, array_like=True, gc=False):
    last_rows: tuple[bytes, ...]
    offsets: Sequence[int]
    sizes: Sequence[int]
    bloom: Any  # bytes on disk. In the cache these three are arrays, which take far less room
    used: bool = False
    size: int = 0


class Summary(Struct, array_like=True, gc=False):
    last_rows: tuple[bytes, ...]
    offsets: tuple[int, ...]
    sizes: tuple[int, ...]
    bloom_prefix: int  # how much of a row key is hashed; 0 is all of it
    seq: int  # these three repeat the manifest, so that a file can be read without it
    table: str
    family: str


def spanning(last_rows: Sequence[bytes], low: bytes, high: bytes) -> range:
    """The positions of the blocks, or parts, that may hold a row with `low <= row < high`."""
    first = bisect_left(last_rows, low)
    last = bisect_left(last_rows, high.removesuffix(b"\0"), first)
    return range(first, min(last + 1, len(last_rows)))


def pack_stamps(stamps: Sequence[int]) -> bytes:
    """All the first bytes, then all the second bytes, and so on.

    Stamps differ only in their low bytes, so the rest become runs that compress to nothing. And
    stamp `i` of `n` is still one slice away: `packed[i::n]`.
    """
    return b"".join(_planes_of(little_endian(array("Q", stamps)).tobytes()))


def unpack_stamps(packed: bytes, oldest: int = 0, newest: int = LATEST) -> "array[int]":
    """The span of the timestamps tells how many of the low bytes can differ."""
    count = len(packed) // 8
    words = bytearray(packed[:: count or 1] * count)
    for plane in range(min(8, (oldest ^ newest).bit_length() // 8 + 1)):
        words[plane::8] = packed[plane * count : (plane + 1) * count]
    return little_endian(array("Q", words))
