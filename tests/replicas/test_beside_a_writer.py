"""Read-only handles, while a writer goes on."""

import os
import subprocess
import sys
import threading

import pytest

import lsmkv
from tests.conftest import first
from tests.crash.harness import Run, blank, open_database, settings

FAMILIES = {"a": {}, "o": {"is_mob": True, "mob_threshold": 50}}


def fill(table, version, count=60):
    rows = {
        b"%03d" % n: {b"a:v": b"%d" % version, b"o:x": b"%d" % version * 99} for n in range(count)
    }
    table.put_many(rows.items())
    return rows


def contents(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "db"


def test_it_sees_the_log_and_then_only_what_it_refreshes(db, folder):
    table = db.create_table("t", FAMILIES)
    first = fill(table, 1)
    with lsmkv.open(folder, read_only=True) as replica:
        seen = replica.table("t")
        second = fill(table, 2)
        assert dict(seen.scan()) == first
        begun = seen.scan()
        replica.refresh()
        assert dict(seen.scan()) == second
        assert dict(begun) == first


def test_refresh_follows_every_change_of_structure(db, folder):
    table = db.create_table("t", FAMILIES)
    db.create_table("doomed", ["a"])
    with lsmkv.open(folder, read_only=True) as replica:
        seen, doomed = replica.table("t"), replica.table("doomed")
        changes = [
            table.flush,
            lambda: table.split("030"),
            lambda: table.compact(major=True),
            lambda: table.merge("", "030"),
            lambda: table.alter({"new": {}}),
            table.truncate,
            lambda: db.drop_table("doomed"),
        ]
        for version, change in enumerate(changes):
            change()
            rows = fill(table, version)
            replica.refresh()
            assert dict(seen.scan()) == rows
            assert seen.families() == table.families()
        assert replica.tables() == ["t"]
        with pytest.raises(lsmkv.NoSuchTableError):
            doomed.get("r")


@pytest.mark.parametrize("restart", [False, True])
def test_its_files_stay_until_it_lets_go(folder, restart):
    db = lsmkv.open(folder, background=False)
    old = fill(db.create_table("t", FAMILIES), 1)
    db.table("t").flush()
    needed = {path.name for path in folder.iterdir() if path.suffix in (".hfile", ".mob")}
    replica = lsmkv.open(folder, read_only=True, block_cache_size=0)
    fill(db.table("t"), 2)
    db.table("t").split("030")
    db.table("t").compact(major=True)
    if restart:
        db.close()
        db = lsmkv.open(folder, background=False)
    assert needed <= set(os.listdir(folder))
    begun = replica.table("t").scan()
    replica.refresh()
    db.sync()
    assert needed <= set(os.listdir(folder))
    assert dict(begun) == old
    db.sync()
    assert not needed & set(os.listdir(folder))
    replica.close()
    db.close()


def test_a_killed_reader_leaks_nothing(db, folder):
    table = db.create_table("t", FAMILIES)
    fill(table, 1)
    table.flush()
    program = "import lsmkv, sys; db = lsmkv.open(sys.argv[1], read_only=True); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", program, folder], **pipes) as reader:
        reader.stdout.readline()
        table.truncate()
        assert list(folder.glob("*.hfile"))
        reader.kill()
    db.sync()
    assert sorted(path.suffix or path.name for path in folder.iterdir()) == [
        ".counters",
        ".log",
        ".manifest",
        "CURRENT",
        "LOCK",
    ]


def test_it_writes_nothing_and_refuses_every_change(db, folder):
    rows = fill(db.create_table("t", FAMILIES), 1)
    db.snapshot("t", "s")
    db.table("t").delete("000")
    del rows[b"000"]
    before = contents(folder)
    with lsmkv.open(folder, read_only=True) as replica:
        table = replica.create_table("t", ["a"], exist_ok=True)
        for change in [
            lambda: table.put("r", {"a:x": "1"}),
            lambda: table.put_many([("r", {"a:x": "1"})]),
            lambda: table.delete("r"),
            lambda: table.increment("r", "a:n"),
            lambda: table.check_and_put("r", "a:x", "no", {"a:x": "1"}),
            lambda: table.alter({"b": {}}),
            table.flush,
            table.compact,
            table.split,
            table.truncate,
            replica.sync,
            lambda: replica.create_table("u", ["a"]),
            lambda: replica.drop_table("t"),
            lambda: replica.snapshot("t", "other"),
            lambda: replica.restore_snapshot("s"),
            lambda: replica.create_namespace("n"),
        ]:
            with pytest.raises(lsmkv.ReadOnlyError):
                change()
        assert dict(table.scan()) == rows
        assert replica.check().ok
    assert contents(folder) == before


def test_it_never_creates_a_database(folder):
    with pytest.raises(lsmkv.NotADatabaseError):
        lsmkv.open(folder, read_only=True)
    assert not folder.exists()


def test_it_works_on_a_read_only_file_system(db, folder):
    fill(db.create_table("t", FAMILIES), 1)
    mounted = 'mount --bind "$0" "$0" && mount -o remount,ro,bind "$0" && ! touch "$0/x" && "$@"'
    program = "import lsmkv, sys; print(lsmkv.open(sys.argv[1], read_only=True).table('t').count())"
    command = ["unshare", "-rm", "sh", "-c", mounted, folder, sys.executable, "-c", program, folder]
    if subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode:
        assert not os.environ.get("CI"), "CI must be able to mount"
        pytest.skip("this system has no private mounts")
    assert subprocess.run(command, capture_output=True, text=True).stdout == "60\n"


