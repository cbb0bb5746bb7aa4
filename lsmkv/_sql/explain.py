"""EXPLAIN: what a statement would read, and why, in plain words."""

import re
from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from lsmkv._api import Database, Table
from lsmkv._api.result import Result
from lsmkv._arguments import counted
from lsmkv._index import conditions as index_conditions
from lsmkv._sql import catalog
from lsmkv._sql.conditions import ALWAYS, Test, joined, only, tests_of
from lsmkv._sql.constants import Parameters
from lsmkv._sql.frames import texts
from lsmkv._sql.pushdown import is_point, key_ranges
from lsmkv._sql.query import Query
from lsmkv._sql.scans import Reader, Scan
from lsmkv._sql.sources import Source
from lsmkv._sql.writes import Write
from lsmkv.filters._ranges import EVERYTHING


class Explain:
    def __init__(self, plan: Query | Write) -> None:
        self._plan = plan

    def run(self, db: Database, parameters: Parameters) -> Result:
        plan, lines = self._plan, list[str]()
        if query := plan if isinstance(plan, Query) else plan.query:
            lines += _query(db, query, parameters)
        if isinstance(plan, Write):
            catalog.current(db, plan.definition)
            lines.append(f"{plan.verb} the rows in {plan.definition.name}, in one batch")
        return texts(plan=lines)


def _query(db: Database, query: Query, parameters: Parameters) -> Iterator[str]:
    with catalog.transaction(db, query.definitions) as transaction:
        tables = transaction.tables
        scans = query.scans(tables, parameters)
        for source, scan in scans.items():
            yield from _scan(query, source, tables[source.definition.name], scan, parameters)
        if any(scan.is_answer for scan in scans.values()):
            yield "The scan's rows are the answer"
            return
        query.streams.check(tables, scans, parameters)
        yield "DuckDB computes the answer" + " from these rows" * bool(scans)


def _scan(
    query: Query, source: Source, table: Table, scan: Scan, parameters: Parameters
) -> Iterator[str]:
    definition, ranges = source.definition, scan.access.ranges
    if not ranges:
        yield f"Read nothing of {table.name}: no row can pass the condition"
        return
    if ranges == [EVERYTHING]:
        yield f"Scan all of {table.name}"
    elif all(map(is_point, ranges)):
        yield f"Get {counted(len(ranges), 'row')} of {table.name} by key"
    else:
        yield f"Scan {counted(len(ranges), 'key range')} of {table.name}"
    for label, nodes in _conditions(source, scan, parameters).items():
        if nodes:
            yield f"  {label}: {' AND '.join(map(_text, nodes))}"
    if definition.spec.buckets and not all(map(is_point, ranges)):
        yield f"  salt: {counted(definition.spec.buckets, 'bucket')}, merged into key order"
    yield from _index(query, source, table, scan)
    objects = definition.objects(table)
    shape = query.shape if scan.is_answer else None
    columns = list(dict.fromkeys(shape.outputs)) if shape and shape.outputs else source.columns
    yield f"  columns: {', '.join(c.name for c in columns if c not in objects) or 'none'}"
    if late := [column.name for column in columns if column in objects]:
        yield f"  objects, read only for the rows that are kept: {', '.join(late)}"
    if query.shape and query.shape.order and (scan.is_answer or scan.limit is not None):
        yield f"  order: the key's{', reversed' * scan.reverse}, so there is nothing to sort"
    if scan.limit is not None:
        yield f"  limit: it stops after {counted(scan.offset + scan.limit, 'row')}"


def _conditions(source: Source, scan: Scan, parameters: Parameters) -> dict[str, list[exp.Expr]]:
    definition, access, terms = source.definition, scan.access, source.pushdown.terms
    filtered = {test.column for test in tests_of(access.condition)}
    bound = [(node, *term(parameters)) for node, term in terms]
    # A key column narrows the ranges if leaving out its tests would change them.
    whole = joined(
        True, [only(condition, lambda t: not t.column.cell) for _, condition, _ in bound]
    )
    narrowing = {
        column
        for column in definition.key
        if key_ranges(definition, only(whole, partial(_is_not_of, column)))[0] != access.ranges
    }
    by_key, by_filter, left = [], [], []
    for node, condition, exact in bound:
        columns = {test.column for test in tests_of(condition)}
        in_key = only(condition, lambda test: test.column in narrowing) != ALWAYS
        if in_key:
            by_key.append(node)
        elif only(condition, lambda test: test.column in filtered) != ALWAYS:
            by_filter.append(node)
        settled = columns <= filtered or (in_key and columns <= narrowing)
        if not access.exact and not (exact and settled):
            left.append(node)
    return {"key": by_key, "filter, in the scan": by_filter, "left to DuckDB": left}


def _is_not_of(column: catalog.Column, test: Test) -> bool:
    return test.column is not column


def _index(query: Query, source: Source, table: Table, scan: Scan) -> Iterator[str]:
    definition, access, indexes = source.definition, scan.access, table.indexes()
    if scan.first and indexes:
        way = scan.way
        if not isinstance(way, str):
            yield f"  index: {way.name}, read in order, for the first {counted(scan.first, 'row')}"
            return
        yield f"  no index for ORDER BY: {way}"
    if not indexes:
        if access.filter is not None or scan.first:
            yield "  no index: the table has none"
        return
    if not source.pushdown.terms:
        return
    hint = query.hint(source, table)
    reader = Reader(definition, [])
    span = (reader.by_bucket(access.ranges)[0] if definition.spec.buckets else access.ranges)[0]
    read = reader.query(span, scan)
    asked = {name: cells for name, cells in indexes.items() if hint in (None, name)}
    if hint is False:
        reason = "the hint NO_INDEX forbids it"
    elif all(map(is_point, access.ranges)):
        reason = "the key finds the rows"
    elif all(index_conditions.terms(cells, read) is None for cells in asked.values()):
        leading = [(name, definition.indexed(cells[:1])) for name, cells in asked.items()]
        needs = [
            f"{name} needs a comparison of {first[0].name}" for name, first in leading if first
        ]
        reason = "; ".join(needs) + " that every row must pass" if needs else "none is on a column"
    else:
        name, reason = table._index_choice(read)
        if name is not None:
            yield f"  index: {name} ({reason})"
            return
    yield f"  no index: {reason}"


def _text(node: exp.Expr) -> str:
    text = re.sub(r"\$p\d+", "?", node.sql("duckdb", comments=False))
    text = f"({text})" if isinstance(node, exp.Or) else text
    return text if len(text) <= 200 else f"{text[:200]}..."
