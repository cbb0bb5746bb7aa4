"""State machines that do the same to the engine and to the model.

`PlainPuts` keeps to what the engine's fast paths serve. `Everything` adds the rest of the API.
"""

import operator
import random
import shutil
import sys
import tempfile
from itertools import islice

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from tests.conftest import Clock
from tests.model import strategies as choose
from tests.model.pair import Pair, as_filter, for_engine, ordered, same
from tests.model.table import Condition, Write, as_dict


class Machine(RuleBasedStateMachine):
    """Opens the pair, turns the strategies' choices into arguments, and checks the end state."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.mkdtemp(prefix="lsmkv-model-")
        self.noise = random.Random(0)  # values differ from each other, and do not compress
        self.pair = None
        self.scans = []

    def open(self, settings, families, table_options):
        self.pair = Pair(self.folder, Clock(choose.START), settings, families, table_options)
        self.model = self.pair.model

    @property
    def table(self):
        return self.pair.table

    def teardown(self):
        try:
            if self.pair and not sys.exception():
                self.finish_scans()
                self.check_whole_table()
        finally:
            if self.pair:
                self.pair.close()
            shutil.rmtree(self.folder)

    def check_whole_table(self):
        self.pair.check_scan()
        self.pair.check_scan(limit=30)
        self.pair.check_scan_cells(raw=True)
        self.pair.check_gets(choose.HOT_ROWS)

    def finish_scans(self):
        while self.scans:
            scan, expected = self.scans.pop()
            same(ordered(scan), expected, "the rest of a scan that was held open")
            self.pair.follow()

    def column(self, choice):
        number, qualifier = choice
        family = list(self.model.families)[number % len(self.model.families)].encode()
        return family if qualifier is None else family + b":" + qualifier

    def data(self, choices):
        return {self.column(column): self.noise.randbytes(size) for column, size in choices}

    def time(self, choice, row):
        kind, n = choice
        if kind == "cell":
            stored = sorted({cell.timestamp for cell in self.model.rows.get(row, [])}, reverse=True)
            return stored[n % len(stored)] if stored else n
        return n + self.pair.clock() if kind == "now" else n

    def condition(self, choice, row):
        op, left, right = choice
        if op in (operator.and_, operator.or_):
            return Condition(op, self.condition(left, row), self.condition(right, row))
        column = self.column(left)
        return Condition(op, column, self.stored(row, column) or b"" if right is None else right)

    def stored(self, row, column):
        return as_dict(self.model.cells(row, [column])).get(column)

    def arguments(self, choices, row):
        chosen = dict(choices)
        if "columns" in chosen:
            chosen["columns"] = [self.column(column) for column in chosen["columns"]]
        if "timestamp" in chosen:
            chosen["timestamp"] = self.time(chosen["timestamp"], row)
        if "time_range" in chosen:
            chosen["time_range"] = tuple(sorted(self.time(t, row) for t in chosen["time_range"]))
        if "filter" in chosen:
            chosen["filter"] = self.condition(chosen["filter"], row)
        return chosen

    def put_writes(self, row, data, timestamp=None, ttl=None):
        return [Write(row, "Put", data, timestamp, ttl and round(ttl * 1000))]

    def delete_writes(self, row, columns=None, timestamp=None):
        names = columns or [family.encode() for family in self.model.families]
        families = {name + b":": b"" for name in names if b":" not in name}
        others = {name: b"" for name in names if name.partition(b":")[0] not in names}
        kinds = {"DeleteFamily": families, "DeleteColumn": others}
        return [Write(row, kind, cells, timestamp) for kind, cells in kinds.items() if cells]

    def delete_version_writes(self, row, column, timestamp=None):
        if b":" in column:
            return [Write(row, "Delete", {column: b""}, timestamp)]
        return [Write(row, "DeleteFamilyVersion", {column + b":": b""}, timestamp)]

    def put(self, row, data, **stamp):
        self.table.put(row, data, **stamp)
        self.pair.wrote(self.put_writes(row, data, **stamp))

    def put_many(self, items, **stamp):
        assert self.table.put_many(iter(items), **stamp) == len(items)
        self.pair.wrote([write for item in items for write in self.put_writes(*item, **stamp)])


class PlainPuts(Machine):
    """Puts with assigned timestamps, every read, and all upkeep."""

    @initialize(
        settings=choose.settings,
        families=choose.schemas(choose.storage_options),
        options=choose.table_options,
    )
    def create(self, settings, families, options):
        self.open(settings, families, options)

    @rule(puts=choose.some(st.tuples(choose.rows, choose.data), 4), step=st.integers(0, 1))
    def put_rows(self, puts, step):
        for row, data in puts:
            self.pair.move_clock(step)
            self.put(row, self.data(data))

    @rule(row=st.sampled_from(("r05", "r20", "ré")), data=choose.data, encoded=st.booleans())
    def put_text(self, row, data, encoded):
        texts = {c.decode("latin-1"): v.decode("latin-1") for c, v in self.data(data).items()}
        binary = {column.encode(): text.encode() for column, text in texts.items()}
        self.table.put(row, dict(zip(texts, binary.values())) if encoded else texts)
        self.pair.wrote(self.put_writes(row.encode(), binary))
        assert self.table.get(row) == as_dict(self.model.cells(row.encode()))

    @rule(
        row=choose.rows, family=choose.family_numbers, width=choose.widths, first=st.integers(0, 9)
    )
    def put_wide(self, row, family, width, first):
        count, size = width
        self.put(row, self.data(((family, b"w%03d" % (first + n)), size) for n in range(count)))

    @rule(first=st.integers(0, 30), stride=st.sampled_from((3, 1, -2)), data=choose.data)
    def put_a_run(self, first, stride, data):
        self.put_many([(row, self.data(data)) for row in choose.BULK_ROWS[first::stride][:20]])

    @rule(puts=choose.some(st.tuples(choose.rows, choose.data), 5))
    def put_a_mixture(self, puts):
        self.put_many([(row, self.data(data)) for row, data in puts])

    @rule(rows=choose.some(choose.rows, 3), options=choose.read_options, versions=choose.versions)
    def get(self, rows, options, versions):
        options = self.arguments(options, rows[0])
        self.pair.check_gets(rows, **options)
        self.pair.check_cells(rows[0], versions=versions, **options)
        self.pair.check_exists(rows[0])

    @rule(bounds=choose.bounds, options=choose.read_options, versions=choose.versions)
    def scan(self, bounds, options, versions):
        options = bounds | self.arguments(options, choose.HOT_ROWS[0])
        self.pair.check_scan(**options)
        self.pair.check_count(**options)
        self.pair.check_scan_cells(versions=versions, **options)

    @rule(
        row=choose.rows, bounds=choose.bounds, options=choose.raw_options, versions=choose.versions
    )
    def read_raw(self, row, bounds, options, versions):
        options = self.arguments(options, row) | {"versions": versions, "raw": True}
        self.pair.check_cells(row, **options)
        self.pair.check_scan_cells(**bounds, **options)

    @rule(bounds=choose.bounds, options=choose.read_options)
    def hold_a_scan(self, bounds, options):
        options = bounds | self.arguments(options, choose.HOT_ROWS[0])
        expected = self.pair.expected_rows(**options)
        self.scans.append((self.table.scan(**for_engine(options)), expected))

    @precondition(lambda self: self.scans)
    @rule(count=st.integers(1, 8), close=st.booleans())
    def advance_a_scan(self, count, close):
        scan, expected = self.scans.pop(0)
        same(ordered(islice(scan, count)), expected[:count], "a scan that was held open")
        if close:
            scan.close()
        else:
            self.scans.append((scan, expected[count:]))
        self.pair.follow()

    @rule(ms=choose.steps)
    def move_clock(self, ms):
        self.pair.move_clock(ms)

    @rule()
    def flush(self):
        self.table.flush()
        self.pair.follow()
        assert all(isinstance(c.place, int) for cells in self.model.rows.values() for c in cells)

    @rule(major=st.booleans())
    def compact(self, major):
        self.table.compact(major)
        self.pair.follow()
        self.check_whole_table()

    @rule(at=st.none() | choose.keys.filter(bool))
    def split(self, at):
        starts = [region.start for region in self.table.regions()]
        if at not in starts:
            self.table.split(at)
            self.pair.follow()
            self.check_regions(present=[*starts, at or b""])

    @precondition(lambda self: len(self.table.regions()) > 1)
    @rule(n=st.integers(0, 5))
    def merge(self, n):
        starts = [region.start for region in self.table.regions()]
        n %= len(starts) - 1
        self.table.merge(starts[n], starts[n + 1])
        self.pair.follow()
        self.check_regions(present=starts[: n + 1] + starts[n + 2 :])

    def check_regions(self, present):
        starts, stops = zip(*((region.start, region.stop) for region in self.table.regions()))
        assert (b"", *stops) == (*starts, b"")
        assert list(starts) == sorted({*starts, *present})
        self.check_whole_table()

    @rule()
    def reopen(self):
        self.finish_scans()
        self.pair.reopen()

    @rule(family=choose.families, options=choose.storage_options)
    def alter_storage(self, family, options):
        self.pair.alter({self.column(family).decode(): options})


# A mutation is the name of a method that Table and Batch share, a row, and arguments.
put = st.tuples(st.just("put"), choose.rows, choose.data, choose.stamps)
delete = st.tuples(
    st.just("delete"),
    choose.rows,
    st.none() | choose.selections,
    choose.options(timestamp=choose.times),
)
delete_version = st.tuples(
    st.just("delete_version"), choose.rows, choose.columns, choose.options(timestamp=choose.times)
)
delete_family_version = st.tuples(
    st.just("delete_version"),
    choose.rows,
    choose.families,
    st.fixed_dictionaries({"timestamp": choose.times}),
)
mutations = st.one_of(put, delete, delete_version, delete_family_version)


class Everything(PlainPuts):
    """Also every family option, timestamp, TTL, marker and read-modify-write."""

    @initialize(
        settings=choose.settings,
        families=choose.schemas(choose.all_options),
        options=choose.table_options,
    )
    def create(self, settings, families, options):
        self.open(settings, families, options)

    def mutate(self, target, mutation):
        method, row, subject, stamp = mutation
        if method == "put":
            subject = self.data(subject)
        elif method == "delete":
            subject = subject and [self.column(column) for column in subject]
        else:
            subject = self.column(subject)
        stamp = self.arguments(stamp, row)
        getattr(target, method)(row, subject, **stamp)
        return getattr(self, f"{method}_writes")(row, subject, **stamp)

    @rule(series=choose.some(put, 4))
    def put_versions(self, series):
        self.write_in_turn(series)

    @rule(series=choose.some(mutations, 4))
    def write_in_turn(self, series):
        for mutation in series:
            self.pair.wrote(self.mutate(self.table, mutation))
            self.pair.check_gets([mutation[1]])
            self.pair.check_cells(mutation[1])

    @rule(series=choose.some(mutations, 5), atomic=st.booleans())
    def batch(self, series, atomic):
        with self.table.batch(atomic=atomic) as batch:
            writes = [write for mutation in series for write in self.mutate(batch, mutation)]
        self.pair.wrote(writes)
        self.pair.check_gets([write.row for write in writes])

    @rule(rows=choose.some(choose.rows, 4), data=choose.data, stamp=choose.stamps)
    def put_many_stamped(self, rows, data, stamp):
        self.put_many([(row, self.data(data)) for row in rows], **self.arguments(stamp, rows[0]))

    @rule(row=choose.rows, column=choose.columns, by=st.sampled_from((1, -7, 0, 2**63 - 1)))
    def increment(self, row, column, by):
        column = self.column(column)
        old = self.model.newest(row, column)
        if old and len(old.value) != 8:
            with pytest.raises(ValueError, match=str(len(old.value))):
                self.table.increment(row, column, by)
            return
        value = ((int.from_bytes(old.value if old else b"") + by) % 2**64).to_bytes(8)
        assert self.table.increment(row, column, by) == int.from_bytes(value, signed=True)
        self.updated(row, column, old, value)

    @rule(row=choose.rows, column=choose.columns, size=choose.sizes)
    def append(self, row, column, size):
        column, tail = self.column(column), self.noise.randbytes(size)
        old = self.model.newest(row, column)
        value = (old.value if old else b"") + tail
        assert self.table.append(row, column, tail) == value
        self.updated(row, column, old, value)

    def updated(self, row, column, old, value):
        self.pair.wrote(
            [Write(row, "Put", {column: value}, None, old and old.ttl_ms)], replaces=old
        )
        self.pair.check_gets([row])

    @rule(
        row=choose.rows,
        column=choose.columns,
        expected=st.sampled_from(("stored", None, b"", b"other")),
        action=st.tuples(st.just("put"), choose.data)
        | st.tuples(st.just("delete"), st.none() | choose.selections),
    )
    def check_value(self, row, column, expected, action):
        column, (method, subject) = self.column(column), action
        stored = self.stored(row, column)
        expected = stored if expected == "stored" else expected
        passes = (expected or None) == (stored or None)
        if method == "put":
            subject = self.data(subject)
            assert self.table.check_and_put(row, column, expected, subject) is passes
            writes = self.put_writes(row, subject)
        else:
            subject = subject and [self.column(name) for name in subject]
            assert self.table.check_and_delete(row, column, expected, subject) is passes
            writes = self.delete_writes(row, subject)
        self.pair.wrote(writes if passes else [])
        self.pair.check_cells(row, raw=True)

    @rule(
        row=choose.rows,
        condition=choose.conditions,
        data=choose.data,
        delete=st.none() | st.just(True) | choose.selections,
    )
    def check_and_mutate(self, row, condition, data, delete):
        condition, data = self.condition(condition, row), self.data(data)
        writes = self.put_writes(row, data)
        if delete:
            delete = delete is True or [self.column(column) for column in delete]
            writes[:0] = self.delete_writes(row, None if delete is True else delete)
        passes = bool(self.model.cells(row, filter=condition))
        applied = self.table.check_and_mutate(row, as_filter(condition), put=data, delete=delete)
        assert applied is passes
        self.pair.wrote(writes if passes else [])
        self.pair.check_cells(row, raw=True)

    @rule(
        change=st.one_of(
            st.tuples(st.sampled_from(choose.FAMILIES), choose.version_options),
            st.tuples(st.sampled_from(choose.FAMILIES), st.just("drop")),
            st.just((None, "truncate")),
        )
    )
    def change_table(self, change):
        family, options = change
        if options == "truncate":
            starts = [region.start for region in self.table.regions()]
            self.table.truncate()
            self.model.rows.clear()
            self.pair.follow()
            self.pair.pass_assigned()
            assert [region.start for region in self.table.regions()] == starts
        elif options != "drop":
            self.pair.alter({family: options})
        elif family in self.model.families and len(self.model.families) > 1:
            self.pair.alter({}, drop=[family])
        self.check_whole_table()
