"""Carries the counters from one run to the next, and to readers in other processes.

Puts and gets count in memory only. A commit may save a *reading* of all the counters, unsynced, in
a file beside the manifest. In a small database every commit does. A reading grows with the number
of regions, so a large database saves one less often, and its average commit costs no more.
"""

from collections.abc import Iterable, Sequence
from typing import Final

from msgspec.structs import astuple

from lsmkv._engine.state.views import DROPPED, Views
from lsmkv._engine.storage.cache import Counters
from lsmkv._engine.storage.manifest import Manifest, TableUsage, Usage
from lsmkv._engine.storage.mob import RECORD_OVERHEAD
from lsmkv._engine.storage.wal import Edit

_REGIONS_PER_COMMIT: Final = 64
_FAMILY_COST: Final = 4  # a family's counters cost as much to save as this many regions'


class UsageCounters:
    """The counters that belong to no table. Families and regions hold their own."""

    def __init__(self) -> None:
        self.stalls = 0
        self.stall_seconds = 0.0
        self.manifest_bytes = 0
        self.log_bytes = 0  # in logs that have left the manifest
        self._cost = 0  # of the last reading, less what commits have paid since

    def is_due(self) -> bool:
        """Whether this commit is to save a reading."""
        self._cost -= _REGIONS_PER_COMMIT
        return self._cost <= 0

    def resume(self, usage: Usage, views: Views) -> None:
        """Count on from `usage`, in views that have just been made from its manifest."""
        self.stalls, self.stall_seconds = usage.stalls, usage.stall_seconds
        self.manifest_bytes, self.log_bytes = usage.manifest_bytes, usage.log_bytes
        _assign(views.counters.setdefault(DROPPED, Counters()), usage.dropped)
        for table_id, view in views.tables.items():
            table = usage.tables.get(table_id, TableUsage())
            for name, family in view.families.items():
                _assign(family.counters, table.families.get(name.decode(), {}))
            for region in view.regions:
                region.load.reads, region.load.writes = table.regions.get(region.start, (0, 0))

    def reading(self, manifest: Manifest, views: Views, seq: int, log_bytes: int) -> Usage:
        """The counters for `manifest`, which the views may not follow yet."""
        counters, tables = views.counters.copy(), {}
        self._cost = 0
        for meta in manifest.tables.values():
            self._cost += len(meta.regions) + _FAMILY_COST * len(meta.families)
            starts = [region.start for region in meta.regions]
            ranges = set(zip(starts, [*starts[1:], b""]))
            view = views.tables.get(meta.id)
            tables[meta.id] = TableUsage(
                {
                    name: total([counters.pop((meta.id, name))])
                    for name in meta.families
                    if (meta.id, name) in counters
                },
                {
                    region.start: (region.load.reads, region.load.writes)
                    for region in (view.regions if view else ())
                    if (region.start, region.stop) in ranges
                },
            )
        return Usage(
            seq=seq,
            tables=tables,
            dropped=total(counters.values()),
            log_bytes=log_bytes,
            manifest_bytes=self.manifest_bytes,
            stalls=self.stalls,
            stall_seconds=self.stall_seconds,
        )


def count_replayed(views: Views, manifest: Manifest, last: int, edits: Sequence[Edit]) -> None:
    """After a log record that ends at `last` is applied: have its writes counted exactly once."""
    usage = manifest.usage
    if last > usage.seq:  # a put counts its MOB values as it writes them, which a replay does not
        for edit in edits:
            for family, _, ref in edit.refs():
                if route := views.routes.get(family):
                    view, position = route
                    counters = view.regions[0].stores[position].family.counters
                    counters.mob_bytes += ref[2] + RECORD_OVERHEAD
    elif last in (usage.seq, manifest.synced):  # a power cut may end the log at the second
        # The manifest had counted all that is replayed so far, and applying it has done so again.
        for table_id, view in views.tables.items():
            loads = usage.tables.get(table_id, TableUsage()).regions
            for region in view.regions:
                _, region.load.writes = loads.get(region.start, (0, 0))


def total(parts: Iterable[Counters]) -> dict[str, int]:
    """Sums by name, without the zeros."""
    sums = map(sum, zip(*map(astuple, parts)))
    return {name: count for name, count in zip(Counters.__struct_fields__, sums) if count > 0}


def _assign(counters: Counters, values: dict[str, int]) -> None:
    for name in Counters.__struct_fields__:
        setattr(counters, name, values.get(name, 0))
