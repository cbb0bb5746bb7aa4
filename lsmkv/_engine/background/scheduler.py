"""When upkeep runs: on three background threads, or inside the call that makes it due.

Flushing, compacting and syncing each have a thread, so that none of them waits for a slower one.
They share the GIL with the program's own threads; `pacing` keeps them out of the way.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Final

from lsmkv._engine.background.maintenance import Maintenance
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.system.events import logger
from lsmkv._engine.system.locks import Condition, Event
from lsmkv._errors import Error, StorageError

_TICK: Final = 1.0  # seconds


class Scheduler:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.maintenance = Maintenance(engine)
        self.alarm = self.maintenance.flush_at  # a write that passes this calls `relieve`
        self._flush_due = Event()
        self._compaction_due = Event()
        self._stopping = Event()
        self._room = Condition()
        self._threads: list[threading.Thread] = []
        self._working: set[threading.Thread] = set()

    def start(self) -> None:
        if self._engine.settings.background:
            self._spawn("flush", self._flush_due, self._flush)
            self._spawn("compaction", self._compaction_due, self._compact)
            self._spawn("sync", self._stopping, self._sync)

    def stop(self) -> None:
        for event in (self._stopping, self._flush_due, self._compaction_due):
            event.set()
        self.maintenance.compactor.stop()
        with self._room:  # an interrupted `join` takes its thread for ended
            self._room.wait_for(lambda: not self._working)
        for thread in self._threads:
            thread.join()
        self.maintenance.compactor.resume()

    def relieve(self) -> None:
        """A write has filled a MemStore, or all of them. The caller holds no lock."""
        engine, limit = self._engine, self._engine.settings.memstore_size
        if not engine.settings.background:
            while not engine.closed and self.maintenance.flush_due():
                self.changed()
            return
        self.alarm = limit  # the flusher is awake from here on, and sets it back
        if not self._flush_due.is_set():
            self._flush_due.set()
        if engine.views.memory > limit:
            started = time.monotonic()
            self.maintenance.rush()
            with self._room:
                while engine.views.memory > limit and not engine.errors.refusal:
                    self._flush_due.set()
                    self._room.wait(_TICK)
            engine.usage.stalls += 1
            engine.usage.stall_seconds += time.monotonic() - started

    def changed(self) -> None:
        """Files or options have changed, so a compaction, split or clean-up may be due."""
        if self._engine.errors.refusal:
            return
        if self._engine.settings.background:
            self._engine.sweep()
            self._compaction_due.set()
        else:
            while self.maintenance.compact_due():
                pass

    def dead_rows_found(self) -> None:
        """A scan has stepped over many dead rows. It must answer even if their clean-up fails."""
        with suppress(StorageError):  # it is logged and stops the writes
            self.changed()

    def _spawn(self, name: str, due: Event, work: Callable[[], None]) -> None:
        # Daemons, so that a program that forgets `close()` still exits.
        thread = threading.Thread(
            target=self._loop, args=(due, work), name=f"lsmkv-{name}", daemon=True
        )
        self._threads.append(thread)
        thread.start()

    def _loop(self, due: Event, work: Callable[[], None]) -> None:
        errors = self._engine.errors
        self._working.add(threading.current_thread())
        while not errors.refusal:
            due.wait(_TICK)
            if self._stopping.is_set():
                break
            try:
                work()
            except Exception as error:
                if not (isinstance(error, Error) and (errors.refusal or self._stopping.is_set())):
                    logger.exception("background work failed")
                    errors.fail(error)
        with self._room:
            self._working.remove(threading.current_thread())
            self._room.notify_all()

    def _flush(self) -> None:
        self._flush_due.clear()
        while not self._stopping.is_set() and self.maintenance.flush_due():
            with self._room:
                self._room.notify_all()
            self.changed()
        self.alarm = self.maintenance.flush_at
        with self._room:
            self._room.notify_all()

    def _compact(self) -> None:
        self._compaction_due.clear()
        self.maintenance.compact_idle_tables()
        while not self._stopping.is_set() and self.maintenance.compact_due():
            pass

    def _sync(self) -> None:
        if self._engine.wal.synced < self._engine.wal.appended:
            self.sync()

    def sync(self) -> None:
        engine = self._engine
        engine.sync()
        with engine.lock, engine.errors.guard():
            engine.errors.finish(engine.wal.mark)
