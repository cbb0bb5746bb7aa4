"""SQL runs in the caller's process, on the calls that the owner carries out."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow
import pytest

import lsmkv

STATEMENTS = [
    "CREATE TABLE p (id INTEGER PRIMARY KEY, city VARCHAR, o.photo VARBINARY) o.IS_MOB=true",
    "UPSERT INTO p (id, city) SELECT id, city FROM loaded",
    "CREATE INDEX by_city ON p (city)",
    "INSERT INTO p VALUES (-1, 'Rome', 'abc'::BLOB)",
    "UPDATE p SET city = 'Kyiv' WHERE id BETWEEN 10 AND 19",
    "DELETE FROM p WHERE city IN ('c1', 'c2') OR id > 2900",
    "SELECT * FROM p WHERE id = -1",
    "SELECT id FROM p WHERE city = 'Kyiv' ORDER BY id",
    "SELECT id, city FROM p ORDER BY city DESC, id LIMIT 5",
    "SELECT p.city, count(*), sum(l.id) FROM p JOIN loaded l USING (id) GROUP BY 1 ORDER BY 1",
    "EXPLAIN SELECT id FROM p WHERE city = 'Kyiv'",
    "ALTER TABLE p DROP COLUMN photo",
    "SHOW CREATE TABLE p",
    "SELECT * FROM p",
    "DROP TABLE p",
]


def answers(db):
    frame = pyarrow.table({"id": range(3000), "city": [f"c{n % 7}" for n in range(3000)]})
    assert db.load("loaded", frame, key="id") == 3000
    found = []
    for statement in STATEMENTS:
        if statement.startswith("EXPLAIN"):  # its estimates count a row once in each file
            db.table("p").flush()
            db.table("p").compact(major=True)
        result = db.sql(statement)
        found.append((list(result), result.rowcount))
    return found


def test_a_client_gets_the_answers_of_a_plain_database(client):
    with lsmkv.memory() as plain:
        assert answers(client) == answers(plain)


def test_statements_that_write_are_serializable_across_handles(owner, client):
    client.sql("CREATE TABLE accounts (id INTEGER NOT NULL PRIMARY KEY, balance BIGINT)")
    client.sql("INSERT INTO accounts VALUES (0, 0), (1, 0)")

    def transfer(db):
        for _ in range(10):
            db.sql("UPDATE accounts SET balance = balance + 2 * id - 1")
            assert sum(each for (each,) in db.sql("SELECT balance FROM accounts")) == 0

    with ThreadPoolExecutor() as pool:
        list(pool.map(transfer, [owner, client, client]))
    assert list(owner.sql("SELECT balance FROM accounts")) == [(-30,), (30,)]
    with pytest.raises(lsmkv.SqlError):
        client.sql("INSERT INTO accounts VALUES (2, 0), (1, 0)")
    assert client.table("accounts").count() == 2
