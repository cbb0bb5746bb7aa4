"""`lsmkv copy`: tables from one database to another."""

import os

import click

from lsmkv._arguments import counted
from lsmkv._cli.common import open_existing, open_for_writing, progress
from lsmkv._copy import TableCopy, every_table
from lsmkv._hbase.address import SCHEME, Address


@click.command("copy")
@click.argument("source", metavar="SRC")
@click.argument("destination", metavar="DEST")
@click.argument("tables", metavar="[TABLE]...", nargs=-1)
def command(source: str, destination: str, tables: tuple[str, ...]) -> None:
    """Copy tables between folders and HBase clusters.

    Copies every table of SRC, or those named, with schema, split points and every live version,
    and then compares the two sides. After an interruption, run it again.
    """
    if _place(source) == _place(destination):
        raise ValueError("SRC and DEST are the same database")
    cluster = _cluster(destination)
    with open_existing(source) as origin:
        chosen = {origin.table(name).name: None for name in tables} or every_table(origin, cluster)
        if not chosen:
            raise ValueError(f"{_cluster(source) or source} has no tables")
        # Everything that can refuse a table comes before the first write to any.
        copies = [TableCopy(origin, name, cluster, progress) for name in chosen]
        with open_for_writing(destination) as target:
            starts = [copy.resume_point(target) for copy in copies]
            if _cluster(source):
                click.echo(f"note: {_NO_CELL_TTLS}", err=True)
            for copy in copies:
                for notice in copy.notices:
                    click.echo(f"note: {copy.name}: {notice}", err=True)
            # Only the cluster knows whether it takes a schema, so it is asked before any row moves.
            made = [copy.create(target) for copy in copies]
            for copy, table, start in zip(copies, made, starts):
                rows, cells, size = copy.verify(copy.write(table, start))
                amounts = counted(rows, "row"), counted(cells, "cell"), counted(size, "byte")
                click.echo(f"{copy.name}: {', '.join(amounts)}, verified")


_NO_CELL_TTLS = (
    "HBase does not reveal a cell's own TTL, so a cell put with ttl= is copied without it; "
    "a family's ttl is kept"
)


def _cluster(target: str) -> Address | None:
    return Address.parse(target) if target.startswith(SCHEME) else None


def _place(target: str) -> str:
    return str(_cluster(target) or os.path.realpath(target))
