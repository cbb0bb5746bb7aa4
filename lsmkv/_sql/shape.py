"""What a query of one table asks for beside its condition: columns, an order, a limit and hints."""

import re
from typing import Final

from sqlglot import exp

from lsmkv._arguments import IndexChoice
from lsmkv._sql.catalog import Column
from lsmkv._sql.constants import Constant, Parameters, literal
from lsmkv._sql.ordered import Key
from lsmkv._sql.sources import Source, Sources

_CLAUSES: Final = {"expressions", "from_", "where", "order", "limit", "offset"}
# What makes other than one row of each, or looks at other rows. An aggregate that sqlglot does not
# know is no danger: with no GROUP BY it cannot be ordered by a column, and so gets no limit.
_SPREADING: Final = (exp.Window, exp.Explode, exp.Unnest, exp.Columns)
_SPREADING_NAMES: Final = ("unlist", "generate_subscripts", "regexp_split_to_table")


class Shape:
    """Of a SELECT from one table, with no grouping, that gives one row for each row that passes.

    `outputs` is None if it computes any, and `order` if it sorts by more than columns.
    """

    def __init__(self, select: exp.Select, source: Source, sources: Sources) -> None:
        self.source = source
        named: list[tuple[str, Column | None]] = []
        for node in select.expressions:
            if any(star is node or star is node.this for star in source.stars):
                plain = not any((node if isinstance(node, exp.Star) else node.this).args.values())
                named += [(c.name, c if plain else None) for c in source.definition.visible]
            elif found := sources.resolve(node.unalias()):
                named.append((node.alias or found[1].name, found[1]))
            else:
                named.append((node.alias, None))
        self.names = [name for name, _ in named]
        columns = [column for _, column in named if column]
        self.outputs = columns if len(columns) == len(named) else None
        order = select.args.get("order")
        keys = [_key(each, named, sources) for each in (order.expressions if order else ())]
        self.order = None if None in keys else [key for key in keys if key]
        self.reverse = None if self.order is None else self._direction(self.order)
        self._limit, self._offset = (_bound(select.args.get(each)) for each in ("limit", "offset"))

    @staticmethod
    def of(tree: exp.Expr, sources: Sources) -> "Shape | None":
        if not isinstance(tree, exp.Select) or len(sources.of(tree)) != 1:
            return None
        (source,) = sources.of(tree)
        calls = (node.name.lower() for node in tree.find_all(exp.Anonymous))
        if (
            not source.is_plain
            or not tree.expressions
            or {key for key, value in tree.args.items() if value} - _CLAUSES
            or tree.find(*_SPREADING, exp.AggFunc)
            or any(name in _SPREADING_NAMES for name in calls)
        ):
            return None
        return Shape(tree, source, sources)

    def _direction(self, order: list[Key]) -> bool | None:
        """Whether the order is that of the keys reversed. None if it is neither that nor theirs."""
        definition, fixed = self.source.definition, self.source.pushdown.fixed
        wanted = [key for key in order if key.column not in fixed]
        stored = [
            each for each in zip(definition.key, definition.format.parts) if each[0] not in fixed
        ]
        directions = set()
        for key, (column, part) in zip(wanted, stored):  # past the whole key there are no ties
            if key.column is not column or not (part.type.delimited or part.type.bracket(b"")):
                return None
            directions.add(key.descending != part.descending)
        return None if len(directions) > 1 else True in directions

    def window(self, parameters: Parameters) -> tuple[int, int | None] | None:
        """OFFSET and LIMIT. None if they are not plain numbers."""
        offset, limit = self._offset(parameters), self._limit(parameters)
        for value in offset, limit:
            if value is not None and not (type(value) is int and 0 <= value < 2**62):
                return None
        return offset or 0, limit


def _key(node: exp.Ordered, named: list[tuple[str, Column | None]], sources: Sources) -> Key | None:
    """As in DuckDB, a number or a bare name means an output before it means a table's column."""
    this, column = node.this, None
    outputs = {c for name, c in named if name.lower() == this.name.lower()}
    if isinstance(this, exp.Literal):
        if this.is_int and 0 < int(this.name) <= len(named) and all(c for _, c in named):
            column = named[int(this.name) - 1][1]
    elif isinstance(this, exp.Column) and not this.table and outputs:
        column = outputs.pop() if len(outputs) == 1 else None
    elif found := sources.resolve(this):
        column = found[1]
    if column is None:
        return None
    return Key(column, bool(node.args.get("desc")), bool(node.args.get("nulls_first")))


def _bound(clause: exp.Expr | None) -> Constant:
    if clause is None:
        return lambda _: None
    plain = [key for key, value in clause.args.items() if value] == ["expression"]
    return (literal(clause.expression) if plain else None) or (lambda _: clause)


def hinted_index(hints: str, source: Source) -> IndexChoice:
    """Phoenix's hints: `INDEX(table index)` asks for an index, and `NO_INDEX` forbids any."""
    names = source.alias.lower(), source.node.name.lower(), source.definition.name.lower()
    for table, index in re.findall(r'\bINDEX\s*\(\s*"?([^\s"]+)"?[\s,]+"?([^\s")]+)', hints, re.I):
        if table.lower().replace(".", ":") in names:
            return str(index)
    return False if re.search(r"\bNO_INDEX\b", hints, re.I) else None
