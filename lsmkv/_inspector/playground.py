"""The real engine on a file system in memory, whose power can be cut.

Upkeep runs inside the call that makes it due. Each action returns a frame for every flush,
compaction and split on the way, so that the page can show them one after another.
"""

from collections.abc import Callable
from typing import Final

from msgspec import Struct

from lsmkv._api import Table
from lsmkv._arguments import counted
from lsmkv._engine.internals import (
    Engine,
    Event,
    Folder,
    FolderDatabase,
    MemoryFileSystem,
    Replay,
    Settings,
    listening,
    manifests,
    middle_row,
    open_folder,
)
from lsmkv._inspector import workloads
from lsmkv._inspector.picture import Json
from lsmkv._inspector.reads import SCAN_LIMIT
from lsmkv._inspector.source import Source
from lsmkv._inspector.text import shown, typed
from lsmkv._inspector.timeline import Timeline
from lsmkv._inspector.workloads import TABLE, WORKLOADS

_PATH: Final = "/playground"
_SETTINGS: Final = Settings(memstore_size=workloads.MEMSTORE_SIZE, background=False)
_REPLAY_FRAMES: Final = 24


class Form(Struct, forbid_unknown_fields=True):
    row: str = ""
    stop: str = ""
    column: str = ""
    value: str = ""
    workload: str = ""
    on: bool = False


