"""Copies a database to a new folder while writes go on.

The files of a pinned manifest never change, and its logs and MOB files only grow. So those files,
with the logs as long as they were at one moment, are what a kill at that moment would have left.
The copy is checked before it gets its CURRENT, and without one it does not open.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePath
from typing import Final

from msgspec.structs import replace

from lsmkv._engine.compaction.flush import flush
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.storage import manifest as manifests
from lsmkv._engine.storage.cold_object import whole
from lsmkv._engine.system.folder import CURRENT, LOCK, Folder, file_name
from lsmkv._engine.system.fs import File, FileSystem, write_all
from lsmkv._engine.tools.check import Checker
from lsmkv._engine.tools.check.blocks import ExaminedFolder
from lsmkv._errors import CorruptionError, LockedError, StorageError

UNFINISHED: Final = "UNFINISHED"  # an empty file, in a destination until it is whole
_CHUNK: Final = 1 << 20


def backup(engine: Engine, path: str) -> None:
    engine.require_open()
    engine.locks.refuse_reentry()
    engine.folder.require_anchor()
    source = Folder(engine.folder.fs, engine.folder.path)
    with destination(source, path) as target:
        logged = 0 if engine.settings.read_only else _write_out(engine)
        generation = manifests.pin(source)
        manifest = generation.manifest
        # Sized after the logs, so a MOB file has every value that they refer to.
        logs = {file_name(number, "log"): size for number, size in generation.log_sizes.items()}
        for name in sorted(manifest.file_names()):
            copy_file(source, target, name, logs[name] if name in logs else source.size(name))
        for meta in {meta.number: meta for meta in manifest.mobs() if meta.cold}.values():
            copy_file(whole(source, meta), target, meta.name, meta.size)
        manifest = manifest.all_local()  # so nothing that the original deletes can harm the copy

        checker = Checker(target)
        last = checker.verify(generation.number, manifest, generation.log_sizes, logged)
        if problems := checker.report().problems:
            raise CorruptionError(
                f"no backup was made, since the copy of {source.path} fails its check: "
                f"{problems[0].removeprefix(target.path + os.sep)}. "
                "`lsmkv repair` copies what is still readable."
            )
        # All of the copy is synced, so a cut in its last log must never read as a crash.
        manifests.store(target, generation.number, replace(manifest, synced=last))


def _write_out(engine: Engine) -> int:
    """Bring writes that are only in memory to the files. Returns how many the files then hold."""
    with engine.lock:
        seq = engine.seq
        if engine.wal.written >= seq or not engine.views.memory:
            return seq  # so a database whose disk has filled up can still be saved
        if engine.settings.durability != "skip_wal":
            with engine.errors.guard():
                engine.errors.finish(engine.wal.drain)
            return seq
    flush(engine, "before a backup")
    return seq


def copy_file(source: Folder, target: Folder, name: str, size: int) -> None:
    file = target.create_file(name)
    for offset in range(0, size, _CHUNK):
        write_all(file, source.read(name, offset, min(_CHUNK, size - offset)), offset)
    file.sync()


class _Destination(ExaminedFolder):
    """Remembers the files that it makes, since a process with no descriptor left cannot list it."""

    def __init__(self, fs: FileSystem, path: str) -> None:
        super().__init__(fs, path)
        self._made = {LOCK}

    def create_file(self, name: str, *, truncate: bool = True) -> File:
        self._made.add(name)
        return super().create_file(name, truncate=truncate)

    def clear(self) -> None:
        """CURRENT goes first, so that what a crash leaves of the copy does not open."""
        with suppress(OSError):
            self.create_file(UNFINISHED)
        self.delete(CURRENT)
        with suppress(OSError):
            self.sync()
        for name in sorted(self._made - {UNFINISHED}):
            self.delete(name)


@contextmanager
def destination(source: Folder, path: str) -> Iterator[Folder]:
    """A new or empty folder. After a failure it holds only UNFINISHED, and may be given again."""
    if not path or "://" in path:
        raise ValueError(f"the destination must be a folder, not {path!r}")
    target = _Destination(source.fs, os.path.abspath(path))
    if PurePath(os.path.realpath(path)).is_relative_to(os.path.realpath(source.path)):
        raise ValueError(f"the destination must be outside the database, and {path} is not")
    try:
        target.make()
        _require_empty(target)
        marker = target.create_file(UNFINISHED)
        if not marker.try_lock(exclusive=True):
            raise LockedError(f"another backup or repair is writing to {target.path}")
        _require_empty(target)  # another may have finished just before the lock
        try:
            target.sync_ancestors()
            target.sync()
            yield target
            target.delete(UNFINISHED)
            target.sync()
        except BaseException:
            with suppress(OSError):
                target.clear()
            raise
        finally:
            marker.unlock()
    except OSError as error:
        raise StorageError(f"cannot write to {target.path}: {error.strerror or error}") from error


def _require_empty(target: Folder) -> None:
    try:
        names = set(target.fs.list(target.path)) - {UNFINISHED, "lost+found"}
    except NotADirectoryError:
        raise ValueError(f"{target.path} is a file; give a new or empty folder") from None
    if names:
        raise ValueError(f"{target.path} is not empty; give a new or empty folder")
