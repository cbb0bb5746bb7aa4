"""A table as a dict from row key to a list of cells, each of which knows the file that holds it."""

import operator
from typing import NamedTuple

from tests.model import rules
from tests.model.rules import ALL_TIME, MEMSTORE, Cell, Family


class Write(NamedTuple):
    """One mutation. `cells` maps columns to values; a marker's value is empty."""

    row: bytes
    type: str
    cells: dict
    timestamp: int | None = None
    ttl_ms: int | None = None


class Condition(NamedTuple):
    """`col(left) op right`, or two conditions joined by `and_` or `or_`."""

    op: object
    left: object
    right: object

    def passes(self, newest):
        if self.op in (operator.and_, operator.or_):
            return self.op(self.left.passes(newest), self.right.passes(newest))
        return self.left in newest and self.op(newest[self.left], self.right)


def as_dict(cells):
    """The newest version of each column."""
    newest = {}
    for cell in cells:
        newest.setdefault(cell.column, cell.value)
    return newest


class Table:
    def __init__(self, clock):
        self.clock = clock
        self.families = {}
        self.rows = {}

    def alter(self, families, drop=()):
        for name, options in families.items():
            known = {key: value for key, value in options.items() if key in Family._fields}
            self.families[name] = self.families.get(name, Family())._replace(**known)
        self.families = {name: f for name, f in sorted(self.families.items()) if name not in drop}
        for row, cells in self.rows.items():
            self.rows[row] = [cell for cell in cells if cell.family not in drop]

    def add(self, write, timestamp, seq):
        assigned = write.timestamp is None
        self.rows[write.row] = self.rows.get(write.row, []) + [
            Cell(column, write.type, timestamp, value, write.ttl_ms, seq, assigned)
            for column, value in write.cells.items()
        ]

    def rewrite(self, row, event, was_kept):
        """Do to one row what a flush or compaction, as the engine logged it, does."""
        if row < event.start or (event.stop and row >= event.stop):
            return
        places = (MEMSTORE,) if event.kind == "flush" else event.inputs
        inputs, others = [], []
        for cell in self.rows.get(row, []):
            taken = cell.family == event.family and cell.place in places
            (inputs if taken else others).append(cell)
        if inputs:
            all_files = event.kind == "compaction" and event.all_files
            kept = rules.rewrite(
                inputs, self.families[event.family], self.clock(), all_files, was_kept
            )
            place = event.outputs[0] if event.outputs else "a file that was never written"
            self.rows[row] = others + [cell._replace(place=place) for cell in kept]

    def cells(self, row, columns=None, time_range=None, filter=None, versions=None, raw=False):
        if filter and not filter.passes(as_dict(self.cells(row, time_range=time_range))):
            return []
        found = []
        for name, family in self.families.items():
            cells = [cell for cell in self.rows.get(row, []) if cell.family == name]
            names = None if columns is None or name.encode() in columns else columns
            if not raw:
                found += rules.read(
                    cells, family, self.clock(), time_range or ALL_TIME, versions, names
                )
            elif names is None:
                found += rules.read_raw(cells, self.clock(), time_range or ALL_TIME, versions)
        return found

    def newest(self, row, column):
        return next(iter(self.cells(row, [column], versions=1)), None)

    def scan(
        self, start=b"", stop=b"", after=b"", prefix=b"", limit=None, reverse=False, **options
    ):
        """A list of `(row, cells)`."""
        before = operator.gt if reverse else operator.lt
        found = [
            (row, self.cells(row, **options))
            for row in sorted(self.rows, reverse=reverse)
            if row.startswith(prefix)
            and not (start and before(row, start))
            and (not after or before(after, row))
            and (not stop or before(row, stop))
        ]
        return [(row, cells) for row, cells in found if cells][:limit]
