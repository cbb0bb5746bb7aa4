"""Cold values read as local ones do, with as few requests as can be."""

import random
import threading

import pytest

import lsmkv
from lsmkv import col
from lsmkv.filters import KeyOnlyFilter
from tests.cold.helpers import create, fill, local_files, settle
from tests.conftest import first
from tests.engine.helpers import noise


@pytest.fixture
def cold(db, store):
    table = create(db)
    rows = fill(table, 40)
    table.move_cold()
    store.requests.clear()
    return table, rows


def test_a_read_is_one_request_and_then_none(cold, store):
    table, rows = cold
    assert table.get("007") == table.get("007") == rows[b"007"]
    assert store.requests == [("GET", store.files()[0])]


def test_attributes_and_counts_send_nothing(cold, store):
    table, _ = cold
    assert table.count() == 40 and table.count(filter=col("a:parity") == "1") == 20
    assert len(list(table.scan(columns=["a"], filter="PrefixFilter('00')"))) == 10
    assert len(list(table.scan(filter=KeyOnlyFilter(True)))) == 40
    assert table.exists("001") and list(table.scan(filter=col("a:parity") == "2")) == []
    table.put("001", {"o:data": "overwritten"})
    table.delete("002")
    table.split("020")
    table.compact(major=True)
    assert store.requests == []


def test_a_scan_fetches_only_what_it_returns(cold, store):
    table, _ = cold
    assert len(list(table.scan(filter=col("a:parity") == "1", limit=7))) == 7
    assert len(store.requests) == 7
    next(table.scan("020"))
    assert len(store.requests) == 8


@pytest.mark.parametrize(
    "read",
    [
        lambda t: list(t.scan()),
        lambda t: list(t.scan(reverse=True, filter="QualifierFilter(=, 'binary:data')")),
        lambda t: list(t.scan_cells()),
        lambda t: t.get_many([b"%03d" % n for n in range(40)]),
    ],
)
def test_reads_overlap(cold, store, read):
    """The requests for four neighbouring rows are answered only once all four have arrived."""
    together = threading.Barrier(4)
    store.on_read = lambda offset: 16 <= offset // 1008 < 20 and together.wait(60)
    assert len(read(cold[0])) >= 40
    assert len(store.requests) == 40


@pytest.fixture
def faces(open_db, store):
    """One wide row, written in another order than it is read, and too large for the cache."""
    table = create(open_db(block_cache_size=4096), flushsize=8 << 20, versions=2)
    row = {b"o:%d" % n: noise(n, 3000) for n in range(1000)}
    for column, value in row.items():
        table.put("ann", {column: value})
    table.move_cold()
    store.requests.clear()
    return table, dict(sorted(row.items()))


@pytest.mark.parametrize(
    "read",
    [
        lambda t: t.get("ann"),
        lambda t: next(t.scan(reverse=True))[1],
        lambda t: {cell.column: cell.value for cell in t.cells("ann")},
    ],
)
def test_values_that_lie_side_by_side_share_requests(faces, store, read):
    table, row = faces
    assert list(read(table).items()) == list(row.items())
    assert len(store.requests) == 2  # 3 MB, at up to 2 MiB each


def test_a_shared_request_spans_no_value_that_is_not_wanted(faces, store):
    table, row = faces
    wanted = [b"o:10", b"o:8", b"o:9", b"o:12"]
    before = table._database.stats()["cold_bytes_read"]
    assert table.get("ann", wanted) == {column: row[column] for column in wanted}
    assert len(store.requests) == 2
    assert table._database.stats()["cold_bytes_read"] - before == 4 * 3000 + 2 * 8


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda data: data[:7000] + b"oops" + data[7004:], "fails its checksum"),
        (lambda data: data[:7000], "the file ends"),
    ],
)
def test_each_value_of_a_shared_request_is_checked(faces, store, harm, message):
    table, row = faces
    (path,) = store.files()
    whole, store.objects[path] = store.objects[path], harm(store.objects[path])
    with pytest.raises(lsmkv.CorruptionError, match=message) as kept:
        table.get("ann", ["o:0", "o:1", "o:2", "o:3"])
    store.objects[path] = whole
    assert table.get("ann") == row, kept  # the error's traceback holds on to no bad bytes


