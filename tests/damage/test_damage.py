"""Flip, cut or remove: the answer is right, or an error names the file. Check finds it all."""

import errno
import struct

import pytest

import lsmkv
from lsmkv._engine.system.folder import with_crc
from lsmkv._engine.system.memfs import MemoryFileSystem
from tests.damage.sample import blamed, disk, files_in, flipped, opened, places, problems, sample

KINDS = ["CURRENT", ".manifest", ".log", ".hfile", ".mob"]


def attempt(read, name, at):
    """What `read` returns, or None if it blames that file, no later than the damage."""
    try:
        return read()
    except lsmkv.CorruptionError as error:
        file, offset = blamed(error)
        assert file == name and (at is None or offset <= at), error
        return None


def require_no_wrong_answer(fs, name, at, acceptable):
    db = attempt(lambda: opened(fs, read_only=True), name, at)
    if db is not None:
        with db:
            table = db.table("t")
            for reverse in (False, True):
                rows = attempt(lambda r=reverse: dict(table.scan(reverse=r)), name, at)
                assert rows is None or rows in acceptable
            for row in (b"r00", b"r01", b"r03", b"r08", b"r21", b"r39", b"wide", b"x"):
                got = attempt(lambda row=row: table.get(row), name, at)
                assert got is None or got == sample().rows.get(row, {})


def require_found(fs, name):
    found = problems(fs)
    assert {blamed(problem)[0] for problem in found} == {name}
    return min(blamed(problem)[1] for problem in found)


def in_tail(name, at):
    return name.endswith(".log") and at >= sample().synced_log


def test_the_sample_is_whole_and_has_every_kind_of_piece():
    fs = disk(sample().files)
    assert problems(fs) == []
    with opened(fs) as db:
        assert dict(db.table("t").scan()) == sample().rows
        assert dict(db.clone_snapshot("s", "c").scan()) == sample().snapshot
    kinds = {piece["kind"] for name in sample().files for piece in sample().layout(name)}
    assert kinds == {
        *("header", "mark", "checkpoint", "commit", "spare room", "record", "sync mark", "value"),
        *("data", "segment", "index", "summary", "footer"),
    }


@pytest.mark.parametrize("kind", KINDS)
def test_a_flipped_bit(kind, everywhere):
    files = sample().files
    for name in sample().names(kind):
        for at in places(name, everywhere):
            fs = disk(files | {name: flipped(files[name], at, 1 << at % 8)})
            if in_tail(name, at):
                require_no_wrong_answer(fs, name, at, sample().states)
            else:
                require_no_wrong_answer(fs, name, None if kind == ".mob" else at, [sample().rows])
                # A MOB value is blamed as a whole, and its size and checksum come before it.
                assert require_found(fs, name) <= at + 8 * (kind == ".mob")


@pytest.mark.parametrize("kind", ["CURRENT", ".manifest", ".hfile", ".mob"])
def test_a_file_cut_short(kind, everywhere):
    files = sample().files
    for name in sample().names(kind):
        for at in places(name, everywhere)[:: 1 if everywhere else 2]:
            fs = disk(files | {name: files[name][:at]})
            require_no_wrong_answer(fs, name, None, [sample().rows])
            require_found(fs, name)


def test_a_cut_log_reads_as_a_crash_unless_something_says_that_it_was_synced():
    files, (log,) = sample().files, sample().names(".log")
    for at in range(sample().synced_log, len(files[log])):
        with opened(disk(files | {log: files[log][:at]}), read_only=True) as db:
            assert dict(db.table("t").scan()) in sample().states

    fs = disk(files)
    with opened(fs, read_only=True) as db:
        db.backup("/copy")  # whose manifest says that all of the log is synced
    fs.create(f"/copy/{log}").write(files[log][:-1], 0)
    with pytest.raises(lsmkv.CorruptionError, match=f"{log} is damaged at byte"):
        opened(fs, "/copy")
    assert log in problems(fs, "/copy")[0]


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_missing_file_is_damage(kind, read_only):
    for name in sample().names(kind):
        fs = disk({other: data for other, data in sample().files.items() if other != name})
        with pytest.raises(lsmkv.CorruptionError, match=f"{name} .* missing"):
            opened(fs, read_only=read_only)
        require_found(fs, name)


@pytest.mark.parametrize("kind", KINDS)
def test_a_newer_format_is_refused_by_name(kind):
    files, name = sample().files, sample().names(kind)[0]
    header = with_crc(files[name][:8] + struct.pack("<I", 7) + files[name][12:24])
    fs = disk(files | {name: header + files[name][28:]})
    refusal = pytest.raises(lsmkv.UnsupportedError, match=f"{name} has format version 7")
    with refusal, opened(fs, read_only=True) as db:
        list(db.table("t").scan())
    with pytest.raises(lsmkv.UnsupportedError, match=f"{name} has format version 7"):
        problems(fs)


def test_a_file_under_another_name_or_with_more_at_its_end():
    files, (first, second, *_) = sample().files, sample().names(".hfile")
    for data in (files[second], files[first] + b"more"):
        fs = disk(files | {first: data})
        require_no_wrong_answer(fs, first, None, [sample().rows])
        require_found(fs, first)


def test_check_reads_the_disk_and_not_the_cache(folder):
    with lsmkv.open(folder, background=False) as db:
        list(db.table("t").scan())
        assert db.check().ok
        first, second, *_ = sorted(folder.glob("*.hfile"))
        first.write_bytes(flipped(first.read_bytes(), 40))
        second.unlink()
        report = db.check()
    assert [first.name in report.problems[0] + report.problems[1], len(report.problems)] == [1, 2]
    assert any(second.name in problem and "missing" in problem for problem in report.problems)


def test_a_writer_knows_that_its_unsynced_tail_is_not_a_crash():
    fs = MemoryFileSystem()
    with opened(fs) as db:
        db.create_table("t", ["a"]).put("r", {"a:x": "1"})
        (log,) = (name for name in fs.list("/db") if name.endswith(".log"))
        file = fs.create(f"/db/{log}", truncate=False)
        file.write(b"?", file.size() - 1)
        assert [blamed(problem)[0] for problem in db.check().problems] == [log]


def test_a_file_that_cannot_be_read_is_a_problem():
    fs, name = disk(sample().files), sample().names(".hfile")[0]

    def bad_sector(operation, path):
        if operation == "read" and path.endswith(name):
            raise OSError(errno.EIO, "Input/output error")

    fs.observer = bad_sector
    assert problems(fs) == [f"cannot read /db/{name}: Input/output error"]


def test_damage_to_the_counters_costs_only_counts():
    fs = MemoryFileSystem()
    with opened(fs) as db:
        db.create_table("t", ["a"]).put("r", {"a:x": "1"})
    files = files_in(fs)
    (name,) = (name for name in files if name.endswith(".counters"))
    for data in (b"", files[name][:-1], flipped(files[name], 40)):
        with opened(disk(files | {name: data})) as db:
            assert (db.table("t").count(), db.check().problems) == (1, [])
