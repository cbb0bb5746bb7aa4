"""A typed table as it was loaded."""

import pyarrow as pa

from lsmkv._api import Database
from lsmkv._errors import SqlError
from lsmkv._sql import catalog
from lsmkv._sql.dialect import quoted
from lsmkv._sql.statements import run


def export(db: Database, name: str) -> pa.RecordBatchReader:
    """Every row in key order, under the names, order and types that `load` was given.

    So a column of family `o` that came as `o:image` has that name again, and `rowid` is left out.
    """
    try:
        definition = catalog.typed_table(db, name)[1]
    except ValueError as error:
        raise SqlError(str(error)) from None
    columns = [f"{quoted(c.name)} AS {quoted(c.spec.label or c.name)}" for c in definition.visible]
    return run(db, f"SELECT {', '.join(columns)} FROM {quoted(definition.name)}")._reader()
