import csv
import io
import os
import random
from pathlib import Path

import pytest

import lsmkv
from lsmkv._transfer import import_file
from lsmkv._transfer.formats import decoded
from lsmkv._transfer.loading import read_records
from lsmkv._transfer.records import Layout
from lsmkv._transfer.report import Report
from tests.cli.conftest import rows_of, store, tables

CLEAN = "id,name,price\n007,Zoë,1.10\n8,Bo,\n"
TABLE = {
    b"007": {b"a:name": "Zoë".encode(), b"a:price": b"1.10"},
    b"8": {b"a:name": b"Bo", b"a:price": b""},
}


def load(run, content, *options, name="in.csv", code=0):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return run("import", "db", "t", name, *options, code=code)


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n \n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Price list\n" + CLEAN,
    "padded title": "Price list,,\n,,\n" + CLEAN,
    "title with a comma": "Prices, March\n\n" + CLEAN,
    "title block": "Price list,,\nExported:,2024-03-01,\n,,\n" + CLEAN,
    "title of two lines": '"Price\nlist"\n' + CLEAN,
    "title with a comma over semicolons": "Prices, March\n" + CLEAN.replace(",", ";"),
    "comment": "# prices, March\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "trailing delimiters in the data": "id,name,price\n007,Zoë,1.10,\n8,Bo,,\n",
    "empty first column": "".join("," + line for line in CLEAN.splitlines(keepends=True)),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces on both sides": CLEAN.replace(",", " , ").replace("\n", "  \n"),
    "aligned and quoted": 'id   ,name ,price\n"007","Zoë" ,1.10 \n8    , Bo  ,\n',
    "spaces in the header": CLEAN.replace("name", " name "),
    "all quoted": '"id","name","price"\n"007","Zoë","1.10"\n"8","Bo",""\n',
    "two files joined": "id,name,price\n007,Zoë,1.10\nid,name,price\n8,Bo,\n",
    "two with byte-order marks": "\ufeffid,name,price\n007,Zoë,1.10\n\ufeffid,name,price\n8,Bo,\n",
    "two, quoted": 'id,name,price\n007,Zoë,1.10\n\ufeff"id","name","price"\n8,Bo,\n',
    "two, aligned": "  id  ,name,price\n007,Zoë,1.10\n  id  ,name,price\n8,Bo,\n",
    "two, in other letter cases": "id,name,price\n007,Zoë,1.10\nID,Name,PRICE\n8,Bo,\n",
    "key elsewhere, in capitals": "price,ID,name\n1.10,007,Zoë\n,8,Bo\n",
    "qualified names": CLEAN.replace("name", "a:name"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_same_table(run, form):
    assert load(run, SAVED[form], "--key", "id").stdout == "Imported 2 rows into t.\n"
    assert rows_of() == TABLE


@pytest.mark.parametrize(
    ("content", "cause", "options"),
    [
        (CLEAN.encode("cp1252"), "line 2: it is not text", ["--encoding", "cp1252"]),
        (CLEAN.encode("utf-16"), "line 1: it is not text", ["--encoding", "utf-16"]),
        (CLEAN.encode("utf-16-le"), "line 1: it is not text", ["--encoding", "utf-16-le"]),
        (CLEAN.replace(",", "~"), "no header of two or more", ["--delimiter", "~"]),
        ("Prices, March\n" + CLEAN, "header on line 1 names 2", ["--header-line", "2"]),
        (CLEAN.partition("\n")[2], "line 1: it looks like data", ["--columns", "id,name,price"]),
    ],
)
def test_a_refusal_names_the_option_that_mends_it(run, content, cause, options):
    error = load(run, content, code=1).stderr.splitlines()[-1]
    assert cause in error and options[0] in error
    load(run, content, *options)
    assert rows_of() == TABLE


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", [], "the file is empty"),
        ("id\n1\n", [], "two or more columns"),
        ("id,x,x\n1,2,3\n", [], "line 1: two columns are named 'x'"),
        ("id,x,a:x\n1,2,3\n", [], "two columns are named 'a:x'"),
        ("id,id,x\n1,2,3\n", [], "two columns are named 'id'"),
        ("id;city,state\n1;Austin,TX\n", [], "both ',' and ';'"),
        (f"id,{'q' * 70_000}\n1,2\n", [], "line 1: a qualifier of 70,000 bytes"),
        ('id,"x\n1,2\n', [], "never closed"),
        (CLEAN, ["--key", "sku"], "no column 'sku' for --key; choose from 'id', 'name', 'price'"),
        (CLEAN, ["--header-line", "9"], "the file ends before line 9"),
        (CLEAN, ["--family", "a:b"], "illegal family name"),
        (CLEAN, ["--columns", ""], "a named column besides its key"),
        (CLEAN, ["--columns", "id;name;price"], "--columns takes names with commas between"),
        ("\nPrices\n1,2\n", ["--columns", "id,v"], "line 2: it has only one field; unless it is"),
        ("\nPrices\n" + CLEAN, ["--header-line", "2"], "line 2: it has only one field"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_header_creates_nothing(run, content, options, cause):
    assert cause in load(run, content, *options, code=1).stderr
    assert not os.path.exists("db")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"x", "it has 1 field, but the header on line 2 names 2"),
        (b"x,1,2", "it has 3 fields"),
        (b",1", "the key is empty"),
        (b"7,again", "the key '7' is on an earlier line too"),
        (b'x,"open', "a quoted field is never closed"),
        (b'x,"a"b', "a quoted field has text after its closing quote"),
        (b"x,\xff", "it is not text"),
        (b"k" * 32_768 + b",1", "a row key of 32,768 bytes is over the limit"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_bad_line_is_numbered_and_nothing_is_stored(run, bad, cause):
    above = b'Title\nid,v\ntall,"two\nlines"\n\n' + b"".join(b"%d,v\n" % n for n in range(900))
    error = load(run, above + bad + b"\nlast,v\n", code=1).stderr.splitlines()[-1]
    assert error.startswith(f"Error: line 906: {cause}")
    assert error.endswith("Nothing was stored") and tables() == []
    load(run, above + b"last,v\n")
    assert len(rows_of()) == 902


@pytest.mark.parametrize(
    "keys",
    [
        ("2024-01-01", "2024-01-02"),
        ("2024-01-01T10:00:00Z", "later"),
        ("31/01/2024", "later"),
        ("ann@example.org", "bo"),
        ("u9", "u10"),
        ("f81d4fae-7dec-11d0-a765-00a0c91e6bf6", "next"),
    ],
    ids=lambda keys: keys[0],
)
def test_a_file_without_a_header_does_not_lose_its_first_row(run, keys):
    content = "".join(f"{key},x\n" for key in keys)
    assert "line 1: it looks like data" in load(run, content, code=1).stderr
    load(run, content, "--columns", "id,v")
    assert rows_of() == {key.encode(): {b"a:v": b"x"} for key in keys}


@pytest.mark.parametrize(
    ("first", "options", "code"),
    [("ann,Oslo,red", [], 0), ("ann,Oslo,Oslo", [], 1), ("ann,Oslo,red", ["--key", "name"], 1)],
)
def test_plain_words_taken_for_a_header_are_shown_with_the_way_out(run, first, options, code):
    notes = load(run, f"\n{first}\nbo,Rome,blue\n", *options, code=code).stderr
    assert f"line 2 is taken as the header: '{first.replace(',', ', ')}'" in notes
    assert "if the file has no header, import into a new table with --columns" in notes
    result = run("import", "db", "new", "in.csv", "--columns", "name,city,colour")
    assert "header" not in result.stderr
    assert list(rows_of("new")) == [b"ann", b"bo"]


@pytest.mark.parametrize("key", ["Total", "TOTAL", "Grand Total", "sum"])
def test_a_row_of_totals_is_stored_and_pointed_out(run, key):
    notes = load(run, f"id,n\nTotally,1\n{key},1\n").stderr
    assert "look like totals, kept: 1, first at line 3" in notes
    assert len(rows_of()) == 2


def test_a_label_that_becomes_a_family_is_pointed_out(run):
    assert "empty qualifier: 1, first at 'Notes:'" in load(run, "id,Notes:,b:x\n1,a,b\n").stderr
    assert rows_of() == {b"1": {b"Notes:": b"a", b"b:x": b"b"}}


def test_a_name_that_could_be_data_is_pointed_out(run):
    assert "'2020' names a column" in load(run, "country,2020\nNorway,5\n").stderr
    assert rows_of() == {b"Norway": {b"a:2020": b"5"}}


def test_a_title_as_wide_as_the_table_is_not_taken_for_its_header(run):
    content = "Customers, 2024\n\nid,name\n1,Ann\n"
    assert "line 1: it could be a title" in load(run, content, code=1).stderr
    load(run, content, "--header-line", 3)
    assert rows_of() == {b"1": {b"a:name": b"Ann"}}


@pytest.mark.parametrize(
    "content",
    [
        "id,name\n--,----\n1,Ann\n",
        " id | name\n----+-----\n  1 | Ann\n",
        "| id | name |\n|:---|---:|\n| 1 | Ann |\n",
        "+----+------+\n| id | name |\n+----+------+\n|  1 | Ann  |\n",
    ],
)
def test_a_table_drawn_for_reading_is_named_as_that(run, content):
    assert "a rule of dashes" in load(run, content, code=1).stderr
    assert not os.path.exists("db")


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (SAVED["empty first column"], []),
        (CLEAN, ["--columns", "id,name,price"]),
        (CLEAN.replace("id,name", "iD,Name"), ["--columns", "id,name,price"]),
        (CLEAN.replace("price", "name"), ["--columns", "id,name,price", "--header-line", 1]),
        (("\ufeff" + CLEAN).encode("utf-16-le"), ["--encoding", "utf-16-le", "--key", "id"]),
        ("\ufeff" + CLEAN, ["--encoding", "utf_8", "--key", "id"]),
    ],
)
def test_other_ways_to_the_same_table(run, content, options):
    load(run, content, *options)
    assert rows_of() == TABLE


