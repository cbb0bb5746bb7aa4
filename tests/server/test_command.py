"""`lsmkv serve` as a process."""

import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import happybase
import pytest
from thriftpy2.thrift import TException

import lsmkv
from lsmkv._cli.serve import announce
from tests.conftest import quick

SERVE = [sys.executable, "-m", "lsmkv", "serve"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@contextmanager
def serving(folder, *options, under=()):
    """Yields the process, and the two lines of Python that it says will connect to it."""
    command = [*under, *SERVE, folder, "--port", "0", "--thrift2-port", "0", *options]
    with subprocess.Popen(command, **PIPES) as process:
        try:
            assert process.stdout.readline().startswith(f"Serving {folder}")
            yield process, *(process.stdout.readline().split(": ", 1)[1] for _ in range(2))
        finally:
            process.kill()


@pytest.mark.parametrize(
    "stop",
    quick([signal.SIGTERM, signal.SIGINT, signal.SIGKILL], signal.SIGTERM, signal.SIGKILL),
    ids=str,
)
def test_every_acknowledged_write_outlives_the_server(tmp_path, stop):
    with serving(tmp_path) as (process, thrift1, _):
        idle, busy = (eval(thrift1, {"happybase": happybase}) for _ in range(2))
        idle.create_table("t", {"a": {}})
        acknowledged = 0
        with pytest.raises((TException, OSError)):
            while True:
                acknowledged = busy.table("t").counter_inc(b"r", b"a:n")
                if acknowledged == 50:
                    process.send_signal(stop)
        assert process.wait(30) == (-stop if stop == signal.SIGKILL else 0)
        assert process.stderr.read() == ""
    with lsmkv.open(tmp_path) as db:
        assert 50 <= acknowledged <= db.table("t").increment("r", "a:n", 0) <= acknowledged + 1


def test_several_processes_write_to_one_folder(tmp_path):
    with serving(tmp_path, "--fsync") as (_, _, thrift2):
        script = (
            f"import lsmkv; db = {thrift2}"
            "table = db.create_table('t', ['a'], exist_ok=True)\n"
            "for _ in range(20): table.increment('r', 'a:n')"
        )
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(subprocess.check_call, [[sys.executable, "-c", script]] * 3))
        with eval(thrift2, {"lsmkv": lsmkv}) as db:
            assert db.table("t").get("r") == {b"a:n": (60).to_bytes(8)}


def test_idle_clients_leave_descriptors_for_a_flush(tmp_path):
    few_descriptors = "sh", "-c", 'ulimit -n 64 && exec "$@"', "sh"
    with serving(tmp_path, under=few_descriptors) as (_, thrift1, _), ExitStack() as stack:
        busy = eval(thrift1, {"happybase": happybase})
        busy.create_table("t", {"a": {}})
        address = busy.host, busy.port
        idle = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(70)]
        assert idle[-1].recv(1) == b""  # refused, and so the others have been dealt with
        for row in b"r", b"s":
            busy.table("t").put(row, {b"a:x": b"1"})
            busy.compact_table("t", major=True)
        assert len(list(busy.table("t").scan())) == 2


def test_the_printed_url_takes_the_cells_that_the_server_does(tmp_path):
    with (
        serving(tmp_path, "--max-cell-size", "11000000") as (_, _, thrift2),
        eval(thrift2, {"lsmkv": lsmkv}) as db,
    ):
        db.create_table("t", ["a"]).put("r", {"a:x": bytes(10 << 20)})


def test_a_taken_port_is_one_line_and_creates_nothing(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        done = subprocess.run([*SERVE, tmp_path, "--port", "0", "--thrift2-port", port], **PIPES)
    assert done.returncode == 1
    assert re.fullmatch(f"Error: .*already in use.*{port}.*--thrift2-port.*\n", done.stderr)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("address", "warns"),
    [("127.0.0.1", False), ("::1", False), ("0.0.0.0", True), ("10.1.2.3", True)],
)
def test_only_loopback_goes_without_a_warning(address, warns, capsys):
    announce("db", address, 9090, 9091, 10 << 20)
    assert ("no authentication" in capsys.readouterr().err) == warns
