"""The examples of docs/server.md that need more than an interpreter."""

import re
from pathlib import Path

from lsmkv._cli.serve import announce, command

PAGE = (Path(__file__).parents[2] / "docs" / "server.md").read_text()


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_command_prints_what_the_page_shows(capsys):
    typed, shown = block("console").split("\n", 1)
    options = command.make_context("serve", typed.split()[3:]).params
    announce(*map(options.get, ("db", "host", "port", "thrift2_port", "max_cell_size")))
    assert capsys.readouterr().out == shown


def test_the_sample_test_passes(lsmkv_server):
    names = {}
    exec(block("python"), names)
    names["test_visits_are_counted"](lsmkv_server)
    assert lsmkv_server.db.tables() == ["pages"]
