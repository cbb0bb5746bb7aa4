"""`explain` reports what a read really touched."""

import pytest

import lsmkv
from lsmkv import col


@pytest.fixture
def table(tmp_path, clock):
    """Region [m, ) has four files of family a, oldest first: n..z, m and z, n..o, and q."""
    with lsmkv.open(tmp_path, background=False, clock=clock) as db:
        families = {"a": {"versions": 2}, "o": {"is_mob": True, "mob_threshold": 10}}
        table = db.create_table("t", families, splits=["m"], compaction_enabled=False)
        for timestamp, rows in enumerate(["nqz", "mz", "no", "q"], start=1):
            for row in rows:
                table.put(row, {"a:x": str(timestamp), "o:big": row * 20}, timestamp=timestamp)
            table.flush()
        yield table


def skips(report, family=0):
    (region,) = report.regions
    return [file.skipped for file in region.stores[family].files]


def test_a_get_names_why_each_file_was_skipped(table):
    report = table.explain("q", columns=["a"])
    assert skips(report) == [None, "key range", "Bloom filter", None]
    assert (report.rows, report.cells, report.region_count) == (1, 1, 2)
    assert [store.consulted for store in report.regions[0].stores] == [True, False]
    assert "skipped by Bloom filter" in str(report)
    assert "family o: not read" in str(report)


def test_a_time_range_skips_files(table):
    assert skips(table.explain("q", time_range=(0, 2))) == ["time range"] * 3 + [None]
    assert skips(table.explain(start="m", time_range=(4, 9))) == [None] + ["time range"] * 3


def test_the_second_read_comes_from_the_cache(table):
    first, second = table.explain("q"), table.explain("q")
    assert (first.blocks_read, first.cache_hits, first.mob_reads) == (4, 0, 1)
    assert (second.blocks_read, second.cache_hits) == (0, 4)
    assert (second.mob_reads, second.mob_cache_hits) == (0, 1)


def test_the_memstore_is_reported(table):
    table.put("q", {"a:x": "new"})
    table.put("r", {"a:x": "new"})
    assert table.explain("q").regions[0].stores[0].memstore_rows == 1
    assert table.explain(start="m").regions[0].stores[0].memstore_rows == 2


def test_hidden_cells_come_with_their_cause(table, clock):
    table.delete("n", ["a:x"], timestamp=1)
    table.put("p", {"a:x": "brief"}, ttl=1)
    clock.now += 2000
    report = table.explain(start="n", stop="r", columns=["a"])
    assert [(cell.row, cell.cause, cell.marker_timestamp) for cell in report.hidden] == [
        (b"n", "DeleteColumn marker", 1),
        (b"p", "cell TTL", None),
        (b"q", "version limit", None),
    ]
    assert "'n' 'a:x' at 1: DeleteColumn marker at 1" in str(report)
    assert "version limit" not in table.explain("q", columns=["a"], versions=2).hidden_counts


def test_a_filtered_scan_reads_objects_only_for_rows_that_pass(table):
    report = table.explain(filter=col("a:x") == "4")
    assert (report.rows, report.mob_reads) == (1, 1)
    assert not table.explain(filter=col("a:x") == "none").regions[1].stores[1].consulted


@pytest.mark.parametrize("limit", [None, 3])
def test_the_shortcuts_are_traced_too(db, limit):
    table = db.create_table("t", ["a"])
    table.put_many((b"%03d" % n, {b"a:x": b"v"}) for n in range(10))
    table.flush()
    report = table.explain(limit=limit)
    assert (report.rows, report.blocks_read) == (limit or 10, 1)
    assert table.explain("005").cache_hits == 1
    assert table.explain("missing").rows == 0


def test_bad_arguments_get_the_reads_own_errors(table):
    with pytest.raises(lsmkv.NoSuchFamilyError):
        table.explain("q", columns=["nope"])
    with pytest.raises(TypeError, match="limit"):
        table.explain("q", limit=1)


