import os
import signal
import subprocess
import sys
from random import Random

import pytest

import lsmkv
from lsmkv import SqlError
from lsmkv._sql import duck
from lsmkv._sql.dialect import MAX_DEPTH, MAX_LENGTH
from tests.sql.conftest import column


@pytest.fixture
def t(db):
    db.sql("CREATE TABLE things (k VARCHAR PRIMARY KEY, a.size INTEGER)")
    db.sql("UPSERT INTO things VALUES ('x', 1)")
    db.create_table("raw", ["a"])
    return db


def state(db):
    return {
        name: (db.table(name)._attributes(), list(db.table(name).scan())) for name in db.tables()
    }


KEY = "(k INTEGER PRIMARY KEY"


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (" ; -- nothing", "is empty"),
        ("SELEC 1", "line 1, column 1: .*did you mean 'SELECT'"),
        ("SELECT k\nFROM things WHERE WHERE", "line 2, column 19: syntax error near 'WHERE'"),
        ("SELECT (1", "syntax error near '1': expecting \\)"),
        ("SELECT 1)", "column 9: .*closes nothing"),
        ("SELECT 'a", "never closed"),
        ("SELECT 1; DELETE FROM things", "one statement at a time"),
        ("SELECT ?", "takes 1 parameter, not 0"),
        ("SELECT $1", "write each parameter as \\?"),
        ("SELECT :name", "write each parameter as \\?"),
        ("SELECT 'a\0'", "pass it as a parameter"),
        ("SELECT * FROM thing", "column 15: there is no table 'thing'; did you mean 'things'"),
        ("SELECT * FROM raw", "CREATE VIEW"),
        ("SELECT k, sise FROM things", "column 11: there is no column 'sise'; did you mean 'size'"),
        ("DELETE FROM things WHERE things.sise = 1", "column 33: .*did you mean 'size'"),
        ("SELECT lenth(k) FROM things", 'column 8: .*\n.*"length"'),
        ("SELECT k FROM things WHERE size = 'big'", "convert string 'big'"),
        ("SELECT k FROM things LIMIT -1", "negative"),
        ("SELECT /*+ INDEX(things i) */ k FROM things", "no index 'i'"),
        ("BEGIN", "commits itself"),
        ("WITH x AS (SELECT 1) DELETE FROM things", "only a query"),
        ("UPSERT INTO things VALUES ('y')", "1 value for 2 columns"),
        ("UPSERT INTO things SELECT 'y'", "1 value for 2 columns"),
        ("UPSERT INTO things (size) VALUES (1)", "key column 'k' needs a value"),
        ("UPSERT INTO things (k, sise) VALUES ('y', 1)", "did you mean 'size'"),
        ("UPSERT INTO things (k, k) VALUES ('y', 'y')", "named twice"),
        ("UPSERT INTO things VALUES ('y', 1), (NULL, 1)", "row 2, .*key cannot be NULL"),
        ("UPSERT INTO things VALUES ('', 1)", "cannot hold an empty value"),
        ("UPSERT INTO things VALUES ('a' || chr(0), 1)", "NUL character"),
        ("UPSERT INTO things SELECT 'a' || chr(0), 1", "NUL character"),
        ("UPSERT INTO things SELECT repeat('a', 40000), 1", "over the limit of 32,767"),
        ("UPSERT INTO things VALUES ('y', unnest([1, 2]))", "must give one value"),
        ("INSERT OR REPLACE INTO things VALUES ('x', 2)", "column 8: .*UPSERT updates"),
        ("INSERT INTO things VALUES ('x', 2) ON CONFLICT DO NOTHING", "UPSERT updates"),
        ("UPDATE things SET size = unnest([1, 2])", "must give one value"),
        ("UPDATE things SET size = 2 FROM things t", "column 28: .*put a subquery"),
        ("DELETE FROM things USING things t", "put a subquery"),
        ("UPDATE things SET k = 'y'", "is in the key"),
        ("UPDATE things SET size = 2 WHER k = 'y'", "syntax error"),
        ("DELETE FROM things WHER k = 'y'", "expected WHERE"),
        ("DELETE FROM things WHERE", "syntax error"),
        ("CREATE TABLE n (k INTEGER)", "needs a PRIMARY KEY"),
        ("CREATE TABLE n (k INTEGRE PRIMARY KEY)", "column 19: .*did you mean 'integer'"),
        (f"CREATE TABLE n {KEY}, K DATE)", "two columns named 'K'"),
        (f"CREATE TABLE n {KEY}, j DATE PRIMARY KEY)", "one key"),
        (f"CREATE TABLE n {KEY}, v INTEGER DEFAULT 1)", "no DEFAULT"),
        (f"CREATE TABLE n {KEY}, v VARCHAR ARRAY)", "an array holds"),
        (f"CREATE TABLE n {KEY}, _0 DATE)", "reserved"),
        (f"CREATE TABLE n {KEY}) VERSION=2", "did you mean 'VERSIONS'"),
        (f"CREATE TABLE n {KEY}) VERSIONS=0", "at least 1"),
        (f"CREATE TABLE n {KEY}) o.IS_MOB=true", "no column is in family 'o'"),
        (f"CREATE TABLE n {KEY}) SALT_BUCKETS=257", "at most 256"),
        (f"CREATE TABLE n {KEY}) SALT_BUCKETS=2 SPLIT ON (1)", "no SPLIT ON"),
        ("CREATE TABLE n (k VARBINARY, j DATE, PRIMARY KEY (k, j))", "only last in a key"),
        (f'CREATE TABLE "a/b" {KEY})', "illegal table name"),
        (f"CREATE TABLE THINGS {KEY})", "already exists"),
        (f"CREATE TABLE raw {KEY})", "CREATE VIEW gives it types"),
        (f"CREATE VIEW raw {KEY}, b.v DATE)", "no family 'b'"),
        ("CREATE INDEX i ON things (sise)", "did you mean 'size'"),
        ("ALTER TABLE things ADD b.size DATE", "two columns"),
        ("ALTER TABLE things DROP COLUMN k", "in the key"),
        ("DROP INDEX i", "no index 'i'"),
        ("DROP TABLE raw", "only bytes"),
        pytest.param("SELECT 1" + " " * MAX_LENGTH, "over the limit of 1,048,576", id="long"),
        pytest.param("SELECT " + "(" * 9999 + "1" + ")" * 9999, "limit of 30 deep", id="brackets"),
        pytest.param("SELECT " + "NOT " * 2000 + "true", "too deep", id="deep"),
    ],
)
def test_a_bad_statement_names_its_cause_and_changes_nothing(t, statement, cause):
    before = state(t)
    with pytest.raises(SqlError, match=cause):
        list(t.sql(statement))
    assert state(t) == before


