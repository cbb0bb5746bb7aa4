"""Chooses the backend."""

import os
import re
import time
from collections.abc import Callable
from typing import Final, Literal, SupportsIndex, TypeAlias, get_args

from lsmkv._api import Database
from lsmkv._arguments import Seconds, seconds_of
from lsmkv._errors import import_extra, warn
from lsmkv._schema import MIN_SIZE, suggest, whole_number

Durability: TypeAlias = Literal["skip_wal", "async_wal", "sync_wal", "fsync_wal"]

_LONGEST_TIMEOUT: Final = 7 * 86_400


def open(
    target: str | os.PathLike[str],
    *,
    read_only: bool = False,
    durability: Durability = "sync_wal",
    memstore_size: SupportsIndex = 128 << 20,
    block_cache_size: SupportsIndex = 256 << 20,
    background: bool = True,
    clock: Callable[[], int] | None = None,
    shared: bool = False,
    timeout: Seconds = 30,
) -> Database:
    """Open a folder, which is made if it is missing, or `hbase://host:port`.

    `memstore_size` and `block_cache_size` bound the database's memory. With `background=False`,
    flushes, compactions and splits run inside the call that triggers them. `clock` returns
    milliseconds. With `shared`, several processes can write to the folder: one runs the engine,
    and the others' calls raise if it shows no sign of life for `timeout` seconds.
    """
    if durability not in get_args(Durability):
        raise ValueError(
            f"unknown durability {durability!r}; {suggest(str(durability), get_args(Durability))}"
        )
    sizes = _checked_sizes(memstore_size, block_cache_size)
    _check_clock(clock)
    if shared and clock is not None:
        raise ValueError(
            "a shared folder cannot have a clock, since any process may come to own it"
        )
    if not 0 < (seconds := seconds_of("timeout", timeout)) <= _LONGEST_TIMEOUT:
        raise ValueError(
            f"timeout must be a positive number of seconds, up to a week, not {timeout}"
        )

    if isinstance(target, str) and target.startswith("hbase://"):
        import_extra("thriftpy2", "hbase")
        from lsmkv._hbase import connect

        return connect(target, read_only=read_only, durability=durability, clock=clock)

    from lsmkv._engine import Settings, open_folder

    settings = Settings(read_only, durability, *sizes, background, clock)
    if shared:
        from lsmkv._shared import open_shared

        return open_shared(_folder_path(target), settings, seconds)
    return open_folder(_folder_path(target), settings)


def memory(
    *,
    memstore_size: SupportsIndex = 128 << 20,
    block_cache_size: SupportsIndex = 256 << 20,
    background: bool = True,
    clock: Callable[[], int] | None = None,
) -> Database:
    """A new, empty database with no folder. Its data ends with it, unless `backup` saves it."""
    from lsmkv._engine import Settings, open_folder
    from lsmkv._engine.system.ramfs import RamFileSystem

    sizes = _checked_sizes(memstore_size, block_cache_size)
    _check_clock(clock)
    fs = RamFileSystem()
    return open_folder(fs.folder, Settings(False, "skip_wal", *sizes, background, clock), fs)


def _checked_sizes(memstore_size: object, block_cache_size: object) -> tuple[int, int]:
    return (
        whole_number("memstore_size", memstore_size, MIN_SIZE),
        whole_number("block_cache_size", block_cache_size, 0),
    )


def _check_clock(clock: object) -> None:
    if clock is not None and not callable(clock):
        raise TypeError("clock must be a function that returns milliseconds")
    if clock is time.time or clock is time.time_ns:  # every TTL would be wrong, and nothing fail
        raise ValueError("clock must return milliseconds; leave it out for the system's time")


def _folder_path(target: str | os.PathLike[str]) -> str:
    path = os.fsdecode(target)
    if not path or re.match(r"\w+://", path):
        raise ValueError(f"cannot open {path!r}: give a folder or hbase://host:port")
    is_address = isinstance(target, str) and re.fullmatch(r"[\w.-]+:\d{4,5}", target)
    if is_address and not os.path.isdir(path):
        raise ValueError(f"write hbase://{path} for a server, or ./{path} for a new folder")
    # A mistyped URL, or one that has been through `Path`, must not become an empty folder.
    if re.match(r"\s*(hbase:|[\w+.-]{2,}:/)", path, re.IGNORECASE) and not os.path.isdir(path):
        raise ValueError(f"cannot open {path!r}: give a folder, or hbase://host:port as a str")
    if path == ":memory:":
        warn("this opens a folder named ':memory:'; lsmkv.memory() gives a database with no folder")
    elif os.path.expanduser(path) != path:
        warn(
            f"'~' is not expanded, so this opens {os.path.abspath(path)!r}; "
            "os.path.expanduser() gives the path in your home folder"
        )
    return path
