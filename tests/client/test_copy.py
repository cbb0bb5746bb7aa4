"""`lsmkv copy`, in each direction."""

import random
import tracemalloc

import pytest
from click.testing import CliRunner

import lsmkv
import lsmkv.testing
from lsmkv import _copy
from lsmkv._api import backend
from lsmkv._cli import main
from lsmkv._cli.common import progress
from lsmkv._hbase.table import HBaseTable
from tests.conftest import unique

FAMILIES = {
    "a": {"versions": 3, "compression": "gz"},
    "n": {"versions": 2, "new_version_behavior": True},
    "o": {"is_mob": True, "mob_threshold": 100},
}


def copy(*arguments):
    return CliRunner().invoke(main, ["copy", *map(str, arguments)], catch_exceptions=False)


def fill(db, name, **options):
    rng = random.Random(1)
    table = db.create_table(name, FAMILIES, splits=[b"\x40", b"\x80\xff"], **options)
    rows = [rng.randbytes(3) for _ in range(200)]
    for timestamp in (0, 20, 30):
        table.put_many(((row, {b"a:\0": rng.randbytes(5)}) for row in rows), timestamp=timestamp)
    for timestamp in (20, 30):
        table.put(rows[0], {"n:": b"%d" % timestamp, "a:empty": b""}, timestamp=timestamp)
    table.put_many((row, {"o:blob": rng.randbytes(3000)}) for row in rows[::10])
    table.delete(rows[1])
    table.delete_version(rows[2], b"a:\0", 20)
    return table


def contents(target, name):
    with lsmkv.open(target, read_only=True) as db:
        table = db.table(name)
        starts = [region.start for region in table.regions()]
        return table.families(), table.options(), starts, list(table.scan_cells())


@pytest.fixture
def source(tmp_path, name):
    with lsmkv.open(tmp_path / "source") as db:
        fill(db, name, max_filesize=1 << 30, compaction_enabled=False)
    return tmp_path / "source"


def test_a_table_goes_there_and_back_unchanged(source, url, name, tmp_path):
    expected = contents(source, name)
    size = sum(len(cell.value) for cell in expected[3])
    line = f"{name}: 199 rows, {len(expected[3])} cells, {size:,} bytes, verified\n"

    there = copy(source, url)
    assert (there.stdout, there.stderr, contents(url, name)) == (line, "", expected)
    back = copy(url, tmp_path / "back", name)
    assert (back.stdout, contents(tmp_path / "back", name)) == (line, expected)
    assert "cell's own TTL" in back.stderr


def test_a_copy_to_a_folder_keeps_the_loads_that_it_finished(source, name, tmp_path, monkeypatch):
    monkeypatch.setattr(_copy, "_LOAD_BYTES", 20_000)
    puts, read = _copy._puts, []

    def failing(cells):
        read.append(cells[0].row)
        if len(read) == 150:
            raise lsmkv.StorageError("the cable was pulled")
        return puts(cells)

    monkeypatch.setattr(_copy, "_puts", failing)
    assert "the cable was pulled" in copy(source, tmp_path / "copy").stderr
    assert "verified" in copy(source, tmp_path / "copy").stdout
    assert read[0] < read[150] <= read[149]
    assert contents(tmp_path / "copy", name) == contents(source, name)


def test_attributes_go_there_and_back(source, url, remote, name, tmp_path):
    attributes = {"sql": '{"größe": "VARCHAR"}', "other": "x" * 100_000}
    with lsmkv.open(source) as db:
        db.table(name)._set_attributes(attributes)
    copy(source, url)
    table = remote.table(name)
    assert table._attributes() == attributes

    table.alter({"new": {}}, compaction_enabled=True)
    schema = table.families(), table.options()
    table._set_attributes({"other": None, "third": "3"})
    assert (table.families(), table.options()) == schema
    assert "with other SQL types" in copy(source, url).stderr
    assert copy(url, tmp_path / "back", name).exit_code == 0
    table.truncate()
    with lsmkv.open(tmp_path / "back") as db:
        expected = {"sql": attributes["sql"], "third": "3"}
        assert db.table(name)._attributes() == table._attributes() == expected


