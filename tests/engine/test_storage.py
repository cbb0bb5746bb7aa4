"""Codecs, Bloom filters, splits, and the bounds on memory."""

import pytest

import lsmkv
from lsmkv import col
from tests.engine.helpers import eventually, noise


@pytest.mark.parametrize("codec", ["snappy", "none", "gz", "lz4", "zstd"])
def test_every_codec_gives_the_rows_back(tmp_path, codec):
    rows = [(b"%04d" % n, {b"a:text": b"the same words " * 20}) for n in range(300)]
    rows += [(b"noise%d" % n, {b"a:x": noise(n, 5000)}) for n in range(3)]
    with lsmkv.open(tmp_path) as db:
        db.create_table("t", {"a": {"compression": codec}}).put_many(rows)
    with lsmkv.open(tmp_path) as db:
        table = db.table("t")
        assert (table.stats()["store_file_size"] < 45_000) == (codec != "none")
        table.alter({"a": {"compression": "gz" if codec == "none" else "none"}})
        assert list(table.scan()) == rows
        table.compact(major=True)
        assert (table.stats()["store_file_size"] < 45_000) == (codec == "none")
        assert list(table.scan()) == rows


@pytest.mark.parametrize(
    ("bloom", "spares_gets", "spares_scans"),
    [("none", False, False), ("row", True, False), ("rowprefix_fixed_length", True, True)],
)
def test_a_bloom_filter_spares_blocks_and_hides_no_row(tmp_path, bloom, spares_gets, spares_scans):
    rows = [(b"%04d-x" % n, {b"a:x": b"v" * 50}) for n in range(0, 600, 2)]
    absent = [b"%04d" % n for n in range(1, 599, 2)]
    with lsmkv.open(tmp_path, background=False) as db:
        table = db.create_table("t", {"a": {"bloomfilter": bloom, "prefix_length": 4}})
        table.put_many(rows)
        table.flush()

        def skips(read):
            before = table.stats()["bloom_skips"]
            assert not any(map(read, absent))
            return table.stats()["bloom_skips"] - before > 0.9 * len(absent)

        assert skips(lambda prefix: table.get(prefix + b"-x")) is spares_gets
        assert skips(lambda prefix: list(table.scan(prefix=prefix))) is spares_scans
        for row, data in rows:
            assert table.get(row) == data
            assert list(table.scan(prefix=row[:4])) == [(row, data)]
        assert list(table.scan(prefix="00")) == rows[:50]


@pytest.mark.parametrize("background", [False, True])
def test_a_growing_table_splits_by_itself(tmp_path, background):
    rows = {noise(n, 6): {b"a:x": noise(n, 200)} for n in range(500)}
    with lsmkv.open(tmp_path, background=background) as db:
        table = db.create_table("t", ["a"], max_filesize=32 << 10, memstore_flushsize=32 << 10)
        for row, data in rows.items():
            table.put(row, data)
        table.flush()
        eventually(lambda: len(table.regions()) >= 3)
        assert list(table.scan()) == sorted(rows.items())
    with lsmkv.open(tmp_path) as db:
        table = db.table("t")
        counts = [table.count(region.start, region.stop) for region in table.regions()]
        assert len(counts) >= 3 and min(counts) > 0 and sum(counts) == len(rows)


def test_neither_one_big_row_nor_mob_values_split_a_region(db):
    families = {"a": {}, "o": {"is_mob": True, "mob_threshold": 100}}
    table = db.create_table("t", families, max_filesize=8192)
    table.put("wide", {b"a:%d" % n: noise(n, 1000) for n in range(50)})
    table.flush()
    assert len(table.regions()) == 1
    table.truncate()
    table.put_many((b"%d" % n, {b"o:x": noise(n, 5000)}) for n in range(20))
    table.flush()
    assert len(table.regions()) == 1


@pytest.mark.parametrize("enabled", [True, False])
def test_compaction_keeps_files_few_unless_it_is_disabled(db, enabled):
    table = db.create_table("t", ["a"], compaction_enabled=enabled)
    for n in range(12):
        table.put(b"%d" % n, {b"a:x": noise(n, 100)})
        table.flush()
    files = table.stats()["store_files"]
    assert files <= 4 if enabled else files == 12
    table.compact(major=True)
    assert (table.stats()["store_files"], table.count()) == (1, 12)


