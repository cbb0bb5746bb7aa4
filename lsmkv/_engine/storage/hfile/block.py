"""A data block in memory. It decodes no more than reads ask of it, and remembers what it has.

On disk a block is row-major: each row's values are one encoded record. While it is cached it can
gain a *vector* of each column that reads name or test, and a ready dict for each row.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress, count, repeat
from operator import not_
from sys import getsizeof
from typing import Any, Final

from msgspec import field, msgpack

from lsmkv._engine.mvcc.cells import (
    Layered,
    Record,
    Shape,
    Values,
    encode,
    memory_of,
    shape_of,
)
from lsmkv._engine.storage import format1
from lsmkv._engine.storage.batch import (
    Entries,
    LazyRecords,
    Probe,
    Vector,
    picker,
    values_of,
    vectors_of,
)
from lsmkv._engine.storage.hfile.layout import DataBlock, Wide, unpack_stamps
from lsmkv._engine.system.memo import Memo
from lsmkv._model import LATEST

# What CPython spends beyond the bytes themselves.
_BLOCK_OVERHEAD: Final = 600
ROW_OVERHEAD: Final = 100  # a key and an entry, and their slots
_RECORD_OVERHEAD: Final = 110
_VALUE_OVERHEAD: Final = 50

_NOT_DECODED: Final[Values] = {}
_FEW_HITS: Final = 16  # up to this many rows are quicker to decode singly than with their block

_decode_shape: Final[Callable[[bytes], Shape]] = msgpack.Decoder(Shape).decode
_from_bytes: Final = int.from_bytes
_shapes: Final[Memo[bytes, Shape]] = Memo()


def decode_shape(encoded: bytes) -> Shape:
    if (shape := _shapes.get(encoded)) is None:
        new = _decode_shape(encoded)
        shape = shape_of(new.columns, new.kind, new.ttl)
        _shapes.remember(encoded, shape, memory_of(new.columns))
    return shape


class Block(DataBlock, gc=False):
    """Threads may decode the same part at once. They get equal results, and one of them stays."""

    offset: int = 0
    stored_size: int = 0
    seq: int = 0
    shape: Shape | None = None  # that of all its rows, if each is one record and they agree
    size: int = 0
    used: bool = False
    kept: Any = ()  # what `decode` gives for all its rows, once `remember` has been asked for it
    decoded: Any = ()  # its rows as dicts: a list with gaps, and once it has none, a tuple
    columns: dict[bytes, Vector] = field(default_factory=dict)

    @property
    def is_plain(self) -> bool:
        """Each row is one put with no TTL of its own."""
        return self.only_puts and not self.extra and self.expires == LATEST

    def between(self, low: bytes, high: bytes) -> tuple[int, int]:
        """Where the rows with `low <= row < high` start and stop."""
        rows = self.rows
        start = 0 if rows[0] >= low else bisect_left(rows, low)
        return start, len(rows) if rows[-1] < high else bisect_left(rows, high, start)

    def entry(self, at: int) -> Record | Layered | Wide:
        entry = self.entries[at]
        if not isinstance(entry, bytes):
            return entry
        stamp = _from_bytes(self.stamps[at :: len(self.rows)], "little")
        if self.shapes is None:
            return format1.record(entry, stamp, self.seq)
        shape = self.shape or decode_shape(self.shapes[self.shape_ids[at] if self.shape_ids else 0])
        return Record(shape, entry, stamp, self.seq)

    def decode(self, start: int = 0, stop: int | None = None) -> Sequence[Record | Layered | Wide]:
        """`entry` for a stretch of rows."""
        if self.kept:
            return self.kept[start:stop]  # type: ignore[no-any-return]
        entries: Any = self.entries[start:stop]
        seq = self.seq
        stamps = unpack_stamps(self.stamps, self.oldest, self.newest)[start:stop]
        if self.shapes is None:
            return [
                format1.record(entry, stamp, seq) if type(entry) is bytes else entry
                for entry, stamp in zip(entries, stamps)
            ]
        shapes: Any = repeat(self.shape)
        if self.shape is None:
            known: list[Any] = [*map(decode_shape, self.shapes), None]
            shapes = map(known.__getitem__, self.shape_ids[start:stop] or repeat(0))
        if not self.extra:
            return list(map(Record, shapes, entries, stamps, repeat(seq)))
        return [
            Record(shape, entry, stamp, seq) if type(entry) is bytes else entry
            for shape, entry, stamp in zip(shapes, entries, stamps)
        ]

    def lazily(self, start: int, stop: int) -> Entries:
        """`decode`, put off if the rows have one shape."""
        if self.kept or self.shape is None:
            return self.decode(start, stop)  # type: ignore[return-value]
        values: Any = self.entries[start:stop]
        return LazyRecords(values, partial(self.decode, start, stop))

    def vectors(
        self, columns: Sequence[bytes], start: int, stop: int, entries: Entries = ()
    ) -> list[Vector]:
        """`entries` are those of the stretch, if the caller has already decoded them."""
        vectors = []
        for column in columns:
            if (vector := self.columns.get(column)) is None:
                return vectors_of(entries or self.lazily(start, stop), self.shape, columns)
            vectors.append(vector[start:stop])
        return vectors

    def passing(self, column: bytes, probe: Probe, start: int, stop: int) -> list[int]:
        """The positions of the rows whose stored value may pass.

        Only a record that has a value's bytes somewhere can hold it, so few need to be decoded.
        """
        if probe.equals is not None and not self.extra:
            encoded: Any = self.entries[start:stop]
            found = map(bytes.count, encoded, repeat(encode(probe.equals)))
            if len(hits := list(compress(count(start), found))) <= _FEW_HITS:
                records: Any = zip(hits, map(self.entry, hits))
                return [at for at, own in records if own.as_dict().get(column) == probe.equals]
        (vector,) = self.vectors([column], start, stop)
        return [start + at for at in probe.passing(vector)]

    def remember_decoded(self, start: int, stop: int) -> int:
        """For rows that are not contested. Returns the memory that it took."""
        size = 0 if self.decoded else 8 * len(self.rows)
        decoded = list(self.decoded) or [_NOT_DECODED] * len(self.rows)
        missing = list(compress(count(start), map(not_, decoded[start:stop])))
        entries: Any = picker(missing)(self.kept)
        dicts = [entry.decode(entry.values) for entry in entries]
        deque(map(decoded.__setitem__, missing, dicts), 0)
        self.decoded = tuple(decoded) if all(decoded) else decoded
        objects = sum(map(len, dicts)) * (2 if self.extra else 1)
        size += sum(map(len, map(values_of, entries))) + objects * _VALUE_OVERHEAD
        return size + sum(map(getsizeof, dicts))

    def remember(self, entries: bool, columns: Sequence[bytes]) -> int:
        """Keep all the rows' entries, and these columns' vectors. Returns the memory it took."""
        size = 0
        if entries and not self.kept:
            self.kept = tuple(self.decode())
            size += len(self.rows) * _RECORD_OVERHEAD
            if self.shape is None:
                shapes = {each.shape for each in self.kept if type(each) is Record}
                size += sum(map(Shape.charge, shapes))
            if self.shapes is None:  # their values were encoded anew
                size += sum(map(len, self.entries))
        for column in columns:
            if column not in self.columns:
                missing = [each for each in columns if each not in self.columns]
                for name, vector in zip(missing, self.vectors(missing, 0, len(self.rows))):
                    self.columns[name] = vector
                    size += len(vector) * _VALUE_OVERHEAD + sum(map(len, filter(None, vector)))
        return size


_decode_block: Final[Callable[[Any], Block]] = msgpack.Decoder(Block).decode


def decode_block(data: bytearray | memoryview) -> Block:
    block = _decode_block(data)
    block.size = _BLOCK_OVERHEAD + len(data) + (len(block.rows) + block.extra) * ROW_OVERHEAD
    if block.shape_ids:
        block.size += len(block.shapes or ()) * _VALUE_OVERHEAD
    elif block.shapes and not block.extra:
        block.shape = decode_shape(block.shapes[0])
    return block
