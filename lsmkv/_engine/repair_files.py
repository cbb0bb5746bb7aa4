"""Writes what is readable of a damaged store file as a new one, and says what was not."""

from collections.abc import Callable, Iterator
from typing import Final, NamedTuple

from lsmkv._arguments import show
from lsmkv._engine import mob
from lsmkv._engine.cache import BlockCache, StoredFile
from lsmkv._engine.cells import MobRef, Versions
from lsmkv._engine.check_blocks import Block, cells_of, finding, segments_of, uncached, versions_of
from lsmkv._engine.cold.files import stored_mob
from lsmkv._engine.folder import Appender, Folder, file_name
from lsmkv._engine.hfile import HFileWriter
from lsmkv._engine.hfile.layout import Wide
from lsmkv._engine.manifest import FileMeta, MobMeta
from lsmkv._engine.repair_scan import salvage
from lsmkv._errors import CorruptionError, StorageError
from lsmkv._schema import FamilySchema

_MOB_FILE_SIZE: Final = 64 << 20


class Gap(NamedTuple):
    """Rows of one file, `low <= row < high`, that have lost cells. No `high` is open."""

    low: bytes
    high: bytes
    cause: str
    partial: bool = False  # the file may still have other cells of those rows


class Values:
    """The original's MOB values."""

    def __init__(self, folder: Folder, mobs: dict[int, MobMeta]) -> None:
        self._folder = folder
        self._mobs = mobs

    def read(self, ref: MobRef) -> bytes:
        """CorruptionError if it is lost. An object store's outage is not a loss."""
        name, meta = file_name(ref[0], "mob"), self._mobs.get(ref[0])
        if meta and meta.cold:
            return mob.read(stored_mob(self._folder, BlockCache(0), meta), ref)
        try:
            return mob.read(uncached(self._folder, name), ref)
        except StorageError as error:
            raise CorruptionError(str(error)) from error


class Salvager:
    """For one store file. The MOB values that it keeps move to new files too."""

    def __init__(
        self, source: Folder, target: Folder, values: Values, allocate: Callable[[], int]
    ) -> None:
        self._source, self._target, self._values, self._allocate = source, target, values, allocate
        self._mob: Appender | None = None
        self.mob_sizes: dict[int, int] = {}  # of the new files
        self.gaps: list[Gap] = []
        self.time = 0  # the highest assigned timestamp met

    def write(
        self, old: FileMeta, schema: FamilySchema, table: str, family: str
    ) -> FileMeta | None:
        """None if no row is left."""
        file = self._target.create(self._allocate(), "hfile")
        writer = HFileWriter(file, schema, old.seq)
        for row, versions in self._rows(old):
            if kept := self._with_values(row, versions):
                writer.add_versions(row, kept)
        self._finish_mob()
        meta = writer.finish(table, family, old.created)
        if meta is None:
            self._target.delete(file.name)
        return meta

    def _rows(self, old: FileMeta) -> Iterator[tuple[bytes, Versions]]:
        stored, rows = uncached(self._source, old.name), 0
        for block in salvage(stored, old.size):
            if block.kind != "data":
                continue
            self._note(block)
            for row, cells in cells_of(block, old.seq):
                rows += 1
                yield row, self._wide(stored, row, cells) if isinstance(cells, Wide) else cells
        if rows < old.rows and not self.gaps:
            self.gaps.append(Gap(b"", b"", f"{old.name} has fewer rows than it was written with"))

    def _wide(self, stored: StoredFile, row: bytes, wide: Wide) -> Versions:
        versions: Versions = {}
        for segment in segments_of(stored, row, wide):
            self._note(segment)
            if segment.content:
                versions |= versions_of(segment.content, wide.seq)
        return versions

    def _note(self, block: Block) -> None:
        if block.problem:
            self.gaps.append(Gap(block.low, block.high, block.problem, block.kind == "segment"))

    def _with_values(self, row: bytes, versions: Versions) -> Versions:
        kept: Versions = {}
        for column in sorted(versions):
            for cell in versions[column]:
                timestamp, _, _, assigned, _, value = cell
                self.time = max(self.time, timestamp * assigned)
                try:
                    value = value if isinstance(value, bytes) else self._moved(value)
                except CorruptionError as error:
                    cause = f"column {show(column)}: {finding(error)}"
                    self.gaps.append(Gap(row, row + b"\0", cause, len(versions[column]) > 1))
                else:
                    kept.setdefault(column, []).append((*cell[:5], value))
        return kept

    def _moved(self, ref: MobRef) -> MobRef:
        value = self._values.read(ref)
        if self._mob is None or self._mob.size >= _MOB_FILE_SIZE:
            self._finish_mob()
            self._mob = self._target.create(self._allocate(), "mob")
        return mob.append(self._mob, value)

    def _finish_mob(self) -> None:
        if file := self._mob:
            file.sync()
            self.mob_sizes[file.number] = file.size
