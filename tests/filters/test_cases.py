"""The worked cases, through the filter protocol, a folder and a real HBase."""

import random
import uuid

import pytest

import lsmkv
from lsmkv import col
from lsmkv import filters as f
from lsmkv._arguments import filter_of, selection
from tests.filters import rows
from tests.filters.cases import IN_LANGUAGE, ONLY_HERE, TABLE
from tests.hbase import cluster


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: repr(case.filter))


def filled(db, name, stored=TABLE):
    table = db.create_table(name, {family: {"versions": 3} for family in rows.FAMILIES})
    for row, cells in stored.items():
        for column, timestamp, value in cells:
            table.put(row, {column: value}, timestamp=timestamp)
    return table


@pytest.fixture(scope="module", params=["in memory", "flushed"])
def table(request, tmp_path_factory):
    with lsmkv.open(tmp_path_factory.mktemp("filters"), background=False) as db:
        table = filled(db, "cases")
        if request.param == "flushed":
            table.flush()
        yield table


@pytest.fixture(scope="module")
def hbase_table():
    cluster.require()
    name = f"filters_{uuid.uuid4().hex}"
    with lsmkv.open(cluster.URL) as db:
        yield filled(db, name)
        db.drop_table(name)


def check(table, case):
    read = {"filter": case.filter, "columns": case.columns, "reverse": case.reverse}
    cells = table.scan_cells(versions=case.versions, **read)
    assert [cell[:4] for cell in cells] == case.expected()
    if case.versions == 1:
        data = {}
        for row, column, _, value in case.expected():
            data.setdefault(row, {})[column] = value
        assert list(table.scan(**read)) == list(data.items())
        assert table.count(**read) == len(data)


@each(IN_LANGUAGE + ONLY_HERE)
def test_the_protocol(case):
    found = rows.scan(
        TABLE,
        filter_of(case.filter),
        selected=selection(case.columns),
        versions=case.versions,
        reverse=case.reverse,
    )
    assert [(row, *cell) for row, cells in found.items() for cell in cells] == case.expected()


@each(IN_LANGUAGE + ONLY_HERE)
def test_a_folder(table, case):
    check(table, case)


@pytest.mark.hbase
@each(IN_LANGUAGE)
def test_hbase(hbase_table, case):
    check(hbase_table, case)


def test_a_scan_of_a_folder_runs_the_whole_protocol(db):
    rng = random.Random(4)
    stored = rows.random_table(rng)
    table = filled(db, "t", stored)
    table.flush()
    for _ in range(300):
        filter, reverse = rows.random_filter(rng), rng.random() < 0.3
        found = rows.scan(stored, filter, reverse=reverse)
        expected = [(row, {cell[0]: cell[2] for cell in cells}) for row, cells in found.items()]
        assert list(table.scan(filter=filter, reverse=reverse)) == expected, filter


def test_each_get_starts_the_filter_afresh(table):
    first = f.ColumnCountGetFilter(1) & f.PageFilter(1)
    assert table.get_many(["k1", "k2"], filter=first) == [{b"a:p": b"red"}, {b"a:p": b"blue"}]
    assert table.get("k1", "a:q", filter=col("b:pq") == b"it's\0\xff") == {b"a:q": b"1"}
    assert table.get("k2", filter=col("a:p") == "red") == {}
    assert table.get("k2", filter="PrefixFilter('l')") == {}


def test_a_page_spans_regions(db):
    table = db.create_table("t", ["a"], splits=["2", "4"])
    table.put_many((str(n), {"a:x": "v"}) for n in range(6))
    assert [row for row, _ in table.scan(filter="PageFilter(3)")] == [b"0", b"1", b"2"]


def test_a_filter_sees_a_mob_value_and_not_its_reference(db):
    table = db.create_table("t", {"o": {"is_mob": True, "mob_threshold": 10}})
    table.put("r", {"o:data": b"needle" * 1000})
    table.flush()
    assert table.count(filter="ValueFilter(=, 'binaryprefix:needleneedle')") == 1
    assert table.count(filter=col("o:data") == b"needle" * 1000) == 1
    assert table.get("r", filter="KeyOnlyFilter(true)") == {b"o:data": (6000).to_bytes(4)}


def test_counters_compare_as_numbers(db):
    table = db.create_table("t", ["a"])
    for row, count in {"low": -7, "high": 300}.items():
        table.increment(row, "a:n", count)
    assert [row for row, _ in table.scan(filter=col("a:n") < f.LongComparator(0))] == [b"low"]
