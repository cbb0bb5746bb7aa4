import uuid

import pytest

import lsmkv
import lsmkv.testing
from tests.hbase import cluster

REMOTE = ["served", pytest.param("hbase", marks=pytest.mark.hbase)]
remote_only = pytest.mark.parametrize("backend", REMOTE, indirect=True, scope="session")


@pytest.fixture(scope="session", params=["folder", *REMOTE])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def target(backend, tmp_path_factory):
    if backend == "folder":
        yield tmp_path_factory.mktemp("index")
    elif backend == "served":
        with lsmkv.testing.serve() as server:
            yield server.url
    else:
        cluster.require()
        yield cluster.URL


@pytest.fixture(scope="session")
def any_db(target):
    with lsmkv.open(target) as database:
        yield database


@pytest.fixture
def name(any_db):
    """A table name that no other test uses. The table is dropped afterwards."""
    chosen = f"index_{uuid.uuid4().hex[:12]}"
    yield chosen
    if chosen in any_db.tables():
        any_db.drop_table(chosen)