def test_a_joined_file_with_its_columns_in_another_order_is_not_misfiled(run):
    error = load(run, "id,name,city\n1,Ann,Oslo\ncity,id,name\nRome,2,Bo\n", code=1).stderr
    assert "line 3: it is the header in another order" in error
    assert tables() == []


def test_a_key_may_be_a_columns_name(run):
    load(run, "id,language\nid,Indonesian\n")
    assert rows_of() == {b"id": {b"a:language": b"Indonesian"}}


@pytest.mark.parametrize(("rest", "code"), [("", 0), ("a bad line\n", 1)])
def test_stray_quotes_that_swallow_rows_are_pointed_out(run, rest, code):
    notes = load(run, 'id\tv\n1\t"x\n2\ty\n3\tz"\n' + rest, name="in.tsv", code=code).stderr
    assert "use --no-quotes): 1, first at line 2" in notes


@pytest.mark.parametrize(
    ("name", "advice"), [("a.csv.xz", "compressor"), ("a.xlsx", "spreadsheet"), ("a.json", "jq")]
)
def test_another_format_gets_its_own_advice(run, name, advice):
    store({b"r": {b"o:data": b"1"}})
    assert advice in run("export", "db", "t", name, code=1).stderr
    assert advice in load(run, CLEAN, name=name, code=1).stderr


