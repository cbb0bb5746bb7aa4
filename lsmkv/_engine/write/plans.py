"""Checks a set of column names once, so that a write need not look at them again.

A *plan* says how a write with those names divides into records, one for each family.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, Final, TypeAlias

from msgspec import Struct

from lsmkv._arguments import cell_value, column_name, family_of, require_put_fits
from lsmkv._engine.mvcc.cells import (
    DELETE_FAMILY,
    DELETE_FAMILY_VERSION,
    FAMILY,
    MAX_SHARED_NAMES,
    PUT,
    Shape,
    decode_tuple,
    encode,
    shape_of,
)
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.store import Family
from lsmkv._errors import LimitError
from lsmkv._model import MAX_BATCH
from lsmkv._schema import no_such_family

_LARGE_PUT: Final = 16 << 20  # bytes that a put may encode before its whole size is checked
_FEW_VALUES: Final = 16  # for so few, copies cost at most that many times what the caller holds

# A record's values. They stay in a list if some are large, and may be bound for a MOB file.
Encoded: TypeAlias = bytes | list[bytes]


class Part(Struct, gc=False):
    """One family's columns in a plan."""

    family: Family
    shape: Shape
    pick: Callable[[Any], Sequence[Any]]  # takes their values from the caller's dict, in order
    longest: int  # the longest value that is encoded at once


class Plan(Struct, gc=False):
    families: dict[bytes, Family]  # the view's, by which a plan is known to be current
    names: tuple[Any, ...]
    kind: int
    ttl: int
    parts: list[Part]
    versioned: frozenset[bytes]  # the columns for which a second put in a millisecond is a version
    keeps_deleted: bool  # it has markers for a family with keep_deleted_cells
    blank: list[list[Encoded]]  # if it is for markers, the `values` of one row
    overhead: int  # about what a row costs beyond its key and values

    def start(self, timestamp: int | None) -> "Write":
        return Write(self, [], [[] for _ in self.parts], timestamp)

    def markers(self, row: bytes, timestamp: int | None) -> "Write":
        return Write(self, [row], self.blank, timestamp)


class Write(Struct, gc=False):
    """Rows that are written alike."""

    plan: Plan
    rows: list[bytes]
    values: list[list[Encoded]]  # for each part of the plan, one for each row
    timestamp: int | None
    at_least: int = 0  # the lowest timestamp that it may be assigned
    large: bool = False  # some values are not encoded yet

    def put(self, row: bytes, data: dict[Any, Any]) -> int:
        """Check and add one row, and return the size of its values. A refused row adds nothing."""
        size, count = 0, len(self.rows)
        try:
            for part, encoded in zip(self.plan.parts, self.values):
                values, longest = part.pick(data), part.longest
                for value in values:
                    if type(value) is not bytes or len(value) > longest:
                        size += self._add_unusual(part, values, encoded)
                        break
                else:
                    encoded.append(record := encode(values))
                    size += len(record)
            if size > MAX_BATCH:  # and no large value has been copied yet
                raise LimitError(f"a put of {size:,} bytes is over the limit of {MAX_BATCH:,}")
        except BaseException:
            self.values = [encoded[:count] for encoded in self.values]
            raise
        self.rows.append(row)
        return size

    def _add_unusual(self, part: Part, values: Sequence[Any], encoded: list[Encoded]) -> int:
        """For values that are not all short `bytes`."""
        longest = part.longest
        if len(values) > _FEW_VALUES:
            require_put_fits(values)
        try:
            checked = list(map(str.encode, values))
        except TypeError:
            checked = list(map(cell_value, values, part.shape.columns))
        if max(map(len, checked)) <= longest:
            encoded.append(record := encode(checked))
            return len(record)
        self.large = True
        encoded.append(list(map(cell_value, checked, part.shape.columns)))
        return sum(map(len, checked))

    def cells(self) -> Iterator[tuple[bytes, dict[bytes, Any]]]:
        """The rows as they were put."""
        columns = [column for part in self.plan.parts for column in part.shape.columns]
        for row, *records in zip(self.rows, *self.values):
            values = [decode_tuple(each) if isinstance(each, bytes) else each for each in records]
            yield row, dict(zip(columns, chain.from_iterable(values)))

    def mob_sizes(self) -> Iterator[tuple[Family, int]]:
        for part, records in zip(self.plan.parts, self.values):
            schema = part.family.schema
            for values in records if schema.is_mob else ():
                sizes = () if isinstance(values, bytes) else map(len, values)
                yield from ((part.family, size) for size in sizes if size > schema.mob_threshold)


def plan_of(view: TableView, names: tuple[Any, ...], kind: int = PUT, ttl: int = 0) -> Plan:
    """For family markers the names are `family:`, and none at all means every family."""
    # No column name is a class, so the two forms of key cannot be confused.
    key = names if kind == PUT and not ttl else (Plan, kind, ttl, names)
    plan: Plan | None = view.plans.get(key)
    if plan is None:
        plan = _new_plan(view, names, kind, ttl)
        if sum(map(len, names)) <= MAX_SHARED_NAMES:
            view.remember(key, plan)
    return plan


def _new_plan(view: TableView, names: tuple[Any, ...], kind: int, ttl: int) -> Plan:
    if kind == PUT and not names:
        raise ValueError("a put needs at least one column")
    given = dict(zip(map(column_name, names), names)) or {
        name + b":": None for name in view.families
    }
    by_family: dict[bytes, list[bytes]] = {}
    for column in sorted(given):
        by_family.setdefault(family_of(column), []).append(column)
    parts = []
    for name, columns in by_family.items():
        if (family := view.families.get(name)) is None:
            raise no_such_family(view.meta.name, name, view.meta.families)
        keys = [given[column] for column in columns]
        pick = itemgetter(*keys) if len(keys) > 1 else _only(keys[0])
        longest = _LARGE_PUT // len(given)
        if family.schema.is_mob:
            longest = min(longest, family.schema.mob_threshold)
        whole = kind in (DELETE_FAMILY, DELETE_FAMILY_VERSION)
        parts.append(
            Part(family, shape_of((FAMILY,) if whole else tuple(columns), kind, ttl), pick, longest)
        )
    versioned = [
        c for part in parts if kind == PUT and part.family.versioned for c in part.shape.columns
    ]
    keeps_deleted = kind != PUT and any(part.family.schema.keep_deleted_cells for part in parts)
    blank: list[list[Encoded]] = [
        [encode([b""] * len(p.shape.columns))] for p in parts if kind != PUT
    ]
    overhead = sum(map(len, given)) + 16 * len(given)
    return Plan(
        view.families, names, kind, ttl, parts, frozenset(versioned), keeps_deleted, blank, overhead
    )


def _only(key: Any) -> Callable[[Any], Sequence[Any]]:
    return lambda data: (data[key],)
