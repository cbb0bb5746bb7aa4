"""RocksDB through rocksdict, in raw mode, with Bloom filters, Snappy, blob files and a row cache.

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
from bench.peers.records import Records


class RocksDB(KeyValue):
    row_cache_share = 0.25  # of the cache, which is enough for every row that a warm round gets

    def prefix_size(self) -> int | None:
        """The one length of prefix that `within` takes and that has a Bloom filter."""
        return self.spec.prefix_size

    def open(self, memory: Memory) -> None:
        row_cache = int(memory.cache * self.row_cache_share)
        table = rocksdict.BlockBasedOptions()
        table.set_block_cache(rocksdict.Cache(memory.cache - row_cache))
        table.set_bloom_filter(10, False)
        # Indexes and filters stay in memory beside the cache: RocksDB's default and its fastest
        # way, though lsmkv has to fit its own into the cache.

        options = rocksdict.Options(raw_mode=True)
        options.create_if_missing(True)
        options.set_block_based_table_factory(table)
        if row_cache:
            options.set_row_cache(rocksdict.Cache(row_cache))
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
    row_cache_share = 0  # Only gets use a row cache, and this layout makes none.

    def prefix_size(self) -> int:
        """Reading a row is a prefix scan here, so the Bloom filters hold row keys."""
        return self.spec.key_size


class RocksDBRecords(RocksDB, Records):
    def _as_bytes(self, items: Sequence[Any]) -> Sequence[Item]:
        if not self.spec.text:
            return items
        return [
            (key.encode(), {column.encode(): value.encode() for column, value in data.items()})
            for key, data in items
        ]

    def put_each(self, items: Sequence[Item]) -> None:
        super().put_each(self._as_bytes(items))

    def put_batch(self, items: Sequence[Item]) -> None:
        super().put_batch(self._as_bytes(items))

    def update_each(self, items: Sequence[Item]) -> None:
        db = self.db
        for key, data in self._as_bytes(items):
            row = decode(db[key])
            row.update(data)
            db[key] = encode(row)

    def delete_each(self, keys: Sequence[bytes]) -> None:
        db = self.db
        for key in keys:
            del db[key]

    def increment_each(self, keys: Sequence[bytes]) -> list[int]:
        db, counter, totals = self.db, self.spec.counter, []
        for key in keys:
            row = decode(db[key])
            total = int.from_bytes(row.get(counter, b"")) + 1
            row[counter] = total.to_bytes(8)
            db[key] = encode(row)
            totals.append(total)
        return totals

    def get_two(self, keys: Sequence[bytes], columns: Pair) -> list[Row]:
        db, (a, b) = self.db, columns
        return [{a: (row := decode(db[key]))[a], b: row[b]} for key in keys]

    def get_batch(self, keys: Sequence[bytes]) -> list[Row]:
        return list(map(decode, self.db[keys]))

    def ranges_back(self, requests: Sequence[tuple[bytes, int]]) -> list[list[Item]]:
        items = self.db.items
        return [
            [(key, decode(value)) for key, value in islice(items(True, start), limit)]
            for start, limit in requests
        ]

    def scan_two(self, chunk: int, columns: Pair) -> Iterator[list[Item]]:
        pairs, (a, b) = self.items(b""), columns
        while rows := [
            (key, {a: (row := decode(value))[a], b: row[b]}) for key, value in islice(pairs, chunk)
        ]:
            yield rows

    def select(self, equal: Pair, below: Pair) -> list[Item]:
        (a, wanted), (b, bound) = equal, below
        return [
            (key, row)
            for key, value in self.items(b"")
            # A packed row that lacks the wanted bytes need not be decoded.
            if wanted in value and (row := decode(value))[a] == wanted and row.get(b, bound) < bound
        ]

    def count(self) -> int:
        return sum(1 for _ in self.db.keys(read_opt=self.any_prefix))
