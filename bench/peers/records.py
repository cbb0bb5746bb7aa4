"""Tables whose columns are known in advance, and all that their users do with them.

SQLite has a real column for each, and RocksDB packs a row into one value. Neither keeps versions,
timestamps or expiry times, whatever the table's options ask of lsmkv.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

from bench.peers.base import Item, Row, Store


class Records(Store):
    """If `spec.text` is set, writes are given `str` for `bytes`. Reads always deal in `bytes`."""

    @abstractmethod
    def delete_each(self, keys: Sequence[bytes]) -> None: ...

    @abstractmethod
    def increment_each(self, keys: Sequence[bytes]) -> list[int]:
        """Add 1 to `spec.counter` in existing rows, and return the new values."""

    @abstractmethod
    def get_two(self, keys: Sequence[bytes], columns: tuple[bytes, bytes]) -> list[Row]:
        """Read two columns that no row omits, each row by itself."""

    @abstractmethod
    def get_batch(self, keys: Sequence[bytes]) -> list[Row]:
        """Read existing rows in one call."""

    @abstractmethod
    def ranges_back(self, requests: Sequence[tuple[bytes, int]]) -> list[list[Item]]:
        """For each `(start, limit)`, that many rows from there downwards."""

    @abstractmethod
    def scan_two(self, chunk: int, columns: tuple[bytes, bytes]) -> Iterator[list[Item]]:
        """As `scan`, for two columns that no row omits."""

    @abstractmethod
    def select(self, equal: tuple[bytes, bytes], below: tuple[bytes, bytes]) -> list[Item]:
        """The rows in which one column equals a value and another is below one, with no index."""

    @abstractmethod
    def count(self) -> int: ...
