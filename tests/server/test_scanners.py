"""Scanners are bounded in number, in idle time and in the size of a reply."""

import threading

import pytest

from lsmkv._thrift import scanners, wire2
from lsmkv._thrift.failures import UnknownScannerError
from tests.server.clients import connect


@pytest.fixture(autouse=True)
def rows(table):
    table.put_many((b"r%d" % n, {"a:x": bytes(1000)}) for n in range(5))


def endless():
    while True:
        yield "result", 1


def test_another_connection_may_continue_a_scan(address, client):
    with connect(2, address) as first:
        scanner = first.openScanner(b"t", wire2.TScan())
        assert first.getScannerRows(scanner, 1)[0].row == b"r0"
    assert client.getScannerRows(scanner, 1)[0].row == b"r1"


def test_a_client_that_leaks_scanners_loses_only_its_own(address, client, monkeypatch):
    monkeypatch.setattr(scanners, "MAX_SCANNERS", 5)
    kept = client.openScanner(b"t", wire2.TScan())
    with connect(2, address) as leaky:
        leaked = [leaky.openScanner(b"t", wire2.TScan()) for _ in range(20)]
        assert client.getScannerRows(kept, 1) and leaky.getScannerRows(leaked[-4], 1)
        with pytest.raises(wire2.TIllegalArgument):
            leaky.getScannerRows(leaked[-5], 1)


def test_the_scanners_of_a_client_that_has_gone_give_way_first(monkeypatch):
    monkeypatch.setattr(scanners, "MAX_SCANNERS", 3)
    registry = scanners.Scanners()
    kept = [registry.open(endless()) for _ in range(2)]
    gone = threading.Thread(target=registry.open, args=[endless()])
    gone.start()
    gone.join()
    kept.append(registry.open(endless()))
    assert [registry.fetch(scanner, 1) for scanner in kept] == [["result"]] * 3


def test_an_idle_scanner_expires_and_is_closed(monkeypatch):
    closed = []

    def results():
        try:
            yield from endless()
        finally:
            closed.append(True)

    registry = scanners.Scanners()
    scanner = registry.open(results())
    registry.expire()
    assert registry.fetch(scanner, 1) == ["result"]
    monkeypatch.setattr(scanners, "IDLE_SECONDS", 0)
    registry.expire()
    assert closed
    with pytest.raises(UnknownScannerError):
        registry.fetch(scanner, 1)


def test_a_reply_that_is_too_large_is_an_error_and_never_a_short_batch(client, monkeypatch):
    monkeypatch.setattr(scanners, "MAX_REPLY", 3000)
    scanner = client.openScanner(b"t", wire2.TScan())
    assert len(client.getScannerRows(scanner, 2)) == 2
    for count in (3, 1):  # a retry does not skip the lost rows
        with pytest.raises(wire2.TIOError, match="ask for fewer rows"):
            client.getScannerRows(scanner, count)
    with pytest.raises(wire2.TIOError, match="ask for fewer rows"):
        client.getMultiple(b"t", [wire2.TGet(b"r0")] * 3)
