import errno
import os
import shutil
import sysconfig
from pathlib import Path

import pytest

import lsmkv
from lsmkv import col
from lsmkv._transfer import folder_out, paths
from tests.cli.conftest import rows_of, store


def files_in(folder):
    """Each regular file's bytes by its relative path, found by other means than the product's."""
    root = os.fsencode(folder)
    paths = (os.path.join(at, name) for at, _, names in os.walk(root) for name in names)
    return {
        os.path.relpath(path, root): Path(os.fsdecode(path)).read_bytes()
        for path in paths
        if os.path.isfile(path) and not os.path.islink(path)
    }


def make(folder, files):
    for name, content in files.items():
        path = Path(folder, os.fsdecode(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def store_files(*names):
    store({name: {b"o:data": b"new"} for name in names})


@pytest.mark.long
def test_pythons_own_library_survives_the_round_trip(run):
    def ignore(folder, names):  # a few thousand files, without third-party packages
        large = ("site-packages", "dist-packages", "config-")
        return [n for n in names if n.startswith(large) or ".opt-" in n]

    shutil.copytree(sysconfig.get_path("stdlib"), "lib", symlinks=True, ignore=ignore)
    original = files_in("lib")
    assert len(original) > 500

    assert f"Imported {len(original):,} files" in run("import", "db", "t", "lib").stdout
    with lsmkv.open("db") as db:
        large = db.table("t").scan(prefix="email/", filter=col("a:size") > b"%020d" % 20_000)
        found = {row: data[b"o:data"] for row, data in large}
    assert found == {k: v for k, v in original.items() if k[:6] == b"email/" and len(v) > 20_000}
    assert found

    run("export", "db", "t", "out")
    assert files_in("out") == original


def test_odd_names_empty_files_and_times_survive(run):
    names = [b"plain", b"-rf", b" a b ", b"new\nline", b"back\\slash", b"\xff\xfe/\xe9", b"..."]
    names += [b".hidden/x", "日本/é".encode(), b"n" * 255, b"d/" * 100 + b"deep", b"x.csv"]
    files = {name: name * 1000 for name in names} | {b"empty": b""}
    make("in", files)
    os.utime("in/plain", ns=(0, 1_600_000_000_123_456_789))
    os.utime("in/empty", (0, -5))

    run("import", "db", "t", "in")
    rows = rows_of()
    assert rows[b"plain"] == {
        b"a:mtime": b"00000001600000000123",
        b"a:size": b"00000000000000005000",
        b"o:data": b"plain" * 1000,
    }
    assert rows[b"empty"] == {b"a:mtime": b"0" * 20, b"a:size": b"0" * 20, b"o:data": b""}

    run("export", "db", "t", "out")
    assert files_in("out") == files
    assert os.stat("out/plain").st_mtime_ns == 1_600_000_000_123_000_000


def test_links_pipes_and_empty_folders_are_reported(run):
    make("in", {b"file": b"1"})
    for name, target in {"link": "file", "loop": ".", "broken": "nowhere"}.items():
        os.symlink(target, f"in/{name}")
    os.mkfifo("in/pipe")
    os.mkdir("in/\x1b[2Jhollow")
    result = run("import", "db", "t", "in")
    assert list(rows_of()) == [b"file"]
    assert "skipped 5" in result.stdout
    assert result.stderr.splitlines() == [
        "skipped 'broken': a symbolic link",
        "skipped 'link': a symbolic link",
        "skipped 'loop': a symbolic link",
        "skipped 'pipe': not a regular file",
        r"skipped '\x1b[2Jhollow': an empty folder",
    ]


def test_what_cannot_be_read_fails_the_import_but_not_the_other_files(run, monkeypatch):
    make("in", {b"a": b"1", b"secret": b"2", b"vault/x": b"3", b"z": b"4", b"huge": b""})
    os.truncate("in/huge", (256 << 20) + 1)

    def denying(call):  # root may read anything, so a file's mode would not do
        def guarded(path, *arguments, **options):
            if os.fsdecode(path).endswith(("secret", "vault")):
                raise PermissionError(errno.EACCES, "Permission denied")
            return call(path, *arguments, **options)

        return guarded

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", denying(os.open))
        patch.setattr(os, "scandir", denying(os.scandir))
        errors = run("import", "db", "t", "in", code=1).stderr
    assert list(rows_of()) == [b"a", b"z"]
    assert "failed 'secret': Permission denied" in errors
    assert "failed 'vault': Permission denied" in errors
    assert "failed 'huge': its 268,435,457 bytes are over the limit" in errors


def test_the_database_is_not_imported_into_itself(run):
    make(".", {b"file": b"1"})
    for _ in range(2):
        assert "skipped 'db': the database itself" in run("import", "db", "t", ".").stderr
    assert list(rows_of()) == [b"file"]
    assert "database's own folder" in run("import", "db", "t", "db", code=1).stderr


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        (b"../escaped", "outside the target"),
        (b"a/../../escaped", "outside the target"),
        (b"..", "outside the target"),
        (b"{tmp}/escaped", "outside the target"),
        (b"a\0b", "NUL"),
        (b".", "empty or '.'"),
        (b"a//b", "empty or '.'"),
        (b"a/", "empty or '.'"),
        (b"a/" + b"n" * 256, "each name in it 255"),
        (b"a/" * 3000 + b"b", "4,095 bytes"),
        (b"good/below", "'good' is a file, not a folder"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_key_that_is_no_safe_path_is_reported(run, tmp_path, key, cause):
    store_files(b"good", key.replace(b"{tmp}", bytes(tmp_path)))
    assert cause in run("export", "db", "t", "out", "--overwrite", code=1).stderr
    assert sorted(os.listdir()) == ["db", "out"]
    assert os.listdir("out") == ["good"]


def test_on_windows_names_that_it_cannot_hold_are_skipped_and_named(run, monkeypatch):
    bad = [rb"..\escaped", b"C:/x", b"a:stream", b"what?", b"dot./x", b"end ", b"\xff", b"a\nb"]
    bad += [b"nul", b"d/COM1.txt", b"aux .c", b".. /x"]
    good = [b"console", b"d/e/com10", "é".encode(), b".hidden"]
    store_files(*bad, *good)
    monkeypatch.setattr(paths, "WINDOWS", True)
    monkeypatch.setattr(folder_out, "WINDOWS", True)
    errors = run("export", "db", "t", "out", code=1).stderr.splitlines()
    assert [line.startswith("failed") and "Windows" in line for line in errors[:-1]] == [True] * 12
    assert files_in("out") == dict.fromkeys(good, b"new")


def test_links_in_the_target_are_not_written_through(run):
    make(".", {b"outside/kept": b"old", b"out/folder/x": b"old"})
    os.symlink("../outside", "out/to_folder")
    os.symlink("../outside/kept", "out/to_file")
    os.symlink("../outside/missing", "out/dangling")
    os.link("outside/kept", "out/hard")
    store_files(b"to_folder/kept", b"to_folder/a/b", b"to_file", b"dangling", b"hard", b"folder")
    errors = run("export", "db", "t", "out", "--overwrite", code=1).stderr
    assert errors.count("a symbolic link") == 4
    assert "failed 'folder': a folder has that name" in errors
    assert os.listdir("outside") == ["kept"]
    assert files_in("outside") == {b"kept": b"old"}
    assert files_in("out") == {b"hard": b"new", b"folder/x": b"old"}


def test_no_key_or_target_leads_into_the_database(run):
    store_files(b"db/planted", b"beside")
    before = files_in("db")
    assert "into the database itself" in run("export", "db", "t", ".", code=1).stderr
    for target in "db", "db/files", "db/rows.csv":
        assert "database's own folder" in run("export", "db", "t", target, code=1).stderr
    assert Path("beside").read_bytes() == b"new"
    assert files_in("db").items() >= before.items()
    assert not {"planted", "files", "rows.csv"} & set(os.listdir("db"))


def test_a_different_file_is_replaced_only_on_request(run):
    store_files(b"same", b"other")
    make("out", {b"same": b"new", b"other": b"old"})
    os.chmod("out/other", 0o600)
    result = run("export", "db", "t", "out", code=1)
    assert "failed 'other'" in result.stderr and "'same'" not in result.stderr
    assert files_in("out") == {b"same": b"new", b"other": b"old"}
    run("export", "db", "t", "out", "--overwrite")
    assert files_in("out") == {b"same": b"new", b"other": b"new"}
    assert os.stat("out/other").st_mode & 0o777 == 0o600


def test_a_full_disk_stops_the_export_and_leaves_no_part_of_a_file(run, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    store_files(b"a", b"b")
    monkeypatch.setattr(os, "replace", full)
    assert run("export", "db", "t", "out", code=1).stderr.count("No space left") == 1
    assert os.listdir("out") == []


def test_export_selects_by_prefix_and_filter(run):
    make("in", {b"a/small": b"1", b"a/large": b"1" * 200_000, b"b/large": b"2" * 200_000})
    run("import", "db", "t", "in")
    large = "SingleColumnValueFilter('a', 'size', >, 'binary:00000000000000001000')"
    run("export", "db", "t", "out", "--prefix", "a/", "--filter", large)
    assert files_in("out") == {b"a/large": b"1" * 200_000}


def test_rows_that_are_not_files_are_reported(run):
    store({b"bare": {b"a:x": b"1"}, b"file": {b"o:data": b"2", b"a:mtime": b"9" * 20}})
    assert "'bare': the row has no o:data" in run("export", "db", "t", "out", code=1).stderr
    assert files_in("out") == {b"file": b"2"}
    store({b"r": {b"a:x": b"1"}}, "rows")
    assert "end PATH in .csv" in run("export", "db", "rows", "rows.txt", code=1).stderr
    assert not os.path.exists("rows.txt")


def test_export_works_beside_a_writer(run):
    store_files(b"a")
    with lsmkv.open("db") as db:
        db.table("t").put("b", {"o:data": "live"})
        run("export", "db", "t", "out")
    assert files_in("out") == {b"a": b"new", b"b": b"live"}


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["export", "db", "t", "out"], 1),
        (["export", "db", "t", "out.csv"], 1),
        (["stats", "db"], 1),
        (["import", "db", "t", "missing"], 2),
        (["import", "db", "bad name", "."], 1),
        (["import", "db", "t", ".", "--key", "id"], 2),
    ],
)
def test_a_refused_command_is_one_line_and_creates_nothing(run, arguments, code):
    assert len(run(*arguments, code=code).stderr.splitlines()) == 1
    assert os.listdir() == []
