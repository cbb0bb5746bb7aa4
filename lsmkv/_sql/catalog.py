"""A table's columns and types. They are JSON in one of its attributes, and so travel with it."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, Final, Literal

import msgspec
import pyarrow as pa
from msgspec import Struct

from lsmkv._api import Database, Table
from lsmkv._api.transaction import Transaction
from lsmkv._arguments import show
from lsmkv._errors import NoSuchTableError, SqlError, UnsupportedError
from lsmkv._schema import table_name
from lsmkv._sql import types
from lsmkv._sql.keys import KeyFormat, KeyPart
from lsmkv._sql.types import MISFITS, SqlType

ATTRIBUTE: Final = "lsmkv.sql"
DEFAULT_FAMILY: Final = "0"
MAX_COLUMNS: Final = 4000
ROWID: Final = "rowid"
RESERVED: Final = "__lsmkv"  # no name that a user gives may start with this

# Phoenix gives each row this cell, so that a row exists even if all its columns are NULL.
MARKER: Final = "_0"
MARKER_VALUE: Final = b"x"


class ColumnSpec(Struct, frozen=True, omit_defaults=True):
    name: str
    type: str
    family: str | None = None  # a key column has none
    required: bool = False
    label: str | None = None  # its name in the frame that it came from, if that was another
    origin: str | None = None  # that frame's column with no rows, as an Arrow stream in base 64
    dtype: str | None = None  # and the name of its pandas dtype


class TableSpec(Struct, frozen=True, omit_defaults=True):
    version: int
    columns: tuple[ColumnSpec, ...]
    key: tuple[tuple[str, bool], ...]  # each column's name, and whether it is DESC
    marker_family: str | None  # a view has none
    default_family: str = DEFAULT_FAMILY
    buckets: int = 0
    numbered: bool = False  # the key is `rowid`, which lsmkv counts up
    # An index covers only cells, so a key column that is in one is copied to a cell of each row.
    # The value says whether the rows that were there before have their copies yet.
    copies: dict[str, bool] = {}
    dropped: tuple[str, ...] = ()  # cells of dropped columns, until they have all been deleted


class Column:
    """`cell` is where its values are stored, or else `position` is its place in the key."""

    __slots__ = ("cell", "name", "origin", "position", "spec", "type")

    def __init__(self, spec: ColumnSpec, position: int | None) -> None:
        self.spec, self.name, self.position = spec, spec.name, position
        self.cell = b"" if spec.family is None else f"{spec.family}:{spec.name}".encode()
        self.origin: pa.RecordBatch | None = None
        self.type = types.named(spec.type)
        if spec.origin is not None:
            self.origin = pa.ipc.open_stream(b64decode(spec.origin)).read_next_batch()
            self.type = types.for_arrow(self.origin.schema.types[0])

    def __repr__(self) -> str:
        return f"{self.name} {self.type}"


class Definition:
    """A typed table or view, as one version of its attribute describes it. It never changes."""

    def __init__(self, name: str, spec: TableSpec, text: str) -> None:
        self.name, self.spec, self.text = name, spec, text
        positions = {column: at for at, (column, _) in enumerate(spec.key)}
        self.columns = [Column(each, positions.get(each.name)) for each in spec.columns]
        self._by_name = {column.name.lower(): column for column in self.columns}
        self._by_cell = {column.cell: column for column in self.columns if column.cell}
        self.key = [self._by_name[column.lower()] for column, _ in spec.key]
        parts = [
            KeyPart(column.type, descending, column is self.key[-1])
            for column, (_, descending) in zip(self.key, spec.key)
        ]
        self.format = KeyFormat(parts, spec.buckets)
        self.is_view = spec.marker_family is None
        self.marker = b"" if self.is_view else f"{spec.marker_family}:{MARKER}".encode()
        # What `*` stands for. As in SQLite and DuckDB, `rowid` must be asked for.
        self.visible = [c for c in self.columns if c.cell] if spec.numbered else self.columns
        self.copies = {c: self.copy_cell(c) for c in self.key if c.name in spec.copies}

    def find(self, name: str) -> Column | None:
        return self._by_name.get(name.lower())

    def no_such_column(self, name: str) -> str:
        known = [column.name for column in self.columns]
        return f"table {self.name!r} has no column {name[:80]!r}; {near(name, known)}"

    def objects(self, table: Table) -> frozenset[Column]:
        """The columns whose values may be MOBs, which are worth reading last, if at all."""
        families = table.families()
        return frozenset(
            column
            for column in self._by_cell.values()
            if column.type.large
            and getattr(families.get(column.spec.family or ""), "is_mob", False)
        )

    def copy_cell(self, column: Column) -> bytes:
        return f"{self.spec.marker_family}:{RESERVED}_{column.name}".encode()

    def indexed(self, cells: Iterable[bytes]) -> list[Column]:
        """An index's leading columns, for as long as they are this table's."""
        copied = {cell: c for c, cell in self.copies.items() if self.spec.copies[c.name]}
        columns = []
        for cell in cells:
            if (column := self._by_cell.get(cell) or copied.get(cell)) is None:
                break
            columns.append(column)
        return columns

    def decode_key(self, row: bytes) -> tuple[Any, ...]:
        """The values of `key`'s columns. SqlError if the bytes do not fit them."""
        try:
            return tuple([c.type.decode(d) for c, d in zip(self.key, self.format.split(row))])
        except MISFITS as error:
            declared = ", ".join(map(repr, self.key))
            raise refusal(
                "data",
                f"table {self.name!r}, row {show(row)}: the key is not ({declared}): {error}",
            ) from None

    def column_at(self, cell: bytes) -> Column | None:
        """The column stored in `family:qualifier`. None for `_0` and other undeclared cells."""
        return self._by_cell.get(cell)

    def decode_cell(self, row: bytes, column: Column, data: bytes) -> Any:
        """The value. SqlError if the bytes do not fit the column's type."""
        try:
            return column.type.decode(data)
        except MISFITS as error:
            raise refusal(
                "data",
                f"table {self.name!r}, row {show(row)}, column {column.name!r}: "
                f"the cell {show(data)} is no {column.type}: {error}",
            ) from None