def test_regions_count_their_own_load(db):
    table = db.create_table("t", ["a"], splits=["m"])
    for row in (b"a", b"b", b"z"):
        table.put(row, {b"a:x": b"1"})
    table.get(b"z")
    assert [(region.writes, region.reads) for region in table.regions()] == [(2, 0), (1, 1)]


@pytest.mark.parametrize("background", [False, True])
def test_writers_are_held_to_the_memstore_size(tmp_path, background):
    limit = 64 << 10
    with lsmkv.open(tmp_path, memstore_size=limit, background=background) as db:
        table = db.create_table("t", ["a"])
        for n in range(40):
            table.put(b"%03d" % n, {b"a:x": bytes(limit // 3)})
            assert db.stats()["memstore_size"] <= limit
        table.put(b"larger than the limit", {b"a:x": bytes(limit * 2)})
        assert db.stats()["memstore_size"] <= limit
        assert (db.stats()["stalls"] > 0) is background
        assert table.count() == 41


def test_the_cache_is_used_and_bounded(tmp_path):
    limit = 100_000
    with lsmkv.open(tmp_path, block_cache_size=limit, background=False) as db:
        table = db.create_table("t", {"a": {}, "o": {"is_mob": True, "mob_threshold": 100}})
        rows = {b"%03d" % n: {b"a:x": noise(n, 2000), b"o:x": noise(n, 3000)} for n in range(200)}
        table.put_many(rows.items())
        table.flush()
        for row, data in rows.items():
            assert table.get(row) == data
            assert 0 < db.stats()["cache_size"] <= limit
        for _ in range(20):  # a full cache need not admit a block at its first use
            table.get(b"199")
        before = db.stats()
        table.get(b"199")
        assert all(db.stats()[name] == before[name] for name in ("cache_misses", "mob_reads"))


@pytest.mark.parametrize(
    "filter",
    [col("a:n") == "42", "SingleColumnValueFilter('a', 'n', =, 'binary:42', true, true)"],
    ids=["col", "string"],
)
def test_a_rejected_row_costs_no_mob_value_and_no_block_of_another_family(db, filter):
    mob = {"is_mob": True, "mob_threshold": 100}
    table = db.create_table("t", {"a": mob, "b": {"blocksize": 1024}, "o": mob})
    rows = {
        b"%03d" % n: {b"a:n": b"%d" % n} | dict.fromkeys([b"a:x", b"b:x", b"o:x"], noise(n, 1100))
        for n in range(100)
    }
    table.put_many(rows.items())
    table.flush()

    assert table.count(filter=filter) == 1
    assert table.count() == 100 and table.exists(b"007")
    assert db.stats()["mob_reads"] == 0

    table.compact(major=True)  # new files, so none of their blocks is cached
    before = table.stats()["families"]["b"]["block_bytes_read"]
    assert list(table.scan(filter=filter)) == [(b"042", rows[b"042"])]
    assert db.stats()["mob_reads"] == 2
    other = table.stats()["families"]["b"]
    assert 0 < other["block_bytes_read"] - before < other["store_file_size"] / 20


@pytest.mark.parametrize("taken", [1, 2, 5])
def test_a_type_error_thrown_into_a_scan_comes_back_out(tmp_path, taken):
    with lsmkv.open(tmp_path) as db:
        table = db.create_table("t", ["a"])
        table.put_many((b"%d" % n, {b"a:x": b"v"}) for n in range(5))
        scan = table.scan()
        for _ in range(taken):
            next(scan)
        with pytest.raises(TypeError, match="the caller's"):
            scan.throw(TypeError("the caller's"))
        assert list(scan) == []


def test_column_names_count_toward_the_size_of_a_block(tmp_path):
    rows = [(b"%04d" % n, {b"a:%04d" % n + b"x" * 3000: b"1"}) for n in range(300)]
    with lsmkv.open(tmp_path, background=False) as db:
        table = db.create_table("t", {"a": {"compression": "none"}})
        table.put_many(rows)
        table.flush()
        (file,) = table._slot.view.regions[0].stores[0].files
        assert 8192 < max(file.part(0).sizes) < 2 * 8192
        assert list(table.scan()) == rows
        assert db.check().problems == []
