"""Several tables as they were at one moment, for a statement that reads and then writes."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from lsmkv._api.table import Table
from lsmkv._model import Mutation

Writes: TypeAlias = Sequence[tuple[str, Sequence[Mutation]]]  # by table name, in order


class Transaction:
    """In a folder, `tables` answer as of its start, and one that may write is serializable.

    It gets that by keeping other writers out, as SQLite does, so it should be short, and the thread
    that began it must commit. Any thread may read meanwhile, and scans outlive it. This base class
    promises none of that, and serves HBase.
    """

    def __init__(self, tables: Mapping[str, Table], write: Callable[[Writes], None]) -> None:
        self.tables = tables
        self._write = write

    def commit(self, writes: Writes) -> None:
        """Apply the writes as `Database.batch` would. At most once."""
        self._write(writes)
