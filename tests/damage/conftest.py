import os

import pytest

from tests.cli.conftest import run  # noqa: F401
from tests.damage.sample import sample


@pytest.fixture
def everywhere():
    """`make test-damage` damages every byte. By default it is three in each block or record."""
    return bool(os.environ.get("LSMKV_EVERY_BYTE"))


@pytest.fixture
def folder(tmp_path):
    """The sample, on the real disk."""
    (tmp_path / "db").mkdir()
    for name, data in sample().files.items():
        (tmp_path / "db" / name).write_bytes(data)
    return tmp_path / "db"
