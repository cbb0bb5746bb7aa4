"""Which of a table's MOB files are dead, sparse, small or local, kept up as the manifest changes.

A table may have a million of them, so no round of upkeep goes through them all.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Final

from lsmkv._engine.storage import mob
from lsmkv._engine.storage.manifest import FileMeta, TableMeta
from lsmkv._engine.system.folder import HEADER_SIZE

MIN_LIVE_SHARE: Final = 0.5


class MobLedger:
    """It follows the table's newest view. Without the write lock, copy a set before using it."""

    def __init__(self) -> None:
        self.live: Counter[int] = Counter()  # MOB file -> the bytes that store files refer to
        self.dead: set[int] = set()  # files with no live bytes
        self.sparse: set[int] = set()  # with less than `MIN_LIVE_SHARE`
        self.small: set[int] = set()  # local files under an eighth of the target size
        self.cold: set[int] = set()
        self.local: defaultdict[str, set[int]] = defaultdict(set)  # by family
        self._claims: Counter[int] = Counter()  # on each store file that has references

    def update(
        self,
        table: TableMeta,
        lost: Iterable[FileMeta],
        gained: Iterable[FileMeta],
        changed: Iterable[int],
    ) -> None:
        """For claims on store files that came and went, and MOB files that changed."""
        numbers = set(changed)
        for file in gained:
            if file.mob_bytes:
                self._claims[file.number] += 1
                if self._claims[file.number] == 1:
                    self.live.update(file.mob_bytes)
                    numbers.update(file.mob_bytes)
        for file in lost:
            if file.mob_bytes:
                self._claims[file.number] -= 1
                if not self._claims[file.number]:
                    del self._claims[file.number]
                    self.live.subtract(file.mob_bytes)
                    numbers.update(file.mob_bytes)
        small = mob.target_size(table.options) // 8
        for number in numbers:
            for each in (self.dead, self.sparse, self.small, self.cold, *self.local.values()):
                each.discard(number)
            if not (live := self.live[number]):
                del self.live[number]
            if meta := table.mobs.get(number):
                (self.cold if meta.cold else self.local[meta.family]).add(number)
                if not live:
                    self.dead.add(number)
                if live < MIN_LIVE_SHARE * (meta.size - HEADER_SIZE):
                    self.sparse.add(number)
                if meta.size < small and not meta.cold:
                    self.small.add(number)
