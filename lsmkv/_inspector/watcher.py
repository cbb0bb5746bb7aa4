"""Follows a folder read-only, beside any writer.

A reader pins the files that it sees. So this one moves on whenever the page asks, and lets go
altogether once no page does.
"""

import threading
import time
from typing import Final

from lsmkv._engine.internals import FolderDatabase, Manifest, Settings, log_sizes, open_folder
from lsmkv._errors import Error
from lsmkv._inspector import changes
from lsmkv._inspector.picture import Json
from lsmkv._inspector.source import Source
from lsmkv._inspector.timeline import Timeline

_SETTINGS: Final = Settings(read_only=True, block_cache_size=32 << 20)


class Watcher(Source):
    def __init__(self, path: str, patience: float = 5.0, pause: float = 3.0) -> None:
        """`patience` is in seconds without a request. `pause` is a multiple of a look's cost."""
        super().__init__()
        self._path, self._patience, self._pause = path, patience, pause
        self._db: FolderDatabase | None = None
        self._manifest: Manifest | None = None
        self._seen = (0, 0, 0)
        self._asked = self._next_look = 0.0
        self._closed = threading.Event()
        self.database()
        threading.Thread(target=self._let_go_when_idle, name="lsmkv-ui", daemon=True).start()

    def about(self) -> Json:
        return {"mode": "folder", "path": self._path}

    def database(self) -> FolderDatabase:
        started = self._asked = time.monotonic()
        if self._db is None:
            self._db = open_folder(self._path, _SETTINGS)
        elif started >= self._next_look:
            self._db = self._refreshed(self._db)
        else:
            return self._db
        self._note_changes(self._db)
        # After each flush a look replays the log, which must not take the CPU from the writer.
        self._asked = time.monotonic()
        self._next_look = self._asked + self._pause * (self._asked - started)
        return self._db

    def _refreshed(self, db: FolderDatabase) -> FolderDatabase:
        try:
            db.refresh()
        except Error:  # the folder may have been deleted and made anew, so its past is void too
            self._let_go()
            self.timeline, self._manifest, self._seen = Timeline(), None, (0, 0, 0)
            return open_folder(self._path, _SETTINGS)
        return db

    def _note_changes(self, db: FolderDatabase) -> None:
        engine = db.engine
        log_size = sum(log_sizes(engine, engine.manifest).values())  # a sync shows only here
        if self._seen == (seen := (engine.manifest_number, engine.seq, log_size)):
            return
        if self._manifest is not None:
            changes.record(self.timeline, self._manifest, engine.manifest)
        self._manifest, self._seen = engine.manifest, seen
        self.timeline.measure(engine)
        self.touch()

    def _let_go_when_idle(self) -> None:
        while not self._closed.wait(self._patience / 2):
            with self.lock:
                if time.monotonic() - self._asked > self._patience:
                    self._let_go()

    def _let_go(self) -> None:
        if self._db is not None:
            self._db.close()
            self._db = None

    def close(self) -> None:
        self._closed.set()
        with self.lock:
            self._let_go()
