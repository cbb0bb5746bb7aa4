"""What reads may leave out, against plain dicts, and the compactions that they set off."""

from itertools import product
from random import Random

import pytest

import lsmkv
from lsmkv import col
from tests.conftest import first, pairs

ROWS = 3000


@pytest.fixture
def now():
    return [10**12]


@pytest.fixture
def db(tmp_path, now):
    with lsmkv.open(tmp_path, background=False, clock=lambda: now[0]) as db:
        yield db


def key(number):
    return b"%05d" % number


def files(table):
    return [len(store.files) for store in table._slot.view.stores()]


def blocks_touched(table):
    counters = [family.counters for family in table._slot.view.families.values()]
    return sum(each.cache_hits + each.cache_misses for each in counters)


def test_a_count_reads_no_block_of_families_with_the_same_rows(db):
    table = db.create_table("t", ["a", "b", "empty"])
    table.put_many((key(n), {"a:x": "1", "b:x": "2" * 50}) for n in range(ROWS))
    table.flush()
    assert (table.count(), blocks_touched(table)) == (ROWS, 0)
    table.put(key(5), {"a:x": "changed"})
    table.put(key(ROWS), {"empty:x": "new"})
    table.delete(key(6))
    table.delete(key(7), ["a"])
    assert table.count() == ROWS
    assert blocks_touched(table) < 20
    assert table.count(columns=["a"]) == ROWS - 2
    assert table.count(key(10)) == ROWS - 9


def test_a_count_sees_what_totals_cannot(db, now):
    table = db.create_table("t", {"a": {"ttl": 100}, "b": {}}, compaction_enabled=False)
    table.put_many((key(n), {"a:x": "1"}) for n in range(ROWS))
    table.put_many((key(n + 1), {"b:x": "1"}) for n in range(ROWS))  # as many, but not the same
    table.flush()
    assert table.count() == ROWS + 1
    assert table.count(time_range=(0, now[0])) == 0
    now[0] += 101_000
    assert (table.count(), table.count(columns=["a"])) == (ROWS, 0)
    table.delete_range(key(100), key(200))
    assert table.count() == ROWS - 100
    table.split(key(1000))
    assert table.count() == ROWS - 100


@pytest.mark.parametrize(("reverse", "cache"), pairs([False, True], [0, 1 << 26]))
def test_a_search_for_a_value_is_not_misled_by_its_bytes_elsewhere(tmp_path, cache, reverse):
    rng, wanted, rows = Random(1), b"\xc4\x01z", {}
    others = [b"", b"z", wanted + wanted, b"\xc4\x03" + wanted, b"y"]
    with lsmkv.open(tmp_path, background=False, block_cache_size=cache) as db:
        table = db.create_table("t", ["a"], compaction_enabled=False)
        for share in 1, 0.1, 0.02:
            for row in map(key, rng.sample(range(ROWS), int(share * ROWS))):
                value = wanted if rng.random() < 0.01 else rng.choice(others)
                data = {b"a:x": value, b"a:y": wanted if rng.random() < 0.05 else b""}
                data = dict(rng.sample(sorted(data.items()), rng.choice([1, 2, 2])))
                table.put(row, data)
                rows[row] = rows.get(row, {}) | data
            table.flush()
            for _ in range(3):  # the cache keeps more of a block each time
                found = list(table.scan(filter=col("a:x") == wanted, reverse=reverse))
                expected = [each for each in rows.items() if each[1].get(b"a:x") == wanted]
                assert found == sorted(expected, reverse=reverse)


@pytest.mark.parametrize("reverse", first(1, [False, True]))
def test_conditions_on_grouped_columns_agree_with_a_dict(db, now, reverse):
    rng, rows = Random(2), {}
    table = db.create_table("t", {"a": {"blocksize": 1024, "ttl": 100}}, compaction_enabled=False)

    def write(numbers):
        for number in numbers:
            data = {b"a:x": b"%03d" % rng.randrange(300), b"a:y": b"%d" % rng.randrange(3)}
            data = dict(rng.sample(sorted(data.items()), rng.choice([1, 2, 2, 2])))
            rows[key(number)] = rows.get(key(number), {}) | data
            yield key(number), data

    x, y = col("a:x"), col("a:y")
    conditions = [
        (x == "007", lambda x, y: x == b"007"),
        ((y == "1") & x.between("010", "014"), lambda x, y: y == b"1" and b"010" <= x <= b"014"),
        (x.isin(["001", "299"]) & (y > "0"), lambda x, y: x in (b"001", b"299") and y > b"0"),
        ((x == "007") | (y == "9"), lambda x, y: x == b"007"),
    ]

    def compare():
        for (condition, passes), _ in product(conditions, range(2)):
            low, high = key(rng.randrange(2000)), key(rng.randrange(18_000, 21_000))
            bounds = {"start": high, "stop": low} if reverse else {"after": low}
            found = list(table.scan(**bounds, filter=condition, reverse=reverse))
            expected = [
                (row, data)
                for row, data in sorted(rows.items(), reverse=reverse)
                if low < row and (row <= high or not reverse)
                if passes(data.get(b"a:x", b""), data.get(b"a:y", b""))
            ]
            assert found == expected

    table.put_many(write(range(20_000)))
    table.flush()
    compare()
    before = blocks_touched(table)
    assert table.count(filter=x == "none") == 0
    assert blocks_touched(table) - before < 20  # of about 300
    table.put_many(write(rng.sample(range(21_000), 500)))
    table.delete_range(key(9000), key(9500))
    rows = {row: data for row, data in rows.items() if not key(9000) <= row < key(9500)}
    compare()
    now[0] += 101_000
    rows = {}
    compare()


