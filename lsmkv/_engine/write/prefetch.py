"""A write that depends on a cold value fetches it before it takes the write lock.

Otherwise one `append` or `check_and_put` would stop every writer for a round trip, or for a whole
timeout. The write still reads for itself under the lock, and finds the value waiting.
"""

from collections.abc import Iterable

from lsmkv._arguments import family_of
from lsmkv._engine.mvcc.cells import MobRef
from lsmkv._engine.read.scanner import Scanner
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.cold_object import ColdObject, Held
from lsmkv._engine.storage.store import Family
from lsmkv._model import Check, FilterCheck, Query


class _Holder(Scanner):
    def __init__(self, engine: Engine, view: TableView, query: Query) -> None:
        super().__init__(engine, view, engine.seq, query)
        self.held: list[Held] = []

    def _load(self, family: Family, ref: MobRef) -> bytes:
        value = super()._load(family, ref)
        if isinstance(source := self._view.mobs[ref[0]].folder, ColdObject):
            self.held.append(source.held.setdefault(ref[1], Held(value)))
        return value


def for_check(engine: Engine, slot: TableSlot, check: Check) -> list[Held]:
    """Keep the result until the write is done."""
    if not isinstance(check, FilterCheck):
        return for_columns(engine, slot, check.row, [check.column])
    if (view := slot.view) is None or not view.cold:
        return []
    holder = _Holder(engine, view, Query(filter=check.filter))
    holder.get([check.row], load=False)
    return holder.held


def for_columns(
    engine: Engine, slot: TableSlot, row: bytes, columns: Iterable[bytes]
) -> list[Held]:
    if (view := slot.view) is None or not view.cold:
        return []
    selection: dict[bytes, list[bytes]] = {}
    for column in sorted(columns):
        selection.setdefault(family_of(column), []).append(column)
    holder = _Holder(engine, view, Query(columns={f: tuple(c) for f, c in selection.items()}))
    holder.get([row])
    return holder.held
