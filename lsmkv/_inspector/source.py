"""What the page looks at."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

from lsmkv._engine.internals import Observer
from lsmkv._inspector.load import RecentLoad
from lsmkv._inspector.text import Json, spelled, told_apart
from lsmkv._inspector.timeline import Timeline


class Source(ABC):
    """A database that the page looks at.

    The caller of any method but `reading` and `close` holds `lock`, so that the database stands
    still.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.timeline = Timeline()
        self.loads: dict[str, RecentLoad] = {}  # by table
        self.readers = 0
        self.touch()

    def touch(self) -> None:
        """Note that there is something new to draw."""
        # It is random, because a page may outlive its server and talk to the next one.
        self.version = uuid4().hex

    @abstractmethod
    def observer(self) -> Observer:
        """An observer of the database, reasonably up to date."""

    @abstractmethod
    def about(self) -> Json:
        """What kind of source this is, for the page's heading and controls."""

    @abstractmethod
    def close(self) -> None: ...

    @contextmanager
    def reading(self) -> Iterator[Observer]:
        """Yield an observer for a long read. It keeps the database open without holding `lock`."""
        with self.lock:
            observer = self.observer()
            self.readers += 1
        try:
            yield observer
        finally:
            with self.lock:
                self.readers -= 1

    def frame(self, picture: Json) -> Json:
        """All that the engine view shows at one moment, given the observer's picture."""
        name = picture["table"]["name"] if picture["table"] else ""
        if name:
            regions = picture["table"]["regions"]
            self.loads.get(name, RecentLoad()).mark(regions)
            headings = told_apart([spelled(region["start"]) for region in regions[1:]])
            for region, heading in zip(regions, [("", ""), *headings]):
                region["heading"] = heading
        return {"version": self.version, **self.about(), **picture, **self.timeline.of(name)}
