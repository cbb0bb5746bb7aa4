"""Real processes, signals and file systems, with background work on."""

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from random import Random

import pytest

from lsmkv._engine.system.fs import FileSystem
from tests.conftest import pairs, quick
from tests.crash import writer
from tests.crash.conftest import EVERY_STEP
from tests.crash.harness import LEVELS

# A private mount namespace lets any user have a small file system, which goes with the process.
ON_SMALL_DISK = [
    *("unshare", "--map-root-user", "--mount", "sh", "-c"),
    'mount -t tmpfs -o "size=$1" tmpfs "$2" && shift 2 && exec "$@"',
    "sh",
]


@contextmanager
def program(*arguments):
    command = [sys.executable, writer.__file__, *map(str, arguments)]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A test run in the background ignores SIGINT, and its children would too.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def recovered(path, writers):
    db, table = writer.open_table(path)
    with db:
        return writer.verify(db, table, writers), len(table.regions())


@pytest.mark.parametrize("level", quick(LEVELS, "sync_wal"))
def test_repeated_sigkill_under_threads(level, tmp_path):
    random, promised = Random(level), [0, 0, 0]
    kills = 12 if EVERY_STEP else 2
    for kill in range(kills):
        with program("until_killed", tmp_path, level, 3) as process:
            wanted = random.randint(150, 300) if level in ("sync_wal", "fsync_wal") else 8
            lines = [process.stdout.readline() for _ in range(wanted)]
            time.sleep(random.random() / 20)
            process.kill()
            lines += process.stdout.readlines()
            assert process.stderr.read() == b""
        for who, number in (map(int, line.split()) for line in lines):
            promised[who] = number
        if kill % 2:  # so that every other recovery is left to the next victim
            lasts, regions = recovered(tmp_path, 3)
            assert all(last >= number for last, number in zip(lasts, promised))
    assert regions > 1 or not EVERY_STEP


@pytest.mark.parametrize("level", quick(LEVELS, "sync_wal"))
def test_ctrl_c_inside_a_write(level, tmp_path):
    random, times = Random(level), 200 if EVERY_STEP else 15
    with program("until_interrupted", tmp_path, level, times) as process:
        for _ in range(times):
            assert process.stdout.readline(), process.stderr.read().decode()
            time.sleep(random.random() / 100)
            process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=60)
    assert errors.splitlines()[-1] == b"KeyboardInterrupt"
    (last,), _ = recovered(tmp_path, 1)
    assert last - int(output.split()[1]) in (0, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's mount namespaces")
@pytest.mark.parametrize(("level", "background"), pairs(["sync_wal", "fsync_wal"], [True, False]))
def test_a_file_system_that_fills_up(level, background, tmp_path):
    def on_small_disk(size, *command):
        command = [*ON_SMALL_DISK, f"{size}k", tmp_path, *command]
        return subprocess.run(command, capture_output=True, text=True)

    if (probe := on_small_disk(64, "true")).returncode and not EVERY_STEP:
        pytest.skip(f"cannot mount a small file system here: {probe.stderr}")
    for size in range(1300, 1800, 100 if EVERY_STEP else 500):
        arguments = "until_full", tmp_path, level, str(background)
        result = on_small_disk(size, sys.executable, writer.__file__, *arguments)
        assert result.returncode == 0, result.stderr
        report = json.loads(result.stdout)
        assert "No space left on device" in report["error"]
        assert report["acknowledged"] > 10
        assert report["read while full"] - report["acknowledged"] in (0, 1)
        assert report["read after reopening"] == report["read while full"] + 1


def test_closing_a_file_runs_no_python_code_that_could_drop_a_ctrl_c(tmp_path):
    file, calls = FileSystem().create(str(tmp_path / "file")), []
    assert file.try_lock(exclusive=True)
    sys.setprofile(lambda frame, event, _: calls.append(event))
    del file
    sys.setprofile(None)
    assert "call" not in calls
    assert FileSystem().open(str(tmp_path / "file")).try_lock(exclusive=True)
