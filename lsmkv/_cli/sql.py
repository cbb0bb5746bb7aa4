"""`lsmkv sql`."""

import sys
from collections.abc import Callable, Sequence
from functools import partial

import click

import lsmkv
from lsmkv._arguments import counted
from lsmkv._cli.common import open_existing, open_for_writing
from lsmkv._cli.sql_output import FORMATS, show


@click.command()
@click.argument("target", metavar="DB")
@click.argument("statement", required=False)
@click.option("--format", type=click.Choice(FORMATS), default="table", show_default=True)
@click.option("--null", metavar="TEXT", default="", help="What CSV has for NULL.")
@click.option(
    "--no-formula-guard",
    "guarded",
    flag_value=False,
    default=True,
    help="In CSV, put no ' before fields such as +47 22 33, which a spreadsheet would run.",
)
@click.option("--read-only", is_flag=True, help="Refuse writes; works beside a running writer.")
def command(
    target: str, statement: str | None, format: str, null: str, guarded: bool, read_only: bool
) -> None:
    """Run SQL on typed tables.

    With no STATEMENT it prompts, or reads a script from standard input, in which each statement
    ends with ; and the first error stops the run. Statements that only read need an existing DB,
    and work beside a running writer.
    """
    from lsmkv._sql import is_read_only, split_script

    output = partial(show, format=format, null=null, guarded=guarded)
    if statement is None and sys.stdin.isatty():
        from lsmkv._cli.sql_prompt import prompt

        with (open_existing if read_only else open_for_writing)(target) as db:
            return prompt(db, target, partial(_run, db, output))
    script = _read_script() if statement is None else statement
    statements = split_script(script, whole=True)[0]
    if statement is not None and not statements:
        raise lsmkv.SqlError("the statement is empty")
    read_only = read_only or all(is_read_only(text) for _, text in statements)
    with (open_existing if read_only else open_for_writing)(target) as db:
        _run(db, output, statements)


def _read_script() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8; save the script as UTF-8") from error


def _run(
    db: lsmkv.Database,
    output: Callable[[lsmkv.Result], None],
    statements: Sequence[tuple[int, str]],
) -> None:
    for line, text in statements:
        try:
            with db.sql(text) as result:
                if result.columns:
                    output(result)
                elif result.rowcount >= 0:
                    click.echo(f"{counted(result.rowcount, 'row')} changed", err=True)
        except lsmkv.Error as error:
            if len(statements) > 1:
                error.args = (f"in the statement that starts on line {line}: {error}",)
            raise
        sys.stdout.flush()
