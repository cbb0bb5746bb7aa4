"""Which cells count: versions, delete markers and TTL, for reads and rewrites alike.

Take a column of a family that keeps two versions, newest first:

    put@9   Delete@7   put@7   put@5   put@3

A read passes put@9, notes the marker, skips put@7, passes put@5 and has its two. Nothing was
removed on writing, so put@3 is still there, and a Delete@9 would bring it to light. A flush or a
minor compaction walks the same way and keeps put@9, Delete@7 and put@5: the marker stays, because
an older file may hold another put@7. A compaction of all files drops the marker too.

Markers compare timestamps, not the order of writing. There are two exceptions. At equal
timestamps that the engine itself assigned, the later write wins. And `new_version_behavior`
replays the row in the order of writing, so that rewriting cannot change an answer.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import Final, TypeAlias

from msgspec import Struct

from lsmkv._engine.mvcc.cells import (
    DELETE_COLUMN,
    FAMILY,
    PUT,
    Columns,
    Fragment,
    History,
    Plain,
    Values,
    Version,
    Versions,
    decode_values,
    merged,
    pick,
)
from lsmkv._model import LATEST
from lsmkv._schema import FOREVER, FamilySchema

# Told of each put that a read passes over: the column, the put, and the marker or rule at fault.
Witness: TypeAlias = Callable[[bytes, Version, Version | str], None]


class Window(Struct, gc=False):
    """What a read asks of one family."""

    now: int
    low: int = 0
    high: int = LATEST
    versions: int = 1
    witness: Witness | None = None


def expired_before(family: FamilySchema, now: int) -> int:
    return 0 if family.ttl == FOREVER else now - family.ttl * 1000


def overlay(
    fragments: list[Fragment], columns: Columns, point: int, low: int, high: int
) -> Values | None:
    """The shortcut for a one-version read, or None where only `visible` can tell.

    If the fragments (newest first) hold nothing but puts, all within `low <= timestamp < high`,
    and none reaches back into the time of an older one, each simply overwrites the one before.
    """
    result: Values = {}
    width = 0
    for fragment in reversed(fragments):
        values: Values | None
        if isinstance(fragment, Plain):
            oldest = newest = fragment.stamp >> 1
            values = pick(decode_values(fragment.encoded), columns)
        else:
            values = fragment.latest(columns, point) if fragment.simple else None
            oldest, newest = fragment.oldest, fragment.newest
        if values is None or oldest < low or newest >= high:
            return None
        low = newest
        if result:
            result.update(values)
        else:
            result, width = values, len(values)
    return result if len(result) == width else {c: result[c] for c in sorted(result)}


_NO_MARKER: Final[Version] = (-1, DELETE_COLUMN, 0, 0, 0, b"")


def _reach(marker: Version) -> tuple[int, int]:
    """A marker hides the puts whose `_place` is below this."""
    return marker[0], marker[2] if marker[3] else LATEST


def _place(put: Version) -> tuple[int, int]:
    return put[0], put[2] if put[3] else -1


class _Markers:
    """The markers met so far: the widest of those for "up to", and those for one timestamp."""

    __slots__ = ("exact", "family", "up_to")

    def __init__(self, family: "_Markers | None" = None) -> None:
        self.family = family
        self.up_to: Version = _NO_MARKER
        self.exact: dict[int, Version] = {}

    def add(self, marker: Version) -> None:
        if marker[1] >= DELETE_COLUMN:
            self.up_to = max(self.up_to, marker, key=_reach)
        else:
            self.exact[marker[0]] = max(self.exact.get(marker[0], marker), marker, key=_reach)

    def hiding(self, put: Version) -> Version | None:
        if self.family and (marker := self.family.hiding(put)):
            return marker
        place = _place(put)
        for marker in (self.up_to, self.exact.get(put[0])):
            if marker and place < _reach(marker):
                return marker
        return None


def _family_markers(markers: Iterable[Version]) -> _Markers | None:
    noted = None
    for marker in markers:
        noted = noted or _Markers()
        if marker[0] < noted.up_to[0]:
            break
        noted.add(marker)
    return noted


def visible(
    history: History, family: FamilySchema, window: Window, *, named: bool, simple: bool
) -> Versions:
    """The puts that a read returns.

    `named` says that it asked for columns, not the family; `simple`, that the history holds only
    puts with no TTL of their own.
    """
    cutoff = expired_before(family, window.now)
    floor = 0 if family.min_versions else cutoff
    wanted = min(window.versions, family.versions)
    now, low, high, witness = window.now, window.low, window.high, window.witness

    def applies(marker: Version) -> bool:
        # With keep_deleted_cells, a read of the past does not know of later deletes.
        return marker[0] < high or not family.keep_deleted_cells

    row_markers = filter(applies, history.pop(FAMILY, ()))
    inherited = None
    if not family.new_version_behavior:
        inherited = _family_markers(row_markers)
    elif simple and witness is None:  # replaying would leave just these
        history = {c: _newest(versions, family.versions) for c, versions in history.items()}
    else:
        history = _replay_all(history, list(row_markers), family, window, applies)

    result: Versions = {}
    for column, versions in history.items():
        markers = inherited and _Markers(inherited)
        kept: list[Version] = []
        full = False
        for version in versions:
            timestamp, kind, _, _, ttl, _ = version
            why: Version | str | None
            if kind != PUT:
                if applies(version):
                    markers = markers or _Markers()
                    markers.add(version)
                continue
            if timestamp < floor:
                why, full = "family TTL", True
            elif ttl and timestamp + ttl < now:
                why = "cell TTL"
            elif markers and (why := markers.hiding(version)):
                full = full or timestamp < why[0]
            elif not low <= timestamp < high:
                why, full = "time range", full or timestamp < low
            elif kept and timestamp == kept[-1][0]:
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
            elif why is not None:
                witness(column, version, why)
        if kept:
            result[column] = kept
    return result


def _newest(puts: Iterable[Version], count: int) -> Iterator[Version]:
    return islice((next(same) for _, same in groupby(puts, key=itemgetter(0))), count)


def _replay_all(
    history: History,
    row_markers: list[Version],
    family: FamilySchema,
    window: Window,
    applies: Callable[[Version], bool],
) -> History:
    """`new_version_behavior`: each column's puts that are left after replaying its writes."""
    result: History = {}
    for column, versions in history.items():
        counted = (v for v in versions if (_alive(v, window.now) if v[1] == PUT else applies(v)))
        writes: list[Version] = []
        enough = LATEST if window.witness else 4 * family.versions
        # No write bears on a put with a later timestamp, so the newest ones may settle the column.
        for _, same in groupby(counted, key=itemgetter(0)):
            if len(writes) >= enough:
                if len(_replay(column, writes + row_markers, family.versions)) == family.versions:
                    break
                enough *= 4
            writes += same
        result[column] = _replay(column, writes + row_markers, family.versions, window.witness)
    return result


