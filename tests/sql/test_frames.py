import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import lsmkv
from lsmkv import SqlError, _sql, dbapi
from tests.sql.conftest import column

ROUTES = ["SELECT * FROM t", "SELECT * FROM t ORDER BY id + 0"]


def pandas_frame():
    return pd.DataFrame(
        {
            "Text": ["é", None, ""],
            "id": [-5, 0, 7],
            "float": [1.5, np.nan, -np.inf],
            "small": np.array([0, 1, 255], np.uint8),
            "huge": np.array([0, 1, 2**64 - 1], np.uint64),
            "single": np.array([0.1, 2, 3], np.float32),
            "flag": [True, False, True],
            "masked": pd.array([2**62 + 1, None, 3], "Int64"),
            "unmasked": pd.array([1, 2, 3], "Int16"),
            "maybe": pd.array([True, None, False], "boolean"),
            "string": pd.array(["a", None, "b"], "string"),
            "arrow": pd.array([1, None, 2], "int32[pyarrow]"),
            "size": pd.Categorical(["S", None, "L"], ["S", "M", "L"], ordered=True),
            "zoned": pd.to_datetime(["2024-03-10 01:30", None, "2024-07-01 00:00"]).tz_localize(
                "America/New_York"
            ),
            "fine": pd.to_datetime([1, None, 2**62], unit="ns"),
            "lag": pd.to_timedelta([1, None, -90_000], unit="s"),
            "day": [date(2024, 2, 29), None, date(1, 1, 1)],
            "price": [Decimal("1.10"), None, Decimal("-20.25")],
            "bytes": [b"\0", None, b""],
            "vector": [np.array([1.0, 2.0]), None, np.array([])],
            "nothing": [None] * 3,
        }
    )


@pytest.mark.parametrize("key", [None, "id"])
def test_a_pandas_frame_comes_back_the_same(db, key):
    assert db.load("t", pandas_frame(), key=key) == 3
    for statement in ROUTES:
        pd.testing.assert_frame_equal(db.sql(statement).to_pandas(), pandas_frame())
    assert list(db.sql(ROUTES[0])) == list(db.sql(ROUTES[1]))
    assert column(db, "SELECT id FROM t WHERE float IS NULL") == [0]
    assert column(db, "SELECT id FROM t WHERE fine <= ? AND id + 0 < 0", [pd.Timestamp(1)]) == [-5]


def test_a_polars_frame_comes_back_the_same(db):
    frame = pl.DataFrame(
        {
            "id": pl.Series([1, 2], dtype=pl.UInt32),
            "text": ["a", None],
            "nan": [float("nan"), None],
            "kind": pl.Series(["b", None], dtype=pl.Enum(["c", "b"])),
            "tag": pl.Series(["x", "y"], dtype=pl.Categorical),
            "at": pl.Series([datetime(2024, 1, 1), None]).dt.replace_time_zone("Asia/Tokyo"),
            "clock": [time(1, 2, 3), None],
            "lag": [timedelta(days=400, microseconds=1), None],
            "list": [[1, 2], None],
            "array": pl.Series([None, [1, 2]], dtype=pl.Array(pl.Float32, 2)),
        }
    )
    db.load("t", frame, key=["id"])
    for statement in ROUTES:
        assert_frame_equal(pl.DataFrame(db.sql(statement)), frame)


def test_an_arrow_table_comes_back_the_same(db):
    table = pa.table(
        {
            "id": pa.array([1, 2], pa.int8()),
            "o:large": pa.array([b"x" * 20, None], pa.large_binary()),
            "fixed": pa.array([b"ab", None], pa.binary(2)),
            "half": pa.array(np.array([1.5, 2], np.float16)),
            "seconds": pa.array([-1, None], pa.timestamp("s", "+05:30")),
            "day": pa.array([date(2024, 1, 1), None], pa.date64()),
            "clock": pa.array([1, None], pa.time32("s")),
            "coded": pa.array(["a", None], pa.dictionary(pa.int32(), pa.string())),
            "bytes": pa.array([[0, 255], None], pa.large_list(pa.uint8())),
        }
    )
    db.load("t", table.to_reader(1), families={"o": {"is_mob": True, "mob_threshold": 10}})
    assert db.table("t").families()["o"].is_mob
    assert _sql.export(db, "t").read_all().equals(table)
    renamed = table.rename_columns({"o:large": "large"})
    for statement in ROUTES:
        assert db.sql(statement).to_arrow().equals(renamed)
        assert db.sql(f"{statement} LIMIT 0").to_arrow().schema == renamed.schema


def test_categories_may_grow(db):
    db.load("t", pd.DataFrame({"c": pd.Categorical(["b"], ["z", "b"])}))
    db.sql("INSERT INTO t SELECT 'new' || range FROM range(200)")
    series = db.sql("SELECT c FROM t").to_pandas()["c"]
    assert (len(series), list(series.cat.categories[:3])) == (201, ["z", "b", "new0"])


