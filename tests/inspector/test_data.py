"""The data view's routes give what the table's own calls give, in a form that people can read."""

import random
import socket
import threading
from datetime import date

import pytest

from lsmkv import col, keys
from lsmkv._inspector.cancel import Cancelled, while_connected
from lsmkv._inspector.decoding import guess, key_parts
from lsmkv._inspector.query import filter_of
from lsmkv._inspector.text import spelled, told_apart, typed
from tests.inspector.conftest import picture

MOB = {"is_mob": True, "mob_threshold": 100}


def texts(page):
    return {row["row"]: [cell and cell["text"] for cell in row["cells"]] for row in page["rows"]}


def test_the_overview_has_sizes_counts_families_and_indexes(db, watch):
    table = db.create_table("t", {"a": {"versions": 3}, "o": MOB}, splits=["m"])
    table.put_many((row, {"a:x": row, "o:y": bytes(500)}) for row in "amz")
    table.create_index("by_x", "a:x")
    table.flush()
    db.create_table("off", ["a"])
    db.disable_table("off")
    client = watch(db)
    overview = client.ask("tables", table="")
    (t,) = overview["tables"]
    assert t["families"] == {"a": {"versions": 3}, "o": MOB} and t["indexes"] == {"by_x": ["a:x"]}
    assert (t["regions"], t["columns"], overview["disabled"]) == (2, ["a:x", "o:y"], ["off"])
    assert t["stored"] == table.stats()["store_file_size"] + table.stats()["mob_size"] > 1500
    assert [client.ask("count", row=start)["count"] for start in ("", "b")] == [3, 2]


def test_paging_either_way_gives_each_row_of_the_range_once(db, watch):
    rng, table = random.Random(1), db.create_table("t", ["a"], splits=["a"])

    def key():
        return bytes(rng.choices(b"\0\1a\\\xff", k=rng.randint(1, 3)))

    model = {key(): rng.choice(["p", "q"]) for _ in range(60)}
    table.put_many((row, {"a:x": value}) for row, value in model.items())
    client = watch(db)
    for _ in range(25):
        start, stop, prefix = (key() * (rng.random() < 0.4) for _ in range(3))
        prefix, values = prefix[:1], rng.choice(["p", "pq"])
        wanted = [
            spelled(row)
            for row in sorted(model)
            if start <= row < (stop or b"\xff" * 4)
            if row.startswith(prefix) and model[row] in values
        ]
        query = {
            "row": spelled(start),
            "stop": spelled(stop),
            "prefix": spelled(prefix),
            "limit": 7,
        }
        query["filter"] = 'col("a:x") == "p"' * (values == "p")
        pages = [client.ask("rows", **query)]
        while pages[-1]["later"]:
            pages.append(client.ask("rows", **query, after=pages[-1]["rows"][-1]["row"]))
        assert [row for page in pages for row in texts(page)] == wanted
        pages = [client.ask("rows", **query, last=True)]
        while pages[0]["earlier"]:
            pages.insert(0, client.ask("rows", **query, before=pages[0]["rows"][0]["row"]))
        assert [row for page in pages for row in texts(page)] == wanted


def test_a_grid_shows_the_chosen_columns_and_the_version_that_a_filter_passed(db, watch):
    table = db.create_table("t", {"a": {"versions": 2}, "b": {}})
    table.put(keys.pack("cat", 1), {"a:x": "old", "b:y": "1"}, timestamp=1)
    table.put(keys.pack("cat", 1), {"a:x": "new"}, timestamp=2)
    table.put(keys.pack("cattle", 1), {"a:x": "other", "b:z": ""})
    client = watch(db)
    assert list(texts(client.ask("rows")).values()) == [["new", "1", None], ["other", None, ""]]
    for query, wanted in [
        ({"columns": "a:x, b:y", "prefix": 'keys.pack("cat")'}, ["new", "1"]),
        ({"filter": "ValueFilter(=, 'binary:old')"}, ["old"]),
        ({"columns": "b", "filter": 'col("a:x") == "new"'}, ["1"]),
    ]:
        assert list(texts(client.ask("rows", **query)).values()) == [wanted]


