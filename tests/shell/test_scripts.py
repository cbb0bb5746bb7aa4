"""`lsmkv shell` with a script, on standard input or in a file."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import lsmkv
from lsmkv._cli import main

SCRIPT = "# Load\ncreate 't', 'f'\n\nput 't', 'r', 'f:x',\n  'é\nb', 5\nscan 't'\n"
PRINTED = """\
Created table t
Took
=> Hbase::Table - t
Took
ROW  COLUMN+CELL
 r column=f:x, timestamp=5, value=\\xC3\\xA9\\x0Ab
1 row(s)
Took
"""


@pytest.fixture
def folder(tmp_path):
    return str(tmp_path / "db")


def invoke(folder, script, *options):
    return CliRunner().invoke(main, ["shell", folder, *options], input=script)


def untimed(output):
    return re.sub(r"Took \d+\.\d{4} seconds", "Took", output)


@pytest.mark.parametrize(
    "saved",
    [
        SCRIPT.encode(),
        SCRIPT.rstrip().encode(),
        SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"),
        SCRIPT.replace("\n", "\r").encode(),
    ],
    ids=["plain", "no last newline", "windows", "carriage returns"],
)
@pytest.mark.parametrize("piped", [True, False])
def test_a_script_as_people_save_it(saved, piped, folder, tmp_path):
    (tmp_path / "script").write_bytes(saved)
    result = invoke(folder, saved, "--epoch", "-" if piped else str(tmp_path / "script"))
    assert (result.exit_code, untimed(result.stdout), result.stderr) == (0, PRINTED, "")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named(encoding, folder):
    result = invoke(folder, SCRIPT.encode(encoding))
    assert result.exit_code == 1
    assert "save the script as UTF-8" in result.stderr


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("scan 'u'", "ERROR: Unknown table u! (line 2)\n"),
        ("scna 't'", "ERROR: Unknown command scna. Did you mean scan? (line 2)\n"),
        ("scan 't', ]", "ERROR: syntax error at line 2, column 11: expected a value\n"),
    ],
)
def test_it_stops_at_the_first_error(bad, message, folder):
    result = invoke(folder, f"create 't', 'f'\n{bad}\ncreate 'later', 'f'\n")
    assert result.exit_code == 1
    assert result.stderr.startswith(message)
    with lsmkv.open(folder) as db:
        assert db.tables() == ["t"]


@pytest.mark.parametrize(("line", "status"), [("exit", 0), ("quit()", 0), ("exit 3", 3)])
def test_exit(line, status, folder):
    result = invoke(folder, f"{line}\nnonsense\n")
    assert (result.exit_code, result.output) == (status, "")


def test_read_only_works_beside_a_writer(folder):
    assert invoke(folder, "list", "--read-only").exit_code == 1
    with lsmkv.open(folder) as db:
        db.create_table("t", ["f"]).put("r", {"f:x": "v"})
        result = invoke(folder, "count 't'\ndeleteall 't', 'r'\n", "--read-only")
    assert "=> 1" in result.stdout
    assert re.search(r"read.only.*\(line 2\)", result.stderr)


def test_the_manual(tmp_path):
    page = (Path(__file__).parents[2] / "docs/shell.md").read_text(encoding="utf-8")
    (script,) = re.findall(r"```sh\n(lsmkv shell \w+ --epoch.*?)```", page, re.DOTALL)
    define = f"lsmkv() {{ '{sys.executable}' -m lsmkv \"$@\"; }}\n"
    done = subprocess.run(["sh", "-c", define + script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"COUNTER VALUE = 1" in done.stdout


@pytest.mark.parametrize(("rest", "tables"), [("<&-", []), ("script <&- >&- 2>&-", ["t"])])
def test_a_closed_standard_stream_counts_as_an_empty_one(tmp_path, rest, tables):
    (tmp_path / "script").write_text(SCRIPT)
    command = ["sh", "-c", f'"$0" -m lsmkv shell db {rest}', sys.executable]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    with lsmkv.open(tmp_path / "db") as db:
        assert db.tables() == tables
