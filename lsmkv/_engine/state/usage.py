"""Carries the counters from one run to the next, and to readers in other processes.

Puts and gets count in memory only. Each manifest that is written anyway takes a copy, so the
counters cost no write of their own, and a crash loses the reads since the last flush.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import asdict

from lsmkv._engine.state.view import DROPPED, Views
from lsmkv._engine.storage.cache import Counters
from lsmkv._engine.storage.manifest import Manifest, TableUsage, Usage
from lsmkv._engine.storage.mob import RECORD_OVERHEAD
from lsmkv._engine.storage.wal import Edit


class UsageCounters:
    """The counters that belong to no table. Families and regions hold their own."""

    def __init__(self) -> None:
        self.stalls = 0
        self.stall_seconds = 0.0
        self.manifest_bytes = 0

    def resume(self, usage: Usage, views: Views) -> None:
        """Count on from `usage`, in views that have just been made from its manifest."""
        self.stalls, self.stall_seconds = usage.stalls, usage.stall_seconds
        self.manifest_bytes = usage.manifest_bytes
        _assign(views.counters[DROPPED], usage.dropped)
        for table_id, view in views.tables.items():
            table = usage.tables.get(table_id, TableUsage())
            for name, family in view.families.items():
                _assign(family.counters, table.families.get(name.decode(), {}))
            for region in view.regions:
                region.load.reads, region.load.writes = table.regions.get(region.start, (0, 0))

    def reading(self, manifest: Manifest, views: Views, seq: int, log_bytes: int) -> Usage:
        """The counters for `manifest`, which the views do not follow yet.

        `log_bytes` is the size of the logs that it drops.
        """
        counters, tables = views.counters.copy(), {}
        for meta in manifest.tables.values():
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
            log_bytes=manifest.usage.log_bytes + log_bytes,
            manifest_bytes=self.manifest_bytes,
            stalls=self.stalls,
            stall_seconds=self.stall_seconds,
        )


def count_replayed(views: Views, manifest: Manifest, last: int, edits: Sequence[Edit]) -> None:
    """After a log record that ends at `last` is applied: have its writes counted exactly once."""
    usage = manifest.usage
    if last > usage.seq:  # a put counts its MOB values as it writes them, which a replay does not
        for edit in edits:
            if edit.has_refs and (route := views.routes.get(edit.family)):
                view, position = route
                size = sum(ref[2] + RECORD_OVERHEAD for _, _, ref in edit.refs())
                view.regions[0].stores[position].family.counters.mob_bytes += size
    elif last in (usage.seq, manifest.synced):  # a power cut may end the log at the second
        # The manifest had counted all that is replayed so far, and applying it has done so again.
        for table_id, view in views.tables.items():
            loads = usage.tables.get(table_id, TableUsage()).regions
            for region in view.regions:
                _, region.load.writes = loads.get(region.start, (0, 0))


def total(parts: Iterable[Counters]) -> dict[str, int]:
    """Sums by name, without the zeros."""
    sums: Counter[str] = Counter()
    for part in parts:
        sums.update(asdict(part))
    return dict(+sums)


def _assign(counters: Counters, values: dict[str, int]) -> None:
    for name in Counters.__struct_fields__:
        setattr(counters, name, values.get(name, 0))
