"""Reads a bulk load's blocks as if they had been written at its commit. See `FileMeta.shift`."""

from functools import lru_cache

from msgspec.structs import replace

from lsmkv._engine.mvcc.cells import Layered, Version, decode_versions, encode
from lsmkv._engine.storage.hfile.layout import DataBlock, Segment, Wide, pack_stamps, unpack_stamps
from lsmkv._model import LATEST


def shift_block(block: DataBlock, shift: int, seq: int) -> None:
    if shift:
        block.stamps = _stamps(block.stamps, shift)
        block.oldest, block.newest = block.oldest + shift, block.newest + shift
        block.expires += shift * (block.expires < LATEST)
    for entry in block.entries if block.extra else ():
        if isinstance(entry, Layered | Wide):
            entry.oldest, entry.newest, entry.seq = entry.oldest + shift, entry.newest + shift, seq
            if isinstance(entry, Layered):
                shift_cells(entry, shift, seq)


@lru_cache(256)  # most of a load's rows have one stamp, so its blocks differ only in their number
def _stamps(packed: bytes, shift: int) -> bytes:
    return pack_stamps([stamp + 2 * shift for stamp in unpack_stamps(packed)])


def shift_cells(cells: Layered | Segment, shift: int, seq: int) -> None:
    cells.stamps = tuple([stamp + 2 * shift for stamp in cells.stamps])
    if cells.others:
        others = decode_versions(cells.others).items()
        cells.others = encode({c: [shifted(v, shift, seq) for v in vs] for c, vs in others})


def shifted(version: Version, shift: int, seq: int) -> Version:
    return replace(version, timestamp=version.timestamp + shift, seq=seq)
