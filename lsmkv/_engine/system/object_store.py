"""The four requests that cold storage needs, each with a time limit, and their errors.

A store is a flat set of named objects under one URL. When `write` returns the object is durable,
and `names` lists it.
"""

import hashlib
import os
import re
from base64 import b64encode
from collections.abc import Callable, Mapping
from typing import Any, Final, Protocol, TypeVar
from urllib.parse import unquote, urlsplit
from weakref import WeakKeyDictionary

from lsmkv._engine.system.calls import Call, hedged
from lsmkv._engine.system.folder import Folder
from lsmkv._engine.system.fs import FileSystem, read_up_to, write_all
from lsmkv._errors import CorruptionError, Error, StorageError, UnsupportedError, import_extra

T = TypeVar("T")

TIMEOUT = 10.0  # seconds for a request, and one more for each `_SLOWEST` bytes that it carries
_SLOWEST: Final = 256 << 10
_SETUP: Final = 120.0  # seconds to load a client library, which no request pays for
MOUNTED: Final = "MOUNTED"  # an empty file in a `file://` store, which is never deleted
_SECRET_NAME: Final = re.compile("KEY|SECRET|TOKEN|PASSWORD")


def _patience(size: int = 0) -> float:
    return TIMEOUT + size // _SLOWEST


class _Driver(Protocol):
    def connect(self) -> None:
        """Called before each request, and outside its time limit."""

    def prepare(self, in_use: bool) -> None:
        """Called before an upload. A store is `in_use` if it should hold objects already."""

    def write(self, name: str, data: bytes) -> None: ...

    def read(self, name: str, offset: int, size: int) -> bytes | None:
        """Read a range, or return None if the store is there and the object is not.

        The result may be shorter or longer than was asked for.
        """

    def names(self, start: str) -> list[str]: ...

    def delete(self, name: str) -> None: ...


class _Disk:
    """`file://`, through the engine's own seam: fsspec's local files are never synced."""

    def __init__(self, fs: FileSystem, path: str) -> None:
        self._fs = fs
        self._folder = Folder(fs, path)

    def connect(self) -> None:
        """There is no client to load."""

    def prepare(self, in_use: bool) -> None:
        if in_use:
            self._require_mounted()
        else:
            self._folder.make()
            self._folder.sync_ancestors()
            self._put(MOUNTED, b"")

    def _require_mounted(self) -> None:
        """Raise unless the store's disk is mounted.

        An absent disk may leave its mount point behind, where any request would seem to succeed.
        """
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
        self._clients: dict[int, Any] = {}  # by process, since a client does not survive a fork
        self._connected = 0  # the process whose client is ready

    def connect(self) -> None:
        if self._connected != os.getpid():
            Call(self._connect).result(_SETUP)
            self._connected = os.getpid()

    def _connect(self) -> None:
        fsspec = import_extra("fsspec", "s3")
        try:
            kind = fsspec.get_filesystem_class(self._url.partition("://")[0])
        except (ImportError, ValueError) as error:
            raise UnsupportedError(f"cannot use cold storage at {self._url}: {error}") from None
        options = self._options(fsspec.config.apply_config(kind, {}))
        client = kind(skip_instance_cache=True, **options, **kind._get_kwargs_from_urls(self._url))
        self._clients.setdefault(os.getpid(), client)

    def _options(self, configured: dict[str, Any]) -> dict[str, Any]:
        """Options for the client.

        They replace those of the same names in the user's configuration.
        """
        return {"use_listings_cache": False}

    def _call(self, method: str, name: str, *arguments: Any, size: int = 0, **options: Any) -> Any:
        client = self._clients[os.getpid()]
        # An asynchronous client can cancel a request, so one that is given up on need not go on.
        if client.async_impl:
            options["timeout"] = _patience(size) + 1
        return getattr(client, method)(f"{self._url}/{name}", *arguments, **options)

    def prepare(self, in_use: bool) -> None:
        """An object store has no folders, and a bucket is its owner's to create."""

    def write(self, name: str, data: bytes, **options: Any) -> None:
        self._call("pipe_file", name, data, size=len(data), **options)

    def read(self, name: str, offset: int, size: int, **options: Any) -> bytes | None:
        try:
            data = self._call(
                "cat_file", name, size=size, start=offset, end=offset + size, **options
            )
        except OSError as error:
            if _code(error) == "InvalidRange":
                return b""
            if _is_absence(error):
                return None
            raise
        return bytes(data)

    def names(self, start: str) -> list[str]:
        return [path.rpartition("/")[2] for path in self._call("glob", f"{start}*")]

    def delete(self, name: str) -> None:
        try:
            self._call("rm_file", name)
        except OSError as error:
            if not _is_absence(error):
                raise


class _S3(_Fsspec):
    def _connect(self) -> None:
        import_extra("fsspec", "s3")
        import_extra("s3fs", "s3")
        super()._connect()
        self._clients[os.getpid()].connect()  # loads botocore's models, and looks for credentials

    def _options(self, configured: dict[str, Any]) -> dict[str, Any]:
        return super()._options(configured) | {"config_kwargs": s3_settings(configured, os.environ)}

    def write(self, name: str, data: bytes, **options: Any) -> None:
        # A bucket with Object Lock wants a checksum, and MD5 is the one that every store takes.
        digest = b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()
        # Upload in one piece, because the parts of an unfinished upload are billed, and no listing
        # shows them.
        super().write(name, data, chunksize=1 << 30, ContentMD5=digest)


