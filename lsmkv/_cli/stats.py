"""`lsmkv stats`."""

import json
import math
from collections.abc import Callable, Mapping
from typing import Any, Final

import click
from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table as Grid

from lsmkv._cli.common import open_existing
from lsmkv._shell.values import printable

_Stats = Mapping[str, Any]
_Columns = Mapping[str, tuple[str, Callable[[Any], str]]]  # a key of stats(): heading, format

_COUNT: Final = "{:,}".format
_RATIO: Final = "{:.2f}".format
_RATE: Final = "{:.1%}".format

_SIZES: Final[_Columns] = {
    "store_files": ("store files", _COUNT),
    "store_file_size": ("their size", decimal),
    "memstore_size": ("MemStore", decimal),
    "mob_files": ("MOB files", _COUNT),
    "mob_size": ("their size", decimal),
    "mob_garbage": ("MOB garbage", decimal),
}
_RATIOS: Final[_Columns] = {
    "compression_ratio": ("compression", _RATIO),
    "read_amplification": ("read\namp.", _RATIO),
    "space_amplification": ("space\namp.", _RATIO),
    "write_amplification": ("write\namp.", _RATIO),
    "cache_hit_rate": ("cache\nhits", _RATE),
    "bloom_false_positive_rate": ("Bloom false\npositives", _RATE),
    "stalls": ("stalls", _COUNT),
}
_INDEXES: Final[_Columns] = {
    "columns": ("columns", lambda columns: ", ".join(map(printable, columns))),
    "entries": ("entries", _COUNT),
    "store_files": ("store files", _COUNT),
    "store_file_size": ("their size", decimal),
    "memstore_size": ("MemStore", decimal),
}
_REGIONS: Final[_Columns] = {
    "files": ("store files", _COUNT),
    "size": ("size", decimal),
    "reads": ("reads", _COUNT),
    "writes": ("writes", _COUNT),
}


@click.command()
@click.argument("target", metavar="DB")
@click.option("--regions", is_flag=True, help="List each region's size and load too.")
@click.option("--json", "as_json", is_flag=True, help="Print everything, as JSON.")
def command(target: str, regions: bool, as_json: bool) -> None:
    """Show sizes, amplification, compression, hit rates and stalls."""
    with open_existing(target) as db:
        stats = db.stats()
    if as_json:
        click.echo(json.dumps(stats, indent=2, default=printable))
        return

    console = Console(markup=False, highlight=False, emoji=False)
    tables = stats["tables"]
    if not tables:
        console.print("The database has no tables.")
    elif "server" in stats:
        console.print(_grid("table", tables, {"regions": ("regions", _COUNT)}))
        console.print("HBase does not report sizes or load over Thrift.")
    else:
        console.print(_grid("table", {**tables, "(all)": stats}, _SIZES))
        console.print(ratios(stats))
        for name, table in tables.items():
            if table["indexes"]:
                console.print(_grid(f"index of {name}", table["indexes"], _INDEXES))
        for name, table in tables.items() if regions else ():
            starts = {printable(region["start"]): region for region in table["regions"]}
            console.print(_grid(f"region of {name}", starts, _REGIONS))
        console.print(f"The write-ahead log holds {decimal(stats['log_size'])}.")
        if stats["cold_files"]:
            size, files = decimal(stats["cold_size"]), stats["cold_files"]
            console.print(f"Cold storage holds {files:,} of the MOB files, {size} in all.")
        if stats["stalls"]:
            console.print(f"Writers have waited {stats['stall_seconds']:.2f} s for flushes.")


def ratios(stats: _Stats) -> Grid:
    """How well each table is stored and read. A figure that nothing has measured is left out."""
    rows = {name: _with_infinity(row) for name, row in {**stats["tables"], "(all)": stats}.items()}
    measured = {key: how for key, how in _RATIOS.items() if rows["(all)"][key] is not None}
    return _grid("table", rows, measured)


def _with_infinity(row: _Stats) -> _Stats:
    """Show an infinite space amplification for a table whose data is all dead.

    `stats()` gives None there, because JSON has no infinity.
    """
    all_dead = not row["live_size"] and row["store_file_size"] + row["mob_size"]
    return {**row, "space_amplification": math.inf} if all_dead else row


def _grid(heading: str, rows: Mapping[str, _Stats], columns: _Columns) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0))
    grid.add_column(heading, overflow="fold")
    for title, _ in columns.values():
        grid.add_column(title, justify="right", overflow="fold")
    for name, row in rows.items():
        cells = (
            "-" if row.get(key) is None else form(row[key]) for key, (_, form) in columns.items()
        )
        grid.add_row(name or "(first)", *cells)
    return grid
