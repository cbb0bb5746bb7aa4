"""One suite for every backend: a folder, a shared one, lsmkv's Thrift 2 server and, marked, HBase.

The shared handle is not the owner, so every call crosses the socket.

Creating a table takes HBase about a second, so most tests share `table` and keep to their own rows.
"""

import pytest

import lsmkv
from tests.conftest import REMOTE, unique

FOLDERS = ["folder", "shared"]

FAMILIES = {
    "a": {},
    "b": {},
    "k": {"versions": 3, "keep_deleted_cells": True},
    "o": {"is_mob": True, "mob_threshold": 100},
    "v": {"versions": 3},
}

# For what Thrift cannot do. tests/client checks that each of those is refused.
in_a_folder = pytest.mark.parametrize("backend", FOLDERS, indirect=True, scope="session")


@pytest.fixture(scope="session", params=[*FOLDERS, *REMOTE])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def any_db(new_target, backend):
    target = new_target()
    with lsmkv.open(target, shared=backend == "shared") as database:
        if backend == "shared":
            with lsmkv.open(target, shared=True) as second:
                yield second
        else:
            yield database


@pytest.fixture(scope="session")
def db(any_db):
    return any_db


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

    return (lambda table: table.flush()) if backend in FOLDERS else reopen


@pytest.fixture
def row():
    """A row key, and a prefix, that no other test uses."""
    return unique().encode()