def test_a_wide_row_pages_by_column(db, watch):
    names = [f"a:{n:03}" for n in range(250)]
    db.create_table("t", ["a"]).put_many(
        [("narrow", {"a:000": "v"}), ("wide", dict(zip(names, names)))]
    )
    client = watch(db)
    page = client.ask("rows")
    assert [row["wide"] for row in page["rows"]] == [False, True]
    assert texts(page)["wide"] == names[:30]
    assert list(texts(client.ask("rows", filter='col("a:249").exists()'))) == ["wide"]
    pages = [client.ask("row", row="wide", offset=offset) for offset in (0, 100, 200)]
    assert [cell["text"] for page in pages for cell in page["cells"]] == names
    assert [page["more"] for page in pages] == [True, True, False]


def test_a_page_fetches_nothing_from_cold_storage(db, watch, tmp_path):
    table = db.create_table("t", {"o": MOB | {"cold_storage": f"file://{tmp_path}/cold"}})
    table.put("r", {"o:x": bytes(50_000)})
    table.flush()
    table.move_cold()
    client = watch(db)
    assert client.ask("rows")["rows"][0]["cells"][0]["size"] == 50_000
    assert client.source.observer().db.stats()["cold_reads"] == 0


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ('col("a:x") == "é"', col("a:x") == "é"),
        (
            r"(col('a:x') < b'\xff') & ~col('a:y').exists()",
            (col("a:x") < b"\xff") & ~col("a:y").exists(),
        ),
        (
            'col("a:x") > "1" or not col("a:x").isin(["p"])',
            (col("a:x") > "1") | ~col("a:x").isin(["p"]),
        ),
        (
            'col("a:n").between(keys.pack(-1), keys.pack(5))',
            col("a:n").between(keys.pack(-1), keys.pack(5)),
        ),
    ],
)
def test_the_filter_box_reads_col_as_python_does(text, wanted):
    assert filter_of(text) == wanted


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"filter": "kind = xray"}, 'looks like col("a:kind") == "xray"'),
        ({"filter": 'col("a:x") == xray'}, "xray is neither a quoted value"),
        ({"filter": 'col("a:x") = "p"'}, "bad filter"),
        ({"filter": 'col("a:x")'}, "compares nothing"),
        ({"filter": 'col("a:x") < 5'}, "keys.pack(5)"),
        ({"filter": 'col("a:x") == "p" & col("a:y") == "q"'}, "in parentheses"),
        ({"filter": 'col("a:x").__class__'}, "is neither"),
        ({"filter": 'col(print("a:x"))'}, "is neither"),
        ({"prefix": "keys.pack(cat)"}, "bad key"),
        ({"columns": "b:x"}, "no family"),
        ({"limit": 0}, "1 to 500"),
        ({"table": "u"}, "no table"),
    ],
)
def test_a_bad_box_is_named(db, watch, query, cause):
    db.create_table("t", ["a"])
    assert cause in watch(db).ask("rows", 400, **query)["error"]


def test_keys_are_decoded_and_can_be_typed_back():
    time = keys.reverse_time(1_700_000_000_000)
    for key, parts in {
        "héron\\".encode(): [("text", "héron\\")],
        b"0123456789abcdefg": [("text", "0123456789abcdefg")],  # which is also a packed UUID
        keys.pack("a", 2**63, date(2024, 2, 29)): [
            ("packed", p) for p in ("a", str(2**63), "2024-02-29")
        ],
        keys.pack("u1") + time: [("packed", "u1"), ("time", "2023-11-14 22:13:20")],
        b"u1_" + time + b"07": [("text", "u1_"), ("time", "2023-11-14 22:13:20"), ("text", "07")],
        b"a\n\xff": [("bytes", r"a\x0A\xFF")],
    }.items():
        assert key_parts(key) == parts and typed(spelled(key)) == key


def test_neighbouring_keys_differ_soon_after_their_cut():
    rows = sorted(f"{group}{'-' * 300}{n:03}" for group in "ab" for n in range(0, 300, 7))
    rests = [rest[:8] for _, rest in told_apart(rows)]
    assert all(one != other for one, other in zip(rests[::2], rests[1::2]))


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        ("Zoë\n".encode(), "text", "Zoë\n"),
        ((-7).to_bytes(8, signed=True), "counter", "-7"),
        (keys.pack(1.5, "a"), "packed", "1.5, a"),
        (b"\x80\x00", "bytes", "80 00"),
        (b"<svg/>", "text", "<svg/>"),
        *((picture(name), "picture", name) for name in ("PNG", "JPEG", "GIF", "WEBP", "BMP")),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_value_is_read_as_what_it_is(value, kind, text):
    assert guess(value, len(value)) == (kind, text)


