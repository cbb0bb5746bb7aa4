"""Runs any filter over the rows of one get or scan, cell by cell.

It follows HBase's RegionScannerImpl and UserScanQueryMatcher. Filters that only keep or drop whole
rows do not need it: see `_masks`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import dropwhile
from typing import Final, Protocol, TypeAlias

from lsmkv._arguments import family_of
from lsmkv._model import Row, Selection
from lsmkv.filters import _column_filters as columns
from lsmkv.filters import _combinators as combinators
from lsmkv.filters import _plan as plan
from lsmkv.filters import _states as states
from lsmkv.filters._base import REMEMBERS, Filter, FilterList, SkipFilter, WhileMatchFilter
from lsmkv.filters._plan import RowTest, col_columns, row_test
from lsmkv.filters._protocol import (
    INCLUDE,
    INCLUDE_AND_NEXT_COLUMN,
    NEXT_FAMILY,
    SEEK,
    SKIP,
    Candidate,
    Deferred,
    Hint,
    State,
)
from lsmkv.filters._ranges import EVERYTHING, contains

__all__ = [
    "Candidate",
    "Deferred",
    "FilterRun",
    "RowTest",
    "col_columns",
    "row_test",
]

_WORTH_SEEKING: Final = 16  # cells that are stepped over before the reader is asked to seek


class WideCells(Protocol):
    """One family's visible cells in a row that is too large to list."""

    def read(
        self, columns: Sequence[bytes] | None, skip: Callable[[bytes], bool] | None
    ) -> Iterator[Candidate]:
        """Yield the cells of `columns`, or all.

        It may omit the first ones, for which `skip` holds.
        """


Read: TypeAlias = Callable[[bytes], list[Candidate] | WideCells]


class _RowCells:
    """A row's cells by family. Each family is read when it is first asked for."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._families: dict[bytes, list[Candidate] | WideCells] = {}

    def __call__(
        self,
        family: bytes,
        columns: Sequence[bytes] | None = None,
        skip: Callable[[bytes], bool] | None = None,
    ) -> Iterator[Candidate]:
        """A family's cells: those of `columns`, or those past the ones to `skip`, or all."""
        if (cells := self._families.get(family)) is None:
            cells = self._families[family] = self._read(family)
        found = iter(cells) if isinstance(cells, list) else cells.read(columns, skip)
        if columns is not None:
            return (cell for cell in found if cell.column in columns)
        return found if skip is None else dropwhile(lambda cell: skip(cell.column), found)


