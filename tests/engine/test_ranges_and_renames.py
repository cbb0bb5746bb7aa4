"""`delete_range` and `rename_table` in a folder. Their crashes are among the crash workloads."""

from random import Random

import pytest

import lsmkv
from lsmkv import col
from lsmkv._engine.compaction import policy
from tests.conftest import first
from tests.crash.harness import blank, open_database, settings
from tests.crash.workloads import WITH_MOB
from tests.engine.helpers import folder_size, noise


@pytest.mark.parametrize("seed", first(1, range(4)))
def test_random_histories_agree_with_a_dict_here_and_in_a_replica(seed):
    random, disk, model = Random(seed), blank().disk, {}
    db = open_database(disk, settings())
    table = db.create_table("t", WITH_MOB, compaction_enabled=seed % 2 == 0)
    table.create_index("x", ["a:x"])
    replica = open_database(disk, settings(read_only=True))
    for step in range(120):
        low, high = sorted(b"%02d" % random.randrange(40) for _ in range(2))
        starts = [region.start for region in table.regions()]
        match random.choice("pppddfcsm"):
            case "p":
                data = {b"a:x": b"%d" % (step % 3), b"o:x": noise(step, random.choice((9, 99)))}
                rows = {b"%02d" % n: data for n in random.sample(range(40), 12)}
                table.put_many(rows.items())
                model |= rows
            case "d":
                table.delete_range(low, high)
                model = {row: data for row, data in model.items() if not low <= row < high}
            case "f":
                table.flush()
            case "c":
                table.compact(major=step % 2 == 0)
            case "s" if low not in starts:
                table.split(low)
            case "m" if len(starts) > 1:
                table.merge(*starts[-2:])
        assert list(table.scan()) == sorted(model.items())
        if random.random() < 0.4:
            replica.refresh()
            assert dict(replica.table("t").scan(reverse=True)) == model
    ones = {row: data for row, data in model.items() if data[b"a:x"] == b"1"}
    assert dict(table.scan(filter=col("a:x") == "1", index="x")) == ones
    assert db.check().problems == []
    db.close()


@pytest.mark.parametrize("flushed", [False, True])
def test_it_goes_by_write_order_and_spares_scans_and_snapshots(db, flushed):
    table = db.create_table("t", ["a"])
    table.put_many([(row, {"a:x": "future"}) for row in "abc"], timestamp=1 << 50)
    if flushed:
        db.snapshot("t", "s")
    table.delete("b", timestamp=1 << 40)
    begun = table.scan()
    table.delete_range(prefix="b")
    assert list(dict(table.scan())) == [b"a", b"c"]
    table.put("b", {"a:x": "past"}, timestamp=1)
    assert table.get("b") == {b"a:x": b"past"}
    assert len(list(begun)) == 3
    assert not flushed or db.clone_snapshot("s", "c").count() == 3


@pytest.mark.parametrize("column", ["a:x", "o:x"])
def test_the_space_comes_back(db, tmp_path, column):
    table = db.create_table("t", WITH_MOB)
    table.put_many((b"%03d" % n, {column: noise(n, 2000)}) for n in range(500))
    table.flush()
    table.delete_range("050", "450")
    assert (table.count(), folder_size(tmp_path) < 300_000) == (100, True)


def test_a_narrow_range_rewrites_nothing(db):
    table = db.create_table("t", ["a"])
    table.put_many((b"%04d" % n, {"a:x": noise(n, 200)}) for n in range(5000))
    table.flush()
    table.delete_range("2000", "2010")
    assert (table.count(), table.stats()["compaction_bytes"]) == (4990, 0)


def test_a_renamed_table_keeps_everything_and_copies_nothing(db, tmp_path):
    table = db.create_table("t", WITH_MOB)
    table.create_index("x", ["a:x"])
    table.put("flushed", {"a:x": "1", "o:x": bytes(99)})
    table.flush()
    table.put("logged", {"a:x": "1"})
    db.create_table("taken", ["a"])
    files = set((tmp_path / "db").iterdir())
    with lsmkv.open(tmp_path / "db", read_only=True) as replica:
        with pytest.raises(lsmkv.TableExistsError):
            db.rename_table("t", "taken")
        db.rename_table("t", "ns:u")
        replica.refresh()
        for each in (db, replica):
            assert each.tables() == ["ns:u", "taken"]
            assert each.table("ns:u").count(filter=col("a:x") == "1", index="x") == 2
    assert set((tmp_path / "db").iterdir()) == files
    with pytest.raises(lsmkv.NoSuchTableError, match="renamed"):
        table.get("logged")


def test_a_range_covers_just_the_regions_that_could_hold_its_rows(db):
    db.create_table("t", ["a"], splits=["c", "e"])
    view, keys = db.engine.slot("t").view, [b"", b"a", b"c", b"c\0", b"d", b"e", b"f"]
    for at, low in enumerate(keys):
        for high in [*keys[at + 1 :], b""]:
            holders = {view.region_of(k).start for k in keys if low <= k and (not high or k < high)}
            for reverse in (False, True):
                starts = [region.start for region in view.regions_in(low, high, reverse)]
                assert starts == sorted(holders, reverse=reverse)


def test_a_batch_refuses_the_handle_of_a_table_whose_name_another_has_taken(db):
    stale = db.create_table("t", ["a"])
    db.rename_table("t", "old")
    new = db.create_table("t", ["a"])
    with pytest.raises(lsmkv.NoSuchTableError), db.batch() as batch:
        batch.put(stale, "r", {"a:x": "1"})
    assert new.count() == 0


@pytest.mark.parametrize("older_files", range(policy.MAX_FILES - 3, policy.MAX_FILES + 1))
def test_a_compaction_takes_all_the_pieces_of_a_cut_file(tmp_path, clock, older_files):
    """Or the old value, with the same timestamp, would also get the new one's sequence number."""
    with lsmkv.open(tmp_path, clock=clock, background=False) as db:
        table = db.create_table("t", ["a"], compaction_enabled=False)
        for _ in range(older_files):
            table.put("z", {"a:x": "old"})
            table.flush()
        table.put_many((row, {"a:x": "new", "a:y": noise(0, 500 * (row == "z"))}) for row in "amz")
        table.flush()
        table.delete_range(prefix="m")
        table.compact()
        assert [cell.value for cell in table.cells("z", ["a:x"])] == [b"new"]
        table.compact(major=True)
        assert table.get("z")[b"a:x"] == b"new"
