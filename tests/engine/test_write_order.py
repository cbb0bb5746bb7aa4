"""`new_version_behavior` judges a column as it streams past, and agrees with a plain replay."""

import random

import pytest

import lsmkv
from lsmkv._engine.mvcc import write_order
from lsmkv._engine.mvcc.cells import CODE_OF, Version
from lsmkv._model import CellType
from tests.engine.helpers import noise
from tests.engine.test_wide_rows import BUDGETS, within
from tests.model import rules


def history(chance, length):
    """Timestamps rise, fall or jump about, and markers are rare or common."""
    spread, slope = chance.choice([1, 4, 30]), chance.choice([-1, 0, 0.3, 1])
    weights = [chance.choice([0, 0.02, 0.2]) for _ in range(3)] + [chance.choice([0.1, 1, 3]), 1]
    for seq in range(1, length + 1):
        (kind,) = chance.choices(rules.TYPES, weights)
        timestamp = 1000 + int(slope * seq) + chance.randrange(spread)
        column = b"a:" if "Family" in kind else b"a:v"
        yield rules.Cell(column, kind, timestamp, b"", None, seq, False)


def left(cells, limit):
    def versions(column):
        own = (cell for cell in cells if cell.column == column)
        found = (Version(c.timestamp, CODE_OF[CellType(c.type)], c.seq, 0, 0, b"") for c in own)
        return sorted(found, reverse=True)

    order = write_order.WriteOrder(limit, versions(b"a:"))
    return [version.seq for version in versions(b"a:v") if order.fate(version) is None]


@pytest.mark.parametrize("histories", [200, pytest.param(5000, marks=pytest.mark.long)])
def test_the_puts_that_are_left_are_those_of_the_model(histories, monkeypatch):
    for seed in range(histories):
        chance = random.Random(seed)
        monkeypatch.setattr(write_order, "_SEARCHES_A_SURVEY", seed % 3)
        cells = list(history(chance, chance.choice([6, 20, 100])))
        family = rules.Family(chance.choice([1, 2, 3, 5, 12]), new_version_behavior=True)
        expected = rules.undeleted(rules.puts(cells), rules.markers(cells), family)
        assert left(cells, family.versions) == [put.seq for put in expected], seed


def test_a_high_limit_does_not_make_each_put_search_all_the_others(monkeypatch):
    def searched(limit):
        cells, steps = [], []
        for n in range(limit * 4):
            cells.append(rules.Cell(b"a:v", "Put", n, b"", None, 2 * n + 1, False))
            cells += [rules.Cell(b"a:v", "Delete", n, b"", None, 2 * n + 2, False)] * (1 - n % 2)
        monkeypatch.setattr(write_order, "gt", lambda a, b: steps.append(1) or a > b)
        assert len(left(cells, limit)) == limit
        return len(steps)

    assert searched(2000) < 20 * searched(200)


@pytest.mark.parametrize("size", [10, 300_000])
def test_a_flush_keeps_the_order_of_a_column_that_spans_segments(db, size):
    table = db.create_table("t", {"a": {"new_version_behavior": True, "versions": 2}})
    for timestamp in (100, 5, 6):
        table.put("r", {"a:v": bytes(size)}, timestamp=timestamp)
    table.delete_version("r", "a:v", timestamp=6)
    for step in (table.flush, lambda: table.compact(major=True)):
        step()
        assert [cell.timestamp for cell in table.cells("r")] == [100]
    assert db.check().ok


@pytest.mark.parametrize("stamp", [lambda n: n, lambda n: n * 7919 % 1601], ids=["rising", "mixed"])
@pytest.mark.long
def test_a_column_with_markers_is_compacted_and_read_within_the_budgets(tmp_path, stamp):
    with lsmkv.open(tmp_path, **BUDGETS) as db:
        table = db.create_table("t", {"a": {"new_version_behavior": True, "versions": 10**6}})
        with within(5 << 20, "16 MB of versions"):
            for n in range(1600):
                table.put("r", {"a:v": noise(n, 10_000)}, timestamp=stamp(n))
                if n % 10 == 9:
                    table.delete_version("r", "a:v", timestamp=stamp(n - 5))
            newest = table.get("r")
            table.create_index("i", ["a:v"])
            table.compact(major=True)
        kept = sorted((n for n in range(1600) if n % 10 != 4), key=stamp, reverse=True)
        assert newest == {b"a:v": noise(kept[0], 10_000)}
        assert [cell.timestamp for cell in table.cells("r")] == list(map(stamp, kept))
