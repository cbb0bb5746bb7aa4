"""Which cells count: versions, delete markers and TTL. Nothing outside `mvcc` knows this rule.

Take a column of a family that keeps two versions, newest first:

    put@9   Delete@7   put@7   put@5   put@3

A read passes put@9, notes the marker, skips put@7, passes put@5 and has its two. Nothing was
removed on writing, so put@3 is still there, and a Delete@9 would bring it to light. `retention`
walks the same way to decide what a flush or compaction keeps.

Markers compare timestamps, not the order of writing. There are two exceptions. At equal
timestamps that the engine itself assigned, the later write wins. And `new_version_behavior`
replays the row in the order of writing, so that rewriting cannot change an answer (`write_order`).

A read asks in three steps, and most rows need only the first:

1. `contested` names the rows that are more than one live put. The others are returned as stored.
2. `newest` lays a contested row's records over each other, if they were written in time order.
3. `visible` walks through the versions of each column, as above.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from operator import attrgetter
from typing import Final, Protocol, TypeAlias

from msgspec import Struct

from lsmkv._engine.mvcc.cells import (
    DELETE_COLUMN,
    DELETE_FAMILY,
    FAMILY,
    PUT,
    Columns,
    Fragment,
    History,
    Layered,
    Record,
    Values,
    Version,
    any_wide,
    history_of,
    pick,
)
from lsmkv._engine.mvcc.write_order import WriteOrder
from lsmkv._model import LATEST
from lsmkv._schema import FOREVER, FamilySchema

# Told of each put that a read passes over: the column, the put, and the marker or rule at fault.
Witness: TypeAlias = Callable[[bytes, Version, Version | str], None]

_timestamp_of: Final = attrgetter("timestamp")


class Window(Struct, gc=False):
    """What a read sees of one family. Functions here report in its last two fields."""

    family: FamilySchema
    now: int
    point: int  # writes after this sequence number do not exist
    low: int  # the time range
    high: int
    floor: int  # no put before this timestamp is visible, because of `low` or the family's TTL
    keeps_markers: bool = False  # for a rewrite: a row that is just a marker stays as it is
    until: int = 0  # if not 0, answers depend on the clock, and hold from `now` through this time
    passed_over: int = 0  # how many dead cells it took to find them


def window_of(
    family: FamilySchema, now: int, point: int, low: int = 0, high: int = LATEST
) -> Window:
    floor = 0 if family.min_versions or family.ttl == FOREVER else now - family.ttl * 1000
    return Window(family, now, point, low, high, floor if floor > low else low)


def expired_before(family: FamilySchema, now: int) -> int:
    return 0 if family.ttl == FOREVER else now - family.ttl * 1000


def is_alive(version: Version, now: int) -> bool:
    """Whether the cell's own TTL has yet to end. The family's TTL is a separate test."""
    return not version.ttl or version.timestamp + version.ttl >= now


# Step 1: rows that can be returned as they are stored


def covers(window: Window, oldest: int, newest: int, expires: int) -> bool:
    """Whether all puts in a span of timestamps are live, if no cell TTL ends before `expires`."""
    return window.floor <= oldest and newest < window.high and window.now <= expires


class Stretch(Protocol):
    """What is known of some stored rows without a look at them; see `layout.DataBlock`."""

    only_puts: bool
    oldest: int
    newest: int
    expires: int


def all_live(rows: Stretch, window: Window) -> bool:
    """Whether it is plain that none of them is `contested`."""
    return rows.only_puts and covers(window, rows.oldest, rows.newest, rows.expires)


def contested(fragments: Iterable[Fragment], window: Window) -> list[int]:
    """The positions of one source's rows whose stored values may not be the answer.

    A row that a second source also holds is contested too. The merge finds those.
    """
    lowest, past, now, point = 2 * window.floor, 2 * window.high, window.now, window.point
    return [
        at
        for at, row in enumerate(fragments)
        if not (
            (row.shape.kind == PUT or window.keeps_markers)
            and row.older is None
            and row.seq <= point
            and lowest <= row.stamp < past
            and (not row.shape.ttl or (row.stamp >> 1) + row.shape.ttl >= now)
            if type(row) is Record
            else type(row) is Layered
            and row.simple
            and covers(window, row.oldest, row.newest, LATEST)
        )
    ]


# Step 2: the newest value of each column


def newest(
    fragments: Sequence[Fragment], columns: Columns, window: Window, first_only: bool = False
) -> Values:
    """What a get returns of a row's fragments, which come newest first.

    With `first_only` the caller needs no more than the first column, which spares a wide row.
    """
    if len(fragments) == 1 and type(row := fragments[0]) is Record and _is_lone_put(row, window):
        return pick(row.shape.decode(row.values), columns)
    layers = None if first_only and any_wide(fragments) else _layers(fragments, window)
    if layers is not None and (values := _overlay(layers, columns, window.point)) is not None:
        return values
    history = history_of(fragments, columns, window.point)
    found = visible(history, window, 1, named=columns is not None)
    values = {}
    # Under new_version_behavior even a hidden put, by expiring, can let an older one back in.
    _holds_until(window, window.now if window.family.new_version_behavior else LATEST)
    for column, (version,) in islice(found, 1 if first_only else None):
        values[column] = version.value
        _note_expiry(window, version.timestamp, version.ttl)
    return values


def _is_lone_put(record: Record, window: Window) -> bool:
    """Whether a row's only record is a put within the window, with no TTL of its own."""
    timestamp = record.stamp >> 1
    if record.shape.kind != PUT or record.shape.ttl or not window.floor <= timestamp < window.high:
        return False
    if window.family.ttl != FOREVER:
        _note_expiry(window, timestamp, 0)
    return True


