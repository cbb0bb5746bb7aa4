"""Decides what upkeep is due, and does it. `scheduler` decides on which thread."""

import heapq
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Final, TypeVar

from lsmkv._engine.cold.mover import Mover
from lsmkv._engine.compaction import mob_gc, policy
from lsmkv._engine.compaction.compactor import Compactor
from lsmkv._engine.compaction.flush import flush
from lsmkv._engine.compaction.policy import Compaction
from lsmkv._engine.compaction.split import middle_row, split
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.memstore import MemStore
from lsmkv._engine.storage.store import Store, StoreKey
from lsmkv._engine.system.events import logger
from lsmkv._errors import CorruptionError
from lsmkv._model import LATEST

T = TypeVar("T")

_QUIET: Final = 2.0  # seconds without a write before a table's MOB space is looked into
_DEFERRAL: Final = 2.0  # seconds after a stall for which minor compactions wait
_CHEAP: Final = 4 << 20  # bytes of compaction that closing may wait for


@dataclass
class _Watch:
    """Notices when a table's writes have stopped."""

    writes: int = -1
    due: float = 0.0  # the earliest time for the next look
    looked: bool = False  # since the last write


class Maintenance:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.compactor = Compactor(engine)
        # Flushing starts here, so that writers have room while it runs.
        self.flush_at = engine.settings.memstore_size * 3 // 4
        self.cold = Mover(engine)
        # Upkeep that higher layers add. Each says whether it did anything.
        self.tasks: list[Callable[[], bool]] = [self.cold.task]
        self._quiet: dict[int, _Watch] = {}  # by table id
        self._deferred_until = 0.0
        # A round looks only at what has changed, and at the stores whose time has come.
        self._timers: list[tuple[int, StoreKey]] = []  # a heap
        self._timer_of: dict[StoreKey, int] = {}  # the entries there that still count
        self.look_at_reads = False

    def defer_compactions(self) -> None:
        """Writers are outrunning the flushes, and a compaction would share the GIL with both.

        So until that is over, files pile up to the blocking count. They are then merged ten at a
        time and not three, which also rewrites each row less often. A store that is being read does
        not wait: there each further file costs more than the compaction would.
        """
        self._deferred_until = time.monotonic() + _DEFERRAL

    # Flushes

    def flush_due(self, note: Callable[[MemStore], None] = lambda _: None) -> bool:
        """One flush, if any is due. `note` is told of its MemStores first."""
        self._engine.views.overfull = False
        reason, keys = self._choose_flush()
        for key in keys:
            # Back-pressure: while this runs the MemStores fill, and then the writers wait.
            self._try(key, self._unblock)
        if keys:
            self._note_memstores(keys, note)
            self._flush(reason, keys)
        return bool(keys)

    def _note_memstores(self, keys: Collection[StoreKey], note: Callable[[MemStore], None]) -> None:
        for _, store in filter(None, map(self._engine.views.find, keys)):
            for memstore in store.memstores:
                note(memstore)

    def _flush(self, reason: str, keys: Collection[StoreKey]) -> None:
        wanted = set(keys)
        flush(self._engine, reason, lambda store: store.key in wanted)

    def _choose_flush(self) -> tuple[str, Collection[StoreKey]]:
        engine = self._engine
        budget, memory = engine.settings.memstore_size, engine.views.memory
        dirty = engine.views.dirty_stores()
        if memory > self.flush_at:
            largest = set()
            for _, store in sorted(dirty, key=lambda pair: -pair[1].memory):
                largest.add(store.key)
                memory -= store.memory
                if memory <= budget // 2:
                    break
            return "the MemStores are near memstore_size", sorted(largest)
        if full := [
            store.key
            for view, store in dirty
            if store.memory + store.memstore.mob_bytes > view.flushsize
        ]:
            return "the MemStore is over memstore_flushsize", full
        logs = list(engine.wal.sealed.values())
        if len(logs) > 32 or sum(size for _, size in logs) > 2 * budget:
            last = logs[len(logs) // 2][0]
            old = [s.key for _, s in dirty if s.memstores[-1].first_seq <= last]
            return "it holds back old logs", old
        return "", ()

    def _unblock(self, store: Store, skip: int) -> Compaction | None:
        blocked = len(store.files) - skip >= policy.BLOCKING_FILES
        return policy.minor(store.meta, skip) if blocked and self._may_compact(store) else None

    def _may_compact(self, store: Store) -> bool:
        found = self._engine.views.find(store.key)
        return found is not None and _is_automatic(found[0])

    # Compactions, splits and MOB space

    def compact_due(self) -> bool:
        """One round. True if it did anything, since more may then be due."""
        views, worked = self._engine.views, False
        if self.look_at_reads:
            self.look_at_reads = False
            for slot in list(self._engine.slots.values()):
                if slot.view is not None and _is_automatic(slot.view):
                    worked |= self._compact_for_reads(slot)
        now = self._engine.clock.now()
        self._ring_timers(now)
        worked |= self._each(views.changed_stores, partial(self._compact_store, now))
        worked |= self._each(views.changed_mobs, self._collect_table)
        for task in self.tasks:
            worked |= task()
        self._engine.sweep()
        return worked

    def _each(self, changed: dict[T, None], work: Callable[[T], bool]) -> bool:
        """Work that fails goes to the back, so that it keeps no other from being done."""
        worked = False
        for item in list(changed):
            changed.pop(item, None)
            try:
                worked |= work(item)
            except BaseException:
                changed[item] = None
                raise
        return worked

    def _compact_store(self, now: int, key: StoreKey) -> bool:
        worked = self._try(key, partial(self._due, now)) or self._split_if_large(key)
        if worked:
            self._engine.sweep()
        return worked

    def _collect_table(self, table: int) -> bool:
        engine = self._engine
        name = view.meta.name if (view := engine.views.tables.get(table)) else ""
        del view  # it would pin the files that are about to go
        return name in engine.slots and self._collect_mobs(engine.slots[name], LATEST)

    def _due(self, now: int, store: Store, skip: int) -> Compaction | None:
        """It runs under the compactor's lock, which also guards the timers."""
        if not store.files or not self._may_compact(store):
            return None
        self._set_timer(store.key, policy.next_look(store.meta, store.family.schema, now))
        whole = None if skip else policy.whole(store.meta, store.family.schema, now)
        waits = (
            whole is None and time.monotonic() < self._deferred_until and not store.is_being_read
        )
        if skip or waits:
            self._engine.views.changed_stores[store.key] = None
        return None if waits else whole or policy.minor(store.meta, skip)

    def _set_timer(self, key: StoreKey, when: int | None) -> None:
        if when is not None and self._timer_of.get(key) != when:
            self._timer_of[key] = when
            heapq.heappush(self._timers, (when, key))
            if len(self._timers) > 2 * len(self._timer_of):
                self._timers = sorted((at, each) for each, at in self._timer_of.items())

    def _ring_timers(self, now: int) -> None:
        with self.compactor.lock:
            while self._timers and self._timers[0][0] <= now:
                when, key = heapq.heappop(self._timers)
                if self._timer_of.get(key) == when:
                    del self._timer_of[key]
                    self._engine.views.changed_stores[key] = None

    def _split_if_large(self, key: StoreKey) -> bool:
        if self._split_point(key) is None:
            return False
        with self._engine.flush_lock:  # nothing else reshapes the table now, so ask again
            if (at := self._split_point(key)) is None:
                return True
            slot = self._engine.slots[self._engine.views.routes[key[0]][0].meta.name]
            with _damage_logged():
                split(self._engine, slot, at, "a store is over max_filesize")
                return True
        return False

    def _split_point(self, key: StoreKey) -> bytes | None:
        if found := self._engine.views.find(key):
            view, store = found
            if store.file_size > view.meta.options.max_filesize:
                with _damage_logged():
                    return middle_row(view.region_of(store.start))
        return None

    def _compact_for_reads(self, slot: TableSlot) -> bool:
        due: dict[str, list[StoreKey]] = {}
        for key, reason in _reasons(slot):
            due.setdefault(reason, []).append(key)
        return any([self._compact_wholly(keys, reason) for reason, keys in due.items()])  # noqa: C419

    def _compact_wholly(self, keys: list[StoreKey], reason: str, always: bool = True) -> bool:
        def choose(store: Store, skip: int) -> Compaction | None:
            store.read_cost.clear()
            wanted = not skip and (always or policy.may_hold_garbage(store.meta))
            return Compaction(store.meta.files, reason) if wanted else None

        if keys:
            self._flush(reason, keys)
        return any([self._try(key, choose) for key in keys])  # noqa: C419 (all must run)

    def _collect_mobs(self, slot: TableSlot, max_bytes: int) -> bool:
        if slot.view is None or not slot.view.mobs:
            return False
        sparse = mob_gc.sparse_files(self._engine, slot)
        worked = False
        if sparse and (view := slot.view) and _is_automatic(view):
            sparse = mob_gc.cheapest(view, sparse, max_bytes)
            del view  # it would pin the files that are about to go
            for key in _keys(slot):
                worked |= self._try(key, partial(_evacuation, sparse))
        mob_gc.drop_dead_files(self._engine, slot)
        return worked

    def compact_idle_tables(self) -> None:
        """When writes stop, deletes that could free MOB space may still sit in a MemStore."""
        started = time.monotonic()
        slots = list(self._engine.slots.values())
        self._quiet = {slot.id: self._quiet.get(slot.id) or _Watch() for slot in slots}
        for slot in slots:
            watch, writes = self._quiet[slot.id], _write_count(slot)
            if writes != watch.writes:
                watch.writes, watch.looked = writes, False
                watch.due = max(watch.due, started + _QUIET)
            elif not watch.looked and watch.due <= started:
                keys = _keys(slot, _has_mobs) if slot.view and _is_automatic(slot.view) else []
                self._compact_wholly(keys, "writes have stopped, so MOB values may be dead", False)
                # So that these looks take at most 5% of the time.
                watch.looked, watch.due = True, started + 20 * (time.monotonic() - started)

    def compact_before_closing(self) -> None:
        """A program that is never open for long must not pile up files either."""
        now, self._deferred_until = self._engine.clock.now(), 0.0

        def choose(store: Store, skip: int) -> Compaction | None:
            choice = self._due(now, store, skip)
            cheap = choice and sum(file.claimed_size for file in choice.files) <= _CHEAP
            return choice if cheap else self._unblock(store, skip)

        for slot in list(self._engine.slots.values()):
            for key in _keys(slot):
                self._try(key, choose)
            self._collect_mobs(slot, _CHEAP)

    def _try(self, key: StoreKey, choose: Callable[[Store, int], Compaction | None]) -> bool:
        with _damage_logged():
            return self.compactor.compact(key, choose)
        return False

    # On request

    def compact(self, slot: TableSlot) -> None:
        for key in _keys(slot):
            while self.compactor.compact(key, lambda s, _: policy.minor(s.meta), wait=True):
                pass

    def compact_major(self, slot: TableSlot) -> None:
        engine = self._engine
        # HBase leaves the MemStore out, and with explicit timestamps that shows in the answers.
        # With none it cannot, and the deletes that free MOB values may be there.
        keys = _keys(slot, lambda store: _has_mobs(store) and _all_assigned(store))
        self._flush("before a major compaction", keys)
        self._each_store(slot, lambda s, _: Compaction(s.meta.files, "asked for", major=True))
        if sparse := mob_gc.sparse_files(engine, slot, any_garbage=True):
            self._each_store(slot, partial(_evacuation, sparse))
        mob_gc.drop_dead_files(engine, slot)

    def _each_store(
        self, slot: TableSlot, choose: Callable[[Store, int], Compaction | None]
    ) -> None:
        """Also the stores that a split makes meanwhile."""
        done: set[tuple[StoreKey, bytes]] = set()
        while todo := sorted(_ranges(self._engine.view(slot)) - done):
            for key, _ in todo:
                self.compactor.compact(key, choose, wait=True)
                self._engine.sweep()
            done.update(todo)


def _keys(slot: TableSlot, wanted: Callable[[Store], bool] = lambda _: True) -> list[StoreKey]:
    """Keys, not stores: holding a store would pin its files through all the work that follows."""
    view = slot.view
    return [] if view is None else [store.key for store in view.stores() if wanted(store)]


def _reasons(slot: TableSlot) -> list[tuple[StoreKey, str]]:
    stores = view.stores() if (view := slot.view) else ()
    return [(store.key, reason) for store in stores if (reason := store.why_compact())]


def _ranges(view: TableView) -> set[tuple[StoreKey, bytes]]:
    return {(store.key, region.stop) for region in view.regions for store in region.stores}


def _write_count(slot: TableSlot) -> int:
    view = slot.view
    return sum(region.load.writes for region in view.regions) if view and view.mobs else 0


def _is_automatic(view: TableView) -> bool:
    return view.meta.options.compaction_enabled


def _has_mobs(store: Store) -> bool:
    return policy.is_mostly_mob(store.meta) or any(m.mob_ends for m in store.memstores)


def _all_assigned(store: Store) -> bool:
    return all(memstore.all_assigned() for memstore in store.memstores)


def _evacuation(sparse: set[int], store: Store, skip: int) -> Compaction | None:
    return None if skip else policy.evacuation(store.meta, sparse)


@contextmanager
def _damage_logged() -> Iterator[None]:
    """Damage in an old file is no reason to refuse new writes. Reads of it still raise."""
    try:
        yield
    except CorruptionError as error:
        logger.error("maintenance is leaving damaged files alone: %s", str(error))
