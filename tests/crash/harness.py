"""Runs a workload on a simulated disk, crashes it at each step, and judges what is left.

A workload is a function that uses a `Run` as it would a database. The run passes each call to the
engine and to a plain model, and before each change to the disk it notes a `Moment`: a copy of the
disk, with the states that the model allows it to recover to. A `Judge` crashes those moments.
"""

from contextlib import contextmanager, suppress
from functools import partial
from random import Random
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

import lsmkv
from lsmkv._engine import Settings, open_folder
from lsmkv._engine.system.folder import LOCK, file_name, parse_name
from lsmkv._engine.system.memfs import CHANGES, MemoryFileSystem
from tests.crash.model import EMPTY, Model, State, read_table

PATH = "/data/db"
LEVELS = ("skip_wal", "async_wal", "sync_wal", "fsync_wal")


def settings(durability="sync_wal", **changes):
    """Repeatable: no threads, and a clock that stands still."""
    fixed = Settings(durability=durability, background=False, clock=lambda: 1_700_000_000_000)
    return fixed._replace(**changes)


def open_database(disk, settings):
    if settings.durability != "async_wal" or settings.background:
        return open_folder(PATH, settings, disk)
    # The log has a buffer only when there are threads, so start them and send them away.
    db = open_folder(PATH, settings._replace(background=True), disk)
    db.scheduler.stop()
    db.engine.settings = settings
    return db


class Moment(NamedTuple):
    disk: MemoryFileSystem
    if_killed: list  # the states that a kill may leave
    if_cut: list  # and those that a power cut may
    story: str

    def kill(self):
        return self._replace(disk=self.disk.after_kill(), story=f"{self.story}; killed")

    def power_cut(self, random=None):
        disk = self.disk.after_power_cut(random)
        return Moment(disk, self.if_cut, self.if_cut, f"{self.story}; power cut")


def blank(disk=None):
    return Moment(disk or MemoryFileSystem(), [EMPTY], [EMPTY], "a new disk")


class Run:
    """Stands in for a database. Calls that the model lacks, such as `compact`, go straight on."""

    def __init__(self, start, settings, *, record=True):
        self.disk = start.disk
        self.settings = settings
        self.moments = []
        self.db = self.model = None
        self.interjected = False
        self._start = start
        self._call = "open"
        self._acknowledged = self._synced = 0  # places in `model.states`
        if record:
            self.disk.observer = self._observe

    def open(self):
        """Recover, and go on from whichever of the allowed states is there."""
        self.db = open_database(self.disk, self.settings)
        self.model = Model(self.expect(self._start.if_killed))
        return self

    def settle(self):
        """After a call that was cut short: go on with or without its write, whichever is so."""
        found = self.expect(self.acknowledged)
        while self.model.state != found:
            self.model.states.pop()

    def reopen(self):
        self.close()
        self._call = "open"
        self.db = open_database(self.disk, self.settings)

    def abandon(self):
        """End the database without another step on the disk."""
        self.disk.observer = None
        if self.db is not None:
            self.db.engine.errors.refusal = lsmkv.StorageError("the test is over")
            with suppress(lsmkv.StorageError):
                self.db.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.abandon()

    # Calls

    def table(self, name):
        return _Table(self, name)

    def __getattr__(self, name):
        return partial(self.call, self.db, self.model, name)

    def call(self, real, model, name, /, *arguments, **options):
        self._call, self.model.promise = name, 0
        modelled = hasattr(model, name)
        if modelled:
            getattr(model, name)(*arguments, **options)
        promise = self.model.promise
        result = getattr(real, name)(*arguments, **options)
        if modelled:
            self._acknowledged = len(self.model.states) - 1
            self._synced = max(self._synced, promise)
        return self.table(result.name) if isinstance(result, lsmkv.Table) else result

    def interject(self, operation, ending, action):
        """Run `action` just before the next such operation on such a path, as a thread might."""
        disk, usual = self.disk, self.disk.observer

        def observe(name, path):
            if name == operation and path.endswith(ending):
                disk.observer, self.interjected = usual, True
                with patch.object(self.db.engine.locks, "held", return_value=False):
                    action()
            if usual is not None:
                usual(name, path)

        disk.observer, self.interjected = observe, False

    # Promises

    @property
    def acknowledged(self):
        """The states that hold every write that has returned."""
        return self.model.states[self._acknowledged :]

    def now(self, step="its end"):
        # Other threads may be writing, so take the promises before the disk, and the states after.
        level, model = self.settings.durability, self.model
        killed = self._acknowledged if level in ("sync_wal", "fsync_wal") else self._synced
        cut = self._acknowledged if level == "fsync_wal" else self._synced
        story = f"{self._start.story}; {level}, step {len(self.moments)}: {self._call}() at {step}"
        disk = self.disk.after_kill()
        if model is None:
            return self._start._replace(disk=disk, story=story)
        return Moment(disk, model.states[killed:], model.states[cut:], story)

    def _observe(self, operation, path):
        if operation in CHANGES:
            self.moments.append(self.now(f"{operation} {path}"))

    def expect(self, allowed):
        """What the database holds, which must be one of the allowed states."""
        found = State(
            {name: read_table(self.db.table(name)) for name in self.db.tables()},
            self._read_snapshots() if self.db.snapshots() else {},
        )
        require(found, allowed)
        return found

    def _read_snapshots(self):
        """It takes a clone to read one, so this works on a copy of the disk."""
        with Run(blank(self.disk.after_kill()), settings("skip_wal"), record=False) as copy:
            db = copy.db = open_database(copy.disk, copy.settings)
            return {
                name: (db.snapshot_info(name).table, read_table(db.clone_snapshot(name, f"_{at}")))
                for at, name in enumerate(db.snapshots())
            }


