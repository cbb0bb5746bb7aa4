"""Seeded random histories with crashes at every step: `python -m tests.crash.soak --help`."""

import argparse
import secrets
import time
from itertools import count

import lsmkv
from lsmkv._engine.system.memfs import Fault
from tests.crash.harness import LEVELS, Judge, Run, blank, settings, telling
from tests.crash.workloads import rows

ROWS = rows(12)
FAMILIES = {"a": {}, "b": {"versions": 3}, "o": {"is_mob": True, "mob_threshold": 64}}


class RandomWorkload:
    """Each public method is one thing that a program might do next."""

    def __init__(self, random):
        self._random = random
        writes = {self.put: 30, self.delete: 6, self.batch: 6, self.put_many: 3, self.increment: 3}
        upkeep = {self.flush: 4, self.compact: 3, self.reshape: 2, self.sync: 3, self.reopen: 0.5}
        schema = {self.alter: 1.5, self.truncate: 0.5, self.create_or_drop: 1, self.snapshot: 1}
        # Histories differ in their mix too, which reaches more than one average mix would.
        mix = writes | upkeep | schema
        self._mix = {step: weight * random.choice((0.1, 1, 1, 3)) for step, weight in mix.items()}

    def __call__(self, db):
        random, self._db = self._random, db
        for step in random.choices(list(self._mix), self._mix.values(), k=random.randint(5, 40)):
            if not db.model.state.tables:
                self._create("t")
            step(db.table(random.choice(sorted(db.model.state.tables))))

    def _some(self, items):
        return self._random.sample(sorted(items), self._random.randint(1, min(len(items), 3)))

    def _families(self, table):
        return self._db.model.state.tables[table.name].families

    def _columns(self, table):
        return self._some([f"{f}:{q}".encode() for f in self._families(table) for q in "xy"])

    def _data(self, table):
        sizes = (0, 8, 8, 100, 100, 900)
        return {c: self._random.randbytes(self._random.choice(sizes)) for c in self._columns(table)}

    def _doomed(self, table):
        family = self._random.choice(sorted(self._families(table))).encode()
        return self._random.choice((None, [family], self._columns(table)))

    def _create(self, name):
        random = self._random
        self._db.create_table(
            name,
            {family: FAMILIES[family] | {"blocksize": 1024} for family in self._some(FAMILIES)},
            splits=random.sample(ROWS, random.randint(0, 1)),
            max_filesize=random.choice((4096, 1 << 20)),
            memstore_flushsize=random.choice((4096, 1 << 20)),
            compaction_enabled=random.random() < 0.7,
        )

    def put(self, table):
        table.put(self._random.choice(ROWS), self._data(table))

    def delete(self, table):
        table.delete(self._random.choice(ROWS), self._doomed(table))

    def batch(self, table):
        choices = (self._data, self._data, self._doomed)
        table.mutate([(row, self._random.choice(choices)(table)) for row in self._some(ROWS) * 2])

    def put_many(self, table):
        data = self._data(table)
        table.put_many([(row, data) for row in self._some(ROWS)])

    def increment(self, table):
        table.increment(self._random.choice(ROWS), f"{min(self._families(table))}:n".encode())

    def flush(self, table):
        table.flush()

    def compact(self, table):
        table.compact(major=self._random.random() < 0.5)

    def reshape(self, table):
        starts, row = [region.start for region in table.regions()], self._random.choice(ROWS)
        if row in starts or len(starts) > 2:
            at = self._random.randrange(len(starts) - 1)
            table.merge(starts[at], starts[at + 1])
        else:
            table.split(row)

    def sync(self, table):
        self._db.sync()

    def reopen(self, table):
        self._db.reopen()

    def alter(self, table):
        random, families = self._random, self._families(table)
        family = random.choice(sorted(FAMILIES))
        if family not in families:
            table.alter({family: FAMILIES[family]})
        elif len(families) > 1 and random.random() < 0.5:
            table.alter(drop=[family])
        else:
            threshold = random.choice((4, 64, 500))
            table.alter({family: {"is_mob": random.random() < 0.7, "mob_threshold": threshold}})

    def truncate(self, table):
        table.truncate()

    def create_or_drop(self, table):
        name = self._random.choice("tu")
        (self._db.drop_table if name in self._db.tables() else self._create)(name)

    def snapshot(self, table):
        db, choice = self._db, self._random.randrange(4)
        if not db.snapshots():
            db.snapshot(table.name, "s")
        elif choice == 0 and "u" not in db.tables():
            db.clone_snapshot("s", "u")
        else:
            (db.restore_snapshot if choice == 1 else db.delete_snapshot)("s")


def history(seed, stride=1):
    """Three lives of one folder, each begun from a crash. Returns how many states were checked."""
    judge = Judge(seed)
    random, start = judge.random, blank()
    workload = RandomWorkload(random)
    for _ in range(3):
        options = settings(random.choice(LEVELS), memstore_size=random.choice((8192, 1 << 20)))
        with telling(start.story), Run(start, options) as run:
            judge.inspect(run.open())
            if random.random() < 0.25:
                run.disk.inject(Fault(random.randrange(40), operations={"sync", "sync_folder"}))
            try:
                workload(run)
            except lsmkv.StorageError:
                assert run.disk.failed
            moments = [*run.moments, run.now()]
        for moment in judge.sample(moments, stride):
            judge.crash(moment, cuts=1)
        last = moments[-1] if run.disk.failed else random.choice(moments)
        start = random.choice((last.kill(), last.power_cut(random)))
    return judge.states


def main():
    parser = argparse.ArgumentParser(description="Crash random histories until one goes wrong.")
    parser.add_argument("--states", type=int, default=200_000, help="stop after this many")
    parser.add_argument("--minutes", type=float, help="stop after this long instead")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9), help="the first one")
    arguments = parser.parse_args()
    started, states = time.monotonic(), 0
    for done, seed in enumerate(count(arguments.seed), 1):
        with telling(f"To repeat this: make soak ARGS='--seed {seed} --states 1'"):
            states += history(seed)
        minutes = (time.monotonic() - started) / 60
        over = minutes >= arguments.minutes if arguments.minutes else states >= arguments.states
        if over or done % 20 == 0:
            seeds = f"seeds {arguments.seed} to {seed}"
            print(f"{states:,} crash states checked in {minutes:.1f} minutes, {seeds}", flush=True)
        if over:
            break


if __name__ == "__main__":
    main()
