"""Reads what format 1 wrote, where a record was a map from column to value and had no shape."""

from collections.abc import Callable, Iterator
from typing import Final

from msgspec import Struct, msgpack

from lsmkv._engine.mvcc.cells import PUT, Record, Shape, decode_values, encode, shape_of


def record(encoded: bytes, stamp: int, seq: int) -> Record:
    """From a plain entry of a store file, which was always a put with no TTL."""
    return Record(*_split(encoded, PUT, 0), stamp, seq)


def _split(encoded: bytes, kind: int, ttl: int) -> tuple[Shape, bytes]:
    cells = decode_values(encoded)
    return shape_of(tuple(cells), kind, ttl), encode(tuple(cells.values()))


class Edit(Struct, array_like=True):
    family: int
    kind: int
    stamp: int
    ttl: int
    has_refs: bool
    rows: list[bytes]
    cells: list[bytes]

    def records(self) -> Iterator[tuple[bytes, Shape, bytes]]:
        """Each row, with its shape and its encoded values."""
        for row, encoded in zip(self.rows, self.cells, strict=True):
            yield row, *_split(encoded, self.kind, self.ttl)


decode_log_record: Final[Callable[[bytes], tuple[int, int, list[Edit]]]] = msgpack.Decoder(
    tuple[int, int, list[Edit]]
).decode
