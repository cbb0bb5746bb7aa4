"""`lsmkv.testing`, and the pytest plugin as another project meets it."""

import socket
import subprocess
import sys
import tempfile
import threading

import pytest

import lsmkv
from lsmkv.testing import serve

THEIR_TESTS = """
import sys
import pytest

@pytest.fixture
def db():
    return "theirs"

def test_nothing_is_imported_or_shadowed(db):
    assert db == "theirs"
    assert not {"lsmkv", "msgspec", "thriftpy2"} & set(sys.modules)
    sys.modules["thriftpy2"] = None  # from here on, as if it were not installed

@pytest.mark.parametrize("run", range(2))
def test_each_test_gets_an_empty_database(lsmkv_db, tmp_path, run):
    lsmkv_db.create_table("t", ["a"])
    assert not list(tmp_path.iterdir())

def test_the_server_says_what_it_needs(request):
    with pytest.raises(Exception, match="extra installs"):
        request.getfixturevalue("lsmkv_server")
"""


def test_the_plugin_in_another_project(tmp_path):
    (tmp_path / "test_theirs.py").write_text(THEIR_TESTS)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-W", "error", "--basetemp", tmp_path / "base"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert "4 passed" in done.stdout, done.stdout


def test_serve_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = set(threading.enumerate())
    with pytest.raises(KeyError), serve() as server:
        remote = lsmkv.open(server.url)
        remote.create_table("t", ["a"]).put("r", {"a:x": "1"})
        assert server.db.table("t").get("r") == {b"a:x": b"1"}
        assert list(tmp_path.iterdir())
        raise KeyError
    remote.close()
    assert not list(tmp_path.iterdir())
    assert set(threading.enumerate()) <= before
    for port in (server.port, server.thrift2_port):
        socket.create_server((server.host, port)).close()


def test_two_servers_share_nothing(lsmkv_server):
    lsmkv_server.db.create_table("t", ["a"])
    with serve() as other, lsmkv.open(other.url) as db:
        assert db.tables() == []


def test_the_url_carries_the_cell_size_limit():
    with serve(max_cell_size=100) as server, lsmkv.open(server.url) as db:
        table = db.create_table("t", ["a"])
        table.put("r", {"a:x": bytes(73)})
        with pytest.raises(lsmkv.LimitError, match="limit of 100"):
            table.put("r", {"a:x": bytes(74)})


@pytest.mark.parametrize("size", [0, -1, 2**31, "5"])
def test_a_bad_cell_size_limit_is_refused_at_once(size):
    with (
        pytest.raises((TypeError, ValueError), match="max_cell_size must"),
        serve(max_cell_size=size),
    ):
        pass
