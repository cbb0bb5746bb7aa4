"""Creates indexes, and builds them again when too many of their entries are stale.

An entry goes stale when a flush or compaction drops the last version that it stood for. Rather
than make those report each cell, a sample of the entries is checked after the files change.
Stale entries may also crowd under one value, as "pending" does in a queue. So once scans have cost
more than a build would, the entries that they ask for are sampled too.
"""

import threading
from contextlib import suppress
from typing import Final

from lsmkv._engine.catalog import Catalog
from lsmkv._engine.compaction.flush import flush
from lsmkv._engine.index.build import Build
from lsmkv._engine.index.estimate import rows_in, sample
from lsmkv._engine.index.planner import Route
from lsmkv._engine.index.stored import Deriver, NotLocalError
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.state.view import Index, TableView
from lsmkv._engine.storage.batch import Request
from lsmkv._engine.storage.manifest import TableMeta
from lsmkv._engine.system.events import deliver, logger
from lsmkv._errors import ClosedError, CorruptionError, ReadOnlyError, StorageError
from lsmkv._index.entries import rows_of
from lsmkv._index.spans import Span

_SAMPLE: Final = 64
# A build is due when this share of the entries is stale. At a third, each stale entry pays for
# building about two live ones.
_STALE: Final = 1 / 3
_BUILD_COST: Final = 4  # in scans of the whole table
# `close` waits for a build only if the index is small, or very stale. Without the second case, a
# program that is never open for long would never clean a large index.
_CHEAP: Final = 50_000  # entries
_VERY_STALE: Final = 3 / 4


