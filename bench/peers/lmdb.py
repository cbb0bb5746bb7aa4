"""LMDB, with a transaction for each request and values decoded straight from its memory map.

It has no cache of its own to limit, so its "small cache" figures are warm ones. It neither
compresses nor checksums.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import lmdb

from bench.peers.base import Item, KeyValue, Memory, PageRequest, Pair, Row, decode, encode


class LMDB(KeyValue):
    def open(self, memory: Memory) -> None:
        self.env: Any = lmdb.open(str(self.folder), map_size=1 << 37, sync=False, max_spare_txns=4)

    def close(self) -> None:
        self.env.close()

    def flush(self) -> None:
        self.env.sync(True)

    def compact(self) -> None:
        """LMDB reuses free pages, and cannot shrink in place."""

    def put_each(self, items: Sequence[Item]) -> None:
        begin = self.env.begin
        for key, data in items:
            with begin(write=True) as transaction:
                transaction.put(key, encode(data))

    def put_batch(self, items: Sequence[Item]) -> None:
        self.write([(key, encode(data)) for key, data in items])

    def get_each(self, keys: Sequence[bytes]) -> list[Row]:
        begin, rows = self.env.begin, []
        for key in keys:
            with begin(buffers=True) as transaction:
                rows.append(decode(transaction.get(key)))
        return rows

    def pages(self, requests: Sequence[PageRequest], limit: int) -> list[list[Item]]:
        begin, pages = self.env.begin, []
        for prefix, after in requests:
            page = []
            with begin(buffers=True) as transaction:
                cursor = transaction.cursor()
                if cursor.set_range(after + b"\0" if after else prefix):
                    for view, value in islice(cursor, limit):
                        if not (key := view.tobytes()).startswith(prefix):
                            break
                        page.append((key, decode(value)))
            pages.append(page)
        return pages

    def write(self, pairs: Iterable[Pair]) -> None:
        with self.env.begin(write=True) as transaction:
            transaction.cursor().putmulti(pairs)

    def items(self, start: bytes) -> Iterator[Pair]:
        cursor = self.env.begin().cursor()  # the transaction ends when the cursor is dropped
        return iter(cursor if cursor.set_range(start) else ())

    def within(self, prefix: bytes, start: bytes) -> Iterator[Pair]:
        for pair in self.items(start):
            if not pair[0].startswith(prefix):
                return
            yield pair
