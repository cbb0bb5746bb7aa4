"""A bulk load: one batch of any size, which goes to store files and not through the log.

1. Its writes are sorted, and its large values go straight to MOB files of its own.
2. It writes its store files and index files. Other writers go on.
3. With writers kept out, one commit adds the files to the manifest. Until then they are no part
   of the database, and a crash or an error leaves nothing.

It is stamped in step 3, when its files are already written. So their claims say by how much their
timestamps have moved; see `FileMeta.shift`. What step 2 could not foresee is done again in step 3.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from time import sleep
from typing import Any, Final, NamedTuple
from weakref import WeakSet

from msgspec.structs import replace

from lsmkv._engine.bulk.entries import entries_for
from lsmkv._engine.bulk.files import FileWriter
from lsmkv._engine.bulk.sorting import Sorter, Writes, joined
from lsmkv._engine.compaction.flush import flush
from lsmkv._engine.compaction.mob_files import MobFiles
from lsmkv._engine.compaction.split import cut
from lsmkv._engine.index.build import EntrySorter
from lsmkv._engine.mvcc.cells import MobRef, encode
from lsmkv._engine.mvcc.clock import MAX_LEAD
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.state.view import Index, TableView
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.cache import Counters
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.manifest import FileMeta, Manifest, MobMeta
from lsmkv._engine.storage.manifest.edits import ManifestEdit, PutMobs, SetLogs, put_store
from lsmkv._engine.storage.store import Family, StoreKey
from lsmkv._engine.system.events import Event, announce
from lsmkv._engine.system.folder import file_name
from lsmkv._engine.write.committer import Committer
from lsmkv._engine.write.plans import Encoded, Write
from lsmkv._errors import ClosedError
from lsmkv._model import LATEST
from lsmkv._schema import no_such_family

_MAX_MEMORY: Final = 32 << 20  # bytes sorted at once; kept small, since a sort holds the GIL


class Loader:
    def __init__(self, engine: Engine, committer: Committer) -> None:
        self._engine, self._committer = engine, committer
        self._loads: WeakSet[_Load] = WeakSet()
        self._stopping = False

    def load(self, slot: TableSlot, chunks: Iterable[Sequence[Write]]) -> int:
        """Store puts and column deletes, and count them. No lock is held while `chunks` runs."""
        engine = self._engine
        load = _Load(engine, self._committer, slot, self)
        with engine.lock:
            self._loads.add(load)
        try:
            for writes in chunks:
                with load.working():
                    load.add(writes)
            with load.working():
                lead = load.finish() if load.count else 0
        finally:
            load.discard()
        if lead > 1 and engine.settings.clock is None:
            sleep(lead / 1000)  # or load after load would take the engine's time ever further ahead
        return load.count

    def check(self) -> None:
        if self._stopping:
            raise ClosedError("the database was closed during the bulk load, which stored nothing")
        self._engine.errors.check()

    def stop(self) -> None:
        """Abandon the loads under way, and wait until they write no more."""
        self._stopping = True
        with self._engine.lock:
            loads = list(self._loads)
        for load in loads:
            with load.lock:
                pass


class _Entries(NamedTuple):
    """The load's part of an index."""

    files: list[FileMeta]
    point: int  # as of which they were derived
    families: set[int]  # the ids of the table's families at that point


