"""The manifest on disk: a checkpoint, and then the commits since.

    NNNNNN.manifest:  | header | mark | checkpoint | commit | commit | ... | spare room |
    NNNNNN.counters:  | header | reading | reading | ... |
    CURRENT:          | header, with the manifest's number |

    mark  = | where the last commit ends: u64 | crc32c: u32 |
    frame = | length: u32 | msgpack | crc32c of both: u32 |     a checkpoint, commit or reading

A commit is written and synced, and takes effect when the mark is then moved past it. So all before
the mark must be intact, and all after it means nothing: no torn tail can be mistaken for damage,
nor damage for a torn tail. The mark lies within the first sector, which a disk writes whole.

When the commits have outgrown their checkpoint, a new manifest is begun, and a rename of CURRENT
puts it in force. The spare room is for the commit that drops a table from a full disk.

Format 1 has `| header | msgpack | crc32c |`, and its counters are in the manifest.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Final, NamedTuple, TypeVar

from msgspec import DecodeError, msgpack
from msgspec.structs import asdict, replace

from lsmkv._engine.storage.manifest.edits import (
    Commit,
    Draft,
    DropMobs,
    DropSnapshot,
    DropTable,
    SetLogs,
)
from lsmkv._engine.storage.manifest.meta import Manifest, Usage
from lsmkv._engine.system.folder import (
    CURRENT,
    HEADER_SIZE,
    NEXT_CURRENT,
    Folder,
    crc_matches,
    file_name,
    header,
    synced,
    with_crc,
)
from lsmkv._engine.system.fs import File, read_up_to, write_all
from lsmkv._engine.system.maps import changed
from lsmkv._errors import CorruptionError, StorageError

T = TypeVar("T")

MARK_SIZE: Final = 12
START: Final = HEADER_SIZE + MARK_SIZE
SPARE: Final = 1024  # bytes of room that other commits leave to those that free space
MIN_GROWTH = 64 << 10  # bytes of commits and readings before a checkpoint is worth its syncs
_FREEING: Final = (DropTable, DropSnapshot, DropMobs)

_encode: Final = msgpack.Encoder(enc_hook=dict).encode  # the hook is for a `ShardedMap`


def frame(item: object) -> bytes:
    body = _encode(item)
    return with_crc(len(body).to_bytes(4, "little") + body)


def mark(end: int) -> bytes:
    return with_crc(end.to_bytes(8, "little"))


class Position(NamedTuple):
    """How far a manifest's files go."""

    checkpoint_end: int = 0  # 0 in format 1, which takes no commits
    end: int = 0
    counters_end: int = 0


class ManifestLog:
    """The writer's end of one manifest. Each method is safe to repeat after Ctrl-C."""

    def __init__(self, folder: Folder, number: int, position: Position, file: File) -> None:
        self.number = number
        self.name = file_name(number, "manifest")
        self.counters_name = file_name(number, "counters")
        self.checkpoint_end, self.end, self._counters_end = position
        self._folder = folder
        self._file = file
        self._size = self.end  # what is known to be allocated
        self._readings = 0  # the bytes that the counters' file has grown by since its first reading

    @classmethod
    def create(cls, folder: Folder, number: int, manifest: Manifest) -> "ManifestLog":
        """Write and sync a checkpoint. It is not in force until `make_current`."""
        fields = asdict(manifest)
        usage = fields.pop("usage")
        checkpoint = frame(fields)
        end = START + len(checkpoint)
        file = folder.create(number, "manifest")
        file.append(mark(end) + checkpoint + bytes(2 * SPARE))
        file.sync()
        log = cls(folder, number, Position(end, end), file.file)
        log._size = file.size
        log.note(usage, sync=True)
        return log

    @classmethod
    def resume(cls, folder: Folder, number: int, position: Position) -> "ManifestLog":
        file = folder.create_file(file_name(number, "manifest"), truncate=False)
        log = cls(folder, number, position, file)
        log._size, log._readings = file.size(), position.counters_end
        if position.checkpoint_end:  # the last writer's sync of the mark may have failed
            log._move_mark(position.end)
        return log

    @property
    def size(self) -> int:
        return self.end + self._counters_end

    @property
    def needs_checkpoint(self) -> bool:
        growth = self.end - self.checkpoint_end + self._readings
        return not self.checkpoint_end or growth > max(MIN_GROWTH, self.checkpoint_end)

    def make_current(self) -> None:
        """The rename becomes durable with the folder's next sync."""
        folder = self._folder
        pointer = folder.create_file(NEXT_CURRENT)
        write_all(pointer, header(CURRENT, self.number), 0)
        synced(pointer.sync)
        folder.sync()  # or a power cut could keep the rename and lose a file that it leads to
        folder.rename(NEXT_CURRENT, CURRENT)

    def append(self, commit: Commit, offset: int) -> None:
        """`offset` is where the last commit ended. The files that this one names are synced."""
        data = frame(commit)
        end = offset + len(data)
        self._folder.sync_if_changed()
        self._folder.require_anchor()
        if self._size < end + SPARE and not _frees_space(commit):
            data += bytes(2 * SPARE)
        write_all(self._file, data, offset)
        synced(self._file.sync)
        self._size = max(self._size, offset + len(data))
        self._move_mark(end)
        self.end = end

    def _move_mark(self, end: int) -> None:
        write_all(self._file, mark(end), HEADER_SIZE)
        synced(self._file.sync)

    def note(self, usage: Usage, *, sync: bool = False) -> None:
        """Append a reading of the counters. No answer depends on them, so it may fail."""
        offset, data = self._counters_end, frame(usage)
        if not offset:
            data = header("counters", self.number) + data
        with suppress(OSError):
            file = self._folder.writable(self.counters_name)
            write_all(file, data, offset)
            self._counters_end, self._readings = (
                offset + len(data),
                self._readings + len(data) * bool(offset),
            )
            if sync:
                file.sync()


