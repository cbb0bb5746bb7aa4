"""A bulk load equals one batch, applied when it commits. Its twin table gets that batch."""

import random
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

import lsmkv
from lsmkv import col
from lsmkv._engine.bulk.files import FileWriter
from lsmkv._engine.internals import existing_folder, repair
from lsmkv._model import CellType, Mutation
from tests.conftest import first
from tests.engine.helpers import folder_size, noise

NOW = 1_700_000_000_000
FAMILIES = {
    "a": {"blocksize": 1024},
    "k": {"versions": 3, "keep_deleted_cells": True},
    "n": {"versions": 2, "new_version_behavior": True},
    "o": {"is_mob": True, "mob_threshold": 50},
    "v": {"versions": 4, "blocksize": 1024},
}


@pytest.fixture
def clock(clock):
    clock.now = NOW
    return clock


@pytest.fixture
def db(tmp_path, clock, monkeypatch):
    """With so little memory that a few hundred rows are sorted in many runs."""
    monkeypatch.setattr("lsmkv._engine.write.chunks.CHUNK_ROWS", 10)
    monkeypatch.setattr("lsmkv._api.backend.CHUNK_ROWS", 10)
    with lsmkv.open(tmp_path / "db", background=False, clock=clock, memstore_size=65536) as db:
        yield db
        assert db.engine.closed or db.check().problems == []


@pytest.fixture
def meanwhile(monkeypatch):
    """Takes what to do once the next load has written its files, and before it commits."""
    actions, write = [], FileWriter.write

    def write_and_act(*arguments):
        write(*arguments)
        while actions:
            actions.pop()()

    monkeypatch.setattr(FileWriter, "write", write_and_act)
    return actions.append


def cells(table, **options):
    return list(table.scan_cells(**options))


def mutation(rng, timestamps):
    row, timestamp = b"%02d" % min(rng.randrange(60), rng.randrange(99)), rng.choice(timestamps)
    names = rng.sample([b"a:x", b"a:y", b"k:x", b"n:x", b"o:x", b"v:x", b"v:y"], rng.randint(1, 3))
    if rng.random() < 0.1 and timestamp is None:
        return Mutation(row, CellType.DELETE_COLUMN, dict.fromkeys(names, b""))
    data = {name: rng.randbytes(rng.choice([1, 1, 1, 80, 3000])) for name in names}
    return Mutation(row, CellType.PUT, data, timestamp, rng.choice([None, None, 10**9]))


@pytest.mark.parametrize(
    "timestamps", first(1, [[None], [NOW - 5, NOW + 9000], [None, NOW + 3000]])
)
@pytest.mark.parametrize("seed", first(1, range(2)))
def test_it_equals_a_batch_that_is_applied_when_it_commits(db, clock, meanwhile, timestamps, seed):
    rng = random.Random(seed)
    loaded, twin = (
        db.create_table(name, FAMILIES, splits=["20"], compaction_enabled=False) for name in "lt"
    )
    loaded.create_index("one", ["o:x"])
    loaded.create_index("two", ["a:x", "v:x"])

    def write_to_both():
        for _ in range(30):
            clock.now += 10
            each = [mutation(rng, [None])]
            loaded._write(each), twin._write(each)
        clock.now += 2000

    for size in 300, 20:
        write_to_both()
        batch = [mutation(rng, timestamps) for _ in range(size)]
        if len({each is None for each in timestamps}) == 1:  # writers wait for a mixed load
            meanwhile(write_to_both)
        before = cells(loaded)
        held = loaded.scan_cells()
        loaded._bulk_load(iter(batch))
        db.engine.clock._advance(clock.now)  # the twin's batch is stamped at the same instant
        twin._write(batch)
        assert list(held) == before
        for _ in range(2):
            assert cells(loaded) == cells(twin)
            assert list(loaded.scan()) == list(twin.scan())
            for row, data in twin.scan(columns=["a:x", "o:x", "v:x"]):
                if b"o:x" in data:
                    found = loaded.scan(filter=col("o:x") == data[b"o:x"], index="one")
                    assert row in dict(found)
            assert db.check().problems == []
            for table in loaded, twin:
                table.flush()
                table.compact(major=True)
        clock.now += 2000


