"""Reads the MOB values of the rows that a read returns, and of no others."""

from collections.abc import Callable
from functools import partial
from typing import Any

from lsmkv._engine.mvcc.cells import MobRef, Value, Values
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.store import Family
from lsmkv._model import Row


class MobValue:
    """A value that is read only if someone asks for it."""

    __slots__ = ("load", "ref", "size")

    def __init__(self, load: Callable[[], bytes], ref: MobRef) -> None:
        self.load, self.ref, self.size = load, ref, ref[2]


class Objects:
    """For one read, whose time is noted as each file's last use."""

    __slots__ = ("_now", "_view")

    def __init__(self, view: TableView, now: Callable[[], int]) -> None:
        self._view, self._now = view, now

    def load(self, family: Family, ref: MobRef) -> bytes:
        stored = self._view.mobs[ref[0]]
        if family.schema.cold_storage:
            stored.used_at = self._now()
        return mob.load(stored, ref, family.counters)

    def fill(self, data: Values) -> Row:
        """Replaces the references in `data`, and returns it."""
        if tuple in map(type, data.values()):
            for column, value in data.items():
                if not isinstance(value, bytes):
                    data[column] = self.load(self._view.families[column.partition(b":")[0]], value)
        filled: Any = data
        return filled  # type: ignore[no-any-return]

    def fill_pair(self, pair: tuple[bytes, Values]) -> tuple[bytes, Row]:
        return pair[0], self.fill(pair[1])

    def lazy(self, family: Family, value: Value) -> bytes | MobValue:
        if isinstance(value, bytes):
            return value
        return MobValue(partial(self.load, family, value), value)
