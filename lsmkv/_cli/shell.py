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
@click.option("--keep-going", is_flag=True, help="Go on after an error in a script.")
def command(target: str, script: TextIO, read_only: bool, epoch: bool, keep_going: bool) -> None:
    """Run HBase shell commands.

    They come from the terminal, or from SCRIPT or standard input. An error in a script makes the
    exit status 1, and stops it unless --keep-going. A missing DB folder is created.
    """
    failed = False

    def report(error: ShellError) -> None:
        nonlocal failed
        failed = True
        click.echo(f"ERROR: {error}", err=True)

    with (open_existing if read_only else open_for_writing)(target) as db:
        shell = Session(db, target, Printer(sys.stdout, epoch=epoch))
        if script.isatty():
            from lsmkv._shell.terminal import run_terminal

            run_terminal(shell)
            return
        try:
            run_script(shell, script, report if keep_going else None)
        except ShellError as error:
            report(error)
        except SystemExit as leaving:  # the `exit` that ends many scripts must not hide an error
            sys.exit(leaving.code or int(failed))
    sys.exit(int(failed))
