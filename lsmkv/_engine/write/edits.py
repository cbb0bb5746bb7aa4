"""Turns writes into the edits of a log record: which stores, which timestamps, which values.

Everything here runs under the write lock, so what it reads cannot change before it is written.
All that can refuse a write comes before the first byte goes to a MOB file.
"""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from lsmkv._arguments import cell_value, family_of, show
from lsmkv._engine.index.writes import index_edits
from lsmkv._engine.mvcc import visibility
from lsmkv._engine.mvcc.cells import (
    CODE_OF,
    DELETE,
    PUT,
    Fragment,
    Record,
    Version,
    encode,
)
from lsmkv._engine.read.scanner import Scanner
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.store import Family
from lsmkv._engine.storage.wal import Edit
from lsmkv._engine.write.mob_writer import store_value
from lsmkv._engine.write.plans import Encoded, Write, plan_of
from lsmkv._engine.write.stamps import stamp_row, stamped
from lsmkv._model import LATEST, Cell, CellType, Check, FilterCheck, Mutation, Query
from lsmkv._schema import no_such_family


def write_of(view: TableView, mutation: Mutation) -> Write:
    kind = CODE_OF[mutation.type]
    plan = plan_of(view, tuple(mutation.cells), kind, mutation.ttl_ms or 0)
    if kind != PUT:
        return plan.markers(mutation.row, mutation.timestamp)
    return plan.put(mutation.row, mutation.cells, mutation.timestamp)


def replan(view: TableView, write: Write) -> None:
    """Writes are prepared before the lock is taken, and the table may be altered meanwhile."""
    old = write.plan
    write.plan = plan_of(view, old.names, old.kind, old.ttl)
    if old.kind != PUT:
        write.values = write.plan.blank


def edits_of(engine: Engine, view: TableView, writes: Sequence[Write]) -> list[Edit]:
    """For writes whose plans are current."""
    edits: list[Edit] = []
    clock = engine.clock
    base = 0  # the clock's stamp, read once for the whole batch
    earlier = None
    ahead: dict[bytes, int] = {}
    for write in writes:
        plan = write.plan
        if plan.kind == DELETE:
            if write.timestamp is None:
                base = base or clock.stamp()
            earlier = earlier or _Earlier(engine, edits)
            stamp = _version_stamp(engine, view, write, base, earlier, ahead)
        elif write.timestamp is not None:
            stamp = write.timestamp * 2
        else:
            stamp = base = base or clock.stamp()
            if (write.at_least or plan.keeps_deleted or clock.stepped_back) or (
                (plan.versioned or clock.recent)
                and not clock.stamp_new_rows(view.meta.id, write.rows, plan.versioned)
            ):
                for stamp, stretch in stamped(clock, base, view, write, ahead):
                    edits.append(_edit(engine, view, stretch, stamp))
                continue
        edits.append(_edit(engine, view, write, stamp))
    if view.indexes:
        edits += index_edits(view, _puts(view, writes))
    return edits


def _edit(engine: Engine, view: TableView, write: Write, stamp: int) -> Edit:
    records: Any = write.values
    if not write.large:
        return Edit(write.plan.shapes, stamp, write.rows, records)
    edit = Edit(write.plan.shapes, stamp, write.rows, ())
    parts = zip(write.plan.parts, records)
    edit.values = [_placed(engine, view, part.family, own, edit) for part, own in parts]
    return edit


def _placed(
    engine: Engine, view: TableView, family: Family, records: list[Encoded], edit: Edit
) -> list[bytes]:
    """The records encoded, with their large values in MOB files. The edit learns if any is."""
    threshold = family.schema.mob_threshold if family.schema.is_mob else LATEST
    placed = []
    for record in records:
        if isinstance(record, bytes):
            placed.append(record)
            continue
        values = [store_value(engine, view, family, v) if len(v) > threshold else v for v in record]
        edit.has_refs = edit.has_refs or tuple in map(type, values)
        placed.append(encode(values))
    return placed


def _puts(view: TableView, writes: Sequence[Write]) -> list[tuple[bytes, dict[bytes, bytes]]]:
    """The rows that are put with any indexed column."""
    indexed = {column for index in view.indexes for column in index.columns}
    return [
        put
        for write in writes
        if write.plan.kind == PUT
        and any(not indexed.isdisjoint(part.shape.columns) for part in write.plan.parts)
        for put in write.cells()
    ]


# Writes that depend on what is stored


