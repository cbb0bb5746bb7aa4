"""A temporary HBase for tests. Installing lsmkv also gives pytest two fixtures.

`lsmkv_server` is a `Server`, and `lsmkv_db` a plain `Database`. Each test gets an empty one.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import lsmkv
from lsmkv._errors import import_extra
from lsmkv._hbase.address import server_url
from lsmkv._schema import whole_number
from lsmkv._thrift.limits import MAX_CELL_SIZE, MAX_INT

__all__ = ["Server", "serve"]


@dataclass(frozen=True)
class Server:
    """Where a served database listens. `db` is that database, to fill or inspect directly."""

    host: str
    port: int
    thrift2_port: int
    url: str  # for `lsmkv.open`
    db: lsmkv.Database


@contextmanager
def serve(
    *, clock: Callable[[], int] | None = None, max_cell_size: int = MAX_CELL_SIZE
) -> Iterator[Server]:
    """Serve an empty database on free loopback ports, from threads, and delete it afterwards.

    `clock` returns milliseconds, so a test can expire a TTL without waiting.
    """
    whole_number("max_cell_size", max_cell_size, 1, MAX_INT)
    import_extra("thriftpy2", "hbase")
    from lsmkv._thrift.server import ThriftServer, listening

    with (
        tempfile.TemporaryDirectory(prefix="lsmkv-") as folder,
        lsmkv.open(folder, clock=clock) as db,
        listening("127.0.0.1", (0, 0)) as listeners,
        ThriftServer(db, listeners, max_cell_size, fsync=False) as server,
    ):
        (host, port), (_, thrift2_port) = server.addresses
        yield Server(host, port, thrift2_port, server_url(host, thrift2_port, max_cell_size), db)
