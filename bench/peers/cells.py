"""The cells layout: lsmkv's own job, done on a key-value store.

    key = | row: fixed width | column | 2^63 - 1 - timestamp: 8 bytes |

A column's newest version sorts first. Nothing removes the older ones, so a reader that has
stepped over a few of them seeks to the next column, as HBase does.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from time import time_ns

from bench.peers.base import END, Item, KeyValue, Memory, PageRequest, Pair, Row, Store

STEPS_BEFORE_SEEK = 4


class Cells(Store):
    def __init__(self, engine: KeyValue) -> None:
        super().__init__(engine.folder, engine.spec)
        self.engine = engine

    def open(self, memory: Memory) -> None:
        self.engine.open(memory)

    def close(self) -> None:
        self.engine.close()

    def flush(self) -> None:
        self.engine.flush()

    def compact(self) -> None:
        self.engine.compact()

    def for_thread(self) -> Store:
        engine = self.engine.for_thread()
        assert isinstance(engine, KeyValue)
        return Cells(engine)

    def put_each(self, items: Sequence[Item]) -> None:
        write = self.engine.write
        for row, data in items:
            stamp = (2**63 - 1 - time_ns()).to_bytes(8)
            write([(row + column + stamp, value) for column, value in data.items()])

    def put_batch(self, items: Sequence[Item]) -> None:
        stamp = (2**63 - 1 - time_ns()).to_bytes(8)
        self.engine.write(
            [(row + column + stamp, value) for row, data in items for column, value in data.items()]
        )

    def get_each(self, keys: Sequence[bytes]) -> list[Row]:
        within, width, rows = self.engine.within, self.spec.key_size, []
        for row in keys:
            data: Row = {}
            start, steps = row, 0
            while start:
                cells, start = within(row, start), b""
                for key, value in cells:
                    if (column := key[width:-8]) not in data:
                        data[column], steps = value, 0
                    elif (steps := steps + 1) == STEPS_BEFORE_SEEK:
                        start = key[:-8] + END
                        break
            rows.append(data)
        return rows

    def get_columns(self, requests: Sequence[Pair]) -> list[Row]:
        within = self.engine.within
        return [{column: next(within(row, row + column))[1]} for row, column in requests]

    def _rows(self, start: bytes, prefix: bytes = b"") -> Iterator[Item]:
        width, row, steps = self.spec.key_size, b"", 0
        data: Row = {}
        cells: Iterator[Pair] | None = self.engine.items(start)
        while cells is not None:
            current, cells = cells, None
            for key, value in current:
                if key[:width] != row:
                    if data:
                        yield row, data
                    if not key.startswith(prefix):
                        return
                    row, data = key[:width], {}
                if (column := key[width:-8]) not in data:
                    data[column], steps = value, 0
                elif (steps := steps + 1) == STEPS_BEFORE_SEEK:
                    cells = self.engine.items(key[:-8] + END)
                    break
        if data:
            yield row, data

    def pages(self, requests: Sequence[PageRequest], limit: int) -> list[list[Item]]:
        return [
            list(islice(self._rows(after + END if after else prefix, prefix), limit))
            for prefix, after in requests
        ]

    def ranges(self, requests: Sequence[tuple[bytes, int]]) -> list[list[Item]]:
        return [list(islice(self._rows(start), limit)) for start, limit in requests]

    def scan(self, chunk: int) -> Iterator[list[Item]]:
        items = self._rows(b"")
        while rows := list(islice(items, chunk)):
            yield rows
