"""Turns what a caller passed into checked bytes, mutations and queries, for both backends."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from operator import length_hint
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypeAlias, TypedDict

from lsmkv._errors import LimitError
from lsmkv._model import (
    ALL_VERSIONS,
    LATEST,
    MAX_BATCH,
    MAX_INDEX_COLUMNS,
    MAX_QUALIFIER,
    MAX_ROW,
    MAX_VALUE,
    Binary,
    CellType,
    Mutation,
    Query,
    Row,
    Selection,
)
from lsmkv._schema import is_integer, simple_name, whole_number

if TYPE_CHECKING:
    from lsmkv.filters import Filter

# The key is Any because a Mapping's key type is invariant. `Sequence[object]` is what mypy infers
# for the values of a dict that holds both str and bytes.
Data: TypeAlias = Mapping[Any, Binary | Sequence[object]]
Columns: TypeAlias = Binary | Iterable[Binary]
FilterLike: TypeAlias = "Filter | str | bytes"
IndexChoice: TypeAlias = str | Literal[False] | None
TimeRange: TypeAlias = tuple[SupportsIndex, SupportsIndex]
Seconds: TypeAlias = float | SupportsIndex | timedelta

_BINARY = (bytes, bytearray, memoryview, str)


class ReadArguments(TypedDict, total=False):
    """The keywords of `scan_cells`, which include those of the other reads."""

    start: Binary | None
    stop: Binary | None
    after: Binary | None
    prefix: Binary | None
    columns: Columns | None
    filter: "FilterLike | None"
    time_range: TimeRange | None
    limit: SupportsIndex | None
    reverse: bool
    index: IndexChoice
    versions: SupportsIndex | None
    raw: bool


def to_bytes(value: object, what: str, column: bytes | None = None) -> bytes:
    if type(value) is bytes:
        return value
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    subject = what if column is None else f"{what} of column {show(column)}"
    raise TypeError(
        f"{subject} must be bytes or str, not {type(value).__name__}; encode it first, as with "
        "lsmkv.keys.pack(), which keeps numbers and times in order, or use a table with typed "
        "columns through db.sql() or db.load()"
    )


def show(key: bytes) -> str:
    """A key for an error message: quoted, and cut if it is long."""
    return repr(key[:80])[1:] + "..." * (len(key) > 80)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def row_key(row: object) -> bytes:
    key = row if type(row) is bytes else to_bytes(row, "a row key")
    if not key:
        raise ValueError("a row key cannot be empty")
    if len(key) > MAX_ROW:
        raise LimitError(f"a row key of {len(key):,} bytes is over the limit of {MAX_ROW:,}")
    return key


def _family_or_column(name: object) -> bytes:
    column = to_bytes(name, "a column")
    if len(column) > MAX_QUALIFIER and (size := len(column.partition(b":")[2])) > MAX_QUALIFIER:
        raise LimitError(f"a qualifier of {size:,} bytes is over the limit of {MAX_QUALIFIER:,}")
    return column


def column_name(name: object) -> bytes:
    column = _family_or_column(name)
    if b":" not in column:
        raise ValueError(f"column {show(column)} has no colon; write it as 'family:qualifier'")
    return column


def family_of(column: bytes) -> bytes:
    return column.partition(b":")[0]


def names_its_family(label: str) -> bool:
    """Whether a heading in a file or a frame is `family:name`, and does not just hold a colon.

    `info:name` is. `Start: day`, `Time (hh:mm)`, `http://host` and `12:30` are not.
    """
    return re.match(r"(?!\d+:\d)\w[\w.-]*:(?![ /])", label) is not None


def cell_value(value: object, column: bytes) -> bytes:
    if type(value) is bytes:
        size = len(value)
    elif isinstance(value, _BINARY) and len(value) > MAX_VALUE:  # so it is not worth a copy
        size = value.nbytes if isinstance(value, memoryview) else len(value)
    else:
        size = len(value := to_bytes(value, "the value", column))
    if size > MAX_VALUE:
        raise LimitError(
            f"the value of column {show(column)} is {size:,} bytes, over the limit of {MAX_VALUE:,}"
        )
    return value  # type: ignore[return-value]


def require_put_fits(values: Iterable[object]) -> None:
    """Refuse a put that is over the limit, before any of its values is copied.

    One object may be the value of many columns, so the copies could be far larger than the input.
    """
    if (size := sum(map(length_hint, values))) > MAX_BATCH:
        raise LimitError(f"a put of {size:,} bytes is over the limit of {MAX_BATCH:,}")


def timestamp_of(timestamp: object) -> int | None:
    """None means "use the clock", and so does HBase's own spelling of that."""
    if type(timestamp) is int and 0 <= timestamp < LATEST:
        return timestamp
    at = LATEST if timestamp is None else whole_number("timestamp (in milliseconds)", timestamp, 0)
    return None if at == LATEST else at


