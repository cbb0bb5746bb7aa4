"""Files with no unique column, with padding, compressed, or meant for ImportTsv; and back."""

import gzip
import json
from pathlib import Path

import pytest

import lsmkv
from lsmkv import keys
from tests.cli.conftest import rows_of, store, tables
from tests.cli.test_csv import CLEAN, TABLE, load

RATES = "rate,country,year\n4.6,no,2020\n4.4,no,2021\n7.2,pe,2020\n"
RATE_LINES = "\n".join(
    json.dumps(dict(zip(["rate", "country", "year"], line.split(","))))
    for line in RATES.split()[1:]
)
both_formats = pytest.mark.parametrize(
    ("name", "content"), [("in.csv", RATES), ("in.jsonl", RATE_LINES)], ids=["csv", "jsonl"]
)


def exported(run, *options):
    return run("export", "db", "t", "-", "--format", "csv", *options).stdout


@both_formats
@pytest.mark.parametrize(
    "key", [["--key", "country", "--key", "year"], ["--key", "Country, year"]], ids=len
)
def test_a_key_of_several_columns(run, name, content, key):
    load(run, content, *key, name=name)
    assert [(keys.unpack(row), data) for row, data in rows_of().items()] == [
        (("no", "2020"), {b"a:rate": b"4.6"}),
        (("no", "2021"), {b"a:rate": b"4.4"}),
        (("pe", "2020"), {b"a:rate": b"7.2"}),
    ]


@both_formats
def test_numbered_rows_keep_every_column(run, name, content):
    load(run, content, "--row-number", name=name)
    assert list(rows_of()) == [b"0" * 19 + digit for digit in (b"1", b"2", b"3")]
    assert list(rows_of()[b"0" * 19 + b"3"].values()) == [b"pe", b"7.2", b"2020"]
    assert "overwrites" in load(run, content, "--row-number", name=name).stderr


@both_formats
def test_a_key_of_every_column_still_has_cells(run, name, content):
    load(run, content, "--key", "year,country,rate", name=name)
    assert len(rows_of()[keys.pack("2020", "pe", "7.2")]) == 3


def test_a_column_may_have_a_comma_in_its_name(run):
    load(run, "a;b;a,b\n1;1;x\n", "--key", "a,b")
    assert list(rows_of()) == [b"x"]


def test_the_refusals_name_the_ways_to_a_key(run):
    error = load(run, RATES + "1,no,2021\n", "--key", "country,year", code=1).stderr
    assert "line 5: the key 'no', '2021' is on an earlier line" in error
    assert "--key A --key B" in error and "--row-number" in error
    assert "twice" in load(run, RATES, "--key", "year,year", code=1).stderr
    assert "does not apply" in load(run, RATES, "--key", "year", "--row-number", code=2).stderr


@pytest.mark.parametrize(
    "content", ["word\nant\n\nbee;cow\nant\n", '\n"word"\nant\n"bee;cow"\nant']
)
def test_a_file_of_one_column(run, content):
    assert "--row-number" in load(run, "word\nant\n", code=1).stderr
    load(run, content, "--row-number")
    assert [data[b"a:word"] for data in rows_of().values()] == [b"ant", b"bee;cow", b"ant"]


@pytest.mark.parametrize("name", ["in.csv", "in.jsonl"])
def test_a_refused_file_leaves_the_database_as_it_was(run, name):
    store({b"1": {b"a:v": b"old"}})
    content = "id,v,new:x\n1,a,b\n1,c,d\n"
    if name == "in.jsonl":
        content = '{"id":1,"v":"a"}\n{"id":2,"new:x":"b"}\n{"id":1,"v":"c"}'
    assert "Nothing was stored" in load(run, content, name=name, code=1).stderr
    run("import", "db", "space:t", name, code=1)
    assert rows_of() == {b"1": {b"a:v": b"old"}}
    with lsmkv.open("db") as db:
        assert (db.tables(), list(db.table("t").families())) == (["t"], ["a"])
        assert "space" not in db.namespaces()


def test_merging_reports_lines_rows_and_merges(run):
    said = load(run, "basket,item\n1,pen\n1,ink\n1,pad\n2,cup\n", "--merge-duplicates").stdout
    assert said == "Imported 2 rows into t: read 4 lines, and merged 2 into earlier ones.\n"


@pytest.mark.parametrize(
    ("header", "options", "values", "said"),
    [
        ("id,v,w", [], [b" a ", b" b,  \n c "], "kept (--trim drops them): 1, first at line 2"),
        ("id, v, w", [], [b"a", b" b,  \n c "], "spaces around every field are dropped"),
        ("id,v,w", ["--trim"], [b"a", b" b,  \n c "], ""),
        ("id, v, w", ["--no-trim"], [b" a ", b" b,  \n c "], ""),
    ],
)
def test_padding_is_all_dropped_or_all_kept_and_quotes_protect_it(
    run, header, options, values, said
):
    notes = load(run, f'{header}\nk, a ," b,  \n c "\n', "--key", "id", *options).stderr
    assert list(rows_of()[b"k"].values()) == values
    assert said in notes and bool(said) == bool(notes)