def newest_cell(fragments: Sequence[Fragment], column: bytes, window: Window) -> Version | None:
    """`newest` for one column, with its timestamp and TTL."""
    relevant = [fragment for fragment in fragments if _may_affect(fragment, column)]
    if (layers := _layers(relevant, window)) == []:
        return None
    if layers is not None and type(top := layers[0]) is Record:
        if top.shape.kind != PUT:
            return None
        value = top.shape.decode(top.values)[column]
        return Version(top.stamp >> 1, PUT, top.seq, top.stamp & 1, top.shape.ttl, value)
    history = history_of(relevant, (column,), window.point)
    for _, (version,) in visible(history, window, 1, named=True):
        return version
    return None


def _may_affect(fragment: Fragment, column: bytes) -> bool:
    if type(fragment) is Record:
        return column in fragment.shape.columns or fragment.shape.columns[0] == FAMILY
    # A name that is not among the encoded bytes is not in the row.
    return type(fragment) is not Layered or not fragment.simple or column in fragment.values


def _layers(fragments: Sequence[Fragment], window: Window) -> list[Fragment] | None:
    """The fragments that bear on the newest values, or None if only `visible` can tell.

    Letting newer writes overwrite older ones compares no timestamps. That is right only if the
    timestamps are in the same order as the writes, which is what this checks.
    """
    layers: list[Fragment] = []
    ceiling = 2 * LATEST  # the highest stamp that an older fragment may have
    lowest_put = 2 * LATEST  # the lowest stamp of the puts met so far
    deleted = False  # a family marker hides all the rest
    has_ttl = window.family.ttl != FOREVER
    for fragment in fragments:
        if type(fragment) is Record:
            stamp, kind, ttl = fragment.stamp, fragment.shape.kind, fragment.shape.ttl
            oldest = latest = stamp >> 1
        else:
            assert not isinstance(fragment, Record)
            oldest, latest, kind, ttl = fragment.oldest, fragment.newest, PUT, 0
            stamp = 2 * oldest
            if not fragment.simple and not (deleted and latest < lowest_put >> 1):
                return None
        if 2 * latest > ceiling:
            return None
        if kind != PUT:
            # A later put with the marker's own timestamp escapes it only if both were assigned.
            if (
                kind < DELETE_COLUMN
                or latest >= window.high
                or lowest_put < stamp + 2 - (stamp & 1) * 2
            ):
                return None
            if not deleted:
                deleted, ceiling = kind == DELETE_FAMILY, stamp
                layers += () if deleted else (fragment,)
        elif not deleted:
            ceiling, lowest_put = stamp, stamp if stamp < lowest_put else lowest_put
            if ttl or has_ttl:
                _note_expiry(window, oldest, ttl)
            if window.floor <= oldest and latest < window.high:
                if not ttl or oldest + ttl >= window.now:
                    layers.append(fragment)
            elif latest >= window.floor and (
                oldest < window.high or window.family.new_version_behavior
            ):
                return None  # it is partly in the window, or may have pushed an older version out
    return layers


def _overlay(layers: list[Fragment], columns: Columns, point: int) -> Values | None:
    values: Values = {}
    in_order = True
    for layer in reversed(layers):
        more: Values | None
        if not isinstance(layer, Record):
            if (more := layer.latest(columns, point)) is None:
                return None
        elif layer.shape.kind == PUT:
            more = layer.shape.decode(layer.values)
            more = more if columns is None else pick(more, columns)
        else:
            for column in layer.shape.columns:
                values.pop(column, None)
            continue
        if width := len(values):
            values.update(more)
            in_order = in_order and len(values) == width
        else:
            values = more
    return values if in_order else {column: values[column] for column in sorted(values)}


def _note_expiry(window: Window, timestamp: int, ttl: int) -> None:
    for lifetime in (ttl, window.family.ttl * 1000):
        ends = timestamp + lifetime
        _holds_until(window, ends if lifetime and ends >= window.now else LATEST)


def _holds_until(window: Window, time: int) -> None:
    if not 0 < window.until < time:
        window.until = time or -1


# Step 3: single cells

