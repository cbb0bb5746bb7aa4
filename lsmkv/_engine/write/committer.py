"""The write path. Under the write lock, a batch goes through these steps in this order:

1. Large values are appended to MOB files.
2. The batch is appended to the log, as one record.
3. Its cells are added to the MemStores, where readers ignore them.
4. The read point moves past it, and they all appear at once.

Only then, with the lock released, does the writer wait for an fsync or for room.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from operator import itemgetter

from lsmkv._api.transaction import Writes
from lsmkv._arguments import family_of
from lsmkv._engine.background.scheduler import Scheduler
from lsmkv._engine.index.writes import index_edits
from lsmkv._engine.mvcc.cells import PUT, decode_row
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.storage.wal import Edit
from lsmkv._engine.system.locks import ReentryError, owner_test
from lsmkv._engine.write import prefetch
from lsmkv._engine.write.edits import EditBuilder
from lsmkv._engine.write.mob_writer import make_room
from lsmkv._engine.write.put_layout import Layout
from lsmkv._model import Cell, Check, Mutation


class Committer:
    def __init__(self, engine: Engine, scheduler: Scheduler) -> None:
        self._engine = engine
        self._scheduler = scheduler
        self._fsync = engine.settings.durability == "fsync_wal"
        # A write that finds its own thread holding one of these has interrupted another call.
        locks = engine.lock, engine.wal.sync_lock, engine.manifest_lock
        self._writing, self._syncing, self._committing = map(owner_test, locks)

    def _admit(self) -> None:
        """Before the write lock is taken."""
        if self._writing() or self._syncing() or self._committing():
            raise ReentryError
        if self._scheduler.flush_failed:
            self._scheduler.require_room()

    def _make_room(self, slot: TableSlot, mutations: Sequence[Mutation]) -> None:
        families = self._engine.view(slot).families
        for family in families.values():
            if family.schema.is_mob:
                cells = (cell for mutation in mutations for cell in mutation.cells.items())
                for column, value in cells:
                    large = len(value) > family.schema.mob_threshold
                    if large and family_of(column) == family.name:
                        make_room(self._engine, slot, family, len(value))

    def write(self, slot: TableSlot, mutations: Sequence[Mutation], check: Check | None) -> bool:
        """The general case."""
        engine = self._engine
        self._admit()
        self._make_room(slot, mutations)
        _held = check and prefetch.for_check(engine, slot, check)
        with engine.lock:
            edits, passed = self._builder(slot).for_mutations(mutations, check)
            seq = self._commit(edits)
        self._settle(seq)
        return passed

    def write_tables(self, writes: Writes) -> None:
        for name, mutations in writes:
            self._make_room(self._engine.slot(name), mutations)
        with self.exclusive() as commit:
            commit(writes)

    @contextmanager
    def exclusive(self) -> Iterator[Callable[[Writes], None]]:
        """Keeps other writers out, and gives a function that commits."""
        engine = self._engine
        engine.errors.check()
        self._admit()

        def commit(writes: Writes) -> None:
            by_table: dict[TableSlot, list[Mutation]] = {}
            for name, mutations in writes:
                by_table.setdefault(engine.slot(name), []).extend(mutations)
            edits = [self._builder(s).for_mutations(m, None)[0] for s, m in by_table.items()]
            self._commit([edit for some in edits for edit in some])

        with engine.lock:
            yield commit
        self._settle(engine.seq)

    def update(
        self, slot: TableSlot, row: bytes, changes: Mapping[bytes, int | bytes], ttl: int | None
    ) -> list[Cell]:
        self._admit()
        _held = prefetch.for_columns(self._engine, slot, row, changes)
        with self._engine.lock:
            edits, cells = self._builder(slot).for_update(row, changes, ttl)
            seq = self._commit(edits)
        self._settle(seq)
        return cells

    def put_rows(
        self,
        slot: TableSlot,
        layout: Layout,
        rows: Sequence[bytes],
        encoded: Sequence[bytes],
        timestamp: int | None,
        ttl: int,
    ) -> bool:
        """`write` for rows that share a layout. False, with nothing done, if it is out of date."""
        engine, family = self._engine, layout.family
        self._admit()
        with engine.lock:
            if not self._is_current(slot, layout):
                return False
            edits: list[Edit]
            stamp = engine.clock.stamp() if timestamp is None else timestamp * 2
            if timestamp is None and (family.versioned or engine.clock.recent):
                stamps = [self._stamp_row(stamp, slot, layout, row) for row in rows]
                edits = []
                for stamp, same in groupby(zip(stamps, rows, encoded), key=itemgetter(0)):
                    _, some_rows, their_cells = zip(*same)
                    edits.append((family.id, PUT, stamp, ttl, False, some_rows, their_cells))
            else:
                edits = [(family.id, PUT, stamp, ttl, False, rows, encoded)]
            if layout.indexed:
                edits += index_edits(engine.view(slot), list(zip(rows, map(decode_row, encoded))))
            seq = self._commit(edits)
        self._settle(seq)
        return True

    def put_row(
        self, slot: TableSlot, layout: Layout, row: bytes, encoded: bytes, timestamp: int | None
    ) -> bool:
        """`put_rows` for one row, with `_commit` and `Views.apply` written out."""
        engine, family = self._engine, layout.family
        if self._writing() or self._syncing() or self._committing() or self._scheduler.flush_failed:
            self._admit()
        with engine.lock:
            view = slot.view
            if (
                view is None
                or engine.errors.refusal
                or view.families.get(family.name) is not family
            ):
                return False
            if timestamp is None:
                stamp = engine.clock.stamp()
                if family.versioned or engine.clock.recent:
                    stamp = self._stamp_row(stamp, slot, layout, row)
            else:
                stamp = timestamp * 2
            region = view.regions[bisect_right(view.splits, row)]
            memstore = region.stores[family.position].memstore
            views = engine.views
            seq = engine.seq + 1
            edits = ((family.id, PUT, stamp, 0, False, (row,), (encoded,)),)
            try:
                engine.wal.append(seq, seq, edits)
                views.memory += memstore.add(row, encoded, PUT, stamp, 0, seq)
                engine.seq = seq
            except BaseException as error:
                engine.errors.resume(partial(self._log_and_apply, seq, seq, edits), error)
                raise
            region.load.writes += 1
        if memstore.size > view.flushsize:
            views.overfull = True
        if views.memory > self._scheduler.alarm or views.overfull or self._fsync:
            del view, region, memstore  # they would pin files through an inline compaction
            self._settle(seq)
        return True

    def _builder(self, slot: TableSlot) -> EditBuilder:
        view = self._engine.view(slot)
        self._engine.errors.check()
        return EditBuilder(self._engine, slot, view)

    def _is_current(self, slot: TableSlot, layout: Layout) -> bool:
        view, family = self._engine.view(slot), layout.family
        self._engine.errors.check()
        return view.families.get(family.name) is family

    def _stamp_row(self, base: int, slot: TableSlot, layout: Layout, row: bytes) -> int:
        versioned = layout.columns if layout.family.versioned else ()
        return self._engine.clock.stamp_row(base, slot.id, row, versioned)

    def _commit(self, edits: Sequence[Edit]) -> int:
        engine = self._engine
        first = engine.seq + 1
        last = engine.seq + sum([len(edit[5]) for edit in edits])
        if edits:
            engine.errors.finish(partial(self._log_and_apply, first, last, edits))
        return last

    def _log_and_apply(self, first: int, last: int, edits: Sequence[Edit]) -> None:
        """Safe to repeat, so Ctrl-C cannot leave a batch logged and only half applied."""
        engine = self._engine
        if engine.wal.appended < last:
            engine.wal.append(first, last, edits)
        engine.views.apply(first, edits)
        engine.seq = last

    def _settle(self, seq: int) -> None:
        engine = self._engine
        if self._fsync:
            engine.wal.sync(through=seq)
        if engine.views.overfull or engine.views.memory > self._scheduler.alarm:
            self._scheduler.relieve()
