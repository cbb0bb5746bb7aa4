"""What several subcommands need."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import lsmkv


def open_existing(target: str, read_only: bool = True) -> lsmkv.Database:
    """Open a database without ever creating one."""
    if not read_only and "://" not in target and not (os.path.isdir(target) and os.listdir(target)):
        raise ValueError(f"there is no lsmkv database at {target}")
    return lsmkv.open(target, read_only=read_only)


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
