"""The same Database and Table on Apache HBase, through its Thrift 2 server.

Lowest first: `address`, `streams`, `connection`, `pool` and `cluster` make calls and explain their
errors. `writes`, `delete_range`, `schema`, `filter_encoding`, `pushdown` and `scanner` turn lsmkv's
requests into HBase's. `index_table`, `index_writes` and `indexes` keep secondary indexes, and
`table` and `database` are the handles. Only `address` and `index_table` load without thriftpy2.
"""

from collections.abc import Callable

from lsmkv._api import Database
from lsmkv._errors import UnsupportedError
from lsmkv._hbase.address import Address


def connect(
    url: str,
    read_only: bool = False,
    durability: str = "sync_wal",
    clock: Callable[[], int] | None = None,
) -> Database:
    """Open `hbase://host:port`, and check that a Thrift 2 server answers there."""
    from lsmkv._hbase.database import HBaseDatabase

    if clock is not None:
        raise UnsupportedError("HBase uses its own clock; leave out clock= and pass timestamp=")
    return HBaseDatabase(Address.parse(url), read_only, durability)