class _Table:
    """Stands in for a table, across `reopen` too."""

    def __init__(self, run, name):
        self._run = run
        self.name = name

    def __getattr__(self, method):
        run = self._run
        return partial(run.call, run.db.table(self.name), run.model.table(self.name), method)

    def mutate(self, changes):
        """One `batch()`, in the form that `ModelTable.mutate` takes."""

        def mutate(changes):
            with run.db.table(self.name).batch() as batch:
                for row, what in changes:
                    (batch.put if isinstance(what, dict) else batch.delete)(row, what)

        run = self._run
        run.call(SimpleNamespace(mutate=mutate), run.model.table(self.name), "mutate", changes)


def require(found, allowed):
    if found not in allowed:
        raise AssertionError(
            f"the database is in none of the {len(allowed)} states that it may be in. Against the "
            f"first, {_difference(found, allowed[0])}; the last, {_difference(found, allowed[-1])}"
        )


def _difference(found, wanted):
    def flat(state):
        tables = {**state.tables, **{f"@{n}": t for n, (_, t) in state.snapshots.items()}}
        cells = {(name, *k): v for name, t in tables.items() for k, v in t.cells.items()}
        return cells | {(name,): table.families for name, table in tables.items()}

    found, wanted = flat(found), flat(wanted)
    return f"it differs at {sorted(k for k in found | wanted if found.get(k) != wanted.get(k))[:8]}"


def record(workload, settings, start=None):
    """Every moment of a workload, from before the database is opened until after it is closed."""
    with Run(start or blank(), settings) as run:
        workload(run.open())
        run.expect(run.acknowledged)
        run.close()
        return [*run.moments, run.now()]


@contextmanager
def telling(story):
    try:
        yield
    except Exception as error:
        error.add_note(story)
        raise


class Judge:
    """Crashes moments, and recovers from them."""

    def __init__(self, seed=0):
        self.random = Random(seed)
        self._found = {}  # a disk's fingerprint -> the state that it recovered to

    @property
    def states(self):
        """How many different disks have been recovered and checked."""
        return len(self._found)

    def crash(self, moment, cuts=2):
        """A kill, a power cut that keeps only what is synced, and some that keep more."""
        self.recover(moment.kill())
        self.recover(moment.power_cut())
        for _ in range(cuts):
            self.recover(moment.power_cut(self.random))

    def recover(self, crashed):
        options = self.any_settings()  # drawn even if unused: logs' salts must not steer a seed
        with telling(crashed.story):
            key = _fingerprint(crashed.disk)
            if key in self._found:
                return require(self._found[key], crashed.if_killed)
            with Run(crashed, options, record=False) as run:
                self._found[key] = self.inspect(run.open())

    def crash_twice(self, moment, stride=1):
        """Crash again at the steps of recovery, and of a write that follows it."""
        for crashed in (moment.kill(), moment.power_cut(self.random)):
            with telling(crashed.story), Run(crashed, self.any_settings()) as run:
                self.inspect(run.open())
                run.moments.append(run.now())
                for name, table in run.model.state.tables.items():
                    run.table(name).put(b"after", {f"{min(table.families)}:q".encode(): b"x" * 200})
                moments = [*run.moments, run.now()]
            for again in self.sample(moments, stride):
                self.crash(again, cuts=1)

    def sample(self, items, stride):
        """One in every `stride`, in order."""
        groups = (items[at : at + stride] for at in range(0, len(items), stride))
        return [self.random.choice(group) for group in groups]

    def any_settings(self):
        """Recovery may run at another level, and with too little memory to replay in one go."""
        level = self.random.choice(("skip_wal", "sync_wal", "fsync_wal"))
        return settings(level, memstore_size=self.random.choice((4096, 1 << 20, 1 << 20)))

    def inspect(self, run):
        engine = run.db.engine
        needed = engine.manifest.file_names() | {file_name(engine.manifest_number, "manifest")}
        needed |= {file_name(engine.manifest_number, "counters")} & set(run.disk.list(PATH))
        assert set(filter(parse_name, run.disk.list(PATH))) == needed, "files have leaked"
        problems = run.db.check().problems
        assert not problems, problems
        return run.model.state


def _fingerprint(disk):
    try:
        names = sorted(set(disk.list(PATH)) - {LOCK})
    except FileNotFoundError:
        return None
    return hash(tuple((name, disk.open(f"{PATH}/{name}").read(1 << 30, 0)) for name in names))
