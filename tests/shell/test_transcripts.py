"""Each transcript is commands after `lsmkv>` (continued after `lsmkv*`), and what they print.

`...` stands for any text. Blank lines, the `Took` line and the pointer to help are not compared.
Those in transcripts/both run on hbase:// too; those in transcripts/folder need more than Thrift.
"""

import io
import re
from pathlib import Path

import pytest

import lsmkv
from lsmkv._shell.output import Printer
from lsmkv._shell.runner import run_typed
from lsmkv._shell.session import Session
from lsmkv.testing import serve

HERE = Path(__file__).parent
BOTH = sorted(HERE.glob("transcripts/both/*.txt"))
FOLDER = sorted(HERE.glob("transcripts/folder/*.txt"))
STEP = re.compile(r"^lsmkv> (.*(?:\nlsmkv\* .*)*)\n((?:(?!lsmkv> |# ).*\n)*)", re.MULTILINE)


def essence(output):
    lines = (line.rstrip() for line in output.splitlines())
    return "\n".join(line for line in lines if line and not line.startswith(("Took ", "For usage")))


def play(transcript, db, target):
    screen = io.StringIO()
    shell = Session(db, target, Printer(screen))
    steps = STEP.findall(transcript)
    assert len(steps) == len(re.findall("^lsmkv> ", transcript, re.MULTILINE)) > 0
    for source, expected in steps:
        screen.seek(0)
        screen.truncate()
        run_typed(shell, source.replace("\nlsmkv* ", "\n"), ask=lambda: None)
        printed = essence(screen.getvalue())
        pattern = ".*".join(map(re.escape, essence(expected).split("...")))
        if not re.fullmatch(pattern, printed):
            assert printed == essence(expected), source


@pytest.mark.parametrize("path", BOTH + FOLDER, ids=lambda path: path.stem)
def test_on_a_folder(path, db):
    play(path.read_text(encoding="utf-8"), db, "folder")


@pytest.mark.parametrize("path", BOTH, ids=lambda path: path.stem)
def test_through_the_thrift_server(path):
    with serve() as server, lsmkv.open(server.url) as db:
        play(path.read_text(encoding="utf-8"), db, server.url)


@pytest.mark.hbase
@pytest.mark.parametrize("path", BOTH, ids=lambda path: path.stem)
def test_on_hbase(path):
    from tests.hbase import cluster

    cluster.require()
    transcript = path.read_text(encoding="utf-8")
    with lsmkv.open(cluster.URL) as db:
        before = {*db.tables(), *db.namespaces()}
        try:
            play(transcript, db, cluster.URL)
        finally:
            for names, drop in ((db.tables, db.drop_table), (db.namespaces, db.drop_namespace)):
                for name in set(names()) - before:
                    if f"'{name}'" in transcript:
                        drop(name)


def test_the_manual(db):
    page = (HERE.parents[1] / "docs/shell.md").read_text(encoding="utf-8")
    play("".join(re.findall(r"```text\n(lsmkv> .*?)```", page, re.DOTALL)), db, "folder")
