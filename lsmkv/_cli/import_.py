"""`lsmkv import`."""

import io
import os
from collections.abc import Callable
from typing import Any, BinaryIO, cast

import click

from lsmkv._arguments import counted
from lsmkv._cli import transfer
from lsmkv._cli.common import open_for_writing, progress, sigterm_as_ctrl_c
from lsmkv._schema import family_name, table_name
from lsmkv._transfer.folder_in import import_folder
from lsmkv._transfer.formats import decoded, format_of
from lsmkv._transfer.loading import read_records, store_records
from lsmkv._transfer.records import Layout
from lsmkv._transfer.report import Report, quoted

_CSV_OPTIONS = ("delimiter", "header_line", "columns", "quotes", "trim")


def _delimiter(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text in ("tab", r"\t"):
        return "\t"
    if text is not None and (len(text) != 1 or text in '"\r\n'):
        raise click.BadParameter("give one character other than a quote, or `tab`")
    return text


def _encoding(_context: click.Context, _option: click.Parameter, name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError as error:
        raise click.BadParameter(f"Python knows no text encoding {quoted(name)}") from error
    return name


@click.command()
@click.argument("target", metavar="DB")
@click.argument("table")
@click.argument("path", type=click.Path(exists=True, allow_dash=True))
@click.option(
    "--key",
    "keys",
    metavar="COLUMN",
    multiple=True,
    help="The row key's column; repeat it for a key of several.  [default: the first]",
)
@click.option("--row-number", is_flag=True, help="Number the rows, if no columns are unique.")
@click.option("--family", default="a", show_default=True, help="For columns that name none.")
@click.option("--merge-duplicates", is_flag=True, help="Let a key repeat; later values win.")
@transfer.format_option
@click.option("--encoding", default="utf-8", show_default=True, callback=_encoding)
@click.option("--delimiter", callback=_delimiter, help="[default: comma, semicolon, tab or |]")
@click.option("--header-line", type=click.IntRange(1), metavar="N", help="The header's line.")
@click.option("--columns", metavar="A,B,...", help="The names, for a file with no header.")
@click.option("--no-quotes", "quotes", flag_value=False, default=True, help='Read " as plain text.')
@click.option(
    "--trim/--no-trim",
    default=None,
    help="Drop the spaces around fields.  [default: if the header has them]",
)
@sigterm_as_ctrl_c()
def command(
    target: str, table: str, path: str, format: str | None, merge_duplicates: bool, **layout: Any
) -> None:
    """Store a folder of files, or a CSV, TSV or JSON Lines file.

    Creates DB and TABLE if they are missing. A PATH of - is standard input. The first line of a
    CSV or TSV table names the columns, unless --columns does. A file may end in .gz.
    """
    table_name(table), family_name(layout["family"])
    transfer.refuse_inside(path, target)
    if path != "-" and os.path.isdir(path):
        transfer.refuse_options("a folder", "format", "merge_duplicates", *layout)
        with (
            transfer.reporting() as report,
            open_for_writing(target) as db,
            progress("Importing files") as report.advance,
        ):
            import_folder(db, table, path, transfer.own_folder(target), report)
        transfer.conclude_files(report, "Imported", f"into {table}")
        return

    if layout["row_number"]:
        transfer.refuse_options("numbered rows", "keys", "merge_duplicates")
    format, given = format or format_of(path), Layout(**layout)
    if format == "jsonl":
        transfer.refuse_options("JSON Lines", *_CSV_OPTIONS)
    size = os.path.getsize(path) if path != "-" and os.path.isfile(path) else None
    with (
        transfer.reporting() as report,
        cast(BinaryIO, click.open_file(path, "rb")) as file,
        decoded(file, path, given.encoding) as text,
    ):
        records = read_records(text, format, given, report)
        with open_for_writing(target) as db, progress("Importing rows", size) as advance:
            report.advance = _by_position(file, advance) if size else advance
            store_records(
                db,
                table,
                records,
                given,
                report,
                merge_duplicates=merge_duplicates,
                atomic="://" not in target,
            )
    click.echo(_summary(report, table))


def _summary(report: Report, table: str) -> str:
    summary = f"Imported {counted(report.rows, 'row')} into {table}"
    if report.merged:
        summary += f": read {report.lines:,} lines, and merged {report.merged:,} into earlier ones"
    return summary + "."


def _by_position(file: BinaryIO, advance: Callable[[float], None]) -> Callable[[int], None]:
    """The rows of a file are not known in advance, so its bar follows the bytes read."""
    shown = 0

    def follow(_rows: int) -> None:
        nonlocal shown
        advance(file.tell() - shown)
        shown = file.tell()

    return follow
