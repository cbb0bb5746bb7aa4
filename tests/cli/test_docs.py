"""Runs the console examples of the pages on the command line, in order, in a real shell."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from lsmkv._cli import main
from tests.conftest import quick

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", quick(["moving-data.md", "cli.md", "sql.md"], "cli.md"))
def test_console_examples(page, tmp_path):
    blocks = re.findall(r"^```console\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.M)
    assert steps
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    for command, expected in steps:
        output = subprocess.run(
            command,
            shell=True,
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ).stdout
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(expected, output, flags), (command, output)


def test_the_reference_lists_every_command():
    listed = re.findall(r"^\| `(\w+) ", (DOCS / "cli.md").read_text(), re.M)
    assert sorted(listed) == sorted(main.list_commands(None))
