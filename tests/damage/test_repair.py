"""A repaired copy is whole, and differs from the truth only where the report says that it may."""

import errno
import random
import struct

import pytest

import lsmkv
from lsmkv._engine.system.folder import Folder, header, with_crc
from lsmkv._engine.system.memfs import CHANGES, MemoryFileSystem
from lsmkv._engine.tools.dump import FileDump
from lsmkv._engine.tools.repair import repair
from tests.damage.sample import (
    FAMILIES,
    NOW,
    disk,
    files_in,
    flipped,
    opened,
    places,
    problems,
    sample,
)


def repaired(fs):
    before = files_in(fs)
    report = repair(Folder(fs, "/db"), "/new")
    assert files_in(fs) == before
    assert problems(fs, "/new") == []
    return report


def contents(fs):
    with opened(fs, "/new") as db:
        if "s" in db.snapshots():
            db.clone_snapshot("s", "snapshot")
        return {name: dict(db.table(name).scan()) for name in db.tables()}


def require_told(truth, found, losses):
    """Each cell that differs is in a lost range, and one that is wrong has had its warning."""
    for row in truth.keys() | found.keys():
        want, have = truth.get(row, {}), found.get(row, {})
        for column in want.keys() | have.keys():
            if want.get(column) != have.get(column):
                covering = [
                    loss
                    for loss in losses
                    if loss.family in ("", column[:1].decode())
                    and loss.start <= row < (loss.stop or b"\xff")
                ]
                assert covering, (row, column, losses)
                assert column not in have or any(loss.may_resurface for loss in covering)


def require_honest(fs):
    report, found = repaired(fs), contents(fs)
    require_told(sample().rows, found["t"], [x for x in report.losses if not x.snapshot])
    require_told(sample().snapshot, found["snapshot"], [x for x in report.losses if x.snapshot])
    return report, found


def with_flip(name, at):
    return disk(sample().files | {name: flipped(sample().files[name], at)})


def without(*names):
    return disk({name: data for name, data in sample().files.items() if name not in names})


def test_a_whole_database_is_copied_whole():
    report, found = require_honest(disk(sample().files))
    assert report == ([], [])
    assert found == {"t": sample().rows, "snapshot": sample().snapshot}


