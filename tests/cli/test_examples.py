import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
OUTPUT = {
    "objects": r"One scan found [1-9] of 48 objects",
    "faces": r"all 1,001 faces",
    "reports": r"newest 3 of 5, among 60",
    "feed": r"pages of 20 and 20",
}


def run_example(name, monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert re.search(OUTPUT[name], output)
    return output


@pytest.mark.parametrize("name", OUTPUT)
def test_an_example_runs_twice_on_one_folder(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    first = run_example(name, monkeypatch, capsys)
    assert run_example(name, monkeypatch, capsys, str(tmp_path / "example-db")) == first
    assert [path.name for path in tmp_path.iterdir()] == ["example-db"]