def test_a_caller_may_change_the_dicts_that_it_is_given(db):
    table = db.create_table("t", ["a", "b"])
    rows = [(key(n), {b"a:x": b"1"} | ({b"b:x": b"2"} if n % 3 else {})) for n in range(100)]
    table.put_many(rows)
    table.flush()
    for columns in None, ["a"], None, ["a"], None, None:
        for row, data in table.scan(columns=columns):
            data.clear()
            table.get(row, columns).clear()
    assert list(table.scan()) == rows
    assert table.get_many([row for row, _ in rows]) == [data for _, data in rows]


@pytest.mark.parametrize(("writing", "enabled", "left"), [(0, 1, 1), (1, 1, 2), (0, 0, 2)])
def test_reads_have_files_merged_once_writes_have_stopped(db, writing, enabled, left):
    table = db.create_table("t", ["a"], compaction_enabled=bool(enabled))
    for step in 1, 4:
        table.put_many((key(n), {"a:x": str(step)}) for n in range(0, ROWS, step))
        table.flush()
    for number in range(100):
        if writing:
            table.put(key(0), {"a:x": "4"})
        page = [data[b"a:x"] for _, data in table.scan(key(4 * number), limit=20)]
        assert page == [b"4", b"1", b"1", b"1"] * 5
    assert files(table) == [left]


def test_a_table_that_nobody_reads_gives_way_to_the_dicts_of_one_that_is_read(tmp_path):
    with lsmkv.open(tmp_path, background=False, block_cache_size=4 << 20) as db:
        old, new = db.create_table("old", ["a"]), db.create_table("new", ["a"])
        for table, count in (old, 10 * ROWS), (new, ROWS):
            table.put_many((key(n), {"a:x": "1" * 40}) for n in range(count))
            table.flush()
        for table, passes in (old, 2), (new, 100):
            for _ in range(passes):
                assert sum(1 for _ in table.scan()) in (ROWS, 10 * ROWS)
        (file,) = new._slot.view.regions[0].stores[0].files
        blocks = [each for each in file.cached.values() if hasattr(each, "decoded")]
        assert sum(bool(row) for block in blocks for row in block.decoded) == ROWS
        assert db.engine.cache.size <= 4 << 20


@pytest.mark.parametrize("reverse", [False, True])
def test_a_search_through_a_full_cache_reads_each_block_once(tmp_path, reverse):
    rng, count = Random(3), 10 * ROWS
    rows = [(key(n), {b"a:x": b"%03d" % rng.randrange(200), b"a:y": key(n)}) for n in range(count)]
    with lsmkv.open(tmp_path, background=False, block_cache_size=300_000) as db:
        table = db.create_table("t", ["a"])
        table.put_many(rows)
        table.flush()
        assert sum(1 for _ in table.scan()) == count
        blocks = blocks_touched(table)
        for condition, passing in (col("a:x") == "007", b"007"), (col("a:x") < "001", b"000"):
            before = blocks_touched(table)
            found = list(table.scan(filter=condition, reverse=reverse))
            expected = [each for each in rows if each[1][b"a:x"] == passing]
            assert found == sorted(expected, reverse=reverse)
            assert blocks_touched(table) - before < blocks + len(found) / 4
        assert db.engine.cache.size <= 300_000


def test_a_search_through_a_full_cache_looks_into_wide_rows(tmp_path):
    wide = {b"a:%04d" % n: b"1" for n in range(3000)} | {b"a:x": b"wanted"}
    with lsmkv.open(tmp_path, background=False, block_cache_size=0) as db:
        table = db.create_table("t", ["a"])
        table.put_many((key(n), {b"a:x": b"other"}) for n in range(ROWS))
        table.put(key(1500), wide)
        table.flush()
        assert list(table.scan(filter=col("a:x") == "wanted")) == [(key(1500), wide)]
