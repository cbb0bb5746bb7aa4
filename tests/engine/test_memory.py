"""Peak memory stays within one and a half times the two budgets."""

import tracemalloc
from collections import deque
from random import Random

import pytest

import lsmkv
from lsmkv._engine.compaction.compactor import Compactor
from tests.engine.test_large_writes import MIB, allocating_under

BUDGETS = {"memstore_size": 8 * MIB, "block_cache_size": 8 * MIB}
ROWS = {
    "long values": lambda noise, n: (noise(8), {b"a:v": noise(12_000)}),
    "long keys": lambda noise, n: (noise(10_000), {b"a:v": b"1"}),
    "families with different rows": lambda noise, n: (
        b"%06d" % n,
        {b"%c:%d" % (b"ab"[n % 2], column): noise(8) for column in range(100)},
    ),
}


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.long
def test_writes_and_scans_stay_within_the_budgets(tmp_path, rows):
    noise = Random(1).randbytes
    with lsmkv.open(tmp_path, **BUDGETS, background=False) as db:
        table = db.create_table("t", ["a", "b"])
        with allocating_under(1.5 * sum(BUDGETS.values())):
            for start in (0, 3000):
                table.put_many(ROWS[rows](noise, start + n) for n in range(3000))
                for _ in range(2):
                    deque(table.scan(), 0)
        assert table.count() == 6000


@pytest.mark.parametrize("size", [100, 1000, 12_000, 40_000])
@pytest.mark.parametrize("together", [True, False])
def test_a_memstore_is_charged_what_it_takes(db, size, together):
    table = db.create_table("t", ["a"])
    items = [(b"%04d" % n, {b"a:v": bytes(size)}) for n in range(300)]
    table.put(*items.pop())
    with allocating_under(64 * MIB):
        for some in [items] if together else zip(items):
            table.put_many(some) if together else table.put(*some[0])
        assert tracemalloc.get_traced_memory()[0] < 1.15 * db.engine.views.memory


def test_put_many_holds_little_beside_a_small_memstore(tmp_path):
    with lsmkv.open(tmp_path, **BUDGETS, background=False) as db:
        table = db.create_table("t", ["a"])
        with allocating_under(7 * MIB):
            table.put_many((b"%03d" % n, {b"a:v": bytes(12_000)}) for n in range(400))


def test_a_scan_of_families_with_different_rows_makes_one_dict_at_a_time(db):
    table, noise = db.create_table("t", ["a", "b"]), Random(1).randbytes
    table.put_many(ROWS["families with different rows"](noise, n) for n in range(1500))
    table.get(b"000000"), table.get(b"000001")  # each shape's decoder is made once
    with allocating_under(MIB):
        assert sum(len(data) for _, data in table.scan()) == 150_000


def test_a_compaction_holds_little_of_each_file_with_long_keys(tmp_path):
    noise = Random(1).randbytes
    with lsmkv.open(tmp_path, background=False) as db:
        table = db.create_table("t", ["a"], compaction_enabled=False)
        for _ in range(10):
            table.put_many(ROWS["long keys"](noise, n) for n in range(130))
            table.flush()
        with allocating_under(6 * MIB):
            table.compact(major=True)


def test_a_compaction_does_not_keep_rows_that_are_flushed_meanwhile(tmp_path, monkeypatch):
    def write_and_flush(_):
        if not left:
            with allocating_under(64 * MIB):
                table.put_many(ROWS["long keys"](Random(n).randbytes, n) for n in range(200))
                table.flush()
                left.append(tracemalloc.get_traced_memory()[0])

    with lsmkv.open(tmp_path, background=False) as db:
        table, left = db.create_table("t", ["a"], compaction_enabled=False), []
        table.put("r", {"a:v": "1"})
        table.flush()
        monkeypatch.setattr(Compactor, "_checkpoint", write_and_flush)
        table.compact(major=True)
        assert left[0] < MIB // 2
        assert table.count() == 201
