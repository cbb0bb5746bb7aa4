import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from uuid import UUID

import pytest

import lsmkv
from lsmkv import SqlError
from lsmkv._sql import alter, definition_of, is_read_only, split_script, writes
from tests.sql.conftest import column, day, plan


def test_a_tables_life_on_every_backend(any_db, name):
    def sql(statement, *parameters):
        return any_db.sql(statement.replace("$t", name), parameters)

    sql("CREATE TABLE $t (k INTEGER PRIMARY KEY, Name VARCHAR, a.n BIGINT)")
    assert (
        sql("INSERT INTO $t VALUES (1, 'a', 10), (2, ?, -(2 * 10)), (3, NULL, NULL)", "b").rowcount
        == 3
    )
    sql("UPSERT INTO $t (k, a.n) VALUES (1, NULL)")
    assert sql("UPDATE $t AS x SET n = x.n + k, name = 'c' WHERE k > 1").rowcount == 2
    sql("ALTER TABLE $t ADD b.d DATE, e BOOLEAN")
    sql("CREATE INDEX by_name ON $t (name, k)")
    sql("UPSERT INTO $t (k, d) SELECT k + 2, '2024-01-01' FROM $t WHERE k > 1")
    assert sql("DELETE FROM $t WHERE k = 5 OR k = 6").rowcount == 1
    hinted = "SELECT /*+ INDEX($t by_name) */ k FROM $t"
    assert list(sql(f"{hinted} WHERE name = 'c' AND k > 2")) == [(3,)]
    assert list(sql(f"{hinted} ORDER BY name DESC, k DESC LIMIT 1")) == [(3,)]
    sql("ALTER TABLE $t DROP COLUMN e")
    result = sql("SELECT * FROM $t")
    assert (result.columns, result.rowcount) == (["k", "Name", "n", "d"], -1)
    assert list(result) == [
        (1, "a", None, None),
        (2, "c", -18, None),
        (3, "c", None, None),
        (4, None, None, date(2024, 1, 1)),
    ]
    sql("DROP INDEX by_name ON $t")
    assert (name,) in list(sql("SHOW TABLES"))
    sql("DROP TABLE $t")
    assert name not in any_db.tables()


def test_on_hbase_only_a_hint_uses_an_index(server):
    with lsmkv.open(server.url) as db:
        db.sql("CREATE TABLE hinted (k INTEGER PRIMARY KEY, v INTEGER)")
        db.sql("CREATE INDEX i ON hinted (v)")
        assert "only a hint" in plan(db, "SELECT k FROM hinted WHERE v = 1")
        assert "  index: i" in plan(db, "SELECT /*+ INDEX(hinted i) */ k FROM hinted WHERE v = 1")
        db.sql("DROP TABLE hinted")


def test_show_create_table_makes_the_same_table(db):
    db.sql("""create table ns.Things (a."it's ""x"" " decimal(7, 2), b int not null, v float[3],
        k varchar(9), constraint pk primary key (k desc, b))
        a.versions=3 ttl=600, compression='gz', MAX_FILESIZE='100000' SPLIT ON ('m', ('c', 5))""")
    (statement,) = column(db, "SHOW CREATE TABLE NS.things")
    assert statement.splitlines() == [
        'CREATE TABLE "ns"."Things" (',
        """  "a"."it's ""x"" " DECIMAL(7,2),""",
        '  "k" VARCHAR(9) NOT NULL,',
        '  "0"."v" FLOAT ARRAY[3],',
        '  "b" INTEGER NOT NULL,',
        '  CONSTRAINT "pk" PRIMARY KEY ("k" DESC, "b")',
        ") COLUMN_ENCODED_BYTES=0, TTL=600, COMPRESSION='GZ', "
        '"a".VERSIONS=3, MAX_FILESIZE=100000',
    ]
    table = db.table("ns:Things")
    assert [region.start for region in table.regions()] == [b"", b"\x92\xff", b"\x9c\xff\x80\0\0\5"]
    with lsmkv.memory() as other:
        other.sql(statement)
        assert column(other, "SHOW CREATE TABLE ns.Things") == [statement]
        assert other.table("ns:Things").families() == table.families()


