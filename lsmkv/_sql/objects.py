"""Finds the places in a query where an object's value is used, and not merely passed on."""

from sqlglot import exp

from lsmkv._sql.catalog import Column
from lsmkv._sql.sources import Source, Sources


def mentions_to_fetch(
    tree: exp.Expr, sources: Sources, source: Source, column: Column
) -> list[exp.Column] | None:
    """None if they are not all known."""
    if source.implicit:
        return None
    found = _in_whole_query(tree, sources, source, column)
    return _in_own_select(tree, sources, source, column) if found is None else found


def _in_own_select(
    tree: exp.Expr, sources: Sources, source: Source, column: Column
) -> list[exp.Column] | None:
    """The SELECT that reads the table fetches the value, unless it gives the final result."""
    passes = source.select is tree and _passes_outputs_on(tree)
    if not all(passes and is_plain(star) and _is_output(star) for star in source.stars):
        return None
    mentions = []
    for name in source.names:
        node = name.parent
        if source.definition.find(name.name) is not column or isinstance(node, exp.Table):
            continue
        if not isinstance(node, exp.Column) or sources.resolve(node) != (source, column):
            return None
        if not (passes and _is_final(tree, node)):
            mentions.append(node)
    return mentions


def _in_whole_query(
    tree: exp.Expr, sources: Sources, source: Source, column: Column
) -> list[exp.Column] | None:
    """If nothing else has the column's name, it can be followed out of subqueries by name alone."""
    wanted = column.name.lower()
    aliases = {each.name.lower() for each in tree.find_all(exp.TableAlias)}
    stars = [star for star in tree.find_all(exp.Star) if not isinstance(star.parent, exp.Count)]
    if (
        any(other.definition.find(wanted) for other in sources.all if other is not source)
        or tree.find(exp.SetOperation, exp.Columns, exp.PositionalColumn, exp.Pivot, exp.Explode)
        or tree.find(exp.Unnest, exp.Lateral, exp.Lambda)
        or any(not isinstance(table.this, exp.Identifier) for table in tree.find_all(exp.Table))
        or any(alias.columns for alias in tree.find_all(exp.TableAlias))
        or any(join.method for join in tree.find_all(exp.Join))
        or any(node.name.lower() in aliases for node in tree.find_all(exp.Column))
        or not all(is_plain(star) and _is_handed_up(tree, star) for star in stars)
    ):
        return None
    mentions = []
    for name in tree.find_all(exp.Identifier, exp.Var):
        if name.name.lower() != wanted:
            continue
        if not isinstance(node := name.parent, exp.Column) or node.this is not name:
            return None
        if node.parent_select is tree:
            if not (_passes_outputs_on(tree) and _is_final(tree, node)):
                mentions.append(node)
        elif not _is_output(node) or isinstance(node.parent, exp.Alias):
            mentions.append(node)
        elif not _is_handed_up(tree, node):
            return None
    return mentions


def is_plain(star: exp.Star) -> bool:
    return not any(star.args.values())


def _is_output(node: exp.Expr) -> bool:
    if isinstance(node.parent, exp.Alias | exp.Column):
        node = node.parent
    return isinstance(node.parent, exp.Select) and node.arg_key == "expressions"


def _is_final(tree: exp.Expr, node: exp.Column) -> bool:
    """Whether it is an output that the query does not go on to use under a new name."""
    alias = node.parent.alias.lower() if isinstance(node.parent, exp.Alias) else None
    return _is_output(node) and all(c.name.lower() != alias for c in tree.find_all(exp.Column))


def _is_handed_up(tree: exp.Expr, node: exp.Expr) -> bool:
    """Whether it goes untouched to the result, or to the FROM clause of an outer query."""
    select = node.parent_select
    if select is None or not (_is_output(node) and _passes_outputs_on(select)):
        return False
    holder = select.parent
    in_from = isinstance(holder, exp.Subquery) and isinstance(holder.parent, exp.From | exp.Join)
    return select is tree or isinstance(holder, exp.CTE) or (in_from and holder.arg_key == "this")  # type: ignore[union-attr]


def _passes_outputs_on(select: exp.Expr) -> bool:
    """Whether a SELECT does nothing with its outputs' values unless it names them again."""
    if select.args.get("distinct") or select.args.get("group"):
        return False
    order = select.args.get("order")
    return all(
        any(not node.is_star for node in each.this.find_all(exp.Column))
        for each in (order.expressions if order else ())
    )
