"""Batches: sorted rows of one family, side by side in lists, and how they are merged.

Reads, flushes and compactions all move rows in batches, so that the loop over the rows runs in C.
A heap would cost a microsecond a row. Here the sources are cut at a common key, and the pieces
before it are joined by one sort, which finds their sorted stretches by itself.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, compress, count, islice, pairwise, repeat
from operator import attrgetter, eq, itemgetter, ne
from typing import Any, Final, TypeAlias

from msgspec import Struct

from lsmkv._engine.mvcc.cells import Fragment, Layered, Record, Shape, Value, Values, decode_tuple
from lsmkv._engine.mvcc.visibility import Window

Vector: TypeAlias = Sequence[Value | None]  # one column's value in each row, or None


class Resolved(Struct, gc=False):
    """A contested row's newest values. Like a record, it gives its dict by `decode(values)`."""

    values: Values

    decode = staticmethod(dict.copy)


# A row of a batch. It is a fragment as its source gave it, a list of the fragments of several
# sources (newest first) after a merge, and then whatever a read has resolved that to.
Entry: TypeAlias = Fragment | list[Fragment] | Resolved

values_of: Final = attrgetter("values")


class LazyRecords(Struct, gc=False):
    """The entries of rows of one shape, made only if they are asked for.

    A scan that merges nothing needs just their `encoded` values, and not their stamps.
    """

    values: Sequence[bytes]
    make: Callable[[], Sequence[Any]]
    _made: Sequence[Entry] = ()

    def take(self, picker: Callable[[Any], Any]) -> "LazyRecords":
        return LazyRecords(picker(self.values), lambda: picker(list(self)))

    def __iter__(self) -> Iterator[Entry]:
        self._made = self._made or self.make()
        return iter(self._made)

    def __len__(self) -> int:
        return len(self.values)


Entries: TypeAlias = Sequence[Entry] | LazyRecords


def encoded(records: Iterable[Any]) -> Iterable[bytes]:
    """Each one's `values`."""
    return records.values if type(records) is LazyRecords else map(values_of, records)


class Probe(Struct, gc=False):
    """A test of one column that every row of a scan must pass. A row that lacks it fails."""

    passing: Callable[[Sequence[Any]], Iterable[int]]  # the positions of the values that may pass
    equals: bytes | None  # the one value that passes, if there is just one


class Request(Struct, gc=False):
    """What a range read asks of each source of one store."""

    window: Window
    count: int  # rows; a source may give more, to end on a block's edge
    reverse: bool = False
    columns: Sequence[bytes] = ()  # those for which it wants vectors
    entries: bool = True  # False if keys and vectors are enough
    whole: bool = False  # it returns every column, so it has a use for `Batch.decoded`
    # With a probe of its one column, a source may give no vector and just the rows that may pass.
    probe: Probe | None = None
    left_out: int = 0  # the source adds the number of the others here
    merging: bool = False  # the rows are likely to be merged, and then dicts are of no use


class Batch(Struct, gc=False):
    """Its rows ascend even in a reverse scan, which only takes the batches in reverse order.

    Its lists may be the cache's own, so they are replaced and never changed.
    """

    rows: Sequence[bytes]
    entries: Entries  # empty if they were not asked for
    shape: Shape | None  # if it is known that every entry is a record of this one shape
    vectors: Sequence[Vector]  # one for each of the request's columns
    contested: Sequence[bytes]  # the rows whose entry and vectors are not yet the answer
    more: bool = False  # its source stopped short of the end of the range
    decoded: Sequence[Values] = ()  # each entry as a dict, if the cache has them; to be copied

    def take(self, picker: Callable[[Any], Any]) -> "Batch":
        """Some of its rows. `contested` stays as it is, and so may name rows that are gone."""
        if entries := self.entries:
            entries = entries.take(picker) if type(entries) is LazyRecords else picker(entries)
        vectors = self.vectors and [*map(picker, self.vectors)]
        decoded = picker(self.decoded) if self.decoded else ()
        return Batch(
            picker(self.rows), entries, self.shape, vectors, self.contested, False, decoded
        )

    def between(self, start: int, stop: int) -> "Batch":
        part = self.take(itemgetter(slice(start, stop)))
        if self.contested:
            first, last = part.rows[0], part.rows[-1]
            part.contested = [row for row in self.contested if first <= row <= last]
        return part


