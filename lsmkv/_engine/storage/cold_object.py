"""An object in cold storage, dressed as a folder that holds one MOB file.

So `mob` reads, verifies and caches a cold value with the code that it has for a local one.
"""

from typing import Final
from weakref import WeakValueDictionary

from lsmkv._engine.mvcc.cells import MobRef
from lsmkv._engine.storage.cache import BlockCache, StoredFile
from lsmkv._engine.storage.manifest import MobMeta
from lsmkv._engine.system.folder import Folder
from lsmkv._engine.system.object_store import locate

_PIECE: Final = 8 << 20


class Held:
    """A value that is served without a request for as long as someone keeps this."""

    __slots__ = ("__weakref__", "value")

    def __init__(self, value: bytes) -> None:
        self.value = value


class ColdObject(Folder):
    """Each read is one ranged GET."""

    def __init__(self, home: Folder, url: str, size: int) -> None:
        super().__init__(home.fs, url)
        self._store, self._name = locate(home, url)
        self._size = size
        self.held: WeakValueDictionary[int, Held] = WeakValueDictionary()  # by offset

    def path_of(self, name: str) -> str:
        return self.path

    def size(self, name: str) -> int:
        return self._size

    def read(self, name: str, offset: int, size: int) -> bytes:
        data = self._fetch(offset, size)
        if len(data) < size:
            raise self.damage(name, offset, f"the file ends within the {size} bytes expected here")
        return data

    def refuse_newer(self, name: str) -> None:
        """Not worth a request: whoever named it in the manifest had read its header."""

    def hold(self, refs: list[MobRef]) -> list[Held]:
        """Fetch values that follow each other, in one request. Reading them checks them."""
        start = refs[0][1]
        data = self._get(start, refs[-1][1] + refs[-1][2] - start)
        return [
            self.held.setdefault(offset, Held(data[offset - start : offset - start + size]))
            for _, offset, size, *_ in refs
        ]

    def _fetch(self, offset: int, size: int) -> bytes:
        held = self.held.get(offset)
        return held.value if held and len(held.value) == size else self._get(offset, size)

    def _get(self, offset: int, size: int) -> bytes:
        return self._store.read(self._name, offset, size, self._size)


class _Downloaded(ColdObject):
    def __init__(self, home: Folder, url: str, size: int) -> None:
        super().__init__(home, url, size)
        self._data = bytearray()
        while (done := len(self._data)) < size:
            wanted = min(_PIECE, size - done)
            self._data += self._get(done, wanted)
            if len(self._data) < done + wanted:
                break
        self._size = len(self._data)

    def _fetch(self, offset: int, size: int) -> bytes:
        return bytes(memoryview(self._data)[offset : offset + size])


def stored_mob(folder: Folder, cache: BlockCache, meta: MobMeta) -> StoredFile:
    """For reading some of a MOB file's values, wherever it is."""
    source = ColdObject(folder, meta.cold, meta.size) if meta.cold else folder
    return StoredFile(source, cache, meta.name)


def whole(folder: Folder, meta: MobMeta) -> Folder:
    """For reading all of a MOB file. A cold one is downloaded now, into memory."""
    return _Downloaded(folder, meta.cold, meta.size) if meta.cold else folder
