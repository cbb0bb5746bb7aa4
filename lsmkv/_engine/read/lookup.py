"""The newest values of one row, through the row cache. Gets, and scans that skip about, use this.

A region caches the rows that it has resolved. Writers never touch that cache. A region's files and
frozen MemStores do not change, so a cached row holds until that row is written to an active
MemStore, and a reader checks for that.
"""

from collections.abc import Sequence
from typing import Final

from msgspec import Struct

from lsmkv._engine.mvcc import visibility
from lsmkv._engine.mvcc.cells import PUT, Columns, Fragment, Record, Values, any_wide, encode
from lsmkv._engine.mvcc.visibility import Window
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.view import Region, TableView
from lsmkv._engine.storage.store import Family, Store
from lsmkv._model import LATEST, Query, Selection

_ROW_OVERHEAD: Final = 400
_CELL_OVERHEAD: Final = 80
# What one more file costs a get, in rows that a scan could merge: if it lacks the row, and if not.
_ROWS_A_PROBE: Final = 2
_ROWS_A_READ: Final = 16


class Choice(Struct, gc=False):
    """What a read asks of one family."""

    family: Family
    position: int
    columns: Columns
    time_range: tuple[int, int] | None

    def window(self, now: int, point: int) -> Window:
        if self.time_range is None:
            return visibility.window_of(self.family.schema, now, point)
        return visibility.window_of(self.family.schema, now, point, *self.time_range)


def choices_of(view: TableView, selection: Selection | None, query: Query) -> list[Choice]:
    """A filter may test a family that the table lacks; its columns are just missing."""
    own, families = query.family_time_ranges, view.families
    return [
        Choice(family, family.position, columns, (own and own.get(name)) or query.time_range)
        for name, columns in (dict.fromkeys(families) if selection is None else selection).items()
        if (family := families.get(name)) is not None
    ]


class Projection(Struct, gc=False):
    """What a read asks of a row."""

    choices: list[Choice]
    positions: tuple[int, ...] | None  # of its families, unless it reads them all
    columns: Columns  # all that it names, if it names those of every family that it reads
    names_some: bool
    cacheable: bool


def projection_of(view: TableView, selection: Selection | None, query: Query) -> Projection:
    choices = choices_of(view, selection, query)
    named = [choice.columns for choice in choices if choice.columns is not None]
    return Projection(
        choices,
        None if len(choices) == len(view.families) else tuple([c.position for c in choices]),
        [column for own in named for column in own] if len(named) == len(choices) else None,
        bool(named),
        not (query.time_range or query.family_time_ranges),
    )


class CachedRow(Struct, gc=False):
    """Every column of a row in some of its families."""

    values: Values
    point: int
    since: int
    until: int  # if not 0, it holds only while the clock is between these two
    size: int
    used: bool = False


def lookup(
    engine: Engine,
    region: Region,
    row: bytes,
    asked: Projection,
    point: int,
    now: int | None = None,
    first_only: bool = False,
) -> Values:
    """A new dict, with MOB values unread. The clock is read only if the answer depends on it.

    With `first_only`, just the first column is sure to be there.
    """
    key = row if asked.positions is None else (row, asked.positions)
    cached: CachedRow | None = region.cached.get(key) if asked.cacheable else None
    if cached is not None and cached.until:
        now = engine.clock.now() if now is None else now
        cached = cached if cached.since <= now <= cached.until else None
    if cached is not None and cached.point != point:
        since = cached.point if cached.point < point else point
        for choice in asked.choices:
            last = region.stores[choice.position].memstore.rows.get(row)
            if last is not None and last.seq > since:
                cached = None
                break
    if cached is None:
        now = engine.clock.now() if now is None else now
        values = _find(engine, region, row, key, asked, point, now, first_only)
    else:
        cached.used = True
        asked.choices[0].family.counters.cache_hits += 1
        values = cached.values
    if not asked.names_some:
        return values.copy()
    data = {}
    for column in asked.columns or _chosen(values, asked.choices):
        if column in values:
            data[column] = values[column]
    return data


def _chosen(values: Values, choices: list[Choice]) -> list[bytes]:
    """For a read of some whole families, and some columns of others."""
    columns: list[bytes] = []
    for choice in choices:
        prefix = choice.family.name + b":"
        columns += choice.columns or [column for column in values if column.startswith(prefix)]
    return columns


def _find(
    engine: Engine,
    region: Region,
    row: bytes,
    key: object,
    asked: Projection,
    point: int,
    now: int,
    first_only: bool,
) -> Values:
    """The chosen columns, and perhaps the others too."""
    values: Values = {}
    whole, found, until = asked.cacheable and not first_only, False, 0
    for choice in asked.choices:
        store, window = region.stores[choice.position], choice.window(now, point)
        fragments = store.find(row, window)
        if len(store.files) > 1:
            store.note_merge(
                _ROWS_A_PROBE * (len(store.files) - 1) + _ROWS_A_READ * len(fragments[1:])
            )
            if store.may_need_compaction():
                engine.wake_compactor()
        if not fragments:
            continue
        whole, found = whole and not any_wide(fragments), True
        values |= resolve(store, fragments, None if whole else choice.columns, window, first_only)
        if first_only and values:
            break
        if window.until and not 0 != until < window.until:
            until = window.until
    if whole and found:
        size = _ROW_OVERHEAD + len(row) + _CELL_OVERHEAD * len(values) + len(encode(values))
        if engine.cache.admits(region, key, size):
            engine.cache.add(region, key, CachedRow(values, point, now, until, size))
    return values


def resolve(
    store: Store,
    fragments: Sequence[Fragment],
    columns: Columns,
    window: Window,
    first_only: bool = False,
) -> Values:
    """`visibility.newest`, with a note of the dead cells that a compaction would have spared it."""
    values = visibility.newest(fragments, columns, window, first_only)
    if window.passed_over or not values:
        # A row that never had the named columns is not dead.
        dead = not values and (columns is None or not all(map(_is_put, fragments)))
        if not (window.low or window.family.keep_deleted_cells) and window.high == LATEST:
            store.read_cost.dead_rows += window.passed_over + (dead and bool(fragments))
        window.passed_over = 0
    return values


def _is_put(fragment: Fragment) -> bool:
    return fragment.shape.kind == PUT if isinstance(fragment, Record) else fragment.simple
