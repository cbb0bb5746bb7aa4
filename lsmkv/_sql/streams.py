"""The route through DuckDB: a stream for each table goes in, and the answer comes out."""

import re
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, suppress
from functools import cached_property, partial
from typing import Any, Final

import pyarrow as pa
from sqlglot import exp

from lsmkv._api import Table
from lsmkv._errors import SqlError, UnsupportedError
from lsmkv._model import ColumnBatch
from lsmkv._sql import duck, ordered
from lsmkv._sql.batches import window
from lsmkv._sql.catalog import RESERVED, Column, near
from lsmkv._sql.constants import Parameters
from lsmkv._sql.dialect import Statement, Tokens
from lsmkv._sql.frames import Output, as_stored
from lsmkv._sql.rewrite import Rewrite, handle_type, output_name
from lsmkv._sql.scans import OBJECT_ROWS, Reader, Scan
from lsmkv._sql.sources import Source, Sources

_RESULT_ROWS: Final = 8192
_MAY_BE_LARGE: Final = re.compile(r"BLOB|VARCHAR|\[")
_UNKNOWN_COLUMN: Final = re.compile(
    r'Referenced column "?(.+?)"? (?:was )?not found|does not have a column named "(.+)"'
)
_MENTIONED: Final = re.compile(r"""with name (\w+)|'(\w+)\(|"([^"\n]+)"|'([^'\n]+)'""")


class Streams:
    def __init__(
        self, statement: Statement, tokens: Tokens, tree: exp.Expr, sources: Sources
    ) -> None:
        self._statement, self._tokens, self._tree, self._sources = statement, tokens, tree, sources
        self._rewrites: dict[tuple[frozenset[Column], ...], Rewrite] = {}

    def parts(
        self, tables: Mapping[str, Table], scans: Mapping[Source, Scan], parameters: Parameters
    ) -> Generator[Any, None, None]:
        """Yields the layout of the result's parts, and then the parts."""
        rewrite = self._rewrite(tables)
        with closing(duck.Session(self._error)) as session:
            heavy = _add_tables(session, rewrite, tables, scans)
            relation = session.bind(rewrite.text, parameters)
            kinds = list(map(str, relation.types))
            heavy = heavy and any(map(_MAY_BE_LARGE.search, kinds))
            schema, batches = session.start(relation, OBJECT_ROWS if heavy else _RESULT_ROWS)
            names = list(map(self._name, schema.names))
            numbers = {handle_type(number): number for number in range(len(rewrite.handles))}
            late = [numbers.get(kind) for kind in schema.types]
            stored = self._stored_outputs(names)
            columns = [c if n is None else rewrite.handles[n][1] for c, n in zip(stored, late)]
            types = [c.type.arrow if c else kind for c, kind in zip(columns, schema.types)]
            yield Output(names, types, columns, kinds)

            def finished(array: pa.Array, column: Column | None, number: int | None) -> pa.Array:
                if number is not None:
                    return session.fetchers[number](array.flatten()[0].to_pylist())
                return as_stored(array, column) if column else array

            size = _RESULT_ROWS if late.count(None) == len(late) else OBJECT_ROWS
            for batch in batches:
                for start in range(0, len(batch), size):
                    arrays = map(finished, batch.slice(start, size).columns, columns, late)
                    yield pa.record_batch(list(arrays), names)

    def check(
        self, tables: Mapping[str, Table], scans: Mapping[Source, Scan], parameters: Parameters
    ) -> None:
        """Raises for the names and types that running the query would, and reads nothing."""
        rewrite = self._rewrite(tables)
        with closing(duck.Session(self._error)) as session:
            _add_tables(session, rewrite, tables, scans)
            session.bind(rewrite.text, parameters)

    def _rewrite(self, tables: Mapping[str, Table]) -> Rewrite:
        """Which families hold MOBs is no part of a table's definition, and may change."""
        definitions = [source.definition for source in self._sources.all]
        objects = {each.name: each.objects(tables[each.name]) for each in definitions}
        if (key := tuple(objects.values())) not in self._rewrites:
            made = Rewrite(self._statement, self._tokens, self._tree, self._sources, objects)
            self._rewrites[key] = made
        return self._rewrites[key]

    def _name(self, output: str) -> str:
        is_stored = any(source.definition.find(output) for source in self._sources.all)
        return output if is_stored else output_name(output)

    def _stored_outputs(self, names: list[str]) -> list[Column | None]:
        """For each output, the stored column that it simply is, so that it keeps its type."""
        by_place, by_name = self._plain_outputs
        if len(by_place) == len(names):
            return by_place
        return [by_name.get(name) if names.count(name) == 1 else None for name in names]

    @cached_property
    def _plain_outputs(self) -> tuple[list[Column | None], dict[str, Column]]:
        """By place, or by name if a `*` leaves their places to DuckDB."""
        tree, resolve = self._tree, self._sources.resolve
        if not isinstance(tree, exp.Select) or tree.find(exp.Columns):
            return [], {}
        nodes = tree.expressions
        if not any(node.is_star for node in nodes):
            return [found and found[1] for found in (resolve(n.unalias()) for n in nodes)], {}
        # USING makes one column of two, whose type may be neither's.
        if any(join.args.get("using") or join.method for join in tree.args.get("joins") or ()):
            return [], {}
        aliases = {node.alias for node in nodes}
        return [], {
            column.name: column
            for source in self._sources.of(tree)
            if source.is_plain and len(source.stars) == 1
            if not any(source.stars[0].args.get(change) for change in ("replace", "rename"))
            for column in source.definition.visible
            if column.name not in aliases
        }

    def _error(self, message: str) -> SqlError:
        """DuckDB's message with its place. DuckDB has seen only the columns that were named."""
        found = _UNKNOWN_COLUMN.search(message) or _MENTIONED.search(message)
        name = "".join(filter(None, found.groups())) if found else None
        known = [c.name for source in self._sources.all for c in source.definition.columns]
        if name and _UNKNOWN_COLUMN.search(message) and name.lower() not in map(str.lower, known):
            message = f"there is no column {name!r}" + f"; {near(name, known)}" * bool(known)
        token = next((t for t in self._tokens if name and t.text.lower() == name.lower()), None)
        return self._statement.error(re.sub(r"^[\w ]+ Error: ", "", output_name(message)), token)


