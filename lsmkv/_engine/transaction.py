"""Reads of several tables at one read point, and a write that nothing comes between."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

from lsmkv._api import Table
from lsmkv._api.transaction import Transaction, Writes
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.view import TableView
from lsmkv._engine.table import FolderTable
from lsmkv._engine.write.committer import Committer


class FrozenTable(FolderTable):
    """A handle that reads its table as it was."""

    _causes_upkeep = False  # it may be read under the write lock

    def __init__(self, table: FolderTable, view: TableView, point: int) -> None:
        super().__init__(table._database, table._slot)
        self._at = view, point

    def _read_point(self) -> tuple[TableView, int]:
        self._engine.require_open()
        return self._at


@contextmanager
def transaction(
    table: Callable[[str], Table],
    committer: Committer,
    engine: Engine,
    names: list[str],
    write: bool,
) -> Iterator[Transaction]:
    live = [cast(FolderTable, table(name)) for name in names]

    def frozen() -> dict[str, Table]:
        while True:
            views = [engine.view(each._slot) for each in live]
            point = engine.seq
            if all(each._slot.view is view for each, view in zip(live, views)):
                return {n: FrozenTable(t, v, point) for n, t, v in zip(names, live, views)}

    def refuse(writes: Writes) -> None:
        raise AssertionError("the transaction was begun without write=True")

    if not write:
        yield Transaction(frozen(), refuse)
        return
    with committer.exclusive() as commit:
        yield Transaction(frozen(), commit)
