"""Rows that are written, deleted and read over and over. Work is counted, not timed."""

from random import Random

import pytest

import lsmkv
from lsmkv import col
from tests.conftest import first, quick
from tests.engine.test_growth import counting

OPTIONS = [
    {},
    {"versions": 3},
    {"ttl": 86_400},
    {"keep_deleted_cells": True},
    {"new_version_behavior": True},
    {"is_mob": True, "mob_threshold": 0},
]
PENDING = col("a:status") == "pending"


def cost_of(turn, numbers):
    work = []
    with counting(work):
        for number in numbers:
            turn(number)
    return len(work)


def stays_flat(turn):
    for number in range(100):
        turn(number)
    early = cost_of(turn, range(100, 164))
    for number in range(164, 1200):
        turn(number)
    return cost_of(turn, range(1200, 1264)) < 1.5 * early


@pytest.fixture
def quiet(tmp_path):
    with lsmkv.open(tmp_path, background=False) as db:
        yield db


@pytest.mark.parametrize("options", first(1, OPTIONS), ids=str)
@pytest.mark.parametrize("indexed", [False, True])
def test_a_queue_costs_the_same_in_every_round(quiet, options, indexed):
    table = quiet.create_table("t", {"a": options}, compaction_enabled=False)
    if indexed:
        table.create_index("status", ["a:status"])
    table.put_many((b"%08d" % n, {"a:status": "pending"}) for n in range(1000))
    table.flush()

    def turn(number):
        table.put(b"%08d" % (1000 + number), {"a:status": "pending"})
        ((row, _),) = table.scan(filter=PENDING if indexed else None, limit=1)
        assert row == b"%08d" % number
        table.put(row, {"a:status": "done"}) if indexed else table.delete(row)

    assert stays_flat(turn)


@pytest.mark.parametrize("options", first(1, OPTIONS), ids=str)
def test_one_row_costs_the_same_in_every_round(quiet, options):
    table = quiet.create_table("t", {"a": options}, compaction_enabled=False)

    def turn(number):
        table.put("r", {"a:x": str(number)})
        assert table.get("r") == {b"a:x": b"%d" % number}
        table.delete("r")
        assert table.get("r") == {}
        assert list(table.scan()) == []

    assert stays_flat(turn)


@pytest.mark.parametrize("seed", quick(range(8), 1, 6))
def test_a_scan_from_its_head_misses_no_row(tmp_path, seed):
    """Jobs come at any place, finished ones come back, and some scans are read late."""
    rng, jobs, late = Random(seed), {}, []
    indexed, reverse = seed % 2, bool(seed // 2 % 2)
    with lsmkv.open(tmp_path, background=False) as db:
        table = db.create_table("t", ["a"], splits=["0500"] * (seed % 3 == 0))
        if indexed:
            table.create_index("status", ["a:status"])
        for _ in range(1200):
            for _ in range(400 if rng.random() < 0.003 else rng.choice([0, 0, 1, 2])):
                table.put(row := b"%04d" % rng.randrange(1000), {"a:status": "pending"})
                jobs[row] = True
            limit = rng.choice([1, 1, 3])
            wanted = sorted(jobs, reverse=reverse)[:limit]
            scan = table.scan(filter=PENDING if indexed else None, limit=limit, reverse=reverse)
            late.insert(0 if rng.random() < 0.05 else len(late), (scan, wanted))
            while len(late) > (rng.random() < 0.3):
                scan, expected = late.pop()
                assert [row for row, _ in scan] == expected
            for row in wanted[: rng.choice([0, 1, 3, 3])]:
                table.put(row, {"a:status": "done"}) if indexed else table.delete(row)
                del jobs[row]
            if rng.random() < 0.004:
                table.flush()


def test_a_lease_that_expires_puts_its_job_back_in_the_queue(tmp_path):
    now = [10**12]
    with lsmkv.open(tmp_path, background=False, clock=lambda: now[0]) as db:
        table = db.create_table("t", {"a": {"versions": 2}})
        table.create_index("status", ["a:status"])
        table.put_many((b"%02d" % n, {"a:status": "pending"}) for n in range(30))
        for number in range(20):
            ((row, _),) = table.scan(filter=PENDING, limit=1)
            assert row == b"%02d" % number
            table.put(row, {"a:status": "taken"}, ttl=5)
        now[0] += 6000
        assert [row for row, _ in table.scan(filter=PENDING, limit=1)] == [b"00"]