def test_a_value_opens_in_full_with_its_versions(db, watch):
    table = db.create_table("t", {"a": MOB | {"versions": 5}})
    document, long = '{"id":18446744073709551617,"é":[1.10]}', "€" * 400_000
    table.put("r", {"a:x": document}, timestamp=2**62 + 1)
    table.put("r", {"a:x": long}, timestamp=7)
    client = watch(db)
    value = client.ask("value", row="r", column="a:x")
    assert value["json"] == '{\n  "id": 18446744073709551617,\n  "é": [\n    1.10\n  ]\n}'
    assert (value["text"], bytes.fromhex(value["hex"])) == (document, document.encode())
    assert [tuple(each.values()) for each in value["versions"]] == [
        (str(2**62 + 1), len(document.encode())),
        ("7", 1_200_000),
    ]
    older = client.ask("value", row="r", column="a:x", timestamp=7)
    assert older["text"] == long[: 2**20 // 3]
    assert client.http.get(older["url"], buffered=True).text == long
    assert "replaced or deleted" in client.ask("value", 400, row="r", column="a:y")["error"]


def test_only_a_picture_is_served_as_anything_but_an_inert_download(db, watch):
    stored = {
        "docs/page.html": b"<html><script>alert(1)</script>",
        'a"\r\nb.svg': b'<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>',
        "cat": picture(),
    }
    db.create_table("t", ["a"]).put_many((row, {"a:x": value}) for row, value in stored.items())
    client, served = watch(db), []
    for row, value in stored.items():
        url = client.ask("value", row=spelled(row.encode()), column="a:x")["url"]
        response = client.http.get(url, buffered=True)
        assert response.data == value and response.headers["X-Content-Type-Options"] == "nosniff"
        assert response.headers["Content-Security-Policy"].startswith("sandbox; default-src 'none'")
        served.append((response.mimetype, response.headers["Content-Disposition"]))
    assert served == [
        ("application/octet-stream", "attachment; filename=page.html"),
        ("application/octet-stream", "attachment; filename=ax0Dx0Ab.svg"),
        ("image/png", "attachment; filename=cat-x.png"),
    ]


def test_a_download_comes_in_pieces_and_keeps_the_database_open(db, watch):
    value = random.Random(1).randbytes(3_000_000)
    db.create_table("t", {"o": MOB}).put("r", {"o:x": value})
    client = watch(db)
    with client.http.get(client.ask("value", row="r", column="o:x")["url"]) as response:
        assert client.source.readers == 1 and response.content_length == len(value)
        pieces = list(response.response)
    assert b"".join(pieces) == value and max(map(len, pieces)) < 300_000
    assert client.source.readers == 0


def test_the_longest_key_can_be_read_and_downloaded(db, watch):
    db.create_table("t", ["a"]).put(key := b"\xff" * 32_767, {"a:x": "v"})
    client, query = watch(db), {"table": "t", "row": spelled(key), "column": "a:x"}
    url = client.http.post("/api/value", json=query).json["url"]
    assert len(url) < 65_000 and client.http.get(url, buffered=True).data == b"v"


def test_a_tables_version_follows_its_own_writes_alone(db, watch):
    table, other = db.create_table("t", ["a"]), db.create_table("u", ["a"])
    client, seen = watch(db), set()
    for write in (
        lambda: table.put("r", {"a:x": "1"}),
        lambda: table.put("r", {"a:x": "2"}),
        lambda: table.bulk_load([("s", {"a:x": "3"})]),
        lambda: table.delete_range("s"),
        lambda: table.delete("r"),
        table.truncate,
    ):
        write()
        version = client.ask("rows")["version"]
        assert version not in seen
        seen.add(version)
        other.put("r", {"a:x": "1"})
        assert client.ask("state")["table"]["version"] == version


def test_a_read_stops_when_its_page_hangs_up(db):
    table = db.create_table("t", ["a"])
    table.put_many((b"%d" % n, {"a:x": "1"}) for n in range(500))
    server, page = socket.socketpair()
    ended = threading.Event()

    def endless():
        try:
            page.close()
            while True:
                table.count(filter="ValueFilter(=, 'binary:2')")
        finally:
            ended.set()

    with server:
        assert while_connected(server, table.count) == 500
        with pytest.raises(Cancelled):
            while_connected(server, endless)
    assert ended.wait(60) and table.count() == 500
