"""`import --typed`, Parquet, and typed tables on their way out."""

import io
import json
import math
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lsmkv
from lsmkv._transfer.typed.inference import Column, Typing
from tests.cli.conftest import store, tables
from tests.cli.test_csv import load

FLIGHTS = """\
carrier,delay,speed,late,day,left,zip
UA,-5,1.5,false,2013-01-01,2013-01-01T10:00:00Z,007
UA,NA,,TRUE,2013-01-02,2013-01-02 06:00-05:00,NA
,1000,2,,,,123
"""
TYPED = pa.table(
    {
        "carrier": ["UA", "UA", None],
        "delay": [-5, None, 1000],
        "speed": [1.5, None, 2.0],
        "late": [False, True, None],
        "day": [date(2013, 1, 1), date(2013, 1, 2), None],
        "left": [datetime(2013, 1, 1, 10, tzinfo=UTC), datetime(2013, 1, 2, 11, tzinfo=UTC), None],
        "zip": ["007", "NA", "123"],
    }
)
EVERY_TYPE = pa.table(
    {
        "id": pa.array([2, 1, 3], pa.int16()),
        "text": ["", None, 'a,"b"\n'],
        "o:image": [b"\xff\0", b"", None],
        "real": pa.array([0.1, None, -math.inf], pa.float32()),
        "money": pa.array([Decimal("-1.50"), None, Decimal("0.01")], pa.decimal128(10, 2)),
        "fine": pa.array([1, None, 10**18 + 1], pa.timestamp("ns")),
        "zoned": pa.array([0, 1500, None], pa.timestamp("ms", "Europe/Oslo")),
        "clock": pa.array([time(1, 2, 3, 4000), None, time(0)], pa.time32("ms")),
        "vector": pa.array([[1.5, -2], [], None], pa.list_(pa.float32())),
        "huge": pa.array([2**64 - 1, 0, None], pa.uint64()),
    }
)


def select(table="t", statement="SELECT * FROM {}"):
    with lsmkv.open("db") as db:
        return db.sql(statement.format(table)).to_arrow()


def column(run, *values, options=(), code=0):
    content = "id;v\n" + "".join(f"{at};{value}\n" for at, value in enumerate(values))
    result = load(run, content, "--typed", *options, code=code)
    return result.stderr if code else select()["v"].to_pylist()


def test_types_are_inferred_and_printed(run):
    said = load(run, FLIGHTS, "--typed", "--header-line", 1)
    assert said.stdout == "Imported 3 rows into t.\n"
    assert said.stderr.splitlines() == [
        "  carrier  VARCHAR",
        "  delay    BIGINT ('NA' is NULL in 1 row)",
        "  speed    DOUBLE",
        "  late     BOOLEAN",
        "  day      DATE",
        "  left     TIMESTAMP in UTC",
        "  zip      VARCHAR ('NA' stays text in 1 row, unless --null)",
    ]
    assert select() == TYPED


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.jsonl", "out.parquet"])
def test_inferred_types_survive_every_format(run, name):
    load(run, FLIGHTS, "--typed")
    run("export", "db", "t", name)
    run("import", "db", "again", name, "--typed")
    assert select("again") == TYPED


def test_parquet_comes_back_as_it_was(run):
    kinds = pa.array(["b", "a", None]).dictionary_encode()
    original = EVERY_TYPE.append_column("kind", kinds)
    pq.write_table(original, "in.parquet", row_group_size=2)
    assert "  o:image  VARBINARY" in run("import", "db", "t", "in.parquet").stderr
    run("export", "db", "t", "out.parquet")
    back = pq.read_table("out.parquet")
    assert (back.schema, back.to_pandas().equals(original.to_pandas())) == (original.schema, True)
    piped = run("export", "db", "t", "-", "--format", "parquet", "--columns", "TEXT,id")
    assert pq.read_table(io.BytesIO(piped.stdout_bytes)) == original.select(["text", "id"])


