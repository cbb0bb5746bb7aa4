"""The real engine on a file system in memory, whose power can be cut.

Upkeep runs inside the call that makes it due. Each action returns a frame for every flush,
compaction and split on the way, so that the page can show them one after another.
"""

from collections.abc import Callable
from typing import Final

from msgspec import Struct

from lsmkv._api import Table
from lsmkv._arguments import counted
from lsmkv._engine.internals import Change, MemoryFileSystem, Observer, Settings, open_folder
from lsmkv._inspector import workloads
from lsmkv._inspector.load import RecentLoad
from lsmkv._inspector.query import Read
from lsmkv._inspector.source import Source
from lsmkv._inspector.text import Json, amount, shown, typed
from lsmkv._inspector.timeline import Timeline
from lsmkv._inspector.workloads import MOB_THRESHOLD, TABLE, WORKLOADS

_PATH: Final = "/playground"
_SETTINGS: Final = Settings(memstore_size=workloads.MEMSTORE_SIZE, background=False)
_REPLAY_FRAMES: Final = 24
# The load is that of this many reads and writes, which is fewer than the rows in half of a region
# that splits.
_RECENT: Final = 30
_NAMED: Final = 3  # lost writes that a message names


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
        self._observer = Observer(open_folder(_PATH, _SETTINGS, self._disk))
        workloads.create_table(self._observer.db)
        self._driver = workloads.Driver()
        self._syncs = True
        self.timeline = Timeline()
        self.loads = {TABLE: RecentLoad(_RECENT)}

    def observer(self) -> Observer:
        return self._observer

    def about(self) -> Json:
        titles = {name: workload.title for name, workload in WORKLOADS.items()}
        return {"mode": "playground", "syncs": self._syncs, "workloads": titles}

    def close(self) -> None:
        with self.lock:
            self._observer.db.close()

    def act(self, action: str, form: Form) -> list[Json]:
        if action not in self._actions:
            raise ValueError(f"there is no action {action!r}")
        self.touch()
        self._frames = []
        with self._observer.listening(self._on_change):
            self._actions[action](form)
        return [*self._frames, self.frame(self._observer.picture(TABLE))]

    @property
    def _table(self) -> Table:
        return self._observer.db.table(TABLE)

    def _on_change(self, change: Change) -> None:
        entry = self.timeline.add_change(change)
        self.timeline.measure(self._observer)
        self._show(change.kind, entry["title"], entry["why"])

    def _show(self, kind: str, title: str, why: str, picture: Json | None = None) -> Json:
        frame = self.frame(picture or self._observer.picture(TABLE))
        frame["note"] = {"kind": kind, "title": title, "why": why}
        self._frames.append(frame)
        return frame

    def _show_if_idle(self, title: str, why: str) -> None:
        if not self._frames:
            self._show("summary", title, why)

    # Writes

    def _put(self, form: Form) -> None:
        row, column, value = typed(form.row), typed(form.column), typed(form.value)
        self._table.put(row, {column: value})
        self._written(row)
        title, size = f"Put {shown(row)}", amount(len(value))
        if len(value) <= MOB_THRESHOLD:
            why = "It is appended to the log, then added to its region's MemStore."
            self._show_if_idle(title, why)
        elif self._table.families()[column.partition(b":")[0].decode()].is_mob:
            why = f"Its {size} go to a MOB file. The log and the MemStore get only a reference."
            self._show("summary", title, why)
        else:
            why = (
                f"Its {size} stay in the row, and every compaction will copy them. For a MOB "
                f"value, put over {MOB_THRESHOLD} bytes in the family photo, such as in photo:face."
            )
            self._show("summary", title, why)

    def _delete(self, form: Form) -> None:
        row, column = typed(form.row), typed(form.column)
        self._table.delete(row, [column] if column else None)
        self._written(row)
        what = f"{shown(column)} of {shown(row)}" if column else f"the row {shown(row)}"
        why = "A delete is a write: its marker hides older cells until a compaction drops them."
        self._show_if_idle(f"Delete {what}", why + " The row's other columns stay." * bool(column))

    def _load(self, form: Form) -> None:
        for row in self._driver.burst(self._table, form.workload):
            self._written(row.encode())

    def _written(self, row: bytes) -> None:
        self.loads[TABLE].note_row(row)
        if self._syncs:
            self._observer.db.sync()

    def _set_syncs(self, form: Form) -> None:
        self._syncs = form.on
        if form.on:
            self._observer.db.sync()
            self._show("summary", "Each write is synced", "So is all that was in the log already.")
        else:
            self._show(
                "summary", "Writes are not synced", "A power cut will lose those from now on."
            )

    # Reads that count toward the load and the rates. `reads` shows their paths.

    def _get(self, form: Form) -> None:
        self._table.get(typed(form.row))
        self.loads[TABLE].note_row(typed(form.row))

    def _scan(self, form: Form) -> None:
        list(self._table.scan(**Read(row=form.row, stop=form.stop).page_scan(self._table)))

    # Upkeep

    def _set_compacts(self, form: Form) -> None:
        self._table.alter(compaction_enabled=form.on)
        if form.on:
            title, why = "Auto-compact is on", "Files of a size are merged as they appear."
        else:
            title, why = "Auto-compact is off", "Files pile up until you press Compact."
        if any(frame["note"]["kind"] == "flush" for frame in self._frames):
            why += " As in HBase, changing an option flushed the MemStores, so no write is at risk."
        self._show("summary", title, why)

    def _flush(self, form: Form) -> None:
        self._table.flush()
        self._show_if_idle("Nothing to flush", "Every MemStore is empty.")

    def _compact(self, form: Form) -> None:
        self._table.compact()
        self._show_if_idle("Nothing to compact", "No store has three files of a size.")

    def _major(self, form: Form) -> None:
        self._table.compact(major=True)
        regions = self._observer.picture(TABLE)["table"]["regions"]
        if any(store["markers"] for region in regions for store in region["stores"]):
            why = (
                "A compaction reads only store files, and the delete markers are still in a "
                "MemStore. So they stay, and so does what they hide."
            )
            self._show("summary", "Flush first", why)
        self._show_if_idle("Nothing to compact", "There are no store files yet. Flush first.")

    def _split(self, form: Form) -> None:
        """Split the largest region that has more than one row."""
        table = self._table
        table.flush()
        for region in sorted(table.regions(), key=lambda region: -region.size):
            scan = self._observer.table(TABLE).scan(region.start or None, region.stop or None)
            if len(rows := [row for row, _ in scan]) > 1:
                return table.split(rows[len(rows) // 2])
        why = "A row is never divided, and no region has more than one."
        self._show("summary", "Nothing to split", why)
        return None

    # Disasters

    def _reset(self, form: Form) -> None:
        self._abandon()
        self._start()

    def _abandon(self) -> None:
        with self._observer.listening(lambda change: None):
            self._observer.db.close()

    def _cut(self, form: Form) -> None:
        before = self._observer.picture(TABLE)
        self._disk = self._disk.after_power_cut()
        self._abandon()  # on the disk that was left behind
        lost = self._replay_slowly(before)

        changes: list[Change] = []
        with self._observer.listening(changes.append):
            self._observer = Observer(open_folder(_PATH, _SETTINGS, self._disk))
        for change in changes:
            self.timeline.add_change(change)
        self.timeline.measure(self._observer)
        why = "What was replayed is flushed to store files, and a new log begins."
        self._show("recovery", "Recovered", f"{why} {lost}".strip())

    def _replay_slowly(self, before: Json) -> str:
        """Recovery's own replay, with a frame after each record. Returns the loss, in words."""
        dark, *steps = self._observer.replay(self._disk, TABLE, _REPLAY_FRAMES)
        kept = {record["seq"]: record for record in _records(dark)}
        end = max(kept, default=dark.pop("replayed"))
        lost = [record for record in _records(before) if record["seq"] > end]
        for record in lost:
            record["state"] = "lost"
        loss = _loss(lost)
        why = (
            f"The MemStores are gone. {loss or 'Every write is in a store file or the synced log.'}"
        )
        self.timeline.add("cut", "Power cut", why)
        # Each frame has the log as it was, so that the lost records stay in sight.
        self._show("cut", "Power cut", why, dark | {"log": before["log"]})
        needed = [seq for seq, record in kept.items() if record["state"] != "flushed"]
        for step in steps:
            record = kept[step["replayed"]]
            title = f"Replay record {needed.index(record['seq']) + 1} of {len(needed)}"
            why = f"The {_write(record)} was synced, so it goes back into its MemStore."
            self._show("replay", title, why, step | {"log": before["log"]})
        return loss


def _loss(lost: list[Json]) -> str:
    if not lost:
        return ""
    more = f" and {counted(len(lost) - _NAMED, 'more write')}" * (len(lost) > _NAMED)
    named = ", ".join(f"the {_write(record)}" for record in lost[:_NAMED])
    return f"Not synced, and so lost: {named}{more}."


def _write(record: Json) -> str:
    return f"{record['verb']} of “{shown(record['row'])}”"


def _records(frame: Json) -> list[Json]:
    return [record for file in frame["log"]["files"] for record in file["records"]]
