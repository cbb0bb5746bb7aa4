"""`lsmkv export`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TextIO, cast

import click

from lsmkv._arguments import counted
from lsmkv._cli import transfer
from lsmkv._cli.common import open_existing, progress, sigterm_as_ctrl_c
from lsmkv._transfer import csv_out, jsonl
from lsmkv._transfer.folder_in import reason
from lsmkv._transfer.folder_out import export_folder, replacing
from lsmkv._transfer.records import FORMATS, OTHER_FORMATS, format_of
from lsmkv._transfer.report import quoted


@click.command()
@click.argument("target", metavar="DB")
@click.argument("name", metavar="TABLE")
@click.argument("path")
@click.option("--prefix", default="", help="Only the rows whose key starts with this.")
@click.option("--filter", help="Only what passes this, in HBase's filter language.")
@transfer.format_option
@click.option("--overwrite", is_flag=True, help="Replace files that exist.")
@sigterm_as_ctrl_c()
def command(
    target: str,
    name: str,
    path: str,
    prefix: str,
    filter: str | None,
    format: str | None,
    overwrite: bool,
) -> None:
    """Write a table as a folder of files, or as CSV, TSV or JSON Lines.

    PATH is a folder unless it ends in .csv, .tsv or .jsonl. A PATH of - is standard output.
    """
    transfer.refuse_inside(path, target)
    named_as_a_file = os.path.splitext(path)[1].lower() in FORMATS | OTHER_FORMATS
    if format is None and (path == "-" or (named_as_a_file and not os.path.isdir(path))):
        format = format_of(path)

    with (
        open_existing(target) as db,
        _naming(path),
        transfer.reporting() as report,
        progress("Exporting") as report.advance,
    ):
        table = db.table(name)
        families = table.families()
        chosen = None if filter is None else os.fsencode(filter)
        scan = partial(table.scan, prefix=os.fsencode(prefix), filter=chosen)
        if format is None:
            if "o" not in families:
                raise ValueError(
                    f"table {name!r} holds no files (column o:data); "
                    "to export its rows, end PATH in .csv, .tsv or .jsonl"
                )
            if os.path.isfile(path):
                raise ValueError(f"{quoted(path)} is a file; name a folder, or give --format")
            export_folder(scan(), path, transfer.own_folder(target), overwrite, report)
        else:
            with _output(path, overwrite) as out:
                if format == "jsonl":
                    jsonl.write(out, scan(), report)
                else:
                    csv_out.write(out, scan, "\t" if format == "tsv" else ",", report)

    if any(family.versions > 1 for family in families.values()):
        transfer.say("only the newest version of each cell was written; `lsmkv copy` keeps all")
    if format is None:
        transfer.conclude_files(report, "Exported", f"to {quoted(path)}")
        return
    if any(report.tallies()):
        transfer.say("for an exact copy of every value, export as .jsonl")
    if path != "-":
        click.echo(f"Exported {counted(report.rows, 'row')} to {quoted(path)}.")


@contextmanager
def _naming(path: str) -> Iterator[None]:
    """The system's own message names a draft that the user never sees, or no file at all."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ValueError(f"cannot write {quoted(path)}: {reason(error)}") from error


@contextmanager
def _output(path: str, overwrite: bool) -> Iterator[TextIO]:
    """A file appears whole or not at all."""
    if path == "-":
        with click.open_file("-", "w", encoding="utf-8") as stdout:
            yield cast(TextIO, stdout)
            stdout.flush()
        return
    if os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path)):
        raise ValueError(f"{quoted(path)} is not a regular file; - writes to standard output")
    if os.path.exists(path) and not overwrite:
        raise ValueError(f"{quoted(path)} exists; --overwrite replaces it")
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with (
        replacing(os.fsencode(path)) as descriptor,
        open(descriptor, "w", encoding="utf-8", newline="", closefd=False) as out,
    ):
        yield out
