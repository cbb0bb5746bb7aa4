"""Verifies a whole database from the disk: checksums, references, boundaries and missing files.

It pins the current manifest as a reader in another process would, so writes and compactions go on.
It shares no cache and no descriptor with the handle, which could hide what has happened to a file.
"""

import os
import struct
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Final

from lsmkv._arguments import show
from lsmkv._engine.index import uncovered_rows
from lsmkv._engine.mvcc.cells import MobRef
from lsmkv._engine.recovery.replay import Replay
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.view import TableView
from lsmkv._engine.state.views import Views
from lsmkv._engine.storage import manifest as manifests
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.cache import BlockCache, StoredFile
from lsmkv._engine.storage.cold_object import whole
from lsmkv._engine.storage.manifest import FileMeta, Manifest, MobMeta, TableMeta
from lsmkv._engine.storage.wal import Edit, LogRecord, read_records
from lsmkv._engine.system.folder import CURRENT, HEADER_SIZE, Folder, file_name, parse_name
from lsmkv._engine.system.fs import FileSystem
from lsmkv._engine.tools.check.blocks import (
    UNREADABLE,
    ExaminedFolder,
    finding,
    references,
    survey,
    uncached,
)
from lsmkv._engine.tools.check.rules import malformed, manifest_faults
from lsmkv._errors import NotADatabaseError, StorageError, UnsupportedError
from lsmkv._model import CheckReport

UNCHECKED: Final = "could not be checked"  # in a problem that is an outage, and not damage
_CACHE_SIZE: Final = 16 << 20  # for comparing an index with its table
_MAX_PER_FILE: Final = 20  # problems; a file of zeros should not fill the report


def check(engine: Engine) -> CheckReport:
    engine.require_open()
    engine.folder.require_anchor()
    return check_folder(engine.folder, engine.wal.written)


def check_folder(folder: Folder, logged: int = 0) -> CheckReport:
    """Check a folder, which need not be open.

    A writer passes as `logged` the number of writes that it knows to be in the log, synced or not.
    """
    folder = ExaminedFolder(folder.fs, folder.path)
    checker = Checker(folder)
    with _failing_plainly(folder), checker.reading("manifest"):
        pinned = manifests.pin(folder)
        checker.sizes[CURRENT] = HEADER_SIZE
        checker.sizes[file_name(pinned.number, "manifest")] = pinned.lock.size()
        checker.verify(pinned.number, pinned.manifest, pinned.log_sizes, logged)
    return checker.report()


def existing_folder(path: str, fs: FileSystem | None = None) -> Folder:
    """A folder with some of a database's files in it, however few."""
    if "://" in path:
        raise UnsupportedError(f"this works on a database's folder, and {path} is not one")
    folder = Folder(fs or FileSystem(), os.path.abspath(path))
    with _failing_plainly(folder), suppress(FileNotFoundError, NotADirectoryError):
        if any(map(parse_name, folder.fs.list(folder.path))):
            return folder
    raise NotADatabaseError(f"there is no lsmkv database at {folder.path}")


