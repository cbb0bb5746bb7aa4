"""Seeded histories of what real tables see: hundreds of rows, ordinary writes, and many reads.

No answer here depends on when files are rewritten, so the engine may flush and compact on its own
threads. To that end no single version is deleted, no time range leaves out a newer version, no put
is dated under a marker, and a row that has a TTL of its own has the same one in every write.

The clock jumps from period to period, and TTLs and given timestamps fall well between the jumps.
So it does not matter which millisecond of a period the engine assigns to a write.
"""

from contextlib import suppress

from tests.conformance.script import MAKERS
from tests.hbase.vocabulary import Chance, Step
from tests.model.plain import FILTERS, Plain, Unsettled

PERIOD = 100_000  # ms
TTL = 250  # seconds
CITIES = ["Bern", "Kyiv", "Lima", "Oslo", "Pune", "Rome"]
MOB = {"is_mob": True, "mob_threshold": 200}
SHAPES = [("a",), ("a", "b"), ("a", "o"), ("a", "b", "e", "o")]  # Family e stays empty.


class Code(str):
    """Text that goes into a step as it is."""

    __repr__ = str.__str__


def plain_names(plain):
    """What the text of a step means to the model."""
    steps = {
        name: getattr(plain, name) for name in vars(Plain) if name[0] != "_" and name != "rows"
    }
    return steps | FILTERS | MAKERS


