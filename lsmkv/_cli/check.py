"""`lsmkv check`."""

import click
from rich.filesize import decimal

from lsmkv._cli.common import progress
from lsmkv._engine.internals import UNCHECKED, check_folder, existing_folder


@click.command()
@click.argument("target", metavar="DB")
def command(target: str) -> None:
    """Verify every checksum and reference. Exits with 1 if there is damage."""
    with progress("Checking"):
        report = check_folder(existing_folder(target))
    for problem in report.problems:
        click.echo(problem)
    if report.problems and all(UNCHECKED in problem for problem in report.problems):
        raise click.ClickException(
            f"{target} was checked only in part. Try again when its cold storage answers."
        )
    if not report.ok:
        raise click.ClickException(
            f"{target} is damaged. `lsmkv repair DB DEST` copies what is still readable."
        )
    click.echo(f"No damage in {report.files:,} files ({decimal(report.size)}).")
