"""`lsmkv import`."""

import io
import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import click

from lsmkv._arguments import counted
from lsmkv._cli import transfer
from lsmkv._cli.common import open_for_writing, progress, sigterm_as_ctrl_c
from lsmkv._schema import family_name, table_name
from lsmkv._transfer.folder_in import import_folder
from lsmkv._transfer.formats import decoded, format_of, names_a_file
from lsmkv._transfer.loading import read_records, store_records
from lsmkv._transfer.records import Layout
from lsmkv._transfer.report import Report, quoted

if TYPE_CHECKING:
    from lsmkv._transfer.typed.inference import Typing

_SPELLING_OPTIONS = ("nulls", "decimal", "day_first")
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


def _types(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> list[tuple[str, str]]:
    pairs = [text.rpartition("=")[::2] for text in given]
    if not all(column and kind for column, kind in pairs):
        raise click.BadParameter("write COLUMN=TYPE, as in zip=VARCHAR")
    return [(column.strip(), kind) for column, kind in pairs]


@click.command()
@click.argument("target", metavar="DB")
@click.argument("table")
@click.argument("path", type=click.Path(exists=True, allow_dash=True))
@click.option(
    "--key",
    "keys",
    metavar="COLUMN",
    multiple=True,
    help="The row key's column; repeat it for several.  [default: the first; if typed, none]",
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
@click.option("--typed", is_flag=True, help="Give the columns types, for SQL. Parquet has its own.")
@click.option(
    "--type",
    "types",
    metavar="COLUMN=TYPE",
    multiple=True,
    callback=_types,
    help="A column's type, in place of the one inferred.",
)
@click.option("--null", "nulls", metavar="TEXT", multiple=True, help="What a missing value reads.")
@click.option("--decimal", type=click.Choice(".,"), help="The mark before a number's fraction.")
@click.option("--day-first/--month-first", default=None, help="How to read 01/02/2024.")
@sigterm_as_ctrl_c()
def command(target: str, table: str, path: str, **options: Any) -> None:
    """Store a folder of files, or a CSV, TSV, JSON Lines or Parquet file.

    Creates DB and TABLE if they are missing. A PATH of - is standard input. The first line of a
    CSV or TSV table names the columns, unless --columns does. A file of text may end in .gz.
    """
    table_name(table), family_name(options["family"])
    transfer.refuse_inside(path, target)
    if path != "-" and os.path.isdir(path):
        transfer.refuse_options("a folder", *options)
        if names_a_file(os.path.normpath(path)):  # as Spark names a folder of parts
            transfer.say(f"{quoted(path)} is a folder, so each file is stored whole, as one row")
        with (
            transfer.reporting() as report,
            open_for_writing(target) as db,
            progress("Importing files") as report.advance,
        ):
            import_folder(db, table, path, transfer.own_folder(target), report)
        transfer.conclude_files(report, "Imported", f"into {table}")
        return

    format = options["format"] or format_of(path)
    typed = options["typed"] or format == "parquet"
    _refuse_inapplicable_options(format, typed, options["row_number"])
    layout = Layout(**{name: options[name] for name in Layout._fields})
    size = os.path.getsize(path) if path != "-" and os.path.isfile(path) else None
    with transfer.reporting() as report, ExitStack() as stack:
        file = stack.enter_context(cast(BinaryIO, click.open_file(path, "rb")))
        # The file is opened before the database, so that a wrong one creates nothing.
        store: Callable[..., None]
        if format == "parquet":
            from lsmkv._transfer.typed.importing import Parquet

            store = partial(Parquet(file, stack).store, keys=layout.keys, typing=_typing(options))
        else:
            text = stack.enter_context(decoded(file, path, layout.encoding))
            if typed:
                from lsmkv._transfer.typed.fields import Fields
                from lsmkv._transfer.typed.importing import import_text

                fields = Fields(text, format, layout, report)
                store = partial(import_text, fields=fields, typing=_typing(options))
            else:
                records, merge = (
                    read_records(text, format, layout, report),
                    options["merge_duplicates"],
                )
                store = partial(
                    store_records, records=records, layout=layout, merge_duplicates=merge
                )
        db = stack.enter_context(open_for_writing(target))
        advance = stack.enter_context(progress("Importing rows", size))
        report.advance = _by_position(file, advance) if size else advance
        store(db, table, report=report, atomic="://" not in target)
    click.echo(_summary(report, table))


def _refuse_inapplicable_options(format: str, typed: bool, numbered: bool) -> None:
    if format == "jsonl":
        transfer.refuse_options("JSON Lines", *_CSV_OPTIONS)
    if format == "parquet":
        transfer.refuse_options("Parquet", "encoding", *_CSV_OPTIONS, *_SPELLING_OPTIONS)
    if typed:
        transfer.refuse_options("a typed import", "family", "merge_duplicates")
    else:
        transfer.refuse_options("an import without --typed", "types", *_SPELLING_OPTIONS)
    if numbered:
        transfer.refuse_options("numbered rows", "keys", "merge_duplicates")


def _typing(options: dict[str, Any]) -> "Typing":
    from lsmkv._transfer.typed import inference, spellings

    marks = {".": spellings.POINT, ",": spellings.COMMA}
    orders = {True: spellings.DAY_FIRST, False: spellings.MONTH_FIRST}
    styles = filter(None, [marks.get(options["decimal"]), orders.get(options["day_first"])])
    return inference.Typing(options["types"], options["nulls"], set(styles))


def _summary(report: Report, table: str) -> str:
    summary = f"Imported {counted(report.rows, 'row')} into {table}"
    if report.merged:
        summary += f": read {report.lines:,} lines, and merged {report.merged:,} into earlier ones"
    return summary + "."


def _by_position(file: BinaryIO, advance: Callable[[float], None]) -> Callable[[int], None]:
    """Advance the progress bar by the bytes read, since the number of rows is not known."""
    shown = 0

    def follow(_rows: int) -> None:
        nonlocal shown
        advance(file.tell() - shown)
        shown = file.tell()

    return follow
