"""Moves one MOB file to cold storage, or back. Until the manifest changes, nothing has happened.

The way out is: note the object's name in the manifest, claim it, upload it, read it back, and
commit. The engine then deletes the local file, as it does any that the manifest no longer names.
"""

from collections.abc import Callable

from msgspec.structs import replace

from lsmkv._engine.cold.claims import Claimant, token
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.cache import StoredFile
from lsmkv._engine.storage.cold_object import whole
from lsmkv._engine.storage.manifest import Manifest, MobMeta
from lsmkv._engine.storage.manifest.edits import MoveMob
from lsmkv._engine.system.events import Event, announce
from lsmkv._engine.system.folder import HEADER_SIZE, Folder, file_name
from lsmkv._engine.system.object_store import locate
from lsmkv._errors import CorruptionError, StorageError


class Transfers:
    """Moves one file at a time."""

    def __init__(self, engine: Engine, claimant: Claimant) -> None:
        self._engine = engine
        self._claimant = claimant
        # The object of each file whose upload failed. The next try uses the same one, so that an
        # outage does not leave a pile of them.
        self._unfinished: dict[int, str] = {}

    def reserved(self) -> set[str]:
        """The objects that another try may yet need."""
        unfinished = self._unfinished.copy()
        references = self._engine.references
        return {url for number, url in unfinished.items() if file_name(number, "mob") in references}

    def upload(self, table: str, number: int, prefix: str, reason: str) -> None:
        engine = self._engine
        if (found := self._seal(number)) is None:
            return
        meta, pin = found
        data = self._verified(pin.folder, meta)
        del found, pin
        url = self._unfinished.get(number, "")
        if url.rpartition("/")[0] != prefix:
            url = self._unfinished[number] = f"{prefix}/{number:06d}-{token()}.mob"
        store, name = locate(engine.folder, url)
        store.prepare(
            any(
                cold.startswith(f"{prefix}/") and cold in engine.references
                for cold in engine.manifest.claims.objects
            )
        )
        self._claimant.intend(url)
        self._claimant.claim(url)
        store.write(name, data)
        engine.errors.check()
        try:
            copy = whole(engine.folder, replace(meta, cold=url))
            arrived = copy.read(meta.name, 0, meta.size) == data
        except CorruptionError:
            arrived = False
        if not arrived:
            raise StorageError(
                f"{url} reads back differently from what was written; it is not used"
            )
        try:
            self._commit(number, lambda old: replace(old, cold=url, size=meta.size))
        finally:
            del self._unfinished[number]
        announce(_event("cold_move", table, meta, f"{reason}; now at {url}"))

    def _seal(self, number: int) -> tuple[MobMeta, StoredFile] | None:
        """Stop writes to a MOB file, and return its entry and a handle that keeps it on disk.

        The entry has the file's final size, which also covers the values that are not flushed.
        Returns None if the file has gone, or has moved already.
        """
        engine = self._engine
        with engine.lock:
            engine.errors.check()
            for writer, file in list(engine.open_mobs.items()):
                if file.number == number:
                    engine.seal_writer(writer)
            views = list(engine.views.tables.values())
            metas = [view.meta.mobs[number] for view in views if number in view.mobs]
            if not metas or metas[0].cold:
                return None
            stores = [store for _, store in engine.views.dirty_stores()]
            ends = [m.mob_ends.get(number, 0) for store in stores for m in store.memstores]
            # The manifest may be ahead of the views, and has the snapshots too.
            metas += _entries(engine.manifest, number)
            size = max([*ends, *(meta.size for meta in metas)])
            return replace(metas[0], size=size), engine.views.stored(metas[0].name)

    def recall(self, table: str, meta: MobMeta) -> None:
        """Bring a mostly dead file back, where compactions can take its live values out."""
        engine = self._engine
        data = self._verified(whole(engine.folder, meta), meta)
        with engine.flush_lock, engine.new_files() as created:
            created.append(meta.name)
            file = engine.folder.create(meta.number, "mob")
            file.append(data[HEADER_SIZE:])
            file.sync()
            self._commit(meta.number, lambda old: replace(old, cold=None, outbound=True))
        announce(_event("cold_recall", table, meta, "most of its values are dead"))

    def _verified(self, source: Folder, meta: MobMeta) -> bytes:
        stored = StoredFile(source, self._engine.cache, meta.name)
        for ref in mob.walk(stored, meta.size):
            mob.read(stored, ref)
        return source.read(meta.name, 0, meta.size)

    def _commit(self, number: int, change: Callable[[MobMeta], MobMeta]) -> None:
        engine = self._engine
        # A clone or a restore copies a snapshot's list of files under this lock.
        with engine.flush_lock:
            engine.commit(lambda m: [MoveMob(change(old)) for old in _entries(m, number)[:1]])
            engine.sweep()


def _entries(manifest: Manifest, number: int) -> list[MobMeta]:
    """A file's manifest entry in each table and snapshot that has it."""
    return [table.mobs[number] for table in manifest.all_tables() if number in table.mobs]


def _event(kind: str, table: str, meta: MobMeta, reason: str) -> Event:
    return Event(
        kind=kind,
        reason=reason,
        table=table,
        family=meta.family,
        inputs=(meta.number,),
        size=meta.size,
    )
