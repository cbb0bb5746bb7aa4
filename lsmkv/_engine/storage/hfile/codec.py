"""Compression and checksums of one block.

| codec: u8 | size before compression: u32 | payload | crc32c of all before it: u32 |
"""

import struct
from collections.abc import Callable
from functools import partial
from typing import Any, Final, NamedTuple

import cramjam

from lsmkv._engine.system.checksum import crc32c, extend
from lsmkv._engine.system.folder import crc_matches, with_crc

_PREFIX: Final = struct.Struct("<BI")


class _Codec(NamedTuple):
    name: str
    compress: Callable[[bytes], Any]
    decompress_into: Callable[[Any, bytearray], int]
    max_ratio: int  # the format cannot do better, so a larger size is a lie


_CODECS: Final = {
    1: _Codec("snappy", cramjam.snappy.compress_raw, cramjam.snappy.decompress_raw_into, 32),
    2: _Codec("gz", cramjam.gzip.compress, cramjam.gzip.decompress_into, 1040),
    3: _Codec("lz4", partial(cramjam.lz4.compress, level=1), cramjam.lz4.decompress_into, 256),
    4: _Codec("zstd", cramjam.zstd.compress, cramjam.zstd.decompress_into, 32768),
}
CODEC_IDS: Final = {"none": 0} | {codec.name: number for number, codec in _CODECS.items()}


def pack(data: bytes, codec: int) -> bytes:
    if codec:
        compressed = _CODECS[codec].compress(data)
        # Saving under an eighth is not worth decompressing on every read.
        if len(compressed) < len(data) - len(data) // 8:
            return with_crc(_PREFIX.pack(codec, len(data)) + memoryview(compressed))
    prefix = _PREFIX.pack(0, len(data))
    return b"".join((prefix, data, extend(crc32c(prefix), data).to_bytes(4, "little")))


def form_of(block: bytes) -> tuple[int, int]:
    """A block's codec, and its size before compression."""
    return _PREFIX.unpack_from(block)


def unpack(block: bytes | memoryview) -> bytearray | memoryview:
    """ValueError says what is wrong with the block."""
    if len(block) < _PREFIX.size + 4 or not crc_matches(block):
        raise ValueError("fails its checksum")
    number, size = _PREFIX.unpack_from(block)
    payload = memoryview(block)[_PREFIX.size : -4]
    if not number:
        return payload
    codec = _CODECS.get(number)
    if codec is None or size > len(payload) * codec.max_ratio:
        raise ValueError("has an impossible codec or size")
    data = bytearray(size)
    try:
        if codec.decompress_into(payload, data) == size:
            return data
    except (cramjam.DecompressionError, OSError):
        pass
    raise ValueError("does not decompress")