def test_an_interrupted_copy_carries_on(source, url, name, monkeypatch):
    monkeypatch.setattr(backend, "CHUNK_ROWS", 50)
    write, written = HBaseTable._write, []

    def failing(table, mutations):
        written.extend(mutations)
        # As on a cluster, the failed call has written some later rows and not the earlier ones.
        write(table, mutations[20:] if len(written) == 300 else mutations)
        if len(written) == 300:
            raise lsmkv.StorageError("the cable was pulled")

    monkeypatch.setattr(HBaseTable, "_write", failing)
    assert "the cable was pulled" in copy(source, url).stderr
    first_lost = written[250].row
    assert copy(source, url).exit_code == 0
    assert written[300].row == first_lost
    assert contents(url, name) == contents(source, name)

    count = len(written)
    assert "verified" in copy(source, url).stdout
    assert len(written) == count


def test_cells_that_are_too_large_are_listed_before_anything_is_written(source, url, name, remote):
    with lsmkv.open(source) as db:
        db.create_table(f"{name}_big", FAMILIES).put("r", {"o:x": bytes(10 << 20), "a:x": ""})
    result = copy(source, url)
    assert result.exit_code == 1
    assert "1 cell over HBase's limit of 10,485,760 bytes: row 'r', column 'o:x'" in result.stderr
    assert not [table for table in remote.tables() if name in table]


def test_a_key_that_is_too_long_is_found_first(tmp_path, url, name, remote):
    with lsmkv.open(tmp_path / "db") as db:
        db.create_table(name, ["a"]).put(b"k" * 32_767, {"a:x": ""})
    assert "key of 32,767 bytes" in copy(tmp_path / "db", url).stderr
    assert name not in remote.tables()


def test_a_schema_that_the_cluster_refuses_is_found_before_any_row_moves(tmp_path, server):
    first, second = sorted([unique(), unique()])
    with lsmkv.open(tmp_path / "db") as db:
        db.create_table(first, ["a"]).put("r", {"a:x": ""})
        db.create_table(second, ["a"], splits=["m"])
    result = copy(tmp_path / "db", f"{server.url}?transport=framed")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "garbles" in result.stderr
    assert server.db.table(first).count() == 0
    server.db.drop_table(first)


def test_options_that_hbase_lacks_are_reported(tmp_path, url, name):
    with lsmkv.open(tmp_path / "db") as db:
        db.create_table(name, {"a": {"cold_after": 60}}, max_filesize=4096)
    result = copy(tmp_path / "db", url)
    assert result.stderr.splitlines() == [
        f"note: {name}: HBase has no cold storage; family 'a' loses cold_after",
        f"note: {name}: max_filesize goes from 4,096 to 2,097,152, the least HBase takes",
    ]
    assert result.stdout == f"{name}: 0 rows, 0 cells, 0 bytes, verified\n"


def test_a_cells_ttl_goes_to_hbase(tmp_path, url, name, sent):
    with lsmkv.open(tmp_path / "db") as db:
        db.create_table(name, ["a"]).put("r", {"a:x": ""}, ttl=3600.5)
    assert copy(tmp_path / "db", url).exit_code == 0
    (put,) = [arguments[1] for method, arguments, _ in sent if method == "put"]
    assert put.attributes == {b"_ttl": (3_600_500).to_bytes(8)}


def test_a_hidden_cell_fails_the_verification(source, url, name, remote):
    hidden = contents(source, name)[3][0].row
    remote.create_table(name, FAMILIES).delete(hidden)
    result = copy(source, url)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "differs from its source at row" in result.stderr


@pytest.fixture
def folders(tmp_path):
    with lsmkv.open(tmp_path / "from") as db:
        fill(db, "t").put("r", {"a:x": "1"}, ttl=3600)
        db.create_table("ns:s", ["a"]).put("r", {"a:x": "1"})
    return tmp_path / "from", tmp_path / "to"


def test_folder_to_folder_copies_every_table_or_those_named(folders):
    assert copy(*folders, "default:t", "t").stdout.count("verified") == 1
    with lsmkv.open(folders[1]) as db:
        assert db.tables() == ["t"]
    assert copy(*folders).stdout.count("verified") == 2
    for name in ("t", "ns:s"):
        assert contents(folders[1], name) == contents(folders[0], name)


