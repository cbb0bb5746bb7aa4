"""Deletes files that nothing refers to any more. Never by age.

A file that has left the manifest may still be needed by a read in this process, which then holds
its `StoredFile`, or by a reader in another, which has pinned a version that names it.
"""

import threading
from collections import Counter
from collections.abc import Container, Iterable
from contextlib import suppress

from lsmkv._engine.storage import manifest
from lsmkv._engine.storage.manifest import pins
from lsmkv._engine.storage.manifest.log import ManifestReader
from lsmkv._engine.system.error_handler import ErrorHandler
from lsmkv._engine.system.folder import Folder
from lsmkv._engine.system.fs import File


class ObsoleteFiles:
    def __init__(self, folder: Folder, errors: ErrorHandler) -> None:
        self._folder = folder
        self._errors = errors
        self._obsolete: dict[str, int] = {}  # each -> the first version that does without it
        self._manifests: dict[str, None] = {}  # those that a reader may have
        # Files wait here, so that a sweep asks once about each pin and not about each file.
        self._pinned: dict[tuple[str, int], dict[str, int]] = {}  # by manifest and version
        self._format_1: dict[str, set[str]] = {}  # a locked manifest -> its files and objects
        self.lock = threading.RLock()

    def watch(self, name: str) -> None:
        """A manifest that is current, or has been, or is about to be."""
        self._manifests[name] = None

    def discard(self, names: Iterable[str], version: int = 0) -> None:
        """Files that the manifest on disk does not name. No `version`: none ever did."""
        for name in names:
            if version:
                self._obsolete[name] = version
            else:
                self._obsolete.setdefault(name, 0)

    def has(self, name: str) -> bool:
        """Whether a file is still waiting to be deleted."""
        with self.lock:
            return name in self._obsolete or any(name in held for held in self._pinned.values())

    def unpinned(self, objects: dict[str, int]) -> set[str]:
        """The cold objects that no reader needs, given the first version without each."""
        with self.lock, self._errors.attempt():
            readers = self._readers()
            return {url for url in objects if not self._pin_on(url, objects[url], readers)}

    def sweep(self, in_use: Container[str], among: Iterable[str] | None = None) -> None:
        if not (self._obsolete or self._pinned) or self._errors.refusal:
            return
        with self.lock, self._errors.attempt():
            # First: a reader that comes later cannot need these.
            if among is None:
                waiting = self._obsolete.copy()
            else:
                waiting = {name: self._obsolete[name] for name in among if name in self._obsolete}
            readers = self._readers()
            for name, version in list(self._pinned):
                if not self._still_pinned(name, version, readers):
                    self._obsolete.update(self._pinned[name, version])
                    waiting |= self._pinned.pop((name, version))
            for name, version in sorted(waiting.items()):
                if name in self._manifests or name in in_use:
                    continue
                if readers and (pin := self._pin_on(name, version, readers)):
                    self._pinned.setdefault(pin, {})[name] = version
                else:
                    self._folder.delete(name)
                self._obsolete.pop(name, None)

    def held_back(self, in_use: Container[str]) -> Counter[str]:
        """Bytes of files that would be deleted but for `scans` here, or else for `replicas`."""
        with self.lock:
            holders = {name: "replicas" for held in self._pinned.values() for name in held}
            holders |= {name: "scans" for name in self._obsolete.copy() if name in in_use}
            sizes: Counter[str] = Counter()
            for name, holder in holders.items():
                with suppress(OSError):
                    sizes[holder] += self._folder.open(name).size()
            return sizes

    def _readers(self) -> dict[str, File]:
        """The manifests that have readers. Old ones that have none are deleted."""
        readers = {}
        for name in list(self._manifests):
            old = name in self._obsolete  # before the look, since until then readers may come
            try:
                file = self._folder.open(name)
            except FileNotFoundError:
                self._folder.require_anchor()
            else:
                if pins.is_pinned(file, pins.ALL) or (old and self._is_locked(name, file)):
                    readers[name] = file
                    continue
            if old:
                self._folder.delete(name)  # under the lock of format 1, so no reader takes it up
                self._format_1.pop(name, None)
                self._obsolete.pop(name, None)
                del self._manifests[name]
        return readers

    def _is_locked(self, name: str, file: File) -> bool:
        """As a reader of format 1 does it."""
        if file.try_lock(exclusive=True):
            return False
        if name not in self._format_1 and ManifestReader(self._folder, name, file).version == 1:
            old = manifest.read(self._folder, name, file)
            self._format_1[name] = old.file_names() | old.cold_objects()
        return True

    def _still_pinned(self, name: str, version: int, readers: dict[str, File]) -> bool:
        if name not in readers:
            return False
        return name in self._format_1 or pins.is_pinned(readers[name], range(version, version + 1))

    def _pin_on(self, name: str, gone: int, readers: dict[str, File]) -> tuple[str, int] | None:
        """A manifest and a version, if some reader needs the file or object."""
        digits = name.rpartition("/")[2].partition(".")[0].partition("-")[0]
        versions = range(int(digits) + 1, gone)
        for each, file in readers.items():
            if name in self._format_1.get(each, ()):
                return each, 0
            if pins.is_pinned(file, versions):
                while len(versions) > 1:
                    lower, upper = versions[: len(versions) // 2], versions[len(versions) // 2 :]
                    versions = upper if pins.is_pinned(file, upper) else lower
                return each, versions.start
        return None
