"""`Table.explain`: runs a real read through a view whose stores and files take notes.

The read path itself has no tracing in it. `trace` subclasses what a read touches, and `report`
holds and prints what they saw.
"""

import inspect
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Final, cast

from msgspec.structs import replace

from lsmkv import _arguments as arguments
from lsmkv._engine.database import FolderDatabase
from lsmkv._engine.index.planner import plan
from lsmkv._engine.index.reads import IndexScanner
from lsmkv._engine.mvcc.cells import TYPE_OF, Version
from lsmkv._engine.read.scanner import Scanner
from lsmkv._engine.state.engine import TableSlot
from lsmkv._engine.state.view import TableView
from lsmkv._engine.table import FolderTable
from lsmkv._engine.tools.explain.report import Explanation, HiddenCell
from lsmkv._engine.tools.explain.trace import TracedSlot, WatchedScanner
from lsmkv._model import Binary, Query

_MAX_EXAMPLES: Final = 100


class TracedTable(FolderTable):
    """A handle whose reads count for nothing: not in the statistics, nor toward any upkeep."""

    def __init__(self, database: FolderDatabase, real: TableSlot) -> None:
        self.notes = TracedSlot(real)
        super().__init__(database, cast(TableSlot, self.notes))

    def _range_scanner(self, query: Query, at: tuple[TableView, int] | None = None) -> Scanner:
        view, point = at = at or self._read_point()
        scanner = self._scanner(query, at)
        route = plan(view, query).route
        return IndexScanner(self._engine, view, point, query, route) if route else scanner


def explain(table: FolderTable, row: Binary | None, read_arguments: dict[str, Any]) -> Explanation:
    fresh = partial(TracedTable, table._database, table._slot)
    key = None if row is None else arguments.row_key(row)
    as_cells = "versions" in read_arguments or "raw" in read_arguments
    traced = fresh()
    read: Callable[..., Any]
    if key is None:
        read = traced.scan_cells if as_cells else traced.scan
    else:
        read = partial(traced.cells if as_cells else traced.get, key)
    inspect.signature(read).bind(**read_arguments)  # so an error names no function of ours
    if isinstance(columns := read_arguments.get("columns"), Iterator):  # it is needed twice
        read_arguments = {**read_arguments, "columns": list(columns)}
    query = _query(key, dict(read_arguments), as_cells)
    report = Explanation(table.name, key)
    if key is None:
        # Decided apart, since weighing the key range looks into files that the read may not need.
        planner = fresh()
        route, report.index_reason, *_ = plan(planner._read_point()[0], query)
        report.planning = [file for file in planner.notes.files() if file.blocks_read]
        report.index = route.index.name if route else None
        query.index = report.index or False
        read_arguments = {**read_arguments, "index": query.index}

    started = time.perf_counter()
    if key is None or as_cells:
        _count(report, read(**read_arguments), as_cells)
    elif data := read(**read_arguments):
        _count(report, [(key, data)], as_cells)
    report.seconds = time.perf_counter() - started
    traced.notes.fill(report)

    _find_hidden(fresh(), report, query, as_cells)
    if query.filter is not None and not query.raw:
        report.rejected = max(0, _count_judged(fresh(), query) - report.rows)
    return report


def _count(report: Explanation, results: Iterable[Any], as_cells: bool) -> None:
    previous = None
    for result in results:
        report.rows += result[0] != previous
        report.cells += 1 if as_cells else len(result[1])
        previous = result[0]


def _query(row: bytes | None, given: dict[str, Any], as_cells: bool) -> Query:
    versions, raw = given.pop("versions", None), given.pop("raw", False)
    query = arguments.scan_query(**given)
    if row is not None:
        query.low, query.high, query.index = row, row + b"\0", False
    return arguments.with_versions(query, versions, raw) if as_cells else query


def _count_judged(table: TracedTable, query: Query) -> int:
    """The rows that the read comes to, and that it would return if it had no filter."""
    at = table._read_point()
    unfiltered = table._scanner(replace(query, filter=None), at)
    judged = 0

    def note(row: bytes) -> bytes:
        nonlocal judged
        judged += bool(unfiltered.get([row], load=False)[0])
        return row

    watched = WatchedScanner(table._range_scanner(query, at), note)
    deque(watched.scan(load=False), maxlen=0)
    return judged


def _find_hidden(table: TracedTable, report: Explanation, query: Query, as_cells: bool) -> None:
    """A second pass, since a read stops looking at a column once it has what it needs."""
    seen: set[tuple[bytes, int, int]] = set()  # in this row, which a filter may read twice
    current = b""

    def note(row: bytes, column: bytes, put: Version, cause: Version | str) -> None:
        nonlocal current
        if row != current:
            current = row
            seen.clear()
        if (column, put[0], put[2]) in seen:
            return
        seen.add((column, put[0], put[2]))
        rule = cause if isinstance(cause, str) else f"{TYPE_OF[cause[1]]} marker"
        report.hidden_counts[rule] = report.hidden_counts.get(rule, 0) + 1
        if len(report.hidden) < _MAX_EXAMPLES:
            marker_time = None if isinstance(cause, str) else cause[0]
            report.hidden.append(HiddenCell(row, column, put[0], rule, marker_time))

    scanner = table._range_scanner(query)
    scanner.witness = cast(Callable[[bytes], Any], lambda row: partial(note, row))
    deque(scanner.scan_cells() if as_cells else scanner.scan(load=False), maxlen=0)
