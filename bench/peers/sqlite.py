"""SQLite in WAL mode with `synchronous = NORMAL`, alone or with one file for each object.

As its docs advise, small rows go in a WITHOUT ROWID table, and large ones in an ordinary table
with 16 KiB pages. Locking is normal, since lsmkv too admits readers from other processes.
The log may grow as large as lsmkv's write buffer before it is checkpointed.
"""

import os
import sqlite3
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import groupby, islice
from operator import itemgetter
from typing import Self

from bench.peers.base import (
    END,
    Item,
    KeyValue,
    Memory,
    PageRequest,
    Pair,
    Row,
    Store,
    decode,
    encode,
)

PUT = "INSERT OR REPLACE INTO t VALUES (?, ?)"
GET = "SELECT value FROM t WHERE key = ?"
PAGE = "SELECT key, value FROM t WHERE key > ? AND key < ? ORDER BY key LIMIT ?"
FROM = "SELECT key, value FROM t WHERE key >= ? ORDER BY key"
BETWEEN = "SELECT key, value FROM t WHERE key >= ? AND key < ? ORDER BY key"


class Connected(Store):
    """The connection and its upkeep."""

    @abstractmethod
    def schema(self) -> str: ...

    def open(self, memory: Memory) -> None:
        self.memory = memory
        self.db = sqlite3.connect(self.folder / "db", isolation_level=None, check_same_thread=False)
        page_size = 16384 if self.spec.value_size else 4096
        self.db.executescript(f"""
            PRAGMA page_size = {page_size};
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            PRAGMA wal_autocheckpoint = {memory.memstore // page_size};
            PRAGMA cache_size = -{memory.cache // 1024};
            CREATE TABLE IF NOT EXISTS t {self.schema()};
        """)
        self.execute = self.db.cursor().execute  # quicker than a new cursor for each statement
        self.others: list[Self] = []

    def for_thread(self) -> Self:
        other = copy(self)
        other.open(self.memory)
        self.others.append(other)
        return other

    def close(self) -> None:
        for other in self.others:
            other.close()
        self.db.close()

    def flush(self) -> None:
        # The log keeps its length, since overwriting a file is quicker than growing one.
        self.execute("PRAGMA wal_checkpoint(RESTART)").fetchall()

    def compact(self) -> None:
        self.execute("VACUUM")
        self.flush()


class SQLite(Connected, KeyValue):
    def schema(self) -> str:
        return "(key BLOB PRIMARY KEY, value BLOB)" + (
            "" if self.spec.value_size else " WITHOUT ROWID"
        )

    def put_each(self, items: Sequence[Item]) -> None:
        execute = self.execute
        for key, data in items:
            execute(PUT, (key, encode(data)))

    def put_batch(self, items: Sequence[Item]) -> None:
        self.write([(key, encode(data)) for key, data in items])

    def get_each(self, keys: Sequence[bytes]) -> list[Row]:
        execute = self.execute
        return [decode(execute(GET, (key,)).fetchone()[0]) for key in keys]

    def pages(self, requests: Sequence[PageRequest], limit: int) -> list[list[Item]]:
        execute = self.execute
        return [
            [
                (key, decode(value))
                for key, value in execute(PAGE, (after or prefix, prefix + END, limit))
            ]
            for prefix, after in requests
        ]

    def write(self, pairs: Iterable[Pair]) -> None:
        self.execute("BEGIN").executemany(PUT, pairs).execute("COMMIT")

    def items(self, start: bytes) -> Iterator[Pair]:
        return self.db.execute(FROM, (start,))

    def within(self, prefix: bytes, start: bytes) -> Iterator[Pair]:
        return self.db.execute(BETWEEN, (start, prefix + END))


class SQLiteAndFiles(Connected):
    """A table of cells, in which a value of 1,000 bytes or more is the name of its file."""

    def schema(self) -> str:
        return "(key BLOB, name BLOB, value, PRIMARY KEY (key, name)) WITHOUT ROWID"

    def flush(self) -> None:
        os.sync()  # far cheaper than an fsync for each file
        super().flush()

    def put_each(self, items: Sequence[Item]) -> None:
        for item in items:
            self.put_batch((item,))

    def put_batch(self, items: Sequence[Item]) -> None:
        execute = self.execute
        replaced: list[tuple[bytes | str]] = []
        execute("BEGIN")
        for key, data in items:
            for name, value in data.items():
                replaced += execute("SELECT value FROM t WHERE key = ? AND name = ?", (key, name))
                execute("INSERT OR REPLACE INTO t VALUES (?, ?, ?)", (key, name, self._save(value)))
        execute("COMMIT")
        for (old,) in replaced:
            if isinstance(old, str):
                os.unlink(f"{self.folder}/{old}")

    def _save(self, value: bytes) -> bytes | str:
        if len(value) < 1000:
            return value
        name = os.urandom(8).hex()
        with open(f"{self.folder}/{name}", "wb", buffering=0) as file:
            file.write(value)
        return name

    def _load(self, value: bytes | str) -> bytes:
        if isinstance(value, bytes):
            return value
        with open(f"{self.folder}/{value}", "rb", buffering=0) as file:
            return file.readall()

    def _rows(self, where: str, *arguments: bytes) -> Iterator[Item]:
        cells = self.db.execute(f"SELECT * FROM t WHERE {where} ORDER BY key, name", arguments)
        for key, row in groupby(cells, itemgetter(0)):
            yield key, {name: self._load(value) for _, name, value in row}

    def get_each(self, keys: Sequence[bytes]) -> list[Row]:
        return [next(self._rows("key = ?", key))[1] for key in keys]

    def get_columns(self, requests: Sequence[Pair]) -> list[Row]:
        return [next(self._rows("key = ? AND name = ?", *request))[1] for request in requests]

    def pages(self, requests: Sequence[PageRequest], limit: int) -> list[list[Item]]:
        return [
            list(islice(self._rows("key > ? AND key < ?", after or prefix, prefix + END), limit))
            for prefix, after in requests
        ]

    def ranges(self, requests: Sequence[tuple[bytes, int]]) -> list[list[Item]]:
        return [list(islice(self._rows("key >= ?", start), limit)) for start, limit in requests]

    def scan(self, chunk: int) -> Iterator[list[Item]]:
        items = self._rows("key >= ?", b"")
        while rows := list(islice(items, chunk)):
            yield rows
