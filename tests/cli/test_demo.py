import os
import re
from pathlib import Path

import pytest

import lsmkv
from lsmkv._cli import demo
from lsmkv._demo import workloads
from lsmkv._errors import import_extra
from tests.cli.conftest import store
from tests.cli.test_folders import files_in


@pytest.mark.long
def test_the_demo_shows_what_its_database_holds(run):
    output = run("demo", "db").stdout
    for label in "flush", "compaction", "split", "MOB", "compression":
        assert re.search(rf"^ *{label}  [1-9]", output, re.M)
    assert "SELECT object FROM objects WHERE s1 = ? AND s2 > ? AND s3 < ?" in output
    assert "All 6 answers are right" in output
    load = [int(n.replace(",", "")) for n in re.findall(r"\N{BLACK SQUARE} +([\d,]+)", output)]
    with lsmkv.open("db", read_only=True) as db:
        feed = db.table("feed")
        assert sorted(load) == sorted(feed.count(r.start, r.stop) for r in feed.regions())
        assert len(load) == 16
        assert f"1 has become {len(db.table('faces').regions())}," in output


def test_without_a_folder_the_demo_leaves_nothing(run, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(demo, "WORKLOADS", [workloads.reports])
    assert "user1's newest report" in run("demo").stdout
    assert os.listdir() == []


def test_without_the_extra_the_demo_scans_bytes(run, monkeypatch):
    monkeypatch.setattr(lsmkv.Database, "sql", lambda *_: import_extra("no_such_module", "sql"))
    monkeypatch.setattr(demo, "WORKLOADS", [workloads.objects])
    output = run("demo", "db").stdout
    assert "objects.scan(" in output and "[sql]" in output and "lsmkv sql" not in output


def test_a_wrong_answer_fails_the_demo(run, monkeypatch):
    monkeypatch.setattr(demo, "WORKLOADS", [workloads.reports])
    monkeypatch.setattr(lsmkv.keys, "reverse_time", lambda time: time.to_bytes(8))
    assert "wrong answer" in run("demo", "db", code=1).stderr


@pytest.mark.parametrize("target", ["db", ".", "file"])
def test_the_demo_leaves_existing_data_alone(run, target):
    store({b"r": {b"a:x": b"1"}}, "feed")
    Path("file").write_text("mine")
    before = files_in(".")
    run("demo", target, code=1)
    assert files_in(".") == before
