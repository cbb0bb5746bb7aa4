import pytest

import lsmkv
from lsmkv._engine.cold import mover
from tests.cold.fake import FakeStore


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """With background=False a round is waited for, however busy the machine is."""
    monkeypatch.setattr(mover, "GRACE", 120)


@pytest.fixture
def store():
    fake = FakeStore().register()
    yield fake
    fake.awake.set()


@pytest.fixture
def open_db(tmp_path, clock):
    opened = []

    def open_db(name="db", **options):
        opened.append(
            lsmkv.open(tmp_path / name, **{"background": False, "clock": clock, **options})
        )
        return opened[-1]

    yield open_db
    for database in opened:
        database.close()


@pytest.fixture
def db(open_db):
    return open_db()
