"""Replays logs into MemStores, for recovery and for read-only handles alike.

The result is always a prefix of the writes. It ends at the first sequence number that is missing,
or whose MOB value did not reach the disk. If that write is known to have been synced, the files
are damaged; otherwise it is just where the crash came.
"""

from collections.abc import Callable
from functools import cached_property

from lsmkv._engine.mvcc.cells import MobRef
from lsmkv._engine.state.usage import count_replayed
from lsmkv._engine.state.view import TableView
from lsmkv._engine.state.views import Views
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.manifest import Manifest
from lsmkv._engine.storage.wal import LogRecord, read_records
from lsmkv._engine.system.folder import HEADER_SIZE, Folder, file_name
from lsmkv._errors import CorruptionError


class Replay:
    def __init__(self, folder: Folder, manifest: Manifest, views: Views) -> None:
        self._folder = folder
        self._manifest = manifest
        self._views = views
        self._sizes: dict[int, int] = {}
        self._offsets = dict.fromkeys(manifest.logs, HEADER_SIZE)  # how far each log is replayed
        self._mob_ends: dict[int, int] = {}  # how far each MOB file is known to be whole
        self.seq = manifest.flushed
        self.time = 0  # the highest assigned timestamp met
        self.records = 0
        self.unsynced: dict[str, range] = {}  # MOB file -> bytes that may be only in the page cache

    def follow(self, manifest: Manifest) -> None:
        """Go on under a later version of the manifest, which the views follow too."""
        self._manifest = manifest
        self._offsets = {log: self._offsets.get(log, HEADER_SIZE) for log in manifest.logs}
        self.seq = max(self.seq, manifest.flushed)

    def run(self, sizes: dict[int, int], after_record: Callable[[], object] | None = None) -> None:
        """Replay as far as `sizes`. It may be called again when the logs have grown."""
        self._sizes = sizes
        self.__dict__.pop("_synced", None)
        for number in self._manifest.logs:
            for record in read_records(self._folder, number, sizes[number], self._offsets[number]):
                last = record.last
                if record.first > self.seq + 1 or (
                    last > self.seq and not self._apply(record, last)
                ):
                    return self._check_end(number)
                self._offsets[number] = record.end
                if after_record is not None:
                    after_record()
        if self.seq < self._manifest.synced:
            raise self._damage(self._manifest.logs[-1] if self._manifest.logs else 0)
        return None

    def _apply(self, record: LogRecord, last: int) -> bool:
        if any(edit.has_refs for edit in record.edits) and not self._values_arrived(record, last):
            return False
        self._views.apply(record.first, record.edits)
        count_replayed(self._views, self._manifest, last, record.edits)
        for edit in record.edits:
            if edit.stamp & 1:
                self.time = max(self.time, edit.stamp >> 1)
        self.seq = last
        self.records += 1
        return True

    def _values_arrived(self, record: LogRecord, last: int) -> bool:
        """Whether the record's MOB values are on disk. The log may get there before they do."""
        for edit in record.edits:
            for family, at, ref in edit.refs():
                if family in self._views.routes:
                    view, position = self._views.routes[family]
                    # A value that its store has flushed may rightly be gone.
                    flushed = view.region_of(edit.rows[at]).stores[position].meta.flushed
                    if last > flushed and not self._arrived(view, ref, last):
                        return False
        return True

    def _arrived(self, view: TableView, ref: MobRef, seq: int) -> bool:
        """Whether the MOB file is whole up to the value's end, since a flush will rely on that."""
        number, offset, size = ref[:3]
        start, end = self._mob_ends.get(number, view.meta.mobs[number].size), offset + size
        if start < end and seq > self._synced:
            stored = view.mobs[number]
            try:
                found = list(mob.walk(stored, end, start))
                for each in found:
                    mob.read(stored, each)
            except CorruptionError:
                return False
            if found[-1] != ref[:4]:
                return False
            earlier = self.unsynced.get(stored.name)
            self.unsynced[stored.name] = range(earlier.start if earlier else start, end)
        self._mob_ends[number] = max(start, end)
        return True

    @cached_property
    def _synced(self) -> int:
        """The last write that anything says was on disk."""
        return max(
            self._manifest.synced,
            self.seq,
            *(
                record.synced
                for number, offset in self._offsets.items()
                for record in read_records(self._folder, number, self._sizes[number], offset)
            ),
        )

    def _check_end(self, number: int) -> None:
        if self.seq < self._synced:
            raise self._damage(number)

    def _damage(self, number: int) -> CorruptionError:
        """The error for a synced write that is missing.

        It blames the first log that has bytes left over, or else the one before the gap.
        """
        logs = [log for log in self._manifest.logs if log <= number] or [number]
        unread = [log for log in logs if self._offsets.get(log, 0) < self._sizes.get(log, 0)]
        log = unread[0] if unread else logs[-1]
        if log == number and len(logs) > 1 and self._starts_intact(log):
            log = logs[-2]
        return self._folder.damage(
            file_name(log, "log"),
            self._offsets.get(log, 0),
            f"write {self.seq + 1} was synced, and its record is cut short or fails its checksum",
        )

    def _starts_intact(self, log: int) -> bool:
        first = next(read_records(self._folder, log, self._sizes[log]), None)
        return first is not None and first.offset == self._offsets[log] == HEADER_SIZE
