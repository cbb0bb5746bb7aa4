"""Writes rows as files.

Invariant: nothing outside the target changes, whatever the keys are and whatever is in the target.
A key is never handed to the system as a path. Each of its parts is one plain name, opened in the
folder before it without following links. A file is written under a new name and then renamed, so
a link that already has its name, symbolic or hard, is never written through.
"""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Final

from lsmkv._api import Scan
from lsmkv._model import Row
from lsmkv._transfer.folder_in import DATA, MTIME, reason
from lsmkv._transfer.report import Report, quoted

_MAX_NAME: Final = 255
_MAX_PATH: Final = 4095
_MAX_MTIME: Final = 2**63 // 1_000_000
_FOLDER: Final = os.O_RDONLY | os.O_DIRECTORY
_FATAL: Final = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)  # every later row would fail too


def export_folder(
    rows: Scan, folder: str, own: os.stat_result | None, overwrite: bool, report: Report
) -> None:
    """`own` is the database's folder, which no key may lead into."""
    os.makedirs(folder, exist_ok=True)
    root = os.open(folder, _FOLDER)
    try:
        for row, data in rows:
            try:
                if DATA not in data:
                    raise ValueError(f"the row has no {DATA.decode()}")
                *parents, name = _parts(row)
                with _descend(root, parents, own) as parent:
                    _write(parent, name, data, overwrite)
            except (OSError, ValueError) as error:
                if isinstance(error, OSError) and error.errno in _FATAL:
                    raise
                report.fail(row, reason(error))
            else:
                report.done(1, len(data[DATA]))
    finally:
        os.close(root)


@contextmanager
def replacing(name: bytes, folder: int | None = None) -> Iterator[int]:
    """Yields the descriptor of a new file, which takes `name` only if the block succeeds."""
    draft = os.path.join(os.path.dirname(name), b".lsmkv-" + secrets.token_hex(8).encode())
    file = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
    try:
        yield file
        with suppress(FileNotFoundError):  # a private file stays private
            os.fchmod(file, os.stat(name, dir_fd=folder).st_mode & 0o777)
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft, dir_fd=folder)
        raise
    finally:
        os.close(file)


def _parts(row: bytes) -> list[bytes]:
    parts = row.split(b"/")
    if b"\0" in row:
        raise ValueError("a file name cannot hold NUL")
    if row.startswith(b"/") or b".." in parts:
        raise ValueError("the path could lead outside the target")
    if b"" in parts or b"." in parts:
        raise ValueError("a part of the path is empty or '.'")
    if len(row) > _MAX_PATH or max(map(len, parts)) > _MAX_NAME:
        raise ValueError(f"a path can have {_MAX_PATH:,} bytes, and each name in it {_MAX_NAME}")
    return parts


@contextmanager
def _descend(root: int, names: list[bytes], own: os.stat_result | None) -> Iterator[int]:
    folder = os.dup(root)
    try:
        for name in names:
            with suppress(FileExistsError):
                os.mkdir(name, dir_fd=folder)
            status = os.lstat(name, dir_fd=folder)
            if not stat.S_ISDIR(status.st_mode):
                raise ValueError(f"{quoted(name)} is {_kind(status)}, not a folder")
            if own is not None and os.path.samestat(status, own):
                raise ValueError("the path leads into the database itself")
            above, folder = folder, os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=folder)
            os.close(above)
        yield folder
    finally:
        os.close(folder)


def _write(folder: int, name: bytes, data: Row, overwrite: bool) -> None:
    content = data[DATA]
    with suppress(FileNotFoundError):
        status = os.lstat(name, dir_fd=folder)
        if not stat.S_ISREG(status.st_mode):
            raise ValueError(f"{_kind(status)} has that name")
        if not overwrite:
            if status.st_size == len(content) and _content(folder, name) == content:
                return
            raise ValueError("a different file has that name; --overwrite replaces it")
    with replacing(name, folder) as descriptor:
        with open(descriptor, "wb", closefd=False) as file:
            file.write(content)
        mtime = data.get(MTIME, b"")
        if len(mtime) == 20 and mtime.isdigit() and int(mtime) < _MAX_MTIME:
            os.utime(descriptor, ns=(int(mtime) * 1_000_000,) * 2)


def _content(folder: int, name: bytes) -> bytes:
    with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=folder), "rb") as file:
        return file.read()


def _kind(status: os.stat_result) -> str:
    kinds = {stat.S_IFLNK: "a symbolic link", stat.S_IFDIR: "a folder", stat.S_IFREG: "a file"}
    return kinds.get(stat.S_IFMT(status.st_mode), "a special file")
