"""How the engine holds cells.

A *record* is what one write did to one row in one family. Its column names are in a *shape*, which
many records share, and its values are encoded once, at the put. They then pass unchanged through
the log, the MemStore and every compaction, until a read returns them.

A *fragment* is what one MemStore or store file holds of a row. Most fragments are a single record.
A row that has been written many times, or is very large, is held by column instead.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from heapq import merge
from itertools import chain, groupby
from operator import attrgetter, itemgetter
from typing import Final, Protocol, TypeAlias

from msgspec import Struct, msgpack

from lsmkv._engine.mvcc import decoders
from lsmkv._engine.system.memo import Memo
from lsmkv._model import CellType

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

MobRef: TypeAlias = tuple[int, ...]  # file number, offset, size, and checksums; see `mob`
Value: TypeAlias = bytes | MobRef
Values: TypeAlias = dict[bytes, Value]
Columns: TypeAlias = Sequence[bytes] | None  # sorted; None is all of them

# The hook is for subclasses of `bytes`, such as numpy's.
encode: Final[Callable[[object], bytes]] = msgpack.Encoder(enc_hook=bytes.__bytes__).encode
decode_tuple: Final[Callable[[bytes], tuple[Value, ...]]] = msgpack.Decoder(
    tuple[Value, ...]
).decode
decode_values: Final[Callable[[bytes], Values]] = msgpack.Decoder(Values).decode


def pick(values: Values, columns: Columns) -> Values:
    return values if columns is None else {c: values[c] for c in columns if c in values}


# Records


class Shape(Struct, array_like=True, eq=False, dict=True):
    """What a record does to which columns. Shapes are compared by identity; see `shape_of`."""

    columns: tuple[bytes, ...]  # sorted
    kind: int
    ttl: int  # the cells' own, in milliseconds, or 0

    def decode(self, values: bytes) -> Values:
        """A record's values as a dict. The first call puts a quicker function in its place."""
        if (made := vars(self).get("decode")) is None:
            made = vars(self)["decode"] = decoders.of_records([self.columns], decode_tuple)
        return made(values)

    def charge(self) -> int:
        """Its memory, for the first cached block that holds it. Those that share it pay nothing."""
        if "charged" in vars(self):
            return 0
        vars(self)["charged"] = True
        return memory_of(self.columns)


_SHAPE_OVERHEAD: Final = 700
_NAME_OVERHEAD: Final = 90
_shapes: Final[Memo[object, Shape]] = Memo()


def memory_of(columns: Sequence[bytes]) -> int:
    """What a shape of these columns takes, with its decoder."""
    return _SHAPE_OVERHEAD + _NAME_OVERHEAD * len(columns) + sum(map(len, columns))


def shape_of(columns: tuple[bytes, ...], kind: int = PUT, ttl: int = 0) -> Shape:
    """Equal shapes are usually one object. That saves memory and time, and nothing relies on it."""
    key = columns, kind, ttl
    return _shapes.get(key) or _shapes.remember(key, Shape(*key), memory_of(columns))


class Record(Struct, gc=False):
    shape: Shape
    values: bytes  # a msgpack array with one value for each column; a marker's are empty
    stamp: int  # see `clock`
    seq: int
    older: "Record | None" = None  # in a MemStore, the row's previous record

    decode = property(attrgetter("shape.decode"))

    def as_dict(self) -> Values:
        return self.shape.decode(self.values)


# Single cells


class Version(Struct, array_like=True, order=True, frozen=True, gc=False):
    """One cell of a column. In descending order, versions are in HBase's order."""

    timestamp: int
    kind: int
    seq: int
    assigned: int  # 1 if the engine chose the timestamp
    ttl: int
    value: Value

    @property
    def stamp(self) -> int:
        return self.timestamp * 2 + self.assigned


Versions: TypeAlias = dict[bytes, list[Version]]  # column -> its versions, descending
Cells: TypeAlias = Iterable[tuple[bytes, Iterable[Version]]]  # the same, lazily, in column order

# Says which columns a read has no use for. It holds for those up to some point, and no others.
Skip: TypeAlias = Callable[[bytes], bool]

decode_versions: Final[Callable[[bytes], Versions]] = msgpack.Decoder(Versions).decode


class ByColumn(Protocol):
    """A fragment that is not one record."""

    @property
    def simple(self) -> bool:
        """It holds only puts, none with a TTL of its own."""

    @property
    def ordered(self) -> bool:
        """The engine chose every timestamp, and no marker is for a single version."""

    @property
    def is_wide(self) -> bool:
        """It may be of any size, so a read takes only the columns that it needs."""

    @property
    def oldest(self) -> int: ...

    @property
    def newest(self) -> int:
        """With `oldest`, the span of its timestamps."""

    def latest(self, columns: Columns, point: int) -> Values | None:
        """A simple fragment's newest values, or None if a write after `point` is in the way."""

    def cells(self, columns: Columns, point: int, skip: Skip | None) -> Cells:
        """The family markers and these columns, as of sequence number `point`."""


Fragment: TypeAlias = Record | ByColumn