def test_importtsvs_names_give_the_key_and_the_timestamps(run):
    with lsmkv.open("db") as db:
        db.create_table("t", {"d": {"versions": 3}})
    names = ("--columns", "d:city,HBASE_TS_KEY,HBASE_ROW_KEY")
    load(run, "Lima\t2000\tu1\nOslo\t1000\tu1\n", *names, name="in.tsv")
    with lsmkv.open("db") as db:
        cells = [(c.column, c.timestamp, c.value) for c in db.table("t").cells("u1", versions=3)]
    assert cells == [(b"d:city", 2000, b"Lima"), (b"d:city", 1000, b"Oslo")]
    for content, options, cause in [
        ("a\t1\tu\nb\t1\tu\n", names, "line 2: the key 'u' is on an earlier line"),
        ("a\ttoday\tu\n", names, "line 1: HBASE_TS_KEY is milliseconds since 1970, not 'today'"),
        ("a\t1\tu\n", (*names, "--key", "d:city"), "HBASE_ROW_KEY is the key"),
        ("u\t1\ta\n", ("--columns", "HBASE_ROW_KEY,HBASE_CELL_TTL,d:x"), "not HBASE_CELL_TTL"),
    ]:
        assert cause in load(run, content, *options, name="in.tsv", code=1).stderr


@pytest.mark.parametrize("ending", ["csv.gz", "TSV.GZ", "jsonl.gz"])
def test_gzip_in_and_out(run, ending):
    load(run, gzip.compress(CLEAN.encode()), name="in.csv.gz")
    run("export", "db", "t", f"out.{ending}")
    assert "Zoë" in gzip.decompress(Path(f"out.{ending}").read_bytes()).decode()
    run("import", "db", "again", f"out.{ending}")
    assert rows_of("again") == rows_of() == TABLE


@pytest.mark.parametrize("damage", [lambda data: data[10:], lambda data: data[:-5]])
@pytest.mark.parametrize("width", [1, 1000])
def test_a_damaged_gzip_file_stores_nothing(run, damage, width):
    whole = "id,v\n" + "".join(f"{n},{'v' * width}\n" for n in range(500))
    error = load(run, damage(gzip.compress(whole.encode())), name="in.csv.gz", code=1).stderr
    assert "cannot be decompressed" in error and tables() == []


@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "in.csv"), ("utf-16", "in.jsonl")])
def test_an_encoding_error_does_not_suggest_what_was_given(run, encoding, name):
    error = load(run, b"id,v\n1,\x81\x81\n", "--encoding", encoding, name=name, code=1).stderr
    assert "not text in the encoding that was named" in error
    assert encoding not in error and "--encoding" not in error


@pytest.mark.parametrize(
    "key", [["--key", "country,year"], ["--row-number"], ["--key", "country,year,rate"]], ids=str
)
def test_a_file_comes_back_with_its_own_header(run, key):
    content = "rate,country,year\n4.6,no,2020\n4.4,no,2021\n"
    load(run, content, *key)
    assert exported(run, "--own-header") == content


def test_export_chooses_and_orders_columns(run):
    load(run, "id,name,geo:city,geo:land\n1,Ann,Oslo,no\n")
    with lsmkv.open("db") as db:
        db.table("t").put("1", {"a:later": "x"})
    assert exported(run, "--columns", "geo:land, NAME") == "row,geo:land,a:name\n1,no,Ann\n"
    assert exported(run, "--columns", "geo", "--own-header") == "id,geo:city,geo:land\n1,Oslo,no\n"
    assert exported(run, "--own-header").startswith("id,name,geo:city,geo:land,a:later\n")
    lines = run("export", "db", "t", "-", "--format", "jsonl", "--columns", "a:name").stdout
    assert json.loads(lines) == {"row": "1", "a:name": "Ann"}
    assert (
        "no column 'nmae'" in run("export", "db", "t", "a.csv", "--columns", "nmae", code=1).stderr
    )


def test_a_table_that_was_not_imported_has_no_header_of_its_own(run):
    store(TABLE)
    assert "not made from a CSV" in run("export", "db", "t", "a.csv", "--own-header", code=1).stderr


def test_the_formula_guard_can_be_turned_off(run):
    load(run, "id,phone\n1,+47 22 33\n")
    guarded = run("export", "db", "t", "-", "--format", "csv")
    assert "1,'+47 22 33" in guarded.stdout and "--no-formula-guard" in guarded.stderr
    assert exported(run, "--no-formula-guard") == "row,a:phone\n1,+47 22 33\n"
