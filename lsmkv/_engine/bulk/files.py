"""Turns a load's sorted writes into store files, one for each store that it touches.

All the cells of a file share its sequence number, so where a row is written more than once, the
order of its writes is settled here. A row that outgrows the memory goes on in a further *layer*:
a new file with the next sequence number.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import compress, count, islice, repeat
from operator import eq
from typing import Any, NamedTuple

from lsmkv._engine.bulk.sorting import Writes, joined
from lsmkv._engine.mvcc.cells import PUT, Record, Version, decode_tuple
from lsmkv._engine.mvcc.clock import Clock
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.hfile import HFileWriter
from lsmkv._engine.storage.hfile.writer import Stored
from lsmkv._engine.storage.manifest import FileMeta
from lsmkv._engine.system.folder import Appender
from lsmkv._engine.write.stamps import last_assigned


class Written(NamedTuple):
    family: bytes
    layer: int
    file: FileMeta


class FileWriter:
    """Writes without a timestamp get `time`, and the later ones of a row what a batch would."""

    def __init__(
        self,
        view: TableView,
        create: Callable[[], Appender],
        *,
        seq: int,
        time: int,
        with_refs: set[bytes],
        stepped_back: bool,
    ) -> None:
        """`with_refs` names the families that have MOB values. See `Clock` for `stepped_back`."""
        self.view, self.time = view, time
        self.written: list[Written] = []
        self.layers = 1
        self.clock = Clock(lambda: time)
        self._base = self.clock.stamp()
        self._create, self._seq = create, seq
        self._with_refs, self._stepped_back = with_refs, stepped_back
        self._writers: dict[bytes, HFileWriter] = {}
        self._region = view.regions[0]

    def write(self, pieces: Iterable[Writes], memory: int) -> None:
        """The last row of each piece is held back, since the next piece may have more of it."""
        held: list[Writes] = []
        size = 0
        for piece in pieces:
            cut = bisect_left(piece.rows, piece.rows[-1])
            if cut or (held and held[0].rows[0] != piece.rows[0]):
                self._add(joined([*held, piece.between(0, cut)]))
                held, size = [], 0
            elif size > memory:
                self._add(joined(held))
                self._finish()
                held, size, self.layers = [], 0, self.layers + 1
            held.append(piece.between(cut))
            size += held[-1].memory()
        self._add(joined(held))
        self._finish()

    def _add(self, writes: Writes) -> None:
        rows, start = writes.rows, 0
        while start < len(rows):
            if (region := self.view.region_of(rows[start])) is not self._region:
                self._finish()
                self._region = region
            stop = bisect_left(rows, region.stop) if region.stop else len(rows)
            self._add_to_region(
                writes if stop - start == len(rows) else writes.between(start, stop)
            )
            start = stop

    def _add_to_region(self, writes: Writes) -> None:
        rows = writes.rows
        repeats = _repeats(rows)
        stamps = self._stamps(writes, repeats)
        for name, shapes in writes.shapes.items():
            if not any(shapes):
                continue
            writer, values = self._writer(name), writes.values[name]
            if max(map(len, values)) > writer.max_inline:
                large = (at for at, each in enumerate(values) if len(each) > writer.max_inline)
                spans = {rows[at]: range(at, at + 1) for at in large} | repeats
            elif repeats or not all(shapes):
                spans = repeats
            else:
                writer.add_records(rows, values, stamps, shapes)
                continue
            records: list[Any] = list(map(Record, shapes, values, stamps, repeat(self._seq)))  # type: ignore[arg-type]
            kept = list(map(bool, shapes))
            for span in sorted(spans.values(), key=lambda span: span.start):
                row = self._settled(name, writer, [records[at] for at in span if shapes[at]])
                records[span.start] = row
                kept[span.start : span.stop] = [row is not None] + [False] * (len(span) - 1)
            writer.add(list(compress(rows, kept)), list(compress(records, kept)))

    def _stamps(self, writes: Writes, repeats: dict[bytes, range]) -> list[int]:
        rows, timestamps, base, clock = writes.rows, writes.timestamps, self._base, self.clock
        if not (assigned := timestamps.count(None)) or assigned < len(rows):
            stamps = [base if each is None else 2 * each for each in timestamps]
        else:
            stamps = [base] * len(rows)
        families = [f for f in self.view.families.values() if f.name in writes.shapes]
        versioned = [(f, writes.shapes[f.name]) for f in families if f.versioned]
        if not assigned or not (versioned or self._stepped_back):
            return stamps
        spans = {rows[0]: range(1), rows[-1]: range(len(rows) - 1, len(rows))}
        if self._stepped_back:
            spans = {row: range(at, at + 1) for at, row in enumerate(rows)}
        for row, span in sorted((spans | repeats).items()):
            if (0, row) not in clock.recent:  # or it began in the last layer
                clock.recent.clear()
            last = last_assigned(self.view, row, self.time) if self._stepped_back else -1
            first = max(base, clock.assign(last + bool(versioned)))
            for at in (at for at in span if timestamps[at] is None):
                columns: list[bytes] = []
                at_least = 0
                for family, shapes in versioned:
                    if (shape := shapes[at]) and shape.kind == PUT:
                        columns += shape.columns
                    elif shape and family.schema.keep_deleted_cells:
                        at_least = clock.previous(0, row) + 1
                stamps[at] = clock.stamp_row(first, 0, row, frozenset(columns), at_least)
        return stamps

    def _settled(self, name: bytes, writer: HFileWriter, records: list[Record]) -> Stored | None:
        """One row's records, oldest first, less the cells that later ones replace or delete."""
        if len(records) == 1 and len(records[0].values) <= writer.max_inline:
            return records[0]
        keeps_deleted = self.view.families[name].schema.keep_deleted_cells
        columns: defaultdict[bytes, dict[tuple[int, int], Version]] = defaultdict(dict)
        for record in records:
            (timestamp, assigned), shape = divmod(record.stamp, 2), record.shape
            for column, value in zip(shape.columns, decode_tuple(record.values)):
                cells = columns[column]
                if shape.kind != PUT:
                    for at, kind in list(cells):
                        if kind == PUT and (at == timestamp if keeps_deleted else at <= timestamp):
                            del cells[at, kind]
                cells[timestamp, shape.kind] = Version(
                    timestamp, shape.kind, self._seq, assigned, shape.ttl, value
                )
        return writer.pack((c, sorted(columns[c].values(), reverse=True)) for c in sorted(columns))

    def _writer(self, name: bytes) -> HFileWriter:
        if name not in self._writers:
            schema, seq = self.view.families[name].schema, self._seq + self.layers - 1
            self._writers[name] = HFileWriter(self._create(), schema, seq, name in self._with_refs)
        return self._writers[name]

    def _finish(self) -> None:
        for name, writer in self._writers.items():
            if file := writer.finish(self.view.meta.name, name.decode(), self.time):
                self.written.append(Written(name, self.layers - 1, file))
        self._writers = {}


def _repeats(rows: list[bytes]) -> dict[bytes, range]:
    """The rows that come more than once, and where."""
    spans: dict[bytes, range] = {}
    later: Iterator[int] = compress(count(1), map(eq, rows, islice(rows, 1, None)))
    for at in later:
        span = spans.get(rows[at])
        spans[rows[at]] = range(span.start if span else at - 1, at + 1)
    return spans
