"""The shell at a keyboard: prompt_toolkit with keys piped in, and a process on a real terminal."""

from pathlib import Path

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.document import Document
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

import lsmkv
from lsmkv._shell.runner import run_script
from lsmkv._shell.terminal import Completions, run_terminal
from tests.terminal import CTRL_C, CTRL_D, UP, Terminal


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


def press(shell, keys):
    with create_pipe_input() as pipe, create_app_session(pipe, DummyOutput()):
        pipe.send_text(keys + CTRL_D)
        run_terminal(shell)


def test_enter_continues_an_unfinished_statement(shell, db):
    press(shell, "create 't',\r{NAME => 'f',\rVERSIONS => 2\r}\rput 't', 'r', 'f:x', 'a\r b'\r")
    assert db.table("t").families()["f"].versions == 2
    assert db.table("t").get("r") == {b"f:x": b"a\n b"}


def test_ctrl_c_drops_the_statement_and_errors_do_not_end_the_shell(shell, db, screen):
    press(shell, f"create 'dropped',\r'f'{CTRL_C}scan 'u'\rscan )\rcreate 't', 'f'\r")
    assert db.tables() == ["t"]
    assert "\nERROR: Unknown table u!\n\nFor usage try 'help \"scan\"'\n\n" in screen.getvalue()
    assert "column 6" in screen.getvalue()


def test_a_paste_with_prompts_and_output_runs_its_commands(shell, db):
    pasted = "hbase:1:0> create 't', 'f'\r\n0 row(s)\r\n\r\nhbase:2:0> put 't', 'r', 'f:x', 'v'\r\n"
    press(shell, f"\x1b[200~{pasted}\x1b[201~\r")
    assert db.table("t").get("r") == {b"f:x": b"v"}


def test_a_question_waits_for_its_answer(shell, db):
    db.create_table("t", ["f"])
    press(shell, f"disable_all '.*'\r{CTRL_C}disable_all '.*'\rn\r")
    assert db.is_table_enabled("t")
    press(shell, "disable_all '.*'\ry\r")
    assert not db.is_table_enabled("t")


def test_it_runs_without_a_home(shell, db, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "absent"))
    press(shell, "create 't', 'f'\r")
    assert db.tables() == ["t"]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("tru", ["truncate", "truncate_preserve"]),
        ("list; x = get_t", ["get_table"]),
        ("t.s", ["scan", "snapshot", "split"]),
        ("scan 'p", ["people'", "pets'"]),
        ('get "people", "r", "i', ["info:"]),
        ("t.put 'r', '", ["info:"]),
        ("alter 'people', NAME => '", ["info'"]),
        ("scan 'people', {\nST", ["STARTROW", "STOPROW"]),
        ("create 'x', {NAME => 'a;b', IS", ["IS_MOB"]),
        ("restore_snapshot '", ["monday'"]),
        ("list_namespace_tables 'd", ["default'"]),
        ("help 'who", ["whoami'"]),
        ("get 'missing', '", []),
    ],
)
def test_completions(typed, offered, shell, db):
    db.create_table("pets", ["f"])
    run_script(shell, ["t = create 'people', 'info'", "snapshot 'pets', 'monday'"])
    found = Completions(shell).get_completions(Document(typed), None)
    assert [completion.text for completion in found] == offered


def test_on_a_real_terminal(tmp_path):
    folder = tmp_path / "db"
    with lsmkv.open(folder) as db:
        table = db.create_table("people", ["f"])
        table.put("a" * 20, {"f:x": "hello"}, timestamp=0)
        table.put_many((f"r{n}", {"f:x": "v" * 1000}) for n in range(1000))

    with Terminal(r"Took .*lsmkv>", "shell", folder) as terminal:
        terminal.type("", until="lsmkv>")
        terminal.type("sca\t", until="scan")
        terminal.type(" 'pe\t", until="people'")
        assert (
            "ROW              COLUMN+CELL\n"
            " aaaaaaaaaaaaaaa column=f:x, timestamp=1970-01-01T00:00, val\n"
            " aaaaa           ue=hello\n"
        ) in terminal.type(", LIMIT => 1\r")

        # This scan prints more than the terminal buffers, so it is still running at the Ctrl-C.
        terminal.type("scan 'people'\r", until="value=v")
        assert "row(s)" not in terminal.type(CTRL_C, until="Interrupted.*lsmkv>")
        assert "COUNTER VALUE = 1" in terminal.type("incr 'people',\r'c', 'f:n'\r")
        assert terminal.leave() == 0

    assert (Path.home() / ".lsmkv_history").stat().st_mode & 0o777 == 0o600
    with Terminal(r"Took .*lsmkv>", "shell", folder) as terminal:
        terminal.type("", until="lsmkv>")
        terminal.type(UP, until="'f:n'")
        assert "COUNTER VALUE = 2" in terminal.type("\r")
        assert terminal.leave() == 0