@pytest.mark.parametrize("options", [["a.csv", "--null", r"\N"], ["a.jsonl"]], ids=str)
def test_every_type_goes_through_text_into_a_table_that_has_it(run, options):
    with lsmkv.open("db") as db:
        db.load("t", EVERY_TYPE, key="id")
        db.load("again", EVERY_TYPE[:0], key="id")
    assert run("export", "db", "t", *options).stderr == ""
    run("import", "db", "again", *options, "--typed")
    assert select("again") == select()


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1", " -2 ", "+3"], [1, -2, 3]),
        (["1", "1e3", "-inf", ".5"], [1.0, 1000.0, -math.inf, 0.5]),
        (["1,5", "1.234,5", "2"], [1.5, 1234.5, 2.0]),
        (["1,234.5", "\u22122"], [1234.5, -2.0]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["1 234", "1'000"], [1234, 1000]),
        (["9" * 20, "1"], [Decimal("9" * 20), 1]),
        (["13/01/2024", "1/2/2024"], [date(2024, 1, 13), date(2024, 2, 1)]),
        (["1/13/2024 12:05 AM", "1/2/2024"], [datetime(2024, 1, 13, 0, 5), datetime(2024, 1, 2)]),
        (["01.02.2024"], [date(2024, 2, 1)]),
        (["2024/2/1"], [date(2024, 2, 1)]),
        (["1-Feb-2024", "2 March 2024"], [date(2024, 2, 1), date(2024, 3, 2)]),
        (["Feb 1, 2024"], [date(2024, 2, 1)]),
        (["0.10000000000000001", "1" + "0" * 25, "1.5e30"], [0.1, 1e25, 1.5e30]),
        *((same, same) for same in (["1234567890123456789", "5.0"], ["12345678901234567.89"])),
        (["9:30", "23:59:59.5"], [time(9, 30), time(23, 59, 59, 500_000)]),
        *((same, same) for same in (["01", "2"], ["+4722334455"], ["12e456"], ["1" * 40])),
        *((same, same) for same in (["2024-02-30"], ["NA"], ["2024-01-01", "2024-01-01T00:00Z"])),
    ],
    ids=repr,
)
def test_values_as_people_write_them(texts, values):
    inferred, lines = Column("v", None, Typing(), json=False), range(len(texts))
    inferred.observe(lines, texts)
    inferred.settle(usual=(), delimiter=";", has_strings=False)
    found = inferred.array(lines, texts).to_pylist()
    assert (found, next(map(type, found))) == (values, type(values[0]))


@pytest.mark.parametrize(
    ("text", "option", "value"),
    [
        ("1,234", ["--decimal", ","], 1.234),
        ("1,234", ["--decimal", "."], 1234),
        ("1.234", ["--decimal", ","], 1234),
        ("01/02/2024", ["--day-first"], date(2024, 2, 1)),
        ("01/02/2024", ["--month-first"], date(2024, 1, 2)),
    ],
)
def test_what_reads_in_two_ways_is_asked_about(run, text, option, value):
    error = column(run, "", text, code=1)
    assert f"line 3: nothing shows if '{text}' in column 'v'" in error and option[0] in error
    assert column(run, text, options=option) == [value]


def test_another_column_settles_it(run):
    load(run, "a;b;c;d\n1.234;0,5;01/02/2024;13/01/2024\n", "--typed")
    assert select().to_pylist()[0] | {"d": 0} == {
        "a": 1234,
        "b": 0.5,
        "c": date(2024, 2, 1),
        "d": 0,
    }


def test_the_last_line_counts_as_much_as_the_first(run):
    content = "n,x\n" + "1,1\n" * 9000 + "1.5,one\n"
    said = load(run, content, "--typed").stderr
    assert "n  DOUBLE\n  x  VARCHAR ('one' on line 9002 is no BIGINT)" in said


def test_a_long_id_is_not_rounded_for_a_fraction_far_below_it(run):
    assert column(run, "1234567890123456789", *["1"] * 9000, "1.5")[0] == "1234567890123456789"


@pytest.mark.parametrize(("options", "code"), [((), 0), (("--type", "v=DATE"), 1)])
def test_a_year_of_two_digits_is_named(run, options, code):
    said = load(run, "k,v\n1,3/15/24\n", "--typed", *options, code=code).stderr
    assert "has a year of two digits" in said


def test_a_row_of_nulls_is_not_lost_in_silence(run):
    with lsmkv.open("db") as db:
        db.load("source", pa.table({"v": [1, None, 3]}))
    assert "an import would skip" in run("export", "db", "source", "out.csv").stderr
    assert "no values, skipped: 1" in load(run, "v\n1\n\n3\n", "--typed").stderr


