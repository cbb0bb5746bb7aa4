"""What every store can do.

Each method takes many requests and makes one call to its library for each, in a loop of its own.
So no store pays for a wrapper, and all take and return the same dicts.

Durability is equal: a write that has returned survives a killed process, and `flush` makes it
survive a power cut. (lsmkv also syncs its log every second, which no peer is asked to do.)
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeAlias

from msgspec import msgpack

Row: TypeAlias = dict[bytes, bytes]
Item: TypeAlias = tuple[bytes, Row]
Pair: TypeAlias = tuple[bytes, bytes]
PageRequest: TypeAlias = tuple[bytes, bytes | None]  # a prefix, and the last key already seen

MIB = 1 << 20
MOB_THRESHOLD = 102_400
END = b"\xff"  # in no workload does this byte follow a prefix, so `prefix + END` bounds it
S3 = b"a:s3"

# The fastest msgpack codec for Python, and the one that lsmkv uses.
encode = msgpack.Encoder().encode
decode = msgpack.Decoder().decode


class CannotRun(Exception):
    """A peer is not there, or does not fit the suite."""


@dataclass(frozen=True)
class Spec:
    """A table, and what a user would know about it when setting up a store."""

    families: dict[str, dict[str, Any]]
    key_size: int
    prefix_size: int | None = None  # of the prefixes given to `pages`
    splits: tuple[bytes, ...] = ()
    value_size: int = 0  # of the typical large value, if there are any
    # The rest is for tables whose columns are known in advance: see `records`.
    columns: tuple[bytes, ...] = ()
    optional: tuple[bytes, ...] = ()  # those of `columns` that some rows omit
    counter: bytes = b""  # one more column, which only increments write
    text: bool = False  # whether the writer passes `str`
    timestamps: bool = False  # whether the writer gives each put its time


@dataclass(frozen=True)
class Memory:
    """Bytes for cached reads and for buffered writes. The defaults are lsmkv's."""

    cache: int = 256 * MIB
    memstore: int = 128 * MIB

    @classmethod
    def holding(cls, data_bytes: int) -> Self:
        """A cache that the data fits in, whatever a store adds to it."""
        return cls(cache=max(cls.cache, 4 * data_bytes))


class Store(ABC):
    """One table in one folder."""

    remote = False  # its memory and files are a server's, and cannot be set or measured
    rewrites_rows = False  # changing one column costs the whole row

    def __init__(self, folder: Path, spec: Spec) -> None:
        self.folder = folder
        self.spec = spec

    @abstractmethod
    def open(self, memory: Memory) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def flush(self) -> None:
        """Move what was written out of the log and into synced files."""

    @abstractmethod
    def compact(self) -> None:
        """Give back all the space that can be."""

    def for_thread(self) -> "Store":
        """A handle for one more thread."""
        return self

    @abstractmethod
    def put_each(self, items: Sequence[Item]) -> None:
        """Write whole rows, each by itself."""

    @abstractmethod
    def put_batch(self, items: Sequence[Item]) -> None:
        """Write whole rows in one call."""

    def load(self, batches: Iterable[Sequence[Item]]) -> None:
        """Write a stream of whole rows, in no order, as quickly as can be."""
        for items in batches:
            self.put_batch(items)

    def update_each(self, items: Sequence[Item]) -> None:
        """Write some columns of existing rows, and keep the others."""
        self.put_each(items)

    @abstractmethod
    def get_each(self, keys: Sequence[bytes]) -> list[Row]:
        """Read existing rows, each by itself."""

    @abstractmethod
    def get_columns(self, requests: Sequence[Pair]) -> list[Row]:
        """Read one column for each `(key, column)`."""

    @abstractmethod
    def pages(self, requests: Sequence[PageRequest], limit: int) -> list[list[Item]]:
        """For each request, the next `limit` rows under its prefix."""

    @abstractmethod
    def ranges(self, requests: Sequence[tuple[bytes, int]]) -> list[list[Item]]:
        """For each `(start, limit)`, that many rows from there on."""

    @abstractmethod
    def scan(self, chunk: int) -> Iterator[list[Item]]:
        """One pass over the table, `chunk` rows at a time."""

    # A peer has no families. So that it too reads no object of a rejected row, it keeps
    # attributes and objects under separate keys.

    def put_objects(self, items: Sequence[Item]) -> None:
        for key, data in items:
            rest = dict(data)
            attributes = {S3: rest.pop(S3)}
            self.put_batch([(b"a" + key, attributes), (b"o" + key, rest)])

    def select_objects(self, s1: bytes, s2: bytes, s3: bytes) -> list[Item]:
        """select Object where S1 = s1 and S2 > s2 and S3 < s3"""
        (rows,) = self.pages([(b"a" + s1, b"a" + s1 + s2)], 1 << 30)
        keys = [key[1:] for key, attributes in rows if attributes[S3] < s3]
        return list(zip(keys, self.get_each([b"o" + key for key in keys])))


class KeyValue(Store):
    """A sorted map of bytes. As a store it is the packed layout: a row is one msgpack value."""

    rewrites_rows = True

    @abstractmethod
    def write(self, pairs: Iterable[Pair]) -> None:
        """One atomic batch."""

    @abstractmethod
    def items(self, start: bytes) -> Iterator[Pair]:
        """From `start` to the end."""

    @abstractmethod
    def within(self, prefix: bytes, start: bytes) -> Iterator[Pair]:
        """From `start` to the end of `prefix`."""

    def update_each(self, items: Sequence[Item]) -> None:
        for key, data in items:
            (row,) = self.get_each((key,))
            row.update(data)
            self.put_each(((key, row),))

    def get_columns(self, requests: Sequence[Pair]) -> list[Row]:
        return [{column: self.get_each((key,))[0][column]} for key, column in requests]

    def ranges(self, requests: Sequence[tuple[bytes, int]]) -> list[list[Item]]:
        return [
            [(key, decode(value)) for key, value in islice(self.items(start), limit)]
            for start, limit in requests
        ]

    def scan(self, chunk: int) -> Iterator[list[Item]]:
        pairs = self.items(b"")
        while rows := [(key, decode(value)) for key, value in islice(pairs, chunk)]:
            yield rows
