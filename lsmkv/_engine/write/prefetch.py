"""A write that depends on a cold value fetches it before it takes the write lock.

Otherwise one `append` or `check_and_put` would stop every writer for a round trip, or for a whole
timeout. The write still reads for itself under the lock, and finds the value waiting.
"""

from collections.abc import Iterable

from lsmkv._arguments import family_of
from lsmkv._engine.mvcc.cells import MobRef
from lsmkv._engine.read.objects import Objects
from lsmkv._engine.read.scanner import Scanner
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.cold_object import ColdObject, Held
from lsmkv._engine.storage.store import Family
from lsmkv._model import Check, FilterCheck, Query


class _Holder(Objects):
    def __init__(self, engine: Engine, view: TableView) -> None:
        super().__init__(view, engine.clock.now)
        self.held: list[Held] = []

    def load(self, family: Family, ref: MobRef) -> bytes:
        value = super().load(family, ref)
        if isinstance(source := self._view.mobs[ref[0]].folder, ColdObject):
            self.held.append(source.held.setdefault(ref[1], Held(value)))
        return value


def _fetch(engine: Engine, view: TableView, row: bytes, query: Query, load: bool) -> list[Held]:
    scanner = Scanner(engine, view, engine.seq, query)
    scanner.objects = holder = _Holder(engine, view)
    scanner.get([row], load)
    return holder.held


def for_check(engine: Engine, slot: TableSlot, check: Check) -> list[Held]:
    """Keep the result until the write is done."""
    if not isinstance(check, FilterCheck):
        return for_columns(engine, slot, check.row, [check.column])
    if (view := slot.view) is None or not view.cold:
        return []
    return _fetch(engine, view, check.row, Query(filter=check.filter), load=False)


def for_columns(
    engine: Engine, slot: TableSlot, row: bytes, columns: Iterable[bytes]
) -> list[Held]:
    if (view := slot.view) is None or not view.cold:
        return []
    selection: dict[bytes, list[bytes]] = {}
    for column in sorted(columns):
        if family_of(column) in view.families:  # or the write itself says what is wrong
            selection.setdefault(family_of(column), []).append(column)
    query = Query(columns={family: tuple(names) for family, names in selection.items()})
    return _fetch(engine, view, row, query, load=True)
