"""Unmodified happybase. Each test also runs on HBase, which shows that it expects the truth."""

from concurrent.futures import ThreadPoolExecutor

import happybase
import pytest

from tests.hbase import cluster
from tests.server.clients import FORMATS


@pytest.fixture(params=["lsmkv", pytest.param("hbase", marks=pytest.mark.hbase)])
def options(request):
    if request.param == "hbase":
        cluster.require()
        host, port = cluster.THRIFT1
    else:
        server = request.getfixturevalue("lsmkv_server")
        host, port = server.host, server.port
    return {"host": host, "port": port, "table_prefix": "happybase"}


@pytest.fixture
def connection(options):
    connection = happybase.Connection(**options)
    connection.create_table(
        "t", {"a": {"max_versions": 5}, "b": {"time_to_live": 86400}, "c": None}
    )
    yield connection
    for name in connection.tables():
        connection.delete_table(name, disable=True)
    connection.close()


@pytest.fixture
def table(connection):
    return connection.table("t")


def keys(scan):
    return [key for key, _ in scan]


def test_tables(connection, table):
    assert connection.tables() == [b"t"]
    families = table.families()
    assert sorted(families) == [b"a", b"b", b"c"]
    assert (families[b"a"]["max_versions"], families[b"b"]["time_to_live"]) == (5, 86400)
    assert [(r["start_key"], r["end_key"]) for r in table.regions()] == [(b"", b"")]
    connection.compact_table("t")
    connection.compact_table("t", major=True)
    connection.disable_table("t")
    assert not connection.is_table_enabled("t")
    connection.enable_table("t")
    assert connection.is_table_enabled("t")


def test_rows_and_versions(table):
    for timestamp in (1, 2, 3):
        table.put(b"r", {b"a:x": b"%d" % timestamp, b"c:\xff": b""}, timestamp, wal=False)
    assert table.row(b"r") == {b"a:x": b"3", b"c:\xff": b""}
    assert table.row(b"r", [b"a"], timestamp=3, include_timestamp=True) == {b"a:x": (b"2", 2)}
    assert table.rows([b"none", b"r"], [b"a:x"]) == [(b"r", {b"a:x": b"3"})]
    assert table.rows([b"r"], timestamp=2) == [(b"r", {b"a:x": b"1", b"c:\xff": b""})]
    assert table.cells(b"r", b"a:x") == [b"3", b"2", b"1"]
    assert table.cells(b"r", b"a:x", versions=1, timestamp=3) == [b"2"]
    table.delete(b"r", [b"a:x"], timestamp=2)
    assert table.cells(b"r", b"a:x") == [b"3"]
    table.delete(b"r")
    assert table.row(b"r") == {}


def test_batches(table):
    with table.batch(batch_size=100) as batch:
        for n in range(250):
            batch.put(b"%03d" % n, {b"a:x": b"1", b"b:y": b"2"})
        batch.delete(b"007")
        batch.delete(b"008", [b"b"])
    assert len(keys(table.scan(batch_size=60))) == 249
    assert table.row(b"008") == {b"a:x": b"1"}

    with pytest.raises(KeyError), table.batch(transaction=True) as batch:
        batch.put(b"never", {b"a:x": b"1"})
        raise KeyError
    assert table.row(b"never") == {}


def test_counters(table):
    assert table.counter_get(b"r", b"a:n") == 0
    table.counter_set(b"s", b"a:n", 10)
    assert table.counter_inc(b"s", b"a:n", 5) == 15
    assert table.counter_dec(b"s", b"a:n", 20) == -5


def test_scans(table):
    with table.batch(timestamp=5) as batch:
        for n in range(300):
            batch.put(b"k%03d" % n, {b"a:x": b"%d" % (n % 100), b"a:y": b"it's", b"c:z": b"z"})
    assert keys(table.scan(b"k010", b"k013")) == [b"k010", b"k011", b"k012"]
    assert keys(table.scan(b"k013", b"k010", reverse=True)) == [b"k013", b"k012", b"k011"]
    assert keys(table.scan(row_prefix=b"k29", limit=2)) == [b"k290", b"k291"]
    assert keys(table.scan(row_prefix=b"k29", reverse=True, limit=2)) == [b"k299", b"k298"]
    assert keys(table.scan(timestamp=5)) == []
    assert keys(table.scan(limit=3, scan_batching=2)) == [b"k000", b"k000", b"k001"]
    ((_, data),) = table.scan(limit=1, sorted_columns=True, columns=[b"c", b"a:y"])
    assert list(data.items()) == [(b"a:y", b"it's"), (b"c:z", b"z")]

    rare = b"SingleColumnValueFilter('a', 'x', =, 'binary:42') AND ValueFilter(=, 'binary:it''s')"
    assert keys(table.scan(filter=rare, batch_size=2)) == [b"k042", b"k142", b"k242"]


def test_a_pool(options, table):
    pool = happybase.ConnectionPool(4, **options)

    def count(_):
        with pool.connection() as connection:
            return connection.table("t").counter_inc(b"r", b"a:n")

    with ThreadPoolExecutor(8) as threads:
        assert sorted(threads.map(count, range(100))) == list(range(1, 101))


@pytest.mark.parametrize(("transport", "protocol"), FORMATS)
@pytest.mark.parametrize("compat", ["0.90", "0.98"])
def test_any_transport_and_protocol(lsmkv_server, transport, protocol, compat):
    connection = happybase.Connection(
        lsmkv_server.host, lsmkv_server.port, transport=transport, protocol=protocol, compat=compat
    )
    connection.create_table("t", {"a": {}})
    connection.table("t").put(b"r", {b"a:x": b"\xff" * 100_000})
    assert list(connection.table("t").scan()) == [(b"r", {b"a:x": b"\xff" * 100_000})]
    connection.close()
