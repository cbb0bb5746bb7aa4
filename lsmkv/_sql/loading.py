"""`Database.load`: a data frame, or any Arrow stream, into a typed table."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import structs

from lsmkv import _schema as schema
from lsmkv._api import Database, Table
from lsmkv._arguments import names_its_family
from lsmkv._errors import Error, SqlError, TableExistsError
from lsmkv._model import CellType, Mutation
from lsmkv._schema import Families, Options
from lsmkv._sql import catalog, types
from lsmkv._sql.catalog import (
    DEFAULT_FAMILY,
    RESERVED,
    ROWID,
    Column,
    ColumnSpec,
    Definition,
    TableSpec,
    near,
)
from lsmkv._sql.create import create_table, placed, same_family
from lsmkv._sql.input import Input
from lsmkv._sql.mutations import Encoder, next_rowid, shown_key


def load(
    db: Database, name: str, data: Any, key: str | Iterable[str] | None, families: Families | None
) -> int:
    name = schema.table_name(name)
    wanted = None if key is None else [key] if isinstance(key, str) else list(map(str, key))
    options = {} if families is None else schema.family_options(families)
    with ExitStack() as stack:
        rows = Input(data, stack)
        while True:
            try:
                return _load(db, name, rows, wanted, options)
            except catalog.Outdated:  # another caller made or changed the table meanwhile
                continue


def _load(
    db: Database, name: str, rows: Input, key: list[str] | None, options: Mapping[str, Options]
) -> int:
    table = catalog.find_table(db, name)
    try:
        if table is None:
            definition, families = _define(name, rows, key, options)
        else:
            definition = _existing(db, table, key, options)
        columns = _columns(definition, rows.schema.names)
    except ValueError as error:
        raise SqlError(f"cannot load table {name!r}: {error}") from None
    numbered = definition.spec.numbered and definition.key[0] not in columns
    encoder = Encoder(definition, columns + definition.key * numbered)
    _check(encoder, rows, numbered)
    if table is not None:
        _store(db, table, encoder, rows, numbered)
        return rows.count
    try:
        table = create_table(db, definition, families)
    except TableExistsError:
        raise catalog.Outdated from None
    try:
        _store(db, table, encoder, rows, numbered)
    except BaseException:
        with suppress(Error):
            if _is_empty(table):
                db.drop_table(name)
        raise
    return rows.count


def _split(label: str, families: Container[str]) -> tuple[str | None, str]:
    """A column's family, if its label gives one, and its name."""
    family, _, name = label.partition(":")
    qualified = name and (family in families or names_its_family(label))
    return (family, name) if qualified else (None, label)


def _define(
    name: str, rows: Input, key: list[str] | None, options: Mapping[str, Options]
) -> tuple[Definition, dict[str, Options]]:
    specs = []
    for at, field in enumerate(rows.schema):
        try:
            kind = types.for_arrow(field.type)
        except ValueError as error:
            raise ValueError(f"column {field.name!r}: {error}") from None
        family, column = _split(field.name, options)
        label = field.name if family else None
        spec = ColumnSpec(column, kind.name, family, label=label, dtype=rows.dtypes.get(field.name))
        untyped = pa.types.is_null(field.type)
        specs.append(spec if untyped else catalog.with_origin(spec, field, rows.categories(at)))
    if not specs:
        raise ValueError("the data has no columns")
    known = [spec.name for spec in specs]
    if key is None:
        if ROWID in map(str.lower, known):
            raise ValueError(f"there is a column {ROWID!r} already; give key=, which may name it")
        specs, names = [ColumnSpec(ROWID, "BIGINT"), *specs], [ROWID]
    else:
        if not key:
            raise ValueError("key is empty; leave it out to number the rows")
        names = [_named(each, specs).name for each in key]
        specs = [structs.replace(s, family=None) if s.name in names else s for s in specs]
    families: list[str] = []
    specs = placed(specs, names, DEFAULT_FAMILY, families)
    families = families or [DEFAULT_FAMILY]
    given = {same_family(family, families): each for family, each in options.items()}
    for family in given.keys() - families:
        raise ValueError(f"no column is in family {family!r}; name one as '{family}:name'")
    parts = tuple((each, False) for each in names)
    table = TableSpec(1, tuple(specs), parts, families[0], numbered=key is None)
    return catalog.checked(name, table), {family: given.get(family, {}) for family in families}


