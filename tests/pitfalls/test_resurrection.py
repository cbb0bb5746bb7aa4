"""What was deleted stays deleted, whatever is rewritten around it."""

import itertools

import pytest

import lsmkv
from lsmkv._engine import Settings, open_folder
from lsmkv._engine.compaction.policy import Compaction
from lsmkv._engine.system.memfs import MemoryFileSystem
from tests.conftest import quick
from tests.pitfalls.support import MOB, during

SETTINGS = Settings(background=False)


@pytest.mark.parametrize("change", ["delete", "overwrite"])
@pytest.mark.parametrize("flushed", [False, True])
def test_a_mob_cell_changes_while_its_file_is_rewritten(change, flushed):
    fs = MemoryFileSystem()
    with open_folder("/db", SETTINGS, fs) as db:
        table = db.create_table("t", MOB, compaction_enabled=False)
        table.put_many((row, {"o:x": row * 100}) for row in "abc")
        table.delete("c")

        def race():
            table.delete("a") if change == "delete" else table.put("a", {"o:x": "new" * 100})
            if flushed:
                table.flush()

        with during(fs, "create", ".mob", race):
            table.compact(major=True)
        for _ in range(2):
            assert table.get("a") == ({} if change == "delete" else {b"o:x": b"new" * 100})
            assert table.get("b") == {b"o:x": b"b" * 100}
            table.compact(major=True)


def runs(count):
    return itertools.combinations(range(count + 1), 2)


@pytest.mark.parametrize("columns", quick([None, ["a"], ["a:x"]], None))
def test_a_deleted_row_is_absent_after_compacting_any_run_of_files(columns):
    for first, second in itertools.product(runs(4), runs(3)):
        with open_folder("/db", SETTINGS, MemoryFileSystem()) as db:
            table = db.create_table("t", ["a"], compaction_enabled=False)
            for row in ("gone", "kept", None, "later"):
                table.put(row, {"a:x": "1"}) if row else table.delete("gone", columns)
                table.flush()
            ((_, store),) = db.engine.views.stores()
            for run in (slice(*first), slice(*second)):
                compact = db.scheduler.maintenance.compactor.compact
                compact(
                    store.key, lambda now, _, run=run: Compaction(now.meta.files[run], "a test")
                )
                assert [row for row, _ in table.scan()] == [b"kept", b"later"]
                assert table.get("gone") == {}


def test_an_open_scan_keeps_a_row_that_is_deleted_and_compacted_away(db):
    table = db.create_table("t", ["a"])
    table.put("r", {"a:x": "1"})
    table.flush()
    scan = table.scan()
    table.delete("r")
    table.flush()
    table.compact(major=True)
    assert table.get("r") == {}
    assert list(scan) == [(b"r", {b"a:x": b"1"})]


@pytest.mark.parametrize("crash", [False, True])
@pytest.mark.parametrize("drop", [False, True])
@pytest.mark.parametrize("step", [".hfile", ".mob"])
def test_truncate_or_drop_during_a_compaction_or_a_mob_rewrite(step, drop, crash):
    fs = MemoryFileSystem()
    db = open_folder("/db", SETTINGS, fs)
    table = db.create_table("t", MOB, compaction_enabled=False)
    for row in "abc":
        table.put(row, {"o:x": row * 100})
    table.delete("c")
    table.flush()
    with during(fs, "create", step, (lambda: db.drop_table("t")) if drop else table.truncate):
        try:
            table.compact(major=True)
        except lsmkv.NoSuchTableError:
            assert drop
    after = fs.after_power_cut() if crash else fs
    db.close()
    with open_folder("/db", SETTINGS, after) as db:
        assert db.tables() == ([] if drop else ["t"])
        assert not [name for name in after.list("/db") if name.endswith((".hfile", ".mob"))]
        table = db.create_table("t", MOB, exist_ok=True)
        table.put("d", {"o:x": "d" * 100})
        assert [row for row, _ in table.scan()] == [b"d"]
        assert db.check().ok
