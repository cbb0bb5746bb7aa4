"""Writes and schema changes: what is sent, and what is refused before anything is."""

import time

import pytest

import lsmkv
from lsmkv import col
from lsmkv._hbase import cluster
from lsmkv._thrift import wire2
from tests.conftest import unique

FAMILIES = {"a": {"versions": 3}, "b": {}, "n": {"new_version_behavior": True}}


@pytest.fixture(scope="module")
def table(remote):
    made = remote.create_table(unique(), FAMILIES, splits=["t8"])
    yield made
    remote.drop_table(made.name)


@pytest.fixture
def row():
    return unique().encode()


def put(column, **options):
    return lambda batch, row: batch.put(row, {column: "new"}, **options)


def delete(columns=None, **options):
    return lambda batch, row: batch.delete(row, columns, **options)


def delete_version(column, timestamp=None):
    return lambda batch, row: batch.delete_version(row, column, timestamp)


def apply(table, row, steps):
    table.put(row, {"a:x": "old", "a:y": "old", "b:x": "old"}, timestamp=10)
    with table.batch() as batch:
        batch.put(row + b"+", {"a:x": "neighbour"})
        for step in steps:
            step(batch, row)


@pytest.mark.parametrize(
    "steps",
    [
        [delete(), put("a:x")],
        [delete("a"), put("a:z")],
        [delete("a:x"), put("b:x"), put("a:x")],
        [delete_version("a:x"), put("a:x")],
        [put("a:x"), delete_version("a:x")],
        [delete_version("a:x"), delete_version("a:x")],
        [delete("n", timestamp=9), put("n:x", timestamp=5)],
        [put("n:x", timestamp=5), delete_version("n:x", 4)],
        [put("n:x", timestamp=5), delete_version("n", 5)],
    ],
)
def test_a_batch_whose_order_hbase_would_lose_is_refused_whole(table, row, steps):
    with pytest.raises(lsmkv.UnsupportedError, match="in no order"):
        apply(table, row, steps)
    assert [cell.value for cell in table.scan_cells(prefix=row)] == [b"old"] * 3


@pytest.mark.parametrize(
    "steps",
    [
        [put("a:x"), delete()],
        [put("n:x", timestamp=5), delete_version("n:y", 5), delete("n:x", timestamp=4)],
        [delete("b"), put("a:x")],
        [delete(["a:x", "b"]), put("a:y")],
        [delete(timestamp=15), put("a:x")],
        [delete(timestamp=15), put("a:x", timestamp=12), put("a:y", timestamp=20)],
        [delete_version("a:x"), delete_version("b", 10), put("a:y", timestamp=11, ttl=2**40)],
        [put("a:x", timestamp=11), put("a:x", timestamp=12), put("a:x", timestamp=10)],
    ],
)
def test_any_other_batch_leaves_what_it_does_in_a_folder(db, table, row, steps):
    def outcome(target):
        apply(target, row, steps)
        return [(c.row, c.column, c.value) for c in target.scan_cells(prefix=row)]

    assert outcome(table) == outcome(db.create_table("t", FAMILIES))


REWRITES = {
    "put": lambda table, row: table.put(row, {"a:x": ""}),
    "put_many": lambda table, row: table.put_many([(row, {"a:x": ""})]),
    "increment": lambda table, row: table.increment(row, "a:x"),
    "append": lambda table, row: table.append(row, "a:x", "!"),
    "check": lambda table, row: table.check_and_put(row, "a:x", None, {"a:x": ""}),
}


def test_a_write_right_after_a_delete_is_visible(table, row):
    for n, write in enumerate([*REWRITES.values()] * 30):
        table.delete(row + b"%d" % n)
        write(table, row + b"%d" % n)
    assert table.count(prefix=row) == 150


@pytest.mark.parametrize("write", REWRITES.values(), ids=REWRITES)
def test_only_a_write_in_a_deletes_millisecond_waits(url, table, row, write, monkeypatch):
    now, waits = [100.0], []
    monkeypatch.setattr(cluster, "monotonic", lambda: now[0])
    monkeypatch.setattr(cluster, "sleep", waits.append)
    with lsmkv.open(url) as db:
        handle = db.table(table.name)
        handle.delete(row)
        handle.delete(row)
        handle.put(row, {"b:x": ""}, timestamp=5)
        now[0] += 0.0004
        write(handle, row + b"1")
        now[0] += 0.001
        write(handle, row + b"2")
    assert waits == [pytest.approx(0.0006)]


