"""Walks a scan's range, and gives its rows one step at a time, in one of two forms.

Usually the sources' batches are merged into `Rows`, and a condition is a mask over their columns.

When a condition passes few rows, merging all the others would be most of the work. But a row's
newest value is a value that some source holds. So the mask is put to each source by itself, with
no merge, and the step gives just the `Keys` of the rows that may pass, to be looked up. The
families that the condition does not test are then read for those rows alone.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, Final, NamedTuple

from msgspec import Struct

from lsmkv._arguments import family_of
from lsmkv._engine.mvcc.cells import memory_of
from lsmkv._engine.read.cursor import Cursor, spans
from lsmkv._engine.read.lookup import Choice, choices_of
from lsmkv._engine.read.rows import MAX_VECTORS, Rows, ScanPart, resolved
from lsmkv._engine.state.view import Region, TableView
from lsmkv._engine.storage.batch import Probe, Request, picker
from lsmkv._engine.storage.store import Store
from lsmkv._model import Query, Selection
from lsmkv.filters import _masks as masks
from lsmkv.filters._masks import Condition, Node, Test
from lsmkv.filters._plan import is_selected, widen
from lsmkv.filters._ranges import Range

_WORTH_MERGING: Final = 1 / 6  # if this share of the rows pass, merging beats looking them up
_SELECTIVE: Final = 1 / 24  # if an equality passes no more, it alone chooses the rows to look up
_ROWS_A_BLOCK: Final = 4  # if this many pass in the average block, nearly every block is needed


class Keys(NamedTuple):
    """Rows of one region, in the scan's order, that have yet to be read and tested."""

    region: Region
    keys: Iterable[bytes]


