"""How AND, OR, SKIP and WHILE behave during a read, as in HBase 2.6."""

from typing import NamedTuple

from lsmkv._arguments import family_of
from lsmkv.filters._protocol import (
    INCLUDE,
    INCLUDE_AND_NEXT_COLUMN,
    NEXT_COLUMN,
    NEXT_FAMILY,
    SEEK,
    SKIP,
    Candidate,
    Hint,
    State,
    Verdict,
)


class _List(State):
    def __init__(self, members: list[State]) -> None:
        self._members = members
        self._including = members  # those that included the last cell

    def transform(self, cell: Candidate) -> Candidate:
        for member in self._including:
            cell = member.transform(cell)
        return cell

    def edit(self, cells: list[Candidate]) -> list[Candidate]:
        for member in self._members:
            cells = member.edit(cells)
        return cells

    def reset(self) -> None:
        for member in self._members:
            member.reset()

    def is_essential(self, family: bytes) -> bool:
        return any(member.is_essential(family) for member in self._members)


class And(_List):
    """Stops at the first member that rejects a cell or vetoes a row, so order matters."""

    def rejects_key(self, row: bytes) -> bool:
        rejected = may_seek = False
        for member in self._members:
            if member.exhausted():
                return True
            if member.rejects_key(row):
                rejected = True
            elif member.hinting:
                # It can seek only when it is shown a cell, so the row must not be rejected yet.
                may_seek = True
        return rejected and not may_seek

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        merged = INCLUDE
        members = iter(self._members)
        for member in members:
            verdict = NEXT_FAMILY if member.exhausted() else member.verdict(row, cell)
            if verdict is INCLUDE_AND_NEXT_COLUMN:
                merged = verdict
            elif verdict is not INCLUDE:
                break
        else:
            return merged
        hints = [member.hint] if verdict is SEEK else []
        hints += [rest.hint for rest in members if rest.hinting and rest.verdict(row, cell) is SEEK]
        if hints:
            self.hint = lambda key, column: any(hint(key, column) for hint in hints)
            return SEEK
        return NEXT_COLUMN if verdict is SKIP and merged is not INCLUDE else verdict

    def vetoes_row(self) -> bool:
        return any(member.vetoes_row() for member in self._members)

    def exhausted(self) -> bool:
        return any(member.exhausted() for member in self._members)


class _Leap(NamedTuple):
    """A member's last verdict other than INCLUDE or SKIP, and the column that it was given at."""

    verdict: Verdict
    column: bytes


class Or(_List):
    """Shows each member the cells that it would have seen alone, and keeps what any includes."""

    def __init__(self, members: list[State]) -> None:
        super().__init__(members)
        self._leaps: dict[State, _Leap] = {}

    def rejects_key(self, row: bytes) -> bool:
        # A list, not a generator: every member must see the key.
        rejections = [member.exhausted() or member.rejects_key(row) for member in self._members]
        return all(rejections)

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        verdicts: list[Verdict] = []
        hints: list[Hint] = []
        self._including = []
        for member in self._members:
            if member.exhausted():
                continue
            verdict = self._ask(member, row, cell)
            verdicts.append(verdict)
            if verdict is INCLUDE or verdict is INCLUDE_AND_NEXT_COLUMN:
                self._including.append(member)
            elif verdict is SEEK:
                hints.append(member.hint)
        if hints and len(hints) == len(verdicts):
            self.hint = lambda key, column: all(hint(key, column) for hint in hints)
            return SEEK
        # The list skips only as far ahead as the member that skips least.
        if hints or INCLUDE in verdicts or SKIP in verdicts or not verdicts:
            return INCLUDE if self._including else SKIP
        if self._including:
            return INCLUDE_AND_NEXT_COLUMN
        return NEXT_COLUMN if NEXT_COLUMN in verdicts else NEXT_FAMILY

    def _ask(self, member: State, row: bytes, cell: Candidate) -> Verdict:
        if leap := self._leaps.get(member):
            if leap.verdict is SEEK:
                if member.hint(row, cell.column):
                    return SEEK
            elif leap.verdict is NEXT_FAMILY:
                if family_of(cell.column) == family_of(leap.column):
                    return NEXT_FAMILY
            elif cell.column == leap.column:
                return NEXT_COLUMN
            del self._leaps[member]
        verdict = member.verdict(row, cell)
        if verdict is not INCLUDE and verdict is not SKIP:
            self._leaps[member] = _Leap(verdict, cell.column)
        return verdict

    def vetoes_row(self) -> bool:
        return all(member.vetoes_row() for member in self._members)

    def reset(self) -> None:
        super().reset()
        self._leaps.clear()

    def exhausted(self) -> bool:
        return all(member.exhausted() for member in self._members)


class _Wrapper(State):
    """SKIP or WHILE. As in HBase, it passes on neither the inner filter's hints nor its edit."""

    def __init__(self, inner: State) -> None:
        self._inner = inner
        self._tripped = False

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        verdict = self._inner.verdict(row, cell)
        self._tripped |= verdict is not INCLUDE
        return verdict

    def transform(self, cell: Candidate) -> Candidate:
        return self._inner.transform(cell)

    def reset(self) -> None:
        self._inner.reset()

    def is_essential(self, family: bytes) -> bool:
        return self._inner.is_essential(family)


class Skip(_Wrapper):
    def vetoes_row(self) -> bool:
        return self._tripped

    def reset(self) -> None:
        super().reset()
        self._tripped = False


class While(_Wrapper):
    def rejects_key(self, row: bytes) -> bool:
        self._tripped = self.exhausted() or self._inner.rejects_key(row)
        return self._tripped

    def vetoes_row(self) -> bool:
        vetoed = self._inner.vetoes_row()
        self._tripped |= vetoed
        return vetoed

    def exhausted(self) -> bool:
        return self._tripped or self._inner.exhausted()
