"""The newest values of one row, through the row cache. Gets, and scans that skip about, use this.

A store caches the rows that it has resolved. Writers never touch that cache. A store's files and
frozen MemStores do not change, so a cached row holds for as long as the row's last write to the
active MemStore is the same, and a reader checks that.
"""

from collections.abc import Sequence
from typing import Final

from msgspec import Struct

from lsmkv._engine.mvcc import visibility
from lsmkv._engine.mvcc.cells import PUT, Columns, Fragment, Record, Values, any_wide, pick
from lsmkv._engine.mvcc.visibility import Window
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.view import Region, TableView
from lsmkv._engine.storage.store import Family, Store
from lsmkv._model import LATEST, Query, Selection

_ROW_OVERHEAD: Final = 400
_CELL_OVERHEAD: Final = 80


class Choice(Struct, gc=False):
    """What a read asks of one family."""

    family: Family
    position: int
    columns: Columns
    time_range: tuple[int, int] | None

    def window(self, now: int, point: int) -> Window:
        return visibility.window_of(self.family.schema, now, point, *self.time_range or ())


def choices_of(view: TableView, selection: Selection | None, query: Query) -> list[Choice]:
    """A filter may test a family that the table lacks; its columns are just missing."""
    own, families = query.family_time_ranges, view.families
    return [
        Choice(family, family.position, columns, (own and own.get(name)) or query.time_range)
        for name, columns in (dict.fromkeys(families) if selection is None else selection).items()
        if (family := families.get(name)) is not None
    ]


class CachedRow(Struct, gc=False):
    values: Values
    seq: int  # of the row's last write to the active MemStore, or 0
    since: int
    until: int  # if not 0, it holds only while the clock is between these two
    size: int
    used: bool = False


def lookup(
    engine: Engine,
    region: Region,
    row: bytes,
    choices: Sequence[Choice],
    point: int,
    now: int | None = None,
    first_only: bool = False,
) -> Values:
    """A new dict, with MOB values unread. The clock is read only if the answer depends on it.

    With `first_only`, just the first column is sure to be there, and the dict is not the caller's.
    """
    data: Values = {}
    for choice in choices:
        store = region.stores[choice.position]
        last = store.memstore.rows.get(row)
        seq = 0 if last is None else last.seq
        cached: CachedRow | None = store.cached.get(row)
        if cached is not None and cached.until:
            now = engine.clock.now() if now is None else now
            cached = cached if cached.since <= now <= cached.until else None
        if cached is not None and cached.seq == seq <= point and choice.time_range is None:
            cached.used = True
            choice.family.counters.cache_hits += 1
            values = cached.values
        elif seq or store.has_more_than_memstore:
            now = engine.clock.now() if now is None else now
            values = _find(engine, store, row, choice, choice.window(now, point), seq, first_only)
        else:
            continue
        if choice.columns is not None:
            values = pick(values, choice.columns)
        if first_only and values:
            return values
        data |= values
    return data


def _find(
    engine: Engine,
    store: Store,
    row: bytes,
    choice: Choice,
    window: Window,
    seq: int,
    first_only: bool,
) -> Values:
    """The chosen columns, and perhaps the others too."""
    fragments = store.find(row, window)
    if not fragments:
        return {}
    if seq > window.point or choice.time_range is not None or any_wide(fragments):
        return resolve(store, fragments, choice.columns, window, first_only)
    values = resolve(store, fragments, None, window)
    size = _ROW_OVERHEAD + len(row) + sum(map(len, values.values())) + _CELL_OVERHEAD * len(values)
    if engine.cache.admits(store, row, size):
        engine.cache.add(store, row, CachedRow(values, seq, window.now, window.until, size))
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
            store.dead_rows.count += window.passed_over + (dead and bool(fragments))
        window.passed_over = 0
    return values


def _is_put(fragment: Fragment) -> bool:
    return fragment.shape.kind == PUT if isinstance(fragment, Record) else fragment.simple
