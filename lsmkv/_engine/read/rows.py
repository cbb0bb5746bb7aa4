"""One step of a scan: its rows' newest values, in all the families that it reads.

The values stay encoded, or in the cache's vectors, while conditions narrow the rows down. Dicts are
built last, and only for the rows that are returned.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress, count, islice, repeat, starmap
from operator import attrgetter, call, ior, itemgetter
from typing import Any, Final

from msgspec import Struct

from lsmkv._engine.mvcc import decoders
from lsmkv._engine.mvcc.cells import Columns, Record, Shape, Values, decode_tuple, memory_of, pick
from lsmkv._engine.mvcc.visibility import Window
from lsmkv._engine.read.lookup import Choice, resolve
from lsmkv._engine.storage.batch import (
    Batch,
    Resolved,
    Vector,
    contested_positions,
    encoded,
    fragments_of,
    interleave,
    picker,
    values_of,
    vectors_of,
)
from lsmkv._engine.storage.store import Store
from lsmkv._engine.system.memo import Memo

MAX_VECTORS: Final = 32  # for one family; a read that names more columns picks them from each row

_ROWS_A_SEEK: Final = 16  # finding one more source's rows costs about as much as merging these
_REVERSED: Final = itemgetter(slice(None, None, -1))
_ABSENT: Final = Resolved({})
_decoder_of: Final = attrgetter("decode")
_joint_decoders: Final[Memo[tuple[Shape, ...], decoders.Decoder]] = Memo()


class ScanPart(Struct, gc=False):
    """One family's part in a scan."""

    choice: Choice  # the columns that are returned or tested
    vectors: Sequence[bytes]  # those of them that are read as vectors
    selected: bool  # some column of the family is returned
    returned: Columns
    is_whole: bool  # every column of the family is returned


def resolved(
    store: Store, pieces: list[Batch], part: ScanPart, window: Window, first_only: bool
) -> Batch:
    """One batch from a store's sources, with the newest values in place of each contested row."""
    batch = pieces[0]
    if len(pieces) > 1:
        batch = interleave(pieces)
        store.note_merge(len(batch.rows) + _ROWS_A_SEEK * (len(pieces) - 1))
    if not batch.contested:
        return batch
    columns = part.choice.columns
    entries, vectors = list(batch.entries), list(map(list, batch.vectors))
    named = list(zip(part.vectors, vectors))
    for at in contested_positions(batch):
        fragments = fragments_of(entries[at], window.point)
        values = resolve(store, fragments, columns, window, first_only)
        entries[at] = Resolved(values)
        for column, vector in named:
            vector[at] = values.get(column)
    return Batch(batch.rows, entries, None, vectors, ())


class Rows(Struct, gc=False):
    """The batches of several families. Those that have no rows here are left out."""

    families: list[tuple[ScanPart, Batch]]
    reverse: bool
    _keys: Sequence[bytes] | None = None

    @property
    def keys(self) -> Sequence[bytes]:
        """In the scan's order. Asking lines the families up: a row has one position in them all."""
        if self._keys is None:
            self._keys = keys = self.families[0][1].rows
            if not self._have_the_same_rows():
                lists = [batch.rows for _, batch in self.families]
                self._keys = keys = sorted(dict.fromkeys(chain.from_iterable(lists)))
                self.families = [(part, _spread(batch, keys)) for part, batch in self.families]
            if self.reverse:
                self.keep(_REVERSED)
        return self._keys

    def _have_the_same_rows(self) -> bool:
        keys = self.families[0][1].rows
        for _, batch in self.families[1:]:
            if batch.rows != keys and (len(batch.rows) != len(keys) or [*batch.rows] != [*keys]):
                return False
        return True

    def keep(self, choose: Callable[[Any], Any]) -> None:
        """Narrow or reorder the `keys`, with a function that picks from a list."""
        self._keys = choose(self.keys)
        self.families = [(part, batch.take(choose)) for part, batch in self.families]

    def pairs(self) -> Iterator[tuple[bytes, Values]]:
        """Each row with its dict. Families that differ in their rows need no lining up for this."""
        part, batch = self.families[0]
        if len(self.families) == 1 and part.is_whole and self._keys is None:
            if self.reverse:
                batch = batch.take(_REVERSED)
            return zip(batch.rows, _whole(batch, False))
        if self._keys is not None or self._have_the_same_rows():
            if self._keys is None and not self.reverse:
                self._keys = batch.rows
            return zip(self.keys, self.dicts())
        selected = [family for family in self.families if family[0].selected]
        rows: list[bytes] = []
        for _, batch in selected:
            rows += batch.rows
        keys = sorted(dict.fromkeys(rows), reverse=self.reverse)
        # Each dict is made when it is asked for, since all at once can be ten times the batches.
        dicts: Iterator[Values] | None = None
        for part, batch in selected:
            own = _dicts_for(keys, part, batch, self.reverse, dicts is None)
            dicts = own if dicts is None else map(ior, dicts, own)
        return zip(keys, dicts or ())

    def vectors(self, columns: Sequence[bytes]) -> list[Vector]:
        found: dict[bytes, Vector] = {}
        absent = (None,) * len(self.keys)
        for part, batch in self.families:
            found.update(zip(part.vectors, batch.vectors))
            prefix = part.choice.family.name + b":"
            if rest := [c for c in columns if c not in found and c.startswith(prefix)]:
                found.update(zip(rest, vectors_of(batch.entries, batch.shape, rest)))
        return [found.get(column) or absent for column in columns]

    def drop_empty(self) -> None:
        """Leave out the rows that have none of the selected cells."""
        count = len(self.keys)
        for part, batch in self.families:
            if part.selected and part.returned is None and batch.shape is not None:
                return
            for column, vector in zip(part.vectors, batch.vectors):
                if part.selected and column in (part.returned or ()) and None not in vector:
                    return
        self.keep(picker(list(compress(range(count), self.dicts(blank=True)))))

    def dicts(self, blank: bool = False) -> Iterator[Values]:
        """A new dict for each of the `keys`, made when it is asked for. It may be empty.

        With `blank` every value is `b""`, and none is decoded.
        """
        shapes, records = [], []
        for part, batch in self.families:
            if blank or batch.decoded or batch.shape is None or not part.is_whole:
                break
            shapes.append(batch.shape)
            records.append(encoded(batch.entries))
        else:  # one call then makes a row's dict from all its records
            return map(_joint_decoder(*shapes), *records)
        dicts: Iterator[Values] | None = None
        for part, batch in self.families:
            if dicts is not None and part.is_whole and batch.decoded and not blank:
                dicts = map(ior, dicts, batch.decoded)
            elif part.selected:
                own = _whole(batch, blank) if part.is_whole else _named(part, batch, blank)
                dicts = own if dicts is None else map(ior, dicts, own)
        return iter([{}] * len(self.keys)) if dicts is None else dicts

    def first_cells(self, blank: bool) -> Iterator[Values]:
        """`dicts`, with just the first column of each row."""
        part, batch = self.families[0]
        if batch.shape is None or part.returned is not None or not part.selected:
            return (dict(islice(data.items(), 1)) for data in self.dicts(blank))
        values = map(itemgetter(0), map(decode_tuple, encoded(batch.entries)))
        return map(decoders.of_values(batch.shape.columns[:1]), repeat(b"") if blank else values)


