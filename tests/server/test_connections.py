"""Many clients, and broken ones. Whatever a connection does costs that connection only."""

import io
import random
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from thriftpy2.thrift import TApplicationException, TMessageType
from thriftpy2.transport import TMemoryBuffer, TTransportException

from lsmkv._thrift import decoding, server, wire1, wire2
from lsmkv.testing import serve
from tests.hbase import cluster
from tests.server.clients import FORMATS, PROTOCOLS, addresses, connect

PUT = wire2.TPut(b"r", [wire2.TColumnValue(b"a", b"x", b"value", 1)], attributes={b"k": b"v"})
PUT_ARGUMENTS = wire2.THBaseService.put_args(b"t", PUT)
BINARY_PUT = b"\x80\x01\x00\x01\0\0\0\3put\0\0\0\1"  # the header of a call
COMPACT_PUT = b"\x82\x21\x01\3put"


def encoded(method, arguments, transport="buffered", protocol="binary"):
    buffer = TMemoryBuffer()
    writer = PROTOCOLS[protocol](buffer)
    writer.write_message_begin(method, TMessageType.CALL, 1)
    arguments.write(writer)
    data = buffer.getvalue()
    return len(data).to_bytes(4) + data if transport == "framed" else data


def old_call(method, transport="buffered"):
    """With no version in its header, and no arguments."""
    data = len(method).to_bytes(4) + method.encode() + b"\1" + (7).to_bytes(4) + b"\0"
    return len(data).to_bytes(4) + data if transport == "framed" else data


def until_hung_up(connection):
    """What the server sends before it closes the connection. Times out if it never does."""
    received = b""
    with suppress(ConnectionResetError):
        while data := connection.recv(1 << 16):
            received += data
    return received


def test_64_clients_at_once_lose_nothing(lsmkv_server, table):
    all_connected = threading.Barrier(64)

    def work(n):
        version, row = 1 + n % 2, b"%02d" % n
        with connect(version, addresses(lsmkv_server)[version], *FORMATS[n // 2 % 4]) as client:
            all_connected.wait(60)
            for step in range(10):
                column = b"%d" % step
                if version == 1:
                    client.mutateRow(b"t", row, [wire1.Mutation(False, b"a:" + column, row)])
                    client.atomicIncrement(b"t", b"total", b"a:n", 1)
                else:
                    client.put(b"t", wire2.TPut(row, [wire2.TColumnValue(b"a", column, row)]))
                    one = wire2.TColumnIncrement(b"a", b"n")
                    client.increment(b"t", wire2.TIncrement(b"total", [one]))

    with ThreadPoolExecutor(64) as threads:
        list(threads.map(work, range(64)))
    rows = {b"%02d" % n: {b"a:%d" % step: b"%02d" % n for step in range(10)} for n in range(64)}
    assert dict(table.scan()) == {**rows, b"total": {b"a:n": (640).to_bytes(8)}}


BROKEN = {
    "http": b"GET / HTTP/1.1\r\n\r\n",
    "tls": b"\x16\x03\x01\x02\x00\x01\x00",
    "zeros": bytes(8),
    "ones": b"\xff" * 8,
    "a reply": b"\x80\x01\x00\x02",
    "an old reply": b"\0\0\0\3put\2",
    "a long old name": b"\0\1\0\0put",
    "a long frame": b"\x7f\xff\xff\xff\x80",
    "a long name": b"\x80\x01\x00\x01\x7f\xff\xff\xff",
    "a long string": BINARY_PUT + b"\x0b\0\1\x7f\xff\xff\xff",
    "a negative length": BINARY_PUT + b"\x0b\0\1\xff\xff\xff\xff",
    "a long list": BINARY_PUT + b"\x0f\0\x09\x0c\x7f\xff\xff\xff",
    "a long map": BINARY_PUT + b"\x0d\0\x09\x02\x02\x7f\xff\xff\xff",
    "a list of nothing": BINARY_PUT + b"\x0f\0\x09\x00\0\0\xff\xff",
    "a list of the wrong type": BINARY_PUT + b"\x0c\0\2\x0f\0\2\x08\0\0\0\1",
    "an unknown type": BINARY_PUT + b"\x63\0\1",
    "deep structs": BINARY_PUT + b"\x0c\0\x09" * 2000,
    "a frame that ends early": (len(BINARY_PUT)).to_bytes(4) + BINARY_PUT,
    "a long compact string": COMPACT_PUT + b"\x18\xff\xff\xff\xff\x07",
    "an endless number": COMPACT_PUT + b"\x96" + b"\xff" * 100,
}


@pytest.mark.parametrize("data", BROKEN.values(), ids=BROKEN)
def test_a_broken_message_ends_its_connection_at_once(table, address, client, data, caplog):
    with socket.create_connection(address, timeout=30) as connection:
        connection.sendall(data)
        until_hung_up(connection)
    assert "dropped a connection" in caplog.text
    client.put(b"t", PUT)
    assert table.get("r") == {b"a:x": b"value"}


def test_an_oversized_call_is_told_why(address):
    with socket.create_connection(address, timeout=30) as connection:
        connection.sendall(BROKEN["a long string"])
        assert b"at most 285,212,672 bytes" in until_hung_up(connection)


@pytest.mark.parametrize("wire_format", FORMATS, ids="-".join)
def test_half_a_message_writes_nothing(table, address, client, wire_format):
    data = encoded("put", PUT_ARGUMENTS, *wire_format)
    for end in range(len(data) + 1):
        assert table.get("r") == {}
        with socket.create_connection(address, timeout=30) as connection:
            connection.sendall(data[:end])
            connection.shutdown(socket.SHUT_WR)
            until_hung_up(connection)
    assert client.exists(b"t", wire2.TGet(b"r"))


@pytest.mark.parametrize("wire_format", FORMATS, ids="-".join)
def test_damaged_calls_decode_or_are_malformed(wire_format):
    def decoded(data):
        decoder = decoding.decoder_for(io.BytesIO(data))
        return decoder.header(), decoder.struct(wire2.THBaseService.put_args)

    whole = encoded("put", PUT_ARGUMENTS, *wire_format)
    assert decoded(whole) == (("put", 1), PUT_ARGUMENTS)
    rng = random.Random(1)
    malformed = 0
    for _ in range(3000):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.choice([rng.randrange(20), rng.randrange(256)])
        try:
            decoded(data)
        except decoding.MalformedError:
            malformed += 1
    assert 0 < malformed < 3000


def test_a_client_that_vanishes_before_its_reply(table, address, client):
    table.put("r", {"a:x": bytes(8 << 20)})
    with socket.create_connection(address) as connection:
        connection.sendall(encoded("get", wire2.THBaseService.get_args(b"t", wire2.TGet(b"r"))))
        connection.recv(1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    assert client.exists(b"t", wire2.TGet(b"r"))


def test_a_stalled_message_times_out_but_an_idle_connection_stays(address, client, monkeypatch):
    monkeypatch.setattr(server, "STALL_SECONDS", 0.2)
    assert client.getThriftServerType() == 2
    with socket.create_connection(address, timeout=30) as connection:
        connection.sendall(BINARY_PUT)
        assert until_hung_up(connection) == b""
    time.sleep(0.2)
    assert client.getThriftServerType() == 2


def test_connections_are_bounded(address, monkeypatch, caplog):
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 3)
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(2, address)) for _ in range(4)]
        with pytest.raises((TTransportException, ConnectionError)):
            clients.pop().getThriftServerType()
        assert [client.getThriftServerType() for client in clients] == [2, 2, 2]
    assert "3 connections are open" in caplog.text