def test_statements_at_the_limits_run(t):
    assert column(
        t, "SELECT " + "abs(" * MAX_DEPTH + "size" + ")" * MAX_DEPTH + " FROM things"
    ) == [1]
    assert column(
        t, f"SELECT k FROM things WHERE {' OR '.join(['size = ?'] * 1200)}", range(1200)
    ) == ["x"]


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ("x", "not str"),
        ({"k": 1}, "not dict"),
        ([object()], "parameter 1 is of type object"),
        (["\ud800"], "surrogate"),
    ],
)
def test_bad_parameters(t, parameters, cause):
    for statement in "SELECT k FROM things WHERE k = ?", "UPSERT INTO things VALUES (?, 1)":
        with pytest.raises(SqlError, match=cause):
            t.sql(statement, parameters)


def test_mangled_statements_raise_only_sql_errors(t):
    random = Random(0)
    statements = [
        "SELECT a . size , count ( * ) FROM things x WHERE k IN ( 'x' , 'y' ) GROUP BY 1 "
        "ORDER BY 2 DESC LIMIT 1",
        "SELECT * FROM things WHERE ( k , size ) > ( 'a' , - 1 ) AND size BETWEEN 1 AND "
        "2 ORDER BY k LIMIT 1",
        "EXPLAIN UPDATE things SET size = size + 1 WHERE NOT k LIKE 'x%'",
        "UPSERT INTO things ( k , size ) VALUES ( 'y' , - 2 ) , ( 'z' , NULL )",
        "CREATE TABLE n ( k DECIMAL ( 3 , 1 ) NOT NULL , a . v FLOAT [ 2 ] , PRIMARY KEY "
        "( k DESC ) ) a . TTL = 5 SPLIT ON ( 1 )",
        "ALTER TABLE things ADD b . v DATE b . VERSIONS = 2",
    ]
    refused = 0
    for _ in range(int(os.environ.get("LSMKV_MANGLED", 200))):
        words = random.choice(statements).split()
        for _ in range(random.randint(1, 2)):
            at = random.randrange(len(words))
            words[at : at + random.randint(0, 2)] = random.sample(words, random.randint(0, 1))
        try:
            list(t.sql(" ".join(words[: random.choice([None, None, at + 1])])))
        except SqlError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("rows", [1, 100])
