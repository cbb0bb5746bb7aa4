"""lsmkv through its public API.

Every option is at its default, apart from the memory that all stores are given.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice
from pathlib import Path
from time import time_ns
from typing import Any, ClassVar

import lsmkv
from bench.peers.base import S3, Item, Memory, PageRequest, Pair, Row, Spec, Store
from bench.peers.records import Records


class Lsmkv(Store):
    mob_options: ClassVar[dict[str, Any]] = {}

    def open(self, memory: Memory) -> None:
        self.db = lsmkv.open(
            self.folder, memstore_size=memory.memstore, block_cache_size=memory.cache
        )
        self.table = self._table("bench")

    def _table(self, name: str) -> lsmkv.Table:
        families = {
            family: options | self.mob_options if options.get("is_mob") else options
            for family, options in self.spec.families.items()
        }
        return self.db.create_table(name, families, splits=self.spec.splits, exist_ok=True)

    def close(self) -> None:
        self.db.close()

    def flush(self) -> None:
        self.table.flush()

    def compact(self) -> None:
        self.table.compact(major=True)

    def put_each(self, items: Sequence[Item]) -> None:
        put = self.table.put
        for key, data in items:
            put(key, data)

    def put_batch(self, items: Sequence[Item]) -> None:
        self.table.put_many(items)

    def load(self, batches: Iterable[Sequence[Item]]) -> None:
        self.table.bulk_load(chain.from_iterable(batches))

    def get_each(self, keys: Sequence[bytes]) -> list[Row]:
        get = self.table.get
        return [get(key) for key in keys]

    def get_columns(self, requests: Sequence[Pair]) -> list[Row]:
        get = self.table.get
        return [get(key, [column]) for key, column in requests]

    def pages(self, requests: Sequence[PageRequest], limit: int) -> list[list[Item]]:
        scan = self.table.scan
        return [list(scan(prefix=prefix, after=after, limit=limit)) for prefix, after in requests]

    def ranges(self, requests: Sequence[tuple[bytes, int]]) -> list[list[Item]]:
        scan = self.table.scan
        return [list(scan(start, limit=limit)) for start, limit in requests]

    def scan(self, chunk: int) -> Iterator[list[Item]]:
        items = self.table.scan()
        while rows := list(islice(items, chunk)):
            yield rows

    def put_objects(self, items: Sequence[Item]) -> None:
        self.put_each(items)

    def select_objects(self, s1: bytes, s2: bytes, s3: bytes) -> list[Item]:
        wanted = lsmkv.col(S3) < s3
        return list(self.table.scan(prefix=s1, after=s1 + s2, columns=["o"], filter=wanted))


class AlwaysMob(Lsmkv):
    mob_options: ClassVar[dict[str, Any]] = {"mob_threshold": 0}


class NeverMob(Lsmkv):
    mob_options: ClassVar[dict[str, Any]] = {"is_mob": False}


class LsmkvRecords(Lsmkv, Records):
    def __init__(self, folder: Path, spec: Spec) -> None:
        super().__init__(folder, spec)
        # Given timestamps rise from a day ago, so that a delete made now covers them all.
        self.times = count(time_ns() // 10**6 - 86_400_000)

    def put_each(self, items: Sequence[Item]) -> None:
        if not self.spec.timestamps:
            return super().put_each(items)
        put = self.table.put
        for (key, data), timestamp in zip(items, self.times):
            put(key, data, timestamp=timestamp)

    def put_batch(self, items: Sequence[Item]) -> None:
        self.table.put_many(items, timestamp=next(self.times) if self.spec.timestamps else None)

    def delete_each(self, keys: Sequence[bytes]) -> None:
        delete = self.table.delete
        for key in keys:
            delete(key)

    def increment_each(self, keys: Sequence[bytes]) -> list[int]:
        increment, counter = self.table.increment, self.spec.counter
        return [increment(key, counter) for key in keys]

    def get_two(self, keys: Sequence[bytes], columns: Pair) -> list[Row]:
        get, wanted = self.table.get, list(columns)
        return [get(key, wanted) for key in keys]

    def get_batch(self, keys: Sequence[bytes]) -> list[Row]:
        return self.table.get_many(keys)

    def ranges_back(self, requests: Sequence[tuple[bytes, int]]) -> list[list[Item]]:
        scan = self.table.scan
        return [list(scan(start, limit=limit, reverse=True)) for start, limit in requests]

    def scan_two(self, chunk: int, columns: Pair) -> Iterator[list[Item]]:
        items = self.table.scan(columns=list(columns))
        while rows := list(islice(items, chunk)):
            yield rows

    def select(self, equal: Pair, below: Pair) -> list[Item]:
        wanted = (lsmkv.col(equal[0]) == equal[1]) & (lsmkv.col(below[0]) < below[1])
        return list(self.table.scan(filter=wanted))

    def count(self) -> int:
        return self.table.count()
