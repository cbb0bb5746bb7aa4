"""A small database with every kind of file and block, and what a plain dict says it holds."""

import random
import re
from functools import cache
from typing import NamedTuple

from lsmkv._engine import Settings, open_folder
from lsmkv._engine.system.folder import Folder
from lsmkv._engine.system.memfs import MemoryFileSystem
from lsmkv._engine.tools.check import check_folder
from lsmkv._engine.tools.dump import FileDump

NOW = 1_700_000_000_000
FAMILIES = {
    "a": {"versions": 3, "blocksize": 1024},
    "o": {"is_mob": True, "mob_threshold": 40, "compression": "none"},
    "p": {"bloomfilter": "rowprefix_fixed_length", "prefix_length": 2, "compression": "gz"},
}


class Sample(NamedTuple):
    files: dict  # name -> bytes, as a kill left them
    states: list  # table "t" at the last sync, and after each write since
    snapshot: dict  # what snapshot "s" holds
    synced_log: int  # where the log's synced writes end

    @property
    def rows(self):
        return self.states[-1]

    def names(self, kind=""):
        return sorted(name for name in self.files if name.endswith(kind))

    def layout(self, name):
        return FileDump(f"/db/{name}", disk(self.files)).layout()


def opened(fs, path="/db", **settings):
    return open_folder(path, Settings(**{"background": False, "clock": lambda: NOW} | settings), fs)


def disk(files):
    fs = MemoryFileSystem()
    fs.make_folder("/db")
    for name, data in files.items():
        fs.create(f"/db/{name}").write(data, 0)
    return fs


def files_in(fs, path="/db"):
    return {name: fs.open(f"{path}/{name}").read(1 << 30, 0) for name in fs.list(path)}


def problems(fs, path="/db"):
    return check_folder(Folder(fs, path)).problems


def flipped(data, at, mask=0x10):
    return data[:at] + bytes([data[at] ^ mask]) + data[at + 1 :]


def blamed(message):
    """The file and the offset that an error names."""
    name, offset = re.match(r"/db/(\S+) is damaged at byte (\d+): ", str(message)).groups()
    return name, int(offset)


class Writer:
    """Writes to a table and to a dict."""

    def __init__(self, table):
        self.table, self.rows = table, {}

    def put(self, row, data):
        self.table.put(row, data)
        self.rows = self.rows | {row: self.rows.get(row, {}) | data}

    def delete(self, row):
        self.table.delete(row)
        self.rows = {key: data for key, data in self.rows.items() if key != row}


@cache
def sample(compression=None):
    fs, noise = MemoryFileSystem(), random.Random(1).randbytes
    alike = {"compression": compression} if compression else {}
    families = {name: options | alike for name, options in FAMILIES.items()}
    with opened(fs) as db:
        writer = Writer(db.create_table("t", families, compaction_enabled=False))
        for n in range(40):
            writer.put(b"r%02d" % n, {b"a:x": b"first %d " % n * 8, b"p:k": b"%d" % n * 9})
        for n in range(0, 40, 8):
            writer.put(b"r%02d" % n, {b"o:blob": noise(60)})
        writer.put(b"wide", {b"a:%02d" % n: b"%02d" % n * 100 for n in range(30)})
        db.snapshot("t", "s")
        snapshot = writer.rows
        writer.table.split(b"r20")
        for n in range(0, 40, 5):
            writer.put(b"r%02d" % n, {b"a:x": b"second", b"a:y": b"y"})
            writer.put(b"r%02d" % n, {b"a:x": b"third"})
        writer.put(b"r08", {b"o:blob": noise(70)})
        writer.delete(b"r03")
        writer.table.flush()
        writer.put(b"r01", {b"a:x": b"logged", b"o:blob": noise(80)})
        writer.delete(b"r33")
        writer.put(b"r34", {b"a:x": b"logged"})
        db.sync()
        states = [writer.rows]
        for row in (b"r35", b"r36"):
            writer.put(row, {b"a:x": b"not synced"})
            states.append(writer.rows)
        files = files_in(fs)
    files = {n: data for n, data in files.items() if not n.endswith(("LOCK", ".counters"))}
    (log,) = (name for name in files if name.endswith(".log"))
    pieces = FileDump(f"/db/{log}", disk(files)).layout()
    synced_log = next(p["offset"] for p in pieces if p["kind"] == "sync mark")
    return Sample(files, states, snapshot, synced_log)


def places(name, everywhere=False):
    """Offsets in a file: both ends and the middle of each of its pieces, or else all."""
    pieces = [(p["offset"], p["size"]) for p in sample().layout(name) if p["kind"] != "spare room"]
    if everywhere:
        return range(max(map(sum, pieces)))
    return [at + step for at, size in pieces for step in (0, size // 2, size - 1)]
