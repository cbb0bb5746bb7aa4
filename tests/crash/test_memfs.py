"""The simulated file system: like the real one while the power is on, and no kinder after."""

import errno
from random import Random

import pytest

from lsmkv._engine.system.fs import FileSystem
from lsmkv._engine.system.memfs import SHORT, Fault, MemoryFileSystem


def contents(fs, folder="/"):
    return {name: fs.open(f"{folder}/{name}").read(10_000, 0) for name in fs.list(folder)}


def outcomes(fs):
    return [contents(fs.after_power_cut(Random(seed))) for seed in range(200)]


def synced_file(fs, path, data):
    file = fs.create(path)
    file.write(data, 0)
    file.sync()
    fs.sync_folder("/")
    return file


@pytest.mark.parametrize("seed", range(5))
def test_it_answers_as_the_real_one_does(seed, tmp_path):
    def answers(fs, root):
        random, held, results = Random(seed), [], []
        calls = [
            lambda a, b, n: held.append(fs.create(a, truncate=n % 2 == 0)),
            lambda a, b, n: held.append(fs.open(a)),
            lambda a, b, n: fs.rename(a, b),
            lambda a, b, n: fs.delete(a),
            lambda a, b, n: fs.list(a),
            lambda a, b, n: held and held[n % len(held)].write(b"data" * n, n),
            lambda a, b, n: held and held[n % len(held)].read(20, n),
            lambda a, b, n: held and held[n % len(held)].size(),
            lambda a, b, n: held and held[n % len(held)].try_lock(exclusive=n < 15),
            lambda a, b, n: held and held[n % len(held)].unlock(),
            lambda a, b, n: held and held.pop(n % len(held)) and None,
        ]
        for _ in range(300):
            paths = [f"{root}/{name}" for name in random.sample("abc", 2)]
            try:
                results.append(random.choice(calls)(*paths, random.randint(1, 30)) or None)
            except OSError as error:
                results.append(error.errno)
        return results, contents(fs, root or "/")

    assert answers(MemoryFileSystem(), "") == answers(FileSystem(), str(tmp_path))


def test_a_power_cut_keeps_synced_bytes_and_any_part_of_the_rest():
    fs = MemoryFileSystem()
    synced_file(fs, "/f", b"s" * 100).write(b"u" * 300, 100)
    found = {files["f"] for files in outcomes(fs)}
    assert all(data.startswith(b"s" * 100) for data in found)
    tails = {data[100:] for data in found}
    assert {b"", b"u" * 300, b"u" * 92, bytes(300)} <= tails
    assert any(b"\0u" in tail for tail in tails)
    assert contents(fs.after_power_cut()) == {"f": b"s" * 100}


def test_folder_entries_survive_in_any_combination_and_a_rename_is_atomic():
    fs = MemoryFileSystem()
    synced_file(fs, "/old", b"1")
    synced_file(fs, "/doomed", b"2")
    fs.rename("/old", "/new")
    fs.delete("/doomed")
    fs.create("/fresh").sync()
    found = {frozenset(files) for files in outcomes(fs)}
    assert len(found) == 8
    assert all(len(names & {"old", "new"}) == 1 for names in found)


def test_a_kill_keeps_everything_but_locks_and_syncs_nothing():
    fs = MemoryFileSystem()
    file = synced_file(fs, "/f", b"old")
    file.write(b"new", 3)
    fs.create("/g")
    assert file.try_lock(exclusive=True)
    killed = fs.after_kill()
    assert contents(killed) == {"f": b"oldnew", "g": b""}
    assert killed.open("/f").try_lock(exclusive=True)
    assert contents(killed.after_power_cut()) == {"f": b"old"}


def test_what_a_failed_sync_dropped_is_readable_and_never_written():
    fs = MemoryFileSystem()
    file = synced_file(fs, "/f", b"old")
    file.write(b"new", 3)
    fs.inject(Fault(0, operations={"sync"}))
    with pytest.raises(OSError, match="Input/output"):
        file.sync()
    file.sync()
    assert contents(fs) == {"f": b"oldnew"}
    assert contents(fs.after_power_cut()) == {"f": b"old"}


@pytest.mark.parametrize(
    ("fault", "results", "data"),
    [
        (Fault(1, errno.ENOSPC, {"write"}), [2, errno.ENOSPC, 2], b"ab\0\0ab"),
        (Fault(1, errno.ENOSPC, {"write"}, forever=True), [2, errno.ENOSPC, errno.ENOSPC], b"ab"),
        (Fault(1, errno.EIO, {"write"}, lands=True), [2, errno.EIO, 2], b"ababab"),
        (Fault(1, SHORT, {"write"}), [2, 1, 2], b"aba\0ab"),
    ],
)
def test_the_nth_operation_fails(fault, results, data):
    def write(offset):
        try:
            return file.write(b"ab", offset)
        except OSError as error:
            return error.errno

    fs = MemoryFileSystem()
    fs.inject(fault)
    file = fs.create("/f")
    assert [write(offset) for offset in (0, 2, 4)] == results
    assert contents(fs) == {"f": data}
