"""The query as DuckDB gets it: over streams instead of tables, and with objects fetched late.

An *object* is a value in a MOB family. Its column in the stream holds a *handle*, which is the
row's key, so that no object is read for a row that a filter, a join or a LIMIT goes on to reject:

- A handle that is simply selected passes through DuckDB, and is fetched as the result is read.
- In an expression, it is wrapped in a function that fetches it.
- Where a mention of the column might be missed, the table becomes a subquery that fetches it.
  DuckDB moves filters below that, and drops it if nothing uses it.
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
from lsmkv._sql.sources import Source, Sources

_FETCH: Final = re.compile(
    rf"{RESERVED}_fetch_\d+\(\$session, \d+, struct_extract\((.*?), '{RESERVED}_object_\d+'\)\)"
)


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

    def _hide_rowids(self) -> None:
        """A `rowid` that the query names is in the stream, and `*` must still leave it out."""
        hidden: dict[int, tuple[exp.Star, list[str]]] = {}
        for source in self._sources.all:
            if source.definition.spec.numbered and source.definition.key[0] in source.columns:
                for star in filter(_is_plain, source.stars):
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
            if (mentions := self._mentions(source, column)) is None:
                fetched.append(f"{before}{quoted(column.name)}{after} AS {quoted(column.name)}")
                continue
            for node in mentions:
                first, last = node.parts[0], node.parts[-1]
                self._edits[first.meta["start"]] = before + self._text(first)
                name = f" AS {quoted(column.name)}" * _is_selected(node, source)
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

    def _mentions(self, source: Source, column: Column) -> list[exp.Column] | None:
        """The places where a handle must be fetched. None if they are not all known."""
        select = source.select
        passes = select is self._tree and _passes_outputs_on(self._tree)
        stars_pass = passes and all(_is_plain(s) and _is_output(s, select) for s in source.stars)
        if source.implicit or (source.stars and not stars_pass):
            return None
        mentions = []
        for name in source.names:
            node = name.parent
            if source.definition.find(name.name) is not column or isinstance(node, exp.Table):
                continue
            if not isinstance(node, exp.Column) or "start" not in name.meta:
                return None
            if self._sources.resolve(node) != (source, column):
                return None
            alias = node.parent.alias.lower() if isinstance(node.parent, exp.Alias) else None
            reused = alias and any(c.name.lower() == alias for c in self._tree.find_all(exp.Column))
            if not (passes and _is_output(node, select) and not reused):
                mentions.append(node)
        return mentions


def handle_type(number: int) -> pa.StructType:
    """Its field's name tells a handle in a query's result from any other value."""
    return pa.struct({f"{RESERVED}_object_{number}": pa.binary()})


def output_name(name: str) -> str:
    """DuckDB names an expression by its text, which should be what the user wrote."""
    return _FETCH.sub(r"\1", name)


def _is_plain(star: exp.Star) -> bool:
    return not any(star.args.values())


def _is_selected(node: exp.Expr, source: Source) -> bool:
    return node.parent is source.select and node.arg_key == "expressions"


def _is_output(node: exp.Expr, select: exp.Expr | None) -> bool:
    if isinstance(node.parent, exp.Alias | exp.Column):
        node = node.parent
    return node.parent is select and node.arg_key == "expressions"


def _passes_outputs_on(select: exp.Expr) -> bool:
    """Whether the query does nothing with its outputs' values unless it names them again."""
    if select.args.get("distinct") or select.args.get("group"):
        return False
    order = select.args.get("order")
    return all(each.this.find(exp.Column) for each in (order.expressions if order else ()))
