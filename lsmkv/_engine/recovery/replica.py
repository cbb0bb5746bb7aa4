"""A read-only handle's picture of a folder that another process may be writing."""

from collections.abc import Iterable
from functools import partial
from operator import call
from time import sleep
from weakref import WeakKeyDictionary

from lsmkv._engine.recovery.recovery import require_files
from lsmkv._engine.recovery.replay import Replay
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.state.references import References
from lsmkv._engine.state.view import TableView
from lsmkv._engine.state.views import Views
from lsmkv._engine.storage import manifest as manifests
from lsmkv._engine.storage.cache import StoredFile
from lsmkv._engine.storage.manifest import Generation
from lsmkv._engine.storage.manifest.edits import Commit, Draft
from lsmkv._engine.system.folder import file_name
from lsmkv._engine.system.fs import File
from lsmkv._engine.system.locks import fork_safe_lock
from lsmkv._model import LATEST

_refreshing = fork_safe_lock()


class _Slot(TableSlot):
    """A slot whose `view` is unset for the instant in which views and read point change.

    A reader that finds it unset waits until it is back.
    """

    __slots__ = ()

    def __getattr__(self, name: str) -> TableView | None:
        if name != "view":
            raise AttributeError(name)
        while True:
            try:
                return object.__getattribute__(self, name)  # type: ignore[no-any-return]
            except AttributeError:
                sleep(0)


class Replica:
    """Pins a version and replays its logs into MemStores of its own. It writes nothing."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._generation: Generation | None = None
        self._replay: Replay | None = None  # None if the next refresh must start afresh
        self._references = References(engine.manifest)
        # A file that has left the views keeps its pin for as long as an open scan has the file.
        self._pins: WeakKeyDictionary[StoredFile, File] = WeakKeyDictionary()

    def refresh(self) -> None:
        engine = self._engine
        engine.locks.refuse_reentry()
        with _refreshing:
            old, replay = self._generation, self._replay
            try:
                new = manifests.pin(engine.folder, old if replay else None)
            finally:
                engine.folder.require_anchor()
            self._replay = None
            if old is None or replay is None or new.commits is None:
                views, self._references = self._start(new), References(new.manifest)
                gone = [name for name in list(views.in_use) if name not in self._references]
                replay = Replay(engine.folder, new.manifest, views)
            else:
                views, gone = engine.views, self._follow(new.commits)
                replay = self._continued(replay, old, new)
            if old and (gone or new.commits is None):
                self._keep_pinned(gone, old.lock)
                engine.folder.close_files()  # or a deleted file's space would not come back
            replay.run(new.log_sizes)
            engine.require_open()
            engine.folder.anchor = file_name(new.number, "manifest"), new.lock
            engine.manifest_number, engine.manifest, engine.views = new.number, new.manifest, views
            self._publish(replay.seq)
            self._generation, self._replay = new, replay

    def _start(self, generation: Generation) -> Views:
        engine, manifest = self._engine, generation.manifest
        require_files(engine.folder, manifest, engine.folder.fs.list(engine.folder.path))
        views = engine.views.successor()
        views.unpublished = dict.fromkeys(engine.slots)
        views.update(manifest)
        engine.usage.resume(manifest.usage, views)
        return views

    def _follow(self, commits: list[Commit]) -> list[str]:
        """Apply commits to the views, and return the files that have left the manifest."""
        views = self._engine.views
        gone: list[str] = []
        views.dropped_after = LATEST
        for commit in commits:
            draft = Draft(views.manifest).apply(commit)
            views.follow(draft.finish(), draft.delta)
            for mobs in draft.delta.dropped_mobs:  # at once, since no writer waits for a replica
                draft.delta.references.subtract(mob.location for mob in mobs.values())
            counts = self._references.after(draft.delta.references)
            self._references.update(counts, views.manifest)
            gone += counts
        return [name for name in gone if name not in self._references]

    def _continued(self, replay: Replay, old: Generation, new: Generation) -> Replay:
        engine, manifest = self._engine, new.manifest
        views, counted = engine.views, manifest.usage is not old.manifest.usage
        # If the last refresh came in the middle of a flush, the MemStores mix writes that are now
        # in files with later ones. They are then emptied, and the log is replayed again.
        mixed = views.dropped_after < replay.seq or (counted and manifest.usage.seq < replay.seq)
        if counted or mixed:
            engine.usage.resume(manifest.usage, views)
        if mixed:
            views.set_memstores({key: (views.new_memstore(key),) for key in views.dirty.copy()})
            return Replay(engine.folder, manifest, views)
        replay.follow(manifest)
        return replay

    def _keep_pinned(self, names: Iterable[str], pin: File) -> None:
        in_use = self._engine.views.in_use
        for name in names:
            if (file := in_use.get(name)) and file not in self._pins:
                self._pins[file] = pin

    def _publish(self, seq: int) -> None:
        """Switch the views and the read point together, so that no read pairs old with new.

        An old view lacks some writes up to `seq`, and a new one has some past the old read point.
        """
        engine = self._engine
        slots, changes = engine.changes_to_slots(_Slot)
        # The old views are held until the end, so that none of their finalizers runs between the
        # steps.
        _old_views = [slot.view for slot, _ in changes]
        steps = [partial(delattr, slot, "view") for slot, _ in changes]
        steps.append(partial(setattr, engine, "seq", seq))
        steps += [partial(setattr, slot, "view", view) for slot, view in changes]
        list(map(call, steps))  # in C, where no signal handler can come between them
        engine.slots, engine.views.unpublished = slots, {}

    def close(self) -> None:
        self._generation = self._replay = None
        self._pins.clear()
