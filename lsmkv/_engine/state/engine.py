"""The state of an open database, and the one way in which its structure changes.

Locks, in the order in which they may be taken:

1. `mob_lock`: one new MOB file at a time; or `flush_lock`: one flush, or one change to
   regions or schemas, at a time.
2. `lock`, the write lock: the log's end, the MemStores, the clock and the views.
3. the manifest's lock, which is held across fsyncs, and so never while waiting for the write lock.

Reads take none of them.
"""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from lsmkv._engine.mvcc.clock import Clock
from lsmkv._engine.state.obsolete_files import ObsoleteFiles
from lsmkv._engine.state.references import References
from lsmkv._engine.state.settings import Settings
from lsmkv._engine.state.usage import UsageCounters
from lsmkv._engine.state.view import TableView
from lsmkv._engine.state.views import Views
from lsmkv._engine.storage import manifest as manifests
from lsmkv._engine.storage.cache import BlockCache
from lsmkv._engine.storage.manifest import Generation, Manifest, MobMeta, TableMeta
from lsmkv._engine.storage.manifest.edits import (
    MANY_MOBS,
    Change,
    Commit,
    Delta,
    Draft,
    ManifestEdit,
    SetLogs,
)
from lsmkv._engine.storage.manifest.log import ManifestLog
from lsmkv._engine.storage.memstore import MemStore
from lsmkv._engine.storage.store import Store, StoreKey
from lsmkv._engine.storage.wal import WriteAheadLog
from lsmkv._engine.system.error_handler import ErrorHandler
from lsmkv._engine.system.folder import Appender, Folder, file_name
from lsmkv._engine.system.locks import Locks
from lsmkv._errors import ClosedError, Error, NoSuchTableError, StorageError
from lsmkv._schema import suggest, table_name


class TableSlot:
    """Where a table's handles find its current view. None once it is dropped or closed."""

    __slots__ = ("id", "name", "view")

    def __init__(self, view: TableView) -> None:
        self.id, self.name = view.meta.id, view.meta.name
        self.view: TableView | None = view


