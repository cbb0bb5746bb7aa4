"""Opening a folder: making sure that it is ours, locking it, and recovering from the last run."""

import os
import socket
import sys
from typing import Final

from lsmkv._engine.compaction.flush import flush, start_log
from lsmkv._engine.recovery.replay import Replay
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.storage import manifest as manifests
from lsmkv._engine.storage.manifest import Generation, Manifest
from lsmkv._engine.system.error_handler import is_out_of_room
from lsmkv._engine.system.events import Event, announce
from lsmkv._engine.system.folder import LOCK, NEXT_CURRENT, Folder, file_name, parse_name
from lsmkv._engine.system.fs import File, read_up_to, write_all
from lsmkv._errors import CorruptionError, LockedError, NotADatabaseError, StorageError

# What an interrupted creation leaves, and what systems put in folders unasked.
_HARMLESS: Final = {LOCK, NEXT_CURRENT, file_name(1, "manifest"), "lost+found", ".DS_Store"}
_HARMLESS.add(file_name(1, "counters"))
_HARMLESS.add("OWNER")  # the processes that share a folder lock it to choose who opens the engine
_CHUNK: Final = 1 << 20


def holds_database(folder: Folder) -> bool:
    """False if the folder is missing or empty. Raises if it holds something else."""
    try:
        names = set(folder.fs.list(folder.path))
    except FileNotFoundError:
        return False
    except NotADirectoryError:
        raise NotADatabaseError(f"{folder.path} is a file, and a database is a folder") from None
    if names <= _HARMLESS:
        return False
    try:
        manifests.current_number(folder)
    except CorruptionError:
        if any(name.endswith(".manifest") and parse_name(name) for name in names):
            raise
        raise NotADatabaseError(
            f"{folder.path} holds other files, such as {min(names - _HARMLESS)!r}, and no lsmkv "
            "database; a new one needs an empty folder"
        ) from None
    return True


def lock(folder: Folder) -> File:
    """Become the folder's one writer. The lock ends with the file, and so with the process."""
    file = folder.fs.create(folder.path_of(LOCK), truncate=False)
    if not file.try_lock(exclusive=True):
        holder = read_up_to(file, 256, 0).decode(errors="replace").strip() or "another process"
        raise LockedError(
            f"{folder.path} is open for writing in {holder}. Close it there, open it with "
            "read_only=True, or open it with shared=True in every process."
        )
    program = os.path.basename(sys.argv[0] if sys.argv else "") or "python"
    holder = f"process {os.getpid()} ({program}) on {socket.gethostname()}"
    write_all(file, os.fsencode(holder)[:255].ljust(255) + b"\n", 0)
    folder.anchor = LOCK, file
    return file


def require_files(folder: Folder, manifest: Manifest, names: list[str]) -> None:
    for name in sorted(manifest.file_names().difference(names)):
        raise folder.missing(name)


def recover(engine: Engine) -> None:
    """Load the manifest, and replay the logs. `resume` must follow before any write."""
    folder = engine.folder
    if holds_database(folder):
        folder.sync()  # a writer may have been killed between renaming CURRENT and syncing it
    else:
        folder.sync_ancestors()
        manifests.store(folder, 1, Manifest(next_number=2))
    generation = manifests.pin(folder)
    manifest, names = generation.manifest, folder.fs.list(folder.path)
    require_files(folder, manifest, names)
    ours = {name: parsed[0] for name in names if (parsed := parse_name(name))}
    engine.start_from(
        generation.number, manifest, max(manifest.next_number, 1 + max(ours.values()))
    )
    engine.start_writing(generation)
    # Only now is it certain which manifest a power cut would leave, and so what is an orphan.
    own = {file_name(generation.number, kind) for kind in ("manifest", "counters")}
    orphans = [name for name in ours.keys() - own if name not in engine.references]
    for name in orphans:
        if name.endswith(".manifest"):
            engine.obsolete_files.watch(name)
    engine.obsolete_files.discard(orphans, manifest.next_number)
    replay = _replay(engine, generation)
    if manifest.logs:
        reason = f"replayed {replay.records:,} records, since the database was not closed"
        announce(Event(kind="recovery", reason=reason, inputs=manifest.logs))


def resume(engine: Engine) -> None:
    """Flush whatever the logs held, and start a new log.

    The old logs leave the manifest before the first new write, so nothing ever follows a torn one.
    """
    engine.sweep()
    flush(engine, "recovered from the log")
    start_log(engine)


def sync_old_logs(engine: Engine) -> None:
    """Put the old logs on disk, when there is no room to flush what they hold.

    This must be done, because any later commit will say that their writes are synced.
    """
    for name in (file_name(log, "log") for log in engine.manifest.logs):
        _write_again(engine.folder, name, range(engine.folder.size(name)))


def _replay(engine: Engine, generation: Generation) -> Replay:
    folder, manifest = engine.folder, generation.manifest
    replay, has_room = Replay(folder, manifest, engine.views), True

    def save() -> None:
        while replay.unsynced:
            _write_again(folder, *replay.unsynced.popitem())
        engine.seq = replay.seq
        engine.wal.start_at(replay.seq)
        engine.clock.move_past(replay.time)

    def save_if_full() -> None:
        nonlocal has_room
        if has_room and engine.views.memory > engine.settings.memstore_size:
            save()
            try:
                flush(engine, "recovered from the log")
            except StorageError as error:
                if engine.errors.refusal or not is_out_of_room(error):
                    raise
                has_room = False

    replay.run(generation.log_sizes, save_if_full)
    save()
    return replay


def _write_again(folder: Folder, name: str, span: range) -> None:
    """Write bytes again where they are, and sync them.

    A sync alone is not enough. After a failed one, Linux still shows pages that it will never
    write.
    """
    file = folder.create_file(name, truncate=False)
    for offset in span[::_CHUNK]:
        write_all(file, folder.read(name, offset, min(_CHUNK, span.stop - offset)), offset)
    file.sync()
