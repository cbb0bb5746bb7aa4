"""The examples of docs/hbase.md run."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.hbase import cluster

PAGE = (Path(__file__).parents[2] / "docs" / "hbase.md").read_text()


def blocks(language, url, table):
    page = re.sub(r"docs_\w+", table, PAGE.replace(cluster.URL, url))
    found = re.findall(rf"^```{language}\n(.*?)^```", page, re.M | re.S)
    assert found
    return "".join(found)


def test_the_python_example(url, name):
    exec(blocks("python", url, name), {})


def test_the_console_example(url, name, tmp_path):
    steps = re.split(r"^\$ (.*)\n", blocks("console", url, name), flags=re.M)
    done = subprocess.run(
        ["sh", "-ec", "\n".join(steps[1::2])],
        cwd=tmp_path,
        env=os.environ | {"PATH": os.pathsep.join([os.path.dirname(sys.executable), os.defpath])},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    expected = "".join(steps[::2])
    assert doctest.OutputChecker().check_output(expected, done.stdout, doctest.ELLIPSIS), (
        done.stdout
    )
