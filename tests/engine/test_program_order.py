"""Timestamps that the engine assigns follow program order, though the clock stands still."""

import pytest

import lsmkv
from tests.conftest import first

YEAR = 365 * 86_400_000
FAMILIES = {
    "default": {},
    "versions": {"versions": 3},
    "keep_deleted_cells": {"keep_deleted_cells": True},
    "new_version_behavior": {"versions": 3, "new_version_behavior": True},
    "mob": {"is_mob": True, "mob_threshold": 0},
}
DELETES = {
    "row": lambda target: target.delete(b"r"),
    "family": lambda target: target.delete(b"r", b"a"),
    "column": lambda target: target.delete(b"r", b"a:x"),
    "version": lambda target: target.delete_version(b"r", b"a:x"),
}


class Session:
    """A table on a stopped clock, with ways to disturb it between two writes."""

    def __init__(self, path, clock):
        self.path, self.clock = path, clock
        self.db = lsmkv.open(path, background=False, clock=clock)

    def create(self, **options):
        self.table = self.db.create_table("t", {"a": options, "b": options})
        return self.table

    def put(self, value):
        self.table.put(b"r", {b"a:x": value})

    def values(self):
        return [cell.value for cell in self.table.cells(b"r", b"a:x")]

    def nothing(self):
        pass

    def flush(self):
        self.table.flush()

    def compact(self):
        self.table.flush()
        self.table.compact(major=True)

    def set_clock_back(self):
        self.clock.now -= 60_000

    def set_clock_far_back(self):
        self.clock.now -= YEAR

    def flush_and_set_clock_far_back(self):
        self.flush()
        self.set_clock_far_back()

    def restart(self):
        self.db.close()
        self.db = lsmkv.open(self.path, background=False, clock=self.clock)
        self.table = self.db.table("t")

    def restart_with_clock_back(self):
        self.set_clock_back()
        self.restart()

    def restart_with_clock_far_back(self):
        self.set_clock_far_back()
        self.restart()


@pytest.fixture
def session(tmp_path, clock):
    opened = Session(tmp_path, clock)
    yield opened
    opened.db.close()


@pytest.fixture(
    params=[
        *("nothing", "flush", "compact", "set_clock_back", "restart_with_clock_back"),
        *("set_clock_far_back", "flush_and_set_clock_far_back", "restart_with_clock_far_back"),
    ]
)
def between(request, session):
    return getattr(session, request.param)


@pytest.mark.parametrize("family", first(2, FAMILIES))
def test_a_delete_hides_the_put_before_it_and_not_the_put_after_it(session, between, family):
    session.create(**FAMILIES[family])
    for name, delete in DELETES.items():
        session.put(name.encode())
        between()
        assert session.table.get(b"r") == {b"a:x": name.encode()}
        delete(session.table)
        between()
        assert session.table.get(b"r") == {}
        assert list(session.table.scan()) == []


@pytest.mark.parametrize("versions", [1, 3])
def test_three_puts_make_three_versions_and_the_last_wins(session, between, versions):
    session.create(versions=versions)
    for value in (b"1", b"2", b"3"):
        session.put(value)
        between()
        assert session.table.get(b"r") == {b"a:x": value}
    assert session.values() == [b"3", b"2", b"1"][:versions]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("delete", DELETES)
def test_a_batch_keeps_its_order(session, family, delete):
    table = session.create(**FAMILIES[family])
    with table.batch() as batch:
        batch.put(b"r", {b"a:x": b"1"})
        DELETES[delete](batch)
    assert session.values() == []
    with table.batch() as batch:
        DELETES[delete](batch)
        batch.put(b"r", {b"a:x": b"2"})
    assert session.values() == [b"2"]
    session.compact()
    assert session.values() == [b"2"]


def test_a_batch_and_put_many_make_a_version_for_each_put(session):
    table = session.create(versions=6)
    with table.batch() as batch:
        for value in (b"1", b"2", b"3"):
            batch.put(b"r", {b"a:x": value})
    table.put_many((b"r", {b"a:x": value}) for value in (b"4", b"5", b"6"))
    assert session.values() == [b"6", b"5", b"4", b"3", b"2", b"1"]


