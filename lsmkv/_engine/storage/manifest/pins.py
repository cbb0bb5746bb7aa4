"""How a reader in another process keeps the files that it needs, while writing nothing.

It takes a shared lock on one byte of the manifest's file, far past the end, whose offset stands for
the version that it has read. A file is in no version below its own number, nor in any from the
commit that dropped it on. So the writer deletes it once no byte between those two is locked.

The reader locks every byte before it reads, and the writer looks only after it has committed. So
either the writer sees the lock, or the reader sees the commit.

A manifest of format 1 has just one version, and its readers lock the whole file.
"""

from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from lsmkv._engine.storage.manifest.edits import Commit
from lsmkv._engine.storage.manifest.log import (
    ManifestReader,
    Position,
    current_number,
    read_counters,
)
from lsmkv._engine.storage.manifest.meta import Manifest
from lsmkv._engine.system.folder import Folder, file_name
from lsmkv._engine.system.fs import File

_FAR: Final = 1 << 62
ALL: Final = range(_FAR - 1)  # versions


class Generation(Struct):
    """One version, and how long its logs were. Its files stay for as long as `lock` is open."""

    number: int
    manifest: Manifest
    log_sizes: dict[int, int]
    lock: File
    position: Position
    commits: list[Commit] | None  # since the generation that it was to follow, if it could


def pin(folder: Folder, since: Generation | None = None) -> Generation:
    """The database as it is now, whatever a writer in another process is doing."""
    while True:
        number = current_number(folder)
        try:
            if pinned := _pin(folder, number, since if since and since.number == number else None):
                return pinned
        except OSError as error:
            if current_number(folder) == number:
                raise folder.unreadable(file_name(number, "manifest"), error) from error


def _pin(folder: Folder, number: int, since: Generation | None) -> Generation | None:
    name = file_name(number, "manifest")
    reader = ManifestReader(folder, name, file := folder.open(name))
    old = reader.version == 1
    locked = file.try_lock(exclusive=False) if old else file.try_pin(_FAR, _FAR + ALL.stop)
    # The writer deletes only manifests that are no longer current.
    if not locked or current_number(folder) != number:
        return None
    manifest, position = (since.manifest, since.position) if since else (Manifest(), Position())
    first, end, counters_end = position
    commits = []
    while True:
        if end != (latest := reader.end()) or not end:
            parts = list(reader.parts(end, latest))
            manifest, end = reader.applied(manifest, parts), latest
            first = first or (0 if old else parts[0].end)
            commits += [part.content for part in parts if isinstance(part.content, Commit)]
            usage, counters_end = read_counters(folder, number, counters_end)
            manifest = replace(manifest, usage=usage or manifest.usage)
        # Newest first: once a log has a record, those before it are complete.
        sizes = {log: folder.size(file_name(log, "log")) for log in reversed(manifest.logs)}
        if reader.end() == end:  # so no record speaks of a newer table or MOB file
            break
    if current_number(folder) != number:
        return None
    lock, at = file if old else folder.open(name), _FAR + manifest.next_number % ALL.stop
    if not (old or lock.try_pin(at, at + 1)):
        return None
    position = Position(first, end, counters_end)
    return Generation(number, manifest, sizes, lock, position, commits if since else None)


def is_pinned(manifest: File, versions: range) -> bool:
    return bool(versions) and manifest.is_pinned(_FAR + versions.start, _FAR + versions.stop)