class Playground(Source):
    def __init__(self) -> None:
        super().__init__()
        self._frames: list[Json] = []
        self._actions: dict[str, Callable[[Form], None]] = {
            "put": self._put,
            "delete": self._delete,
            "get": self._get,
            "scan": self._scan,
            "load": self._load,
            "flush": self._flush,
            "compact": self._compact,
            "major": self._major,
            "split": self._split,
            "set-compacts": self._set_compacts,
            "set-syncs": self._set_syncs,
            "cut": self._cut,
            "reset": self._reset,
        }
        self._start()

    def _start(self) -> None:
        self._disk = MemoryFileSystem()
        self._db = open_folder(_PATH, _SETTINGS, self._disk)
        workloads.create_table(self._db)
        self._driver = workloads.Driver()
        self._syncs = True
        self.timeline = Timeline()

    def database(self) -> FolderDatabase:
        return self._db

    def about(self) -> Json:
        titles = {name: workload.title for name, workload in WORKLOADS.items()}
        return {"mode": "playground", "syncs": self._syncs, "workloads": titles}

    def close(self) -> None:
        with self.lock:
            self._db.close()

    def act(self, action: str, form: Form) -> list[Json]:
        if action not in self._actions:
            raise ValueError(f"there is no action {action!r}")
        self.touch()
        self._frames, self._before = [], self._db.engine.manifest
        with listening(self._on_event):
            self._actions[action](form)
        return [*self._frames, self.frame(self._db.engine, TABLE)]

    @property
    def _table(self) -> Table:
        return self._db.table(TABLE)

    def _on_event(self, event: Event) -> None:
        engine = self._db.engine
        entry = self.timeline.add_event(event, self._before)
        self._before = engine.manifest
        self.timeline.measure(engine)
        self._show(event.kind, entry["title"], entry["why"])

    def _show(self, kind: str, title: str, why: str, engine: Engine | None = None) -> Json:
        frame = self.frame(engine or self._db.engine, TABLE)
        frame["note"] = {"kind": kind, "title": title, "why": why}
        self._frames.append(frame)
        return frame

    def _show_if_idle(self, title: str, why: str) -> None:
        if not self._frames:
            self._show("summary", title, why)

    # Writes

    def _put(self, form: Form) -> None:
        row = typed(form.row)
        self._table.put(row, {typed(form.column): typed(form.value)})
        self._written()
        why = "It is appended to the log, then added to its region's MemStore."
        self._show_if_idle(f"Put {shown(row)}", why)

    def _delete(self, form: Form) -> None:
        row = typed(form.row)
        self._table.delete(row, [typed(form.column)] if form.column else None)
        self._written()
        why = "A delete is a write: its marker hides older cells until a compaction drops them."
        self._show_if_idle(f"Delete {shown(row)} {form.column[:40]}", why)

    def _load(self, form: Form) -> None:
        for _ in self._driver.burst(self._table, form.workload):
            self._written()

    def _written(self) -> None:
        if self._syncs:
            self._db.sync()

    def _set_syncs(self, form: Form) -> None:
        self._syncs = form.on
        self._written()

    # Reads that count toward the load and the rates. `reads` shows their paths.

    def _get(self, form: Form) -> None:
        self._table.get(typed(form.row))

    def _scan(self, form: Form) -> None:
        list(self._table.scan(typed(form.row) or None, typed(form.stop) or None, limit=SCAN_LIMIT))

    # Upkeep

    def _set_compacts(self, form: Form) -> None:
        self._table.alter(compaction_enabled=form.on)

    def _flush(self, form: Form) -> None:
        self._table.flush()
        self._show_if_idle("Nothing to flush", "Every MemStore is empty.")

    def _compact(self, form: Form) -> None:
        self._table.compact()
        self._show_if_idle("Nothing to compact", "No store has three files of a size.")

    def _major(self, form: Form) -> None:
        self._table.compact(major=True)
        self._show_if_idle("Nothing to compact", "There are no store files yet.")

    def _split(self, form: Form) -> None:
        self._table.flush()
        if (at := self._middle_of_largest_region()) is None:
            self._show("summary", "Nothing to split", "A region needs at least two rows.")
        else:
            self._table.split(at)

    def _middle_of_largest_region(self) -> bytes | None:
        engine = self._db.engine
        regions = engine.view(engine.slot(TABLE)).regions
        return middle_row(max(regions, key=lambda r: sum(store.file_size for store in r.stores)))

    # Disasters

    def _reset(self, form: Form) -> None:
        self._abandon()
        self._start()

    def _abandon(self) -> None:
        with listening(lambda event: None):
            self._db.close()

    def _cut(self, form: Form) -> None:
        before = self.frame(self._db.engine, TABLE)
        self._disk = self._disk.after_power_cut()
        self._abandon()  # on the disk that was left behind
        self._replay_slowly(before)

        events: list[Event] = []
        with listening(events.append):
            self._db = open_folder(_PATH, _SETTINGS, self._disk)
        for event in events:
            self.timeline.add_event(event, self._db.engine.manifest)
        self.timeline.measure(self._db.engine)
        why = "What was replayed is flushed to store files, and a new log begins."
        self._show("recovery", "Recovered", why)

    def _replay_slowly(self, before: Json) -> None:
        """Recovery's own replay, on the disk as the cut left it, with a frame after each record."""
        folder = Folder(self._disk, _PATH)
        generation = manifests.pin(folder)
        engine = Engine(folder, _SETTINGS._replace(read_only=True))
        engine.start_from(generation.number, generation.manifest, generation.manifest.next_number)

        dark = self.frame(engine, TABLE)
        kept = {record["seq"]: record["state"] for record in _records(dark)}
        lost = [r for r in _records(before) if r["seq"] > max(kept, default=engine.seq)]
        for record in lost:
            record["state"] = "lost"
        why = "The MemStores are gone. " + (
            f"So {'is' if len(lost) == 1 else 'are'} {counted(len(lost), 'unsynced record')}."
            if lost
            else "Every write is in a store file or in the synced log."
        )
        self.timeline.add("cut", "Power cut", why)
        self._show("cut", "Power cut", why, engine)["log"] = before["log"]

        needed = [seq for seq, state in kept.items() if state != "flushed"]
        stops = needed[:: -(len(needed) // _REPLAY_FRAMES + 1)]  # newest first
        replay = Replay(folder, generation.manifest, engine.views)

        def after_record() -> None:
            if stops and replay.seq >= stops[-1]:
                seq = stops.pop()
                title = f"Replay record {needed.index(seq) + 1} of {len(needed)}"
                why = "Each goes back into its MemStore. Those already flushed are skipped."
                self._show("replay", title, why, engine)["replayed"] = seq

        replay.run(generation.log_sizes, after_record)


def _records(frame: Json) -> list[Json]:
    return [record for file in frame["log"]["files"] for record in file["records"]]
