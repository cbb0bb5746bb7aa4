"""A data block in memory. It decodes no more than reads ask of it, and remembers what it has.

On disk a block is row-major: each row's values are one encoded record. While it is cached it can
gain a *vector* of each column that reads name or test, and a ready dict for each row.
"""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import compress, count, repeat
from operator import contains, not_
from sys import getsizeof
from typing import Any, Final

from msgspec import msgpack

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
from lsmkv._engine.storage.batch import Probe, Vector, picker, values_of, vectors_of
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


class Block:
    """Threads may decode the same part at once. They get equal results, and one of them stays."""

    __slots__ = (
        "_vectors",
        "data",
        "decoded",
        "entries",
        "offset",
        "rows",
        "seq",
        "shape",
        "size",
        "stored_size",
        "used",
    )

    def __init__(self, data: DataBlock, offset: int, seq: int, raw_size: int) -> None:
        self.data = data
        self.rows = data.rows
        self.offset = offset
        self.seq = seq
        # The shape of all its rows, if each is one record and they agree.
        alike = data.shapes and not (data.shape_ids or data.extra)
        self.shape = decode_shape(data.shapes[0]) if alike else None  # type: ignore[index]
        self.size = _BLOCK_OVERHEAD + raw_size + (len(data.rows) + data.extra) * ROW_OVERHEAD
        self.size += len(data.shapes or ()) * _VALUE_OVERHEAD
        self.stored_size = 0
        self.used = False
        self.entries: tuple[Record | Layered | Wide, ...] = ()
        self.decoded: list[Values] = []  # empty until any row is; see `remember_decoded`
        self._vectors: dict[bytes, Vector] = {}

    @property
    def is_plain(self) -> bool:
        """Each row is one put with no TTL of its own."""
        return self.data.only_puts and not self.data.extra and self.data.expires == LATEST

    def entry(self, at: int) -> Record | Layered | Wide:
        data = self.data
        entry = data.entries[at]
        if not isinstance(entry, bytes):
            return entry
        stamp = _from_bytes(data.stamps[at :: len(data.rows)], "little")
        if data.shapes is None:
            return format1.record(entry, stamp, self.seq)
        shape = self.shape or decode_shape(data.shapes[data.shape_ids[at] if data.shape_ids else 0])
        return Record(shape, entry, stamp, self.seq)

    def decode(self, start: int = 0, stop: int | None = None) -> Sequence[Record | Layered | Wide]:
        """`entry` for a stretch of rows."""
        if self.entries:
            return self.entries[start:stop]
        data, seq = self.data, self.seq
        entries: Any = data.entries[start:stop]
        stamps = unpack_stamps(data.stamps, data.oldest, data.newest)[start:stop]
        if data.shapes is None:
            return [
                format1.record(entry, stamp, seq) if type(entry) is bytes else entry
                for entry, stamp in zip(entries, stamps)
            ]
        shapes: Any = repeat(self.shape)
        if self.shape is None:
            known: list[Any] = [*map(decode_shape, data.shapes), None]
            shapes = map(known.__getitem__, data.shape_ids[start:stop] or repeat(0))
        if not data.extra:
            return list(map(Record, shapes, entries, stamps, repeat(seq)))
        return [
            Record(shape, entry, stamp, seq) if type(entry) is bytes else entry
            for shape, entry, stamp in zip(shapes, entries, stamps)
        ]

    def vectors(self, columns: Sequence[bytes], start: int, stop: int) -> list[Vector]:
        try:
            return [self._vectors[column][start:stop] for column in columns]
        except KeyError:
            return vectors_of(self.decode(start, stop), self.shape, columns)

    def passing(self, column: bytes, probe: Probe, start: int, stop: int) -> list[bytes]:
        """The rows whose stored value may pass.

        Only a record that has a value's bytes somewhere can hold it, so few need to be decoded.
        """
        if probe.equals is not None and not self.data.extra:
            encoded: Any = self.data.entries[start:stop]
            found = map(contains, encoded, repeat(encode(probe.equals)))
            if len(hits := list(compress(count(start), found))) <= _FEW_HITS:
                records: Any = map(self.entry, hits)
                values = (record.as_dict().get(column) for record in records)
                return [self.rows[at] for at, own in zip(hits, values) if own == probe.equals]
        (vector,) = self.vectors([column], start, stop)
        return [self.rows[start + at] for at in probe.passing(vector)]

    def remember_decoded(self, start: int, stop: int) -> int:
        """For rows that are not contested. Returns the memory that it took."""
        size = 0 if self.decoded else 8 * len(self.rows)
        self.decoded = decoded = self.decoded or [_NOT_DECODED] * len(self.rows)
        missing = list(compress(count(start), map(not_, decoded[start:stop])))
        entries: Any = picker(missing)(self.entries)
        dicts = [entry.decode(entry.values) for entry in entries]
        deque(map(decoded.__setitem__, missing, dicts), 0)
        objects = sum(map(len, dicts)) * (2 if self.data.extra else 1)
        size += sum(map(len, map(values_of, entries))) + objects * _VALUE_OVERHEAD
        return size + sum(map(getsizeof, dicts))

    def remember(self, entries: bool, columns: Sequence[bytes]) -> int:
        """Keep all the rows' entries, and these columns' vectors. Returns the memory it took."""
        size = 0
        if entries and not self.entries:
            self.entries = tuple(self.decode())
            size += len(self.rows) * _RECORD_OVERHEAD
            if self.shape is None:
                shapes = {each.shape for each in self.entries if type(each) is Record}
                size += sum(map(Shape.charge, shapes))
            if self.data.shapes is None:  # their values were encoded anew
                size += sum(map(len, self.data.entries))
        for column in columns:
            if column not in self._vectors:
                missing = [each for each in columns if each not in self._vectors]
                for name, vector in zip(missing, vectors_of(self.decode(), self.shape, missing)):
                    self._vectors[name] = vector
                    size += len(vector) * _VALUE_OVERHEAD + sum(map(len, filter(None, vector)))
        return size