def test_a_filter_on_an_unknown_family_fails_a_check_as_in_a_folder(db, table, row):
    for each in (db.create_table("t", FAMILIES), table):
        assert each.check_and_mutate(row, col("c:x") != "1", put={"a:x": ""}) is False
        with pytest.raises(lsmkv.NoSuchFamilyError):
            each.check_and_put(row, "c:x", None, {"a:x": ""})
        assert not each.exists(row)


def test_any_number_of_versions_may_be_asked_for(table, row):
    table.put(row, {"a:x": ""}, timestamp=5)
    expected = [lsmkv.Cell(row, b"a:x", 5, b"")]
    assert table.cells(row, versions=2**63 - 1) == expected
    assert list(table.scan_cells(prefix=row, versions=2**31)) == expected


def test_many_rows_go_in_few_calls_of_bounded_size(table, row, sent):
    with table.batch() as batch:
        for n in range(1500):
            batch.put(row + b"%04d" % n, {"a:x": b"v" * 1000})
            batch.put(row + b"%04d" % n, {"b:x": b"v"})
        batch.delete(row + b"!")
        batch.delete(row + b"?")
    assert [method for method, *_ in sent] == ["putMultiple", "putMultiple", "deleteMultiple"]
    assert table.count(prefix=row, filter=(col("a:x") > "") & (col("b:x") > "")) == 1500


def test_an_unknown_family_keeps_the_whole_batch_out(table, row):
    with pytest.raises(lsmkv.NoSuchFamilyError, match="'c'"), table.batch() as batch:
        batch.put(row, {"a:x": ""})
        batch.put(row + b"+", {"c:x": ""})
    assert table.count(prefix=row) == 0


def test_the_cell_limit_is_exactly_the_servers(url, table, row):
    most = (10 << 20) - 24 - len(row) - len("bx")
    table.put(row, {"b:x": bytes(most)})
    with pytest.raises(lsmkv.LimitError, match=r"'b:x' is 10,485,761 bytes.*max_cell_size"):
        table.put(row, {"b:x": bytes(most + 1)})
    with pytest.raises(lsmkv.LimitError):
        table.append(row, "b:x", bytes(100))
    with lsmkv.open(f"{url}?max_cell_size=0") as unchecked, pytest.raises(lsmkv.Error):
        unchecked.table(table.name).put(row, {"b:x": bytes(most + 1)})
    assert len(table.get(row)[b"b:x"]) == most
    table.delete(row)


def test_put_many_stores_the_rows_before_a_cell_that_is_too_large(url, table, row):
    items = [(row + b"%d" % n, {"a:x": bytes(size)}) for n, size in enumerate([1, 1, 999, 1])]
    limited = lsmkv.open(f"{url}?max_cell_size=500")
    with limited, pytest.raises(lsmkv.LimitError, match="the 2 rows"):
        limited.table(table.name).put_many(items)
    assert table.count(prefix=row) == 2


def test_the_longest_row_key_is_found_by_a_new_table(remote, name):
    table = remote.create_table(name, ["a"], splits=["a", "z"])
    longest = b"k" * (32_767 - len(name) - 16)
    table.put(longest, {"a:x": "1"})
    with pytest.raises(lsmkv.LimitError, match=f"{len(longest):,}"):
        table.put(longest + b"k", {"a:x": "1"})
    assert [row for row, _ in table.scan(reverse=True)] == [longest]


@pytest.mark.parametrize("reverse", [False, True])
def test_a_key_too_long_for_hbase_is_no_row_but_may_bound_a_scan(remote, name, reverse):
    # The table is new, so the Thrift server has yet to look up any region for a key.
    table = remote.create_table(name, ["a"], splits=["b", "j", "l"])
    long = b"k" * 32_767
    for read in (table.get, table.exists, table.cells, lambda key: table.get_many(["a", key])):
        with pytest.raises(lsmkv.LimitError, match="row key of 32,767 bytes"):
            read(long)
    assert list(table.scan(long, reverse=reverse)) == []
    below, above = [b"c", long[: 32_751 - len(name)]], [b"kz", b"l", b"m"]
    table.put_many((key, {"a:x": ""}) for key in below + above)
    expected = below[::-1] if reverse else above
    for limit in (1, None):
        found = table.scan(long, reverse=reverse, limit=limit)
        assert [key for key, _ in found] == expected[:limit]


