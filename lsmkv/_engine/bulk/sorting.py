"""Sorts any number of writes by row in bounded memory. Those of one row keep their order.

Writes gather until they fill the memory, and are then sorted and set aside as a *run*: a file that
only this load reads, and that no manifest names.

    | header | size: u32 | block | size: u32 | block | ...
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from operator import itemgetter
from typing import Any, Final, NamedTuple

from msgspec import Struct, msgpack

from lsmkv._engine.mvcc.cells import Shape, encode
from lsmkv._engine.storage.batch import picker
from lsmkv._engine.storage.hfile import codec
from lsmkv._engine.storage.hfile.block import decode_shape
from lsmkv._engine.system.folder import HEADER_SIZE, Appender, Folder

# What CPython spends beyond the bytes themselves.
_ROW_OVERHEAD: Final = 130
_RECORD_OVERHEAD: Final = 60
_NAME_OVERHEAD: Final = 60
_PIECES: Final = 128  # this many fill the memory, so about as many runs are merged at once

_decode: Final[Callable[[Any], Any]] = msgpack.Decoder().decode


class Writes(Struct, gc=False):
    """Writes side by side in lists. Where one has no record for a family, its shape is None."""

    rows: list[bytes] = []
    timestamps: list[int | None] = []
    shapes: dict[bytes, list[Shape | None]] = {}  # by the family's name
    values: dict[bytes, list[bytes]] = {}

    def extend(self, other: "Writes") -> None:
        for name in other.shapes:
            if name not in self.shapes:
                self.shapes[name] = [None] * len(self.rows)
                self.values[name] = [b""] * len(self.rows)
        for name in self.shapes:
            self.shapes[name] += other.shapes.get(name) or [None] * len(other.rows)
            self.values[name] += other.values.get(name) or [b""] * len(other.rows)
        self.rows += other.rows
        self.timestamps += other.timestamps

    def take(self, pick: Callable[[Any], Any]) -> "Writes":
        shapes = {name: pick(each) for name, each in self.shapes.items()}
        values = {name: pick(each) for name, each in self.values.items()}
        return Writes(pick(self.rows), pick(self.timestamps), shapes, values)

    def between(self, start: int, stop: int | None = None) -> "Writes":
        return self.take(itemgetter(slice(start, stop)))

    def order(self) -> list[int]:
        return sorted(range(len(self.rows)), key=self.rows.__getitem__)

    def memory(self) -> int:
        size = sum(map(len, self.rows)) + _ROW_OVERHEAD * len(self.rows)
        for name, values in self.values.items():
            size += sum(map(len, values)) + _RECORD_OVERHEAD * len(values)
            for shape in filter(None, set(self.shapes[name])):
                size += sum(map(len, shape.columns)) + _NAME_OVERHEAD * len(shape.columns)
        return size


def joined(parts: Iterable[Writes]) -> Writes:
    whole = Writes()
    for part in parts:
        whole.extend(part)
    return whole


class _Run(NamedTuple):
    name: str
    size: int
    largest: int  # the memory that its largest piece takes


class Sorter:
    def __init__(
        self,
        folder: Folder,
        memory: int,
        create: Callable[[], Appender],
        checkpoint: Callable[[], object],
    ) -> None:
        """`create` makes a run's file, and `checkpoint` may raise to abandon the work."""
        self._folder, self._memory = folder, memory
        self._create, self._checkpoint = create, checkpoint
        self._piece = max(memory // _PIECES, 4096)
        self._held, self._size = Writes(), 0
        self._runs: list[_Run] = []

    def add(self, writes: Writes) -> None:
        if self._size > self._memory:
            self._spill()
        self._held.extend(writes)
        self._size += writes.memory()

    def sorted(self) -> Iterator[Writes]:
        """All that was added, a piece at a time. A row's writes may go on in the next piece."""
        if not self._runs:
            return self._sorted_held()
        while len(groups := self._groups()) > 1:
            self._runs = list(map(self._merged_run, groups))
        return self._merge([*map(self._read, self._runs), self._sorted_held()])

    def _spill(self) -> None:
        self._runs.append(self._write(self._sorted_held()))
        self._held, self._size = Writes(), 0

    def _sorted_held(self) -> Iterator[Writes]:
        held, order = self._held, self._held.order()
        step = 1 + len(order) * self._piece * 3 // (4 * self._size + 1)
        for start in range(0, len(order), step):
            self._checkpoint()
            yield held.take(picker(order[start : start + step]))

    def _groups(self) -> list[list[_Run]]:
        """Neighbouring runs, as many as there is memory for a piece of each."""
        groups: list[list[_Run]] = [[]]
        size = 0
        for run in self._runs:
            if len(groups[-1]) >= 2 and size + run.largest > self._memory // 2:
                groups.append([])
                size = 0
            groups[-1].append(run)
            size += run.largest
        return groups

    def _merged_run(self, runs: list[_Run]) -> _Run:
        if len(runs) == 1:
            return runs[0]
        merged = self._write(self._merge(list(map(self._read, runs))))
        for run in runs:
            self._folder.delete(run.name)
        return merged

    def _merge(self, sources: Sequence[Iterator[Writes]]) -> Iterator[Writes]:
        """Each run is cut at a common row, and the parts before it are joined by one sort."""
        heads = {at: head for at, source in enumerate(sources) if (head := next(source, None))}
        while heads:
            self._checkpoint()
            edge, parts = min([head.rows[-1] for head in heads.values()]), []
            find = bisect_right
            for at, head in list(heads.items()):
                cut = find(head.rows, edge)
                if cut == len(head.rows):
                    parts.append(head)
                    find = bisect_left  # it may have more of that row, and later runs must wait
                    if following := next(sources[at], None):
                        heads[at] = following
                    else:
                        del heads[at]
                elif cut:
                    parts.append(head.between(0, cut))
                    heads[at] = head.between(cut)
            whole = joined(parts)
            yield whole.take(picker(whole.order())) if len(parts) > 1 else whole

    def _write(self, pieces: Iterable[Writes]) -> _Run:
        file = self._create()
        largest = max(self._append(file, piece) for piece in pieces)
        return _Run(file.name, file.size, largest)

    def _append(self, file: Appender, writes: Writes) -> int:
        """In blocks of a bounded size. Returns the memory that the largest takes."""
        size, half = writes.memory(), len(writes.rows) // 2
        if size > self._piece and half:
            halves = writes.between(0, half), writes.between(half)
            return max(self._append(file, each) for each in halves)
        families = {}
        for name, shapes in writes.shapes.items():
            ids = dict(zip(dict.fromkeys(shapes), count()))
            known = [shape and encode(shape) for shape in ids]
            families[name] = known, list(map(ids.__getitem__, shapes))
        block = codec.pack(encode((writes.rows, writes.timestamps, families, writes.values)), 0)
        file.append(len(block).to_bytes(4, "little") + block)
        return size

    def _read(self, run: _Run) -> Iterator[Writes]:
        offset = HEADER_SIZE
        while offset < run.size:
            size = int.from_bytes(self._folder.read(run.name, offset, 4), "little")
            yield self._block(run.name, offset + 4, size)
            offset += 4 + size

    def _block(self, name: str, offset: int, size: int) -> Writes:
        try:
            data = codec.unpack(self._folder.read(name, offset, size))
        except ValueError as error:
            raise self._folder.damage(name, offset, f"a block {error}") from error
        rows, timestamps, families, values = _decode(data)
        shapes = {}
        for family, (encoded, ids) in families.items():
            known = [each and decode_shape(each) for each in encoded]
            shapes[family] = list(map(known.__getitem__, ids))
        return Writes(rows, timestamps, shapes, values)
