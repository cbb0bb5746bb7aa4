"""Large values are written once, and their space comes back."""

import pytest

import lsmkv
from lsmkv import col
from tests.engine.helpers import eventually, folder_size, noise

FAMILIES = {"o": {"is_mob": True, "mob_threshold": 1000}}
ROWS = {b"%02d" % n: {b"o:x": noise(n, 50_000)} for n in range(20)}
TOTAL = 20 * 50_000


def test_a_value_is_written_once(db, tmp_path):
    table = db.create_table("t", FAMILIES)
    for n, (row, data) in enumerate(ROWS.items()):
        table.put(row, data)
        if n % 5 == 2:
            table.flush()
    assert TOTAL < folder_size(tmp_path) < TOTAL * 1.05
    table.split("10")
    table.compact(major=True)

    stats = db.stats()
    written = sum(stats[f"{kind}_bytes"] for kind in ("log", "flush", "compaction", "mob"))
    assert TOTAL < written < TOTAL * 1.05
    assert dict(table.scan()) == ROWS


def test_only_a_value_over_the_threshold_moves_out(db):
    table = db.create_table("t", FAMILIES)
    table.put(b"r", {b"o:x": bytes(1000)})
    assert table.stats()["mob_bytes"] == 0
    table.put(b"r", {b"o:x": bytes(1001)})
    assert table.stats()["mob_bytes"] >= 1001


def test_a_major_compaction_returns_dead_space_and_keeps_the_rest(db, tmp_path):
    table = db.create_table("t", FAMILIES)
    table.put_many(ROWS.items())
    table.flush()
    scan = table.scan()
    for row in list(ROWS)[5:]:
        table.delete(row)
    table.flush()
    table.compact(major=True)
    assert dict(scan) == ROWS
    table.compact(major=True)
    assert folder_size(tmp_path) < TOTAL * 0.3
    assert list(table.scan()) == list(ROWS.items())[:5]


@pytest.mark.parametrize("how", ["delete", "overwrite", "expire", "truncate", "drop"])
def test_space_returns_without_a_call_to_compact(tmp_path, clock, how):
    with lsmkv.open(tmp_path, clock=clock) as db:
        table = db.create_table("t", {"o": FAMILIES["o"] | {"ttl": 86_400}})
        table.put_many(ROWS.items())
        table.flush()
        if how == "truncate":
            table.truncate()
        elif how == "drop":
            db.drop_table("t")
        elif how == "expire":
            clock.now += 86_400_001
        else:
            for row in ROWS:
                table.delete(row) if how == "delete" else table.put(row, {b"o:x": b"small"})

        def returned():
            clock.now += 5000  # the table has been quiet for a while
            return folder_size(tmp_path) < TOTAL / 10

        eventually(returned, seconds=60)


def test_alter_turns_mob_on_and_off_and_filters_always_see_the_value(db):
    table = db.create_table("t", ["o"])
    written = {}
    for step, is_mob in enumerate([False, True, False]):
        table.alter({"o": {"is_mob": is_mob, "mob_threshold": 1000}})
        before = table.stats()["mob_bytes"]
        for row in (b"%d-flushed" % step, b"%d-recent" % step):
            table.flush()
            written[row] = {b"o:x": noise(row, 5000)}
            table.put(row, written[row])
        assert (table.stats()["mob_bytes"] > before) is is_mob

        for _ in ("before a major compaction", "after it"):
            assert dict(table.scan()) == written
            for row, data in written.items():
                assert list(table.scan(filter=col("o:x") == data[b"o:x"])) == [(row, data)]
                assert table.get(row, filter="KeyOnlyFilter(true)") == {b"o:x": (5000).to_bytes(4)}
            table.flush()
            table.compact(major=True)
        assert (table.stats()["mob_size"] > 5000 * len(written)) is is_mob
