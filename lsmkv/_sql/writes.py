"""UPSERT, INSERT, UPDATE and DELETE. Each reads and then commits in one transaction."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any, Final

import pyarrow as pa
from sqlglot.tokenizer_core import TokenType

from lsmkv import _model as model
from lsmkv._api import Database, Table
from lsmkv._api.batch import size_of
from lsmkv._api.result import Result
from lsmkv._arguments import counted, selection
from lsmkv._errors import LimitError, SqlError
from lsmkv._model import MAX_BATCH, CellType, Mutation
from lsmkv._sql import catalog
from lsmkv._sql.catalog import Column, Definition
from lsmkv._sql.constants import Constant, Parameters, literal
from lsmkv._sql.dialect import Statement, Tokens, Words, quoted
from lsmkv._sql.frames import done
from lsmkv._sql.mutations import Encoded, Encoder, next_rowid, puts, shown_key
from lsmkv._sql.query import Query

_NARROWING: Final = ("WHERE", "ORDER BY", "LIMIT")  # the rows of an UPDATE or a DELETE


class Write(ABC):
    verb: str
    query: Query | None = None  # that finds the rows, or computes their values

    def __init__(self, db: Database, words: Words) -> None:
        self._words = words
        self._name = words.table_tokens()
        self.definition = target(db, Words(words.statement, self._name))
        if self.definition.is_view:
            cause = f"view {self.definition.name!r} is read-only; write its bytes with db.table()"
            raise words.error(cause, self._name[0])

    def run(self, db: Database, parameters: Parameters) -> Result:
        definitions = [self.definition, *(self.query.definitions if self.query else ())]
        with catalog.transaction(db, definitions, write=True) as transaction:
            mutations: list[Mutation] = []
            count = size = 0
            for rows, some in self._changes(transaction.tables, parameters):
                count, size = count + rows, size + sum(map(size_of, some))
                if size > MAX_BATCH:
                    raise LimitError(
                        f"the statement would write over the limit of {MAX_BATCH:,} bytes, so it "
                        "wrote nothing; narrow it with WHERE, or use load()"
                    )
                mutations += some
            transaction.commit([(self.definition.name, mutations)])
        return done(count)

    @abstractmethod
    def _changes(
        self, tables: Mapping[str, Table], parameters: Parameters
    ) -> Iterator[tuple[int, list[Mutation]]]:
        """Numbers of rows, each with those rows' mutations."""

    def _batches(
        self, tables: Mapping[str, Table], parameters: Parameters, width: int
    ) -> Iterator[pa.RecordBatch]:
        assert self.query
        with closing(self.query.parts(tables, parameters)) as parts:
            layout = next(parts)
            if len(layout.names) != width:
                given, wanted = counted(len(layout.names), "value"), counted(width, "column")
                raise SqlError(f"the query gives {given} for {wanted}")
            yield from map(layout.batch, parts)

    def _selecting(self, db: Database, expressions: list[Tokens], where: Tokens) -> Query:
        """The keys of the rows that the statement is about, and then the expressions' values."""
        statement = self._words.statement
        tokens = statement.made(f"SELECT {', '.join(quoted(c.name) for c in self.definition.key)}")
        for number, expression in enumerate(expressions):
            tokens += statement.made(", (") + expression + statement.made(f') AS "value {number}"')
        return Query(db, statement, tokens + statement.made("FROM") + self._name + where)

    def _alias(self, *keywords: str) -> None:
        words = self._words
        if words.take("AS") or (words.token and not words.sees(*keywords)):
            self._name = self._name + words.statement.made(f"AS {quoted(words.name())}")

    def _where(self) -> Tokens:
        words = self._words
        if words.sees("FROM", "USING"):
            raise words.error("to use another table, put a subquery in SET or WHERE")
        if words.token and not words.sees(*_NARROWING):
            words.fail("WHERE")
        tokens = words.until("RETURNING", "GROUP BY", "UNION", "EXCEPT", "INTERSECT", "HAVING")
        words.end()
        return tokens


