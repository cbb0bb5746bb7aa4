"""What a shared handle does beyond the suite in tests/api."""

import gc
import pickle
import shutil
import threading
import time
import zipfile
from datetime import date
from io import BytesIO
from uuid import UUID

import pytest

import lsmkv
from lsmkv import col, filters
from lsmkv._engine.database import FolderDatabase
from lsmkv._engine.table import FolderTable
from lsmkv._model import CellType, Mutation, Query
from lsmkv._shared import channel, encoding, link
from lsmkv._shared.database import SharedDatabase
from lsmkv._shared.table import SharedTable
from tests.engine.test_large_writes import CALLS, MIB, allocating_under
from tests.sharing.conftest import ROWS, eventually, posix_only


@pytest.fixture(params=["owner", "client"])
def db(request):
    return request.getfixturevalue(request.param)


def put(row, value=b"1"):
    return [("t", [Mutation(row, CellType.PUT, {b"a:x": value})])]


def test_whatever_the_engine_supplies_is_forwarded():
    """Or the interface's default would stand in for it, and lose its atomicity or its speed."""
    for engines, ours, interface in [
        (FolderDatabase, SharedDatabase, lsmkv.Database),
        (FolderTable, SharedTable, lsmkv.Table),
    ]:
        supplied = {name for name in vars(engines) if callable(getattr(interface, name, None))}
        shortcuts = {"scan", "count", "get_many", "delete", "increment"}
        assert supplied - shortcuts - vars(ours).keys() == set()


def test_the_calls_that_only_a_folder_has(db, tmp_path, monkeypatch):
    table = db.table("t")
    db.snapshot(table="t", name="before")
    table.delete_range("00010")
    table.create_index("by_x", ["a:x"])
    table.compact(major=True)
    monkeypatch.chdir(tmp_path)
    db.backup("copy")

    assert db.snapshot_info("before").table == "t"
    assert db.clone_snapshot("before", "u").count() == len(ROWS)
    assert table.indexes() == {"by_x": [b"a:x"]}
    assert "1 row" in str(table.explain(filter=col("a:x") == "7", columns=iter(["a"])))
    assert db.check().ok
    db.restore_snapshot("before")
    assert list(table.scan()) == ROWS
    with lsmkv.open(tmp_path / "copy") as copy:
        assert list(copy.table("t").scan()) == ROWS[:10]


def test_a_handle_stands_for_whichever_table_has_its_name(owner, client):
    table = client.table("t")
    owner.drop_table("t")
    with pytest.raises(lsmkv.NoSuchTableError):
        table.count()
    owner.create_table("t", ["a"])
    assert table.count() == 0


def test_a_filter_arrives_as_it_was_sent():
    where = filters.parse(
        "SKIP ValueFilter(=, 'regexstring:a.*') OR (TimestampsFilter(1, 2) AND "
        "MultipleColumnPrefixFilter('a', 'b') AND WHILE PageFilter(3))"
    )
    where &= col("a:n") > filters.LongComparator(-5)
    where |= filters.FuzzyRowFilter([(b"ab", b"\0\1")])
    where |= filters.MultiRowRangeFilter([(b"a", True, b"b", False)])
    for _ in range(95):
        where = filters.SkipFilter(where)
    assert encoding.decoder(object)(encoding.encode(where)) == where


def test_columns_come_in_batches(db):
    batches = list(db.table("t")._scan_columns(Query(), [b"a:x", b"a:none"]))
    assert [
        (row, {b"a:x": x}) for batch in batches for row, x in zip(batch.rows, batch.columns[0])
    ] == ROWS
    assert {value for batch in batches for value in batch.columns[1]} == {None}


def test_a_scan_gives_its_rows_before_its_error(client, monkeypatch):
    def damaged(self, query):
        yield from ROWS[:10]
        raise lsmkv.CorruptionError("a bad block")

    monkeypatch.setattr(FolderTable, "_scan", damaged)
    got = []
    with pytest.raises(lsmkv.CorruptionError, match="a bad block"):
        got.extend(client.table("t").scan())
    assert got == ROWS[:10]


def test_dropped_scans_give_their_connection_back(owner, client):
    table = client.table("t")
    for _ in range(20):
        table.scan()
        next(table.scan())
    gc.collect()
    assert len(owner._link.owner._sessions) == 1
    rows = table.scan()
    next(rows)
    client.close()
    with pytest.raises(lsmkv.ClosedError):
        next(rows)


