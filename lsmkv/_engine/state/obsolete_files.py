"""Deletes files that nothing refers to any more. Never by age.

A file that has left the manifest may still be needed by a read in this process, which then holds
its `StoredFile`, or by a reader in another, which holds a lock on an older manifest that names it.
"""

import threading
from collections.abc import Container, Iterable

from lsmkv._engine.storage import manifest
from lsmkv._engine.system.error_handler import ErrorHandler
from lsmkv._engine.system.folder import Folder


class ObsoleteFiles:
    def __init__(self, folder: Folder, errors: ErrorHandler) -> None:
        self._folder = folder
        self._errors = errors
        self._obsolete: set[str] = set()
        self._locked: dict[str, set[str]] = {}  # an old manifest -> its files and cold objects
        self.lock = threading.RLock()

    def discard(self, names: Iterable[str]) -> None:
        """Files that the manifest on disk does not name, old manifests included."""
        self._obsolete.update(list(names))  # one step, so a manifest arrives with its files

    def has(self, name: str) -> bool:
        """Whether a file is still waiting to be deleted."""
        return name in self._obsolete

    def needed_by_readers(self) -> set[str]:
        """The files and cold objects of every manifest that was current before this call."""
        with self.lock, self._errors.attempt():
            return self._needed(self._obsolete.copy())

    def sweep(self, in_use: Container[str]) -> None:
        if not self._obsolete or self._errors.refusal:
            return
        with self.lock, self._errors.attempt():
            obsolete = sorted(self._obsolete.copy())
            needed = self._needed(obsolete)
            for name in obsolete:
                if name in self._obsolete and name not in needed and name not in in_use:
                    self._delete(name)

    def _needed(self, obsolete: Iterable[str]) -> set[str]:
        manifests = sorted(name for name in obsolete if name.endswith(".manifest"))
        return set().union(*map(self._release, manifests))

    def _release(self, name: str) -> set[str]:
        """Delete an old manifest, or return what its readers need."""
        try:
            file = self._folder.fs.open(self._folder.path_of(name))
        except FileNotFoundError:
            return set()
        if file.try_lock(exclusive=True):
            self._delete(name)  # under the lock, so that no reader takes it up meanwhile
            return set()
        if name not in self._locked:
            old = manifest.read(self._folder, name, file)
            self._locked[name] = old.file_names() | old.cold_objects() | {name}
        return self._locked[name]

    def _delete(self, name: str) -> None:
        self._folder.delete(name)
        self._obsolete.discard(name)
        self._locked.pop(name, None)
