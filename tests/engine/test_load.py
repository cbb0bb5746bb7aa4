"""The paths that only a large or hurried load takes."""

import random

import pytest

import lsmkv


@pytest.mark.parametrize("order", ["random", "ascending", "descending"])
@pytest.mark.parametrize("scanned_after", [None, 100, 19_900])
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
    monkeypatch.setattr("lsmkv._engine.maintenance._RUSH", 3600)
    with lsmkv.open(tmp_path, background=False) as db:
        table = db.create_table("t", ["a"], memstore_flushsize=4096)
        db.scheduler.maintenance.rush()
        counts = []
        for n in range(40):
            table.put(b"%02d" % n, {"a:x": bytes(5000)})
            counts.append(len(list(tmp_path.glob("*.hfile"))))
        assert max(counts) == 16
        assert table.count() == 40
    assert len(list(tmp_path.glob("*.hfile"))) < counts[-1]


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
