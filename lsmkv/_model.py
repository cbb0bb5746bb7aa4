"""The values that cross the API, and the requests that both backends carry out."""

import operator
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Final, Literal, NamedTuple, TypeAlias

from msgspec import Struct

if TYPE_CHECKING:
    from lsmkv.filters import Filter

Binary: TypeAlias = bytes | bytearray | memoryview | str
Row: TypeAlias = dict[bytes, bytes]

# Family -> its chosen columns (`family:qualifier`, sorted), or None for all of them.
# Families are in order too.
Selection: TypeAlias = dict[bytes, tuple[bytes, ...] | None]

MAX_ROW: Final = 32_767
MAX_QUALIFIER: Final = 64 << 10
MAX_VALUE: Final = 256 << 20
MAX_BATCH: Final = 1 << 30
MAX_INDEX_COLUMNS: Final = 16
LATEST: Final = 2**63 - 1  # HBase's "use the clock"; no cell has this timestamp
ALL_VERSIONS: Final = 2**31 - 1


class CellType(StrEnum):
    """A put, or one of HBase's four delete markers."""

    PUT = "Put"
    DELETE = "Delete"
    DELETE_FAMILY_VERSION = "DeleteFamilyVersion"
    DELETE_COLUMN = "DeleteColumn"
    DELETE_FAMILY = "DeleteFamily"


class Cell(NamedTuple):
    """One version of one column. `ttl` is the cell's own, in seconds."""

    row: bytes
    column: bytes
    timestamp: int
    value: bytes
    type: CellType = CellType.PUT
    ttl: float | None = None


class RegionInfo(NamedTuple):
    """Rows from `start` up to `stop` (`b""` is open), their bytes, and their load so far."""

    start: bytes
    stop: bytes
    size: int
    reads: int
    writes: int


class SnapshotInfo(NamedTuple):
    """Which table a snapshot is of, and when it was taken, in milliseconds."""

    name: str
    table: str
    created: int


class CheckReport(NamedTuple):
    """What `Database.check` found, and how much it read."""

    problems: list[str]
    files: int
    size: int

    @property
    def ok(self) -> bool:
        return not self.problems


class ColumnBatch(NamedTuple):
    """Some rows of a scan, in its order, as one list of values for each column asked for.

    None stands for a cell that the row lacks. The lists may be shared, and must not be changed.
    """

    rows: Sequence[bytes]
    columns: list[Sequence[bytes | None]]


class Mutation(NamedTuple):
    """Cells of one type for one row, checked and encoded.

    A marker's value is `b""`, and a family marker's column is `family:`. DELETE_FAMILY with no
    cells covers every family. DELETE with no timestamp aims at the newest version.
    """

    row: bytes
    type: CellType
    cells: Row
    timestamp: int | None = None
    ttl_ms: int | None = None


_OPERATORS: Final[dict[str, Callable[[bytes, bytes], bool]]] = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


class ColumnMutation(NamedTuple):
    """One put or column delete for each of many rows. Each column has a value for every row."""

    rows: Sequence[bytes]
    type: CellType
    columns: dict[bytes, Sequence[bytes]]

    def by_row(self) -> Iterator[Mutation]:
        for row, values in zip(self.rows, zip(*self.columns.values())):
            yield Mutation(row, self.type, dict(zip(self.columns, values)))


class ValueCheck(NamedTuple):
    """HBase's check before a mutation. It tests `expected OP stored`, the reverse of a filter."""

    row: bytes
    column: bytes
    expected: bytes  # empty means "absent or empty"
    operator: str = "="

    def passes(self, stored: bytes | None) -> bool:
        if not self.expected:
            return bool(stored) == (self.operator == "!=")
        return stored is not None and _OPERATORS[self.operator](self.expected, stored)


class FilterCheck(NamedTuple):
    """Passes if a get of the row with this filter returns any cell."""

    row: bytes
    filter: "Filter"


Check: TypeAlias = ValueCheck | FilterCheck


class Query(Struct, gc=False):
    """A checked read of the rows with `low <= row < high`, in either direction.

    An empty `high` means no upper bound.
    """

    low: bytes = b""
    high: bytes = b""
    columns: Selection | None = None
    filter: "Filter | None" = None
    time_range: tuple[int, int] | None = None
    limit: int | None = None
    reverse: bool = False
    index: str | Literal[False] | None = None  # False: none; None: the cheapest way
    versions: int = 1
    raw: bool = False
    # Thrift 2's per-family ranges, each replacing `time_range` for its family.
    family_time_ranges: dict[bytes, tuple[int, int]] | None = None
