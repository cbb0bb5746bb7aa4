"""Rows that share no column names stay within the memory budgets, as rows that do."""

import tracemalloc
from random import Random

import pytest

import lsmkv
from tests.conftest import first

CACHE = 4 << 20

ROWS = {
    "own names": (10_000, lambda n: {b"a:%d" % n: b"v", b"a:%dy" % n: b"w"}),
    "many own names": (400, lambda n: {b"a:%d" % (500 * n + i): b"v" for i in range(500)}),
    "sparse": (8_000, lambda n: {b"a:%d" % i: b"v" for i in Random(n).sample(range(200), 12)}),
    "long names": (400, lambda n: {b"a:%d" % n + b"q" * 30_000: b"v"}),
}


def held_after(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", first(1, ROWS))
def test_the_cache_pays_for_the_names_that_it_holds(tmp_path, kind):
    count, data = ROWS[kind]
    with lsmkv.open(tmp_path, block_cache_size=CACHE, background=False) as db:
        table = db.create_table("t", ["a"])
        table.bulk_load((b"%05d" % n, data(n)) for n in range(count))

        def read():
            for _ in range(2):
                assert sum(1 for _ in table.scan()) == count
            for n in range(400):
                assert table.get(b"%05d" % n) == table.get(b"%05d" % n) == data(n)

        assert held_after(read) < 2 * CACHE


def test_writes_do_not_keep_their_names_after_a_flush(tmp_path):
    count, data = ROWS["many own names"]
    with lsmkv.open(tmp_path, background=False) as db:
        table = db.create_table("t", ["a"])

        def write():
            for n in range(count):
                table.put(b"%05d" % n, data(n))
            table.flush()

        assert held_after(write) < 4 << 20
