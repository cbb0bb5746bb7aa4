"""Handles in forked and spawned processes."""

import multiprocessing
import pickle
import subprocess
import sys

import pytest

import lsmkv
from tests.conftest import quick


def fetch(table, row):
    return table.get(row)[b"a:x"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_a_read_only_table_goes_to_a_pool(db, tmp_path, method):
    table = db.create_table("t", ["a"])
    table.put("flushed", {"a:x": "1"})
    table.flush()
    table.put("logged", {"a:x": "2"})
    with (
        lsmkv.open(tmp_path / "db", read_only=True) as replica,
        multiprocessing.get_context(method).Pool(2) as pool,
    ):
        tasks = [(replica.table("t"), row) for row in ("flushed", "logged")]
        assert pool.starmap(fetch, tasks) == [b"1", b"2"]


def test_a_writer_cannot_be_pickled(db):
    for handle in (db, db.create_table("t", ["a"])):
        with pytest.raises(TypeError, match="read_only=True"):
            pickle.dumps(handle)


def run(program, *arguments):
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", program, *arguments], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


FORKED_WRITER = """
import lsmkv, os, sys
db = lsmkv.open(sys.argv[1], durability=sys.argv[2])
table = db.create_table("t", ["a"])
table.put("before", {"a:x": "1"})
scan, files = table.scan(), sorted(os.listdir(sys.argv[1]))
if os.fork() == 0:
    for use in (lambda: table.put("child", {"a:x": "1"}), lambda: table.get("before"), table.flush,
                lambda: table.increment("r", "a:n"), db.tables, db.sync, lambda: next(scan)):
        try:
            use()
            os._exit(1)
        except lsmkv.ClosedError as error:
            assert "forked" in str(error)
    db.close()
    sys.exit(0)  # with every exit handler
assert os.wait()[1] == 0
assert sorted(os.listdir(sys.argv[1])) == files
try:
    lsmkv.open(sys.argv[1])
    sys.exit("the child released the parent's lock")
except lsmkv.LockedError:
    table.put("after", {"a:x": "1"})

hold, release = os.pipe()
if os.fork() == 0:
    os.close(release)
    os.read(hold, 1)
    os._exit(0)
db.close()
with lsmkv.open(sys.argv[1]) as db:  # though a child lives on
    assert [row for row, _ in db.table("t").scan()] == [b"after", b"before"]
"""


@pytest.mark.parametrize("durability", quick(["skip_wal", "async_wal", "sync_wal"], "sync_wal"))
def test_a_forked_child_cannot_use_or_harm_the_writer(tmp_path, durability):
    run(FORKED_WRITER, tmp_path, durability)


FORKED_READER = """
import lsmkv, os, sys, threading
with lsmkv.open(sys.argv[1]) as db:
    db.create_table("t", ["a"]).put_many((b"%04d" % n, {"a:x": "v" * 50}) for n in range(2000))
replica = lsmkv.open(sys.argv[1], read_only=True, block_cache_size=50_000)
table = replica.table("t")

def busy():  # so that forks find the cache and the replica in use
    while True:
        table.count()
        replica.refresh()

sys.setswitchinterval(1e-5)
threading.Thread(target=busy, daemon=True).start()
for _ in range(20):
    if os.fork() == 0:
        replica.refresh()
        os._exit(table.count() != 2000)
    assert os.wait()[1] == 0
os._exit(0)
"""


def test_a_read_only_handle_survives_fork(tmp_path):
    run(FORKED_READER, tmp_path)
