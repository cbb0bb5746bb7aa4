"""Which keys are safe as paths, and how Windows differs."""

import os
import re
from typing import Final

from lsmkv._transfer.report import quoted

WINDOWS: Final = os.name == "nt"
BINARY: Final[int] = getattr(os, "O_BINARY", 0)
NO_FOLLOW: Final[int] = getattr(os, "O_NOFOLLOW", 0) | BINARY

_MAX_NAME: Final = 255
_MAX_PATH: Final = 4095
_MOUNT_POINT: Final = 0xA0000003  # the reparse tag of a junction
# On Windows a backslash divides a path, and a colon names a drive or a stream of another file.
_FORBIDDEN: Final = re.compile(r'[\x01-\x1f<>:"\\|?*]')
_DEVICE: Final = re.compile(
    r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[0-9\xb9\xb2\xb3]) *(\..*)?", re.IGNORECASE
)


def is_junction(status: os.stat_result) -> bool:
    """Windows' other kind of link, which otherwise looks like a folder."""
    return getattr(status, "st_reparse_tag", 0) == _MOUNT_POINT


def names_in(row: bytes) -> list[bytes]:
    """A key's parts, each a plain name on this system, or else a ValueError that says why not."""
    parts = row.split(b"/")
    if b"\0" in row:
        raise ValueError("a file name cannot hold NUL")
    if row.startswith(b"/") or b".." in parts:
        raise ValueError("the path could lead outside the target")
    if b"" in parts or b"." in parts:
        raise ValueError("a part of the path is empty or '.'")
    if len(row) > _MAX_PATH or max(map(len, parts)) > _MAX_NAME:
        raise ValueError(f"a path can have {_MAX_PATH:,} bytes, and each name in it {_MAX_NAME}")
    if WINDOWS:
        for part in parts:
            _require_windows_name(part)
    return parts


def _require_windows_name(part: bytes) -> None:
    try:
        name = part.decode()
    except UnicodeDecodeError:
        raise ValueError("on Windows a name must be text, and this is not UTF-8") from None
    if forbidden := _FORBIDDEN.search(name):
        raise ValueError(f"on Windows a name cannot hold {quoted(forbidden[0])}")
    if name.endswith((".", " ")):
        raise ValueError("Windows drops a dot or space from the end of a name")
    if _DEVICE.fullmatch(name):
        raise ValueError(f"on Windows {quoted(name)} is a device")
