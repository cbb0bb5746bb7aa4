"""How the engine holds cells.

The unit is a *fragment*: what one MemStore or store file has of one row in one family. Most
fragments are the work of a single put, and stay as that put encoded them, a msgpack map of column
to value, from the log through every compaction to the caller's dict. Only when a row has several
timestamps, markers or TTLs does anything look at single cells, as a `History`.
"""

from collections.abc import Callable, Iterable, Sequence
from heapq import merge
from typing import Final, Protocol, TypeAlias

from msgspec import Struct, msgpack

from lsmkv._model import CellType, Row

# HBase's type codes. At one timestamp the higher code sorts first.
PUT: Final = 4
DELETE: Final = 8
DELETE_FAMILY_VERSION: Final = 10
DELETE_COLUMN: Final = 12
DELETE_FAMILY: Final = 14
TYPE_OF: Final = {
    PUT: CellType.PUT,
    DELETE: CellType.DELETE,
    DELETE_FAMILY_VERSION: CellType.DELETE_FAMILY_VERSION,
    DELETE_COLUMN: CellType.DELETE_COLUMN,
    DELETE_FAMILY: CellType.DELETE_FAMILY,
}
CODE_OF: Final = {cell_type: code for code, cell_type in TYPE_OF.items()}

FAMILY: Final = b""  # the column of family markers; every real column has a colon

MobRef: TypeAlias = tuple[int, int, int, int]  # file number, offset, size, crc32c
Value: TypeAlias = bytes | MobRef
Values: TypeAlias = dict[bytes, Value]
Columns: TypeAlias = Sequence[bytes] | None  # sorted; None is all of them

# (timestamp, type code, sequence number, assigned, ttl in ms or 0, value).
# In descending order these are in HBase's order.
Version: TypeAlias = tuple[int, int, int, int, int, Value]
History: TypeAlias = dict[bytes, Iterable[Version]]  # column -> versions, descending
Versions: TypeAlias = dict[bytes, list[Version]]  # the same, all in memory


class Plain(Struct, gc=False):
    """A fragment that is one small put. As tuples, a MemStore's rows would keep `gc` busy."""

    encoded: bytes
    stamp: int
    seq: int


class Detailed(Protocol):
    """A fragment that is more than one small put."""

    simple: bool  # it holds only puts, none with a TTL
    oldest: int  # the span of its timestamps
    newest: int

    def latest(self, columns: Columns, point: int) -> Values | None:
        """A simple fragment's newest values, or None if a write after `point` is in the way."""

    def history(self, columns: Columns, point: int) -> History:
        """These columns and the family markers, as of sequence number `point`."""


Fragment: TypeAlias = Plain | Detailed

encode: Final[Callable[[object], bytes]] = msgpack.Encoder().encode
decode_values: Final[Callable[[bytes], Values]] = msgpack.Decoder(Values).decode
decode_row: Final[Callable[[bytes], Row]] = msgpack.Decoder(Row).decode  # with no MOB reference
decode_versions: Final[Callable[[bytes], Versions]] = msgpack.Decoder(Versions).decode


def pick(values: Values, columns: Columns) -> Values:
    return values if columns is None else {c: values[c] for c in columns if c in values}


def history_of(fragments: Sequence[Fragment], columns: Columns, point: int) -> History:
    """All that the fragments hold of a row, in column order."""
    history: History = {}
    for fragment in fragments:
        if isinstance(fragment, Plain):
            values, seq = pick(decode_values(fragment.encoded), columns), fragment.seq
            timestamp, assigned = divmod(fragment.stamp, 2)
            more: History = {c: [(timestamp, PUT, seq, assigned, 0, v)] for c, v in values.items()}
        else:
            more = fragment.history(columns, point)
        for column in more.keys() & history.keys():
            more[column] = merged(history[column], more[column])
        history.update(more)
    return {column: history[column] for column in sorted(history)}


def merged(a: Iterable[Version], b: Iterable[Version]) -> Iterable[Version]:
    if isinstance(a, list) and isinstance(b, list):
        return sorted(a + b, reverse=True)
    return merge(a, b, reverse=True)  # a busy column is read only as far as it is needed
