"""An embedded LSM storage engine with Apache HBase's semantics.

Start with `lsmkv.open`.
"""

import importlib
from typing import TYPE_CHECKING

from lsmkv import filters, keys
from lsmkv._api import Batch, Database, DatabaseBatch, Table
from lsmkv._api.result import Result
from lsmkv._errors import (
    ClosedError,
    CorruptionError,
    Error,
    FilterSyntaxError,
    LimitError,
    LockedError,
    NoSuchFamilyError,
    NoSuchTableError,
    NotADatabaseError,
    ReadOnlyError,
    SqlError,
    StorageError,
    TableExistsError,
    UnsupportedError,
)
from lsmkv._model import Cell, CellType, CheckReport, RegionInfo, SnapshotInfo
from lsmkv._open import memory, open
from lsmkv._schema import FamilyOptions, FamilySchema, TableOptions
from lsmkv.filters import Filter, col

if TYPE_CHECKING:
    from lsmkv import aio as aio
    from lsmkv import dbapi as dbapi
else:

    def __getattr__(name: str) -> object:
        """Import `aio` and `dbapi` only at their first use, since `aio` loads asyncio."""
        if name in ("aio", "dbapi"):
            return importlib.import_module(f"lsmkv.{name}")
        raise AttributeError(f"module 'lsmkv' has no attribute {name!r}")


__version__ = "0.1.0"

__all__ = [
    "Batch",
    "Cell",
    "CellType",
    "CheckReport",
    "ClosedError",
    "CorruptionError",
    "Database",
    "DatabaseBatch",
    "Error",
    "FamilyOptions",
    "FamilySchema",
    "Filter",
    "FilterSyntaxError",
    "LimitError",
    "LockedError",
    "NoSuchFamilyError",
    "NoSuchTableError",
    "NotADatabaseError",
    "ReadOnlyError",
    "RegionInfo",
    "Result",
    "SnapshotInfo",
    "SqlError",
    "StorageError",
    "Table",
    "TableExistsError",
    "TableOptions",
    "UnsupportedError",
    "col",
    "filters",
    "keys",
    "memory",
    "open",
]
