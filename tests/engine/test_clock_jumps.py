"""The clock is a year ahead for one write, and then right again."""

import pytest

import lsmkv
from tests.engine.test_program_order import YEAR, Session


@pytest.fixture(params=["nothing", "flush", "compact", "restart"])
def session(request, tmp_path, clock):
    """Row `r` and counter `n` were written in the future."""
    session = Session(tmp_path, clock)
    table = session.create(ttl=60, versions=3)
    session.db.create_table("other", {"a": {"ttl": 60}})
    clock.now += YEAR
    session.put(b"future")
    table.increment(b"n", b"a:n")
    clock.now -= YEAR
    getattr(session, request.param)()
    yield session
    session.db.close()


@pytest.mark.parametrize("name", ["t", "other"])
def test_new_rows_expire_on_time(session, clock, name):
    table = session.db.table(name)
    table.put(b"single", {b"a:x": b"1"})
    table.put_many([(b"many", {b"a:x": b"1"})])
    table.increment(b"counter", b"a:x")
    table.put(b"brief", {b"a:x": b"1"}, ttl=1)
    rows = [b"single", b"many", b"counter", b"brief"]
    assert [table.cells(row)[0].timestamp for row in rows] == [clock.now] * 4
    clock.now += 60_000
    assert list(map(table.exists, rows)) == [True, True, True, False]
    clock.now += 1
    assert not any(map(table.exists, rows))


def test_the_rows_of_the_future_keep_their_order(session):
    table = session.table
    session.put(b"second")
    table.put_many([(b"q", {b"a:x": b"1"}), (b"r", {b"a:x": b"third"})])
    assert session.values() == [b"third", b"second", b"future"]
    assert [table.increment(b"n", b"a:n") for _ in range(2)] == [2, 3]
    table.delete(b"r")
    assert session.values() == []
    session.compact()
    session.restart()
    assert session.table.check_and_put(b"r", b"a:x", None, {b"a:x": b"last"})
    assert session.values() == [b"last"]


def test_both_jumps_are_warned_of_once(clock, caplog):
    with lsmkv.memory(background=False, clock=clock) as db:
        table = db.create_table("t", ["a"])
        for step in 0, 60_000, -60_000, YEAR, 0, -YEAR, 0, 1:
            clock.now += step
            table.put(b"r", {b"a:x": b"1"})
    ahead, behind = (entry.message for entry in caplog.records if entry.levelname == "WARNING")
    assert "jumped ahead by 8,760 hours" in ahead
    assert "8,760 hours behind" in behind


def test_the_writes_of_one_batch_to_a_row_of_the_future_keep_their_order(session):
    table = session.table
    table.put_many([(b"r", {b"a:x": b"second"}), (b"r", {b"a:x": b"third"})])
    assert session.values() == [b"third", b"second", b"future"]
    with table.batch() as batch:
        batch.put(b"r", {b"a:x": b"doomed"})
        batch.delete(b"r")
    assert session.values() == []


@pytest.mark.parametrize("short_by", [1001, 1000, 999, 1, 0])
@pytest.mark.parametrize("how", ["put_many", "bulk_load"])
def test_a_row_keeps_its_order_while_the_clock_catches_up_with_it(session, clock, short_by, how):
    table = session.table
    table.put(b"q", {b"a:x": b"now"})
    clock.now += YEAR - short_by
    getattr(table, how)([(b"r", {b"a:x": b"second"})])
    session.put(b"third")
    assert session.values() == [b"third", b"second", b"future"]
    table.delete(b"n")
    assert not table.exists(b"n")
