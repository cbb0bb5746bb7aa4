"""Who may delete an object, and when.

    000012-<random>.mob                   the MOB file, under a name that nothing else will draw
    000012-<random>.mob.<owner>.claim     empty; one for each database that needs it

A database touches only the objects in its manifest's `claims`, and never goes by a listing of the
store, so any number can share a prefix. An object enters that list before its upload begins and
leaves it after its deletion, so a crash forgets none.

A copy of a folder refers to the original's objects. It sees that it is a copy when it is first
opened for writing, becomes another owner, and claims them too. Each owner withdraws its own claim
and *then* looks for others, so the last one to let go deletes the object, also in a race.
"""

import os
from collections.abc import Callable
from typing import Any, Final

from msgspec.structs import replace

from lsmkv._engine.state.engine import Engine
from lsmkv._engine.storage.manifest import Claims, Manifest
from lsmkv._engine.storage.manifest.edits import ChangeClaims
from lsmkv._engine.system.events import Event, announce, logger
from lsmkv._engine.system.object_store import locate

# An upload that was given up on may still arrive for this many milliseconds, so its object is
# deleted once more after that.
STRAGGLERS: Final = 3600 * 1000


def token() -> str:
    return os.urandom(16).hex()


def _is_same_folder(before: str, now: str) -> bool:
    """Compare two results of `FileSystem.identity`, which are `device:inode[:generation]`.

    If both have a generation, the device's number is ignored.
    """
    a, b = before.split(":"), now.split(":")
    return a[1:] == b[1:] if len(a) == len(b) == 3 else a[:2] == b[:2]


class Claimant:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        # These objects have been deleted once, and stay listed in case an upload arrives late.
        self._released: set[str] = set()

    def notice_copying(self) -> None:
        """Find out if the folder is a copy. This must come before anything is deleted."""
        engine, old = self._engine, self._engine.manifest.claims
        if not old.owner or old.place == (place := self._place()):
            return
        if _is_same_folder(old.place, place):
            engine.edit(ChangeClaims(replace(old, place=place, objects={})))
            return
        # Objects that the original was still uploading or deleting are left to the original.
        objects = dict.fromkeys(engine.manifest.cold_objects(), 0)
        claims = Claims(token(), place, objects, inherited=bool(objects))
        engine.edit(ChangeClaims(claims, tuple(old.objects.keys() - objects.keys())))
        if objects:
            logger.warning(
                "%s is a copy, and shares %d files in cold storage with its original. They stay "
                "until both let go; the original's claims end in .%s.claim",
                *(engine.folder.path, len(objects), old.owner),
            )

    def claim_inherited(self) -> None:
        for url in self._engine.manifest.claims.objects:
            self.claim(url)
        self._change(lambda claims: {"inherited": False})

    def intend(self, url: str) -> None:
        """List a new object in the manifest. This must come before any request about it."""
        now = self._engine.clock.now()
        self._change(
            lambda claims: {
                "owner": claims.owner or token(),
                "place": claims.place or self._place(),
                "objects": {url: now},
            }
        )

    def claim(self, url: str) -> None:
        self._engine.errors.check()
        store, name = locate(self._engine.folder, url)
        store.write(self._claim_name(name), b"")

    def unused(self) -> set[str]:
        """The objects that no table or snapshot has, and that have a deletion due."""
        manifest, now = self._engine.manifest, self._engine.clock.now()
        objects = manifest.claims.objects
        return {
            url
            for url in self._engine.references.unused_objects.copy()
            if url not in self._released or objects.get(url, 0) + STRAGGLERS <= now
        }

    def dead(self) -> set[str]:
        """The unused objects that no read needs either, in this process or another."""
        engine = self._engine
        if not self.unused():
            return set()
        with engine.lock:  # so that no view is half made
            engine.errors.check()
            gone = engine.references.unused_objects.copy()
            unread = {
                u: gone[u] for u in self.unused() if u in gone and u not in engine.views.in_use
            }
        return engine.obsolete_files.unpinned(unread)

    def release(self, urls: list[str]) -> None:
        engine, done = self._engine, []
        started = engine.clock.now()
        try:
            for url in urls:
                engine.errors.check()
                store, name = locate(engine.folder, url)
                store.delete(self._claim_name(name))
                # Delete the object only if the listing shows it and no claim. A listing that lacks
                # even the object cannot be trusted to show other owners' claims.
                if store.names(name) == [name]:
                    store.delete(name)
                done.append(url)
        finally:
            if done and not engine.errors.refusal:
                self._forget(done, started)

    def _forget(self, urls: list[str], when: int) -> None:
        objects = self._engine.manifest.claims.objects
        if first := [url for url in urls if url not in self._released]:
            numbers = sorted(int(url.rpartition("/")[2].partition("-")[0]) for url in first)
            reason = "nothing refers to these objects any more"
            announce(Event(kind="cold_cleanup", reason=reason, inputs=tuple(numbers)))
        over = {url for url in urls if objects[url] + STRAGGLERS <= when}
        if over:
            self._change(lambda _: {}, forgotten=tuple(sorted(over)))
        self._released = self._released.union(urls) - over

    def _claim_name(self, name: str) -> str:
        return f"{name}.{self._engine.manifest.claims.owner}.claim"

    def _place(self) -> str:
        return self._engine.folder.fs.identity(self._engine.folder.path)

    def _change(
        self, fields: Callable[[Claims], dict[str, Any]], forgotten: tuple[str, ...] = ()
    ) -> None:
        """Commit new values for some fields of the claims. The field `objects` has those to add."""

        def change(manifest: Manifest) -> list[ChangeClaims]:
            claims = replace(manifest.claims, **{"objects": {}} | fields(manifest.claims))
            return [ChangeClaims(claims, forgotten)]

        # `close` holds this lock too, so the commit either comes before the closing or is refused.
        with self._engine.flush_lock:
            self._engine.commit(change)
            self._engine.sweep()