@pytest.mark.parametrize("size", [100, 300_000])
def test_a_value_is_a_file(db, size):
    archive = BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("inside", bytes(range(100)) * (size // 100))
    table = db.table("t")
    table.put("r", {"o:x": archive.getvalue()})
    with table.open_value("r", "o:x") as file:
        table.delete("r")
        assert zipfile.ZipFile(file).read("inside") == bytes(range(100)) * (size // 100)
        assert file.seek(-7, 2) == len(archive.getvalue()) - 7
        assert (file.read(100), file.read()) == (archive.getvalue()[-7:], b"")
    with pytest.raises(KeyError):
        table.open_value("r", "o:x")


@pytest.mark.parametrize("wrong", [UUID(int=1), date(2020, 1, 1), 1 << 70])
def test_an_argument_of_the_wrong_type_does_not_turn_into_text_on_the_way(db, wrong):
    table = db.table("t")
    db.snapshot("t", "s")
    for call in [
        table.exists,
        table.explain,
        table.split,
        db.drop_table,
        db.create_namespace,
        lambda name: db.rename_table("t", new=name),
        lambda name: db.snapshot("t", name),
        lambda name: db.clone_snapshot(name, "u"),
    ]:
        with pytest.raises(TypeError, match=f"not {type(wrong).__name__}"):
            call(wrong)
    assert (db.tables(), db.snapshots(), len(table.regions())) == (["t"], ["s"], 1)


def test_a_bulk_load_streams_and_its_errors_come_back(db):
    table = db.create_table("u", ["a"])
    with pytest.raises(lsmkv.NoSuchFamilyError):
        table.bulk_load([("r", {"nope:x": ""})])
    with pytest.raises(TypeError):
        table.bulk_load([*ROWS[:5], ("r", {"a:x": 1})])
    assert table.count() == 0
    assert table.bulk_load(reversed(ROWS)) == len(ROWS)
    assert list(table.scan()) == ROWS


def test_a_transaction_reads_one_snapshot_and_its_scans_outlive_it(owner, db):
    with db._transaction(["t"]) as transaction:
        owner.table("t").delete_range("0")
        rows = transaction.tables["t"].scan()
        assert transaction.tables["t"].get(ROWS[0][0]) == ROWS[0][1]
    assert list(rows) == ROWS


def test_transactions_that_write_take_turns(owner, client):
    def add(db):
        for _ in range(30):
            with db._transaction(["t"], write=True) as transaction:
                value = int(transaction.tables["t"].get("n").get(b"a:x", 0))
                transaction.commit(put(b"n", b"%d" % (value + 1)))

    threads = [threading.Thread(target=add, args=(db,)) for db in (owner, client, client)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert client.table("t").get("n") == {b"a:x": b"90"}


def test_a_silent_transaction_does_not_keep_the_writers_out(owner, client):
    client._link.timeout = 0.1
    with client._transaction(["t"], write=True) as transaction:
        owner.table("t").put("other", {"a:x": "1"})
        client._link.timeout = 60
        with pytest.raises(lsmkv.StorageError):
            transaction.commit(put(b"late"))
    assert client.table("t").get("late") == {}


def test_a_slow_call_may_outlast_the_timeout(owner, folder, monkeypatch):
    probed = threading.Semaphore(0)
    connect = link.Link._connect

    def counting(self, patience):
        made = connect(self, 60)
        probed.release()
        return made

    monkeypatch.setattr(link.Link, "_connect", counting)
    monkeypatch.setattr(
        FolderTable, "flush", lambda _: [probed.acquire() for _ in range(5)] and None
    )
    with lsmkv.open(folder, shared=True, timeout=0.05) as db:
        started = time.monotonic()
        db.table("t").flush()
        assert time.monotonic() - started > 0.05


@pytest.mark.parametrize("first", [True, False], ids=["as the owner", "as a client"])
def test_fsync_wal_is_honoured_for_each_handle(folder, first, monkeypatch):
    syncs = []
    monkeypatch.setattr(FolderDatabase, "sync", lambda _: syncs.append(1))
    levels = ["fsync_wal", "async_wal"] if first else ["async_wal", "fsync_wal"]
    handles = {level: lsmkv.open(folder, shared=True, durability=level) for level in levels}
    handles["async_wal"].create_table("t", ["a"])

    def commit(db):
        with db._transaction(["t"], write=True) as transaction:
            transaction.commit(put(b"r"))

    for write in [
        lambda db: db.table("t").put("r", {"a:x": ""}),
        lambda db: db.table("t").put_many(ROWS[:2]),
        lambda db: db.table("t").increment("r", "a:n"),
        lambda db: db._write_tables(put(b"r")),
        commit,
    ]:
        for level, db in handles.items():
            syncs.clear()
            write(db)
            assert bool(syncs) == (level == "fsync_wal")
    for db in handles.values():
        db.close()


def test_a_pickled_table_writes_and_can_take_over(owner):
    table = pickle.loads(pickle.dumps(owner.table("t")))
    table.put("r", {"a:x": "1"})
    assert owner.table("t").get("r") == {b"a:x": b"1"}
    owner.close()
    assert table.increment("r", "a:n") == 1
    table._database.close()


def test_a_read_only_handle_is_current_and_writes_nothing(owner, folder, tmp_path):
    with lsmkv.open(folder, shared=True, read_only=True) as reader:
        table = reader.table("t")
        owner.table("t").put("r", {"a:x": "1"})
        for _ in ("as a client", "as the owner"):
            assert table.get("r") == {b"a:x": b"1"}
            for write in (
                table.truncate,
                lambda: table.put("r", {"a:x": ""}),
                lambda: table.bulk_load(ROWS),
            ):
                with pytest.raises(lsmkv.ReadOnlyError):
                    write()
            owner.close()
    with pytest.raises(lsmkv.NotADatabaseError):
        lsmkv.open(tmp_path / "absent", shared=True, read_only=True)


def test_a_shared_and_a_plain_writer_keep_each_other_out(owner, folder):
    with pytest.raises(lsmkv.LockedError, match="shared=True"):
        lsmkv.open(folder)
    owner.close()
    with lsmkv.open(folder), pytest.raises(lsmkv.LockedError, match="shared=True"):
        lsmkv.open(folder, shared=True)
    lsmkv.open(folder, shared=True).close()


def test_a_folder_that_has_gone_does_not_come_back_empty(owner, client, folder):
    owner.close()
    shutil.rmtree(folder)
    with pytest.raises(lsmkv.NotADatabaseError):
        client.tables()
    assert not folder.exists()


def test_a_bad_open_leaves_nothing(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(lsmkv.NotADatabaseError):
        lsmkv.open(tmp_path, shared=True)
    with pytest.raises(ValueError, match="clock"):
        lsmkv.open(tmp_path / "db", shared=True, clock=lambda: 1)
    with pytest.raises(ValueError, match="timeout"):
        lsmkv.open(tmp_path / "db", shared=True, timeout=0)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@posix_only
def test_the_path_may_be_longer_than_a_sockets(tmp_path):
    folder = tmp_path / ("long" * 50) / "é"
    with lsmkv.open(folder, shared=True) as first, lsmkv.open(folder, shared=True) as second:
        second.create_table("t", ["a"])
        assert first.tables() == ["t"]


def test_another_version_is_refused(owner, folder, monkeypatch):
    monkeypatch.setattr("lsmkv._shared.owner.version", lambda: "9.9")
    with pytest.raises(lsmkv.UnsupportedError, match=r"lsmkv 9\.9 in process \d+, and this is"):
        lsmkv.open(folder, shared=True)


def test_what_is_not_a_request_is_refused_and_the_owner_goes_on(owner, client):
    connection = client._link._take()
    for body in [
        pickle.dumps(ROWS[0]),
        encoding.encode(["Database.close", ["", 0], False]),
        encoding.encode(["_PUT", ["t", 0], False, b"r", {b"a:x": 1}, None]),
    ]:
        connection.send(channel.REQUEST, body)
        assert connection.receive()[0] == channel.FAILED
    connection.stream.write(b"\1" + b"\xff" * 8)  # a frame that never ends
    assert client.table("t").count() == len(ROWS)
    connection.close()
    eventually(lambda: len(owner._link.owner._sessions) == 1)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview, str])
def test_a_put_past_a_limit_is_refused_before_it_is_copied_or_sent(db, call, kind, monkeypatch):
    def value(size):
        return "x" * size if kind is str else kind(bytes(size))

    for module in ("_arguments", "_engine.write.plans"):
        monkeypatch.setattr(f"lsmkv.{module}.MAX_VALUE", 20 * MIB)
    table = db.create_table("limits", ["a"])
    for data in (
        {"a:x": value(21 * MIB)},
        dict.fromkeys(map("a:{}".format, range(1100)), value(MIB)),
    ):
        with allocating_under(8 * MIB), pytest.raises(lsmkv.LimitError, match="over the limit"):
            CALLS[call](table, b"r", data)
    assert table.count() == 0


def test_a_limit_may_be_of_any_size(client):
    assert len(list(client.table("t").scan(limit=2**70))) == len(ROWS)
