"""The query as DuckDB gets it: over streams instead of tables, and with objects fetched late.

An *object* is a value in a MOB family. Its column in the stream holds a *handle*, which is the
row's key, so that no object is read for a row that a filter, a join or a LIMIT goes on to reject:

- A handle that is simply selected passes through DuckDB, and is fetched as the result is read.
- In an expression, it is wrapped in a function that fetches it.
- Where a mention of the column might be missed, the table becomes a subquery that fetches it.
  DuckDB moves most filters below that, and drops it if nothing uses it.
"""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Final

import pyarrow as pa
from sqlglot import exp

from lsmkv._sql import duck
from lsmkv._sql.catalog import RESERVED, ROWID, Column
from lsmkv._sql.dialect import Statement, Tokens, quoted
from lsmkv._sql.objects import is_plain, mentions_to_fetch
from lsmkv._sql.sources import Source, Sources

_FETCH: Final = re.compile(
    rf"{RESERVED}_fetch_\d+\(\$session, \d+, struct_extract\((.*?), '{RESERVED}_object_\d+'\)\)"
)
_STREAM: Final = re.compile(rf"{RESERVED}_\d+ AS ")
# Quoted text is matched too, so that what looks like a parameter in it is passed over.
_PARAMETER: Final = re.compile(r"""('[^']*'|"[^"]*")|\$p\d+""")


class Rewrite:
    """`handles` lists the object columns that the query names; their place is their number."""

    def __init__(
        self,
        statement: Statement,
        tokens: Tokens,
        tree: exp.Expr,
        sources: Sources,
        objects: Mapping[str, frozenset[Column]],
    ) -> None:
        self._statement, self._tree, self._sources = statement, tree, sources
        self._tokens = {token.start: token for token in tokens}
        self._next = {a.start: b.start for a, b in pairwise(tokens)}
        self._edits: dict[int, str] = {}
        self.handles: list[tuple[Source, Column]] = []
        self.fetches = False  # whether DuckDB itself fetches any
        for node in tree.find_all(exp.Column):
            self._drop_family(node)
        self._hide_rowids()
        self._match_case()
        for source in sources.all:
            self._replace(
                source, [c for c in source.columns if c in objects[source.definition.name]]
            )
        self.text = statement.render(tokens, self._edits)

    def stream_name(self, source: Source) -> str:
        return f"{RESERVED}_{self._sources.all.index(source)}"

    def _text(self, node: exp.Expr) -> str:
        start = node.meta["start"]
        return self._edits.get(start, self._statement.raw(self._tokens[start]))

    def _remove(self, qualifier: exp.Expr) -> None:
        start = qualifier.meta["start"]
        self._edits[start] = self._edits[self._next[start]] = ""  # with its dot

    def _drop_family(self, node: exp.Column) -> None:
        """DuckDB knows neither `family.column` nor namespaces."""
        select = node.parent_select
        while select is not None and node.table:
            for source in self._sources.of(select):
                column = source.definition.find(node.name)
                if column and self._sources.qualifies(node, source, column):
                    if node.db:
                        self._remove(node.args["db"])
                    if node.table.lower() != source.alias.lower():
                        self._edits[node.args["table"].meta["start"]] = quoted(source.alias)
                    return
            select = select.parent_select

    def _match_case(self) -> None:
        """DuckDB takes `A` for `a`, but not `Ä` for `ä`."""
        for source in self._sources.all:
            for name in source.names:
                column = source.definition.find(name.name)
                if column and isinstance(name.parent, exp.Column) and not name.name.isascii():
                    self._edits[name.meta["start"]] = quoted(column.name)

    def _hide_rowids(self) -> None:
        """A `rowid` that the query names is in the stream, and `*` must still leave it out."""
        hidden: dict[int, tuple[exp.Star, list[str]]] = {}
        for source in self._sources.all:
            if source.definition.spec.numbered and source.definition.key[0] in source.columns:
                for star in filter(is_plain, source.stars):
                    name = f"{quoted(source.alias)}.{ROWID}"
                    hidden.setdefault(id(star), (star, []))[1].append(name)
        for star, names in hidden.values():
            if "start" in star.meta:
                self._edits[star.meta["start"]] = f"* EXCLUDE ({', '.join(names)})"

    def _replace(self, source: Source, objects: list[Column]) -> None:
        table, fetched = self.stream_name(source), []
        for column in objects:
            number = len(self.handles)
            self.handles.append((source, column))
            before = f"{duck.fetch_function(column.type.arrow)}($session, {number}, struct_extract("
            after = f", '{handle_type(number)[0].name}'))"
            if (mentions := mentions_to_fetch(self._tree, self._sources, source, column)) is None:
                fetched.append(f"{before}{quoted(column.name)}{after} AS {quoted(column.name)}")
                continue
            for node in mentions:
                first, last = node.parts[0], node.parts[-1]
                self._edits[first.meta["start"]] = before + self._text(first)
                name = f" AS {quoted(column.name)}" * _is_selected(node)
                self._edits[last.meta["start"]] = self._text(last) + after + name
                self.fetches = True
        if fetched:
            table, self.fetches = f"(SELECT * REPLACE ({', '.join(fetched)}) FROM {table})", True
        self._rename(source.node, table)

    def _rename(self, node: exp.Table, text: str) -> None:
        if "start" not in node.this.meta:
            raise self._statement.error(f"write the table's name as {quoted(node.name)}", None)
        if node.db:
            self._remove(node.args["db"])
        alias = "" if node.alias else f" AS {quoted(node.name)}"
        self._edits[node.this.meta["start"]] = text + alias


def handle_type(number: int) -> pa.StructType:
    """Its field's name tells a handle in a query's result from any other value."""
    return pa.struct({f"{RESERVED}_object_{number}": pa.binary()})


def output_name(name: str) -> str:
    """DuckDB names an expression by its text, which should be what the user wrote."""
    return _PARAMETER.sub(lambda match: match[1] or "?", _STREAM.sub("", _FETCH.sub(r"\1", name)))


def _is_selected(node: exp.Expr) -> bool:
    return isinstance(node.parent, exp.Select) and node.arg_key == "expressions"