def test_a_path_that_cannot_be_written_is_named(run):
    store({b"r": {b"o:data": b"1"}})
    Path("file").touch()
    assert "'file' is a file" in run("export", "db", "t", "file", code=1).stderr
    assert "cannot write 'file/a.csv'" in run("export", "db", "t", "file/a.csv", code=1).stderr


def test_a_value_under_no_name_is_refused(run):
    assert "line 3: field 2 has a value" in load(run, "id,,x\n1,,a\n2,b,c\n", code=1).stderr


def test_an_unnamed_index_is_the_key(run):
    load(run, ",name\n0,Ann\n")
    assert rows_of() == {b"0": {b"a:name": b"Ann"}}


def test_decimal_commas_do_not_hide_the_semicolons(run):
    load(run, "id;price\n1;2,5\n2;3,5\n")
    assert rows_of() == {b"1": {b"a:price": b"2,5"}, b"2": {b"a:price": b"3,5"}}


def test_duplicates_merge_on_request(run):
    load(run, "id,v\n1,old\n1,new\n", "--merge-duplicates")
    assert rows_of() == {b"1": {b"a:v": b"new"}}


def test_quotes_can_be_plain_text(run):
    load(run, 'id\tv\n1\t"Hi" she said\n2\t"x"\n', "--no-quotes", name="in.TSV")
    assert rows_of() == {b"1": {b"a:v": b'"Hi" she said'}, b"2": {b"a:v": b'"x"'}}


def test_names_choose_their_family_and_an_old_table_gains_it(run):
    store({b"1": {b"old:x": b"kept"}}, versions=3)
    result = load(run, "id,name,geo:city,Start: day,12:30\n1,a,b,c,d\n", "--family", "f")
    assert "added to table 't'" in result.stderr
    expected = {b"f:12:30": b"d", b"f:Start: day": b"c", b"f:name": b"a", b"geo:city": b"b"}
    assert rows_of() == {b"1": expected | {b"old:x": b"kept"}}
    with lsmkv.open("db") as db:
        assert db.table("t").families()["old"].versions == 3


def test_a_huge_field_is_stored_whole(run):
    load(run, f"id,v\n1,a\n2,{'x' * 3_000_000}\n3,b\n")
    assert [len(data[b"a:v"]) for data in rows_of().values()] == [1, 3_000_000, 1]