class _Earlier:
    """The records that a batch has made so far, which its later writes must see."""

    def __init__(self, engine: Engine, edits: list[Edit]) -> None:
        self._edits, self._done, self._seq = edits, 0, engine.seq
        self._records: dict[tuple[int, bytes], list[Fragment]] = {}

    def of(self, family: Family, row: bytes) -> list[Fragment]:
        for edit in self._edits[self._done :]:
            for id_, shape, records in edit.by_family():
                for key, values, seq in zip(edit.rows, records, count(self._seq + 1)):
                    record = Record(shape, values, edit.stamp, seq)
                    self._records.setdefault((id_, key), []).append(record)
            self._seq += len(edit.rows)
        self._done = len(self._edits)
        return self._records.get((family.id, row), [])[::-1]


def _version_stamp(
    engine: Engine,
    view: TableView,
    write: Write,
    base: int,
    earlier: _Earlier,
    ahead: dict[bytes, int],
) -> int:
    """A marker for an assigned version counts as assigned, so that a later put is not hidden."""
    (row,), (part,), timestamp = write.rows, write.plan.parts, write.timestamp
    if timestamp is not None and timestamp < engine.clock.time:
        return timestamp * 2
    target = _newest(engine, view, row, part.shape.columns[0], earlier.of(part.family, row))
    if timestamp is not None:
        return target.stamp if target and target.timestamp == timestamp else timestamp * 2
    return target.stamp if target else stamp_row(engine.clock, base, view, write, row, ahead)


def passes(engine: Engine, view: TableView, check: Check, writes: Sequence[Write]) -> bool:
    if isinstance(check, FilterCheck):
        scanner = Scanner(engine, view, engine.seq, Query(filter=check.filter))
        return bool(scanner.get([check.row], load=False)[0])
    checked = _newest(engine, view, check.row, check.column)
    for write in writes:
        if checked and write.plan.kind == PUT:  # as in HBase, it must not land below that cell
            write.at_least = checked.timestamp
    return check.passes(_value(view, check.column, checked))


def updates(
    engine: Engine,
    view: TableView,
    row: bytes,
    changes: Mapping[bytes, int | bytes],
    ttl: int | None,
) -> tuple[list[Edit], list[Cell]]:
    """Increments and appends. Each keeps the old cell's TTL unless it is given one."""
    writes, values = [], []
    for column in changes if len(changes) == 1 else sorted(changes, key=lambda c: c.split(b":", 1)):
        old = _newest(engine, view, row, column)
        values.append(value := _changed(column, _value(view, column, old), changes[column]))
        plan = plan_of(view, (column,), PUT, ttl or (old.ttl if old else 0))
        writes.append(write := plan.put(row, {column: value}, None))
        # An assigned timestamp may be shared, since the later write wins. One that the caller
        # chose gets HBase's rule: one higher.
        if old and (lowest := old.timestamp + 1 - old.assigned) > engine.clock.time:
            write.at_least = min(lowest, LATEST - 1)
    edits, cells = edits_of(engine, view, writes), []
    for write, value, edit in zip(writes, values, edits):
        plan, timestamp = write.plan, edit.stamp >> 1
        cells.append(
            Cell(row, plan.columns[0], timestamp, value, CellType.PUT, plan.ttl / 1000 or None)
        )
    return edits, cells


def _newest(
    engine: Engine, view: TableView, row: bytes, column: bytes, earlier: Sequence[Fragment] = ()
) -> Version | None:
    """The visible cell."""
    if (family := view.families.get(family_of(column))) is None:
        raise no_such_family(view.meta.name, family_of(column), view.meta.families)
    window = visibility.window_of(family.schema, engine.clock.now(), LATEST)
    store = view.region_of(row).stores[family.position]
    found = (
        [*earlier, *store.find(row, window)] if earlier else store.find_column(row, column, window)
    )
    return visibility.newest_cell(found, column, window) if found else None


def _value(view: TableView, column: bytes, cell: Version | None) -> bytes | None:
    if cell is None:
        return None
    if isinstance(cell.value, bytes):
        return cell.value
    return mob.load(view.mobs[cell.value[0]], cell.value, view.families[family_of(column)].counters)


def _changed(column: bytes, old: bytes | None, change: int | bytes) -> bytes:
    if isinstance(change, bytes):
        return cell_value((old or b"") + change, column)
    if old is not None and len(old) != 8:
        raise ValueError(
            f"column {show(column)} is not a counter: its value is {len(old)} bytes wide, not 8"
        )
    return ((int.from_bytes(old or b"") + change) % 2**64).to_bytes(8)