def test_a_table_that_hbase_could_not_name_is_never_sent(server, sent):
    with lsmkv.open(server.url) as db:
        with pytest.raises(lsmkv.LimitError, match="255 bytes"):
            db.create_table("é" * 128, ["a"])
        with pytest.raises(lsmkv.LimitError, match="limit of 32,713"):
            db.create_table("never", ["a"], splits=["a", "k" * 32_714])
        with pytest.raises(lsmkv.UnsupportedError, match="its own tables"):
            db.create_table("hbase:never", ["a"])
    assert [method for method, *_ in sent] == ["getThriftServerType"]


def test_a_family_with_values_stays_mob(remote, name):
    table = remote.create_table(name, {"o": {"is_mob": True, "mob_threshold": 1}})
    table.put("r", {"o:x": "value"})
    remote.disable_table(name)  # on HBase that flushes
    remote.enable_table(name)
    with pytest.raises(lsmkv.UnsupportedError, match="raise mob_threshold"):
        table.alter({"o": {"is_mob": False}})
    table.alter({"o": {"mob_threshold": 2**40}})
    assert table.get("r") == {b"o:x": b"value"}


def test_a_cells_ttl_reaches_the_server(table, row):
    now = int(time.time() * 1000)
    table.put(row, {"a:gone": ""}, timestamp=now - 60_000, ttl=30)
    table.put(row, {"a:kept": ""}, timestamp=now - 60_000, ttl=3600)
    assert list(table.get(row)) == [b"a:kept"]


@pytest.mark.parametrize("durability", ["skip_wal", "async_wal", "sync_wal", "fsync_wal"])
def test_each_write_carries_the_durability(url, table, row, sent, durability):
    with lsmkv.open(url, durability=durability) as db:
        handle = db.table(table.name)
        sent.clear()
        handle.put(row, {"a:x": ""})
        handle.increment(row, "a:n")
        handle.delete(row)
        levels = {wire2.TDurability._VALUES_TO_NAMES[call[1][1].durability] for call in sent}
        assert levels == {durability.upper()}
        if durability == "fsync_wal":
            db.sync()
        else:
            with pytest.raises(lsmkv.UnsupportedError, match="fsync_wal"):
                db.sync()


@pytest.mark.parametrize("operator", ["lt", "le", "eq", "ne", "ge", "gt"])
def test_a_check_compares_as_col_does(table, row, operator):
    test = getattr(col("a:x"), f"__{operator}__")(b"m")
    for n, value in enumerate([None, b"", b"a", b"m", b"z"]):
        key = row + b"%d" % n
        table.put(key, {"b:x": ""} if value is None else {"a:x": value})
        passes = value is not None and getattr(value, f"__{operator}__")(b"m")
        assert table.check_and_mutate(key, test, put={"b:done": ""}) is passes
        assert (b"b:done" in table.get(key)) is passes


@pytest.mark.parametrize(
    "call",
    [
        "t.flush()",
        "t.compact()",
        "t.split('m')",
        "t.merge('', 'm')",
        "t.cells('r', raw=True)",
        "t.scan_cells(raw=True)",
        "t.check_and_mutate('r', (col('a:x') > 'a') & (col('a:y') > 'a'), delete=True)",
        "t.check_and_mutate('r', col('a:x') == '', delete=True)",
        "t.check_and_mutate('r', col('a:x') == 'x', delete=True, put={'a:x': ''})",
        "t.alter({'a': {'is_mob': True, 'cold_storage': 'file:///cold'}})",
        "t.alter(max_filesize=1 << 20)",
        "db.create_table('never', {'a': {'cold_after': 1}})",
        "db.create_table('never', ['a'], memstore_flushsize=4096)",
        "db.snapshot(t.name, 's')",
        "db.snapshots()",
        "db.snapshot_info('s')",
        "db.clone_snapshot('s', 'never')",
        "db.restore_snapshot('s')",
        "db.delete_snapshot('s')",
        "db.check()",
        "db.backup('never')",
        "lsmkv.open(url, clock=lambda: 0)",
    ],
)
def test_what_thrift_cannot_do_is_refused(url, remote, table, call):
    with pytest.raises(lsmkv.UnsupportedError, match="HBase"):
        eval(call, {"lsmkv": lsmkv, "col": col, "url": url, "db": remote, "t": table})


