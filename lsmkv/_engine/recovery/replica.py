"""A read-only handle's picture of a folder that another process may be writing."""

from lsmkv._engine.recovery.recovery import require_files
from lsmkv._engine.recovery.replay import Replay
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.storage import manifest as manifests
from lsmkv._engine.system.folder import file_name
from lsmkv._engine.system.locks import fork_safe_lock

_refreshing = fork_safe_lock()


class Replica:
    """Pins a manifest and replays its logs into MemStores of its own. It writes nothing."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._replay: Replay | None = None

    def refresh(self) -> None:
        engine = self._engine
        engine.locks.refuse_reentry()
        with _refreshing:
            try:
                generation = manifests.pin(engine.folder)
            finally:
                engine.folder.require_anchor()
            manifest, replay, views = generation.manifest, self._replay, engine.views
            if replay is None or generation.number != engine.manifest_number:
                require_files(engine.folder, manifest, engine.folder.fs.list(engine.folder.path))
                views = views.successor(generation)
                views.update(manifest)
                engine.usage.resume(manifest.usage, views)
                replay = Replay(engine.folder, manifest, views)
                engine.folder.close_files()  # or a deleted file's space would not come back
            replay.run(generation.log_sizes)
            engine.require_open()
            engine.folder.anchor = file_name(generation.number, "manifest"), generation.lock
            # The read point first: older views hold nothing past it, and newer ones need all of it.
            engine.seq = replay.seq
            engine.manifest_number, engine.manifest = generation.number, manifest
            engine.views, self._replay = views, replay
            engine.publish()

    def close(self) -> None:
        self._replay = None