def test_names_keep_their_case_and_match_in_any(db):
    db.sql('CREATE TABLE Päevad (Id INTEGER PRIMARY KEY, Info."Õhk" DOUBLE, "select" VARCHAR)')
    db.sql("""UPSERT INTO PÄEVAD (ID, INFO.õhk, "SELECT") VALUES (1, 2, 'x')""")
    for where in "id = 1", "päevad.info.õhk * 2 = 4":
        result = db.sql(f'SELECT ID, õhk, "Select" FROM päevad WHERE {where}')
        assert (result.columns, list(result)) == (["Id", "Õhk", "select"], [(1, 2.0, "x")])
    assert list(db.table("Päevad").get(b"\x80\0\0\1")) == [
        b"0:select",
        b"Info:_0",
        "Info:Õhk".encode(),
    ]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("SELECT 7 // 2, 7 / 2, ? || 'b', 1::HUGEINT", [(3, 3.5, "ab", 1)]),
        ("FROM photos SELECT max(n) WHERE label <> ?", [(39,)]),
        ("WITH photos AS (SELECT n FROM photos WHERE n < 1) SELECT *, ? FROM photos", [(0, "a")]),
        ("SELECT n FROM photos WHERE n > 38 UNION ALL SELECT length(?) ORDER BY 1", [(1,), (39,)]),
        (
            "SELECT n FROM photos QUALIFY row_number() OVER (PARTITION BY label ORDER BY n) "
            "= 1 AND label > ? ORDER BY 1",
            [(0,), (1,)],
        ),
        ("SELECT count(*) OVER () FROM photos WHERE label > ? ORDER BY label LIMIT 1", [(40,)]),
        ("SELECT n AS label FROM photos WHERE label > ? ORDER BY label LIMIT 1", [(0,)]),
        (
            "SELECT n FROM photos x WHERE label > ? AND NOT EXISTS (FROM photos WHERE a.n > x.n)",
            [(39,)],
        ),
        (
            "SELECT max(COLUMNS('^n$')) FROM photos WHERE label = 'CAT' COLLATE NOCASE OR "
            "label = ?",
            [(39,)],
        ),
        ("SELECT p.n FROM (SELECT photos AS p FROM photos) WHERE p.n < length(?)", [(0,)]),
        (
            "WITH RECURSIVE r(i) AS (SELECT 37 UNION SELECT n FROM r JOIN photos ON n = i + "
            "1) SELECT count(*), ? FROM r",
            [(3, "a")],
        ),
        ("SELECT repeat('0', 31 + length(?))::UUID", [(UUID(int=0),)]),
    ],
)
def test_queries_mean_what_they_mean_in_duckdb(photos, statement, expected):
    assert list(photos.sql(statement, ["a"])) == expected


def test_embeddings_can_be_searched(db):
    db.sql("CREATE TABLE t (k INTEGER PRIMARY KEY, e FLOAT ARRAY[2])")
    db.sql("UPSERT INTO t VALUES (1, ARRAY[1, 0]), (2, ?), (3, NULL)", [[0.0, 1.0]])
    nearest = "SELECT k FROM t ORDER BY array_distance(e, ?::FLOAT[2]) LIMIT 1"
    assert column(db, nearest, [[0.1, 0.9]]) == [2]


def test_a_view_gives_types_to_bytes_and_leaves_them_alone(db):
    table = db.create_table("events", ["a", "b"])
    table.put("x", {"a:name": "Ann"})
    table.increment("x", "a:hits", 5)
    table.put("y", {"b:other": "1"})
    db.sql("CREATE VIEW events (k VARCHAR PRIMARY KEY, a.name VARCHAR, a.hits UNSIGNED_LONG)")
    db.sql("CREATE INDEX i ON events (hits)")
    assert list(db.sql("SELECT * FROM events")) == [("x", "Ann", 5), ("y", None, None)]
    assert column(db, "SELECT name FROM events WHERE k = 'y'") == [None]
    assert column(db, "SELECT k FROM events WHERE hits IS NULL") == ["y"]
    assert column(db, "SELECT k FROM events ORDER BY hits LIMIT 1") == ["x"]
    for statement, cause in ("DELETE FROM events", "read-only"), ("DROP TABLE events", "DROP VIEW"):
        with pytest.raises(SqlError, match=cause):
            db.sql(statement)
    db.sql("ALTER VIEW events DROP COLUMN name")
    db.sql("DROP VIEW events")
    assert (definition_of(table), table.get("x")[b"a:name"]) == (None, b"Ann")


