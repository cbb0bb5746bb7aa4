"""Every suite at a tiny size. The suites check their own answers; no test here looks at a time."""

import gc
import json

import pytest
from click.testing import CliRunner

from bench import suites
from bench.__main__ import main
from bench.harness import WrongAnswer
from bench.peers import ours
from bench.results import Goal
from bench.runner import run_suite
from bench.workloads import people
from tests.conftest import first

TINY = {"size": 0.001, "rounds": 1}


@pytest.fixture(autouse=True)
def thaw():
    yield
    gc.unfreeze()


def names(result, peer):
    return {figure.name for figure in result.figures if figure.peer == peer}


def test_the_command_prints_and_saves_every_figure_and_verdict(tmp_path):
    path = tmp_path / "results" / "floors.json"
    arguments = ["floors", "-w", "feed", "-w", "reports", "-p", "sqlite", "-s", "0.001", "-r", "2"]
    outcome = CliRunner().invoke(main, [*arguments, "--json", str(path)], catch_exceptions=False)

    result = json.loads(path.read_text())
    assert (result["suite"], result["size"], result["rounds"]) == ("floors", 0.001, 2)
    assert {"processor", "cores", "memory", "file system"} <= set(result["machine"])
    assert {"lsmkv", "SQLite"} <= set(result["versions"])
    figures = {(f["workload"], f["name"], f["peer"]): f for f in result["figures"]}
    for peer in ("lsmkv", "sqlite"):
        assert len(figures["feed", "newest 20, small cache", peer]["samples"]) == 2
        assert 50 < figures["feed", "disk per row", peer]["samples"][0] < 1000
        assert 180_000 < figures["reports", "disk per report", peer]["samples"][0] < 250_000
        assert figures["reports", "written per byte", peer]["samples"][0] >= 1
    assert [verdict["what"] for verdict in result["verdicts"]] == [
        "put, against sqlite",
        "newest report, against sqlite",
        "written per byte",
    ]
    assert "newest report, against sqlite" in outcome.stdout
    assert outcome.exit_code == (0 if all(v["met"] for v in result["verdicts"]) else 1)


@pytest.mark.parametrize(
    ("suite", "workload", "peers", "only", "some_rows"),
    first(
        2,
        [
            (
                "floors",
                "faces",
                ["sqlite-cells"],
                ["*face*"],
                {"1,000 faces", "add a face to 10,019"},
            ),
            ("floors", "objects", ["sqlite-files"], [], {"select", "select, small cache"}),
            ("floors", "people-mix", ["sqlite"], [], set(people.OPERATIONS)),
            ("floors", "images", ["sqlite"], [], {"load", "random pass"}),
            ("ycsb", "ycsb", ["sqlite", "sqlite-cells"], [], set("ABCDEF")),
            ("sustained", "feed", ["sqlite"], [], {"newest 20, p99.9", "push a post, worst"}),
            ("sustained", "threads", ["sqlite"], [], {"get, two threads", "newest 20, one thread"}),
            ("growth", "queue", ["sqlite"], [], {"backlog of 200", "backlog of 200,000, indexed"}),
            ("growth", "wide-rows", [], [], {"10 by range, 10x", "newest version, 1x"}),
            ("growth", "open_value", [], [], {"64 KB of 10 MB"}),
            ("growth", "delete_range", [], [], {"10 rows"}),
            ("growth", "compaction", [], [], {"major compaction, per row"}),
            ("growth", "bulk_load", [], [], {"load", "written per byte"}),
            (
                "sizes",
                "10KB",
                ["lsmkv-mob", "sqlite-files"],
                [],
                {"overwrite", "disk per live byte"},
            ),
            ("scale", "feed", [], [], {"get, 10x", "open, 1x", "recover, 10x", "peak memory, 10x"}),
            ("index", "scans", ["sqlite"], [], {"one column", "two columns"}),
            ("index", "puts", [], [], {"put", "put, two columns"}),
            ("sql", "flights", ["sqlite", "duckdb"], [], {"load", "GROUP BY", "to_pandas"}),
            ("sql", "objects", ["sqlite", "duckdb"], [], {"object query"}),
            ("import", "people", [], [], {"csv", "jsonl"}),
            ("sharing", "puts", ["sqlite"], [], {"put"}),
            ("sharing", "gets", [], [], {"get"}),
            ("sharing", "takeover", [], [], {"takeover", "replay"}),
            ("sharing", "asyncio", [], [], {"async scan", "longest hold, compaction"}),
        ],
    ),
)
def test_a_suite_measures_every_peer(suite, workload, peers, only, some_rows, tmp_path):
    peers = ["lsmkv", *peers]
    result = run_suite(suite, workloads=[workload], peers=peers, only=only, folder=tmp_path, **TINY)

    for peer in peers:
        assert some_rows <= names(result, peer)
    for goal in suites.load(suite).goals:
        if isinstance(goal, Goal) and goal.workload == workload:
            assert {goal.name, goal.over or goal.name} <= names(result, "lsmkv")
    assert list(tmp_path.iterdir()) == []


def test_only_the_chosen_rows_are_measured():
    result = run_suite("floors", workloads=["feed"], peers=["lsmkv"], only=["get*"], **TINY)
    assert names(result, "lsmkv") == {"get", "get, small cache"}


@pytest.mark.parametrize(("suite", "only"), [("floors", ["newest 20"]), ("sustained", [])])
def test_a_wrong_answer_ends_the_run(suite, only, monkeypatch):
    pages = ours.Lsmkv.pages
    monkeypatch.setattr(
        ours.Lsmkv, "pages", lambda *args, **kw: [page[:-1] for page in pages(*args, **kw)]
    )
    with pytest.raises(WrongAnswer, match="lsmkv, newest 20"):
        run_suite(suite, workloads=["feed"], peers=["lsmkv"], only=only, **TINY)


@pytest.mark.hbase
def test_hbase_gives_the_same_answers():
    result = run_suite("hbase", **TINY)
    assert len(result.verdicts) == len(suites.load("hbase").goals)
