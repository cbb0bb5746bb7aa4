"""The other processes of these tests: `python -m tests.sharing.worker ROLE FOLDER`."""

import itertools
import os
import sys
from contextlib import suppress

import lsmkv


def say(*words):
    print(*words, flush=True)


def persistently(call):
    """A short timeout may run out while the owner is stopped, or the machine is busy."""
    for _ in range(300):
        with suppress(lsmkv.StorageError):
            return call()
    return call()


def own(db):
    """Holds the folder until its input ends."""
    say("ready")
    sys.stdin.read()


def count_to_200(db):
    table = db.create_table("t", ["a"], exist_ok=True)
    for _ in range(200):
        table.increment("total", "a:n")


def load(db):
    """Adds 1 to a new row each time, so that a write applied twice would show. Never ends."""
    table = persistently(lambda: db.table("t"))
    for n in itertools.count():
        row = f"{os.getpid()}-{n}"
        try:
            table.increment(row, "a:n")
        except lsmkv.StorageError:
            continue
        say(row)


def scan_and_wait(db):
    rows = db.table("t").scan()
    next(rows)
    own(db)


if __name__ == "__main__":
    role, folder = sys.argv[1:]
    if role == "count_to_200":
        say("ready")
        sys.stdin.readline()
    if role == "load":
        load(persistently(lambda: lsmkv.open(folder, shared=True, timeout=0.2)))
    with lsmkv.open(folder, shared=True) as database:
        globals()[role](database)
