import gc
import uuid
from itertools import product

import pytest

import lsmkv
import lsmkv.testing

REMOTE = ["served", pytest.param("hbase", marks=pytest.mark.hbase)]


def first(count, cases):
    """Parameters of which `make test` takes the first few, and `make test-long` the rest."""
    rows = [case if isinstance(case, tuple) else (case,) for case in cases]
    return [
        pytest.param(*row, marks=[pytest.mark.long] * (n >= count)) for n, row in enumerate(rows)
    ]


def quick(cases, *chosen):
    """Parameters of which `make test` takes the chosen ones, and `make test-long` the rest."""
    assert all(case in cases for case in chosen)
    return [pytest.param(case, marks=[pytest.mark.long] * (case not in chosen)) for case in cases]


def pairs(left, right):
    """Every pair. `make test` takes just enough of them to have each value of each side."""
    left, right = list(left), list(right)
    diagonal = {(n % len(left), n % len(right)) for n in range(max(len(left), len(right)))}
    return [
        pytest.param(a, b, marks=[pytest.mark.long] * ((i, j) not in diagonal))
        for (i, a), (j, b) in product(enumerate(left), enumerate(right))
    ]


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk through every test and module


class Clock:
    """A clock that moves only when a test moves it."""

    def __init__(self, now=1_700_000_000_000):
        self.now = now

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def db(tmp_path):
    with lsmkv.open(tmp_path / "db", background=False) as database:
        yield database


# For tests that run on each backend: a folder, lsmkv's Thrift 2 server and, marked, HBase. Those in
# tests/api also run on a shared folder.


def unique():
    return f"t{uuid.uuid4().hex[:12]}"


def url_of(backend, request):
    if backend == "served":
        return request.getfixturevalue("server").url
    from tests.hbase import cluster  # which cannot be imported on Windows

    cluster.require()
    return cluster.URL


@pytest.fixture(scope="session")
def server():
    with lsmkv.testing.serve() as serving:
        yield serving


@pytest.fixture(scope="session", params=["folder", *REMOTE])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def new_target(backend, request, tmp_path_factory):
    """Returns something for `lsmkv.open` that is not locked."""
    if backend in ("folder", "shared"):
        return lambda: tmp_path_factory.mktemp("backend") / "db"
    url = url_of(backend, request)
    return lambda: url


@pytest.fixture(scope="session")
def any_db(new_target):
    with lsmkv.open(new_target()) as database:
        yield database


@pytest.fixture
def name(any_db):
    """A table name that no other test uses. Tables whose names hold it are dropped afterwards."""
    chosen = unique()
    yield chosen
    for made in any_db.tables():
        if chosen in made:
            any_db.drop_table(made)
