"""The Database and Table that every backend offers.

Public methods check their arguments here, once, and call an underscored method that the backend
supplies. A backend overrides a public method only to put a shortcut in front of it.
"""

from lsmkv._api.batch import Batch, DatabaseBatch
from lsmkv._api.database import Database
from lsmkv._api.table import Scan, Table

__all__ = ["Batch", "Database", "DatabaseBatch", "Scan", "Table"]