class Everyday(Chance):
    """With `portable`, it keeps to the calls that HBase has and answers correctly."""

    def __init__(self, seed, portable=False):
        super().__init__(seed)
        self.portable = portable
        self.period = 10
        self.families = {name: self.family_options(name) for name in SHAPES[seed % len(SHAPES)]}
        self.second = "b" if "b" in self.families else "a"
        self.large = "o" if "o" in self.families else self.second
        self.rows = sorted(
            {f"{self.random.getrandbits(16):04x}" for _ in range(self.one(300, 700))}
        )
        self.recent = self.rows[:1]  # Reads return to these, so that cached rows are changed.
        self.given = self.one(0, 0, 0.1, 0.7)  # the share of puts that give a timestamp
        self.omitted = self.one(0, 0.2)
        self.leases = self.one("", "", "3", "3c")  # Rows that start with these have their own TTL.
        self.encoded = self.chance(0.5)
        self.splits = self.maybe(0.3, lambda: ["4", "a8"])

    def steps(self, length):
        """The text of each step. One that the model calls unsettled is left out."""
        names, steps = plain_names(Plain()), []
        for step in self.start():
            steps.append(self.tried(step, names))
        while len(steps) < length:
            steps += [self.tried(step, names) for step in self.round()]
        return list(filter(None, steps))

    def tried(self, step, names):
        with suppress(Unsettled):
            if step.name not in ("get", "get_many", "scan", "count", "hold"):
                eval(repr(step), names)
            return repr(step)

    def start(self):
        yield Step("create", self.families, splits=self.splits)
        yield Step("clock", self.period * PERIOD)
        for _ in range(3):
            yield self.put_many(self.random.sample(self.rows, len(self.rows) // 3))
            yield Step("flush")

    def round(self):
        for _ in range(self.one(1, 3, 10, 20)):
            self.recent = [*self.recent[-5:], self.row()]
            repeated = self.maybe(0.4, self.read)
            yield from filter(None, [repeated, self.write(), repeated])
        yield from self.upkeep()
        yield from (self.read() for _ in range(self.one(5, 20)))

    # Arguments

    def family_options(self, name):
        options = {"versions": self.one(1, 1, 3), "blocksize": self.one(1024, 1024, 8192)}
        if self.chance(0.35):
            options["ttl"] = TTL
        if self.chance(0.1) and not self.portable:
            options[self.one("keep_deleted_cells", "new_version_behavior")] = True
        return options | MOB if name == "o" else options

    def row(self):
        return self.one(*self.recent) if self.chance(0.5) else self.one(*self.rows)

    def lasting_row(self):
        """One with no TTL of its own, for the writes that cannot give it one."""
        while (row := self.row())[0] in self.leases:
            pass
        return row

    def fields(self):
        return ["a:age", "a:city", "a:name", f"{self.second}:status", f"{self.large}:note"]

    def column(self):
        return self.one(*self.fields(), *self.fields(), "a:visits", f"{self.second}:w0020")

    def columns(self):
        names = {self.one(self.column(), self.column(), self.one(*self.families)) for _ in "123"}
        return sorted(name for name in names if ":" not in name or name[0] not in names)

    def value(self, column):
        number = self.random.randrange(1000)
        match column.partition(":")[2]:
            case "age":
                return str(20 + number % 60)
            case "city":
                return self.one(*CITIES)
            case "status":
                return self.one("new", "done", "")
            case "note" if self.chance(0.15):
                return Code(f"noise({number}, {self.one(200, 201, 201, 900, 3000)})")
        return f"text {number}"

    def data(self, partial=False):
        columns = [column for column in self.fields() if not self.chance(self.omitted)]
        if partial or not columns:
            columns = self.some(self.fields(), 1, 2)
        if self.chance(0.1):
            columns.reverse()
        return {self.text(column): self.text(self.value(column)) for column in columns}

    def text(self, text):
        return text.encode() if self.encoded and type(text) is str else text

    def stamp(self, row):
        past = (self.period - self.one(1, 1, 1, 2, 3)) * PERIOD + 30_000 + self.random.randrange(4)
        return {
            "timestamp": past if self.chance(self.given) else None,
            "ttl": TTL if row[0] in self.leases else None,
        }

    def condition(self):
        tests = [
            f"col('a:city') == {self.one(*CITIES)!r}",
            f"col('a:age') {self.one('<', '>=')} {self.value('a:age')!r}",
            f"col('{self.second}:status') {self.one('==', '!=')} 'new'",
        ]
        if not self.portable:
            tests += [
                f"col('{self.large}:note') < 'text 5'",
                f"col('a:city').isin({self.some(CITIES, 1, 3)})",
                "col('a:age').between('30', '45')",
                f"{self.one('', '~')}col({self.column()!r}).exists()",
                f"~({self.one(*tests)})",
            ]
        return Code(self.one(" & ", " & ", " | ").join(f"({t})" for t in self.some(tests, 1, 2)))

    def cell_filter(self):
        return self.one(
            Step("KeyOnlyFilter"),
            Step("FirstKeyOnlyFilter"),
            Step("ColumnPrefixFilter", self.one("n", "w01")),
            Step("ColumnRangeFilter", "w0015", True, self.one("w0025", "w0300"), False),
            Step("ColumnPaginationFilter", self.one(2, 10), self.one(0, 1, 100)),
        )

    def narrowing(self):
        """Most reads ask for whole rows."""
        options = {
            "columns": self.maybe(0.3, self.columns),
            "filter": self.maybe(0.35, self.one(self.condition, self.condition, self.cell_filter)),
            "time_range": self.maybe(0.05, lambda: ((self.period - 1) * PERIOD, 2**62)),
        }
        if self.portable and isinstance(options["filter"], Code):
            options["columns"] = None  # HBase tests only the columns that a read selects.
        return options

    def bounds(self):
        reverse = self.chance(0.3) or None
        low, high = sorted([self.row(), self.row()], reverse=bool(reverse))
        return self.one(
            {"reverse": reverse},
            {"start": low, "stop": high, "reverse": reverse},
            {"start": self.row(), "limit": 20, "reverse": reverse},
            {"after": self.row(), "limit": self.one(1, 20), "reverse": reverse},
            {"prefix": self.row()[: self.one(1, 2)], "reverse": None if self.portable else reverse},
        )

    # Steps

    def put_many(self, rows):
        stamp = self.stamp(rows[0])
        alike = [row for row in rows if (row[0] in self.leases) == bool(stamp["ttl"])]
        partial = len(rows) < 100 and self.chance(0.5)
        return Step("put_many", [(row, self.data(partial)) for row in alike], **stamp)

    def write(self):
        if not self.portable and self.chance(0.15):
            return self.write_beyond_hbase()
        row, lasting = self.row(), self.lasting_row()
        match self.random.choices(range(9), [25, 25, 8, 15, 7, 8, 3, 3, 3])[0]:
            case 0 | 1 as partial:
                return Step("put", self.text(row), self.data(partial), **self.stamp(row))
            case 2:
                return self.put_many(self.random.sample(self.rows, self.one(5, 60)))
            case 3:
                return Step("delete", row)
            case 4:
                return Step("delete", row, columns=self.columns())
            case 5:
                return Step("increment", lasting, "a:visits", self.one(1, 1, 5))
            case 6:
                return Step("append", lasting, "a:log", "more")
            case 7:
                return Step("check_and_put", lasting, "a:city", self.one(None, "Oslo"), self.data())
        columns = Step("wide", self.second, self.one(0, 10, 200), *self.one((30, 600), (400, 20)))
        return Step("put", row, columns, **self.stamp(row))

    def mutation(self):
        row = self.lasting_row()
        return self.one(
            ("put", row, self.data(self.chance(0.5))),
            ("put", row, self.data()),
            ("delete", row, self.maybe(0.4, self.columns)),
        )

    def write_beyond_hbase(self):
        mutations = [self.mutation() for _ in range(self.one(2, 8))]
        row = self.rows[at := self.random.randrange(len(self.rows))]
        return self.one(
            Step("batch", mutations),
            self.one(
                Step("delete_range", prefix=row),
                Step("delete_range", row, self.rows[min(at + self.one(1, 10), len(self.rows) - 1)]),
            ),
            Step(
                "bulk_load", [(self.lasting_row(), self.data(self.chance(0.3))) for _ in range(50)]
            ),
            Step("batch_tables", [(name, self.one(0, 1), *rest) for name, *rest in mutations]),
        )

    def upkeep(self):
        if self.chance(0.12):
            self.period += 1
            yield Step("clock", self.period * PERIOD)
        if self.chance(0.4):
            yield Step("flush")
        if self.chance(0.06):
            yield Step("compact", major=True)
        if not self.portable and self.chance(0.6):
            yield self.one(
                Step("compact", major=False),
                Step("split", self.row()),
                Step("merge"),
                Step("reopen"),
                Step("use", self.one(0, 0, 0, 1)),
                Step("hold", **self.narrowing(), reverse=self.chance(0.3)),
                Step("create_index", self.one(["a:city"], ["a:city", "a:age"])),
            )

    def read(self):
        if not self.portable and self.chance(0.15):
            return self.one(
                Step("versions", self.row()),
                Step("resume", self.one(1, 30, 200)),
                Step("read_part", self.row(), self.fields()[-1], self.one(0, 3, 199), 500),
            )
        name = self.one(*["get"] * 5, "get_many", "exists", "scan", "scan", "scan", "count")
        match name:
            case "exists":
                return Step(name, self.row())
            case "get":
                return Step(name, self.text(self.row()), **self.narrowing())
            case "get_many":
                return Step(name, [self.row() for _ in range(8)], **self.narrowing())
        options = self.narrowing() | self.bounds()
        if self.portable and isinstance(options["filter"], Code) and len(self.families) > 1:
            options = options | {"filter": None} if options["reverse"] else options
        return Step(name, **options)


class Churning(Everyday):
    """A few rows in many small files, so that one row meets cuts, loads, splits and compactions."""

    def __init__(self, seed):
        super().__init__(seed)
        self.rows = sorted(self.random.sample(self.rows, 60))
        self.busy = self.random.sample(self.rows, self.one(3, 8))

    def row(self):
        return self.one(*self.busy) if self.chance(0.8) else self.one(*self.rows)

    def round(self):
        for _ in range(self.one(1, 2, 4)):
            yield self.write()
        if self.chance(0.3):
            yield Step("bulk_load", [(self.lasting_row(), self.data(True)) for _ in range(3)])
        if self.chance(0.6):
            yield Step("flush")
        if self.chance(0.3):
            yield Step("delete_range", prefix=self.one(*self.rows))
        if self.chance(0.1):
            yield Step("compact", major=False)
        if self.chance(0.2):
            yield from self.upkeep()
        yield self.one(self.read(), Step("scan"), Step("versions", self.row()))
