"""Most tests here run twice: on lsmkv's own Thrift 2 server and, marked `hbase`, on HBase."""

import pytest

import lsmkv
from lsmkv._hbase.connection import Connection
from tests.conftest import REMOTE, url_of


@pytest.fixture(scope="session", params=REMOTE)
def url(request):
    return url_of(request.param, request)


@pytest.fixture(scope="session")
def remote(url):
    with lsmkv.open(url) as database:
        yield database


@pytest.fixture
def any_db(remote):
    """Where `name` drops its tables."""
    return remote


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
