"""With a folder, the inspector follows a live writer and never gets in its way."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path

import pytest
from click.testing import CliRunner

import lsmkv
from lsmkv._cli import main
from tests.inspector.conftest import files_of


def on_disk(db, pattern="*.hfile"):
    return sorted(path.name for path in Path(db.engine.folder.path).glob(pattern))


def flushed(table, *rows):
    table.put_many((row, {"a:x": row}) for row in rows)
    table.flush()


def test_it_sees_unflushed_writes_and_writes_nothing(db, watch):
    client = watch(db)
    assert client.ask("state")["table"] is None
    db.create_table("t", ["a"]).put("row", {"a:x": "1"})
    before = on_disk(db, "*")
    frame = client.ask("state")
    assert frame["table"]["regions"][0]["stores"][0]["latest"] == [{"row": "row", "marker": False}]
    assert [r["state"] for r in frame["log"]["files"][0]["records"]] == ["unsynced"]
    client.ask("state", 204, seen=frame["version"])
    db.sync()
    frame = client.ask("state", seen=frame["version"])
    assert [r["state"] for r in frame["log"]["files"][0]["records"]] == ["synced"]
    assert "never writes" in client.act("delete", 403, row="row")["error"]
    assert client.rows() == {"row": "1"} and {*on_disk(db, "*")} <= {*before}


def test_the_timeline_tells_what_can_be_seen_from_outside(db, watch):
    table = db.create_table("t", ["a"], compaction_enabled=False)
    client, told = watch(db), []

    def news():
        entries = client.ask("state")["timeline"][::-1][len(told) :]
        told.extend(entries)
        return [entry["kind"] for entry in entries]

    for row in "abc":
        flushed(table, row)
        assert news() == ["flush"]
    table.compact()
    flushed(table, "d")
    assert news() == ["compaction", "flush"]
    assert "3 of the store's 3 files" in told[-2]["why"]
    flushed(table, "e")
    table.compact(major=True)
    assert news() == ["compaction", "summary"]
    assert "writer's log says why" in told[-2]["why"]
    assert told[-1]["title"] == "1 flush, 1 compaction"
    table.split("c")
    assert news() == ["split"]
    table.merge("", "c")
    assert news() == ["merge"]
    table.truncate()
    assert news() == ["schema"]
    db.drop_table("t")
    assert client.ask("state")["timeline"][0]["title"] == "Drop table t"


def test_a_hot_spot_is_of_recent_load_alone(db, watch, monkeypatch):
    table = db.create_table("t", ["a"], splits=["m"])
    flushed(table, *(f"a{n}" for n in range(100)))
    client = watch(db)

    def hot():
        return [region["hot"] for region in client.ask("state")["table"]["regions"]]

    assert hot() == [False, False]
    flushed(table, *(f"x{n:02}" for n in range(50)))
    assert hot() == [False, True]
    table.split("x25")
    flushed(table, "y1", "y2")
    assert hot() == [False, False, True]
    seen = client.ask("state")["version"]
    monkeypatch.setattr("lsmkv._inspector.watcher._RECENT", 0)
    assert client.ask("state", seen=seen) and hot() == [False, False, False]


def test_old_files_go_once_the_page_has_moved_on(db, watch):
    table = db.create_table("t", ["a"])
    flushed(table, "a")
    client, (old,) = watch(db), on_disk(db)
    client.ask(f"files/{old}")
    client.ask("get", row="a")
    client.ask(f"files/{old}", 400, part=5, block=0)
    table.compact(major=True)
    assert old in on_disk(db)
    assert "a compaction may have replaced it" in client.ask(f"files/{old}", 400)["error"]
    db.sync()
    assert old not in on_disk(db)


def test_old_files_go_when_no_page_is_looking(db, watch):
    table = db.create_table("t", ["a"])
    flushed(table, "a")
    client, (old,) = watch(db, patience=0.05), on_disk(db)
    table.compact(major=True)
    while old in on_disk(db):
        time.sleep(0.02)
        db.sync()
    assert [file["name"] for file in files_of(client.ask("state"))] == on_disk(db)
    assert client.ask("state")["timeline"][0]["kind"] == "compaction"


def test_a_thousand_files_are_all_described(crowded, watch):
    client = watch(crowded)
    assert sorted(file["name"] for file in files_of(client.ask("state"))) == on_disk(crowded)
    assert len(on_disk(crowded)) == 1000


def test_a_large_file_is_shown_one_index_part_at_a_time(db, watch):
    table = db.create_table("t", {"a": {"blocksize": 1024}})
    table.put_many((b"%05d" % n, {"a:x": bytes(500)}) for n in range(1000))
    table.put("wide", {f"a:{n:04}": bytes(100) for n in range(1000)})
    table.flush()
    client, (name,) = watch(db), on_disk(db)
    inside = client.ask(f"files/{name}", row="00700")
    assert 0 < inside["part"] < inside["parts"]
    assert "00700" in [cell["row"] for cell in inside["cells"]]
    last = client.ask(f"files/{name}", row="zzz")
    assert last["more"] and last["cells"][-1]["row"] == "wide"
    parts = [client.ask(f"files/{name}", part=at, block=0) for at in range(last["parts"])]
    sizes = [block["size"] + block["segmentsSize"] for part in parts for block in part["blocks"]]
    sizes += [part["partSize"] for part in parts]
    assert (
        sum(sizes) + sum(last[f"{p}Size"] for p in ("header", "summary", "footer")) == last["size"]
    )


def test_a_folder_that_is_made_anew_is_followed(tmp_path, watch):
    client = None
    for row in "abc":
        with lsmkv.open(tmp_path / "db", background=False) as db:
            flushed(db.create_table("t", ["a"]), row)
            client = client or watch(db)
            assert client.rows() == {row: row} and client.ask("state")["timeline"] == []
        shutil.rmtree(tmp_path / "db")
        if row == "b":
            assert "no lsmkv database" in client.ask("state", 400)["error"]


def test_a_filter_takes_bytes_as_the_page_shows_them(db, watch):
    flushed(db.create_table("t", ["a"]), b"\xff1", b"\xffx", b"2")
    client = watch(db)
    read = client.ask("scan", filter=r"PrefixFilter('\xFF') AND RowFilter(=, 'regexstring:\d')")
    assert [cell["row"] for cell in read["answer"]] == [r"\xFF1"]


def test_a_damaged_file_is_named_and_the_rest_still_shows(db, watch):
    flushed(db.create_table("t", ["a"]), "a")
    (name,) = on_disk(db)
    with open(os.path.join(db.engine.folder.path, name), "r+b") as file:
        file.seek(35)
        file.write(b"\xff\xff")
    client = watch(db)
    assert f"{name} is damaged at byte 28" in client.ask(f"files/{name}", 400)["error"]
    assert len(files_of(client.ask("state"))) == 1


def test_a_damaged_mob_value_is_named_beside_the_intact_ones(db, watch):
    flushed(db.create_table("t", {"a": {"is_mob": True, "mob_threshold": 1}}), "first", "second")
    (path,) = Path(db.engine.folder.path).glob("*.mob")
    path.write_bytes(path.read_bytes().replace(b"first", b"worst"))
    inside = watch(db).ask(f"files/{path.name}")
    assert [value["starts_with"] for value in inside["values"]] == ["second"]
    assert f"{path.name} is damaged" in inside["problem"]


def test_indexes_show_beside_their_table(db, watch):
    table = db.create_table("t", ["a"])
    flushed(table, *(f"row{n}" for n in range(500)))
    user_bytes = db.stats()["user_bytes"]
    table.create_index("by_x", ["a:x"])
    stats, client = db.stats(), watch(db)
    assert (list(stats["tables"]), stats["user_bytes"]) == (["t"], user_bytes)
    assert stats["store_files"] == len(on_disk(db)) > stats["tables"]["t"]["store_files"]
    frame = client.ask("state")
    assert frame["table"]["stats"]["indexes"]["by_x"]["entries"] == 500
    assert frame["tables"] == ["t", "t#by_x"] and files_of(client.ask("state", table="t#by_x"))
    read = client.ask("scan", filter="SingleColumnValueFilter('a','x',=,'binary:row7',true,true)")
    assert (read["index"], [cell["row"] for cell in read["answer"]]) == ("by_x", ["row7"])
    text = CliRunner().invoke(main, ["stats", db.engine.folder.path]).stdout
    assert re.search(r"by_x +a:x +500", text)


def test_cold_files_are_shown_without_fetching_them(db, watch, tmp_path):
    options = {"is_mob": True, "mob_threshold": 10, "cold_storage": f"file://{tmp_path}/cold"}
    table = db.create_table("t", {"o": options})
    table.put("a", {"o:x": bytes(5000)})
    table.flush()
    client = watch(db)
    table.move_cold()
    frame = client.ask("state")
    (mob,) = frame["table"]["mobs"]
    assert mob["cold"].startswith("file://") and frame["timeline"][0]["kind"] == "cold_move"
    assert client.ask(f"files/{mob['name']}")["cold"] == mob["cold"]
    stats = client.source.observer().db.stats()
    assert (stats["cold_files"], stats["cold_size"], stats["cold_reads"]) == (1, mob["size"], 0)
    text = CliRunner().invoke(main, ["stats", db.engine.folder.path]).stdout
    assert "Cold storage holds 1 of the MOB files" in text


@pytest.mark.parametrize("with_folder", [False, True])
def test_the_command_serves_on_loopback_until_ctrl_c(db, with_folder):
    db.create_table("mine", ["a"])
    folder = [db.engine.folder.path] * with_folder
    command = [sys.executable, "-m", "lsmkv", "ui", *folder, "--port", "0"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as in a terminal
    ) as process:
        try:
            port = re.search(r"http://127\.0\.0\.1:(\d+)/", process.stdout.readline())[1]
            connection = HTTPConnection("127.0.0.1", int(port))
            connection.request("GET", "/api/state")
            body = connection.getresponse().read()
            connection.close()
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == ("", 0)
    assert (b'"mine"' if with_folder else b'"people"') in body


def test_the_commands_errors_are_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, cause in [
            ([str(tmp_path / "none")], "no lsmkv database"),
            (["hbase://localhost:1"], "must be a folder"),
            (["--port", str(taken.getsockname()[1])], "cannot listen on port"),
        ]:
            result = CliRunner().invoke(main, ["ui", *arguments], catch_exceptions=False)
            assert result.exit_code == 1 and cause in result.stderr
            assert result.stderr.count("\n") == 1
    assert not (tmp_path / "none").exists()
