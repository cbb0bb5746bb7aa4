"""When upkeep runs: on three background threads, or inside the call that makes it due.

Flushing, compacting and syncing each have a thread, so that none of them waits for a slower one.
They share the GIL with the program's own threads; `pacing` keeps them out of the way.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Final

from lsmkv._engine.background.deallocator import Deallocator
from lsmkv._engine.background.maintenance import Maintenance
from lsmkv._engine.background.throttle import Throttle
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.storage.memstore import MemStore
from lsmkv._engine.system import events
from lsmkv._engine.system.events import logger
from lsmkv._engine.system.locks import Condition, Event
from lsmkv._errors import Error, StorageError

_TICK: Final = 1.0  # seconds
_LONGEST_PAUSE: Final = 16.0  # between tries at work that keeps failing


class Scheduler:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.maintenance = Maintenance(engine)
        self.alarm = self.maintenance.flush_at  # a write that passes this calls `relieve`
        self.flush_failed = False  # while it is so, a write first calls `require_room`
        self._throttle = Throttle(engine.settings.memstore_size)
        self._deallocator = Deallocator()
        self._flush_due = Event(engine.locks)
        self._compaction_due = Event(engine.locks)
        self._stopping = Event(engine.locks)
        self._room = engine.locks.add(Condition())
        self._next_survey = 0.0
        self._failure = ""  # the last one that was logged
        self._threads: list[threading.Thread] = []
        self._working: set[threading.Thread] = set()

    def start(self) -> None:
        engine = self._engine
        try:
            if engine.settings.background:
                self._spawn("flush", self._flush_due, self._flush)
                self._spawn("compaction", self._compaction_due, self._compact)
                self._spawn("sync", self._stopping, self._sync)
                engine.wake_compactor = self._wake_compactor
        except RuntimeError:  # Python 3.12 starts no thread in an exit hook
            self.stop()
            engine.settings = engine.settings._replace(background=False)

    def stop(self) -> None:
        for event in (self._stopping, self._flush_due, self._compaction_due):
            event.set()
        self.maintenance.compactor.stop()
        with self._room:  # an interrupted `join` takes its thread for ended
            self._room.wait_for(lambda: not self._working)
        for thread in self._threads:
            thread.join()
        self.maintenance.compactor.resume()
        self._deallocator = Deallocator()

    def relieve(self) -> None:
        """A write has filled a MemStore, or all of them."""
        engine, limit = self._engine, self._engine.settings.memstore_size
        if engine.locks.held() or threading.current_thread() in self._working:
            return  # it has interrupted the very work that it would wait for
        if not engine.settings.background:
            self._try(self._flush)
            return self.report()
        pause = self._throttle.pause(engine.views.memory)
        self.alarm = self._throttle.next_pause  # the flusher sets it back when it has done
        if not self._flush_due.is_set():
            self._flush_due.set()
        if (is_full := engine.views.memory > limit) or pause:
            started = time.monotonic()
            self.maintenance.defer_compactions()
            with self._room:
                if not (is_full or self._is_stuck()):
                    self._room.wait(pause)
                while engine.views.memory > limit and not self._is_stuck():
                    self._flush_due.set()
                    self._room.wait(_TICK)
            engine.usage.stalls += is_full
            engine.usage.stall_seconds += time.monotonic() - started

    def _is_stuck(self) -> bool:
        return self.flush_failed or self._engine.errors.refusal is not None

    def require_room(self) -> None:
        """With the MemStores full, a write goes ahead only if a flush now succeeds."""
        engine = self._engine
        if engine.views.memory > engine.settings.memstore_size:
            engine.begin()
            self.maintenance.flush_due()
            self.flush_failed = False

    def changed(self) -> None:
        """Files or options have changed, so a compaction, split or clean-up may be due."""
        engine = self._engine
        if engine.locks.held():
            return
        if engine.errors.refusal:
            pass
        elif engine.settings.background:
            self._try(engine.sweep)
            self._compaction_due.set()
        else:
            self._try(self._compact_all)
        self.report()

    def sweep(self) -> None:
        """At the end of a call that may have left files obsolete."""
        self._try(self._engine.sweep)
        self.report()

    def report(self) -> None:
        """Hand the log's records to its handlers, unless this thread holds a lock."""
        if events.queued and not self._engine.locks.held():
            events.deliver()

    def _try(self, work: Callable[[], None]) -> bool:
        """Upkeep that nobody asked for. A failure that passes is logged, and is no call's error."""
        try:
            work()
        except StorageError as error:
            if self._engine.errors.refusal:
                raise
            if self._failure != str(error):
                self._failure = str(error)
                logger.warning("upkeep has failed, and will be tried again: %s", self._failure)
        else:
            return True
        with suppress(StorageError):
            self._engine.sweep()  # what it wrote may be filling the disk
        return False

    def reads_are_costly(self) -> None:
        """A scan has found a compaction to be due. It must answer even if that fails."""
        self.maintenance.look_at_reads = True
        with suppress(StorageError):  # it is logged and stops the writes
            self.changed()

    def _wake_compactor(self) -> None:
        """A get has found a compaction to be due. Unlike a scan, it never carries one out."""
        if not (self._engine.errors.refusal or self._engine.locks.held()):
            self.maintenance.look_at_reads = True
            self._compaction_due.set()

    def _spawn(self, name: str, due: Event, work: Callable[[], None]) -> None:
        # Daemons, so that a program that forgets `close()` still exits.
        thread = threading.Thread(
            target=self._loop, args=(due, work), name=f"lsmkv-{name}", daemon=True
        )
        thread.start()
        self._threads.append(thread)

    @events.delivered_elsewhere()  # a handler may wait for room, or for a thread that does
    def _loop(self, due: Event, work: Callable[[], None]) -> None:
        errors = self._engine.errors
        self._working.add(threading.current_thread())
        pause = 0.0
        while not errors.refusal:
            self._stopping.wait(pause) if pause else due.wait(_TICK)
            if self._stopping.is_set():
                break
            try:
                pause = 0.0 if self._try(work) else min(2 * pause or _TICK / 4, _LONGEST_PAUSE)
            except Exception as error:
                if not (isinstance(error, Error) and (errors.refusal or self._stopping.is_set())):
                    logger.exception("background work failed")
                    errors.fail(error)
            self.report()
        with self._room:
            self._working.remove(threading.current_thread())
            self._room.notify_all()

    def _flush(self) -> None:
        self._flush_due.clear()
        try:
            while not self._is_ending() and self._flush_once():
                self.flush_failed = False
                with self._room:
                    self._room.notify_all()
                self.changed()
            self.flush_failed = False
            self.alarm = self.maintenance.flush_at
        except StorageError:
            self.flush_failed = True
            raise
        finally:
            with self._room:
                self._room.notify_all()

    def _flush_once(self) -> bool:
        if not self._engine.settings.background:
            return self.maintenance.flush_due()
        self._deallocator.free()
        sizes, started = [], time.monotonic()

        def note(memstore: MemStore) -> None:
            sizes.append(memstore.size)
            self._deallocator.keep(memstore)

        if flushed := self.maintenance.flush_due(note):
            self._throttle.flushed(sum(sizes), time.monotonic() - started)
            self.alarm = self._throttle.begins
            self._deallocator.free()  # before the writers are told that there is room
        return flushed

    def _compact(self) -> None:
        self._compaction_due.clear()
        if time.monotonic() >= self._next_survey:  # these go through every store
            self._next_survey = time.monotonic() + _TICK / 2
            self.maintenance.look_at_reads = True
            self.maintenance.compact_idle_tables()
        self._compact_all()

    def _compact_all(self) -> None:
        while not self._is_ending() and self.maintenance.compact_due():
            if self._engine.settings.background:
                self.report()

    def _is_ending(self) -> bool:
        engine = self._engine
        return self._stopping.is_set() if engine.settings.background else bool(engine.closed)

    def _sync(self) -> None:
        if self._engine.wal.synced < self._engine.wal.appended:
            self.sync()

    def sync(self) -> None:
        engine = self._engine
        engine.sync()
        with engine.lock, engine.errors.guard():
            engine.errors.finish(engine.wal.mark)