@pytest.mark.parametrize(
    "what", ["size FROM things", "sum(size) FROM things", "k FROM things WHERE size > 0"]
)
def test_a_cell_that_does_not_fit_is_an_error(t, rows, what):
    t.sql("UPSERT INTO things SELECT 'r' || range, 1 FROM range(?)", [rows])
    t.table("things").put("r0", {"a:size": b"\xff\xff\xff"})
    result = None
    with pytest.raises(SqlError, match=r"row b?'r0', column 'size'.* no INTEGER: it has 3 bytes"):
        list(result := t.sql(f"SELECT {what}"))
    if result is not None:  # and the rest is not passed off as the whole
        with pytest.raises(lsmkv.ClosedError, match="ended by"):
            result.to_arrow()


@pytest.mark.parametrize("rows", [1, 100])
@pytest.mark.parametrize(
    "key", [b"a", b"a\0\0\0\0", b"a\0\0\0\0\0\0", b"\0\0\0\0\0", b"\xff\0\0\0\0\0"]
)
def test_a_key_that_does_not_fit_is_an_error(t, rows, key):
    t.table("raw").put_many(
        (k, {"a:x": "1"}) for k in [key, *(b"k%d\0four" % n for n in range(rows))]
    )
    t.sql("CREATE VIEW raw (s VARCHAR, n INTEGER, PRIMARY KEY (s, n))")
    with pytest.raises(SqlError, match=r"the key is not \(s VARCHAR, n INTEGER\)"):
        list(t.sql("SELECT * FROM raw"))


def test_parameters_and_names_stay_data(db):
    name = "x\"; DROP TABLE t; -- $p0 ? '"
    quoted = '"' + name.replace('"', '""') + '"'
    db.sql(f"CREATE TABLE t (k VARCHAR PRIMARY KEY, o.{quoted} VARCHAR) IS_MOB=true")
    db.sql("UPSERT INTO t VALUES (?, ?)", [name, name])
    db.sql(f"UPDATE t SET {quoted} = {quoted} || '?' WHERE lower(k) = lower(?)", [name])
    result = db.sql("SELECT * FROM (SELECT * FROM t) WHERE k = ?", [name])
    assert (result.columns, list(result)) == (["k", name], [(name, name + "?")])


OUTSIDE = [
    "SELECT * FROM read_text('{file}')",
    "SELECT * FROM '{file}'",
    "SELECT * FROM glob('{folder}/*')",
    "SELECT (SELECT count(*) FROM range(1), LATERAL read_csv('{file}'))",
    "SELECT * FROM query('SELECT * FROM read_text(''{file}'')')",
    "SELECT getenv('HOME')",
    "COPY (SELECT 1) TO '{folder}/new.csv'",
    "ATTACH '{folder}/new.db'",
    "LOAD '{file}'",
    "SET enable_external_access = true",
]


@pytest.mark.parametrize("statement", OUTSIDE)
def test_a_statement_reaches_nothing_outside(t, tmp_path, statement):
    """Neither through `sql`, nor if it got past the parser, nor if it got as far as DuckDB."""
    (tmp_path / "secret.csv").write_text("a\n1\n")
    statement = statement.format(file=tmp_path / "secret.csv", folder=tmp_path)
    with pytest.raises(SqlError):
        list(t.sql(statement))
    with pytest.raises(SqlError):
        duck.scalar(statement, ())
    session = duck.Session()
    with pytest.raises(session._duckdb.Error):
        session._connection.execute(statement).fetchall()
    assert os.listdir(tmp_path) == ["secret.csv"]


def test_duckdb_loads_nothing_and_sees_no_python_variable():
    wanted = [
        "autoinstall_known_extensions",
        "autoload_known_extensions",
        "enable_external_access",
        "python_enable_replacements",
    ]
    assert [duck.scalar("SELECT current_setting($p0)", [name])[0] for name in wanted] == [False] * 4


_INTERRUPTED = """
import os, signal, sys, threading, lsmkv
assert not {"duckdb", "numpy", "pyarrow", "sqlglot"} & set(sys.modules)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
db = lsmkv.memory()
db.sql("CREATE TABLE t (k BIGINT PRIMARY KEY)")
db.sql("UPSERT INTO t SELECT * FROM range(3)")
endless = "SELECT sum(hash(k + range)) % 9 FROM t, range(1000000000000)"
late = f"SELECT * FROM range(400000) UNION ALL {endless}"
for statement in endless, late, f"UPSERT INTO t {endless}":
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        list(db.sql(statement))
    except KeyboardInterrupt:
        print("stopped")
db.sql("UPSERT INTO t VALUES (3)")
print(*db.sql("SELECT count(*) FROM t"))
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="a signal to oneself needs POSIX")
def test_ctrl_c_stops_a_query():
    ran = subprocess.run(
        [sys.executable, "-c", _INTERRUPTED], capture_output=True, text=True, timeout=120
    )
    assert ran.stdout.split() == ["stopped"] * 3 + ["(4,)"], ran.stderr
