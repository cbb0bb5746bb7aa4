"""What the operating system says. No figure comes from a store's own counters."""

import os
import platform
import sqlite3
import sys
import time
from importlib import metadata
from pathlib import Path

PACKAGES = ("lsmkv", "msgspec", "rocksdict", "plyvel", "lmdb", "thriftpy2")


def _field(path: str, name: str) -> str:
    for line in Path(path).read_text().splitlines():
        key, _, value = line.partition(":")
        if key.strip() == name:
            return value.strip()
    return ""


def _kilobytes(path: str, name: str) -> int:
    return int(_field(path, name).removesuffix("kB")) * 1024


def bytes_written() -> int:
    """By all threads so far: handed to `write`, or sent towards the disk, whichever is more."""
    return max(int(_field("/proc/self/io", name)) for name in ("wchar", "write_bytes"))


def resident_memory() -> int:
    return _kilobytes("/proc/self/status", "VmRSS")


def peak_memory() -> int:
    """It includes the touched pages of mapped files, which LevelDB and LMDB have."""
    return _kilobytes("/proc/self/status", "VmHWM")


def bytes_on_disk(folder: Path) -> int:
    """Without the diagnostic text that RocksDB and LevelDB leave beside their data."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return sum(f.stat().st_size for f in files if not f.name.startswith(("LOG", "OPTIONS-")))


def settle() -> None:
    """Wait until no other thread works or waits for the disk, so no compaction is running."""
    while True:
        before = time.process_time() - time.thread_time()
        for _ in range(3):
            time.sleep(0.004)
            if busy := _other_threads_busy():
                break
        if not busy and time.process_time() - time.thread_time() - before < 0.001:
            return


def _other_threads_busy() -> bool:
    states = []
    for thread in os.listdir("/proc/self/task"):
        try:
            states.append(_field(f"/proc/self/task/{thread}/status", "State")[:1])
        except (FileNotFoundError, ProcessLookupError):
            continue  # it has just ended
    return states.count("R") + states.count("D") > 1


def describe(folder: Path) -> dict[str, str]:
    """The hardware, and the file system that holds `folder`."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    holding = [mount for mount in mounts if folder.resolve().is_relative_to(mount[1])]
    return {
        "processor": _field("/proc/cpuinfo", "model name") or platform.machine(),
        "cores": str(len(os.sched_getaffinity(0))),
        "memory": f"{_kilobytes('/proc/meminfo', 'MemTotal') / 2**30:.0f} GiB",
        "system": f"{platform.system()} {platform.release()}",
        "file system": max(holding, key=lambda mount: len(mount[1]))[2],
        "load before the run": f"{os.getloadavg()[0]:.2f}",
    }


def versions() -> dict[str, str]:
    installed = {package.name: package.version for package in metadata.distributions()}
    return {
        platform.python_implementation(): platform.python_version(),
        **({} if getattr(sys, "_is_gil_enabled", lambda: True)() else {"GIL": "off"}),
        "SQLite": sqlite3.sqlite_version,
        **{name: installed[name] for name in PACKAGES if name in installed},
    }
