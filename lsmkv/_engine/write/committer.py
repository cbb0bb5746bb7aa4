"""The one commit that every write goes through. Under the write lock, in this order:

1. Its records get their timestamps, and its large values are appended to MOB files.
2. It is appended to the log, as one log record.
3. Its records are added to the MemStores, where readers ignore them.
4. The read point moves past it, and they all appear at once.

Only then, with the lock released, does the writer wait for an fsync or for room.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from lsmkv._api.transaction import Writes
from lsmkv._engine.background.scheduler import Scheduler
from lsmkv._engine.mvcc.cells import FAMILY, encode, shape_of
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.storage.wal import Edit, Shapes
from lsmkv._engine.system.locks import ReentryError, owner_test
from lsmkv._engine.write import prefetch
from lsmkv._engine.write.edits import edits_of, passes, replan, updates, write_of
from lsmkv._engine.write.mob_writer import make_room
from lsmkv._engine.write.plans import Write
from lsmkv._model import Cell, Check


class Committer:
    """It keeps no view after the write lock: a writer that waits for room would pin its files."""

    def __init__(self, engine: Engine, scheduler: Scheduler) -> None:
        self._engine = engine
        self._scheduler = scheduler
        self._fsync = engine.settings.durability == "fsync_wal"
        # A write that finds its own thread holding one of these has interrupted another call.
        locks = engine.lock, engine.wal.sync_lock, engine.manifest_lock
        self._writing, self._syncing, self._committing = map(owner_test, locks)

    def write(self, slot: TableSlot, writes: Sequence[Write], check: Check | None = None) -> bool:
        """Says whether the check passed."""
        engine = self._engine
        self.admit()
        for write in writes:
            if write.large:
                self._make_room(slot, write)
        _held = check and prefetch.for_check(engine, slot, check)
        with engine.lock:
            view = slot.view or engine.view(slot)
            for write in writes:
                if write.plan.families is not view.families:
                    replan(view, write)
            passed = check is None or passes(engine, view, check, writes)
            seq = self._commit(edits_of(engine, view, writes) if passed else [])
            del view
        self._settle(seq)
        return passed

    def update(
        self, slot: TableSlot, row: bytes, changes: Mapping[bytes, int | bytes], ttl: int | None
    ) -> list[Cell]:
        engine = self._engine
        self.admit()
        _held = prefetch.for_columns(engine, slot, row, changes)
        with engine.lock:
            edits, cells = updates(engine, engine.view(slot), row, changes, ttl)
            seq = self._commit(edits)
        self._settle(seq)
        return cells

    def write_tables(self, writes: Writes) -> None:
        by_table = self._by_table(writes)
        self.admit()
        for slot, own in by_table.items():
            for write in own:
                self._make_room(slot, write)
        with self.exclusive():
            self._commit_tables(by_table)

    @contextmanager
    def exclusive(self) -> Iterator[Callable[[Writes], None]]:
        """Keeps other writers out, and gives a function that commits."""
        engine = self._engine
        self.admit()
        with engine.lock:
            yield lambda writes: self._commit_tables(self._by_table(writes))
        self._settle(engine.seq)

    def skip(self, count: int) -> None:
        """Take sequence numbers for writes that bypass the log, where a gap would read as a crash.

        The caller holds the write lock. No family has the id 0, so a replay passes over these.
        """
        shapes, values = Shapes([(0, shape_of((FAMILY,)))]), encode([b""])
        self._commit([Edit(shapes, 0, [b"-"] * count, [[values] * count])])

    def _by_table(self, writes: Writes) -> dict[TableSlot, list[Write]]:
        by_table: dict[TableSlot, list[Write]] = {}
        for name, mutations in writes:
            slot = self._engine.slot(name)
            view = self._engine.view(slot)
            by_table.setdefault(slot, []).extend([write_of(view, each) for each in mutations])
        return by_table

    def _commit_tables(self, by_table: dict[TableSlot, list[Write]]) -> None:
        engine = self._engine
        tables = [(engine.view(slot), writes) for slot, writes in by_table.items()]
        for view, writes in tables:
            for write in writes:
                if write.plan.families is not view.families:
                    replan(view, write)
        self._commit([edit for view, writes in tables for edit in edits_of(engine, view, writes)])

    def admit(self) -> None:
        """Refuse the write, if need be, before taking a lock that a fork may have left held."""
        engine = self._engine
        if engine.errors.refusal:
            engine.errors.check()
        if self._writing() or self._syncing() or self._committing():
            raise ReentryError
        if self._scheduler.flush_failed:
            self._scheduler.require_room()

    def _make_room(self, slot: TableSlot, write: Write) -> None:
        for family, size in write.mob_sizes():
            make_room(self._engine, slot, family, size)

    def _commit(self, edits: Sequence[Edit], repeating: int = 0) -> int:
        """Returns the last sequence number that it took.

        If Ctrl-C leaves a batch logged and only half applied, it is repeated from its first number.
        """
        engine = self._engine
        if engine.errors.refusal:
            engine.errors.check()
        first = repeating or engine.seq + 1
        last = first - 1
        for edit in edits:
            last += len(edit.rows)
        try:
            if edits and engine.wal.appended < last:
                engine.wal.append(first, last, edits)
            engine.views.apply(first, edits)
            engine.seq = last
        except BaseException as error:
            if not repeating:
                engine.errors.resume(partial(self._commit, edits, first), error)
            raise
        return last

    def _settle(self, seq: int) -> None:
        engine = self._engine
        if self._fsync:
            engine.wal.sync(through=seq)
            # The log must say that it was synced, or damage to this record would pass as a crash.
            with engine.lock, engine.errors.guard():
                engine.errors.finish(engine.wal.mark)
        if engine.views.overfull or engine.views.memory > self._scheduler.alarm:
            self._scheduler.relieve()
