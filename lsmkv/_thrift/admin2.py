"""Thrift 2, `THBaseService`: its methods for tables, regions and namespaces."""

from collections.abc import Iterable
from typing import Any

from lsmkv import _schema as schema
from lsmkv._model import RegionInfo
from lsmkv._schema import Options
from lsmkv._thrift import descriptors, wire2
from lsmkv._thrift.catalog import by_name, region_of
from lsmkv._thrift.descriptors import name_of
from lsmkv._thrift.failures import HBaseIOError
from lsmkv._thrift.service import Service


class Admin2(Service):
    # Describing tables. lsmkv has no system tables to include.

    def tableExists(self, table: Any) -> bool:
        return self.catalog.exists(name_of(table))

    def isTableEnabled(self, table: Any) -> bool:
        return self.catalog.is_enabled(name_of(table))

    def isTableDisabled(self, table: Any) -> bool:
        return not self.isTableEnabled(table)

    def isTableAvailable(self, table: Any) -> bool:
        return self.tableExists(table) and self.isTableEnabled(table)

    def isTableAvailableWithSplit(self, table: Any, splits: list[bytes] | None) -> bool:
        if not self.isTableAvailable(table):
            return False
        regions = self.catalog.table(name_of(table)).regions()
        return not splits or set(splits) <= {region.start for region in regions[1:]}

    def getTableNamesByPattern(self, pattern: str | None, system: bool) -> list[Any]:
        return list(map(descriptors.wire_name, self.catalog.tables(pattern)))

    def getTableNamesByNamespace(self, namespace: str) -> list[Any]:
        return list(map(descriptors.wire_name, self.catalog.tables_in(namespace)))

    def getTableDescriptor(self, table: Any) -> Any:
        return self._describe([name_of(table)])[0]

    def getTableDescriptors(self, tables: list[Any]) -> list[Any]:
        """Describe these tables, leaving out missing ones. An empty list means every table."""
        names = filter(self.catalog.exists, map(name_of, tables))
        return self._describe(names if tables else self.catalog.tables())

    def getTableDescriptorsByPattern(self, pattern: str | None, system: bool) -> list[Any]:
        return self._describe(self.catalog.tables(pattern))

    def getTableDescriptorsByNamespace(self, namespace: str) -> list[Any]:
        return self._describe(self.catalog.tables_in(namespace))

    def _describe(self, names: Iterable[str]) -> list[Any]:
        described = []
        levels = wire2.TDurability
        for table in map(self.catalog.table, names):
            descriptor = descriptors.table_descriptor(table.name, table.families(), table.options())
            descriptors.set_table_attributes(descriptor, table._attributes())
            descriptor.durability = levels.FSYNC_WAL if self.catalog.fsync else levels.USE_DEFAULT
            described.append(descriptor)
        return described

    # Changing tables

    def createTable(self, descriptor: Any, splits: list[bytes] | None) -> None:
        name, options = name_of(descriptor.tableName), self._table_options(descriptor)
        attributes = descriptors.table_attributes(descriptor)
        self.catalog.create(name, _families(descriptor), splits or [], options, attributes)

    def modifyTable(self, descriptor: Any) -> None:
        name, options = name_of(descriptor.tableName), self._table_options(descriptor)
        attributes = descriptors.table_attributes(descriptor)
        self.catalog.redefine(name, _families(descriptor), options, attributes)

    def _table_options(self, descriptor: Any) -> Options:
        """Settings that lsmkv lacks are dropped, unless that would break a promise."""
        attributes = descriptor.attributes or {}
        if attributes.get(b"READONLY", b"").lower() == b"true":
            raise HBaseIOError("lsmkv has no READONLY tables")
        if not self.catalog.fsync and (
            descriptor.durability == wire2.TDurability.FSYNC_WAL
            or attributes.get(b"DURABILITY") == b"FSYNC_WAL"
        ):
            raise HBaseIOError(
                "lsmkv has no durability for one table: "
                "ask for FSYNC_WAL in each write, or start the server with --fsync"
            )
        return descriptors.table_options(descriptor)

    def deleteTable(self, table: Any) -> None:
        self.catalog.drop(name_of(table))

    def truncateTable(self, table: Any, keep_splits: bool) -> None:
        self.catalog.truncate(name_of(table), keep_splits)

    def enableTable(self, table: Any) -> None:
        self.catalog.enable(name_of(table))

    def disableTable(self, table: Any) -> None:
        self.catalog.disable(name_of(table))

    def addColumnFamily(self, table: Any, family: Any) -> None:
        self.catalog.add_family(name_of(table), *_family(family))

    def modifyColumnFamily(self, table: Any, family: Any) -> None:
        self.catalog.redefine_family(name_of(table), *_family(family))

    def deleteColumnFamily(self, table: Any, family: bytes) -> None:
        self.catalog.drop_family(name_of(table), family.decode())

    # Regions

    def getRegionLocation(self, table: bytes, row: bytes, reload: bool | None) -> Any:
        found = self.catalog.table(table)
        return self._location(found.name, region_of(found, row))

    def getAllRegionLocations(self, table: bytes) -> list[Any]:
        if not self.catalog.exists(table):
            return []
        found = self.catalog.table(table)
        return [self._location(found.name, region) for region in found.regions()]

    def _location(self, table: str, region: RegionInfo) -> Any:
        info = wire2.THRegionInfo(0, table.encode(), region.start, region.stop, False, False, 0)
        return wire2.THRegionLocation(wire2.TServerName(*self.address, startCode=0), info)

    # Namespaces

    def listNamespaces(self) -> list[str]:
        return self.catalog.db.namespaces()

    def listNamespaceDescriptors(self) -> list[Any]:
        return list(map(self.getNamespaceDescriptor, self.listNamespaces()))

    def getNamespaceDescriptor(self, name: str) -> Any:
        return wire2.TNamespaceDescriptor(name, self.catalog.configuration(name) or None)

    def createNamespace(self, descriptor: Any) -> None:
        self.catalog.create_namespace(descriptor.name)
        self.modifyNamespace(descriptor)

    def modifyNamespace(self, descriptor: Any) -> None:
        self.catalog.configure(descriptor.name, descriptor.configuration or {})

    def deleteNamespace(self, name: str) -> None:
        self.catalog.drop_namespace(name)

    # The slow log is off, as it is in HBase by default.

    def getSlowLogResponses(self, servers: list[Any] | None, log_filter: Any) -> list[Any]:
        return []

    def clearSlowLogResponses(self, servers: list[Any] | None) -> list[bool]:
        return [False for _ in servers or ()]


def _family(descriptor: Any) -> tuple[str, Options]:
    return schema.family_name(descriptor.name), descriptors.family_options(descriptor)


def _families(table_descriptor: Any) -> dict[str, Options]:
    return by_name(list(map(_family, table_descriptor.columns or ())))
