"""What a query reads, counted at the backend, and what EXPLAIN says of it."""

import pyarrow as pa
import pytest

import lsmkv
from lsmkv._sql import duck
from tests.sql.conftest import column, day, image, plan


@pytest.mark.parametrize(
    ("rest", "parameters", "expected"),
    [
        ("label = ? AND taken > ? AND score < ?", ["cat", day(30), 0.9], [35, 33, 31]),
        ("label = 'cat' ORDER BY taken DESC LIMIT 1", [], [39]),
        ("label = 'cat' ORDER BY taken LIMIT 2", [], [1, 3]),
        ("label IN ('dog', 'cat') AND taken <= DATE '2024-01-03'", [], [1, 2, 0]),
        (
            "(label = 'cat' AND taken = ?) OR (label = 'dog' AND taken < ?)",
            [day(5), day(1)],
            [5, 0],
        ),
        ("label LIKE 'd%' AND n BETWEEN 2.5 AND 6", [], [6, 4]),
        ("(label, taken) IN (('cat', ?), ('dog', ?))", [day(1), day(2)], [1, 2]),
        ("NOT (n > 1 OR score IS NULL)", [], [1, 0]),
        ("n = NULL", [], []),
        ("label IN ? AND taken IN ?", [["cat"], (day(1), day(3), None)], [3, 1]),
        ("n IN ? AND label NOT IN ?", [[3, 4, 5], ["dog"]], [5, 3]),
        ("n IN ?", [[]], []),
    ],
)
def test_a_scan_that_is_the_answer_reads_just_it(
    photos, reads, monkeypatch, rest, parameters, expected
):
    monkeypatch.setattr(duck.Session, "add_table", None)
    assert column(photos, f"SELECT n FROM photos WHERE {rest}", parameters) == expected
    assert reads.rows == len(expected)
    assert reads.cells <= {b"a:_0", b"a:n", b"a:score"}


def test_conditions_narrow_the_scans_that_feed_duckdb(photos, reads):
    recent = "taken > ?::TIMESTAMP - INTERVAL 4 DAY"
    statement = f"SELECT sum(n) FROM photos WHERE label = 'cat' AND {recent} AND n % 5 <> 0"
    assert column(photos, statement, [day(38)]) == [37 + 39]
    assert (reads.rows, reads.cells) == (3, {b"a:_0", b"a:n"})
    join = "SELECT count(*) FROM photos x LEFT JOIN photos y ON x.n = y.n AND y.n < 1 WHERE x.n < 2"
    assert (column(photos, join), reads.rows) == ([2], 3 + 3)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("SELECT image FROM photos WHERE label = 'cat' AND score < 0.1", [image(3), image(1)]),
        ("SELECT image FROM photos WHERE n * 2 = 10", [image(5)]),
        ("SELECT image, * EXCLUDE image FROM photos WHERE n * 2 = 10", [image(5)]),
        ("SELECT o.image AS picture FROM photos ORDER BY score DESC LIMIT 1", [image(39)]),
        ("SELECT image FROM photos LIMIT 1 OFFSET 2", [image(35)]),
        ("SELECT sum(octet_length(image)) FROM photos WHERE n % 20 = 0", [200 + 200]),
        ("SELECT image FROM (SELECT * FROM photos) WHERE abs(n) = 7", [image(7)]),
        (
            "WITH p AS (SELECT n, image FROM photos) SELECT p.image FROM p ORDER BY n LIMIT 1",
            [image(0)],
        ),
        ("SELECT md5(image) = md5(?) FROM (SELECT * FROM photos) WHERE abs(n) = 0", [True]),
        (
            "SELECT image FROM photos WHERE n = 1 AND score * 2 > 0 UNION SELECT NULL ORDER "
            "BY 1 LIMIT 1",
            [image(1)],
        ),
        ("SELECT image FROM photos JOIN range(1) r ON n = r.range", [image(0)]),
        ("SELECT md5(p.image) = md5(?) FROM photos p JOIN range(1) r ON n = r.range", [True]),
        ("SELECT count(*) FROM (SELECT * FROM photos)", [40]),
    ],
)
def test_no_object_of_a_rejected_row_is_read(photos, statement, expected):
    assert column(photos, statement, [image(0)] * statement.count("?")) == expected
    wanted = {400: 2, 40: 0}.get(expected[0], len(expected))
    assert photos.table("photos").stats()["mob_reads"] == wanted


