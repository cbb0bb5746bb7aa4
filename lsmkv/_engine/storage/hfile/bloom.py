"""Bloom filters whose probe is one hash and one word.

A key sets five bits of a single 64-bit word. The hash chooses the word, and its top 12 bits choose
one of 4,096 ready-made patterns. That takes 12 bits a key for about 1% false positives, where the
textbook filter takes 10, and it costs Python one step, where the textbook filter costs seven.
"""

import sys
from array import array
from collections.abc import Callable, Collection
from itertools import islice
from typing import Final

from xxhash import xxh3_64_intdigest as hash_key

__all__ = ["PATTERNS", "build", "hash_key", "load"]

_BITS_PER_KEY: Final = 12
_STEP: Final = 512


def _pattern(index: int) -> int:
    h = hash_key(index.to_bytes(2, "little"))
    return (
        1 << (h & 63)
        | 1 << (h >> 6 & 63)
        | 1 << (h >> 12 & 63)
        | 1 << (h >> 18 & 63)
        | 1 << (h >> 24 & 63)
    )


PATTERNS: Final = array("Q", map(_pattern, range(4096)))  # so as to fit the processor's cache


def build(keys: Collection[bytes], give_way: Callable[[], object]) -> bytes:
    count = len(keys) * _BITS_PER_KEY // 64 + 1
    words, patterns = [0] * count, PATTERNS
    hashes = map(hash_key, keys)
    for _ in range(0, len(keys), _STEP):
        for h in islice(hashes, _STEP):
            words[h % count] |= patterns[h >> 52]
        give_way()
    return little_endian(array("Q", words)).tobytes()


def load(data: bytes) -> "array[int]":
    return little_endian(array("Q", data))


def little_endian(words: "array[int]") -> "array[int]":
    if sys.byteorder == "big":
        words.byteswap()
    return words
