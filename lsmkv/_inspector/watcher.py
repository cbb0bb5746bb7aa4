"""Follows a folder read-only, beside any writer.

A reader pins the files that it sees. So this one moves on whenever the page asks, and lets go
altogether once no page does.
"""

import threading
import time
from typing import Final

from lsmkv._engine.internals import Observer, Settings, open_folder
from lsmkv._errors import Error
from lsmkv._inspector import sql
from lsmkv._inspector.load import RecentLoad
from lsmkv._inspector.source import Source
from lsmkv._inspector.text import Json
from lsmkv._inspector.timeline import Timeline

_SETTINGS: Final = Settings(read_only=True, block_cache_size=32 << 20)
_RECENT: Final = 20.0  # seconds for which load counts as recent


class Watcher(Source):
    def __init__(self, path: str, patience: float = 5.0, pause: float = 3.0) -> None:
        """Open the folder.

        It is let go after `patience` seconds without a request. After each look at it, the next
        waits `pause` times as long as that look took.
        """
        super().__init__()
        self._path, self._patience, self._pause = path, patience, pause
        self._observer: Observer | None = None
        self._structure: object = None
        self._seen: object = None
        self._asked = self._next_look = 0.0
        self._closed = threading.Event()
        self.observer()
        threading.Thread(target=self._let_go_when_idle, name="lsmkv-ui", daemon=True).start()

    def about(self) -> Json:
        return {"mode": "folder", "path": self._path, "hasSql": sql.is_installed()}

    def observer(self) -> Observer:
        started = self._asked = time.monotonic()
        if self._observer is None:
            self._observer = Observer(open_folder(self._path, _SETTINGS))
        elif started >= self._next_look:
            self._observer = self._refreshed(self._observer)
        else:
            return self._observer
        self._note_changes(self._observer)
        if [load for load in self.loads.values() if load.forget(before=started - _RECENT)]:
            self.touch()
        # After each flush a look replays the log, which must not take the CPU from the writer.
        self._asked = time.monotonic()
        self._next_look = self._asked + self._pause * (self._asked - started)
        return self._observer

    def _refreshed(self, observer: Observer) -> Observer:
        try:
            observer.db.refresh()
        # The folder may have been deleted and made anew, so its timeline is dropped too.
        except Error:
            self._let_go()
            self.timeline, self._structure = Timeline(), None
            return Observer(open_folder(self._path, _SETTINGS))
        return observer

    def _note_changes(self, observer: Observer) -> None:
        if self._seen == (seen := observer.position()):
            return
        for change in observer.changes_since(self._structure):
            self.timeline.add_change(change)
        self._structure, self._seen = observer.structure(), seen
        self.timeline.measure(observer)
        self._note_load(observer)
        self.touch()

    def _note_load(self, observer: Observer) -> None:
        db = observer.db
        enabled = filter(db.is_table_enabled, db.tables())
        self.loads = {name: self.loads.get(name) or RecentLoad() for name in enabled}
        for name, load in self.loads.items():
            load.note_counters(db.table(name).regions(), time.monotonic())

    def _let_go_when_idle(self) -> None:
        while not self._closed.wait(self._patience / 2):
            with self.lock:
                if not self.readers and time.monotonic() - self._asked > self._patience:
                    self._let_go()

    def _let_go(self) -> None:
        if self._observer is not None:
            self._observer.db.close()
            self._observer = None
        # After a gap, there is no telling when the counters gained what they did, so load starts
        # afresh.
        self.loads, self._seen = {}, None

    def close(self) -> None:
        self._closed.set()
        with self.lock:
            self._let_go()
