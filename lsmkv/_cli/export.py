"""`lsmkv export`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import click
import msgspec

from lsmkv._api import Database, Scan, Table
from lsmkv._arguments import counted
from lsmkv._cli import transfer
from lsmkv._cli.common import open_existing, progress, sigterm_as_ctrl_c
from lsmkv._transfer import csv_out, jsonl
from lsmkv._transfer.folder_out import export_folder, replacing
from lsmkv._transfer.formats import encoded, format_of, names_a_file
from lsmkv._transfer.loading import HEADER, has_types
from lsmkv._transfer.records import OwnHeader, position
from lsmkv._transfer.report import Report, quoted, reason

_CSV_OPTIONS = ("own_header", "guarded", "null")
_DELIMITERS = {"csv": ",", "tsv": "\t"}
_NOT_CSV = {"jsonl": "JSON Lines", "parquet": "Parquet"}


class _Options(NamedTuple):
    prefix: str
    filter: str | None
    columns: str | None
    own_header: bool
    guarded: bool
    null: str
    untyped: bool
    overwrite: bool


@click.command()
@click.argument("target", metavar="DB")
@click.argument("name", metavar="TABLE")
@click.argument("path")
@click.option("--prefix", default="", help="Only the rows whose key starts with this.")
@click.option("--filter", help="Only what passes this, in HBase's filter language.")
@click.option("--columns", metavar="A,B,...", help="Only these columns or families, in this order.")
@transfer.format_option
@click.option(
    "--own-header", is_flag=True, help="Use the header of the CSV file that was imported."
)
@click.option(
    "--no-formula-guard",
    "guarded",
    flag_value=False,
    default=True,
    help="Put no ' before fields such as +47 22 33, which a spreadsheet would run.",
)
@click.option("--null", default="", metavar="TEXT", help="What to write for a typed table's NULL.")
@click.option("--untyped", is_flag=True, help="Write a typed table's stored bytes.")
@click.option("--overwrite", is_flag=True, help="Replace files that exist.")
@sigterm_as_ctrl_c()
def command(target: str, name: str, path: str, format: str | None, **given: Any) -> None:
    """Write a table as a folder of files, or as CSV, TSV, JSON Lines or Parquet.

    PATH is a folder unless it ends in .parquet, or in .csv, .tsv or .jsonl and perhaps .gz. A PATH
    of - is standard output.
    """
    transfer.refuse_inside(path, target)
    if format is None and (path == "-" or (names_a_file(path) and not os.path.isdir(path))):
        format = format_of(path)
    if format is None:
        transfer.refuse_options("a folder", "columns", *_CSV_OPTIONS)
    elif format in _NOT_CSV:
        transfer.refuse_options(_NOT_CSV[format], *_CSV_OPTIONS)
    options = _Options(**given)

    with (
        open_existing(target) as db,
        _naming(path),
        transfer.reporting() as report,
        progress("Exporting") as report.advance,
    ):
        table = db.table(name)
        families = table.families()
        if format is None:
            _export_files(table, path, transfer.own_folder(target), options, report)
        elif not options.untyped and has_types(table):
            transfer.refuse_options("a typed table; see `lsmkv sql`", "prefix", "filter")
            _export_typed(db, name, path, format, options, report)
        else:
            transfer.refuse_options("a table of bytes", "null")
            _export_bytes(table, path, format, options, report)

    if any(family.versions > 1 for family in families.values()):
        transfer.say("only the newest version of each cell was written; `lsmkv copy` keeps all")
    if format is None:
        transfer.conclude_files(report, "Exported", f"to {quoted(path)}")
        return
    if report.has_tallied(csv_out.GUARDED):
        transfer.say("if no spreadsheet will open the file, --no-formula-guard leaves the ' out")
    if any(report.tallies()):
        transfer.say("for an exact copy of every value, export as .jsonl")
    if path != "-":
        click.echo(f"Exported {counted(report.rows, 'row')} to {quoted(path)}.")


def _scan(table: Table, options: _Options, chosen: list[bytes]) -> Scan:
    filter = None if options.filter is None else os.fsencode(options.filter)
    return table.scan(prefix=os.fsencode(options.prefix), columns=chosen or None, filter=filter)


def _export_files(
    table: Table, path: str, own: os.stat_result | None, options: _Options, report: Report
) -> None:
    if "o" not in table.families():
        raise ValueError(
            f"table {table.name!r} holds no files (column o:data); "
            "to export its rows, end PATH in .csv, .tsv, .jsonl or .parquet"
        )
    if os.path.isfile(path):
        raise ValueError(f"{quoted(path)} is a file; name a folder, or give --format")
    export_folder(_scan(table, options, []), path, own, options.overwrite, report)


def _export_bytes(table: Table, path: str, format: str, options: _Options, report: Report) -> None:
    own = _imported_header(table, required=options.own_header)
    chosen = [] if options.columns is None else _chosen(table, options.columns, own)
    scan = partial(_scan, table, options, chosen)
    with _output(path, options.overwrite) as file:
        if format == "parquet":
            from lsmkv._transfer.typed import exporting

            return exporting.write_parquet(file, exporting.rows_of_bytes(scan, chosen), report)
        with encoded(file, path) as out:
            if format == "jsonl":
                return jsonl.write(out, scan(), report)
            sheet = csv_out.Sheet(out, _DELIMITERS[format], options.guarded, report)
            csv_out.write(sheet, scan, chosen, own if options.own_header else None, report)
    if own and len(own.keys) > 1 and not options.own_header:
        report.say("--own-header gives each part of the key its own column")


def _export_typed(
    db: Database, name: str, path: str, format: str, options: _Options, report: Report
) -> None:
    from lsmkv._transfer.typed import exporting

    rows = exporting.typed_rows(db, name, options.columns)
    with _output(path, options.overwrite) as file:
        if format == "parquet":
            return exporting.write_parquet(file, rows, report)
        with encoded(file, path) as out:
            if format == "jsonl":
                return exporting.write_jsonl(out, rows, report)
            sheet = csv_out.Sheet(out, _DELIMITERS[format], options.guarded, report)
            exporting.write_csv(sheet, rows, options.null, report)


def _imported_header(table: Table, required: bool) -> OwnHeader | None:
    if stored := table._attributes().get(HEADER):
        return msgspec.json.decode(stored, type=OwnHeader)
    if required:
        raise ValueError(f"table {table.name!r} was not made from a CSV file, so it has no header")
    return None


def _chosen(table: Table, columns: str, own: OwnHeader | None) -> list[bytes]:
    """Each name is a `family:qualifier`, a family, or a name in the header that was imported."""
    chosen, families = [], table.families()
    for name in map(str.strip, columns.split(",")):
        if name.partition(":")[0] in families and not (own and name in own.names):
            chosen.append(os.fsencode(name))
        elif own is None:
            raise ValueError(
                f"--columns takes family:qualifier or a family, and {quoted(name)} is in none of "
                f"the table's: {', '.join(families)}"
            )
        elif column := own.columns[position(own.names, name, "--columns")]:
            chosen.append(column.encode())
    if not chosen:
        raise ValueError("the key is always written; --columns must name another column too")
    return chosen


@contextmanager
def _naming(path: str) -> Iterator[None]:
    """Make an OSError name `path`.

    The system's own message would name a temporary file that the user never sees, or no file.
    """
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ValueError(f"cannot write {quoted(path)}: {reason(error)}") from error


@contextmanager
def _output(path: str, overwrite: bool) -> Iterator[BinaryIO]:
    """Open `path` for writing, so that the file appears whole or not at all."""
    if path == "-":
        yield sys.stdout.buffer
        return
    if os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path)):
        raise ValueError(f"{quoted(path)} is not a regular file; - writes to standard output")
    if os.path.exists(path) and not overwrite:
        raise ValueError(f"{quoted(path)} exists; --overwrite replaces it")
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with replacing(os.fsencode(path)) as file:
        yield file