def test_a_damaged_piece_of_a_store_file_loses_its_own_rows_and_no_more():
    for name in sample().names(".hfile"):
        for piece in sample().layout(name):
            report, _ = require_honest(with_flip(name, piece["offset"] + piece["size"] // 2))
            facts = piece["facts"]
            # The index can be done without, since blocks lie end to end.
            assert bool(report.losses) == (piece["kind"] in ("data", "segment")), piece
            for loss in report.losses:
                assert name in loss.cause
                assert loss.stop <= facts.get("last_row", facts.get("row")) + b"\0"


@pytest.mark.parametrize("kind", [".hfile", ".mob"])
def test_a_cut_or_missing_file(kind, everywhere):
    files = sample().files
    for name in sample().names(kind):
        assert require_honest(without(name))[0].losses
        for at in places(name, everywhere)[:: 1 if everywhere else 5]:
            require_honest(disk(files | {name: files[name][:at]}))


def test_the_blocks_before_a_cut_are_kept():
    name = sample().names(".hfile")[0]
    second = [piece for piece in sample().layout(name) if piece["kind"] == "data"][1]
    cut = sample().files[name][: second["offset"] + second["size"] + 1]
    report, _ = require_honest(disk(sample().files | {name: cut}))
    assert min(loss.start for loss in report.losses) == second["facts"]["last_row"] + b"\0"


def test_a_damaged_mob_value_loses_one_cell():
    for name in sample().names(".mob"):
        head, *values = sample().layout(name)
        assert require_honest(with_flip(name, head["offset"]))[0].losses == []
        for piece in values:
            assert require_honest(with_flip(name, piece["offset"]))[0].losses == []  # its size
            report, _ = require_honest(with_flip(name, piece["offset"] + 8))
            (row,) = {loss.start for loss in report.losses}
            assert {(loss.family, loss.stop) for loss in report.losses} == {("o", row + b"\0")}


def test_a_lost_marker_is_warned_of():
    name, block = next(
        (name, piece)
        for name in sample().names(".hfile")[::-1]
        for piece in sample().layout(name)
        if piece["facts"].get("first_row") == b"r00" and piece["facts"]["rows"] == 5
    )
    report, found = require_honest(with_flip(name, block["offset"]))
    assert b"r03" in found["t"] and b"r03" not in sample().rows
    assert [loss.may_resurface for loss in report.losses] == [True]


def test_log_records_after_the_damage_are_kept():
    (log,) = sample().names(".log")
    first = sample().layout(log)[1]
    report, found = require_honest(with_flip(log, first["offset"] + 20))
    assert found["t"] == sample().rows | {b"r01": sample().snapshot[b"r01"]}
    (loss,) = report.losses
    assert f"{log} is damaged at byte 28" in loss.cause and loss.may_resurface


def test_a_log_without_its_header():
    files, (log,) = sample().files, sample().names(".log")
    assert require_honest(with_flip(log, 21))[1]["t"] == sample().rows
    _, found = require_honest(disk(files | {log: bytes(64) + files[log][64:]}))
    assert found["t"] == sample().rows | {b"r01": sample().snapshot[b"r01"]}
    assert "missing" in require_honest(without(log))[0].losses[0].cause


def test_a_torn_tail_is_a_warning():
    files, (log,) = sample().files, sample().names(".log")
    fs = disk(files | {log: files[log][:-1]})
    report = repaired(fs)
    assert contents(fs)["t"] == sample().states[-2]
    assert report.losses == [] and "A crash leaves the same" in report.warnings[0]


def test_current_can_be_done_without():
    for fs in (with_flip("CURRENT", 14), without("CURRENT")):
        report, found = require_honest(fs)
        assert found == {"t": sample().rows, "snapshot": sample().snapshot}
        assert "The newest manifest was used" in report.warnings[0]


def test_a_current_that_names_a_manifest_long_gone_loses_nothing():
    report, found = require_honest(disk(sample().files | {"CURRENT": header("CURRENT", 0)}))
    assert found == {"t": sample().rows, "snapshot": sample().snapshot}
    assert report.losses == [] and "A newer manifest was used" in report.warnings[0]


def test_tables_are_rebuilt_without_a_manifest():
    (name,) = sample().names(".manifest")
    for fs in (with_flip(name, 99), without(name), without(name, "CURRENT")):
        report, found = repaired(fs), contents(fs)
        assert "may show again in any table" in " ".join(report.warnings)
        flushed = found.pop("t")
        unflushed = {b"r01", b"r33", b"r34", b"r35", b"r36"}
        assert flushed == sample().rows | {row: flushed[row] for row in unflushed}
        assert all(any(table in warning for warning in report.warnings) for table in found)
        logged = {(r, c): v for rows in found.values() for r in rows for c, v in rows[r].items()}
        assert logged == {(r, c): sample().rows[r][c] for r, c in logged} and len(logged) == 5


def test_new_writes_are_later_than_salvaged_ones_whatever_the_clock_says():
    fs = without(*sample().names(".manifest"))
    repaired(fs)
    with opened(fs, "/new", clock=lambda: NOW - 10_000) as db:
        db.table("t").put("r05", {"a:x": "new"})
        assert db.table("t").get("r05", ["a:x"]) == {b"a:x": b"new"}


def test_a_lost_index_part_of_a_large_file_loses_nothing():
    fs = MemoryFileSystem()
    rows = {b"%05d" % n: {b"a:x": b"%d" % n * 250} for n in range(300)}
    with opened(fs) as db:
        db.create_table("t", {"a": {"blocksize": 1024}}).put_many(rows.items())
    files = files_in(fs)
    (name,) = (name for name in files if name.endswith(".hfile"))
    parts = [p for p in FileDump(f"/db/{name}", fs).layout() if p["kind"] == "index"]
    assert len(parts) > 1
    for part in parts:
        fs = disk(files | {name: flipped(files[name], part["offset"] + 9)})
        assert repaired(fs) == ([], [])
        assert contents(fs) == {"t": rows}


def test_a_file_that_cannot_be_read_is_lost():
    fs, name = disk(sample().files), sample().names(".hfile")[0]

    def bad_sector(operation, path):
        if (operation, path) == ("read", f"/db/{name}"):
            raise OSError(errno.EIO, "Input/output error")

    fs.observer = bad_sector
    losses = repair(Folder(fs, "/db"), "/new").losses
    assert losses and all("Input/output error" in loss.cause for loss in losses)
    require_told(sample().rows, contents(fs)["t"], losses)


def test_without_a_manifest_a_file_that_does_not_open_is_left_out(run, folder):
    (folder / sample().names(".manifest")[0]).unlink()
    (folder / "000999.hfile").symlink_to("nowhere")
    assert "000999.hfile is damaged" in run("repair", "db", "new").stdout
    with lsmkv.open("new", read_only=True) as db:
        assert db.table("t").get("r00") == sample().rows[b"r00"]


def test_a_newer_format_is_not_taken_for_damage():
    files, name = sample().files, sample().names(".hfile")[0]
    newer = with_crc(files[name][:8] + struct.pack("<I", 7) + files[name][12:24])
    fs = disk(files | {name: newer + files[name][28:]})
    with pytest.raises(lsmkv.UnsupportedError, match="format version 7"):
        repair(Folder(fs, "/db"), "/new")
    assert fs.list("/new") == ["UNFINISHED"]


def test_a_repair_after_a_power_cut_keeps_all_that_recovery_would():
    fs, cuts, rng = MemoryFileSystem(), [], random.Random(2)
    with opened(fs) as db:
        table = db.create_table("t", FAMILIES, splits=["5"])
        fs.observer = lambda operation, _: (
            operation in CHANGES and cuts.append(fs.after_power_cut(rng))
        )
        for n in range(8):
            table.put(b"%d" % n, {"a:x": "small", "o:x": "large" * 20})
            if n % 3 == 2:
                table.compact(major=True)
        fs.observer = None
    for cut in cuts[::3]:
        repaired(cut)
        with opened(cut) as db:
            found = contents(cut)["t"]
            assert all(found[row] == data for row, data in db.table("t").scan())


def test_a_manifest_whose_mark_is_damaged_loses_nothing():
    report, found = require_honest(with_flip(sample().names(".manifest")[0], 30))
    assert (report.losses, found["t"]) == ([], sample().rows)
    assert "Its commits were used" in report.warnings[0]
