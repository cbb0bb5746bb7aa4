"""HBase's rules for one family of one row, on a plain list of cells: what a read returns, and what
a flush or compaction keeps. It shares nothing with the engine, and is not meant to be fast.
"""

from itertools import groupby
from typing import NamedTuple

# In HBase's order for one timestamp.
TYPES = ("DeleteFamily", "DeleteColumn", "DeleteFamilyVersion", "Delete", "Put")
ALL_TIME = (0, 2**63)
MEMSTORE = "memstore"


class Cell(NamedTuple):
    column: bytes  # b"family:" for a family's marker
    type: str
    timestamp: int
    value: bytes
    ttl_ms: int | None
    seq: int  # the order of writing
    assigned: bool  # the caller gave no timestamp
    place: int | str = MEMSTORE  # or a store file's number

    @property
    def family(self):
        return self.column.partition(b":")[0].decode()


class Family(NamedTuple):
    """The options that can change an answer."""

    versions: int = 1
    min_versions: int = 0
    ttl: int = 2**31 - 1
    keep_deleted_cells: bool | str = False
    new_version_behavior: bool = False

    def expired(self, cell, now):
        return cell.timestamp < now - self.ttl * 1000


def in_order(cells):
    return sorted(cells, key=lambda c: (c.column, -c.timestamp, TYPES.index(c.type), -c.seq))


def by_column(cells):
    """Each column's cells in order. Of two with one timestamp and type, the later write wins."""
    for _, column in groupby(in_order(cells), lambda c: c.column):
        yield [next(same) for _, same in groupby(column, lambda c: (c.timestamp, c.type))]


def puts(cells):
    return [cell for cell in cells if cell.type == "Put"]


def markers(cells):
    return [cell for cell in cells if cell.type != "Put"]


def within(cells, time_range):
    return [cell for cell in cells if time_range[0] <= cell.timestamp < time_range[1]]


def within_own_ttl(cells, now):
    return [cell for cell in cells if cell.ttl_ms is None or cell.timestamp + cell.ttl_ms >= now]


def unexpired(cells, family, now):
    """With MIN_VERSIONS, the family's TTL waits for the version count."""
    alive = within_own_ttl(cells, now)
    return [cell for cell in alive if family.min_versions or not family.expired(cell, now)]


def covers(marker, put):
    if marker.type in ("Delete", "DeleteColumn") and marker.column != put.column:
        return False
    if marker.timestamp == put.timestamp:
        # Unlike in HBase, writes that name no timestamp follow program order.
        return not (marker.assigned and put.assigned and marker.seq < put.seq)
    return marker.type in ("DeleteColumn", "DeleteFamily") and put.timestamp < marker.timestamp


def undeleted(all_puts, all_markers, family):
    if not family.new_version_behavior:
        return [put for put in all_puts if not any(covers(m, put) for m in all_markers)]
    # Replay the history: a marker hides only what came before it, and what is pushed out is gone.
    columns = {}
    for cell in sorted(all_puts + all_markers, key=lambda c: c.seq):
        if cell.type == "Put":
            (versions,) = by_column([*columns.get(cell.column, []), cell])
            columns[cell.column] = versions[: family.versions]
        else:
            columns = {name: [p for p in ps if not covers(cell, p)] for name, ps in columns.items()}
    return [put for versions in columns.values() for put in versions]


def counted(versions, family, now, named=False):
    """The versions of one column that VERSIONS and MIN_VERSIONS allow."""
    kept = []
    for count, put in enumerate(versions[: family.versions], 1):
        expired = family.expired(put, now)
        if expired and count > family.min_versions and not named:
            break
        kept.append(put)
        # A read that names the column sees that a version has expired only after taking it.
        if expired and count >= family.min_versions:
            break
    return kept


def read(cells, family, now, time_range, versions, names):
    """What a normal read returns. `names` are the chosen columns, or None for all."""
    cells = unexpired(cells, family, now)
    applied = within(markers(cells), time_range if family.keep_deleted_cells else ALL_TIME)
    visible = within(undeleted(puts(cells), applied, family), time_range)
    return [
        put
        for column in by_column(visible)
        if names is None or column[0].column in names
        for put in counted(column, family, now, named=names is not None)[:versions]
    ]


def up_to_surplus(column, versions):
    """A column's puts and markers, up to the first put beyond `versions`."""
    surplus = puts(column)[versions:] if versions else []
    return column[: column.index(surplus[0])] if surplus else column


def read_raw(cells, now, time_range, versions):
    """What a raw read returns."""
    columns = by_column(within(within_own_ttl(cells, now), time_range))
    return [cell for column in columns for cell in up_to_surplus(column, versions)]


def lost_markers(cells, applied, kept):
    """HBase leaves a column at a put that is surplus or under an "up to" marker, and so loses the
    column's markers below that put. A surplus put never costs a marker that the engine stamped.
    """
    precedence = ("DeleteFamily", "DeleteFamilyVersion", "DeleteColumn", "Delete")
    applied = sorted(applied, key=lambda marker: precedence.index(marker.type))
    taken = {(put.column, put.timestamp) for put in kept}
    for _, column in groupby(in_order(cells), lambda c: c.column):
        covered = surplus = False
        for cell in column:
            if cell.type in ("DeleteColumn", "Delete"):
                if covered or (surplus and not cell.assigned):
                    yield cell
            elif cell.type == "Put" and not surplus:
                if hider := next((marker for marker in applied if covers(marker, cell)), None):
                    covered |= hider.type in ("DeleteFamily", "DeleteColumn")
                else:
                    surplus = (cell.column, cell.timestamp) not in taken


def rewrite(cells, family, now, all_files, was_kept):
    """What a flush or compaction of these cells keeps.

    Under `keep_deleted_cells`, whether a marker that hides nothing outlives a compaction of all
    files depends on other rows. Either is right, so `was_kept` is asked.
    """
    if family.new_version_behavior and not all_files:
        return cells
    cells = unexpired(cells, family, now)

    def takes_effect(marker):
        if family.keep_deleted_cells == "ttl":
            return family.expired(marker, now)
        return not family.keep_deleted_cells

    applied = [marker for marker in markers(cells) if takes_effect(marker)]
    left = undeleted(puts(cells), applied, family)
    kept = [put for column in by_column(left) for put in counted(column, family, now)]
    if not all_files:
        lost = set(lost_markers(cells, applied, kept))
        return kept + [marker for marker in markers(cells) if marker not in lost]
    return kept + [
        marker
        for marker in markers(cells)
        if not takes_effect(marker)
        and (any(covers(marker, put) for put in kept) or was_kept(marker))
    ]
