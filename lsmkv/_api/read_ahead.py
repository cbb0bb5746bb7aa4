"""Cuts a scan into batches, for a reader in another thread or process."""

from collections.abc import Iterator
from itertools import islice
from time import perf_counter
from typing import Final, Generic, TypeVar

T = TypeVar("T")

_FIRST_ITEMS: Final = 256  # small, since the reader may want only the first item
_MOST_ITEMS: Final = 2048
_SECONDS: Final = 0.005


class ReadAhead(Generic[T]):
    """Reads an iterator in batches, each of which ends after a number of items or a time.

    The time limit lets rows that are large or rare reach the reader a few at a time. A batch is
    read in pieces of up to `piece` items, and the clock is checked only between pieces, which keeps
    the loop over items in C.
    """

    def __init__(self, items: Iterator[T], piece: int = 64) -> None:
        self.exhausted = False
        self._items = items
        self._largest_piece = piece
        self._piece = 1
        self._wanted = _FIRST_ITEMS
        self._error: Exception | None = None

    def next_batch(self) -> Iterator[list[T]]:
        """Yield the pieces of the next batch.

        An error is held back until the items before it have been taken.
        """
        if self._error is not None:
            raise self._error
        wanted, self._wanted = self._wanted, min(4 * self._wanted, _MOST_ITEMS)
        deadline = perf_counter() + _SECONDS
        while wanted > 0:
            piece: list[T] = []
            started = perf_counter()
            try:
                piece.extend(islice(self._items, self._piece))
                self.exhausted = len(piece) < self._piece
            except Exception as error:
                self._error = error
            now = perf_counter()
            slow = now - started > _SECONDS
            self._piece = (
                max(self._piece // 2, 1) if slow else min(2 * self._piece, self._largest_piece)
            )
            yield piece
            if self.exhausted or self._error is not None or now > deadline:
                return
            wanted -= len(piece)
