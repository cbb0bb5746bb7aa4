"""A program for the tests to kill, interrupt or starve of space, and the means to check its work.

Each writer numbers its writes. Write n replaces one of its rows, in two families, and moves its
counter row to n in the same batch. So the counter alone says what every row must hold.
"""

import json
import os
import sys
import threading
from random import Random

import lsmkv

ROWS = 150
FAMILIES = {"a": {"blocksize": 1024}, "o": {"is_mob": True, "mob_threshold": 256}}


def open_table(path, **options):
    db = lsmkv.open(path, memstore_size=64 << 10, **options)
    sizes = {"memstore_flushsize": 32 << 10, "max_filesize": 16 << 10}
    return db, db.create_table("t", FAMILIES, exist_ok=True, **sizes)


def row_of(writer, number):
    random = Random(f"{writer} {number}")
    data = {b"a:x": random.randbytes(150), b"o:x": random.randbytes(random.choice((20, 2000)))}
    return b"%03d-%d" % (number % ROWS, writer), data


def write(table, writer, number):
    with table.batch() as batch:
        batch.put(*row_of(writer, number))
        batch.put(b"count-%d" % writer, {"a:n": str(number)})


def last_write(table, writer):
    return int(table.get(b"count-%d" % writer).get(b"a:n", 0))


def verify(db, table, writers):
    """Each writer's last write, having checked that the table is just what they left."""
    lasts = [last_write(table, writer) for writer in range(writers)]
    expected = dict(
        row_of(writer, number)
        for writer, last in enumerate(lasts)
        for number in range(max(last - ROWS, 0) + 1, last + 1)
    )
    assert list(table.scan(stop="count")) == sorted(expected.items())
    assert db.check().problems == []
    return lasts


def acknowledge(*numbers):
    os.write(1, b"%d %d\n" % numbers)


def until_killed(path, durability, writers):
    def loop(writer):
        number = last_write(table, writer)
        while True:
            write(table, writer, number := number + 1)
            if durability in ("sync_wal", "fsync_wal"):
                acknowledge(writer, number)
            elif number % 25 == 0:
                db.sync()
                acknowledge(writer, number)

    db, table = open_table(path, durability=durability)
    for writer in range(int(writers)):
        threading.Thread(target=loop, args=(writer,)).start()


def until_interrupted(path, durability, times):
    """Carries on after each Ctrl-C but the last, which ends it with the database open."""
    dropped = []  # Python cannot raise one that arrives in a finalizer
    sys.unraisablehook = lambda report: dropped.append(report.exc_value)
    _, table = open_table(path, durability=durability)
    acknowledged = last_write(table, 0)
    for left in reversed(range(int(times))):
        try:
            number = last_write(table, 0)
            assert number - acknowledged in (0, 1)
            acknowledge(0, acknowledged := number)
            while not dropped:
                write(table, 0, acknowledged + 1)
                acknowledged += 1
            raise dropped.pop()
        except KeyboardInterrupt:
            if not left:
                acknowledge(0, acknowledged)
                raise


def until_full(path, durability, background):
    """`path` is a small file system of its own."""
    with open(f"{path}/ballast", "wb") as ballast:
        ballast.write(bytes(1 << 20))
    db, table = open_table(f"{path}/db", durability=durability, background=background == "True")
    filler = db.create_table("filler", {"a": {}})
    report = {"acknowledged": 0}
    try:
        while True:
            write(table, 0, report["acknowledged"] + 1)
            report["acknowledged"] += 1
            filler.put(str(report["acknowledged"]), {"a:x": os.urandom(1000)})
    except lsmkv.StorageError as error:
        report["error"] = str(error)
    (report["read while full"],) = verify(db, table, 1)
    os.remove(ballast.name)
    write(table, 0, report["read while full"] + 1)
    db.close()
    db, table = open_table(f"{path}/db")
    (report["read after reopening"],) = verify(db, table, 1)
    write(table, 0, report["read after reopening"] + 1)
    db.close()
    print(json.dumps(report))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
