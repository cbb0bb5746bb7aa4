"""A planned query, and its two routes.

When a scan is the whole query, its rows are the answer. Otherwise DuckDB runs the query over scans.
Those are narrowed by the same conditions, which DuckDB then tests again, so they need not be exact.
"""

from collections.abc import Generator, Iterator, Mapping
from typing import Any

from sqlglot import exp

from lsmkv import _model as model
from lsmkv._api import Database, Table
from lsmkv._api.result import Result
from lsmkv._arguments import IndexChoice
from lsmkv._errors import SqlError
from lsmkv._index.conditions import terms
from lsmkv._model import ColumnBatch
from lsmkv._sql import catalog, ordered
from lsmkv._sql.batches import window
from lsmkv._sql.catalog import near
from lsmkv._sql.constants import Parameters
from lsmkv._sql.dialect import Statement, Tokens
from lsmkv._sql.frames import ScanOutput
from lsmkv._sql.scans import Reader, Scan
from lsmkv._sql.shape import Shape, hinted_index
from lsmkv._sql.sources import Source, Sources
from lsmkv._sql.streams import Streams


class Query:
    def __init__(self, db: Database, statement: Statement, tokens: Tokens) -> None:
        tree = statement.parse(tokens)
        if not isinstance(tree, exp.Query | exp.Values) or tree.find(exp.DML, exp.Into):
            raise statement.error("only a query can stand here", tokens[0])
        self._sources = sources = Sources(db, statement, tree)
        self.definitions = [source.definition for source in sources.all]
        self._hints = {source: hinted_index(statement.hints, source) for source in sources.all}
        self.streams = Streams(statement, tokens, tree, sources)
        self.shape = shape = Shape.of(tree, sources)
        self._direct = None  # what reading needs if a scan proves to be the answer
        if shape and shape.outputs and shape.reverse is not None:
            reader = Reader(shape.source.definition, shape.outputs, shape.source.pushdown.tested)
            self._direct = shape.source, reader, ScanOutput(shape.names, reader)

    def run(self, db: Database, parameters: Parameters) -> Result:
        known = {}
        if self._direct:
            source, reader, output = self._direct
            table = catalog.current(db, source.definition)
            known[source] = scan = self._scan(source, table, parameters)
            if scan.is_answer and reader.is_one_read(scan):  # which is a snapshot by itself
                return Result(output, reader.read_once(table, scan))
            if not scan.is_answer:  # a subquery may read other tables
                known.clear()
        parts = self._in_snapshot(db, parameters, known)
        return Result(next(parts), parts)

    def _in_snapshot(
        self, db: Database, parameters: Parameters, known: Mapping[Source, Scan]
    ) -> Generator[Any, None, None]:
        with catalog.transaction(db, self.definitions) as transaction:
            yield from self.parts(transaction.tables, parameters, known)

    def parts(
        self, tables: Mapping[str, Table], parameters: Parameters, known: Mapping[Source, Scan] = {}
    ) -> Generator[Any, None, None]:
        """Yields the layout of the result's parts, and then the parts."""
        scans = known or self.scans(tables, parameters)
        if self._direct and (scan := scans[self._direct[0]]).is_answer:
            _, reader, output = self._direct
            yield output
            yield from _answer(tables[reader.definition.name], reader, scan)
        else:
            yield from self.streams.parts(tables, scans, parameters)

    def scans(self, tables: Mapping[str, Table], parameters: Parameters) -> dict[Source, Scan]:
        return {s: self._scan(s, tables[s.definition.name], parameters) for s in self._sources.all}

    def _scan(self, source: Source, table: Table, parameters: Parameters) -> Scan:
        hint, shape = self._hints[source] and self.hint(source, table), self.shape
        indexed = table._plans_indexes if hint is None else bool(hint)
        access, index = source.pushdown.access(parameters, indexed), hint
        # A hint changes no answer, so one that cannot serve the condition is passed over.
        if hint and terms(table.indexes()[hint], model.Query(filter=access.filter)) is None:
            index = False
        bounds = shape.window(parameters) if shape and shape.source is source else None
        if shape is None or bounds is None:
            return Scan(access, index)
        offset, limit = bounds
        if shape.reverse is None and shape.order and limit:
            way: ordered.Route | str = "on HBase only a hint asks for one"
            if hint is False:
                way = "the hint NO_INDEX forbids it"
            elif indexed:
                way = ordered.route(table, source.definition, access, shape.order, hint)
            return Scan(access, index, first=offset + limit, way=way)
        if shape.reverse is None or not access.exact:
            return Scan(access, index)
        if self._direct:
            return Scan(access, index, shape.reverse, offset, limit, True)
        if shape.order and limit is not None:
            return Scan(access, index, shape.reverse, 0, offset + limit)
        return Scan(access, index)

    def hint(self, source: Source, table: Table) -> IndexChoice:
        if not (hint := self._hints[source]):
            return hint
        known = list(table.indexes())
        for name in hint, *known:
            if name in known and name.lower() == hint.lower():
                return name
        raise SqlError(f"table {table.name!r} has no index {hint!r}; {near(hint, known)}")


def _answer(table: Table, reader: Reader, scan: Scan) -> Iterator[ColumnBatch]:
    """Several reads may return rows that the window then drops, so objects are read after it."""
    objects = reader.definition.objects(table).intersection(reader.outputs)
    early = reader.without(objects) if objects else reader
    batches = window(early.read(table, scan), scan.offset, scan.limit)
    return reader.coalesced(reader.completed(table, batches, early) if objects else batches)