@pytest.mark.parametrize(
    "call",
    [
        "t.put('r', {'a:x': ''})",
        "t.put_many([])",
        "t.increment('r', 'a:n')",
        "t.check_and_delete('r', 'a:x', None)",
        "t.alter(['c'])",
        "t.truncate()",
        "db.create_table(t.name, ['a'], exist_ok=True)",
        "db.drop_table(t.name)",
        "db.enable_table(t.name)",
        "db.create_namespace('never')",
        "db.drop_namespace('never')",
    ],
)
def test_a_read_only_handle_changes_nothing(url, table, call):
    with lsmkv.open(url, read_only=True) as db, pytest.raises(lsmkv.ReadOnlyError):
        eval(call, {"db": db, "t": db.table(table.name)})


def test_another_clients_schema_changes_are_noticed(url, remote, name):
    table = remote.create_table(name, ["a", "b"])
    with lsmkv.open(url) as other:
        assert table.get("r", "a", filter=col("d:x") == "1") == {}
        other.table(name).alter(["d"])
        other.table(name).put("r", {"a:x": "1", "d:x": "1"})
        assert table.get("r", "a", filter=col("d:x") == "1") == {b"a:x": b"1"}
        other.table(name).alter(["c"], drop=["b"])
        with pytest.raises(lsmkv.NoSuchFamilyError):
            table.get("r", "b")
        table.put("r", {"c:x": "1"})
        other.disable_table(name)
        with pytest.raises(lsmkv.UnsupportedError, match="is disabled"):
            table.get("r")
        with pytest.raises(lsmkv.UnsupportedError, match="is disabled"):
            table.scan()
        other.drop_table(name)
        with pytest.raises(lsmkv.NoSuchTableError, match=name):
            table.put("r", {"a:x": "1"})


def test_a_table_brings_its_namespace(remote, name):
    remote.create_table(f"{name}:t", ["a"]).put("r", {"a:x": "1"})
    assert remote.table(f"{name}:t").count() == 1
    remote.drop_table(f"{name}:t")
    remote.drop_namespace(name)


def test_alter_sets_each_option_and_back(remote, name):
    table = remote.create_table(name, ["a"])
    tuned = lsmkv.FamilySchema(
        versions=4,
        min_versions=1,
        ttl=99,
        keep_deleted_cells="ttl",
        new_version_behavior=True,
        compression="gz",
        blocksize=2048,
        bloomfilter="rowprefix_fixed_length",
        prefix_length=3,
        is_mob=True,
        mob_threshold=7,
    )
    for family in (tuned, lsmkv.FamilySchema()):
        table.alter({"a": family})
        assert table.families() == {"a": family}


@pytest.mark.hbase
@pytest.mark.parametrize("url", ["hbase"], indirect=True, scope="session")
def test_alter_keeps_the_settings_that_lsmkv_lacks(remote, name):
    family = wire2.TColumnFamilyDescriptor(
        b"a",
        configuration={"owner": "ops"},
        bloomnFilterType=wire2.TBloomFilterType.ROWCOL,
        dataBlockEncoding=wire2.TDataBlockEncoding.FAST_DIFF,
        inMemory=True,
    )
    descriptor = wire2.TTableDescriptor(wire2.TTableName(None, name.encode()), [family])
    descriptor.attributes = {b"SPLIT_ENABLED": b"false"}
    remote._cluster.administer(None, "createTable", descriptor, None)
    expected = remote._cluster.describe(name)

    remote.table(name).alter({"a": {"versions": 2}})
    expected.columns[0].maxVersions = 2
    expected.columns[0].attributes[b"VERSIONS"] = b"2"
    assert remote._cluster.describe(name) == expected


def test_an_item_that_is_no_pair_is_explained_as_in_a_folder(table):
    with pytest.raises(ValueError, match=r"pass its items\(\)"):
        table.put_many({"row": {"a:x": "1"}})


def test_dropping_an_index_of_a_dropped_table_blames_the_table(remote, name):
    table = remote.create_table(name, ["a"])
    remote.drop_table(name)
    with pytest.raises(lsmkv.NoSuchTableError):
        table.drop_index("i")
