"""ALTER TABLE, CREATE INDEX and each DROP.

A change that takes several steps is ordered so that a crash after any of them leaves right answers.
"""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from msgspec import structs

from lsmkv import _arguments as arguments
from lsmkv import _schema as schema
from lsmkv._api import Database, Table
from lsmkv._api.backend import CHUNK_ROWS
from lsmkv._arguments import selection
from lsmkv._model import CellType, Mutation, Query
from lsmkv._sql import catalog
from lsmkv._sql.catalog import ATTRIBUTE, Column, Definition, near
from lsmkv._sql.constants import Parameters
from lsmkv._sql.create import Columns, Options, descending, placed, require_families
from lsmkv._sql.dialect import Words
from lsmkv._sql.writes import column_named, target


def alter(db: Database, words: Words, parameters: Parameters) -> None:
    definition = target(db, words)
    table = db.table(definition.name)
    action = words.choose("ADD", "DROP", "RENAME")
    if action == "RENAME":
        words.choose("TO")
        name = words.table()
        words.end()
        if catalog.find_table(db, name) is not None and name.lower() != table.name.lower():
            raise ValueError(f"table {name!r} already exists")
        db.rename_table(table.name, name)
        return
    words.take("COLUMN")
    if action == "ADD":
        _add_columns(table, definition, words, parameters)
    else:
        _drop_columns(table, definition, words)


def _changed(table: Table, definition: Definition, **changes: Any) -> Definition:
    changed = catalog.checked(definition.name, structs.replace(definition.spec, **changes))
    table._set_attributes({ATTRIBUTE: changed.text})
    return changed


def _add_columns(
    table: Table, definition: Definition, words: Words, parameters: Parameters
) -> None:
    exist_ok = words.take("IF", "NOT", "EXISTS")
    columns = Columns(words)
    columns.read_one()
    while words.take(","):
        columns.read_one()
    options = Options(words, parameters)
    words.end()
    if columns.key or any(spec.required for spec in columns.specs):
        raise ValueError(
            "a new column is NULL in every row, so it cannot be NOT NULL or in the key"
        )
    if options.phoenix or options.table or (definition.is_view and options.families):
        raise ValueError("only options of a table's families can come with a new column")
    families = list(table.families())
    specs = [spec for spec in columns.specs if not (exist_ok and definition.find(spec.name))]
    specs = placed(specs, [], definition.spec.default_family, families)
    every = (*definition.spec.columns, *specs)
    catalog.checked(definition.name, structs.replace(definition.spec, columns=every))
    if definition.is_view:
        require_families(table, families)
    elif options.families or len(families) > len(table.families()):
        changes = options.of(list(dict.fromkeys(str(spec.family) for spec in specs)))
        table.alter(changes)
    _changed(table, _purged(table, definition), columns=every)


def _drop_columns(table: Table, definition: Definition, words: Words) -> None:
    missing_ok = words.take("IF", "EXISTS")
    columns: list[Column] = []
    while True:
        tokens = words.expression()
        if not missing_ok or definition.find(tokens[-1].text):
            name = Words(words.statement, tokens)
            columns.append(column_named(name, definition, columns))
            name.end()
        if not words.take(","):
            break
    words.end()
    for column in columns:
        if not column.cell:
            raise ValueError(f"column {column.name!r} is in the key, so it cannot be dropped")
    if not set(definition.visible) - set(columns):
        raise ValueError("a table keeps at least one column")
    cells = [column.cell for column in columns]
    for index, covered in table.indexes().items():
        if not definition.is_view and set(cells) & set(covered):
            definition = _drop_index(table, definition, index)
    names = {column.name for column in columns}
    kept = tuple(spec for spec in definition.spec.columns if spec.name not in names)
    dropped = () if definition.is_view else tuple(cell.decode() for cell in cells)
    _purged(
        table, _changed(table, definition, columns=kept, dropped=definition.spec.dropped + dropped)
    )


def _purged(table: Table, definition: Definition) -> Definition:
    """Deletes dropped columns' cells, which would come back in a new column of the same name."""
    if not definition.spec.dropped:
        return definition
    families = table.families()
    if cells := [c.encode() for c in definition.spec.dropped if c.partition(":")[0] in families]:
        markers = dict.fromkeys(cells, b"")
        for keys in _keys(table, cells):
            table._write([Mutation(key, CellType.DELETE_COLUMN, markers) for key in keys])
    return _changed(table, definition, dropped=())


