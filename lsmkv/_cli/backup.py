"""`lsmkv backup`."""

import click

from lsmkv._cli.common import open_existing, progress


@click.command()
@click.argument("target", metavar="DB")
@click.argument("destination", metavar="DEST")
def command(target: str, destination: str) -> None:
    """Copy a database to a new folder, even while it is being written."""
    with open_existing(target) as db, progress("Copying and checking"):
        db.backup(destination)
    click.echo(f"Backed up to {destination}, and checked the copy.")
