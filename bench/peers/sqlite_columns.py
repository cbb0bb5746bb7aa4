"""SQLite with a real column for each of the table's.

A programmer who knows the columns unpacks each tuple into a dict literal, which is quicker than
`dict(zip(...))`. To give SQLite that code for every table, `Query` writes it out and compiles it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from operator import itemgetter
from typing import Any

from bench.peers.base import END, Item, Memory, PageRequest, Pair, Row, Spec
from bench.peers.records import Records
from bench.peers.sqlite import Connected

READERS = """
def items(tuples):
    found = []
    for key, {values} in tuples:
        {build}
        found.append((key, row))
    return found

def get_each(execute, keys):
    found = []
    for key in keys:
        {values}, = execute({get!r}, (key,)).fetchone()
        {build}
        found.append(row)
    return found
"""


def quoted(column: bytes | str) -> str:
    return f'"{column if isinstance(column, str) else column.decode()}"'


class Query:
    """Reads some columns, and leaves out of each dict those that are NULL."""

    def __init__(self, spec: Spec, columns: Sequence[bytes]) -> None:
        values = {column: f"v{number}" for number, column in enumerate(columns)}
        always = [column for column in columns if column not in (*spec.optional, spec.counter)]
        lines = ["row = {" + ", ".join(f"{c!r}: {values[c]}" for c in always) + "}"]
        for column, value in values.items():
            if column not in always:
                as_bytes = f"{value}.to_bytes(8)" if column == spec.counter else value
                lines.append(f"if {value} is not None: row[{column!r}] = {as_bytes}")
        names = ", ".join(map(quoted, columns))
        source = READERS.format(
            values=", ".join(values.values()),
            build="\n        ".join(lines),
            get=f"SELECT {names} FROM t WHERE key = ?",
        )
        functions: dict[str, Any] = {}
        exec(source, functions)
        self.select = f"SELECT key, {names} FROM t"
        self.items: Callable[[Iterable[Any]], list[Item]] = functions["items"]
        self.get_each: Callable[[Any, Sequence[bytes]], list[Row]] = functions["get_each"]


class SQLiteColumns(Connected, Records):
    counted = False  # Until the first increment, reads need not ask for the counter.

    def schema(self) -> str:
        names = ", ".join(map(quoted, filter(None, (*self.spec.columns, self.spec.counter))))
        return f"(key BLOB PRIMARY KEY, {names})" + " WITHOUT ROWID" * (not self.spec.value_size)

    def open(self, memory: Memory) -> None:
        super().open(memory)
        self.db.text_factory = bytes
        self.query = cache(lambda columns: Query(self.spec, columns))
        names = ", ".join(map(quoted, self.spec.columns))
        marks = ", ?" * len(self.spec.columns)
        self.insert = f"INSERT OR REPLACE INTO t (key, {names}) VALUES (?{marks})"

    @property
    def whole(self) -> Query:
        return self.query(self.spec.columns + (self.spec.counter,) * self.counted)

    def _tuples(self, items: Sequence[Any]) -> list[tuple[Any, ...]]:
        names = [column.decode() if self.spec.text else column for column in self.spec.columns]
        if self.spec.text:
            return [(key.encode(), *map(data.get, names)) for key, data in items]
        if self.spec.optional:
            return [(key, *map(data.get, names)) for key, data in items]
        values = itemgetter(*names)
        return [(key, *values(data)) for key, data in items]

    def put_each(self, items: Sequence[Item]) -> None:
        execute, insert = self.execute, self.insert
        for values in self._tuples(items):
            execute(insert, values)

    def put_batch(self, items: Sequence[Item]) -> None:
        self.execute("BEGIN").executemany(self.insert, self._tuples(items)).execute("COMMIT")

    def update_each(self, items: Sequence[Any]) -> None:
        """Every item changes the same one column."""
        (column,) = items[0][1]
        execute, update = self.execute, f"UPDATE t SET {quoted(column)} = ? WHERE key = ?"
        text = self.spec.text
        for key, data in items:
            execute(update, (data[column], key.encode() if text else key))

    def delete_each(self, keys: Sequence[bytes]) -> None:
        execute = self.execute
        for key in keys:
            execute("DELETE FROM t WHERE key = ?", (key,))

    def increment_each(self, keys: Sequence[bytes]) -> list[int]:
        self.counted = True
        execute, name = self.execute, quoted(self.spec.counter)
        update = f"UPDATE t SET {name} = coalesce({name}, 0) + 1 WHERE key = ? RETURNING {name}"
        return [execute(update, (key,)).fetchall()[0][0] for key in keys]

    def get_each(self, keys: Sequence[bytes]) -> list[Row]:
        return self.whole.get_each(self.execute, keys)

    def get_two(self, keys: Sequence[bytes], columns: tuple[bytes, bytes]) -> list[Row]:
        return self.query(columns).get_each(self.execute, keys)

    def get_columns(self, requests: Sequence[Pair]) -> list[Row]:
        return [self.query((column,)).get_each(self.execute, (key,))[0] for key, column in requests]

    def get_batch(self, keys: Sequence[bytes]) -> list[Row]:
        (items,) = self._where(f"key IN ({','.join('?' * len(keys))})", [keys])
        return list(map(dict(items).__getitem__, keys))

    def _where(self, clause: str, requests: Iterable[Sequence[Any]]) -> list[list[Item]]:
        execute, query = self.execute, self.whole
        statement, items = f"{query.select} WHERE {clause}", query.items
        return [items(execute(statement, request)) for request in requests]

    def pages(self, requests: Sequence[PageRequest], limit: int) -> list[list[Item]]:
        bounds = [(after or prefix, prefix + END, limit) for prefix, after in requests]
        return self._where("key > ? AND key < ? ORDER BY key LIMIT ?", bounds)

    def ranges(self, requests: Sequence[tuple[bytes, int]]) -> list[list[Item]]:
        return self._where("key >= ? ORDER BY key LIMIT ?", requests)

    def ranges_back(self, requests: Sequence[tuple[bytes, int]]) -> list[list[Item]]:
        return self._where("key <= ? ORDER BY key DESC LIMIT ?", requests)

    def _scan(self, query: Query, chunk: int) -> Iterator[list[Item]]:
        cursor = self.db.execute(f"{query.select} ORDER BY key")
        while rows := query.items(cursor.fetchmany(chunk)):
            yield rows

    def scan(self, chunk: int) -> Iterator[list[Item]]:
        return self._scan(self.whole, chunk)

    def scan_two(self, chunk: int, columns: tuple[bytes, bytes]) -> Iterator[list[Item]]:
        return self._scan(self.query(columns), chunk)

    def select(self, equal: Pair, below: Pair) -> list[Item]:
        values = [value.decode() if self.spec.text else value for _, value in (equal, below)]
        clause = f"{quoted(equal[0])} = ? AND {quoted(below[0])} < ? ORDER BY key"
        return self._where(clause, [values])[0]

    def count(self) -> int:
        return int(self.execute("SELECT count(*) FROM t").fetchone()[0])