def ttl_ms(ttl: object) -> int | None:
    if ttl is None:
        return None
    seconds = seconds_of("ttl", ttl)
    if not 0 < seconds < LATEST // 1000:
        raise ValueError(f"ttl must be a positive, finite number of seconds, not {ttl}")
    return max(1, math.floor(seconds * 1000 + 0.5))


def seconds_of(what: str, value: Any) -> float:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, float):
        return float(value)
    if not is_integer(value):
        raise TypeError(
            f"{what} must be a number of seconds or a timedelta, not {type(value).__name__}"
        )
    return int(value)


def put_mutation(row: object, data: object, timestamp: object, ttl: object) -> Mutation:
    key = row_key(row)
    if not isinstance(data, Mapping):
        raise TypeError(f"data must be a dict of column to value, not {type(data).__name__}")
    if not data:
        raise ValueError("a put needs at least one column")
    require_put_fits(data.values())
    cells: Row = {}
    for name, value in data.items():
        column = column_name(name)
        cells[column] = cell_value(value, column)
    return Mutation(key, CellType.PUT, cells, timestamp_of(timestamp), ttl_ms(ttl))


def delete_mutations(row: object, columns: Columns | None, timestamp: object) -> list[Mutation]:
    key, at = row_key(row), timestamp_of(timestamp)
    chosen = selection(columns)
    if chosen is None:
        return [Mutation(key, CellType.DELETE_FAMILY, {}, at)]
    markers = {
        CellType.DELETE_FAMILY: {f + b":": b"" for f, names in chosen.items() if names is None},
        CellType.DELETE_COLUMN: {name: b"" for names in chosen.values() for name in names or ()},
    }
    return [Mutation(key, kind, cells, at) for kind, cells in markers.items() if cells]


def delete_version_mutation(row: object, column: object, timestamp: object) -> Mutation:
    key, name, at = row_key(row), _family_or_column(column), timestamp_of(timestamp)
    if b":" in name:
        return Mutation(key, CellType.DELETE, {name: b""}, at)
    if at is None:
        raise ValueError(f"deleting one version of all of family {show(name)} needs a timestamp")
    return Mutation(key, CellType.DELETE_FAMILY_VERSION, {name + b":": b""}, at)


def listed(items: object, what: str) -> list[Any]:
    """A lone string is one entry, never a list of its letters."""
    if isinstance(items, _BINARY):
        return [items]
    if not isinstance(items, Iterable):
        raise TypeError(f"{what} must be a list, not {type(items).__name__}")
    return list(items)


def selection(columns: Columns | None) -> Selection | None:
    if columns is None:
        return None
    names = sorted(set(map(_family_or_column, listed(columns, "columns"))))
    if not names:
        raise ValueError("columns is empty; pass None to mean every column")
    families: dict[bytes, list[bytes]] = {}
    for name in names:
        families.setdefault(family_of(name), []).append(name)
    # A bare family sorts ahead of its own columns, and covers them.
    return {f: None if got[0] == f else tuple(got) for f, got in sorted(families.items())}


def index_columns(columns: Columns) -> tuple[bytes, ...]:
    """Check an index's columns. They keep the caller's order, which is the index's order."""
    if isinstance(columns, set | frozenset):
        raise TypeError("an index's columns have an order, so give a list, not a set")
    names = tuple(map(column_name, listed(columns, "columns")))
    if not names:
        raise ValueError("an index needs at least one column")
    if len(set(names)) < len(names):
        raise ValueError("columns holds the same column twice")
    if len(names) > MAX_INDEX_COLUMNS:
        raise LimitError(f"{len(names)} columns are over an index's limit of {MAX_INDEX_COLUMNS}")
    return names


