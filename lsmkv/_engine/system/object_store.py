"""The four requests that cold storage needs, each with a time limit, and their errors.

A store is a flat set of named objects under one URL. When `write` returns the object is durable,
and `names` lists it.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Final, Protocol, TypeVar
from urllib.parse import unquote
from weakref import WeakKeyDictionary

from lsmkv._engine.system.calls import Call
from lsmkv._engine.system.folder import Folder
from lsmkv._engine.system.fs import FileSystem, read_up_to, write_all
from lsmkv._errors import CorruptionError, Error, StorageError, UnsupportedError, import_extra

T = TypeVar("T")

TIMEOUT = 10.0  # seconds for a request, and one more for each `_SLOWEST` bytes that it carries
_SLOWEST: Final = 256 << 10
MOUNTED: Final = "MOUNTED"  # an empty file in a `file://` store, which is never deleted
_SECRET_NAME: Final = re.compile("KEY|SECRET|TOKEN|PASSWORD")


def _patience(size: int = 0) -> float:
    return TIMEOUT + size // _SLOWEST


class _Driver(Protocol):
    def prepare(self, in_use: bool) -> None:
        """Before an upload. A store is `in_use` if it should hold objects already."""

    def write(self, name: str, data: bytes) -> None: ...

    def read(self, name: str, offset: int, size: int) -> bytes | None:
        """None if the store is there and the object is not. Short at the object's end."""

    def names(self, start: str) -> list[str]: ...

    def delete(self, name: str) -> None: ...


class _Disk:
    """`file://`, through the engine's own seam: fsspec's local files are never synced."""

    def __init__(self, fs: FileSystem, path: str) -> None:
        self._fs = fs
        self._folder = Folder(fs, path)

    def prepare(self, in_use: bool) -> None:
        if in_use:
            self._require_mounted()
        else:
            self._folder.make()
            self._folder.sync_ancestors()
            self._put(MOUNTED, b"")

    def _require_mounted(self) -> None:
        """An absent disk may leave its mount point, where any request would seem to succeed."""
        try:
            self._fs.open(self._folder.path_of(MOUNTED))
        except FileNotFoundError:
            raise OSError(
                f"there is no file named {MOUNTED}, so its disk is taken not to be mounted"
            ) from None

    def write(self, name: str, data: bytes) -> None:
        self._require_mounted()
        self._put(name, data)

    def _put(self, name: str, data: bytes) -> None:
        # A name always gets the same bytes, so a try that was given up on can do no harm.
        file = self._fs.create(self._folder.path_of(name), truncate=False)
        write_all(file, data, 0)
        file.sync()
        self._folder.sync()

    def read(self, name: str, offset: int, size: int) -> bytes | None:
        try:
            return read_up_to(self._fs.open(self._folder.path_of(name)), size, offset)
        except FileNotFoundError:
            self._require_mounted()
            return None

    def names(self, start: str) -> list[str]:
        return [name for name in self._fs.list(self._folder.path) if name.startswith(start)]

    def delete(self, name: str) -> None:
        self._require_mounted()
        self._folder.delete(name)
        self._folder.sync()


class _Fsspec:
    def __init__(self, url: str) -> None:
        self._url = url
        self._is_s3 = url.startswith(("s3://", "s3a://"))
        self._clients: dict[int, Any] = {}  # by process, since a client does not survive a fork

    def _call(self, method: str, name: str, *arguments: Any, size: int = 0, **options: Any) -> Any:
        client = self._clients.get(os.getpid()) or self._connect()
        if client.async_impl:  # it can be cancelled, and so need not go on after it is given up on
            options["timeout"] = _patience(size) + 1
        return getattr(client, method)(f"{self._url}/{name}", *arguments, **options)

    def _connect(self) -> Any:
        fsspec = import_extra("fsspec", "s3")
        if self._is_s3:
            import_extra("s3fs", "s3")
        try:
            kind = fsspec.get_filesystem_class(self._url.partition("://")[0])
        except (ImportError, ValueError) as error:
            raise UnsupportedError(f"cannot use cold storage at {self._url}: {error}") from None
        client = kind(
            skip_instance_cache=True,
            use_listings_cache=False,
            **kind._get_kwargs_from_urls(self._url),
        )
        return self._clients.setdefault(os.getpid(), client)

    def prepare(self, in_use: bool) -> None:
        """An object store has no folders, and a bucket is its owner's to create."""

    def write(self, name: str, data: bytes) -> None:
        # In one piece: the parts of an unfinished upload are billed, and no listing shows them.
        options = {"chunksize": 1 << 30} if self._is_s3 else {}
        self._call("pipe_file", name, data, size=len(data), **options)

    def read(self, name: str, offset: int, size: int) -> bytes | None:
        try:
            return bytes(self._call("cat_file", name, size=size, start=offset, end=offset + size))
        except OSError as error:
            code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
            if code == "InvalidRange":
                return b""
            if isinstance(error, FileNotFoundError) and code != "NoSuchBucket":
                return None
            raise

    def names(self, start: str) -> list[str]:
        return [path.rpartition("/")[2] for path in self._call("glob", f"{start}*")]

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._call("rm_file", name)


class ColdStore:
    """Any failure of the store is a `StorageError`."""

    def __init__(self, fs: FileSystem, url: str) -> None:
        self.url = url
        self.reads = self.bytes_read = 0
        scheme, _, path = url.partition("://")
        path = unquote(path, errors="surrogateescape")  # the reverse of `Path.as_uri`
        self._driver: _Driver = _Disk(fs, path) if scheme == "file" else _Fsspec(url)

    def prepare(self, in_use: bool) -> None:
        self._ask(lambda: self._driver.prepare(in_use))

    def write(self, name: str, data: bytes) -> None:
        self._ask(lambda: self._driver.write(name, data), len(data))

    def read(self, name: str, offset: int, size: int) -> bytes:
        """Short at the object's end."""
        data = self._ask(lambda: self._driver.read(name, offset, size), size)
        if data is None:
            raise CorruptionError(f"{self.url}/{name} is missing from cold storage")
        self.reads += 1
        self.bytes_read += len(data)
        return data

    def names(self, start: str) -> list[str]:
        return self._ask(lambda: self._driver.names(start))

    def delete(self, name: str) -> None:
        self._ask(lambda: self._driver.delete(name))

    def _ask(self, request: Callable[[], T], size: int = 0) -> T:
        try:
            return Call(request).result(_patience(size))
        except Error:
            raise
        except Exception as error:  # each client library has its own
            cause = _without_secrets(str(error) or type(error).__name__)
        raise StorageError(f"cold storage at {self.url} failed: {cause}")


def _without_secrets(text: str) -> str:
    """A client's message may quote a header that it could not send, or its endpoint."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value.strip()) >= 8:
            text = text.replace(value.strip(), "***")
    return re.sub(r"//\S*@|Credential=\S*", "***", text)


_stores: Final[WeakKeyDictionary[Folder, dict[str, ColdStore]]] = WeakKeyDictionary()


def stores_of(folder: Folder) -> dict[str, ColdStore]:
    """Those that an open database has used, by URL."""
    return _stores.setdefault(folder, {})


def locate(folder: Folder, url: str) -> tuple[ColdStore, str]:
    """An object's store, and its name there."""
    prefix, _, name = url.rpartition("/")
    stores = stores_of(folder)
    return stores.get(prefix) or stores.setdefault(prefix, ColdStore(folder.fs, prefix)), name