def test_rows_without_a_key_are_numbered_on(db):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: db.load("t", pa.table({"v": range(50)})), range(4)))
    db.sql("INSERT INTO t VALUES (-1)")
    assert column(db, "SELECT rowid FROM t") == list(range(1, 202))
    assert list(db.sql("SELECT *, rowid FROM t WHERE rowid + 0 > 199")) == [(49, 200), (-1, 201)]
    assert [len(data) for _, data in db.table("t").scan()] == [2] * 201


def test_a_load_upserts_into_a_table_on_every_backend(any_db, name):
    any_db.load(
        name, pd.DataFrame({"k": [1, 2], "a": ["x", "y"], "b": [1, 2]}).set_index("k"), key="k"
    )
    any_db.load(name, pa.table({"A": [None, "z"], "k": [2.0, 3.0]}))
    assert list(any_db.sql(f"SELECT * FROM {name}")) == [(1, "x", 1), (2, None, 2), (3, "z", None)]
    with pytest.raises(SqlError, match=r"row 2,000, column 'b' .* not a whole number"):
        any_db.load(name, pa.table({"k": range(2000), "b": [1] * 1999 + [0.5]}).to_reader(500))
    assert any_db.table(name).count() == 3


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (
            {"a": [1, 2, 1], "b": ["x"] * 3},
            {"key": ["a", "b"]},
            "row 3: the key a = 1, b = 'x' is repeated",
        ),
        ({"a": [0.0, -0.0]}, {"key": "a"}, "is repeated"),
        ({"a": [1, None]}, {"key": "a"}, "row 2, column 'a' .* cannot be NULL"),
        ({"name": [1]}, {"key": "nam"}, "did you mean 'name'"),
        ({"a": [1], "A": [1]}, {}, "two columns"),
        ({"rowid": [1]}, {}, "give key="),
        ({"a": [{"x": 1}]}, {}, "column 'a': no SQL type holds struct"),
        ({"a": [1, "x"]}, {}, "column 'a' has no one type"),
        ({"a": [date(2024, 1, 1), datetime(2024, 1, 1, 5)]}, {}, "mixes dates and datetimes"),
        ({"a": [1]}, {"families": {"o": {"is_mob": True}}}, "no column is in family 'o'"),
        ({}, {}, "no columns"),
    ],
)
def test_a_bad_frame_is_refused_with_nothing_stored(db, data, options, cause):
    with pytest.raises(SqlError, match=cause):
        db.load("t", pd.DataFrame(data), **options)
    assert db.tables() == []


def test_a_long_stream_waits_in_a_file(db, monkeypatch):
    monkeypatch.setattr("lsmkv._sql.input._IN_MEMORY", 100)
    assert db.load("t", pa.table({"k": range(500)}).to_reader(100), key="k") == 500
    assert db.load("u", db.sql("SELECT k * 2 AS k FROM t")) == 500
    assert column(db, "SELECT k FROM u") == list(range(0, 1000, 2))


def test_a_result_can_be_looked_at_before_it_is_used(photos):
    result = photos.sql('SELECT n, label AS "<b>", image, chr(27) AS escape FROM photos ORDER BY n')
    assert next(result)[0] == 0
    assert repr(result).splitlines()[:3] == [
        "n   <b>  image        escape",
        "--  ---  -----------  ------",
        "1   cat  <200 bytes>  \\x1b",
    ]
    assert repr(result).endswith("(the first 30 rows)")
    assert "<th>&lt;b&gt;</th>" in result._repr_html_()
    assert len(result.to_pandas()) == len(result.to_arrow()) == 39
    assert [row[0] for row in result] == list(range(1, 40))
    assert list(result) == []


def test_duckdb_and_pandas_take_a_result(photos):
    rows = photos.sql("SELECT n FROM photos")
    assert duckdb.from_arrow(rows).sum("n").fetchall() == [(780,)]
    frame = photos.sql("SELECT sum(n) AS x, max(nullif(n, n)) AS x FROM photos").to_pandas()
    assert (list(frame.columns), list(map(str, frame.dtypes))) == (["x", "x"], ["int64", "Int32"])