def test_type_and_null_overrule(run):
    options = ("--type", "ZIP=integer", "--type", "speed=decimal(4, 2)", "--type", "delay=text")
    load(run, FLIGHTS, "--typed", "--null", "NA", "--key", "zip,carrier", *options, code=1)
    load(run, FLIGHTS, "--typed", "--null", "NA", *options)
    assert select(statement="SELECT carrier, delay, speed, zip FROM t").to_pydict() == {
        "carrier": ["UA", "UA", ""],
        "delay": ["-5", None, "1000"],
        "speed": [Decimal("1.50"), None, Decimal("2.00")],
        "zip": [7, None, 123],
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--type", "delay=TINYINT"], "line 4: '1000' in column 'delay' does not fit TINYINT"),
        (["--type", "speed=BIGINT"], "line 2: '1.5' in column 'speed' does not fit BIGINT"),
        (["--type", "speed=DECIMAL(3)"], "line 2: '1.5' in column 'speed' does not fit"),
        (["--type", "carrier=DATE"], "line 2: 'UA' in column 'carrier' does not fit DATE"),
        (["--type", "dealy=INT"], "no column 'dealy' for --type"),
        (["--type", "delay=BIGNIT"], "no type 'BIGNIT'"),
        (["--type", "zip=CHAR(3)"], "CREATE TABLE"),
        (["--key", "carrier"], "Nothing was stored"),
        (["--key", "delay"], "Nothing was stored"),
    ],
)
def test_a_refused_file_makes_no_table(run, options, cause):
    assert cause in load(run, FLIGHTS, "--typed", *options, code=1).stderr
    assert tables() == []


def test_json_keeps_strings_and_gains_columns_at_any_line(run):
    lines = [{"k": 2, "s": "1", "d": "2024-01-02"}, {"k": 1, "s": "", "v": [1, 2], "m": {"a": 1}}]
    load(run, "\n".join(map(json.dumps, lines)), "--typed", "--key", "k", name="in.jsonl")
    assert select().to_pylist() == [
        {"k": 1, "s": "", "d": None, "v": [1.0, 2.0], "m": '{"a": 1}'},
        {"k": 2, "s": "1", "d": date(2024, 1, 2), "v": None, "m": None},
    ]


def test_bytes_and_types_are_not_mixed_up(run):
    load(run, FLIGHTS, "--typed")
    assert "with --typed" in load(run, FLIGHTS, "--row-number", code=1).stderr
    assert "without --typed" in load(run, FLIGHTS, "--null", "NA", code=2).stderr
    assert "lsmkv sql" in run("export", "db", "t", "a.csv", "--prefix", "a", code=2).stderr
    assert '"0:_0":"x"' in run("export", "db", "t", "-", "--format", "jsonl", "--untyped").stdout
    assert select() == TYPED


def test_a_table_of_bytes_goes_to_parquet_as_text_where_it_can(run):
    store({b"r": {b"a:x": "é".encode(), b"o:y": b"\xff"}, b"s": {b"o:y": b"1"}})
    run("export", "db", "t", "out.parquet")
    expected = {"row": ["r", "s"], "a:x": ["é", None], "o:y": [b"\xff", b"1"]}
    assert pq.read_table("out.parquet").to_pydict() == expected


def test_damaged_parquet_is_named(run):
    pq.write_table(TYPED, "in.parquet")
    whole = Path("in.parquet").read_bytes()
    for content in b"id,v\n", whole[:4] + bytes(100) + whole[104:]:
        assert "cannot be read as Parquet" in load(run, content, name="in.parquet", code=1).stderr
    assert tables() == []


@pytest.mark.parametrize(("key", "cause"), [("1", "is repeated"), ("", "cannot be NULL")])
def test_a_bad_key_is_placed_on_its_line(run, key, cause):
    text = f'Title\n\nid,note\n1,"two\nlines"\n\n{key},b\n'
    options = "--format", "csv", "--typed", "--key", "id"
    said = run("import", "db", "t", "-", *options, input=text, code=1).stderr
    assert "Error: line 7: " in said and cause in said


@pytest.mark.parametrize("special", ["HBASE_ROW_KEY", "HBASE_TS_KEY"])
def test_importtsvs_names_never_become_typed_columns(run, special):
    options = "--format", "tsv", "--typed", "--columns", f"a,{special}"
    said = run("import", "db", "t", "-", *options, input="x\t5\n", code=1).stderr
    assert f"{special} is for a table of bytes" in said


def test_a_folder_of_parquet_parts_is_not_taken_for_rows_in_silence(run, tmp_path):
    (tmp_path / "parts.parquet").mkdir()
    assert "each file is stored whole" in run("import", "db", "t", "parts.parquet/").stderr