def _add_tables(
    session: duck.Session,
    rewrite: Rewrite,
    tables: Mapping[str, Table],
    scans: Mapping[Source, Scan],
) -> bool:
    """Returns whether large values may pass through DuckDB."""
    heavy = rewrite.fetches
    for source, scan in scans.items():
        definition, table = source.definition, tables[source.definition.name]
        handles = {c: n for n, (owner, c) in enumerate(rewrite.handles) if owner is source}
        for column, number in handles.items():
            session.fetchers[number] = partial(Reader(definition, [column]).values_of, table)
        reader = Reader(definition, [column for column in source.columns if column not in handles])
        heavy |= reader.heavy
        fields = [
            (column.name, handle_type(handles[column]) if column in handles else column.type.arrow)
            for column in source.columns
        ]
        schema = pa.schema(fields or [(RESERVED, pa.bool_())])  # a stream must have a column
        most = OBJECT_ROWS if handles and rewrite.fetches else None
        stream = partial(_stream, table, reader, scan, schema, most)
        session.add_table(rewrite.stream_name(source), schema, stream)
    if heavy:
        session.keep_batches_small()
    return heavy


def _batches(table: Table, reader: Reader, scan: Scan) -> Iterator[ColumnBatch]:
    if isinstance(scan.way, ordered.Route):
        with suppress(UnsupportedError):
            keys = ordered.first_rows(table, reader.definition, scan.access, scan.way, scan.first)
            if keys is not None:
                return reader.fetch(table, keys, scan.access.filter)
    return window(reader.read(table, scan), 0, scan.limit)


def _stream(
    table: Table, reader: Reader, scan: Scan, schema: pa.Schema, most: int | None
) -> Iterator[pa.RecordBatch]:
    """Batches of at most `most` rows. The fields that `reader` does not read are handles."""
    for batch in reader.coalesced(_batches(table, reader, scan)):
        arrays = {column.name: array for column, array in zip(reader.outputs, reader.arrays(batch))}
        count = len(batch.rows)
        for field in schema:
            if field.name == RESERVED:
                arrays[field.name] = pa.nulls(count, field.type)
            elif field.name not in arrays:
                keys = pa.array(batch.rows, pa.binary())
                arrays[field.name] = pa.StructArray.from_arrays([keys], fields=list(field.type))
        whole = pa.record_batch([arrays[name] for name in schema.names], schema=schema)
        for start in range(0, count, most or count):
            yield whole.slice(start, most)
