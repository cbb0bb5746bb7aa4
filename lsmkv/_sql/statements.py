"""Tells statements apart, and keeps the plans of those that are run again."""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Final, Protocol

from lsmkv._api import Database
from lsmkv._api.result import Result
from lsmkv._errors import Error, SqlError
from lsmkv._sql import alter, catalog, constants
from lsmkv._sql.constants import Parameters
from lsmkv._sql.create import create, create_statement
from lsmkv._sql.dialect import Statement, Words, too_deep
from lsmkv._sql.explain import Explain
from lsmkv._sql.frames import done, texts
from lsmkv._sql.query import Query
from lsmkv._sql.writes import Delete, Update, Upsert, Write, target

_QUERIES: Final = ("SELECT", "WITH", "FROM", "VALUES", "(")
_WRITES: Final = ("UPSERT", "INSERT", "UPDATE", "DELETE")
_SCHEMA_CHANGES: Final = ("CREATE", "ALTER", "DROP")
_REPORTS: Final = ("EXPLAIN", "SHOW", "DESCRIBE")
_LONGEST_KEPT: Final = 10_000

# A change of schema reads a definition and then replaces it.
_changing_schema = threading.RLock()


class Plan(Protocol):
    def run(self, db: Database, parameters: Parameters) -> Result:
        """Raises `Outdated`, with nothing done, if a table's types are not the ones planned for."""


class _Kept:
    """A statement's last plan, with its number of parameters. It refers to no database."""

    plan: tuple[Plan, int] | None = None


@lru_cache(maxsize=256)
def _kept(text: str) -> _Kept:
    return _Kept()


def run(db: Database, text: str, parameters: Any = ()) -> Result:
    if not isinstance(text, str):
        raise TypeError(f"a statement must be a str, not {type(text).__name__}")
    kept = _kept(text) if len(text) <= _LONGEST_KEPT else _Kept()
    planned = kept.plan
    while True:
        try:
            if planned is None:
                statement = Statement(text)
                planned = kept.plan = _plan(db, statement), statement.parameters
            return planned[0].run(db, constants.checked(parameters, planned[1]))
        except catalog.Outdated:
            planned = None
        except RecursionError:
            raise too_deep() from None


def is_read_only(text: str) -> bool:
    """Whether a statement writes nothing. That is so of one that cannot be run, too."""
    try:
        return not Words(Statement(text)).sees(*_WRITES, *_SCHEMA_CHANGES)
    except SqlError:
        return True


def _plan(db: Database, statement: Statement) -> Plan:
    words = Words(statement)
    if words.sees("BEGIN", "START", "COMMIT", "ROLLBACK"):
        raise words.error(
            "there are no transactions to begin or end: each statement commits itself"
        )
    if words.take("EXPLAIN"):
        return Explain(_reading_plan(db, words, ()))
    if words.sees(*_SCHEMA_CHANGES):
        return _Interpreted(statement.text, _change_schema)
    if words.sees(*_REPORTS):
        return _Interpreted(statement.text, _show)
    return _reading_plan(db, words, _SCHEMA_CHANGES + _REPORTS)


def _reading_plan(db: Database, words: Words, others: tuple[str, ...]) -> Query | Write:
    if words.sees(*_QUERIES):
        tokens = words.until()
        words.end()
        return Query(db, words.statement, tokens)
    verb = words.choose("SELECT", *_WRITES, *others)
    if verb == "UPDATE":
        return Update(db, words)
    return Delete(db, words) if verb == "DELETE" else Upsert(db, words, verb)


class _Interpreted:
    """A statement that is read as it is run."""

    def __init__(self, text: str, act: Callable[[Database, Words, Parameters], Result]) -> None:
        self._text, self._act = text, act

    def run(self, db: Database, parameters: Parameters) -> Result:
        return self._act(db, Words(Statement(self._text)), parameters)


def _change_schema(db: Database, words: Words, parameters: Parameters) -> Result:
    verb = words.choose(*_SCHEMA_CHANGES)
    kind = words.choose("TABLE", "VIEW", *["INDEX"] * (verb != "ALTER"))
    try:
        with _changing_schema:
            if kind == "INDEX":
                (alter.create_index if verb == "CREATE" else alter.drop_index)(db, words)
            elif verb == "CREATE":
                create(db, words, parameters, kind == "VIEW")
            elif verb == "ALTER":
                alter.alter(db, words, parameters)
            else:
                alter.drop(db, words, kind == "VIEW")
    except (ValueError, TypeError) as error:
        if isinstance(error, Error):
            raise
        raise SqlError(f"cannot {verb} {kind}: {error}") from None
    return done()


def _show(db: Database, words: Words, parameters: Parameters) -> Result:
    describes = words.choose("SHOW", "DESCRIBE") == "DESCRIBE"
    if not describes and words.choose("TABLES", "CREATE") == "TABLES":
        words.end()
        typed = [name for name in db.tables() if catalog.ATTRIBUTE in db.table(name)._attributes()]
        return texts(name=typed)
    if not describes:
        words.choose("TABLE", "VIEW")
    definition = target(db, words)
    words.end()
    table = db.table(definition.name)
    if not describes:
        return texts(statement=[create_statement(table, definition)])
    columns = definition.columns
    places = {
        name: f"{at}{' DESC' * desc}" for at, (name, desc) in enumerate(definition.spec.key, 1)
    }
    indexes = {name: definition.indexed(cells) for name, cells in table.indexes().items()}
    return texts(
        name=[column.name for column in columns],
        type=[column.type.name for column in columns],
        family=[column.spec.family for column in columns],
        key=[places.get(column.name) for column in columns],
        indexes=[", ".join(n for n in indexes if c in indexes[n]) or None for c in columns],
    )
