import io
import time

import pytest

from lsmkv._shell.output import Printer
from lsmkv._shell.session import Session


@pytest.fixture(autouse=True)
def time_zone():
    """Timestamps print as local time. Tests get UTC, and a function that sets another zone."""
    with pytest.MonkeyPatch.context() as patch:

        def move(zone):
            patch.setenv("TZ", zone)
            time.tzset()

        move("UTC")
        yield move
    time.tzset()


@pytest.fixture
def screen():
    return io.StringIO()


@pytest.fixture
def shell(db, screen):
    return Session(db, "folder", Printer(screen))