class Engine:
    def __init__(self, folder: Folder, settings: Settings) -> None:
        self.folder = folder
        self.settings = settings
        self.errors = ErrorHandler(folder.path)
        self.clock = Clock(settings.clock)
        self.cache = BlockCache(settings.block_cache_size)
        self.views = Views(folder, self.cache)
        self.obsolete_files = ObsoleteFiles(folder, self.errors)
        # With no thread to drain a buffer, async_wal writes through.
        buffered = settings.durability == "async_wal" and settings.background
        self.wal = WriteAheadLog(folder, self.errors, buffered=buffered)

        self.seq = 0  # the read point: every write through this one is wholly in the MemStores
        self.manifest = Manifest()
        self.manifest_number = 0
        self.manifest_log: ManifestLog | None = None  # only a writer has one
        self.references = References(self.manifest)
        self.usage = UsageCounters()
        self.slots: dict[str, TableSlot] = {}
        # The MOB files that take values, by writer: a family's id, negated for values
        # over `cold_threshold`.
        self.open_mobs: dict[int, Appender] = {}
        self.starting_mobs: set[int] = set()  # files that are about to be among those
        self.wake_compactor: Callable[[], None] = lambda: None  # the scheduler's, if it has threads
        self.closed = ""  # why, once it is
        self._unfollowed: deque[tuple[Manifest, Delta]] = deque()  # commits, for the views
        self._views_are_torn = False  # Ctrl-C has cut a change to them short
        self._dropped_mobs: dict[int, list[Mapping[int, MobMeta]]] = {}  # by commit
        self._replaced: list[str] = []  # old manifests, until the new CURRENT is synced

        self.locks = Locks()
        self.flush_lock = self.locks.add(threading.RLock())
        self.mob_lock = self.locks.add(threading.RLock())  # to start a MOB file
        self.lock = self.locks.add(threading.RLock())
        self.manifest_lock = self.locks.add(threading.RLock())
        self.locks.add(self.wal.sync_lock)
        self.locks.add(self.obsolete_files.lock)
        self._numbers = itertools.count(1)

    def start_from(self, number: int, manifest: Manifest, next_number: int) -> None:
        self.manifest_number, self.manifest = number, manifest
        self._numbers = itertools.count(next_number)
        self.seq = manifest.flushed
        self.clock.move_past(manifest.time)
        self.views.update(manifest)
        self.publish()
        self.usage.resume(manifest.usage, self.views)

    def start_writing(self, generation: Generation) -> None:
        """After this, no power cut can bring back an earlier version of the manifest."""
        self.references = References(self.manifest)
        with self.errors.guard():
            self.manifest_log = ManifestLog.resume(
                self.folder, generation.number, generation.position
            )
        self.obsolete_files.watch(self.manifest_log.name)

    def allocate(self) -> int:
        """A number that no file, table or family has had."""
        return next(self._numbers)

    # Looking

    def require_open(self) -> None:
        if self.closed:
            raise ClosedError(self.closed)

    def begin(self) -> None:
        """Starts any call that changes the database, except a write of rows (see `Committer`)."""
        self.errors.check()
        self.locks.refuse_reentry()

    def names(self) -> list[str]:
        """The user's tables, sorted."""
        return sorted(name for name in self.slots if not manifests.is_hidden(name))

    def slot(self, name: str) -> TableSlot:
        self.require_open()
        slots = self.slots
        # The name of a user's table needs no check. That of an index's must fail it.
        if type(name) is not str or name not in slots or manifests.is_hidden(name):
            name = table_name(name)
        if name not in slots:
            raise NoSuchTableError(f"there is no table {name!r}; {suggest(name, self.names())}")
        return slots[name]

    def view(self, slot: TableSlot) -> TableView:
        view = slot.view
        if view is None:
            raise self.gone(slot)
        return view

    def gone(self, slot: TableSlot) -> Error:
        if self.closed:
            return ClosedError(self.closed)
        return NoSuchTableError(f"table {slot.name!r} has been dropped or renamed")

    def table_meta(self, slot: TableSlot) -> TableMeta:
        return self.view(slot).meta

    # Changing

    def edit(self, *edits: ManifestEdit) -> None:
        """`commit`, for a caller whose locks keep what it has seen of the manifest true."""
        self.commit(lambda _: edits)

    def commit(self, change: Change) -> None:
        """Apply the edits that `change` makes of the latest manifest, on disk and in the views."""
        with self.errors.guard():
            try:
                with self.manifest_lock:
                    self.errors.check()
                    if edits := tuple(change(self.manifest)):
                        self._commit(edits)
                self._follow()
            except BaseException:  # even Ctrl-C in `_follow`: writes to a stale view would be lost
                self.errors.finish(self._follow)
                raise

    def _commit(self, edits: tuple[ManifestEdit, ...]) -> None:
        log, old = self._current_log(), self.manifest
        flushed = max([old.flushed, *(edit.flushed for edit in edits if isinstance(edit, SetLogs))])
        synced = max(old.synced, flushed, self.wal.synced)
        # Views and pins tell versions apart by this number, so it must rise. Just after an open,
        # `allocate` alone would give the old version's number again.
        version = max(self.allocate(), old.next_number + 1)
        commit = Commit(version, synced, self.clock.high_water, edits)
        draft = Draft(old).apply(commit)
        manifest, counts = draft.finish(), self.references.after(draft.delta.references)
        gone = _files_unused(counts)
        spent = sum(self.folder.size(name) for name in gone if name.endswith(".log"))
        offset, size, log_bytes = log.end, log.size, self.usage.log_bytes + spent

        def store() -> None:
            log.append(commit, offset)
            # These may be deleted from now on, so the count of references must come second.
            self.obsolete_files.discard([*gone, *self._replaced], commit.next_number)
            self.references.update(counts, manifest)
            if draft.delta.dropped_mobs:
                self._dropped_mobs[version] = draft.delta.dropped_mobs
            self._replaced, self.usage.log_bytes = [], log_bytes
            self.manifest = manifest
            if not self._unfollowed or self._unfollowed[-1][0] is not manifest:
                self._unfollowed.append((manifest, draft.delta))

        if self.usage.is_due():
            log.note(self.usage.reading(manifest, self.views, self.seq, log_bytes))
        self.errors.finish(store)
        self.usage.manifest_bytes += log.size - size

    def _current_log(self) -> ManifestLog:
        """The manifest to append to, after a checkpoint if one is due. That upgrades format 1."""
        if (log := self.manifest_log) is None:
            raise ClosedError(self.closed)
        if log.needs_checkpoint:
            try:
                self._checkpoint(log)
            except StorageError:
                if self.errors.refusal or not log.checkpoint_end:
                    raise
        return self.manifest_log or log

    def _checkpoint(self, old: ManifestLog) -> None:
        number = self.allocate()
        usage = self.usage.reading(self.manifest, self.views, self.seq, self.usage.log_bytes)
        manifest = replace(self.manifest, next_number=self.allocate(), usage=usage)

        def switch() -> None:
            self.obsolete_files.watch(log.name)
            log.make_current()
            self._replaced = [*self._replaced, old.name, old.counters_name]
            self.manifest_number, self.manifest_log = number, log

        try:
            with self.errors.attempt():
                log = ManifestLog.create(self.folder, number, manifest)
            with self.errors.guard():
                self.errors.finish(switch)
            self.usage.manifest_bytes += log.size
        finally:
            if self.manifest_number != number:
                self.obsolete_files.discard(file_name(number, k) for k in ("manifest", "counters"))

    def save_counters(self) -> None:
        """For closing. Commits save them only now and then, and never sync them."""
        with self.manifest_lock:
            if (log := self.manifest_log) and log.checkpoint_end:
                usage = self.usage.reading(
                    self.manifest, self.views, self.seq, self.usage.log_bytes
                )
                log.note(usage, sync=True)

    def _follow(self) -> None:
        with self.lock:
            self.errors.finish(self._install)

    def _install(self, memstores: dict[StoreKey, tuple[MemStore, ...]] | None = None) -> None:
        """Bring the views up to the manifest. Safe to repeat. The caller holds the write lock."""
        if self.closed:
            return
        views, torn, self._views_are_torn = self.views, self._views_are_torn, True
        while self._unfollowed:
            manifest, delta = self._unfollowed[0]
            if torn:
                views.update(manifest)
            elif manifest.next_number > views.manifest.next_number:
                views.follow(manifest, delta)
            self._unfollowed.popleft()
            if delta.tables:
                for family in set(map(abs, self.open_mobs)) - views.routes.keys():
                    self.seal_mob(family)
        if torn:
            views.update(views.manifest)
        if memstores:
            views.set_memstores(memstores)
        self._views_are_torn = False
        self.publish()

    def publish(self) -> None:
        """Show the views that have changed to the handles. Safe to repeat."""
        slots, views = self.changes_to_slots(TableSlot)
        for slot, view in views:
            slot.view = view
        self.slots = slots
        self.views.unpublished = {}

    def changes_to_slots(
        self, kind: type[TableSlot]
    ) -> tuple[dict[str, TableSlot], list[tuple[TableSlot, TableView | None]]]:
        """The slots by name as they are to be, and each old slot's new view."""
        views, slots = self.views, self.slots.copy()
        changes: list[tuple[TableSlot, TableView | None]] = []
        for name in views.unpublished:
            meta = views.manifest.tables.get(name)
            view = views.tables[meta.id] if meta else None
            if (slot := slots.get(name)) and view and slot.id == view.meta.id:
                changes.append((slot, view))
                continue
            if slot:
                changes.append((slots.pop(name), None))
            if view:
                slots[name] = kind(view)
        return slots, changes

    def freeze(self, stores: Iterable[Store]) -> None:
        """Give each store a new MemStore, so that those it has can be flushed."""
        new = self.views.new_memstore
        memstores = {s.key: (new(s.key), *(m for m in s.memstores if m.rows)) for s in stores}
        self.errors.finish(partial(self._install, memstores))

    def seal_mob(self, family: int) -> None:
        self.seal_writer(family)
        self.seal_writer(-family)

    def seal_writer(self, writer: int) -> None:
        if file := self.open_mobs.pop(writer, None):
            file.sealed = True

    def sync(self) -> None:
        """Put every logged write on disk."""
        with self.lock, self.errors.guard():
            self.errors.finish(self.wal.drain)
            self.folder.require_anchor()  # or the log is on no disk that anyone will look at
        self.wal.sync()

    @contextmanager
    def new_files(self) -> Iterator[list[str]]:
        """Files listed here are deleted unless the block has put them in the manifest."""
        names: list[str] = []
        try:
            with self.errors.attempt():
                yield names
        finally:
            self.obsolete_files.discard(name for name in names if name not in self.references)

    def create(self, created: list[str], kind: str) -> Appender:
        """A new file, whose name is first added to `created`."""
        number = self.allocate()
        created.append(file_name(number, kind))
        return self.folder.create(number, kind)

    def sweep(self) -> None:
        self.wal.close_finished()
        self.obsolete_files.sweep(self.views.in_use)

    def sweep_dropped_mobs(self) -> None:
        """Let go of a large table's MOB files, in pieces so that no lock is held for long.

        Until then their counts are too high, which only keeps them. So does an interruption, and
        then the next open deletes them.
        """
        for version in list(self._dropped_mobs):
            for mobs in self._dropped_mobs.pop(version, ()):
                locations = (mob.location for mob in mobs.values())
                while lost := dict.fromkeys(itertools.islice(locations, MANY_MOBS), -1):
                    with self.manifest_lock:
                        if self.errors.refusal:
                            return
                        counts = self.references.after(lost)
                        gone = _files_unused(counts)
                        self.obsolete_files.discard(gone, self.manifest.next_number)
                        self.references.update(counts, self.manifest)
                    self.obsolete_files.sweep(self.views.in_use, among=gone)

    def shut(self, why: str) -> None:
        """Refuse everything from now on. Takes no lock, so it is safe in a forked child."""
        self.closed = why
        self.errors.refusal = ClosedError(why)
        for slot in self.slots.values():
            slot.view = None
        self.views = Views(self.folder, self.cache)
        self.open_mobs = {}
        self.manifest_log = None
        self.wal.close()
        self.folder.anchor = None  # it holds a lock
        self.folder.close_files()


def _files_unused(counts: dict[str, int]) -> list[str]:
    """Those in the folder. A cold object's URL has a slash."""
    return [name for name, count in counts.items() if not count and "/" not in name]
