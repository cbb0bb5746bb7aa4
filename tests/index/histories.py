"""Random writes and reads over few rows and values, so that they keep meeting."""

from lsmkv import col, filters
from lsmkv.filters import FilterList

LONG = b"L" * 256  # where an entry cuts a value short
VALUES = [b"", b"\0", b"\0\0", b"\0\1", b"a", b"a\0", b"a\0\2", b"b", b"\xff"]
VALUES += [LONG[:-1], LONG, LONG + b"a", LONG + b"b"]
ROWS = [b"\0", b"\0\0", b"\0\2", b"k", b"k\0", b"k\0\0x", b"\xff", *(b"r%d" % n for n in range(9))]
COLUMNS = [b"a:x", b"a:y", b"a:z", b"b:x", b"b:y"]
INDEXES = {
    "x": [b"a:x"],
    "far": [b"b:x"],
    "yx": [b"a:y", b"a:x"],
    "across": [b"b:y", b"a:z", b"a:x"],
}
FAMILY_OPTIONS = [
    {},
    {},
    {"versions": 3},
    {"versions": 40},
    {"versions": 2, "keep_deleted_cells": True},
    {"versions": 2, "new_version_behavior": True},
    {"versions": 3, "min_versions": 1, "ttl": 2},
    {"ttl": 2},
    {"versions": 2, "is_mob": True, "mob_threshold": 100},
]


class History:
    """`now` gives the time around which explicit timestamps fall."""

    def __init__(self, random, now, families="ab", cell_ttl=True):
        self.random = random
        self.now = now
        self.families = families
        self.cell_ttl = cell_ttl
        self.columns = [c for c in COLUMNS if chr(c[0]) in families]
        self.indexes = {name: cs for name, cs in INDEXES.items() if {*cs} <= {*self.columns}}
        self.values = random.sample(VALUES, random.choice((3, 6, len(VALUES))))
        self.rows = random.sample(ROWS, random.choice((3, len(ROWS), len(ROWS))))

    def maybe(self, chance, make):
        return make() if self.random.random() < chance else None

    def row(self):
        return self.random.choice(self.rows)

    def value(self):
        return self.random.choice(self.values)

    def timestamp(self):
        return self.now() + self.random.randint(-6, 3) * 250

    def data(self):
        columns = self.random.sample(self.columns, self.random.randint(1, len(self.columns)))
        return {column: self.value() for column in columns}

    def put_options(self):
        ttl = self.maybe(0.2 * self.cell_ttl, lambda: self.random.choice((0.25, 1)))
        return {"timestamp": self.maybe(0.3, self.timestamp), "ttl": ttl}

    def mutate(self, target, row=None):
        """One put or delete, on a table or in a batch."""
        random, row = self.random, row or self.row()
        column, at = random.choice(self.columns), self.maybe(0.4, self.timestamp)
        match random.randrange(14):
            case 0:
                target.delete(row, random.choice((None, column[:1], column)), timestamp=at)
            case 1 | 2:
                target.delete_version(row, column, at)
            case 3:
                target.delete_version(row, column[:1], self.timestamp())
            case _:
                target.put(row, self.data(), **self.put_options())

    def write(self, table, distinct_rows=False):
        random, row, column = self.random, self.row(), self.random.choice(self.columns)
        match random.randrange(12):
            case 0:
                rows = [self.row() for _ in range(5)]
                with table.batch() as batch:
                    for each in dict.fromkeys(rows) if distinct_rows else rows:
                        self.mutate(batch, each)
            case 1:
                names = self.data()
                items = [(self.row(), {c: self.value() for c in names}) for _ in range(6)]
                table.put_many(items, **self.put_options())
            case 2:
                table.append(row, column, random.choice((b"", b"\0", b"a")))
            case 3:
                if len(table.get(row, column).get(column, b"")) in (0, 8):
                    table.delete(row, column)
                    if column not in table.get(row):
                        self.values.append(table.increment(row, column, 1).to_bytes(8))
            case 4:
                expected = random.choice((table.get(row).get(column), self.value()))
                table.check_and_put(row, column, expected, self.data())
            case 5:
                table.check_and_mutate(row, col(column) >= b"\0", put=self.data())
            case _:
                self.mutate(table)

    def comparison(self, column, operator, aim):
        value = aim.get(column, self.value())
        if self.random.random() < 0.1:
            value = self.random.choice(VALUES)
        if self.random.random() < 0.2:
            family, qualifier = column.split(b":")
            return filters.SingleColumnValueFilter(family, qualifier, operator, value, True)
        test = col(column)._compare(operator, value)
        match self.random.randrange(8):
            case 0 if operator == "=":
                return col(column).isin([value, self.value(), self.value()])
            case 1:
                return test | col(column).between(self.value(), self.value())
        return test

    def read(self, table, name):
        """A scan's arguments, with a filter that the index can nearly always serve."""
        random, columns = self.random, self.indexes[name]
        end = self.timestamp()
        time_range = random.choice((None, None, (0, end), (end - 1000, end)))
        aim = table.get(self.row(), time_range=time_range)  # so that some row tends to match
        equal = random.choice((random.randint(0, len(columns)), len(columns)))
        members = [self.comparison(column, "=", aim) for column in columns[:equal]]
        if equal < len(columns) and (not equal or random.random() < 0.6):
            operators = random.sample(["<", "<=", ">", ">="], random.choice((1, 1, 2)))
            members += [self.comparison(columns[equal], operator, aim) for operator in operators]
        if random.random() < 0.35:
            members.insert(random.choice((0, len(members), len(members))), self.other_filter())
        chosen = self.maybe(0.25, lambda: random.sample([*self.columns, *self.families], 2))
        return {
            "filter": FilterList("AND", members),
            "columns": chosen,
            "reverse": random.random() < 0.3,
            "limit": self.maybe(0.2, lambda: random.randint(0, 3)),
            "time_range": time_range,
            **self.bounds(),
        }

    def bounds(self):
        names = self.random.sample(["start", "stop", "after"], self.random.choice((0, 0, 0, 1, 2)))
        return {name: self.row() for name in names} | {"prefix": self.maybe(0.1, self.prefix)}

    def prefix(self):
        return self.row()[:1]

    def other_filter(self):
        column = self.random.choice(self.columns)
        return self.random.choice(
            [
                col(column) != self.value(),
                ~col(column).isin([self.value(), self.value()]),
                (col(column) == self.value()) | (col(b"a:x") > self.value()),
                filters.PrefixFilter(self.prefix()),
                filters.RowFilter(">", self.row()),
                filters.InclusiveStopFilter(self.row()),
                filters.PageFilter(2),
                filters.KeyOnlyFilter(),
                filters.FirstKeyOnlyFilter(),
                filters.QualifierFilter("!=", b"z"),
                filters.ValueFilter("!=", self.value()),
                filters.WhileMatchFilter(filters.RowFilter("!=", self.row())),
                filters.SkipFilter(filters.ValueFilter("!=", self.value())),
            ]
        )