def test_a_dropped_columns_values_never_come_back(photos, monkeypatch):
    photos.sql("CREATE INDEX i ON photos (n, taken)")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(alter, "_keys", lambda *_: 1 / 0)  # as if the process died before deleting
        photos.sql("ALTER TABLE photos DROP COLUMN n")
    photos.sql("ALTER TABLE photos ADD a.n VARCHAR")
    assert column(photos, "SELECT count(n) FROM photos") == [0]
    assert photos.table("photos").indexes() == {}


def test_if_exists_and_if_not_exists_change_nothing(photos):
    before = column(photos, "SHOW CREATE TABLE photos")
    for statement in [
        "CREATE TABLE IF NOT EXISTS PHOTOS (k INTEGER PRIMARY KEY)",
        "ALTER TABLE photos ADD IF NOT EXISTS N VARCHAR",
        "ALTER TABLE photos DROP COLUMN IF EXISTS nothing",
        *(f"DROP {kind} IF EXISTS nothing" for kind in ("TABLE", "VIEW", "INDEX")),
        *["CREATE INDEX IF NOT EXISTS i ON photos (n) INCLUDE (score)"] * 2,
    ]:
        photos.sql(statement)
    assert column(photos, "SHOW CREATE TABLE photos") == before


def test_types_travel_with_the_table(tmp_path):
    with lsmkv.open(tmp_path / "db") as db:
        db.sql("CREATE TABLE t (k INTEGER PRIMARY KEY)")
        db.sql("UPSERT INTO t VALUES (-1)")
        db.snapshot("t", "s")
        db.clone_snapshot("s", "clone")
        db.sql("ALTER TABLE t ADD v DATE")
        db.backup(tmp_path / "backup")
        for path in "db", "backup":
            with lsmkv.open(tmp_path / path, read_only=True) as replica:
                assert list(replica.sql("SELECT * FROM clone, t")) == [(-1, -1, None)]
                with pytest.raises(lsmkv.ReadOnlyError):
                    replica.sql("DELETE FROM t")


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT n FROM photos",
        "SELECT n FROM photos WHERE label IN ('cat', 'dog')",
        "SELECT n FROM photos WHERE n IN (SELECT n + 0 FROM photos)",
    ],
)
def test_a_result_is_of_the_moment_of_its_statement(photos, statement):
    result = photos.sql(statement)
    photos.sql("DELETE FROM photos")
    assert sorted(n for (n,) in result) == list(range(40))


@pytest.mark.parametrize("shared", [False, True])
def test_writes_are_serializable(tmp_path, shared):
    with lsmkv.open(tmp_path / "db", shared=shared) as db:
        db.sql("CREATE TABLE t (k INTEGER PRIMARY KEY, n INTEGER)")
        db.sql("UPSERT INTO t VALUES (0, 0), (1, 0)")

        def work(_):
            handle = lsmkv.open(tmp_path / "db", shared=True) if shared else db
            for _ in range(5):
                handle.sql("UPDATE t SET n = n + 2 * k - 1 WHERE k < 2")
                handle.sql("INSERT INTO t SELECT max(k) + 1, 0 FROM t")
                assert sum(column(handle, "SELECT n FROM t WHERE k IN (0, 1)")) == 0
            if shared:
                handle.close()

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(work, range(3)))
        assert list(db.sql("SELECT max(n), count(*) FROM t")) == [(15, 17)]


