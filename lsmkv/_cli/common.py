"""What several subcommands need."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import lsmkv


def open_existing(target: str) -> lsmkv.Database:
    """Open a database for reading, which never creates one and works beside a writer."""
    return lsmkv.open(target, read_only=True)


def open_for_writing(target: str) -> lsmkv.Database:
    """Open a database for writing, as shared if the folder has ever been shared.

    A plain open would lock out the programs that share it.
    """
    from lsmkv._shared import was_shared

    return lsmkv.open(target, shared=was_shared(target))


@contextmanager
def sigterm_as_ctrl_c() -> Iterator[None]:
    """Lets a command that `kill` or `timeout` ends remove its temporary files."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yields `advance(amount)`. The bar is drawn only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)
