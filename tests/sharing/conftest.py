import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

import lsmkv

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, signals or modes")

ROWS = [(b"%05d" % n, {b"a:x": b"%d" % n}) for n in range(3000)]


def owners_pid(folder):
    return int(re.match(r"process (\d+)", (folder / "LOCK").read_text())[1])


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "db"


@pytest.fixture
def start(folder):
    """Starts a worker on `folder`. All are killed afterwards."""
    started = []

    def start(role, stdout=subprocess.PIPE):
        process = subprocess.Popen(
            [sys.executable, "-m", "tests.sharing.worker", role, folder],
            stdin=subprocess.PIPE,
            stdout=stdout,
            text=True,
            cwd=Path(__file__).parents[2],
        )
        started.append(process)
        if stdout == subprocess.PIPE:
            assert process.stdout.readline() == "ready\n"
        return process

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def owner(folder):
    with lsmkv.open(folder, shared=True) as db:
        db.create_table("t", {"a": None, "o": {"is_mob": True}}).put_many(ROWS)
        yield db


@pytest.fixture
def client(owner, folder):
    """A second handle, which reaches the first just as another process would."""
    with lsmkv.open(folder, shared=True) as db:
        yield db
