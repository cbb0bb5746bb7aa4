import csv
import json
import os
from functools import partial

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

import lsmkv
from lsmkv._cli.sql import _run
from lsmkv._cli.sql_output import show
from lsmkv._cli.sql_prompt import prompt

SCRIPT = """\ufeff-- a table; with a comment
CREATE TABLE t (k INTEGER PRIMARY KEY, s VARCHAR, d DOUBLE, b VARBINARY, day DATE);
UPSERT INTO t VALUES (-1, '=1;\x1b', 'nan'::DOUBLE, 'a', '2024-02-29'),
                     (2, NULL, 0.5, NULL, NULL)
"""


def test_a_script_and_each_format(run):
    assert run("sql", "db", input=SCRIPT).stderr == "2 rows changed\n"
    assert run("sql", "db", "SELECT k, s, b FROM t;").stdout.splitlines() == [
        "k   s        b",
        "--  -------  ----",
        "-1  =1;\\x1b  b'a'",
        "2   NULL     NULL",
        "(2 rows)",
    ]
    as_text = run("sql", "db", "SELECT * FROM t", "--format", "csv")
    assert as_text.stdout.split() == ["k,s,d,b,day", "-1,'=1;\\x1B,nan,61,2024-02-29", "2,,0.5,,"]
    assert "look like formulas" in as_text.stderr
    assert (
        "=x" in run("sql", "db", "SELECT '=x'", "--format=csv", "--no-formula-guard").stdout.split()
    )
    lines = run("sql", "db", "SELECT *, 1.10 AS k FROM t", "--format", "jsonl").stdout.splitlines()
    assert list(map(json.loads, lines)) == [
        {
            "k": -1,
            "s": "=1;\x1b",
            "d": "NaN",
            "b": {"$base64": "YQ=="},
            "day": "2024-02-29",
            "k_": 1.1,
        },
        {"k": 2, "s": None, "d": 0.5, "b": None, "day": None, "k_": 1.1},
    ]


def test_a_long_table_has_every_row(run):
    run("sql", "db", input=SCRIPT)
    lines = run("sql", "db", "FROM range(2000)").stdout.splitlines()
    assert [int(line) for line in lines if line.isdigit()] == list(range(2000))
    assert lines[-1] == "(2,000 rows)"


def test_a_script_stops_at_its_first_error(run):
    failed = run("sql", "db", input=f"{SCRIPT};\nSELECT kk FROM t;\nDELETE FROM t", code=1)
    assert "starts on line 6: line 1, column 8: there is no column 'kk'" in failed.stderr
    assert "(2 rows)" in run("sql", "db", "FROM t").stdout


def test_reading_makes_no_database_and_works_beside_a_writer(run):
    run("sql", "db", "SHOW TABLES", code=1)
    assert os.listdir() == []
    with lsmkv.open("db") as db:
        db.sql("CREATE TABLE t (k INTEGER PRIMARY KEY)")
        assert '"k" INTEGER NOT NULL,\n' in run("sql", "db", "SHOW CREATE TABLE t").stdout
        assert "read-only" in run(
            "sql", "db", "DELETE FROM t", "--read-only", code=1
        ).stderr.replace("_", "-")


def test_the_prompt_goes_on_after_an_error(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(tmp_path))
    typed = "SELEC 1;\rSELECT 'a;\r' AS x,\r2 AS y;\rhelp\rexit\rSELECT 3;\r"
    with (
        lsmkv.memory() as db,
        create_pipe_input() as keys,
        create_app_session(keys, DummyOutput()),
    ):
        keys.send_text(typed)
        prompt(db, "db", lambda statements: _run(db, partial(show, format="csv"), statements))
    out, err = capsys.readouterr()
    assert 'x,y\r\n"a;\n",2' in out and "SHOW TABLES" in out and "3\r\n" not in out
    assert "did you mean 'SELECT'" in err


def test_a_script_in_another_encoding_is_refused(run):
    script = "SELECT 1;\nSELECT 'é';".encode("cp1252")
    assert "line 2 is not UTF-8" in run("sql", "db", input=script, code=1).stderr


def test_the_prompt_on_a_real_terminal_beside_a_writer(tmp_path):
    terminals = pytest.importorskip("tests.terminal")  # Windows has no pseudo-terminals
    with lsmkv.open(tmp_path / "db") as db:
        db.sql("CREATE TABLE people (id BIGINT PRIMARY KEY)")
        with terminals.Terminal(r"rows?\).*sql>", "sql", tmp_path / "db", "--read-only") as screen:
            screen.type("", until="sql>")
            screen.type("SELECT * FROM pe\t", until="people")
            assert "(0 rows)" in screen.type("\rLIMIT 5;\r")
            db.sql("UPSERT INTO people VALUES (42)")
            assert "42\n(1 row)" in screen.type(terminals.UP + "\r")
            screen.type("SELECT 6 * 7; SELECT sum(hash(range)) FROM range(1e15::BIGINT);\r", "42")
            screen.type(terminals.CTRL_C, until="Interrupted.*sql>")
            assert "(1 row)" in screen.type("SHOW TABLES;\r")
            assert screen.leave() == 0


def test_computed_values_are_written_as_other_programs_read_them(run):
    run("sql", "db", input=SCRIPT)
    query = """SELECT 0::DECIMAL(38, 9) d, 0.1::FLOAT f, sum(k) s, [1.5, NULL] l,
        {'x': 'a'::BLOB} r, INTERVAL 1 HOUR i, TIMESTAMPTZ '2024-01-02 03:04' t, NULL n FROM t"""
    assert run("sql", "db", query).stdout.splitlines()[2].startswith("0.000000000  ")
    (_, row) = csv.reader(run("sql", "db", query, "--format=csv", "--null=NA").stdout.split())
    assert row == [
        *("0.000000000", "0.1", "1", "[1.5,null]", '{"x":{"$base64":"YQ=="}}'),
        *("1:00:00", "2024-01-02T03:04:00Z", "NA"),
    ]
    values = json.loads(run("sql", "db", query, "--format=jsonl").stdout).values()
    record = {"x": {"$base64": "YQ=="}}
    assert list(values) == [0, 0.1, 1, [1.5, None], record, "PT3600S", row[6], None]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_an_error_among_the_rows_is_reported(run, format):
    run("sql", "db", input=SCRIPT)
    query = (
        "SELECT if(range < 900000, range, error('late')) FROM range(900001) WHERE range % 50 = 0"
    )
    assert run("sql", "db", query, "--format", format, code=1).stderr.endswith(": late\n")
