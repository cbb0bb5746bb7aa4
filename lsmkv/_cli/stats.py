"""`lsmkv stats`."""

import json
from collections.abc import Callable, Mapping
from typing import Any, Final

import click
from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table as Grid

from lsmkv._cli.common import open_existing

_Stats = Mapping[str, Any]
_Columns = Mapping[str, tuple[str, Callable[[Any], str]]]  # a key of stats(): heading, format


def _printable(key: bytes) -> str:
    """A row key as HBase prints it."""
    return "".join(chr(b) if 32 <= b < 127 and b != ord("\\") else f"\\x{b:02X}" for b in key)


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
    "read_amplification": ("read amp.", _RATIO),
    "space_amplification": ("space amp.", _RATIO),
    "write_amplification": ("write amp.", _RATIO),
    "cache_hit_rate": ("cache hits", _RATE),
    "bloom_false_positive_rate": ("Bloom false positives", _RATE),
    "stalls": ("stalls", _COUNT),
}
_REGIONS: Final[_Columns] = {
    "files": ("store files", _COUNT),
    "size": ("size", decimal),
}


@click.command()
@click.argument("target", metavar="DB")
@click.option("--regions", is_flag=True, help="List each table's regions too.")
@click.option("--json", "as_json", is_flag=True, help="Print everything, as JSON.")
def command(target: str, regions: bool, as_json: bool) -> None:
    """Show sizes, compression, amplification and MOB garbage."""
    with open_existing(target) as db:
        stats = db.stats()
    if as_json:
        click.echo(json.dumps(stats, indent=2, default=_printable))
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
        for name, table in tables.items() if regions else ():
            starts = {_printable(region["start"]): region for region in table["regions"]}
            console.print(_grid(f"region of {name}", starts, _REGIONS))
        console.print(f"The write-ahead log holds {decimal(stats['log_size'])}.")
        console.print(
            "Write amplification, cache and Bloom rates, stalls and load are counted by each "
            "process for itself: call db.stats() in the one that does the work.",
            style="dim",
        )


def ratios(stats: _Stats) -> Grid:
    """How well each table is stored and read, as far as this process has measured it."""
    measured = {key: how for key, how in _RATIOS.items() if stats[key]}
    return _grid("table", {**stats["tables"], "(all)": stats}, measured)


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
