"""Prints a result for `lsmkv sql`, as its rows come. CSV and JSON Lines are as an export's."""

import sys
from itertools import islice
from typing import BinaryIO, Final, cast

import click

from lsmkv._api.result import Result, cells, grid
from lsmkv._arguments import counted
from lsmkv._transfer.csv_out import Sheet
from lsmkv._transfer.formats import encoded
from lsmkv._transfer.report import Report

FORMATS: Final = ("table", "csv", "jsonl")

_PAGE_ROWS: Final = 1000


def show(result: Result, format: str, null: str = "", guarded: bool = True) -> None:
    if format == "table":
        return _as_table(result)

    from lsmkv._transfer.typed.exporting import write_csv, write_jsonl

    report = Report()
    with encoded(cast(BinaryIO, sys.stdout.buffer), "-") as out:
        if format == "csv":
            write_csv(Sheet(out, ",", guarded, report), result._reader(), null, report)
        else:
            write_jsonl(out, result._reader(), report)
    for note in report.tallies():
        click.echo(f"{note}; --format jsonl is exact", err=True)


def _as_table(result: Result) -> None:
    """Print the rows in pages. Each page has its own column widths, and so its own header."""
    remaining, count = iter(result), 0
    while True:
        page, lines = 0, []
        # Each row becomes text at once, so that a page of large values is never held in memory.
        for row in islice(remaining, _PAGE_ROWS):
            page, count = page + 1, count + 1
            lines += cells([row], None)
        if page or not count:
            print("\n".join(grid(result.columns, lines)))
        if page < _PAGE_ROWS:
            return print(f"({counted(count, 'row')})")
