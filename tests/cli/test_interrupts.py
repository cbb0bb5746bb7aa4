"""Ctrl-C and SIGTERM in the middle of a command."""

import os
import signal
import tempfile
from pathlib import Path

import pytest

from lsmkv._demo.narrator import Narrator
from lsmkv._transfer.report import Report
from tests.cli.conftest import rows_of, store, tables


@pytest.fixture(params=[signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def stop_after(request, monkeypatch):
    """Sends the signal when a method first returns."""

    def stop_after(owner, name):
        method = getattr(owner, name)

        def then_stop(*arguments):
            method(*arguments)
            signal.raise_signal(request.param)

        monkeypatch.setattr(owner, name, then_stop)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    yield stop_after
    signal.signal(signal.SIGINT, before)


def test_an_import_of_files_says_how_many_it_stored(run, stop_after):
    os.mkdir("in")
    Path("in/a").write_text("x")
    stop_after(Report, "done")
    assert "after storing at least 1 file;" in run("import", "db", "t", "in", code=1).stderr
    assert len(rows_of()) == 1


def test_an_import_of_rows_stores_none(run, stop_after):
    Path("in.csv").write_text("id,v\n1,x\n2, y\n3,z\n")
    stop_after(Report, "tally")
    assert "interrupted" in run("import", "db", "t", "in.csv", code=1).stderr
    assert tables() == []


def test_an_export_leaves_no_partial_file(run, stop_after):
    store({b"1": {b"a:v": b"x"}, b"2": {b"a:v": b"y"}})
    stop_after(Report, "done")
    run("export", "db", "t", "out.jsonl", code=1)
    assert os.listdir() == ["db"]


def test_the_demo_removes_its_database(run, stop_after, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    stop_after(Narrator, "chapter")
    run("demo", code=1)
    assert os.listdir() == []
