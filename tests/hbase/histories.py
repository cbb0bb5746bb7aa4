"""Seeded random scripts. The keys, times and values are few, so that they often collide."""

from tests.conformance.script import START
from tests.hbase.exclusions import Exclusions
from tests.hbase.random_filters import Filters
from tests.hbase.vocabulary import QUALIFIERS, ROWS, TIMES, VALUES, Chance, Step

SHORT_RUN = range(40)  # the seeds of `make test-hbase`


def history(seed, length=650):
    """The steps of a script, and how often each rule withheld one."""
    maker = History(seed)
    steps = [Step("create", maker.families, splits=maker.splits)]
    exclusions = Exclusions(maker.families, maker.splits, "" in maker.qualifiers)
    while len(steps) < length:
        steps += filter(exclusions.admit, maker.round())
    return steps, exclusions.counts


class History(Chance):
    """Each history dwells on a few features, which reaches deeper than using all at once."""

    def __init__(self, seed):
        super().__init__(seed)
        self.now = START
        self.rows = self.some(self.one(ROWS, ROWS, [row for row in ROWS if len(row) == 2]), 2, 10)
        self.qualifiers = [""] * self.chance(0.2) + self.some(QUALIFIERS[1:], 1, 4)
        self.families = {name: self.family_options() for name in self.some("abc", 1, 3)}
        self.splits = self.maybe(0.15, lambda: self.some(ROWS, 1, 2))
        # Writes that the clock stamps are compared only where no cell lies in the future.
        self.uses_clock = self.chance(0.5)
        self.times = self.some(TIMES if self.uses_clock else [*TIMES, 9000], 3, len(TIMES))
        self.uses_cell_ttl = self.chance(0.3)
        self.deletes = self.one(0, 0.1, 0.3, 0.3)
        self.filters = Filters(self)

    def round(self):
        writes = [self.write() for _ in range(self.random.randint(1, 20))]
        return [*writes, *self.upkeep(), *(self.read() for _ in range(self.random.randint(10, 50)))]

    # Arguments

    def family_options(self):
        versions = self.one(1, 1, 2, 3, 5)
        options = {"versions": versions}
        if self.chance(0.35):
            options["ttl"] = 1
            options["min_versions"] = self.one(0, self.random.randint(0, versions))
        if self.chance(0.3):
            options["keep_deleted_cells"] = self.one(True, "ttl")
        if self.chance(0.15):
            options["new_version_behavior"] = True
        if self.chance(0.1):
            options |= {"is_mob": True, "mob_threshold": self.one(0, 1, 2)}
        return options

    def row(self):
        return self.one(*self.rows)

    def family(self):
        return self.one(*self.families)

    def column(self):
        return f"{self.family()}:{self.one(*self.qualifiers)}"

    def columns(self):
        """Families and columns, but no column beside its whole family."""
        names = {
            self.one(self.family(), self.column(), self.column()) for _ in range(self.one(1, 3))
        }
        return sorted(name for name in names if ":" not in name or name[0] not in names)

    def data(self):
        return {self.column(): self.one(*VALUES) for _ in range(self.one(1, 1, 2, 5))}

    def timestamp(self):
        return None if self.uses_clock and self.chance(0.15) else self.one(*self.times)

    def time_range(self):
        bounds = [0, 2**62, self.now, *self.times, *(time + 1 for time in self.times)]
        return tuple(sorted([self.one(*bounds), self.one(*bounds)]))

    def bounds(self):
        bounds = {"limit": self.maybe(0.15, lambda: self.one(1, 2, 3))}
        if self.chance(0.1):
            return bounds | {"prefix": self.one(*ROWS)}
        bounds[self.one("start", "start", "after")] = self.maybe(0.25, lambda: self.one(*ROWS))
        bounds["stop"] = self.maybe(0.25, lambda: self.one(*ROWS))
        return bounds | {"reverse": self.chance(0.25) or None}

    # Steps

    def write(self):
        if self.chance(self.deletes):
            return self.delete()
        if self.uses_clock and self.chance(0.2):
            return self.update()
        ttl = self.one(None, None, 0.95, 1) if self.uses_cell_ttl else None
        if self.chance(0.1):
            items = [(row, self.data()) for row in self.some(self.rows, 1, 4)]
            return Step("put_many", items, timestamp=self.timestamp(), ttl=ttl)
        return Step("put", self.row(), self.data(), timestamp=self.timestamp(), ttl=ttl)

    def delete(self):
        row, timestamp = self.row(), self.timestamp()
        return self.one(
            Step("delete", row, timestamp=timestamp),
            Step("delete", row, columns=self.columns(), timestamp=timestamp),
            Step("delete", row, columns=[self.column()], timestamp=timestamp),
            Step("delete_version", row, column=self.column(), timestamp=timestamp),
            Step("delete_version", row, column=self.column(), timestamp=self.timestamp()),
            Step("delete_version", row, column=self.family(), timestamp=self.one(*self.times)),
        )

    def update(self):
        row, column, expected = self.row(), self.column(), self.one(None, None, *VALUES)
        counter = column if self.chance(0.1) else f"{self.family()}:n"
        action = self.one({"put": self.data()}, {"delete": self.columns()}, {"delete": True})
        return self.one(
            Step("increment", row, counter, self.one(1, 0, -7, 2**63 - 1)),
            Step("append", row, column, self.one(*VALUES)),
            Step("check_and_put", row, column, expected, self.data()),
            Step("check_and_delete", row, column, expected, columns=self.maybe(0.7, self.columns)),
            Step("check_and_mutate", row, filter=self.filters.any(), **action),
        )

    def upkeep(self):
        if self.chance(0.5):
            self.now += self.one(10, 10, 11, 9, 20, 1000 * self.chance(0.2))
            yield Step("clock", self.now)
        if self.chance(0.4):
            yield Step("flush")
        if self.chance(0.2):
            yield Step("compact", major=True)
        if self.chance(0.02):
            name = self.family()
            least = max(1, self.families[name].get("min_versions", 0))
            yield Step("alter", {name: {"versions": least + self.one(0, 2)}})

    def read(self):
        name = self.one("get", "get_many", "cells", "cells", "scan", "scan", "count", "exists")
        name = "scan_cells" if self.chance(0.35) else name
        if name == "exists":
            return Step(name, self.row())
        raw = name.endswith("cells") and self.chance(0.25)
        options = {
            "columns": self.maybe(0.3, self.columns),
            "time_range": self.maybe(0.25, self.time_range),
            "filter": self.maybe(0.6, lambda: self.filters.any(raw)),
        }
        if name.endswith("cells"):
            options["versions"] = self.one(None, None, 1, 2)
            if raw:
                options |= {"raw": True, "columns": self.maybe(0.3, lambda: [self.family()])}
        match name:
            case "get" | "cells":
                return Step(name, self.row(), **options)
            case "get_many":
                return Step(name, [self.row() for _ in range(3)], **options)
        return Step(name, **options, **self.bounds())