def _spread(batch: Batch, keys: Sequence[bytes]) -> Batch:
    """With an empty row for each of the keys that it lacks."""
    size = len(batch.rows)
    if size == len(keys):
        return batch
    choose = picker(list(map(dict(zip(batch.rows, count())).get, keys, repeat(size))))
    vectors = [choose([*vector, None]) for vector in batch.vectors]
    return Batch(keys, choose([*batch.entries, _ABSENT]), None, vectors, ())


def _dicts_for(
    keys: Sequence[bytes], part: ScanPart, batch: Batch, reverse: bool, new: bool
) -> Iterator[Values]:
    """A family's dict for each key, empty if it lacks the row. Only `new` ones may be changed."""
    has_all = len(batch.rows) == len(keys)
    if part.is_whole and (cached := batch.decoded):
        if has_all:
            found = reversed(cached) if reverse else iter(cached)
        else:
            found = map(dict(zip(batch.rows, cached)).get, keys, repeat({}))
        return map(dict.copy, found) if new else found
    batch = batch.take(_REVERSED) if reverse else batch
    own = _whole(batch, False) if part.is_whole else _named(part, batch, False)
    if has_all:
        return own
    # Each key takes the next dict from one of two iterators.
    empty: Iterator[Values] = starmap(dict, repeat(())) if new else repeat({})
    return map(next, map(dict.fromkeys(batch.rows, own).get, keys, repeat(empty)))


def _whole(batch: Batch, blank: bool) -> Iterator[Values]:
    entries, shape = batch.entries, batch.shape
    if batch.decoded and not blank:
        return map(dict.copy, batch.decoded)
    if shape is None:
        return map(_names_of, entries) if blank else _dicts(entries)
    if blank:
        return _blanks(shape.columns, len(entries))
    return map(shape.decode, encoded(entries))


def _named(part: ScanPart, batch: Batch, blank: bool) -> Iterator[Values]:
    columns = tuple(part.returned or ())
    if len(columns) > MAX_VECTORS:
        return map(pick, _whole(batch, blank), repeat(columns))
    vectors = [batch.vectors[part.vectors.index(column)] for column in columns]
    if any(None in vector for vector in vectors):
        rows = ({c: v for c, v in zip(columns, row) if v is not None} for row in zip(*vectors))
        return map(dict.fromkeys, rows, repeat(b"")) if blank else rows
    if blank:
        return _blanks(columns, len(batch.rows))
    return map(decoders.of_values(columns), *vectors)


def _blanks(columns: Sequence[bytes], count: int) -> Iterator[Values]:
    blank: Values = dict.fromkeys(columns, b"")
    return map(dict.copy, repeat(blank, count))


def _dicts(entries: Iterable[Any]) -> Iterator[Values]:
    return map(call, map(_decoder_of, entries), map(values_of, entries))


def _names_of(entry: Any) -> Values:
    names = entry.shape.columns if type(entry) is Record else entry.decode(entry.values)
    return dict.fromkeys(names, b"")


def _joint_decoder(*shapes: Shape) -> decoders.Decoder:
    if (made := _joint_decoders.get(shapes)) is None:
        names = [shape.columns for shape in shapes]
        made = decoders.of_records(names, decode_tuple)
        _joint_decoders.remember(shapes, made, sum(map(memory_of, names)))
    return made
