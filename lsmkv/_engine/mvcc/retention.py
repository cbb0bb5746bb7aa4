"""Which cells a flush or compaction keeps: the rule of `visibility`, seen from the other side.

Of that module's example, a flush or a minor compaction keeps put@9, Delete@7 and put@5. The marker
stays, because an older file may hold another put@7. A compaction of all files drops it too.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from msgspec import Struct

from lsmkv._engine.mvcc import visibility
from lsmkv._engine.mvcc.cells import (
    DELETE_COLUMN,
    DELETE_FAMILY,
    FAMILY,
    PUT,
    Cells,
    Fragment,
    History,
    Record,
    Version,
)
from lsmkv._engine.mvcc.visibility import Markers, Window, is_alive, reach
from lsmkv._engine.mvcc.write_order import WriteOrder
from lsmkv._model import LATEST
from lsmkv._schema import FamilySchema


class Rewrite(Struct, gc=False):
    """What a flush or compaction knows about its input."""

    now: int
    all_files: bool  # no older cell exists anywhere, so markers have done their work
    oldest_put: int = 0


def window_of(family: FamilySchema, rewrite: Rewrite) -> Window:
    """A record that is not `visibility.contested` in this window is kept as it is."""
    floor = max(visibility.expired_before(family, rewrite.now), 0)
    return Window(
        family, rewrite.now, LATEST, 0, LATEST, floor, keeps_markers=not rewrite.all_files
    )


def surviving_records(
    fragments: Sequence[Fragment], window: Window, rewrite: Rewrite
) -> list[Record] | None:
    """`survivors` for a row that was overwritten or deleted: its newest record, or nothing.

    None if the row has to be taken apart into cells.
    """
    top, *older = fragments
    family = window.family
    if not isinstance(top, Record) or top.shape.ttl or top.stamp >> 1 < window.floor:
        return None
    kind = top.shape.kind
    keeps_more = family.new_version_behavior or family.keep_deleted_cells
    if keeps_more or not (kind == DELETE_FAMILY or (kind == PUT and family.versions == 1)):
        return None
    for each in older:
        if not isinstance(each, Record) or each.shape.kind != PUT or each.stamp > top.stamp | 1:
            return None
        # Both must be assigned, or a marker in another file might hide the newer put alone.
        replaced = each.shape is top.shape or {*each.shape.columns} <= {*top.shape.columns}
        if kind == PUT and not (replaced and top.stamp & each.stamp & 1):
            return None
    return [] if kind != PUT and rewrite.all_files else [top]


def survivors(history: History, family: FamilySchema, rewrite: Rewrite) -> Cells:
    """The cells that are kept, family markers first. A column may be left with none."""
    row_markers = list(history.markers)
    cells = chain([(FAMILY, row_markers)] if row_markers else (), history.columns)
    if family.new_version_behavior and not rewrite.all_files:
        yield from cells
        return
    cutoff = visibility.expired_before(family, rewrite.now)

    def takes_effect(marker: Version) -> bool:
        keep = family.keep_deleted_cells
        return not keep or (keep == "ttl" and marker.timestamp < cutoff)

    def replayed(versions: Iterable[Version]) -> Iterator[Version]:
        order = WriteOrder(family.versions, effective)
        for version in versions:
            waits = version.kind != PUT and not takes_effect(version)
            if waits or (is_alive(version, rewrite.now) and order.fate(version) is None):
                yield version

    # Writes that are in time order need no replay.
    replays = family.new_version_behavior and not (history.simple or history.in_order)
    effective = list(filter(takes_effect, row_markers))
    inherited = None if replays else visibility.family_markers(effective)
    for column, versions in cells:
        if replays and column != FAMILY:
            versions = replayed(versions)
        markers = inherited and Markers(inherited)
        yield column, _rewritten(versions, markers, family, rewrite, cutoff, takes_effect)


def _rewritten(
    versions: Iterable[Version],
    markers: Markers | None,
    family: FamilySchema,
    rewrite: Rewrite,
    cutoff: int,
    takes_effect: Callable[[Version], bool],
) -> Iterator[Version]:
    """As in HBase, a column ends at its first surplus version, and the markers below are lost."""
    count = 0
    full = False  # a surplus version has been met
    covered = False  # so has a put under a marker that hides all below it
    last = None
    for version in versions:
        timestamp, kind = version.timestamp, version.kind
        repeats = last is not None and last.timestamp == timestamp and last.kind == kind
        expired = timestamp < cutoff
        if expired and not family.min_versions:
            return
        if kind == PUT:
            if full or not is_alive(version, rewrite.now):
                continue
            if markers and (marker := markers.hiding(version)):
                covered = covered or marker.kind >= DELETE_COLUMN
                continue
            if repeats:
                continue
            count += 1
            full = count > family.versions or (expired and count > family.min_versions)
            if full:
                continue
        else:
            if effective := takes_effect(version):
                markers = markers or Markers()
                markers.add(version)
            if covered or (last and repeats and reach(version) <= reach(last)):
                continue
            if not rewrite.all_files:
                # Losing a marker can bring back a put in an older file. Program order forbids it.
                if full and not version.assigned:
                    continue
            elif effective or full or timestamp < rewrite.oldest_put:
                continue
            elif expired and count > family.min_versions:
                return
        last = version
        yield version
