"""Prints the demo. Every figure comes from a clock, an answer or the engine's own log."""

import logging
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Final, TypeVar

from rich.console import Console, RenderableType
from rich.filesize import decimal
from rich.table import Table as Grid
from rich.text import Text

from lsmkv._errors import Error

RUNS: Final = 5

_T = TypeVar("_T")
_STYLES: Final = {"write": "bold", "query": "bold", "checked": "bold green"}


class _Events(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.events: list[Any] = []

    def emit(self, record: logging.LogRecord) -> None:
        if event := getattr(record, "event", None):
            self.events.append(event)


class Narrator:
    def __init__(self, console: Console) -> None:
        self.console = console
        self.checks = 0

    def chapter(self, title: str, story: str) -> None:
        self.console.print()
        self.console.rule(Text(title, "bold"), align="left", style="dim")
        self.console.print(story, style="italic")

    def line(self, label: str, content: RenderableType) -> None:
        grid = Grid.grid(padding=(0, 2))
        grid.add_column(width=11, justify="right", style=_STYLES.get(label, "yellow"))
        grid.add_column(overflow="fold")
        grid.add_row(label, content)
        self.console.print(grid)

    @contextmanager
    def writing(self, what: str) -> Iterator[None]:
        """Times the block, then tells of the flushes, compactions and splits within it."""
        log, heard = logging.getLogger("lsmkv"), _Events()
        level = log.level
        log.setLevel(logging.INFO)
        log.addHandler(heard)
        try:
            with self.console.status(f"writing {what}", spinner="line"):
                start = time.perf_counter()
                yield
                elapsed = time.perf_counter() - start
        finally:
            log.removeHandler(heard)
            log.setLevel(level)
        self.line("write", f"{what}, in {duration(elapsed)}")
        for kind, describe in ("flush", _flushes), ("compaction", _compactions), ("split", _splits):
            if events := [event for event in heard.events if event.kind == kind]:
                self.line(kind, describe(events))

    def query(self, code: str, run: Callable[[], _T], expected: _T, answer: str) -> _T:
        """Shows `code`, runs it, and insists on the answer worked out from the source data."""
        self.line("query", Text(code, "cyan"))
        times = []
        for _ in range(RUNS):
            start = time.perf_counter()
            result = run()
            times.append(time.perf_counter() - start)
            if result != expected:
                raise Error(f"the demo got a wrong answer from {code}")
        self.checks += 1
        self.line("checked", f"{answer}, in {duration(statistics.median(times))}")
        return result


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{seconds * 1000:.{0 if seconds >= 0.01 else 2}f} ms"


def _flushes(events: list[Any]) -> str:
    size = decimal(sum(event.size for event in events))
    return f"{len(events)} x MemStore to sorted store file, {size} in all"


def _compactions(events: list[Any]) -> str:
    inputs = sum(len(event.inputs) for event in events)
    outputs = sum(len(event.outputs) for event in events)
    return f"{len(events)} x, merging {inputs} store files into {outputs}"


def _splits(events: list[Any]) -> str:
    return f"{len(events)} x, each time a region outgrew max_filesize"
