"""Several tables as they were at one moment, for a statement that reads and then writes."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from lsmkv._api.table import Table
from lsmkv._model import Mutation

Writes: TypeAlias = Sequence[tuple[str, Sequence[Mutation]]]  # by table name, in order


class Transaction:
    """The tables of one statement, and a way to commit its writes.

    In a folder, `tables` answer as of the transaction's start, and a transaction that may write is
    serializable. It achieves that by keeping other writers out, as SQLite does, so it should be
    short, and the thread that began it must commit it. Any thread may read meanwhile, and scans may
    outlive it.

    This base class serves HBase, and promises none of that.
    """

    def __init__(self, tables: Mapping[str, Table], write: Callable[[Writes], None]) -> None:
        self.tables = tables
        self._write = write

    def commit(self, writes: Writes) -> None:
        """Apply the writes as `Database.batch` would. At most once."""
        self._write(writes)
