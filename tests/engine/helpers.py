"""What the engine's tests share."""

import random
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager


def noise(seed, size):
    """Bytes that do not compress."""
    return random.Random(seed).randbytes(size)


def folder_size(path):
    total = 0
    for file in path.rglob("*"):
        try:
            total += file.stat().st_size if file.is_file() else 0
        except FileNotFoundError:  # deleted in the background meanwhile
            continue
    return total


def eventually(condition, seconds=120):
    """Wait for background work."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the background work was never done"
        time.sleep(0.01)


@contextmanager
def python(source, *arguments):
    """Run a program, with pipes to it, and kill it at the end if it is still there."""
    command = [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()