def any_wide(fragments: Iterable[Fragment]) -> bool:
    for fragment in fragments:  # noqa: SIM110 (a generator would cost more than the tests)
        if not isinstance(fragment, Record) and fragment.is_wide:
            return True
    return False


class Layered(Struct, array_like=True, tag=0, gc=False):
    """In a store file, a small row that one record cannot express.

    If it is `simple`, `values` has the newest value of each column, `stamps` their stamps, and
    `others` the older versions. Otherwise `others` has every cell.
    """

    simple: bool
    oldest: int
    newest: int
    seq: int
    values: bytes  # encoded `Values`
    stamps: tuple[int, ...]
    others: bytes  # encoded `Versions`, or empty
    ordered: bool = False

    is_wide = False
    decode = staticmethod(decode_values)

    def __len__(self) -> int:
        return 32 + len(self.values) + 9 * len(self.stamps) + len(self.others)

    def as_dict(self) -> Values:
        return decode_values(self.values)

    def latest(self, columns: Columns, point: int) -> Values:
        return pick(decode_values(self.values), columns)

    def cells(self, columns: Columns, point: int, skip: Skip | None) -> Cells:
        return unfold(decode_values(self.values), self.stamps, self.others, self.seq, columns)


def fold(versions: Versions, simple: bool) -> tuple[Values, tuple[int, ...], bytes]:
    """Cells as the `values`, `stamps` and `others` of a `Layered` row."""
    if not simple:
        return {}, (), encode(versions)
    older = {column: cells[1:] for column, cells in versions.items() if len(cells) > 1}
    return (
        {column: cells[0].value for column, cells in versions.items()},
        tuple([cells[0].stamp for cells in versions.values()]),
        encode(older) if older else b"",
    )


def unfold(
    values: Values, stamps: Sequence[int], others: bytes, seq: int, columns: Columns
) -> Iterator[tuple[bytes, list[Version]]]:
    versions = decode_versions(others) if others else {}
    if not values:
        wanted = versions if columns is None else (FAMILY, *columns)
        yield from ((column, versions[column]) for column in wanted if column in versions)
    chosen = None if columns is None else set(columns)
    for (column, value), stamp in zip(values.items(), stamps):
        if chosen is None or column in chosen:
            newest = Version(stamp >> 1, PUT, seq, stamp & 1, 0, value)
            yield column, [newest, *versions.get(column, ())]


class History(Struct, gc=False):
    """All that some fragments hold of a row. It is read as it is used, and only once."""

    markers: Iterable[Version]  # those for the whole family
    columns: Cells
    in_order: bool  # later writes have later timestamps, and no marker is for a single version
    simple: bool  # there are only puts, none with a TTL of its own

    def cells(self) -> Cells:
        """With the family markers as the first column."""
        markers = list(self.markers)
        return chain([(FAMILY, markers)] if markers else (), self.columns)

    def listed(self) -> Versions:
        return {column: list(versions) for column, versions in self.cells()}


def history_of(
    fragments: Sequence[Fragment], columns: Columns, point: int, skip: Skip | None = None
) -> History:
    written: Versions = {}
    streams: list[Cells] = []
    in_order = simple = True
    chosen = None if columns is None else {FAMILY, *columns}
    for fragment in fragments:
        if not isinstance(fragment, Record):
            streams.append(fragment.cells(columns, point, skip))
            in_order, simple = in_order and fragment.ordered, simple and fragment.simple
            continue
        names, kind, ttl = fragment.shape.columns, fragment.shape.kind, fragment.shape.ttl
        if chosen is not None and chosen.isdisjoint(names):
            continue
        timestamp, assigned = fragment.stamp >> 1, fragment.stamp & 1
        in_order = in_order and is_in_order(kind, assigned)
        simple = simple and kind == PUT and not ttl
        for column, value in zip(names, decode_tuple(fragment.values)):
            if chosen is None or column in chosen:
                version = Version(timestamp, kind, fragment.seq, assigned, ttl, value)
                written.setdefault(column, []).append(version)
    for versions in written.values():
        versions.sort(reverse=True)
    if not streams:
        return History(written.pop(FAMILY, ()), sorted(written.items()), in_order, simple)
    cells = _merged_columns([*streams, sorted(written.items())] if written else streams)
    if (first := next(cells, None)) is None or first[0] == FAMILY:
        return History(first[1] if first else (), cells, in_order, simple)
    return History((), chain([first], cells), in_order, simple)


def is_in_order(kind: int, assigned: int) -> bool:
    return bool(assigned) and kind not in (DELETE, DELETE_FAMILY_VERSION)


def _merged_columns(streams: list[Cells]) -> Iterator[tuple[bytes, Iterable[Version]]]:
    if len(streams) == 1:
        return iter(streams[0])
    by_column = groupby(merge(*streams, key=itemgetter(0)), key=itemgetter(0))
    return ((column, reduce(merged, map(itemgetter(1), same))) for column, same in by_column)


def merged(a: Iterable[Version], b: Iterable[Version]) -> Iterable[Version]:
    if isinstance(a, list) and isinstance(b, list):
        return sorted(a + b, reverse=True)
    return merge(a, b, reverse=True)  # a busy column is read only as far as it is needed
