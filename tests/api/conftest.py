"""One suite for both backends: on a folder, on lsmkv's Thrift 2 server and, marked, on HBase.

Creating a table takes HBase about a second, so most tests share `table` and keep to their own rows.
"""

import uuid

import pytest

import lsmkv
import lsmkv.testing
from tests.hbase import cluster

FAMILIES = {
    "a": {},
    "b": {},
    "k": {"versions": 3, "keep_deleted_cells": True},
    "o": {"is_mob": True, "mob_threshold": 100},
    "v": {"versions": 3},
}

# For what Thrift cannot do. tests/client checks that each of those is refused.
in_a_folder = pytest.mark.parametrize("backend", ["folder"], indirect=True, scope="session")


def unique():
    return f"t{uuid.uuid4().hex[:12]}"


@pytest.fixture(
    scope="session", params=["folder", "served", pytest.param("hbase", marks=pytest.mark.hbase)]
)
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def new_target(backend, tmp_path_factory):
    """Returns something for `lsmkv.open` that is not locked."""
    if backend == "folder":
        yield lambda: tmp_path_factory.mktemp("api") / "db"
    elif backend == "served":
        with lsmkv.testing.serve() as server:
            yield lambda: server.url
    else:
        cluster.require()
        yield lambda: cluster.URL


@pytest.fixture(scope="session")
def db(new_target):
    with lsmkv.open(new_target()) as database:
        yield database


@pytest.fixture(scope="session")
def table(db):
    shared = db.create_table(unique(), FAMILIES)
    yield shared
    db.drop_table(shared.name)


@pytest.fixture(scope="session")
def flush(backend, db):
    """Thrift has no flush, but HBase flushes a table when it is disabled."""

    def reopen(table):
        db.disable_table(table.name)
        db.enable_table(table.name)

    return (lambda table: table.flush()) if backend == "folder" else reopen


@pytest.fixture
def row():
    """A row key, and a prefix, that no other test uses."""
    return unique().encode()


@pytest.fixture
def name(db):
    """A table name that no other test uses. Tables whose names hold it are dropped afterwards."""
    chosen = unique()
    yield chosen
    for made in db.tables():
        if chosen in made:
            db.drop_table(made)
