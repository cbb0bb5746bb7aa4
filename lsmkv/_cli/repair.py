"""`lsmkv repair`."""

import click

from lsmkv._cli.common import progress
from lsmkv._engine.internals import Loss, existing_folder, repair


@click.command()
@click.argument("target", metavar="DB")
@click.argument("destination", metavar="DEST")
def command(target: str, destination: str) -> None:
    """Copy what is readable to a new folder, and list what is lost. DB is not changed."""
    with progress("Repairing"):
        report = repair(existing_folder(target), destination)
    for loss in report.losses:
        click.echo(f"Lost: {_where(loss)}\n  {loss.cause}")
        if loss.may_resurface:
            click.echo("  Deleted or older data may show again there.")
    for warning in report.warnings:
        click.echo(f"Warning: {warning}")
    whole = not report.losses and not report.warnings
    click.echo(f"Copied {'everything' if whole else 'all that is readable'} to {destination}.")


def _where(loss: Loss) -> str:
    if not loss.table:
        return "recent writes, to any rows of any table"
    start, stop = _quoted(loss.start), _quoted(loss.stop.removesuffix(b"\0"))
    if loss.stop == loss.start + b"\0":
        rows = f"row {start}"
    else:
        rows = f"rows after {_quoted(loss.start[:-1])}" if loss.start.endswith(b"\0") else ""
        rows = rows or f"rows from {start if loss.start else 'the first'}"
        if loss.stop:
            rows += f" through {stop}" if loss.stop.endswith(b"\0") else f" up to {stop}"
    place = f"snapshot {loss.snapshot!r}" if loss.snapshot else f"table {loss.table!r}"
    return f"{place}, family {loss.family!r}, {rows}"


def _quoted(row: bytes) -> str:
    return repr(row)[1:]