def test_an_index_on_a_key_column_misses_no_row_written_meanwhile(db):
    db.sql("CREATE TABLE t (g INTEGER, k INTEGER, v INTEGER, PRIMARY KEY (g, k))")
    db.sql("UPSERT INTO t SELECT range, 1, 1 FROM range(1500)")
    built, added = threading.Event(), []

    def write():
        while not built.wait(0.001):
            added.append(db.sql("UPSERT INTO t VALUES (?, 1, 1)", [-1 - len(added)]))

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            db.sql("CREATE INDEX i ON t (k)")
        finally:
            built.set()
        writer.result()
    assert column(db, "SELECT /*+ INDEX(t i) */ count(*) FROM t WHERE k = 1") == [1500 + len(added)]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("INSERT INTO t VALUES (3, 'c'), (1, 'c')", "already has the key k = 1"),
        ("INSERT INTO t VALUES (3, 'c'), (3, 'c')", "given twice the key k = 3"),
        ("UPSERT INTO t (k) VALUES (1), (3)", "'v' .* cannot be NULL"),
        ("UPDATE t SET v = nullif(v, 'b')", "'v' .* cannot be NULL"),
        ("UPDATE t SET v = CASE k WHEN 2 THEN error('oops') ELSE 'c' END", "oops"),
    ],
)
def test_a_statement_that_fails_writes_nothing(db, statement, cause):
    db.sql("CREATE TABLE t (k INTEGER PRIMARY KEY, v VARCHAR NOT NULL)")
    db.sql("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    with pytest.raises(SqlError, match=cause):
        db.sql(statement)
    assert list(db.sql("SELECT * FROM t")) == [(1, "a"), (2, "b")]


def test_a_statement_past_the_batch_limit_writes_nothing(photos, monkeypatch):
    monkeypatch.setattr(writes, "MAX_BATCH", 100)
    with pytest.raises(lsmkv.LimitError, match="narrow it with WHERE"):
        photos.sql("DELETE FROM photos")
    assert photos.table("photos").count() == 40


def test_a_definition_decodes_a_tables_bytes(photos):
    table = photos.table("photos")
    definition, (row, data) = definition_of(table), next(table.scan(columns=["a"]))
    assert definition.decode_key(row) == ("cat", day(39))
    columns = {cell: definition.column_at(cell) for cell in data}
    values = {
        c.name: definition.decode_cell(row, c, data[cell]) for cell, c in columns.items() if c
    }
    assert values == {"n": 39, "score": 39 / 40}


def test_scripts_are_divided_and_told_apart():
    script = "-- a; comment\nSELECT ';', \"a;\" /* ; */;;\n\n"
    script += "  /* x */ upsert $$;$$ e'\\';'; explain delete"
    statements, rest = split_script(script)
    assert statements == [(2, "SELECT ';', \"a;\" /* ; */"), (4, "upsert $$;$$ e'\\';'")]
    assert [*map(is_read_only, [text for _, text in statements] + [rest])] == [True, False, True]
    assert split_script("SELECT ';", whole=True) == ([(1, "SELECT ';")], "")


def test_update_and_delete_take_an_order_and_a_limit(db):
    db.sql("CREATE TABLE t (k INTEGER PRIMARY KEY, b BOOLEAN)")
    db.sql("UPSERT INTO t (k) SELECT * FROM range(4)")
    assert db.sql("DELETE FROM t LIMIT 1").rowcount == 1
    assert db.sql("UPDATE t SET b = k IS DISTINCT FROM 2 ORDER BY k DESC LIMIT 2").rowcount == 2
    assert list(db.sql("SELECT * FROM t")) == [(1, None), (2, False), (3, True)]


def test_an_expressions_name_has_its_parameters_as_they_were_written(db):
    assert db.sql("SELECT ? + 1, '$p0'", [1]).columns == ["(? + 1)", "'$p0'"]


@pytest.mark.parametrize("word", ["range", "Object", "list", "row", "map", "force", "lock", "drop"])
def test_a_column_may_be_named_as_another_databases_keyword(db, word):
    db.sql(f"CREATE TABLE t (k INTEGER PRIMARY KEY, {word} INTEGER)")
    db.sql("UPSERT INTO t VALUES (1, 1), (2, 5)")
    db.sql(f"UPDATE t SET {word} = {word} + 1 WHERE {word} < 2")
    assert list(db.sql(f"SELECT k, {word} FROM t WHERE {word} < 3")) == [(1, 2)]
    assert list(db.sql(f"SELECT {word}, MAP {{1: 7}}[1] FROM t GROUP BY {word} ORDER BY 1")) == [
        (2, 7),
        (5, 7),
    ]