class FilterRun:
    """The state of one filter over one get or scan.

    The engine reads `columns`, may pass over rows outside `ranges` and rows with no cell in an
    essential family, shows the rest to `judge` in scan order, and stops when `done`.
    """

    def __init__(
        self, filter: Filter, *, reverse: bool, versions: int, selected: Selection | None
    ) -> None:
        self._versions = versions
        # Columns that are read only for `col()`, each with the states that test it.
        self._hidden: dict[bytes, list[State]] = {}
        self.columns = selected
        if selected is not None:
            self._hidden = {c: [] for c in col_columns(filter) if not plan.is_selected(c, selected)}
            self.columns = plan.widen(selected, set(self._hidden))
        self._unselected = plan.widen({}, set(self._hidden))
        self._root = self._start(filter, reverse)
        self._remembers = bool(filter._traits & REMEMBERS)
        self._hints: dict[bytes, Hint] = {}  # each family seeks on its own, as a store does
        self._closed: set[bytes] = set()

        self.ranges = plan.row_ranges(filter)
        self.gates = gates = plan.gates(filter)
        self._needed = plan.needed_families(gates)
        self._gates = [plan.conjunction([gate], selected, self.ranges) for gate in gates]
        self._gates.sort(key=lambda gate: bool(gate.columns))  # the row key costs no read
        self.done = self._root.exhausted()

    def is_essential(self, family: bytes) -> bool:
        """A row with no cell in any essential family is rejected, whatever the others hold."""
        return self._root.is_essential(family) if self._needed is None else family in self._needed

    def judge(self, row: bytes, families: Sequence[bytes], read: Read) -> list[Candidate]:
        """The cells of a row that pass, in order. `read` gives one family's visible cells."""
        if self.done:
            return []
        kept = self._judge(row, families, _RowCells(read))
        self._root.reset()
        self.done = self._root.exhausted()
        if self._closed and not self.done:
            self.done = all(f in self._closed for f in families if self._root.is_essential(f))
        return kept

    def _judge(self, row: bytes, families: Sequence[bytes], found: _RowCells) -> list[Candidate]:
        root = self._root
        essential = [family for family in families if root.is_essential(family)]
        if self._remembers and self._sought_past(row, essential, found):
            return []
        if root.rejects_key(row):
            # HBase skips a row by running its cells through the filter, which may end the scan.
            if self._remembers and not root.exhausted():
                self._sift(row, essential, found)
            return []
        if not self._passes_gates(row, families, found):
            return []

        kept = self._sift(row, essential, found)
        others = [family for family in families if family not in essential]
        # A row whose only cells in the essential families are those that `col()` alone sees is not
        # empty, so its other families must still be read.
        unreturned = bool(others) and any(
            any(found(family, names))
            for family, names in self._unselected.items()
            if family in essential
        )
        if not kept and not unreturned:
            return []
        kept = root.edit(kept)
        if (kept or unreturned) and root.vetoes_row():
            return []
        if others:
            kept += self._sift(row, others, found)
            kept.sort(key=lambda cell: family_of(cell.column))
        return kept

    def _sought_past(self, row: bytes, families: list[bytes], found: _RowCells) -> bool:
        """Whether earlier seeks keep the scan from landing on this row at all."""
        waiting = [
            family
            for family in families
            if family not in self._closed
            and not (family in self._hints and self._hints[family](row, b""))
        ]
        return len(waiting) < len(families) and not any(any(found(f)) for f in waiting)

    def _passes_gates(self, row: bytes, families: Sequence[bytes], found: _RowCells) -> bool:
        if self.ranges != [EVERYTHING] and not contains(self.ranges, row):
            return False
        for gate in self._gates:
            newest: Row = {}
            for family, tested in gate.columns.items():
                for cell in found(family, tested) if family in families else ():
                    if cell.column not in newest:
                        newest[cell.column] = cell.value
            if not gate.test(row, newest):
                return False
        return True

    def _sift(self, row: bytes, families: list[bytes], found: _RowCells) -> list[Candidate]:
        kept: list[Candidate] = []
        for family in families:
            if family not in self._closed:
                self._sift_family(row, family, found, kept)
        return kept

    def _sift_family(
        self, row: bytes, family: bytes, found: _RowCells, kept: list[Candidate]
    ) -> None:
        root, hidden = self._root, self._hidden
        hint = self._hints.pop(family, None)
        column, versions_left, column_over, family_over = None, 0, False, False
        cells, stepped_over = found(family), 0
        must_reach_hidden = family in self._unselected
        while cell := next(cells, None):
            if cell.column != column:
                column, versions_left, column_over = cell.column, self._versions, False
            if column in hidden:
                for state in hidden[column]:
                    state.verdict(row, cell)
                continue
            if family_over and not must_reach_hidden:
                break
            if hint and not must_reach_hidden and hint(row, column):
                stepped_over += 1
                if stepped_over == _WORTH_SEEKING:
                    cells = found(family, None, partial(_is_passed, hint, row, column))
                continue
            if family_over or column_over or (hint and hint(row, column)):
                continue
            hint, stepped_over = None, 0
            if self._remembers and root.exhausted():
                break
            verdict = root.verdict(row, cell)
            if verdict is INCLUDE or verdict is INCLUDE_AND_NEXT_COLUMN:
                # The filter is shown one version too many before the column is given up.
                if versions_left:
                    kept.append(root.transform(cell))
                column_over = not versions_left or verdict is not INCLUDE
                versions_left -= 1
            elif verdict is SEEK:
                hint = root.hint
            elif verdict is NEXT_FAMILY:
                family_over = True
            elif verdict is not SKIP:
                column_over = True
        if hint:
            self._hints[family] = hint
        # A store that finds the filter exhausted closes, though the next row may revive the filter.
        if self._remembers and column is not None and root.exhausted():
            self._closed.add(family)

    def _start(self, filter: Filter, reverse: bool) -> State:
        match filter:
            case FilterList():
                members = [self._start(member, reverse) for member in filter.filters]
                return (combinators.And if filter.operator == "AND" else combinators.Or)(members)
            # HBase does not tell a wrapped filter that the scan is reversed.
            case SkipFilter():
                return combinators.Skip(self._start(filter.filter, False))
            case WhileMatchFilter():
                return combinators.While(self._start(filter.filter, False))
        state = states.start(filter, reverse)
        if isinstance(filter, columns.ColumnComparison) and filter.column in self._hidden:
            self._hidden[filter.column].append(state)
        return state


def _is_passed(hint: Hint, row: bytes, current: bytes, column: bytes) -> bool:
    return column <= current or hint(row, column)
