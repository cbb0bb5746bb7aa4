"""Copies all that is readable of a damaged database to a new folder. The original is only read.

Intact files are copied as they are, so snapshots still share them. A store file that is damaged,
or that refers to a damaged MOB file, is rewritten without what is lost. Every intact log record
goes into one new log, even those after a gap, where recovery would stop.

What is lost may have been hiding something: a marker hides deleted cells, and a put older ones.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from lsmkv._arguments import show
from lsmkv._engine.catalog import Catalog
from lsmkv._engine.index.upkeep import Indexer
from lsmkv._engine.mvcc.cells import decode_tuple, encode, shape_of
from lsmkv._engine.recovery import recovery
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.settings import Settings
from lsmkv._engine.state.views import Views
from lsmkv._engine.storage import manifest as manifests
from lsmkv._engine.storage.cache import BlockCache
from lsmkv._engine.storage.cold_object import whole
from lsmkv._engine.storage.manifest import (
    FileMeta,
    Manifest,
    MobMeta,
    RegionMeta,
    SnapshotMeta,
    StoreMeta,
    TableMeta,
    is_hidden,
)
from lsmkv._engine.storage.wal import Edit, LogRecord, Shapes, WriteAheadLog, read_records
from lsmkv._engine.system.error_handler import ErrorHandler
from lsmkv._engine.system.folder import HEADER_SIZE, Folder, file_name, parse_name
from lsmkv._engine.tools.backup import UNFINISHED, copy_file, destination
from lsmkv._engine.tools.check import Checker
from lsmkv._engine.tools.check.blocks import UNREADABLE, ExaminedFolder, finding
from lsmkv._engine.tools.check.rules import malformed
from lsmkv._engine.tools.repair.basis import TOP, Basis, find_manifest
from lsmkv._engine.tools.repair.files import Gap, MobMover, Salvager
from lsmkv._engine.tools.repair.scan import ForgivingFolder
from lsmkv._errors import CorruptionError


class Loss(NamedTuple):
    """Rows with `start <= row < stop` may have lost cells. An empty `stop` is open."""

    table: str  # empty for lost log records, which may have been for any table
    family: str
    start: bytes
    stop: bytes
    cause: str
    may_resurface: bool  # deleted or older data may show again in those rows
    snapshot: str = ""


class RepairReport(NamedTuple):
    losses: list[Loss]
    warnings: list[str]


def repair(source: Folder, path: str) -> RepairReport:
    source = ExaminedFolder(source.fs, source.path)
    with destination(source, path) as target:
        basis = find_manifest(source)
        report = _Repair(source, target, basis).run()
        _rebuild_indexes(target, basis.manifest)
    return report


def _rebuild_indexes(target: Folder, manifest: Manifest) -> None:
    """An index is never salvaged, since one that lacks an entry gives wrong answers."""
    wanted = [
        (table.name, name, index.columns)
        for table in manifest.tables.values()
        for name, index in table.indexes.items()
        if index.ready
    ]
    if not wanted:
        return
    # A bare engine has no upkeep, which would compact the copy and send its files to cold storage.
    engine = Engine(target, Settings(durability="skip_wal", background=False))
    lock = recovery.lock(target)
    try:
        recovery.recover(engine)
        recovery.resume(engine)
        indexer = Indexer(engine, Catalog(engine))
        for table, name, columns in wanted:
            indexer.create(engine.slot(table), name, columns)
        engine.sweep()
    finally:
        engine.shut("the repair has ended")
        lock.unlock()


class _Repair:
    def __init__(self, source: Folder, target: Folder, basis: Basis) -> None:
        self._source, self._target, self._guessed = source, target, basis.guessed
        # A writer's later records may refer to files that this manifest does not keep.
        self._log_sizes = basis.pinned.log_sizes if basis.pinned else {}
        old = basis.manifest
        self._old = replace(old, tables={n: t for n, t in old.tables.items() if not is_hidden(n)})
        self._report = RepairReport([], list(basis.warnings))
        names = source.fs.list(source.path)
        if UNFINISHED in names:
            self._warn(f"{source.path} is a backup or repair that did not finish.")
        in_use = [parsed[0] for name in names if (parsed := parse_name(name))]
        self._allocate = itertools.count(max([old.next_number, *in_use]) + 1).__next__
        self._mobs = {meta.number: meta for meta in sorted(old.mobs(), key=lambda m: m.size)}
        self._mover = partial(MobMover, source, target, self._mobs, self._allocate)
        self._log_movers: defaultdict[int, MobMover] = defaultdict(self._mover)  # by family id
        self._damaged: set[str] = set()
        self._files: dict[int, tuple[FileMeta | None, list[Gap]]] = {}  # by the old number
        self._new_mobs: dict[int, MobMeta] = {}
        self._time = old.time

    def _warn(self, warning: str) -> None:
        self._report.warnings.append(warning)

    def run(self) -> RepairReport:
        old = self._old
        if not self._guessed:
            checker = Checker(self._source)
            checker.verify_files([*old.tables.values(), *(s.table for s in old.snapshots.values())])
            self._damaged = set(checker.damaged)
        tables = {name: self._table(table) for name, table in old.tables.items()}
        snapshots = {
            name: SnapshotMeta(snapshot.created, self._table(snapshot.table, name))
            for name, snapshot in old.snapshots.items()
        }
        for name, snapshot in old.snapshots.items():
            if snapshot.table.indexes:
                self._warn(f"Snapshot {name!r} no longer has its table's indexes.")
        new = Manifest(namespaces=old.namespaces, tables=tables, snapshots=snapshots)

        # The new log's writes are numbered from above everything in the files.
        stores = [s for t in new.all_tables() for r in t.regions for s in r.stores.values()]
        seqs = [seq for s in stores for seq in (s.flushed, *(file.seq for file in s.files))]
        flushed = max([old.flushed, *seqs])
        log, last = self._write_log(flushed)
        for table in tables.values():
            new = new.with_table(self._with_logged_values(table))
        number = self._allocate()
        new = replace(new, flushed=flushed, synced=last, logs=(log,), time=self._time)
        manifests.store(self._target, number, replace(new, next_number=self._allocate()))
        return self._report

    # Store files

    def _table(self, table: TableMeta, snapshot: str = "") -> TableMeta:
        names = {meta.id: name for name, meta in table.families.items()}
        regions = tuple(
            RegionMeta(
                region.start,
                {n: self._store(table, names[n], s, snapshot) for n, s in region.stores.items()},
            )
            for region in table.regions
        )
        table = replace(table, regions=regions, indexes={})
        return replace(table, mobs={n: self._new_mobs[n] for n in table.live_mob_bytes()})

    def _store(self, table: TableMeta, family: str, store: StoreMeta, snapshot: str) -> StoreMeta:
        files = []
        for claim in store.files:
            if claim.number not in self._files:
                self._files[claim.number] = self._file(claim, table, family)
            new, gaps = self._files[claim.number]
            if new and new.number == claim.number:
                files.append(claim)
            elif new and (low := max(claim.low, new.low)) < (high := min(claim.high, new.high)):
                files.append(
                    replace(
                        new,
                        low=low,
                        high=high,
                        share=claim.share,
                        merged=claim.merged,
                        cut=claim.cut,
                    )
                )
            for gap in gaps:
                low, high = max(claim.low, gap.low), min(claim.high, gap.high or TOP)
                if low < high:
                    hid = gap.partial or _may_have_hidden(claim, store, low, high)
                    stop = b"" if high == TOP else high
                    self._lose(Loss(table.name, family, low, stop, gap.cause, hid, snapshot))
        return replace(store, files=tuple(files))

    def _file(
        self, old: FileMeta, table: TableMeta, family: str
    ) -> tuple[FileMeta | None, list[Gap]]:
        needs = {old.name, *(file_name(number, "mob") for number in old.mob_bytes)}
        if not self._guessed and self._damaged.isdisjoint(needs):
            copy_file(self._source, self._target, old.name, old.size)
            for meta in map(self._mobs.__getitem__, old.mob_bytes.keys() - self._new_mobs.keys()):
                copy_file(whole(self._source, meta), self._target, meta.name, meta.size)
                self._new_mobs[meta.number] = replace(meta, cold=None)
            return old, []
        mover = self._mover()
        salvager = Salvager(self._source, self._target, mover, self._allocate())
        new = salvager.write(old, table.families[family].schema, table.name, family)
        self._new_mobs |= mover.finish(family, old.created)
        self._time = max(self._time, salvager.time)
        return new, salvager.gaps

    def _lose(self, loss: Loss) -> None:
        """Record a loss, joining it to the last one if their ranges meet."""
        losses = self._report.losses
        last = losses[-1] if losses and loss.start else None
        if last and (last.stop, last[:2], last.snapshot) == (loss.start, loss[:2], loss.snapshot):
            resurfaces = last.may_resurface or loss.may_resurface
            losses[-1] = last._replace(stop=loss.stop, may_resurface=resurfaces)
        else:
            losses.append(loss)

    # Logs

    def _write_log(self, seq: int) -> tuple[int, int]:
        """Write the intact records to a new log. Returns its number, and that of its last write."""
        plain = {name: replace(table, indexes={}) for name, table in self._old.tables.items()}
        views = Views(self._source, BlockCache(0))
        views.update(replace(self._old, tables=plain))
        wal = WriteAheadLog(self._target, ErrorHandler(self._target.path), buffered=True)
        wal.start_at(seq)
        wal.switch(log := wal.prepare(self._allocate()))
        for record in self._records():
            if edits := list(self._unflushed(views, record)):
                wal.append(seq + 1, seq + len(edits), edits)
                seq += len(edits)
        wal.drain()
        wal.sync()
        return log.number, seq

    def _with_logged_values(self, table: TableMeta) -> TableMeta:
        mobs = dict(table.mobs)
        for name, family in table.families.items():
            mobs |= self._log_movers[family.id].finish(name, self._time)
        return replace(table, mobs=mobs)

    def _records(self) -> Iterator[LogRecord]:
        folder = ForgivingFolder(self._source.fs, self._source.path)
        seq, synced = self._old.flushed, self._old.synced
        unread = ""  # where the first bytes were skipped since the last intact record
        for number in self._old.logs:
            name, end = file_name(number, "log"), HEADER_SIZE
            try:
                size = self._log_sizes.get(number) or folder.size(name)
                for record in read_records(folder, number, size):
                    if malformed(record):
                        continue
                    if record.first > seq + 1 and (seq or not self._guessed):
                        self._lose_writes(record.first - seq - 1, unread or _at(folder, name, end))
                    elif self._guessed and record.offset > end:
                        self._lose_writes(0, _at(folder, name, end))
                    yield record
                    seq = max(seq, record.last)
                    synced, end, unread = max(synced, record.synced), record.end, ""
                if end < size:
                    unread = unread or _at(folder, name, end)
            except UNREADABLE as error:
                self._lose_writes(0, finding(error))
                unread = finding(error)
        if seq < synced:
            self._lose_writes(synced - seq, unread or "the last log is cut short")
        elif unread and not any(loss.cause == unread for loss in self._report.losses):
            self._warn(f"{unread}. A crash leaves the same, if those writes were not yet synced.")

    def _lose_writes(self, count: int, cause: str) -> None:
        if not any(loss.cause == cause for loss in self._report.losses[-1:]):
            how_many = f" ({count:,} lost)" if count else ""
            self._lose(Loss("", "", b"", b"", cause + how_many, may_resurface=True))

    def _unflushed(self, views: Views, record: LogRecord) -> Iterator[Edit]:
        """One edit for each record that is in no store file, with the values that can be read."""
        seqs = itertools.count(record.first)
        for edit in record.edits:
            rows = list(zip(edit.rows, seqs))
            records = [
                (family, shape, row, seq, encoded)
                for family, shape, own in edit.by_family()
                for (row, seq), encoded in zip(rows, own)
            ]
            for family, shape, row, seq, encoded in records:
                if family not in views.routes or seq <= self._old.flushed:
                    continue
                view, position = views.routes[family]
                store = view.region_of(row).stores[position]
                if seq <= store.meta.flushed:
                    continue
                values = {}
                for column, value in zip(shape.columns, decode_tuple(encoded)):
                    try:
                        values[column] = self._log_movers[family].moved(value)
                    except CorruptionError as error:
                        cause = f"column {show(column)}: {finding(error)}"
                        name = store.family.name.decode()
                        self._lose(Loss(view.meta.name, name, row, row + b"\0", cause, True))
                if values:
                    left = Shapes([(family, shape_of(tuple(values), shape.kind, shape.ttl))])
                    readable = encode(list(values.values()))
                    yield Edit(left, edit.stamp, [row], [[readable]], edit.has_refs)


def _may_have_hidden(lost: FileMeta, store: StoreMeta, low: bytes, high: bytes) -> bool:
    """Whether the lost cells may have hidden others in those rows.

    They may if another file overlaps them, or if the lost file had markers, which can also hide
    puts that are still in a log.
    """
    others = (file for file in store.files if file is not lost)
    return bool(lost.markers) or any(file.low < high and low < file.high for file in others)


def _at(folder: Folder, name: str, offset: int) -> str:
    return finding(folder.damage(name, offset, "records are cut short or fail their checksums"))
