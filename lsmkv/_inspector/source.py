"""What the page looks at."""

import threading
from abc import ABC, abstractmethod
from uuid import uuid4

from lsmkv._engine.internals import Observer
from lsmkv._inspector.text import Json
from lsmkv._inspector.timeline import Timeline


class Source(ABC):
    """Callers of all but `close` hold `lock`, so a request sees the database standing still."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.timeline = Timeline()
        self.touch()

    def touch(self) -> None:
        """There is something new to draw."""
        self.version = uuid4().hex  # a page may outlive its server

    @abstractmethod
    def observer(self) -> Observer:
        """The database, reasonably up to date."""

    @abstractmethod
    def about(self) -> Json:
        """What kind of source this is, for the page's heading and controls."""

    @abstractmethod
    def close(self) -> None: ...

    def frame(self, drawn: Json) -> Json:
        """All that the page shows at one moment, given the observer's picture."""
        past = self.timeline.of(drawn["table"]["name"] if drawn["table"] else "")
        return {"version": self.version, **self.about(), **drawn, **past}
