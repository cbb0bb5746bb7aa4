"""The counters outlast the writer, agree with the disk, and reach other processes."""

import json
import logging
import re
from collections import Counter
from random import Random

import pytest
from click.testing import CliRunner

import lsmkv
from lsmkv._cli import main
from lsmkv._engine import Settings, open_folder
from lsmkv._engine.system.memfs import MemoryFileSystem
from tests.conftest import first

FAMILIES = {"a": {}, "o": {"is_mob": True, "mob_threshold": 100}}
INLINE = Settings(background=False)
READ_ONLY = Settings(read_only=True)


def write(table, numbers):
    random = Random(1)
    for n in numbers:
        table.put(b"%04d" % n, {"a:x": random.randbytes(50), "o:y": random.randbytes(500)})


def work(db):
    """Three flushes, a compaction in each store, reads, and ten rows left in the MemStores."""
    table = db.create_table("t", FAMILIES, splits=["0100"])
    for start in range(3):
        write(table, range(start, 120, 3))
        for n in range(50):
            table.get(b"%04d" % n)
        table.flush()
    write(table, range(10))
    return table


def loads(db):
    return [(region.reads, region.writes) for region in db.table("t").regions()]


def test_a_reader_sees_the_writers_counters_and_its_unflushed_writes(tmp_path):
    with lsmkv.open(tmp_path, background=False) as db:
        table = work(db)
        with lsmkv.open(tmp_path, read_only=True) as reader:
            for _ in range(3):
                assert loads(reader) == loads(db)
                assert reader.table("t").stats() == table.stats()
                assert reader.stats()["log_bytes"] == db.stats()["log_bytes"]
                write(table, range(5))
                db.create_table(f"t{len(db.tables())}", ["a"])  # a commit that flushes nothing
                write(table, range(5))
                reader.refresh()
        assert loads(db) == [(150, 140), (0, 20)]
        assert table.stats()["compactions"] >= 4 and table.stats()["bloom_skips"] > 0


def test_counters_outlast_closing(tmp_path):
    with lsmkv.open(tmp_path, background=False) as db:
        work(db).flush()
        before = db.table("t").stats()
    with lsmkv.open(tmp_path, background=False) as db:
        assert db.table("t").stats() == before
        db.table("t").get("0001")
        assert loads(db) == [(151, 110), (0, 20)]


def test_recovery_counts_each_write_once():
    fs = MemoryFileSystem()
    with open_folder("/db", INLINE, fs) as db:
        table = work(db)
        db.create_table("other", ["a"])
        write(table, range(5))
        before = table.stats()
        with open_folder("/db", INLINE, fs.after_kill()) as recovered:
            assert loads(recovered) == [(150, 115), (0, 20)]
            after = recovered.table("t").stats()
    assert (after["user_bytes"], after["mob_bytes"]) == (before["user_bytes"], before["mob_bytes"])


def test_write_amplification_counts_what_reached_the_disk():
    fs, sizes = MemoryFileSystem(), {}

    def note(operation, path):
        if operation == "delete":
            sizes[path] = fs.open(path).size()

    fs.observer = note
    for run in range(2):
        with open_folder("/db", INLINE, fs) as db:
            write(db.table("t") if run else work(db), range(40))
    sizes |= {f"/db/{name}": fs.open(f"/db/{name}").size() for name in fs.list("/db")}
    by_kind = Counter()
    for path, size in sizes.items():
        by_kind[path.rpartition(".")[2]] += size
    with open_folder("/db", READ_ONLY, fs) as db:
        stats = db.stats()
    assert stats["log_bytes"] == by_kind["log"]
    data = stats["flush_bytes"] + stats["compaction_bytes"] + stats["mob_bytes"]
    assert data == pytest.approx(by_kind["hfile"] + by_kind["mob"], rel=0.002)  # but for headers
    written = stats["write_amplification"] * stats["user_bytes"]
    assert written == pytest.approx(by_kind.total(), rel=0.03)  # but for the last manifest
    assert stats["user_bytes"] == pytest.approx(210 * 550, rel=0.1)


def test_a_dropped_table_stays_in_the_sums_and_a_new_region_starts_from_zero(tmp_path):
    with lsmkv.open(tmp_path, background=False) as db:
        work(db).split("0050")
        assert loads(db) == [(0, 0), (0, 0), (0, 20)]
    with lsmkv.open(tmp_path, background=False) as db:
        assert loads(db) == [(0, 0), (0, 0), (0, 20)]
        before = db.stats()
        db.drop_table("t")
    with lsmkv.open(tmp_path) as db:
        assert db.stats()["user_bytes"] == before["user_bytes"] > 0
        assert db.create_table("t", FAMILIES).stats()["user_bytes"] == 0