def test_an_address_without_its_scheme_makes_no_folder(run):
    arguments = ("t", "-", "--format", "csv")
    error = run("import", "localhost:9091", *arguments, input=CLEAN, code=1).stderr
    assert "hbase://localhost:9091" in error and os.listdir() == []
    run("import", "./localhost:9091", *arguments, input=CLEAN)
    assert rows_of(folder="localhost:9091") == TABLE


def test_one_ctrl_d_ends_what_is_typed():
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", 0) as keys, open(terminal, "rb") as file:
        keys.write(b"id,v\n1,x\n\x04after,y\n\x04\x04")
        with decoded(file, "-", "utf-8") as text:
            assert [row[1] for row in read_records(text, "csv", Layout(), Report()).rows] == [b"1"]


def test_wrong_usage_is_one_line_that_leads_to_help(run):
    (line,) = run("import", "db", "in.csv", code=2).stderr.splitlines()
    assert line.startswith("Error: Missing argument 'PATH'") and line.endswith(" import --help`)")


def test_standard_input(run):
    run("import", "db", "t", "-", "--format", "csv", input=CLEAN)
    assert rows_of() == TABLE
    assert "--format" in run("import", "db", "t", "-", input=CLEAN, code=1).stderr


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_whatever_the_csv_module_writes_is_stored_as_written(db, tmp_path, delimiter):
    rng = random.Random(delimiter)
    pieces = [",", ";", "\t", "|", '"', "\n", "\r\n", " ", "é", "0", "NULL", "\\N", "=", "#"]
    for number in range(25):
        names = [f"c{n}" for n in range(rng.randint(1, 4))]
        rows = {
            f"k{n}": ["".join(rng.choices(pieces, k=rng.randrange(4))) for _ in names]
            for n in range(rng.randint(1, 8))
        }
        with open(tmp_path / "in.csv", "w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter=delimiter)
            writer.writerows([["id", *names], *([key, *row] for key, row in rows.items())])
        assert import_file(db, f"t{number}", tmp_path / "in.csv") == len(rows)
        assert dict(db.table(f"t{number}").scan()) == {
            key.encode(): {f"a:{n}".encode(): value.encode() for n, value in zip(names, row)}
            for key, row in rows.items()
        }


def exported(name="out.csv", delimiter=","):
    return list(csv.reader(io.StringIO(Path(name).read_bytes().decode(), ""), delimiter=delimiter))


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_text_survives_export_and_import(run, name):
    values = ["", " a ", 'q"q', "a,b;c\td", "two\r\nlines", "Zoë", "007", "-5", "+1.5e3", "\\x41"]
    rows = {b"%d" % n: {b"a:x": v.encode(), b"b:y": b"1"} for n, v in enumerate(values)}
    store(rows)
    assert run("export", "db", "t", name).stderr == ""
    run("import", "db", "again", name)
    assert rows_of("again") == rows


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "\uff1d1"])
def test_export_hands_a_spreadsheet_no_formula(run, formula):
    store({formula.encode(): {b"=f:q": formula.encode()}})
    assert "look like formulas, written after a ': 3" in run("export", "db", "t", "out.csv").stderr
    assert exported() == [["row", "'=f:q"], ["'" + formula, "'" + formula]]


def test_a_formula_after_another_delimiter_is_quoted(run):
    store({b"r": {b"a:x": b"x;=1+1"}})
    run("export", "db", "t", "out.csv")
    assert Path("out.csv").read_text().splitlines()[1] == '"r","x;=1+1"'


def test_export_says_what_csv_cannot_carry(run):
    store({b"\xff": {b"a:x": b"\0\x01"}, b"r": {b"a:y": b"1"}}, versions=2)
    notes = run("export", "db", "t", "out.csv").stderr
    assert exported() == [["row", "a:x", "a:y"], ["r", "", "1"], [r"\xFF", r"\x00\x01", ""]]
    assert r"not text, written with \xNN escapes: 2" in notes
    assert "missing cells, written as empty fields: 2, first at row 'r'" in notes
    assert "only the newest version" in notes and "export as .jsonl" in notes


def test_a_file_is_replaced_only_on_request_and_only_by_a_whole_one(run):
    store(TABLE)
    store({b"r": {b"a:%d" % n: b"" for n in range(16_384)}}, "wide")
    Path("out.csv").write_text("mine")
    assert "--overwrite" in run("export", "db", "t", "out.csv", code=1).stderr
    assert "16,384" in run("export", "db", "wide", "out.csv", "--overwrite", code=1).stderr
    assert Path("out.csv").read_text() == "mine"
    assert sorted(os.listdir()) == ["db", "out.csv"]
    run("export", "db", "t", "out.csv", "--overwrite")
    assert exported()[1] == ["007", "Zoë", "1.10"]
