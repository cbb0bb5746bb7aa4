"""What upkeep did: from an event in this process, or from two manifests of another's.

Files, regions and counters are facts. Reasons are not stored, so from outside one is given only
where the compaction policy, asked about the earlier files, picks the very ones that have gone.
"""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import asdict, replace

from lsmkv._arguments import show
from lsmkv._engine.compaction import policy
from lsmkv._engine.storage.manifest import Manifest, StoreMeta, TableMeta, TableUsage
from lsmkv._engine.system.events import Event


class Candidate(Struct, frozen=True):
    """A file of the store that a compaction chose from."""

    number: int
    size: int
    markers: int
    chosen: bool


class Change(Event, frozen=True, kw_only=True):
    """An event, with more to show.

    It has four more kinds: create, drop, alter, and unseen, which is work done between two looks.
    """

    candidates: tuple[Candidate, ...] = ()
    size_rule: str = ""  # by which the exploring policy chose, if it did: ratio, small or cheapest
    ratio: float = policy.RATIO
    flushes: int = 0  # of an unseen change
    compactions: int = 0


def of_event(event: Event, before: Manifest) -> Change:
    """Add to an event the files from which a compaction chose, which are in `before`."""
    change = Change(**asdict(event))
    if event.kind != "compaction" or (table := before.tables.get(event.table)) is None:
        return change
    store = table.store(event.start, table.families[event.family].id)
    candidates = tuple(
        Candidate(file.number, file.claimed_size, file.markers, file.number in event.inputs)
        for file in store.files
    )
    return replace(change, candidates=candidates, size_rule=_size_rule(store, event))


def _size_rule(store: StoreMeta, event: Event) -> str:
    choice = policy.minor(store)
    if not choice or choice.reason != event.reason or any(f.is_inherited for f in store.files):
        return ""
    sizes = [file.claimed_size for file in choice.files]
    if max(sizes) <= policy.RATIO * (sum(sizes) - max(sizes)):
        return "ratio"
    return "small" if sum(sizes) < store.typical_flush else "cheapest"


def between(before: Manifest, after: Manifest) -> Iterator[Change]:
    for name in sorted(before.tables.keys() - after.tables.keys()):
        yield Change(kind="drop", reason="", table=name)
    for name, new in after.tables.items():
        old = before.tables.get(name)
        if old is None or old.id != new.id:
            yield Change(kind="create", reason="", table=name)
        elif (old.families, old.options) != (new.families, new.options):
            yield Change(kind="alter", reason="", table=name)
        elif old != new:
            events = [*_regions(old, new), *_stores(old, new), *_mobs(old, new)]
            yield from (of_event(event, before) for event in events)
            yield from _unseen(new, before, after, events)


def _regions(old: TableMeta, new: TableMeta) -> Iterator[Event]:
    was, now = ({region.start for region in table.regions} for table in (old, new))
    for start in sorted(now - was):
        yield Event(kind="split", reason="", table=new.name, at=start)
    for start in sorted(was - now):
        yield Event(kind="merge", reason=f"none starts at {show(start)} now", table=new.name)


def _stores(old: TableMeta, new: TableMeta) -> Iterator[Event]:
    """The flushes and compactions between two entries, in regions that have kept their range."""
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


def _unseen(
    table: TableMeta, before: Manifest, after: Manifest, seen: list[Event]
) -> Iterator[Change]:
    """Files that came and went between two looks show only in the counters."""
    flushes, compactions = (
        _count(after, table, counter) - _count(before, table, counter)
        for counter in ("flushes", "compactions")
    )
    if flushes + compactions > sum(event.kind in ("flush", "compaction") for event in seen):
        yield Change(
            kind="unseen", reason="", table=table.name, flushes=flushes, compactions=compactions
        )


def _count(manifest: Manifest, table: TableMeta, counter: str) -> int:
    families = manifest.usage.tables.get(table.id, TableUsage()).families
    return sum(counters.get(counter, 0) for counters in families.values())
