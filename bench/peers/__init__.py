"""The stores that are measured. A peer's library is imported only when that peer is chosen."""

from importlib import import_module
from pathlib import Path

from bench.peers.base import CannotRun, Memory, Spec, Store
from bench.peers.cells import Cells

__all__ = ["PEERS", "RECORDS", "CannotRun", "Memory", "Spec", "Store", "make_store"]

# A plain name is the packed layout, and "-cells" the other one.
PEERS = {
    "lsmkv": "ours.Lsmkv",
    "lsmkv-mob": "ours.AlwaysMob",
    "lsmkv-inline": "ours.NeverMob",
    "rocksdb": "rocksdb.RocksDB",
    "rocksdb-cells": "rocksdb.RocksDBForCells",
    "leveldb": "leveldb.LevelDB",
    "leveldb-cells": "leveldb.LevelDB",
    "sqlite": "sqlite.SQLite",
    "sqlite-cells": "sqlite.SQLite",
    "sqlite-files": "sqlite.SQLiteAndFiles",
    "lmdb": "lmdb.LMDB",
    "lmdb-cells": "lmdb.LMDB",
    "hbase": "hbase.HBase",
    "lsmkv-cold": "objectstore.ColdLsmkv",
    "s3": "objectstore.ObjectsAlone",
    "sqlite-s3": "objectstore.SQLiteAndObjects",
}
# The peers that take a table whose columns are known in advance.
RECORDS = {
    "lsmkv": "ours.LsmkvRecords",
    "rocksdb": "rocksdb.RocksDBRecords",
    "sqlite": "sqlite_columns.SQLiteColumns",
}


def make_store(peer: str, folder: Path, spec: Spec) -> Store:
    """A store that is not yet open."""
    module, name = (RECORDS if spec.columns else PEERS)[peer].split(".")
    try:
        kind = getattr(import_module(f"bench.peers.{module}"), name)
    except ModuleNotFoundError as error:
        raise CannotRun(f"{peer} needs {error.name}: pip install '.[all,bench]'") from error
    folder.mkdir(parents=True, exist_ok=True)
    store = kind(folder, spec)
    return Cells(store) if peer.endswith("-cells") else store
