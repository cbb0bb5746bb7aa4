"""Verifies a whole database from the disk: checksums, references, boundaries and missing files.

It pins the current manifest as a reader in another process would, so writes and compactions go on.
It shares no cache and no descriptor with the handle, which could hide what has happened to a file.
"""

import os
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Final

from msgspec import DecodeError

from lsmkv._arguments import show
from lsmkv._engine import manifest as manifests
from lsmkv._engine import mob
from lsmkv._engine.cache import BlockCache
from lsmkv._engine.cells import MobRef, decode_values
from lsmkv._engine.check_blocks import UNREADABLE, finding, references, survey, uncached
from lsmkv._engine.engine import Engine
from lsmkv._engine.folder import CURRENT, HEADER_SIZE, Folder, file_name, parse_name
from lsmkv._engine.fs import FileSystem
from lsmkv._engine.manifest import FileMeta, Manifest, MobMeta, TableMeta
from lsmkv._engine.replay import Replay
from lsmkv._engine.view import Views
from lsmkv._engine.wal import Edit
from lsmkv._errors import NotADatabaseError, UnsupportedError
from lsmkv._model import CheckReport

_MAX_PER_FILE: Final = 20  # problems; a file of zeros should not fill the report


def check(engine: Engine) -> CheckReport:
    engine.require_open()
    return check_folder(Folder(engine.folder.fs, engine.folder.path), engine.wal.written)


def check_folder(folder: Folder, logged: int = 0) -> CheckReport:
    """Needs no open database. A writer knows that it has `logged` so many writes, synced or not."""
    checker = Checker(folder)
    with checker.reading("manifest"):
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
    with suppress(FileNotFoundError, NotADirectoryError):
        if any(map(parse_name, folder.fs.list(folder.path))):
            return folder
    raise NotADatabaseError(f"there is no lsmkv database at {folder.path}")


def faults_of(table: TableMeta) -> Iterator[str]:
    """Where a table's entry in the manifest contradicts itself."""
    starts = [region.start for region in table.regions]
    if starts[:1] != [b""] or any(a >= b for a, b in pairwise(starts)):
        yield "its regions do not cover every row exactly once"
    families = sorted(family.id for family in table.families.values())
    for region, stop in zip(table.regions, [*starts[1:], b""]):
        where = f"the region at {show(region.start)}"
        if sorted(region.stores) != families:
            yield f"{where} does not have one store for each family"
        for store in region.stores.values():
            if any(a.seq > b.seq for a, b in pairwise(store.files)):
                yield f"{where} has its files out of order"
            for file in store.files:
                if not region.start <= file.low < file.high <= (stop or file.high):
                    yield f"{where} claims rows of {file.name} that lie outside it"
                for number in file.mob_bytes.keys() - table.mobs.keys():
                    yield f"{file.name} needs {file_name(number, 'mob')}, which is not listed"


class Checker:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._problems: dict[str, None] = {}  # in order, and each once
        self.damaged: Counter[str] = Counter()  # file -> its problems
        self.sizes: dict[str, int] = {}  # what has been read of each file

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
        self.verify_tables(name, manifest.all_tables())
        if name not in self.damaged:
            with self.reading("logs"):
                return self._logs(manifest, logs, logged)
        return manifest.flushed

    def verify_tables(self, name: str, tables: list[TableMeta]) -> None:
        for table in tables:
            for fault in faults_of(table):
                self._damage(name, HEADER_SIZE, f"in table {table.name!r}, {fault}")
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
        """Dead values too. Past `meta.size` there may be a torn tail, or values that logs name."""
        stored = uncached(self._folder, meta.name)
        self.sizes[meta.name] = meta.size
        for ref in mob.walk(stored, meta.size):
            with self.reading(meta.name):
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
                seq = block.content.seq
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
        """Every value has been verified against the bytes before it, so those are enough here."""
        number, offset, size, checksum = ref
        meta, start = mobs.get(number), offset - mob.RECORD_OVERHEAD
        if meta is None or not HEADER_SIZE <= start <= offset + size <= meta.size:
            return False
        if meta.name in self.damaged:  # the fault is that file's, and has been reported
            return True
        prefix = self._folder.read(meta.name, start, mob.RECORD_OVERHEAD)
        return struct.unpack("<II", prefix) == (size, checksum)

    def _logs(self, manifest: Manifest, sizes: dict[int, int], logged: int) -> int:
        """Replays them, so that what counts as damage is exactly what recovery would refuse."""
        names = [file_name(number, "log") for number in manifest.logs]
        self.sizes.update(zip(names, map(sizes.__getitem__, manifest.logs)))
        views = _Verifier(self._folder, self)
        views.update(manifest)
        replay = Replay(self._folder, manifest, views)
        try:
            replay.run(sizes)
        except DecodeError as error:
            self._damage(names[-1], HEADER_SIZE, f"write {replay.seq + 1} is malformed ({error})")
        if names and replay.seq < logged:
            what = f"write {replay.seq + 1} was logged, and it or its MOB value cannot be read"
            self._damage(names[-1], HEADER_SIZE, what)
        return replay.seq


class _Verifier(Views):
    """Views that read each write's MOB values, and keep nothing in their MemStores."""

    def __init__(self, folder: Folder, checker: Checker) -> None:
        super().__init__(folder, BlockCache(0))
        self._checker = checker

    def apply(self, seq: int, edits: Sequence[Edit], replayed: bool = False) -> None:
        for family, _, _, _, _, rows, cells in edits:
            if family in self.routes:
                view, position = self.routes[family]
                for at, (row, encoded) in enumerate(zip(rows, cells), seq):
                    if at > view.region_of(row).stores[position].meta.flushed:
                        self._read_values(encoded)
            seq += len(rows)

    def _read_values(self, encoded: bytes) -> None:
        for ref in decode_values(encoded).values():
            if not isinstance(ref, bytes):
                stored = self.stored(file_name(ref[0], "mob"))
                with self._checker.reading(stored.name):
                    mob.read(stored, ref)
