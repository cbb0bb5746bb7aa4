"""An engine's table and its model, kept in step and compared.

The model learns two things from the engine. The log says what each flush and compaction covered.
And after a write, a raw read of the row shows which timestamps the engine assigned: the model
tries every choice that keeps the promises of program order, and one must give exactly that row.
"""

import itertools
import logging
import operator

import lsmkv
from tests.model.table import Table, as_dict

MAX_LEAD = 1000
LAST_TIMESTAMP = 2**63 - 2


class Events(logging.Handler):
    """Collects what the engine logs, between `attach` and `detach`."""

    def __init__(self):
        super().__init__()
        self.events = []
        self.logger = logging.getLogger("lsmkv")

    def attach(self):
        self.previous = self.logger.level, self.logger.propagate
        self.logger.setLevel(logging.INFO)
        self.logger.propagate = False
        self.logger.addHandler(self)

    def detach(self):
        self.logger.removeHandler(self)
        level, self.logger.propagate = self.previous
        self.logger.setLevel(level)

    def emit(self, record):
        self.events.append(record.event)

    def take_rewrites(self):
        events, self.events = self.events, []
        return [event for event in events if event.kind in ("flush", "compaction")]


def as_filter(condition):
    if condition.op in (operator.and_, operator.or_):
        return condition.op(as_filter(condition.left), as_filter(condition.right))
    return condition.op(lsmkv.col(condition.left), condition.right)


def for_engine(options):
    return {key: as_filter(value) if key == "filter" else value for key, value in options.items()}


def public(row, cells):
    """The model's cells as the API returns them."""
    return [
        (row, c.column, c.timestamp, c.value, c.type, c.ttl_ms and c.ttl_ms / 1000) for c in cells
    ]


def same(found, expected, call):
    """Lists must be equal; the message shows where they part, with long values cut."""
    if found != expected:
        at = next((i for i, (a, b) in enumerate(zip(found, expected)) if a != b), None)
        at = min(len(found), len(expected)) if at is None else at
        engine, model = (
            "".join(f"\n  {item!r:.300}" for item in items[max(0, at - 2) : at + 4])
            for items in (found, expected)
        )
        raise AssertionError(f"{call} differs at item {at}\nengine:{engine}\nmodel:{model}")


def ordered(rows):
    """Dicts compare equal in any order, but the order of columns is promised."""
    return [(row, list(data.items())) for row, data in rows]


