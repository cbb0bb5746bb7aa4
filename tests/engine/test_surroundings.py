"""What a program may do around an open database: replace its folder, signal it, limit it."""

import resource
import shutil

import pytest

import lsmkv
from tests.engine.helpers import eventually, python
from tests.engine.test_folder import contents

REMOVALS = {
    "removed": shutil.rmtree,
    "emptied": lambda path: [file.unlink() for file in list(path.iterdir())],
    "moved": lambda path: path.rename(path.with_name("aside")),
}


def build(path, value):
    with lsmkv.open(path, background=False) as db:
        db.create_table("t", ["a"]).put("r", {"a:v": value})


@pytest.mark.parametrize(
    ("removal", "durability", "call"),
    [
        *((removal, "sync_wal", "close") for removal in REMOVALS),
        *(("removed", "sync_wal", call) for call in ("sync", "flush", "drop", "get", "backup")),
        *(("emptied", "skip_wal", call) for call in ("close", "sync")),
    ],
)
def test_a_forgotten_writer_leaves_the_next_database_alone(tmp_path, removal, durability, call):
    path = tmp_path / "db"
    build(path, "old")
    old = lsmkv.open(path, durability=durability, background=False)
    table = old.table("t")
    table.put("s", {"a:v": "old"})
    REMOVALS[removal](path)
    build(path, "new")
    before = contents(path)
    calls = {
        "close": old.close,
        "sync": old.sync,
        "flush": table.flush,
        "drop": lambda: old.drop_table("t"),
        "get": lambda: table.get("r"),
        "backup": lambda: old.backup(tmp_path / "copy"),
    }
    with pytest.raises(lsmkv.StorageError, match="removed, moved or replaced"):
        calls[call]()
    try:
        old.close()
    except lsmkv.StorageError as error:
        assert "removed, moved or replaced" in str(error)
    assert contents(path) == before


def test_a_writer_whose_lock_file_is_deleted_gives_way_to_the_next(tmp_path):
    first = lsmkv.open(tmp_path, background=False)
    first.create_table("t", ["a"]).put("r", {"a:v": "1"})
    (tmp_path / "LOCK").unlink()
    with lsmkv.open(tmp_path) as second:
        second.table("t").put("s", {"a:v": "2"})
    with pytest.raises(lsmkv.StorageError, match="LOCK"):
        first.close()
    with lsmkv.open(tmp_path) as db:
        assert [row for row, _ in db.table("t").scan()] == [b"r", b"s"]


@pytest.mark.parametrize("removal", REMOVALS)
def test_a_replica_does_not_take_another_database_for_its_own(tmp_path, removal):
    path = tmp_path / "db"
    build(path, "old")
    with lsmkv.open(path, read_only=True) as warm, lsmkv.open(path, read_only=True) as cold:
        assert warm.table("t").get("r") == {b"a:v": b"old"}
        REMOVALS[removal](path)
        build(path, "new")
        for call in (warm.refresh, lambda: cold.table("t").get("r")):
            with pytest.raises(lsmkv.StorageError, match="removed, moved or replaced"):
                call()
        assert warm.table("t").get("r") == {b"a:v": b"old"}


@pytest.mark.parametrize("durability", ["skip_wal", "fsync_wal"])
def test_close_in_a_signal_handler_that_interrupts_a_write(tmp_path, durability):
    source = """
        import signal, sys, threading, lsmkv

        def clock():
            if armed and threading.current_thread() is threading.main_thread():
                rival.start()
                rival.join(0.1)  # it is now waiting for the write lock, which this thread holds
                signal.raise_signal(signal.SIGTERM)
            return 1000

        def stop(*_):
            db.close()
            sys.exit(7)

        armed = False
        db = lsmkv.open(sys.argv[1], durability=sys.argv[2], clock=clock)
        table = db.create_table("t", ["a"])
        table.put("r", {"a:v": "1"})
        rival = threading.Thread(target=table.flush)
        signal.signal(signal.SIGTERM, stop)
        armed = True
        table.put("s", {"a:v": "2"})
    """
    with python(source, tmp_path, durability) as process:
        assert process.wait(30) == 7
    with lsmkv.open(tmp_path) as db:
        assert dict(db.table("t").scan()) == {b"r": {b"a:v": b"1"}}


def test_close_in_the_middle_of_a_write_lets_that_write_finish(tmp_path):
    closing = []
    db = lsmkv.open(tmp_path, clock=lambda: (closing and closing.pop().close()) or 1000)
    table = db.create_table("t", ["a"])
    closing.append(db)
    table.put("r", {"a:v": "1"})

    def reopened():
        try:
            with lsmkv.open(tmp_path) as again:
                return again.table("t").get("r") == {b"a:v": b"1"}
        except lsmkv.LockedError:
            return False

    eventually(reopened)


def test_more_mob_families_than_descriptors(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    source = f"""
        import resource, sys, lsmkv

        resource.setrlimit(resource.RLIMIT_NOFILE, (64, {limits[1]}))
        names = [f"f{{n}}" for n in range(70)]
        with lsmkv.open(sys.argv[1]) as db:
            table = db.create_table("t", dict.fromkeys(names, dict(is_mob=True, mob_threshold=1)))
            table.put("r", {{name + ":v": name for name in names}})
    """
    with python(source, tmp_path) as process:
        assert process.wait(60) == 0
    with lsmkv.open(tmp_path, read_only=True) as db:
        assert db.table("t").get("r") == {b"f%d:v" % n: b"f%d" % n for n in range(70)}