class Indexer:
    """Creates and rebuilds a database's indexes.

    Its lock allows one build at a time, and is taken before the engine's.
    """

    def __init__(self, engine: Engine, catalog: Catalog) -> None:
        self._engine = engine
        self._catalog = catalog
        self._lock = engine.locks.add(threading.RLock())
        self._stopping = False
        self._sampled: dict[int, tuple[TableMeta, TableMeta]] = {}  # by the hidden table's id
        # By the same id: the total cost of the scans that the index could serve, and the span that
        # the last of them asked for.
        self._reads: dict[int, tuple[float, Span]] = {}
        self._asked_about: dict[int, None] = {}  # the tables where that cost is high, by id

    def create(self, slot: TableSlot, name: str, columns: tuple[bytes, ...]) -> None:
        """Create an index.

        Writes add entries from the start, and reads use them once it is built.
        """
        with self._lock:
            self._checkpoint()
            try:
                self._catalog.add_index(slot, name, columns)
                built = False
                while not built:
                    built = self._build(slot, name, "the index is new")
                    # A restored snapshot may bring another index of that name.
                    index = self._engine.table_meta(slot).indexes.get(name)
                    if index is None or index.columns != columns:
                        raise ValueError(f"index {name!r} was dropped while it was being built")
            except BaseException:
                # If this fails too, the next open drops the index.
                with suppress(StorageError, ClosedError, ReadOnlyError):
                    self._catalog.drop_unfinished_indexes()
                raise

    def rebuild(self, slot: TableSlot) -> None:
        """Rebuild a table's indexes after a major compaction, which must leave nothing dead."""
        engine = self._engine
        if not engine.view(slot).indexes:
            return
        with self._lock:
            stores = {index.name: index.store.key for index in engine.view(slot).indexes}
            # With no log, a flush takes every store, and so would flush the table too.
            if engine.settings.durability != "skip_wal":
                flush(engine, "before a major compaction", lambda s: s.key in stores.values())
            for name in stores:
                self._build(slot, name, "asked for")

    def note_read(self, route: Route, cost: float) -> None:
        """Add up what scans cost. A race between threads may lose a note, which is harmless."""
        engine, hidden = self._engine, route.index.table.meta
        table = hidden.id
        cost += self._reads.get(table, (0.0,))[0]
        self._reads[table] = cost, route.spans[-1]
        if cost >= _BUILD_COST and (owner := engine.slots.get(hidden.name.partition("#")[0])):
            self._asked_about[owner.id] = None
        # With no background thread, the read does the work itself. It rebuilds only indexes, since
        # compacting the table could change what a later read of a time range shows.
        if cost >= _BUILD_COST and not (engine.settings.background or engine.errors.refusal):
            if engine.locks.held():
                return
            # The failure is logged and stops the writes, but this read goes on.
            with suppress(StorageError):
                self.compact_due()
            deliver()

    def compact_due(self, closing: bool = False) -> bool:
        """Build the indexes that are due, and say whether there were any."""
        engine = self._engine
        idle = not (closing or engine.views.changed_indexed or self._asked_about)
        if idle or not self._lock.acquire(blocking=False):
            return False
        try:
            live, changed = engine.views.tables, engine.views.changed_indexed
            tables = list(live if closing else {**changed, **self._asked_about})
            for table in tables:
                changed.pop(table, None)
                self._asked_about.pop(table, None)
            names = [live[table].meta.name for table in tables if table in live]
            slots = list(filter(None, map(engine.slots.get, names)))
            if len(self._sampled) + len(self._reads) > 2 * len(live):
                self._sampled = {t: seen for t, seen in self._sampled.items() if t in live}
                self._reads = {t: reads for t, reads in self._reads.copy().items() if t in live}
            del live  # it would pin files through the builds
            self._stopping = self._stopping and not closing
            work = [(slot, name) for slot in slots for name in _index_names(slot)]
            return any([self._rebuild_if_stale(slot, name, closing) for slot, name in work])  # noqa: C419
        except ClosedError:
            return False
        finally:
            self._lock.release()

    def _rebuild_if_stale(self, slot: TableSlot, name: str, closing: bool) -> bool:
        try:
            share = self._stale_share(slot, name, closing)
            reason = f"{share:.0%} of the entries sampled are stale"
            return share >= _STALE and self._build(slot, name, reason, clean_up=True)
        except ClosedError:
            self._sampled.clear()  # it is still due
            raise
        except NotLocalError:  # nothing is wrong: such an index waits for a major compaction
            return False
        except (CorruptionError, StorageError) as error:
            # If this does not raise, only a read has failed, and writes can go on.
            self._engine.errors.check()
            logger.error(
                "index %r of table %r is not being cleaned: %s", name, slot.name, str(error)
            )
            return False

    def _stale_share(self, slot: TableSlot, name: str, closing: bool) -> float:
        """The share of a sample that is stale, or 0 if there is no reason to take one."""
        if (found := self._find(slot, name)) is None:
            return 0
        view, index, point = found
        hidden, files = index.table.meta, index.store.files
        samples = []
        if self._reads.get(hidden.id, (0.0,))[0] >= _BUILD_COST:
            span = self._reads.pop(hidden.id)[1]
            request = Request(index.store.all_cells(point), _SAMPLE, entries=False)
            batches = filter(None, (file.read(span.low, span.high, request) for file in files))
            samples.append([key for batch in batches for key in batch.rows])
        seen = self._sampled.get(hidden.id)
        if files and not (seen and seen[0] is view.meta and seen[1] is hidden):
            self._sampled[hidden.id] = view.meta, hidden
            samples.append(sample(index.store, _SAMPLE))
        needed = Deriver(view, index, point, local_only=True).for_row
        share = 0.0
        for keys in filter(None, samples):
            stale = sum(key not in needed(row) for key, row in zip(keys, rows_of(keys)))
            share = max(share, stale / len(keys))
        return 0 if closing and share < _VERY_STALE and rows_in(index.store) > _CHEAP else share

    def _build(self, slot: TableSlot, name: str, reason: str, clean_up: bool = False) -> bool:
        if (found := self._find(slot, name)) is None:
            return False
        return Build(self._engine, *found, self._checkpoint, clean_up).run(reason)

    def _find(self, slot: TableSlot, name: str) -> tuple[TableView, Index, int] | None:
        with self._engine.lock:
            view, point = slot.view, self._engine.seq
        for index in view.indexes if view else ():
            if view and index.name == name:
                return view, index, point
        return None

    def stop(self) -> None:
        """Abandon the build under way, and wait until it has let go."""
        self._stopping = True
        with self._lock:
            pass

    def _checkpoint(self) -> None:
        if self._stopping:
            raise ClosedError("the database was closed while an index was being built")
        self._engine.errors.check()


def _index_names(slot: TableSlot) -> list[str]:
    view = slot.view
    return [index.name for index in view.indexes if index.ready] if view else []