def overwrite(table, random, turn):
    table.put_many((b"%05d" % random.randrange(1500), cell(random)) for _ in range(200))


def distinct(table, random, turn):
    table.put_many((b"%09d" % random.randrange(10**9), cell(random)) for _ in range(200))


def new_columns(table, random, turn):
    table.put_many((b"%05d" % n, {f"a:{turn}": random.randbytes(100)}) for n in range(200))


def delete_most(table, random, turn):
    if turn == 0:
        table.put_many((b"%05d" % n, cell(random)) for n in range(1500))
    for n in random.sample(range(1500), 60):
        table.delete(b"%05d" % n)


def wide_rows(table, random, turn):
    for row in random.sample("abcdefgh", 3):
        table.put(row, {f"a:{n:03}": random.randbytes(300) for n in range(150)})


def cell(random):
    return {"a:x": random.randbytes(200)}


@pytest.mark.parametrize(
    ("work", "options", "split"),
    first(
        3,
        [
            (overwrite, {}, False),
            (overwrite, {}, True),
            (overwrite, {"versions": 2}, False),
            (overwrite, {"bloomfilter": "none"}, False),
            (overwrite, {"is_mob": True, "mob_threshold": 100}, False),
            (distinct, {}, False),
            (new_columns, {}, False),
            (delete_most, {}, False),
            (wide_rows, {}, False),
        ],
    ),
)
def test_space_amplification_foretells_a_major_compaction(db, work, options, split):
    table, random = db.create_table("t", {"a": options}, compaction_enabled=False), Random(3)
    for turn in range(20):
        work(table, random, turn)
        table.flush()
    if split:
        table.split()
    before = table.stats()
    assert before["block_bytes_read"] == 0 or split  # measuring is not a read
    table.compact(major=True)
    after = table.stats()
    sizes = [stats["store_file_size"] + stats["mob_size"] for stats in (before, after)]
    assert before["space_amplification"] == pytest.approx(sizes[0] / sizes[1], rel=0.15)
    assert after["space_amplification"] == pytest.approx(1, rel=0.01)


def test_a_file_that_daughters_share_is_one_file(db):
    table = db.create_table("t", ["a"], compaction_enabled=False)
    table.put_many((row, {"a:x": "1"}) for row in "abcdef")
    for _ in range(2):
        table.split()
    stats = table.stats()
    assert (len(stats["regions"]), stats["store_files"], stats["read_amplification"]) == (4, 1, 1)


def test_the_command_does_not_take_a_dead_table_for_an_unmeasured_one(db):
    table = db.create_table("t", ["a"], compaction_enabled=False)
    table.put("r", {"a:x": "1"})
    table.flush()
    table.delete("r")
    table.flush()
    text = CliRunner().invoke(main, ["stats", db.engine.folder.path]).stdout
    assert re.search(r"^ *t .* 2\.00 +inf ", text, re.M)


def test_the_command_shows_what_the_writer_counted(tmp_path):
    with lsmkv.open(tmp_path, memstore_size=64 << 10) as db:
        work(db).put("0999", {"a:x": bytes(200_000)})  # more than fits, so the writer must wait
        stalls = db.stats()["stalls"]
    stats = json.loads(CliRunner().invoke(main, ["stats", str(tmp_path), "--json"]).stdout)
    assert stats["stalls"] == stalls > 0 and stats["write_amplification"] > 1
    assert 0 < stats["cache_hit_rate"] < 1 and stats["bloom_false_positive_rate"] < 0.2
    text = CliRunner().invoke(main, ["stats", str(tmp_path), "--regions"]).stdout
    assert all(word in text for word in ("write", "cache", "Bloom", "stalls", "waited"))
    assert re.search(r"\(first\) .* 150 +110", text)


def test_upkeep_reaches_the_logger(caplog):
    caplog.set_level(logging.INFO, "lsmkv")
    fs = MemoryFileSystem()
    with open_folder("/db", INLINE, fs) as db:
        table = work(db)
        open_folder("/db", INLINE, fs.after_kill()).close()
        table.split("0050")
        table.merge("", "0050")
        table.compact(major=True)
    said = {record.event.kind: record.getMessage() for record in caplog.records}
    assert said.keys() == {"flush", "compaction", "split", "merge", "mob_cleanup", "recovery"}
    assert said["split"] == "split of t ['', '0100') at '0050': asked for"
    assert "replayed 10 records" in said["recovery"]
