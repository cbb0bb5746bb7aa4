"""Designs that keep their objects in S3. All use one client library, with 8 requests at a time."""

import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote, unquote_to_bytes

import lsmkv
from bench.peers.base import END, S3, CannotRun, Item, Memory, Pair, Row, Store
from bench.peers.ours import Lsmkv
from tests.cold.seaweed import BUCKET, Seaweed

_REQUESTS = 8
_running: list[Seaweed] = []


@contextmanager
def server(folder: Path) -> Iterator[None]:
    try:
        seaweed = Seaweed(folder)
    except FileNotFoundError as error:
        raise CannotRun(str(error)) from error
    with seaweed:
        _running.append(seaweed)
        try:
            yield
        finally:
            _running.clear()
    shutil.rmtree(folder)


def _server() -> Seaweed:
    if not _running:
        raise CannotRun("the peers that use S3 run only in the objectstore suite")
    return _running[0]


class ColdLsmkv(Lsmkv):
    """A round of writes ends with `move_cold`, and every read is served by the store."""

    remote = True

    def open(self, memory: Memory) -> None:
        _server()
        cold = {"is_mob": True, "mob_threshold": 0, "cold_storage": f"s3://{BUCKET}/cold"}
        families = {name: {} if name == "a" else cold for name in self.spec.families}
        self.spec = replace(self.spec, families=families)
        self.db = lsmkv.open(self.folder, memstore_size=memory.memstore, block_cache_size=4096)
        self.table = self._table("bench")

    def flush(self) -> None:
        self.table.flush()
        self.table.move_cold()


class _Bucket(Store):
    """One object for each face or object."""

    remote = True

    def open(self, memory: Memory) -> None:
        self.client = _server().client
        self.prefix = f"{BUCKET}/{self.folder.name}"
        self.pool = ThreadPoolExecutor(_REQUESTS)

    def close(self) -> None:
        self.pool.shutdown()

    def flush(self) -> None:
        """A PUT that has returned is the server's to keep."""

    def compact(self) -> None:
        """Nothing is overwritten."""

    def path(self, *parts: bytes) -> str:
        return f"{self.prefix}/{'+'.join(map(quote, parts))}"

    def upload(self, objects: dict[str, bytes]) -> None:
        list(self.pool.map(self.client.pipe_file, objects, objects.values()))

    def download(self, paths: Sequence[str]) -> Iterator[bytes]:
        # Without this option the client sends a HEAD before each GET.
        return self.pool.map(lambda path: self.client.cat_file(path, max_concurrency=1), paths)

    def put_batch(self, items: Sequence[Item]) -> None:
        self.put_each(items)

    def get_columns(self, requests: Sequence[Pair]) -> list[Row]:
        """The name follows from the request, so neither design looks anything up."""
        get = self.client.cat_file
        return [{c: get(self.path(key, c), max_concurrency=1)} for key, c in requests]

    def _no_scans(self, *_: object, **__: object) -> NoReturn:
        raise CannotRun("an object store runs only the objects and faces workloads")

    pages = ranges = scan = _no_scans


class ObjectsAlone(_Bucket):
    """List, then n GETs. An attribute is part of the name, so a listing is enough to filter."""

    def put_each(self, items: Sequence[Item]) -> None:
        for key, data in items:
            self.upload({self.path(key, column): value for column, value in data.items()})

    def put_objects(self, items: Sequence[Item]) -> None:
        for key, data in items:
            self.upload({self.path(key, c, data[S3]): v for c, v in data.items() if c != S3})

    def _list(self, start: bytes) -> list[list[bytes]]:
        paths = sorted(self.client.find(self.prefix, prefix=quote(start)))
        return [list(map(unquote_to_bytes, p.rpartition("/")[2].split("+"))) for p in paths]

    def get_each(self, keys: Sequence[bytes]) -> list[Row]:
        rows = []
        for key in keys:
            columns = [column for _, column in self._list(key)]
            rows.append(dict(zip(columns, self.download([self.path(key, c) for c in columns]))))
        return rows

    def select_objects(self, s1: bytes, s2: bytes, s3: bytes) -> list[Item]:
        found = [parts for parts in self._list(s1) if parts[0] > s1 + s2 and parts[2] < s3]
        values = self.download([self.path(*parts) for parts in found])
        return [(key, {column: value}) for (key, column, _), value in zip(found, values)]


class SQLiteAndObjects(_Bucket):
    """A query, then n GETs. The object goes first, so no row ever names one that is missing."""

    def open(self, memory: Memory) -> None:
        super().open(memory)
        self.sql = sqlite3.connect(self.folder / "attributes.db")
        self.sql.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS objects (key, name, s3, PRIMARY KEY (key, name))"
            " WITHOUT ROWID"
        )

    def close(self) -> None:
        super().close()
        self.sql.close()

    def flush(self) -> None:
        self.sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def put_each(self, items: Sequence[Item]) -> None:
        for key, data in items:
            names = [column for column in data if column != S3]
            self.upload({self.path(key, name): data[name] for name in names})
            with self.sql:
                self.sql.executemany(
                    "REPLACE INTO objects VALUES (?, ?, ?)",
                    [(key, name, data.get(S3)) for name in names],
                )

    put_objects = put_each

    def _fetch(self, where: str, *arguments: bytes) -> list[tuple[Pair, bytes]]:
        query = f"SELECT key, name FROM objects WHERE {where} ORDER BY key, name"
        found = self.sql.execute(query, arguments).fetchall()
        return list(zip(found, self.download([self.path(*pair) for pair in found])))

    def get_each(self, keys: Sequence[bytes]) -> list[Row]:
        return [{name: value for (_, name), value in self._fetch("key = ?", key)} for key in keys]

    def select_objects(self, s1: bytes, s2: bytes, s3: bytes) -> list[Item]:
        found = self._fetch("key > ? AND key < ? AND s3 < ?", s1 + s2, s1 + END, s3)
        return [(key, {name: value}) for (key, name), value in found]
