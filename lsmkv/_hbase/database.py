"""A Database whose tables are on an HBase cluster."""

import os
from collections.abc import Mapping
from typing import Any, NoReturn

from lsmkv import _schema as schema
from lsmkv._api import Database, Table
from lsmkv._api.transaction import Writes
from lsmkv._errors import StorageError, TableExistsError
from lsmkv._hbase.address import INDEX_MARK, Address
from lsmkv._hbase.cluster import Cluster, is_refusal
from lsmkv._hbase.schema import new_table, require_intact
from lsmkv._hbase.table import HBaseTable
from lsmkv._model import CheckReport, Mutation, SnapshotInfo
from lsmkv._schema import FamilySchema, TableOptions
from lsmkv._thrift import descriptors, wire2
from lsmkv._thrift.names import require_legal


class HBaseDatabase(Database):
    """Holds connections and no data, so it may be pickled, and used on both sides of a fork."""

    def __init__(self, address: Address, read_only: bool, durability: str) -> None:
        self._cluster = Cluster(address, read_only, durability)

    def __repr__(self) -> str:
        return f"<lsmkv.Database {str(self._cluster.address)!r}>"

    # Tables

    def _create_table(
        self,
        name: str,
        families: dict[str, FamilySchema],
        splits: list[bytes],
        options: TableOptions,
        attributes: Mapping[str, str] | None = None,
    ) -> Table:
        cluster = self._cluster
        cluster.require_writable()
        if INDEX_MARK in name:
            raise ValueError(f"on HBase, table names with {INDEX_MARK!r} are kept for indexes")
        descriptor = new_table(name, families, options, splits)
        descriptors.set_table_attributes(descriptor, attributes or {})
        if cluster.state(name) == "absent":
            require_intact(cluster.address, descriptor, splits)
            self._add_namespace(schema.namespace_of(name))
            HBaseTable(cluster, name)._indexes.drop_orphans()
            if cluster.create(descriptor, splits):
                return self.table(name)
        raise TableExistsError(f"table {name!r} exists; pass exist_ok=True to use it")

    def table(self, name: str) -> Table:
        name = schema.table_name(name)
        self._cluster.fetch_families(name)
        table = HBaseTable(self._cluster, name)
        if not self._cluster.read_only:
            table._indexes.fetch()
        return table

    def tables(self) -> list[str]:
        return self._cluster.tables()

    def drop_table(self, name: str) -> None:
        name = schema.table_name(name)
        self._cluster.set_enabled(name, False)
        HBaseTable(self._cluster, name)._indexes.drop_all()
        self._cluster.drop(name)

    def rename_table(self, old: str, new: str) -> None:
        self._cluster.refuse(
            "rename a table", "in the HBase shell, take a snapshot and clone it under the new name"
        )

    def _write_tables(self, writes: Writes) -> None:
        """Nothing is sent until every table's writes have passed the checks that lsmkv can make."""
        by_table: dict[str, list[Mutation]] = {}
        for name, mutations in writes:
            by_table.setdefault(schema.table_name(name), []).extend(mutations)
        tables = [HBaseTable(self._cluster, name) for name in by_table]
        for table in tables:
            table._by_row(by_table[table.name])
        for table in tables:
            table._write(by_table[table.name])

    def enable_table(self, name: str) -> None:
        self._cluster.set_enabled(schema.table_name(name), True)

    def disable_table(self, name: str) -> None:
        self._cluster.set_enabled(schema.table_name(name), False)

    def is_table_enabled(self, name: str) -> bool:
        return self._cluster.is_enabled(schema.table_name(name))

    # Namespaces

    def create_namespace(self, name: str) -> None:
        if not self._add_namespace(schema.namespace_name(name)):
            raise ValueError(f"namespace {name!r} exists")

    def _add_namespace(self, name: str) -> bool:
        """Create the namespace. Returns False if it exists already."""
        self._cluster.require_writable()
        if name in schema.BUILT_IN_NAMESPACES or name in self.namespaces():
            return False
        require_legal(name)
        try:
            self._cluster.administer(None, "createNamespace", wire2.TNamespaceDescriptor(name))
        except StorageError as error:
            if name not in self.namespaces():
                raise
            return not is_refusal(error)
        return True

    def drop_namespace(self, name: str) -> None:
        name = schema.namespace_name(name)
        self._cluster.require_writable()
        if name in schema.BUILT_IN_NAMESPACES:
            raise ValueError(f"namespace {name!r} is built in")
        if name not in (known := self.namespaces()):
            raise ValueError(f"there is no namespace {name!r}; {schema.suggest(name, known)}")
        if self._cluster.read(None, "getTableNamesByNamespace", name):
            raise ValueError(f"namespace {name!r} is not empty; drop its tables first")
        self._cluster.administer(None, "deleteNamespace", name)

    def namespaces(self) -> list[str]:
        return sorted(self._cluster.read(None, "listNamespaces"))

    # What Thrift has no call for

    def _no_snapshots(self) -> NoReturn:
        self._cluster.refuse("work with snapshots", "use the HBase shell")

    def snapshot(self, table: str, name: str) -> None:
        self._no_snapshots()

    def snapshots(self) -> list[str]:
        self._no_snapshots()

    def snapshot_info(self, name: str) -> SnapshotInfo:
        self._no_snapshots()

    def clone_snapshot(self, name: str, table: str) -> Table:
        self._no_snapshots()

    def restore_snapshot(self, name: str) -> None:
        self._no_snapshots()

    def delete_snapshot(self, name: str) -> None:
        self._no_snapshots()

    def check(self) -> CheckReport:
        self._cluster.refuse("check a cluster's files", "use HBase's hbck")

    def backup(self, path: str | os.PathLike[str]) -> None:
        self._cluster.refuse("make a backup", "`lsmkv copy` copies its tables to a folder")

    def sync(self) -> None:
        self._cluster.pool.require_open()
        if self._cluster.durability != "fsync_wal" and not self._cluster.read_only:
            self._cluster.refuse("force its log to disk", "open with durability='fsync_wal'")

    # The handle

    def refresh(self) -> None:
        """Reads are always current; only the cached schemas and indexes can be behind."""
        self._cluster.pool.require_open()
        self._cluster.families.clear()
        self._cluster.indexes.clear()

    def stats(self) -> dict[str, Any]:
        tables = {name: HBaseTable(self._cluster, name).stats() for name in self.tables()}
        return {"server": str(self._cluster.address), "tables": tables}

    def close(self) -> None:
        self._cluster.pool.close()
