"""A segment that is one long value, stored so that any piece can be read and verified alone.

    | 5: u8 | the value's size: u32 | sizes: u32 ... | crc32c | block | block | ... | crc32c |

The first block is the segment with an empty value, and each of the others is `PIECE` bytes of the
real one. The whole ends with a checksum as every block does.
"""

import struct
from itertools import accumulate, pairwise
from typing import Final

from msgspec.structs import replace

from lsmkv._engine.mvcc.cells import Value, decode_versions, encode
from lsmkv._engine.storage.cache import Counters, StoredFile
from lsmkv._engine.storage.hfile import codec
from lsmkv._engine.storage.hfile.layout import Segment
from lsmkv._engine.storage.mob import PIECE
from lsmkv._engine.system.folder import crc_matches, with_crc

CODEC: Final = 5
LONG: Final = 2 * PIECE  # a shorter value is read whole


def pack(segment: bytes, value: bytes, number: int) -> bytes:
    pieces = (value[start : start + PIECE] for start in range(0, len(value), PIECE))
    blocks = [codec.pack(segment, number), *(codec.pack(piece, number) for piece in pieces)]
    directory = struct.pack(f"<BI{len(blocks)}I", CODEC, len(value), *map(len, blocks))
    return with_crc(b"".join([with_crc(directory), *blocks]))


def directory_size(value_size: int) -> int:
    return 5 + 4 * (1 + (value_size + PIECE - 1) // PIECE) + 4


def edges(directory: bytes) -> list[int]:
    """Where each inner block starts, and the last ends. ValueError if it is damaged."""
    if len(directory) % 4 != 1 or not crc_matches(directory):
        raise ValueError("fails its checksum")
    sizes = struct.unpack_from(f"<{(len(directory) - 9) // 4}I", directory, 5)
    return list(accumulate(sizes, initial=len(directory)))


def unpack(block: bytes) -> tuple[bytearray | memoryview, bytes]:
    """The encoded segment and the value. ValueError says what is wrong with the block."""
    if len(block) < 9 or not crc_matches(block):
        raise ValueError("fails its checksum")
    size = codec.form_of(block)[1]
    places, view = edges(block[: directory_size(size)]), memoryview(block)
    segment, *pieces = [codec.unpack(view[start:stop]) for start, stop in pairwise(places)]
    lengths = [min(PIECE, size - start) for start in range(0, size, PIECE)]
    if places[-1] + 4 != len(block) or [*map(len, pieces)] != lengths:
        raise ValueError("is not made of the pieces that it lists")
    return segment, b"".join(pieces)


def fill(segment: Segment, value: Value) -> None:
    """Give its one cell a value."""
    if segment.values:
        segment.values = dict.fromkeys(segment.values, value)
    else:
        ((column, (version,)),) = decode_versions(segment.others).items()
        segment.others = encode({column: [replace(version, value=value)]})


class LongValue:
    """One in a store file, of which nothing is read until it is asked for."""

    def __init__(self, stored: StoredFile, offset: int, size: int, counters: Counters) -> None:
        """`offset` is that of the whole block, and `size` that of the value."""
        self._stored, self._offset, self.size, self._counters = stored, offset, size, counters
        self._edges: list[int] = []

    def segment(self) -> bytearray | memoryview:
        return self._blocks(0, 1)[0]

    def read(self, start: int, stop: int) -> tuple[int, bytes]:
        """The pieces that cover some of its bytes, and where in the value they begin."""
        first = start // PIECE
        return first * PIECE, b"".join(self._blocks(1 + first, 2 + (stop - 1) // PIECE))

    def _blocks(self, first: int, stop: int) -> list[bytearray | memoryview]:
        try:
            self._edges = self._edges or edges(self._read(0, directory_size(self.size)))
            places = self._edges[first : stop + 1]
            start, data = places[0], memoryview(self._read(places[0], places[-1]))
            return [codec.unpack(data[a - start : b - start]) for a, b in pairwise(places)]
        except ValueError as error:
            folder, name = self._stored.folder, self._stored.name
            raise folder.damage(name, self._offset, f"a block {error}") from error

    def _read(self, start: int, stop: int) -> bytes:
        self._counters.block_bytes_read += stop - start
        return self._stored.folder.read(self._stored.name, self._offset + start, stop - start)
