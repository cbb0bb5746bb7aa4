"""`lsmkv serve`: stand in for HBase's Thrift servers."""

import errno
import ipaddress
import logging
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

import click

import lsmkv
from lsmkv._errors import import_extra
from lsmkv._hbase.address import server_url
from lsmkv._thrift.limits import MAX_CELL_SIZE, MAX_INT

_PORT: Final = click.IntRange(0, 65_535)
_STOP_SIGNALS: Final = {signal.SIGINT, signal.SIGTERM}


@click.command(context_settings={"show_default": True})
@click.argument("db")
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", default=9090, type=_PORT, help="For Thrift 1; 0 picks a free one.")
@click.option("--thrift2-port", default=9091, type=_PORT, help="For Thrift 2; 0 picks a free one.")
@click.option(
    "--max-cell-size",
    default=MAX_CELL_SIZE,
    type=click.IntRange(1, MAX_INT),
    metavar="BYTES",
    help="Refuse a put of a larger cell, as HBase does.",
)
@click.option("--fsync", is_flag=True, help="Force every write to disk before replying.")
def command(
    db: str, host: str, port: int, thrift2_port: int, max_cell_size: int, fsync: bool
) -> None:
    """Serve DB over HBase's Thrift 1 and Thrift 2.

    DB is created if it is missing, and programs may open it meanwhile with shared=True. Clients
    may be buffered or framed, binary or compact.
    """
    import_extra("thriftpy2", "hbase")
    from lsmkv._thrift.server import ThriftServer, listening

    logging.basicConfig(format="%(asctime)s %(message)s")
    with (
        _stop_requests() as stop_requests,
        _explaining_ports(),
        listening(host, (port, thrift2_port)) as listeners,
        lsmkv.open(db, shared=True, durability="fsync_wal" if fsync else "sync_wal") as database,
        ThriftServer(database, listeners, max_cell_size, fsync) as server,
    ):
        (address, port), (_, thrift2_port) = server.addresses
        announce(db, address, port, thrift2_port, max_cell_size)
        while not stop_requests:
            time.sleep(0.05)  # on Windows, a signal would not end a wait for a lock


@contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Yield a list that collects the signals to stop.

    Noting a signal, instead of raising, means that it cannot interrupt the opening or the closing.
    """
    noted: list[int] = []
    before = {each: signal.signal(each, lambda n, _: noted.append(n)) for each in _STOP_SIGNALS}
    try:
        yield noted
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


@contextmanager
def _explaining_ports() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        raise ValueError(
            f"{error.strerror}; choose others with --port and --thrift2-port (0 is any free port)"
        ) from error


def announce(db: str, address: str, port: int, thrift2_port: int, max_cell_size: int) -> None:
    if not ipaddress.ip_address(address).is_loopback:
        click.echo(
            f"Warning: there is no authentication. Anyone who can reach {address} "
            "can read, change and drop every table.",
            err=True,
        )
    click.echo(
        f"Serving {db}. Press Ctrl-C to stop.\n"
        f'Thrift 1: happybase.Connection("{address}", {port})\n'
        f'Thrift 2: lsmkv.open("{server_url(address, thrift2_port, max_cell_size)}")'
    )
