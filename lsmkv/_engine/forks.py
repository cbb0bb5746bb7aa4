"""Locks that readers take. A read-only handle works on in a forked child, so these must too."""

import os
import threading


def fork_safe_lock() -> threading.Lock:
    """A lock for a module to keep for good. A fork waits for it, so no child finds it held."""
    lock = threading.Lock()
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )
    return lock
