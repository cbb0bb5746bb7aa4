"""One step of a scan: its rows' newest values, in all the families that it reads.

The values stay encoded, or in the cache's vectors, while conditions narrow the rows down. Dicts are
built last, and only for the rows that are returned.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial, reduce
from itertools import count, islice, repeat, starmap
from operator import ior, itemgetter
from typing import Any, Final

from msgspec import Struct

from lsmkv._engine.mvcc.cells import Columns, Record, Values, decode_tuple, pick
from lsmkv._engine.read.lookup import Choice, resolve
from lsmkv._engine.storage.batch import (
    Batch,
    Request,
    Vector,
    contested_positions,
    fragments_of,
    interleave,
    picker,
    values_of,
    vectors_of,
)
from lsmkv._engine.storage.store import Store

MAX_VECTORS: Final = 32  # for one family; a read that names more columns picks them from each row


class Part(Struct, gc=False):
    """One family's part in a scan."""

    choice: Choice  # the columns that are returned or tested
    request: Request
    selected: bool  # whether any are returned
    returned: Columns


def resolved(store: Store, pieces: list[Batch], part: Part, first_only: bool) -> Batch:
    """One batch from a store's sources, with the newest values in place of each contested row."""
    batch = interleave(pieces)
    if not batch.contested:
        return batch
    window, columns = part.request.window, part.choice.columns
    entries, vectors = list(batch.entries), list(map(list, batch.vectors))
    named = list(zip(part.request.columns, vectors))
    for at in contested_positions(batch):
        fragments = fragments_of(entries[at], window.point)
        entries[at] = values = resolve(store, fragments, columns, window, first_only)
        for column, vector in named:
            vector[at] = values.get(column)
    return Batch(batch.rows, entries, None, vectors, ())


class Rows:
    """The batches of several families, lined up: a row has one position in all of them."""

    __slots__ = ("_families", "keys")

    def __init__(self, families: list[tuple[Part, Batch]]) -> None:
        """Families that have no rows here are left out. There is at least one."""
        self.keys = keys = families[0][1].rows
        for _, batch in families[1:]:
            if len(batch.rows) != len(keys) or list(batch.rows) != list(keys):
                self.keys = sorted(set().union(*[each.rows for _, each in families]))
                families = [(part, _spread(each, self.keys)) for part, each in families]
                break
        self._families = families

    def keep(self, choose: Callable[[Any], Any]) -> None:
        """Narrow or reorder the rows, with a function that picks from a list."""
        self._families = [(part, batch.take(choose)) for part, batch in self._families]
        self.keys = self._families[0][1].rows

    def vectors(self, columns: Sequence[bytes]) -> list[Vector]:
        found: dict[bytes, Vector] = {}
        for part, batch in self._families:
            found.update(zip(part.request.columns, batch.vectors))
            prefix = part.choice.family.name + b":"
            if rest := [c for c in columns if c not in found and c.startswith(prefix)]:
                found.update(zip(rest, vectors_of(batch.entries, batch.shape, rest)))
        return [found.get(column) or (None,) * len(self.keys) for column in columns]

    def drop_empty(self) -> None:
        """Leave out the rows that have none of the selected cells."""
        for part, batch in self._families:
            if part.selected and part.returned is None and batch.shape is not None:
                return
            for column, vector in zip(part.request.columns, batch.vectors):
                if part.selected and column in (part.returned or ()) and None not in vector:
                    return
        self.keep(picker([at for at, data in enumerate(self.dicts(blank=True)) if data]))

    def dicts(self, blank: bool = False) -> Iterator[Values]:
        """A new dict for each row, made when it is asked for. It may be empty.

        With `blank` every value is `b""`, and none is decoded.
        """
        families = [
            _whole(batch, blank) if part.returned is None else _named(part, batch, blank)
            for part, batch in self._families
            if part.selected
        ]
        if len(families) == 1:
            return families[0]
        return reduce(partial(map, ior), families) if families else iter([{}] * len(self.keys))

    def first_cells(self, blank: bool) -> Iterator[Values]:
        """`dicts`, with just the first column of each row."""
        part, batch = self._families[0]
        if batch.shape is None or part.returned is not None or not part.selected:
            return (dict(islice(data.items(), 1)) for data in self.dicts(blank))
        values = map(itemgetter(0), map(decode_tuple, map(values_of, batch.entries)))
        return map(_dict_maker(batch.shape.columns[:1]), repeat(b"") if blank else values)


def _spread(batch: Batch, keys: Sequence[bytes]) -> Batch:
    """With an empty row for each of the keys that it lacks."""
    size = len(batch.rows)
    if size == len(keys):
        return batch
    choose = picker(list(map(dict(zip(batch.rows, count())).get, keys, repeat(size))))
    vectors = [choose([*vector, None]) for vector in batch.vectors]
    return Batch(keys, choose([*batch.entries, {}]), None, vectors, ())


def _whole(batch: Batch, blank: bool) -> Iterator[Values]:
    entries, shape = batch.entries, batch.shape
    if shape is None:
        return map(_names_of if blank else _dict_of, entries)
    if blank:
        return _blanks(shape.columns, len(entries))
    return starmap(_dict_maker(shape.columns), map(decode_tuple, map(values_of, entries)))


def _named(part: Part, batch: Batch, blank: bool) -> Iterator[Values]:
    columns = tuple(part.returned or ())
    if len(columns) > MAX_VECTORS:
        return map(pick, map(_names_of if blank else _dict_of, batch.entries), repeat(columns))
    vectors = [batch.vectors[part.request.columns.index(column)] for column in columns]
    if any(None in vector for vector in vectors):
        rows = ({c: v for c, v in zip(columns, row) if v is not None} for row in zip(*vectors))
        return map(_names_of, rows) if blank else rows
    if blank:
        return _blanks(columns, len(batch.rows))
    return map(_dict_maker(columns), *vectors)


def _blanks(columns: Sequence[bytes], count: int) -> Iterator[Values]:
    blank: Values = dict.fromkeys(columns, b"")
    return map(dict.copy, repeat(blank, count))


def _dict_of(entry: Any) -> Values:
    if type(entry) is Record:
        return _dict_maker(entry.shape.columns)(*decode_tuple(entry.values))
    return entry.copy() if type(entry) is dict else entry.as_dict()


def _names_of(entry: Any) -> Values:
    return dict.fromkeys(entry.shape.columns if type(entry) is Record else _dict_of(entry), b"")


@lru_cache(256)
def _dict_maker(columns: tuple[bytes, ...]) -> Callable[..., Values]:
    """A function from one value for each column to a dict of them."""
    if len(columns) > MAX_VECTORS:
        return lambda *values: dict(zip(columns, values))
    return _dict_display(len(columns))(*columns)


@cache
def _dict_display(width: int) -> Callable[..., Callable[..., Values]]:
    """For a width of two: `lambda k0, k1: lambda v0, v1: {k0: v0, k1: v1}`.

    A dict display takes half the time of `dict(zip(...))`, and that is most of a scan's time. As
    in `namedtuple`, the source is generated; nothing but the width goes into it.
    """
    keys, values = (", ".join(f"{letter}{n}" for n in range(width)) for letter in "kv")
    pairs = ", ".join(f"k{n}: v{n}" for n in range(width))
    return eval(f"lambda {keys}: lambda {values}: {{{pairs}}}")  # type: ignore[no-any-return]
