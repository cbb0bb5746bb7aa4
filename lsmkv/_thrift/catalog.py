"""A database under HBase's rules for tables and namespaces.

The Python API makes namespaces as it needs them and ignores whether a table is disabled. HBase
does neither, and code that is tested here must not fail there.
"""

import hashlib
import threading
import uuid
from collections.abc import Mapping
from typing import Final

from msgspec import structs

from lsmkv import _arguments as arguments
from lsmkv import _schema as schema
from lsmkv._api import Database, Table
from lsmkv._errors import NoSuchTableError
from lsmkv._model import RegionInfo
from lsmkv._schema import FamilySchema, Options, TableOptions
from lsmkv._thrift.failures import HBaseIOError, UndeclaredError, illegal_as
from lsmkv._thrift.limits import COLD_OPTIONS
from lsmkv._thrift.names import require_legal
from lsmkv.filters._regex import compile_java

REGION_ID: Final = 1  # HBase's is the time of the region's creation, which lsmkv does not keep


class Catalog:
    """Tables and namespaces by name. It checks each name, and raises ValueError if illegal."""

    def __init__(self, db: Database, max_cell_size: int, fsync: bool) -> None:
        self.db = db
        self.max_cell_size = max_cell_size
        self.fsync = fsync  # whether the database syncs every write by itself
        self.cluster_id = str(uuid.uuid4())
        self._configurations: dict[str, dict[str, str]] = {}  # a database does not store these
        self._changing = threading.Lock()  # makes a change one step with the checks before it

    # Tables

    def table(self, name: str | bytes) -> Table:
        """The table, enabled or not."""
        name = schema.table_name(name)
        try:
            return self.db.table(name)
        except NoSuchTableError:
            raise HBaseIOError(name, "TableNotFoundException") from None

    def enabled_table(self, name: str | bytes) -> Table:
        table = self.table(name)
        if not self.db.is_table_enabled(table.name):
            raise HBaseIOError(f"{table.name} is disabled.", "TableNotEnabledException")
        return table

    def _disabled_table(self, name: str | bytes) -> Table:
        table = self.table(name)
        if self.db.is_table_enabled(table.name):
            raise HBaseIOError(table.name, "TableNotDisabledException")
        return table

    def exists(self, name: str | bytes) -> bool:
        return schema.table_name(name) in self.db.tables()

    def is_enabled(self, name: str | bytes) -> bool:
        return self.db.is_table_enabled(self.table(name).name)

    def tables(self, pattern: str | None = None) -> list[str]:
        """In HBase's order. `default:t` matches as well as `t`."""
        names = sorted(self.db.tables(), key=lambda name: (schema.namespace_of(name), name))
        if pattern is None:
            return names
        matches = compile_java(pattern, ignore_case=False).fullmatch
        return [n for n in names if matches(n) or (":" not in n and matches(f"default:{n}"))]

    def create(
        self,
        name: str,
        families: Mapping[str, Options],
        splits: list[bytes],
        options: Options,
        attributes: Mapping[str, str] | None = None,
    ) -> None:
        splits = arguments.split_points(splits)
        with illegal_as(UndeclaredError):
            require_legal(name)
        with self._changing, illegal_as(HBaseIOError):
            self.namespace(schema.namespace_of(name))
            if self.exists(name):
                raise HBaseIOError(name, "TableExistsException")
            self.db._create_table(
                schema.table_name(name),
                schema.altered({}, schema.family_options(families)),
                splits,
                schema.with_options(TableOptions(), options),
                attributes,
            )

    def enable(self, name: str | bytes) -> None:
        with self._changing:
            self.db.enable_table(self._disabled_table(name).name)

    def disable(self, name: str | bytes) -> None:
        with self._changing:
            self.db.disable_table(self.enabled_table(name).name)

    def drop(self, name: str | bytes) -> None:
        with self._changing:
            self.db.drop_table(self._disabled_table(name).name)

    def truncate(self, name: str, keep_splits: bool) -> None:
        """Empty a disabled table, and enable it."""
        with self._changing:
            table = self._disabled_table(name)
            table.truncate(keep_splits=keep_splits)
            self.db.enable_table(table.name)

    def redefine(
        self,
        name: str,
        families: Mapping[str, Options],
        options: Options,
        attributes: Mapping[str, str],
    ) -> None:
        """Give the table exactly these families, options and attributes."""
        with self._changing, illegal_as(HBaseIOError):
            table = self.table(name)
            dropped = [family for family in table.families() if family not in families]
            options = {**structs.asdict(TableOptions()), **options}
            table.alter(_in_full(families), drop=dropped, **options)
            if (before := table._attributes()) != attributes:
                table._set_attributes({**dict.fromkeys(before), **attributes})

    # Families

    def add_family(self, name: str, family: str, options: Options) -> None:
        with self._changing, illegal_as(HBaseIOError):
            table = self.table(name)
            if family in table.families():
                raise _bad_family(f"'{family}' in table '{name}' already exists so cannot be added")
            table.alter({family: options})

    def redefine_family(self, name: str, family: str, options: Options) -> None:
        with self._changing, illegal_as(HBaseIOError):
            table = self.table(name)
            if family not in table.families():
                raise _bad_family(f"'{family}' does not exist, so it cannot be modified")
            table.alter(_in_full({family: options}))

    def drop_family(self, name: str, family: str) -> None:
        with self._changing:
            table = self.table(name)
            if family not in table.families():
                raise _bad_family(f"'{family}' does not exist, so it cannot be deleted")
            if len(table.families()) == 1:
                raise _bad_family(
                    f"'{family}' is the only one in the table, so it cannot be deleted"
                )
            table.alter(drop=[family])

    # Namespaces

    def namespace(self, name: str) -> str:
        """The name, if there is such a namespace."""
        if name not in self.db.namespaces():
            raise HBaseIOError(name, "NamespaceNotFoundException")
        return name

    def tables_in(self, namespace: str) -> list[str]:
        self.namespace(namespace)
        return [name for name in self.tables() if schema.namespace_of(name) == namespace]

    def create_namespace(self, name: str) -> None:
        with self._changing, illegal_as(HBaseIOError):
            require_legal(name)
            if name in self.db.namespaces():
                raise HBaseIOError(f"Namespace {name} already exists", "NamespaceExistException")
            self.db.create_namespace(name)

    def configure(self, namespace: str, configuration: dict[str, str]) -> None:
        self._configurations[self.namespace(namespace)] = configuration

    def configuration(self, namespace: str) -> dict[str, str]:
        return self._configurations.get(self.namespace(namespace), {})

    def drop_namespace(self, name: str) -> None:
        with self._changing:
            try:
                self.db.drop_namespace(self.namespace(name))
            except ValueError as error:
                raise HBaseIOError(error, "constraint.ConstraintException") from None
            self._configurations.pop(name, None)


def region_name(table: str, region: RegionInfo) -> bytes:
    name = b"%s,%s,%d" % (table.encode(), region.start, REGION_ID)
    return b"%s.%s." % (name, hashlib.md5(name, usedforsecurity=False).hexdigest().encode())


def region_of(table: Table, row: bytes) -> RegionInfo:
    return next(region for region in reversed(table.regions()) if region.start <= row)


def by_name(families: list[tuple[str, Options]]) -> dict[str, Options]:
    """Index families by name, after the checks that HBase's client makes before the master's."""
    named = dict(families)
    if len(named) < len(families):
        raise ValueError("a column family is named twice")
    for options in named.values():
        schema.whole_number("maxVersions", options.get("versions", 1), 1)
    return named


def _bad_family(problem: str) -> HBaseIOError:
    return HBaseIOError(f"Column family {problem}", "InvalidFamilyOperationException")


def _in_full(families: Mapping[str, Options]) -> dict[str, Options]:
    """Add the default of each option that is left out, since `alter` would keep its old value."""
    defaults = {k: v for k, v in structs.asdict(FamilySchema()).items() if k not in COLD_OPTIONS}
    return {name: {**defaults, **options} for name, options in families.items()}
