"""What `import` and `export` share."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

import click
from click.core import ParameterSource
from rich.filesize import decimal

from lsmkv._arguments import counted
from lsmkv._transfer.formats import FORMATS
from lsmkv._transfer.report import Report, quoted

format_option: Final = click.option(
    "--format",
    type=click.Choice(sorted(set(FORMATS.values())), case_sensitive=False),
    help="What the file holds, if its name does not say.",
)


def refuse_inside(path: str, target: str) -> None:
    if path != "-" and Path(os.path.realpath(path)).is_relative_to(os.path.realpath(target)):
        raise ValueError(f"{quoted(path)} is within the database's own folder; choose another")


def refuse_options(what: str, *names: str) -> None:
    """Refuse those of these options that were given, since they do not apply to `what`."""
    context = click.get_current_context()
    for option in context.command.params:
        name = option.name
        if name in names and context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            spelled = "/".join([*option.opts, *option.secondary_opts])
            raise click.UsageError(f"{spelled} does not apply to {what}")


def own_folder(target: str) -> os.stat_result | None:
    """What identifies the database's folder, by whichever path it is reached."""
    return None if "://" in target else os.stat(target)


def say(message: str) -> None:
    # The progress bar replaces sys.stderr, to keep messages above itself; click would bypass it.
    print(message, file=sys.stderr)


@contextmanager
def reporting() -> Iterator[Report]:
    """A report that prints its messages, and at the end its tallies, which may explain an error."""
    report = Report(say)
    try:
        yield report
    finally:
        for message in report.tallies():
            say(message)


def conclude_files(report: Report, verb: str, place: str) -> None:
    """Sum up the move of a folder, and fail if any data did not arrive."""
    summary = f"{verb} {counted(report.rows, 'file')} ({decimal(report.size)}) {place}"
    click.echo(summary + (f"; skipped {report.skipped:,}." if report.skipped else "."))
    if report.failed:
        raise click.ClickException(f"{counted(report.failed, 'file')} failed, as listed above")