def _named(label: str, specs: Sequence[ColumnSpec]) -> ColumnSpec:
    for spec in specs:
        if label.lower() in (
            spec.name.lower(),
            f"{spec.family}:{spec.name}".lower(),
            (spec.label or spec.name).lower(),
        ):
            return spec
    raise ValueError(f"there is no column {label!r}; {near(label, [spec.name for spec in specs])}")


def _existing(
    db: Database, table: Table, key: list[str] | None, options: Mapping[str, Options]
) -> Definition:
    definition = catalog.definition_of(table)
    if definition is None or definition.is_view:
        raise ValueError("it holds bytes that SQL did not write; choose another name")
    stored = [column.name for column in definition.key]
    if key is not None and [_named(each, definition.spec.columns).name for each in key] != stored:
        raise ValueError(f"it exists with the key {stored}")
    schema.require_compatible(table.name, table.families(), options)
    return definition


def _columns(definition: Definition, labels: list[str]) -> list[Column]:
    columns = []
    for label in labels:
        column = definition.find(label) or definition.find(
            _named(label, definition.spec.columns).name
        )
        assert column
        if column in columns:
            raise ValueError(f"there are two columns named {column.name!r}")
        columns.append(column)
    for column in definition.visible:
        if column not in columns and (column.spec.required or not column.cell):
            raise ValueError(f"the data lacks the column {column.name!r}, which cannot be NULL")
    return columns


def _arrays(rows: Input, rowid: int | None) -> Iterator[tuple[list[pa.Array], int]]:
    """Each batch's columns, with the number of its first row."""
    count = 0
    for batch in rows:
        arrays = batch.columns
        if rowid is not None:
            arrays.append(pa.array(np.arange(len(batch)) + (rowid + count)))
        yield arrays, count + 1
        count += len(batch)


def _check(encoder: Encoder, rows: Input, numbered: bool) -> None:
    seen: set[bytes] = set()
    for arrays, first in _arrays(rows, 1 if numbered else None):
        keys = encoder.keys(arrays, first)
        if numbered:
            continue
        if len(distinct := set(keys)) < len(keys) or not seen.isdisjoint(distinct):
            for number, key in enumerate(keys, first):
                if key in seen:
                    definition = encoder.definition
                    raise catalog.refusal(
                        "constraint",
                        f"table {definition.name!r}, row {number:,}: the key "
                        f"{shown_key(definition, key)} is repeated; add a column to the key, "
                        "or give none to number the rows",
                        number,
                    )
                seen.add(key)
        seen |= distinct


def _is_empty(table: Table) -> bool:
    return not table.count(limit=1)


def _store(db: Database, table: Table, encoder: Encoder, rows: Input, numbered: bool) -> None:
    definition = encoder.definition
    if not rows.count:
        return
    fresh = numbered or _is_empty(table)
    with _rowids(db, table, definition, rows.count) if numbered else nullcontext() as rowid:
        batches = (encoder.by_column(*each, fresh=fresh) for each in _arrays(rows, rowid))
        table._bulk_load_columns(chain.from_iterable(batches))


@contextmanager
def _rowids(db: Database, table: Table, definition: Definition, count: int) -> Iterator[int]:
    """The first of `count` numbers that no other writer will take.

    Writers number on from the last row key, so a cell that SQL does not see holds the last place.
    """
    cell = {f"{definition.spec.marker_family}:{RESERVED}".encode(): b""}
    with catalog.transaction(db, [definition], write=True) as transaction:
        first = next_rowid(transaction.tables[table.name], definition)
        (last,) = Encoder(definition, definition.key).rows([[first + count - 1]]).keys
        transaction.commit([(table.name, [Mutation(last, CellType.PUT, cell)])])
    try:
        yield first
    finally:
        with suppress(Error):
            table._write([Mutation(last, CellType.DELETE_COLUMN, cell)])
