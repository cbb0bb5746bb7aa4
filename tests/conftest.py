import pytest

import lsmkv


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
