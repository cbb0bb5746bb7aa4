"""Stores a folder's files: the row is the relative path, in the file system's own bytes."""

import os
import stat
from collections.abc import Iterator
from typing import Final

from lsmkv._api import Database
from lsmkv._errors import LimitError
from lsmkv._model import MAX_VALUE, Row
from lsmkv._schema import Options
from lsmkv._transfer.loading import accounting, table_with
from lsmkv._transfer.paths import NO_FOLLOW, WINDOWS, is_junction
from lsmkv._transfer.report import Report, reason

DATA: Final = b"o:data"
MTIME: Final = b"a:mtime"
SIZE: Final = b"a:size"


def import_folder(
    db: Database, name: str, folder: str, own: os.stat_result | None, report: Report
) -> None:
    """Store each file as a row.

    `own` is the database's own folder, which is passed over, since it would grow as it was read.
    """
    root = os.fsencode(folder)
    families: dict[str, Options] = {"a": {}, "o": {"is_mob": True}}
    with table_with(db, name, families, report) as table, accounting(report, "file"):
        for row in _files(root, own, report):
            try:
                data = _read(os.path.join(root, row))
                table.put(row, data)
            except (OSError, LimitError) as error:
                report.fail(row, reason(error))
            else:
                report.done(1, len(data[DATA]))


def _files(root: bytes, own: os.stat_result | None, report: Report) -> Iterator[bytes]:
    """The regular files below `root`. No link is followed, so the walk ends and stays inside."""
    folders = [b""]
    while folders:
        folder = folders.pop()
        path = os.path.join(root, folder)
        try:
            if own is not None and os.path.samestat(os.stat(path), own):
                report.skip(folder, "the database itself")
                continue
            with os.scandir(path) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            report.fail(folder or root, reason(error))
            continue
        if folder and not entries:
            report.skip(folder, "an empty folder")
        for entry in entries:
            row = folder + b"/" + entry.name if folder else entry.name
            if entry.is_symlink() or (WINDOWS and is_junction(entry.stat(follow_symlinks=False))):
                report.skip(row, "a symbolic link")
            elif entry.is_dir(follow_symlinks=False):
                folders.append(row)
            elif entry.is_file(follow_symlinks=False):
                yield row
            else:
                report.skip(row, "not a regular file")


def _read(path: bytes) -> Row:
    # The flags matter if a link or a pipe has taken the file's place since it was listed.
    with open(os.open(path, os.O_RDONLY | NO_FOLLOW | getattr(os, "O_NONBLOCK", 0)), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise OSError("no longer a regular file")
        if status.st_size > MAX_VALUE:
            raise LimitError(f"its {status.st_size:,} bytes are over the limit of {MAX_VALUE:,}")
        content = file.read()
    # With twenty digits, comparing bytes compares numbers. There is no sign, so a time before 1970
    # becomes 0.
    mtime = max(0, status.st_mtime_ns // 1_000_000)
    return {MTIME: b"%020d" % mtime, SIZE: b"%020d" % len(content), DATA: content}
