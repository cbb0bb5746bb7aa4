"""Which files to compact. Pure functions of the manifest: no disk, no locks.

A choice is always a contiguous run of a store's files, oldest first, since the order of the files
is the order of the writes.
"""

from collections.abc import Collection, Sequence
from typing import Final, NamedTuple

from lsmkv._engine.storage.manifest import FileMeta, StoreMeta
from lsmkv._schema import FOREVER, FamilySchema

MIN_FILES: Final = 3
MAX_FILES: Final = 10
RATIO: Final = 1.2
BLOCKING_FILES: Final = 16  # a store with this many is compacted before it may flush again
MAJOR_PERIOD: Final = 7 * 24 * 3600 * 1000


class Compaction(NamedTuple):
    files: Sequence[FileMeta]
    reason: str
    evacuate: Collection[int] = ()  # MOB files whose live values move out
    major: bool = False  # asked for, so values also move in or out as the MOB options now say


def explore(sizes: Sequence[int], min_size: int) -> tuple[int, int] | None:
    """HBase's exploring policy: the longest run of similar files, as `(start, stop)`.

    No file may be over RATIO times the sum of the others, or a large file would be rewritten again
    and again for the sake of a few small ones. A run under `min_size` is too cheap to matter.
    """
    runs = [
        (start, stop, sum(sizes[start:stop]))
        for start in range(len(sizes))
        for stop in range(start + MIN_FILES, min(start + MAX_FILES, len(sizes)) + 1)
    ]
    fit = [
        (start, stop, total)
        for start, stop, total in runs
        if total < min_size or (largest := max(sizes[start:stop])) <= RATIO * (total - largest)
    ]
    if len(sizes) < BLOCKING_FILES:
        best = max(fit, key=lambda run: (run[1] - run[0], -run[2]), default=None)
    elif fit:  # writers are waiting: remove the most files for the fewest bytes
        best = max(fit, key=lambda run: (run[1] - run[0]) / max(run[2], 1))
    else:
        best = min(runs, key=lambda run: run[2])
    return None if best is None else best[:2]


def minor(store: StoreMeta, skip: int = 0) -> Compaction | None:
    """The oldest `skip` files may not be chosen: they are being compacted, or are damaged."""
    files = store.files[skip:]
    if not skip and any(file.share < 1 and not file.cut for file in files):
        return Compaction(files, "the region shares files with its sibling since a split")
    if not skip and any(file.merged for file in files):
        return Compaction(files, "the files are those of two regions, since a merge")
    run = explore([file.claimed_size for file in files], store.typical_flush)
    if run is None:
        return None
    chosen = _run(store, skip + run[0], skip + run[1])
    return Compaction(
        chosen, f"{len(chosen)} of the store's {len(store.files)} files are of a size"
    )


def _run(store: StoreMeta, start: int, stop: int) -> Sequence[FileMeta]:
    """The run, made longer if it would lift an old write level with a later one.

    Rows take the sequence number of the newest file that they are compacted with. So the pieces of
    a file that a range delete has cut, which share one, are taken together. And after a merge a run
    goes on to the newest file, since the two regions flushed at different moments.
    """
    files = store.files
    if any(file.is_inherited for file in files):
        return files[start:]
    return [file for file in files[start:] if file.seq <= files[stop - 1].seq]


def may_hold_garbage(store: StoreMeta) -> bool:
    return len(store.files) > 1 or any(file.markers or file.cut for file in store.files)


def is_mostly_mob(store: StoreMeta) -> bool:
    """Rewriting the store costs less than the space that it could free."""
    referred = sum(file.mob_total for file in store.files)
    return referred > sum(file.size for file in store.files)


def whole(store: StoreMeta, family: FamilySchema, now: int) -> Compaction | None:
    """Reasons to compact all of a store's files, though their sizes do not call for it."""
    files = store.files
    if any(_half_expired(file, family, now) for file in files):
        return Compaction(files, "about half of a file's cells have expired")
    if not may_hold_garbage(store):
        return None
    if any(file.cut for file in files):
        written = sum({file.number: file.size for file in files}.values())
        if 4 * sum(file.claimed_size for file in files) < 3 * written or is_mostly_mob(store):
            return Compaction(files, "ranges of its rows have been deleted")
    # Only a compaction finds out which MOB values are dead. Waiting for a quarter as many new rows
    # as old ones bounds both the unnoticed garbage and the rewriting.
    if 4 * sum(file.rows for file in files[1:]) >= files[0].rows and is_mostly_mob(store):
        return Compaction(files, "new rows may have replaced MOB values")
    if now - files[0].created > MAJOR_PERIOD and not family.keep_deleted_cells:
        return Compaction(files, "the oldest file is over a week old")
    return None


def next_look(store: StoreMeta, family: FamilySchema, now: int) -> int | None:
    """When time alone may next give `whole` a reason."""
    times = [file.expires for file in store.files]
    times += [file.created + MAJOR_PERIOD for file in store.files[:1]]
    if family.ttl != FOREVER:
        times += [(file.oldest + file.newest) // 2 + family.ttl * 1000 for file in store.files]
    return min((time + 1 for time in times if time >= now), default=None)


def _half_expired(file: FileMeta, family: FamilySchema, now: int) -> bool:
    """Cells that were already past their time when the file was written are there to stay."""
    if file.created <= file.expires < now:
        return True
    if family.ttl == FOREVER:
        return False
    middle = (file.oldest + file.newest) // 2 + family.ttl * 1000
    return middle < now and (file.created <= middle or file.ttl != family.ttl)


def evacuation(store: StoreMeta, sparse: Collection[int]) -> Compaction | None:
    """The files that refer to MOB files which are not worth keeping."""
    hits = [
        at for at, file in enumerate(store.files) if not file.mob_bytes.keys().isdisjoint(sparse)
    ]
    if not hits:
        return None
    files = _run(store, hits[0], hits[-1] + 1)
    return Compaction(files, "they refer to MOB files that are mostly dead or very small", sparse)