def test_check_and_mutate_puts_after_it_deletes(session):
    table = session.create()
    table.put(b"r", {b"a:x": b"1", b"b:x": b"1"})
    assert table.check_and_mutate(b"r", lsmkv.col("a:x") == "1", delete=True, put={"a:x": "2"})
    assert table.get(b"r") == {b"a:x": b"2"}


@pytest.mark.parametrize("versions", [1, 3])
def test_writes_after_a_fast_counter_still_count(session, between, versions):
    table = session.create(versions=versions)
    assert [table.increment(b"r", b"a:x") for _ in range(50)][-1] == 50
    between()
    session.put(b"put")
    assert session.table.append(b"r", b"a:x", b"!") == b"put!"
    between()
    session.table.delete(b"r")
    assert session.values() == []
    between()
    assert session.table.increment(b"r", b"a:x") == 1
    assert session.values() == [(1).to_bytes(8)]


@pytest.mark.parametrize("write", ["put", "increment"])
def test_a_hot_row_leads_the_clock_by_a_second_at_most_and_keeps_its_order(session, clock, write):
    table = session.create(versions=2000)
    for n in range(1, 1101):
        if write == "put":
            session.put(n.to_bytes(8))
        else:
            table.increment(b"r", b"a:x")

    cells = table.cells(b"r")
    assert clock.now <= cells[-1].timestamp < cells[0].timestamp <= clock.now + 1000
    assert [int.from_bytes(cell.value) for cell in cells] == [1100, *range(len(cells) - 1, 0, -1)]
    assert len(cells) >= 1000

    table.delete(b"r")
    assert session.values() == []
    session.put(b"last")
    assert session.values() == [b"last"]
    session.restart_with_clock_back()
    session.put(b"after")
    assert session.values() == [b"after", b"last"]


def test_a_hot_row_does_not_move_other_rows_timestamps(session, clock):
    table = session.create(versions=3)
    for _ in range(100):
        session.put(b"hot")
    table.put(b"other", {b"a:x": b""})
    assert table.cells(b"other")[0].timestamp == clock.now


def test_versions_count_from_the_moment_that_alter_allows_them(session):
    table = session.create()
    session.put(b"1")
    table.alter({"a": {"versions": 3}})
    session.put(b"2")
    session.put(b"3")
    assert session.values() == [b"3", b"2", b"1"]


def test_deleted_cells_are_kept_from_the_moment_that_alter_says_so(session):
    table = session.create()
    session.put(b"1")
    (cell,) = table.cells(b"r")
    table.alter({"a": {"keep_deleted_cells": True}})
    table.delete(b"r")
    assert table.cells(b"r", time_range=(0, cell.timestamp + 1)) == [cell]


def test_writes_that_give_their_timestamps_leave_the_engines_time_alone(session, clock):
    table = session.create()
    table.put(b"r", {b"a:x": b"0"}, timestamp=5)
    table.delete_version(b"r", b"a:x", timestamp=5)
    table.alter({"a": {"versions": 3}})
    session.put(b"1")
    assert [cell.timestamp for cell in table.cells(b"r")] == [clock.now]


def test_with_an_explicit_timestamp_the_delete_wins_as_in_hbase(session, clock):
    table = session.create()
    table.delete(b"r", timestamp=clock.now)
    session.put(b"hidden")
    table.delete(b"s")
    table.put(b"s", {b"a:x": b"hidden"}, timestamp=clock.now)
    assert list(table.scan()) == []


def test_ttl_follows_the_clock_itself_and_ends_to_the_millisecond(session, clock):
    table = session.create(ttl=10)
    table.put(b"r", {b"a:family": b""})
    table.put(b"r", {b"a:own": b""}, ttl=1.5)
    start = clock.now
    for elapsed, count in [(1500, 2), (1501, 1), (10_000, 1), (10_001, 0), (0, 2)]:
        clock.now = start + elapsed
        assert len(table.get(b"r")) == count