def _keys(table: Table, cells: list[bytes]) -> Iterator[list[bytes]]:
    """Of the rows that have any of these cells."""
    with closing(table._scan_keys(Query(columns=selection(cells)))) as rows:
        while keys := [key for key, _ in islice(rows, CHUNK_ROWS)]:
            yield keys


def create_index(db: Database, words: Words) -> None:
    exist_ok = words.take("IF", "NOT", "EXISTS")
    name = schema.simple_name("index", words.name())
    words.choose("ON")
    definition = target(db, words)
    columns: list[Column] = []
    for _ in words.listed():
        columns.append(column_named(words, definition, columns))
        descending(words)  # an index is read in either direction
    for _ in words.listed() if words.take("INCLUDE") else ():  # rows come from the table anyway
        column_named(words, definition, [])
    words.end()
    table = db.table(definition.name)
    if name.lower() in map(str.lower, table.indexes()):
        if exist_ok:
            return
        raise ValueError(f"table {table.name!r} already has an index {name!r}")
    cells = [column.cell or definition.copy_cell(column) for column in columns]
    arguments.index_columns(cells)
    if uncopied := [c.name for c in columns if not (c.cell or definition.spec.copies.get(c.name))]:
        if definition.is_view:
            raise ValueError(f"an index of a view cannot have the key column {uncopied[0]!r}")
        _copy_key_columns(db, table, definition, uncopied)
    table.create_index(name, cells)


def _copy_key_columns(db: Database, table: Table, definition: Definition, names: list[str]) -> None:
    """Writers begin to add the copies first, and queries use them only when every row has them."""
    copies = definition.spec.copies
    definition = _changed(table, definition, copies=copies | dict.fromkeys(names, False))
    with catalog.transaction(db, [definition], write=True):
        pass  # a write that began without the copies has now ended, and the scan will see it
    cells = {c.position or 0: cell for c, cell in definition.copies.items() if c.name in names}
    marker = Query(columns=selection([definition.marker]))
    for keys in _keys(table, [definition.marker]):
        with catalog.transaction(db, [definition], write=True) as transaction:
            mutations = []
            # A copy has its marker's timestamp, so that they expire and are deleted together.
            for key, found in zip(keys, transaction.tables[table.name]._get_cells(keys, marker)):
                if found:
                    definition.decode_key(key)
                    parts = definition.format.split(key)
                    data = {cell: parts[position] for position, cell in cells.items()}
                    mutations.append(Mutation(key, CellType.PUT, data, found[0].timestamp))
            transaction.commit([(table.name, mutations)])
    _changed(table, definition, copies=copies | dict.fromkeys(names, True))


def drop_index(db: Database, words: Words) -> None:
    missing_ok = words.take("IF", "EXISTS")
    name = words.name()
    tables = [target(db, words).name] if words.take("ON") else db.tables()
    words.end()
    indexes = [
        (table, definition, index)
        for table in map(db.table, tables)
        if (definition := catalog.definition_of(table))
        for index in table.indexes()
    ]
    found = [each for each in indexes if each[2].lower() == name.lower()]
    if len(found) > 1:
        raise ValueError(f"several tables have an index {name!r}; add ON and the table's name")
    if found:
        _drop_index(*found[0])
    elif not missing_ok:
        raise ValueError(f"there is no index {name!r}; {near(name, [each[2] for each in indexes])}")


def _drop_index(table: Table, definition: Definition, name: str) -> Definition:
    """Copies that no index needs are no longer written. Those that remain are never wrong."""
    table.drop_index(name)
    covered = {cell for cells in table.indexes().values() for cell in cells}
    copies = {
        c.name: definition.spec.copies[c.name]
        for c, cell in definition.copies.items()
        if cell in covered
    }
    return (
        definition
        if copies == definition.spec.copies
        else _changed(table, definition, copies=copies)
    )


def drop(db: Database, words: Words, view: bool) -> None:
    """DROP TABLE removes the rows. DROP VIEW removes only the types."""
    missing_ok = words.take("IF", "EXISTS")
    tokens = words.table_tokens()
    words.end()
    table = catalog.find_table(db, Words(words.statement, tokens).table())
    if missing_ok and (table is None or (view and catalog.definition_of(table) is None)):
        return
    definition = target(db, Words(words.statement, tokens))
    if definition.is_view != view:
        kind = "view" if definition.is_view else "table"
        raise ValueError(f"{definition.name!r} is a {kind}; use DROP {kind.upper()}")
    if view:
        db.table(definition.name)._set_attributes({ATTRIBUTE: None})
    else:
        db.drop_table(definition.name)