class _Load:
    def __init__(
        self, engine: Engine, committer: Committer, slot: TableSlot, loader: Loader
    ) -> None:
        self._engine, self._committer, self._slot = engine, committer, slot
        self._check = loader.check
        self.lock = threading.RLock()  # held while it uses the folder
        self.count = 0
        self._created: list[str] = []
        self._create = partial(engine.create, self._created)
        self._memory = min(engine.settings.memstore_size // 4, _MAX_MEMORY)
        self._sorter = Sorter(
            engine.folder, self._memory, partial(self._create, "run"), self._check
        )
        self._mobs: dict[bytes, MobFiles] = {}
        self._bytes: Counter[bytes] = Counter()  # that the caller gave, by family
        self._assigned: set[bool] = set()  # whether each write leaves its timestamp to the engine
        self._entries: dict[tuple[bytes, ...], _Entries] = {}  # by the index's name and columns

    @contextmanager
    def working(self) -> Iterator[None]:
        self._check()  # before the lock, which a forked child may find held for good
        with self.lock, self._engine.errors.attempt():
            self._check()
            yield

    def discard(self) -> None:
        """Have the files deleted that did not enter the manifest."""
        engine = self._engine
        engine.obsolete_files.discard(n for n in self._created if n not in engine.references)
        self._created.clear()

    # Step 1

    def add(self, writes: Sequence[Write]) -> None:
        self._sorter.add(joined(map(self._side_by_side, writes)))

    def _side_by_side(self, write: Write) -> Writes:
        count = len(write.rows)
        writes, keys = Writes(write.rows, [write.timestamp] * count), sum(map(len, write.rows))
        for part, values in zip(write.plan.parts, write.values):
            name = part.family.name
            encoded: list[Any] = values
            if write.large:
                encoded = [self._placed(part.family, each) for each in values]
            writes.shapes[name], writes.values[name] = [part.shape] * count, encoded
            names = sum(map(len, part.shape.columns))
            self._bytes[name] += keys + names * count + sum(map(len, encoded))
        self.count += count
        self._assigned.add(write.timestamp is None)
        return writes

    def _placed(self, family: Family, values: Encoded) -> bytes:
        schema = family.schema
        if isinstance(values, bytes):
            return values
        if not schema.is_mob or max(map(len, values)) <= schema.mob_threshold:
            return encode(values)
        if (files := self._mobs.get(family.name)) is None:
            options, now = self._engine.table_meta(self._slot).options, self._engine.clock.now()
            create = partial(self._create, "mob")
            files = self._mobs[family.name] = MobFiles(family, options, create, now)
        return encode([files.append(v) if len(v) > schema.mob_threshold else v for v in values])

    # Step 2

    def _write_files(self, view: TableView, time: int, stepped_back: bool) -> FileWriter:
        self._require_families(view)
        writer = FileWriter(
            view,
            partial(self._create, "hfile"),
            seq=self._engine.seq + 1,
            time=time,
            with_refs=set(self._mobs),
            stepped_back=stepped_back,
        )
        writer.write(self._sorter.sorted(), self._memory // 4)
        return writer

    def _require_families(self, view: TableView) -> None:
        for name in sorted(self._bytes.keys() - view.families.keys()):
            raise no_such_family(view.meta.name, name, view.meta.families)

    def _write_entries(self, view: TableView, point: int) -> None:
        """For each index that lacks them, or whose entries later writes have outdated."""
        families = {family.id for family in view.families.values()}
        for index in view.indexes:
            old = self._entries.get(_key(index))
            if old and (len(index.columns) == 1 or not _is_outdated(old, view, index, families)):
                continue
            keys = entries_for(self._sorter.sorted(), view, index, point, self._read_value)
            sorter = EntrySorter(self._engine, index, point + 1, self._created, self._check)
            self._entries[_key(index)] = _Entries(sorter.sort(keys), point, families)

    def _read_value(self, ref: MobRef) -> bytes:
        return mob.read(self._engine.views.stored(file_name(ref[0], "mob")), ref)

    # Step 3

    def finish(self) -> int:
        """Returns by how many milliseconds it has moved the engine's time."""
        engine, clock = self._engine, self._engine.clock
        mobs = {name: files.finish() for name, files in self._mobs.items()}
        files = None
        # A shift moves all of a file's timestamps alike, so it cannot serve a mixed load.
        if len(self._assigned) == 1 and not clock.stepped_back:
            files = self._write_files(_bare(engine.view(self._slot)), clock.now(), False)
        self._flush()  # now, so that writers will wait for only a few rows
        with engine.lock:
            view, point = engine.view(self._slot), engine.seq
        self._write_entries(view, point)
        del view
        with engine.flush_lock, engine.lock:
            self._flush()  # a store's files are in the order of their writes
            view = engine.view(self._slot)
            self._require_families(view)
            self._write_entries(view, engine.seq)
            time = self._time(view)
            if files is None or clock.stepped_back or _versioning(files.view) != _versioning(view):
                files = self._write_files(view, time, clock.stepped_back)
            shift, before = time - files.time if True in self._assigned else 0, clock.time
            if True in self._assigned:  # first, so that the commit records the clock's high water
                self._move_clock(view, time, files.clock.high_water + shift)
            self._commit(view, files, shift, [m for each in mobs.values() for m in each.values()])
            return clock.time - before

    def _flush(self) -> None:
        engine = self._engine
        families = engine.view(self._slot).family_ids()
        unlogged = engine.settings.durability == "skip_wal"
        flush(engine, "before a bulk load", lambda s: unlogged or s.family.id in families)

    def _time(self, view: TableView) -> int:
        """The load's timestamp: none assigned in the table is later, or, with versions, equal."""
        clock, step = self._engine.clock, any(f.versioned for f in view.families.values())
        now = clock.stamp() >> 1
        ahead = (last[0] for (table, _), last in clock.recent.items() if table == view.meta.id)
        return max(now, max(ahead, default=-1) + step)

    def _move_clock(self, view: TableView, time: int, highest: int) -> None:
        """So that later writes follow the load, though the clock has no record of its rows."""
        clock, step = self._engine.clock, any(f.versioned for f in view.families.values())
        clock.assign(highest)
        clock.move_past(min(highest, time + MAX_LEAD) + step - 1)

    def _commit(self, view: TableView, files: FileWriter, shift: int, mobs: list[MobMeta]) -> None:
        engine, first = self._engine, self._engine.seq + 1
        claims: defaultdict[StoreKey, list[FileMeta]] = defaultdict(list)
        for name, layer, file in files.written:
            for start, claim in self._by_region(view, _moved(file, first + layer, shift)):
                claims[view.families[name].id, start].append(claim)
        for index in view.indexes:
            for file in self._entries[_key(index)].files:
                claims[index.store.key].append(_moved(file, first, 0))
        self._committer.skip(files.layers)
        engine.sync()  # it must not outlast any earlier write

        def change(manifest: Manifest) -> list[ManifestEdit]:
            edits: list[ManifestEdit] = [PutMobs(view.meta.name, tuple(mobs))] if mobs else []
            for (family, start), new in claims.items():
                table = manifest.tables[engine.views.routes[family][0].meta.name]
                old = table.store(start, family)
                store = replace(old, files=(*old.files, *new), flushed=engine.seq)
                edits.append(put_store(table, start, family, store))
            if not engine.views.memory:
                edits.append(SetLogs(manifest.logs, engine.seq))
            return edits

        engine.commit(change)
        self.discard()  # before a compaction can take the others out of the manifest
        self._report(view, files)

    def _by_region(self, view: TableView, file: FileMeta) -> Iterator[tuple[bytes, FileMeta]]:
        """A region may have been split since the file was written."""
        rest: FileMeta | None = file
        while rest:
            region = view.region_of(rest.low)
            whole = HFile(self._engine.views.stored(file.name), rest, Counters())
            below, rest = cut(whole, region.stop) if region.stop else (rest, None)
            assert below
            yield region.start, below

    def _report(self, view: TableView, files: FileWriter) -> None:
        for name, size in self._bytes.items():
            counters = view.families[name].counters
            large = self._mobs[name].size if name in self._mobs else 0
            counters.user_bytes += size + large
            counters.mob_bytes += large
        for name, _, file in files.written:
            view.families[name].counters.flush_bytes += file.size
            region = view.region_of(file.low)
            announce(
                Event(
                    kind="flush",
                    reason="a bulk load",
                    table=view.meta.name,
                    family=name.decode(),
                    start=region.start,
                    stop=region.stop,
                    outputs=(file.number,),
                    size=file.size,
                )
            )


def _key(index: Index) -> tuple[bytes, ...]:
    return index.name.encode(), *index.columns


def _is_outdated(entries: _Entries, view: TableView, index: Index, families: set[int]) -> bool:
    """For a view with no unflushed write."""
    stores = (region.stores[at] for region in view.regions for at in index.positions)
    return families != entries.families or any(s.meta.flushed > entries.point for s in stores)


def _versioning(view: TableView) -> dict[bytes, object]:
    """The options that bear on how a row's repeated writes are stored."""
    return {n: (f.versioned, f.schema.keep_deleted_cells) for n, f in view.families.items()}


def _bare(view: TableView) -> TableView:
    """Its families and regions, with nothing that would pin a file or a MemStore."""
    regions = [replace(region, stores=()) for region in view.regions]
    return replace(view, regions=regions, mobs={}, indexes=())


def _moved(file: FileMeta, seq: int, shift: int) -> FileMeta:
    return replace(
        file,
        seq=seq,
        shift=shift,
        oldest=file.oldest + shift,
        newest=file.newest + shift,
        oldest_put=file.oldest_put + shift * (file.oldest_put < LATEST),
        created=file.created + shift,
        expires=file.expires and min(file.expires + shift, LATEST),
    )
