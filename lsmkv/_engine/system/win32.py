"""The system calls under `fs` on Windows, with the names and meanings of `posix`.

Python's own functions cannot open a file so that it may be renamed meanwhile, read at an offset
from several threads, or take a shared lock. So these go to Windows directly.
"""

import ctypes
import errno
import msvcrt
import os
import sys
from ctypes import wintypes
from typing import Any, Final

assert sys.platform == "win32"  # which tells a type checker to skip the rest elsewhere

_READ: Final = 0x8000_0000
_WRITE: Final = 0x4000_0000
_SHARE_EVERYTHING: Final = 7  # others may read, write, rename and delete
_CREATE_ALWAYS: Final = 2
_OPEN_EXISTING: Final = 3
_OPEN_ALWAYS: Final = 4
_NORMAL: Final = 0x80
_FOLDER: Final = 0x0200_0000  # FILE_FLAG_BACKUP_SEMANTICS
_FAIL_IMMEDIATELY: Final = 1
_EXCLUSIVE: Final = 2
_ERROR_LOCK_VIOLATION: Final = 33
_ERROR_HANDLE_EOF: Final = 38
_INVALID_HANDLE: Final = wintypes.HANDLE(-1).value

_MOST_AT_ONCE: Final = 1 << 30
# A lock bars others from the bytes that it covers, so a lock on a whole file is on this one byte,
# which is past every file's end and every pin.
_WHOLE_FILE: Final = 2**63 - 2


class _Position(ctypes.Structure):
    """OVERLAPPED, which for an ordinary handle only gives the offset."""

    _fields_ = (
        ("internal", ctypes.c_size_t * 2),
        ("offset", ctypes.c_uint64),
        ("event", wintypes.HANDLE),
    )


_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)


def _function(name: str, result: Any, *arguments: Any) -> Any:
    function = _kernel32[name]
    function.restype, function.argtypes = result, arguments
    return function


_BOOL, _HANDLE, _DWORD, _BUFFER = wintypes.BOOL, wintypes.HANDLE, wintypes.DWORD, wintypes.LPVOID
_COUNT, _AT = ctypes.POINTER(_DWORD), ctypes.POINTER(_Position)

_create_file = _function(
    "CreateFileW", _HANDLE, wintypes.LPCWSTR, _DWORD, _DWORD, _BUFFER, _DWORD, _DWORD, _HANDLE
)
_close_handle = _function("CloseHandle", _BOOL, _HANDLE)
_flush_file = _function("FlushFileBuffers", _BOOL, _HANDLE)
_read_file = _function("ReadFile", _BOOL, _HANDLE, _BUFFER, _DWORD, _COUNT, _AT)
_write_file = _function("WriteFile", _BOOL, _HANDLE, _BUFFER, _DWORD, _COUNT, _AT)
_lock_file = _function("LockFileEx", _BOOL, _HANDLE, _DWORD, _DWORD, _DWORD, _DWORD, _AT)
_unlock_file = _function("UnlockFileEx", _BOOL, _HANDLE, _DWORD, _DWORD, _DWORD, _AT)


def _last_error(path: str | None = None) -> OSError:
    error = ctypes.WinError(ctypes.get_last_error())
    error.filename = path
    return error


def _open(path: str, access: int, disposition: int, flags: int) -> int:
    handle = _create_file(path, access, _SHARE_EVERYTHING, None, disposition, flags, None)
    if handle == _INVALID_HANDLE:
        raise _last_error(path)
    try:
        return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)
    except OSError:
        _close_handle(handle)
        raise


def open_to_read(path: str) -> int:
    return _open(path, _READ, _OPEN_EXISTING, _NORMAL)


def open_to_write(path: str, truncate: bool) -> int:
    return _open(path, _READ | _WRITE, _CREATE_ALWAYS if truncate else _OPEN_ALWAYS, _NORMAL)


def read(fd: int, size: int, offset: int) -> bytes:
    buffer, done = bytearray(min(size, _MOST_AT_ONCE) or 1), _DWORD()
    start = ctypes.byref(ctypes.c_char.from_buffer(buffer))
    handle, at = msvcrt.get_osfhandle(fd), _Position(offset=offset)
    succeeded = _read_file(handle, start, min(size, len(buffer)), done, at)
    if not succeeded and ctypes.get_last_error() != _ERROR_HANDLE_EOF:
        raise _last_error()
    return bytes(memoryview(buffer)[: done.value])


def write(fd: int, data: bytes | memoryview, offset: int) -> int:
    part, done = bytes(data[:_MOST_AT_ONCE]), _DWORD()
    if not _write_file(msvcrt.get_osfhandle(fd), part, len(part), done, _Position(offset=offset)):
        raise _last_error()
    return done.value


sync = os.fsync


def list_folder(path: str) -> list[str]:
    if os.path.isfile(path):  # for which the system's own error varies
        raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), path)
    return os.listdir(path)


def sync_folder(path: str) -> None:
    fd = _open(path, _WRITE, _OPEN_EXISTING, _FOLDER)
    try:
        if (
            not _flush_file(msvcrt.get_osfhandle(fd))
            and (error := _last_error(path)).errno != errno.EINVAL
        ):
            raise error  # EINVAL is from a file system that cannot sync a folder
    finally:
        os.close(fd)


def _try_lock_range(fd: int, start: int, stop: int, exclusive: bool) -> bool:
    high, low = divmod(stop - start, 1 << 32)
    flags = _FAIL_IMMEDIATELY | _EXCLUSIVE * exclusive
    if _lock_file(msvcrt.get_osfhandle(fd), flags, 0, low, high, _Position(offset=start)):
        return True
    if ctypes.get_last_error() != _ERROR_LOCK_VIOLATION:
        raise _last_error()
    return False


def _unlock_range(fd: int, start: int, stop: int) -> None:
    """Does nothing if this file has not locked it."""
    high, low = divmod(stop - start, 1 << 32)
    _unlock_file(msvcrt.get_osfhandle(fd), 0, low, high, _Position(offset=start))


def try_lock(fd: int, exclusive: bool) -> bool:
    unlock(fd)  # Windows would stack the new lock on the old, where flock replaces it
    return _try_lock_range(fd, _WHOLE_FILE, _WHOLE_FILE + 1, exclusive)


def unlock(fd: int) -> None:
    _unlock_range(fd, _WHOLE_FILE, _WHOLE_FILE + 1)


def try_pin(fd: int, start: int, stop: int) -> bool:
    return _try_lock_range(fd, start, stop, exclusive=False)


def is_pinned(fd: int, start: int, stop: int) -> bool:
    """Windows can only tell by locking, so a pin that is taken at this instant is refused."""
    try:
        return not _try_lock_range(fd, start, min(stop, _WHOLE_FILE), exclusive=True)
    finally:
        _unlock_range(fd, start, min(stop, _WHOLE_FILE))


def identity(path: str) -> str:
    status = os.stat(path)
    return f"{status.st_dev & 0xFFFF_FFFF:x}:{status.st_ino:x}"  # Python 3.12 widened `st_dev`


def descriptor_limit() -> int:
    """The limit of the C library, which keeps the descriptors."""
    return 8192


def register_at_fork(**hooks: object) -> None:
    """Windows has no fork."""
