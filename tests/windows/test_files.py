"""The disk seam on Windows' own calls."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import lsmkv
from lsmkv._engine.system.fs import FileSystem

fs = FileSystem()


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "файл")


def test_threads_read_one_file_at_their_own_offsets(path):
    content = os.urandom(1 << 16)
    assert fs.create(path).write(memoryview(content), 5) == len(content)
    file = fs.open(path)
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda at: file.read(64, 5 + at), range(0, len(content), 64))
    assert b"".join(parts) == content
    assert (file.read(9, len(content)), file.read(9, 1 << 40), file.read(0, 0)) == (
        content[-5:],
        b"",
        b"",
    )


def test_an_open_file_that_is_deleted_loses_its_name_and_keeps_its_bytes(path, tmp_path):
    file = fs.create(path)
    file.write(b"old", 0)
    fs.delete(path)
    assert (fs.list(str(tmp_path)), file.is_at(path)) == ([], False)
    assert (fs.create(path).size(), file.read(9, 0)) == (0, b"old")


def test_locks_and_pins_bar_each_other_and_no_read_or_write(path):
    first, second = fs.create(path), fs.create(path)
    assert first.try_lock(exclusive=False) and second.try_lock(exclusive=False)
    assert not first.try_lock(exclusive=True)
    second.unlock()
    assert first.try_lock(exclusive=True) and not second.try_lock(exclusive=False)
    assert (second.write(b"x", 0), second.read(9, 0)) == (1, b"x")

    far = 1 << 62
    assert first.try_pin(far + 5, far + 7)
    assert [second.is_pinned(far + at, far + at + 1) for at in range(4, 8)] == [
        False,
        True,
        True,
        False,
    ]
    del first
    assert not second.is_pinned(far, far + 9) and second.try_lock(exclusive=True)


def test_another_programs_open_file_fails_no_compaction(tmp_path):
    with lsmkv.open(tmp_path) as db:
        table = db.create_table("t", ["a"])
        table.put("r", {"a:x": "1"})
        table.flush()
        (old,) = tmp_path.glob("*.hfile")
        with old.open("rb"):  # Python's own `open` forbids renaming and deleting
            table.put("s", {"a:x": "2"})
            table.flush()
            table.compact(major=True)
            db.close()
    with lsmkv.open(tmp_path) as db:
        assert (db.table("t").count(), old.exists()) == (2, False)
