"""Verdicts and Markdown, from made-up figures."""

from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from click.testing import CliRunner

import bench
from bench.__main__ import main
from bench.report import fill
from bench.results import Figure, Goal, Grid, GridGoal, Result, speed

ROOT = Path(__file__).parents[2]
FIGURES = [
    Figure("feed", "get", "lsmkv", "seconds", [4e-6, 90e-6, 3e-6]),
    Figure("feed", "get", "rocksdb", "seconds", [3e-6]),
    Figure("feed", "get", "sqlite", "seconds", [8e-6]),
    Figure("feed", "put", "lsmkv", "seconds", [2e-3]),
]


@pytest.mark.parametrize(
    ("goal", "value", "met"),
    [
        (speed("floor", "feed", "get", 2, "sqlite"), 2, True),
        (speed("floor", "feed", "get", 1, "sqlite", "rocksdb"), 0.75, False),
        (Goal("target", "feed", "put", "at most", 3, over="get"), 500, False),
        (Goal("target", "feed", "put", "at most", 1), 0.002, True),
    ],
)
def test_a_goal_is_judged_on_medians(goal, value, met):
    verdict = goal.judge(FIGURES)
    assert (verdict.value, verdict.met) == (pytest.approx(value), met)


def test_a_goal_is_not_judged_without_all_of_its_peers():
    assert speed("target", "feed", "get", 1, "sqlite", "leveldb").judge(FIGURES) is None


def test_a_grid_is_judged_by_its_worst_cell_and_by_a_mean_that_caps_wins():
    times = {"a": {"lsmkv": 1, "x": 100, "y": 50}, "b": {"lsmkv": 12, "x": 1, "y": 2}}
    figures = [Figure(s, "get", p, "seconds", [t]) for s in times for p, t in times[s].items()]
    grid = Grid("both", ["a", "b"], ["get"], ("x", "y"))
    assert GridGoal(grid, "every cell", 0.5).judge(figures).value == pytest.approx(1 / 12)
    assert GridGoal(grid, "geometric mean", 1).judge(figures).value == pytest.approx(0.5)
    assert GridGoal(grid, "geometric mean", 1).judge(figures[:-1]) is None


def result():
    times = {"lsmkv": 2e-6, "rocksdb": 1e-6, "sqlite": 8e-6}
    people = [Figure("people-mob", "get", peer, "seconds", [time]) for peer, time in times.items()]
    goals = [speed("floor", "feed", "get", 0.8, peer) for peer in ("rocksdb", "sqlite")]
    verdicts = [goal.judge(FIGURES) for goal in goals]
    return Result("floors", "2030-01-01", 1, 1, 3, {}, {}, FIGURES + people, verdicts)


def report(tmp_path, text):
    saved, page = tmp_path / "floors.json", tmp_path / "docs" / "performance.md"
    saved.write_bytes(msgspec.json.encode(result()))
    page.parent.mkdir(exist_ok=True)
    page.write_text(text, "utf-8")
    (tmp_path / "README.md").write_text(section("summary"), "utf-8")
    outcome = CliRunner().invoke(main, ["report", str(saved), "--project", str(tmp_path)])
    return outcome, page.read_text("utf-8")


def section(name, body=""):
    return f"<!-- bench: {name} -->\n{body}<!-- /bench -->\n"


def test_marked_sections_are_replaced_and_losses_are_bold():
    page = fill(
        section("summary", "stale\n") + "Prose.\n" + section("appendix", "stale\n"), [result()]
    )

    summary = """
| Operation | Table | lsmkv takes | Against RocksDB | Against SQLite |
| --- | --- | --- | --- | --- |
| `get` | attributes + MOB family, short values | 2.00 µs | **0.50** | 4.00 |

"""
    tables = """
| people | with MOB |
| --- | --- |
| get | **0.50** |
| geometric mean | **0.50** |

| feed | lsmkv | rocksdb | sqlite |
| --- | --- | --- | --- |
| get | 4.00 µs | **3.00 µs (0.75)** | 8.00 µs (2.00) |
| put | 2.00 ms |  |  |

Goals: 1 met, 1 missed, """
    missed = """
| What | Measured | Goal | Result |
| --- | --- | --- | --- |
| feed: get, against rocksdb | 0.75 | floor: at least 0.8 | **missed** |

"""
    assert page.startswith(section("summary", summary) + "Prose.\n")
    assert tables in page
    assert missed in page
    assert "stale" not in page
    assert fill(page, [result()]) == page


def test_a_run_with_no_gil_is_named_and_stays_out_of_the_summary():
    free = msgspec.structs.replace(result(), versions={"GIL": "off"})
    assert ", with no GIL\n" in fill(section("appendix"), [free])
    assert fill(section("summary"), [free]) == fill(section("summary"), [])
    assert fill(section("summary"), [result()]) != fill(section("summary"), [])


def test_one_command_rewrites_both_pages_and_the_picture(tmp_path, monkeypatch):
    drawn = []  # matplotlib is not among the tests' dependencies
    plots = SimpleNamespace(save=lambda result, grid, path: drawn.append(path))
    monkeypatch.setattr(bench, "plots", plots, raising=False)
    outcome, page = report(tmp_path, (ROOT / "docs" / "performance.md").read_text("utf-8"))

    assert outcome.exit_code == 0
    for text in page, (tmp_path / "README.md").read_text("utf-8"):
        assert "| 2.00 µs | **0.50** | 4.00 |" in text
    assert f"]({drawn[0].relative_to(tmp_path / 'docs').as_posix()})" in page


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (section("sumary"), "no section 'sumary'"),
        ("<!-- bench: summary -->\nProse.\n" + section("appendix"), "needs a <!-- /bench"),
    ],
)
def test_a_bad_mark_leaves_the_pages_alone(tmp_path, text, message):
    outcome, page = report(tmp_path, text)
    assert (outcome.exit_code, page) == (1, text)
    assert (tmp_path / "README.md").read_text("utf-8") == section("summary")
    assert message in outcome.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-s", "nan"], "--size must be a finite number"),
        (["floors", "-s", "inf"], "--size must be a finite number"),
        (["-w", "feed", "--json", f"{__file__}/result.json"], f"Error: {__file__}: "),
    ],
)
def test_a_bad_option_is_named_with_or_without_a_suite(arguments, message):
    outcome = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert outcome.exit_code != 0
    assert message in outcome.output