class Steps(Struct, gc=False):
    """For one scan. `after_step` is told of the stores that each step has read."""

    view: TableView
    query: Query
    now: int
    point: int
    first_step: int
    after_step: Callable[[Sequence[Store]], object]

    def rows(self, condition: Condition | None, hopeful: bool) -> Iterator[Rows | Keys]:
        """The rows that pass. Any of them may turn out to have no selected cell.

        `hopeful` says that the first rows are likely to pass.
        """
        parts, reverse = self._parts(condition), self.query.reverse
        requests = []
        for part in parts:
            window = part.choice.window(self.now, self.point)
            requests.append(Request(window, 0, reverse, part.vectors, True, part.is_whole))
        first_only, required, sieve, ranges = False, None, None, None
        if condition is not None:
            first_only, ranges = condition.first_only, condition.by_row.ranges
            required = masks.required(condition.tree)
        share = float(hopeful)  # of the last step's rows that passed
        length = self.first_step
        for region, low, high in spans(self.view, self.query, ranges):
            cursor, stores = Cursor(low, high, length, reverse), region.stores
            if len(parts) < len(stores):
                stores = tuple([stores[part.choice.position] for part in parts])
            while not cursor.done:
                if required is not None and not _worth_merging(share, stores, required):
                    sieve = sieve or self._sieve(required)
                    keys, share = self._sift(region, cursor, sieve)
                    yield Keys(region, keys)
                    self.after_step(stores)
                    continue
                families, is_costly = [], False
                for at, pieces in enumerate(cursor.step(stores, requests)):
                    if len(pieces) == 1 and not pieces[0].contested:
                        families.append((parts[at], pieces[0]))
                        stores[at].merges = 0
                    elif pieces:
                        part, window = parts[at], requests[at].window
                        batch = resolved(stores[at], pieces, part, window, first_only)
                        families.append((part, batch))
                        stores[at].merges += 1
                        is_costly = True
                if not families:
                    continue
                rows, is_exact = Rows(families, reverse), True
                if condition is not None:
                    before = len(rows.keys)
                    is_exact = _narrow(rows, condition, bool(self.view.mobs))
                    share = len(rows.keys) / before
                if is_costly or condition is not None:
                    self.after_step(stores)
                yield rows if is_exact else Keys(region, rows.keys)
            length = cursor.count

    def keys(
        self, families: Selection | None, ranges: Sequence[Range] | None, gates: Node | None
    ) -> Iterator[Keys]:
        """The rows that the families hold, visible or not, but for some that fail the `gates`."""
        required = None if gates is None else masks.required(gates)
        sieve = None if required is None else self._sieve(required)
        choices = choices_of(self.view, families, self.query)
        requests = [self._request(choice, (), False) for choice in choices]
        length = self.first_step
        for region, low, high in spans(self.view, self.query, ranges):
            cursor = Cursor(low, high, length, self.query.reverse)
            stores = [region.stores[choice.position] for choice in choices]
            while not cursor.done:
                if sieve is None:
                    pieces = chain.from_iterable(cursor.step(stores, requests))
                    rows = set().union(*[batch.rows for batch in pieces])
                    yield Keys(region, sorted(rows, reverse=self.query.reverse))
                else:
                    yield Keys(region, self._sift(region, cursor, sieve)[0])
                self.after_step(stores)
            length = cursor.count

    def _request(self, choice: Choice, columns: Sequence[bytes], entries: bool) -> Request:
        window = choice.window(self.now, self.point)
        return Request(window, 0, self.query.reverse, columns, entries)

    def _parts(self, condition: Condition | None) -> list[ScanPart]:
        """What to read of each family. The view remembers it, which matters to a short scan."""
        query = self.query
        tested = {} if condition is None else condition.by_row.columns
        if query.time_range or query.family_time_ranges:
            return self._new_parts(tested)
        key: object = ScanPart
        if tested or query.columns is not None:
            selected = query.columns is None or tuple(query.columns.items())
            key = ScanPart, tuple(tested.items()), selected
        parts: list[ScanPart] | None = self.view.plans.get(key)
        if parts is None:
            parts = self._new_parts(tested)
            size = sum(memory_of(part.choice.columns or part.vectors) for part in parts)
            self.view.plans.remember(key, parts, size)
        return parts

    def _new_parts(self, tested: Selection) -> list[ScanPart]:
        selected = self.query.columns
        read = selected
        if selected is not None and tested:
            names = {column for columns in tested.values() for column in columns or ()}
            read = widen(selected, {name for name in names if not is_selected(name, selected)})
        parts = []
        for choice in choices_of(self.view, read, self.query):
            name, columns = choice.family.name, choice.columns
            if columns is None or len(columns) > MAX_VECTORS:
                columns = tested.get(name) or ()
            returned = None if selected is None else selected.get(name)
            if returned and len(returned) <= MAX_VECTORS:
                columns = tuple(dict.fromkeys((*columns, *returned)))
            is_returned = selected is None or name in selected
            parts.append(
                ScanPart(choice, columns, is_returned, returned, is_returned and returned is None)
            )
        return parts

    # Finding the few rows that may pass

    def _sieve(self, required: Node) -> "_Sieve":
        sieve = self._sieve_of(required)
        for node in masks.by_column(required).values():
            sieve.probing.append(quicker := self._sieve_of(node))
            for request in quicker.requests:
                request.probe = Probe(partial(_may_pass, node), masks.only_value(node))
        sieve.probing.sort(key=lambda each: masks.only_value(each.required) is None)
        return sieve

    def _sieve_of(self, required: Node) -> "_Sieve":
        choices = choices_of(self.view, widen({}, masks.columns_of(required)), self.query)
        requests = [self._request(choice, choice.columns or (), False) for choice in choices]
        return _Sieve(required, choices, requests)

    def _sift(self, region: Region, cursor: Cursor, sieve: "_Sieve") -> tuple[list[bytes], float]:
        """One step's candidates, and their share of its rows."""
        keys, share = self._sift_with(region, cursor, sieve.probing[0] if sieve.probing else sieve)
        if share > _SELECTIVE and len(keys) > 8:
            del sieve.probing[:1]
        return keys, share

    def _sift_with(
        self, region: Region, cursor: Cursor, sieve: "_Sieve"
    ) -> tuple[list[bytes], float]:
        stores = [region.stores[choice.position] for choice in sieve.choices]
        stepped = zip(sieve.choices, cursor.step(stores, sieve.requests))
        pieces = {choice.family.name: (choice.columns or (), own) for choice, own in stepped}
        total = max(
            [sum(len(batch.rows) for batch in own) for _, own in pieces.values()], default=0
        )
        for request in sieve.requests:
            total, request.left_out = total + request.left_out, 0

        def rows_with(test: Test) -> set[bytes]:
            assert test.column is not None
            columns, batches = pieces.get(family_of(test.column), ((), []))
            rows: set[bytes] = set()
            for batch in batches:
                if not batch.vectors:
                    rows.update(batch.rows)
                    continue
                passing = _may_pass(test, batch.vectors[columns.index(test.column)])
                rows.update(map(batch.rows.__getitem__, passing), batch.contested)
            return rows

        keys = masks.candidates(sieve.required, rows_with, total // 64)
        return sorted(keys, reverse=self.query.reverse), len(keys) / max(total, 1)


class _Sieve(Struct, gc=False):
    """The tests that every passing row must meet, and how to read just their columns."""

    required: Node
    choices: list[Choice]
    requests: list[Request]
    # One for the tests of each column. The first is used until too many rows pass it.
    probing: list["_Sieve"] = []


def _may_pass(node: Node, values: Sequence[Any]) -> Iterable[int]:
    try:
        return masks.passing(node, dict.fromkeys([None, *masks.columns_of(node)], values))
    except ValueError:  # the value may be an old one, or past the scan's limit
        return range(len(values))


def _worth_merging(share: float, stores: Sequence[Store], required: Node) -> bool:
    """Not if that would read blocks, of an untested family, that hold only rejected rows."""
    if share < _WORTH_MERGING:
        return False
    tested = set(map(family_of, masks.columns_of(required)))
    return all(
        store.family.name in tested
        or share * store.family.schema.blocksize >= _ROWS_A_BLOCK * store.row_size
        for store in stores
    )


def _narrow(rows: Rows, condition: Condition, has_mobs: bool) -> bool:
    """Drop the rows that fail. False if those that are left have yet to be tested one by one."""
    if not condition.tree.members:
        return True
    columns = list(masks.columns_of(condition.tree))
    vectors = rows.vectors(columns)
    try:
        passing = masks.passing(condition.tree, {None: rows.keys, **dict(zip(columns, vectors))})
    except ValueError:  # it is raised again if the scan gets as far as that row
        return False
    if len(passing) < len(rows.keys):
        rows.keep(picker(passing))
    return not (has_mobs and any(tuple in map(type, vector) for vector in vectors))