def picker(positions: Sequence[int]) -> Callable[[Any], Any]:
    """A function that takes the items at these positions from a list."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


def vectors_of(entries: Any, shape: Shape | None, columns: Sequence[bytes]) -> list[Vector]:
    """Columns of the entries as they are stored. Those of a contested row mean nothing."""
    if shape is None:
        rows: list[Values] = [e.decode(e.values) if type(e) in _SMALL else {} for e in entries]
        return [tuple(map(dict.get, rows, repeat(column))) for column in columns]
    stored = list(map(decode_tuple, encoded(entries)))
    return [
        tuple(map(itemgetter(shape.columns.index(column)), stored))
        if column in shape.columns
        else (None,) * len(entries)
        for column in columns
    ]


_SMALL: Final = (Record, Layered, Resolved)


def concatenate(batches: Sequence[Batch]) -> Batch:
    rows: list[bytes] = []
    parts: list[Entries] = []
    contested: list[bytes] = []
    decoded: list[Values] = []
    shape = batches[0].shape
    for batch in batches:
        rows += batch.rows
        parts.append(batch.entries)
        contested += batch.contested
        decoded += batch.decoded
        if batch.shape is not shape:
            shape = None
    if shape is not None and LazyRecords in map(type, parts):
        entries: Entries = LazyRecords(_joined(map(encoded, parts)), partial(_joined, parts))
    else:
        entries = _joined(parts)
    vectors = batches[0].vectors and [*map(_joined, zip(*[batch.vectors for batch in batches]))]
    complete = decoded if len(decoded) == len(rows) else ()
    return Batch(rows, entries, shape, vectors, contested, False, complete)


def _joined(parts: Iterable[Iterable[Any]]) -> list[Any]:
    whole: list[Any] = []
    for part in parts:
        whole += part
    return whole


def interleave(pieces: Sequence[Batch]) -> Batch:
    """One batch from those of several sources, which come newest first.

    A row that several of them hold becomes contested, with all their entries in a list.
    """
    if len(pieces) == 1:
        return pieces[0]
    if all(a.rows[-1] < b.rows[0] for a, b in pairwise(pieces)):
        return concatenate(pieces)
    whole = concatenate(pieces)
    # The sort is stable, so the entries of one row stay newest first.
    batch = whole.take(itemgetter(*sorted(range(len(whole.rows)), key=whole.rows.__getitem__)))
    rows = batch.rows
    repeats = list(compress(count(1), map(eq, rows, islice(rows, 1, None))))
    if not repeats:
        return batch
    if batch.entries:
        entries: list[Any] = list(batch.entries)
        for at in reversed(repeats):
            newer, older = entries[at - 1], entries[at]
            entries[at - 1] = [newer, *older] if type(older) is list else [newer, older]
        batch.entries = entries
    batch.contested = [*batch.contested, *map(rows.__getitem__, repeats)]
    batch.shape = None
    firsts = compress(count(), chain([True], map(ne, rows, islice(rows, 1, None))))
    return batch.take(picker(list(firsts)))


def fragments_of(entry: Any, point: int) -> list[Fragment]:
    """An entry's fragments as of sequence number `point`, newest first."""
    fragments = []
    for fragment in entry if type(entry) is list else (entry,):
        if type(fragment) is not Record:
            fragments.append(fragment)
            continue
        while fragment is not None:
            if fragment.seq <= point:
                fragments.append(fragment)
            fragment = fragment.older
    return fragments


def contested_positions(batch: Batch) -> list[int]:
    return sorted(map(bisect_left, repeat(batch.rows), set(batch.contested)))


def merge(sources: Sequence[Iterator[Batch]]) -> Iterator[Batch]:
    """The rows of whole sources, which come newest first, for a flush or compaction."""
    heads = {at: batch for at, source in enumerate(sources) if (batch := next(source, None))}
    while heads:
        # No later batch of any source can hold a row up to this one.
        edge = min([batch.rows[-1] for batch in heads.values()])
        pieces = []
        for at, batch in list(heads.items()):
            cut = bisect_right(batch.rows, edge)
            if cut == len(batch.rows):
                pieces.append(batch)
                if following := next(sources[at], None):
                    heads[at] = following
                else:
                    del heads[at]
            elif cut:
                pieces.append(batch.between(0, cut))
                heads[at] = batch.between(cut, len(batch.rows))
        yield interleave(pieces)