@pytest.mark.parametrize(
    ("families", "row", "words"),
    [
        (FAMILIES, "r", "data that the source lacks, first at row 'r', column 'a:x'"),
        (FAMILIES, b"\xff" * 9, "data that the source lacks"),
        (["a", "n", "o"], "r", "family 'a' is missing or has other options"),
    ],
)
def test_someone_elses_table_is_left_alone(folders, families, row, words):
    with lsmkv.open(folders[1]) as db:
        db.create_table("t", families).put(row, {"a:x": "mine"})
    before = contents(folders[1], "t")
    result = copy(*folders)
    assert result.exit_code == 1
    assert words in result.stderr
    assert contents(folders[1], "t") == before
    with lsmkv.open(folders[1]) as db:
        assert db.tables() == ["t"]


def test_an_index_on_other_columns_is_found_first(folders):
    with lsmkv.open(folders[0]) as source, lsmkv.open(folders[1]) as destination:
        source.table("t").create_index("i", "a:x")
        destination.create_table("t", FAMILIES).create_index("i", "a:y")
    assert "index 'i' is on other columns; nothing was copied" in copy(*folders).stderr
    with lsmkv.open(folders[1]) as db:
        assert (db.tables(), db.table("t").count()) == (["t"], 0)


def test_an_index_made_through_the_server_goes_on_to_a_cluster(tmp_path, url, name, remote):
    with lsmkv.testing.serve() as served, lsmkv.open(served.url) as db:
        table = db.create_table(name, ["a"])
        table.create_index("i", "a:x")
        table.put("r", {"a:x": "1"})
        served.db.backup(tmp_path / "db")
    assert copy(tmp_path / "db", url).output == f"{name}: 1 row, 1 cell, 1 byte, verified\n"
    assert remote.table(name).count(filter=lsmkv.col("a:x") == "1", index="i") == 1


def test_what_a_table_made_beforehand_keeps_is_reported(folders):
    with lsmkv.open(folders[1]) as db:
        db.create_table("t", FAMILIES, compaction_enabled=False)
    note = "note: t: the destination's table keeps its own compaction_enabled=False, split points\n"
    assert copy(*folders).stderr == note
    assert copy(*folders, "ns:s").stderr == ""


def test_a_mistaken_command_creates_nothing(folders, tmp_path):
    source, destination = folders
    for arguments, words in [
        ([source, destination, "absent"], "absent"),
        ([tmp_path / "absent", destination], "absent"),
        ([source, f"{source}/../from/"], "the same database"),
        ([source, "hbase://"], "hbase://host:port"),
    ]:
        result = copy(*arguments)
        assert result.exit_code == 1
        assert words in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["from"]


def test_a_cell_that_expires_between_the_two_readings_is_no_difference(tmp_path, clock):
    with (
        lsmkv.open(tmp_path / "a", clock=clock) as a,
        lsmkv.open(tmp_path / "b", clock=clock) as b,
    ):
        source = a.create_table("t", ["a"])
        source.put("r", {"a:x": "1"}, ttl=10)
        job = _copy.TableCopy(a, "t", None, progress)
        target = job.write(job.create(b), b"")
        scan = target._scan_cells

        def later(query):
            clock.now += 60_000
            return scan(query)

        target._scan_cells = later
        assert job.verify(target) == (0, 0, 0)


def test_memory_does_not_grow_with_the_table(tmp_path):
    small = {"memstore_size": 1 << 20, "block_cache_size": 1 << 20, "durability": "skip_wal"}
    with lsmkv.open(tmp_path / "a", **small) as a, lsmkv.open(tmp_path / "b", **small) as b:
        source = a.create_table("t", FAMILIES)
        source.put_many((b"%03d" % n, {"o:x": bytes(200_000)}) for n in range(400))
        tracemalloc.start()
        try:
            job = _copy.TableCopy(a, "t", None, progress)
            size = job.verify(job.write(job.create(b), job.resume_point(b))).size
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert size == 80_000_000
    assert peak < size / 4
