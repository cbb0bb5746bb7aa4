"""URLs, the pool, and what happens when the network or the port is wrong."""

import multiprocessing
import pickle
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import lsmkv
from lsmkv import col
from lsmkv._hbase.address import Address
from lsmkv._hbase.streams import SocketStream
from tests.client.proxy import Proxy
from tests.conftest import unique
from tests.hbase import cluster

ROWS = [(b"%03d" % n, {b"a:x": b"%d" % n}) for n in range(300)]


@pytest.fixture
def stored(server):
    """A table as the server's own process sees it."""
    table = server.db.create_table(unique(), {"a": {"versions": 9}})
    table.put_many(ROWS)
    yield table
    server.db.drop_table(table.name)


@pytest.fixture
def proxy(server):
    running = Proxy((server.host, server.thrift2_port))
    yield running
    running.stop()


@pytest.fixture
def spoil(proxy, monkeypatch):
    """Spoils the next reply. The URL's timeout holds for that one alone, however slow the rest."""
    connect, timeouts = SocketStream.__init__, []

    def patiently(stream, address):
        connect(stream, address)
        timeouts.append((stream.socket, stream.socket.gettimeout()))
        stream.socket.settimeout(60)

    def spoil(fault):
        connection, timeout = timeouts[-1]
        connection.settimeout(timeout)
        proxy.faults.append(fault)

    monkeypatch.setattr(SocketStream, "__init__", patiently)
    return spoil


@pytest.fixture
def connect(proxy, stored):
    """Opens `stored` through the proxy, with URL options."""
    opened = []

    def connect(options=""):
        opened.append(lsmkv.open(f"{proxy.url}?{options}"))
        table = opened[-1].table(stored.name)
        proxy.methods.clear()
        return table

    yield connect
    for db in opened:
        db.close()


def test_a_url_has_defaults_and_options():
    assert Address.parse("hbase://Gateway") == Address("gateway", 9090)
    parsed = Address.parse("hbase://[::1]:7/?timeout=0.5&transport=Framed&pool_size=2&retries=0")
    assert parsed == Address("::1", 7, "framed", "binary", 0.5, 2, 0)
    assert str(parsed) == "hbase://[::1]:7"


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("hbase://", "hbase://host:port"),
        ("hbase://h:port", "bad HBase URL"),
        ("hbase://h:70000", "bad HBase URL"),
        ("hbase://h:1/table", "hbase://host:port"),
        ("hbase://ann:secret@h:1", "no user name"),
        ("hbase://h:1?timout=1", "did you mean 'timeout'"),
        ("hbase://h:1?timeout=soon", "timeout must be seconds"),
        ("hbase://h:1?timeout=nan", "timeout must be seconds"),
        ("hbase://h:1?pool_size=0", "from 1 to 1024"),
        ("hbase://h:1?retries", "whole number"),
        ("hbase://h:1?transport=frames", "did you mean 'framed'"),
    ],
)
def test_a_bad_url_says_what_is_wrong(url, words):
    with pytest.raises(ValueError, match=words) as raised:
        Address.parse(url)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "target",
    [Path("hbase://h:1"), "hbase:/h:1", "hbase:h:1", "HBase:h", " hbase://h:1", "hbase+thrift://h"],
)
def test_a_spoiled_url_never_becomes_a_folder(target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="hbase://host:port"):
        lsmkv.open(target)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("transport", ["buffered", "framed"])
@pytest.mark.parametrize("protocol", ["binary", "compact"])
def test_each_transport_and_protocol_carries_any_bytes(server, stored, transport, protocol):
    data = {b"a:\xff\0": bytes(range(256)) * 2000}
    with lsmkv.open(f"{server.url}?transport={transport}&protocol={protocol}") as db:
        table = db.table(stored.name)
        table.put(b"\xfe", data)
        assert list(table.scan()) == [*ROWS, (b"\xfe", data)]


def test_a_port_where_nothing_listens_is_named():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"hbase://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(lsmkv.StorageError, match=f"cannot connect to {url}.*refused"):
            lsmkv.open(url)


def test_a_thrift_1_port_says_so(server):
    with pytest.raises(lsmkv.StorageError, match="is a Thrift 1 server"):
        lsmkv.open(f"hbase://{server.host}:{server.port}")


@pytest.mark.hbase
def test_hbases_thrift_1_port_says_so():
    cluster.require()
    with pytest.raises(lsmkv.StorageError, match="is a Thrift 1 server"):
        lsmkv.open("hbase://{}:{}".format(*cluster.THRIFT1))


@pytest.mark.hbase
def test_the_wrong_framing_for_hbase_says_so():
    cluster.require()
    with pytest.raises(lsmkv.StorageError, match="with transport=framed and protocol=binary"):
        lsmkv.open(f"{cluster.URL}?transport=framed&timeout=1")


@pytest.mark.parametrize("fault", ["cut", "garble", "stall"])
def test_a_server_that_does_not_answer_in_kind_gets_a_hint(proxy, fault):
    proxy.faults.append(fault)
    with pytest.raises(lsmkv.StorageError, match=r"add \?transport=framed"):
        lsmkv.open(f"{proxy.url}?timeout=0.3")


@pytest.mark.parametrize("fault", ["cut", "half", "garble"])
def test_a_read_is_sent_again(connect, proxy, fault):
    table = connect()
    proxy.faults.extend([fault, fault])
    assert table.get("007") == {b"a:x": b"7"}
    assert proxy.methods == ["get"] * 3


def test_a_scan_loses_and_repeats_no_row_when_every_page_is_cut_once(connect, proxy):
    table = connect()
    proxy.faults.append("cut")
    rows = table.scan()
    proxy.faults.append("cut")
    assert list(rows) == ROWS
    assert proxy.methods == ["getScannerResults"] * 4


