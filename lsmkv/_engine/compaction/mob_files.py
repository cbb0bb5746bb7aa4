"""New MOB files that enter the manifest together with the store files that refer to them."""

from collections.abc import Callable

from lsmkv._engine.mvcc.cells import MobRef
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.manifest import MobMeta
from lsmkv._engine.storage.store import Family
from lsmkv._engine.system.folder import Appender
from lsmkv._schema import TableOptions


class MobFiles:
    """Those of one family."""

    def __init__(
        self, family: Family, options: TableOptions, create: Callable[[], Appender], now: int
    ) -> None:
        self._family, self._create, self._now = family, create, now
        self._target_size = mob.target_size(options)
        self._open: dict[bool, Appender] = {}  # by whether it is outbound
        self._finished: dict[int, MobMeta] = {}

    @property
    def size(self) -> int:
        return sum(meta.size for meta in self._finished.values())

    def append(self, value: bytes, outbound: bool = False) -> MobRef:
        outbound = outbound or mob.is_outbound(self._family.schema, len(value))
        if outbound not in self._open:
            self._open[outbound] = self._create()
        ref = mob.append(self._open[outbound], value)
        if self._open[outbound].size >= self._target_size:
            self._finish(outbound)
        return ref

    def finish(self) -> dict[int, MobMeta]:
        """Sync the files, and describe them."""
        for outbound in list(self._open):
            self._finish(outbound)
        return self._finished

    def _finish(self, outbound: bool) -> None:
        file, name = self._open.pop(outbound), self._family.name.decode()
        file.sync()
        self._finished[file.number] = MobMeta(
            file.number, name, file.size, self._now, outbound=outbound
        )