def test_it_is_stamped_when_it_commits(db, clock, meanwhile, tmp_path):
    table = db.create_table("t", {"a": {"ttl": 60, "blocksize": 1024}})

    def later():
        clock.now += 100_000
        table.put("r", {"a:x": "earlier"})
        table.delete("wide")

    meanwhile(later)
    wide = {b"a:%03d" % n: bytes(100) for n in range(200)}
    assert table.bulk_load([("wide", wide), ("r", {"a:x": "loaded"})]) == 2
    expected = [(b"r", {b"a:x": b"loaded"}), (b"wide", wide)]
    db.close()
    repair(existing_folder(str(tmp_path / "db")), str(tmp_path / "repaired"))
    for folder in "db", "repaired":
        with lsmkv.open(tmp_path / folder, clock=clock) as again:
            table = again.table("t")
            assert list(table.scan(time_range=(clock.now, clock.now + 1))) == expected
            assert list(table.scan(time_range=(0, clock.now))) == []


def test_repair_keeps_the_timestamps_of_a_damaged_load(db, clock, meanwhile, tmp_path):
    meanwhile(lambda: setattr(clock, "now", NOW + 500))
    table = db.create_table("t", {"a": {"blocksize": 1024}})
    table.bulk_load((b"%03d" % n, {"a:x": noise(n, 100)}) for n in range(100))
    db.close()
    (file,) = (tmp_path / "db").glob("*.hfile")
    file.write_bytes(file.read_bytes()[:100] + bytes(10) + file.read_bytes()[110:])
    repair(existing_folder(str(tmp_path / "db")), str(tmp_path / "repaired"))
    with lsmkv.open(tmp_path / "repaired", clock=clock) as again:
        found = cells(again.table("t"))
    assert 80 < len(found) < 100
    assert {cell.timestamp for cell in found} == {NOW + 500}


@pytest.mark.parametrize("jump", [0, 5 * 3600 * 1000], ids=["standing", "stepped back"])
def test_writes_before_and_after_it_keep_their_order(db, clock, jump):
    table = db.create_table("t", {"a": {}, "v": {"versions": 9}})
    clock.now += jump
    for n in range(3):
        table.put("r", {"a:x": str(n), "v:x": str(n)})
    clock.now -= jump
    table.bulk_load([("r", {"a:x": n, "v:x": n}) for n in "34"] + [("new", {"a:x": ""})])
    assert table.get("r") == {b"a:x": b"4", b"v:x": b"4"}
    table.put("r", {"a:x": "5", "v:x": "5"})
    assert b"".join(cell.value for cell in table.cells("r")) == b"5543210"
    assert table.cells("new")[0].timestamp < NOW + 10


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.split("10"),
        lambda table: table.merge("", "30"),
        lambda table: table.truncate(),
        lambda table: table.alter({"a": {"versions": 2}, "b": {}}),
        lambda table: (table.alter(drop=["o"]), table.alter({"o": {}})),
        lambda table: table.create_index("x", ["a:x", "o:x"]),
        lambda table: table.delete_range("20"),
    ],
)
def test_the_table_may_change_while_it_runs(db, meanwhile, change):
    table = db.create_table("t", {"a": {}, "o": FAMILIES["o"]}, splits=["30"])
    rows = {b"%02d" % n: {b"a:x": b"%d" % n, b"o:x": noise(n, 60)} for n in range(50)}
    meanwhile(lambda: change(table))
    table.bulk_load([("07", {"a:x": "first"}), *reversed(rows.items())])
    assert list(table.scan()) == list(rows.items())
    assert len(table.cells("07", ["a:x"])) == table.families()["a"].versions


def failing():
    yield from ((b"%04d" % n, {"a:x": "1", "o:x": bytes(99)}) for n in range(500))
    raise FileNotFoundError(2, "the caller's own")


def test_a_load_that_fails_leaves_nothing(db, meanwhile, tmp_path):
    table = db.create_table("t", FAMILIES)
    files = sorted((tmp_path / "db").iterdir())
    with pytest.raises(FileNotFoundError, match=r"own$"):
        table.bulk_load(failing())
    meanwhile(lambda: table.alter(drop=["o"]))
    with pytest.raises(lsmkv.NoSuchFamilyError):
        table.bulk_load([("r", {"a:x": "1", "o:x": bytes(99)})])
    assert table.count() == 0
    meanwhile(lambda: db.drop_table("t"))
    with pytest.raises(lsmkv.NoSuchTableError):
        table.bulk_load([("r", {"a:x": "1"})])
    assert sorted((tmp_path / "db").iterdir()) == files


