"""Indexes over `hbase://`: on lsmkv's Thrift server and, marked, on HBase."""

import os
import pickle
import threading
import time
from random import Random

import pytest

import lsmkv
from lsmkv import col
from lsmkv._hbase import index_writes, indexes
from lsmkv._hbase.connection import Connection
from lsmkv._hbase.index_table import IndexTable
from lsmkv._hbase.table import HBaseTable
from lsmkv._index.entries import WILDCARD
from lsmkv._index.spans import Span
from tests.conftest import quick
from tests.index.conftest import remote_only
from tests.index.helpers import rows
from tests.index.histories import History, compare_reads

pytestmark = remote_only

RED = col("a:color") == "red"
SEEDS = int(os.environ.get("INDEX_SEEDS", "12")) // 6


@pytest.fixture
def table(any_db, name):
    return any_db.create_table(name, ["a"])


def entries(table, name):
    runs = table._indexes.fetch()[name].keys(Span(WILDCARD, b""), False)
    return [key for keys in runs for key in keys]


def sweep(table):
    time.sleep(0.002)  # so that every entry is older than no grace at all
    for writer in table._indexes.current():
        writer.sweep(10_000)


@pytest.mark.parametrize("seed", quick(range(SEEDS), 1))
def test_after_any_history(any_db, name, seed, monkeypatch):
    monkeypatch.setattr(index_writes, "GRACE", 0)
    random, start = Random(seed), time.time_ns() // 1_000_000
    # A cell's TTL would run out between the two scans that are compared.
    history = History(random, lambda: start, cell_ttl=False)
    b = ({"versions": 2}, {"is_mob": True, "mob_threshold": 100})[seed % 2]
    table = any_db.create_table(name, {"a": {"versions": 1 + seed % 3}, "b": b}, splits=["r"])
    fruitful = 0
    for index, columns in history.indexes.items():
        for _ in range(12):
            history.write(table, distinct_rows=True)
        table.create_index(index, columns)
        fruitful += compare_reads(table, history, 8)
        for _ in range(6):
            history.write(table, distinct_rows=True)
        sweep(table)
        fruitful += compare_reads(table, history, 8)
    assert fruitful > 0


def test_it_is_used_only_when_named_since_other_clients_bypass_it(table, target):
    with lsmkv.open(target) as other:
        unaware = other.table(table.name)
        table.create_index("color", "a:color")
        unaware.put("bypassed", {"a:color": "red"})
        other.refresh()
        unaware.put("refreshed", {"a:color": "red"})
        pickle.loads(pickle.dumps(table)).put("unpickled", {"a:color": "red"})

        assert rows(table.scan(filter=RED)) == [b"bypassed", b"refreshed", b"unpickled"]
        assert rows(table.scan(filter=RED, index="color")) == [b"refreshed", b"unpickled"]

        table.drop_index("color")
        unaware.put("after the drop", {"a:color": "red"})
        assert table.count(filter=RED) == 4


def test_an_index_that_another_client_has_replaced_is_not_misread(table, target):
    table.create_index("i", "a:color")
    table.put("r", {"a:color": "red", "a:size": "1"})
    with lsmkv.open(target) as other:
        other.table(table.name).drop_index("i")
        other.table(table.name).create_index("i", "a:size")
    with pytest.raises(ValueError, match="must compare 'a:size'"):
        table.scan(filter=RED, index="i")


@pytest.mark.parametrize("columns", [["a:color"], ["a:color", "a:size"]])
def test_a_client_that_dies_at_any_call_loses_no_row(table, columns, monkeypatch):
    table.create_index("i", columns)
    call = Connection.call

    class Death(BaseException):
        pass

    def dying(self, *arguments):
        if not calls:
            raise Death
        calls.pop()
        return call(self, *arguments)

    for count in range(8):
        for kind, write in [
            ("put", lambda row: table.put(row, {"a:color": "red", "a:size": "1"})),
            ("append", lambda row: table.append(row, "a:color", "red")),
        ]:
            calls = [None] * count
            with monkeypatch.context() as patch:
                patch.setattr(Connection, "call", dying)
                try:
                    write(f"{kind} {count}")
                except Death:
                    continue

    expected = rows(table.scan(filter=RED))
    assert 8 <= len(expected) < 16
    assert rows(table.scan(filter=RED, index="i")) == expected
    monkeypatch.setattr(index_writes, "GRACE", 0)
    sweep(table)
    assert rows(table.scan(filter=RED, index="i")) == expected
    assert len(entries(table, "i")) == len(expected)


def test_two_writers_to_one_row_leave_no_combination_out(table, monkeypatch):
    table.create_index("i", ["a:color", "a:size"])
    send = HBaseTable._send

    def overtaken(self, changes):
        if self is table:
            monkeypatch.setattr(HBaseTable, "_send", send)
            table.put("r", {"a:size": "9"})
        return send(self, changes)

    monkeypatch.setattr(HBaseTable, "_send", overtaken)
    table.put("r", {"a:color": "red"})
    assert entries(table, "i") == [b"red\0\x029\0\2\0\0r"]


def test_a_build_waits_for_a_write_that_began_without_the_index(table, monkeypatch):
    send, began, waiting = HBaseTable._send, threading.Event(), threading.Event()

    def slow(self, changes):
        if self is table:
            began.set()
            assert waiting.wait(60)
        return send(self, changes)

    monkeypatch.setattr(HBaseTable, "_send", slow)
    monkeypatch.setattr(indexes, "sleep", lambda seconds: (waiting.set(), time.sleep(seconds)))
    writer = threading.Thread(target=table.put, args=("slow", {"a:color": "red"}))
    writer.start()
    assert began.wait(60)
    table.create_index("color", "a:color")
    writer.join()
    assert rows(table.scan(filter=RED, index="color")) == [b"slow"]


def test_a_build_that_died_is_not_used_and_can_be_made_again(any_db, table, monkeypatch):
    table.put("r", {"a:color": "red"})
    with monkeypatch.context() as patch:
        patch.delattr(IndexTable, "add")
        patch.setattr(any_db._cluster, "drop", lambda name: None)
        with pytest.raises(AttributeError):
            table.create_index("color", "a:color")
    assert table.indexes() == {}
    with pytest.raises(ValueError, match="no index 'color'"):
        table.scan(filter=RED, index="color")
    table.create_index("color", "a:color")
    assert rows(table.scan(filter=RED, index="color")) == [b"r"]


def test_writes_sweep_out_stale_entries_but_not_young_ones(table, monkeypatch):
    table.create_index("color", "a:color")

    def churn(turns):
        for turn in turns:
            keys = [f"{turn} {n}" for n in range(128)]
            table.put_many((key, {"a:color": "red"}) for key in keys)
            with table.batch() as batch:
                for key in keys[1:]:
                    batch.delete(key)

    churn(range(4))
    assert len(entries(table, "color")) == 4 * 128
    monkeypatch.setattr(index_writes, "GRACE", 0)
    churn(range(4, 10))
    assert len(entries(table, "color")) < 3 * 128
    assert table.count(filter=RED, index="color") == 10


def test_what_cannot_be_exact_is_refused(any_db, name):
    table = any_db.create_table(name, {"a": {"keep_deleted_cells": True}})
    table.create_index("color", "a:color")
    with pytest.raises(lsmkv.UnsupportedError, match="keep_deleted_cells"):
        table.scan(filter=RED, index="color", time_range=(0, 5))
    with pytest.raises(ValueError, match="kept for indexes"):
        any_db.create_table(f"{name}.lsmkv-index.x", ["a"])