class Upsert(Write):
    """INSERT is the same, but refuses a key that exists."""

    def __init__(self, db: Database, words: Words, verb: str) -> None:
        _refuse_conflict_clause(words, "OR")
        words.choose("INTO")
        super().__init__(db, words)
        self.verb, definition = verb, self.definition
        columns = self._column_list()
        self._rows: list[list[Constant | None]] | None = None  # None marks what the query computes
        if words.take("VALUES"):
            self._rows = self._values(db, len(columns))
        else:
            self.query = Query(db, words.statement, words.until() or words.fail("VALUES or SELECT"))
        _refuse_conflict_clause(words, "ON")
        words.end()
        self._width = len(columns)
        self._numbered = definition.spec.numbered and definition.key[0] not in columns
        columns = columns + definition.key * self._numbered
        for column in definition.key:
            if column not in columns:
                raise SqlError(
                    f"table {definition.name!r}: key column {column.name!r} needs a value"
                )
        self._encoder = Encoder(definition, columns)
        self._lacking = [c for c in definition.columns if c.spec.required and c not in columns]

    def _column_list(self) -> list[Column]:
        words = self._words
        if not words.sees("(") or words.sees_next("SELECT", "WITH", "FROM", "("):
            return self.definition.visible
        columns: list[Column] = []
        for _ in words.listed():
            columns.append(column_named(words, self.definition, columns))
        return columns

    def _values(self, db: Database, width: int) -> list[list[Constant | None]]:
        words, rows = self._words, list[list[Constant | None]]()
        computed: Tokens = []
        while not rows or words.take(","):
            start = words.token
            items = [words.expression() for _ in words.listed()]
            if len(items) != width:
                given, wanted = counted(len(items), "value"), counted(width, "column")
                raise words.error(f"there are {given} for {wanted}", start)
            rows.append([simple_value(words.statement, item) for item in items])
            for item, value in zip(items, rows[-1]):
                if value is None:
                    computed += words.statement.made(", (" if computed else "SELECT (")
                    computed += item + words.statement.made(")")
        if computed:
            self.query = Query(db, words.statement, computed)
        return rows

    def _encoded(self, tables: Mapping[str, Table], parameters: Parameters) -> Iterator[Encoded]:
        rowid = (
            next_rowid(tables[self.definition.name], self.definition) if self._numbered else None
        )
        if self._rows is None:
            count = 0
            for batch in self._batches(tables, parameters, self._width):
                arrays = batch.columns
                if rowid is not None:
                    arrays.append(pa.array(range(rowid + count, rowid + count + len(batch))))
                yield self._encoder.arrays(arrays, count + 1)
                count += len(batch)
            return
        computed: Iterator[Any] = iter(())
        if self.query:
            layout, *parts = self.query.parts(tables, parameters)
            results = [row for part in parts for row in layout.rows(part)]
            if len(results) != 1 or len(results[0]) != sum(row.count(None) for row in self._rows):
                raise SqlError("each expression in VALUES must give one value")
            computed = iter(results[0])
        rows = [[v(parameters) if v else next(computed) for v in row] for row in self._rows]
        if rowid is not None:
            rows = [[*row, number] for number, row in enumerate(rows, rowid)]
        yield self._encoder.rows(rows, 1 if len(rows) > 1 else None)

    def _changes(
        self, tables: Mapping[str, Table], parameters: Parameters
    ) -> Iterator[tuple[int, list[Mutation]]]:
        definition, inserts = self.definition, self.verb == "INSERT"
        seen: set[bytes] = set()
        for encoded in self._encoded(tables, parameters):
            if inserts or self._lacking:
                query = model.Query(columns=selection([definition.marker]))
                for key, found in zip(
                    encoded.keys, tables[definition.name]._get(encoded.keys, query)
                ):
                    if inserts and (found or key in seen):
                        cause = "already has the key" if found else "is given twice the key"
                        raise catalog.refusal(
                            "constraint",
                            f"table {definition.name!r} {cause} {shown_key(definition, key)}",
                        )
                    if self._lacking and not found:
                        self._encoder.value(self._lacking[0], None)  # raises
                    seen.add(key)
            yield len(encoded.keys), list(puts(definition, encoded, fresh=self._numbered))