def test_closing_abandons_a_load(db, tmp_path):
    def items():
        for n in count():
            if n == 500:
                closer = threading.Thread(target=db.close)
                closer.start(), closer.join()
            yield b"%d" % n, {"a:x": "1"}

    with pytest.raises(lsmkv.ClosedError):
        db.create_table("t", ["a"]).bulk_load(items())
    with lsmkv.open(tmp_path / "db") as again:
        assert again.table("t").count() == 0
    assert not list((tmp_path / "db").glob("*.run"))


def test_a_replica_sees_all_of_it_or_none(db, meanwhile, tmp_path):
    table = db.create_table("t", ["a", "b"], splits=["5"])
    with lsmkv.open(tmp_path / "db", read_only=True) as replica:

        def count_there():
            replica.refresh()
            counts.append(replica.table("t").count())

        counts = []
        table.put("0", {"a:x": "1"})
        meanwhile(count_there)
        table.bulk_load((str(n), {"a:x": "2", "b:x": "2"}) for n in range(10))
        count_there()
        table.put("later", {"a:x": "3"})
        count_there()
        assert counts == [1, 10, 11]
        assert list(replica.table("t").scan()) == list(table.scan())


def test_each_mob_byte_is_written_once_and_nothing_is_logged(tmp_path, monkeypatch):
    written, write = [], lsmkv._engine.system.fs.write_all
    for module in "storage.mob", "system.folder":
        monkeypatch.setattr(
            f"lsmkv._engine.{module}.write_all",
            lambda file, data, at: (written.append(len(data)), write(file, data, at)),
        )
    with lsmkv.open(tmp_path, background=False, memstore_size=65536) as db:
        table = db.create_table("t", {"o": {"is_mob": True, "mob_threshold": 1000}})
        table.bulk_load((noise(n, 8), {"o:x": noise(n, 20_000)}) for n in range(500))
        assert 500 * 20_000 < sum(written) < 1.01 * 500 * 20_000
        assert folder_size(tmp_path) < 1.02 * 500 * 20_000
        assert table.get(noise(7, 8)) == {b"o:x": noise(7, 20_000)}


@pytest.mark.parametrize(
    ("item", "number"),
    [
        (lambda n: (noise(n, 8), {"a:x": noise(n, 5000)}), 6000),
        (lambda n: (b"one row", {b"a:%d" % n: noise(n, 5000)}), 6000),
        (lambda n: (noise(n, 8), {"a:x": noise(n, 500_000)}), 60),
    ],
    ids=["rows", "columns", "large values"],
)
@pytest.mark.long
def test_memory_does_not_follow_the_load(tmp_path, item, number):
    with lsmkv.open(tmp_path, memstore_size=8 << 20, background=False) as db:
        table = db.create_table("t", ["a"], compaction_enabled=False)
        tracemalloc.start()
        try:
            table.bulk_load(map(item, range(number)))  # 30 MB
            assert tracemalloc.get_traced_memory()[1] < 10 << 20
        finally:
            tracemalloc.stop()
        for row, data in map(item, range(0, number, 59)):
            assert list(table.get(row, list(data)).values()) == list(data.values())


@pytest.mark.long
def test_loads_beside_writers_and_splits_are_seen_whole_and_lose_no_write(tmp_path):
    with lsmkv.open(tmp_path, memstore_size=256 << 10) as db, ThreadPoolExecutor(3) as pool:
        table = db.create_table("t", {"a": {}, "v": {"versions": 2}}, max_filesize=32 << 10)
        table.create_index("both", ["a:load", "v:count"])
        rows, done = [b"%03d" % n for n in range(300)], threading.Event()

        def increment():
            for n in count(1):
                table.increment(rows[n % 300], "v:count")
                if done.is_set():
                    return n

        def watch():
            while not done.is_set():
                assert len({data[b"a:load"] for _, data in table.scan(columns=["a:load"])}) <= 1

        writer, watcher = pool.submit(increment), pool.submit(watch)
        try:
            for n in range(3):
                table.bulk_load((r, {"a:load": str(n), "a:pad": noise(r, 400)}) for r in rows[::-1])
        finally:
            done.set()
        _, increments = watcher.result(), writer.result()
        counts = (data[b"v:count"] for _, data in table.scan(columns=["v:count"]))
        assert increments == sum(map(int.from_bytes, counts))
        assert table.count(filter=col("a:load") == "2", index="both") == 300
        assert len(table.regions()) > 1
        assert db.check().problems == []
