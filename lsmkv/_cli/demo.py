"""`lsmkv demo`."""

import os
import shlex
import tempfile
import time
from contextlib import nullcontext

import click
from rich.console import Console

import lsmkv
from lsmkv._cli.common import sigterm_as_ctrl_c
from lsmkv._cli.stats import ratios
from lsmkv._demo.narrator import RUNS, Narrator, duration
from lsmkv._demo.workloads import WORKLOADS


@click.command()
@click.argument("folder", metavar="[DIR]", required=False)
@sigterm_as_ctrl_c()
def command(folder: str | None) -> None:
    """Run four workloads and show what the engine did.

    The database is temporary, or kept in DIR, which must be new or empty.
    """
    if folder is not None and "://" in folder:
        raise ValueError("the demo shows the embedded engine at work, so DIR must be a folder")
    if folder and os.path.exists(folder) and (os.path.isfile(folder) or os.listdir(folder)):
        raise ValueError(f"{folder} is not an empty folder, and was left as it is; give a new one")

    console = Console(markup=False, highlight=False, emoji=False)
    console.width = min(console.width, 100)
    tell = Narrator(console)
    start = time.perf_counter()
    place = tempfile.TemporaryDirectory("-lsmkv") if folder is None else nullcontext(folder)
    # Without background threads, each flush, compaction and split falls within its own chapter.
    with place as path, lsmkv.open(path, background=False) as db:
        console.print(f"lsmkv {lsmkv.__version__}: four HBase workloads, in a folder", style="bold")
        console.print(
            f"The data is synthetic. A query's time is the median of {RUNS} runs, cached."
        )
        for workload in WORKLOADS:
            workload(db, tell)
        tell.chapter("The engine's own figures", "From db.stats(). Only (all) counts the log.")
        console.print(ratios(db.stats()))
        typed = any(db.table(name)._attributes() for name in db.tables())

    elapsed = duration(time.perf_counter() - start)
    console.print(f"All {tell.checks} answers are right. The demo took {elapsed}.", style="bold")
    if folder is None:
        console.print("To keep the database and look inside it, run: lsmkv demo demo-db")
        return
    console.print("Look inside the database:")
    kept = shlex.quote(click.format_filename(folder))
    for suggestion in (
        f"stats {kept} --regions",
        f"shell {kept}",
        *[f"sql {kept} 'SELECT s1, count(*) FROM objects GROUP BY s1'"] * typed,
        f"export {kept} feed feed.jsonl",
    ):
        console.print(f"  lsmkv {suggestion}", style="cyan", soft_wrap=True)