def test_rows_that_the_filter_rejects_are_counted(table):
    table.delete("z")
    report = table.explain(filter=col("a:x") == "3")
    assert (report.rows, report.rejected) == (2, 2)  # n and o; m and q
    assert "filter: 2 rows read and rejected" in str(report)
    assert table.explain(filter=col("a:x") == "3", limit=1).rejected == 1
    assert table.explain("q", filter=col("a:x") == "3").rejected == 1
    table.create_index("x", "a:x")
    assert table.explain(filter=col("a:x") == "3", index="x").rejected == 0
    assert table.explain(filter=col("a:x") == "1", index="x").rejected == 2  # old n and q


def test_bytes_read_are_those_of_cache_misses(table):
    cold, warm = table.explain("m", columns="a"), table.explain("m", columns="a")
    assert 0 < cold.bytes_read < table.stats()["store_file_size"] and warm.bytes_read == 0
    assert f"{cold.bytes_read} bytes from disk" in str(cold)


def test_empty_regions_share_a_line(db):
    table = db.create_table("wide", ["a"], splits=list("bcdefg"))
    table.put("d", {"a:x": "1"})
    lines = [line.strip() for line in str(table.explain()).splitlines() if "region" in line]
    assert lines[1:] == [
        "3 empty regions in ['', 'd')",
        "region ['d', 'e')",
        "3 empty regions in ['e', '')",
    ]


def test_a_row_is_counted_once_and_the_statistics_are_left_alone(table):
    table.alter(drop=["o"])
    table.delete("m")
    before = table.stats()
    assert [file.rows for file in table.explain("m").files if file.rows] == [1]
    assert max(file.rows for file in table.explain(limit=5).files) == 3
    after = table.stats()
    assert (after["regions"], after["cache_hits"]) == (before["regions"], before["cache_hits"])


READS = [
    {"row": "0100"},  # deleted
    {"row": "wide", "versions": 2},
    {},
    {"start": "0099", "limit": 5},
    {"versions": 2},
    {"filter": "ValueFilter(=, 'binary:7')"},
    {"filter": col("a:x") == "7"},
    {"filter": col("a:x") > "1", "start": "0200", "stop": "0300"},
]


@pytest.mark.parametrize("read", READS, ids=str)
def test_the_blocks_are_those_of_the_plain_read_and_each_counts_once(db, read):
    table = db.create_table("t", {"a": {"blocksize": 1024}}, compaction_enabled=False)
    table.put_many((b"%04d" % n, {"a:x": str(n), "a:y": "y" * 20}) for n in range(500))
    table.put("wide", {f"a:{n}": bytes(100) for n in range(1000)})
    table.create_index("x", "a:x")
    table.delete("0100")
    table.flush()
    with lsmkv.open(db.engine.folder.path, read_only=True) as plain:
        table, before = plain.table("t"), plain.stats()
        calls = (table.get, table.cells) if "row" in read else (table.scan, table.scan_cells)
        list(calls["versions" in read](**read))
        misses = plain.stats()["cache_misses"] - before["cache_misses"]
    with lsmkv.open(db.engine.folder.path, read_only=True) as watched:
        cold, warm = (watched.table("t").explain(**read) for _ in range(2))
        assert watched.stats() == before | {"cache_size": watched.stats()["cache_size"]}
    assert cold.blocks_read == misses > 0 == warm.blocks_read
    if not cold.planning:
        assert (cold.cache_hits, warm.cache_hits) == (0, misses)
    if cold.index:
        assert f"planning: 1 block read\n  MemStore: empty\n  {cold.files[-1]}" in str(cold)


def test_a_long_list_of_regions_is_cut_short(db):
    table = db.create_table("t", ["a"], splits=[b"%02d" % n for n in range(1, 30)])
    table.put_many((b"%02d" % n, {"a:x": "1"}) for n in range(30))
    report = table.explain()
    assert (len(report.regions), str(report).count("region [")) == (30, 10)
    assert "and 20 more" in str(report)


def test_columns_may_be_an_iterator_and_a_misspelt_argument_is_named(table):
    assert table.explain("q", columns=iter(["a:x"])).cells == 1
    with pytest.raises(TypeError, match=r"^got an unexpected keyword argument 'colums'"):
        table.explain(colums="a")