def split_points(splits: Iterable[Binary]) -> list[bytes]:
    points = sorted(map(row_key, listed(splits, "splits")))
    if len(set(points)) < len(points):
        raise ValueError("splits holds the same key twice")
    return points


def time_range_of(time_range: object) -> tuple[int, int] | None:
    if time_range is None:
        return None
    if not isinstance(time_range, tuple | list) or len(time_range) != 2:
        raise TypeError(f"time_range must be a pair (lo, hi) of milliseconds, not {time_range!r}")
    low, high = (whole_number("a time_range bound", bound, 0) for bound in time_range)
    if high < low:
        raise ValueError(f"time_range ends at {high}, before it starts at {low}")
    return low, high


def filter_of(filter: FilterLike) -> "Filter":
    from lsmkv.filters import Filter, parse

    if isinstance(filter, str | bytes):
        return parse(filter)
    if not isinstance(filter, Filter):
        raise TypeError(
            f"filter must be a Filter or a string in HBase's filter language, "
            f"not {type(filter).__name__}"
        )
    return filter


def tested_families(filter: "Filter") -> set[bytes]:
    """The families of the columns that the filter, or any part of it, tests by name."""
    families, parts = set(), [filter]
    for part in parts:
        fields = vars(part)
        if "column" in fields:
            families.add(family_of(fields["column"]))
        elif "filter" in fields:
            parts.append(fields["filter"])
        else:
            parts += fields.get("filters", ())
    return families


def prefix_end(prefix: bytes) -> bytes:
    """The first key past every key with this prefix; `b""` if there is none."""
    stem = prefix.rstrip(b"\xff")
    return stem and stem[:-1] + (stem[-1] + 1).to_bytes()


def scan_query(
    start: Binary | None = None,
    stop: Binary | None = None,
    after: Binary | None = None,
    prefix: Binary | None = None,
    columns: Columns | None = None,
    filter: "FilterLike | None" = None,
    time_range: TimeRange | None = None,
    limit: SupportsIndex | None = None,
    reverse: bool = False,
    index: IndexChoice = None,
) -> Query:
    """Folds the four bounds into one half-open range. `key + b"\\0"` is the key after `key`."""
    low = high = b""
    if prefix is not None:
        low = to_bytes(prefix, "prefix")
        high = prefix_end(low)
    if start is not None and (start := to_bytes(start, "start")):
        if reverse:
            high = lowest_end(high, start + b"\0")
        else:
            low = max(low, start)
    if stop is not None and (stop := to_bytes(stop, "stop")):
        if reverse:
            low = max(low, stop + b"\0")
        else:
            high = lowest_end(high, stop)
    if after is not None and (after := to_bytes(after, "after")):
        if reverse:
            high = lowest_end(high, after)
        else:
            low = max(low, after + b"\0")
    if limit is not None and (type(limit) is not int or not 0 <= limit <= LATEST):
        limit = whole_number("limit", min(limit, LATEST) if type(limit) is int else limit, 0)
    return Query(
        low,
        high,
        None if columns is None else selection(columns),
        None if filter is None else filter_of(filter),
        None if time_range is None else time_range_of(time_range),
        limit,
        bool(reverse),
        index if index is None or index is False else simple_name("index", index),
    )


def lowest_end(a: bytes, b: bytes) -> bytes:
    """The nearer of two exclusive upper bounds, where `b""` is open."""
    return min(a, b) if a and b else a or b


def get_query(
    columns: Columns | None, time_range: TimeRange | None, filter: "FilterLike | None"
) -> Query:
    chosen = None if filter is None else filter_of(filter)
    return Query(b"", b"", selection(columns), chosen, time_range_of(time_range))


def with_versions(query: Query, versions: SupportsIndex | None, raw: bool) -> Query:
    if raw and query.columns and any(query.columns.values()):
        raise ValueError("a raw read can name families but not columns, as in HBase")
    query.versions = ALL_VERSIONS if versions is None else whole_number("versions", versions, 1)
    query.raw = bool(raw)
    return query
