"""The state of an open database, and the one way in which its structure changes.

Locks, in the order in which they may be taken:

1. `flush_lock`: one flush, or one change to regions or schemas, at a time.
2. `lock`, the write lock: the log's end, the MemStores, the clock and the views.
3. the manifest's lock, which is held across fsyncs, and so never while waiting for the write lock.

Reads take none of them.
"""

import itertools
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from lsmkv._engine.mvcc.clock import Clock
from lsmkv._engine.state.obsolete_files import ObsoleteFiles
from lsmkv._engine.state.settings import Settings
from lsmkv._engine.state.usage import UsageCounters
from lsmkv._engine.state.view import TableView, Views
from lsmkv._engine.storage import manifest as manifests
from lsmkv._engine.storage.cache import BlockCache
from lsmkv._engine.storage.manifest import Change, Manifest, TableMeta
from lsmkv._engine.storage.memstore import MemStore
from lsmkv._engine.storage.store import Store, StoreKey
from lsmkv._engine.storage.wal import WriteAheadLog
from lsmkv._engine.system.error_handler import ErrorHandler
from lsmkv._engine.system.folder import Appender, Folder, file_name
from lsmkv._engine.system.locks import Locks
from lsmkv._errors import ClosedError, Error, NoSuchTableError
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
        self.usage = UsageCounters()
        self.slots: dict[str, TableSlot] = {}
        # The MOB files that take values, by writer: a family's id, negated for values
        # over `cold_threshold`.
        self.open_mobs: dict[int, Appender] = {}
        self.starting_mobs: set[int] = set()  # files that are about to be among those
        self.closed = ""  # why, once it is
        self._tried: set[int] = set()  # manifests begun since the last one that was finished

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
        self.install()
        self.usage.resume(manifest.usage, self.views)

    def allocate(self) -> int:
        """A number that no file, table or family has had."""
        return next(self._numbers)

    # Looking

    def require_open(self) -> None:
        if self.closed:
            raise ClosedError(self.closed)

    def begin(self) -> None:
        """At the start of any call that changes the database, but for a write of rows."""
        self.errors.check()
        self.locks.refuse_reentry()

    def names(self) -> list[str]:
        """The user's tables, sorted."""
        return sorted(name for name in self.slots if not manifests.is_hidden(name))

    def slot(self, name: str) -> TableSlot:
        self.require_open()
        name, slots = table_name(name), self.slots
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
        return NoSuchTableError(f"table {slot.name!r} has been dropped")

    def table_meta(self, slot: TableSlot) -> TableMeta:
        return self.view(slot).meta

    # Changing

    def commit(self, change: Change) -> None:
        """Apply `change` to the latest manifest, on disk and then in the views."""
        with self.errors.guard():
            try:
                with self.manifest_lock:
                    self.errors.check()
                    changed = change(self.manifest)
                    if changed is not self.manifest:
                        self.errors.finish(partial(self._store, changed))
                self._follow()
            except BaseException:  # even Ctrl-C in `_follow`: writes to a stale view would be lost
                self.errors.finish(self._follow)
                raise

    def _follow(self) -> None:
        with self.lock:
            self.errors.finish(self.install)

    def _store(self, manifest: Manifest) -> None:
        number = self.allocate()
        self._tried.add(number)  # if Ctrl-C comes after the rename, a reader may take it up
        spent = [file_name(log, "log") for log in self.manifest.logs if log not in manifest.logs]
        log_bytes = sum(map(self.folder.size, spent))
        manifest = replace(
            manifest,
            next_number=self.allocate(),
            synced=max(manifest.synced, manifest.flushed, self.wal.synced),
            time=self.clock.high_water,
            usage=self.usage.reading(manifest, self.views, self.seq, log_bytes),
        )
        self.usage.manifest_bytes += manifests.store(self.folder, number, manifest)
        gone = self.manifest.file_names() - manifest.file_names()
        older = (self._tried | {self.manifest_number}) - {number}
        self.obsolete_files.discard([*(file_name(each, "manifest") for each in older), *gone])
        self.manifest_number, self.manifest, self._tried = number, manifest, set()

    def install(self, memstores: dict[StoreKey, tuple[MemStore, ...]] | None = None) -> None:
        """Bring the views up to the manifest. The caller holds the write lock."""
        if self.closed:
            return
        self.views.update(self.manifest, memstores)
        self.publish()
        for family in set(map(abs, self.open_mobs)) - self.views.routes.keys():
            self.seal_mob(family)

    def publish(self) -> None:
        slots = {}
        for view in self.views.tables.values():
            slot = self.slots.get(view.meta.name)
            slot = slot if slot and slot.id == view.meta.id else TableSlot(view)
            slot.view = view
            slots[slot.name] = slot
        for name, slot in self.slots.items():
            if slots.get(name) is not slot:
                slot.view = None
        self.slots = slots

    def freeze(self, stores: Iterable[Store]) -> None:
        """Give each store a new MemStore, so that those it has can be flushed."""
        memstores = {
            store.key: (MemStore(), *(m for m in store.memstores if m.rows)) for store in stores
        }
        self.errors.finish(partial(self.install, memstores))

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
            self.obsolete_files.discard(set(names) - self.manifest.file_names())

    def sweep(self) -> None:
        self.wal.close_finished()
        self.obsolete_files.sweep(self.views.in_use)

    def shut(self, why: str) -> None:
        """Refuse everything from now on. Takes no lock, so it is safe in a forked child."""
        self.closed = why
        self.errors.refusal = ClosedError(why)
        for slot in self.slots.values():
            slot.view = None
        self.views = Views(self.folder, self.cache)
        self.open_mobs = {}
        self.wal.close()
        self.folder.anchor = None  # it holds a lock
        self.folder.close_files()