def test_a_full_server_gives_away_the_place_that_has_idled_longest(address, monkeypatch):
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 2)
    monkeypatch.setattr(server, "IDLE_SECONDS", 0)
    with socket.create_connection(address, timeout=30) as silent, connect(2, address) as busy:
        for _ in range(50):  # by when the first connection's thread is waiting
            assert busy.getThriftServerType() == 2
        with connect(2, address) as new:
            assert new.getThriftServerType() == busy.getThriftServerType() == 2
        assert until_hung_up(silent) == b""


@pytest.mark.parametrize("transport", ["buffered", "framed"])
def test_the_old_binary_header(address, transport):
    call = old_call("listNamespaces", transport)
    with socket.create_connection(address, timeout=30) as connection:
        connection.sendall(call * 2)
        connection.shutdown(socket.SHUT_WR)
        replies = until_hung_up(connection)
    assert replies.count(b"\x80\x01\0\2\0\0\0\x0elistNamespaces\0\0\0\7") == 2
    assert replies.count(b"default") == 2


@pytest.mark.hbase
def test_hbase_answers_the_old_binary_header_alike(address):
    cluster.require()
    replies = []
    for each in address, cluster.THRIFT2:
        with socket.create_connection(each, timeout=30) as connection:
            connection.sendall(old_call("getThriftServerType"))
            connection.shutdown(socket.SHUT_WR)
            replies.append(until_hung_up(connection))
    assert replies[0] == replies[1] != b""


def test_the_wrong_port_says_so_and_keeps_the_connection(address):
    with connect(1, address) as client:
        with pytest.raises(TApplicationException, match="this port speaks Thrift 2"):
            client.getTableNames()
        with pytest.raises(TApplicationException, match="this port speaks Thrift 2"):
            client.get(b"t", b"r", b"a:x", {})
        assert client.getThriftServerType() == 2


def test_a_missing_field_is_named(client):
    with pytest.raises(TApplicationException, match=r"TColumnValue\.value") as raised:
        client.put(b"t", wire2.TPut(b"r", [wire2.TColumnValue(b"a", b"x")]))
    assert raised.value.type == TApplicationException.PROTOCOL_ERROR


def test_closing_lets_a_running_call_reply(monkeypatch):
    running = threading.Event()

    def slow():
        running.set()
        time.sleep(0.2)
        return ["default"]

    with ExitStack() as stack, ThreadPoolExecutor(1) as threads:
        with serve() as served:
            monkeypatch.setattr(served.db, "namespaces", slow)
            client = stack.enter_context(connect(2, addresses(served)[2]))
            reply = threads.submit(client.listNamespaces)
            assert running.wait(30)
        assert reply.result() == ["default"]
