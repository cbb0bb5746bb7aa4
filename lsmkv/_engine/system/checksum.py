"""CRC-32C, which guards every stored byte. Both functions take any buffer, and do not copy it.

fastcrc uses the processor's instructions, and has wheels for musl and for free-threaded Python.
It lets go of the GIL for 16 KiB or more.
"""

from fastcrc.crc32 import iscsi as crc32c

__all__ = ["crc32c", "extend"]


def extend(checksum: int, data: bytes | bytearray | memoryview) -> int:
    """The CRC of the bytes that gave `checksum`, followed by `data`."""
    return crc32c(data, checksum)
