"""Typed tables in the data view, and the SQL box."""

from datetime import datetime

import pytest

from tests.inspector.browser import type_in
from tests.inspector.conftest import picture

NOON = datetime(2024, 2, 29, 12)


@pytest.fixture
def typed(db):
    db.sql(
        """CREATE TABLE t (label VARCHAR NOT NULL, taken TIMESTAMP NOT NULL, score DOUBLE,
        big BIGINT, o.image VARBINARY, CONSTRAINT pk PRIMARY KEY (label, taken DESC))"""
    )
    db.sql("UPSERT INTO t VALUES (?, ?, ?, ?, ?)", ["cat", NOON, 0.5, 2**62 + 1, picture()])
    db.sql("UPSERT INTO t (label, taken) VALUES (?, ?)", ["<b>dog</b>", NOON])
    return db.table("t")


def test_keys_and_cells_are_decoded_by_their_types(db, typed, watch):
    client = watch(db)
    (table,) = client.ask("tables")["tables"]
    assert [tuple(column.values()) for column in table["types"][1:3]] == [
        ("taken", "TIMESTAMP", True),
        ("score", "DOUBLE", False),
    ]
    page = client.ask("rows")
    assert [column["name"] for column in page["columns"]] == ["score", "big", "image"]
    dog, cat = page["rows"]
    assert [text for _, text in cat["parts"]] == ["cat", "2024-02-29 12:00:00"]
    assert [cell["text"] for cell in cat["cells"]] == ["0.5", str(2**62 + 1), "PNG"]
    assert dog["cells"] == [None] * 3 and not dog["wide"]
    assert client.ask("row", row=dog["row"])["exists"]
    value = client.ask("value", row=cat["row"], column="0:score")
    assert (value["decoded"]["text"], value["type"]) == ("0.5", "DOUBLE")


def test_bytes_that_do_not_fit_their_type_are_still_shown(db, typed, watch):
    typed.put("stray", {"0:score": "high", "0:extra": "x"})
    stray = watch(db).ask("rows", prefix="s")["rows"][0]
    assert stray["parts"] == [["text", "stray"]]
    assert [cell["text"] for cell in stray["cells"]] == ["high", "x"]


def test_a_statement_gives_rows_and_a_plan(db, typed, watch):
    client = watch(db)
    for example in client.ask("sql")["examples"]:
        assert client.ask("sql", sql=example)["rows"]
    answer = client.ask("sql", sql="-- cats\nSELECT big, image FROM t WHERE label = 'cat';")
    ((big, image),) = answer["rows"]
    assert big["text"] == str(2**62 + 1) and image["url"].startswith("data:image/png;base64,")
    assert "key: label = 'cat'" in answer["plan"]
    long = client.ask("sql", sql="SELECT * FROM range(1000)")
    assert (len(long["rows"]), long["more"]) == (200, True)
    assert "did you mean 'score'" in client.ask("sql", 400, sql="SELECT scor FROM t")["error"]


@pytest.mark.parametrize(
    "statement", ["DELETE FROM t", "/* */ drop table t", "CREATE TABLE u (a INTEGER PRIMARY KEY)"]
)
def test_a_statement_that_writes_is_refused_even_in_the_playground(play, statement):
    assert "only reads" in play.ask("sql", 400, sql=statement)["error"]
    assert play.ask("state")["tables"] == ["people"]


@pytest.mark.browser
def test_the_sql_box_takes_typing_and_keeps_its_statement_in_the_url(browse, typed, expect):
    page = browse("view=rows&table=t")
    expect(page.locator("th")).to_contain_text(["label VARCHAR", "taken TIMESTAMP", "score DOUBLE"])
    type_in(page, "[name=columns]", "Score,image\n")
    expect(page.locator("#rows-view th:not(.of-key)")).to_contain_text(["score", "image"])
    expect(page.locator("#rows-view th")).to_have_count(4)
    page.click("#rows-sql")
    expect(page.locator("#sql-view td img")).to_have_js_property("naturalWidth", 40)
    type_in(page, "[name=sql]", "SELECT label, score\nFROM t WHERE score IS NULL")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#sql-view td")).to_have_text(["<b>dog</b>", "NULL"])
    page.reload()
    expect(page.locator(".plan")).to_contain_text("Scan all of t")
    page.go_back()
    expect(page.locator("[name=sql]")).to_have_value('SELECT * FROM "t" LIMIT 50')
