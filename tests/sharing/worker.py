"""The other processes of these tests: `python -m tests.sharing.worker ROLE FOLDER`."""

import itertools
import os
import sys

import lsmkv


def say(*words):
    print(*words, flush=True)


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
    table = db.table("t")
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
    with lsmkv.open(folder, shared=True, timeout=float(os.environ.get("TIMEOUT", 60))) as database:
        globals()[role](database)
