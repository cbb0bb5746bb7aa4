"""What a running filter is shown, and what it may answer: HBase's `Filter` interface."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Final, Protocol, TypeAlias

from lsmkv._model import CellType


class Deferred(Protocol):
    """A value that is stored elsewhere, and costs a read."""

    @property
    def size(self) -> int: ...

    def load(self) -> bytes: ...


class Candidate:
    """A cell that deletes, TTL and the family's VERSIONS have let through."""

    __slots__ = ("column", "stored", "timestamp", "ttl_ms", "type")

    def __init__(
        self,
        column: bytes,
        timestamp: int,
        type: CellType,
        ttl_ms: int | None,
        stored: bytes | Deferred,
    ) -> None:
        self.column = column
        self.timestamp = timestamp
        self.type = type
        self.ttl_ms = ttl_ms
        self.stored = stored

    @property
    def value(self) -> bytes:
        if not isinstance(self.stored, bytes):
            self.stored = self.stored.load()
        return self.stored


class Verdict(Enum):
    """Whether a cell is kept, and which cell the filter wants to see next."""

    INCLUDE = auto()
    INCLUDE_AND_NEXT_COLUMN = auto()
    SKIP = auto()
    NEXT_COLUMN = auto()
    NEXT_FAMILY = auto()  # HBase calls it NEXT_ROW, but it ends only this family's part of the row
    SEEK = auto()  # to the first cell that `State.hint` does not pass over


INCLUDE: Final = Verdict.INCLUDE
INCLUDE_AND_NEXT_COLUMN: Final = Verdict.INCLUDE_AND_NEXT_COLUMN
SKIP: Final = Verdict.SKIP
NEXT_COLUMN: Final = Verdict.NEXT_COLUMN
NEXT_FAMILY: Final = Verdict.NEXT_FAMILY
SEEK: Final = Verdict.SEEK

# Whether a seek passes over (row, column). HBase's hint is the key to seek to; a test like this one
# serves forward and reversed scans alike.
Hint: TypeAlias = Callable[[bytes, bytes], bool]


def no_hint(row: bytes, column: bytes) -> bool:
    return False


class State:
    """One filter during one read. Each row goes through the methods in the order given here."""

    hinting = False  # HBase's HintingFilter: an AND list asks it even about rejected cells
    hint: Hint = staticmethod(no_hint)  # set along with the verdict SEEK

    def rejects_key(self, row: bytes) -> bool:
        return False

    def verdict(self, row: bytes, cell: Candidate) -> Verdict:
        return INCLUDE

    def transform(self, cell: Candidate) -> Candidate:
        """The cell to return in place of the one just included."""
        return cell

    def edit(self, cells: list[Candidate]) -> list[Candidate]:
        return cells

    def vetoes_row(self) -> bool:
        """Whether to drop the whole row. It is asked only if the row has cells left."""
        return False

    def reset(self) -> None:
        """Forget the row."""

    def exhausted(self) -> bool:
        """Whether nothing more can pass. Asked at any time."""
        return False

    def is_essential(self, family: bytes) -> bool:
        """Whether the verdict on a row needs this family.

        The cells of the other families are shown only after that verdict.
        """
        return True