class Pair:
    def __init__(self, path, clock, settings, families, table_options):
        self.log = Events()
        self.log.attach()
        self.open = lambda: lsmkv.open(path, background=False, clock=clock, **settings)
        self.db = self.open()
        self.table = self.db.create_table("t", families, **table_options)
        self.clock = clock
        self.model = Table(clock)
        self.model.alter(families)
        self.seqs = itertools.count()
        self.assigned = {}  # row or (row, column) -> the last timestamp assigned to it
        self.floor = self.ceiling = 0  # bounds on the engine's clock

    def close(self):
        self.log.detach()
        self.db.close()

    def follow(self, events=None, skip=()):
        """Apply the flushes and compactions that the engine has done since last time."""
        for event in self.log.take_rewrites() if events is None else events:
            for row in self.model.rows.keys() - skip:
                self.rewrite(row, event)

    def rewrite(self, row, event):
        def was_kept(marker):
            # With no output, an equal marker can only be one that the rewrite did not cover.
            stored = self.table.cells(row, raw=True)
            return bool(event.outputs) and public(row, [marker])[0] in stored

        self.model.rewrite(row, event, was_kept)

    def move_clock(self, ms):
        self.ceiling = max(self.ceiling, self.clock())
        self.clock.now += ms

    def pass_assigned(self):
        self.ceiling = max(self.ceiling, self.clock(), *self.assigned.values()) + 1

    def reopen(self):
        self.db.close()
        self.db = self.open()
        self.table = self.db.table("t")
        self.follow()
        self.pass_assigned()

    def alter(self, families, drop=()):
        self.table.flush()  # as `alter` would, so that the model follows it under the old options
        self.follow()
        self.table.alter(families, drop=drop)
        self.model.alter(families, drop)
        self.follow()
        self.pass_assigned()

    # Writing

    def wrote(self, writes, replaces=None):
        """The engine has just applied `writes`. An increment or append `replaces` a cell."""
        events = self.log.take_rewrites()
        rows = {write.row: [] for write in writes}
        for write in writes:
            rows[write.row].append((next(self.seqs), write))
        for row, numbered in rows.items():
            self.learn(row, numbered, events, replaces)
        self.follow(events, skip=rows)
        self.follow()

    def learn(self, row, writes, events, replaces):
        found = self.table.cells(row, raw=True)
        seen = {cell.timestamp for cell in [*found, *self.model.rows.get(row, [])]}
        guesses = []
        for assigned in self.histories(row, writes, self.assigned, seen, replaces):
            before = self.model.rows.get(row, [])
            for event in events:
                self.rewrite(row, event)
            guesses.append(public(row, self.model.cells(row, raw=True)))
            if guesses[-1] == found:
                self.assigned = assigned
                return
            self.model.rows[row] = before
        closest = min(guesses, key=lambda guess: len({*guess} ^ {*found}))
        same(found, closest, f"a raw read of {row} after the write, with {events},")

    def histories(self, row, writes, assigned, seen, replaces):
        """Add the writes to the model with each allowed choice of timestamps in turn."""
        if not writes:
            yield assigned
            return
        (seq, write), *rest = writes
        before = self.model.rows.get(row, [])
        for timestamp, by_clock in self.choices(write, assigned, seen, replaces):
            self.model.add(write, timestamp, seq)
            keys = [row, *((row, column) for column in write.cells if write.type == "Put")]
            later = assigned | dict.fromkeys(keys, timestamp) if by_clock else assigned
            yield from self.histories(row, rest, later, seen, replaces)
            self.model.rows[row] = before

    def choices(self, write, assigned, seen, replaces):
        """Pairs of a timestamp that `write` may get, and whether it comes from the clock."""
        if write.timestamp is not None:
            return [(write.timestamp, False)]
        if write.type == "Delete" and (newest := self.model.newest(write.row, *write.cells)):
            return [(newest.timestamp, False)]
        self.floor = max(self.floor, self.clock())
        low = max(self.floor, assigned.get(write.row, 0))
        high = max(self.ceiling, self.clock()) + MAX_LEAD
        for column in write.cells if write.type == "Put" else ():
            if self.model.families[column.partition(b":")[0].decode()].versions > 1:
                low = max(low, assigned.get((write.row, column), 0) + 1)
        if replaces:
            low = max(low, replaces.timestamp)
        near = sorted({low, *seen, *(timestamp + 1 for timestamp in seen)})
        choices = [(timestamp, True) for timestamp in near if low <= timestamp <= high]
        if replaces and replaces.timestamp >= self.floor:
            choices.insert(0, (min(replaces.timestamp + 1, LAST_TIMESTAMP), False))
        return choices

    # Reading. Any read may set off a compaction, so the model answers first and follows after.

    def compare(self, expected, call, *arguments, shape=list, **options):
        found = shape(getattr(self.table, call)(*arguments, **for_engine(options)))
        same(found, expected, f"{call}(*{arguments}, **{options})")
        self.follow()

    def expected_rows(self, **options):
        return ordered((row, as_dict(cells)) for row, cells in self.model.scan(**options))

    def check_gets(self, rows, **options):
        expected = ordered((row, as_dict(self.model.cells(row, **options))) for row in rows)
        self.compare(
            expected, "get_many", rows, shape=lambda found: ordered(zip(rows, found)), **options
        )
        for row, items in expected:
            self.compare(items, "get", row, shape=lambda data: list(data.items()), **options)

    def check_cells(self, row, **options):
        self.compare(public(row, self.model.cells(row, **options)), "cells", row, **options)

    def check_exists(self, row):
        self.compare([bool(self.model.cells(row))], "exists", row, shape=lambda found: [found])

    def check_scan(self, **options):
        self.compare(self.expected_rows(**options), "scan", shape=ordered, **options)

    def check_count(self, **options):
        self.compare([len(self.model.scan(**options))], "count", shape=lambda n: [n], **options)

    def check_scan_cells(self, **options):
        rows = self.model.scan(**options)
        self.compare([c for row in rows for c in public(*row)], "scan_cells", **options)
