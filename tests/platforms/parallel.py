"""Every kind of call at once, on budgets so small that caches evict and regions change throughout.

For `make test-free-threaded`, where the threads truly overlap. The file's name keeps it out of
`make test`.
"""

import logging
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

import lsmkv
from lsmkv import col

SECONDS = float(os.environ.get("LSMKV_PARALLEL_SECONDS", "6"))
WRITERS, KEYS = 3, 300
ODD = col("a:parity") == "1"  # one object for all the threads


def key(writer, number):
    return b"%d-%03d" % (writer, number)


def data(row, turn):
    """All of it follows from `a:turn`, so a reader can tell a torn or misplaced row."""
    text = b"%s@%d " % (row, turn)
    return {
        b"a:parity": b"%d" % (turn % 2),
        b"a:turn": b"%d" % turn,
        b"b:text": text * 5,
        b"o:blob": text * (turn % 50 + 1),
    }


def checked(rows):
    rows = list(rows)
    for row, found in rows:
        assert not found or found == data(row, int(found[b"a:turn"]))
    return [row for row, found in rows if found]


def writing(db, table, writer, model):
    """No other thread writes these rows, so it knows what they hold."""
    random, turn = Random(writer), 0
    while True:
        turn += 1
        first = random.randrange(KEYS - 10)
        rows = [key(writer, first + n) for n in range(random.choice([1, 1, 10]))]
        new = {row: data(row, turn) for row in rows}
        kind = random.choices(["put", "many", "bulk", "delete", "range"], [60, 20, 1, 10, 1])[0]
        if kind == "put":
            for row in rows:
                table.put(row, new[row])
        elif kind == "many":
            table.put_many(new.items())
        elif kind == "bulk":
            table.bulk_load(new.items())
        elif kind == "delete":
            with db.batch() as batch:
                for row in rows:
                    batch.delete(table, row)
        else:
            table.delete_range(rows[0], rows[-1] + b"\0")
        model.update({row: {} for row in rows} if kind in ("delete", "range") else new)
        assert table.get(rows[0]) == model[rows[0]]
        yield


def reading(table, seed):
    random = Random(seed)
    while True:
        rows = [key(random.randrange(WRITERS), random.randrange(KEYS)) for _ in range(20)]
        checked((row, table.get(row)) for row in rows)
        checked(zip(rows, table.get_many(rows)))
        reverse = random.random() < 0.3
        found = checked(table.scan(rows[0], limit=30, reverse=reverse))
        assert found == sorted(set(found), reverse=reverse)
        odd = list(
            table.scan(rows[1], filter=ODD, limit=10, index=random.choice(["parity", False]))
        )
        assert [each[b"a:parity"] for _, each in odd] == [b"1"] * len(checked(odd))
        assert table.count(prefix=rows[2][:3]) <= 100
        yield


def upkeep(db, table):
    while True:
        for step in table.flush, db.stats, db.sync, lambda: table.compact(major=True):
            step()
            time.sleep(0.1)
            yield
        db.snapshot("t", "s")
        db.delete_snapshot("s")


@pytest.mark.parametrize(
    ("compression", "options"),
    [
        ("lz4", {"block_cache_size": 64 << 10}),
        ("zstd", {"durability": "async_wal"}),
        ("snappy", {"background": False, "block_cache_size": 256 << 10}),
        ("gz", {"durability": "fsync_wal"}),
    ],
)
def test_everything_at_once(tmp_path, caplog, compression, options):
    small = {"compression": compression, "blocksize": 1024}
    families = {
        "a": small,
        "b": small | {"versions": 2},
        "o": {"is_mob": True, "mob_threshold": 200},
    }
    model, failed = {}, threading.Event()

    def run(steps):
        deadline = time.monotonic() + SECONDS
        try:
            for _ in steps:
                if failed.is_set() or time.monotonic() > deadline:
                    return
        except BaseException:
            failed.set()
            raise

    with lsmkv.open(tmp_path, **options) as db:
        table = db.create_table("t", families, memstore_flushsize=64 << 10, max_filesize=32 << 10)
        table.create_index("parity", "a:parity")
        work = [writing(db, table, writer, model) for writer in range(WRITERS)]
        work += [*(reading(table, seed) for seed in range(3)), upkeep(db, table)]
        with ThreadPoolExecutor(len(work)) as threads:
            list(threads.map(run, work))
        assert db.check().problems == []
    with lsmkv.open(tmp_path) as db:
        assert dict(db.table("t").scan()) == {row: found for row, found in model.items() if found}
    assert [record for record in caplog.records if record.levelno >= logging.ERROR] == []
