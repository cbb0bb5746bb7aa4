"""Other processes: one that is killed, one that forgets to close, and one that holds the lock."""

import os
import signal

import pytest

import lsmkv
from tests.conftest import first
from tests.engine.helpers import eventually, noise, python

# Write n is a batch over two regions and two families. Its number is printed once it has returned.
WRITER = """
    import itertools, os, random, sys
    import lsmkv

    path, durability = sys.argv[1:]
    db = lsmkv.open(path, durability=durability, memstore_size=32 << 10)
    families = {"a": {"blocksize": 1024}, "o": {"is_mob": True, "mob_threshold": 200}}
    table = db.create_table("t", families, splits=["m"], max_filesize=16 << 10, exist_ok=True)
    for n in itertools.count(table.count(prefix="a")):
        value = random.Random(n).randbytes(100 + n % 3 * 100)
        with table.batch() as batch:
            batch.put(b"a%06d" % n, {b"a:x": value, b"o:x": value})
            batch.put(b"z%06d" % n, {b"o:x": value})
        table.put(b"m", {b"a:last": b"%d" % n})
        os.write(1, b"%d\\n" % n)
"""


@pytest.mark.parametrize("durability", first(1, ["sync_wal", "fsync_wal"]))
def test_sigkill_loses_no_acknowledged_write(tmp_path, durability):
    for round, writes in enumerate([1, 150, 40, 400]):
        with python(WRITER, tmp_path, durability) as writer:
            lines = [writer.stdout.readline() for _ in range(writes)]
            writer.kill()
            acknowledged = int([*lines, *writer.stdout][-1])
            assert writer.wait() == -signal.SIGKILL
        if round % 2 == 0:
            continue  # the next writer does the recovery itself

        with lsmkv.open(tmp_path) as db:
            table = db.table("t")
            count = table.count(prefix="a")
            assert count - 1 in (acknowledged, acknowledged + 1)
            assert int(table.get(b"m")[b"a:last"]) in (acknowledged, count - 1)
            values = list(enumerate(noise(n, 100 + n % 3 * 100) for n in range(count)))
            assert list(table.scan(prefix="a")) == [
                (b"a%06d" % n, {b"a:x": value, b"o:x": value}) for n, value in values
            ]
            assert list(table.scan(prefix="z")) == [
                (b"z%06d" % n, {b"o:x": value}) for n, value in values
            ]


EVERY_WRITE = """
    import os, signal, sys
    import lsmkv

    path, durability, ending = sys.argv[1:]
    db = lsmkv.open(path, durability=durability, clock=lambda: 5000)
    table = db.create_table("t", {"a": {"versions": 3}, "o": {"is_mob": True, "mob_threshold": 1}})
    table.put(b"gone", {b"a:x": b"1"})
    table.delete(b"gone")
    table.put_many((b"r", {b"a:x": value}) for value in (b"1", b"2"))
    table.put(b"r", {b"o:x": b"mob"}, timestamp=7, ttl=60)
    table.increment(b"r", b"a:n", 5)
    exec(ending)
"""
KILL = "os.kill(os.getpid(), signal.SIGKILL)"


@pytest.mark.parametrize(
    ("durability", "ending"),
    [
        ("sync_wal", KILL),
        ("async_wal", f"db.sync(); {KILL}"),
        ("skip_wal", f"table.flush(); {KILL}"),
        ("skip_wal", "db.close()"),
        ("skip_wal", "pass"),
        ("async_wal", "pass"),
        ("sync_wal", "pass"),
    ],
)
def test_writes_and_their_order_survive_the_end_of_the_program(tmp_path, durability, ending):
    with python(EVERY_WRITE, tmp_path, durability, ending) as program:
        assert program.wait(60) == (-signal.SIGKILL if KILL in ending else 0)

    with lsmkv.open(tmp_path, clock=lambda: 1000) as db:
        table = db.table("t")
        table.put(b"r", {b"a:x": b"3"})
        assert [(cell.column, cell.value, cell.ttl) for cell in table.scan_cells()] == [
            (b"a:n", (5).to_bytes(8), None),
            (b"a:x", b"3", None),
            (b"a:x", b"2", None),
            (b"a:x", b"1", None),
            (b"o:x", b"mob", 60),
        ]
        table.put(b"gone", {b"a:x": b"back"})
        assert table.get(b"gone") == {b"a:x": b"back"}


def test_an_async_write_reaches_the_log_by_itself(tmp_path):
    def logged():
        return any(b"unmistakable" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())

    ending = "table.put(b'last', {b'a:x': b'unmistakable'}); input()"
    with python(EVERY_WRITE, tmp_path, "async_wal", ending):
        eventually(logged)
    with lsmkv.open(tmp_path) as db:
        assert db.table("t").get(b"last") == {b"a:x": b"unmistakable"}


def test_the_lock_names_its_holder_and_dies_with_it(tmp_path):
    with python(EVERY_WRITE, tmp_path, "sync_wal", "print(flush=True); input()") as holder:
        holder.stdout.readline()
        with pytest.raises(lsmkv.LockedError, match=rf"\b{holder.pid}\b") as refusal:
            lsmkv.open(tmp_path)
        assert str(tmp_path) in str(refusal.value)
    with lsmkv.open(tmp_path) as db:
        assert db.table("t").exists(b"r")


def test_one_process_cannot_open_a_folder_twice(tmp_path):
    (tmp_path / "link").symlink_to("db")
    with lsmkv.open(tmp_path / "db") as db:
        for path in ("db", "link", "db"):  # a refusal must not release the lock
            with pytest.raises(lsmkv.LockedError, match=rf"\b{os.getpid()}\b"):
                lsmkv.open(tmp_path / path)
        db.create_table("t", ["a"])
    with lsmkv.open(tmp_path / "link") as db:
        assert db.tables() == ["t"]
