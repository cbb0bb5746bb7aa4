"""Turns what a caller asked for into log edits: which stores, which timestamps, which values.

Everything here runs under the write lock, so what it reads cannot change before it is written.
All that can refuse the write comes before the first byte goes to a MOB file.
"""

from collections.abc import Mapping, Sequence

from lsmkv._arguments import cell_value, family_of, show
from lsmkv._engine.index.writes import index_edits
from lsmkv._engine.mvcc.cells import (
    CODE_OF,
    DELETE,
    FAMILY,
    PUT,
    Values,
    Version,
    encode,
)
from lsmkv._engine.mvcc.clock import MAX_LEAD
from lsmkv._engine.read.scanner import Scanner
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.memstore import MemStore
from lsmkv._engine.storage.store import Family
from lsmkv._engine.storage.wal import Edit
from lsmkv._engine.write.mob_writer import store_value
from lsmkv._model import LATEST, Cell, CellType, Check, FilterCheck, Mutation, Query, Row
from lsmkv._schema import no_such_family


class EditBuilder:
    """Builds the edits of one log record."""

    def __init__(self, engine: Engine, slot: TableSlot, view: TableView) -> None:
        self._engine = engine
        self._slot = slot
        self._view = view
        self._base = 0  # the clock's stamp, read once for the whole batch
        self._edits: list[Edit] = []
        self._pending: dict[int, MemStore] = {}  # the first `_indexed` edits, by family id
        self._indexed = 0
        self._puts: list[tuple[bytes, Row]] = []  # if the table has an index

    def for_mutations(
        self, mutations: Sequence[Mutation], check: Check | None
    ) -> tuple[list[Edit], bool]:
        divided = [self._by_family(mutation) for mutation in mutations]
        checked = None
        if isinstance(check, FilterCheck):
            if not self._scanner(Query(filter=check.filter)).get([check.row], load=False)[0]:
                return [], False
        elif check is not None:
            checked = self._newest(check.row, check.column)
            if not check.passes(checked and self._value(check.column, checked)):
                return [], False
        for mutation, parts in zip(mutations, divided):
            row, kind = mutation.row, CODE_OF[mutation.type]
            if kind == DELETE:
                self._delete_versions(row, parts, mutation.timestamp)
                continue
            if mutation.timestamp is not None:
                stamp = mutation.timestamp * 2
            else:
                # As in HBase, a checked put must not land below the cell that it checked.
                floor = checked[0] if checked and kind == PUT else 0
                stamp = self._stamp(row, kind, parts, floor)
            for family, cells in parts:
                self._add(family, row, kind, stamp, mutation.ttl_ms or 0, cells)
        return self._with_entries(), True

    def for_update(
        self, row: bytes, changes: Mapping[bytes, int | bytes], ttl: int | None
    ) -> tuple[list[Edit], list[Cell]]:
        """Increments and appends. Each keeps the old cell's TTL unless it is given one."""
        updates = []
        for column, change in sorted(changes.items(), key=lambda item: item[0].split(b":", 1)):
            old = self._newest(row, column)
            value = _changed(column, old and self._value(column, old), change)
            updates.append((column, old, value))
        cells = []
        for column, old, value in updates:
            family, keep = self._family(column), ttl or (old[4] if old else 0)
            # An assigned timestamp may be shared, since the later write wins. One that the caller
            # chose gets HBase's rule: one higher.
            floor = min(old[0] + 1 - old[3], LATEST - 1) if old else 0
            stamp = self._stamp(row, PUT, [(family, {column: value})], floor)
            self._add(family, row, PUT, stamp, keep, {column: value})
            cells.append(Cell(row, column, stamp >> 1, value, ttl=keep / 1000 if keep else None))
        return self._with_entries(), cells

    def _with_entries(self) -> list[Edit]:
        return self._edits + index_edits(self._view, self._puts) if self._puts else self._edits

    def _family(self, column: bytes) -> Family:
        family = self._view.families.get(family_of(column))
        if family is None:
            raise no_such_family(self._slot.name, family_of(column), self._view.meta.families)
        return family

    def _by_family(self, mutation: Mutation) -> list[tuple[Family, Row]]:
        cells = mutation.cells
        if mutation.type in (CellType.DELETE_FAMILY, CellType.DELETE_FAMILY_VERSION):
            families = map(self._family, cells) if cells else self._view.families.values()
            return [(family, {FAMILY: b""}) for family in families]
        parts: list[tuple[Family, Row]] = []
        prefix = b":"
        for column in sorted(cells):
            if not parts or not column.startswith(prefix):
                parts.append((self._family(column), {}))
                prefix = parts[-1][0].name + b":"
            parts[-1][1][column] = cells[column]
        return parts

    def _stamp(self, row: bytes, kind: int, parts: list[tuple[Family, Row]], floor: int = 0) -> int:
        clock = self._engine.clock
        self._base = self._base or clock.stamp()
        if floor > (self._base >> 1) + MAX_LEAD:  # the caller's own future, not the engine's
            return floor * 2
        versioned: list[bytes] = []
        for family, cells in parts:
            if kind == PUT and family.versioned:
                versioned += cells
            elif family.schema.keep_deleted_cells:  # what it deletes must stay readable before it
                floor = max(floor, clock.previous(self._slot.id, row) + 1)
        if not (versioned or floor or clock.recent):
            return self._base
        return clock.stamp_row(self._base, self._slot.id, row, versioned, floor)

    def _delete_versions(
        self, row: bytes, parts: list[tuple[Family, Row]], timestamp: int | None
    ) -> None:
        """A marker for an assigned version counts as assigned, so a later put is not hidden."""
        for family, cells in parts:
            for column in cells:
                if timestamp is None:
                    target = self._newest(row, column)
                    stamp = target[0] * 2 + target[3] if target else self._stamp(row, DELETE, [])
                else:
                    recent = timestamp >= self._engine.clock.time
                    target = self._newest(row, column) if recent else None
                    stamp = timestamp * 2 + (target[3] if target and target[0] == timestamp else 0)
                self._add(family, row, DELETE, stamp, 0, {column: b""})

    def _add(self, family: Family, row: bytes, kind: int, stamp: int, ttl: int, cells: Row) -> None:
        values: Values = dict(cells)
        has_refs = False
        if self._view.indexes and kind == PUT:
            self._puts.append((row, cells))
        if family.schema.is_mob:
            for column, value in cells.items():
                if len(value) > family.schema.mob_threshold:
                    values[column] = store_value(self._engine, self._view, family, value)
                    has_refs = True
        self._edits.append((family.id, kind, stamp, ttl, has_refs, (row,), (encode(values),)))

    # Reading

    def _scanner(self, query: Query) -> Scanner:
        return Scanner(self._engine, self._view, LATEST, query)

    def _newest(self, row: bytes, column: bytes) -> Version | None:
        """The visible cell, as it will be after the batch's earlier edits."""
        family = self._family(column)
        for at in range(self._indexed, len(self._edits)):
            family_id, kind, stamp, ttl, _, (key,), (cells,) = self._edits[at]
            pending = self._pending.setdefault(family_id, MemStore())
            pending.add(key, cells, kind, stamp, ttl, self._engine.seq + 1 + at)
        self._indexed = len(self._edits)
        store = self._view.region_of(row).stores[family.position]
        fragments = store.find(row, LATEST)
        if family.id in self._pending and (own := self._pending[family.id].rows.get(row)):
            fragments.insert(0, own)
        if not fragments:
            return None
        versions = self._scanner(Query()).visible(store, row, fragments, (column,), 1)
        return versions[column][0] if versions else None

    def _value(self, column: bytes, cell: Version) -> bytes:
        value = cell[5]
        if isinstance(value, bytes):
            return value
        return mob.load(self._view.mobs[value[0]], value, self._family(column).counters)


def _changed(column: bytes, old: bytes | None, change: int | bytes) -> bytes:
    if isinstance(change, bytes):
        return cell_value((old or b"") + change, column)
    if old is not None and len(old) != 8:
        raise ValueError(
            f"column {show(column)} is not a counter: its value is {len(old)} bytes wide, not 8"
        )
    return ((int.from_bytes(old or b"") + change) % 2**64).to_bytes(8)