def test_the_cache_is_bounded(open_db, store):
    db = open_db(block_cache_size=64 << 10)
    table = create(db)
    rows = fill(table, 100, size=5000)
    table.move_cold()
    assert dict(table.scan()) == dict(table.scan()) == rows
    assert 0 < db.engine.cache.size <= 64 << 10


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda data: data[:40] + b"oops" + data[44:], "fails its checksum"),
        (lambda data: data[:500], "the file ends"),
        (lambda data: None, "missing from cold storage"),
    ],
)
def test_damage_is_an_error_that_names_the_object(cold, store, harm, message):
    (path,) = store.files()
    if harmed := harm(store.objects.pop(path)):
        store.objects[path] = harmed
    with pytest.raises(lsmkv.CorruptionError, match=f"fake://{path}.*{message}"):
        cold[0].get("000")


def test_a_scan_ends_with_its_database(cold, db):
    scan = cold[0].scan()
    for _ in range(6):
        next(scan)
    db.close()
    with pytest.raises(lsmkv.ClosedError):
        next(scan)


def test_a_write_that_needs_a_cold_value_fetches_it_outside_the_lock(open_db, store):
    db = open_db(block_cache_size=4096)  # too small for any of the values
    table = create(db)
    rows = fill(table, 3, size=5000)
    table.move_cold()
    store.requests.clear()
    store.observer = lambda *_: table.put("other", {"a:x": "from another thread"})
    values = [data[b"o:data"] for data in rows.values()]
    assert table.append("000", "o:data", "!") == values[0] + b"!"
    assert table.check_and_put("001", "o:data", values[1], {"a:x": ""})
    assert table.check_and_mutate("002", col("o:data") == values[2], delete=True)
    assert len(store.requests) == 3


@pytest.mark.parametrize("seed", first(1, range(4)))
def test_answers_equal_those_of_a_table_with_no_mob(db, store, clock, seed):
    chance = random.Random(seed)
    tables = [
        create(db, flushsize=8192, versions=2, cold_after=20, cold_threshold=700),
        db.create_table("plain", {"a": {}, "o": {"versions": 2}}),
    ]

    def both(method, *arguments, **options):
        results = [getattr(table, method)(*arguments, **options) for table in tables]
        if method.startswith("scan"):
            results = list(map(list, results))
        assert results[0] == results[1]

    for step in range(150):
        clock.now += 1000
        row, column = f"{chance.randrange(12):02}", f"o:{chance.randrange(3)}"
        value = noise(step, chance.choice((20, 300, 900)))
        match chance.randrange(12):
            case 0:
                both("delete", row, chance.choice((None, [column])))
            case 1:
                both("append", row, column, value)
            case 2:
                tables[0].move_cold(chance.choice((0, 5)))
            case 3:
                both("compact", major=chance.random() < 0.5)
            case 4:
                both("scan", row, reverse=chance.random() < 0.5, limit=chance.choice((None, 3)))
                both("scan_cells", filter="ValueFilter(>, 'binary:a')")
            case 5:
                both("cells", row)
                both("get_many", [row, "none", row, "03"])
                both("scan", filter=col(column) > b"a")
            case _:
                both(
                    "put", row, {column: value, "a:step": str(step)}, ttl=chance.choice((None, 999))
                )
    both("scan_cells")
    settle(db)
    assert (
        {f"fake://{path}" for path in store.files()} == db.engine.manifest.cold_objects() != set()
    )


def test_part_of_a_cold_value_fetches_and_verifies_about_that_part(db, store):
    table, value, spans = create(db, flushsize=1 << 24), noise(1, 3_000_000), []
    table.put("r", {"o:data": value})
    table.move_cold()
    store.cut = lambda data, start, end: (spans.append(end - start), data[start:end])[1]
    (name,) = store.files()
    spoilt = bytearray(store.objects[name])
    spoilt[2_500_000] ^= 1
    store.objects[name] = bytes(spoilt)

    with table.open_value("r", "o:data") as file:
        file.seek(1_000_000)
        store.fail()
        with pytest.raises(lsmkv.StorageError):
            file.read(64_000)
        store.mend()
        assert file.read(64_000) == value[1_000_000:1_064_000]
        assert len(spans) == 1 and spans[0] <= 128 << 10
        with pytest.raises(lsmkv.CorruptionError):
            file.read()


@pytest.mark.parametrize("opened_cold", [False, True])
def test_an_open_value_outlives_a_move_and_its_own_deletion(db, store, opened_cold):
    table, value = create(db), noise(1, 300_000)
    table.put("r", {"o:data": value})
    if opened_cold:
        table.move_cold()
    with table.open_value("r", "o:data") as file:
        table.move_cold()
        table.delete("r")
        table.flush()
        table.compact(major=True)
        settle(db)
        assert file.read() == value
    table.compact(major=True)
    settle(db)
    assert (store.files(), local_files(db)) == ([], [])
