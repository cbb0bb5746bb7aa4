"""Merging sorted sources a run at a time, so that the work per row is done in C.

A heap would cost a microsecond a row. Instead, take the smallest last key of the sources' current
runs: no later run can hold a key up to that one, so every run is cut there and the pieces are
combined with `dict.update` and `sorted`.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from heapq import heappop, heappush
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")

# Row keys and an item for each. A run is never empty, and is ascending even in a reverse scan,
# where it is the runs that come in descending order.
Run: TypeAlias = tuple[Sequence[bytes], Sequence[T]]


def align(sources: Sequence[Iterator[Run[T]]], reverse: bool) -> Iterator[dict[int, Run[T]]]:
    """Cut the sources' runs at common keys. Yields the pieces by their source's position."""
    heads = {at: run for at, source in enumerate(sources) if (run := next(source, None))}
    while heads:
        if reverse:
            edge = max([keys[0] for keys, _ in heads.values()])
        else:
            edge = min([keys[-1] for keys, _ in heads.values()])
        pieces, spent = {}, []
        for at, (keys, items) in heads.items():
            cut = bisect_left(keys, edge) if reverse else bisect_right(keys, edge)
            if cut == (0 if reverse else len(keys)):
                pieces[at] = keys, items
                spent.append(at)
            elif 0 < cut < len(keys):
                below, above = (keys[:cut], items[:cut]), (keys[cut:], items[cut:])
                pieces[at], heads[at] = (above, below) if reverse else (below, above)
        yield pieces
        for at in spent:
            if run := next(sources[at], None):
                heads[at] = run
            else:
                del heads[at]


def merge(
    sources: Sequence[Iterator[Run[T]]], reverse: bool, collide: Callable[[T, T], T]
) -> Iterator[Run[T]]:
    """One stream of runs. `collide` joins the items of a row, the earlier source's first."""
    if len(sources) == 1:
        return sources[0]
    return (combine(list(pieces.values()), collide) for pieces in align(sources, reverse))


def stack(newer: Any, older: Any) -> Any:
    """The `collide` that keeps all of a row's items, in a list."""
    return [*newer, older] if isinstance(newer, list) else [newer, older]


def combine(pieces: list[Run[T]], collide: Callable[[T, T], T]) -> Run[T]:
    if len(pieces) == 1:
        return pieces[0]
    return _splice(pieces) or _sort(pieces, collide)


def _splice(pieces: list[Run[T]]) -> Run[T] | None:
    """The shortcut for sources that take turns in long stretches, as when keys end in a time.

    Gives up if the stretches are short, or if a row is in several sources.
    """
    heads = sorted([(keys[0], 0, at) for at, (keys, _) in enumerate(pieces)])
    rows: list[bytes] = []
    merged: list[T] = []
    stretches = 0
    while heads:
        _, start, at = heappop(heads)
        keys, items = pieces[at]
        stop = bisect_left(keys, heads[0][0], start) if heads else len(keys)
        stretches += 1
        if stop == start or stretches > 3 + len(rows) // 8:
            return None
        rows += keys[start:stop]
        merged += items[start:stop]
        if stop < len(keys):
            heappush(heads, (keys[stop], stop, at))
    return rows, merged


def _sort(pieces: list[Run[T]], collide: Callable[[T, T], T]) -> Run[T]:
    rows = dict(zip(*pieces[0]))
    for keys, items in pieces[1:]:
        before = rows.copy()
        rows.update(zip(keys, items))
        if len(rows) < len(before) + len(keys):
            for row in before.keys() & keys:
                rows[row] = collide(before[row], rows[row])
    keys = sorted(rows)
    return keys, list(map(rows.__getitem__, keys))