def test_a_star_leaves_objects_to_the_end_too(photos):
    assert list(photos.sql("SELECT * FROM photos ORDER BY n LIMIT 1")) == [
        ("dog", day(0), 0, 0, image(0))
    ]
    photos.sql("UPDATE photos SET n = n + 1")
    photos.sql("DELETE FROM photos WHERE n % 2 = 0")
    assert photos.table("photos").stats()["mob_reads"] == 1


def test_a_salted_table_comes_in_key_order(db, reads):
    db.sql(
        "CREATE TABLE t (k INTEGER PRIMARY KEY, o.v VARCHAR) SALT_BUCKETS=4, "
        "IS_MOB=true, MOB_THRESHOLD=1"
    )
    db.sql("UPSERT INTO t SELECT range, 'value' FROM range(-50, 50)")
    assert len(db.table("t").regions()) == 4
    assert column(db, "SELECT k FROM t") == list(range(-50, 50))
    assert list(db.sql("SELECT * FROM t WHERE k < 9 ORDER BY k DESC LIMIT 2")) == [
        (8, "value"),
        (7, "value"),
    ]
    assert db.table("t").stats()["mob_reads"] == 2
    reads.rows = 0
    assert (column(db, "SELECT k FROM t WHERE k IN (7, 3)"), reads.rows) == ([3, 7], 2)


def test_explain_tells_all_of_the_object_query(photos):
    statement = (
        "SELECT image FROM photos WHERE label = ? AND taken > ? AND score < ? ORDER BY "
        "taken LIMIT 3"
    )
    assert plan(photos, statement, ["cat", day(3), 0.5]).splitlines() == [
        "Scan 1 key range of photos",
        "  key: label = ? AND taken > ?",
        "  filter, in the scan: score < ?",
        "  no index: the table has none",
        "  columns: none",
        "  objects, read only for the rows that are kept: image",
        "  order: the key's, reversed, so there is nothing to sort",
        "  limit: it stops after 3 rows",
        "The scan's rows are the answer",
    ]


@pytest.mark.parametrize(
    "what", ["image FROM t", "image FROM t WHERE k % 1 = 0", "image || 'x' FROM t WHERE k % 1 = 0"]
)
def test_objects_are_read_as_their_rows_are_asked_for(db, what):
    db.sql("CREATE TABLE t (k INTEGER PRIMARY KEY, o.image VARBINARY) o.IS_MOB=true")
    db.load("t", pa.table({"k": range(100), "image": [bytes(300_000)] * 100}))
    result = db.sql(f"SELECT {what}")
    assert len(next(result)[0]) >= 300_000
    assert db.table("t").stats()["mob_reads"] <= 40
    assert sum(1 for _ in result) == 99


def test_a_plan_follows_the_table_that_it_meets(db):
    with lsmkv.memory() as other:
        for each, kind in (db, "INTEGER"), (other, "VARCHAR"):
            each.sql(f"CREATE TABLE t (k {kind} PRIMARY KEY)")
            each.sql(f"UPSERT INTO t VALUES (1::{kind})")
        assert [list(each.sql("SELECT * FROM t")) for each in (db, other)] == [[(1,)], [("1",)]]
    db.sql("ALTER TABLE t ADD d DATE")
    assert list(db.sql("SELECT * FROM t")) == [(1, None)]


@pytest.mark.parametrize("buckets", [1, 3, 256])
def test_buckets_are_merged_over_many_batches(db, buckets):
    db.sql(f"CREATE TABLE t (k INTEGER PRIMARY KEY, v INTEGER) SALT_BUCKETS={buckets}")
    db.sql("UPSERT INTO t SELECT range, -range FROM range(4000)")
    rows = [(k, -k) for k in range(4000)]
    assert list(db.sql("SELECT * FROM t")) == rows
    assert list(db.sql("SELECT * FROM t WHERE v < -9 ORDER BY k DESC")) == rows[:9:-1]
