"""Real processes that start, stop and die."""

import os
import random
import signal
import stat
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import lsmkv
from tests.sharing.conftest import ROWS, eventually, owners_pid, posix_only

ROUNDS = int(os.environ.get("LSMKV_TAKEOVERS", 3))


def in_a_fork(work):
    """Returns a function that waits for the child, and requires that it succeeded."""
    if (pid := os.fork()) == 0:
        try:
            work()
        except BaseException as error:
            os.write(2, repr(error).encode())
            os._exit(1)
        os._exit(0)

    def wait():
        assert os.waitpid(pid, 0)[1] == 0

    return wait


def test_processes_that_start_at_once_and_leave_in_turn_lose_and_repeat_nothing(start, folder):
    workers = [start("count_to_200") for _ in range(4)]
    for worker in workers:
        worker.stdin.close()
    assert [worker.wait() for worker in workers] == [0] * 4
    with lsmkv.open(folder) as db:
        assert db.table("t").increment("total", "a:n", 0) == 800


def test_owners_killed_or_stopped_under_load_keep_every_write_that_returned(
    start, folder, tmp_path
):
    dice = random.Random(ROUNDS)
    with lsmkv.open(folder) as db:
        db.create_table("t", ["a"], memstore_flushsize=64 << 10)
    workers, logs = {}, {}

    def add_worker():
        log = tmp_path / f"{len(logs)}.txt"
        with log.open("w") as file:
            worker = start("load", file)
        workers[worker.pid], logs[worker.pid] = worker, log

    def everyone_gets_on():
        sizes = {pid: logs[pid].stat().st_size for pid in workers}
        eventually(lambda: all(logs[pid].stat().st_size > size for pid, size in sizes.items()))

    for _ in range(3):
        add_worker()
    for round in range(ROUNDS):
        everyone_gets_on()
        time.sleep(dice.random() / 20)
        victim = workers[owners_pid(folder)]
        if round % 3 == 1 and hasattr(signal, "SIGSTOP"):
            victim.send_signal(signal.SIGSTOP)
            time.sleep(0.5)
            assert owners_pid(folder) == victim.pid
            victim.send_signal(signal.SIGCONT)
        else:
            workers.pop(victim.pid).kill()
            victim.wait()
            add_worker()
    everyone_gets_on()
    for worker in workers.values():
        worker.kill()
        worker.wait()

    returned = {row for log in logs.values() for row in log.read_text().split("\n")[:-1]}
    with lsmkv.open(folder) as db:
        stored = {row.decode(): int.from_bytes(data[b"a:n"]) for row, data in db.table("t").scan()}
        assert db.check().ok
    assert returned <= stored.keys()
    assert set(stored.values()) == {1}


def test_after_a_kill_calls_go_on_and_what_held_a_snapshot_raises(start, folder):
    first = start("own")
    with lsmkv.open(folder, shared=True, durability="skip_wal") as db:
        table = db.create_table("t", ["a"])
        table.put_many(ROWS)
        table.put("big", {"a:x": bytes(1 << 20)})
        rows, file = table.scan(), table.open_value("big", "a:x")
        with db._transaction(["t"]) as transaction:
            table.get("r")  # leaves an idle connection, which is about to go stale
            first.kill()
            first.wait()
            table.put("after", {"a:x": "1"})
            with pytest.raises(lsmkv.StorageError, match="has ended"):
                transaction.tables["t"].get("r")

        assert table.count() == len(ROWS) + 2
        for read in (lambda: list(rows), file.read):
            with pytest.raises(lsmkv.StorageError, match="begin it again"):
                read()


@posix_only
def test_a_stopped_owner_is_not_replaced(start, folder):
    first = start("own")
    with lsmkv.open(folder, shared=True) as patient:
        patient.create_table("t", ["a"]).put("r", {"a:x": "1"})
        hasty = type(patient)(str(folder), patient._link.settings, 0.2)
        eventually(lambda: answers(hasty))
        first.send_signal(signal.SIGSTOP)
        os.waitpid(first.pid, os.WUNTRACED)
        for call in (hasty.tables, lambda: lsmkv.open(folder, shared=True, timeout=0.2)):
            with pytest.raises(lsmkv.StorageError, match=r"not answered for 0\.2 seconds"):
                call()
        first.send_signal(signal.SIGCONT)
        assert patient.table("t").get("r") == {b"a:x": b"1"}
        assert owners_pid(folder) == first.pid
        hasty.close()


def answers(db):
    try:
        return db.tables()
    except lsmkv.StorageError:
        return False


def test_a_client_that_stalls_or_vanishes_in_a_scan_holds_up_nobody(owner, folder, start):
    table = owner.table("t")
    table.flush()
    scanned = set(folder.glob("*.hfile"))
    reader = start("scan_and_wait")
    table.put("new", {"a:x": "1"})
    table.flush()
    table.compact(major=True)
    assert scanned <= set(folder.glob("*.hfile"))

    reader.kill()
    eventually(lambda: owner.sync() or scanned.isdisjoint(folder.glob("*.hfile")))


@posix_only
@pytest.mark.parametrize("forked", ["owner", "client"])
def test_a_handle_survives_a_fork(forked, request):
    table = request.getfixturevalue(forked).table("t")
    rows = table.scan()
    next(rows)

    def work():
        for _ in range(50):
            table.increment("total", "a:n")
        with pytest.raises((lsmkv.StorageError, lsmkv.ClosedError)):
            list(rows)
        request.getfixturevalue(forked).close()

    children = [in_a_fork(work) for _ in range(3)]
    for wait in children:
        wait()
    assert table.increment("total", "a:n") == 151
    assert list(rows) == ROWS[1:]


@posix_only
def test_a_forked_child_takes_over_from_a_parent_that_was_killed(folder):
    results, report = os.pipe()

    def parent():
        table = lsmkv.open(folder, shared=True).create_table("t", ["a"])
        table.increment("total", "a:n")
        pid = os.getpid()

        def child():
            table.increment("total", "a:n")
            os.kill(pid, signal.SIGKILL)
            eventually(lambda: os.getppid() != pid)
            os.write(report, b"%d" % table.increment("total", "a:n"))

        in_a_fork(child)()

    wait = in_a_fork(parent)
    os.close(report)
    with open(results, "rb") as file:
        assert file.read() == b"3"
    with pytest.raises(AssertionError):
        wait()


@posix_only
@pytest.mark.parametrize(("mode", "admitted"), [(0o755, False), (0o775, False), (0o777, True)])
def test_only_those_who_may_write_the_folder_can_connect(mode, admitted):
    def as_another_user():
        os.setgroups([])
        os.setgid(65534)
        os.setuid(65534)
        with ExitStack() as stack:
            if not admitted:
                stack.enter_context(pytest.raises(lsmkv.StorageError, match="who may write"))
            lsmkv.open(folder, shared=True).create_table("t", ["a"])

    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        (folder := Path(name)).chmod(mode)
        with lsmkv.open(folder, shared=True) as db:
            assert stat.S_IMODE((folder / "OWNER.address").stat().st_mode) & 0o22 == mode & 0o22
            if os.geteuid() == 0:
                in_a_fork(as_another_user)()
                assert db.tables() == ["t"] * admitted
