"""`Table.explain`: runs a real read through a view whose stores and files take notes.

The read path itself has no tracing in it. `trace` subclasses what a read touches, and `report`
holds and prints what they saw.
"""

import inspect
import time
from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import Any, Final

from msgspec.structs import replace

from lsmkv import _arguments as arguments
from lsmkv._api import Table
from lsmkv._engine.index.planner import plan
from lsmkv._engine.index.reads import indexed_rows
from lsmkv._engine.mvcc.cells import TYPE_OF, Version
from lsmkv._engine.read.scanner import Scanner
from lsmkv._engine.read.steps import Keys
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.view import TableView
from lsmkv._engine.tools.explain import trace
from lsmkv._engine.tools.explain.report import Explanation, HiddenCell
from lsmkv._model import Binary, Query

_MAX_EXAMPLES: Final = 100


def explain(
    engine: Engine, view: TableView, point: int, row: Binary | None, given: dict[str, Any]
) -> Explanation:
    key = None if row is None else arguments.row_key(row)
    as_cells = "versions" in given or "raw" in given
    query = _query(key, given, as_cells)
    report = Explanation(view.meta.name, key)
    if key is None:
        # The plan is made on a view of its own, since making it looks into files that the read
        # itself may not need.
        weighed = trace.traced(view)
        route, report.index_reason, *_ = plan(weighed, query)
        report.planning = [file for file in trace.files_of(weighed) if file.blocks_read]
        report.index = route.index.name if route else None
        query.index = report.index or False

    def scanner(query: Query, traced: TableView | None = None) -> Scanner:
        traced = traced or trace.traced(view)
        reader = Scanner(engine, traced, point, query)
        if route := plan(traced, query).route:
            reader.candidates = indexed_rows(engine, traced, route, query)
        return reader

    started = time.perf_counter()
    reader = scanner(query, traced := trace.traced(view))
    results: Iterable[tuple[Any, Any]]
    if key is None:
        results = reader.scan_cells() if as_cells else reader.scan()
    else:
        results = [(key, found) for found in (reader.get_cells if as_cells else reader.get)([key])]
    for _, found in results:
        report.rows += bool(found)
        report.cells += len(found)
    report.seconds = time.perf_counter() - started
    trace.fill(report, traced)

    _find_hidden(scanner(query), report)
    if query.filter is not None and not query.raw:
        unfiltered = scanner(replace(query, filter=None, index=False))
        report.rejected = max(0, _count_judged(scanner(query), unfiltered) - report.rows)
    return report


def _query(row: bytes | None, given: dict[str, Any], as_cells: bool) -> Query:
    reads = ((Table.get, Table.cells), (Table.scan, Table.scan_cells))[row is None]
    inspect.signature(reads[as_cells]).bind_partial(None, **given)  # it refuses a wrong keyword
    versions, raw = given.pop("versions", None), given.pop("raw", False)
    query = arguments.scan_query(**given)
    if row is not None:
        query.low, query.high, query.index = row, row + b"\0", False
    return arguments.with_versions(query, versions, raw) if as_cells else query


def _count_judged(scanner: Scanner, unfiltered: Scanner) -> int:
    """The rows that the read comes to, and that it would return if it had no filter."""
    judged = 0

    def note(row: bytes) -> bytes:
        nonlocal judged
        judged += bool(unfiltered.get([row], load=False)[0])
        return row

    scanner.candidates = (
        Keys(each.region, map(note, each.keys)) for each in scanner.keys(sift=False)
    )
    deque(scanner.scan(load=False), maxlen=0)
    return judged


def _find_hidden(scanner: Scanner, report: Explanation) -> None:
    """Find the cells that the read hides.

    This takes a second pass, since a read stops looking at a column once it has what it needs.
    """
    seen: set[tuple[bytes, int, int]] = set()  # in this row, which a filter may read twice
    current = b""

    def note(row: bytes, column: bytes, put: Version, cause: Version | str) -> None:
        nonlocal current
        if row != current:
            current = row
            seen.clear()
        if (column, put.timestamp, put.seq) in seen:
            return
        seen.add((column, put.timestamp, put.seq))
        rule = cause if isinstance(cause, str) else f"{TYPE_OF[cause.kind]} marker"
        report.hidden_counts[rule] = report.hidden_counts.get(rule, 0) + 1
        if len(report.hidden) < _MAX_EXAMPLES:
            marker_time = None if isinstance(cause, str) else cause.timestamp
            report.hidden.append(HiddenCell(row, column, put.timestamp, rule, marker_time))

    scanner.witness = lambda row: partial(note, row)
    deque(scanner.scan_cells(load=False), maxlen=0)
