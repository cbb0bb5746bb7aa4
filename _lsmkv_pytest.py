"""lsmkv's pytest fixtures.

pytest loads this module in every run on a machine that has lsmkv, so it stands outside the
package, and imports lsmkv only for a test that asks for it.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from lsmkv import Database
    from lsmkv.testing import Server


@pytest.fixture
def lsmkv_db(tmp_path_factory: pytest.TempPathFactory) -> Iterator["Database"]:
    """An empty lsmkv database in a temporary folder."""
    import lsmkv

    with lsmkv.open(tmp_path_factory.mktemp("lsmkv")) as db:
        yield db


@pytest.fixture
def lsmkv_server() -> Iterator["Server"]:
    """An empty HBase stand-in, with `host`, `port` (Thrift 1), `thrift2_port`, `url` and `db`."""
    from lsmkv.testing import serve

    with serve() as server:
        yield server
