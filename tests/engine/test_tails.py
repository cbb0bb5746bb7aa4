"""No one call pays for much of the upkeep. Work and pauses are counted, not timed."""

import threading
from types import SimpleNamespace

import pytest

import lsmkv
from lsmkv._engine.background.deallocator import Deallocator
from lsmkv._engine.background.throttle import Throttle
from lsmkv._engine.storage.cache import BlockCache, StoredFile
from lsmkv._engine.system.pacing import Pacer
from tests.engine.helpers import eventually


def test_pauses_grow_and_add_up_to_the_time_of_a_flush():
    throttle = Throttle(budget := 64 << 20)
    for _ in range(20):
        throttle.flushed(budget // 4, 0.5)
    assert throttle.pause(budget * 3 // 4) == 0
    pauses = []
    while throttle.next_pause < budget:
        pauses.append(throttle.pause(throttle.next_pause))
    assert pauses == sorted(pauses)
    assert sum(pauses) == pytest.approx(0.5, rel=0.05)
    assert max(pauses) < 0.01


def test_a_writer_pauses_many_times_before_it_has_to_stop(tmp_path, monkeypatch):
    pauses, pause = [], Throttle.pause
    monkeypatch.setattr(Throttle, "pause", lambda *a: pauses.append(pause(*a)) or pauses[-1])
    with lsmkv.open(tmp_path, memstore_size=1 << 20) as db:
        table = db.create_table("t", ["a"])
        held, done = threading.Event(), threading.Event()

        def hold_up_the_flush():
            with db.engine.flush_lock:
                held.set(), done.wait(60)

        (holder := threading.Thread(target=hold_up_the_flush)).start()
        held.wait()
        n = 0
        while db.engine.views.memory < 0.99 * (1 << 20):
            table.put(b"%d" % (n := n + 1), {"a:x": bytes(500)})
        done.set(), holder.join()
        assert len(list(filter(None, pauses))) > 50
        assert db.stats()["stalls"] == 0 < db.stats()["stall_seconds"]


def test_a_flushed_memstore_is_freed_in_pieces_once_no_scan_has_it(tmp_path, monkeypatch):
    left, frees, free = [], [], Deallocator.free
    monkeypatch.setattr(Deallocator, "free", lambda self: (free(self), frees.append(1)))
    with lsmkv.open(tmp_path) as db:
        table = db.create_table("t", ["a"], memstore_flushsize=8 << 20)
        table.put_many((b"%05d" % n, {"a:x": "1"}) for n in range(10_000))
        rows = next(table._slot.view.stores()).memstore.rows
        monkeypatch.setattr(Pacer, "give_way", lambda _: left.append(len(rows)))
        scan = table.scan()
        next(scan)
        table.put("z", {"a:x": bytes(8 << 20)})
        eventually(lambda: table.stats()["flushes"])
        frees.clear()
        eventually(lambda: frees)
        assert len(list(scan)) == 9999
        eventually(lambda: len(rows) < 600)
        assert len(set(left)) > 15


def test_a_flush_that_is_asked_for_frees_in_pieces_too_but_not_under_a_scan(tmp_path, monkeypatch):
    left, items = [], [(b"%05d" % n, {b"a:x": b"1"}) for n in range(10_000)]
    with lsmkv.open(tmp_path) as db:
        table = db.create_table("t", ["a"])
        table.put_many(items)
        scan = table.scan()
        first = next(scan)
        table.flush()
        assert [first, *scan] == items
        table.put_many(items)
        rows = next(table._slot.view.stores()).memstore.rows
        monkeypatch.setattr(Pacer, "give_way", lambda _: left.append(len(rows)))
        table.flush()
        assert len(rows) < 600 and len(set(left)) > 15


def test_no_read_frees_all_the_cached_blocks_of_a_file_that_has_gone():
    cache = BlockCache(1 << 30)
    gone, live = (StoredFile(None, cache, name) for name in ("gone", "live"))
    for key in range(1000):
        cache.add(gone, key, SimpleNamespace(size=800, used=False))
    blocks, gone = gone.cached, None
    cache.add(live, 0, SimpleNamespace(size=800, used=False))
    assert 950 < len(blocks) < 1000
    for key in range(1, 100):
        cache.add(live, key, SimpleNamespace(size=800, used=False))
    assert (len(blocks), cache.size) == (0, 100_000)
