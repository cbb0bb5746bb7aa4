"""The commands as real processes, with names and data that Windows' code page cannot hold."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import happybase
import pytest

import lsmkv

FOLDER = "база 数据"
CSV = "id,city\r\n1,Київ\r\n2,北京\r\n"
LSMKV = [sys.executable, "-m", "lsmkv"]


def run(*arguments, input=b"", code=0):
    done = subprocess.run([*LSMKV, *arguments], input=input, capture_output=True)
    assert done.returncode == code, done.stderr
    return done.stdout


@contextmanager
def running(*arguments, until):
    """Yields what the command has printed, through the line that holds `until`."""
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen([*LSMKV, *arguments], **pipes) as process:
        try:
            yield next(line for line in process.stdout if until in line).decode(errors="replace")
        finally:
            process.kill()


@pytest.fixture(autouse=True)
def cities(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with lsmkv.open(FOLDER) as db:
        table = db.create_table("t", {"a": None, "o": {"is_mob": True}})
        table.put("1", {"a:city": "Київ"})


def test_csv_and_folders_go_in_and_come_out(tmp_path):
    (tmp_path / "in.csv").write_bytes(CSV.encode())
    run("import", FOLDER, "cities", "in.csv", "--key", "id")
    assert (
        run("export", FOLDER, "cities", "-", "--format", "csv").decode().splitlines()[1:]
        == CSV.splitlines()[1:]
    )

    content = b"\r\n\x1a\n" * 50_000  # which text mode would change
    (tmp_path / "in" / "写真").mkdir(parents=True)
    (tmp_path / "in" / "写真" / "cat.jpg").write_bytes(content)
    run("import", FOLDER, "files", "in")
    with lsmkv.open(FOLDER) as db:
        assert [row.decode() for row, _ in db.table("files").scan()] == ["写真/cat.jpg"]
        for name in ("NUL", "a:b", "..\\escaped", "C:/escaped", "dot."):
            db.table("files").put(name, {"o:data": "x"})
    run("export", FOLDER, "files", "out", code=1)
    assert [each for _, _, names in os.walk("out") for each in names] == ["cat.jpg"]
    assert (tmp_path / "out" / "写真" / "cat.jpg").read_bytes() == content
    assert not (tmp_path / "escaped").exists()


def test_the_shell_runs_a_script():
    script = "put 't', '2', 'a:city', '北京'\r\nscan 't', FORMATTER => 'toString'\r\n"
    output = run("shell", FOLDER, input=script.encode()).decode()
    assert "Київ" in output and "北京" in output


@pytest.mark.parametrize(
    "command", [["stats"], ["check"], ["backup", "копия"], ["repair", "копия"]]
)
def test_a_folder_is_described_and_rescued(command):
    name, *copies = command
    assert run(name, FOLDER, *copies)
    for copy in copies:
        with lsmkv.open(copy) as db:
            assert db.table("t").count() == 1


def test_serve_answers_both_protocols_and_shares_its_folder():
    with running("serve", FOLDER, "--port=0", "--thrift2-port=0", until=b"happybase") as line:
        port = int(line.rpartition(",")[2].strip(" )\r\n"))
        happybase.Connection("127.0.0.1", port).table("t").put(b"2", {b"a:city": b"Oslo"})
        run("shell", FOLDER, input=b"put 't', '3', 'a:city', 'Lima'")
    with (
        running("serve", FOLDER, "--port=0", "--thrift2-port=0", until=b"hbase://") as line,
        lsmkv.open(line.split('"')[1]) as db,
    ):
        assert db.table("t").count() == 3


def test_the_inspector_serves_its_page_and_watches_the_folder():
    get = build_opener(ProxyHandler({})).open
    with running("ui", FOLDER, "--port=0", until=b"http://") as line:
        url = next(word for word in line.split() if word.startswith("http://"))
        assert b"<script" in get(url).read()
        assert "javascript" in get(url + "static/main.js").headers["Content-Type"]
        assert '"t"' in json.dumps(json.load(get(url + "api/state")))


def test_cold_storage_takes_a_drive(tmp_path):
    options = {"is_mob": True, "mob_threshold": 10, "cold_storage": (tmp_path / "cold").as_uri()}
    with lsmkv.open(FOLDER) as db:
        table = db.create_table("u", {"o": options})
        table.put("r", {"o:x": bytes(1000)})
        table.move_cold()
        assert len(os.listdir("cold")) > 1
        assert table.get("r") == {b"o:x": bytes(1000)}
