"""The paths that only a large or hurried load takes."""

import random

import pytest

import lsmkv
from tests.conftest import quick


@pytest.mark.parametrize("order", ["random", "ascending", "descending"])
@pytest.mark.parametrize("scanned_after", [None, 100, 19_900])
@pytest.mark.long
def test_a_large_memstore_is_flushed_in_order(tmp_path, order, scanned_after):
    rows = [b"%05d" % n for n in range(20_000)]
    written = {"random": random.Random(0).sample(rows, len(rows)), "ascending": rows}
    items = [(row, {b"a:x": row}) for row in written.get(order, rows[::-1])]
    with lsmkv.open(tmp_path, background=False) as db:
        table = db.create_table("t", ["a"])
        table.put_many(items[:scanned_after])
        if scanned_after:
            next(table.scan())
            table.put_many(items[scanned_after:])
        table.flush()
        assert list(table.scan()) == sorted(items)
        assert db.check().ok


def test_files_pile_up_in_a_rush_but_not_past_the_blocking_count(tmp_path, monkeypatch):
    monkeypatch.setattr("lsmkv._engine.background.maintenance._DEFERRAL", 3600)
    with lsmkv.open(tmp_path, background=False) as db:
        table = db.create_table("t", ["a"], memstore_flushsize=4096)
        db.scheduler.maintenance.defer_compactions()
        counts = []
        for n in range(40):
            table.put(b"%02d" % n, {"a:x": bytes(5000)})
            counts.append(len(list(tmp_path.glob("*.hfile"))))
        assert max(counts) == 16
        assert table.count() == 40
    assert len(list(tmp_path.glob("*.hfile"))) < counts[-1]


def test_a_store_that_is_being_read_is_compacted_even_in_a_rush(tmp_path, monkeypatch):
    monkeypatch.setattr("lsmkv._engine.background.maintenance._DEFERRAL", 3600)
    with lsmkv.open(tmp_path, background=False) as db:
        table = db.create_table("t", ["a"], memstore_flushsize=4096)
        db.scheduler.maintenance.defer_compactions()
        for n in range(40):
            table.put(b"%02d" % n, {"a:x": bytes(5000)})
            assert table.get(b"%02d" % n) == {b"a:x": bytes(5000)}
            assert len(list(tmp_path.glob("*.hfile"))) < 8


@pytest.mark.parametrize("seed", range(5))
def test_a_page_from_an_open_range_is_the_start_of_the_whole_scan(tmp_path, seed):
    rng, model = random.Random(seed), {}
    with lsmkv.open(tmp_path, background=False) as db:
        table = db.create_table("t", {"a": {"blocksize": 1024}}, compaction_enabled=False)
        for count in rng.sample([400, 60, 5, 150], 4):
            table.flush()
            for n in rng.sample(range(500), count):
                data = {rng.choice([b"a:x", b"a:y"]): b"%d" % count}
                table.put(b"%03d" % n, data)
                model.setdefault(b"%03d" % n, {}).update(data)
        for _ in range(100):
            start, limit = b"%03d" % rng.randrange(510), rng.randint(1, 100)
            expected = [item for item in sorted(model.items()) if item[0] >= start][:limit]
            assert list(table.scan(start, limit=limit)) == expected


@pytest.mark.parametrize("seed", range(5))
def test_a_bulk_load_equals_its_single_puts(tmp_path, seed):
    """Chunks of new rows take a shortcut, which a repeated, known or large row declines."""
    rng, now = random.Random(seed), 1_700_000_000_000
    with lsmkv.open(tmp_path / "db", background=False, clock=lambda: now) as db:
        bulk, single = (db.create_table(name, {"a": {"versions": 5}}) for name in "bs")
        for chunk in range(12):
            items = [(b"%d-%d" % (chunk, n), {b"a:x": rng.randbytes(5)}) for n in range(30)]
            odd = rng.choice([items[0][0], b"0-0", b"large", b"new %d" % chunk])
            items.append((odd, {b"a:x": rng.randbytes(20_000 if odd == b"large" else 5)}))
            timestamp = rng.randrange(1, 5)
            before = bulk.scan()
            expected = list(single.scan())
            bulk.put_many(items, timestamp=timestamp)
            assert list(before) == expected
            for row, data in items:
                single.put(row, data, timestamp=timestamp)
        cells = list(single.scan_cells(raw=True))
        assert list(bulk.scan_cells(raw=True)) == cells
        assert bulk.stats()["memstore_size"] == single.stats()["memstore_size"]
        db.backup(tmp_path / "replayed")
    with lsmkv.open(tmp_path / "replayed") as db:
        assert list(db.table("b").scan_cells(raw=True)) == cells


@pytest.mark.parametrize("cache_size", quick([100_000, 400_000, 4_000_000], 400_000))
def test_rows_in_many_files_read_the_same_again_within_the_cache_size(tmp_path, cache_size):
    rng, model = random.Random(0), {}
    with lsmkv.open(tmp_path, background=False, block_cache_size=cache_size) as db:
        table = db.create_table("t", ["a"], compaction_enabled=False)
        for step in range(6000):
            row = b"%02d" % rng.randrange(100)
            if step % 5 == 0:
                data = {b"a:%d" % rng.randrange(4): rng.randbytes(30)}
                table.put(row, data)
                model[row] = model.get(row, {}) | data
            elif step % 301 == 0:
                table.delete(row)
                model.pop(row, None)
            if step % 1000 == 999:
                table.flush()
            assert list(table.get(row).items()) == sorted(model.get(row, {}).items())
            assert 0 <= db.engine.cache.size <= cache_size
