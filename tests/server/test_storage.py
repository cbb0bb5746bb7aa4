"""What a client asks for reaches the database, where no reply would show it."""

import pytest
from thriftpy2.thrift import TApplicationException

import lsmkv
from lsmkv._thrift import wire2
from lsmkv.testing import serve
from tests.server.clients import addresses, connect

T = wire2.TTableName(None, b"t")
Family = wire2.TColumnFamilyDescriptor
CELL = wire2.TColumnValue(b"a", b"x", b"1")


def test_a_descriptor_sets_the_schema(lsmkv_server, client):
    mob = Family(b"o", {b"IS_MOB": b"TRUE", b"MOB_THRESHOLD": b"10", b"COLD_STORAGE": b"/x"})
    lzo = Family(b"a", compressionType=wire2.TCompressionAlgorithm.LZO, inMemory=True)
    sizes = {b"MEMSTORE_FLUSHSIZE": b"8192"}
    client.createTable(wire2.TTableDescriptor(T, [mob, lzo], sizes), [b"m"])
    table = lsmkv_server.db.table("t")
    assert table.families() == {
        "a": lsmkv.FamilySchema(compression="lz4"),
        "o": lsmkv.FamilySchema(is_mob=True, mob_threshold=10),
    }
    assert table.options() == lsmkv.TableOptions(memstore_flushsize=8192)
    assert [region.start for region in table.regions()] == [b"", b"m"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"durability": wire2.TDurability.FSYNC_WAL}, "--fsync"),
        ({"attributes": {b"READONLY": b"true"}}, "READONLY"),
        ({"attributes": {b"MAX_FILESIZE": b"large"}}, "max_filesize"),
    ],
)
def test_a_promise_that_cannot_be_kept_is_refused(lsmkv_server, client, fields, words):
    with pytest.raises(wire2.TIOError, match=words):
        client.createTable(wire2.TTableDescriptor(T, [Family(b"a")], **fields))
    assert lsmkv_server.db.tables() == []


def test_namespaces_that_cannot_be_made_or_dropped(client):
    with pytest.raises(wire2.TIOError, match="illegal namespace name"):
        client.createNamespace(wire2.TNamespaceDescriptor("no good"))
    with pytest.raises(wire2.TIOError, match="ConstraintException"):
        client.deleteNamespace("default")


def writes(durability):
    put = wire2.TPut(b"r", [CELL], durability=durability)
    delete = wire2.TDelete(b"r", durability=durability)
    both = wire2.TRowMutations(
        b"r", [wire2.TMutation(wire2.TPut(b"r", [CELL])), wire2.TMutation(put)]
    )
    one = wire2.TColumnIncrement(b"a", b"n")
    return {
        "put": [put],
        "putMultiple": [[wire2.TPut(b"r", [CELL]), put]],
        "deleteSingle": [delete],
        "deleteMultiple": [[delete]],
        "mutateRow": [both],
        "checkAndPut": [b"r", b"a", b"none", None, put],
        "checkAndDelete": [b"r", b"a", b"none", None, delete],
        "checkAndMutate": [b"r", b"a", b"none", wire2.TCompareOperator.EQUAL, b"", both],
        "increment": [wire2.TIncrement(b"r", [one], durability=durability)],
        "append": [wire2.TAppend(b"r", [CELL], durability=durability)],
    }


def test_only_fsync_wal_syncs_before_the_reply(lsmkv_server, table, client, monkeypatch):
    synced = []
    monkeypatch.setattr(lsmkv_server.db, "sync", lambda: synced.append(call))
    for durability in range(5):
        for method, arguments in writes(durability).items():
            call = method, durability
            getattr(client, method)(b"t", *arguments)
    assert synced == [(method, wire2.TDurability.FSYNC_WAL) for method in writes(0)]


def test_the_ttl_attribute_follows_the_clock(clock):
    with serve(clock=clock) as server, connect(2, addresses(server)[2]) as client:
        table = server.db.create_table("t", ["a"])
        client.put(b"t", wire2.TPut(b"r", [CELL], attributes={b"_ttl": (1500).to_bytes(8)}))
        assert [cell.ttl for cell in table.cells("r")] == [1.5]
        clock.now += 2000
        assert not client.exists(b"t", wire2.TGet(b"r"))
        with pytest.raises(wire2.TIOError, match="_ttl must be 8"):
            client.put(b"t", wire2.TPut(b"r", [CELL], attributes={b"_ttl": b"5"}))


def test_the_cell_size_limit_can_be_moved():
    with serve(max_cell_size=100) as server, connect(2, addresses(server)[2]) as client:
        server.db.create_table("t", ["a"])
        with pytest.raises(TApplicationException, match="KeyValue size too large"):
            client.put(b"t", wire2.TPut(b"r", [wire2.TColumnValue(b"a", b"x", bytes(100))]))


def test_the_engines_own_limits_still_hold(table, client, monkeypatch):
    monkeypatch.setattr("lsmkv._arguments.MAX_VALUE", 1000)
    for qualifier, value in (b"x", bytes(1001)), (bytes(65_537), b""):
        with pytest.raises(TApplicationException, match="over the limit"):
            client.put(b"t", wire2.TPut(b"r", [wire2.TColumnValue(b"a", qualifier, value)]))
    assert table.get("r") == {}


def test_the_longest_ttl_survives_a_flush(table, client):
    client.put(b"t", wire2.TPut(b"r", [CELL], attributes={b"_ttl": (2**63 - 1).to_bytes(8)}))
    table.flush()
    table.compact(major=True)
    assert table.get("r") == {b"a:x": b"1"}


def test_a_failing_disk_is_an_io_error(table, client, monkeypatch):
    def fail(*arguments, **options):
        raise lsmkv.StorageError("no space left")

    monkeypatch.setattr(type(table), "_write", fail)
    with pytest.raises(wire2.TIOError, match="no space left"):
        client.put(b"t", wire2.TPut(b"r", [CELL]))


def test_exists_answers_as_get_does_and_loads_no_mob_value(lsmkv_server, client, monkeypatch):
    table = lsmkv_server.db.create_table("t", {"a": {}, "o": {"is_mob": True, "mob_threshold": 1}})
    table.put("r", {"a:x": "1", "o:x": "large"}, timestamp=5)
    table.put("r\0", {"a:y": "1"})
    table.flush()
    gets = [
        wire2.TGet(b"r"),
        wire2.TGet(b"q"),
        wire2.TGet(b"r", [wire2.TColumn(b"o")], timestamp=5),
        wire2.TGet(b"r", timestamp=6),
        wire2.TGet(b"r", [wire2.TColumn(b"a", b"y")]),
        wire2.TGet(b"r", filterString=b"SingleColumnValueFilter('a', 'x', =, 'binary:1')"),
        wire2.TGet(b"r", filterString=b"SingleColumnValueFilter('a', 'x', =, 'binary:2')"),
        wire2.TGet(b"r", [wire2.TColumn(b"a")], storeOffset=1),
    ]
    found = [bool(result.columnValues) for result in client.getMultiple(b"t", gets)]
    assert found == [True, False, True, False, False, True, False, False]
    monkeypatch.delattr("lsmkv._engine.storage.mob.load")
    assert client.existsAll(b"t", gets) == found


def test_a_pattern_of_table_names_is_javas(lsmkv_server, client):
    for name in ("a.b", "a_b"):
        lsmkv_server.db.create_table(name, ["a"])
    assert [name.qualifier for name in client.getTableNamesByPattern(r"\Qa.b\E", False)] == [b"a.b"]
