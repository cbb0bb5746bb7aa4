"""One budget of file descriptors for all the databases in a process.

A quarter of the process's limit may go to files that can be opened again when they are needed.
A database holds a few more for as long as it is open: its lock, its manifest and its log.
"""

import errno
import weakref
from collections.abc import Callable
from typing import Final, TypeVar

from lsmkv._engine.system.fs import File, descriptor_limit

T = TypeVar("T")

NO_DESCRIPTOR: Final = {errno.EMFILE, errno.ENFILE}
_MOST: Final = 4096

_pools: dict[int, "weakref.ref[Pool]"] = {}


class Pool:
    """One folder's share. A file that leaves it closes once no thread is using it."""

    __slots__ = ("__weakref__", "files")

    def __init__(self) -> None:
        self.files: dict[str, File] = {}  # oldest first
        _pools[id(self)] = weakref.ref(self)

    def add(self, key: str, file: File) -> None:
        shares, budget = _shares(), _budget()
        if sum(map(len, shares)) >= budget:
            largest = max(shares, key=len)
            for oldest in list(largest)[: 1 + budget // 8]:
                largest.pop(oldest, None)
        self.files[key] = file


def with_descriptor(call: Callable[[], T]) -> T:
    """Make a call that opens a file. With no descriptor left, give ours up and try again."""
    try:
        return call()
    except OSError as error:
        if error.errno not in NO_DESCRIPTOR:
            raise
    for share in _shares():
        share.clear()
    return call()


def _shares() -> list[dict[str, File]]:
    shares = []
    for key, reference in _pools.copy().items():
        if pool := reference():
            shares.append(pool.files)
        elif _pools.get(key) is reference:
            _pools.pop(key, None)
    return shares


def _budget() -> int:
    allowed = descriptor_limit()
    return min(max(1, allowed // 4), _MOST) if allowed > 0 else _MOST
