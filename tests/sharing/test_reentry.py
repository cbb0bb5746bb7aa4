"""The program's own code, run from inside a call, never waits for that call."""

import logging
from contextlib import contextmanager

import pytest

import lsmkv
from lsmkv._shared import owner as owners
from tests.sharing.conftest import ROWS, eventually


@contextmanager
def storing_records(table):
    class Store(logging.Handler):
        def emit(self, record):
            table.increment(record.name, "a:records")

    loggers, handler = [logging.getLogger("lsmkv"), logging.getLogger("program")], Store()
    for logger in loggers:
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
    try:
        yield loggers[1]
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
            logger.setLevel(logging.NOTSET)


def test_a_logging_handler_stores_the_record_of_a_takeover(folder, start):
    first = start("own")
    with lsmkv.open(folder, shared=True) as db:
        table = db.create_table("log", ["a"])
        table.put("before", {"a:x": "1"})
        with storing_records(table):
            first.kill()
            first.wait()
            assert table.get("before")
            eventually(lambda: table.get("lsmkv"))


def test_a_logging_handler_writes_through_a_second_handle_while_the_owner_flushes(folder):
    with (
        lsmkv.open(folder, shared=True, background=False),
        lsmkv.open(folder, shared=True) as second,
    ):
        table = second.create_table("log", ["a"], memstore_flushsize=4096)
        with storing_records(table) as logger:
            for _ in range(200):
                logger.info("hello")
            eventually(lambda: table.get("lsmkv"))
        assert table.increment("program", "a:records", 0) == 200


def test_a_call_that_interrupts_a_takeover_is_refused(owner, client, monkeypatch):
    def interrupted(*arguments):
        with pytest.raises(RuntimeError, match="interrupts another"):
            table.put("interrupting", {"a:x": "1"})
        return real(*arguments)

    table, real = client.table("t"), owners._open_engine
    owner.close()
    monkeypatch.setattr(owners, "_open_engine", interrupted)
    assert table.count() == len(ROWS)


def test_a_write_that_interrupts_the_owners_own_is_refused(owner, client):
    table = client.table("t")
    with owner._link.owner.database.engine.lock, pytest.raises(RuntimeError, match="interrupts"):
        table.put("interrupting", {"a:x": "1"})
    assert table.count() == len(ROWS)
