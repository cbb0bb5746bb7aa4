"""LevelDB through plyvel, with Bloom filters and Snappy.

By default it verifies no checksum on a read, and maps its files into memory. Both are left so.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import plyvel  # type: ignore[import-untyped]

from bench.peers.base import END, Item, KeyValue, Memory, PageRequest, Pair, Row, decode, encode


class LevelDB(KeyValue):
    def open(self, memory: Memory) -> None:
        self.db = plyvel.DB(
            str(self.folder),
            create_if_missing=True,
            compression="snappy",
            bloom_filter_bits=10,
            lru_cache_size=memory.cache,
            write_buffer_size=memory.memstore // 2,  # one fills while one is flushed
        )

    def close(self) -> None:
        self.db.close()

    def flush(self) -> None:
        # LevelDB has no flush. Compacting a range that holds no key does just that.
        self.db.compact_range(start=END, stop=END)

    def compact(self) -> None:
        self.db.compact_range(start=b"\0", stop=END)

    def put_each(self, items: Sequence[Item]) -> None:
        put = self.db.put
        for key, data in items:
            put(key, encode(data))

    def put_batch(self, items: Sequence[Item]) -> None:
        with self.db.write_batch() as batch:
            put = batch.put
            for key, data in items:
                put(key, encode(data))

    def get_each(self, keys: Sequence[bytes]) -> list[Row]:
        get = self.db.get
        return [decode(get(key)) for key in keys]

    def pages(self, requests: Sequence[PageRequest], limit: int) -> list[list[Item]]:
        iterator = self.db.iterator
        return [
            [
                (key, decode(value))
                for key, value in islice(
                    iterator(start=after + b"\0" if after else prefix, stop=prefix + END), limit
                )
            ]
            for prefix, after in requests
        ]

    def write(self, pairs: Iterable[Pair]) -> None:
        with self.db.write_batch() as batch:
            put = batch.put
            for key, value in pairs:
                put(key, value)

    def items(self, start: bytes) -> Iterator[Pair]:
        pairs: Iterator[Pair] = self.db.iterator(start=start)
        return pairs

    def within(self, prefix: bytes, start: bytes) -> Iterator[Pair]:
        pairs: Iterator[Pair] = self.db.iterator(start=start, stop=prefix + END)
        return pairs
