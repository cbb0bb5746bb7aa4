"""One row's single cells: for reads of versions, and for filters that must see each cell."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from lsmkv._engine.mvcc import visibility
from lsmkv._engine.mvcc.cells import TYPE_OF, Columns, Fragment, Skip, any_wide, history_of
from lsmkv._engine.mvcc.raw import raw
from lsmkv._engine.mvcc.visibility import Witness
from lsmkv._engine.read.lookup import Choice
from lsmkv._engine.read.objects import Objects
from lsmkv._engine.state.view import Region
from lsmkv._model import ALL_VERSIONS, Cell, Query, Row
from lsmkv.filters._run import Candidate, FilterRun


class _WideCells:
    def __init__(self, read: Callable[[Columns, Skip | None], Iterator[Candidate]]) -> None:
        self._read = read

    def read(self, columns: Columns, skip: Skip | None) -> Iterator[Candidate]:
        return self._read(columns, skip)


class CellReader:
    """For one read. `choices` are the columns that it returns or that `run` tests."""

    def __init__(
        self,
        query: Query,
        choices: list[Choice],
        run: FilterRun | None,
        objects: Objects,
        now: int,
        point: int,
    ) -> None:
        self._query = query
        self._choices = {choice.family.name: choice for choice in choices}
        self._windows = {choice.family.name: choice.window(now, point) for choice in choices}
        self._run = run
        self._objects = objects
        self.witness: Callable[[bytes], Witness] | None = None  # by row

    def read(self, region: Region, row: bytes) -> list[Candidate]:
        def cells(family: bytes) -> list[Candidate] | _WideCells:
            if (choice := self._choices.get(family)) is None:
                return []
            fragments = region.stores[choice.position].find(row, self._windows[family])
            read = partial(self._cells, row, choice, fragments)
            if self._run is not None and any_wide(fragments):
                return _WideCells(read)
            return list(read(None, None)) if fragments else []

        if self._run is None:
            return [cell for family in self._choices for cell in cells(family)]  # type: ignore[union-attr]
        return self._run.judge(row, list(self._run.columns or self._choices), cells)

    def _cells(
        self,
        row: bytes,
        choice: Choice,
        fragments: list[Fragment],
        columns: Columns,
        skip: Skip | None,
    ) -> Iterator[Candidate]:
        family, filtered = choice.family, self._run is not None
        window = self._windows[family.name]
        history = history_of(fragments, columns or choice.columns, window.point, skip)
        # A filter sees every version, and counts for itself those that it lets through.
        count = ALL_VERSIONS if filtered else self._query.versions
        if self._query.raw:
            found = raw(history, family.name + b":", window, count, filtered)
        else:
            witness = self.witness(row) if self.witness else None
            named = choice.columns is not None
            found = visibility.visible(history, window, count, named=named, witness=witness)
        for column, versions in found:
            for each in versions:
                value = self._objects.lazy(family, each.value)
                yield Candidate(column, each.timestamp, TYPE_OF[each.kind], each.ttl or None, value)


def as_row(cells: list[Candidate], load: bool) -> Row:
    """Without `load`, a MOB value stays a `MobValue`, here and in `as_cells`."""
    row: Any = {cell.column: cell.value if load else cell.stored for cell in cells}
    return row  # type: ignore[no-any-return]


def as_cells(row: bytes, cells: list[Candidate], load: bool) -> list[Cell]:
    return [
        Cell(
            row,
            cell.column,
            cell.timestamp,
            cell.value if load else cell.stored,  # type: ignore[arg-type]
            cell.type,
            cell.ttl_ms / 1000 if cell.ttl_ms else None,
        )
        for cell in cells
    ]
