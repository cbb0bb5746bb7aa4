"""Two tables as dicts, for histories whose answers do not depend on flushes and compactions.

It knows nothing of files, so it can stand beside an engine that rewrites them on its own threads.
Its methods are the steps of `everyday`, and it shares no code with the engine.
"""

import operator
from typing import NamedTuple

FOREVER = 2**31 - 1


class Unsettled(Exception):
    """What this step does would depend on when compactions run, so no history may hold it."""


class Version(NamedTuple):
    timestamp: int
    value: bytes
    expires: int


class Test:
    """A condition on a row, as a function of its newest values."""

    def __init__(self, passes):
        self.passes = passes

    def __call__(self, data):
        return data

    def __and__(self, other):
        return Test(lambda data: self.passes(data) and other.passes(data))

    def __or__(self, other):
        return Test(lambda data: self.passes(data) or other.passes(data))

    def __invert__(self):
        return Test(lambda data: not self.passes(data))


class Column:
    def __init__(self, name):
        self.name = binary(name)

    def _test(self, passes):
        return Test(lambda data: self.name in data and passes(data[self.name]))

    def _comparison(op):
        return lambda self, operand: self._test(lambda value: op(value, binary(operand)))

    __eq__, __ne__, __lt__, __ge__ = map(
        _comparison, (operator.eq, operator.ne, operator.lt, operator.ge)
    )

    def isin(self, values):
        return self._test(lambda value: value in map(binary, values))

    def between(self, low, high):
        return self._test(lambda value: binary(low) <= value <= binary(high))

    def exists(self):
        return self._test(lambda _: True)


def _by_qualifier(keep):
    return lambda data: {c: value for c, value in data.items() if keep(c.partition(b":")[2])}


def _by_place(start, stop):
    return lambda data: dict(list(data.items())[start:stop])


# A filter is a function from a row's data to what is left of it.
FILTERS = {
    "col": Column,
    "KeyOnlyFilter": lambda: lambda data: dict.fromkeys(data, b""),
    "FirstKeyOnlyFilter": lambda: _by_place(0, 1),
    "ColumnPaginationFilter": lambda limit, offset: _by_place(offset, offset + limit),
    "ColumnPrefixFilter": lambda prefix: _by_qualifier(lambda q: q.startswith(binary(prefix))),
    "ColumnRangeFilter": lambda low, _, high, __: _by_qualifier(
        lambda q: binary(low) <= q < binary(high)
    ),
}


def binary(text):
    return text.encode() if isinstance(text, str) else text


def family_of(column):
    return column.partition(b":")[0]


def chosen(names, columns):
    wanted = columns and set(map(binary, columns))
    return [name for name in names if not wanted or name in wanted or family_of(name) in wanted]


class Plain:
    def __init__(self):
        self.now = 0

    def create(self, families, **_):
        self.families = {binary(name): options for name, options in families.items()}
        self.tables = [{}, {}]  # row -> column -> versions, newest first
        self.deleted = [{}, {}]  # row -> when a marker was last written there
        self.current = 0
        self.held = []

    @property
    def rows(self):
        return self.tables[self.current]

    def clock(self, now):
        self.now = now

    def use(self, number):
        self.current = number

    def swap_names(self):
        self.tables.reverse()
        self.deleted.reverse()

    def _changes_nothing(self, *_, **__):
        pass

    flush = compact = split = merge = reopen = create_index = _changes_nothing

    # Writing

    def put(self, row, data, **stamp):
        self.put_many([(row, data)], **stamp)

    def put_many(self, items, timestamp=None, ttl=None):
        deleted = self.deleted[self.current]
        if timestamp and any(timestamp <= deleted.get(binary(row), 0) for row, _ in items):
            raise Unsettled  # The put is hidden only if the marker has not been dropped yet.
        for row, data in items:
            columns = self.rows.setdefault(binary(row), {})
            for column, value in data.items():
                options, at = self.families[family_of(binary(column))], timestamp or self.now
                life = min(ttl or FOREVER, options.get("ttl", FOREVER))
                others = [v for v in columns.get(binary(column), []) if v.timestamp != timestamp]
                versions = [Version(at, binary(value), at + 1000 * life), *others]
                versions.sort(key=lambda version: -version.timestamp)
                columns[binary(column)] = versions[: options.get("versions", 1)]
        return len(items)

    bulk_load = put_many

    def delete(self, row, columns=None):
        self.deleted[self.current][binary(row)] = self.now
        stored = self.rows.get(binary(row), {})
        for column in chosen(stored, columns):
            del stored[column]

    def delete_range(self, start="", stop="", prefix=""):
        for by_row in self.rows, self.deleted[self.current]:
            for row in self._keys(by_row, start, stop, prefix=prefix):
                del by_row[row]

    def batch(self, calls):
        for name, *arguments in calls:
            getattr(self, name)(*arguments)

    def batch_tables(self, calls):
        current = self.current
        for name, self.current, *arguments in calls:
            getattr(self, name)(*arguments)
        self.current = current

    def increment(self, row, column, by):
        total = int.from_bytes(self.get(row).get(binary(column), b"")) + by
        self.put(row, {column: total.to_bytes(8)})
        return total

    def append(self, row, column, value):
        value = self.get(row).get(binary(column), b"") + binary(value)
        self.put(row, {column: value})
        return value

    def check_and_put(self, row, column, expected, data):
        if passes := (self.get(row).get(binary(column)) or None) == binary(expected):
            self.put(row, data)
        return passes

    # Reading

    def _alive(self, row, since=0):
        return {
            column: values
            for column, versions in sorted(self.rows.get(binary(row), {}).items())
            if (values := [v.value for v in versions if since <= v[0] and self.now <= v.expires])
        }

    def _keys(self, rows, start="", stop="", after="", prefix="", reverse=False):
        start, stop, after, prefix = map(binary, (start, stop, after, prefix))
        before = operator.gt if reverse else operator.lt
        return [
            row
            for row in sorted(rows, reverse=reverse)
            if row.startswith(prefix)
            and not (start and before(row, start))
            and (not after or before(after, row))
            and (not stop or before(row, stop))
        ]

    def get(self, row, columns=None, filter=None, time_range=(0,)):
        data = {column: values[0] for column, values in self._alive(row, time_range[0]).items()}
        if isinstance(filter, Test) and not filter.passes(data):
            return {}
        data = {column: data[column] for column in chosen(data, columns)}
        return filter(data) if filter else data

    def get_many(self, rows, **options):
        return [self.get(row, **options) for row in rows]

    def exists(self, row):
        return bool(self._alive(row))

    def versions(self, row):
        return [(column, value) for column, values in self._alive(row).items() for value in values]

    def read_part(self, row, column, offset, size):
        value = self.get(row).get(binary(column))
        return value and value[offset : offset + size]

    def scan(self, columns=None, filter=None, time_range=(0,), limit=None, **bounds):
        found = []
        for row in self._keys(self.rows, **bounds):
            if len(found) == limit:
                break
            if data := self.get(row, columns, filter, time_range):
                found.append((row, data))
        return found

    def count(self, **options):
        return len(self.scan(**options))

    def hold(self, **options):
        self.held = self.scan(**options)

    def resume(self, count):
        taken, self.held = self.held[:count], self.held[count:]
        return taken
