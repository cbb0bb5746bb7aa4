"""A write costs memory in proportion to what is stored at once, and one too large costs none."""

import tracemalloc
from contextlib import contextmanager

import pytest

import lsmkv
from lsmkv._api.backend import CHUNK_BYTES

MIB = 1 << 20


@contextmanager
def allocating_under(limit):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()


def in_a_batch(table, row, data):
    with table.batch() as batch:
        batch.put(row, data)


CALLS = {
    "put": lambda table, row, data: table.put(row, data),
    "put_many": lambda table, row, data: table.put_many([(row, data)]),
    "batch": in_a_batch,
    "check_and_put": lambda table, row, data: table.check_and_put(row, "a:x", None, data),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("family", ["a", "o"])
@pytest.mark.parametrize(
    "value", [bytes, bytearray, lambda size: "x" * size], ids=["bytes", "bytearray", "str"]
)
def test_a_put_past_the_limit_is_refused_before_it_is_copied(db, call, family, value):
    table = db.create_table("t", {"a": {}, "o": {"is_mob": True}})
    data = dict.fromkeys((f"{family}:{at}" for at in range(1100)), value(MIB))
    with allocating_under(32 * MIB), pytest.raises(lsmkv.LimitError, match="over the limit"):
        CALLS[call](table, b"r", data)
    table.put(b"later", {b"a:x": b"1"})
    assert [row for row, _ in table.scan()] == [b"later"]


@pytest.mark.parametrize("family", ["a", "o"])
@pytest.mark.long
def test_put_many_of_mixed_sizes_holds_one_chunk_at_a_time(tmp_path, family):
    small, large, column = b"v", bytes(MIB // 2), f"{family}:x"
    values = [small] * 50 + [large] * 200
    items = [(b"%03d" % at, {column: value}) for at, value in enumerate(values)]
    with lsmkv.open(tmp_path, background=False, memstore_size=4 * MIB) as db:
        table = db.create_table("t", {"a": {}, "o": {"is_mob": True}})
        with allocating_under(4 * CHUNK_BYTES + 16 * MIB):
            assert table.put_many(items) == 250
        assert table.count() == 250