READER = """
import lsmkv, sys
db = lsmkv.open(sys.argv[1], read_only=True, block_cache_size=0)
newest = 0
while newest < int(sys.argv[2]):
    rows = dict(db.table("t").scan())
    (version,) = {int(data[b"a:v"]) for data in rows.values()}  # never half a batch
    assert len(rows) == 40 and {data[b"o:x"] for data in rows.values()} == {b"%d" % version * 99}
    assert version >= newest
    newest = version
    if version % 2:
        db.refresh()
    else:
        db.close()
        db = lsmkv.open(sys.argv[1], read_only=True, block_cache_size=0)
"""


@pytest.mark.parametrize("versions", first(1, [50, 150]))
def test_readers_in_other_processes_keep_up_with_compactions_and_splits(folder, versions):
    with lsmkv.open(folder, memstore_size=32 << 10) as db:
        table = db.create_table("t", FAMILIES, memstore_flushsize=16 << 10)
        fill(table, 0, 40)  # one chunk, so one batch
        command = [sys.executable, "-c", READER, folder, str(versions)]
        readers = [subprocess.Popen(command) for _ in range(2)]
        try:
            version = 0
            while any(reader.poll() is None for reader in readers):
                version += 1
                fill(table, version, 40)
                if version % 10 == 0:
                    table.split("020") if version % 20 else table.merge("", "020")
        finally:
            for reader in readers:
                reader.kill()
        assert [reader.wait() for reader in readers] == [0, 0]
        assert table.stats()["compactions"] > 0


def test_threads_read_while_another_refreshes(db, folder):
    table = db.create_table("t", FAMILIES, splits=["010"])
    fill(table, 0, 20)
    stop, mixed = threading.Event(), []
    with lsmkv.open(folder, read_only=True) as replica:

        def read():
            while not stop.wait(0.0005):
                rows = [data for _, data in replica.table("t").scan()]
                mixed.append(len(rows) != 20 or any(data != rows[0] for data in rows))

        thread = threading.Thread(target=read)
        thread.start()
        for version in range(1, 100):
            fill(table, version, 20)
            if version % 7 == 0:
                table.flush()
            replica.refresh()
        stop.set()
        thread.join()
    assert mixed and not any(mixed)


def test_it_holds_back_only_its_own_files_and_stats_say_how_much(db, folder):
    def size(names):
        return sum((folder / name).stat().st_size for name in names)

    def held():
        db.sync()
        return db.stats()["held_by_replicas"], db.stats()["held_by_scans"]

    table = db.create_table("t", ["a"], compaction_enabled=False)
    table.put("r", {"a:x": "0"})
    table.flush()
    with lsmkv.open(folder, read_only=True) as replica:
        its = [path.name for path in folder.iterdir() if path.suffix in (".hfile", ".log")]
        for version in "123":
            table.put("r", {"a:x": version})
            table.flush()
            table.compact(major=True)
        assert (held(), len(list(folder.glob("*.hfile")))) == ((size(its), 0), 2)
        replica.refresh()
        assert held() == (0, 0)
    begun, its = table.scan(), [path.name for path in folder.glob("*.hfile")]
    table.truncate()
    assert held() == (0, size(its))
    assert len(list(begun)) == 1 and held() == (0, 0)


def test_a_refresh_in_the_middle_of_a_flush_loses_no_later_write():
    def write_and_refresh():
        table.put(b"later", {b"a:x": b"2"})
        replica.refresh()

    with Run(blank(), settings(), record=False) as run:
        table = run.open().create_table("t", {"a": {}})
        table.put(b"earlier", {b"a:x": b"1"})
        replica = open_database(run.disk, settings(read_only=True))
        run.interject("create", ".hfile", write_and_refresh)
        table.flush()
        replica.refresh()
        assert list(dict(replica.table("t").scan())) == [b"earlier", b"later"]
        assert replica.stats()["memstore_size"] == run.db.stats()["memstore_size"]


def test_it_follows_checkpoints_and_keeps_an_old_scans_files(db, folder, monkeypatch):
    monkeypatch.setattr("lsmkv._engine.storage.manifest.log.MIN_GROWTH", 0)
    table = db.create_table("t", FAMILIES)
    first = fill(table, 0)
    table.flush()
    with lsmkv.open(folder, read_only=True, block_cache_size=0) as replica:
        begun, manifests = replica.table("t").scan(), set()
        for version in range(1, 6):
            rows = fill(table, version)
            table.compact(major=True)
            replica.refresh()
            assert dict(replica.table("t").scan()) == rows
            manifests.update(folder.glob("*.manifest"))
        assert len(manifests) > 2 and dict(begun) == first
        db.sync()
        assert len(list(folder.glob("*.manifest"))) == 1


@pytest.mark.parametrize("many", [2, 1000])
def test_an_open_value_outlives_its_table(db, folder, monkeypatch, many):
    monkeypatch.setattr("lsmkv._engine.storage.manifest.edits.MANY_MOBS", many)
    family = {"is_mob": True, "mob_threshold": 10}
    table = db.create_table("large", {"o": family}, memstore_flushsize=4096)
    for row in "abcde":
        table.put(row, {"o:v": bytes(5000)})
    table.flush()
    with lsmkv.open(folder, read_only=True) as replica:
        file = replica.table("large").open_value("b", "o:v")
        db.drop_table("large")
        replica.refresh()
        db.sync()
        assert file.read() == bytes(5000)