def compare_reads(table, history, count, compactions=lambda: 0):
    """Scans through each index equal those without. Returns how many of them had any row."""
    fruitful = 0
    names = [name for name in table.indexes() if name in history.indexes]
    for _ in range(count if names else 0):
        name = history.random.choice(names)
        arguments, before = history.read(table, name), compactions()
        try:
            fruitful += compare_read(table, history, name, arguments)
        except AssertionError:
            # One of the scans may set off a compaction, which drops the surplus versions that only
            # a time range shows. The scans after it must still agree.
            if not arguments["time_range"] or compactions() == before:
                raise
            fruitful += compare_read(table, history, name, arguments)
    return fruitful


def compare_read(table, history, name, arguments):
    expected = list(table.scan(**arguments, index=False))
    assert list(table.scan(**arguments)) == expected, arguments
    try:
        found = list(table.scan(**arguments, index=name))
    except ValueError as error:
        assert "cannot serve" in str(error)
        return False
    # Lists of pairs, since dicts compare equal in any order.
    assert [(r, [*d.items()]) for r, d in found] == [(r, [*d.items()]) for r, d in expected], (
        name,
        arguments,
    )
    assert table.count(**arguments, index=name) == len(expected), (name, arguments)
    versions = history.random.choice((None, 2))
    assert list(table.scan_cells(**arguments, versions=versions, index=name)) == list(
        table.scan_cells(**arguments, versions=versions, index=False)
    ), (name, arguments)
    return bool(expected)
