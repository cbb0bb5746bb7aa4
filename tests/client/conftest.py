"""Most tests here run twice: on lsmkv's own Thrift 2 server and, marked `hbase`, on HBase."""

import uuid

import pytest

import lsmkv
import lsmkv.testing
from lsmkv._hbase.connection import Connection
from tests.hbase import cluster


def unique():
    return f"client_{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def server():
    with lsmkv.testing.serve() as serving:
        yield serving


@pytest.fixture(scope="session", params=["served", pytest.param("hbase", marks=pytest.mark.hbase)])
def url(request):
    if request.param == "served":
        return request.getfixturevalue("server").url
    cluster.require()
    return cluster.URL


@pytest.fixture(scope="session")
def remote(url):
    with lsmkv.open(url) as database:
        yield database


@pytest.fixture
def name(remote):
    """A table name that no other test uses. Tables whose names hold it are dropped afterwards."""
    chosen = unique()
    yield chosen
    for made in remote.tables():
        if chosen in made:
            remote.drop_table(made)


@pytest.fixture
def sent(monkeypatch):
    """Every Thrift call that the client makes from now on, as `(method, arguments, result)`."""
    calls, call = [], Connection.call

    def recording(self, method, *arguments):
        result = call(self, method, *arguments)
        calls.append((method, arguments, result))
        return result

    monkeypatch.setattr(Connection, "call", recording)
    return calls
