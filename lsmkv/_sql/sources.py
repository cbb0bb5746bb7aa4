"""The tables that a query reads, and which of their columns each name in it means."""

from collections.abc import Iterator
from functools import cached_property
from typing import Final

from sqlglot import exp

from lsmkv._api import Database
from lsmkv._sql.catalog import Column, Definition, typed_table
from lsmkv._sql.conditions import conjuncts
from lsmkv._sql.dialect import Statement
from lsmkv._sql.pushdown import Pushdown

# The table functions that make rows out of their arguments. The others read files or settings.
_TABLE_FUNCTIONS: Final = ("range", "generate_series", "unnest", "json_each", "json_tree")
_PLAIN_JOINS: Final = ("", "INNER", "OUTER", "CROSS")


class Source:
    """One mention of a table in a FROM clause. `select` is the query whose clause that is."""

    def __init__(self, node: exp.Table, definition: Definition) -> None:
        self.node, self.definition, self.select = node, definition, node.parent_select
        self.alias = node.alias_or_name
        self.pushdown: Pushdown

    @cached_property
    def names(self) -> list[exp.Expr]:
        """Every name in the query that could be one of this table's columns."""
        scope = self.select or self.node.root()
        return [n for n in scope.find_all(exp.Identifier, exp.Var) if self.definition.find(n.name)]

    @cached_property
    def stars(self) -> list[exp.Star]:
        stars = self.select.find_all(exp.Star) if self.select else ()
        return [
            star
            for star in stars
            if star.parent_select is self.select
            and not isinstance(star.parent, exp.Count)
            and (not isinstance(star.parent, exp.Column) or self._is_meant(star.parent.table))
        ]

    def _is_meant(self, qualifier: str) -> bool:
        return qualifier.lower() == self.alias.lower()

    @cached_property
    def implicit(self) -> bool:
        """Whether the query may use columns other than by their names or a plain `*`."""
        if self.select is None or not self.is_plain:
            return True
        rows = (c for c in self.select.find_all(exp.Column) if self._is_meant(c.name))
        return bool(
            self.select.find(exp.Columns, exp.PositionalColumn, exp.Pivot)
            or any(join.method for join in self.select.args.get("joins") or ())
            or (any(rows) and not self.definition.find(self.alias))
        )

    @cached_property
    def is_plain(self) -> bool:
        """Whether it stands directly in FROM or JOIN, whole and under its own columns' names."""
        parent = self.node.parent
        return (
            isinstance(parent, exp.From | exp.Join)
            and parent.parent is self.select
            and not self.node.alias_column_names
            and {key for key, value in self.node.args.items() if value} <= {"this", "db", "alias"}
        )

    @cached_property
    def columns(self) -> list[Column]:
        """Those that have to be read, in the table's order."""
        named = {self.definition.find(name.name) for name in self.names}
        if self.stars or self.implicit:
            named.update(self.definition.visible)
        return [column for column in self.definition.columns if column in named]


class Sources:
    def __init__(self, db: Database, statement: Statement, tree: exp.Expr) -> None:
        self._statement = statement
        self.all = [
            self._source(db, node) for node in tree.find_all(exp.Table) if self._stored(node)
        ]
        self._by_select: dict[int, list[Source]] = {}
        for source in self.all:
            self._by_select.setdefault(id(source.select), []).append(source)
        self._aliases = {node.name.lower() for node in tree.find_all(exp.TableAlias, exp.Table)}
        for lateral in tree.find_all(exp.Lateral):
            if isinstance(lateral.this, exp.Func):
                self._check_function(lateral.this)
        for source in self.all:
            source.pushdown = self._pushdown(source)

    def _stored(self, node: exp.Table) -> bool:
        if not isinstance(node.this, exp.Identifier):
            self._check_function(node.this or node)
            return False
        return bool(node.db) or node.name.lower() not in set(_common_tables(node))

    def _check_function(self, node: exp.Expr) -> None:
        name = (
            node.name if isinstance(node, exp.Anonymous) else node.sql("duckdb").partition("(")[0]
        )
        if name.lower() not in _TABLE_FUNCTIONS:
            allowed = ", ".join(_TABLE_FUNCTIONS)
            cause = (
                f"a query reads this database's tables and {allowed}, and not {name.lower()[:60]}"
            )
            raise self._statement.error(cause, node)

    def _source(self, db: Database, node: exp.Table) -> Source:
        try:
            return Source(node, typed_table(db, ":".join(part.name for part in node.parts))[1])
        except ValueError as error:
            raise self._statement.error(error, node) from None

    def of(self, select: exp.Expr | None) -> list[Source]:
        return self._by_select.get(id(select), [])

    def resolve(self, node: exp.Expr) -> tuple[Source, Column] | None:
        """The column that an expression is, if it surely is one of its own query's tables."""
        if not isinstance(node, exp.Column) or not isinstance(node.this, exp.Identifier):
            return None
        found = [
            (source, column)
            for source in self.of(node.parent_select)
            if (column := source.definition.find(node.name))
            and source.is_plain
            and self.qualifies(node, source, column)
        ]
        if len(found) != 1:
            return None
        joins = found[0][0].select.args.get("joins") or ()  # type: ignore[union-attr]
        shared = any(j.method or node.name.lower() in _using(j) for j in joins)
        return None if shared and not node.table else found[0]

    def qualifies(self, node: exp.Column, source: Source, column: Column) -> bool:
        """Whether a name is `column`, `table.column`, `family.column` or one of these in full."""
        alias, family = source.alias.lower(), (column.spec.family or "").lower()
        qualifiers = [part.name.lower() for part in node.parts[:-1]]
        if qualifiers == [family]:
            return family == alias or family not in self._aliases
        return qualifiers in ([], [alias], [alias, family], [source.node.db.lower(), alias])

    def _pushdown(self, source: Source) -> Pushdown:
        def resolve(node: exp.Expr) -> Column | None:
            found = self.resolve(node.unnest() if isinstance(node, exp.Paren) else node)
            return found[1] if found and found[0] is source else None

        select, nodes, padded = source.select, [], False
        if select is not None and source.is_plain and not select.args.get("sample"):
            joins = select.args.get("joins") or []
            if all(join.kind in _PLAIN_JOINS and join.method in ("", "NATURAL") for join in joins):
                padded = any(join.side for join in joins)
                clauses = [where.this] if (where := select.args.get("where")) else []
                clauses += [
                    join.args["on"]
                    for join in joins
                    if join.args.get("on")
                    and (not padded or (join.side == "LEFT" and join.this is source.node))
                ]
                nodes = [node for clause in clauses for node in conjuncts(clause)]
        return Pushdown(source.definition, nodes, resolve, padded)


def _using(join: exp.Join) -> list[str]:
    return [name.name.lower() for name in join.args.get("using") or ()]


def _common_tables(node: exp.Expr) -> Iterator[str]:
    """The names that WITH clauses have defined at a place in a query."""
    while (parent := node.parent) is not None:
        if isinstance(parent, exp.With):
            seen = parent.expressions if parent.recursive else parent.expressions[: node.index]
            yield from (each.alias.lower() for each in seen)
        elif (clause := parent.args.get("with_")) and clause is not node:
            yield from (each.alias.lower() for each in clause.expressions)
        node = parent