def definition_of(table: Table) -> Definition | None:
    """A table's columns and types, or None if it has only bytes."""
    text = table._attributes().get(ATTRIBUTE)
    return None if text is None else _parsed(table.name, text)


@lru_cache(maxsize=256)
def _parsed(name: str, text: str) -> Definition:
    try:
        spec = msgspec.json.decode(text, type=TableSpec)
        if spec.version == 1:
            return Definition(name, spec, text)
    except (ValueError, KeyError) as error:
        raise SqlError(f"the stored types of table {name!r} cannot be read: {error}") from None
    raise UnsupportedError(f"the types of table {name!r} were stored by a later lsmkv")


def checked(name: str, spec: TableSpec) -> Definition:
    """A new definition. ValueError if it breaks a rule."""
    if len(spec.columns) > MAX_COLUMNS:
        raise ValueError(f"{len(spec.columns):,} columns are over the limit of {MAX_COLUMNS:,}")
    in_key = [column for column, _ in spec.key]
    for names, where in ([c.name for c in spec.columns], ""), (in_key, " in the key"):
        seen = set()
        for each in names:
            if each.lower() in seen:
                raise ValueError(f"there are two columns named {each!r}{where}")
            seen.add(each.lower())
    for column in spec.columns:
        text = column.name
        if not 0 < len(text.encode()) <= 1000 or "\0" in text:
            raise ValueError(
                f"a column's name has 1 to 1,000 bytes and no NUL, unlike {text[:40]!r}"
            )
        if text == MARKER or text.lower().startswith(RESERVED):
            raise ValueError(f"the name {text!r} is reserved")
    return Definition(name, spec, msgspec.json.encode(spec).decode())


def column_spec(name: str, kind: SqlType, family: str | None, required: bool) -> ColumnSpec:
    return with_origin(ColumnSpec(name, kind.name, family, required), pa.field(name, kind.arrow))


def with_origin(spec: ColumnSpec, field: pa.Field, sample: pa.Array | None = None) -> ColumnSpec:
    """Remember an Arrow type that says more than the SQL type's name does."""
    if field.type == types.named(spec.type).arrow and not field.metadata:
        return spec
    empty = pa.array([], field.type) if sample is None else sample
    batch = pa.record_batch([empty], schema=pa.schema([field.with_nullable(True)]))
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write(batch)
    return msgspec.structs.replace(spec, origin=b64encode(sink.getvalue()).decode())


def refusal(fault: Literal["data", "constraint"], message: str, row: int | None = None) -> SqlError:
    """An error that is not the statement's fault. PEP 249 has a class for each of these.

    `row` is the number of the row among those given, by which an import finds its line.
    """
    error = SqlError(message)
    error.__dict__.update(_fault=fault, _row=row)
    return error


class Outdated(Exception):
    """A table's types are not those that a plan was made for. The statement is planned again."""


def current(db: Database, definition: Definition) -> Table:
    try:
        table = db.table(definition.name)
    except NoSuchTableError:
        raise Outdated from None
    if table._attributes().get(ATTRIBUTE) != definition.text:
        raise Outdated
    return table


@contextmanager
def transaction(
    db: Database, definitions: Sequence[Definition], *, write: bool = False
) -> Iterator[Transaction]:
    """A snapshot of the tables in which they have exactly these definitions."""
    with ExitStack() as stack:
        try:
            begun = stack.enter_context(db._transaction({d.name for d in definitions}, write=write))
        except NoSuchTableError:
            raise Outdated from None
        if any(begun.tables[d.name]._attributes().get(ATTRIBUTE) != d.text for d in definitions):
            raise Outdated
        yield begun


def find_table(db: Database, name: str) -> Table | None:
    """The table of exactly that name, or else of that name in another case."""
    try:
        return db.table(table_name(name))
    except NoSuchTableError:
        alike = [each for each in db.tables() if each.lower() == table_name(name).lower()]
        return db.table(alike[0]) if len(alike) == 1 else None
    except ValueError:
        return None


def typed_table(db: Database, name: str) -> tuple[Table, Definition]:
    """ValueError if there is no such table, or it has no types."""
    if (table := find_table(db, name)) is None:
        raise ValueError(f"there is no table {name[:80]!r}; {near(name, db.tables())}")
    if (definition := definition_of(table)) is None:
        raise ValueError(
            f"table {table.name!r} has only bytes; give its columns types with CREATE VIEW"
        )
    return table, definition


def near(name: str, known: Sequence[str]) -> str:
    """The end of a message about an unknown name, which may be in any case."""
    from difflib import get_close_matches

    by_lower = {each.lower(): each for each in known}
    if nearest := get_close_matches(name[:200].lower(), by_lower, n=1):
        return f"did you mean {by_lower[nearest[0]]!r}?"
    return f"choose from {', '.join(known[:20])}" if known else "there are none"
