"""Writes what is readable of a damaged store file as a new one, and says what was not."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import Final, NamedTuple

from msgspec.structs import replace

from lsmkv._arguments import show
from lsmkv._engine.mvcc.cells import Cells, MobRef, Value, Version
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.cache import BlockCache, StoredFile
from lsmkv._engine.storage.cold_object import stored_mob
from lsmkv._engine.storage.hfile import HFileWriter
from lsmkv._engine.storage.hfile.layout import Wide
from lsmkv._engine.storage.hfile.shift import shifted
from lsmkv._engine.storage.manifest import FileMeta, MobMeta
from lsmkv._engine.system.folder import Appender, Folder, file_name
from lsmkv._engine.tools.check.blocks import (
    Block,
    cells_of,
    finding,
    segments_of,
    uncached,
    versions_of,
)
from lsmkv._engine.tools.repair.scan import salvage
from lsmkv._errors import CorruptionError, StorageError
from lsmkv._schema import FamilySchema

_MOB_FILE_SIZE: Final = 64 << 20


class Gap(NamedTuple):
    """Rows of one file, `low <= row < high`, that have lost cells. An empty `high` is open."""

    low: bytes
    high: bytes
    cause: str
    partial: bool = False  # the file may still have other cells of those rows


class MobMover:
    """Copies one family's MOB values from the original to new files."""

    def __init__(
        self, source: Folder, target: Folder, mobs: dict[int, MobMeta], allocate: Callable[[], int]
    ) -> None:
        self._source, self._target, self._mobs, self._allocate = source, target, mobs, allocate
        self._file: Appender | None = None
        self._sizes: dict[int, int] = {}

    def moved(self, value: Value) -> Value:
        """Copy a MOB value, and return its new reference. An inline value is returned as it is.

        Raises CorruptionError if the value is lost. An object store's outage does not count as a
        loss.
        """
        if isinstance(value, bytes):
            return value
        data = self._read(value)
        if self._file is None or self._file.size >= _MOB_FILE_SIZE:
            self._seal()
            self._file = self._target.create(self._allocate(), "mob")
        return mob.append(self._file, data)

    def _read(self, ref: MobRef) -> bytes:
        if (meta := self._mobs.get(ref[0])) and meta.cold:
            return mob.read(stored_mob(self._source, BlockCache(0), meta), ref)
        try:
            return mob.read(uncached(self._source, file_name(ref[0], "mob")), ref)
        except StorageError as error:
            raise CorruptionError(str(error)) from error

    def _seal(self) -> None:
        if file := self._file:
            file.sync()
            self._sizes[file.number] = file.size

    def finish(self, family: str, created: int) -> dict[int, MobMeta]:
        """Sync the new files, and describe them."""
        self._seal()
        return {n: MobMeta(n, family, size, created) for n, size in self._sizes.items()}


class Salvager:
    """Rewrites one store file. The MOB values that it keeps move to new files too."""

    def __init__(self, source: Folder, target: Folder, mover: MobMover, number: int) -> None:
        self._source, self._target, self._mover, self._number = source, target, mover, number
        self.gaps: list[Gap] = []
        self.time = 0  # the highest assigned timestamp met

    def write(
        self, old: FileMeta, schema: FamilySchema, table: str, family: str
    ) -> FileMeta | None:
        """Write the new file, and return its entry, or None if no row is left."""
        file = self._target.create(self._number, "hfile")
        writer = HFileWriter(file, schema, old.seq, has_refs=True)
        for row, cells in self._rows(old):
            kept = ((column, self._moved(row, column, _shifted(old, v))) for column, v in cells)
            if stored := writer.pack(kept):
                writer.add([row], [stored])
        meta = writer.finish(table, family, old.created)
        if meta is None:
            self._target.delete(file.name)
        return meta

    def _rows(self, old: FileMeta) -> Iterator[tuple[bytes, Cells]]:
        stored, rows = uncached(self._source, old.name), 0
        for block in salvage(stored, old.size):
            if block.kind != "data":
                continue
            self._note(block)
            for row, cells in cells_of(block, old.seq):
                rows += 1
                if isinstance(cells, Wide):
                    yield row, self._wide(stored, row, cells)
                else:
                    yield row, sorted(cells.items())
        if rows < old.rows and not self.gaps:
            self.gaps.append(Gap(b"", b"", f"{old.name} has fewer rows than it was written with"))

    def _wide(self, stored: StoredFile, row: bytes, wide: Wide) -> Cells:
        """A segment at a time. A column's versions may go on in the next."""

        def pieces() -> Iterator[tuple[bytes, list[Version]]]:
            for segment in segments_of(stored, row, wide):
                self._note(segment)
                versions = versions_of(segment.content, wide.seq) if segment.content else {}
                yield from sorted(versions.items())

        for column, same in groupby(pieces(), key=itemgetter(0)):
            yield column, chain.from_iterable(map(itemgetter(1), same))

    def _note(self, block: Block) -> None:
        if block.problem:
            self.gaps.append(Gap(block.low, block.high, block.problem, block.kind == "segment"))

    def _moved(self, row: bytes, column: bytes, versions: Iterable[Version]) -> Iterator[Version]:
        """Yield the versions whose values can be read, and note the others as gaps."""
        causes, count = [], 0
        for cell in versions:
            count += 1
            self.time = max(self.time, cell.timestamp * cell.assigned)
            try:
                yield replace(cell, value=self._mover.moved(cell.value))
            except CorruptionError as error:
                causes.append(f"column {show(column)}: {finding(error)}")
        self.gaps += [Gap(row, row + b"\0", cause, count > 1) for cause in causes]


def _shifted(file: FileMeta, versions: Iterable[Version]) -> Iterable[Version]:
    return versions if file.shift is None else (shifted(v, file.shift, file.seq) for v in versions)
