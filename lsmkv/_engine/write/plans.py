"""Checks a set of column names once, so that a write need not look at them again.

A *plan* says how a write with those names divides into records, one for each family.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, count
from operator import length_hint
from typing import Any, Final, TypeAlias

from msgspec import Struct

from lsmkv._arguments import cell_value, column_name, family_of, require_put_fits
from lsmkv._engine.mvcc.cells import (
    DELETE_FAMILY,
    DELETE_FAMILY_VERSION,
    FAMILY,
    PUT,
    Shape,
    decode_tuple,
    encode,
    memory_of,
    shape_of,
)
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.batch import picker
from lsmkv._engine.storage.store import Family
from lsmkv._engine.storage.wal import Shapes
from lsmkv._model import LATEST, MAX_VALUE
from lsmkv._schema import no_such_family

_LARGE_PUT: Final = 16 << 20  # bytes that a put may encode before its whole size is checked

# A record's values. They stay in a list if some are large, and may be bound for a MOB file.
Encoded: TypeAlias = bytes | list[bytes]


def length_of(values: tuple[Any, ...]) -> int:
    """Of them all together. If any is not `bytes`, more than any limit."""
    length = 0
    for value in values:
        if type(value) is not bytes:
            return LATEST
        length += len(value)
    return length


class Part(Struct, gc=False):
    """One family's columns in a plan."""

    family: Family
    shape: Shape
    pick: Callable[[Any], Sequence[Any]]  # takes their values from all of the caller's, in order


class Plan(Struct, gc=False):
    families: dict[bytes, Family]  # the view's, by which a plan is known to be current
    names: tuple[Any, ...]
    columns: list[bytes]  # the same, checked
    kind: int
    ttl: int
    parts: list[Part]
    shapes: Shapes  # theirs, as the log takes them
    longest: int  # the longest value that is encoded at once
    versioned: frozenset[bytes]  # the columns for which a second put in a millisecond is a version
    keeps_deleted: bool  # it has markers for a family with keep_deleted_cells
    blank: list[list[Encoded]]  # if it is for markers, the `values` of one row
    overhead: int  # about what a row costs beyond its key and values

    def put(self, row: bytes, data: Mapping[Any, Any], timestamp: int | None) -> "Write":
        """`data` has this plan's names, in their order."""
        values = tuple(data.values())
        if length_of(values) > self.longest:
            values, large = self.checked(values)
            if large:
                return self.puts([row], [values], timestamp, large)
        records: list[list[Encoded]] = []
        for part in self.parts:
            records.append([encode(part.pick(values))])
        return Write(self, [row], records, timestamp)

    def puts(
        self, rows: list[bytes], values: list[tuple[bytes, ...]], timestamp: int | None, large: bool
    ) -> "Write":
        """For values that are `checked` already."""
        form: Callable[[Any], Encoded] = list if large else encode
        records = [list(map(form, map(part.pick, values))) for part in self.parts]
        return Write(self, rows, records, timestamp, 0, large)

    def columns_put(
        self, rows: list[bytes], vectors: Sequence[Sequence[bytes]], timestamp: int | None
    ) -> "Write":
        """`puts`, for short values that come a column at a time."""
        records: list[list[Encoded]]
        records = [[*map(encode, zip(*part.pick(vectors)))] for part in self.parts]
        return Write(self, rows, records, timestamp)

    def markers(self, row: bytes, timestamp: int | None) -> "Write":
        return Write(self, [row], self.blank, timestamp)

    def checked(self, values: tuple[Any, ...]) -> tuple[tuple[bytes, ...], bool]:
        """One row's values as `bytes`, and whether any is too long to be encoded at once."""
        if 4 * sum(map(length_hint, values)) <= self.longest:  # UTF-8 has at most 4 bytes a letter
            try:
                return tuple(map(str.encode, values)), False
            except TypeError:
                pass
        else:
            require_put_fits(values)
        if set(map(type, values)) != {bytes} or max(map(len, values)) > MAX_VALUE:
            values = tuple(map(cell_value, values, self.columns))
        if large := max(map(len, values)) > self.longest:
            require_put_fits(values)
        return values, large


class Write(Struct, gc=False):
    """Rows that are written alike."""

    plan: Plan
    rows: list[bytes]
    values: list[list[Encoded]]  # for each part of the plan, one for each row
    timestamp: int | None
    at_least: int = 0  # the lowest timestamp that it may be assigned
    large: bool = False  # its values are not encoded yet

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
        view.plans.remember(key, plan, 2 * memory_of(plan.columns))
    return plan


def _new_plan(view: TableView, names: tuple[Any, ...], kind: int, ttl: int) -> Plan:
    if kind == PUT and not names:
        raise ValueError("a put needs at least one column")
    checked = list(map(column_name, names))
    given = dict(zip(checked or [name + b":" for name in view.families], count()))
    longest = _LARGE_PUT // len(given)
    by_family: dict[bytes, list[bytes]] = {}
    for column in sorted(given):
        by_family.setdefault(family_of(column), []).append(column)
    parts: list[Part] = []
    for name, columns in by_family.items():
        if (family := view.families.get(name)) is None:
            raise no_such_family(view.meta.name, name, view.meta.families)
        if family.schema.is_mob:
            longest = min(longest, family.schema.mob_threshold)
        whole = kind in (DELETE_FAMILY, DELETE_FAMILY_VERSION)
        shape = shape_of((FAMILY,) if whole else tuple(columns), kind, ttl)
        parts.append(Part(family, shape, picker([given[column] for column in columns])))
    versioned = [
        c for part in parts if kind == PUT and part.family.versioned for c in part.shape.columns
    ]
    keeps_deleted = kind != PUT and any(part.family.schema.keep_deleted_cells for part in parts)
    blank: list[list[Encoded]] = [
        [encode([b""] * len(p.shape.columns))] for p in parts if kind != PUT
    ]
    overhead = sum(map(len, given)) + 16 * len(given)
    return Plan(
        view.families,
        names,
        checked,
        kind,
        ttl,
        parts,
        Shapes([(part.family.id, part.shape) for part in parts]),
        longest,
        frozenset(versioned),
        keeps_deleted,
        blank,
        overhead,
    )