def _frees_space(commit: Commit) -> bool:
    only_logs = all(isinstance(edit, SetLogs) and not edit.logs for edit in commit.edits)
    return only_logs or any(isinstance(edit, _FREEING) for edit in commit.edits)


def store(folder: Folder, number: int, manifest: Manifest) -> None:
    """Make `manifest` a folder's current one. The files that it names are synced."""
    ManifestLog.create(folder, number, manifest).make_current()
    folder.sync()


# Reading


def current_number(folder: Folder) -> int:
    try:
        data = read_up_to(folder.open(CURRENT), HEADER_SIZE, 0)
    except OSError as error:
        raise folder.unreadable(CURRENT, error) from error
    return folder.check_header(CURRENT, data).number


def frames(data: bytes) -> Iterator[tuple[int, int]]:
    """Where each starts and ends, up to the first that is not intact."""
    at = 0
    while crc_matches(data[at : (end := at + 8 + int.from_bytes(data[at : at + 4], "little"))]):
        if end > len(data):
            return
        yield at, end
        at = end


class Part(NamedTuple):
    offset: int
    end: int
    content: Manifest | Commit


class ManifestReader:
    def __init__(self, folder: Folder, name: str, file: File) -> None:
        self._folder, self._name, self._file = folder, name, file
        self.version = folder.check_header(name, read_up_to(file, HEADER_SIZE, 0)).version

    def end(self) -> int:
        """Where the last commit ends."""
        if self.version == 1:
            return self._file.size()
        data = b""
        while data != (data := read_up_to(self._file, MARK_SIZE, HEADER_SIZE)):
            if len(data) == MARK_SIZE and crc_matches(data):  # or the writer may be moving it
                return int.from_bytes(data[:8], "little")
        raise self._folder.damage(self._name, HEADER_SIZE, "the mark fails its checksum")

    def parts(self, start: int, end: int) -> Iterator[Part]:
        """With `start` at 0, the first is the checkpoint."""
        if self.version == 1:
            data = read_up_to(self._file, end, HEADER_SIZE)
            if not crc_matches(data):
                raise self._folder.damage(
                    self._name, HEADER_SIZE, "the manifest fails its checksum"
                )
            yield Part(HEADER_SIZE, end, self._decode(data[:-4], Manifest, HEADER_SIZE))
            return
        reached = start = start or START
        data = read_up_to(self._file, max(min(end, self._file.size()) - start, 0), start)
        for low, high in frames(data):
            body, offset, reached = data[low + 4 : high - 4], start + low, start + high
            if offset == START:
                yield Part(offset, reached, self._decode(body, Manifest, offset))
            else:
                yield Part(offset, reached, self._decode(body, Commit, offset))
        if reached != end or reached == START:
            what = "checkpoint" if reached == START else "commit"
            raise self._folder.damage(
                self._name, reached, f"a {what} is cut short or fails its checksum"
            )

    def end_without_mark(self) -> int:
        """For a repair. Only if the mark is damaged, and nothing but spare room follows."""
        with suppress(CorruptionError):
            return self.end()
        data = read_up_to(self._file, self._file.size(), START)
        end = max((end for _, end in frames(data)), default=0)
        return self.end() if any(data[end:]) else START + end

    def applied(self, manifest: Manifest, parts: list[Part]) -> Manifest:
        draft = Draft(manifest)
        for offset, _, content in parts:
            try:
                draft = (
                    Draft(_loaded(content))
                    if isinstance(content, Manifest)
                    else draft.apply(content)
                )
            except LookupError as error:
                what = f"a commit changes what is not there ({error!r})"
                raise self._folder.damage(self._name, offset, what) from error
        return draft.finish()

    def _decode(self, body: bytes, kind: type[T], offset: int) -> T:
        try:
            return msgpack.decode(body, type=kind)
        except (DecodeError, RecursionError, UnicodeDecodeError) as error:
            what = f"the manifest is malformed ({error})"
            raise self._folder.damage(self._name, offset, what) from error


def _loaded(checkpoint: Manifest) -> Manifest:
    """With its large mappings in the form that is cheap to change."""
    tables = {name: replace(t, mobs=changed(t.mobs)) for name, t in checkpoint.tables.items()}
    return replace(checkpoint, tables=tables)


def read(folder: Folder, name: str, file: File) -> Manifest:
    reader = ManifestReader(folder, name, file)
    return reader.applied(Manifest(), list(reader.parts(0, reader.end())))


def read_counters(folder: Folder, number: int, start: int) -> tuple[Usage | None, int]:
    """The last intact reading from `start` on, if there is one, and where it ends."""
    with suppress(OSError, StorageError, DecodeError, RecursionError, UnicodeDecodeError):
        file, offset = folder.open(file_name(number, "counters")), start or HEADER_SIZE
        data = read_up_to(file, max(file.size() - offset, 0), offset)
        for low, high in list(frames(data))[-1:]:
            return msgpack.decode(data[low + 4 : high - 4], type=Usage), offset + high
    return None, start
