"""`lsmkv shell`."""

import sys
from typing import TextIO

import click

from lsmkv._cli.common import open_existing, open_for_writing
from lsmkv._shell.output import Printer
from lsmkv._shell.runner import run_script
from lsmkv._shell.session import Session
from lsmkv._shell.values import ShellError


@click.command()
@click.argument("target", metavar="DB")
# Bytes that are not UTF-8 get through as surrogates, so that the parser can say where they are.
@click.argument(
    "script", type=click.File(encoding="utf-8-sig", errors="surrogateescape"), default="-"
)
@click.option("--read-only", is_flag=True, help="Refuse writes; works beside a running writer.")
@click.option("--epoch", is_flag=True, help="Print timestamps as milliseconds, not local time.")
def command(target: str, script: TextIO, read_only: bool, epoch: bool) -> None:
    """Run HBase shell commands.

    They come from the terminal, or from SCRIPT or standard input, where the first error stops the
    run with exit status 1. A missing DB folder is created.
    """
    with (open_existing if read_only else open_for_writing)(target) as db:
        shell = Session(db, target, Printer(sys.stdout, epoch=epoch))
        if script.isatty():
            from lsmkv._shell.terminal import run_terminal

            run_terminal(shell)
            return
        try:
            run_script(shell, script)
        except ShellError as error:
            click.echo(f"ERROR: {error}", err=True)
            sys.exit(1)