def test_the_dbapi(tmp_path):
    with dbapi.connect(tmp_path / "db", background=False) as connection:
        cursor = connection.cursor()
        cursor.execute("CREATE TABLE t (k INTEGER PRIMARY KEY, v VARCHAR)")
        assert (cursor.description, cursor.rowcount) == (None, -1)
        assert cursor.executemany("INSERT INTO t VALUES (?, ?)", enumerate("abcd")).rowcount == 4
        cursor.execute("SELECT * FROM t")
        assert [each[:2] for each in cursor.description] == [
            ("k", dbapi.NUMBER),
            ("v", dbapi.STRING),
        ]
        assert (cursor.fetchone(), cursor.fetchmany(2)) == ((0, "a"), [(1, "b"), (2, "c")])
        assert (cursor.fetchall(), cursor.fetchone()) == ([(3, "d")], None)
        with warnings.catch_warnings(action="ignore"):  # pandas knows only sqlite3 and SQLAlchemy
            frame = pd.read_sql("SELECT v FROM t WHERE k > ?", connection, params=[np.int64(1)])
        assert list(frame["v"]) == ["c", "d"]
        for statement, error in [
            ("SELEC", dbapi.ProgrammingError),
            ("INSERT INTO t VALUES (1, 'x')", dbapi.IntegrityError),
            ("INSERT INTO t VALUES (9, 9)", dbapi.DataError),
        ]:
            with pytest.raises(error):
                cursor.execute(statement)
        with pytest.raises(dbapi.ProgrammingError, match="no rows"):
            cursor.fetchall()
        with pytest.raises(dbapi.OperationalError):
            dbapi.connect(tmp_path / "db")
    with pytest.raises(dbapi.InterfaceError):
        cursor.execute("SELECT 1")
    with lsmkv.open(tmp_path / "db") as db:
        assert db.table("t").count() == 4


@pytest.mark.parametrize("statement", ROUTES)
def test_a_name_that_only_holds_a_colon_comes_back_whole(db, statement):
    names = ["id", "Unnamed: 0", "Q1: age", "Q2: age", "Time (hh:mm)", "12:30", "http://a", "$p0"]
    frame = pd.DataFrame([range(len(names))], columns=names)
    db.load("t", frame, key="id")
    pd.testing.assert_frame_equal(db.sql(statement).to_pandas(), frame)
    assert list(db.table("t").families()) == ["0"]


def test_a_family_that_was_given_may_have_any_name(db):
    db.load("t", pd.DataFrame({"my files:x": [b"a"]}), families={"my files": {"is_mob": True}})
    assert db.sql("SELECT * FROM t").columns == ["x"]


def test_an_index_is_stored_unless_it_only_numbers_the_rows(db):
    days = pd.to_datetime(["2024-01-02", "2024-01-01"])
    db.load("by_day", pd.Series([1.5, 2.5], days, name="rain"), key="index")
    assert list(db.sql("FROM by_day")) == [(days[1], 2.5), (days[0], 1.5)]
    db.load("filtered", pd.DataFrame({"x": [1, 2]}, index=[7, 9]))
    assert db.sql("FROM filtered").columns == ["x"]
    with pytest.raises(SqlError, match="two columns named 'x'"):
        db.load("twice", pd.DataFrame({"x": [1]}).set_index("x", drop=False))


def test_a_load_replaces_values_with_any_pattern_of_nulls(any_db, name):
    random = np.random.default_rng(0)
    for _ in range(2):
        cells = {
            f"{'ao'[n % 2]}:c{n}": pa.array(
                [bytes([n]) * size for size in random.integers(0, 30, 200)],
                mask=random.random(200) < 0.1,
            )
            for n in range(11)
        }
        table = pa.table({"k": random.permutation(200), **cells})
        any_db.load(name, table, key="k", families={"o": {"is_mob": True, "mob_threshold": 20}})
        expected = sorted(zip(*table.to_pydict().values()))
        assert list(any_db.sql(f"SELECT * FROM {name}")) == expected


def test_a_type_that_only_polars_has_is_refused(db):
    with pytest.raises(SqlError, match="a type that Arrow lacks"):
        db.load("t", pl.DataFrame({"a": pl.Series([1], dtype=pl.Int128)}))


def test_a_subquerys_column_is_named_as_duckdb_names_it(db):
    frame, statement = pd.DataFrame({"a": [1]}), "SELECT (SELECT max(a) FROM t)"
    db.load("t", frame)
    assert db.sql(statement).columns == duckdb.connect().register("t", frame).sql(statement).columns


def test_an_offset_is_never_dropped_from_a_comparison(db):
    moment = ["2024-01-01 00:00+02"]
    db.sql("CREATE TABLE t (k INTEGER PRIMARY KEY, c TIMESTAMP)")
    db.sql("UPSERT INTO t VALUES (1, ?)", moment)
    with pytest.raises(SqlError, match="cast it to TIMESTAMPTZ"):
        list(db.sql("SELECT k FROM t WHERE c = ?", moment))
    assert list(db.sql("SELECT k FROM t WHERE c = ?::TIMESTAMPTZ", moment)) == [(1,)]
    assert list(db.sql("SELECT k FROM t WHERE c = '2023-12-31 22:00:00+00:00'")) == [(1,)]
