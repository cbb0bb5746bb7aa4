"""Flushing: MemStores become store files, and logs that nothing needs any more are dropped."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from lsmkv._engine.compaction.rewrite import Output, Rewriter
from lsmkv._engine.mvcc.retention import Rewrite
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.manifest import Manifest, MobMeta, StoreMeta
from lsmkv._engine.storage.manifest.edits import ManifestEdit, PutMobs, SetLogs, put_store
from lsmkv._engine.storage.memstore import MemStore
from lsmkv._engine.storage.store import Store, StoreKey
from lsmkv._engine.system.events import Event, announce
from lsmkv._engine.system.folder import HEADER_SIZE, file_name


class _Frozen(NamedTuple):
    view: TableView
    store: Store
    memstores: list[MemStore]


class Omission(NamedTuple):
    """Rows that some stores of a table are to lose in the flush's own commit."""

    table: str
    stores: set[StoreKey]
    low: bytes
    high: bytes
    from_files: Callable[[StoreMeta], StoreMeta]

    def keeps(self, row: bytes) -> bool:
        return row < self.low or b"" < self.high <= row


def flush(
    engine: Engine,
    reason: str,
    wanted: Callable[[Store], bool] = lambda _: True,
    omission: Omission | None = None,
) -> None:
    """Flush the wanted stores, all in one change to the manifest."""
    _flush(engine, reason, wanted, omission, always=omission is not None)