def _alive(version: Version, now: int) -> bool:
    return not version[4] or version[0] + version[4] >= now


def _replay(
    column: bytes, writes: list[Version], limit: int, witness: Witness | None = None
) -> list[Version]:
    live: list[Version] = []  # oldest first
    timestamp_of = itemgetter(0)
    for write in sorted(writes, key=itemgetter(2)):
        timestamp, kind = write[:2]
        end = bisect_right(live, timestamp, key=timestamp_of)
        start = 0 if kind >= DELETE_COLUMN else bisect_left(live, timestamp, key=timestamp_of)
        gone: list[tuple[Version, Version | str]]
        gone = [(put, "overwritten" if kind == PUT else write) for put in live[start:end]]
        live[start:end] = [write] if kind == PUT else []
        if len(live) > limit:
            gone.append((live.pop(0), "version limit"))
        if witness:
            for put, why in gone:
                witness(column, put, why)
    return live[::-1]


def raw(history: History, family_column: bytes, window: Window, count_markers: bool) -> Versions:
    """What a raw read returns: everything in the time range, up to the versions asked for.

    It ignores the family's TTL, but not a cell's own.
    """
    history = _as_hbase_sorts(history, family_column)
    result: Versions = {}
    for column, versions in history.items():
        kept: list[Version] = []
        count = 0
        for version in versions:
            if not (window.low <= version[0] < window.high and _alive(version, window.now)):
                continue
            if kept and kept[-1][:2] == version[:2]:
                continue
            count += version[1] == PUT or count_markers
            if count > window.versions:
                break
            kept.append(version)
        if kept:
            result[column] = kept
    return result