def test_retries_end(connect, proxy):
    table = connect("retries=1")
    proxy.faults.extend(["cut"] * 2)
    with pytest.raises(lsmkv.StorageError, match="closed the connection"):
        table.get("007")
    assert table.get("007") == {b"a:x": b"7"}


def test_a_write_with_a_timestamp_is_sent_again(connect, proxy, stored):
    table = connect()
    proxy.faults.append("cut")
    table.put("new", {"a:x": "1"}, timestamp=5)
    assert proxy.methods == ["put", "put"]
    assert stored.cells("new") == [lsmkv.Cell(b"new", b"a:x", 5, b"1")]


@pytest.mark.parametrize("fault", ["cut", "half", "stall"])
@pytest.mark.parametrize(
    ("write", "values"),
    [
        (lambda t: t.increment("001", "a:n"), [(1).to_bytes(8), b"1"]),
        (lambda t: t.append("001", "a:x", "!"), [b"1!", b"1"]),
        (lambda t: t.put("001", {"a:x": "2"}), [b"2", b"1"]),
        (lambda t: t.check_and_mutate("001", col("a:x") > "0", put={"a:x": "2"}), [b"2", b"1"]),
        (lambda t: t.delete_version("001", "a:x"), []),
    ],
    ids=["increment", "append", "put", "check", "delete_version"],
)
def test_a_write_that_would_count_twice_is_sent_once(
    connect, proxy, spoil, stored, fault, write, values
):
    table = connect("timeout=0.3" if fault == "stall" else "")
    spoil(fault)
    with pytest.raises(lsmkv.StorageError, match="may or may not have been applied"):
        write(table)
    wait_until(lambda: not proxy.faults)
    assert len(proxy.methods) == 1
    assert [cell.value for cell in stored.cells("001")] == values


def wait_until(done):
    while not done():
        time.sleep(0.01)


def test_a_timeout_is_not_retried_and_its_late_reply_is_never_read(connect, proxy, spoil):
    table = connect("timeout=0.5")
    spoil("stall")
    with pytest.raises(lsmkv.StorageError, match=r"no answer for 0\.5 s"):
        table.get("001")
    wait_until(lambda: not proxy.faults)
    assert table.get("002") == {b"a:x": b"2"}
    assert proxy.methods == ["get", "get"]
    assert len(proxy.clients) == 2


def test_an_increment_after_an_idle_connection_was_closed_goes_through(connect, proxy):
    table = connect()
    for count in (1, 2, 3):
        proxy.hang_up()
        assert table.increment("001", "a:n") == count


def test_a_slow_consumer_needs_nothing_kept_on_the_server(connect, proxy):
    found = []
    for row in connect().scan():
        found.append(row)
        proxy.hang_up()
    assert found == ROWS
    assert set(proxy.methods) == {"getScannerResults"}


def test_a_write_that_never_left_is_not_in_doubt(connect, proxy):
    table = connect("retries=1")
    proxy.stop()
    with pytest.raises(lsmkv.StorageError, match=r"refused$"):
        table.increment("001", "a:n")


def test_threads_share_a_bounded_pool_that_open_scans_do_not_hold(connect, proxy):
    table = connect("pool_size=2")
    scans = [table.scan() for _ in range(3)]
    with ThreadPoolExecutor(8) as threads:
        counts = list(threads.map(lambda _: table.increment("n", "a:n"), range(200)))
    assert sorted(counts) == list(range(1, 201))
    assert all(list(scan)[:300] == ROWS for scan in scans)
    assert len(proxy.clients) <= 2


def test_close_ends_the_connections_and_every_handle(proxy, stored):
    db = lsmkv.open(proxy.url)
    table = db.table(stored.name)
    rows = table.scan()
    db.close()
    db.close()
    for call in (db.tables, db.sync, table.flush, lambda: table.get("001"), lambda: next(rows)):
        with pytest.raises(lsmkv.ClosedError):
            call()
    wait_until(lambda: proxy.clients[0].fileno() == -1)


def read_all(table):
    assert [table.get(row) for row, _ in ROWS] == [data for _, data in ROWS]


def test_handles_pickle(server, stored):
    with lsmkv.open(server.url, read_only=True) as db:
        twin, table = pickle.loads(pickle.dumps((db, db.table(stored.name))))
    with twin:
        read_all(table)
        with pytest.raises(lsmkv.ReadOnlyError):
            table.put("r", {"a:x": ""})


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_makes_its_own_connection(proxy, stored):
    def in_child():
        read_all(table)
        db.close()

    with lsmkv.open(f"{proxy.url}?pool_size=1", read_only=True) as db:
        table = db.table(stored.name)
        child = multiprocessing.get_context("fork").Process(target=in_child)
        child.start()
        read_all(table)
        child.join()
        assert child.exitcode == 0
        read_all(table)
    assert len(proxy.clients) == 2


def test_schemas_that_a_framed_hbase_would_garble_are_refused(server):
    name = unique()
    with lsmkv.open(f"{server.url}?transport=framed") as db:
        for families, options in [
            (["a"], {"splits": ["m"]}),
            (["a"], {"max_filesize": 1 << 30}),
            ({"a": {"is_mob": True}}, {}),
        ]:
            with pytest.raises(lsmkv.UnsupportedError, match="garbles"):
                db.create_table(name, families, **options)
        table = db.create_table(name, {"a": {"versions": 2}})
        with pytest.raises(lsmkv.UnsupportedError, match="garbles"):
            table.alter({"a": {"ttl": 60}})
        assert table.families() == {"a": lsmkv.FamilySchema(versions=2)}
        db.drop_table(name)
