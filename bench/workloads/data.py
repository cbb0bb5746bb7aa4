"""Seeded raw material for keys and values."""

from functools import cache
from hashlib import shake_128
from itertools import accumulate
from random import Random

from bench.peers.base import MIB, Item

EPOCH_MS = 1_700_000_000_000
NOISE_BYTES = 16 * MIB


def scatter(number: int) -> int:
    """A 32-bit number for each, no two alike, spread evenly."""
    return (number + 1) * 2_654_435_761 % 2**32


def hex_id(number: int) -> bytes:
    return b"%08x" % scatter(number)


def reverse_time(ms: int) -> bytes:
    return (2**63 - 1 - ms).to_bytes(8)


@cache
def _noise() -> bytes:
    return shake_128(b"lsmkv").digest(NOISE_BYTES)


def blob(number: int, size: int) -> bytes:
    """Incompressible: values overlap, but almost never within a compressor's window."""
    start = scatter(number) * (NOISE_BYTES - size) >> 32
    return _noise()[start : start + size]


@cache
def prose() -> bytes:
    """Made-up words, with the frequencies of a natural language."""
    rng = Random(0)
    letters = b"eeeetttaaaooiinnsshhrrdlcumwfgypbvk"
    words = [bytes(rng.choices(letters, k=rng.randint(2, 4 + n // 400))) for n in range(3000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    return b" ".join(b" ".join(rng.choices(words, cum_weights=weights, k=1000)) for _ in range(200))


def size_of(item: Item) -> int:
    """The bytes of a row's key and values."""
    return len(item[0]) + sum(map(len, item[1].values()))
