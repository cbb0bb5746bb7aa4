"""Writes rows as files.

Invariant: nothing outside the target changes, whatever the keys are and whatever is in the target.
A key is never handed to the system as a path. Each of its parts is one plain name, opened in the
folder before it without following links. A file is written under a new name and then renamed, so
a link that already has its name, symbolic or hard, is never written through.

Windows cannot open a name within an open folder. There each folder is checked and then named by its
path, so the invariant holds unless another program changes the target during the export.
"""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import BinaryIO, Final, NamedTuple

from lsmkv._api import Scan
from lsmkv._model import Row
from lsmkv._transfer.folder_in import DATA, MTIME
from lsmkv._transfer.paths import BINARY, NO_FOLLOW, WINDOWS, is_junction, names_in
from lsmkv._transfer.report import Report, quoted, reason

_MAX_MTIME: Final = 2**63 // 1_000_000
_FOLDER: Final = os.O_RDONLY | getattr(os, "O_DIRECTORY", 0)
_FATAL: Final = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)  # every later row would fail too


class _Folder(NamedTuple):
    """An open folder, or on Windows the path of one."""

    descriptor: int | None
    path: bytes = b""

    def enter(self, name: bytes, flags: int = 0) -> "_Folder":
        if WINDOWS:
            return _Folder(None, os.path.join(self.path, name))
        return _Folder(os.open(name, _FOLDER | flags, dir_fd=self.descriptor))

    def close(self) -> None:
        if self.descriptor is not None:
            os.close(self.descriptor)


def export_folder(
    rows: Scan, folder: str, own: os.stat_result | None, overwrite: bool, report: Report
) -> None:
    """Write each row as a file. `own` is the database's own folder, which no key may lead into."""
    os.makedirs(folder, exist_ok=True)
    with closing(_Folder(None).enter(os.fsencode(folder))) as root:
        for row, data in rows:
            try:
                if DATA not in data:
                    raise ValueError(f"the row has no {DATA.decode()}")
                *parents, name = names_in(row)
                with _descend(root, parents, own) as parent:
                    _write(parent, name, data, overwrite)
            except (OSError, ValueError) as error:
                if isinstance(error, OSError) and error.errno in _FATAL:
                    raise
                report.fail(row, reason(error))
            else:
                report.done(1, len(data[DATA]))


@contextmanager
def replacing(
    name: bytes, folder: int | None = None, mtime_ns: int | None = None
) -> Iterator[BinaryIO]:
    """Yields a new file, which takes `name` only if the block succeeds."""
    draft = os.path.join(os.path.dirname(name), b".lsmkv-" + secrets.token_hex(8).encode())
    mode = 0o666
    with suppress(FileNotFoundError):  # a private file stays private
        mode = os.stat(name, dir_fd=folder).st_mode & 0o777
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL | BINARY, mode, dir_fd=folder)
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            if mode != 0o666 and not WINDOWS:  # the umask may have narrowed it
                os.chmod(descriptor, mode)
            if mtime_ns is not None and not WINDOWS:
                os.utime(descriptor, ns=(mtime_ns, mtime_ns))
        if mtime_ns is not None and WINDOWS:
            os.utime(draft, ns=(mtime_ns, mtime_ns))
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft, dir_fd=folder)
        raise


@contextmanager
def _descend(root: _Folder, names: list[bytes], own: os.stat_result | None) -> Iterator[_Folder]:
    folder = root.enter(b".")
    try:
        for name in names:
            path = os.path.join(folder.path, name)
            with suppress(FileExistsError):
                os.mkdir(path, dir_fd=folder.descriptor)
            status = os.lstat(path, dir_fd=folder.descriptor)
            if not stat.S_ISDIR(status.st_mode) or is_junction(status):
                raise ValueError(f"{quoted(name)} is {_kind(status)}, not a folder")
            if own is not None and os.path.samestat(status, own):
                raise ValueError("the path leads into the database itself")
            above, folder = folder, folder.enter(name, NO_FOLLOW)
            above.close()
        yield folder
    finally:
        folder.close()


def _write(folder: _Folder, name: bytes, data: Row, overwrite: bool) -> None:
    content, path = data[DATA], os.path.join(folder.path, name)
    with suppress(FileNotFoundError):
        status = os.lstat(path, dir_fd=folder.descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise ValueError(f"{_kind(status)} has that name")
        # Two keys that differ in letter case are one file there, and neither may replace the other.
        if WINDOWS and (actual := os.path.basename(os.path.realpath(path))) != name:
            raise ValueError(f"on Windows that is the same file as {quoted(actual)}")
        if not overwrite:
            if status.st_size == len(content) and _content(folder, path) == content:
                return
            raise ValueError("a different file has that name; --overwrite replaces it")
    mtime = data.get(MTIME, b"")
    known = len(mtime) == 20 and mtime.isdigit() and int(mtime) < _MAX_MTIME
    with replacing(path, folder.descriptor, int(mtime) * 1_000_000 if known else None) as file:
        file.write(content)


def _content(folder: _Folder, path: bytes) -> bytes:
    with open(os.open(path, os.O_RDONLY | NO_FOLLOW, dir_fd=folder.descriptor), "rb") as file:
        return file.read()


def _kind(status: os.stat_result) -> str:
    if is_junction(status):
        return "a junction"
    kinds = {stat.S_IFLNK: "a symbolic link", stat.S_IFDIR: "a folder", stat.S_IFREG: "a file"}
    return kinds.get(stat.S_IFMT(status.st_mode), "a special file")
