"""The engine's CRC-32C, against crcmod's."""

import random

import pytest

from lsmkv._engine.system.checksum import crc32c, extend
from tests.formats.reader import crc


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_any_buffer_of_any_length_whole_or_in_two(kind):
    rng = random.Random(1)
    for size in [*range(300), 4095, 16 << 10, 200_001]:
        data, cut = rng.randbytes(size), rng.randint(0, size)
        buffer = kind(data)
        assert crc32c(buffer) == extend(extend(0, buffer[:cut]), buffer[cut:]) == crc(data)
