"""CRC-32C, which guards every stored byte."""

from google_crc32c import extend
from google_crc32c import value as crc32c

__all__ = ["crc32c", "extend"]
