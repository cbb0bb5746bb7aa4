"""A database in a folder: wires the engine's parts together, and takes them apart again."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from traceback import walk_stack
from typing import Any

from lsmkv._api import Database, Table
from lsmkv._api.transaction import Transaction, Writes
from lsmkv._engine.background.scheduler import Scheduler
from lsmkv._engine.bulk.load import Loader
from lsmkv._engine.catalog import Catalog
from lsmkv._engine.compaction.flush import flush
from lsmkv._engine.index.upkeep import Indexer
from lsmkv._engine.recovery import recovery
from lsmkv._engine.recovery.replica import Replica
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.state.settings import Settings
from lsmkv._engine.storage.manifest.edits import SetLogs
from lsmkv._engine.system.error_handler import is_out_of_room
from lsmkv._engine.system.events import logger
from lsmkv._engine.system.exits import ExitHook
from lsmkv._engine.system.folder import Folder
from lsmkv._engine.system.fs import File, FileSystem, register_at_fork
from lsmkv._engine.table import FolderTable, UncountedTable
from lsmkv._engine.tools import stats
from lsmkv._engine.transaction import transaction
from lsmkv._engine.write.chunks import chunks
from lsmkv._engine.write.committer import Committer
from lsmkv._errors import Error, NotADatabaseError, ReadOnlyError, StorageError
from lsmkv._model import CheckReport, SnapshotInfo
from lsmkv._schema import FamilySchema, TableOptions, namespace_name, simple_name, table_name

_writers: set["FolderDatabase"] = set()


def open_folder(path: str, settings: Settings, fs: FileSystem | None = None) -> "FolderDatabase":
    folder = Folder(fs or FileSystem(), os.path.abspath(path))
    try:
        return FolderDatabase(folder, settings)
    except OSError as error:
        raise StorageError(f"cannot open {folder.path}: {error}") from error


class FolderDatabase(Database):
    def __init__(self, folder: Folder, settings: Settings) -> None:
        self.engine = engine = Engine(folder, settings)
        self.scheduler = Scheduler(engine)
        self.committer = Committer(engine, self.scheduler)
        self.loader = Loader(engine, self.committer)
        self.catalog = Catalog(engine)
        self.indexer = Indexer(engine, self.catalog)
        self.scheduler.maintenance.tasks.append(self.indexer.compact_due)
        self._replica = Replica(engine)
        self._lock: File | None = None
        self._closing = threading.Lock()
        # If set, this is called at exit in place of `close`. The owner of a shared folder uses it
        # to answer its clients first.
        self.close_at_exit: Callable[[], None] | None = None
        self._no_room: Error | None = None  # what writes raise, if the disk is too full to recover

        exists = recovery.holds_database(folder)  # before anything is written there
        if settings.read_only:
            if not exists:
                raise NotADatabaseError(f"there is no lsmkv database at {folder.path}")
            engine.errors.refusal = ReadOnlyError(f"{folder.path} is open with read_only=True")
            self._replica.refresh()
            return
        folder.make()
        self._lock = recovery.lock(folder)
        try:
            recovery.recover(engine)
            self._start()
            _writers.add(self)
            _at_exit.arm()
        except BaseException:
            self._release("the database failed to open")
            raise
        self.scheduler.report()

    def _start(self) -> None:
        """Finish the recovery. On a full disk, allow only reads and what frees space."""
        engine = self.engine
        try:
            recovery.resume(engine)
        except StorageError as error:
            if engine.errors.refusal or not is_out_of_room(error):
                raise
            engine.sweep()
            recovery.sync_old_logs(engine)
            engine.errors.refusal = self._no_room = StorageError(
                f"{engine.folder.path} has no room for writes: {error.__cause__}. Drop a table "
                "or a snapshot, or free some space and open it again."
            )
            return logger.warning("%s", str(self._no_room))
        self._no_room = None
        self.catalog.drop_unfinished_indexes()
        engine.sweep()
        self.scheduler.maintenance.cold.open()
        self.scheduler.start()

    @contextmanager
    def _freeing_space(self) -> Iterator[None]:
        engine = self.engine
        with self._changing():
            if self._no_room is None or engine.errors.refusal is not self._no_room:
                yield
                return
            with engine.flush_lock, engine.lock:  # no write may come while there is no log
                try:
                    engine.errors.refusal = None
                    yield
                    self._start()
                finally:
                    engine.errors.refusal = engine.errors.refusal or self._no_room

    def __repr__(self) -> str:
        return f"<lsmkv.Database {self.engine.folder.path!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        self.engine.require_open()
        if not self.engine.settings.read_only:
            raise TypeError(
                "only a database opened with read_only=True can be pickled: a folder has one writer"
            )
        return open_folder, (self.engine.folder.path, self.engine.settings)

    def close(self) -> None:
        engine = self.engine
        if engine.closed and self._lock is None:
            return
        if _interrupts_the_engine():
            return threading.Thread(target=self.close, name="lsmkv-close", daemon=False).start()
        why = f"the database at {engine.folder.path} is closed"
        if engine.settings.read_only:
            return self._release(why)
        self.scheduler.report()
        try:
            self._close(why)
        finally:
            self.scheduler.report()

    def _close(self, why: str) -> None:
        engine, failed = self.engine, False
        with self._closing:
            try:
                engine.errors.finish(lambda: self._wind_down(why))
            except StorageError:
                failed = True
                raise
            finally:
                # Otherwise the closing was interrupted before it began, and the database stays
                # open.
                if failed or engine.closed or engine.errors.refusal:
                    engine.shut(why)
                    self.scheduler.stop()  # the lock must outlast any thread that makes files
                    self._release(why)

    def _wind_down(self, why: str) -> None:
        """Stop the background work, and save every write.

        It is safe to repeat, and is repeated after one Ctrl-C. So it takes a second to leave writes
        unsaved.
        """
        if self.engine.closed:
            return
        self.loader.stop()
        self.indexer.stop()
        self.scheduler.stop()
        # If this failure puts any write at risk, `_save` raises it.
        with suppress(StorageError):
            self.scheduler.maintenance.cold.close()
        with self.engine.flush_lock, self.engine.lock:
            self._save()
            self.engine.shut(why)

    def _save(self) -> None:
        """Leave no log to replay, and no file that is not needed."""
        engine = self.engine
        if engine.errors.refusal:
            # Writes that reached the log are safe there. Of any others, the caller must be told.
            if engine.wal.written < engine.seq and engine.views.memory:
                engine.errors.check()
            return
        try:
            self._flush_and_clean_up()
        except StorageError as error:
            engine.errors.check()
            if engine.views.memory:
                self._save_without_a_flush()
            logger.warning("the next open will finish what closing could not: %s", str(error))
            with suppress(StorageError):
                engine.obsolete_files.sweep(in_use=())

    def _save_without_a_flush(self) -> None:
        """Sync the log in place of a flush that failed. Raises if any write stays unsaved."""
        engine = self.engine
        engine.sync()
        if engine.wal.written < engine.seq:
            try:
                flush(engine, "the database is closing")
            except StorageError as error:
                raise StorageError(
                    f"{engine.folder.path} is closed, and the writes since its last flush are "
                    f"lost: {error.__cause__ or error}"
                ) from error

    def _flush_and_clean_up(self) -> None:
        engine = self.engine
        with engine.errors.guard():
            engine.wal.retire()
        flush(engine, "the database is closing")
        engine.sync()
        if engine.manifest.logs:
            engine.edit(SetLogs((), engine.seq))
        for family in list(engine.open_mobs):
            engine.seal_mob(family)
        self.scheduler.maintenance.compact_before_closing()
        self.indexer.compact_due(closing=True)
        engine.save_counters()
        engine.obsolete_files.sweep(in_use=())  # open scans end with the database

    def _release(self, why: str) -> None:
        self.engine.shut(why)
        self.engine.cache.clear()
        self._replica.close()
        _writers.discard(self)
        if self._lock is not None:
            self._lock.unlock()
        self._lock = None

    def _disown(self) -> None:
        """Shut the handle in a forked child. The files and the lock stay the parent's."""
        self._lock = None
        self.engine.shut(
            f"the database at {self.engine.folder.path} belongs to the process that this one was "
            "forked from; open it here with read_only=True"
        )

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self.engine.locks.refuse_reentry()
        yield
        self.scheduler.sweep()

    def sync(self) -> None:
        self.engine.begin()
        if self.engine.settings.durability == "skip_wal":
            flush(self.engine, "sync() with no log")
            self.scheduler.changed()
        self.scheduler.sync()
        self.scheduler.sweep()

    def refresh(self) -> None:
        self.engine.require_open()
        if self.engine.settings.read_only:
            try:
                self._replica.refresh()
            except OSError as error:
                raise StorageError(f"cannot read {self.engine.folder.path}: {error}") from error

    def stats(self) -> dict[str, Any]:
        self.engine.require_open()
        return stats.database_stats(self.engine) | self.scheduler.maintenance.cold.stats()

    def check(self) -> CheckReport:
        with _loading_code():
            from lsmkv._engine.tools.check import check

        return check(self.engine)

    def backup(self, path: str | os.PathLike[str]) -> None:
        with _loading_code():
            from lsmkv._engine.tools.backup import backup

        backup(self.engine, os.fsdecode(path))
        self.scheduler.report()

    # Tables

    def _create_table(
        self,
        name: str,
        families: dict[str, FamilySchema],
        splits: list[bytes],
        options: TableOptions,
        attributes: Mapping[str, str] | None = None,
    ) -> Table:
        with self._changing():
            self.catalog.create_table(name, families, splits, options, dict(attributes or {}))
        return self.table(name)

    def table(self, name: str) -> Table:
        return FolderTable(self, self.engine.slot(name))

    def uncounted_table(self, slot: TableSlot) -> Table:
        return UncountedTable(self, slot)

    def tables(self) -> list[str]:
        self.engine.require_open()
        return self.engine.names()

    def drop_table(self, name: str) -> None:
        with self._freeing_space():
            self.catalog.drop_table(name)

    def rename_table(self, old: str, new: str) -> None:
        with self._changing():
            self.catalog.rename_table(old, table_name(new))

    def _write_tables(self, writes: Writes) -> None:
        self.committer.write_tables(writes)

    def _transaction(
        self, names: Iterable[str], *, write: bool = False
    ) -> AbstractContextManager[Transaction]:
        return transaction(self.table, self.committer, self.engine, list(names), write)

    def enable_table(self, name: str) -> None:
        with self._changing():
            self.catalog.set_enabled(name, True)

    def disable_table(self, name: str) -> None:
        with self._changing():
            self.catalog.set_enabled(name, False)

    def is_table_enabled(self, name: str) -> bool:
        return self.engine.table_meta(self.engine.slot(name)).enabled

    def create_namespace(self, name: str) -> None:
        with self._changing():
            self.catalog.create_namespace(namespace_name(name))

    def drop_namespace(self, name: str) -> None:
        with self._changing():
            self.catalog.drop_namespace(namespace_name(name))

    def namespaces(self) -> list[str]:
        return self.catalog.namespaces()

    # Snapshots

    def snapshot(self, table: str, name: str) -> None:
        with self._changing():
            self.catalog.snapshot(table, name)
        self.scheduler.changed()

    def snapshots(self) -> list[str]:
        self.engine.require_open()
        return sorted(self.engine.manifest.snapshots)

    def snapshot_info(self, name: str) -> SnapshotInfo:
        snapshot = self.catalog.find_snapshot(name)
        return SnapshotInfo(simple_name("snapshot", name), snapshot.table.name, snapshot.created)

    def clone_snapshot(self, name: str, table: str) -> Table:
        with self._changing():
            self.catalog.clone_snapshot(name, table_name(table))
        return self.table(table)

    def restore_snapshot(self, name: str) -> None:
        with self._changing():
            self.catalog.restore_snapshot(name)

    def delete_snapshot(self, name: str) -> None:
        with self._freeing_space():
            self.catalog.delete_snapshot(name)


def _interrupts_the_engine() -> bool:
    """Whether `close` was called by a signal handler or a finalizer, in the middle of our code.

    That code may hold any lock, and cannot go on until `close` returns.
    """
    for frame, _ in walk_stack(sys._getframe(2)):
        module = str(frame.f_globals.get("__name__"))
        if frame.f_code is chunks.__code__:  # `put_many` holds nothing while it asks for an item
            return False
        if frame.f_code is _close_all.__code__:
            return False
        if module.startswith("lsmkv._engine."):
            return True
    return False


def _close_all() -> None:
    for database in list(_writers):
        try:
            (database.close_at_exit or database.close)()
        except StorageError as error:
            print(f"lsmkv: {error}", file=sys.stderr)


def _disown_all() -> None:
    while _writers:
        _writers.pop()._disown()


_at_exit = ExitHook(_close_all)
register_at_fork(after_in_child=_disown_all)


@contextmanager
def _loading_code() -> Iterator[None]:
    """A tool is imported when it is first used, by when the process may have no descriptor left."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot read {error.filename}: {error.strerror}") from error
