"""The Apache HBase of `make hbase`, over Thrift, with the very calls that are made on lsmkv."""

from uuid import uuid4

import lsmkv
from bench.peers.base import CannotRun, Memory
from bench.peers.ours import Lsmkv
from tests.hbase import cluster


class HBase(Lsmkv):
    """Its table lasts from `open` to `close`."""

    remote = True

    def open(self, memory: Memory) -> None:
        try:
            self.db = lsmkv.open(cluster.URL)
        except lsmkv.StorageError as error:
            raise CannotRun(f"{error}; start HBase with `make hbase`") from error
        self.table = self._table(f"bench_{uuid4().hex}")

    def flush(self) -> None:
        """Thrift cannot ask for one. So HBase pays for no flush, and may read from its MemStore."""

    def close(self) -> None:
        with self.db:
            self.db.drop_table(self.table.name)
