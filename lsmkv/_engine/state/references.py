"""Counts the manifest's references to each file, so that a commit knows what it makes obsolete."""

from collections import Counter
from collections.abc import Mapping

from lsmkv._engine.storage.manifest import Manifest
from lsmkv._engine.system.folder import file_name


class References:
    """Only the holder of the manifest's lock changes them."""

    def __init__(self, manifest: Manifest) -> None:
        self._counts = Counter(each for t in manifest.all_tables() for each in t.locations())
        self._counts.update(file_name(number, "log") for number in manifest.logs)
        # The cold objects that are claimed and not used -> the first version without each.
        self.unused_objects = {
            url: manifest.next_number for url in manifest.claims.objects if url not in self._counts
        }

    def __contains__(self, name: object) -> bool:
        return name in self._counts

    def after(self, changes: Mapping[str, int]) -> dict[str, int]:
        """The new counts, for `update`."""
        return {name: self._counts[name] + change for name, change in changes.items()}

    def update(self, counts: dict[str, int], manifest: Manifest) -> None:
        """Safe to repeat."""
        for name, count in counts.items():
            if count:
                self._counts[name] = count
            else:
                self._counts.pop(name, None)
            if not count and name in manifest.claims.objects:
                self.unused_objects.setdefault(name, manifest.next_number)
            else:
                self.unused_objects.pop(name, None)
