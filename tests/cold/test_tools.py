"""`check`, `backup`, `repair`, `copy`, `stats` and indexes, on a database with cold files."""

import pytest
from click.testing import CliRunner

from lsmkv import col
from lsmkv._cli import main
from tests.cold.helpers import create, fill, local_files, settle


@pytest.fixture
def rows(db, store):
    """Two cold files, one with references that are not flushed, and a local one."""
    table = create(db)
    rows = fill(table)
    table.flush()
    table.move_cold()
    rows |= fill(table, 6, seed=1)
    table.move_cold()
    rows |= fill(table, 2, seed=2)
    store.requests.clear()
    return rows


def run(*arguments, input=None):
    return CliRunner().invoke(main, list(map(str, arguments)), input)


def spoil(store, value):
    (path,) = [path for path, data in store.objects.items() if value in data]
    store.objects[path] = store.objects[path].replace(value, value[::-1])
    return path


def test_check_reads_each_object_once(db, store, rows):
    assert db.check().problems == []
    assert sorted(store.requests) == [("GET", path) for path in store.files()]


def test_check_names_a_damaged_and_a_missing_object(db, store, rows, tmp_path):
    damaged = spoil(store, rows[b"010"][b"o:data"])
    del store.objects[missing := store.files()[1]]
    result = run("check", tmp_path / "db")
    assert result.exit_code == 1
    assert damaged in result.output and missing in result.output


def test_check_asks_a_store_that_is_down_once(db, store, rows):
    store.fail()
    problems = db.check().problems
    assert problems and all("could not be checked" in problem for problem in problems)
    assert len(store.requests) == 1


def test_the_command_does_not_call_an_outage_damage(db, store, rows, tmp_path):
    store.fail()
    result = run("check", tmp_path / "db")
    assert result.exit_code == 1 and "Try again" in result.output
    assert "repair" not in result.output


@pytest.mark.parametrize("options", [{}, {"is_mob": False, "cold_storage": None}])
def test_the_shell_counts_and_deletes_with_no_request(db, store, rows, tmp_path, options):
    db.table("t").alter({"o": options})
    db.close()
    store.requests.clear()
    script = """
        count 't'
        count 't', {FILTER => "PrefixFilter('00')"}
        deleteall 't', {ROWPREFIXFILTER => '019'}
        count 't'
    """
    output = run("shell", tmp_path / "db", input=script).output
    counts = [line for line in output.splitlines() if line.endswith("row(s)")]
    assert counts == ["20 row(s)", "10 row(s)", "19 row(s)"]
    assert not any(method == "GET" for method, _ in store.requests)


def test_a_backup_needs_no_store(db, open_db, store, rows, tmp_path):
    db.snapshot("t", "s")
    db.backup(tmp_path / "backup")
    db.delete_snapshot("s")
    db.table("t").truncate()
    assert store.objects == {}
    store.fail()
    backup = open_db("backup")
    assert dict(backup.table("t").scan()) == dict(backup.clone_snapshot("s", "u").scan()) == rows


@pytest.mark.parametrize("command", ["backup", "repair", "copy"])
def test_the_result_goes_on_beside_its_original(db, open_db, store, rows, tmp_path, command):
    theirs = store.objects.copy()
    result = run(command, tmp_path / "db", tmp_path / "new")
    assert result.exit_code == 0, result.output
    assert ("keeps its cold_storage" in result.stderr) == (command == "copy")
    new = open_db("new")
    new.table("t").move_cold()
    assert local_files(new) == [] and dict(new.table("t").scan()) == rows
    new.table("t").truncate()
    assert store.objects == theirs


@pytest.mark.parametrize("command", ["backup", "repair", "copy"])
def test_an_outage_fails_the_command_and_it_can_be_run_again(
    open_db, store, rows, tmp_path, command
):
    store.fail()
    result = run(command, tmp_path / "db", tmp_path / "new")
    assert result.exit_code == 1 and "the store is down" in result.stderr
    store.mend()
    assert run(command, tmp_path / "db", tmp_path / "new").exit_code == 0
    assert dict(open_db("new").table("t").scan()) == rows


@pytest.mark.parametrize("row", [b"010", b"004"])
def test_repair_loses_only_the_damaged_cold_value(db, open_db, store, rows, tmp_path, row):
    db.close()
    spoil(store, rows[row][b"o:data"])
    result = run("repair", tmp_path / "db", tmp_path / "new")
    assert f"row '{row.decode()}'" in result.output
    store.fail()
    repaired = dict(open_db("new").table("t").scan())
    assert repaired.pop(row).get(b"o:data") != rows.pop(row)[b"o:data"][::-1]
    assert repaired == rows


def test_stats_send_no_request(db, store, rows, tmp_path):
    stats = db.stats()
    assert (stats["mob_files"], stats["cold_files"]) == (3, 2)
    assert stats["cold_size"] == sum(map(len, store.objects.values()))
    assert "Cold storage holds 2 of the MOB files" in run("stats", tmp_path / "db").output
    assert store.requests == []
    db.table("t").get("010")
    assert db.stats()["cold_reads"] == stats["cold_reads"] + 1
    assert db.stats()["cold_bytes_read"] == stats["cold_bytes_read"] + 1000
    store.fail()
    db.table("t").truncate()
    assert db.stats()["cold_deletes_due"] == 2 and "is down" in db.stats()["cold_error"]


def test_an_index_on_attributes_sends_nothing(db, store, rows):
    table = db.table("t")
    table.create_index("parity", ["a:parity"])
    table.flush()
    assert table.count(filter=col("a:parity") == "1", index="parity") == 10
    assert store.requests == []
    odd = {row: data for row, data in rows.items() if data[b"a:parity"] == b"1"}
    assert dict(table.scan(filter=col("a:parity") == "1", index="parity")) == odd


def test_an_index_on_cold_values(db, open_db, store, rows, caplog):
    """Building it reads them. Writes, flushes and closing never do, and that is no error."""
    db.table("t").create_index("data", ["o:data"])
    db.close()
    store.requests.clear()
    with open_db() as db:
        db.table("t").put("010", {"o:data": "small"})
        db.table("t").flush()
        settle(db)
    assert store.requests == []
    assert "ERROR" not in caplog.text
    wanted = col("o:data") == rows[b"012"][b"o:data"]
    assert [row for row, _ in open_db().table("t").scan(filter=wanted, index="data")] == [b"012"]
