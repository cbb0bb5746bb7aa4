"""Works out from two manifests what a writer in another process did between them.

Files, regions and counters are facts. Reasons are not stored, so one is given only where the
compaction policy, asked about the earlier files, picks the very ones that have gone.
"""

from collections.abc import Iterator

from lsmkv._arguments import counted
from lsmkv._engine.internals import (
    Event,
    Manifest,
    StoreMeta,
    TableMeta,
    TableUsage,
    is_hidden,
    policy,
)
from lsmkv._inspector.text import shown
from lsmkv._inspector.timeline import Timeline


def record(timeline: Timeline, before: Manifest, after: Manifest) -> None:
    for name in sorted(before.tables.keys() - after.tables.keys()):
        timeline.add("schema", f"Drop {_described(name)}", "")
    for name, new in after.tables.items():
        old = before.tables.get(name)
        if old is None or old.id != new.id:
            timeline.add("schema", f"Create {_described(name)}", "")
        elif (old.families, old.options) != (new.families, new.options):
            timeline.add("schema", "Alter, truncate or restore", "", name)
        elif old != new:
            events = [*_regions(old, new), *_stores(old, new), *_mobs(old, new)]
            for event in events:
                timeline.add_event(event, before)
            _note_unseen(timeline, new, before, after, events)


def _described(name: str) -> str:
    return f"{'index' if is_hidden(name) else 'table'} {name}"


def _regions(old: TableMeta, new: TableMeta) -> Iterator[Event]:
    was, now = ({region.start for region in table.regions} for table in (old, new))
    for start in sorted(now - was):
        yield Event(kind="split", reason="", table=new.name, at=start)
    for start in sorted(was - now):
        yield Event(kind="merge", reason=f"none starts at {shown(start)} now", table=new.name)


def _stores(old: TableMeta, new: TableMeta) -> Iterator[Event]:
    """Only of regions that have kept their range."""
    kept = set(_ranges(old)).intersection(_ranges(new))
    for start, stop in sorted(kept):
        for name, family in new.families.items():
            was, now = old.store(start, family.id), new.store(start, family.id)
            gone = tuple(file.number for file in was.files if file not in now.files)
            added = [file for file in now.files if file not in was.files]
            # A compaction's output takes the sequence number of its newest input. So the oldest
            # new file took the place of those that are gone, and the later ones are flushes.
            for at, file in enumerate(added or ([None] if gone else [])):
                merged = gone if at == 0 else ()
                yield Event(
                    kind="compaction" if merged else "flush",
                    reason=_reason(was, merged),
                    table=new.name,
                    family=name,
                    start=start,
                    stop=stop,
                    inputs=merged,
                    outputs=(file.number,) if file else (),
                    size=file.size if file else 0,
                )


def _ranges(table: TableMeta) -> Iterator[tuple[bytes, bytes]]:
    starts = [region.start for region in table.regions]
    return zip(starts, [*starts[1:], b""])


def _reason(store: StoreMeta, inputs: tuple[int, ...]) -> str:
    if not inputs:
        return ""
    choice = policy.minor(store)
    if choice and tuple(file.number for file in choice.files) == inputs:
        return choice.reason
    return "these have gone since the last look; the writer's log says why"


def _mobs(old: TableMeta, new: TableMeta) -> Iterator[Event]:
    if gone := tuple(sorted(old.mobs.keys() - new.mobs.keys())):
        reason = "no live value is left in them"
        yield Event(kind="mob_cleanup", reason=reason, table=new.name, inputs=gone)
    was, now = ({n for n, mob in table.mobs.items() if mob.cold} for table in (old, new))
    if inputs := tuple(sorted(now - was)):
        yield Event(kind="cold_move", reason="", table=new.name, inputs=inputs)


def _note_unseen(
    timeline: Timeline, table: TableMeta, before: Manifest, after: Manifest, seen: list[Event]
) -> None:
    """Files that came and went between two looks show only in the counters."""
    flushes, compactions = (
        _count(after, table, counter) - _count(before, table, counter)
        for counter in ("flushes", "compactions")
    )
    if flushes + compactions > sum(event.kind in ("flush", "compaction") for event in seen):
        title = f"{flushes:,} flush{'es' * (flushes != 1)}, {counted(compactions, 'compaction')}"
        why = "In all, by the writer's own counters."
        timeline.add("summary", title, why, table.name)


def _count(manifest: Manifest, table: TableMeta, counter: str) -> int:
    families = manifest.usage.tables.get(table.id, TableUsage()).families
    return sum(counters.get(counter, 0) for counters in families.values())
