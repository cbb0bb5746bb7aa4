"""The examples and commands, unchanged, on `hbase://`: lsmkv's own server and Apache HBase."""

import json
from pathlib import Path

import pytest

import lsmkv
from lsmkv.testing import serve
from tests.cli.test_examples import OUTPUT, run_example
from tests.cli.test_folders import files_in, make
from tests.conftest import quick
from tests.hbase import cluster


@pytest.fixture(scope="module", params=["lsmkv", pytest.param("hbase", marks=pytest.mark.hbase)])
def url(request):
    if request.param == "lsmkv":
        with serve() as server:
            yield server.url
        return
    cluster.require()
    yield cluster.URL
    with lsmkv.open(cluster.URL) as db:
        for name in db.tables():
            if name.startswith(("example_", "transfer_")):
                db.drop_table(name)


@pytest.mark.parametrize("name", quick(OUTPUT, "objects", "faces", "reports"))
def test_an_example_runs_twice(name, url, monkeypatch, capsys):
    first = run_example(name, monkeypatch, capsys, url)
    assert run_example(name, monkeypatch, capsys, url) == first


def test_files_move_in_and_out_and_one_over_the_cell_limit_is_reported(run, url):
    files = {b"empty": b"", b"\xff/large": bytes(range(256)) * 1000, b"z": b"last"}
    make("in", files | {b"huge": bytes(11 << 20)})
    assert "failed 'huge'" in run("import", url, "transfer_files", "in", code=1).stderr
    run("export", url, "transfer_files", "out")
    assert files_in("out") == files


def test_rows_move_in_and_out_and_stats_lists_their_table(run, url):
    Path("in.csv").write_text(f"id,name,b:note\n1,Ann,\n2,Bo,{'x' * (11 << 20)}\n")
    error = run("import", url, "transfer_rows", "in.csv", code=1).stderr
    assert "Error: line 3: " in error and "Stored 1 row " in error
    Path("in.csv").write_text("id,v\n1,a\n1,b\n")
    assert "Nothing was stored" in run("import", url, "transfer_no", "in.csv", code=1).stderr
    assert "transfer_no" not in run("stats", url).stdout
    run("import", url, "transfer_merged", "in.csv", "--merge-duplicates")
    merged = run("export", url, "transfer_merged", "-", "--format", "csv", "--own-header")
    assert merged.stdout.split() == ["id,v", "1,b"]
    exported = run("export", url, "transfer_rows", "-", "--format", "jsonl").stdout
    assert json.loads(exported) == {"row": "1", "a:name": "Ann", "b:note": ""}
    assert "transfer_rows" in run("stats", url).stdout
    assert "transfer_rows" in json.loads(run("stats", url, "--json").stdout)["tables"]