@contextmanager
def _failing_plainly(folder: Folder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not error.errno:  # no system call has failed: a signal handler raised it
            raise
        raise StorageError(f"cannot read {folder.path}: {error.strerror}") from error


class Checker:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._problems: dict[str, None] = {}  # in order, and each once
        self.damaged: Counter[str] = Counter()  # file -> its problems
        self.sizes: dict[str, int] = {}  # what has been read of each file
        self._cold_values: dict[int, array[int]] = {}  # cold file -> its references' hashes, sorted
        self._unreachable: set[str] = set()  # object stores

    def report(self) -> CheckReport:
        more = [
            f"{self._folder.path_of(name)} has {count - _MAX_PER_FILE:,} more problems"
            for name, count in self.damaged.items()
            if count > _MAX_PER_FILE
        ]
        return CheckReport([*self._problems, *more], len(self.sizes), sum(self.sizes.values()))

    def _note(self, name: str, problem: str) -> None:
        if problem not in self._problems:
            self.damaged[name] += 1
            if self.damaged[name] <= _MAX_PER_FILE:
                self._problems[problem] = None

    def _damage(self, name: str, offset: int, what: str) -> None:
        self._note(name, finding(self._folder.damage(name, offset, what)))

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except UNREADABLE as error:
            self._note(name, finding(error))

    def verify(self, number: int, manifest: Manifest, logs: dict[int, int], logged: int) -> int:
        """Everything that a manifest names, given each log's size. Returns the last write found."""
        name = file_name(number, "manifest")
        for fault in manifest_faults(manifest):
            self._damage(name, HEADER_SIZE, fault)
        if name not in self.damaged:
            self.verify_files(manifest.all_tables())
            with self.reading("logs"):
                return self._logs(manifest, logs, logged)
        return manifest.flushed

    def verify_files(self, tables: list[TableMeta]) -> None:
        # Tables and snapshots share files, and each is read once.
        by_size = sorted((m for t in tables for m in t.mobs.values()), key=lambda m: m.size)
        mobs = {meta.number: meta for meta in by_size}
        for meta in mobs.values():
            with self.reading(meta.name):
                self._mob_file(meta)
        claims = sorted((f for table in tables for f in table.files()), key=lambda f: f.high)
        for file in {file.number: file for file in claims}.values():
            with self.reading(file.name):
                self._store_file(file, mobs)

    def _mob_file(self, meta: MobMeta) -> None:
        """Verify every value of a MOB file, the dead ones too.

        Past `meta.size` there may be a torn tail, or values that only the logs name.
        """
        place = (meta.cold or "").rpartition("/")[0]
        try:
            if place in self._unreachable:  # each request would wait out its timeout
                raise StorageError("its object store has just failed")
            stored = uncached(whole(self._folder, meta), meta.name)
        except StorageError as error:
            self._unreachable.add(place)
            return self._note(meta.name, f"{meta.cold} {UNCHECKED}: {error}")
        self.sizes[meta.name] = meta.size
        self._values(stored, range(HEADER_SIZE, meta.size))
        # Remember its values, or checking each reference to one would cost a request.
        if meta.cold:
            hashes = sorted(map(hash, mob.walk(stored, meta.size)))
            self._cold_values[meta.number] = array("q", hashes)
        return None

    def _values(self, stored: StoredFile, span: range) -> None:
        for ref in mob.walk(stored, span.stop, span.start):
            with self.reading(stored.name):
                mob.read(stored, ref)

    def _store_file(self, meta: FileMeta, mobs: dict[int, MobMeta]) -> None:
        name = meta.name
        size = self.sizes[name] = self._folder.size(name)
        if size > meta.size:
            self._damage(name, meta.size, "the file should end here")
        rows, high, seq = 0, b"", 0
        mob_bytes: Counter[int] = Counter()
        for block in survey(uncached(self._folder, name), meta.size):
            if block.problem:
                self._note(name, block.problem)
            elif block.kind == "summary":
                seq = block.content.seq if meta.shift is None else meta.seq
            elif block.kind == "data":
                rows, high = rows + len(block.content.rows), block.high
            for ref in references(block):
                mob_bytes[ref[0]] += ref[2] + mob.RECORD_OVERHEAD
                if not self._leads_to_value(ref, mobs):
                    what = f"a reference to {file_name(ref[0], 'mob')} leads to no value"
                    self._damage(name, block.offset, what)
        agrees = (rows, seq, mob_bytes) == (meta.rows, meta.seq, meta.mob_bytes)
        if name not in self.damaged and not (agrees and meta.high <= high):
            self._damage(name, 0, "the file is not the one that the manifest describes")

    def _leads_to_value(self, ref: MobRef, mobs: dict[int, MobMeta]) -> bool:
        """Whether a reference matches a value in its MOB file.

        Every value has already been verified against its own size and checksum, which stand before
        it, so it is enough to compare those.
        """
        number, offset, size, checksum = ref = ref[:4]
        meta, start = mobs.get(number), offset - mob.RECORD_OVERHEAD
        if meta is None or not HEADER_SIZE <= start <= offset + size <= meta.size:
            return False
        if meta.name in self.damaged:  # the fault is that file's, and has been reported
            return True
        if hashes := self._cold_values.get(number):
            return hashes[bisect_left(hashes, hash(ref)) % len(hashes)] == hash(ref)
        prefix = self._folder.read(meta.name, start, mob.RECORD_OVERHEAD)
        return struct.unpack("<II", prefix) == (size, checksum)

    def _logs(self, manifest: Manifest, sizes: dict[int, int], logged: int) -> int:
        """Replay the logs, so that what counts as damage is what recovery would refuse."""
        names = [file_name(number, "log") for number in manifest.logs]
        self.sizes.update(zip(names, map(sizes.__getitem__, manifest.logs)))
        views = _Verifier(self._folder, self)
        views.update(manifest)
        replay = Replay(self._folder, manifest, views)
        for name, number in zip(names, manifest.logs):
            for record in read_records(self._folder, number, sizes[number]):
                if malformed(record) or _dangles(record, views):
                    raise self._folder.damage(name, record.offset, "a record is malformed")
        replay.run(sizes)
        if names and replay.seq < logged:
            what = f"write {replay.seq + 1} was logged, and it or its MOB value cannot be read"
            self._damage(names[-1], HEADER_SIZE, what)
        for name, span in views.mob_spans.items():
            self.sizes[name] = span.stop
            with self.reading(name):
                self._values(uncached(self._folder, name), span)
        for view in views.tables.values() if not self.damaged else ():
            self._indexes(view, replay.seq)
        return replay.seq

    def _indexes(self, view: TableView, point: int) -> None:
        for index in view.indexes:
            for row in uncovered_rows(view, index, point) if index.ready else ():
                what = f"index {index.name!r} of table {view.meta.name!r} lacks row {show(row)}"
                self._note(index.table.meta.name, f"{what}; drop it and create it again")


def _dangles(record: LogRecord, views: Views) -> bool:
    """Whether a write that is still to be flushed refers to a MOB file that its table lacks."""
    for edit in record.edits:
        for family, at, ref in edit.refs():
            if family in views.routes:
                view, position = views.routes[family]
                flushed = view.region_of(edit.rows[at]).stores[position].meta.flushed
                if record.last > flushed and ref[0] not in view.mobs:
                    return True
    return False


class _Verifier(Views):
    """Views that read each write's MOB values. Only indexed tables' MemStores keep anything."""

    def __init__(self, folder: Folder, checker: Checker) -> None:
        super().__init__(folder, BlockCache(_CACHE_SIZE))
        self._checker = checker
        self.mob_spans: dict[str, range] = {}  # what the next flush would add to each MOB file

    def apply(self, seq: int, edits: Sequence[Edit]) -> None:
        for edit in edits:
            views = [self.routes[f][0] for f, _, _ in edit.by_family() if f in self.routes]
            if any(view.indexes or manifests.is_hidden(view.meta.name) for view in views):
                super().apply(seq, [edit])
            for family, at, ref in edit.refs():
                if family in self.routes:
                    view, position = self.routes[family]
                    if seq + at > view.region_of(edit.rows[at]).stores[position].meta.flushed:
                        self._read_value(ref, view.meta.mobs[ref[0]])
            seq += len(edit.rows)

    def _read_value(self, ref: MobRef, meta: MobMeta) -> None:
        if not meta.cold:  # all of a cold file has been verified already
            with self._checker.reading(meta.name):
                mob.read(self.stored(meta.name), ref)
                if (end := ref[1] + ref[2]) > meta.size:
                    self.mob_spans[meta.name] = range(meta.size, end)