def release_logs(engine: Engine) -> None:
    """After MemStores were thrown away: their records are dead, and no flush may come for long."""
    log, worthwhile = engine.wal.current, min(engine.settings.memstore_size // 4, 1 << 20)
    if not engine.views.memory:  # all of the log can go
        worthwhile = min(worthwhile, 16 << 10)
    if log and (engine.wal.sealed or log.size > worthwhile):
        _flush(engine, "", lambda _: False, None, always=True)


def start_log(engine: Engine) -> None:
    """With every write flushed. The old logs go first, since the disk may be full of them."""
    with engine.errors.guard():
        engine.wal.retire()
        if old := engine.manifest.logs:
            engine.edit(SetLogs((), engine.seq))
            engine.wal.forget(set(old))
            engine.sweep()
    if engine.settings.durability != "skip_wal":
        roll_log(engine)


def _flush(
    engine: Engine,
    reason: str,
    wanted: Callable[[Store], bool],
    omission: Omission | None,
    *,
    always: bool,
) -> None:
    with engine.flush_lock, engine.errors.guard():
        with engine.lock:  # or another thread could be halfway through replacing the views
            dirty = [store for _, store in engine.views.dirty_stores()]
        if not (always or any(map(wanted, dirty))):
            return
        # With no log to replay, part of a batch must never be stored without the rest.
        everything = engine.settings.durability == "skip_wal"
        log = engine.wal.current
        if log and (log.size > engine.settings.memstore_size // 4 or all(map(wanted, dirty))):
            roll_log(engine)

        with engine.lock:
            seq = flushed = engine.seq
            frozen = []
            for view, store in engine.views.dirty_stores():
                memstores = [memstore for memstore in store.memstores if memstore.rows]
                if memstores and (everything or wanted(store)):
                    frozen.append(_Frozen(view, store, memstores))
                elif memstores:
                    flushed = min(flushed, memstores[-1].first_seq - 1)
            engine.freeze(each.store for each in frozen)

        if flushed == seq:  # the files will hold every write, so the log need not
            engine.wal.sync_values()
        else:  # or a power cut could keep this store's part of a batch and lose another's
            engine.sync()
        with engine.new_files() as created:
            outputs = [_write(engine, _kept(each, omission), seq, created) for each in frozen]
            spent = {log for log, (last, _) in engine.wal.sealed.items() if last <= flushed}
            if current := engine.wal.current:  # a roll that failed may have left a log unused
                spent |= {*engine.manifest.logs} - {*engine.wal.sealed, current.number}

            def change(manifest: Manifest) -> list[ManifestEdit]:
                edits = _store_edits(manifest, frozen, outputs, seq, omission)
                logs = tuple(log for log in manifest.logs if log not in spent)
                return [*edits, *_mob_edits(manifest, frozen, outputs), SetLogs(logs, flushed)]

            for each, output in zip(frozen, outputs):
                _count(each, output)  # first, so that the manifest takes the counts along
            engine.commit(change)
        engine.wal.forget(spent)
        if engine.wal.sealed:  # the next write asks whether a store holds back too many
            engine.views.overfull = True
        for each, output in zip(frozen, outputs):
            _announce(each, output, reason)


def roll_log(engine: Engine) -> None:
    """Start a new log. Writers wait only for the switch, not for the syncs."""
    if engine.wal.current is not None and engine.wal.current.size == HEADER_SIZE:
        return
    number = engine.allocate()
    with engine.new_files() as created:
        created.append(file_name(number, "log"))
        log = engine.wal.prepare(number)
        engine.commit(lambda manifest: [SetLogs((*manifest.logs, number), manifest.flushed)])
    with engine.lock:
        engine.errors.finish(lambda: engine.wal.switch(log))


def _kept(frozen: _Frozen, omission: Omission | None) -> _Frozen:
    if omission is None or frozen.store.key not in omission.stores:
        return frozen
    return frozen._replace(
        memstores=[MemStore().gather([m], omission.keeps) for m in frozen.memstores]
    )


def _write(engine: Engine, frozen: _Frozen, seq: int, created: list[str]) -> Output:
    view, store, memstores = frozen
    rules = Rewrite(engine.clock.now(), all_files=False)
    has_refs = any(memstore.mob_ends for memstore in memstores)
    rewriter = Rewriter(engine, view, store.family, rules, created, has_refs=has_refs)
    return rewriter.write([memstore.batches(rewriter.window) for memstore in memstores], seq)


def _store_edits(
    manifest: Manifest,
    frozen: list[_Frozen],
    outputs: list[Output],
    seq: int,
    omission: Omission | None,
) -> list[ManifestEdit]:
    stores: dict[tuple[str, StoreKey], StoreMeta] = {}
    if omission:
        for family, start in sorted(omission.stores):
            old = manifest.tables[omission.table].store(start, family)
            if (new := omission.from_files(old)) is not old:
                stores[omission.table, (family, start)] = new
    for (view, store, _), output in zip(frozen, outputs):
        name = view.meta.name
        old = stores.get((name, store.key)) or manifest.tables[name].store(
            store.start, store.family.id
        )
        new = replace(old, flushed=seq)
        if file := output.file:
            typical = (3 * old.typical_flush + file.size) // 4 if old.typical_flush else file.size
            new = replace(new, files=(*old.files, file), typical_flush=typical)
        stores[name, store.key] = new
    return [
        put_store(manifest.tables[name], start, family, new)
        for (name, (family, start)), new in stores.items()
    ]


def _mob_edits(manifest: Manifest, frozen: list[_Frozen], outputs: list[Output]) -> list[PutMobs]:
    """The new MOB files, and the new sizes of those that the flushed cells refer to."""
    tables: dict[str, dict[int, MobMeta]] = {}
    for (view, _, memstores), output in zip(frozen, outputs):
        listed, mobs = manifest.tables[view.meta.name].mobs, tables.setdefault(view.meta.name, {})
        mobs.update(output.mobs)
        for number, end in (each for memstore in memstores for each in memstore.mob_ends.items()):
            if end > mobs.get(number, listed[number]).size:
                mobs[number] = replace(listed[number], size=end)
    return [PutMobs(name, tuple(mobs.values())) for name, mobs in tables.items() if mobs]


def _count(frozen: _Frozen, output: Output) -> None:
    _, store, memstores = frozen
    counters = store.family.counters
    counters.flushes += 1
    counters.flush_bytes += output.size
    counters.user_bytes += sum(memstore.payload + memstore.mob_bytes for memstore in memstores)


def _announce(frozen: _Frozen, output: Output, reason: str) -> None:
    view, store, _ = frozen
    announce(
        Event(
            kind="flush",
            reason=reason,
            table=view.meta.name,
            family=store.family.name.decode(),
            start=store.start,
            stop=view.region_of(store.start).stop,
            outputs=output.numbers,
            size=output.size,
        )
    )
