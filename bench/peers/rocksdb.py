"""RocksDB through rocksdict, in raw mode, with Bloom filters, Snappy and blob files.

rocksdict has no setting for RocksDB's blob cache, so every read of a large value comes from the
operating system's cache and is checksummed again. Subscripts are its fastest calls.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import rocksdict

from bench.peers.base import (
    MIB,
    MOB_THRESHOLD,
    Item,
    KeyValue,
    Memory,
    PageRequest,
    Pair,
    Row,
    decode,
    encode,
)


class RocksDB(KeyValue):
    def prefix_size(self) -> int | None:
        """The one length of prefix that `within` takes and that has a Bloom filter."""
        return self.spec.prefix_size

    def open(self, memory: Memory) -> None:
        table = rocksdict.BlockBasedOptions()
        table.set_block_cache(rocksdict.Cache(memory.cache))
        table.set_bloom_filter(10, False)
        # Indexes and filters stay in memory beside the cache: RocksDB's default and its fastest
        # way, though lsmkv has to fit its own into the cache.

        options = rocksdict.Options(raw_mode=True)
        options.create_if_missing(True)
        options.set_block_based_table_factory(table)
        options.set_compression_type(rocksdict.DBCompressionType.snappy())
        options.set_write_buffer_size(memory.memstore // 2)  # one fills while one is flushed
        options.set_level_compaction_dynamic_level_bytes(True)
        options.set_bytes_per_sync(MIB)
        if self.spec.value_size:
            options.set_enable_blob_files(True)
            options.set_min_blob_size(MOB_THRESHOLD)
            options.set_enable_blob_gc(True)
        if size := self.prefix_size():
            options.set_prefix_extractor(rocksdict.SliceTransform.create_fixed_prefix(size))
        self.db: Any = rocksdict.Rdict(str(self.folder), options)

        self.same_prefix = rocksdict.ReadOptions()
        self.same_prefix.set_prefix_same_as_start(True)
        self.any_prefix = rocksdict.ReadOptions()
        self.any_prefix.set_total_order_seek(True)
        self.iterate: Callable[..., Iterator[Any]] = (
            self._lazy_items if self.spec.value_size >= MOB_THRESHOLD else self.db.items
        )

    def _lazy_items(self, backwards: bool, start: bytes, options: Any) -> Iterator[Pair]:
        """`Rdict.items` is quicker for small rows, but reads one value ahead: a whole blob."""
        cursor = self.db.iter(options)
        cursor.seek(start)
        while cursor.valid():
            yield cursor.key(), cursor.value()
            cursor.next()

    def close(self) -> None:
        self.db.close()

    def flush(self) -> None:
        self.db.flush()

    def compact(self) -> None:
        options = rocksdict.CompactOptions()
        options.set_bottommost_level_compaction(
            rocksdict.BottommostLevelCompaction.force_optimized()
        )
        self.db.compact_range(None, None, options)

    def put_each(self, items: Sequence[Item]) -> None:
        db = self.db
        for key, data in items:
            db[key] = encode(data)

    def put_batch(self, items: Sequence[Item]) -> None:
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key, data in items:
            batch[key] = encode(data)
        self.db.write(batch)

    def get_each(self, keys: Sequence[bytes]) -> list[Row]:
        db = self.db
        return [decode(db[key]) for key in keys]

    def pages(self, requests: Sequence[PageRequest], limit: int) -> list[list[Item]]:
        items, options = self.iterate, self.same_prefix
        return [
            [
                (key, decode(value))
                for key, value in islice(
                    items(False, after + b"\0" if after else prefix, options), limit
                )
            ]
            for prefix, after in requests
        ]

    def write(self, pairs: Iterable[Pair]) -> None:
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key, value in pairs:
            batch[key] = value
        self.db.write(batch)

    def items(self, start: bytes) -> Iterator[Pair]:
        return self.iterate(False, start, self.any_prefix)

    def within(self, prefix: bytes, start: bytes) -> Iterator[Pair]:
        return self.iterate(False, start, self.same_prefix)


class RocksDBForCells(RocksDB):
    def prefix_size(self) -> int:
        """Reading a row is a prefix scan here, so the Bloom filters hold row keys."""
        return self.spec.key_size
