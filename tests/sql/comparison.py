"""Random tables, writes and queries, in lsmkv and in a plain table of DuckDB's.

python -m tests.sql.comparison FIRST_SEED SEEDS
"""

import sys
from collections import Counter
from decimal import Decimal
from random import Random

import duckdb

import lsmkv
from tests.sql.samples import TYPES, comparable, in_keys

NUMBERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL")
COMMON = ["VARCHAR", "VARCHAR", "INTEGER", "DOUBLE", "TIMESTAMP", "FLOAT", "BIGINT"]


def family_of(kind):
    """Types whose values DuckDB compares with one another."""
    name = TYPES[kind][0]
    return (
        "number"
        if name.startswith(NUMBERS) and "[" not in name
        else name.replace("TIMESTAMP", "DATE")
    )


class Comparison:
    def __init__(self, db, seed, name="t"):
        self.db, self.name, self.random = db, name, Random(seed)
        self.plain = duckdb.connect(config={"threads": 1})
        self.plain.execute("SET TimeZone = 'UTC'")
        self.indexes, self.parameters = {}, []
        self.seen = Counter()
        self.create()

    def create(self):
        random = self.random
        self.key = [f"k{n}" for n in range(random.randint(1, 3))]
        self.types, parts = {}, []
        for name in self.key:
            kinds = [k for k in TYPES if name == self.key[-1] or not self.only_last(k)]
            kind = self.types[name] = random.choice(random.choice([COMMON, kinds]))
            parts.append(name + " DESC" * (not self.only_last(kind) and random.random() < 0.4))
        self.cells = [f"c{n}" for n in range(4)]
        for name in self.cells:
            self.types[name] = random.choice(random.choice([COMMON, list(TYPES)]))
        family = {name: random.choice(["", "", "a.", "o."]) for name in self.cells}
        columns = ", ".join(f"{family.get(n, '')}{n} {kind}" for n, kind in self.types.items())
        options = [
            f"SALT_BUCKETS={random.choice([0, 0, 0, 3])}",
            f"VERSIONS={random.choice([1, 5])}",
        ]
        options += ["o.IS_MOB=true, o.MOB_THRESHOLD=1"] * ("o." in family.values())
        columns += f", PRIMARY KEY ({', '.join(parts)})"
        self.ddl = f"CREATE TABLE {self.name} ({columns}) {', '.join(options)}"
        self.db.sql(self.ddl)
        plain = ", ".join(f"{name} {TYPES[kind][0]}" for name, kind in self.types.items())
        self.plain.execute(f"CREATE TABLE {self.name} ({plain})")

    @staticmethod
    def only_last(kind):
        return kind == "VARBINARY" or "ARRAY" in kind

    # Making statements

    def parameter(self, value):
        self.parameters.append(value)
        return "?"

    def value(self, column):
        kind = self.types[column]
        if column in self.key:
            return self.random.choice(in_keys(kind))
        return None if self.random.random() < 0.15 else self.random.choice(TYPES[kind][1])

    def as_stored(self, column, value):
        """A key and an unsigned type have no -0.0."""
        no_sign = column in self.key or self.types[column].startswith("UNSIGNED")
        return abs(value) if no_sign and type(value) is float and value == 0 else value

    def constant(self, column):
        random, kind = self.random, self.types[column]
        if random.random() < 0.04:
            return random.choice(["NULL", None]) or self.parameter(None)
        if random.random() < 0.35:
            kind = random.choice([k for k in TYPES if family_of(k) == family_of(kind)])
        value, form = random.choice(TYPES[kind][1]), random.random()
        if form < 0.5 or isinstance(value, bytes | list) or "\0" in str(value):
            return self.parameter(value)
        text = "'" + str(value).replace("'", "''") + "'"
        if form < 0.58:
            return f"{text}::{TYPES[kind][0]}"
        plain = isinstance(value, int | Decimal) or (type(value) is float and value - value == 0)
        return str(value) if plain and form < 0.97 else text

    def predicate(self, prefix):
        random = self.random
        column = random.choice(random.choice([self.key, self.cells, *self.indexes.values()]))
        name, form, no = prefix + column, random.random(), random.choice(["", "", "NOT "])
        operator = random.choice(["=", "=", "<", "<=", ">", ">=", "<>"])
        if form < 0.45:
            return f"{name} {operator} {self.constant(column)}"
        if form < 0.52:
            return f"{self.constant(column)} {operator} {name}"
        if form < 0.66:
            listed = [self.constant(column) for _ in range(random.randint(1, 4))]
            return f"{name} {no}IN ({', '.join(listed)})"
        if form < 0.76:
            return f"{name} {no}BETWEEN {self.constant(column)} AND {self.constant(column)}"
        if form < 0.82 and len(self.key) > 1:
            row = ", ".join(prefix + each for each in self.key)
            return f"({row}) {operator} ({', '.join(map(self.constant, self.key))})"
        if form < 0.92 and TYPES[self.types[column]][0] == "VARCHAR":
            pattern = random.choice(["a%", "a", "%", "a_", "a%b", "é%", "a\\%", "l%%", "\uffff%"])
            return f"{name} {no}LIKE {self.parameter(pattern)}"
        if form < 0.92 and self.types[column] == "BOOLEAN":
            return name
        return f"{name} IS {no}NULL" if form < 0.96 else f"length({name}::VARCHAR) % 2 = 0"

    def condition(self, prefix="", depth=0):
        random = self.random
        if not depth and random.random() < 0.3:  # as most queries are: a prefix, and then more
            columns = random.choice([self.key, *self.indexes.values()])
            fixed = columns[: random.randint(1, len(columns))]
            terms = [f"{prefix}{c} = {self.parameter(self.value(c))}" for c in fixed]
            return " AND ".join(
                [*terms, *(self.predicate(prefix) for _ in range(random.randint(0, 1)))]
            )
        if random.random() < 0.4 + 0.25 * depth:
            return self.predicate(prefix)
        members = [self.condition(prefix, depth + 1) for _ in range(random.randint(2, 3))]
        return (
            random.choice(["", "", "", "NOT "])
            + f"({random.choice([' AND ', ' OR ']).join(members)})"
        )

    def ordering(self):
        """With the columns that it settles the order of."""
        random = self.random
        columns = random.choice([self.key, self.key, list(self.types), *self.indexes.values()])
        columns = columns[random.choice([0, 0, 0, 1]) :][: random.randint(1, 3)] or self.key
        common = random.choice(["", " DESC"])
        ways = [common] * 8 + ["", " DESC", " NULLS FIRST"]
        return ", ".join(column + random.choice(ways) for column in columns), columns

    def select(self):
        """A statement with places for a hint and for each condition, and whether it is ordered."""
        random, table, form = self.random, self.name, self.random.random()
        columns = random.sample(list(self.types), random.randint(1, 3))
        outputs = random.choice(["*", ", ".join(columns)])
        if form < 0.4:
            return f"SELECT «» {outputs} FROM {table} WHERE ⟦{self.condition()}⟧", False
        if form < 0.75:
            where = f"WHERE ⟦{self.condition()}⟧" if random.random() < 0.6 else ""
            order, settled = self.ordering()
            if random.random() < 0.5:
                order += "".join(f", {column}" for column in self.key)
            else:
                outputs = ", ".join(settled)
            outputs += random.choice(["", "", ", 1 + 1"])
            limit = random.choice(
                ["", "LIMIT 0", "LIMIT 1", "LIMIT 3", "LIMIT 5", "LIMIT 4 OFFSET 2"]
            )
            return f"SELECT «» {outputs} FROM {table} {where} ORDER BY {order} {limit}", True
        if form < 0.83:
            first, last = columns[0], columns[-1]
            what = f"{first}, count(*), count({last}), max({last})"
            return (
                f"SELECT «» {what} FROM {table} WHERE ⟦{self.condition()}⟧ GROUP BY {first}",
                False,
            )
        if form < 0.88:
            inner = f"SELECT * FROM {table} WHERE ⟦{self.condition()}⟧"
            return f"WITH s AS ({inner}) SELECT {outputs} FROM s WHERE {self.condition()}", False
        side, on = random.choice(["", "LEFT", "RIGHT", "FULL"]), random.choice(list(self.types))
        extra, where = (self.condition(random.choice(["x.", "y."]), 1) for _ in range(2))
        join = f"{table} x {side} JOIN {table} y ON x.{on} = y.{on} AND ⟦{extra}⟧"
        return f"SELECT x.{columns[0]}, y.{columns[-1]} FROM {join} WHERE ⟦{where}⟧", False

    # Running them

    def query(self):
        self.parameters = []
        template, ordered = self.select()
        pushed = template.replace("⟦", "").replace("⟧", "")
        try:
            expected = self.plain.execute(pushed.replace("«»", ""), self.parameters).fetchall()
        except duckdb.Error:
            self.seen["refused"] += 1
            return
        variants = [pushed.replace("«»", "")]
        if self.indexes and "«»" in pushed:
            hint = self.random.choice(
                ["NO_INDEX", *(f"INDEX({self.name} {i})" for i in self.indexes)]
            )
            variants.append(pushed.replace("«»", f"/*+ {hint} */"))
        if self.random.random() < 0.1:
            variants.append(
                template.replace("«»", "").replace("⟦", "coalesce(").replace("⟧", ", false)")
            )
        for statement in variants:
            try:
                result = self.db.sql(statement, self.parameters)
                if self.random.random() < 0.2:
                    result.to_arrow()
                found = list(result)
            except lsmkv.SqlError as error:
                # Whether a failing cast is reached depends on the order in which DuckDB works.
                assert any(w in str(error) for w in ("convert", "cast", "Cast")), self.failure(
                    statement, error
                )
                self.seen["refused"] += 1
                continue
            arrange = list if ordered else Counter
            same = arrange(map(comparable, found)) == arrange(map(comparable, expected))
            assert same, self.failure(statement, f"{found}\nwhere DuckDB gives\n{expected}")
            self.seen["answered" if found else "empty"] += 1

    def failure(self, statement, what):
        text = f"{self.ddl}\n{self.indexes}\n{statement}\n{self.parameters}\n{what}"
        return text.replace("l" * 300, "l...")

    def upsert(self):
        columns = self.key + self.random.sample(self.cells, self.random.choice([0, 2, 4, 4, 4]))
        values = list(map(self.value, columns))
        places = ", ".join("?" * len(columns))
        self.db.sql(f"UPSERT INTO {self.name} ({', '.join(columns)}) VALUES ({places})", values)
        values = list(map(self.as_stored, columns, values))
        key = values[: len(self.key)]
        casts = [f"?::{TYPES[self.types[column]][0]}" for column in columns]
        where = " AND ".join(map("{} = {}".format, self.key, casts))
        values = values[len(key) :]
        if not self.plain.execute(f"SELECT 1 FROM {self.name} WHERE {where}", key).fetchall():
            into = f"{self.name} ({', '.join(columns)})"
            self.plain.execute(f"INSERT INTO {into} VALUES ({', '.join(casts)})", key + values)
        elif values:
            changes = ", ".join(map("{} = {}".format, columns[len(key) :], casts[len(key) :]))
            self.plain.execute(f"UPDATE {self.name} SET {changes} WHERE {where}", values + key)

    def change(self):
        random, self.parameters = self.random, []
        if random.random() < 0.3:
            statement = (
                f"DELETE FROM {self.name} WHERE {self.predicate('')} AND {self.predicate('')}"
            )
        else:
            column = random.choice(self.cells)
            alike = [other for other, kind in self.types.items() if kind == self.types[column]]
            value = random.choice([*alike, None]) or self.parameter(
                self.as_stored(column, self.value(column))
            )
            statement = f"UPDATE {self.name} SET {column} = {value} WHERE {self.condition()}"
        try:
            ((count,),) = self.plain.execute(statement, self.parameters).fetchall()
        except duckdb.Error:
            return
        assert self.db.sql(statement, self.parameters).rowcount == count, self.failure(
            statement, count
        )

    def index(self):
        name, random = f"i{len(self.indexes)}", self.random
        self.indexes[name] = random.sample(list(self.types), random.randint(1, 3))
        self.db.sql(f"CREATE INDEX {name} ON {self.name} ({', '.join(self.indexes[name])})")

    def run(self, rounds=4, queries=15):
        for _ in range(rounds):
            for _ in range(15):
                self.upsert()
            if self.random.random() < 0.5:
                self.index()
            self.change()
            if self.random.random() < 0.3:
                self.db.table(self.name).flush()
            for _ in range(queries):
                self.query()
        self.plain.close()
        return self.seen


if __name__ == "__main__":
    first, seen = int(sys.argv[1]), Counter()
    for seed in range(first, first + int(sys.argv[2])):
        with lsmkv.memory() as database:
            try:
                seen += Comparison(database, seed).run(queries=40)
            except Exception as error:
                error.add_note(f"seed {seed}")
                raise
    print(f"Seeds up to {seed} agree: {dict(seen)}")
