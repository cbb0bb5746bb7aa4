import pytest

from tests.server.clients import addresses, connect


@pytest.fixture
def table(lsmkv_server):
    """The served table `t`, with the family `a`, through the Python API."""
    return lsmkv_server.db.create_table("t", ["a"])


@pytest.fixture
def address(lsmkv_server):
    """Of Thrift 2."""
    return addresses(lsmkv_server)[2]


@pytest.fixture
def client(address):
    with connect(2, address) as client:
        yield client
