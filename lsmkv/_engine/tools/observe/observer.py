"""All that the inspector asks of the engine."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import islice
from typing import TYPE_CHECKING, Any, Final

from msgspec import to_builtins

from lsmkv._api import Database, Table
from lsmkv._engine.recovery.replay import Replay
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.storage import manifest as manifests
from lsmkv._engine.system.events import Event, listening
from lsmkv._engine.system.folder import Folder
from lsmkv._engine.system.fs import FileSystem
from lsmkv._engine.tools import stats
from lsmkv._engine.tools.observe import changes, files, log, picture
from lsmkv._engine.tools.observe.changes import Change
from lsmkv._engine.tools.observe.contents import Json, in_file, in_memstore
from lsmkv._model import LATEST

if TYPE_CHECKING:
    from lsmkv._engine.database import FolderDatabase

_MAX_COUNTED: Final = 1000  # cells of one row in one file or MemStore


class Observer:
    """Looks at a database that stands still meanwhile. An index is a table here, `table#index`."""

    def __init__(self, db: "FolderDatabase") -> None:
        self._db, self._engine = db, db.engine
        self.db: Database = db

    def table(self, name: str) -> Table:
        """A handle for one read, which changes none of the statistics."""
        return self._db.uncounted_table(self._slot(name))

    def _slot(self, name: str) -> TableSlot:
        return self._engine.slots.get(name) or self._engine.slot(name)

    # What is there now

    def picture(self, table: str) -> Json:
        """Describe the log and one table, which is the first if `table` does not exist."""
        return _picture(self._engine, table)

    def contents(self) -> str:
        """A token that changes whenever a read's answer or its path may have."""
        return _contents(self._engine)

    def version(self, table: str) -> str:
        """As `contents`, for one table."""
        return picture.version(self._engine.view(self._slot(table)))

    def store_file(self, table: str, name: str, row: bytes, at: tuple[int, int] | None) -> Json:
        return files.store_file(self._engine.view(self._slot(table)), name, row, at)

    def mob_file(self, table: str, name: str) -> Json:
        return files.mob_file(self._engine.view(self._slot(table)), name)

    def amplification(self) -> dict[str, dict[str, float | None]]:
        """By table."""
        figures = {v.meta.name: stats.table_stats(v) for v in self._engine.views.tables.values()}
        return {
            table: {kind: each[f"{kind}_amplification"] for kind in ("write", "read", "space")}
            for table, each in figures.items()
        }

    def path(self, table: str, row: bytes | None = None, **read_arguments: Any) -> Json:
        """`explain`, with the ids that `picture` gives the regions."""
        explanation = self.table(table).explain(row, **read_arguments)
        path: Json = to_builtins(explanation, builtin_types=(bytes,))
        for region in path["regions"]:
            region["id"] = picture.region_id(region["start"])
        return path

    def holdings(self, table: str, row: bytes) -> dict[str, Counter[str]]:
        """The row's `values` and `markers` in each file, by name, and each MemStore, by family."""
        held: dict[str, Counter[str]] = {}
        for store in self._engine.view(self._slot(table)).region_of(row).stores:
            sources = [(store.family.name.decode(), in_memstore(m, [row])) for m in store.memstores]
            sources += [(file.meta.name, in_file(file, row, row + b"\0")) for file in store.files]
            for name, cells in sources:
                kinds = ("markers" if c.is_marker else "values" for c in cells)
                held.setdefault(name, Counter()).update(islice(kinds, _MAX_COUNTED))
        return held

    # What has happened

    def position(self) -> object:
        """A token that changes whenever a picture may have, which a sync can do too."""
        return self.contents(), sum(stats.log_sizes(self._engine, self._engine.manifest).values())

    def structure(self) -> object:
        """The tables and their files, for a later `changes_since` on any handle of the folder."""
        return self._engine.manifest

    def changes_since(self, structure: object) -> list[Change]:
        if not isinstance(structure, manifests.Manifest):
            return []
        return list(changes.between(structure, self._engine.manifest))

    def listening(self, listener: Callable[[Change], None]) -> AbstractContextManager[None]:
        """Hear the upkeep that this thread does, as it happens."""
        before = self._engine.manifest

        def hear(event: Event) -> None:
            nonlocal before
            change, before = changes.of_event(event, before), self._engine.manifest
            listener(change)

        return listening(hear)

    def replay(self, disk: FileSystem, table: str, steps: int) -> list[Json]:
        """Pictures of recovery's replay of this folder, as a crash has left it on another disk.

        The first is of the empty MemStores, and up to `steps` more follow a record each. Each says
        how far it has `replayed`, by sequence number.
        """
        folder = Folder(disk, self._engine.folder.path)
        generation = manifests.pin(folder)
        engine = Engine(folder, self._engine.settings._replace(read_only=True))
        engine.start_from(generation.number, generation.manifest, generation.manifest.next_number)
        # Whatever has outlived the crash is on disk, even if the record that said so has not.
        pictures: list[Json] = [_picture(engine, table, on_disk=LATEST) | {"replayed": engine.seq}]
        records = (record for file in pictures[0]["log"]["files"] for record in file["records"])
        needed = [record["seq"] for record in records if record["state"] != "flushed"]
        stops = needed[:: -(len(needed) // steps + 1)]  # newest first
        replay = Replay(folder, generation.manifest, engine.views)

        def after_record() -> None:
            if stops and replay.seq >= stops[-1]:
                pictures.append(_picture(engine, table, on_disk=LATEST) | {"replayed": stops.pop()})

        replay.run(generation.log_sizes, after_record)
        return pictures


def _picture(engine: Engine, table: str, on_disk: int = 0) -> Json:
    names = sorted(engine.slots)
    view = engine.slots[table if table in names else names[0]].view if names else None
    return {
        "contents": _contents(engine),
        "tables": names,
        "table": view and picture.table(view),
        "log": log.tail(engine, on_disk),
        "stalls": engine.usage.stalls,
    }


def _contents(engine: Engine) -> str:
    return f"{engine.manifest.next_number} {engine.seq}"