_FEW_MARKERS: Final = 4  # of a family, which do not count as work that a compaction would save
_NO_MARKER: Final = Version(-1, DELETE_COLUMN, 0, 0, 0, b"")


def reach(marker: Version) -> tuple[int, int]:
    """A marker hides the puts whose `_place` is below this."""
    return marker.timestamp, marker.seq if marker.assigned else LATEST


def _place(put: Version) -> tuple[int, int]:
    return put.timestamp, put.seq if put.assigned else -1


class Markers:
    """The markers met so far: the widest of those for "up to", and those for one timestamp."""

    __slots__ = ("exact", "family", "up_to")

    def __init__(self, family: "Markers | None" = None) -> None:
        self.family = family
        self.up_to = _NO_MARKER
        self.exact: dict[int, Version] = {}

    def add(self, marker: Version) -> None:
        if marker.kind >= DELETE_COLUMN:
            self.up_to = max(self.up_to, marker, key=reach)
        else:
            at = marker.timestamp
            self.exact[at] = max(self.exact.get(at, marker), marker, key=reach)

    def hiding(self, put: Version) -> Version | None:
        if self.family and (marker := self.family.hiding(put)):
            return marker
        place = _place(put)
        for marker in (self.up_to, self.exact.get(put.timestamp)):
            if marker and place < reach(marker):
                return marker
        return None


def family_markers(markers: Iterable[Version]) -> Markers | None:
    noted = None
    for marker in markers:
        noted = noted or Markers()
        if marker.timestamp < noted.up_to.timestamp:
            break
        noted.add(marker)
    return noted


def visible(
    history: History, window: Window, versions: int, *, named: bool, witness: Witness | None = None
) -> Iterator[tuple[bytes, list[Version]]]:
    """The puts that a read returns, up to `versions` of each column.

    `named` says that it asked for columns, not for the family.
    """
    family, now, low, high = window.family, window.now, window.low, window.high
    cutoff = expired_before(family, now)
    floor = 0 if family.min_versions else cutoff
    wanted = min(versions, family.versions)

    def applies(marker: Version) -> bool:
        # With keep_deleted_cells, a read of the past does not know of later deletes.
        return marker.timestamp < high or not family.keep_deleted_cells

    columns, row_markers = history.columns, filter(applies, history.markers)
    inherited = None
    # Replaying writes that are already in time order shows what walking through them does.
    if not family.new_version_behavior or (history.in_order and high == LATEST and not witness):
        inherited = family_markers(row_markers)
    elif history.simple and witness is None:  # replaying would leave just these
        columns = ((column, _newest(puts, family.versions)) for column, puts in columns)
    else:
        replay = partial(_replay, list(row_markers), window, applies, witness)
        columns = ((column, replay(column, cells)) for column, cells in columns)

    for column, cells in columns:
        markers = inherited and Markers(inherited)
        kept: list[Version] = []
        full = False
        for version in cells:
            timestamp = version.timestamp
            why: Version | str | None
            if version.kind != PUT:
                if applies(version):
                    markers = markers or Markers()
                    markers.add(version)
                continue
            if timestamp < floor:
                why, full = "family TTL", True
            elif version.ttl and not is_alive(version, now):
                why = "cell TTL"
            elif markers and (why := markers.hiding(version)):
                full = full or timestamp < why.timestamp
            elif not low <= timestamp < high:
                why, full = "time range", full or timestamp < low
            elif kept and timestamp == kept[-1].timestamp:
                why = "overwritten"
            elif full:
                why = "version limit"
            elif timestamp < cutoff and len(kept) >= family.min_versions and not named:
                why, full = "family TTL", True
            else:
                why = None
                kept.append(version)
                # HBase tests a named column's TTL after taking the version, not before.
                spent = timestamp < cutoff and len(kept) >= family.min_versions
                full = spent or len(kept) == wanted
            if witness is None:
                if full:
                    break
                window.passed_over += why is not None
            elif why is not None:
                witness(column, version, why)
        if kept:
            yield column, kept


def _newest(puts: Iterable[Version], count: int) -> Iterator[Version]:
    return islice((next(same) for _, same in groupby(puts, key=_timestamp_of)), count)


def _replay(
    row_markers: list[Version],
    window: Window,
    applies: Callable[[Version], bool],
    witness: Witness | None,
    column: bytes,
    versions: Iterable[Version],
) -> Iterator[Version]:
    """`new_version_behavior`: a column's puts that are left after replaying its writes."""
    wanted = window.family.versions
    order = WriteOrder(wanted, row_markers)
    window.passed_over += max(len(row_markers) - _FEW_MARKERS, 0)
    for version in versions:
        if not (is_alive(version, window.now) if version.kind == PUT else applies(version)):
            continue
        if (why := order.fate(version)) is None:
            yield version
            if not (wanted := wanted - 1) and witness is None:
                return
        elif witness is None:
            window.passed_over += 1
        elif version.kind == PUT:
            witness(column, version, why)
