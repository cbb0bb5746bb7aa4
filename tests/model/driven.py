"""The steps of `everyday`, carried out on the engine."""

import random
import tempfile
from contextlib import ExitStack
from itertools import islice

import lsmkv
from lsmkv import filters
from tests.conformance.script import MAKERS
from tests.model.everyday import plain_names
from tests.model.plain import FILTERS, Plain, binary

TABLE_CALLS = [
    *("put", "put_many", "bulk_load", "delete", "delete_range", "increment", "append"),
    *("check_and_put", "get", "get_many", "exists", "count", "flush", "compact"),
]


def settings_for(seed, background):
    """Budgets so small that files overlap, and flushes, compactions and splits come unasked."""
    one = random.Random(seed).choice
    return {
        "background": background,
        "memstore_size": one([64 << 10, 256 << 10, 8 << 20]),
        "block_cache_size": one([32 << 10, 256 << 10, 64 << 20, 64 << 20]),
        "durability": one(["sync_wal", "async_wal", "skip_wal"]),
        "max_filesize": one([32 << 10, 1 << 30]),
        "compaction_enabled": one([True, True, False]) or background,
        "tick": one([0, 1]),  # ms that pass in each step
    }


class Driven:
    def __init__(self, folder, max_filesize, compaction_enabled, **options):
        self.now = 0
        self.open = lambda: lsmkv.open(folder, clock=lambda: self.now, **options)
        self.table_options = {
            "max_filesize": max_filesize,
            "compaction_enabled": compaction_enabled,
        }
        self.db = self.open()
        self.held = iter(())

    def names(self):
        """What the text of a step means to the engine."""

        def of_table(name):
            return lambda *args, **options: getattr(self.table, name)(*args, **options)

        own = {name: getattr(self, name) for name in vars(Driven) if name in vars(Plain)}
        own |= {name: getattr(filters, name) for name in FILTERS}
        return own | {name: of_table(name) for name in TABLE_CALLS} | MAKERS

    def create(self, families, splits=()):
        for name in "t0", "t1":
            self.db.create_table(name, families, splits=splits, **self.table_options)
        self.use(0)

    def clock(self, now):
        self.now = now

    def use(self, number):
        self.current, self.table = number, self.db.table(f"t{number}")

    def swap_names(self):
        for old, new in ("t0", "spare"), ("t1", "t0"), ("spare", "t1"):
            self.db.rename_table(old, new)
        self.use(self.current)

    def reopen(self):
        self.held = iter(list(self.held))
        self.db.close()
        self.db = self.open()
        self.use(self.current)

    def split(self, at):
        if binary(at) not in [region.start for region in self.table.regions()]:
            self.table.split(at)

    def merge(self):
        starts = [region.start for region in self.table.regions()]
        if len(starts) > 1:
            self.table.merge(*starts[:2])

    def create_index(self, columns):
        self.table.create_index(f"by{len(columns)}", columns, exist_ok=True)

    def batch(self, calls):
        with self.table.batch() as batch:
            for name, *arguments in calls:
                getattr(batch, name)(*arguments)

    def batch_tables(self, calls):
        with self.db.batch() as batch:
            for name, number, *arguments in calls:
                getattr(batch, name)(f"t{number}", *arguments)

    def versions(self, row):
        return [(cell.column, cell.value) for cell in self.table.cells(row)]

    def read_part(self, row, column, offset, size):
        try:
            file = self.table.open_value(row, column)
        except KeyError:
            return None
        with file:
            file.seek(offset)
            return file.read(size)

    def scan(self, **options):
        return list(self.table.scan(**options))

    def hold(self, **options):
        self.held = self.table.scan(**options)

    def resume(self, count):
        return list(islice(self.held, count))


def taken_apart(answer):
    """Dicts as lists, since their order is promised. Each is emptied, as its caller may do."""
    if isinstance(answer, dict):
        items = list(answer.items())
        answer.clear()
        return items
    return list(map(taken_apart, answer)) if isinstance(answer, list | tuple) else answer


def disagreement(steps, tick, **settings):
    """The number of the first step that the two answer differently, and both answers; or None."""
    plain = Plain()
    with ExitStack() as stack:
        engine = Driven(stack.enter_context(tempfile.TemporaryDirectory()), **settings)
        stack.callback(lambda: engine.db.close())
        sides = plain_names(plain), engine.names()
        for at, step in enumerate(steps):
            code = compile(step, "<step>", "eval")
            expected = taken_apart(eval(code, sides[0]))
            try:
                found = taken_apart(eval(code, sides[1]))
            except Exception as error:
                found = error
            if found != expected:
                return at, found, expected
            plain.now = engine.now = engine.now + tick
        report = engine.db.check()
        assert report.ok, report.problems
    return None