def _as_hbase_sorts(history: History, family_column: bytes) -> History:
    """In HBase, family markers are cells of the column with the empty qualifier."""
    if FAMILY not in history:
        return history
    first = merged(history.pop(FAMILY), history.pop(family_column, []))
    return {family_column: first, **history}


class Rewrite(Struct, gc=False):
    """What a flush or compaction knows about its input."""

    now: int
    all_files: bool  # no older cell exists anywhere, so markers have done their work
    oldest_put: int = 0


def survivors(history: History, family: FamilySchema, rewrite: Rewrite) -> Versions:
    """The cells that a flush or compaction keeps."""
    if family.new_version_behavior and not rewrite.all_files:
        return {column: list(versions) for column, versions in history.items()}
    cutoff = expired_before(family, rewrite.now)

    def takes_effect(marker: Version) -> bool:
        keep = family.keep_deleted_cells
        return not keep or (keep == "ttl" and marker[0] < cutoff)

    row_markers = list(history.get(FAMILY, ()))
    inherited = _family_markers(filter(takes_effect, row_markers))
    result: Versions = {}
    for column, versions in history.items():
        if column == FAMILY:
            versions = row_markers
        elif family.new_version_behavior:
            writes = [v for v in versions if _alive(v, rewrite.now)]
            effective = [v for v in writes + row_markers if v[1] == PUT or takes_effect(v)]
            waiting = [v for v in writes if v[1] != PUT and not takes_effect(v)]
            versions = merged(_replay(column, effective, family.versions), waiting)
        markers = None if family.new_version_behavior else inherited and _Markers(inherited)
        if kept := list(_rewritten(versions, markers, family, rewrite, cutoff, takes_effect)):
            result[column] = kept
    return result


def _rewritten(
    versions: Iterable[Version],
    markers: _Markers | None,
    family: FamilySchema,
    rewrite: Rewrite,
    cutoff: int,
    takes_effect: Callable[[Version], bool],
) -> Iterator[Version]:
    """As in HBase, a column ends at its first surplus version, and the markers below are lost."""
    count = 0
    full = False  # a surplus version has been met
    covered = False  # so has a put under a marker that hides all below it
    last = _NO_MARKER
    for version in versions:
        timestamp, kind, _, assigned, _, _ = version
        expired = timestamp < cutoff
        if expired and not family.min_versions:
            return
        if kind == PUT:
            if full or not _alive(version, rewrite.now):
                continue
            if markers and (marker := markers.hiding(version)):
                covered = covered or marker[1] >= DELETE_COLUMN
                continue
            if last[:2] == (timestamp, PUT):
                continue
            count += 1
            full = count > family.versions or (expired and count > family.min_versions)
            if full:
                continue
        else:
            if effective := takes_effect(version):
                markers = markers or _Markers()
                markers.add(version)
            if covered or (last[:2] == (timestamp, kind) and _reach(version) <= _reach(last)):
                continue
            if not rewrite.all_files:
                # Losing a marker can bring back a put in an older file. Program order forbids it.
                if full and not assigned:
                    continue
            elif effective or full or timestamp < rewrite.oldest_put:
                continue
            elif expired and count > family.min_versions:
                return
        last = version
        yield version
