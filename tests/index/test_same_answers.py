"""Whatever has happened to a table, a scan through an index equals the scan with none."""

import os
from random import Random

import pytest

from lsmkv._engine import Settings, open_folder
from lsmkv._engine.index import build
from lsmkv._engine.system.memfs import CHANGES, MemoryFileSystem
from lsmkv._index import order
from tests.conftest import first
from tests.index.helpers import assert_covered
from tests.index.histories import FAMILY_OPTIONS, History, compare_reads

SEEDS = int(os.environ.get("INDEX_SEEDS", "12"))
LEVELS = ("skip_wal", "sync_wal", "sync_wal", "fsync_wal")


class World:
    def __init__(self, seed, clock):
        self.random = random = Random(seed)
        self.clock = clock
        self.history = History(random, clock, random.choice(("a", "ab", "ab")))
        self.settings = Settings(durability=random.choice(LEVELS), background=False, clock=clock)
        self.settings = self.settings._replace(block_cache_size=random.choice((0, 1 << 20)))
        self.disk = MemoryFileSystem()
        self.db = open_folder("/db", self.settings, self.disk)
        families = {name: random.choice(FAMILY_OPTIONS) for name in self.history.families}
        size = random.choice((16 << 10, 1 << 20))
        self.db.create_table("t", families, memstore_flushsize=size, max_filesize=size)
        for name in self.history.indexes:
            if random.random() < 0.5:
                self.table.create_index(name, self.history.indexes[name])

    @property
    def table(self):
        return self.db.table("t")

    def step(self):
        self.clock.now += self.random.choice((0, 0, 0, 1, 250))
        if self.random.random() < 0.8:
            self.history.write(self.table)
        else:
            self.upkeep()

    def upkeep(self):
        random, db, table = self.random, self.db, self.table
        name = random.choice([*self.history.indexes])
        starts = [region.start for region in table.regions()]
        match random.randrange(16):
            case 0 | 1 | 2:
                table.flush()
            case 3:
                table.compact(major=True)
            case 4:
                if (row := self.history.row()) not in starts:
                    table.split(row)
            case 5:
                if len(starts) > 1:
                    table.merge(*starts[-2:])
            case 6:
                db.snapshot("t", f"s{len(db.snapshots())}")
            case 7:
                if db.snapshots():
                    db.restore_snapshot(random.choice(db.snapshots()))
            case 8:
                family = random.choice(self.history.families)
                table.alter({family: {"versions": 3, "ttl": random.choice((None, 1))}})
            case 9:
                db.close()
                self.db = open_folder("/db", self.settings, self.disk)
            case 10:
                if name in table.indexes():
                    table.drop_index(name)
                elif random.random() < 0.3:
                    table.truncate()
            case _:
                table.create_index(name, self.history.indexes[name], exist_ok=True)

    def judge(self, table, reads):
        assert_covered(table)
        return compare_reads(table, self.history, reads, lambda: table.stats()["compactions"])


@pytest.mark.parametrize("seed", first(2, range(SEEDS)))
def test_after_any_history(seed, clock, monkeypatch):
    if seed % 2:  # so that sorts spill, and scans take several passes
        monkeypatch.setattr(order, "MEMORY", 300)
        monkeypatch.setattr(build, "_MEMORY", 300)
        monkeypatch.setattr(build, "_FAN_IN", 2)
    if seed % 3 == 0:  # so that a clean-up looks rows up
        monkeypatch.setattr(build, "_SPARSE", 0)
    world = World(seed, clock)
    fruitful = 0
    for _ in range(12):
        for _ in range(15):
            world.step()
        fruitful += world.judge(world.table, 12)
    with open_folder("/db", world.settings._replace(read_only=True), world.disk) as replica:
        world.judge(replica.table("t"), 10)
    for name in world.db.snapshots():
        clone = world.db.clone_snapshot(name, name)
        world.history.write(clone)
        world.judge(clone, 5)
    assert world.db.check().problems == []
    world.db.close()
    assert fruitful > 0


@pytest.mark.long
@pytest.mark.parametrize("seed", range(SEEDS // 4))
def test_after_a_crash_at_any_moment(seed, clock):
    world = World(1000 + seed, clock)
    random, crashed = Random(seed), []

    def crash(operation, path):
        if operation in CHANGES and random.random() < 0.03:
            disk = world.disk
            crashed.append(disk.after_power_cut(random) if len(crashed) % 3 else disk.after_kill())

    world.disk.observer = crash
    for _ in range(120):
        world.step()
    world.db.close()

    assert crashed
    for disk in crashed:
        with open_folder("/db", world.settings, disk) as db:
            table = db.table("t")
            world.judge(table, 4)
            hidden = {f"t#{name}" for name in table.indexes()}
            assert db.engine.manifest.tables.keys() == {"t", *hidden}
            world.history.write(table)
            assert_covered(table)
