"""Writes that are collected first and applied together."""

import threading
from collections.abc import Callable
from typing import Self

from lsmkv import _arguments as arguments
from lsmkv._arguments import Columns, Data
from lsmkv._errors import ClosedError, LimitError
from lsmkv._model import MAX_BATCH, Binary, Mutation


def size_of(mutation: Mutation) -> int:
    cells = mutation.cells
    return len(mutation.row) + sum(map(len, cells)) + sum(map(len, cells.values()))


class Batch:
    """Puts and deletes, applied in order when the `with` block ends and not at all if it raises."""

    def __init__(self, apply: Callable[[list[Mutation]], object]) -> None:
        self._apply = apply
        self._mutations: list[Mutation] | None = None
        self._size = 0
        self._lock = threading.Lock()

    def put(
        self, row: Binary, data: Data, *, timestamp: int | None = None, ttl: float | None = None
    ) -> None:
        """As `Table.put`."""
        self._add([arguments.put_mutation(row, data, timestamp, ttl)])

    def delete(
        self, row: Binary, columns: Columns | None = None, *, timestamp: int | None = None
    ) -> None:
        """As `Table.delete`."""
        self._add(arguments.delete_mutations(row, columns, timestamp))

    def delete_version(self, row: Binary, column: Binary, timestamp: int | None = None) -> None:
        """As `Table.delete_version`."""
        self._add([arguments.delete_version_mutation(row, column, timestamp)])

    def _add(self, mutations: list[Mutation]) -> None:
        with self._lock:
            # Outside the block nothing would ever apply the write.
            if self._mutations is None:
                raise ClosedError("a batch takes writes only inside `with table.batch() as batch:`")
            size = self._size + sum(map(size_of, mutations))
            if size > MAX_BATCH:
                raise LimitError(
                    f"the batch would hold {size:,} bytes, over the limit of {MAX_BATCH:,}; "
                    "put_many() takes any amount"
                )
            self._size = size
            self._mutations += mutations

    def __enter__(self) -> Self:
        with self._lock:
            if self._mutations is not None:
                raise ValueError("this batch is already open")
            self._mutations, self._size = [], 0
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        with self._lock:
            mutations, self._mutations = self._mutations, None
        if error_type is None and mutations:
            self._apply(mutations)