class Update(Write):
    verb = "UPDATE"

    def __init__(self, db: Database, words: Words) -> None:
        super().__init__(db, words)
        self._alias("SET")
        words.choose("SET")
        self._constants: dict[Column, Constant] = {}
        computed: dict[Column, Tokens] = {}
        while not (self._constants or computed) or words.take(","):
            start = words.token
            column = column_named(words, self.definition, [*self._constants, *computed])
            if not column.cell:
                cause = f"{column.name!r} is in the key; UPSERT the new row and DELETE the old one"
                raise words.error(cause, start)
            words.choose("=")
            tokens = words.expression(*_NARROWING, "FROM", "RETURNING")
            while words.sees("FROM") and tokens[-1].token_type is TokenType.DISTINCT:
                tokens += words.tokens(1) + words.expression(*_NARROWING, "FROM", "RETURNING")
            if (value := simple_value(words.statement, tokens)) is None:
                computed[column] = tokens
            else:
                self._constants[column] = value
        self.query = self._selecting(db, list(computed.values()), self._where())
        self._encoder = Encoder(self.definition, [*self.definition.key, *computed])

    def _changes(
        self, tables: Mapping[str, Table], parameters: Parameters
    ) -> Iterator[tuple[int, list[Mutation]]]:
        encoder, count = self._encoder, 0
        seen: set[bytes] = set()
        fixed = {
            c.cell: encoder.value(c, value(parameters)) for c, value in self._constants.items()
        }
        for batch in self._batches(tables, parameters, len(encoder.columns)):
            encoded = encoder.arrays(batch.columns, count + 1)
            encoded.cells.update({cell: [data] * len(batch) for cell, data in fixed.items()})
            count += len(batch)
            seen.update(encoded.keys)
            if len(seen) < count:  # as with unnest()
                raise SqlError("each expression in SET must give one value for a row")
            yield len(batch), list(puts(self.definition, encoded, fresh=False))


class Delete(Write):
    verb = "DELETE"

    def __init__(self, db: Database, words: Words) -> None:
        words.choose("FROM")
        super().__init__(db, words)
        self._alias(*_NARROWING, "USING")
        self.query = self._selecting(db, [], self._where())
        self._encoder = Encoder(self.definition, self.definition.key)

    def _changes(
        self, tables: Mapping[str, Table], parameters: Parameters
    ) -> Iterator[tuple[int, list[Mutation]]]:
        for batch in self._batches(tables, parameters, len(self.definition.key)):
            keys = self._encoder.arrays(batch.columns, 1).keys
            yield len(keys), [Mutation(key, CellType.DELETE_FAMILY, {}) for key in keys]


def _refuse_conflict_clause(words: Words, keyword: str) -> None:
    """Other databases have `INSERT OR REPLACE`, `ON CONFLICT` and `ON DUPLICATE KEY`."""
    if words.sees(keyword):
        raise words.error(
            "if a key exists, INSERT is refused and UPSERT updates its row; "
            "neither takes a clause for that"
        )


def target(db: Database, words: Words) -> Definition:
    """Of the table whose name comes next."""
    start = words.token
    try:
        return catalog.typed_table(db, words.table())[1]
    except ValueError as error:
        raise words.error(error, start) from None


def column_named(words: Words, definition: Definition, earlier: list[Column]) -> Column:
    start = words.token
    family, name = words.qualified()
    if (column := definition.find(name)) is None:
        raise words.error(definition.no_such_column(name), start)
    if family and family.lower() not in (
        (column.spec.family or "").lower(),
        definition.name.lower(),
    ):
        raise words.error(f"column {column.name!r} is not in family {family!r}", start)
    if column in earlier:
        raise words.error(f"column {column.name!r} is named twice", start)
    return column


def simple_value(statement: Statement, tokens: Tokens) -> Constant | None:
    """For a literal or a parameter."""
    if len(tokens) > 2 or tokens[0].token_type is TokenType.SELECT:
        return None
    return literal(statement.parse(tokens))