class _Oss(_Fsspec):
    """Alibaba's own protocol, through ossfs."""

    def _options(self, configured: dict[str, Any]) -> dict[str, Any]:
        # ossfs returns every listing by way of its cache, so the cache must be on. A listing by
        # prefix is fetched anew all the same.
        return {"use_listings_cache": True}

    def read(self, name: str, offset: int, size: int, **options: Any) -> bytes | None:
        # ossfs asks for one byte too many, and by default OSS answers a range that passes the
        # object's end with the whole object.
        return super().read(name, offset, size, headers={"x-oss-range-behavior": "standard"})

    def names(self, start: str) -> list[str]:
        paths = self._clients[os.getpid()].find(self._url, prefix=start)
        return [path.rpartition("/")[2] for path in paths]


_DRIVERS: Final = {"s3": _S3, "s3a": _S3, "oss": _Oss}


def s3_settings(configured: Mapping[str, Any], environment: Mapping[str, str]) -> dict[str, Any]:
    """The settings of botocore that stores other than Amazon's need, unless the user set them."""
    # Its own checksums come in a chunked encoding that Alibaba OSS, among others, refuses.
    settings: dict[str, Any] = {
        name: "when_required"
        for name in ("request_checksum_calculation", "response_checksum_validation")
        if f"AWS_{name.upper()}" not in environment
    }
    endpoint = (
        configured.get("client_kwargs", {}).get("endpoint_url")
        or configured.get("endpoint_url")
        or environment.get("AWS_ENDPOINT_URL_S3")
        or environment.get("AWS_ENDPOINT_URL", "")
    )
    if (urlsplit(endpoint).hostname or "").endswith(".aliyuncs.com"):
        settings["s3"] = {"addressing_style": "virtual"}  # OSS takes no bucket in the path
    return {**settings, **configured.get("config_kwargs", {})}


def _code(error: OSError) -> str | None:
    """The store's own name for a failure, from botocore's exception or from oss2's."""
    cause = error.__cause__
    details = getattr(cause, "response", None)
    code = details.get("Error", {}).get("Code") if isinstance(details, dict) else None
    return code or getattr(cause, "code", None)


def _is_absence(error: OSError) -> bool:
    """Whether the object is known to be gone. A missing bucket says nothing about that."""
    return isinstance(error, FileNotFoundError) and _code(error) != "NoSuchBucket"


class ColdStore:
    """A store at a URL. Any failure of it is raised as a `StorageError`."""

    def __init__(self, fs: FileSystem, url: str) -> None:
        self.url = url
        self.reads = self.bytes_read = 0
        scheme, _, path = url.partition("://")
        path = unquote(path, errors="surrogateescape")  # the reverse of `Path.as_uri`
        if os.path.splitdrive(path[1:])[0]:  # as in file:///C:/cold, on Windows
            path = path[1:]
        self._driver: _Driver = (
            _Disk(fs, path) if scheme == "file" else _DRIVERS.get(scheme, _Fsspec)(url)
        )

    def prepare(self, in_use: bool) -> None:
        self._ask(lambda: self._driver.prepare(in_use))

    def write(self, name: str, data: bytes) -> None:
        self._ask(lambda: self._driver.write(name, data), len(data))

    def read(self, name: str, offset: int, size: int, whole_size: int) -> bytes:
        """Read a range, which is cut short at the object's end.

        `whole_size` is the object's size.
        """
        data = self._ask(lambda: self._driver.read(name, offset, size), size, hedge=True)
        if data is None:
            raise CorruptionError(f"{self.url}/{name} is missing from cold storage")
        self.reads += 1
        self.bytes_read += len(data)
        # A server may ignore the range and send everything, and a client may overshoot its end.
        start = offset if len(data) == whole_size else 0
        return data[start : start + size]

    def names(self, start: str) -> list[str]:
        return self._ask(lambda: self._driver.names(start))

    def delete(self, name: str) -> None:
        self._ask(lambda: self._driver.delete(name))

    def _ask(self, request: Callable[[], T], size: int = 0, *, hedge: bool = False) -> T:
        try:
            self._driver.connect()
            if hedge:
                return hedged(request, _patience(size))
            return Call(request).result(_patience(size))
        except Error:
            raise
        except Exception as error:  # each client library has its own
            cause = _without_secrets(str(error) or type(error).__name__)
        raise StorageError(f"cold storage at {self.url} failed: {cause}")


def _without_secrets(text: str) -> str:
    """Hide credentials, since a client's message may quote a header or its endpoint."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value.strip()) >= 8:
            text = text.replace(value.strip(), "***")
    return re.sub(r"//\S*@|Credential=\S*", "***", text)


_stores: Final[WeakKeyDictionary[Folder, dict[str, ColdStore]]] = WeakKeyDictionary()


def stores_of(folder: Folder) -> dict[str, ColdStore]:
    """The stores that an open database has used, by URL."""
    return _stores.setdefault(folder, {})


def locate(folder: Folder, url: str) -> tuple[ColdStore, str]:
    """An object's store, and its name there."""
    prefix, _, name = url.rpartition("/")
    stores = stores_of(folder)
    return stores.get(prefix) or stores.setdefault(prefix, ColdStore(folder.fs, prefix)), name
